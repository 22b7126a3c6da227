"""The Mover contract, kept in one place for every mover that the library has."""

from __future__ import annotations

import math
from typing import Annotated

import numpy as np
from msgspec import Meta, Struct
from msgspec.structs import replace

from bulletmovers.core import pose as pm
from bulletmovers.core.cframe import CFrame, from_pose
from bulletmovers.core.checks import Array
from bulletmovers.core.paths import MAX_STEPS, PathAhead, PathLike, Waypoint, steps_of
from bulletmovers.core.pose import Pose, Vec
from bulletmovers.core.signal import FirstError, Signal
from bulletmovers.core.stored import Count, Number, Size, Unbounded, stored
from bulletmovers.kinematics.deck import Frame
from bulletmovers.movers.profile import TINY
from bulletmovers.world.controller import BuiltIn, order
from bulletmovers.world.kinematic_body import KinematicBody, deck_among
from bulletmovers.world.options import declared, signal
from bulletmovers.world.world import World, subsystems_of

PROGRESS = 0.05  # m closer to the current step that count as not being stuck
_SHOWN = 200  # steps ahead, in a picture
_SETBACK = 0.5  # m; once it is pushed back further, its progress counts from there


class Guidance(Struct, frozen=True):
    """A navigator's steering, which takes the place of a mover's own."""

    direction: tuple[Number, Number] | None
    """The way to go, as a unit vector, or None to stand still."""
    speed: Number
    back: Size
    """The speed at which a vehicle may reverse."""
    reach: Size
    """The distance for which the direction holds (m)."""
    curvature: Number | None
    """That of an arc which a vehicle is to drive. `speed` is then negative for backward."""
    flight: Vec | None
    """The world velocity that an agent is to have, whatever gravity does."""
    hands_off: bool
    """Whether the mover is to do nothing at all, while someone else moves its body."""


STAND = Guidance(None, 0.0, 0.0, 1.0, None, None, False)
"""To stand still. Other guidance is this, with some parts replaced."""
HANDS_OFF = replace(STAND, hands_off=True)


@declared
class PathMover(BuiltIn):
    """What all the library's path followers share: the path, its signals and the stuck timer.

    A subclass declares the options `speed` and `stuck_timeout`, and does the moving in `_travel` and `_idle`.
    """

    _steps: tuple[Waypoint, ...] = stored((), "path")
    _frame: Frame | None = stored(None, "path_frame")
    """That of the present or last path, if it is not the world's."""
    _index: Count = stored(0, "step")
    _closest: Unbounded = stored(math.inf)  # m to that step, when it last made progress
    _stalled: Size = stored(0.0)  # s since then
    _guidance: Guidance | None = stored(None)
    """A navigator's steering. It lasts until the next order, or the end of the path."""

    arrived: Signal = signal()
    """`(reached: bool)`: a path has ended. False means that it was replaced, stopped, stuck or empty."""
    step_reached: Signal = signal()
    """`(index: int, step: Waypoint)`: the mover has reached that step of its path."""

    def _join(self, world: World | None, body: KinematicBody | None = None, *, phase: str = "move") -> None:
        self.speed: float
        self.stuck_timeout: float | None
        self._subsystems = None if world is None else subsystems_of(world)
        self._path: object | None = None
        """A token for the path that has had no `arrived` yet. Each path gets a new one."""
        self._next_driver: object | None = None
        """The driver that is about to give it a path. Any other order overrules that."""
        self._given_at = -1  # the tick in which the path was given, and cannot yet be reported
        self._replacing = False
        self._refused: tuple[int, ...] = ()  # the same, for paths that lost to another and await `arrived`
        super()._join(world, body, phase=phase)
        self._task.sleep()

    @order
    def follow(self, path: PathLike) -> None:
        """Start on a path of Waypoints or points. Any present path ends with `arrived(False)`."""
        self._follow(path, None)

    def _follow(self, path: PathLike, relative_to: KinematicBody | None) -> None:
        steps = tuple(steps_of(path))
        frame = None
        if relative_to is not None and self._subsystems is not None:
            frame = Frame.on(deck_among(self._subsystems.decks, "relative_to", relative_to))
        self._task.check_open()
        if self._task.destroyed:
            return
        self._task.interrupt()
        if self._replacing:
            self._refused += (self._now(),)
            return
        with FirstError() as errors:
            self._replacing = True
            try:
                errors.call(self._end, False)
            finally:
                self._replacing = False
            if not self._task.destroyed:
                self._use_frame(frame)
                self._take_on(steps)

    @order
    def stop(self) -> None:
        """Halt, braking if there is a limit. A path under way ends with `arrived(False)`."""
        self._expect(None)
        self._stop()

    def get_position(self) -> Array:
        """Return where it is (m)."""
        self._task.check_open()
        return np.array(self._current_pose()[0])

    def get_pivot(self) -> CFrame:
        """Return where it is and how it is turned."""
        self._task.check_open()
        return from_pose(self._current_pose())

    def get_speed(self) -> float:
        """Return `speed` (m/s), as the Mover protocol asks. It may differ from its present speed."""
        return self.speed

    def set_speed(self, speed: float) -> None:
        """Set `speed` (m/s), as the Mover protocol asks."""
        self.speed = speed

    def is_moving(self) -> bool:
        """Return whether a path is under way."""
        return bool(self._steps)

    def tick(self, dt: float) -> None:
        if self._guidance is not None and not self._refused:
            if not self._guidance.hands_off:
                self._obey(self._guidance, dt)
        elif self._refused or (not self._steps and self._path is not None):
            with FirstError() as errors:
                self._report_failures(errors)
                if self._steps:
                    self._travel(dt)
                elif not self._task.destroyed:
                    self._idle(dt)
        elif self._steps:
            self._travel(dt)
        elif not self._idle(dt):
            self._task.sleep()

    def _paths_ahead(self) -> list[PathAhead]:
        if not self._steps:
            return []
        frame = (self._frame and self._frame.in_engine()) or pm.IDENTITY
        shown = self._steps[self._index : self._index + _SHOWN]
        *points, goal = (pm.apply(frame, step._point) for step in (*shown, self._steps[-1]))
        return [PathAhead(self, [self._current_pose()[0], *points], goal)]

    @property
    def _stored_under_way(self) -> bool:
        return self._path is not None

    @_stored_under_way.setter
    def _stored_under_way(self, under_way: bool) -> None:
        self._path, self._next_driver = object() if under_way else None, None

    @property
    def _stored_refused_paths(self) -> Annotated[int, Meta(ge=0, le=MAX_STEPS)]:
        return len(self._refused)

    @_stored_refused_paths.setter
    def _stored_refused_paths(self, count: int) -> None:
        self._refused = (-1,) * count

    def _loaded(self) -> None:
        self._given_at = -1
        if self._steps and (self._index >= len(self._steps) or self._path is None):
            raise ValueError("it has a path that it is not on")

    def _current_pose(self) -> Pose:
        raise NotImplementedError

    def _travel(self, dt: float) -> None:
        """Move for one tick, then call `_reach` or `_watch`."""
        raise NotImplementedError

    def _idle(self, dt: float) -> bool:
        """Act for a tick with no path. Returns whether another such tick is needed."""
        return False

    def _obey(self, guidance: Guidance, dt: float) -> None:
        """Move for one tick as a navigator says."""
        raise NotImplementedError

    def _use_frame(self, frame: Frame | None) -> None:
        """Take the frame of a path that is about to begin."""
        self._frame = frame

    def _begin(self) -> None:
        """Get ready for a path with steps, which has just been taken on."""

    def _halt(self) -> None:
        """Stop moving. The path is ended afterwards."""

    def _stop(self, hand_brake: bool = False, straighten_wheels: bool = False) -> None:
        """Do what `stop` does, but overrule no driver. Only a vehicle has a use for the options."""
        self._task.check_open()
        if not self._task.destroyed:
            self._task.interrupt()
            self._conclude(False)

    def _expect(self, driver: object | None) -> None:
        """Note who is about to give it a path. A destroyed mover is in no snapshot, so must not change."""
        if not self._task.destroyed:
            self._next_driver = driver

    def _guide(self, guidance: Guidance | None) -> None:
        """Take a navigator's steering, or with None its own again."""
        if not self._task.destroyed:
            self._guidance = guidance
            self._task.wake()

    def _now(self) -> int:
        return 0 if self._subsystems is None else self._subsystems.clock.ticks

    def _take_on(self, steps: tuple[Waypoint, ...]) -> None:
        self._steps, self._given_at = steps, self._now()
        self._path, self._next_driver = object(), None
        self._aim_at(0)
        self._task.wake()
        if steps:
            self._begin()

    def _report_failures(self, errors: FirstError) -> None:
        """Fire `arrived(False)` for the paths from earlier ticks that were refused or are empty."""
        now = self._now()
        due = sum(tick != now for tick in self._refused)
        self._refused = self._refused[due:]
        for _ in range(due):
            errors.call(self.arrived.fire, False)
        if not self._steps and self._given_at != now:
            errors.call(self._end, False)

    def _aim_at(self, index: int) -> None:
        self._index, self._closest, self._stalled = index, math.inf, 0.0

    def _reach(self) -> None:
        """Report the current step and aim at the next."""
        if self._given_at == self._now():
            return
        path, index, step = self._path, self._index, self._steps[self._index]
        if index + 1 < len(self._steps):
            self._aim_at(index + 1)
            self.step_reached.fire(index, step)
            return
        self._halt()
        with FirstError() as errors:
            errors.call(self.step_reached.fire, index, step)
            if self._path is path:  # else a handler has ended it
                errors.call(self._end, True)

    def _watch(self, distance: float, dt: float) -> None:
        """Give the path up if the current step has come no closer for too long."""
        if distance <= self._closest - PROGRESS:
            self._closest, self._stalled = distance, 0.0
            return
        if distance > self._closest + _SETBACK:
            self._closest = distance
        self._stalled += dt
        if self.stuck_timeout is not None and self._stalled + TINY >= self.stuck_timeout:
            self._give_up()

    def _give_up(self) -> None:
        if self._given_at != self._now():
            self._conclude(False)

    def _end(self, reached: bool) -> None:
        self._guidance = None
        if self._path is not None:
            self._steps, self._path = (), None
            self.arrived.fire(reached)

    def _conclude(self, reached: bool) -> None:
        self._halt()
        self._end(reached)

    def _finish(self) -> None:
        """End every path that has had no `arrived` yet, because the mover is being destroyed."""
        unreported, self._refused = len(self._refused) + self._replacing, ()
        with FirstError() as errors:
            errors.call(self._halt)
            errors.call(self._end, False)
            for _ in range(unreported):
                errors.call(self.arrived.fire, False)
