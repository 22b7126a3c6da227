"""A client of its own, in which the engine's software renderer draws plain triangles."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pybullet as p
from numpy.typing import NDArray

from bulletmovers.core.checks import Array, VectorLike

_CHUNK = 20_000  # triangles in one shape; the engine's buffer holds few more
_AWAY = (0.0, 0.0, 1e6)


class Lens(NamedTuple):
    """OpenGL's two matrices, which act on columns."""

    view: Array
    projection: Array

    @staticmethod
    def at(eye: Array, field_of_view: float, aspect: float, near: float, far: float) -> "Lens":
        """Looking at the origin. The field of view is vertical, in degrees."""
        view = p.computeViewMatrix(eye.tolist(), (0, 0, 0), (0, 0, 1))
        projection = p.computeProjectionMatrixFOV(field_of_view, aspect, near, far)
        return Lens(np.reshape(view, (4, 4)).T, np.reshape(projection, (4, 4)).T)


class Studio:
    def __init__(self) -> None:
        self._client = p.connect(p.DIRECT)

    def close(self) -> None:
        p.disconnect(self._client)

    def add(self, triangles: Array, colour: Sequence[float]) -> list[int]:
        """An (n, 3, 3) array, with flat shading. It stays out of sight until it is placed."""
        ids = []
        for chunk in np.split(triangles, range(_CHUNK, len(triangles), _CHUNK)):
            normals = np.cross(chunk[:, 1] - chunk[:, 0], chunk[:, 2] - chunk[:, 0])
            normals /= np.maximum(np.linalg.norm(normals, axis=1, keepdims=True), 1e-30)
            shape = p.createVisualShape(
                p.GEOM_MESH,
                vertices=chunk.reshape(-1, 3).tolist(),
                indices=list(range(3 * len(chunk))),
                normals=normals.repeat(3, axis=0).tolist(),
                rgbaColor=(*colour[:3], 1.0),
                physicsClientId=self._client,
            )
            ids.append(p.createMultiBody(0, -1, shape, _AWAY, physicsClientId=self._client))
        return ids

    def place(self, ids: Sequence[int], position: Sequence[float], turn: Sequence[float]) -> None:
        for body_id in ids:
            p.resetBasePositionAndOrientation(body_id, position, turn, self._client)

    def remove(self, ids: Sequence[int]) -> None:
        for body_id in ids:
            p.removeBody(body_id, self._client)

    def render(
        self, lens: Lens, width: int, height: int, sun: VectorLike
    ) -> tuple[NDArray[np.uint8], NDArray[np.float32]]:
        """RGB, and OpenGL's depth from 0 to 1, which is 1 where there is nothing."""
        pixels, depths = p.getCameraImage(
            width,
            height,
            lens.view.T.ravel().tolist(),
            lens.projection.T.ravel().tolist(),
            lightDirection=list(sun),
            lightAmbientCoeff=0.62,
            lightDiffuseCoeff=0.42,
            lightSpecularCoeff=0.0,
            renderer=p.ER_TINY_RENDERER,
            flags=p.ER_NO_SEGMENTATION_MASK,
            physicsClientId=self._client,
        )[2:4]
        colours = np.asarray(pixels, dtype=np.uint8).reshape(height, width, 4)[:, :, :3]
        return colours, np.asarray(depths, dtype=np.float32).reshape(height, width)
