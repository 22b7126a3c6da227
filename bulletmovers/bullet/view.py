"""Looking at a world: cameras, rendering, colours and lines in the GUI."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pybullet as p
from numpy.typing import NDArray

from bulletmovers.core.pose import Vec

BLUE, WOOD, GREY, STONE = (0.25, 0.5, 0.8), (0.85, 0.6, 0.25), (0.82, 0.84, 0.86), (0.45, 0.45, 0.5)
_FIELD_OF_VIEW = 40.0  # degrees, vertical


class Camera(NamedTuple):
    target: Vec
    distance: float
    yaw: float = 25.0  # degrees, as PyBullet's cameras take them
    pitch: float = -25.0


def render(client: int, camera: Camera, width: int, height: int) -> NDArray[np.uint8]:
    """An RGB picture from the software renderer, which needs no display."""
    view = p.computeViewMatrixFromYawPitchRoll(*camera, 0, 2)
    projection = p.computeProjectionMatrixFOV(_FIELD_OF_VIEW, width / height, 0.1, 20 * camera.distance)
    pixels = p.getCameraImage(
        width,
        height,
        view,
        projection,
        lightDirection=(3, -6, 8),
        renderer=p.ER_TINY_RENDERER,
        flags=p.ER_NO_SEGMENTATION_MASK,
        physicsClientId=client,
    )[2]
    return np.asarray(pixels, dtype=np.uint8).reshape(height, width, 4)[:, :, :3]


def aim_window(client: int, camera: Camera) -> None:
    """Point the GUI's camera so that it shows what `render` would. Its own field of view is 90°."""
    distance = 1.4 * camera.distance * math.tan(math.radians(_FIELD_OF_VIEW / 2))
    p.configureDebugVisualizer(p.COV_ENABLE_GUI, 0, physicsClientId=client)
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
