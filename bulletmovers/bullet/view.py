"""Looking at bodies: cameras, colours and lines in the GUI, and drawing pictures with no display."""

import math
import weakref
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import pybullet as p
from numpy.typing import NDArray

from bulletmovers.core.checks import Array, VectorLike
from bulletmovers.core.pose import Vec

BLUE, WOOD, GREY, STONE = (0.25, 0.5, 0.8), (0.85, 0.6, 0.25), (0.82, 0.84, 0.86), (0.45, 0.45, 0.5)
FIELD_OF_VIEW = 40.0  # degrees, vertical

_CHUNK = 20_000  # triangles in one shape; the engine's buffer holds few more
_AWAY = (0.0, 0.0, 1e6)


class Camera(NamedTuple):
    target: Vec
    distance: float
    yaw: float = 25.0  # degrees, as PyBullet's cameras take them
    pitch: float = -25.0

    @property
    def offset(self) -> Array:
        """The vector from its target to its eye."""
        yaw, pitch = math.radians(self.yaw), math.radians(self.pitch)
        flat = math.cos(pitch)
        return np.multiply(self.distance, [flat * math.sin(yaw), -flat * math.cos(yaw), -math.sin(pitch)])


def aim_window(client: int, camera: Camera) -> None:
    """Point the GUI's camera so that it shows what a picture would. Its own field of view is 90°."""
    distance = 1.4 * camera.distance * math.tan(math.radians(FIELD_OF_VIEW / 2))
    p.resetDebugVisualizerCamera(distance, camera.yaw, camera.pitch, camera.target, client)


def follow(client: int, target: Vec) -> None:
    """Move the GUI's camera to look at `target`, from the side and distance that the user has chosen."""
    yaw, pitch, distance = p.getDebugVisualizerCamera(client)[8:11]
    p.resetDebugVisualizerCamera(distance, yaw, pitch, target, client)


def paint(client: int, body_id: int, colour: Vec) -> None:
    p.changeVisualShape(body_id, -1, rgbaColor=(*colour, 1.0), physicsClientId=client)


def draw_lines(client: int, lines: Iterable[tuple[Vec, Vec]], colour: Vec, width: float) -> list[int]:
    """Add lines to the GUI, and return their ids for `removeUserDebugItem`."""
    return [p.addUserDebugLine(start, end, colour, width, physicsClientId=client) for start, end in lines]


class Lens(NamedTuple):
    """OpenGL's two matrices, which act on columns."""

    view: Array
    projection: Array

    @staticmethod
    def at(eye: Array, field_of_view: float, aspect: float, near: float, far: float) -> "Lens":
        """Return the lens of an eye that looks at the origin. The field of view is vertical, in degrees."""
        view = p.computeViewMatrix(eye.tolist(), (0, 0, 0), (0, 0, 1))
        projection = p.computeProjectionMatrixFOV(field_of_view, aspect, near, far)
        return Lens(np.reshape(view, (4, 4)).T, np.reshape(projection, (4, 4)).T)


class Renderer:
    """A client of its own, in which the engine's software renderer draws plain triangles."""

    def __init__(self) -> None:
        self._client = p.connect(p.DIRECT)
        self.close = weakref.finalize(self, p.disconnect, self._client)
        """Disconnects it, which also happens when it is dropped."""
        self.close.atexit = False

    def add(
        self, triangles: Array, colour: Sequence[float], texture: tuple[str, Array] | None = None
    ) -> list[int]:
        """Add an (n, 3, 3) array of triangles, and return their bodies. They are unseen until placed.

        A `texture` is an image file, and the (n, 3, 2) places in it of the triangles' corners.
        """
        ids = []
        for start in range(0, len(triangles), _CHUNK):
            chunk = triangles[start : start + _CHUNK]
            normals = np.cross(chunk[:, 1] - chunk[:, 0], chunk[:, 2] - chunk[:, 0])
            normals /= np.maximum(np.linalg.norm(normals, axis=1, keepdims=True), 1e-30)
            uvs = (
                {} if texture is None else {"uvs": texture[1][start : start + _CHUNK].reshape(-1, 2).tolist()}
            )
            shape = p.createVisualShape(
                p.GEOM_MESH,
                vertices=chunk.reshape(-1, 3).tolist(),
                indices=list(range(3 * len(chunk))),
                normals=normals.repeat(3, axis=0).tolist(),
                rgbaColor=(*colour[:3], 1.0),
                physicsClientId=self._client,
                **uvs,
            )
            ids.append(p.createMultiBody(0, -1, shape, _AWAY, physicsClientId=self._client))
            if texture is not None:
                image = p.loadTexture(texture[0], self._client)
                p.changeVisualShape(ids[-1], -1, textureUniqueId=image, physicsClientId=self._client)
        return ids

    def place(self, ids: Sequence[int], position: Sequence[float], turn: Sequence[float]) -> None:
        for body_id in ids:
            p.resetBasePositionAndOrientation(body_id, position, turn, self._client)

    def hide(self, ids: Sequence[int]) -> None:
        self.place(ids, _AWAY, (0.0, 0.0, 0.0, 1.0))

    def render(
        self, lens: Lens, width: int, height: int, sun: VectorLike
    ) -> tuple[NDArray[np.uint8], NDArray[np.float32]]:
        """Return an RGB picture, and OpenGL's depths from 0 to 1. The depth is 1 where there is nothing."""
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
