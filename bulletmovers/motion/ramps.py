"""Ramps: a point that moves by one constant acceleration after another, and how to plan them."""

import bisect
import math
from collections.abc import Iterable
from typing import TypeAlias

import numpy as np

from bulletmovers.core import pose as pm
from bulletmovers.core.checks import Array
from bulletmovers.core.pose import Vec
from bulletmovers.motion.corners import Corner
from bulletmovers.motion.profile import TINY, SpeedProfile, braking_speed

Phase: TypeAlias = tuple[float, Vec]
"""A duration and an acceleration."""

_HALVINGS = 36


class Ramps:
    """Immutable. After the last phase it keeps its velocity, or rests if that is next to nothing."""

    __slots__ = ("_pieces", "_starts", "duration")

    def __init__(self, position: Vec, velocity: Vec, phases: Iterable[Phase]) -> None:
        self._starts, self._pieces, self.duration = [], [], 0.0
        for seconds, acceleration in phases:
            if seconds == math.inf:  # it waits, with a speed of 0
                break
            if seconds > 0.0:
                self._starts.append(self.duration)
                self._pieces.append((position, velocity, acceleration))
                position, velocity = _after(position, velocity, acceleration, seconds)
                self.duration += seconds
        else:
            seconds = 0.0
        self._starts.append(self.duration)
        self._pieces.append((position, velocity if math.hypot(*velocity) > 1e-7 else pm.ZERO, pm.ZERO))
        self.duration += seconds

    def velocity_at(self, t: float) -> Vec:
        index = bisect.bisect_right(self._starts, t) - 1
        return pm.add_scaled(*self._pieces[index][1:], t - self._starts[index])

    def position_at(self, t: float) -> Vec:
        index = bisect.bisect_right(self._starts, t) - 1
        ((x, y, z), (vx, vy, vz), (ax, ay, az)), t = self._pieces[index], t - self._starts[index]
        return x + (vx + 0.5 * ax * t) * t, y + (vy + 0.5 * ay * t) * t, z + (vz + 0.5 * az * t) * t

    def sample(self, times: Array) -> Array:
        """Its positions, as columns. The times must ascend."""
        result, firsts = np.empty((3, len(times))), times.searchsorted(self._starts).tolist()
        for first, end, start, piece in zip(
            firsts, [*firsts[1:], len(times)], self._starts, self._pieces, strict=True
        ):
            if first < end:
                t, (position, velocity, acceleration) = times[first:end] - start, np.reshape(piece, (3, 3, 1))
                result[:, first:end] = position + (velocity + 0.5 * acceleration * t) * t
        return result


def braking(velocity: Vec, limit: float) -> list[Phase]:
    return [(math.hypot(*velocity) / limit, pm.scale(pm.unit(velocity), -limit))]


class Approach:
    """The quickest way to where the turn for `corner` must begin; or to rest at `goal`."""

    def __init__(
        self, position: Vec, velocity: Vec, goal: Vec, corner: Corner, speed: float, limit: float
    ) -> None:
        self._corner, self._limit = corner, limit
        self._end_room = min(corner.turning, corner.beyond)
        self.phases: list[Phase] = []
        self._aligned_at = self._swing = 0.0  # s, and the most that it travels in them
        if not self._is_aligned(pm.sub(goal, position), velocity):
            self.phases.append(self._aligning(pm.sub(goal, position), velocity, speed))
            self._aligned_at = self.phases[0][0]
            self._swing = self._aligned_at * math.hypot(*velocity)
            position, velocity = _after(position, velocity, self.phases[0][1], self._aligned_at)
        self.offset = pm.sub(goal, position)
        """From where it is in line with the goal."""
        self._distance = distance = math.hypot(*self.offset)
        way = pm.unit(self.offset) if distance > TINY else pm.unit(velocity)
        self._profile = SpeedProfile(self._room(distance), math.hypot(*velocity), speed, limit)
        end = self._profile.time_at(self._end_room)
        self.phases += [(seconds, pm.scale(way, rate)) for seconds, rate in self._profile.phases(end)]
        if corner.cut and end < math.inf and (last := self._profile.speed(end)) > TINY:
            # Slower than the corner allows, it needs less room to turn, and so keeps to its legs.
            cut = corner.cut * last * last / (2.0 * limit * corner.turning)
            self.phases.append((max(0.0, min(distance, corner.cut) - cut) / last, pm.ZERO))

    def time_within(self, distance: float) -> float:
        """When it first comes that near to its goal, at the earliest."""
        if self._distance - self._swing <= distance:
            return 0.0
        return self._aligned_at + self._profile.time_at(self._room(distance))

    def _room(self, distance: float) -> float:
        """In which it must be able to stop, at this distance from the goal."""
        return self._end_room + max(0.0, distance - self._corner.cut)

    def _is_aligned(self, offset: Vec, velocity: Vec) -> bool:
        """Whether it heads for the goal, slowly enough."""
        speed = math.hypot(*velocity)
        fastest = braking_speed(self._room(math.hypot(*offset)) + TINY * 1e-3, self._limit)
        return speed <= fastest and math.dist(velocity, pm.scale(pm.unit(offset), speed)) < TINY

    def _aligning(self, offset: Vec, velocity: Vec, top_speed: float) -> Phase:
        """One acceleration that leaves it aligned. At a corner it rounds that, from leg to leg.

        A phase of T seconds ends heading for the goal if its last velocity lies along offset - velocity·T/2.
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


def _after(position: Vec, velocity: Vec, acceleration: Vec, t: float) -> tuple[Vec, Vec]:
    mean = pm.add_scaled(velocity, acceleration, 0.5 * t)
    return pm.add_scaled(position, mean, t), pm.add_scaled(velocity, acceleration, t)
