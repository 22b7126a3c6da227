"""CurveFollower: drives a deck along a curve, as fast as its loads allow."""

from collections.abc import Iterable

import numpy as np

from bulletmovers.core import checks
from bulletmovers.core.cframe import from_pose
from bulletmovers.core.errors import require
from bulletmovers.core.pose import Pose
from bulletmovers.core.signal import Signal
from bulletmovers.motion.cells import Cells
from bulletmovers.motion.circuit import MODES, Circuit, Stretch
from bulletmovers.motion.curve import Curve, course_of
from bulletmovers.motion.profile import TINY
from bulletmovers.movers.handles import BodyHandle
from bulletmovers.movers.load import Load
from bulletmovers.movers.planning import limits_of, loads_of
from bulletmovers.sim.builtin import BuiltinController
from bulletmovers.sim.kinematic_body import KinematicBody
from bulletmovers.sim.options import Fixed, Option


class CurveFollower(BuiltinController):
    """Teleports `body` and its riders to the start of `curve`, and drives it within `plan_motion`'s limits.

    `mode` is "once", "loop", which laps a closed curve without slowing at the seam, or "ping_pong", which
    backs to the start. If you move the body yourself, it jumps to the nearest point of the curve, and goes on
    from there.
    """

    __slots__ = (
        "_arrived", "_body", "_circuit", "_curve", "_facing", "_handle", "_loads", "_margin",
        "_max_acceleration", "_mode", "_paused", "_speed", "_stretch", "finished",
    )  # fmt: skip
    _PARTS = ("_handle",)

    body = Fixed[KinematicBody]()
    curve = Fixed[Curve]()
    speed = Option[float](checks.non_negative)
    max_acceleration = Fixed[float | None]()
    loads = Fixed[tuple[Load, ...]]()
    margin = Fixed[float]()
    facing = Fixed[str | float]()
    mode = Fixed[str]()

    def __init__(
        self,
        body: KinematicBody,
        curve: Curve,
        *,
        speed: float = 1.0,
        max_acceleration: float | None = 1.0,
        loads: Iterable[Load] = (),
        margin: float = 0.1,
        facing: str | float = "path",
        mode: str = "once",
    ) -> None:
        self._body, self._handle = body, BodyHandle(body)
        course, self._curve, self._facing = course_of(curve, facing), curve, facing
        self._speed, self._mode = checks.non_negative("speed", speed), checks.choice("mode", mode, MODES)
        if mode == "loop" and not curve.closed:
            raise ValueError("mode='loop' needs a Curve with closed=True; for an open one use 'ping_pong'")
        self._max_acceleration, self._loads, self._margin = max_acceleration, loads_of(loads), margin
        limits = limits_of(max_acceleration, self._loads, margin)
        require("CurveFollower", "toppra")
        self._circuit = Circuit(course, Cells.of(course, limits), self._mode)
        self._stretch = self._circuit.starting(0.0, 0.0, False, self._speed)
        self._paused = self._arrived = False
        self.finished = Signal()
        """`()`: it has come to rest at the end. Only `mode="once"` does."""
        super().__init__(body.world, body)
        self._handle.teleport(start := self._stretch.run.pose_at(0.0))
        self._handle.command(start)  # so that the jump does not pass for someone else's

    @property
    def distance(self) -> float:
        """Its place along the curve (m), from 0 to the curve's length."""
        distance = self._stretch.run.timing.state_at(self._handle.elapsed())[0]
        return min(max(distance, 0.0), self._circuit.course.length)

    def pause(self) -> None:
        """Brake within the limits, and wait for `resume`."""
        self._check_open()
        self._paused = True
        self._repace()

    def resume(self) -> None:
        """Go on after `pause`, speeding up within the limits."""
        self._check_open()
        self._paused = False
        self._repace()

    def set_speed(self, speed: float) -> None:
        """Change to this top speed (m/s), within the limits."""
        self._set_option("speed", checks.non_negative("speed", speed))

    def tick(self, dt: float) -> None:
        handle, circuit = self._handle, self._circuit
        if (rejoined := self._rejoined()) is not None:
            self._rejoin(rejoined)
        stretch, time = circuit.advanced(self._stretch, handle.advance(dt))
        if stretch is not self._stretch:
            self._stretch = stretch
            handle.restart(time)
        handle.play(stretch.run, stretch.duration - TINY)
        if time >= stretch.duration:
            self._sleep()
            if circuit.finishes(stretch) and not self._arrived:
                self._arrived = True
                self.finished.fire()

    def _forecast(self, seconds: float) -> Pose:
        if not seconds:
            return self._handle.pose()
        rejoined = self._rejoined()
        start = (self._stretch, self._handle.elapsed() + seconds) if rejoined is None else (rejoined, seconds)
        stretch, time = self._circuit.advanced(*start)
        return stretch.run.pose_at(time)

    def _option_changed(self, name: str) -> None:
        self._repace()

    def _repace(self) -> None:
        speed = 0.0 if self._paused else self._speed
        if not self._seat.destroyed:
            self._wake()
            if speed != self._stretch.speed:
                self._stretch = self._from(self.distance, self._present_speed(), speed)
                self._handle.restart()

    def _present_speed(self) -> float:
        return self._stretch.run.timing.state_at(self._handle.elapsed())[1]

    def _from(self, distance: float, present_speed: float, speed: float) -> Stretch:
        return self._circuit.starting(distance, present_speed, self._stretch.backing, speed)

    def _rejoined(self) -> Stretch | None:
        """How it goes on, if someone else has moved the body."""
        handle = self._handle
        if not handle.was_moved():
            return None
        pose, expected = handle.pose(), self._stretch.run.pose_at(handle.elapsed())
        in_place = from_pose(pose).is_close(from_pose(expected))
        if in_place and not handle.was_teleported():
            return None
        distance = (
            self.distance if in_place else self._circuit.course.nearest(np.array(pose[0]), self.distance)
        )
        return self._from(
            distance, 0.0 if handle.was_teleported() else self._present_speed(), self._stretch.speed
        )

    def _rejoin(self, stretch: Stretch) -> None:
        self._arrived &= not stretch.duration
        self._stretch = stretch
        self._handle.teleport(stretch.run.pose_at(0.0), keep_momentum=not self._handle.was_teleported())
        self._handle.restart()
