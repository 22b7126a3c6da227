"""Playback: makes a body follow a function of time."""

import copy
import math
from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY
from typing import Any, TypeAlias

from bulletmovers.core import checks
from bulletmovers.core import pose as pm
from bulletmovers.core.cframe import CFrame, from_pose, placement
from bulletmovers.core.checks import VectorLike
from bulletmovers.core.paths import ROUTE_POINTS
from bulletmovers.core.pose import Pose, Vec
from bulletmovers.core.signal import Signal
from bulletmovers.core.state import is_users
from bulletmovers.core.stored import stored
from bulletmovers.kinematics.linkage import Positions
from bulletmovers.kinematics.motion import Motion
from bulletmovers.kinematics.twists import continued, mean_twist
from bulletmovers.motion_files.accelerogram import Accelerogram
from bulletmovers.movers.deck_mover import DeckMover
from bulletmovers.movers.handles import DeckHandle
from bulletmovers.movers.keyframes import Keyframes
from bulletmovers.movers.profile import TINY
from bulletmovers.world.controller import order
from bulletmovers.world.kinematic_body import JointPositions
from bulletmovers.world.options import declared, fixed, option, signal

_SAME_PLACE = 1e-6  # m or rad
PoseFunction: TypeAlias = Callable[[float], CFrame | VectorLike]
JointFunction: TypeAlias = Callable[[float], JointPositions]


@declared
class Playback(DeckMover):
    """Makes a deck, or its joints, follow a function of time.

    The deck teleports to `motion(0)` at once, with its riders. If the motion begins under way, so do they.
    A motion that has a `duration`, as a Trajectory and a planned motion do, ends there. If the motion has
    none, the duration of `joints` counts.

    Args:
        body: the deck.
        motion: takes the seconds from now, and returns a CFrame or a point. It may be None if `joints` is
            given, which leaves the base to your own calls.
        loop: start again at the end, by a teleport if the motion ends somewhere else than it began.
        joints: takes the seconds from now, and returns positions as `body.set_joints` takes them.
        relative_to: a KinematicBody. The motion's poses are as the world is now, and move with it from then
            on.

    Raises:
        ValueError: `loop` is True for a motion with no duration.
        BulletMoversError: the body already has a controller.
    """

    motion: PoseFunction | None = fixed(checks.optional(checks.function))
    _: KW_ONLY
    loop: bool = option(checks.flag, default=False)
    joints: JointFunction | None = fixed(checks.optional(checks.function), default=None)

    _paused: bool = stored(False)
    _ended: bool = stored(False, "finished")

    finished: Signal = signal()
    """`()`: the motion has ended. A loop never does."""

    def _prepare(self) -> None:
        self._handle: DeckHandle  # it has one motion, so it plays and forecasts that itself
        if self.motion is None and self.joints is None:
            raise TypeError("motion must be callable, got None; that needs joints=")
        if isinstance(self.motion, Accelerogram):
            raise TypeError("motion is an Accelerogram, which has no poses to play; give it to a RideCase")
        durations = (getattr(each, "duration", None) for each in (self.motion, self.joints))
        duration = next((each for each in durations if each is not None and each != math.inf), None)
        self._duration = checks.optional(checks.non_negative)("motion.duration", duration)
        self._sampled = samplable(self.motion, self._handle.pose()[1])  # which the batch can play
        self._loaded()

    def _build(self) -> None:
        super()._build()
        try:
            self.body.teleport(from_pose(self._pose_at(0.0)), joints=self._joints_at(0.0))
            self._launch(0.0, self.body.world.time_step)
        except Exception:  # the motion is the user's, and only the body can check its joints
            self._task.end()
            raise

    @order
    def pause(self) -> None:
        """Stop its time at once, as a film stops. That can throw a load; a CurveFollower brakes."""
        self._task.check_open()
        self._task.interrupt()
        self._paused = True

    @order
    def resume(self) -> None:
        """Go on from the same moment, at once."""
        self._task.check_open()
        self._paused = False
        self._task.wake()

    def tick(self, dt: float) -> None:
        if self._ended or self._paused:
            self._task.sleep()
            return
        time = self._handle.advance(dt)
        if self._duration is None or time < self._duration - TINY:
            self._command(time)
            return
        self._handle.restart(time := self._wrapped(time))
        if self.loop:
            self._rewind(self._duration, time - dt, dt)
        self._ended = not self.loop
        self._command(time)
        if self._ended:
            self.finished.fire()

    def _wrapped(self, time: float) -> float:
        """Return the motion's own time after it has been played for this long."""
        if self._duration is None or time < self._duration - TINY:
            return time
        return max(0.0, (time + TINY) % self._duration - TINY) if self.loop else self._duration

    def _command(self, time: float) -> None:
        if self._sampled is not None and self.joints is None:
            self._handle.play(self._sampled, self._sampled.duration - TINY)
            return
        pose, positions = self._pose_at(time), self._joints_at(time)
        if positions is not None:
            self.body.set_joints(positions)
        if self.motion is not None:
            self._handle.command(pose)

    def _pivot_after(self, seconds: float) -> Pose:
        if self.motion is None and self.relative_to is None:
            return self._handle.decks.extrapolate(self._handle.deck, seconds)
        if self._paused or self._ended or not seconds:
            return self._handle.pose()
        return self._pose_at(self._wrapped(self._handle.elapsed() + seconds))

    def _begins_under_way(self) -> bool:
        return not (self._paused or self._ended)

    def _joint_forecast(self, seconds: float) -> Positions | None:
        scripted = self._handle.deck.joints
        if scripted is None or self.joints is None:
            return None
        if self._paused or self._ended:
            return scripted.target
        return self._positions_at(self._wrapped(self._handle.elapsed() + seconds))

    def _rewind(self, duration: float, time: float, dt: float) -> None:
        """Jump to a `time` just before the start, unless the motion ends where it begins."""
        (start, first), (end, last) = self._state_at(0.0), self._state_at(duration)
        if math.dist(first or (), last or ()) > _SAME_PLACE or not from_pose(start).is_close(from_pose(end)):
            self._handle.teleport(*self._led_in(time, dt))
            self._launch(time, dt)

    def _launch(self, time: float, dt: float) -> None:
        pose, positions = self._led_in(time - dt, dt)
        if self.motion is None and self.relative_to is None:
            deck = self._handle.deck
            pose = pm.interpolate(deck.pivots.current, deck.pivots.earlier, dt / deck.earlier_dt)
        self._handle.launch(pose, positions, dt)

    def _led_in(self, time: float, dt: float) -> tuple[Pose, Positions | None]:
        """Return the pose and the joints at a time before the start, had it always had its first velocity."""
        ticks = (min(n * dt, math.inf if self._duration is None else self._duration) for n in range(3))
        (a, at_a), (b, at_b), (c, at_c) = map(self._state_at, ticks)
        linear, angular = map(_under_way, mean_twist(a, b, dt), mean_twist(b, c, dt))
        pose = (
            pm.add_scaled(a[0], linear, time),
            pm.multiply(pm.from_rotation_vector(pm.scale(angular, time)), a[1]),
        )
        if at_a is None or at_b is None or at_c is None:
            return pose, None
        return pose, tuple(
            x + time / dt * _under_way((y - x, 0.0, 0.0), (z - y, 0.0, 0.0))[0]
            for x, y, z in zip(at_a, at_b, at_c, strict=True)
        )

    def _state_at(self, time: float) -> tuple[Pose, Positions | None]:
        return self._pose_at(time), self._positions_at(time)

    def _positions_at(self, time: float) -> Positions | None:
        """Return the positions of all its joints, or None if it plays none."""
        scripted, given = self._handle.deck.joints, self._joints_at(time)
        if scripted is None or given is None:
            return None
        return scripted.linkage.updated(scripted.target, "joints(t)", given)

    def _pose_at(self, time: float) -> Pose:
        if self._sampled is not None:
            return self._sampled._pose_at(min(time, self._sampled.duration))
        present = self._handle.pose()
        return present if self.motion is None else placement("motion(t)", self.motion(time), present[1])

    def _joints_at(self, time: float) -> JointPositions | None:
        if self.joints is None:
            return None
        if not isinstance(positions := self.joints(time), Mapping):
            raise TypeError(f"joints(t) must return a mapping of positions, got {checks.show(positions)}")
        return positions

    def _route(self) -> list[list[Vec]]:
        """Return its line for a picture. A user's function has none, as to call it might change the run."""
        if self._sampled is None or self._duration is None:
            return []
        return [[self._pose_at(self._duration * n / ROUTE_POINTS)[0] for n in range(ROUTE_POINTS + 1)]]

    def _loaded(self) -> None:
        if self.loop and not self._duration:
            raise ValueError("loop=True needs a motion with a duration above 0, such as a Trajectory")

    def _option_changed(self, name: str) -> None:
        self._loaded()
        self._ended = False
        self._task.wake()


def samplable(motion: Any, orientation: pm.Quat) -> Motion | None:
    """Return one of the library's motions, for a deck with this orientation. None for a user's function.

    A user's subclass may give other poses than its base would, so it counts as their own function.
    """
    if is_users(motion) or not isinstance(motion, Motion):
        return None
    if isinstance(motion, Keyframes):
        turned: Keyframes = copy.copy(motion)
        turned._lay_out(orientation)
        return turned
    return motion


def _under_way(first: Vec, second: Vec) -> Vec:
    """Return the velocity before a motion's start, from those of its first two ticks. From rest, it is 0."""
    return continued(pm.sub(pm.scale(first, 2.0), second), first)
