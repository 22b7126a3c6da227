"""How bodies look: from the engine's visual shapes to the meshes of a BodyTrack."""

import itertools
import math
import warnings
from collections.abc import Sequence
from functools import cache, partial

import numpy as np

from bulletmovers.bullet import bodies, characters, contacts, rays, unusual, view, visuals
from bulletmovers.bullet.visuals import Visual
from bulletmovers.core import pose as pm
from bulletmovers.core.cframe import from_pose
from bulletmovers.core.checks import Array
from bulletmovers.replay import tracks
from bulletmovers.replay.tracks import BodyTrack, Mesh, TrackShape, corners_of, grid_faces

_ONES, _WHITE = (1.0, 1.0, 1.0), (1.0, 1.0, 1.0, 1.0)
_PEOPLE = (
    characters.COLOUR[:3], (0.0, 0.6, 0.45), (0.55, 0.3, 0.75), (0.95, 0.75, 0.1),
    (0.9, 0.4, 0.7), (0.1, 0.7, 0.85), (0.45, 0.3, 0.15), (0.55, 0.7, 0.1),
)  # fmt: skip
_PLANE = 200.0  # m across, for a plane that has no end

_COARSE, _FIELD, _SIDE = 24, 128, 72  # rays along an edge: to find the shape, for a heightfield, for a mesh
_INSET = 0.002  # m; the engine's box is this much too large
_CLIFF = 3.0  # cells of depth between neighbours, beyond which they are not one surface
_FACING = 0.5  # a surface that faces the rays less than this is left to those from another side


class Appearance:
    """Makes the tracks for bodies. It keeps the meshes that had to be scanned with rays, which is slow."""

    def __init__(self, client: int) -> None:
        self._client = client
        self._scanned: dict[int, dict[Visual, Sequence[Mesh]]] = {}
        self._people = itertools.cycle(_PEOPLE)
        self._probe = cache(partial(contacts.point_probe, client))

    def forget(self, body_id: int) -> None:
        self._scanned.pop(body_id, None)

    def track(self, body_id: int, *, is_deck: bool) -> BodyTrack:
        client, found = self._client, visuals.visuals(self._client, body_id)
        if bodies.is_soft(client, body_id):
            unusual.warn(unusual.soft(body_id), "a shape is shown without its bending")
        elif unusual.has_unnamed_links(client, body_id):
            unusual.warn(unusual.UNNAMED_LINKS, f"the links of body {body_id} are not shown where they are")
        found = visuals.with_capsules_laid(client, body_id, found, self._probe)
        links = sorted({visual.link for visual in found} - {bodies.BASE})
        falls = bodies.mass(client, body_id).kg > 0
        if not links and (colour := self._colour_if_unpainted(found, is_deck, falls)):
            found = [visual._replace(colour=(*colour, 1.0)) for visual in found]
        shapes = [
            shape
            for visual in found
            if visual.colour[3] > 0
            for shape in self._shapes(body_id, visual, [bodies.BASE, *links].index(visual.link))
        ]
        name = f"{body_id} {visuals.name(client, body_id)}".strip()
        return BodyTrack(
            name,
            shapes,
            partial(visuals.link_poses, client, body_id, links),
            body_id=body_id,
            links=[bodies.BASE, *links],
            falls=falls,
        )

    def _colour_if_unpainted(self, found: list[Visual], is_deck: bool, falls: bool) -> pm.Vec | None:
        if len(found) == 1 and math.dist(found[0].colour, characters.COLOUR) < 1e-6:
            return next(self._people)
        if all(visual.colour == _WHITE and visual.file is None for visual in found):
            return view.BLUE if is_deck else view.WOOD if falls else view.GREY
        return None

    def _shapes(self, body_id: int, visual: Visual, pose_index: int) -> list[TrackShape]:
        if visual.kind not in ("mesh", "heightfield"):
            return [_primitive(visual, pose_index)]
        if visual.file is not None and visual.kind == "mesh":
            try:
                loaded = tracks.from_file(visual.file)
                return [
                    TrackShape(pose_index, mesh, visual.size, visual.frame, visual.colour) for mesh in loaded
                ]
            except (ValueError, NotImplementedError) as error:
                warnings.warn(f"{visual.file} is shown by its collision shape: {error}", stacklevel=2)
        scanned, key = self._scanned.setdefault(body_id, {}), visual._replace(colour=_WHITE)
        if key not in scanned:
            scanned[key] = self._scan(body_id, visual)
        return [TrackShape(pose_index, mesh, _ONES, pm.IDENTITY, visual.colour) for mesh in scanned[key]]

    def _scan(self, body_id: int, visual: Visual) -> list[Mesh]:
        if len(points := visuals.hull_points(self._client, body_id, visual.link)) > 3:
            return [tracks.hull(np.array(points))]
        if mesh := scanned_mesh(self._client, body_id, visual.link, heightfield=visual.kind == "heightfield"):
            return [mesh]
        reason = unusual.why_rays_miss(self._client, body_id) or "it has no collision shape to scan"
        unusual.warn(reason, f"body {body_id} has a mesh with no file, which is not shown")
        return []


def _primitive(visual: Visual, pose_index: int) -> TrackShape:
    length, radius, _ = visual.size
    mesh, scale, frame = tracks.primitive("box"), visual.size, visual.frame
    if visual.kind == "sphere":
        mesh, scale = tracks.primitive("sphere"), pm.scale(_ONES, visual.size[0])
    elif visual.kind == "cylinder":
        mesh, scale = tracks.primitive("cylinder"), (radius, radius, length)
    elif visual.kind == "capsule":
        mesh = tracks.primitive("capsule", round(length / max(radius, 1e-9), 2))
        scale = pm.scale(_ONES, radius)
    elif visual.kind == "plane":
        axis = pm.cross(pm.UP, visual.size)
        angle = math.atan2(math.hypot(*axis), visual.size[2])
        turn = pm.from_rotation_vector(pm.scale(pm.unit(axis), angle)) if any(axis) else pm.NO_TURN
        mesh, scale, frame = tracks.SQUARE, (_PLANE, _PLANE, 1.0), pm.compose(frame, (pm.ZERO, turn))
    return TrackShape(pose_index, mesh, scale, frame, visual.colour)


def scanned_mesh(client: int, body_id: int, link: int, *, heightfield: bool) -> Mesh | None:
    """Return a link's shape as rays find it, in its centre-of-mass frame, or None if they find nothing.

    The engine does not give back a heightfield, or triangles that came from memory. A heightfield is scanned
    from above, and a mesh from six sides.
    """
    scanner = _RayScanner(client, body_id, link)
    if heightfield:
        scanner.narrow()
        points, found, _ = scanner.cast(2, 1, _FIELD)
        faces = grid_faces(_FIELD, _FIELD)
        sides = [(points, faces[found[faces].all(axis=1)])]
    else:
        sides = [scanner.side(axis, sign) for axis in range(3) for sign in (1, -1)]
    triangles = np.concatenate([points[faces] for points, faces in sides])
    if not len(triangles):
        return None
    vertices, faces = np.unique(triangles.reshape(-1, 3), axis=0, return_inverse=True)
    return Mesh(vertices, faces.reshape(-1, 3), closed=False)


class _RayScanner:
    def __init__(self, client: int, body_id: int, link: int) -> None:
        self._client, self._body_id = client, body_id
        matrix = from_pose(bodies.centre(client, body_id, link)).to_matrix()
        self._turn, self._origin = matrix[:3, :3], matrix[:3, 3]
        corners = (corners_of(*visuals.link_bounds(client, body_id, link)) - self._origin) @ self._turn
        self._low, self._high = corners.min(axis=0) + _INSET, corners.max(axis=0) - _INSET

    def narrow(self) -> None:
        """Shrink the box to what a few rays find. That of a turned body is far too large."""
        points, found, _ = self.cast(2, 1, _COARSE)
        if found.any():
            cell = (self._high - self._low)[:2] / (_COARSE - 1)
            self._low[:2] = np.maximum(self._low[:2], points[found, :2].min(axis=0) - cell)
            self._high[:2] = np.minimum(self._high[:2], points[found, :2].max(axis=0) + cell)

    def cast(self, axis: int, sign: int, count: int) -> tuple[Array, np.ndarray, Array]:
        """Cast a square of rays from one side. Returns their points, whether each hit, and the normals."""
        lines = [np.linspace(low, high, count) for low, high in zip(self._low, self._high, strict=True)]
        lines[axis] = np.zeros(1)
        starts = np.stack(np.meshgrid(*lines, indexing="ij"), axis=-1).reshape(-1, 3)
        ends = starts.copy()
        starts[:, axis], ends[:, axis] = (self._high[axis] + 0.1, self._low[axis] - 0.1)[::sign]
        starts, ends = (points @ self._turn.T + self._origin for points in (starts, ends))
        hits = rays.cast_many(self._client, starts, ends, {self._body_id})
        return (hits.points - self._origin) @ self._turn, hits.found, hits.normals @ self._turn

    def side(self, axis: int, sign: int) -> tuple[Array, np.ndarray]:
        points, found, normals = self.cast(axis, sign, _SIDE)
        faces = grid_faces(_SIDE, _SIDE)
        cell = np.delete(self._high - self._low, axis).max() / (_SIDE - 1)
        facing = np.abs(normals[faces, axis]).max(axis=1) > _FACING
        joined = np.ptp(points[faces, axis], axis=1) < _CLIFF * cell
        return points, faces[found[faces].all(axis=1) & facing & joined]
