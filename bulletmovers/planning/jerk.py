"""Limiting a plan's jerk, by repeated linear programs.

Between knots along the path, the acceleration u is taken to be linear in the distance. So x, the square of
the speed, is quadratic, and both are linear in their values at the knots, as are all of a Grid's bounds. The
jerk is √x times a vector that is linear in them too. So that vector's size may be at most J/√x, which is
convex: its tangent at the last solution is a linear bound on the safe side. Each program starts with few
bounds, and those that a solution breaks are added for the next.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from bulletmovers.core.checks import Array
from bulletmovers.movers.profile import SpeedProfile
from bulletmovers.planning.constraints import terms_along
from bulletmovers.planning.path import GeometricPath
from bulletmovers.planning.solver import Grid, scaled_bounds

_KNOT_TIME = 0.06  # s between knots where the speed changes
_KNOTS = 120, 1500  # the fewest and the most
_CRUISE = 0.03  # of that density of knots, where it does not
_GRADING = 0.1 * 1.3 ** np.arange(14)  # times of the first knots, in units of the usual interval
_STRAIGHT = 1e-9  # a smaller derivative of the path is only rounding
_CHECKS = np.linspace(0.001, 0.999, 7)  # shares of each cell's time at which the result is checked
_MOST_PROGRAMS = 30
_CLOSE = 0.003  # the share by which a bound may be broken, or the duration change, in the last program
_JERK_SLACK = 1.02  # the share of the limit that the jerk may reach, between the places that are checked
_FLOOR = 0.25  # of its last value, below which no x may fall in one program. That keeps the tangents true.


Indices: TypeAlias = NDArray[np.intp]


def limit_jerk(
    path: GeometricPath, grid: Grid, fastest: SpeedProfile, speed: float, jerk: float
) -> SpeedProfile:
    """Return the fastest profile whose pivot's jerk is within `jerk` (m/s³).

    `fastest` is the one for the same grid and top speed, with no such limit.
    """
    program, duration = _Program(path, grid, speed, jerk, *_first_guess(path, grid, fastest, jerk)), math.inf
    for _ in range(_MOST_PROGRAMS):
        excess = program.improve()
        last, duration = duration, program.times()[-1]
        if excess < _CLOSE and last - duration < _CLOSE * duration:
            break
    profile = SpeedProfile.through(program.times(), program.knots)
    # The program has seen only some places. Slowing it all by a hair makes the bounds hold between them too.
    times = np.asarray(profile.times)
    states = profile.states((times[:-1, None] + np.diff(times)[:, None] * _CHECKS).ravel())
    places, speeds, rates, _ = states
    a, b = scaled_bounds(terms_along(path, places), grid.rows, grid.capacities)
    demand = (a.T * rates + b.T * speeds**2).max()
    jerk_share = jerk_along(path, *states).max() / (_JERK_SLACK * jerk)
    return profile.slowed(max(1.0, demand**0.5, speeds.max() / speed, jerk_share ** (1 / 3)))


def jerk_along(path: GeometricPath, places: Array, speeds: Array, rates: Array, jerks: Array) -> Array:
    """Return the size of the pivot's jerk (m/s³), from a distance along a path and its three derivatives."""
    factors = jerks, 3.0 * speeds * rates, speeds**3
    vector = sum(path.at(places, order + 1)[:, :3] * factor[:, None] for order, factor in enumerate(factors))
    return np.asarray(np.linalg.norm(vector, axis=1))


def _first_guess(path: GeometricPath, grid: Grid, fastest: SpeedProfile, jerk: float) -> tuple[Array, Array]:
    """Return the knots, and a guess at x for each. That is the least that any one limit allows there."""
    length, top = path.length, float(np.max(fastest.speeds))
    hardest = float(np.abs(fastest.accelerations).max())
    rise = min(hardest / jerk, math.sqrt(top / jerk), (0.5 * length / jerk) ** (1 / 3))  # s of steady jerk
    ends = 0.5 * length * np.geomspace(max(1e-12, 1e-4 * min(1.0, jerk * rise**3 / length)), 1.0, 400)
    places = np.unique(np.r_[ends, length - ends, grid.edges, np.linspace(0.0, length, 2000)])
    bends = np.linalg.norm(path.at(places, 3)[:, :3], axis=1)
    from_rest = (4.5 * jerk * np.minimum(places, length - places) ** 2) ** (2 / 3)
    in_bends = (jerk / np.maximum(bends, 1e-12)) ** (2 / 3)
    x = np.min([np.interp(places, fastest.positions, np.square(fastest.speeds)), from_rest, in_bends], axis=0)
    knots = _knots(places, np.sqrt(x), (x < 0.999 * top * top) | (bends > _STRAIGHT), 2.0 * rise)
    return knots, np.interp(knots, places, x)


def _knots(places: Array, speeds: Array, changing: NDArray[np.bool_], reach: float) -> Array:
    """Return knots that are evenly spaced in time, but closer at the ends and further apart in a cruise.

    A cruise begins `reach` seconds from the nearest place at which the velocity is `changing`.
    """
    spans = 2.0 * np.diff(places) / (speeds[1:] + speeds[:-1])
    times = np.append(0.0, np.cumsum(spans))
    changes = times[changing]
    after = changes.searchsorted(times[1:])
    away = np.minimum(changes[after] - times[1:], times[:-1] - changes[after - 1])
    weighted = np.append(0.0, np.cumsum(spans * np.where(away < reach + _KNOT_TIME, 1.0, _CRUISE)))
    total = weighted[-1]
    interval = total / np.clip(total / _KNOT_TIME, *_KNOTS)
    first = interval * _GRADING
    middle = np.linspace(first[-1], total - first[-1], round(total / interval - 2.0 * _GRADING[-1]))[1:-1]
    inner = np.interp(np.r_[first, middle, total - first], weighted, places)
    return np.unique(np.r_[places[[0, -1]], np.clip(inner, places[1], places[-2])])


class _Cut(NamedTuple):
    """One bound at each of some places."""

    places: Indices
    factors: Array
    """Rows for its factors of x, of u, and of the slope of u by the distance."""


class _Program:
    """The linear program. Its unknowns are x and u at each knot, and a cell lies between each two knots.

    Its bounds are checked at *places*: in the middle of each cell, at each knot, and closely in bends. The
    first and the last cell have none. They are short, and their jerk is constant, which no quadratic x can
    show.
    """

    def __init__(
        self, path: GeometricPath, grid: Grid, speed: float, jerk: float, knots: Array, guess: Array
    ) -> None:
        self.knots, self._spans, self._speed, self._jerk = knots, np.diff(knots), speed, jerk
        self._x, self._u = guess, np.zeros(len(knots))
        bends = (grid.edges[:-1, None] + np.diff(grid.edges)[:, None] * (0.02, 0.5, 0.98)).ravel()
        bends = bends[
            (np.abs(path.at(bends, 2)).max(axis=1) > _STRAIGHT) & (knots[1] < bends) & (bends < knots[-2])
        ]
        groups = 0.5 * (knots[1:-2] + knots[2:-1]), knots[1:-1], bends
        places = np.concatenate(groups)
        middles, self._at_knots, _ = np.split(
            np.arange(len(places)), np.cumsum([len(each) for each in groups[:2]])
        )
        self._cells = np.clip(knots.searchsorted(places, "right") - 1, 1, len(knots) - 3)
        self._basis = self._basis_at(self._cells, places - knots[self._cells])
        self._a, self._b = scaled_bounds(terms_along(path, places), grid.rows, grid.capacities)
        self._derivatives = np.array([path.at(places, order)[:, :3] for order in (1, 2, 3)])
        self._x_at_places = np.interp(places, knots, guess)
        self._cuts = [self._tightest(self._at_knots, u, x) for u, x in ((1.0, 0.0), (-1.0, 0.0), (0.0, 1.0))]
        along = self._derivatives[0, middles]
        self._jerk_cuts = [self._jerk_toward(middles, way) for way in (along, -along)]

    def improve(self) -> float:
        """Solve it, and add the bounds that the solution breaks. Returns the share by which the worst was."""
        from scipy.optimize import linprog

        count, x = len(self.knots), np.maximum(self._x, 1e-30)
        units = np.r_[x, np.full(count, (self._jerk**2 * x.max()) ** 0.25)]  # which make the unknowns near 1
        savings = np.zeros(2 * count)  # of time, as each unknown grows
        savings[1 : count - 1] = (self._spans[1:] + self._spans[:-1]) / np.sqrt(x[1:-1])
        ranges = np.tile([-np.inf, np.inf], (2 * count, 1))
        ranges[:count, 0], ranges[:count, 1] = _FLOOR, self._speed**2 / x
        ranges[[0, count - 1, count, -1]] = 0.0  # it is at rest at both ends
        (bounds, most), (equations, zeros) = self._bounds(units), self._continuity(units)
        result = linprog(-savings / savings.mean(), bounds, most, equations, zeros, ranges.tolist())
        if not result.success:  # the floor was too high
            self._x, self._x_at_places = _FLOOR * self._x, _FLOOR * self._x_at_places
            return math.inf
        self._x, self._u = np.split(result.x * units, 2)
        return self._add_broken_bounds()

    def times(self) -> Array:
        """Return the time at each knot, by Gauss-Legendre quadrature of 1/√x."""
        shares, weights = np.polynomial.legendre.leggauss(8)
        cells = np.arange(1, len(self.knots) - 2)
        halves = 0.5 * self._spans[cells]
        x = [self._values(self._basis_at(cells, (1.0 + share) * halves), cells)[0] for share in shares]
        inner = halves * (weights @ np.maximum(x, 1e-3 * self._x[cells]) ** -0.5)
        first, last = 3.0 * self._spans[[0, -1]] / np.sqrt(self._x[[1, -2]])
        return np.cumsum(np.r_[0.0, first, inner, last])

    def _basis_at(self, cells: Indices, into: Array) -> Array:
        """Return x, u and u's slope this far into cells, as factors of their cell's x₀, u₀ and u₁."""
        span, one, none = self._spans[cells], np.ones_like(into), np.zeros_like(into)
        share = into / span
        return np.array(
            [[one, into * (2 - share), into * share], [none, 1 - share, share], [none, -1 / span, 1 / span]]
        )

    def _values(self, basis: Array, cells: Indices) -> Array:
        """Return the present solution's x, u and u's slope at the places of a basis."""
        return np.asarray(
            np.einsum("ijn,jn->in", basis, [self._x[cells], self._u[cells], self._u[cells + 1]])
        )

    def _tightest(self, places: Indices, u: Array | float, x: Array | float) -> _Cut:
        """Return the bound of the grid that this u and x strain most, at each place."""
        a, b = self._a[places], self._b[places]
        chosen = np.arange(len(a)), (a.T * u + b.T * x).argmax(axis=0)
        return _Cut(places, np.array([b[chosen], a[chosen], np.zeros(len(a))]))

    def _jerk_toward(self, places: Indices, ways: Array) -> _Cut:
        """Return the factors of the jerk in one direction at each place, without its √x."""
        first, second, third = (self._derivatives[:, places] * ways).sum(axis=2)
        return _Cut(places, np.array([third, 3.0 * second, first]))

    def _add_broken_bounds(self) -> float:
        x, u, slope = self._values(self._basis, self._cells)
        self._x_at_places = np.maximum(x, _FLOOR * self._x_at_places)
        demands, speeds = (self._a.T * u + self._b.T * x).max(axis=0), x / self._speed**2
        vectors = np.einsum("kni,kn->ni", self._derivatives, [slope, 3.0 * u, x])
        sizes = np.linalg.norm(vectors, axis=1)
        jerks = sizes * np.sqrt(self._x_at_places) / self._jerk
        jerks[self._at_knots] = 0.0  # the result has each cell's mean jerk along the path
        strained, fast, jerky = map(self._worst_in_each_cell, (demands, speeds, jerks))
        self._cuts.append(self._tightest(strained, u[strained], x[strained]))
        self._cuts.append(_Cut(fast, np.outer([self._speed**-2, 0.0, 0.0], np.ones(len(fast)))))
        self._jerk_cuts.append(self._jerk_toward(jerky, vectors[jerky] / sizes[jerky, None]))
        return float(max(demands.max(), speeds.max(), jerks.max() / _JERK_SLACK) - 1.0)

    def _worst_in_each_cell(self, shares: Array) -> Indices:
        """Return the place in each cell whose share is highest, if that is over 1."""
        over = np.flatnonzero(shares > 1.0 + 0.1 * _CLOSE)
        over = over[np.argsort(-shares[over])]
        return over[np.unique(self._cells[over], return_index=True)[1]]

    def _bounds(self, units: Array) -> tuple[Any, Array]:
        """Return the matrix and the right-hand side of all the bounds so far."""
        cuts = self._cuts + [
            _Cut(places, self._below_tangent(factors, self._x_at_places[places]))
            for places, factors in self._jerk_cuts
        ]
        places, factors = (
            np.concatenate([cut.places for cut in cuts]),
            np.hstack([cut.factors for cut in cuts]),
        )
        count = len(self.knots)
        at_ends = np.outer([0.0, 1.0, 0.0], (1.0, -1.0) / (3.0 * self._spans[[0, -1]]))  # u·√x / (3·span)
        factors = np.hstack(
            [
                np.einsum("in,ijn->jn", factors, self._basis[..., places]),
                self._below_tangent(at_ends, self._x[[1, -2]]),
            ]
        )
        cells = np.r_[self._cells[places], 1, count - 2]
        return _matrix(factors, [cells, count + cells, count + cells + 1], units), np.ones(len(cells))

    def _below_tangent(self, factors: Array, x: Array) -> Array:
        """Turn factors of the jerk over √x into a bound, by the tangent of J/√x at this x."""
        return np.asarray((factors * np.sqrt(x) / self._jerk + np.outer([0.5, 0.0, 0.0], 1.0 / x)) / 1.5)

    def _continuity(self, units: Array) -> tuple[Any, Array]:
        """Return the equations x₁ = x₀ + span·(u₀ + u₁).

        At constant jerk from rest, the span counts 1.5 times.
        """
        cells, count, spans = np.arange(len(self._spans)), len(self.knots), self._spans.copy()
        spans[[0, -1]] *= 1.5
        one = np.ones(len(cells))
        factors = np.array([one, -one, spans, spans]) / np.maximum(units[cells], units[cells + 1])
        return _matrix(factors, [cells, cells + 1, count + cells, count + cells + 1], units), 0.0 * one


def _matrix(factors: Array, unknowns: list[Indices], units: Array) -> Any:
    """Return a sparse matrix. Each column of `factors` makes a row, with its values at those `unknowns`."""
    from scipy.sparse import coo_array

    rows, columns = np.indices(factors.shape)[1], np.array(unknowns)
    return coo_array(
        ((factors * units[columns]).ravel(), (rows.ravel(), columns.ravel())), (len(rows[0]), len(units))
    )
