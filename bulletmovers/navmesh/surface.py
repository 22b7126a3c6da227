"""A triangle mesh with the tables that path search and point location need.

Half-edge 3t + i runs from vertex i of triangle t to the next, anticlockwise as seen from above.
"""

import functools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from bulletmovers.core import pose as pm
from bulletmovers.core.checks import Array
from bulletmovers.core.pose import Vec, flat_miss

EPSILON = 1e-9  # m and rad; points closer than this coincide
_WALK = 12  # triangles that `height_near` crosses before it gives up

_FURTHEST = 10_000  # triangles


class Wedge(NamedTuple):
    """A triangle at a corner: the half-edge that leaves the corner, and the directions that it covers."""

    edge: int
    start: float
    end: float


class Fit(NamedTuple):
    """The size of the body that a surface was made for (m)."""

    radius: float = 0.25
    height: float = 1.0
    step: float = 0.25
    slack: float = 0.0
    """How much more than its radius the surface may keep from an edge."""


def following(edge: int) -> int:
    return edge - 2 if edge % 3 == 2 else edge + 1


def preceding(edge: int) -> int:
    return edge + 2 if edge % 3 == 0 else edge - 1


class Surface:
    """A walkable mesh. Triangles that share an edge are joined, and those that share only a point are not."""

    def __init__(self, vertices: Array, triangles: np.ndarray, fit: Fit) -> None:
        import shapely

        self.fit = fit
        self.vertices, self.triangles = _cleaned(vertices, triangles)
        self._corners: Array = self.vertices[self.triangles]
        self.points: list[Vec] = list(map(tuple, self._corners.reshape(-1, 3).tolist()))
        """Where each half-edge starts."""
        self.is_level = bool(np.ptp(self.vertices[:, 2]) == 0.0)
        self.twin = self._pair_edges()
        """The same edge in the next triangle, or -1 at a border."""
        self.island = self._label_islands()
        self.way_out = self._find_dead_ends()
        """For a triangle in a dead end, its neighbour toward the exit; else -1."""
        self.fan = self._find_corners()
        """For a half-edge that starts at a corner that paths bend round, that corner's wedges."""
        self._tree = shapely.STRtree(shapely.polygons(self._corners[:, :, :2]))

    def nearest(self, point: Vec) -> tuple[Vec, list[int]]:
        """Return the closest point of the surface, and every triangle that this point is on."""
        import shapely

        x, y, _ = point
        place = shapely.points(x, y)
        under = sorted(self._tree.query(place, "intersects").tolist())
        if len(under) == 1 and self._is_well_inside(under[0], point):
            return point, under
        guess = self._tree.nearest(place)
        reach = math.dist(_closest(self._corners[[guess]], point)[0], point) + 1e-6
        near = np.sort(self._tree.query(shapely.box(x - reach, y - reach, x + reach, y + reach)))
        closest = _closest(self._corners[near], point)
        best = closest[np.argmin(np.linalg.norm(closest - point, axis=1))]
        x, y, z = best.tolist()
        return (x, y, z), near[np.linalg.norm(closest - best, axis=1) <= EPSILON].tolist()

    def _is_well_inside(self, triangle: int, point: Vec) -> bool:
        """Return whether a point is on a level triangle, and on none of its edges."""
        corners = self.points[3 * triangle : 3 * triangle + 3]
        return all(
            a[2] == point[2] and flat_miss(a, b, point) > EPSILON
            for a, b in zip(corners, corners[1:] + corners[:1], strict=True)
        )

    def triangles_meeting(self, polygon: Any) -> list[int]:
        """Return the triangles that meet a shapely polygon, as seen from above."""
        return sorted(self._tree.query(polygon, "intersects").tolist())

    def near_a_border(self, points: Sequence[tuple[float, ...]], reach: float) -> list[int]:
        """Return the indices of the (x, y) points that are within `reach` of a border, on any floor."""
        import shapely

        found = self._borders.query(shapely.points(np.reshape(points, (-1, 2))), "dwithin", reach)[0]
        return list(np.unique(found).tolist())

    @functools.cached_property
    def _borders(self) -> Any:
        import shapely

        points, edges = self.points, (edge for edge, twin in enumerate(self.twin) if twin < 0)
        return shapely.STRtree(
            shapely.linestrings([(points[e][:2], points[following(e)][:2]) for e in edges])
        )

    def height_near(self, triangle: int, x: float, y: float) -> tuple[int, float] | None:
        """Return the triangle and the height at (x, y), if a short walk from `triangle` gets there."""
        for _ in range(_WALK):
            edge = 3 * triangle
            (ax, ay, az), (bx, by, bz), (cx, cy, cz) = self.points[edge : edge + 3]
            ax, ay, bx, by, cx, cy = ax - x, ay - y, bx - x, by - y, cx - x, cy - y
            weights = c, a, b = ax * by - ay * bx, bx * cy - by * cx, cx * ay - cy * ax
            least = min(weights)
            if least >= -1e-12:
                return triangle, (a * az + b * bz + c * cz) / (a + b + c)
            beyond = self.twin[edge + weights.index(least)]
            if beyond < 0:
                break
            triangle = beyond // 3
        return None

    def _pair_edges(self) -> list[int]:
        starts, ends = self.triangles.ravel().tolist(), self.triangles[:, [1, 2, 0]].ravel().tolist()
        edges: dict[tuple[int, int], int] = {}
        for edge, key in enumerate(zip(starts, ends, strict=True)):
            if edges.setdefault(key, edge) != edge:
                raise ValueError(
                    f"triangles overlap or fold over at the edge from {self.points[edge]} "
                    f"to {self.points[following(edge)]}; give the walkable faces only"
                )
        return [edges.get(key, -1) for key in zip(ends, starts, strict=True)]

    def _neighbours(self, triangle: int) -> list[int]:
        return [edge // 3 for edge in self.twin[3 * triangle : 3 * triangle + 3] if edge >= 0]

    def _label_islands(self) -> list[int]:
        island = [-1] * len(self.triangles)
        for seed in range(len(island)):
            pending = [seed]
            while pending:
                triangle = pending.pop()
                if island[triangle] < 0:
                    island[triangle] = seed
                    pending += self._neighbours(triangle)
        return island

    def _find_dead_ends(self) -> list[int]:
        """Peel off triangles with one neighbour left, until only loops remain."""
        left = [self._neighbours(triangle) for triangle in range(len(self.triangles))]
        way_out = [-1] * len(left)
        leaves = [triangle for triangle, others in enumerate(left) if len(others) == 1]
        for triangle in leaves:
            if len(left[triangle]) == 1:
                way_out[triangle] = outer = left[triangle].pop()
                left[outer].remove(triangle)
                if len(left[outer]) == 1:
                    leaves.append(outer)
        return way_out

    def _find_corners(self) -> list[tuple[Wedge, ...] | None]:
        fans: list[tuple[Wedge, ...] | None] = [None] * len(self.twin)
        for first in (edge for edge, twin in enumerate(self.twin) if twin < 0):
            x, y, _ = self.points[first]
            wedges: list[Wedge] = []
            edge = first
            while edge >= 0:
                a, b = self.points[following(edge)], self.points[preceding(edge)]
                ax, ay, bx, by = a[0] - x, a[1] - y, b[0] - x, b[1] - y
                start = wedges[-1].end if wedges else math.atan2(ay, ax)
                wedges.append(Wedge(edge, start, start + math.atan2(ax * by - ay * bx, ax * bx + ay * by)))
                edge = self.twin[preceding(edge)]
            if wedges[-1].end - wedges[0].start > math.pi + 1e-12:
                fan = tuple(wedges)
                for wedge in fan:
                    fans[wedge.edge] = fan
        return fans


def _cleaned(vertices: Array, triangles: np.ndarray) -> tuple[Array, np.ndarray]:
    """Merge equal vertices, drop triangles that cover no ground, and wind the others anticlockwise."""
    used = vertices[triangles].reshape(-1, 3)
    _, first, inverse = np.unique(used.round(9) + 0.0, axis=0, return_index=True, return_inverse=True)
    vertices, triangles = used[first], inverse.reshape(-1, 3)
    u, v = (vertices[triangles[:, i], :2] - vertices[triangles[:, 0], :2] for i in (1, 2))
    area = u[:, 0] * v[:, 1] - u[:, 1] * v[:, 0]
    triangles = np.where(area[:, None] < 0, triangles[:, ::-1], triangles)[np.abs(area) > 1e-16]
    if not len(triangles):
        raise ValueError("triangles cover no ground: all are upright or degenerate (Z is up)")
    return vertices, triangles


def _closest(corners: Array, point: Vec) -> Array:
    """Return the point of each triangle in an (n, 3, 3) array that is closest to `point`."""
    edges, offsets = corners[:, [1, 2, 0]] - corners, np.subtract(point, corners)
    along = np.clip((offsets * edges).sum(2) / (edges * edges).sum(2), 0.0, 1.0)
    on_edges = corners + along[:, :, None] * edges
    on_rim = on_edges[np.arange(len(corners)), ((on_edges - point) ** 2).sum(2).argmin(1)]
    normals = _cross(edges[:, 0], edges[:, 1])
    normals /= np.linalg.norm(normals, axis=1, keepdims=True)
    inside = ((_cross(edges, offsets) * normals[:, None]).sum(2) >= 0).all(1)
    on_plane = point - normals * (offsets[:, 0] * normals).sum(1, keepdims=True)
    return np.asarray(np.where(inside[:, None], on_plane, on_rim))


def _cross(a: Array, b: Array) -> Array:
    """np.cross, without its overhead."""
    return np.asarray(a[..., [1, 2, 0]] * b[..., [2, 0, 1]] - a[..., [2, 0, 1]] * b[..., [1, 2, 0]])


class Spot(NamedTuple):
    """A point of a surface."""

    triangle: int
    point: Vec


def nearest_spot(surface: Surface, point: Vec) -> Spot:
    nearest, triangles = surface.nearest(point)
    return Spot(triangles[0], nearest)


def triangles_at(surface: Surface, spot: Spot) -> list[int]:
    """Return all the triangles that a spot is on. There are several if it lies on an edge."""
    corners = surface.points[3 * spot.triangle : 3 * spot.triangle + 3]
    if all(
        flat_miss(a, b, spot.point) > 1e-6 for a, b in zip(corners, corners[1:] + corners[:1], strict=True)
    ):
        return [spot.triangle]
    island = surface.island[spot.triangle]
    return sorted(
        {spot.triangle, *(each for each in surface.nearest(spot.point)[1] if surface.island[each] == island)}
    )


def is_in_sight(surface: Surface, start: Spot, point: Vec) -> bool:
    """Return whether the straight line from a spot to a point stays on a surface."""
    return math.dist(look(surface, start, point[0], point[1])[0].point, point) < 0.05


def look(surface: Surface, start: Spot, x: float, y: float) -> tuple[Spot, tuple[float, float] | None]:
    """Return how far the line toward (x, y) stays on a surface, and the inward normal of what ends it."""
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
    """Return the spot nearest (x, y) that is reached by going straight, and then along any borders."""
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
