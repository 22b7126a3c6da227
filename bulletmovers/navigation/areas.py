"""Areas, in which the floor is dearer, and the cheapest way over a surface that has some.

The way is found by Dijkstra's search over points on the triangles' edges and the areas' outlines, after
Lanthier, Maheshwari and Sack (1997), and is then pulled taut wherever that is no dearer.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np
from msgspec import Struct

from bulletmovers.core.checks import Array
from bulletmovers.core.pose import Vec
from bulletmovers.core.stored import Positive
from bulletmovers.navmesh.carving import Prism
from bulletmovers.navmesh.surface import Spot, Surface, following, is_in_sight

_SPACING, _MOST_ON_AN_EDGE, _MOST_ON_AN_OUTLINE = 0.7, 10, 40  # m between points, and limits on their number
_MOST_FULLY_JOINED = 64  # points in one triangle
_RINGS = 4  # edges of a triangulation, over which more points than that are joined
_OUTSIDE = 0.02  # m by which the points round an area keep out of it


class Area(Struct, frozen=True):
    """The floor in a convex prism is `cost` times as dear."""

    prism: Prism
    cost: Positive


class Tariff:
    """The cost of walking in straight lines among some areas. Where they overlap, their surcharges add up."""

    def __init__(self, areas: Sequence[Area]) -> None:
        import shapely

        self.areas = areas
        self._tree = shapely.STRtree([area.prism.outline for area in areas])
        self._surcharges = np.array([area.cost - 1.0 for area in areas])
        sides = [_sides_of(area.prism) for area in areas]
        most = max(map(len, sides))
        self._sides = np.array([np.pad(each, ((0, most - len(each)), (0, 0)), "edge") for each in sides])

    def of(self, starts: Array, ends: Array) -> Array:
        """Return the cost of each of many lines, in metres of plain floor."""
        import shapely

        lines, areas = self._tree.query(shapely.linestrings(np.stack([starts, ends], axis=1)))
        normals, offsets = self._sides[areas, :, :3], self._sides[areas, :, 3]
        heights = np.einsum("nsk,nk->ns", normals, starts[lines]) - offsets
        slopes = np.einsum("nsk,nk->ns", normals, (ends - starts)[lines])
        with np.errstate(divide="ignore", invalid="ignore"):
            crossings = -heights / slopes
        enters = np.where(slopes < 0.0, crossings, np.where((slopes == 0.0) & (heights > 0.0), 1.0, 0.0))
        leaves = np.where(slopes > 0.0, crossings, 1.0)
        shares = np.maximum(0.0, np.minimum(1.0, leaves.min(axis=1)) - np.maximum(0.0, enters.max(axis=1)))
        factors = 1.0 + np.bincount(lines, self._surcharges[areas] * shares, len(starts))
        return np.asarray(factors * np.linalg.norm((ends - starts)[:, :2], axis=1))

    def along(self, points: Sequence[Vec]) -> float:
        line = np.array(points)
        return float(self.of(line[:-1], line[1:]).sum())


def _sides_of(prism: Prism) -> Array:
    """Return a row for each of a prism's faces: its outward normal, and its offset."""
    import shapely

    ring = shapely.get_coordinates(shapely.orient_polygons(prism.outline))
    edges = np.diff(ring, axis=0)
    normals = np.column_stack([edges[:, 1], -edges[:, 0], np.zeros(len(edges))])
    offsets = (normals[:, :2] * ring[:-1]).sum(axis=1)
    return np.vstack([np.column_stack([normals, offsets]), (0, 0, 1, prism.high), (0, 0, -1, -prism.low)])


def _joined(points: Array) -> np.ndarray:
    """Return the pairs of some points to join, both ways: all of them, or of many only the near ones.

    Those are within a few edges of each other in a Delaunay triangulation, which leaves no wide angle unused.
    """
    from scipy.sparse import csr_matrix, identity
    from scipy.spatial import Delaunay

    if len(points) <= _MOST_FULLY_JOINED:
        return np.argwhere(~np.eye(len(points), dtype=bool))
    starts, neighbours = Delaunay(points, qhull_options="QJ").vertex_neighbor_vertices
    edges = csr_matrix((np.ones(len(neighbours)), neighbours, starts))
    pairs = np.column_stack(((edges + identity(len(points))) ** _RINGS).nonzero())
    return np.asarray(pairs[pairs[:, 0] != pairs[:, 1]])


class WeightedGraph:
    """Points of a surface. Those that are in one triangle are joined, at the tariff's cost."""

    def __init__(self, surface: Surface, tariff: Tariff) -> None:
        from scipy.sparse import csr_matrix

        self._surface, self._tariff = surface, tariff
        self._spots: list[Spot] = []
        self._within: list[list[int]] = [[] for _ in surface.triangles]
        self._add_edges()
        for area in tariff.areas:
            self._add_outline(area.prism)
        self._points = np.reshape([spot.point for spot in self._spots], (-1, 3))
        pairs = [np.array(nodes, dtype=int)[_joined(self._points[nodes, :2])] for nodes in self._within]
        a, b = np.unique(np.concatenate(pairs), axis=0).T
        costs = tariff.of(self._points[a], self._points[b]) + 1e-9  # a zero would be no edge
        self._matrix = csr_matrix((costs, (a, b)), (len(self._spots), len(self._spots) + 1))

    def cheapest(self, start: Spot, goal: Spot) -> list[Vec] | None:
        """Return the corners of the cheapest way that passes any of its points, or None if there is none."""
        from scipy.sparse import csr_matrix, vstack
        from scipy.sparse.csgraph import dijkstra

        first, last, source = self._within[start.triangle], self._within[goal.triangle], len(self._spots)
        if not (first and last):
            return None
        row = csr_matrix((self._costs(start, first) + 1e-9, ([0] * len(first), first)), (1, source + 1))
        graph = csr_matrix(vstack([self._matrix, row]))
        (costs,), (before,) = dijkstra(graph, indices=[source], return_predecessors=True)
        totals = costs[last] + self._costs(goal, last)
        if totals.min() == math.inf:
            return None
        node, spots = last[totals.argmin()], [goal]
        while node != source:
            spots.append(self._spots[node])
            node = before[node]
        return self._taut([start, *reversed(spots)])

    def _costs(self, spot: Spot, nodes: list[int]) -> Array:
        return self._tariff.of(np.tile(spot.point, (len(nodes), 1)), self._points[nodes])

    def _taut(self, spots: list[Spot]) -> list[Vec]:
        """Return the points that are left when each goes straight to the last that it gains by."""
        points, kept = np.array([spot.point for spot in spots]), [0]
        sums = np.append(0.0, np.cumsum(self._tariff.of(points[:-1], points[1:])))
        while (here := kept[-1]) + 1 < len(spots):
            direct = self._tariff.of(np.tile(points[here], (len(spots), 1)), points)
            gains = (
                i for i in range(len(spots) - 1, here + 1, -1) if direct[i] <= sums[i] - sums[here] + 1e-6
            )
            kept.append(
                next((i for i in gains if is_in_sight(self._surface, spots[here], spots[i].point)), here + 1)
            )
        return [spots[i].point for i in kept]

    def _add(self, point: Vec, *triangles: int) -> None:
        for triangle in triangles:
            self._within[triangle].append(len(self._spots))
        self._spots.append(Spot(triangles[0], point))

    def _add_edges(self) -> None:
        points = self._surface.points
        for edge, twin in enumerate(self._surface.twin):
            if twin > edge:
                a, b = np.array(points[edge]), np.array(points[following(edge)])
                length = math.dist(a, b)
                margin, count = min(0.01 / length, 0.25), min(_MOST_ON_AN_EDGE, math.ceil(length / _SPACING))
                for share in np.linspace(margin, 1.0 - margin, count + 1):
                    self._add(tuple((a + share * (b - a)).tolist()), edge // 3, twin // 3)

    def _add_outline(self, prism: Prism) -> None:
        import shapely

        ring = prism.outline.buffer(_OUTSIDE, join_style="mitre").boundary
        for x, y in shapely.get_coordinates(
            ring.segmentize(max(_SPACING, ring.length / _MOST_ON_AN_OUTLINE))
        ).tolist():
            for triangle in self._surface.triangles_meeting(shapely.Point(x, y)):
                if (found := self._surface.height_near(triangle, x, y)) and prism.low <= found[
                    1
                ] <= prism.high:
                    self._add((x, y, found[1]), triangle)
