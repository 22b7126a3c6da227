"""Pacer: the forward pass of TOPP-RA. It goes as fast as it may, from any place and speed.

toppra's own starts only at the beginning, and cannot brake for a pause. In this file x is a speed squared.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from bulletmovers.core.checks import Array
from bulletmovers.motion.ceilings import ceilings
from bulletmovers.motion.cells import Cells
from bulletmovers.motion.profile import TINY
from bulletmovers.motion.timing import Timing

FASTEST = 1000.0  # m/s
_ROOM = 1.00001  # keeps a ceiling's rounding above the top speed, or a cruise would flutter
_RUN = 64  # cells that are paced at a time


class Progress(NamedTuple):
    distance: float
    x: float


class Pacer:
    """Immutable."""

    def __init__(self, cells: Cells, steady: Array, ceiling: Array) -> None:
        self._cells, self._steady, self._ceiling = cells, steady, ceiling
        self.length = float(cells.edges[-1])

    @staticmethod
    def for_speed(cells: Cells, speed: float) -> Pacer:
        """For one run from rest to rest, at this top speed and no other."""
        bounds = np.full(len(cells.edges), _ROOM * speed * speed)
        return Pacer(cells, cells.steady(), ceilings(cells, bounds, 0.0))

    @staticmethod
    def for_any_speed(cells: Cells, laps: bool) -> Pacer:
        """It is nowhere too fast to hold its speed, so it may be told to slow down or stop at any moment."""
        steady = cells.steady()
        padded = np.pad(np.minimum(steady, FASTEST**2), 1, mode="wrap" if laps else "edge")
        bounds = np.minimum(padded[:-1], padded[1:])
        at_end = ceilings(cells, bounds, math.inf)[0] if laps else 0.0
        return Pacer(cells, steady, ceilings(cells, bounds, at_end))

    def ceiling_at(self, distance: float) -> float:
        return float(np.interp(distance, self._cells.edges, self._ceiling))

    def pace(self, start: Progress, speed: float) -> list[Progress]:
        """Some way on from `start`: the places at which its acceleration changes. At `speed` 0, to rest."""
        edges, path, cap = self._cells.edges, [start], min(speed, FASTEST) ** 2
        first = int(edges.searchsorted(start.distance + TINY, "right")) - 1
        span = slice(first, first + _RUN)
        table = _Rates(self._cells.part(first, first + _RUN))
        for index, cell in enumerate(
            zip(
                edges[1:][span].tolist(),
                self._ceiling[1:][span].tolist(),
                self._steady[span].tolist(),
                strict=True,
            )
        ):
            if not cap and not path[-1].x:
                break
            path += _cross(table, index, path[-1], cap, *cell)
        return path

    def pace_all(self, speed: float) -> list[Progress]:
        path = [Progress(0.0, 0.0)]
        while path[-1].distance + TINY < self.length:
            path += self.pace(path[-1], speed)[1:]
        return path


def timing_of(path: list[Progress]) -> Timing:
    distances, x = np.array(path).T
    speeds, spans = np.sqrt(x), np.diff(distances)
    moves = spans > 0.0
    seconds = np.divide(2.0 * spans, speeds[:-1] + speeds[1:], out=np.zeros_like(spans), where=moves)
    rates = np.divide(0.5 * np.diff(x), spans, out=np.zeros_like(spans), where=moves)
    return Timing(np.append(0.0, np.cumsum(seconds)), distances, speeds, np.append(rates, 0.0))


class _Rates:
    """The accelerations that some cells allow."""

    def __init__(self, cells: Cells) -> None:
        self._a, self._from_start, self._b = (
            terms @ cells.rows.T for terms in (cells.a, cells.a_from_start(), cells.b)
        )

    def across(self, index: int, x: float, sign: float) -> float:
        """The hardest that holds through a cell, from `x`: forward for a `sign` of 1, else braking."""
        return _hardest(sign * self._from_start[index], self._b[index], x)

    def between(self, index: int, x: float, other: float) -> float:
        """The hardest that holds anywhere in a cell, on the way from `x` to `other`."""
        a, b = math.copysign(1.0, other - x) * self._a[index], self._b[index]
        return min(_hardest(a, b, x), _hardest(a, b, other))


def _hardest(a: Array, b: Array, x: float) -> float:
    """The largest u with a·u + b·x ≤ 1."""
    binding = a > 1e-12
    return float(((1.0 - b[binding] * x) / a[binding]).min(initial=1e12))


def _cross(
    rates: _Rates, index: int, start: Progress, cap: float, end: float, ceiling: float, steady: float
) -> list[Progress]:
    """Through one cell, to the distance `end`."""
    x, span = start.x, end - start.distance
    if x == cap and cap <= ceiling and cap <= steady:
        return [Progress(end, x)]
    if x > cap:
        reach = max(cap, x - 2.0 * span * rates.across(index, x, -1.0))
    else:
        reach = min(cap, x + 2.0 * span * rates.across(index, x, 1.0))
    goal = Progress(end, max(0.0, min(reach, ceiling)))
    if reach == cap or not goal.x:
        # One acceleration through the whole cell would be gentler than it need be.
        top = reach if goal.x or x > cap else min(reach, 0.5 * steady)
        return (top < steady and _with_cruise(rates, index, start, top, goal)) or [goal]
    return [goal]


def _with_cruise(rates: _Rates, index: int, start: Progress, top: float, goal: Progress) -> list[Progress]:
    """Change speed to `top`, hold that, and brake for the goal. Nothing, if that does not fit in the cell."""
    first = rates.between(index, start.x, top)
    last = rates.between(index, top, goal.x) if top > goal.x else 1.0
    span = goal.distance - start.distance
    if min(first, last) <= 0.0 or top < goal.x:
        return []
    if top > start.x:
        top = min(top, (2.0 * span * first * last + start.x * last + goal.x * first) / (first + last))
        if top < max(start.x, goal.x):
            return []
    changing, braking = 0.5 * abs(top - start.x) / first, 0.5 * (top - goal.x) / last
    if changing + braking > span * (1.0 + TINY):
        return []
    reached = min(goal.distance, start.distance + changing)
    if not top:
        return [Progress(reached, 0.0)]
    return [Progress(reached, top), Progress(max(reached, goal.distance - braking), top), goal]
