"""Cutting the outlines of obstacles out of a Surface."""

from collections.abc import Sequence
from typing import Any

import msgspec
import numpy as np
from msgspec import Struct

from bulletmovers.core.checks import Array
from bulletmovers.core.stored import Number, checked_by
from bulletmovers.navmesh.mesh import triangulate
from bulletmovers.navmesh.surface import Surface

_SLIVER = 1e-10  # m²
_DIGITS = 7  # to which new vertices are rounded, so that both sides of an edge agree


def _polygon(data: Any) -> Any:
    import shapely

    corners = msgspec.convert(data, list[tuple[Number, Number]])
    if not (len(corners) > 3 and (polygon := shapely.Polygon(corners)).is_valid):
        raise ValueError("it is no polygon")
    return polygon


Polygon: Any = checked_by(_polygon)


class Prism(Struct, frozen=True):
    """An upright volume. `outline` is a shapely polygon."""

    outline: Polygon
    low: Number
    high: Number


def carved(surface: Surface, prisms: Sequence[Prism]) -> Surface | None:
    """Return a surface without the floor on which its body would meet a prism, or None if none is left."""
    import shapely

    corners, fit = surface.vertices[surface.triangles], surface.fit
    cuts: dict[int, list[Any]] = {}
    for prism in prisms:
        outline = prism.outline.buffer(fit.radius, join_style="mitre", mitre_limit=1.0)
        for index in surface.triangles_meeting(outline):
            shared = shapely.get_coordinates(outline.intersection(shapely.Polygon(corners[index, :, :2])))
            heights = _heights(corners[index], shared)
            if (
                len(heights)
                and prism.high > heights.min() + fit.step
                and prism.low < heights.max() + fit.height
            ):
                cuts.setdefault(index, []).append(outline)
    if not cuts:
        return surface
    pieces = [np.delete(corners, list(cuts), axis=0)]
    pieces += [_rest_of(corners[index], shapely.union_all(outlines)) for index, outlines in cuts.items()]
    vertices = np.concatenate(pieces).reshape(-1, 3).round(_DIGITS)
    return Surface(vertices, np.arange(len(vertices)).reshape(-1, 3), fit) if len(vertices) else None


def _rest_of(triangle: Array, cut: Any) -> Array:
    import shapely

    parts = shapely.get_parts(shapely.Polygon(triangle[:, :2]).difference(cut))
    flat = triangulate(parts[shapely.area(parts) > _SLIVER])[0]
    flat = flat[shapely.area(shapely.polygons(flat)) > _SLIVER].reshape(-1, 2)
    return np.column_stack([flat, _heights(triangle, flat)]).reshape(-1, 3, 3)


def _heights(triangle: Array, points: Array) -> Array:
    normal = np.cross(triangle[1] - triangle[0], triangle[2] - triangle[0])
    return np.asarray(triangle[0, 2] - (points - triangle[0, :2]) @ normal[:2] / normal[2])
