"""What the engine can tell about how a body looks. None of this changes it."""

import itertools
import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import pybullet as p
import pybullet_data

from bulletmovers.bullet import bodies
from bulletmovers.bullet.contacts import GAP, LINK_B, POINT_ON_B, Probe
from bulletmovers.bullet.quiet import STDOUT, silenced
from bulletmovers.core import pose as pm
from bulletmovers.core.pose import Pose, Vec

_MOST_SHAPES = 32  # on one link; more are taken to be a mesh's triangles
_KINDS = {
    p.GEOM_BOX: "box",
    p.GEOM_SPHERE: "sphere",
    p.GEOM_CYLINDER: "cylinder",
    p.GEOM_CAPSULE: "capsule",
    p.GEOM_PLANE: "plane",
    p.GEOM_HEIGHTFIELD: "heightfield",
}


class Visual(NamedTuple):
    link: int
    kind: str  # one of _KINDS, or "mesh"
    size: Vec  # a box's sides, a length and a radius, a sphere's radius, a plane's normal, or a mesh's scale
    file: Path | None
    frame: Pose  # in the link's centre-of-mass frame
    colour: tuple[float, float, float, float]


def signatures(client: int, body_ids: Iterable[int]) -> list[Any]:
    """Return a value for each body that is quick to get, and changes when the body's looks do."""
    return list(map(p.getVisualShapeData, body_ids, itertools.repeat(0), itertools.repeat(client)))


def visuals(client: int, body_id: int) -> list[Visual]:
    """Return a body's visual shapes. For a link that has none, the engine lists its collision shapes."""
    found = []
    for _, link, shape, size, file, position, turn, colour in signatures(client, [body_id])[0]:
        kind = _KINDS.get(shape, "mesh")
        if kind == "plane":
            size = next((row[3] for row in bodies.shapes(client, body_id, link) if row[2] == shape), pm.UP)
        frame = _listed_frame(client, body_id, link, (position, turn))
        found.append(Visual(link, kind, size, _located(file), frame, colour))
    return found


def may_lie_elsewhere(client: int, body_id: int, visual: Visual) -> bool:
    """Return whether a shape may be from an MJCF `fromto`. The engine lists those at their link's origin."""
    is_rod = visual.kind in ("capsule", "cylinder") and bodies.is_solid(client, body_id, visual.link)
    return is_rod and visual.frame == _listed_frame(client, body_id, visual.link, pm.IDENTITY)


def soundings(probe: Probe, body_id: int, link: int, points: Iterable[Vec]) -> list[list[tuple[Vec, float]]]:
    """Return, for each of a link's collision shapes, its nearest point to each of some, and the distance.

    All points are in the link's centre-of-mass frame. A concave mesh gives nothing.
    """
    centre = bodies.centre(probe.client, body_id, link)
    rows = [
        [
            (pm.unapply(centre, contact[POINT_ON_B]), contact[GAP])
            for contact in probe.closest((pm.apply(centre, point), pm.NO_TURN), body_id, 1e3)
            if contact[LINK_B] == link
        ]
        for point in points
    ]
    is_convex = len(set(map(len, rows))) == 1 and len(rows[0]) <= _MOST_SHAPES
    return [list(column) for column in zip(*rows, strict=True)] if is_convex else []


def _listed_frame(client: int, body_id: int, link: int, frame: Pose) -> Pose:
    """Convert a pose from a link's own frame to that of its centre of mass."""
    return pm.compose(pm.invert(bodies.inertial_offset(client, body_id, link)), frame)


def _located(name: bytes) -> Path | None:
    paths = (Path(folder, os.fsdecode(name)) for folder in ("", pybullet_data.getDataPath()))
    return next((path for path in paths if path.is_file()), None)


def name(client: int, body_id: int) -> str:
    return bytes(p.getBodyInfo(body_id, client)[1]).decode(errors="replace")


def hull_points(client: int, body_id: int, link: int) -> Sequence[Vec]:
    """Return the vertices of a convex collision mesh, in its link's centre-of-mass frame, or none."""
    with silenced(STDOUT):  # the engine complains of those
        points: Sequence[Vec] = p.getMeshData(body_id, link, physicsClientId=client)[1]
    return points


def link_bounds(client: int, body_id: int, link: int) -> tuple[Vec, Vec]:
    low, high = p.getAABB(body_id, link, client)
    return low, high


def link_poses(client: int, body_id: int, links: Sequence[int]) -> list[float]:
    """Return seven numbers for the centre-of-mass frame of the base, and seven for each link's."""
    position, turn = p.getBasePositionAndOrientation(body_id, client)
    if not links:
        return [*position, *turn]
    states = p.getLinkStates(body_id, links, 0, 0, client)
    return [*position, *turn, *itertools.chain.from_iterable(state[0] + state[1] for state in states)]
