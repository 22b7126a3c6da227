"""DeckMover: plays and forecasts the motions that a mover picks for its deck."""

import math
from collections.abc import Sequence
from dataclasses import KW_ONLY
from typing import TypeVar

from bulletmovers.core.checks import Array
from bulletmovers.core.paths import Sketch
from bulletmovers.core.pose import Pose, Vec
from bulletmovers.core.signal import Signal
from bulletmovers.core.state import Stateful, library_class
from bulletmovers.core.stored import Record
from bulletmovers.kinematics.motion import Motion
from bulletmovers.movers.handles import DeckHandle, Handle
from bulletmovers.movers.profile import TINY
from bulletmovers.world.controller import BuiltIn
from bulletmovers.world.kinematic_body import KinematicBody
from bulletmovers.world.options import declared, fixed
from bulletmovers.world.schedule import MANUAL, Schedule, Task

_Mover = TypeVar("_Mover", bound="DeckMover")
_NO_TASK = Task(None, Schedule(), None, MANUAL, 0)  # in a schedule that nobody runs


@declared
class DeckMover(BuiltIn):
    """The one controller of a deck.

    A subclass is its options, what it has `stored`, and `_next_motion`. It gets snapshots, world states,
    `relative_to` and the batch from here. It gets forecasts too, for which a copy of it is run ahead. So
    while it plays, it may only use its `_handle`, change itself and its parts, and fire its own signals.
    """

    body: KinematicBody = fixed()
    _: KW_ONLY
    relative_to: KinematicBody | None = fixed(default=None)

    def _next_motion(self) -> Motion | None:
        """Return the motion to play from the handle's present pose, or None to sleep.

        It is asked at first, and after a motion's end, a disturbance, a new option, or setting `_replan`.
        If it returns the present `_motion`, that plays on.
        """
        raise NotImplementedError

    def _motion_ended(self) -> None:
        """Take in that the last pose of its `_motion` has just been commanded."""

    def _prepare(self) -> None:
        """Check and make all that could fail, before the mover joins its world."""

    def _route(self) -> Sequence[Sequence[Vec] | Array]:
        """Return the lines that show its way in a picture, in the handle's frame."""
        return []

    def _build(self) -> None:
        self._handle: Handle = DeckHandle(self.body)
        self._motion: Motion | None = None
        self._replan = True
        parent = self._handle.checked_parent(self.relative_to)
        self._prepare()
        self._join(self.body.world, self.body)
        self._handle.move_with(parent)

    def tick(self, dt: float) -> None:
        if not self._play(dt):
            self._task.sleep()

    def _play(self, dt: float, ticks: int = 1) -> int:
        """Play up to `ticks` ticks, as far as the end of a motion. Returns how many, or 0 if it has none."""
        handle, motion = self._handle, self._motion
        if self._replan or motion is None or handle.disturbed():
            self._replan = (motion := self._next_motion()) is None
            if motion is None:
                return 0
            if motion is not self._motion:
                self._motion = motion
                handle.restart()
        end = motion.duration - TINY
        if ticks > 1 and end < math.inf:
            ticks = min(ticks, max(1, math.ceil((end - handle.elapsed()) / dt)))
        if handle.advance(ticks * dt) < end:
            handle.play(motion, end)
        else:
            handle.command(motion._pose_at(motion.duration))
            self._replan = True
            self._motion_ended()
        return ticks

    def _stand_in(self: _Mover) -> _Mover:
        """Return a copy that can be played ahead. It moves nothing, and its signals have no handlers."""
        twin: _Mover = object.__new__(library_class(type(self)) or DeckMover)
        twin.__dict__ = attributes = vars(self) | {"_handle": self._handle.stand_in(), "_task": _NO_TASK}
        for name, value in attributes.items():
            if type(value) is Signal:
                attributes[name] = Signal()
            elif name != "_handle" and isinstance(value, Stateful):
                attributes[name] = value._copy()
        return twin

    def _forecast(self, seconds: float) -> Pose:
        return self._pivot_after(seconds) if self._task.is_awake else self._handle.pose()

    def _pivot_after(self, seconds: float) -> Pose:
        """Return the pivot that it will have, in the handle's frame, if no one gives new orders."""
        motion, time = self._motion, self._handle.elapsed() + seconds
        if (
            motion is not None
            and time < motion.duration - TINY
            and not (self._replan or self._handle.disturbed())
        ):
            return motion._pose_at(time)
        twin, dt = self._stand_in(), self.body.world.time_step
        ticks, rest = divmod(seconds + TINY, dt)
        while ticks and (played := twin._play(dt, int(ticks))):
            ticks -= played
        if rest > 2 * TINY:
            twin._play(rest - TINY)
        return twin._handle.pose()

    def _option_changed(self, name: str) -> None:
        self._replan = True
        self._task.wake()

    def _sketches(self) -> list[Sketch]:
        return [Sketch("route", self._route, self._handle.frame)]

    def _parts(self) -> tuple[object, ...]:
        return self, self._handle

    def _let_go(self, coming: Record | None) -> None:
        self._handle.move_with(None)

    def _loaded(self) -> None:
        self._replan = True

    def _finish(self) -> None:
        self._handle.move_with(None)
