"""How bodies look: from the engine's visual shapes to the meshes of a BodyTrack."""

import itertools
import math
import warnings
from collections.abc import Iterator, Sequence
from functools import cache, partial

import numpy as np

from bulletmovers.bullet import bodies, characters, contacts, rays, unusual, view, visuals
from bulletmovers.bullet.visuals import Visual
from bulletmovers.core import pose as pm
from bulletmovers.core.cframe import CFrame, from_pose
from bulletmovers.core.checks import Array
from bulletmovers.core.errors import require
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

_ALL_ROUND = np.array([way for way in itertools.product((-0.6, 0, 0.6), repeat=3) if any(way)])
_FIT = 0.002, 0.05  # m, for the engine's margin, and radii, by which a rod may miss its collision shape
_CAPSULE_MARGIN = 0.04  # m, of one from an MJCF `fromto`
_DOUBTED = 0.1  # the weight of a distance that may be too short


class Appearance:
    """Makes the tracks for bodies. It keeps the meshes that had to be scanned with rays, which is slow."""

    def __init__(self, client: int) -> None:
        self._client = client
        self._scanned: dict[int, dict[Visual, Sequence[Mesh]]] = {}
        self._people = itertools.cycle(_PEOPLE)

    def forget(self, body_id: int) -> None:
        self._scanned.pop(body_id, None)

    def track(self, body_id: int, *, is_deck: bool) -> BodyTrack:
        client, found = self._client, visuals.visuals(self._client, body_id)
        if bodies.is_soft(client, body_id):
            unusual.warn(unusual.soft(body_id), "a shape is shown without its bending")
        elif unusual.has_unnamed_links(client, body_id):
            unusual.warn(unusual.UNNAMED_LINKS, f"the links of body {body_id} are not shown where they are")
        found = self._with_rods_laid(body_id, found)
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

    def _with_rods_laid(self, body_id: int, found: list[Visual]) -> list[Visual]:
        """Return visual shapes in which each rod of an MJCF `fromto` is where the engine draws it."""
        probe = cache(partial(contacts.point_probe, self._client))  # a kept one would not outlive a reset
        rods = cache(lambda link: _RodFinder(probe(), body_id, link))
        return [
            rods(each.link).laid(each) if visuals.may_lie_elsewhere(self._client, body_id, each) else each
            for each in found
        ]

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


class _RodFinder:
    """Finds where a link's capsules and cylinders lie, from the distances to its collision shapes.

    The engine does not tell a visual's `fromto`, and kills the process if asked for a collision shape's.
    """

    def __init__(self, probe: contacts.Probe, body_id: int, link: int) -> None:
        low, high = visuals.link_bounds(probe.client, body_id, link)
        middle = pm.unapply(bodies.centre(probe.client, body_id, link), pm.scale(pm.add(low, high), 0.5))
        self._points = middle + math.dist(low, high) * _ALL_ROUND
        self._shapes = [
            (np.array([point for point, _ in each]), np.array([gap for _, gap in each]))
            for each in visuals.soundings(probe, body_id, link, self._points.tolist())
        ]

    def laid(self, visual: Visual) -> Visual:
        """Return a rod in the place of the collision shape that it fits best, of those still free."""
        listed, indices = (
            np.array([*visual.frame[0], *pm.rotate(visual.frame[1], pm.UP)]),
            range(len(self._shapes)),
        )

        def miss(fit: tuple[int, Array]) -> float:
            return float(np.abs(self._misses(fit[1], visual, fit[0])).max())

        fits, limit = [(index, listed) for index in indices], _FIT[0] + _FIT[1] * visual.size[1]
        if all(miss(fit) > limit for fit in fits):
            fits = [(index, place) for index in indices for place in self._fits(visual, index)]
        if not fits or miss(best := min(fits, key=miss)) > limit + 2 * _DOUBTED * _thinness(visual):
            return visual
        index, place = best
        del self._shapes[index]
        frame = CFrame.from_rotation_between(pm.UP, place[3:]) + place[:3]
        return visual if place is listed else visual._replace(frame=frame._pose)

    def _fits(self, visual: Visual, index: int) -> Iterator[Array]:
        """Yield a rod's best places, from starts along a shape's longest axis and its shortest."""
        require("Seeing a run", "scipy")
        from scipy.optimize import least_squares

        surface = self._shapes[index][0]
        for axis in np.linalg.svd(surface - surface.mean(axis=0))[2][::2]:
            yield least_squares(
                self._misses, [*surface.mean(axis=0), *axis], method="lm", args=(visual, index)
            ).x

    def _misses(self, place: Array, visual: Visual, index: int) -> Array:
        """Return how much further the points are from a rod, with that middle and axis, than from a shape."""
        (length, radius, _), offsets = visual.size, self._points - place[:3]
        along = np.abs(offsets @ place[3:]) / np.linalg.norm(place[3:])
        across, beyond = (
            np.sqrt(np.maximum((offsets**2).sum(axis=1) - along**2, 0)),
            np.maximum(along - length / 2, 0),
        )
        rounding = radius if visual.kind == "capsule" else 0.0
        gaps = np.hypot(np.maximum(across - radius + rounding, 0), beyond) - rounding
        misses = gaps - self._shapes[index][1]
        return np.asarray(np.where((misses > 0) & (_thinness(visual) > 0), _DOUBTED * misses, misses))


def _thinness(visual: Visual) -> float:
    """Return by how much a capsule is thinner than its margin. Its distances may be twice that short."""
    return max(0.0, _CAPSULE_MARGIN - visual.size[1]) if visual.kind == "capsule" else 0.0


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
