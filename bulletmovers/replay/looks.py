"""How bodies look: from the engine's visual shapes to actors."""

import math
import warnings
from collections.abc import Sequence
from functools import partial

import numpy as np

from bulletmovers.bullet import bodies, view, visuals
from bulletmovers.bullet.visuals import Visual
from bulletmovers.core import pose as pm
from bulletmovers.replay import meshes
from bulletmovers.replay.actors import Actor, Part
from bulletmovers.replay.meshes import Colour, Mesh
from bulletmovers.replay.relief import relief

_ONES, _WHITE = (1.0, 1.0, 1.0), (1.0, 1.0, 1.0, 1.0)
_PLANE = 200.0  # m across, for a plane that has no end


class Looks:
    """Makes the actors for bodies, and keeps the shapes that had to be felt out."""

    def __init__(self, client: int) -> None:
        self._client = client
        self._felt: dict[int, dict[Visual, Sequence[Mesh]]] = {}

    def forget(self, body_id: int) -> None:
        self._felt.pop(body_id, None)

    def actor(self, body_id: int, *, is_deck: bool) -> Actor:
        client, found = self._client, visuals.visuals(self._client, body_id)
        links = sorted({visual.link for visual in found} - {bodies.BASE})
        falls = bodies.mass(client, body_id).kg > 0
        if not links and all(visual.colour == _WHITE and visual.file is None for visual in found):
            colour = view.BLUE if is_deck else view.WOOD if falls else view.GREY  # it was never painted
            found = [visual._replace(colour=(*colour, 1.0)) for visual in found]
        parts = [
            part
            for visual in found
            if visual.colour[3] > 0
            for part in self._parts(body_id, visual, [bodies.BASE, *links].index(visual.link))
        ]
        name = f"{body_id} {visuals.name(client, body_id)}".strip()
        return Actor(
            name,
            parts,
            partial(visuals.link_poses, client, body_id, links),
            body_id=body_id,
            links=[bodies.BASE, *links],
            falls=falls,
        )

    def _parts(self, body_id: int, visual: Visual, track: int) -> list[Part]:
        if visual.kind not in ("mesh", "heightfield"):
            return [_primitive(visual, track)]
        if visual.file is not None and visual.kind == "mesh":
            try:
                loaded = meshes.from_file(visual.file)
                return [
                    Part(track, mesh, visual.size, visual.frame, _colour(visual, mesh)) for mesh in loaded
                ]
            except (ValueError, NotImplementedError) as error:
                warnings.warn(f"{visual.file} is shown by its collision shape: {error}", stacklevel=2)
        felt, key = self._felt.setdefault(body_id, {}), visual._replace(colour=_WHITE)
        if key not in felt:
            felt[key] = self._feel(body_id, visual)
        return [Part(track, mesh, _ONES, pm.IDENTITY, visual.colour) for mesh in felt[key]]

    def _feel(self, body_id: int, visual: Visual) -> list[Mesh]:
        if len(points := visuals.hull_points(self._client, body_id, visual.link)) > 3:
            return [meshes.hull(np.array(points))]
        if mesh := relief(self._client, body_id, visual.link, heightfield=visual.kind == "heightfield"):
            return [mesh]
        warnings.warn(
            f"body {body_id} has a mesh with no file and no collisions, so it is not shown", stacklevel=2
        )
        return []


def _primitive(visual: Visual, track: int) -> Part:
    length, radius, _ = visual.size
    mesh, scale, frame = meshes.BOX, visual.size, visual.frame
    if visual.kind == "sphere":
        mesh, scale = meshes.capsule(0.0), pm.scale(_ONES, visual.size[0])
    elif visual.kind == "cylinder":
        mesh, scale = meshes.CYLINDER, (radius, radius, length)
    elif visual.kind == "capsule":
        mesh, scale = meshes.capsule(round(length / max(radius, 1e-9), 2)), pm.scale(_ONES, radius)
    elif visual.kind == "plane":
        axis = pm.cross(pm.UP, visual.size)
        angle = math.atan2(math.hypot(*axis), visual.size[2])
        turn = pm.from_rotation_vector(pm.scale(pm.unit(axis), angle)) if any(axis) else pm.NO_TURN
        mesh, scale, frame = meshes.SQUARE, (_PLANE, _PLANE, 1.0), pm.compose(frame, (pm.ZERO, turn))
    return Part(track, mesh, scale, frame, visual.colour)


def _colour(visual: Visual, mesh: Mesh) -> Colour:
    if mesh.colour is None or not (mesh.textured or visual.colour[:3] == _ONES):
        return visual.colour
    return (*np.multiply(visual.colour[:3], mesh.colour[:3]).tolist(), visual.colour[3])
