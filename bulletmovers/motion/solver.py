"""The solver: the fastest way along a path within some constraints, by TOPP-RA (Pham and Pham 2018).

The path is cut into the cells of a `Grid`. A backward pass, which toppra makes, finds the highest speed at
each edge from which the rest of the path can still be driven. A `ForwardPass` then goes as fast as it may
under that ceiling. That pass is our own, because toppra's starts only at the beginning of the path, and
cannot brake for a pause.

As in the paper, x is the square of the speed along the path, and u is the acceleration along it.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from bulletmovers.core.checks import Array
from bulletmovers.motion.constraints import Constraint, terms_along
from bulletmovers.motion.path import GeometricPath
from bulletmovers.motion.profile import TINY, SpeedProfile

FASTEST = 1000.0
"""The highest speed that can be planned (m/s)."""

_FEWEST, _MOST = 64, 20_000  # cells along a straight path; turns add to them
_LONGEST = 0.25  # m for one cell, unless that makes too many
_MOST_TURN = 0.03  # rad of yaw in one cell
_PLACES = np.array([1e-6, 0.5, 1.0 - 1e-6])  # just inside, as the angular acceleration may jump at an edge
_NOTHING = 1e-7  # a capacity or a demand that is only rounding
_CHUNK = 512  # cells that are worked on together, to spare memory
_INSIDE = 1.0 - 1e-7  # keeps toppra's rounding on the safe side
_ROOM = 1.00001  # keeps a ceiling's rounding above the top speed, or a cruise would flutter
_STRETCH = 64  # cells that the forward pass crosses in one call


def solve(path: GeometricPath, constraints: Sequence[Constraint], speed: float) -> SpeedProfile:
    """Return the fastest profile along the whole path, from rest to rest, with this top speed (m/s)."""
    forward = ForwardPass.for_speed(Grid.of(path, constraints), speed)
    points = [PathPoint(0.0, 0.0)]
    while points[-1].distance + TINY < path.length:
        points += forward.advance(points[-1], speed)[1:]
    return profile_through(points)


class Grid(NamedTuple):
    """A path cut into short cells. A bound that holds at three places in a cell holds throughout it."""

    edges: Array
    """The distances at which the cells begin and end, in the direction of travel."""
    a: Array
    """The factor of u in each term, for each cell and each of its three places."""
    b: Array
    """The factor of x in each term, likewise."""
    rows: Array
    """All the constraints' bounds. Each row times the terms may be at most 1."""

    @staticmethod
    def of(path: GeometricPath, constraints: Sequence[Constraint]) -> Grid:
        """Cut up a path. Raises ValueError, with the place, if a constraint cannot be met at any speed."""
        edges = _edges(path)
        places = edges[:-1, None] + np.diff(edges)[:, None] * _PLACES
        a, b = (terms.reshape(*places.shape, -1) for terms in terms_along(path, places.ravel()))
        grid = Grid(edges, a, b, np.empty(0))
        return grid._replace(rows=np.vstack([_rows(constraint, grid, path) for constraint in constraints]))

    def reversed(self) -> Grid:
        """Return the grid for backing along the path from its end."""
        return Grid(self.edges[-1] - self.edges[::-1], -self.a[::-1, ::-1], self.b[::-1, ::-1], self.rows)

    def part(self, start: int, end: int) -> Grid:
        """Return the cells from the index `start` up to `end`."""
        return Grid(self.edges[start : end + 1], self.a[start:end], self.b[start:end], self.rows)

    def a_from_start(self) -> Array:
        """Return `a` for use with the x at a cell's start. Inside the cell, x grows by 2·u for each metre."""
        return np.asarray(self.a + 2.0 * (np.diff(self.edges)[:, None] * _PLACES)[:, :, None] * self.b)

    def steady_limits(self) -> Array:
        """Return, for each cell, the highest x that can be held all through it."""
        chunks = np.array_split(self.b, len(self.b) // _CHUNK + 1)
        demand = np.concatenate([(b @ self.rows.T).max(axis=(1, 2)) for b in chunks])
        return np.asarray(1.0 / np.maximum(demand, 1e-30))


def _edges(path: GeometricPath) -> Array:
    nodes = path.distances
    spans, turns = np.diff(nodes), np.abs(np.diff(path.at(nodes)[:, 3]))
    longest = min(path.length / _FEWEST, max(_LONGEST, path.length / _MOST))
    counts = np.ceil(np.maximum(spans / longest, turns / _MOST_TURN)).astype(int)
    return np.interp(np.arange(counts.sum() + 1), np.append(0, np.cumsum(counts)), nodes)


def _rows(constraint: Constraint, grid: Grid, path: GeometricPath) -> Array:
    """Scale a constraint's bounds to a capacity of 1. One that has no capacity must never be called on."""

    def impossible(distance: float, reason: str) -> ValueError:
        x, y, z, _ = path.at(distance).round(3) + 0.0
        return ValueError(
            f"no motion can work: {distance:.2f} m along the curve, at ({x:g}, {y:g}, {z:g}), "
            f"{constraint.name} {reason}"
        )

    rows, capacity = constraint.inequalities()
    if (capacity < -_NOTHING).any():
        raise impossible(0.0, f"even at rest, as {constraint.why_not_at_rest}")
    empty = capacity <= _NOTHING
    if empty.any():
        demanding = (
            np.abs(np.concatenate([grid.a, grid.b], axis=1) @ rows[empty].T).max(axis=(1, 2)) > _NOTHING
        )
        if demanding.any():
            raise impossible(grid.edges[demanding.argmax()], f"at any speed, as {constraint.why_no_capacity}")
    return np.asarray(rows[~empty] / capacity[~empty, None])


def _backward_pass(grid: Grid, bounds: Array, at_end: float) -> Array:
    """Return, for each edge, the highest x from which the rest of the path can be driven.

    `bounds` limits x at each edge, and `at_end` limits it further at the last.
    """
    result = np.full(len(grid.edges), min(at_end, bounds[-1]))
    unit = min(1.0, float(bounds.max()))  # toppra's tolerances suit numbers near 1
    for end in range(len(result) - 1, 0, -_CHUNK):
        start = max(0, end - _CHUNK)
        chunk = grid.part(start, end)._replace(rows=unit * grid.rows)
        ceiling = _controllable_sets(chunk, bounds[start : end + 1] / unit, result[end] / unit)
        result[start:end] = unit * ceiling[:-1]
    if not (result[:-1] > 0.0).all():
        place = grid.edges[np.flatnonzero(~(result[:-1] > 0.0))[-1]]
        raise ValueError(
            f"no motion was found at {place:.2f} m along the curve: the limits are too tight to plan"
        )
    result *= _INSIDE
    return result


def _controllable_sets(grid: Grid, bounds: Array, at_end: float) -> Array:
    """Have toppra make the backward pass over one chunk of cells."""
    from scipy.linalg import block_diag
    from toppra.algorithm import TOPPRA
    from toppra.constraint import LinearConstraint

    a, b = (
        np.pad(terms.reshape(len(terms), -1), ((0, 1), (0, 0))) for terms in (grid.a_from_start(), grid.b)
    )
    rows, x_bounds = block_diag(*[grid.rows] * len(_PLACES)), np.column_stack([0.0 * bounds, bounds])

    class Bounds(LinearConstraint):  # type: ignore[misc]
        def compute_constraint_params(self, *_: Any) -> tuple[Any, ...]:
            return a, b, np.zeros_like(a), rows, np.ones(len(rows)), None, x_bounds

    constraint = Bounds()
    constraint.identical = True
    path = SimpleNamespace(path_interval=grid.edges[[0, -1]])
    solver = TOPPRA([constraint], path, gridpoints=grid.edges, solver_wrapper="seidel")
    return np.asarray(solver.compute_controllable_sets(0.0, math.sqrt(at_end))[:, 1])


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
        self._grid, self._steady, self._ceiling = grid, grid.steady_limits(), ceiling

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
        bounds = (terms @ part.rows.T for terms in (part.a, part.a_from_start(), part.b))
        limits = (column[span].tolist() for column in (edges[1:], self._ceiling[1:], self._steady))
        for cell in map(_Cell, *bounds, *limits):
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
