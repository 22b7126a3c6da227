"""Baking, second half: merging floor cells into flat patches, and those into triangles that fit together."""

import math

import numpy as np

from bulletmovers.core.checks import Array
from bulletmovers.core.pose import Vec
from bulletmovers.navmesh.mesh import triangulate
from bulletmovers.navmesh.spans import CellGrid, Spans

_FLATNESS = 0.04  # m that a patch's cells may lie off its plane
_CORNERS = np.array([(0, 0), (1, 0), (0, 1), (1, 1)])

_HEIGHT = 0.03  # m that a dropped vertex may end up off the surface, square to it
_INWARD = 1.0  # cells by which a border may move. It never moves outward, so it keeps its clearance.
_LARGE = 4.0  # cells; the new surface must keep near the edges of such a triangle too
_THIN = 1e-6  # of a cell's area


def mesh_of(spans: Spans, keep: np.ndarray, grid: CellGrid) -> tuple[Array, np.ndarray]:
    """Return the vertices and triangles that cover the spans in `keep`."""
    import shapely

    vertex, heights = _vertices(spans)
    patch = _grow(spans, keep, heights[vertex])[keep]
    ij, vertex = spans.ij[keep], vertex[keep]

    def key(patches: np.ndarray, points: np.ndarray) -> np.ndarray:
        i, j = points.round().astype(np.int64).T
        return np.asarray((patches * (grid.columns + 1) + i) * (grid.rows + 1) + j)

    keys, first = np.unique(key(patch.repeat(4), (ij[:, None] + _CORNERS).reshape(-1, 2)), return_index=True)

    def vertex_at(patches: np.ndarray, points: np.ndarray) -> np.ndarray:
        return np.asarray(vertex.ravel()[first[np.searchsorted(keys, key(patches, points))]])

    # An outline keeps its own corners and those of its neighbours, so that no vertex ends on an edge.
    outlines = _outlines(patch, ij)
    points, owner = shapely.get_coordinates(shapely.simplify(outlines, 0), return_index=True)
    is_corner = np.zeros(len(heights), bool)
    is_corner[vertex_at(owner, points)] = True
    rings, ring_owner = shapely.get_rings(shapely.segmentize(outlines, 1 + 1e-9), return_index=True)
    points, ring = shapely.get_coordinates(rings, return_index=True)
    kept = is_corner[vertex_at(ring_owner[ring], points)]
    polygons = shapely.polygons(
        shapely.linearrings(points[kept].round(), indices=ring[kept]), indices=ring_owner
    )

    triangles, owner = triangulate(polygons)
    points = triangles.reshape(-1, 2)
    used, once, faces = np.unique(vertex_at(owner.repeat(3), points), return_index=True, return_inverse=True)
    vertices = np.column_stack([points[once] * grid.cell + (grid.x, grid.y), heights[used]])
    faces, clockwise = faces.reshape(-1, 3), ~shapely.is_ccw(shapely.linearrings(triangles))
    faces[clockwise] = faces[clockwise, ::-1]
    return vertices, decimated(vertices, faces, grid.cell)


def _vertices(spans: Spans) -> tuple[np.ndarray, Array]:
    """Return each span's four vertices, which are shared along links, and their heights.

    Steps become ramps.
    """
    from scipy.sparse import coo_matrix
    from scipy.sparse.csgraph import connected_components

    pairs = []
    for axis, ours, theirs in ((0, 1, 0), (0, 3, 2), (1, 2, 0), (1, 3, 1)):
        linked = np.flatnonzero(spans.links[axis] >= 0)
        pairs.append((4 * linked + ours, 4 * spans.links[axis, linked] + theirs))
    a, b = np.concatenate(pairs, axis=1)
    size = 4 * len(spans.z)
    _, vertex = connected_components(coo_matrix((np.ones(len(a)), (a, b)), (size, size)), directed=False)
    return vertex.reshape(-1, 4), np.bincount(vertex, spans.z.repeat(4)) / np.bincount(vertex)


def _grow(spans: Spans, keep: np.ndarray, heights: Array) -> np.ndarray:
    """Number the patches: each floods out from a seed, as far as the floor keeps to the seed's plane."""
    centre = heights.mean(axis=1)
    rise_x, rise_y = heights @ (-0.5, 0.5, -0.5, 0.5), heights @ (-0.5, -0.5, 0.5, 0.5)
    # Seed where the floor is most even, so that a patch does not take the tilt of a crease.
    crease = np.abs(rise_x[spans.links] - rise_x).sum(0) + np.abs(rise_y[spans.links] - rise_y).sum(0)
    seeds = np.flatnonzero(keep)[np.argsort(crease[keep].round(4), kind="stable")]
    cells = list(zip(*(v.tolist() for v in (*spans.ij.T, centre, rise_x, rise_y)), strict=True))
    links = list(zip(*spans.links.tolist(), strict=True))
    free = [*keep.tolist(), False]  # a missing link, -1, is never free
    patch, count = np.full(len(cells), -1), 0
    for seed in seeds.tolist():
        if not free[seed]:
            continue
        i0, j0, z0, gx0, gy0 = cells[seed]
        free[seed] = False
        members = [seed]
        for member in members:
            for other in links[member]:
                if free[other]:
                    i, j, z, gx, gy = cells[other]
                    off = abs(z - z0 - gx0 * (i - i0) - gy0 * (j - j0))
                    if off + 0.5 * (abs(gx - gx0) + abs(gy - gy0)) <= _FLATNESS:
                        free[other] = False
                        members.append(other)
        patch[members], count = count, count + 1
    return patch


def _outlines(patch: np.ndarray, ij: np.ndarray) -> np.ndarray:
    """Return a shapely Polygon for each patch, measured in cells."""
    import shapely

    order = np.lexsort((ij[:, 1], ij[:, 0], patch))
    patch, (i, j) = patch[order], ij[order].T
    breaks = np.flatnonzero((np.diff(patch) != 0) | (np.diff(i) != 0) | (np.diff(j) != 1))
    first, last = np.append(0, breaks + 1), np.append(breaks, len(patch) - 1)
    rows = shapely.box(i[first], j[first], i[last] + 1, j[last] + 1)
    groups = np.split(rows, np.flatnonzero(np.diff(patch[first])) + 1)
    return np.array([group[0] if len(group) == 1 else shapely.union_all(group) for group in groups])


def decimated(vertices: Array, triangles: np.ndarray, cell: float) -> np.ndarray:
    """Return fewer triangles on the same vertices, by collapsing edges that the floor's shape does not need.

    All the triangles are anticlockwise from above, and share their vertices.
    """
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
    """A mesh whose vertices can be dropped one at a time."""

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
        """Merge a vertex into the nearest neighbour that will do. Returns all its neighbours if it did."""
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
        """Return whether a border may go straight, with these points just outside it and about level."""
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
        """Return the dropped vertices over each new face, or None if one folds or strays from them."""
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
