"""Stride: the motion of a path follower that has no acceleration limit."""

import math

from bulletmovers.core import pose as pm
from bulletmovers.core.pose import Pose, Vec
from bulletmovers.motion.profile import TINY, approach
from bulletmovers.motion.steering import heading_error, turned


class Stride:
    """Straight to `goal` at a constant speed, level, and turning the short way to face it. Immutable."""

    __slots__ = ("_error", "_goal", "_length", "_offset", "_speed", "_start", "_turn_speed")

    def __init__(self, start: Pose, goal: Vec, speed: float, turn_speed: float) -> None:
        self._start, self._goal, self._speed, self._turn_speed = start, goal, speed, turn_speed
        self._offset = pm.sub(goal, start[0])
        self._length = math.hypot(*self._offset)
        self._error = heading_error(start[1], self._offset)

    def pose_at(self, t: float) -> Pose:
        position, orientation = self._start
        orientation = turned(orientation, approach(0.0, self._error, self._turn_speed * t))
        if self._length <= self._speed * t + TINY:
            return self._goal, orientation
        return pm.add_scaled(position, self._offset, self._speed * t / self._length), orientation

    def velocity(self) -> Vec:
        return pm.scale(pm.unit(self._offset), self._speed)
