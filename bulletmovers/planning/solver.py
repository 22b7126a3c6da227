"""The solver: the fastest way along a path within some constraints, by TOPP-RA (Pham and Pham 2018).

The path is cut into the cells of a `Grid`. A backward pass finds the highest speed at each edge from which
the rest of the path can still be driven. A `ForwardPass` then goes as fast as it may under that ceiling, from
any place, and can also brake for a pause.

As in the paper, x is the square of the speed along the path, and u is the acceleration along it. A path is
accepted only if the deck can stand still everywhere on it. So crawling always works, and neither pass can
fail. The toppra package cannot count on that, and its rounding refuses some such paths.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from bulletmovers.core.checks import Array
from bulletmovers.movers.profile import TINY, SpeedProfile
from bulletmovers.planning.constraints import Constraint, terms_along
from bulletmovers.planning.path import GeometricPath

FASTEST = 1000.0
"""The highest speed that can be planned (m/s)."""

_PLACES = np.array([1e-6, 0.5, 1.0 - 1e-6])  # just inside, as the angular acceleration may jump at an edge
_NOTHING = 1e-7  # a capacity or a demand that is only rounding
_CHUNK = 20_000  # bounds at one place of each cell that are worked on together, to spare memory
_INSIDE = 1.0 - 1e-7  # keeps rounding on the safe side
_ROOM = 1.00001  # keeps a ceiling's rounding above the top speed, or a cruise would flutter
_STRETCH = 64  # cells that the forward pass crosses in one call
_MOST_CUTS = 30  # in the search for a cell's highest speed, which takes about six


def solve(grid: Grid, speed: float) -> SpeedProfile:
    """Return the fastest profile along a whole grid, from rest to rest, with this top speed."""
    forward, points = ForwardPass.for_speed(grid, speed), [PathPoint(0.0, 0.0)]
    while points[-1].distance + TINY < grid.edges[-1]:
        points += forward.advance(points[-1], speed)[1:]
    return profile_through(points)


class Grid(NamedTuple):
    """A path cut into short cells. A bound that holds at three places in a cell holds throughout it."""

    edges: Array
    """The distances at which the cells begin and end, in the direction of travel."""
    terms: Array
    """The factors a, b and c of the terms, for each cell and each of its three places."""
    rows: Array
    """All the constraints' bounds. Each row times the terms may be at most its capacity."""
    capacities: Array

    @staticmethod
    def of(path: GeometricPath, constraints: Sequence[Constraint]) -> Grid:
        """Cut up a path. Raises ValueError, with the place, if a constraint cannot be met at any speed."""
        edges = path.edges()
        places = edges[:-1, None] + np.diff(edges)[:, None] * _PLACES
        terms = terms_along(path, places.ravel())
        standing = terms[2] if (terms[2] != terms[2, 0]).any() else terms[2, :1]
        parts = [constraint.inequalities(terms.shape[2]) for constraint in constraints]
        for constraint, (rows, capacities) in zip(constraints, parts, strict=True):
            if problem := _first_problem(constraint, rows, capacities - standing @ rows.T, terms):
                distance = places.flat[problem[0]]
                raise ValueError(
                    f"no motion can work: {path.describe(distance)}, {constraint.name} {problem[1]}"
                )
        rows, capacities = map(np.concatenate, zip(*parts, strict=True))
        return Grid(edges, terms.reshape(3, *places.shape, -1), rows, capacities)

    def reversed(self) -> Grid:
        """Return the grid for backing along the path from its end."""
        terms = self.terms[:, ::-1, ::-1] * np.reshape([-1.0, 1.0, 1.0], (3, 1, 1, 1))
        return self._replace(edges=self.edges[-1] - self.edges[::-1], terms=terms)

    def part(self, start: int, end: int) -> Grid:
        """Return the cells from the index `start` up to `end`."""
        return self._replace(edges=self.edges[start : end + 1], terms=self.terms[:, start:end])

    def chunks(self) -> Iterator[tuple[int, Grid]]:
        """Yield parts that together are the whole, each with the index of its first cell."""
        size = 1 + _CHUNK // len(self.rows)
        return ((start, self.part(start, start + size)) for start in range(0, len(self.edges) - 1, size))

    def bounds(self) -> tuple[Array, Array, Array]:
        """Return a, a from the start, and b, with a row for each cell, in which a·u + b·x ≤ 1.

        The second is for use with the x at a cell's start. Inside the cell, x grows by 2·u for each metre.
        """
        a, b = scaled_bounds(self.terms, self.rows, self.capacities)
        from_start = a + 2.0 * (np.diff(self.edges)[:, None] * _PLACES)[:, :, None] * b
        return a.reshape(len(a), -1), from_start.reshape(len(a), -1), b.reshape(len(a), -1)

    def steady_limits(self) -> Array:
        """Return, for each cell, the highest x that can be held all through it."""
        return np.concatenate([_steady(chunk.bounds()[2]) for _, chunk in self.chunks()])


def scaled_bounds(terms: Array, rows: Array, capacities: Array) -> tuple[Array, Array]:
    """Return a and b for each place and each bound, such that the bound is a·u + b·x ≤ 1."""
    a, b, c = terms.reshape(3, -1, terms.shape[-1])
    spare = capacities - (c if (c != c[0]).any() else c[:1]) @ rows.T
    scale = np.divide(
        1.0, spare, out=np.zeros_like(spare), where=spare > _NOTHING
    )  # else it is never called on
    shape = (*terms.shape[1:-1], len(rows))
    return ((a @ rows.T) * scale).reshape(shape), ((b @ rows.T) * scale).reshape(shape)


def _first_problem(constraint: Constraint, rows: Array, spare: Array, terms: Array) -> tuple[int, str] | None:
    """Return a place at which no speed meets a constraint, and why. `spare` is what standing leaves."""
    if (least := spare.min(axis=1, initial=math.inf)).min() < -_NOTHING:
        worst = int((least < 0.999 * least.min()).argmax())
        return worst, f"even at rest, as {constraint.why_broken_at_rest(terms[2, worst])}"
    if (empty := spare <= _NOTHING).any():
        called_on = (empty & (np.abs(terms[:2] @ rows.T) > _NOTHING).any(axis=0)).any(axis=1)
        if called_on.any():
            return int(called_on.argmax()), f"at any speed, as {constraint.why_no_capacity}"
    return None


def _steady(b: Array) -> Array:
    return np.asarray(1.0 / b.max(axis=1, initial=1e-30))


def _backward_pass(grid: Grid, limits: Array, at_end: float) -> Array:
    """Return, for each edge, the highest x from which the rest of the path can be driven.

    `limits` bounds x at each edge, and `at_end` bounds it further at the last.
    """
    result = [min(at_end, limits[-1])]
    for start, chunk in reversed(list(grid.chunks())):
        # With x at a cell's start and y at its end, each bound is p·x + q·y ≤ 1.
        _, a, b = chunk.bounds()
        q = a * (0.5 / np.diff(chunk.edges))[:, None]
        own, none = 1.0 / limits[start : start + len(q) + 1], np.zeros(len(q))
        p, q = np.column_stack([b - q, own[:-1], none]), np.column_stack([q, none, own[1:]])
        highest, reached = (column.tolist() for column in _highest_starts(p, q))
        for cell in reversed(range(len(p))):
            x, y = highest[cell], result[-1]
            if y < reached[cell]:  # it must end slower than that, and so start slower
                binding = p[cell] > 0.0
                x = max(x * y / reached[cell], ((1.0 - q[cell, binding] * y) / p[cell, binding]).min())
            result.append(x)
    return np.multiply(result[::-1], _INSIDE)


def _highest_starts(p: Array, q: Array) -> tuple[Array, Array]:
    """Return for each cell the highest x for which some y meets all of p·x + q·y ≤ 1, and that y.

    With y = t·x, x is 1 over the highest of the lines p + q·t. The lowest point of those is found by cutting
    planes. Any t gives an x that meets the bounds, so rounding cannot make the result unsafe.
    """
    cells = np.arange(len(p))
    falling, rising = p.argmax(axis=1), q.argmax(axis=1)
    t, height = np.zeros(len(p)), p[cells, falling]
    cells = cells[q[cells, falling] < 0.0]
    for _ in range(_MOST_CUTS):
        if not len(cells):
            break
        left, right = (cells, falling[cells]), (cells, rising[cells])
        t[cells] = (p[left] - p[right]) / (q[right] - q[left])
        lines = p[cells] + q[cells] * t[cells, None]
        top = lines.argmax(axis=1)
        height[cells] = lines[np.arange(len(top)), top]
        falls, crossing = q[cells, top] < 0.0, p[right] + q[right] * t[cells]
        falling[cells[falls]], rising[cells[~falls]] = top[falls], top[~falls]
        cells = cells[(top != left[1]) & (top != right[1]) & (height[cells] > crossing * (1.0 + TINY))]
    return 1.0 / height, t / height


class PathPoint(NamedTuple):
    """A distance along a path, and the square of the speed there."""

    distance: float
    x: float


def profile_through(points: list[PathPoint]) -> SpeedProfile:
    """Return the profile that has a constant acceleration from each point to the next."""
    distances, x = np.array(points).T
    speeds, spans = np.sqrt(x), np.diff(distances)
    moves = spans > 0.0
    seconds = np.divide(2.0 * spans, speeds[:-1] + speeds[1:], out=np.zeros_like(spans), where=moves)
    rates = np.divide(0.5 * np.diff(x), spans, out=np.zeros_like(spans), where=moves)
    return SpeedProfile(np.append(0.0, np.cumsum(seconds)), distances, speeds, np.append(rates, 0.0))


class ForwardPass:
    """Goes along a grid as fast as the constraints and the ceiling allow, from any place and speed."""

    def __init__(self, grid: Grid, ceiling: Array) -> None:
        self._grid, self._ceiling = grid, ceiling

    @staticmethod
    def for_speed(grid: Grid, speed: float) -> ForwardPass:
        """Return one for a single run from rest to rest, at this top speed and no other."""
        return ForwardPass(grid, _backward_pass(grid, np.full(len(grid.edges), _ROOM * speed * speed), 0.0))

    @staticmethod
    def for_any_speed(grid: Grid, laps: bool) -> ForwardPass:
        """Return one that is never too fast to hold its speed, and so can slow down or stop at any moment.

        With `laps`, the path is closed, and its end is passed at a speed that suits its beginning.
        """
        padded = np.pad(np.minimum(grid.steady_limits(), FASTEST**2), 1, mode="wrap" if laps else "edge")
        bounds = np.minimum(padded[:-1], padded[1:])
        at_end = _backward_pass(grid, bounds, math.inf)[0] if laps else 0.0
        return ForwardPass(grid, _backward_pass(grid, bounds, at_end))

    def ceiling_at(self, distance: float) -> float:
        """Return the highest x that is safe at this distance."""
        return float(np.interp(distance, self._grid.edges, self._ceiling))

    def advance(self, start: PathPoint, speed: float) -> list[PathPoint]:
        """Go some way on from `start`, and return the points at which the acceleration changes.

        `speed` is the top speed. If it is 0, the deck brakes, and the points end where it comes to rest.
        """
        edges, points, cap = self._grid.edges, [start], min(speed, FASTEST) ** 2
        first = int(edges.searchsorted(start.distance + TINY, "right")) - 1
        part, span = self._grid.part(first, first + _STRETCH), slice(first, first + _STRETCH)
        bounds = part.bounds() if first + 1 < len(edges) else np.zeros((3, 0, 0))
        limits = edges[1:][span], self._ceiling[1:][span], _steady(bounds[2])
        for cell in map(_Cell, *bounds, *(column.tolist() for column in limits)):
            if not cap and not points[-1].x:
                break
            points += cell.cross(points[-1], cap)
        return points


class _Cell(NamedTuple):
    """One cell of a grid. Within it, each of its bounds is a·u + b·x ≤ 1."""

    a: Array
    a_from_start: Array
    b: Array
    end: float
    """The distance at which it ends."""
    ceiling: float
    """The highest x that is safe there."""
    steady: float
    """The highest x that can be held all through it."""

    def cross(self, start: PathPoint, cap: float) -> list[PathPoint]:
        """Return the points that lead from `start` to its end, with x as near to `cap` as may be."""
        x, span = start.x, self.end - start.distance
        if x == cap and cap <= self.ceiling and cap <= self.steady:
            return [PathPoint(self.end, x)]
        if x > cap:
            reach = max(cap, x - 2.0 * span * _hardest(-self.a_from_start, self.b, x))
        else:
            reach = min(cap, x + 2.0 * span * _hardest(self.a_from_start, self.b, x))
        goal = PathPoint(self.end, max(0.0, min(reach, self.ceiling)))
        if reach == cap or not goal.x:
            # One acceleration through the whole cell would be gentler than it need be.
            top = reach if goal.x or x > cap else min(reach, 0.5 * self.steady)
            return (top < self.steady and self._with_cruise(start, top, goal)) or [goal]
        return [goal]

    def _with_cruise(self, start: PathPoint, top: float, goal: PathPoint) -> list[PathPoint]:
        """Change x to `top`, hold that, and brake for the goal. Returns nothing if that does not fit."""
        first = self._hardest_between(start.x, top)
        last = self._hardest_between(top, goal.x) if top > goal.x else 1.0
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
            return [PathPoint(reached, 0.0)]
        return [PathPoint(reached, top), PathPoint(max(reached, goal.distance - braking), top), goal]

    def _hardest_between(self, x: float, other: float) -> float:
        """Return the size of the greatest u that the whole cell allows, as x changes to `other`."""
        a = math.copysign(1.0, other - x) * self.a
        return min(_hardest(a, self.b, x), _hardest(a, self.b, other))


def _hardest(a: Array, b: Array, x: float) -> float:
    """Return the largest u for which a·u + b·x ≤ 1 in every row."""
    binding = a > 1e-12
    return float(((1.0 - b[binding] * x) / a[binding]).min(initial=1e12))
