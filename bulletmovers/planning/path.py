"""GeometricPath: where a deck is and how it faces, at each distance along a curve.

A curve's points are first fitted with a `ParametricCurve`. That is measured at `Nodes`, which lie at known
distances along it, and the path is a polynomial in the distance from each node to the next.
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from bulletmovers.core.checks import Array
from bulletmovers.core.paths import ROUTE_POINTS
from bulletmovers.kinematics.chain import DECK, Step

if TYPE_CHECKING:
    from scipy.interpolate import BPoly, CubicSpline

SAME_POINT = 1e-6  # m
_TIGHTEST = 1e-3  # m; a turn of a smaller radius counts as a reversal
_STRAIGHT = 1e-9  # rad
_MOST_TURN = 0.03  # rad from one node to the next
_UNEVENNESS = 0.004  # the share by which the curvature between two nodes may stray from a straight line
# A blend's control points on a leg. They are in line, so it ends with no curvature.
_BLEND = np.array([1.0, 0.7, 0.35])

_FEWEST, _MOST = 64, 20_000  # cells along a straight path; turns add to them
_LONGEST = 0.25  # m for one cell, unless that makes too many

_UPRIGHT = 0.1  # the horizontal part of a tangent, below which the curve has no heading: 6° from vertical


class ParametricCurve(NamedTuple):
    """A smooth curve whose parameter is not yet the distance along it."""

    function: BPoly | CubicSpline
    knots: Array
    """Values of the parameter, from start to end. The curve is one polynomial between each two."""


class Nodes(NamedTuple):
    """Places along a curve, so close together that the curvature between them is as good as linear."""

    distances: Array
    positions: Array
    tangents: Array
    curvatures: Array
    """Vectors that point to the centre of the turn (1/m)."""


def spline_through(points: Array, closed: bool) -> ParametricCurve:
    """Return a cubic spline through the points, with the lengths of the chords as its parameter."""
    from scipy.interpolate import CubicSpline

    points = np.vstack([points, points[:1]]) if closed else points
    knots = np.append(0.0, np.cumsum(_sizes(np.diff(points, axis=0))))
    return ParametricCurve(CubicSpline(knots, points, bc_type="periodic" if closed else "natural"), knots)


def blended_legs(points: Array, closed: bool, radius: float) -> ParametricCurve:
    """Return straight legs between the points, with a quintic Bézier curve round each corner.

    A closed curve starts in the middle of its first corner.
    """
    from scipy.interpolate import BPoly

    points = _corners(points, closed)
    legs = np.roll(points, -1, axis=0) - points
    ways, room = legs / np.maximum(_sizes(legs), SAME_POINT)[:, None], 0.5 * _sizes(legs)
    if not closed:
        room[-1] = 0.0
        room[[0, -2]] *= 2.0  # the first and the last leg have one corner each
    cuts = np.minimum(radius, np.minimum(room, np.roll(room, 1)))
    pieces = []
    for index, (point, cut) in enumerate(zip(points, cuts, strict=True)):
        reach, after = cut * _BLEND[:, None], (index + 1) % len(points)
        if cut:
            pieces.append(np.vstack([point - reach * ways[index - 1], point + reach[::-1] * ways[index]]))
        start, end = point + cut * ways[index], points[after] - cuts[after] * ways[index]
        if (closed or after) and _sizes(end - start) > 0.01 * SAME_POINT:
            pieces.append(np.linspace(start, end, 6))
    knots = np.arange(len(pieces) + 1.0)
    function = BPoly(np.stack(pieces, axis=1), knots, extrapolate="periodic" if closed else True)
    return ParametricCurve(
        function, np.concatenate([[0.5], knots[1:], knots[-1:] + 0.5]) if closed else knots
    )


def _corners(points: Array, closed: bool) -> Array:
    """Return the points without those that lie in the middle of a straight leg."""
    legs = np.roll(points, -1, axis=0) - points
    ways = legs / np.maximum(_sizes(legs), SAME_POINT)[:, None]
    turns = _sizes(ways - np.roll(ways, 1, axis=0)) > _STRAIGHT
    turns[0], turns[-1] = True, turns[-1] or not closed
    corners: Array = points[turns]
    return corners


def nodes_of(shape: ParametricCurve, points: Array) -> Nodes:
    """Measure a curve. Raises ValueError, naming the nearest of `points`, if it doubles back."""
    knots = np.union1d(shape.knots, _middles(shape.knots))
    while True:
        tangents, curvatures = _bending(shape, knots)
        lengths = _lengths(shape, knots)
        sharp = _sizes(np.diff(tangents, axis=0)) > _MOST_TURN
        reversals = (sharp & (lengths < 0.1 * _TIGHTEST * _MOST_TURN)) | ~(
            _sizes(curvatures[1:]) < 1.0 / _TIGHTEST
        )
        if reversals.any():
            raise _reversal(shape.function(knots[1:][reversals][0]), points)
        middle = _bending(shape, _middles(knots))[1]
        stray = _sizes(middle - _middles(curvatures))
        coarse = sharp | ((stray > _UNEVENNESS * _sizes(middle)) & (stray * lengths > 1e-7))
        if not coarse.any():
            return Nodes(np.append(0.0, np.cumsum(lengths)), shape.function(knots), tangents, curvatures)
        knots = np.union1d(knots, _middles(knots)[coarse])


def _reversal(place: Array, points: Array) -> ValueError:
    x, y, z = points[_sizes(points - place).argmin()]
    return ValueError(
        f"the curve doubles back on itself near the point ({x:g}, {y:g}, {z:g}), in a turn of under "
        f"{1000 * _TIGHTEST:g} mm radius; end it there and start another, or use mode='ping_pong'"
    )


def _bending(shape: ParametricCurve, at: Array) -> tuple[Array, Array]:
    """Return the unit tangents and the curvatures at these parameters. They are NaN at a cusp."""
    first, second = shape.function(at, 1), shape.function(at, 2)
    speeds = _sizes(first)[:, None]
    with np.errstate(invalid="ignore", divide="ignore"):
        tangents = first / speeds
        return tangents, (second - (second * tangents).sum(axis=1, keepdims=True) * tangents) / speeds**2


def _lengths(shape: ParametricCurve, knots: Array) -> Array:
    """Return the length of the curve between each two knots, by Gauss-Legendre quadrature."""
    places, weights = np.polynomial.legendre.leggauss(5)
    halves = 0.5 * np.diff(knots)
    speeds = _sizes(shape.function(_middles(knots)[:, None] + halves[:, None] * places, 1))
    lengths: Array = halves * (speeds @ weights)
    return lengths


def _middles(values: Array) -> Array:
    return 0.5 * (values[:-1] + values[1:])


def _sizes(vectors: Array) -> Array:
    return np.asarray(np.linalg.norm(vectors, axis=-1))


class GeometricPath:
    """A deck's coordinates, as immutable functions of the distance along a curve.

    They are x, y, z and yaw, and for a deck that tilts also pitch.
    """

    joint_names: tuple[str, ...] = ()
    """Those of the coordinates, if they are joints with limits of their own."""

    def __init__(self, distances: Array, coefficients: Array) -> None:
        from scipy.interpolate import PPoly

        self.distances, self.length = distances, float(distances[-1])
        self._function = PPoly(coefficients, distances)
        self.chain: tuple[Step, ...] = DECK[: coefficients.shape[2]]
        """How the coordinates place the deck."""

    @staticmethod
    def along(nodes: Nodes, yaw: float | None, closed: bool, tilts: bool = False) -> GeometricPath:
        """Return the path through some nodes. The deck keeps `yaw`, or with None faces its way."""
        from scipy.interpolate import CubicHermiteSpline

        coefficients = np.zeros((6, len(nodes.distances) - 1, 4 + tilts))
        if tilts:
            coefficients[2:, :, 4] = CubicHermiteSpline(nodes.distances, *_pitches(nodes)).c
        coefficients[:, :, :3] = _quintics(nodes)
        if yaw is None:
            coefficients[2:, :, 3] = CubicHermiteSpline(nodes.distances, *_headings(nodes, closed)).c
        else:
            coefficients[5, :, 3] = yaw
        return GeometricPath(nodes.distances, coefficients)

    @property
    def coefficients(self) -> Array:
        """Those of its polynomials: by falling power, by piece and by coordinate."""
        return np.asarray(self._function.c)

    def at(self, distance: Array | float, derivative: int = 0) -> Array:
        """Return the coordinates in the last axis, or their derivatives by the distance."""
        return np.asarray(self._function(distance, derivative))

    def route(self) -> Array:
        """Return points along it, for a picture."""
        return self.at(np.linspace(0.0, self.length, ROUTE_POINTS))[:, :3]

    def edges(self) -> Array:
        """Return distances that cut it into cells, so short that the motion changes little within each."""
        spans, turns = (
            np.diff(self.distances),
            np.abs(np.diff(self.at(self.distances)[:, 3:], axis=0)).max(axis=1),
        )
        longest = min(self.length / _FEWEST, max(_LONGEST, self.length / _MOST))
        return self.subdivided(np.maximum(spans / longest, turns / _MOST_TURN))

    def subdivided(self, counts: Array) -> Array:
        """Return the distances that cut each of its polynomials into at least that many even parts."""
        ends = np.append(0, np.cumsum(np.ceil(counts).astype(int)))
        return np.interp(np.arange(ends[-1] + 1), ends, self.distances)

    def describe(self, distance: float) -> str:
        """Return a place on it in words, for an error."""
        x, y, z = self.at(distance)[:3].round(2) + 0.0
        return f"{distance:.2f} m along the curve, at ({x:g}, {y:g}, {z:g})"

    def nearest(self, point: Array, near: float) -> float:
        """Return the distance at which the path is closest to `point`. A tie goes to that nearest `near`."""
        places = self.at(self.distances)[:, :3]
        chords, spans = np.diff(places, axis=0), np.diff(self.distances)
        shares = np.clip(((point - places[:-1]) * chords).sum(axis=1) / spans**2, 0.0, 1.0)
        distances = self.distances[:-1] + shares * spans
        misses = np.linalg.norm(self.at(distances)[:, :3] - point, axis=1)
        return float(distances[(misses + 1e-4 * np.abs(distances - near) / self.length).argmin()])

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle it as arrays, which any version of scipy can read."""
        return GeometricPath, (self.distances, self.coefficients)


def _quintics(nodes: Nodes) -> Array:
    """Return the polynomials that match the position, tangent and curvature of the nodes at both their ends.

    The coefficient of the highest power is first.
    """
    h = np.diff(nodes.distances)[:, None]
    position, tangent, curvature = nodes.positions[:-1], nodes.tangents[:-1], nodes.curvatures[:-1]
    # What the start's own parabola leaves over at the end, in units of curvature.
    left = (nodes.positions[1:] - position - tangent * h) / h**2 - 0.5 * curvature
    left[np.abs(left) * h**2 < 4.0 * np.spacing(np.abs(position) + h)] = 0.0  # rounding is no bend
    turn, bend = (nodes.tangents[1:] - tangent) / h - curvature, nodes.curvatures[1:] - curvature
    fifth = (6.0 * left - 3.0 * turn + 0.5 * bend) / h**3
    fourth = (-15.0 * left + 7.0 * turn - bend) / h**2
    third = (10.0 * left - 4.0 * turn + 0.5 * bend) / h
    return np.array([fifth, fourth, third, 0.5 * curvature, tangent, position])


def _pitches(nodes: Nodes) -> tuple[Array, Array]:
    """Return the pitch and its slope at each node. A deck that climbs has a negative one."""
    flat = np.hypot(*nodes.tangents.T[:2])
    return -np.arctan2(nodes.tangents[:, 2], flat), -nodes.curvatures[:, 2] / np.maximum(flat, _STRAIGHT)


def _headings(nodes: Nodes, closed: bool) -> tuple[Array, Array]:
    """Return the yaw and its slope at each node.

    A vertical stretch has no heading of its own, so there the yaw eases from the one before to the one after.
    """
    from scipy.interpolate import CubicHermiteSpline

    (x, y, _), (bend_x, bend_y, _) = nodes.tangents.T, nodes.curvatures.T
    flat = x * x + y * y
    known = flat > _UPRIGHT**2
    if not known.any():
        return np.zeros_like(x), np.zeros_like(x)
    slopes = (x * bend_y - y * bend_x) / np.where(known, flat, 1.0)
    slopes[:-1][~known[1:]] = slopes[1:][~known[:-1]] = 0.0
    distances, yaws, slopes = nodes.distances[known], np.unwrap(np.arctan2(y, x)[known]), slopes[known]
    length = nodes.distances[-1]
    if closed and not known[0]:  # the stretch goes across the seam
        lap = yaws[-1] + math.remainder(yaws[0] - yaws[-1], math.tau) - yaws[0]
        ends, end_yaws = (distances[-1] - length, distances[0] + length), (yaws[-1] - lap, yaws[0] + lap)
    else:
        ends, end_yaws = (-1.0, length + 1.0), (yaws[0], yaws[-1])
    spline = CubicHermiteSpline(
        np.r_[ends[0], distances, ends[1]], np.r_[end_yaws[0], yaws, end_yaws[1]], np.r_[0.0, slopes, 0.0]
    )
    return spline(nodes.distances), spline(nodes.distances, 1)
