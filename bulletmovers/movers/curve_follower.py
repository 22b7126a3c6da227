"""CurveFollower: drives a deck along a curve, as fast as its loads allow."""

import functools
from collections.abc import Iterable
from dataclasses import KW_ONLY
from typing import Any, NamedTuple

import numpy as np

from bulletmovers.core import checks, records
from bulletmovers.core.cframe import from_pose
from bulletmovers.core.pose import Pose
from bulletmovers.core.records import Fields
from bulletmovers.core.signal import Signal
from bulletmovers.motion.curve import Curve, path_along
from bulletmovers.motion.path import GeometricPath
from bulletmovers.motion.planned import PathMotion
from bulletmovers.motion.profile import TINY, SpeedProfile
from bulletmovers.motion.solver import ForwardPass, Grid, PathPoint, profile_through
from bulletmovers.movers.deck_mover import DeckMover
from bulletmovers.movers.load import Load
from bulletmovers.movers.planning import constraints_of, loads_of
from bulletmovers.sim.controller import order
from bulletmovers.sim.kinematic_body import KinematicBody
from bulletmovers.sim.options import Option, declared, fixed, option, signal, stored

MODES = ("once", "loop", "ping_pong")
_SLACK = 1.01  # by which rounding and interpolation may leave a speed's square above the safe one
_KEPT = 256  # stretches: laps repeat them, and a tick takes up those of a forecast


class Stretch(NamedTuple):
    """The next part of a follower's way, planned for one top speed."""

    motion: PathMotion
    duration: float
    start: PathPoint
    end: PathPoint
    """Where it starts and ends, measured in the direction of travel."""
    backing: bool
    speed: float

    def as_record(self) -> dict[str, Any]:
        (distance, squared), backing = self.start, self.backing
        return {"distance": distance, "speed_squared": squared, "backing": backing, "top_speed": self.speed}


class Circuit:
    """Plans the stretches of a path that is driven once, in laps, or there and back. It never changes."""

    def __init__(self, path: GeometricPath, grid: Grid, mode: str) -> None:
        self.path, self._mode = path, mode
        self._passes = {False: ForwardPass.for_any_speed(grid, laps=mode == "loop")}
        if mode == "ping_pong":
            self._passes[True] = ForwardPass.for_any_speed(grid.reversed(), laps=False)
        self._stretch = functools.lru_cache(_KEPT)(self._plan_stretch)

    def starting(self, distance: float, present_speed: float, backing: bool, speed: float) -> Stretch:
        """Return the stretch from `distance`, begun with as much of `present_speed` as is safe there."""
        onward = self.path.length - distance if backing else distance
        x = min(present_speed * present_speed, self._passes[backing].ceiling_at(onward))
        return self._stretch(PathPoint(onward, x), backing, speed)

    def checked_stretch(self, name: str, data: Any) -> Stretch:
        """Check the data of a Stretch, and plan it again."""

        def plan(distance: float, speed_squared: float, backing: bool, top_speed: float) -> Stretch:
            if backing not in self._passes or distance > self.path.length + TINY:
                raise ValueError("it is not a part of this curve")
            most = _SLACK * self._passes[backing].ceiling_at(distance) + TINY
            return self._stretch(PathPoint(distance, min(speed_squared, most)), backing, top_speed)

        sizes = dict.fromkeys(("distance", "speed_squared", "top_speed"), checks.non_negative)
        return records.record(plan, backing=checks.flag, **sizes)(name, data)

    def advanced(self, stretch: Stretch, time: float) -> tuple[Stretch, float]:
        """Return the stretch under way `time` seconds after this one began, and the time within it."""
        while time >= stretch.duration and not self.is_last(stretch):
            start, backing = stretch.end, stretch.backing
            if self._is_at_end(start):
                start, backing = PathPoint(0.0, start.x), self._mode == "ping_pong" and not backing
            time, stretch = time - stretch.duration, self._stretch(start, backing, stretch.speed)
        return stretch, time

    def is_last(self, stretch: Stretch) -> bool:
        """Return whether the deck stays at rest after this stretch."""
        return self.finishes(stretch) or not (stretch.speed or stretch.end.x)

    def finishes(self, stretch: Stretch) -> bool:
        """Return whether this stretch ends a run that is driven once."""
        return self._mode == "once" and self._is_at_end(stretch.end)

    def _is_at_end(self, progress: PathPoint) -> bool:
        return progress.distance + TINY >= self.path.length

    def _plan_stretch(self, start: PathPoint, backing: bool, speed: float) -> Stretch:
        if self._is_at_end(start) and self._mode != "loop":
            start = PathPoint(self.path.length, 0.0)
        points = self._passes[backing].advance(start, speed)
        profile = profile_through(points)
        if backing:
            times, distances, speeds, accelerations = map(np.asarray, profile)
            profile = SpeedProfile(times, self.path.length - distances, -speeds, -accelerations)
        return Stretch(PathMotion(self.path, profile), profile.duration, start, points[-1], backing, speed)


@declared
class CurveFollower(DeckMover):
    """Drives a deck along a curve, as fast as its loads allow. It can pause and change speed safely.

    The deck and its riders first teleport to the start of the curve. If you move the deck yourself, it jumps
    to the nearest point of the curve, and goes on from there. It needs the extra `full`.

    Args:
        body: the deck.
        curve: the way of its pivot.
        speed: its top speed (m/s).
        max_acceleration: the limit (m/s²) on the pivot's acceleration, along the curve and across it
            together. With None, only the loads limit it.
        loads: the Loads that must not slide, tip or lift off.
        margin: the share of each load's limits that is left unused.
        facing: "path" turns the deck's +X along the curve. A number is a yaw (rad) to keep.
        max_turn_rate: the limit (rad/s) on the size of the deck's angular velocity.
        tilt: "level", or "path", with which the deck's +X follows the curve's slope too.
        mode: "once"; "loop", which laps a closed curve without slowing at the seam; or "ping_pong", which
            backs to the start, and goes again.
        relative_to: a KinematicBody. The curve is as the world is now, and moves with it from then on. The
            limits are relative to it, and so do not allow for its own motion.

    Raises:
        ValueError: no motion can keep a load aboard, or `mode="loop"` is given with an open curve.
        BulletMoversError: the body already has a controller.
    """

    curve: Curve = fixed()
    _: KW_ONLY
    speed: float = option(checks.non_negative, default=1.0)
    max_acceleration: float | None = fixed(default=1.0)
    loads: Option[Iterable[Load], tuple[Load, ...]] = fixed(lambda name, loads: loads_of(loads), default=())
    margin: float = fixed(default=0.1)
    facing: str | float = fixed(default="path")
    max_turn_rate: float | None = fixed(default=None)
    tilt: str = fixed(default="level")
    mode: str = fixed(functools.partial(checks.choice, choices=MODES), default="once")
    relative_to: KinematicBody | None = fixed(default=None)

    _paused: bool = stored(checks.flag, False)
    _arrived: bool = stored(checks.flag, False, "finished")

    finished: Signal = signal()
    """`()`: it has come to rest at the end. Only `mode="once"` does."""

    def _prepare(self) -> None:
        path = path_along(self.curve, self.facing, self.tilt)
        if self.mode == "loop" and not self.curve.closed:
            raise ValueError("mode='loop' needs a Curve with closed=True; for an open one use 'ping_pong'")
        constraints = constraints_of(self.max_acceleration, self.max_turn_rate, self.loads, self.margin)
        self._circuit = Circuit(path, Grid.of(path, constraints), self.mode)
        self._stretch = self._circuit.starting(0.0, 0.0, False, self.speed)

    def _build(self) -> None:
        super()._build()
        self._handle.teleport(start := self._stretch.motion.pose_at(0.0))
        self._handle.command(start)  # so that the jump does not pass for someone else's

    @property
    def distance(self) -> float:
        """Its place along the curve (m), from 0 to the curve's length."""
        distance = float(self._stretch.motion.profile.state_at(self._handle.elapsed())[0])
        return min(max(distance, 0.0), self._circuit.path.length)

    @order
    def pause(self) -> None:
        """Brake within the limits, and wait for `resume`."""
        self._task.check_open()
        self._paused = True
        self._replan()

    @order
    def resume(self) -> None:
        """Go on after `pause`, speeding up within the limits."""
        self._task.check_open()
        self._paused = False
        self._replan()

    def set_speed(self, speed: float) -> None:
        """Change to this top speed (m/s), within the limits."""
        self.speed = speed

    def tick(self, dt: float) -> None:
        handle, circuit = self._handle, self._circuit
        if (rejoined := self._rejoined()) is not None:
            self._rejoin(rejoined)
        stretch, time = circuit.advanced(self._stretch, handle.advance(dt))
        if stretch is not self._stretch:
            self._stretch = stretch
            handle.restart(time)
        handle.play(stretch.motion, stretch.duration - TINY)
        if time >= stretch.duration:
            self._task.sleep()
            if circuit.finishes(stretch) and not self._arrived:
                self._arrived = True
                self.finished.fire()

    def _pivot_after(self, seconds: float) -> Pose:
        if not seconds:
            return self._handle.pose()
        rejoined = self._rejoined()
        start = (self._stretch, self._handle.elapsed() + seconds) if rejoined is None else (rejoined, seconds)
        stretch, time = self._circuit.advanced(*start)
        return stretch.motion.pose_at(time)

    def _route(self) -> list[checks.Array]:
        return [self._circuit.path.route()]

    def _fields(self) -> Fields:
        return super()._fields() | {"stretch": (self, "_stretch", self._circuit.checked_stretch)}

    def _option_changed(self, name: str) -> None:
        self._replan()

    def _replan(self) -> None:
        speed = 0.0 if self._paused else self.speed
        if not self._task.destroyed:
            self._task.wake()
            if speed != self._stretch.speed:
                self._stretch = self._from(self.distance, self._present_speed(), speed)
                self._handle.restart()

    def _present_speed(self) -> float:
        return self._stretch.motion.profile.state_at(self._handle.elapsed())[1]

    def _from(self, distance: float, present_speed: float, speed: float) -> Stretch:
        return self._circuit.starting(distance, present_speed, self._stretch.backing, speed)

    def _rejoined(self) -> Stretch | None:
        """Return the stretch with which it goes on if someone else has moved the body, and else None."""
        handle = self._handle
        if not handle.was_moved():
            return None
        pose, expected = handle.pose(), self._stretch.motion.pose_at(handle.elapsed())
        in_place = from_pose(pose).is_close(from_pose(expected))
        if in_place and not handle.was_teleported():
            return None
        distance = self.distance if in_place else self._circuit.path.nearest(np.array(pose[0]), self.distance)
        return self._from(
            distance, 0.0 if handle.was_teleported() else self._present_speed(), self._stretch.speed
        )

    def _rejoin(self, stretch: Stretch) -> None:
        self._arrived &= not stretch.duration
        self._stretch = stretch
        self._handle.teleport(stretch.motion.pose_at(0.0), keep_momentum=not self._handle.was_teleported())
        self._handle.restart()
