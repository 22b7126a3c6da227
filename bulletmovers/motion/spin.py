"""Spin: a steady turn about a fixed axis."""

import math
from typing import NamedTuple

import numpy as np

from bulletmovers.core import pose as pm
from bulletmovers.core.checks import Array
from bulletmovers.core.pose import Pose, Vec
from bulletmovers.motion.protocol import turned_about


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
        (position, orientation), rows = self.start, np.empty((len(times), 7))
        rows[:, :3], rows[:, 3:] = position, turned_about(self.angular_velocity, times, orientation)
        if self.about is not None:
            axis, arm = pm.unit(self.angular_velocity), pm.sub(position, self.about)
            sideways = pm.cross(axis, arm)
            angles = math.hypot(*self.angular_velocity) * times[:, None]
            rows[:, :3] += np.sin(angles) * sideways + (1.0 - np.cos(angles)) * pm.cross(axis, sideways)
        return rows
