"""Straight lines over a Surface, from triangle to triangle."""

import math
from typing import NamedTuple

from bulletmovers.core import pose as pm
from bulletmovers.core.pose import Vec
from bulletmovers.navmesh.surface import Surface

_FURTHEST = 10_000  # triangles


class Spot(NamedTuple):
    """A point of a surface."""

    triangle: int
    point: Vec


def nearest_spot(surface: Surface, point: Vec) -> Spot:
    nearest, triangles = surface.nearest(point)
    return Spot(triangles[0], nearest)


def look(surface: Surface, start: Spot, x: float, y: float) -> tuple[Spot, tuple[float, float] | None]:
    """How far the line toward (x, y) stays on the surface, and the inward normal of a border that ends it."""
    points, twin, (triangle, (x0, y0, _)) = surface.points, surface.twin, start
    dx, dy, wall = x - x0, y - y0, None
    for _ in range(_FURTHEST):
        a, b, c = points[3 * triangle : 3 * triangle + 3]
        share, way_out, normal = 1.0, -1, (0.0, 0.0)
        for side, (tail, head) in enumerate(((a, b), (b, c), (c, a))):
            nx, ny = tail[1] - head[1], head[0] - tail[0]
            if (outward := -(nx * dx + ny * dy)) > 1e-12:
                reach = (nx * (x0 - tail[0]) + ny * (y0 - tail[1])) / outward
                if reach < share:
                    share, way_out, normal = reach, side, (nx, ny)
        if way_out < 0:
            break
        if (beyond := twin[3 * triangle + way_out]) < 0:
            length, share = math.hypot(*normal), max(0.0, share - 1e-7)
            x, y, wall = x0 + share * dx, y0 + share * dy, (normal[0] / length, normal[1] / length)
            break
        triangle = beyond // 3
    return Spot(triangle, (x, y, a[2] if a[2] == b[2] == c[2] else _height(a, b, c, x, y))), wall


def slide(surface: Surface, start: Spot, x: float, y: float) -> Spot:
    """As near to (x, y) as it gets by going straight, and then along the borders that it meets."""
    spot, wall = look(surface, start, x, y)
    for _ in range(2):
        if wall is None:
            break
        beyond = (spot.point[0] - x) * wall[0] + (spot.point[1] - y) * wall[1] + 1e-6
        spot, wall = look(surface, spot, x + beyond * wall[0], y + beyond * wall[1])
    return spot


def _height(a: Vec, b: Vec, c: Vec, x: float, y: float) -> float:
    nx, ny, nz = pm.cross(pm.sub(b, a), pm.sub(c, a))
    return a[2] - (nx * (x - a[0]) + ny * (y - a[1])) / nz
