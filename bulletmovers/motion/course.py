"""Course: where a level deck is, and how it faces, at each distance along a curve."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from bulletmovers.core.checks import Array
from bulletmovers.motion.fitting import Nodes

_UPRIGHT = 0.1  # the horizontal part of a tangent, below which the curve has no heading: 6° from vertical


class Course:
    """A polynomial in the distance, from each node to the next, for x, y, z and the yaw. Immutable."""

    def __init__(self, distances: Array, coefficients: Array) -> None:
        from scipy.interpolate import PPoly

        self.distances, self.length = distances, float(distances[-1])
        self._function = PPoly(coefficients, distances)

    @staticmethod
    def along(nodes: Nodes, yaw: float | None, closed: bool) -> Course:
        """With no `yaw` it faces its way."""
        from scipy.interpolate import CubicHermiteSpline

        coefficients = np.zeros((6, len(nodes.distances) - 1, 4))
        coefficients[:, :, :3] = _quintics(nodes)
        if yaw is None:
            coefficients[2:, :, 3] = CubicHermiteSpline(nodes.distances, *_headings(nodes, closed)).c
        else:
            coefficients[5, :, 3] = yaw
        return Course(nodes.distances, coefficients)

    def at(self, distance: Array | float, derivative: int = 0) -> Array:
        """x, y, z and the yaw, or their derivatives by the distance, in the last axis."""
        return np.asarray(self._function(distance, derivative))

    def nearest(self, point: Array, near: float) -> float:
        """The distance of its point that is closest to `point`. Of several, the one closest to `near`."""
        places = self.at(self.distances)[:, :3]
        chords, spans = np.diff(places, axis=0), np.diff(self.distances)
        shares = np.clip(((point - places[:-1]) * chords).sum(axis=1) / spans**2, 0.0, 1.0)
        distances = self.distances[:-1] + shares * spans
        misses = np.linalg.norm(self.at(distances)[:, :3] - point, axis=1)
        return float(distances[(misses + 1e-4 * np.abs(distances - near) / self.length).argmin()])

    def __reduce__(self) -> tuple[Any, ...]:
        """As arrays, which any version of scipy can read."""
        return Course, (self.distances, self._function.c)


def _quintics(nodes: Nodes) -> Array:
    """Those that have the position, tangent and curvature of both their nodes. The highest power is first."""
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


def _headings(nodes: Nodes, closed: bool) -> tuple[Array, Array]:
    """The yaw and its slope at each node. Along a vertical stretch it eases from one heading to the next."""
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
