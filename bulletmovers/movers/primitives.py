"""The two simplest motions: a straight leg and a steady spin."""

import math
from typing import NamedTuple

import numpy as np
from msgspec import Struct
from msgspec.structs import astuple

from bulletmovers.core import pose as pm
from bulletmovers.core.checks import Array
from bulletmovers.core.pose import Pose, Twist, Vec
from bulletmovers.core.stored import Unbounded
from bulletmovers.kinematics.motion import along_line, pose_columns
from bulletmovers.movers.profile import TINY, Limits, SpeedProfile, braking_speed


class Leg(Struct, dict=True, eq=False):
    """A platform's motion from one pose to another, which ends at rest.

    It goes in a straight line, and turns by the short arc in step with its travel. Its length is measured in
    metres or in radians, whichever it has more of. If its limits allow no speed at all, it only brakes.
    """

    start: Pose
    goal: Pose
    limits: Limits
    velocity: Twist
    """The deck keeps only the part of this that lies along the leg, and from which it can stop in time."""
    hardest_braking: Unbounded
    """For that (m/s²)."""
    acceleration: Twist

    def __post_init__(self) -> None:
        start, goal, limits, twist, hardest_braking, gain = astuple(self)
        travel = pm.sub(goal[0], start[0])
        turn = pm.ZERO if start[1] == goal[1] else pm.turn_between(start[1], goal[1])
        if math.hypot(*turn) < TINY:
            goal, turn = (goal[0], start[1]), pm.ZERO
        length = max(math.hypot(*travel), math.hypot(*turn))
        per_unit = 1.0 / length if length else 0.0
        self.goal = goal
        self._travel, self._turn = pm.scale(travel, per_unit), pm.scale(turn, per_unit)
        self._half_turn = pm.multiply((*pm.unit(turn), 0.0), goal[1]) if turn != pm.ZERO else None
        speed = 0.0 if twist == pm.NO_TWIST else max(0.0, self._part_along(twist))
        speed = speed and min(speed, braking_speed(length, hardest_braking))
        top_speed = min(_rate_for(limits.speed, self._travel), _rate_for(limits.turn_speed, self._turn))
        self._profile = (
            SpeedProfile.fastest(length, speed, top_speed, limits.acceleration)
            if limits.jerk is None
            else SpeedProfile.s_curve(
                length, speed, self._part_along(gain) if speed else 0.0, top_speed, limits
            )
        )
        self.arrives = self._profile.duration < math.inf
        """Whether it gets to the goal. If not, it comes to rest short of that."""
        self.duration = float(self._profile.times[-1 if self.arrives or limits.turn_speed else -2])

    def _pose_at(self, t: float) -> Pose:
        back = self._profile.state_at(t)[0]  # negative, and 0 at the goal
        position, orientation = self.goal
        if self._half_turn is not None:  # a mix of two orientations that are half a turn apart
            half = 0.5 * back * math.hypot(*self._turn)
            x, y, z, w = orientation
            a, b, c, d = self._half_turn
            cos = math.cos(half)
            sin = math.sin(half)
            orientation = cos * x + sin * a, cos * y + sin * b, cos * z + sin * c, cos * w + sin * d
        return pm.add_scaled(position, self._travel, back), orientation

    def _sample(self, times: Array) -> Array:
        back = self._profile.sample(times)
        return pose_columns(along_line(self.goal[0], self._travel, back), self._turn, back, self.goal[1])

    def twist_at(self, t: float) -> Twist:
        """Return the linear and angular velocity at the time `t`."""
        speed = self._profile.state_at(t)[1]
        return pm.scale(self._travel, speed), pm.scale(self._turn, speed)

    def leads_to(self, goal: Pose) -> bool:
        """Return whether another goal lies straight ahead on this leg's line, past where it stops."""
        position, orientation = self._pose_at(self.duration)
        way = pm.sub(goal[0], position), pm.turn_between(orientation, goal[1])
        along = self._part_along(way)
        aside = math.dist(way[0] + way[1], pm.scale(self._travel, along) + pm.scale(self._turn, along))
        return along >= 0.0 and aside < TINY

    def gain_at(self, t: float) -> Twist:
        """Return the linear and angular acceleration at the time `t`."""
        rate = self._profile.state_at(t)[2]
        return pm.scale(self._travel, rate), pm.scale(self._turn, rate)

    def _part_along(self, twist: Twist) -> float:
        """Return the part of a twist that lies along the leg.

        It is negative if it leads away from the goal.
        """
        along = pm.dot(twist[0], self._travel) + pm.dot(twist[1], self._turn)
        return along and along / (pm.dot(self._travel, self._travel) + pm.dot(self._turn, self._turn))


def _rate_for(speed: float, per_unit: Vec) -> float:
    """Return the speed along a leg at which a quantity that changes by `per_unit` has this speed."""
    size = math.hypot(*per_unit)
    return speed / size if size > TINY else math.inf


class Spin(NamedTuple):
    """A steady turn about a fixed axis, from the pose `start`."""

    start: Pose
    angular_velocity: Vec
    """Its axis and its rate (rad/s), in world axes."""
    about: Vec | None
    """A world point on the axis. With None, the axis passes through the position of `start`."""

    @property
    def duration(self) -> float:
        return math.inf

    def _pose_at(self, t: float) -> Pose:
        position, orientation = self.start
        turn = pm.from_rotation_vector(pm.scale(self.angular_velocity, t))
        if self.about is not None:
            position = pm.apply((self.about, turn), pm.sub(position, self.about))
        return position, pm.multiply(turn, orientation)

    def _sample(self, times: Array) -> Array:
        position, orientation = self.start
        positions = np.reshape(position, (3, 1))
        if self.about is not None:
            axis, angles = pm.unit(self.angular_velocity), math.hypot(*self.angular_velocity) * times
            sideways = pm.cross(axis, pm.sub(position, self.about))
            positions = along_line(position, sideways, np.sin(angles))
            positions += np.multiply.outer(pm.cross(axis, sideways), 1.0 - np.cos(angles))
        return pose_columns(positions, self.angular_velocity, times, orientation)
