"""The patch on which a body stands. It is found with rays, so that it works for any kind of shape."""

import math
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from bulletmovers.bullet import bodies, rays
from bulletmovers.bullet.contacts import LINK_A, POINT, B, Contact
from bulletmovers.core import pose as pm
from bulletmovers.core.cframe import from_pose
from bulletmovers.core.checks import Array
from bulletmovers.core.pose import Pose
from bulletmovers.kinematics.support import TOUCH

_WAYS = 120  # from which rays come
_LOW = 0.002  # m above the contacts: clear of the engine's rounded edges
_NARROWEST = 0.002  # m; a patch that is narrower is a point or a line, on which the body rolls
_MOSTLY = 0.6  # an underside whose flare is more than this share of its width is round: rays are not exact
_FOUR_OF_ROUND = 0.8  # the engine keeps four contacts for a pair, so a drum stands as on a disc of this share
_GRID = 60  # rays across a patch that overhangs its support
_HALVINGS = 9  # of the gap between two rays, to find a corner that lies between them
_FLAT = 0.002  # m by which the corners of a box's underside may differ in height


def footprint(client: int, body_id: int, bearing: Sequence[Contact], floor: Pose) -> Any:
    """Return the convex hull of where a body is borne, as a shapely polygon. It is empty if it would roll.

    Args:
        client: the body's client.
        body_id: the body.
        bearing: the contacts that bear it.
        floor: the frame of the result. Its origin is on the surface that bears the body, and its Z is up.
    """
    surface = _Surface(client, floor)
    patch = _underside_of_box(client, body_id, floor) or _scanned(surface, body_id, bearing)
    return patch if patch.is_empty else _borne_part(surface, patch, {contact[B] for contact in bearing})


class _Surface:
    """Casts rays in the axes of the surface on which a body stands."""

    def __init__(self, client: int, floor: Pose) -> None:
        self.client, self.floor = client, floor
        self._axes = from_pose(floor).to_matrix()[:3, :3]

    def flat(self, points: Array) -> Array:
        """Convert points from the world's axes to the surface's X and Y."""
        return np.asarray((points - self.floor[0]) @ self._axes[:, :2])

    def cast(
        self, starts: Array, ends: Array, heights: tuple[float, float], wanted: Collection[int]
    ) -> Array:
        """Return the X and Y at which rays first meet the `wanted` bodies, and NaN for those that miss."""
        first, last = (
            points @ self._axes[:, :2].T + pm.apply(self.floor, (0.0, 0.0, height))
            for points, height in zip((starts, ends), heights, strict=True)
        )
        hits = rays.cast_many(self.client, first, last, wanted)
        return np.where(hits.found[:, None], self.flat(hits.points), np.nan)


def _underside_of_box(client: int, body_id: int, floor: Pose) -> Any:
    """Return the underside of a body that is one box and lies flat, or else None. Rays are less exact."""
    import shapely

    corners = np.reshape(
        [pm.unapply(floor, corner) for corner in bodies.box_corners(client, body_id)], (-1, 3)
    )
    lowest = corners[np.argsort(corners[:, 2])[:4]]
    lies_flat = len(lowest) and np.ptp(lowest[:, 2]) < _FLAT
    return shapely.MultiPoint(lowest[:, :2]).convex_hull if lies_flat else None


def _scanned(surface: _Surface, body_id: int, bearing: Sequence[Contact]) -> Any:
    """Return the convex hull of a body's underside, or an empty polygon if that is a point or a line."""
    import shapely
    from shapely import affinity

    touching = surface.flat(np.array([contact[POINT] for contact in bearing]))
    centre = surface.flat(np.array(bodies.centre_of_mass(surface.client, body_id)))
    angles = (np.arange(_WAYS) + 0.5) * math.tau / _WAYS
    outline = _outline(surface, body_id, centre, angles)
    one_pair = len({(contact[LINK_A], contact[B]) for contact in bearing}) == 1
    if one_pair and (outline == centre).all(axis=1).sum() > 1:  # it is round under its centre of mass
        return shapely.Polygon()
    others = [_outline(surface, body_id, aim, angles) for aim in touching]
    patch = shapely.MultiPoint(np.vstack([outline, *others, touching])).convex_hull
    if patch.buffer(-0.5 * _NARROWEST).is_empty:
        return shapely.Polygon()
    for _ in range(_HALVINGS):
        aim, ring = np.array(patch.centroid.coords[0]), shapely.get_coordinates(patch.simplify(1e-4))
        x, y = (0.5 * (ring[:-1] + ring[1:]) - aim).T
        patch = shapely.MultiPoint(
            np.vstack([ring, _outline(surface, body_id, aim, np.arctan2(y, x))])
        ).convex_hull
    if one_pair and _is_rounded(patch):
        return affinity.scale(patch, _FOUR_OF_ROUND, _FOUR_OF_ROUND, origin="centroid")
    return patch


def _is_rounded(patch: Any) -> bool:
    """Return whether four points cannot span nearly all of a convex patch."""
    import shapely

    corners = shapely.get_coordinates(patch)[:-1]
    while len(corners) > 4:  # drop the corner that adds the least area
        (ax, ay), (bx, by) = ((np.roll(corners, side, axis=0) - corners).T for side in (1, -1))
        corners = np.delete(corners, np.abs(ax * by - ay * bx).argmin(), axis=0)
    return bool(shapely.Polygon(corners).area < 0.9 * patch.area)


def _outline(surface: _Surface, body_id: int, aim: Array, angles: Array) -> Array:
    """Return the points at which level rays toward `aim`, from these angles, would meet a body on its floor.

    A round underside widens with the root of the height, so rays at two heights show that it ends in a point.
    """
    ways = np.column_stack([np.cos(angles), np.sin(angles)])
    reach = math.dist(*bodies.bounds(surface.client, body_id))
    low, high = (
        ((surface.cast(aim + reach * ways, aim - reach * ways, (z, z), {body_id}) - aim) * ways).sum(axis=1)
        for z in (_LOW, 4.0 * _LOW)
    )
    flare = np.fmax(0.0, high - low)
    flat = np.where(flare < _MOSTLY * np.abs(low), low - flare, 0.0)
    return np.asarray((aim + ways * flat[:, None])[~np.isnan(low)])


def _borne_part(surface: _Surface, patch: Any, supports: Collection[int]) -> Any:
    """Return the part of a patch that has one of the `supports` under it."""
    import shapely

    def borne(points: Array) -> np.ndarray:
        return np.asarray(~np.isnan(surface.cast(points, points, (2.0 * TOUCH, -TOUCH), supports)[:, 0]))

    inner = patch.buffer(-0.5 * _NARROWEST)
    if inner.is_empty:
        return shapely.Polygon()
    rim = shapely.get_coordinates(inner.exterior.segmentize(inner.length / _WAYS))
    if borne(rim).all():
        return patch
    x0, y0, x1, y1 = inner.bounds
    grid = np.reshape(np.meshgrid(np.linspace(x0, x1, _GRID), np.linspace(y0, y1, _GRID)), (2, -1)).T
    points = np.vstack([rim, grid[shapely.contains_xy(inner, grid)]])
    if not (found := borne(points)).any():
        return shapely.Polygon()
    on, off = points[found], points[: len(rim)][~found[: len(rim)]]
    last = on[np.linalg.norm(off[:, None] - on, axis=2).argmin(axis=1)]
    back = _NARROWEST * (last - off) / np.linalg.norm(last - off, axis=1, keepdims=True)  # rays graze by 1 mm
    for _ in range(2 * _HALVINGS):  # close in on the support's edge, from each point of the rim past it
        middle = 0.5 * (last + off)
        held = borne(middle)[:, None]
        last, off = np.where(held, middle, last), np.where(held, off, middle)
    part = shapely.MultiPoint(np.vstack([on, last + back])).convex_hull
    return part if part.area else shapely.Polygon()
