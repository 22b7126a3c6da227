"""Glide: the motion of a level path follower within an acceleration limit."""

from __future__ import annotations

import math

from bulletmovers.core import pose as pm
from bulletmovers.core.checks import Array
from bulletmovers.core.pose import Pose, Vec
from bulletmovers.motion.corners import STOP, Corner
from bulletmovers.motion.profile import Limits, braking_speed
from bulletmovers.motion.protocol import columns_of
from bulletmovers.motion.ramps import Approach, Ramps, braking
from bulletmovers.motion.stride import heading_error, levelled, slant_distance

Rates = tuple[Vec, float]
"""A velocity and a yaw rate."""
AT_REST: Rates = (pm.ZERO, 0.0)


class Glide:
    """Toward one step, or to rest, while it turns to face its way. Immutable."""

    __slots__ = ("_approach", "_level", "_travel", "_turn", "_yaw", "duration", "settled")

    def __init__(
        self,
        start: Pose,
        rates: Rates,
        limits: Limits,
        goal: Vec | None,
        corner: Corner = STOP,
        face: Vec | None = None,
    ) -> None:
        """With no `goal` it brakes, and turns toward the point `face`, if there is one."""
        (position, orientation), (velocity, yaw_rate), limit = start, rates, limits.acceleration
        self._approach = (
            None if goal is None else Approach(position, velocity, goal, corner, limits.speed, limit)
        )
        phases = braking(velocity, limit) if self._approach is None else self._approach.phases
        self._travel = Ramps(position, velocity, phases)
        self.duration = self._travel.duration
        """Until the turn for the next step begins, or until it stands still."""
        if self._approach is not None:
            ahead = self._approach.offset
        else:
            ahead = pm.ZERO if face is None else pm.sub(face, self._travel.position_at(self.duration))
        self._yaw, self._level = pm.yaw_of(orientation), levelled(orientation)
        self._turn = _turning(yaw_rate, heading_error(self._yaw, ahead), ahead, limits)
        self.settled = max(self.duration, self._turn.duration)
        """When it has also finished turning."""

    def pose_at(self, t: float) -> Pose:
        turn = self._turn.position_at(t)[0]
        return self._travel.position_at(t), pm.from_yaw(self._yaw + turn) if turn else self._level

    def sample(self, times: Array) -> Array:
        return columns_of(self._travel.sample(times), pm.UP, self._turn.sample(times)[0], self._level)

    def rates_at(self, t: float) -> Rates:
        return self._travel.velocity_at(t), self._turn.velocity_at(t)[0]

    def time_within(self, distance: float, in_3d: bool) -> float:
        """When it first comes that near to its goal, at the earliest: horizontally, or in 3D."""
        if self._approach is None:
            return math.inf
        left = distance if in_3d else slant_distance(self._approach.offset, distance)
        return min(self.duration, self._approach.time_within(left))


def _turning(rate: float, error: float, ahead: Vec, limits: Limits) -> Ramps:
    """The yaw that it gains, as the X of a point."""
    spin, limit = (rate, 0.0, 0.0), limits.acceleration
    if not limits.turn_speed or math.hypot(ahead[0], ahead[1]) < 1e-6:
        return Ramps(pm.ZERO, spin, braking(spin, limit))
    return Ramps(
        pm.ZERO, spin, Approach(pm.ZERO, spin, (error, 0.0, 0.0), STOP, limits.turn_speed, limit).phases
    )


def redirected(velocity: Vec, old: Vec, new: Vec, room: float, limit: float) -> Vec:
    """The velocity of a mover that someone has moved, so that its goal lies at `new` and not at `old`.

    Of its speed toward the goal it keeps what still leads there, and can be braked within `room`. What it had
    across that line belongs to a corner that it is taking, and stays.
    """
    old, new = pm.unit(old), pm.unit(new)
    along = pm.dot(velocity, old)
    kept = min(along * max(0.0, pm.dot(old, new)), braking_speed(room, limit))
    return pm.add_scaled(pm.add_scaled(velocity, old, -along), new, kept)
