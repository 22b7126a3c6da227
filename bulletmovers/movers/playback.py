"""Playback: makes a body follow a function of time."""

from collections.abc import Callable
from typing import Any, TypeAlias

from bulletmovers.core import checks
from bulletmovers.core import pose as pm
from bulletmovers.core.cframe import CFrame, from_pose, placement
from bulletmovers.core.checks import VectorLike
from bulletmovers.core.pose import Pose
from bulletmovers.core.signal import Signal
from bulletmovers.motion.profile import TINY
from bulletmovers.movers.handles import BodyHandle
from bulletmovers.sim.builtin import BuiltinController
from bulletmovers.sim.kinematic_body import KinematicBody
from bulletmovers.sim.options import Fixed, Option

Motion: TypeAlias = Callable[[float], CFrame | VectorLike]


class Playback(BuiltinController):
    """Follows `motion(t)`, a CFrame or a point, with t in seconds from now.

    The body teleports to `motion(0)` at once, with its riders. A motion that has a `duration`, such as a
    Trajectory, ends there; with `loop=True` it starts again, by a teleport if it ends somewhere else.
    """

    __slots__ = ("_body", "_duration", "_ended", "_handle", "_loop", "_motion", "_time", "finished")
    _PARTS = ("_handle",)

    body = Fixed[KinematicBody]()
    motion = Fixed[Motion]()
    loop = Option[bool](checks.flag)

    def __init__(self, body: KinematicBody, motion: Motion, *, loop: bool = False) -> None:
        self._body, self._handle = body, BodyHandle(body)
        self._motion = checks.function("motion", motion)
        duration = getattr(motion, "duration", None)
        self._duration = checks.optional(checks.non_negative)("motion.duration", duration)
        self._loop = self._checked_loop(checks.flag("loop", loop))
        self.finished = Signal()
        """`()`: the motion has ended. A loop never does."""
        self._time, self._ended = 0.0, False
        start = self._pose_at(0.0)
        super().__init__(body.world, body)
        self._handle.teleport(start)

    def tick(self, dt: float) -> None:
        if self._ended:
            self._sleep()
            return
        self._time += dt
        if self._duration is None or self._time < self._duration - TINY:
            self._handle.command(self._pose_at(self._time))
        elif self._loop:
            self._rewind(self._duration)
            self._handle.command(self._pose_at(self._time))
        else:
            self._time, self._ended = self._duration, True
            self._handle.command(self._pose_at(self._time))
            self.finished.fire()

    def _rewind(self, duration: float) -> None:
        self._time = max(0.0, self._time - duration) % duration
        start, end = self._pose_at(0.0), self._pose_at(duration)
        if not from_pose(start).is_close(from_pose(end)):
            self._handle.teleport(pm.compose(pm.compose(start, pm.invert(end)), self._handle.pose()))

    def _pose_at(self, time: float) -> Pose:
        return placement("motion(t)", self._motion(time), self._handle.pose()[1])

    def _checked_loop(self, loop: bool) -> bool:
        if loop and not getattr(self, "_duration", True):
            raise ValueError("loop=True needs a motion with a duration above 0, such as a Trajectory")
        return loop

    def _set_option(self, name: str, value: Any) -> None:
        super()._set_option(name, self._checked_loop(value) if name == "loop" else value)

    def _option_changed(self, name: str) -> None:
        self._ended = False
        self._wake()
