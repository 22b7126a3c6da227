"""The speed profile of every mover: change speed at the limit, cruise, and brake to rest at the end.

Distances are in metres or radians, as the caller likes.
"""

import math
from typing import NamedTuple

TINY = 1e-9
"""m, rad or s: what rounding leaves of a distance, an angle or a time of zero."""


class Limits(NamedTuple):
    speed: float
    turn_speed: float
    acceleration: float
    """m/s², and rad/s²."""


class SpeedProfile:
    """The quickest way over `distance`, from `speed`, within `top_speed` and `acceleration`. Immutable.

    One that starts too fast to stop in time brakes as hard as it must. With a top speed of 0 it comes to
    rest on the way, and its `duration` is infinite.
    """

    __slots__ = (
        "_braking",
        "_change",
        "_cruise",
        "_cruise_from",
        "_cruise_until",
        "_distance",
        "_speed",
        "duration",
    )

    def __init__(self, distance: float, speed: float, top_speed: float, acceleration: float) -> None:
        self._distance, self._speed = distance, speed
        spare = distance - speed * speed / (2.0 * acceleration)
        if spare <= TINY:
            self._cruise = speed if distance > 0.0 else 0.0
            self._change = self._cruise_from = self._cruise_until = 0.0
            self._braking = speed * speed / (2.0 * distance) if self._cruise else acceleration
        else:
            self._cruise = cruise = min(top_speed, math.sqrt(speed * speed + acceleration * spare))
            self._change, self._braking = math.copysign(acceleration, cruise - speed), acceleration
            self._cruise_from = abs(cruise - speed) / acceleration
            at_cruise = spare - max(0.0, cruise * cruise - speed * speed) / acceleration
            self._cruise_until = self._cruise_from + (max(0.0, at_cruise) / cruise if cruise else math.inf)
        self.duration = self._cruise_until + self._cruise / self._braking

    def remaining(self, t: float) -> float:
        """The distance that is left after `t` seconds."""
        if t < self._cruise_from:
            return self._distance - (self._speed + 0.5 * self._change * t) * t
        if t < self._cruise_until:
            lag = 0.5 * (self._cruise - self._speed) * self._cruise_from
            return self._distance - self._cruise * t + lag
        return 0.5 * self._braking * max(0.0, self.duration - t) ** 2

    def speed(self, t: float) -> float:
        if t < self._cruise_from:
            return self._speed + self._change * t
        return self._cruise if t < self._cruise_until else self._braking * max(0.0, self.duration - t)


def braking_speed(distance: float, acceleration: float) -> float:
    """The highest speed from which it can stop within `distance`."""
    return math.sqrt(2.0 * acceleration * distance)


def tick_speed(distance: float, top_speed: float, acceleration: float, dt: float) -> float:
    """The profile's highest mean speed over the next `dt`, for a mover that steers anew on each tick."""
    if distance > top_speed * (dt + 0.5 * top_speed / acceleration):
        return top_speed  # it need not brake yet
    speed = min(top_speed, braking_speed(distance, acceleration))
    return (distance - SpeedProfile(distance, speed, top_speed, acceleration).remaining(dt)) / dt


def approach(value: float, goal: float, most: float) -> float:
    """`value` moved toward `goal` by at most `most`."""
    if goal > value + most:
        return value + most
    return value - most if goal < value - most else goal
