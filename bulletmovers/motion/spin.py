"""Spin: a steady turn about a fixed axis."""

import math
from typing import NamedTuple

import numpy as np

from bulletmovers.core import pose as pm
from bulletmovers.core.checks import Array
from bulletmovers.core.pose import Pose, Vec
from bulletmovers.motion.protocol import along_line, columns_of


class Spin(NamedTuple):
    start: Pose
    angular_velocity: Vec
    """rad/s, in world axes."""
    about: Vec | None
    """A world point on the axis. None is the position of `start`."""

    def pose_at(self, t: float) -> Pose:
        position, orientation = self.start
        turn = pm.from_rotation_vector(pm.scale(self.angular_velocity, t))
        if self.about is not None:
            position = pm.apply((self.about, turn), pm.sub(position, self.about))
        return position, pm.multiply(turn, orientation)

    def sample(self, times: Array) -> Array:
        position, orientation = self.start
        positions = np.reshape(position, (3, 1))
        if self.about is not None:
            axis, angles = pm.unit(self.angular_velocity), math.hypot(*self.angular_velocity) * times
            sideways = pm.cross(axis, pm.sub(position, self.about))
            positions = along_line(position, sideways, np.sin(angles))
            positions += np.multiply.outer(pm.cross(axis, sideways), 1.0 - np.cos(angles))
        return columns_of(positions, self.angular_velocity, times, orientation)
