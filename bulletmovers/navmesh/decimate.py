"""Baking, last part: dropping the vertices that the floor's shape does not need, by edge collapses."""

import math

import numpy as np

from bulletmovers.core.checks import Array
from bulletmovers.core.pose import Vec

_HEIGHT = 0.03  # m that a dropped vertex may end up off the surface, square to it
_INWARD = 1.0  # cells by which a border may move. It never moves outward, so it keeps its clearance.
_LARGE = 4.0  # cells; the new surface must keep near the edges of such a triangle too
_THIN = 1e-6  # of a cell's area


def decimated(vertices: Array, triangles: np.ndarray, cell: float) -> np.ndarray:
    """Fewer triangles on the same vertices. All are anticlockwise from above, and share their vertices."""
    mesh = _Mesh(vertices, triangles, cell)
    pending = set(range(len(vertices)))
    while pending:
        todo, pending, disturbed = sorted(pending), set(), set[int]()
        for vertex in todo:
            if vertex not in disturbed:  # else the next round, so that no vertex gathers a fan of slivers
                disturbed |= (neighbours := mesh.drop(vertex))
                pending |= neighbours
    return np.array([(v, a, b) for v, fan in enumerate(mesh.fans) for a, b in fan.items() if v < a and v < b])


class _Mesh:
    def __init__(self, vertices: Array, triangles: np.ndarray, cell: float) -> None:
        self._points: list[Vec] = list(map(tuple, vertices.tolist()))
        self._inward, self._thin = _INWARD * cell, _THIN * cell * cell
        self.fans: list[dict[int, int]] = [{} for _ in vertices]
        """For each vertex, the far edge of each of its triangles."""
        self._covered: dict[frozenset[int], list[Vec]] = {}  # the dropped vertices over each triangle
        self._cut_off: dict[int, list[Vec]] = {}  # and those beyond the border edge that starts at a vertex
        corners = vertices[triangles]
        # These lie just inside each edge.
        middles = 0.45 * (corners + corners[:, [1, 2, 0]]) + 0.1 * corners[:, [2, 0, 1]]
        is_large = np.ptp(corners[:, :, :2], axis=1).max(axis=1) > _LARGE * cell
        for face, points, large in zip(triangles.tolist(), middles.tolist(), is_large.tolist(), strict=True):
            self._add(*face)
            self._covered[frozenset(face)] = points if large else []

    def drop(self, vertex: int) -> set[int]:
        """Merge it into the nearest neighbour that will do. Returns all its neighbours if it did."""
        fan, here = self.fans[vertex], self._points[vertex]
        after, before = fan.keys() - fan.values(), set(fan.values()) - fan.keys()
        if len(after) > 1 or not fan or (len(fan) == 1 and min(after) not in self.fans[min(before)]):
            return set()  # two floors touch there, or it is the last triangle of an island
        cut_off: list[Vec] = []
        if after:
            cut_off = [here, *self._cut_off.get(min(before), ()), *self._cut_off.get(vertex, ())]
            if not self._may_cut(min(before), min(after), cut_off):
                return set()
        dropped = [
            point for edge in fan.items() for point in self._covered.get(frozenset((vertex, *edge)), ())
        ]
        for target in sorted(after | before or fan, key=lambda other: math.dist(self._points[other], here)):
            faces = [(target, a, b) for a, b in fan.items() if target not in (a, b)]
            if (covered := self._shared_out([here, *dropped], faces)) is not None:
                return self._replace(vertex, covered, before, cut_off)
        return set()

    def _may_cut(self, start: int, end: int, points: list[Vec]) -> bool:
        """Whether the border may go straight, with these points just outside it and about level with it."""
        (x0, y0, z0), (x1, y1, z1) = self._points[start], self._points[end]
        length = math.hypot(x1 - x0, y1 - y0)
        for x, y, z in points if length else ():
            outside = ((x - x0) * (y1 - y0) - (y - y0) * (x1 - x0)) / length
            along = ((x - x0) * (x1 - x0) + (y - y0) * (y1 - y0)) / length
            if outside < -1e-9 or math.hypot(outside, max(0.0, -along, along - length)) > self._inward:
                return False
            if abs(z - z0 - (z1 - z0) * along / length) > _HEIGHT + outside:
                return False
        return bool(length)

    def _shared_out(
        self, dropped: list[Vec], faces: list[tuple[int, int, int]]
    ) -> dict[tuple[int, int, int], list[Vec]] | None:
        """The dropped vertices over each new face. None if one folds over, or lies too far from them."""
        covered = {}
        for face in faces:
            (ax, ay, az), (bx, by, bz), (cx, cy, cz) = (self._points[vertex] for vertex in face)
            bx, by, bz, cx, cy, cz = bx - ax, by - ay, bz - az, cx - ax, cy - ay, cz - az
            nx, ny, area = by * cz - bz * cy, bz * cx - bx * cz, bx * cy - by * cx
            if area < self._thin:
                return None
            inside, rest, most = [], [], _HEIGHT * min(math.hypot(nx, ny, area), 2.0 * area)
            for point in dropped:
                x, y = point[0] - ax, point[1] - ay
                left, right = bx * y - by * x, x * cy - y * cx
                if left < -1e-12 or right < -1e-12 or left + right > area + 1e-12:
                    rest.append(point)
                elif abs(nx * x + ny * y + area * (point[2] - az)) > most:
                    return None
                else:
                    inside.append(point)
            covered[face], dropped = inside, rest
        return covered

    def _replace(
        self,
        vertex: int,
        covered: dict[tuple[int, int, int], list[Vec]],
        before: set[int],
        cut_off: list[Vec],
    ) -> set[int]:
        fan, self.fans[vertex] = self.fans[vertex], {}
        for a, b in fan.items():
            del self.fans[a][b], self.fans[b][vertex]
            self._covered.pop(frozenset((vertex, a, b)), None)
        for face, points in covered.items():
            self._add(*face)
            self._covered[frozenset(face)] = points
        self._cut_off |= dict.fromkeys(before, cut_off)
        return {*fan, *fan.values()}

    def _add(self, a: int, b: int, c: int) -> None:
        self.fans[a][b], self.fans[b][c], self.fans[c][a] = c, a, b
