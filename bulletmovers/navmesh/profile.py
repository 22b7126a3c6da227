"""Turning a search's result into a path's corners, with those where the slope changes."""

import math

from bulletmovers.core import pose as pm
from bulletmovers.core.pose import Vec
from bulletmovers.navmesh.search import Root
from bulletmovers.navmesh.surface import EPSILON, Surface, following

_HEIGHT_TOLERANCE = 0.01  # m that a leg may pass above or below the surface


def corners(surface: Surface, goal: Root) -> list[Vec]:
    """The path from the start to `goal`, without the points that it passes straight through."""
    path, straight, node = [goal.point], [goal.point], goal
    while node.parent is not None:
        straight += [*_crossings(surface, node, node.parent.point), node.parent.point]
        node = node.parent
        if node.parent is None or pm.flat_miss(straight[0], node.parent.point, node.point) > 0.1 * EPSILON:
            path += _simplified(straight)
            straight = [node.point]
    return path[::-1]


def _crossings(surface: Surface, node: Root, origin: Vec) -> list[Vec]:
    """Where the leg from `origin` crosses edges, from `node` backwards."""
    points, trail = [], None if surface.is_level else node.trail
    dx, dy, _ = pm.sub(node.point, origin)
    while trail is not None:
        edge, trail = trail
        a, b = surface.points[edge], surface.points[following(edge)]
        side_a, side_b = (dx * (q[1] - origin[1]) - dy * (q[0] - origin[0]) for q in (a, b))
        if side_a != side_b:
            points.append(pm.add_scaled(a, pm.sub(b, a), min(1.0, max(0.0, side_a / (side_a - side_b)))))
    return points


def _simplified(line: list[Vec]) -> list[Vec]:
    """Douglas-Peucker on the heights of points that are in line from above. Leaves out the first."""
    kept, pending = [0], [len(line) - 1]
    while pending:
        first, last = line[kept[-1]], line[pending[-1]]
        slope = (last[2] - first[2]) / (pm.flat_distance(first, last) or math.inf)
        errors = (
            (abs(line[i][2] - first[2] - slope * pm.flat_distance(first, line[i])), i)
            for i in range(kept[-1] + 1, pending[-1])
        )
        error, index = max(errors, default=(0.0, 0))
        if error > _HEIGHT_TOLERANCE:
            pending.append(index)
        else:
            kept.append(pending.pop())
    return [line[i] for i in kept[1:]]
