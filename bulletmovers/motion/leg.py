"""Leg: a platform's motion from one pose to another."""

import math

from bulletmovers.core import pose as pm
from bulletmovers.core.checks import Array
from bulletmovers.core.pose import Pose, Twist, Vec
from bulletmovers.motion.profile import TINY, Limits, SpeedProfile, braking_speed
from bulletmovers.motion.protocol import along_line, columns_of


class Leg:
    """In a straight line, turning by the short arc in step with the travel, and ending at rest. Immutable.

    It is measured in metres or in radians, whichever it has more of.
    """

    __slots__ = ("_half_turn", "_profile", "_travel", "_turn", "duration", "goal")

    def __init__(self, start: Pose, goal: Pose, limits: Limits, twist: Twist, hardest_braking: float) -> None:
        """Of `twist`, it keeps the part that lies along it and from which `hardest_braking` can stop it."""
        travel, turn = pm.sub(goal[0], start[0]), pm.turn_between(start[1], goal[1])
        if math.hypot(*turn) < TINY:
            goal, turn = (goal[0], start[1]), pm.ZERO
        length = max(math.hypot(*travel), math.hypot(*turn))
        per_unit = 1.0 / length if length else 0.0
        self.goal = goal
        self._travel, self._turn = pm.scale(travel, per_unit), pm.scale(turn, per_unit)
        self._half_turn = pm.multiply((*pm.unit(turn), 0.0), goal[1]) if turn != pm.ZERO else None
        speed = min(self._part_along(twist), braking_speed(length, hardest_braking))
        top_speed = min(_rate_for(limits.speed, self._travel), _rate_for(limits.turn_speed, self._turn))
        self._profile = SpeedProfile(length, speed, top_speed, limits.acceleration)
        self.duration = self._profile.duration

    def pose_at(self, t: float) -> Pose:
        back = -self._profile.remaining(t)
        position, orientation = self.goal
        if self._half_turn is not None:  # a mix of two orientations that are half a turn apart
            half = 0.5 * back * math.hypot(*self._turn)
            x, y, z, w = orientation
            a, b, c, d = self._half_turn
            cos = math.cos(half)
            sin = math.sin(half)
            orientation = cos * x + sin * a, cos * y + sin * b, cos * z + sin * c, cos * w + sin * d
        return pm.add_scaled(position, self._travel, back), orientation

    def sample(self, times: Array) -> Array:
        back = -self._profile.sample(times)
        return columns_of(along_line(self.goal[0], self._travel, back), self._turn, back, self.goal[1])

    def twist_at(self, t: float) -> Twist:
        speed = self._profile.speed(t)
        return pm.scale(self._travel, speed), pm.scale(self._turn, speed)

    def _part_along(self, twist: Twist) -> float:
        along = pm.dot(twist[0], self._travel) + pm.dot(twist[1], self._turn)
        if along <= 0.0:
            return 0.0
        return along / (pm.dot(self._travel, self._travel) + pm.dot(self._turn, self._turn))


def _rate_for(speed: float, per_unit: Vec) -> float:
    """The units a second at which something that moves `per_unit` has this speed."""
    size = math.hypot(*per_unit)
    return speed / size if size > TINY else math.inf
