"""The patch on which a body stands, found with rays, so that it works for any kind of shape."""

import math
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from bulletmovers.bullet import bodies, rays
from bulletmovers.bullet.contacts import LINK_A, POINT, B, Contact
from bulletmovers.core.checks import Array
from bulletmovers.riding.support import TOUCH

_WAYS = 120  # from which rays come
_LOW = 0.002  # m above the contacts: clear of the engine's rounded edges
_NARROWEST = 0.002  # m; a patch that is narrower is a point or a line, on which the body rolls
_MOSTLY = 0.6  # an underside whose flare is more than this share of its width is round: rays are not exact
_FOUR_OF_ROUND = 0.8  # the engine keeps four contacts for a pair, so a drum stands as on a disc of this share
_GRID = 60  # rays across a patch that overhangs its support


def footprint(client: int, body_id: int, bearing: Sequence[Contact]) -> Any:
    """Return the convex hull of where a body is borne, seen from above, as a shapely polygon.

    The polygon is empty if the body would roll.
    """
    import shapely
    from shapely import affinity

    touching = np.array([contact[POINT] for contact in bearing])
    floor = float(touching[:, 2].min())
    centre = np.array(bodies.centre_of_mass(client, body_id)[:2])
    outline = _outline(client, body_id, centre, floor)
    one_pair = len({(contact[LINK_A], contact[B]) for contact in bearing}) == 1
    if one_pair and (outline == centre).all(axis=1).sum() > 1:  # it is round under its centre of mass
        return shapely.Polygon()
    others = [_outline(client, body_id, aim, floor) for aim in touching[:, :2]]
    patch = shapely.MultiPoint(np.vstack([outline, *others, touching[:, :2]])).convex_hull
    if patch.buffer(-0.5 * _NARROWEST).is_empty:
        return shapely.Polygon()
    if one_pair and _corner_count(patch) > 4:
        patch = affinity.scale(patch, _FOUR_OF_ROUND, _FOUR_OF_ROUND, origin="centroid")
    return _borne_part(client, patch, {contact[B] for contact in bearing}, floor)


def _corner_count(patch: Any) -> int:
    return len(patch.simplify(0.03 * math.sqrt(patch.area)).exterior.coords) - 1


def _outline(client: int, body_id: int, aim: Array, floor: float) -> Array:
    """Return the points at which level rays toward `aim` would meet a body, at the floor's height.

    A round underside widens with the root of the height, so rays at two heights show that it ends in a point.
    """
    angles = (np.arange(_WAYS) + 0.5) * math.tau / _WAYS
    ways = np.column_stack([np.cos(angles), np.sin(angles)])
    reach = math.dist(*bodies.bounds(client, body_id))

    def cast(height: float) -> rays.Hits:
        starts, ends = (_at_height(aim + side * reach * ways, floor + height) for side in (1.0, -1.0))
        return rays.cast_many(client, starts, ends, {body_id})

    low, high = cast(_LOW), cast(4.0 * _LOW)
    flare = np.where(high.found, np.maximum(0.0, ((high.points - low.points)[:, :2] * ways).sum(axis=1)), 0.0)
    out = ((low.points[:, :2] - aim) * ways).sum(axis=1)
    flat = np.where(flare < _MOSTLY * np.abs(out), out - flare, 0.0)
    return np.asarray((aim + ways * flat[:, None])[low.found])


def _borne_part(client: int, patch: Any, supports: Collection[int], floor: float) -> Any:
    """Return the part of a patch that has one of the `supports` under it."""
    import shapely

    def borne(points: Array) -> np.ndarray:
        starts, ends = _at_height(points, floor + 2.0 * TOUCH), _at_height(points, floor - TOUCH)
        return rays.cast_many(client, starts, ends, supports).found

    inner = patch.buffer(-0.5 * _NARROWEST)
    rim = shapely.get_coordinates(inner.exterior.segmentize(inner.length / _WAYS))
    if borne(rim).all():
        return patch
    x0, y0, x1, y1 = inner.bounds
    grid = np.stack(np.meshgrid(np.linspace(x0, x1, _GRID), np.linspace(y0, y1, _GRID)), axis=-1).reshape(
        -1, 2
    )
    points = np.vstack([rim, grid[shapely.contains_xy(inner, grid)]])
    part = shapely.MultiPoint(points[borne(points)]).convex_hull
    return part if part.area else shapely.Polygon()


def _at_height(points: Array, z: float) -> Array:
    return np.column_stack([points, np.full(len(points), z)])
