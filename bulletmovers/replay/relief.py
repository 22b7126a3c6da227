"""Feeling out a shape with rays. The engine does not give back a heightfield, or triangles from memory."""

import numpy as np

from bulletmovers.bullet import bodies, rays, visuals
from bulletmovers.core.cframe import from_pose
from bulletmovers.core.checks import Array
from bulletmovers.replay.meshes import Mesh, corners_of, grid_faces

_COARSE, _FIELD, _SIDE = 24, 128, 72  # rays along an edge: to find the shape, for a heightfield, for a mesh
_INSET = 0.002  # m; the engine's box is this much too large
_CLIFF = 3.0  # cells of depth between neighbours, beyond which they are not one surface
_FACING = 0.5  # a surface that faces the rays less than this is left to those from another side


def relief(client: int, body_id: int, link: int, *, heightfield: bool) -> Mesh | None:
    """A heightfield as seen from above, or a mesh from six sides, in the link's centre-of-mass frame."""
    feeler = _Feeler(client, body_id, link)
    if heightfield:
        feeler.narrow()
        points, found, _ = feeler.cast(2, 1, _FIELD)
        faces = grid_faces(_FIELD, _FIELD)
        sides = [(points, faces[found[faces].all(axis=1)])]
    else:
        sides = [feeler.side(axis, sign) for axis in range(3) for sign in (1, -1)]
    triangles = np.concatenate([points[faces] for points, faces in sides])
    if not len(triangles):
        return None
    vertices, faces = np.unique(triangles.reshape(-1, 3), axis=0, return_inverse=True)
    return Mesh(vertices, faces.reshape(-1, 3), closed=False)


class _Feeler:
    def __init__(self, client: int, body_id: int, link: int) -> None:
        self._client, self._body_id = client, body_id
        matrix = from_pose(bodies.centre(client, body_id, link)).to_matrix()
        self._turn, self._origin = matrix[:3, :3], matrix[:3, 3]
        corners = (corners_of(*visuals.link_bounds(client, body_id, link)) - self._origin) @ self._turn
        self._low, self._high = corners.min(axis=0) + _INSET, corners.max(axis=0) - _INSET

    def narrow(self) -> None:
        """The box of a turned body is far too large, so shrink it to what a few rays find."""
        points, found, _ = self.cast(2, 1, _COARSE)
        if found.any():
            cell = (self._high - self._low)[:2] / (_COARSE - 1)
            self._low[:2] = np.maximum(self._low[:2], points[found, :2].min(axis=0) - cell)
            self._high[:2] = np.minimum(self._high[:2], points[found, :2].max(axis=0) + cell)

    def cast(self, axis: int, sign: int, count: int) -> tuple[Array, np.ndarray, Array]:
        """A square of rays from one side: their points, whether each hit, and the normals."""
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
