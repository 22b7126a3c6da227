"""The shortest path over a Surface, measured as seen from above.

This is A* over cones of sight, after Polyanya (Cui, Harabor and Grastien 2017). A cone spreads from a root,
triangle by triangle, and splits at each vertex that it sees. Each corner that it sees becomes a new root,
whose cones cover only the directions that bend round that corner.
"""

from __future__ import annotations

import heapq
import itertools
import math
from collections.abc import Callable
from math import atan2, hypot, inf, pi, remainder, tau
from typing import Any, NamedTuple, TypeAlias

from bulletmovers.core import pose as pm
from bulletmovers.core.pose import Vec
from bulletmovers.navmesh.surface import EPSILON, Surface, following, preceding

Trail: TypeAlias = "tuple[int, Trail] | None"
"""The half-edges that a line of sight has crossed, the latest first."""
Ray: TypeAlias = tuple[float, float]  # a unit direction

_HEIGHT_TOLERANCE = 0.01  # m that a leg may pass above or below the surface


class Root(NamedTuple):
    """A point of the path, its distance from the start, and how it was seen from the point before."""

    point: Vec
    cost: float
    parent: Root | None
    trail: Trail


class Search:
    """One query. `starts` and `goals` are all the triangles that its two points lie on."""

    def __init__(self, surface: Surface, start: Vec, starts: list[int], goal: Vec, goals: list[int]) -> None:
        self._surface = surface
        self._start, self._starts = start, starts
        self._goal, self._goals = goal, set(goals)
        self._queue: list[tuple[float, int, Callable[..., None], tuple[Any, ...]]] = []
        self._order = itertools.count()
        self._costs: dict[int, float] = {}  # the least known for each corner, by its first half-edge
        self._best: Root | None = None
        self._bound = inf
        self._toward_goal: set[int] = set()  # the only dead ends worth entering
        for triangle in goals:
            while triangle >= 0 and triangle not in self._toward_goal:
                self._toward_goal.add(triangle)
                triangle = surface.way_out[triangle]

    def run(self) -> Root | None:
        """Return the goal, linked back to the start, or None if there is no way."""
        island, points = self._surface.island, self._surface.points
        if {island[t] for t in self._starts}.isdisjoint(island[t] for t in self._goals):
            return None
        root = Root(self._start, 0.0, None, None)
        for triangle in self._starts:
            if triangle in self._goals:
                self._see_goal(root, None)
            for edge in range(3 * triangle, 3 * triangle + 3):
                self._see_vertex(root, edge, None)
                a, b = points[edge], points[following(edge)]
                x, y = self._start[0] - a[0], self._start[1] - a[1]
                ex, ey = b[0] - a[0], b[1] - a[1]
                if ex * y - ey * x > 0.1 * EPSILON * hypot(ex, ey):  # else the start lies on this edge
                    self._add_cone(root, edge, _ray(self._start, b), _ray(self._start, a), None)
        queue = self._queue
        while queue and queue[0][0] < self._bound - 1e-12:
            _, _, expand, arguments = heapq.heappop(queue)
            expand(*arguments)
        return self._best

    def _is_open(self, edge: int) -> bool:
        beyond = self._surface.twin[edge] // 3
        return beyond >= 0 and (self._surface.way_out[beyond] != edge // 3 or beyond in self._toward_goal)

    def _see_goal(self, root: Root, trail: Trail) -> None:
        cost = root.cost + hypot(self._goal[0] - root.point[0], self._goal[1] - root.point[1])
        if cost < self._bound:
            self._best, self._bound = Root(self._goal, cost, root, trail), cost

    def _see_vertex(self, root: Root, edge: int, trail: Trail) -> None:
        """Note that the vertex at which `edge` starts is in sight."""
        fan = self._surface.fan[edge]
        if fan is None:
            return
        point = x, y, _ = self._surface.points[edge]
        length = hypot(x - root.point[0], y - root.point[1])
        cost = root.cost + length
        if length > EPSILON and cost < self._costs.get(fan[0].edge, inf) - 1e-12:
            self._costs[fan[0].edge] = cost
            estimate = cost + hypot(self._goal[0] - x, self._goal[1] - y)
            corner = Root(point, cost, root, trail)
            heapq.heappush(self._queue, (estimate, next(self._order), self._turn, (corner, edge, root.point)))

    def _turn(self, root: Root, seen_by: int, origin: Vec) -> None:
        """Look round a corner that was reached from `origin`, in the triangle of half-edge `seen_by`."""
        points, fan = self._surface.points, self._surface.fan[seen_by] or ()
        if root.cost > self._costs[fan[0].edge]:
            return
        ahead = _ray(origin, root.point)
        start = next(wedge.start for wedge in fan if wedge.edge == seen_by)
        back = start + remainder(atan2(-ahead[1], -ahead[0]) - start - pi / 2, tau) + pi / 2
        for edge, start, end in fan:
            if edge // 3 in self._goals:
                self._see_goal(root, None)
            right_turn, left_turn = back - pi - start, end - back - pi  # how far each reaches into the wedge
            if right_turn < -EPSILON and left_turn < -EPSILON:
                continue
            opposite, whole = following(edge), max(right_turn, left_turn) > end - start - EPSILON
            left = right = ahead
            if whole or right_turn >= -EPSILON:
                right = _ray(root.point, points[opposite])
                self._see_vertex(root, opposite, None)
            if whole or left_turn >= -EPSILON:
                left = _ray(root.point, points[preceding(edge)])
                self._see_vertex(root, preceding(edge), None)
            if whole or max(right_turn, left_turn) > EPSILON:
                self._add_cone(root, opposite, left, right, None)

    def _add_cone(self, root: Root, edge: int, left: Ray, right: Ray, trail: Trail) -> None:
        """Queue the cone that leaves through `edge`, by the shortest way to the goal through that opening."""
        if not self._is_open(edge):
            return
        x, y, _ = root.point
        a, b = self._surface.points[edge], self._surface.points[following(edge)]
        ex, ey, gx, gy = b[0] - a[0], b[1] - a[1], self._goal[0] - x, self._goal[1] - y
        depth = (a[0] - x) * ey - (a[1] - y) * ex
        short = depth - (gx * ey - gy * ex)
        if short > 0.0:  # the goal is on this side of the edge, so the way there and back mirrors it
            k = 2.0 * short / (ex * ex + ey * ey)
            gx, gy = gx + k * ey, gy - k * ex
        rest = hypot(gx, gy)
        rim = left if left[0] * gy > left[1] * gx else right if right[0] * gy < right[1] * gx else None
        if rim is not None and (slant := rim[0] * ey - rim[1] * ex) > 1e-6:
            reach = depth / slant
            rest = reach + hypot(gx - rim[0] * reach, gy - rim[1] * reach)
        entry = root.cost + rest, next(self._order), self._spread, (root, edge, left, right, trail)
        heapq.heappush(self._queue, entry)

    def _spread(self, root: Root, edge: int, left: Ray, right: Ray, trail: Trail) -> None:
        """Carry a cone on through the triangles beyond `edge`, until it forks or ends."""
        points, twin, is_open = self._surface.points, self._surface.twin, self._is_open
        x, y, _ = root.point
        while True:
            trail, entry = (edge, trail), twin[edge]
            if entry // 3 in self._goals:
                gx, gy = self._goal[0] - x, self._goal[1] - y
                if left[0] * gy - left[1] * gx <= EPSILON and right[0] * gy - right[1] * gx >= -EPSILON:
                    self._see_goal(root, trail)
            right_exit, left_exit = following(entry), preceding(entry)
            apex = points[left_exit]
            cx, cy = apex[0] - x, apex[1] - y
            past_left, past_right = left[0] * cy - left[1] * cx, right[1] * cx - right[0] * cy
            if past_left <= EPSILON and past_right <= EPSILON:
                self._see_vertex(root, left_exit, trail)
            if past_left > -1e-12:
                edge = right_exit
            elif past_right > -1e-12:
                edge = left_exit
            else:
                split = _ray(root.point, apex)
                self._add_cone(root, left_exit, left, split, trail)
                self._add_cone(root, right_exit, split, right, trail)
                return
            if not is_open(edge):
                return


def _ray(origin: Vec, point: Vec) -> Ray:
    x, y = point[0] - origin[0], point[1] - origin[1]
    length = hypot(x, y)
    return x / length, y / length


def corners(surface: Surface, goal: Root) -> list[Vec]:
    """Return the path from the start to `goal`, without the points that it passes straight through."""
    path, straight, node = [goal.point], [goal.point], goal
    while node.parent is not None:
        straight += [*_crossings(surface, node, node.parent.point), node.parent.point]
        node = node.parent
        if node.parent is None or pm.flat_miss(straight[0], node.parent.point, node.point) > 0.1 * EPSILON:
            path += _simplified(straight)
            straight = [node.point]
    return path[::-1]


def _crossings(surface: Surface, node: Root, origin: Vec) -> list[Vec]:
    """Return where the leg from `origin` crosses edges, in order from `node` backward."""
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
    """Return the points after the first that the heights of a straight leg need (Douglas-Peucker)."""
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
