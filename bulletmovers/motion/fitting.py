"""From a curve's points to a smooth shape, and from that to nodes at known distances along it."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from bulletmovers.core.checks import Array

if TYPE_CHECKING:
    from scipy.interpolate import BPoly, CubicSpline

SAME_POINT = 1e-6  # m
TIGHTEST = 1e-3  # m; a turn of a smaller radius counts as a reversal
_STRAIGHT = 1e-9  # rad
_MOST_TURN = 0.03  # rad from one node to the next
_UNEVENNESS = 0.004  # the share by which the curvature between two nodes may stray from a straight line
# A blend's control points on a leg. They are in line, so it ends with no curvature.
_BLEND = np.array([1.0, 0.7, 0.35])


class Shape(NamedTuple):
    function: BPoly | CubicSpline
    knots: Array
    """Of its parameter, from its start to its end. It is one polynomial between two of them."""


class Nodes(NamedTuple):
    distances: Array
    positions: Array
    tangents: Array
    curvatures: Array
    """As vectors, toward the centre of the turn."""


def through(points: Array, closed: bool) -> Shape:
    """A cubic spline, with the lengths of the chords as its parameter."""
    from scipy.interpolate import CubicSpline

    points = np.vstack([points, points[:1]]) if closed else points
    knots = np.append(0.0, np.cumsum(_sizes(np.diff(points, axis=0))))
    return Shape(CubicSpline(knots, points, bc_type="periodic" if closed else "natural"), knots)


def blended(points: Array, closed: bool, radius: float) -> Shape:
    """Straight legs, and a quintic Bézier curve at each corner. A closed one starts in its first."""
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
    return Shape(function, np.concatenate([[0.5], knots[1:], knots[-1:] + 0.5]) if closed else knots)


def _corners(points: Array, closed: bool) -> Array:
    """Without the points in the middle of a straight leg."""
    legs = np.roll(points, -1, axis=0) - points
    ways = legs / np.maximum(_sizes(legs), SAME_POINT)[:, None]
    turns = _sizes(ways - np.roll(ways, 1, axis=0)) > _STRAIGHT
    turns[0], turns[-1] = True, turns[-1] or not closed
    corners: Array = points[turns]
    return corners


def nodes_of(shape: Shape, points: Array) -> Nodes:
    """So close together that the curvature between them is as good as linear."""
    knots = np.union1d(shape.knots, _middles(shape.knots))
    while True:
        tangents, curvatures = _bending(shape, knots)
        lengths = _lengths(shape, knots)
        sharp = _sizes(np.diff(tangents, axis=0)) > _MOST_TURN
        reversals = (sharp & (lengths < 0.1 * TIGHTEST * _MOST_TURN)) | ~(
            _sizes(curvatures[1:]) < 1.0 / TIGHTEST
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
        f"{1000 * TIGHTEST:g} mm radius; end it there and start another, or use mode='ping_pong'"
    )


def _bending(shape: Shape, at: Array) -> tuple[Array, Array]:
    """The unit tangents and the curvatures. They are NaN at a cusp."""
    first, second = shape.function(at, 1), shape.function(at, 2)
    speeds = _sizes(first)[:, None]
    with np.errstate(invalid="ignore", divide="ignore"):
        tangents = first / speeds
        return tangents, (second - (second * tangents).sum(axis=1, keepdims=True) * tangents) / speeds**2


def _lengths(shape: Shape, knots: Array) -> Array:
    places, weights = np.polynomial.legendre.leggauss(5)
    halves = 0.5 * np.diff(knots)
    speeds = _sizes(shape.function(_middles(knots)[:, None] + halves[:, None] * places, 1))
    lengths: Array = halves * (speeds @ weights)
    return lengths


def _middles(values: Array) -> Array:
    return 0.5 * (values[:-1] + values[1:])


def _sizes(vectors: Array) -> Array:
    return np.asarray(np.linalg.norm(vectors, axis=-1))
