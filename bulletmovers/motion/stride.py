"""Stride: the motion of a path follower that has no acceleration limit."""

import math

import numpy as np

from bulletmovers.core import pose as pm
from bulletmovers.core.checks import Array
from bulletmovers.core.pose import Pose, Vec
from bulletmovers.motion.profile import TINY, approach
from bulletmovers.motion.protocol import along_line, columns_of


class Stride:
    """Straight to `goal` at a constant speed, level, and turning the short way to face it. Immutable."""

    __slots__ = ("_error", "_goal", "_length", "_level", "_offset", "_speed", "_start", "_turn_speed", "_yaw")

    def __init__(self, start: Pose, goal: Vec, speed: float, turn_speed: float) -> None:
        self._start, self._goal, self._speed, self._turn_speed = start[0], goal, speed, turn_speed
        self._offset = pm.sub(goal, start[0])
        self._length = math.hypot(*self._offset)
        self._yaw, self._level = pm.yaw_of(start[1]), levelled(start[1])
        self._error = heading_error(self._yaw, self._offset)

    def pose_at(self, t: float) -> Pose:
        turn = approach(0.0, self._error, self._turn_speed * t)
        orientation = pm.from_yaw(self._yaw + turn) if turn else self._level
        if self._length <= self._speed * t + TINY:
            return self._goal, orientation
        return pm.add_scaled(self._start, self._offset, self._speed * t / self._length), orientation

    def sample(self, times: Array) -> Array:
        shares = np.minimum(1.0, self._speed * times / max(self._length, TINY))
        turns = np.clip(self._error, -self._turn_speed * times, self._turn_speed * times)
        return columns_of(along_line(self._start, self._offset, shares), pm.UP, turns, self._level)

    def rates_at(self, t: float) -> tuple[Vec, float]:
        """Its velocity, and a yaw rate of 0: its turning has no momentum to hand on."""
        return pm.scale(pm.unit(self._offset), self._speed), 0.0

    def time_within(self, distance: float, in_3d: bool) -> float:
        """When it first comes that near to its goal, at the earliest: horizontally, or in 3D."""
        left = distance if in_3d else slant_distance(self._offset, distance)
        return (self._length - left) / self._speed if self._speed else math.inf


def slant_distance(offset: Vec, flat: float) -> float:
    """The distance along `offset` that covers `flat` horizontally."""
    run = math.hypot(offset[0], offset[1])
    return flat * math.hypot(*offset) / run if run else math.inf


def heading_error(yaw: float, offset: Vec) -> float:
    """The short turn (rad) toward `offset`, seen from above: none, if that is no direction."""
    dx, dy, _ = offset
    error = pm.wrap(math.atan2(dy, dx) - yaw) if math.hypot(dx, dy) > TINY else 0.0
    return error if abs(error) >= TINY else 0.0


def levelled(orientation: pm.Quat) -> pm.Quat:
    """One that is level stays exactly as it is, so that a body can rest."""
    return orientation if orientation[0] == orientation[1] == 0.0 else pm.from_yaw(pm.yaw_of(orientation))
