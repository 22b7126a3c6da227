"""RigidMotion: the velocity and acceleration of every point of one link."""

from __future__ import annotations

from typing import NamedTuple

from bulletmovers.core import pose as pm
from bulletmovers.core.pose import Pose, Twist, Vec


class RigidMotion(NamedTuple):
    """In world axes. The linear parts are those of `origin`."""

    origin: Vec
    velocity: Vec
    angular_velocity: Vec
    acceleration: Vec = pm.ZERO
    angular_acceleration: Vec = pm.ZERO

    @classmethod
    def between(cls, origin: Vec, before: Twist, now: Twist, dt: float) -> RigidMotion:
        """From two twists of the same point, `dt` seconds apart."""
        linear, angular = (pm.scale(pm.sub(new, old), 1.0 / dt) for old, new in zip(before, now, strict=True))
        return cls(origin, *now, linear, angular)

    def velocity_at(self, point: Vec) -> Vec:
        return pm.add(self.velocity, pm.cross(self.angular_velocity, pm.sub(point, self.origin)))

    def acceleration_at(self, point: Vec) -> Vec:
        arm, spin = pm.sub(point, self.origin), self.angular_velocity
        turning = pm.add(pm.cross(self.angular_acceleration, arm), pm.cross(spin, pm.cross(spin, arm)))
        return pm.add(self.acceleration, turning)


def mean_twist(start: Pose, end: Pose, dt: float) -> Twist:
    return pm.scale(pm.sub(end[0], start[0]), 1.0 / dt), pm.scale(pm.turn_between(start[1], end[1]), 1.0 / dt)


def continued(old: Vec, new: Vec) -> Vec:
    """The part of the velocity `old` that `new` goes on with. In a teleport the rest is lost unfelt."""
    squared = pm.dot(old, old)
    return pm.scale(old, min(1.0, max(0.0, pm.dot(old, new) / squared))) if squared else pm.ZERO
