"""Spin: a steady turn about a fixed axis."""

from typing import NamedTuple

from bulletmovers.core import pose as pm
from bulletmovers.core.pose import Pose, Vec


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
