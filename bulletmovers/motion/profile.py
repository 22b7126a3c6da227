"""SpeedProfile: how far something has gone at each time, in pieces of constant acceleration.

Platforms, path followers and plans all move by one. Distances are in metres or radians, as the caller likes.
"""

from __future__ import annotations

import bisect
import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from bulletmovers.core.checks import Array

TINY = 1e-9
"""What rounding leaves of a distance (m), an angle (rad) or a time (s) that should be zero."""
_STANDSTILL = 1e-7  # m/s that rounding may leave of the speed after several phases

Column: TypeAlias = Sequence[float] | Array


class Limits(NamedTuple):
    """How fast a mover may go (m/s), turn (rad/s) and accelerate (m/s², and rad/s² for turning)."""

    speed: float
    turn_speed: float
    acceleration: float


class SpeedProfile(NamedTuple):
    """Motion along one axis. Each column has an entry for the start of each piece.

    The last piece has no acceleration, and goes on for ever. A profile that comes to rest short of its goal,
    and waits there, has its last piece at an infinite time.
    """

    times: Column
    positions: Column
    speeds: Column
    accelerations: Column

    @staticmethod
    def fastest(distance: float, speed: float, top_speed: float, acceleration: float) -> SpeedProfile:
        """Return the quickest way to cover `distance` and stop: change speed at the limit, cruise, and brake.

        It starts with `speed` at the position `-distance`, so that it ends at exactly 0. If it starts too
        fast to stop in time, it brakes as hard as it must. With a `top_speed` of 0 it stops, and waits.
        """
        spare = distance - speed * speed / (2.0 * acceleration)
        if spare <= TINY:
            if not (speed and distance > 0.0):
                return SpeedProfile((0.0,), (0.0,), (0.0,), (0.0,))
            seconds = 2.0 * distance / speed
            return SpeedProfile((0.0, seconds), (-distance, 0.0), (speed, 0.0), (-speed / seconds, 0.0))
        cruise = min(top_speed, math.sqrt(speed * speed + acceleration * spare))
        change, cruise_from = math.copysign(acceleration, cruise - speed), abs(cruise - speed) / acceleration
        reached = 0.5 * (speed + cruise) * cruise_from - distance
        if not cruise:
            return SpeedProfile(
                (0.0, cruise_from, math.inf),
                (-distance, reached, reached),
                (speed, 0.0, 0.0),
                (change, 0.0, 0.0),
            )
        braking_point = -0.5 * cruise * cruise / acceleration
        cruise_until = cruise_from + max(0.0, braking_point - reached) / cruise
        return SpeedProfile(
            (0.0, cruise_from, cruise_until, cruise_until + cruise / acceleration),
            (-distance, reached, braking_point, 0.0),
            (speed, cruise, cruise, 0.0),
            (change, 0.0, -acceleration, 0.0),
        )

    @staticmethod
    def from_phases(position: float, speed: float, phases: Iterable[tuple[float, float]]) -> SpeedProfile:
        """Return the profile that starts so, and then takes each phase: (seconds, acceleration)."""
        time, pieces, waits = 0.0, [], False
        for seconds, acceleration in phases:
            if waits := seconds == math.inf:
                break
            pieces.append((time, position, speed, acceleration))
            position += (speed + 0.5 * acceleration * seconds) * seconds
            time, speed = time + seconds, speed + acceleration * seconds
        pieces.append((time, position, speed if abs(speed) > _STANDSTILL else 0.0, 0.0))
        if waits:
            pieces.append((math.inf, position, 0.0, 0.0))
        return SpeedProfile(*zip(*pieces, strict=True))

    @property
    def duration(self) -> float:
        """The time at which the last piece begins."""
        return float(self.times[-1])

    def state_at(self, t: float) -> tuple[float, float, float]:
        """Return the position, the speed and the acceleration at the time `t`, which is 0 or more."""
        times, positions, speeds, accelerations = self
        piece = bisect.bisect_right(times, t) - 1
        t, speed, acceleration = t - times[piece], speeds[piece], accelerations[piece]
        return positions[piece] + (speed + 0.5 * acceleration * t) * t, speed + acceleration * t, acceleration

    def sample(self, times: Array) -> Array:
        """Return the position at each of many times."""
        pieces = np.searchsorted(self.times, times, "right") - 1
        starts, positions, speeds, accelerations = (np.take(column, pieces) for column in self)
        t = times - starts
        return np.asarray(positions + (speeds + 0.5 * accelerations * t) * t)

    def time_at(self, position: float) -> float:
        """Return when it reaches `position`, or its duration if it never does. It must not go backward."""
        if position <= self.positions[0]:
            return 0.0
        if position >= self.positions[-1]:
            return self.duration
        piece = bisect.bisect_left(self.positions, position) - 1
        way, speed = position - self.positions[piece], self.speeds[piece]
        arrival = math.sqrt(max(0.0, speed * speed + 2.0 * self.accelerations[piece] * way))
        return float(self.times[piece] + 2.0 * way / (speed + arrival))

    def phases(self, end: float) -> list[tuple[float, float]]:
        """Return the (seconds, acceleration) of its pieces, as far as the time `end`."""
        times = [min(t, end) for t in self.times]
        spans = zip(times, times[1:], self.accelerations, strict=False)
        return [(stop - start, acceleration) for start, stop, acceleration in spans if stop > start]


def braking_speed(distance: float, acceleration: float) -> float:
    """Return the highest speed from which `acceleration` can stop something within `distance`."""
    return math.sqrt(2.0 * acceleration * distance)


def move_toward(value: float, goal: float, most: float) -> float:
    """Return `value` moved toward `goal`, by at most `most`."""
    if goal > value + most:
        return value + most
    return value - most if goal < value - most else goal
