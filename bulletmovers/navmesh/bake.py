"""bake_navmesh: a Navmesh from a world's collision geometry."""

import functools
import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from bulletmovers.bullet import bodies as engine_bodies
from bulletmovers.bullet import contacts, rays, unusual
from bulletmovers.bullet.contacts import GAP
from bulletmovers.core import checks
from bulletmovers.core.checks import Array
from bulletmovers.core.errors import BulletMoversError, require
from bulletmovers.core.pose import NO_TURN, Vec
from bulletmovers.core.stored import LARGEST
from bulletmovers.navmesh import patches, spans
from bulletmovers.navmesh.mesh import Navmesh
from bulletmovers.navmesh.surface import Fit, Surface
from bulletmovers.world.parts import BodyLike, id_of
from bulletmovers.world.world import World, subsystems_of

MAX_CELLS = 4_000_000
"""The largest bake: about 3 GB and a minute."""
_MAX_RADIUS = 50  # cells; erosion costs the square of this
_FINE_CELLS = 250_000  # up to this many, the default cell is the fine one
_GROUND_WIDTH = 100.0  # m; a body this wide, like plane.urdf, is a backdrop and not the level
_FLAT = 0.05  # m within which the top of such ground is level
_GROUND_MARGIN = 10.0  # m of such ground that are baked round the level


def bake_navmesh(
    world: World,
    bodies: Iterable[BodyLike] | None = None,
    *,
    agent_radius: float = 0.25,
    agent_height: float = 1.0,
    step_height: float = 0.25,
    max_slope: float = math.pi / 4,
    cell_size: float | None = None,
    bounds: Any = None,
) -> Navmesh:
    """Return the surface on which an agent of this size can walk, from the bodies as they stand now.

    It needs the extra `full`.

    Args:
        world: the world that has the level.
        bodies: the bodies of the level. None means all the rigid ones that have mass 0, and are not
            KinematicBodies.
        agent_radius: the distance (m) to keep from walls and drops. The mesh keeps up to one cell more.
        agent_height: the headroom that a floor needs (m).
        step_height: the height of the highest step (m).
        max_slope: the angle of the steepest floor (rad).
        cell_size: the distance between samples (m). Too large a cell closes doors. None means 0.1, or
            1/6 for a level of more than 2,500 m².
        bounds: `((x_min, y_min), (x_max, y_max))`. None encloses the bodies, but takes only the 10 m of a
            ground plane that are round the others.

    Raises:
        ValueError: there are no bodies, or the level would have over 4,000,000 cells.
        BulletMoversError: the agent fits on none of the floors.
    """
    subsystems_of(world).client.check_open()
    body = spans.AgentSize(
        checks.non_negative("agent_radius", agent_radius),
        checks.positive("agent_height", agent_height),
        checks.non_negative("step_height", step_height),
        checks.non_negative("max_slope", max_slope, at_most=math.pi / 2),
    )
    if body.step >= body.height:
        raise ValueError(f"step_height ({body.step:g}) must be less than agent_height ({body.height:g})")
    ids = _level(world, bodies)
    boxes = np.array([engine_bodies.bounds(world.client, i) for i in sorted(ids)])
    grid = _grid(world.client, ids, boxes.copy(), cell_size, bounds)
    if body.radius > _MAX_RADIUS * grid.cell:
        raise ValueError(f"agent_radius must be at most {_MAX_RADIUS} cells; raise cell_size")
    require("bake_navmesh", "shapely", "scipy")
    floor = spans.sample(functools.partial(rays.cast_many, world.client, wanted=ids), grid, body)
    least = max(2.0 * grid.cell, 0.5 * (body.height - body.step))  # the rays are at most this far apart
    thin = {
        i: box for i, box in zip(sorted(ids), boxes, strict=True) if _may_be_thin(world.client, i, box, least)
    }
    at_walls = spans.cut_out_thin_things(floor, grid, body, thin, _box_test(world.client))
    keep = spans.erode(floor, body.radius / grid.cell, at_walls)
    if not keep.any():
        raise BulletMoversError(
            f"the agent fits on no floor of the bodies {checks.show(sorted(ids))}; Z must be up"
        )
    return Navmesh(
        Surface(
            *patches.mesh_of(floor, keep, grid), Fit(body.radius, body.height, body.step, 2.0 * grid.cell)
        )
    )


def _level(world: World, bodies: Iterable[BodyLike] | None) -> set[int]:
    if bodies is None:
        fixed = (i for i in engine_bodies.all_ids(world.client) if not engine_bodies.mass(world.client, i).kg)
        rigid = (i for i in fixed if not engine_bodies.is_soft(world.client, i))
        ids = {i for i in rigid if subsystems_of(world).poses.find(i) is None}
    else:
        ids = {
            id_of(subsystems_of(world), f"bodies[{i}]", body)
            for i, body in enumerate(checks.items("bodies", bodies))
        }
    if not ids:
        raise ValueError("bodies is empty" if bodies is not None else "the world has no fixed bodies to bake")
    for body_id in sorted(ids):
        if reason := unusual.why_rays_miss(world.client, body_id):
            unusual.warn(reason, "part of the level is left out of the navmesh")
    return ids


def _may_be_thin(client: int, body_id: int, box: Array, least: float) -> bool:
    """Return False for a box that is this long and this wide, and for a body that rays pass through."""
    size = next((row[3] for row in engine_bodies.shapes(client, body_id)), np.ptp(box, axis=0))
    is_wide = len(engine_bodies.links(client, body_id)) == 1 and least <= sorted(size)[1] <= LARGEST
    return not (is_wide and _is_slab(client, body_id, box)) and unusual.why_rays_miss(client, body_id) is None


def _box_test(client: int) -> spans.BoxTest:
    probe_of = functools.cache(functools.partial(contacts.box_probe, client))

    def meets(body_id: int, centre: Vec, size: Vec) -> bool:
        return any(point[GAP] < 0.0 for point in probe_of(size).closest((centre, NO_TURN), body_id, 0.0))

    return meets


def _is_slab(client: int, body_id: int, box: Array) -> bool:
    """Return whether a body is a box.

    The shape of one in maximal coordinates is unknown, so rays try its top.
    """
    if not engine_bodies.is_maximal(client, body_id):
        return engine_bodies.is_box(client, body_id)
    lines = np.linspace(box[0, :2], box[1, :2], 10)[1:-1].T
    points = np.column_stack([np.reshape(np.meshgrid(*lines), (2, -1)).T, np.full(8 * 8, box[1, 2])])
    return bool(rays.cast_many(client, points + (0, 0, _FLAT), points - (0, 0, _FLAT), {body_id}).found.all())


def _grid(client: int, ids: set[int], boxes: Array, cell_size: float | None, bounds: Any) -> spans.CellGrid:
    is_ground = np.zeros(len(ids), bool)
    for row, body_id in enumerate(sorted(ids)):
        if np.ptp(boxes[row], axis=0).max() > LARGEST:  # a plane, so take the height of its origin
            boxes[row, :, 2] = engine_bodies.pivot(client, body_id)[0][2] + np.array([-1, 1]) * _GROUND_MARGIN
            is_ground[row] = True
        elif np.ptp(boxes[row, :, :2], axis=0).min() >= _GROUND_WIDTH:
            is_ground[row] = _is_slab(client, body_id, boxes[row])
    low, high = boxes[:, 0].min(axis=0), boxes[:, 1].max(axis=0)
    if bounds is not None:
        corners = checks.table("bounds", bounds, 2)
        if len(corners) != 2 or (corners[0] >= corners[1]).any():
            raise ValueError(f"bounds must be ((x_min, y_min), (x_max, y_max)), got {checks.show(bounds)}")
        low[:2], high[:2] = corners
    elif is_ground.any():
        level = boxes[~is_ground, :, :2] if not is_ground.all() else np.zeros((1, 2, 2))
        low[:2] = np.maximum(low[:2], level[:, 0].min(axis=0) - _GROUND_MARGIN)
        high[:2] = np.minimum(high[:2], level[:, 1].max(axis=0) + _GROUND_MARGIN)

    size = (high - low)[:2]
    if cell_size is None:  # with either, a radius of 0.25 m ends exactly on a cell's edge
        cell_size = 0.1 if size.prod() / 0.1**2 <= _FINE_CELLS else 1 / 6
    cell = checks.positive("cell_size", cell_size)
    columns, rows = (max(1, math.ceil(extent / cell)) for extent in size)
    if columns * rows > MAX_CELLS:
        raise ValueError(
            f"{size[0]:g} x {size[1]:g} m at cell_size {cell:g} is {columns * rows:,} cells; the limit is "
            f"{MAX_CELLS:,}; raise cell_size or give bounds"
        )
    # Start a little off the bounds, or rays would run along the faces of a level on round numbers.
    x, y = low[:2] + cell * np.array([0.0137, 0.0171])
    return spans.CellGrid(x, y, cell, columns, rows, high[2] + 1.0, low[2] - 1.0)
