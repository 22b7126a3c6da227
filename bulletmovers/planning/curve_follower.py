"""CurveFollower: drives a deck along a curve, as fast as its loads allow."""

import functools
from collections.abc import Iterable
from dataclasses import KW_ONLY
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from bulletmovers.core import checks
from bulletmovers.core.cframe import from_pose
from bulletmovers.core.signal import Signal
from bulletmovers.core.stored import Size, stored
from bulletmovers.movers.deck_mover import DeckMover
from bulletmovers.movers.profile import TINY, SpeedProfile
from bulletmovers.planning.curve import Curve, path_along
from bulletmovers.planning.deck_plans import constraints_of, loads_of
from bulletmovers.planning.load import Load
from bulletmovers.planning.path import GeometricPath
from bulletmovers.planning.planned import PlannedMotion
from bulletmovers.planning.solver import ForwardPass, Grid, PathPoint, profile_through
from bulletmovers.world.controller import order
from bulletmovers.world.options import Option, declared, fixed, option, signal

MODES = ("once", "loop", "ping_pong")
_SLACK = 1.01  # by which rounding and interpolation may leave a speed's square above the safe one
_KEPT = 256  # stretches: laps repeat them, and a tick takes up those of a forecast


class _StoredStretch(Struct):
    distance: Size
    speed_squared: Size
    backing: bool
    top_speed: Size


class Stretch(NamedTuple):
    """The next part of a follower's way, planned for one top speed."""

    motion: PlannedMotion
    start: PathPoint
    end: PathPoint
    """Where it starts and ends, measured in the direction of travel."""
    backing: bool
    speed: float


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

    def resumed(self, stored: _StoredStretch) -> Stretch:
        """Plan a stretch of a world state again."""
        if stored.backing not in self._passes or stored.distance > self.path.length + TINY:
            raise ValueError("its stretch is not a part of this curve")
        most = _SLACK * self._passes[stored.backing].ceiling_at(stored.distance) + TINY
        start = PathPoint(stored.distance, min(stored.speed_squared, most))
        return self._stretch(start, stored.backing, stored.top_speed)

    def advanced(self, stretch: Stretch, time: float) -> tuple[Stretch, float]:
        """Return the stretch under way `time` seconds after this one began, and the time within it."""
        while time >= stretch.motion.duration and not self.is_last(stretch):
            start, backing = stretch.end, stretch.backing
            if self._is_at_end(start):
                start, backing = PathPoint(0.0, start.x), self._mode == "ping_pong" and not backing
            time, stretch = time - stretch.motion.duration, self._stretch(start, backing, stretch.speed)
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
            times, distances, speeds, accelerations = map(np.asarray, profile.columns())
            profile = SpeedProfile(times, self.path.length - distances, -speeds, -accelerations)
        return Stretch(PlannedMotion(self.path, profile), start, points[-1], backing, speed)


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

    _paused: bool = stored(False)
    _finished: bool = stored(False)

    finished: Signal = signal()
    """`()`: it has come to rest at the end. Only `mode="once"` does."""

    def _prepare(self) -> None:
        path = path_along(self.curve, self.facing, self.tilt)
        if self.mode == "loop" and not self.curve.closed:
            raise ValueError("mode='loop' needs a Curve with closed=True; for an open one use 'ping_pong'")
        constraints = constraints_of(self.max_acceleration, self.max_turn_rate, self.loads, self.margin)
        self._circuit = Circuit(path, Grid.of(path, constraints), self.mode)
        self._take(self._circuit.starting(0.0, 0.0, False, self.speed))

    def _build(self) -> None:
        super()._build()
        self._handle.teleport(start := self._stretch.motion._pose_at(0.0))
        self._handle.command(start)  # so that the jump does not pass for someone else's

    @property
    def distance(self) -> float:
        """Its place along the curve (m), from 0 to the curve's length."""
        distance = float(self._stretch.motion._profile.state_at(self._handle.elapsed())[0])
        return min(max(distance, 0.0), self._circuit.path.length)

    @order
    def pause(self) -> None:
        """Brake within the limits, and wait for `resume`."""
        self._task.check_open()
        self._paused = self._replan = True
        self._task.wake()

    @order
    def resume(self) -> None:
        """Go on after `pause`, speeding up within the limits."""
        self._task.check_open()
        self._paused, self._replan = False, True
        self._task.wake()

    def set_speed(self, speed: float) -> None:
        """Set `speed` (m/s)."""
        self.speed = speed

    def _play(self, dt: float, ticks: int = 1) -> int:
        return ticks * super()._play(
            dt * ticks
        )  # a stretch hands its spare time on, so one long tick will do

    def _next_motion(self) -> PlannedMotion | None:
        """Go on as planned, unless its top speed has changed or someone has moved the deck."""
        handle, stretch, speed = self._handle, self._stretch, 0.0 if self._paused else self.speed
        pose, jumped = handle.pose(), handle.disturbed() == "teleported"
        expected = handle.disturbed() and from_pose(stretch.motion._pose_at(handle.elapsed()))
        is_off = expected is not None and not expected.is_close(from_pose(pose))
        if is_off or jumped or speed != stretch.speed:
            distance = (
                self._circuit.path.nearest(np.array(pose[0]), self.distance) if is_off else self.distance
            )
            present = 0.0 if jumped else stretch.motion._profile.state_at(handle.elapsed())[1]
            self._take(stretch := self._circuit.starting(distance, present, stretch.backing, speed))
            handle.restart()
        elif self._circuit.is_last(stretch) and handle.elapsed() >= stretch.motion.duration:
            return None
        if is_off or jumped:
            self._finished &= not stretch.motion.duration
            handle.teleport(stretch.motion._pose_at(0.0), keep_momentum=not jumped)
        return stretch.motion

    def _motion_ended(self) -> None:
        """Go on to the next stretch with the rest of this tick, or else rest."""
        stretch, time = self._circuit.advanced(self._stretch, self._handle.elapsed())
        self._take(stretch)
        self._handle.restart(time)
        self._handle.play(stretch.motion, stretch.motion.duration - TINY)
        if self._circuit.is_last(stretch) and time >= stretch.motion.duration - TINY:
            self._task.sleep()
            if self._circuit.finishes(stretch) and not self._finished:
                self._finished = True
                self.finished.fire()

    def _take(self, stretch: Stretch) -> None:
        self._stretch, self._motion = stretch, stretch.motion

    @property
    def _stored_stretch(self) -> _StoredStretch:
        return _StoredStretch(*self._stretch.start, self._stretch.backing, self._stretch.speed)

    @_stored_stretch.setter
    def _stored_stretch(self, stored: _StoredStretch) -> None:
        self._take(self._circuit.resumed(stored))

    def _route(self) -> list[checks.Array]:
        return [self._circuit.path.route()]
