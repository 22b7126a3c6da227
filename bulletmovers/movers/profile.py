"""How far something has gone at each time: in pieces of constant acceleration, or of constant jerk.

Platforms, path followers and plans all move by one. Distances are in metres or radians, as the caller likes.
"""

from __future__ import annotations

import bisect
import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from msgspec import Struct

from bulletmovers.core.checks import Array
from bulletmovers.core.stored import Positive, Size

TINY = 1e-9
"""What rounding leaves of a distance (m), an angle (rad) or a time (s) that should be zero."""
_STANDSTILL = 1e-7  # m/s that rounding may leave of the speed after several phases

_OVERSHOOT = 1e-7  # m by which an S-curve may miss its goal, as rounding
_HARDER = 1.05  # the steps in which limits are raised for one that cannot stop in time

Column: TypeAlias = Sequence[float] | Array


class Limits(Struct, frozen=True):
    """How fast a mover may go (m/s), turn (rad/s) and accelerate (m/s², and rad/s² for turning)."""

    speed: Size
    turn_speed: Size
    acceleration: Positive
    jerk: Positive | None
    """In m/s³, and rad/s³ for turning. Only a platform has one."""


class SpeedProfile(NamedTuple):
    """Motion along one axis. Each column has an entry for the start of each piece.

    The last piece has no acceleration, and goes on for ever. A profile that comes to rest short of its goal,
    and waits there, has its last piece at an infinite time.
    """

    times: Column
    positions: Column
    speeds: Column
    accelerations: Column
    jerks: Column | None = None
    """None if its acceleration jumps from piece to piece, and is constant within each."""

    @staticmethod
    def through(times: Array, positions: Array) -> SpeedProfile:
        """Return the cubic spline through these positions, from rest to rest."""
        from scipy.interpolate import CubicSpline

        sixths, halves, speeds, _ = np.pad(
            CubicSpline(times, positions, bc_type="clamped").c, ((0, 0), (0, 1))
        )
        return SpeedProfile(times, positions, speeds, 2.0 * halves, 6.0 * sixths)

    @staticmethod
    def s_curve(
        distance: float, speed: float, acceleration: float, top_speed: float, limits: Limits
    ) -> SpeedProfile:
        """Return the quickest S-curve that covers `distance` and stops, as `fastest` does.

        It starts with `speed` and `acceleration`. If it cannot stop in time, the limits on acceleration and
        jerk are raised until it can.
        """
        if distance <= TINY:
            return SpeedProfile((0.0,), (0.0,), (0.0,), (0.0,), (0.0,))
        assert limits.jerk is not None
        start, most = (-distance, speed, acceleration), (limits.acceleration, limits.jerk)
        while (halt := _s_curve(start, 0.0, *most)).positions[-1] > _OVERSHOOT:
            most = _HARDER * most[0], _HARDER**2 * most[1]
        if not top_speed and halt.positions[-1] < -_OVERSHOOT:
            return SpeedProfile((*halt.times, math.inf), *((*each, each[-1]) for each in halt.columns()[1:]))
        run = _s_curve(start, top_speed, *most) if halt.positions[-1] < -_OVERSHOOT else halt
        return run._replace(positions=(*run.positions[:-1], 0.0))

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

    def columns(self) -> list[Column]:
        """Return its four columns, or five with jerks."""
        return [column for column in self if column is not None]

    def state_at(self, t: float) -> tuple[float, float, float]:
        """Return the position, the speed and the acceleration at the time `t`, which is 0 or more."""
        times, positions, speeds, accelerations, jerks = self
        piece = bisect.bisect_right(times, t) - 1
        t, speed, acceleration = t - times[piece], speeds[piece], accelerations[piece]
        if jerks is not None:
            return _after(t, positions[piece], speed, acceleration, jerks[piece])
        return positions[piece] + (speed + 0.5 * acceleration * t) * t, speed + acceleration * t, acceleration

    def states(self, times: Array) -> Array:
        """Return the position, the speed, the acceleration and the jerk at each of many times."""
        pieces = np.searchsorted(self.times, times, "right") - 1
        starts, *state = (np.take(column, pieces) for column in self.columns())
        state += [np.zeros(len(times))] * (self.jerks is None)
        return np.array([*_after(times - starts, *state), state[-1]])

    def sample(self, times: Array) -> Array:
        """Return the position at each of many times."""
        if self.jerks is not None:
            return np.asarray(self.states(times)[0])
        pieces = np.searchsorted(self.times, times, "right") - 1
        starts, positions, speeds, accelerations = (np.take(column, pieces) for column in self[:4])
        t = times - starts
        return np.asarray(positions + (speeds + 0.5 * accelerations * t) * t)

    def slowed(self, factor: float) -> SpeedProfile:
        """Return the same motion, taking this many times as long."""
        rates = (np.divide(column, factor**n) for n, column in enumerate(self.columns()[1:]))
        return SpeedProfile(np.multiply(self.times, factor), *rates)

    def time_at(self, position: float) -> float:
        """Return when it reaches `position`, or its duration if it never does.

        It must have no jerks, and not go backward.
        """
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


def _after(t: Any, position: Any, speed: Any, acceleration: Any, jerk: Any) -> tuple[Any, Any, Any]:
    """Return the position, the speed and the acceleration after `t` seconds of constant jerk."""
    gain = jerk * t
    return (
        position + (speed + (acceleration / 2 + gain / 6) * t) * t,
        speed + (acceleration + gain / 2) * t,
        acceleration + gain,
    )


def _s_curve(
    start: tuple[float, float, float], top_speed: float, acceleration: float, jerk: float
) -> SpeedProfile:
    """Have ruckig bring an axis to rest at 0, or with no `top_speed` as soon as it can.

    Its own trajectories cannot be pickled or sampled in bulk, so their phases are copied out.
    """
    import ruckig

    wanted, found = ruckig.InputParameter(1), ruckig.Trajectory(1)
    wanted.current_position, wanted.current_velocity, wanted.current_acceleration = (
        [value] for value in start
    )
    wanted.max_velocity, wanted.max_acceleration, wanted.max_jerk = [top_speed], [acceleration], [jerk]
    wanted.target_position = [0.0]
    if not top_speed:
        wanted.control_interface = ruckig.ControlInterface.Velocity
    ruckig.Ruckig(1).calculate(wanted, found)
    phases, time, state, pieces = found.profiles[0][0], 0.0, start, []
    for seconds, rate in zip((*phases.brake.t, *phases.t), (*phases.brake.j, *phases.j), strict=True):
        if seconds > 0.0:
            pieces.append((time, *state, rate))
            time, state = time + seconds, _after(seconds, *state, rate)
    return SpeedProfile(*zip(*pieces, (time, state[0], 0.0, 0.0, 0.0), strict=True))


def braking_speed(distance: float, acceleration: float) -> float:
    """Return the highest speed from which `acceleration` can stop something within `distance`."""
    return math.sqrt(2.0 * acceleration * distance)


def move_toward(value: float, goal: float, most: float) -> float:
    """Return `value` moved toward `goal`, by at most `most`."""
    if goal > value + most:
        return value + most
    return value - most if goal < value - most else goal
