"""The motions of a level body that is steered from one waypoint to the next, and faces where it goes.

A `SteadyMove` has no acceleration limit. A `LimitedMove` keeps within one, and so must slow for each
`Corner`.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import TypeAlias

import numpy as np
from msgspec import Struct
from msgspec.structs import astuple

from bulletmovers.core import pose as pm
from bulletmovers.core.checks import Array
from bulletmovers.core.pose import Pose, Vec
from bulletmovers.core.stored import Number, Size, Unbounded
from bulletmovers.kinematics.motion import along_line, pose_columns
from bulletmovers.movers.profile import TINY, Limits, SpeedProfile, braking_speed, move_toward

_STRAIGHT = 1e-9  # the sine of half a corner's angle, below which it is no corner

Phase: TypeAlias = tuple[float, Vec]
"""A duration (s), and the acceleration during it."""

_HALVINGS = 36

Rates: TypeAlias = tuple[Vec, Number]
"""A velocity (m/s) and a yaw rate (rad/s)."""
AT_REST: Rates = (pm.ZERO, 0.0)


class Corner(Struct, frozen=True):
    """How fast one point of a polyline may be passed.

    All three fields are in metres. A speed v is given as the distance v²/2a that it takes to stop, so that
    one plan serves for any acceleration limit a.
    """

    cut: Unbounded
    """How far before the point the turn begins."""
    turning: Unbounded
    """The highest speed at which the turn can be made."""
    beyond: Unbounded
    """The highest speed, at the point itself, from which the rest of the path can be driven."""

    def stopping_room(self, distance: float) -> float:
        """Return the highest speed, as a stopping distance, at `distance` before the point."""
        return min(self.turning + max(0.0, distance - self.cut), self.beyond + distance)


STOP = Corner(0.0, 0.0, 0.0)


def plan_corners(start: Vec, points: Sequence[Vec], rounding: float) -> tuple[Corner, ...]:
    """Return a Corner for each point. No turn begins more than `rounding` (m) before its point."""
    legs = [pm.sub(b, a) for a, b in pairwise([start, *points])]
    plan = [STOP]
    after = pm.ZERO  # the next leg that has a length
    for index in reversed(range(len(legs))):
        if any(legs[index]) or not index:
            corner = _corner(legs[index], after, plan[-1], rounding) if any(after) else plan[-1]
            plan += [corner] * (len(legs) - index - len(plan) + 1)  # a repeated point is the same corner
            after = legs[index]
    return tuple(plan[:0:-1])


def _corner(before: Vec, after: Vec, following: Corner, rounding: float) -> Corner:
    sine = 0.5 * math.dist(pm.unit(before), pm.unit(after)) if any(before) else 0.0
    cut, turning = 0.0, math.inf
    if sine > _STRAIGHT:
        # The velocity changes by 2v·sine while it covers 2·cut, so v² = a·cut / sine.
        cut = min(rounding, 0.5 * math.hypot(*before), 0.5 * math.hypot(*after))
        turning = 0.5 * cut / sine
    return Corner(cut, turning, following.stopping_room(math.hypot(*after) - cut))


class SteadyMove(Struct, dict=True, eq=False, tag_field="kind", tag="steady"):
    """A straight move to `goal` at a constant speed. The body is level, and turns to face the goal."""

    start: Pose
    goal: Vec
    speed: Size
    turn_speed: Size

    def __post_init__(self) -> None:
        self._offset = pm.sub(self.goal, self.start[0])
        self._length = math.hypot(*self._offset)
        self._yaw, self._level = pm.yaw_of(self.start[1]), levelled(self.start[1])
        self._error = heading_error(self._yaw, self._offset)
        self.duration = self.time_within(0.0, True)

    def _pose_at(self, t: float) -> Pose:
        turn = move_toward(0.0, self._error, self.turn_speed * t)
        orientation = pm.from_yaw(self._yaw + turn) if turn else self._level
        if self._length <= self.speed * t + TINY:
            return self.goal, orientation
        return pm.add_scaled(self.start[0], self._offset, self.speed * t / self._length), orientation

    def _sample(self, times: Array) -> Array:
        shares = np.minimum(1.0, self.speed * times / max(self._length, TINY))
        turns = np.clip(self._error, -self.turn_speed * times, self.turn_speed * times)
        return pose_columns(along_line(self.start[0], self._offset, shares), pm.UP, turns, self._level)

    def rates_at(self, t: float) -> tuple[Vec, float]:
        """Return its velocity, and a yaw rate of 0, because its turning starts and stops at once."""
        return pm.scale(pm.unit(self._offset), self.speed), 0.0

    def time_within(self, distance: float, in_3d: bool) -> float:
        """Return when it comes within `distance` of its goal, measured in 3D or else horizontally."""
        left = distance if in_3d else slant_distance(self._offset, distance)
        return (self._length - left) / self.speed if self.speed else math.inf


def slant_distance(offset: Vec, flat: float) -> float:
    """Return the distance along `offset` that covers the horizontal distance `flat`."""
    run = math.hypot(offset[0], offset[1])
    return flat * math.hypot(*offset) / run if run else math.inf


def heading_error(yaw: float, offset: Vec) -> float:
    """Return the short turn (rad) from `yaw` to face along `offset`, or 0 if that is vertical."""
    dx, dy, _ = offset
    error = pm.wrap(math.atan2(dy, dx) - yaw) if math.hypot(dx, dy) > TINY else 0.0
    return error if abs(error) >= TINY else 0.0


def levelled(orientation: pm.Quat) -> pm.Quat:
    """Return an orientation with only its yaw. A level one is returned unchanged, so that a body can rest."""
    return orientation if orientation[0] == orientation[1] == 0.0 else pm.from_yaw(pm.yaw_of(orientation))


def braking(velocity: Vec, limit: float) -> list[Phase]:
    """Return the phase that stops a body, at the acceleration `limit`."""
    return [(math.hypot(*velocity) / limit, pm.scale(pm.unit(velocity), -limit))]


class Approach:
    """The quickest phases that take a point to where its turn for `corner` must begin.

    It first lines up with `goal`, if it is not heading there, and then goes straight. If the corner is
    `STOP`, it comes to rest at the goal.
    """

    def __init__(
        self, position: Vec, velocity: Vec, goal: Vec, corner: Corner, speed: float, limit: float
    ) -> None:
        self._corner, self._limit = corner, limit
        self._end_room = min(corner.turning, corner.beyond)
        self.phases: list[Phase] = []
        self._aligned_at = self._swing = 0.0  # s, and the most that it travels in them
        if not self._is_aligned(pm.sub(goal, position), velocity):
            seconds, acceleration = phase = self._aligning(pm.sub(goal, position), velocity, speed)
            self.phases.append(phase)
            self._aligned_at, self._swing = seconds, seconds * math.hypot(*velocity)
            position = pm.add_scaled(position, pm.add_scaled(velocity, acceleration, 0.5 * seconds), seconds)
            velocity = pm.add_scaled(velocity, acceleration, seconds)
        self.offset = pm.sub(goal, position)
        """The vector to the goal from the place where it has lined up."""
        self._distance = distance = math.hypot(*self.offset)
        way = pm.unit(self.offset) if distance > TINY else pm.unit(velocity)
        self._profile = SpeedProfile.fastest(self._room(distance), math.hypot(*velocity), speed, limit)
        end = self._profile.time_at(-self._end_room)
        self.phases += [(seconds, pm.scale(way, rate)) for seconds, rate in self._profile.phases(end)]
        if corner.cut and end < math.inf and (last := self._profile.state_at(end)[1]) > TINY:
            # Slower than the corner allows, it needs less room to turn, and so keeps to its legs.
            cut = corner.cut * last * last / (2.0 * limit * corner.turning)
            self.phases.append((max(0.0, min(distance, corner.cut) - cut) / last, pm.ZERO))

    def time_within(self, distance: float) -> float:
        """Return a time before which it is not within `distance` of its goal."""
        if self._distance - self._swing <= distance:
            return 0.0
        return self._aligned_at + self._profile.time_at(-self._room(distance))

    def _room(self, distance: float) -> float:
        """Return the distance within which it must be able to stop, when it is this far from the goal."""
        return self._end_room + max(0.0, distance - self._corner.cut)

    def _is_aligned(self, offset: Vec, velocity: Vec) -> bool:
        """Return whether it is heading for the goal, and slowly enough for the corner there."""
        speed = math.hypot(*velocity)
        fastest = braking_speed(self._room(math.hypot(*offset)) + TINY * 1e-3, self._limit)
        return speed <= fastest and math.dist(velocity, pm.scale(pm.unit(offset), speed)) < TINY

    def _aligning(self, offset: Vec, velocity: Vec, top_speed: float) -> Phase:
        """Return the one phase that lines it up with the goal. At a corner, this rounds the corner.

        A phase of T seconds ends heading for the goal if its last velocity lies along offset - velocity·T/2.
        The shortest such phase within the limit is found by bisection.
        """
        limit, speed = self._limit, math.hypot(*velocity)

        def change(seconds: float) -> Vec:
            ahead = pm.add_scaled(offset, velocity, -0.5 * seconds)
            distance, lost = math.hypot(*ahead), 0.5 * limit * seconds
            room = max(0.0, self._end_room + distance - self._corner.cut)
            can_stop = max(
                braking_speed(self._end_room, limit), math.sqrt(lost * lost + 2.0 * limit * room) - lost
            )
            return pm.sub(
                pm.scale(pm.unit(ahead), min(speed, top_speed, can_stop, 2.0 * distance / seconds)), velocity
            )

        short, enough = 0.0, 2.0 * speed / limit  # which is time to reverse
        for _ in range(_HALVINGS):
            middle = 0.5 * (short + enough)
            short, enough = (
                (short, middle) if math.hypot(*change(middle)) <= limit * middle else (middle, enough)
            )
        return enough, pm.scale(change(enough), 1.0 / enough)


def _profiles(position: Vec, velocity: Vec, phases: Sequence[Phase]) -> list[SpeedProfile]:
    """Return a profile for each of X, Y and Z."""
    return [
        SpeedProfile.from_phases(position[i], velocity[i], [(seconds, rate[i]) for seconds, rate in phases])
        for i in range(3)
    ]


class LimitedMove(Struct, dict=True, eq=False, tag_field="kind", tag="limited"):
    """A move toward one step of a path, or to rest, within an acceleration limit.

    The body is level, and turns to face its way meanwhile.
    """

    start: Pose
    rates: Rates
    limits: Limits
    goal: Vec | None
    """With none, it brakes."""
    corner: Corner
    face: Vec | None
    """A point to turn toward while it brakes."""

    def __post_init__(self) -> None:
        start, rates, limits, goal, corner, face = astuple(self)
        (position, orientation), (velocity, yaw_rate), limit = start, rates, limits.acceleration
        self._approach = (
            None if goal is None else Approach(position, velocity, goal, corner, limits.speed, limit)
        )
        phases = braking(velocity, limit) if self._approach is None else self._approach.phases
        self._travel = _profiles(position, velocity, phases)
        self.duration = self._travel[0].duration
        """The time until the turn for the next step begins, or until it stands still."""
        if self._approach is not None:
            ahead = self._approach.offset
        else:
            ahead = pm.ZERO if face is None else pm.sub(face, self._position_at(self.duration))
        self._yaw, self._level = pm.yaw_of(orientation), levelled(orientation)
        self._turn = _turning(yaw_rate, heading_error(self._yaw, ahead), ahead, limits)
        self.settled = max(self.duration, self._turn.duration)
        """The time at which it has finished turning as well."""

    def _pose_at(self, t: float) -> Pose:
        turn = self._turn.state_at(t)[0]
        return self._position_at(t), pm.from_yaw(self._yaw + turn) if turn else self._level

    def _position_at(self, t: float) -> Vec:
        x, y, z = self._travel
        return x.state_at(t)[0], y.state_at(t)[0], z.state_at(t)[0]

    def _sample(self, times: Array) -> Array:
        positions = np.array([axis.sample(times) for axis in self._travel])
        return pose_columns(positions, pm.UP, self._turn.sample(times), self._level)

    def rates_at(self, t: float) -> Rates:
        """Return its velocity and its yaw rate at the time `t`."""
        x, y, z = (axis.state_at(t)[1] for axis in self._travel)
        return (x, y, z), self._turn.state_at(t)[1]

    def time_within(self, distance: float, in_3d: bool) -> float:
        """Return a time before which it is not within `distance` of its goal, in 3D or else horizontally."""
        if self._approach is None:
            return math.inf
        left = distance if in_3d else slant_distance(self._approach.offset, distance)
        return min(self.duration, self._approach.time_within(left))


def _turning(rate: float, error: float, ahead: Vec, limits: Limits) -> SpeedProfile:
    """Return the yaw that a mover gains in facing `ahead`. It is planned as the travel of a point along X."""
    spin, limit = (rate, 0.0, 0.0), limits.acceleration
    if not limits.turn_speed or math.hypot(ahead[0], ahead[1]) < 1e-6:
        phases = braking(spin, limit)
    else:
        phases = Approach(pm.ZERO, spin, (error, 0.0, 0.0), STOP, limits.turn_speed, limit).phases
    return SpeedProfile.from_phases(0.0, rate, [(seconds, along[0]) for seconds, along in phases])


def redirected(velocity: Vec, old: Vec, new: Vec, room: float, limit: float) -> Vec:
    """Return the velocity of a mover that was displaced, so that its goal lies along `new` and not `old`.

    Of its speed toward the goal, it keeps the part that still leads there and that can be braked within
    `room`. Its velocity across that line belongs to a corner that it is taking, and stays.
    """
    old, new = pm.unit(old), pm.unit(new)
    along = pm.dot(velocity, old)
    kept = min(along * max(0.0, pm.dot(old, new)), braking_speed(room, limit))
    return pm.add_scaled(pm.add_scaled(velocity, old, -along), new, kept)
