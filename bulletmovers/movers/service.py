"""Service: a platform's state machine. It dwells, travels a leg, arrives, and picks the next stop."""

from __future__ import annotations

import copy
import math
from typing import NamedTuple

from bulletmovers.core import pose as pm
from bulletmovers.core.state import Stateful
from bulletmovers.motion.primitives import Leg
from bulletmovers.motion.profile import TINY, Limits
from bulletmovers.movers.handles import Handle
from bulletmovers.movers.stops import Itinerary


class Settings(NamedTuple):
    """The platform's options of these names."""

    speed: float
    max_acceleration: float | None
    turn_speed: float
    dwell: float
    reach_threshold: float


class Service(Stateful):
    __slots__ = ("_leg", "_replan", "_settings", "itinerary", "paused", "reached", "rested")
    _PARTS = ("itinerary",)

    def __init__(self, itinerary: Itinerary, settings: Settings) -> None:
        self.itinerary, self._settings = itinerary, settings
        self._leg: Leg | None = None  # the motion that is under way
        self._replan = False
        self.rested: float | None = None
        """s for which it has dwelt at a stop; None when it may leave."""
        self.paused = False
        self.reached: int | None = None
        """The stop on which the last `run` landed, if any."""

    def copy(self) -> Service:
        twin: Service = copy.copy(self)
        twin.itinerary = copy.copy(self.itinerary)
        return twin

    def change(self, settings: Settings, paused: bool) -> None:
        self._settings, self.paused, self._replan = settings, paused, True

    def halt(self) -> None:
        """At once, whatever the limit."""
        self._leg = None

    def is_halted(self, handle: Handle) -> bool:
        return self.paused and self._twist(handle) == pm.NO_TWIST

    def run(self, handle: Handle, dt: float, ticks: int = 1) -> int:
        """Play up to `ticks` ticks, as far as the next event. Returns how many; 0 if it has nothing to do."""
        self.reached = None
        if self.paused and self.is_halted(handle):
            self.halt()
            return 0
        if self.rested is not None:
            return self._dwell(self.rested, dt, ticks)
        if not self.itinerary.calls:
            return 0
        if self._settings.max_acceleration is None:
            return self._move_at_constant_speed(handle, dt, ticks)
        return self._move_along_leg(handle, self._settings.max_acceleration, dt, ticks)

    def _dwell(self, rested: float, dt: float, ticks: int) -> int:
        left = max(1, math.ceil((self._settings.dwell - TINY - rested) / dt))  # a dwell of 0 rests for a tick
        self.rested = rested + ticks * dt if ticks < left else None
        return min(ticks, left)

    def _move_along_leg(self, handle: Handle, acceleration: float, dt: float, ticks: int) -> int:
        if self._leg is None or self._replan or handle.was_moved():
            self._leg, self._replan = self._plan(handle, acceleration), False
            handle.restart()
        end = self._leg.duration - TINY
        if ticks > 1 and end < math.inf:
            ticks = min(ticks, max(1, math.ceil((end - handle.elapsed()) / dt)))
        if handle.advance(ticks * dt) < end:
            handle.play(self._leg, end)
        else:
            handle.command(self._leg.goal)
            self._arrive(handle)
        return ticks

    def _plan(self, handle: Handle, acceleration: float) -> Leg:
        """From where the deck is now, and at the speed that it has."""
        start = handle.pose()
        speeds = (0.0, 0.0) if self.paused else (self._settings.speed, self._settings.turn_speed)
        # If the limit was lowered too late to stop within it, braking harder is gentler than a jump in speed.
        braking = acceleration if handle.was_moved() else math.inf
        return Leg(
            start, self.itinerary.goal(start), Limits(*speeds, acceleration), self._twist(handle), braking
        )

    def _twist(self, handle: Handle) -> pm.Twist:
        if self._leg is None or self._settings.max_acceleration is None or handle.was_teleported():
            return pm.NO_TWIST
        return self._leg.twist_at(handle.elapsed())

    def _move_at_constant_speed(self, handle: Handle, dt: float, ticks: int) -> int:
        """The classic platform. Its snap hangs on the last digit, so a forecast takes each tick too."""
        self._leg = None
        position, orientation = pose = handle.pose()
        goal, reach = self.itinerary.goal(pose), self._settings.speed * dt
        near = max(reach, self._settings.reach_threshold)
        for played in range(1, ticks + 1):
            distance = math.dist(position, goal[0])
            if distance <= near:
                # As a move, the snap would be a burst of speed. Riders keep theirs, as on any sudden stop.
                handle.teleport(goal, keep_momentum=True)
                self._arrive(handle)
                return played
            position = pm.add_scaled(position, pm.sub(goal[0], position), reach / distance)
        if goal[1] != orientation:
            orientation = pm.slerp(orientation, goal[1], 1.0 - (1.0 - min(1.0, reach)) ** ticks)
        handle.command((position, orientation))
        return ticks

    def _arrive(self, handle: Handle) -> None:
        self._leg = None
        if self._settings.dwell or self._settings.max_acceleration is not None:
            self.rested = 0.0
        self.reached = self.itinerary.arrive(handle.pose())
