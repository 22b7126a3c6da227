"""Playback: makes a body follow a function of time."""

from collections.abc import Callable

from bulletmovers.core import checks
from bulletmovers.core import pose as pm
from bulletmovers.core.cframe import CFrame, from_pose, placement
from bulletmovers.core.checks import VectorLike
from bulletmovers.core.pose import Pose
from bulletmovers.core.signal import Signal
from bulletmovers.engine.controller import Controller
from bulletmovers.engine.kinematic import KinematicBody

_ROUNDING = 1e-9  # s; a sum of time steps falls just short of the duration that it equals


class Playback(Controller):
    """Follows `motion(t)`, a CFrame or a point, with t in seconds from now.

    The body teleports to `motion(0)` at once, with its riders. A motion that has a `duration`, such as a
    Trajectory, ends there; with `loop=True` it starts again, by a teleport if it ends somewhere else.
    """

    def __init__(
        self, body: KinematicBody, motion: Callable[[float], CFrame | VectorLike], *, loop: bool = False
    ) -> None:
        self._body = checks.instance("body", body, KinematicBody)
        self._motion = checks.function("motion", motion)
        self._loop = checks.flag("loop", loop)
        duration = getattr(motion, "duration", None)
        self._duration = None if duration is None else checks.non_negative("motion.duration", duration)
        if loop and not self._duration:
            raise ValueError("loop=True needs a motion with a duration above 0, such as a Trajectory")
        self.finished = Signal()
        """`()`: the motion has ended. A loop never does."""
        self._time = 0.0
        start = self._pose_at(0.0)
        super().__init__(body.world, body)
        body.teleport(from_pose(start))
        self._wake()

    def _pose_at(self, time: float) -> Pose:
        return placement("motion(t)", self._motion(time), self._body._pose[1])

    def _tick(self, dt: float) -> None:
        if self._destroyed:
            return
        self._time += dt
        if self._duration is None or self._time < self._duration - _ROUNDING:
            self._body._command(self._pose_at(self._time))
        elif self._loop:
            self._time = max(0.0, self._time - self._duration) % self._duration
            start, end = self._pose_at(0.0), self._pose_at(self._duration)
            if not from_pose(start).is_close(from_pose(end)):
                rewind = pm.compose(start, pm.invert(end))
                self._body.teleport(from_pose(pm.compose(rewind, self._body._pose)))
            self._body._command(self._pose_at(self._time))
        else:
            self._sleep()
            self._body._command(self._pose_at(self._duration))
            self.finished.fire()
