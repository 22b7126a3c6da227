"""Curve: a smooth path through space, measured by distance."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from bulletmovers.core import checks
from bulletmovers.core.checks import Array, VectorLike
from bulletmovers.core.errors import require
from bulletmovers.core.paths import Waypoint
from bulletmovers.planning.path import SAME_POINT, GeometricPath, blended_legs, nodes_of, spline_through

MAX_POINTS = 10_000
TILTS = ("level", "path")
_JITTER = 0.0015  # m from the last point, within which a logged one must not shape the curve
_SMALL = 0.05  # of its whole size, which takes the place of that for a tiny curve


class Curve:
    """A smooth path through space, measured by the distance along it. It is immutable, and can be pickled.

    Its curvature is continuous, so a deck can follow it without a jump in its acceleration. It needs the
    extra `full`.

    Args:
        points: up to 10,000 points (m) or Waypoints. One within 1.5 mm of the one before is dropped, so a
            logged path may have standstills.
        closed: go on from the last point back to the first.
        blend_radius: with None, the curve passes through every point. With a distance (m), it keeps to the
            straight legs between them, and leaves those at most that far from each corner.

    Raises:
        ValueError: there are too few different points, or the curve doubles back on itself.
    """

    def __init__(
        self,
        points: Iterable[VectorLike | Waypoint],
        *,
        closed: bool = False,
        blend_radius: float | None = None,
    ) -> None:
        self._closed = checks.flag("closed", closed)
        self._blend_radius = checks.optional(checks.positive)("blend_radius", blend_radius)
        self._points = _distinct(points, self._closed)
        require("Curve", "scipy")
        if self._blend_radius is None:
            shape = spline_through(self._points, self._closed)
        else:
            shape = blended_legs(self._points, self._closed, self._blend_radius)
        self._nodes = nodes_of(shape, self._points)
        self._course = GeometricPath.along(self._nodes, 0.0, self._closed)

    @property
    def points(self) -> Array:
        """The points that it was given, without repeats, as an (n, 3) array."""
        return self._points.copy()

    @property
    def closed(self) -> bool:
        """Whether it goes back to its first point."""
        return self._closed

    @property
    def blend_radius(self) -> float | None:
        """How far from a corner it may leave its legs (m), or None if it passes through every point."""
        return self._blend_radius

    @property
    def length(self) -> float:
        """Its length (m)."""
        return self._course.length

    def position(self, s: float) -> Array:
        """Return the point at `s` metres along it. Past its ends, an open curve gives the nearer end."""
        return self._course.at(self._within(s))[:3]

    def tangent(self, s: float) -> Array:
        """Return its direction at `s` metres along it, as a unit vector."""
        direction = self._course.at(self._within(s), 1)[:3]
        return direction / math.hypot(*direction)

    def _within(self, s: float) -> float:
        s = checks.number("s", s)
        return s % self.length if self._closed else min(max(s, 0.0), self.length)

    def __reduce__(self) -> tuple[Any, ...]:
        return functools.partial(Curve, closed=self._closed, blend_radius=self._blend_radius), (self._points,)

    def __repr__(self) -> str:
        kind = "Closed curve" if self._closed else "Curve"
        return f"<{kind} of {len(self._points):,} points, {self.length:g} m>"


def path_along(curve: Any, facing: Any, tilt: Any) -> GeometricPath:
    """Check the arguments of these names, and return the path of a deck that follows them."""
    checked = checks.instance("curve", curve, Curve)
    if isinstance(facing, str) and facing != "path":
        raise ValueError(f"facing must be 'path' or a yaw in radians, got {checks.show(facing)}")
    yaw = None if isinstance(facing, str) else checks.number("facing", facing)
    if (tilts := checks.choice("tilt", tilt, TILTS) == "path") and yaw is not None:
        raise ValueError("tilt='path' points the deck's +X along the curve, so it needs facing='path'")
    return GeometricPath.along(checked._nodes, yaw, checked.closed, tilts)


def _distinct(points: Any, closed: bool) -> Array:
    """Check the argument `points`, and return them without repeats or jitter.

    An open curve keeps both its ends.
    """
    given = [
        point._point if isinstance(point, Waypoint) else checks.vector(f"points[{index}]", point)
        for index, point in enumerate(checks.items("points", points, most=MAX_POINTS))
    ]
    near = max(SAME_POINT, min(_JITTER, _SMALL * float(np.ptp(given, axis=0).max()))) if given else 0.0
    kept = given[:1]
    for point in given:
        if math.dist(point, kept[-1]) > near:
            kept.append(point)
    if len(kept) > 1:
        end = kept[0] if closed else given[-1]
        while len(kept) > 1 and math.dist(end, kept[-1]) <= near:
            kept.pop()
        kept += [] if closed else [end]
    if len(kept) < 2 + closed:
        kind = "a closed curve needs three" if closed else "a curve needs two"
        raise ValueError(f"{kind} or more different points, got {len(kept)}")
    return np.array(kept)
