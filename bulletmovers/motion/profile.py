"""The speed profile of every mover: change speed at the limit, cruise, and brake to rest at the end.

Distances are in metres or radians, as the caller likes.
"""

import math
from typing import NamedTuple

import numpy as np

from bulletmovers.core.checks import Array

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

    def sample(self, times: Array) -> Array:
        """`remaining`, for many times."""
        changing = np.minimum(times, self._cruise_from)
        early = self._distance - (self._speed + 0.5 * self._change * changing) * changing
        early -= self._cruise * (times - changing)
        if self._cruise_until == math.inf:
            return early
        return np.where(
            times < self._cruise_until,
            early,
            0.5 * self._braking * np.maximum(0.0, self.duration - times) ** 2,
        )

    def time_at(self, remaining: float) -> float:
        """When this distance is left."""
        covered = self._distance - remaining
        if covered <= 0.0:
            return 0.0
        changing = 0.5 * (self._speed + self._cruise) * self._cruise_from
        if covered < changing:
            speed = math.sqrt(max(0.0, self._speed * self._speed + 2.0 * self._change * covered))
            return 2.0 * covered / (self._speed + speed)
        if 2.0 * self._braking * remaining <= self._cruise * self._cruise:
            return self.duration - math.sqrt(2.0 * remaining / self._braking)
        return self._cruise_from + (covered - changing) / self._cruise if self._cruise else self.duration

    def phases(self, end: float) -> list[tuple[float, float]]:
        """The durations and accelerations that take it to the time `end`."""
        times = [min(t, end) for t in (0.0, self._cruise_from, self._cruise_until, self.duration)]
        spans = zip(times, times[1:], (self._change, 0.0, -self._braking), strict=False)
        return [(stop - start, acceleration) for start, stop, acceleration in spans if stop > start]


def braking_speed(distance: float, acceleration: float) -> float:
    """The highest speed from which it can stop within `distance`."""
    return math.sqrt(2.0 * acceleration * distance)


def approach(value: float, goal: float, most: float) -> float:
    """`value` moved toward `goal` by at most `most`."""
    if goal > value + most:
        return value + most
    return value - most if goal < value - most else goal
