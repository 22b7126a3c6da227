"""Looking at a world: cameras, colours and lines in the GUI."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pybullet as p

from bulletmovers.core.checks import Array
from bulletmovers.core.pose import Vec

BLUE, WOOD, GREY, STONE = (0.25, 0.5, 0.8), (0.85, 0.6, 0.25), (0.82, 0.84, 0.86), (0.45, 0.45, 0.5)
FIELD_OF_VIEW = 40.0  # degrees, vertical


class Camera(NamedTuple):
    target: Vec
    distance: float
    yaw: float = 25.0  # degrees, as PyBullet's cameras take them
    pitch: float = -25.0

    @property
    def offset(self) -> Array:
        """From its target to its eye."""
        yaw, pitch = math.radians(self.yaw), math.radians(self.pitch)
        flat = math.cos(pitch)
        return np.multiply(self.distance, [flat * math.sin(yaw), -flat * math.cos(yaw), -math.sin(pitch)])


def aim_window(client: int, camera: Camera) -> None:
    """Point the GUI's camera so that it shows what a picture would. Its own field of view is 90°."""
    distance = 1.4 * camera.distance * math.tan(math.radians(FIELD_OF_VIEW / 2))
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
