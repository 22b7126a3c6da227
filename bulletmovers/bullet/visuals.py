"""What the engine can tell about how a body looks. None of this changes it."""

import itertools
import math
import os
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import pybullet as p
import pybullet_data

from bulletmovers.bullet import bodies
from bulletmovers.bullet.contacts import LINK_B, NORMAL, POINT_ON_B, Probe
from bulletmovers.bullet.quiet import STDOUT, silenced
from bulletmovers.core import pose as pm
from bulletmovers.core.cframe import CFrame
from bulletmovers.core.pose import Pose, Vec

_FAR = 5.3, 3.1, 7.1  # m, in a direction that is square to no likely capsule
_MISS = 1.0  # of a capsule's radius, by which the engine's search may get its length wrong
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


def with_capsules_laid(
    client: int, body_id: int, found: list[Visual], probe: Callable[[], Probe]
) -> list[Visual]:
    """Return visual shapes in which each capsule of an MJCF `fromto` is where it is drawn.

    The engine lists those at their link's origin. So each is taken to be that collision shape of its link
    which has its length. One that collides with nothing stays as it is listed.
    """
    laid, taken = list(found), set()
    for index, visual in enumerate(found):
        (length, radius, _), link = visual.size, visual.link
        if (
            visual.kind != "capsule"
            or length < radius
            or visual.frame != _listed_frame(client, body_id, link, pm.IDENTITY)
        ):
            continue
        ends = dict(enumerate(_ends(probe(), body_id, link, radius)))
        misses = {i: abs(math.dist(*pair) - length) for i, pair in ends.items() if (link, i) not in taken}
        if misses and misses[best := min(misses, key=misses.__getitem__)] < _MISS * radius:
            taken.add((link, best))
            (a, b), listed = ends[best], pm.apply(visual.frame, (0.0, 0.0, length / 2))
            middle, turn = pm.scale(pm.add(a, b), 0.5), CFrame.from_rotation_between(pm.UP, pm.sub(a, b))
            if min(math.dist(a, listed), math.dist(b, listed)) + math.dist(middle, visual.frame[0]) > radius:
                laid[index] = visual._replace(frame=(middle, turn._pose[1]))
    return laid


def _ends(probe: Probe, body_id: int, link: int, radius: float) -> Iterable[tuple[Vec, Vec]]:
    """Return the ends of each of a link's collision shapes, were it a capsule. They show from far off."""
    centre = bodies.centre(probe.client, body_id, link)
    sides = (
        probe.closest((pm.apply(centre, pm.scale(_FAR, way)), pm.NO_TURN), body_id, 1e3) for way in (1, -1)
    )
    near, far = (
        [
            pm.unapply(centre, pm.add_scaled(c[POINT_ON_B], c[NORMAL], -radius))
            for c in side
            if c[LINK_B] == link
        ]
        for side in sides
    )
    return zip(near, far, strict=False)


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
