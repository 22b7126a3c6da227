"""A platform's stops, the order in which it serves them, and the state machine that takes it round."""

from __future__ import annotations

import copy
import math
import re
from collections.abc import Iterable, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np

from bulletmovers.core import checks, records
from bulletmovers.core import pose as pm
from bulletmovers.core.cframe import CFrame, as_pose, from_pose
from bulletmovers.core.checks import Array, VectorLike
from bulletmovers.core.pose import Pose, Quat, Twist, Vec
from bulletmovers.core.records import Fields
from bulletmovers.core.state import Stateful
from bulletmovers.motion.primitives import Leg, checked_leg
from bulletmovers.motion.profile import TINY, Limits
from bulletmovers.movers.handles import Handle

if TYPE_CHECKING:
    from bulletmovers.movers.platform import MovingPlatform

_AT_STOP = 1e-6  # m and rad
StopsLike: TypeAlias = Iterable[CFrame | VectorLike] | Mapping[str, CFrame | VectorLike]


class Stop(NamedTuple):
    point: Vec
    orientation: Quat | None  # None keeps the one that the platform has

    def pose_for(self, present: Pose) -> Pose:
        return self.point, self.orientation or present[1]


def stops_of(name: str, stops: StopsLike) -> tuple[Stop, ...]:
    """Check the argument `stops`, and return them in order."""
    named: Iterable[tuple[Any, Any]]
    if isinstance(stops, Mapping):
        named = sorted(stops.items(), key=lambda item: _number_in(item[0]))
    else:
        named = enumerate(checks.items(name, stops))
    result = tuple(
        Stop(*as_pose(stop))
        if isinstance(stop, CFrame)
        else Stop(checks.vector(f"{name}[{key!r}]", stop), None)
        for key, stop in named
    )
    if not result:
        raise ValueError(f"{name} is empty")
    return result


def _number_in(name: object) -> int:
    digits = re.search(r"\d+", str(name))
    return int(digits.group()) if digits else 1


def as_given(stops: tuple[Stop, ...]) -> list[CFrame | Array]:
    """Return stops as the user gave them: CFrames or points."""
    return [np.array(point) if turn is None else from_pose((point, turn)) for point, turn in stops]


class Itinerary(Stateful):
    """Where a platform goes next."""

    def __init__(self, stops: tuple[Stop, ...], mode: str, start: Pose) -> None:
        self._stops, self._mode = stops, mode
        self.calls: tuple[int, ...] = () if mode == "call" else (0,)
        """The stops to go to, the present goal first."""
        self.retreating = False
        """Whether it is going back to where this trip began."""
        self._origin = start
        self._origin_index: int | None = None
        self._direction = 1

    def fields(self) -> Fields:
        index = partial(checks.integer, most=len(self._stops) - 1)
        return {
            "calls": (self, "calls", records.each(index)),
            "last_stop": (self, "_origin_index", checks.optional(index)),
            "last_rest": (self, "_origin", records.pose),
            "direction": (self, "_direction", partial(checks.choice, choices=(1, -1))),
            "retreating": (self, "retreating", checks.flag),
        }

    def route(self) -> list[Vec]:
        """Return the points of its stops in order, after its start if it has not yet been to one."""
        points = [stop.point for stop in self._stops]
        approach = [self._origin[0]] if self._origin_index is None else []
        return approach + points + (points[:1] if self._mode == "loop" else [])

    def call(self, index: int) -> None:
        self.calls += (index,)

    def goal(self, present: Pose) -> Pose:
        return self._origin if self.retreating else self._stops[self.calls[0]].pose_for(present)

    def arrive(self, pose: Pose) -> int | None:
        """Note that the goal is reached. Returns its stop's index, or None if it was no stop."""
        self._origin = pose
        if self.retreating:
            self.retreating = False
            if self._mode in ("once", "call"):
                self.calls = self.calls[1:]
        else:
            self._origin_index = self.calls[0]
            self.calls = self.calls[1:] + self._after(self.calls[0])
        return self._origin_index

    def stop_at(self, pose: Pose) -> int | None:
        """Return the stop that is at this pose. Of several, it is the last reached, or else the first."""
        last: tuple[int, ...] = () if self._origin_index is None else (self._origin_index,)
        for index in (*last, *range(len(self._stops))):
            if from_pose(pose).is_close(from_pose(self._stops[index].pose_for(pose)), _AT_STOP):
                return index
        return None

    def _after(self, index: int) -> tuple[int, ...]:
        """Return the stop that the mode goes on to from this one, if there is one."""
        if len(self._stops) == 1 or self._mode == "call":
            return ()
        if not 0 <= index + self._direction < len(self._stops):
            if self._mode != "ping_pong":
                return (0,) if self._mode == "loop" else ()
            self._direction = -self._direction
        return (index + self._direction,)


def top_turn_speed(platform: MovingPlatform) -> float:
    """Return a platform's limit in rad/s. It is infinite for a classic one that was given none."""
    return platform.turn_speed or (math.inf if platform.max_acceleration is None else 1.0)


class PlatformState(Stateful):
    """A platform's state machine. It dwells, travels a leg, arrives, and picks the next stop.

    It moves the deck only through a Handle, so a forecast can run a copy of it ahead. It only reads the
    options of its platform, which are its `settings`.
    """

    def __init__(self, itinerary: Itinerary, settings: MovingPlatform) -> None:
        self.itinerary, self.settings = itinerary, settings
        self._leg: Leg | None = None  # the motion that is under way
        self._old_goal: Pose | None = None  # toward which it is still braking, after it was diverted
        self._replan = False
        self.rested: float | None = None
        """The seconds for which it has dwelt at a stop, or None when it may leave."""
        self.paused = False
        self.reached: int | None = None
        """The stop on which the last `run` landed, if any."""

    def copy(self) -> PlatformState:
        twin: PlatformState = copy.copy(self)
        twin.itinerary = copy.copy(self.itinerary)
        return twin

    def fields(self) -> Fields:
        return self.itinerary.fields() | {
            "paused": (self, "paused", checks.flag),
            "dwelt": (self, "rested", checks.optional(checks.non_negative)),
            "leg": (self, "_leg", checks.optional(checked_leg)),
            "new_orders": (self, "_replan", checks.flag),
            "braking_toward": (self, "_old_goal", checks.optional(records.pose)),
        }

    def change(self, *, paused: bool) -> None:
        """Have it plan again, after an order or a change of an option."""
        self.paused, self._replan = paused, True

    @property
    def is_under_way(self) -> bool:
        return self._leg is not None

    def divert(self, index: int) -> None:
        """Drop the calls, and make for this stop."""
        self.itinerary.calls, self.itinerary.retreating = (index,), False
        self._old_goal = None if self._leg is None else self._leg.goal
        self._replan, self.rested = True, None

    def halt(self) -> None:
        """Stop at once, whatever the acceleration limit."""
        self._leg = self._old_goal = None

    def is_halted(self, handle: Handle) -> bool:
        return self.paused and self._twist(handle) == pm.NO_TWIST

    def run(self, handle: Handle, dt: float, ticks: int = 1) -> int:
        """Play up to `ticks` ticks, as far as the next event. Returns how many, or 0 if it is idle."""
        self.reached = None
        if self.paused and self.is_halted(handle):
            self.halt()
            return 0
        if self.rested is not None:
            return self._dwell(self.rested, dt, ticks)
        if not self.itinerary.calls:
            return 0
        if self.settings.max_acceleration is None:
            return self._move_at_constant_speed(handle, dt, ticks)
        return self._move_along_leg(handle, self.settings.max_acceleration, dt, ticks)

    def _dwell(self, rested: float, dt: float, ticks: int) -> int:
        left = max(1, math.ceil((self.settings.dwell - TINY - rested) / dt))  # a dwell of 0 rests for a tick
        self.rested = rested + ticks * dt if ticks < left else None
        return min(ticks, left)

    def _move_along_leg(self, handle: Handle, acceleration: float, dt: float, ticks: int) -> int:
        if self._leg is None or self._replan or handle.was_moved():
            (self._leg, self._old_goal), self._replan = self._plan(handle, acceleration), False
            handle.restart()
        end = (self._leg.duration if self._old_goal is None else self._leg.rests_from) - TINY
        if ticks > 1 and end < math.inf:
            ticks = min(ticks, max(1, math.ceil((end - handle.elapsed()) / dt)))
        if handle.advance(ticks * dt) < end:
            handle.play(self._leg, end)
        elif self._old_goal is not None:
            handle.command(self._leg.pose_at(self._leg.rests_from))
            self.halt()
        else:
            handle.command(self._leg.goal)
            self._arrive(handle)
        return ticks

    def _plan(self, handle: Handle, acceleration: float) -> tuple[Leg, Pose | None]:
        """Plan a leg from where the deck is now, and at the speed that it has.

        Also returns the old goal, if the leg only brakes toward that.
        """
        # If the limit was lowered too late to stop within it, braking harder is gentler than a jump in speed.
        braking = acceleration if handle.was_moved() else math.inf
        gain = pm.NO_TWIST if self._leg is None else self._leg.gain_at(handle.elapsed())
        start, twist = handle.pose(), self._twist(handle)
        if self._old_goal is not None and twist != pm.NO_TWIST:
            halting = self._leg_from(start, twist, gain, self._old_goal, braking)
            if not halting.leads_to(self.itinerary.goal(start)):
                return halting, self._old_goal
        return self._leg_from(start, twist, gain, None, braking), None

    def _leg_from(self, start: Pose, twist: Twist, gain: Twist, old_goal: Pose | None, braking: float) -> Leg:
        settings = self.settings
        assert settings.max_acceleration is not None
        speeds = (0.0, 0.0) if self.paused or old_goal else (settings.speed, top_turn_speed(settings))
        limits = Limits(*speeds, settings.max_acceleration, settings.max_jerk)
        return Leg(start, old_goal or self.itinerary.goal(start), limits, twist, braking, gain)

    def _twist(self, handle: Handle) -> pm.Twist:
        if self._leg is None or self.settings.max_acceleration is None or handle.was_teleported():
            return pm.NO_TWIST
        return self._leg.twist_at(handle.elapsed())

    def _move_at_constant_speed(self, handle: Handle, dt: float, ticks: int) -> int:
        """Move the classic platform. The tick of its snap depends on rounding, so every tick is played."""
        self.halt()
        position, orientation = pose = handle.pose()
        goal, reach = self.itinerary.goal(pose), self.settings.speed * dt
        near, sweep = max(reach, self.settings.reach_threshold), top_turn_speed(self.settings) * dt
        in_step = sweep < math.inf and goal[1] != orientation  # whether it turns in step with its travel
        for played in range(1, ticks + 1):
            distance = math.dist(position, goal[0])
            angle = math.hypot(*pm.turn_between(orientation, goal[1])) if in_step else 0.0
            if distance <= near and angle <= sweep:
                # As a move, the snap would be a burst of speed. Riders keep theirs, as on any sudden stop.
                handle.teleport(goal, keep_momentum=True)
                self._arrive(handle)
                return played
            share = reach / distance if distance else 1.0
            if angle:
                orientation = pm.slerp(orientation, goal[1], share := min(share, sweep / angle))
            position = pm.add_scaled(position, pm.sub(goal[0], position), share)
        if not in_step and goal[1] != orientation:
            orientation = pm.slerp(orientation, goal[1], 1.0 - (1.0 - min(1.0, reach)) ** ticks)
        handle.command((position, orientation))
        return ticks

    def _arrive(self, handle: Handle) -> None:
        self._leg = None
        if self.settings.dwell or self.settings.max_acceleration is not None:
            self.rested = 0.0
        self.reached = self.itinerary.arrive(handle.pose())
