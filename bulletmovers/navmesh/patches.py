"""Baking, second half: merging floor cells into flat patches, and those into triangles that fit together."""

import numpy as np

from bulletmovers.core.checks import Array
from bulletmovers.navmesh.decimate import decimated
from bulletmovers.navmesh.mesh import triangulate
from bulletmovers.navmesh.spans import Grid, Spans

_FLATNESS = 0.04  # m that a patch's cells may lie off its plane
_CORNERS = np.array([(0, 0), (1, 0), (0, 1), (1, 1)])


def mesh_of(spans: Spans, keep: np.ndarray, grid: Grid) -> tuple[Array, np.ndarray]:
    """The vertices and triangles that cover the spans in `keep`."""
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
    """The four vertices of each span, shared along links, and each vertex's height. Steps become ramps."""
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
    """A shapely Polygon for each patch, in cells: the union of its rows."""
    import shapely

    order = np.lexsort((ij[:, 1], ij[:, 0], patch))
    patch, (i, j) = patch[order], ij[order].T
    breaks = np.flatnonzero((np.diff(patch) != 0) | (np.diff(i) != 0) | (np.diff(j) != 1))
    first, last = np.append(0, breaks + 1), np.append(breaks, len(patch) - 1)
    rows = shapely.box(i[first], j[first], i[last] + 1, j[last] + 1)
    groups = np.split(rows, np.flatnonzero(np.diff(patch[first])) + 1)
    return np.array([group[0] if len(group) == 1 else shapely.union_all(group) for group in groups])
