"""The Mover contract, kept in one place for every mover that the library has."""

from __future__ import annotations

import math

import numpy as np

from bulletmovers.core import checks
from bulletmovers.core.cframe import CFrame, from_pose
from bulletmovers.core.checks import Array
from bulletmovers.core.paths import PathLike, Waypoint, steps_of
from bulletmovers.core.pose import Pose, Vec
from bulletmovers.core.signal import FirstError, Signal
from bulletmovers.engine.controller import Controller

PROGRESS = 0.05  # m closer to the current step that count as not being stuck
_ROUNDING = 1e-9  # s; a sum of time steps falls just short of the timeout that it equals


class PathMover(Controller):
    """Keeps the path, its signals and the stuck timer. Subclasses do the moving, in `_travel` and `_idle`."""

    def _take_options(self, speed: float, stuck_timeout: float | None) -> None:
        """Call this before `__init__`."""
        self._speed = checks.non_negative("speed", speed)
        self._stuck_timeout = (
            math.inf if stuck_timeout is None else checks.positive("stuck_timeout", stuck_timeout)
        )
        self.arrived = Signal()
        """`(reached: bool)`: once for every path."""
        self.step_reached = Signal()
        """`(index: int, step: Waypoint)`."""
        self._steps: tuple[Waypoint, ...] | None = None  # None once `arrived` has fired for them
        self._index = 0
        self._given_at = -1  # the tick in which the path was given, and cannot yet be reported
        self._replacing = False
        self._refused: list[int] = []  # the same, for paths that lost to another and await their `arrived`
        self._closest = math.inf
        self._stalled = 0.0

    def follow(self, path: PathLike) -> None:
        """End the present path with `arrived(False)`, and start this one: Waypoints or points."""
        steps = tuple(steps_of(path))
        self._check_open()
        if self._destroyed:
            return
        if self._replacing:
            self._refused.append(self._now())
            return
        with FirstError() as errors:
            self._replacing = True
            try:
                errors.call(self._end, False)
            finally:
                self._replacing = False
            if not self._destroyed:
                self._steps, self._given_at = steps, self._now()
                self._aim_at(0)
                self._wake()
                if steps:
                    self._begin(steps)

    def stop(self) -> None:
        """Halt, braking if there is a limit. A path under way ends with `arrived(False)`."""
        self._check_open()
        if not self._destroyed:
            self._halt()
            self._end(False)

    def get_position(self) -> Array:
        self._check_open()
        return np.array(self._current_pose()[0])

    def get_pivot(self) -> CFrame:
        self._check_open()
        return from_pose(self._current_pose())

    def get_speed(self) -> float:
        """The speed that was set (m/s)."""
        return self._speed

    def set_speed(self, speed: float) -> None:
        speed = checks.non_negative("speed", speed)
        self._check_open()
        self._speed = speed

    def is_moving(self) -> bool:
        """Whether a path is under way."""
        return bool(self._steps)

    def _current_pose(self) -> Pose:
        raise NotImplementedError

    def _travel(self, steps: tuple[Waypoint, ...], dt: float) -> None:
        """Move for one tick, then call `_reach` or `_watch`."""
        raise NotImplementedError

    def _idle(self, dt: float) -> bool:
        """A tick with no path. Returns whether another one is needed."""
        return False

    def _begin(self, steps: tuple[Waypoint, ...]) -> None:
        """A path with steps has just been taken on."""

    def _halt(self) -> None:
        """Stop moving. The path is ended afterwards."""

    def _path_origin(self) -> Vec:
        """The step that would keep it where it is."""
        return self._current_pose()[0]

    def _now(self) -> int:
        return 0 if self._world is None else self._world._schedule.ticks

    def _tick(self, dt: float) -> None:
        if self._refused or self._steps == ():
            self._report_failures(dt)
        elif self._steps:
            self._travel(self._steps, dt)
        elif not self._destroyed and not self._idle(dt):
            self._sleep()

    def _report_failures(self, dt: float) -> None:
        now = self._now()
        due = sum(tick != now for tick in self._refused)
        self._refused = self._refused[due:]
        with FirstError() as errors:
            for _ in range(due):
                errors.call(self.arrived.fire, False)
            if self._steps == () and self._given_at != now:
                errors.call(self._end, False)
            if self._steps:
                self._travel(self._steps, dt)
            elif not self._destroyed:
                self._idle(dt)

    def _aim_at(self, index: int) -> None:
        self._index, self._closest, self._stalled = index, math.inf, 0.0

    def _reach(self, steps: tuple[Waypoint, ...]) -> None:
        """Report the current step and aim at the next."""
        if self._given_at == self._now() or self._steps is not steps:
            return
        index = self._index
        if index + 1 < len(steps):
            self._aim_at(index + 1)
            self.step_reached.fire(index, steps[index])
            return
        self._halt()
        with FirstError() as errors:
            errors.call(self.step_reached.fire, index, steps[index])
            if self._steps is steps:  # else a handler has ended it
                errors.call(self._end, True)

    def _watch(self, distance: float, dt: float) -> None:
        """Give the path up if the current step has come no closer for too long."""
        if distance <= self._closest - PROGRESS:
            self._closest, self._stalled = distance, 0.0
            return
        self._stalled += dt
        if self._stalled + _ROUNDING >= self._stuck_timeout:
            self._give_up()

    def _give_up(self) -> None:
        if self._given_at != self._now():
            self._halt()
            self._end(False)

    def _end(self, reached: bool) -> None:
        if self._steps is not None:
            self._steps = None
            self.arrived.fire(reached)

    def _finish(self) -> None:
        unreported = len(self._refused) + self._replacing
        self._refused = []
        with FirstError() as errors:
            errors.call(self._halt)
            errors.call(self._end, False)
            for _ in range(unreported):
                errors.call(self.arrived.fire, False)
