"""CFrameMover: walks a pose along a path."""

import math
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from functools import partial

import numpy as np

from bulletmovers.core import checks
from bulletmovers.core import pose as pm
from bulletmovers.core.cframe import CFrame, from_pose, pose_of
from bulletmovers.core.checks import VectorLike
from bulletmovers.core.errors import BulletMoversError
from bulletmovers.core.mover import Movable
from bulletmovers.core.paths import PathLike
from bulletmovers.core.pose import Pose, Vec
from bulletmovers.core.signal import FirstError, Signal
from bulletmovers.core.stored import SMALLEST, Count, Record, Size, stored
from bulletmovers.kinematics.deck import Frame
from bulletmovers.movers.handles import DeckHandle, Handle, PivotHandle
from bulletmovers.movers.path_mover import PROGRESS, PathMover
from bulletmovers.movers.profile import TINY, Limits
from bulletmovers.movers.steering import (
    AT_REST,
    STOP,
    Corner,
    LimitedMove,
    Rates,
    SteadyMove,
    plan_corners,
    redirected,
)
from bulletmovers.world.controller import order
from bulletmovers.world.kinematic_body import KinematicBody
from bulletmovers.world.options import declared, fixed, option
from bulletmovers.world.schedule import MANUAL
from bulletmovers.world.world import World


@dataclass(frozen=True)
class MoverNoise:
    """Footsteps, for whatever listens to a walking CFrameMover.

    Args:
        signal: is fired with `(position, loudness, target)` while the mover walks.
        interval: the seconds between two noises.
        loudness: a number, or a function of the mover's speed.
    """

    signal: Signal
    interval: float = 0.5
    loudness: float | Callable[[float], float] = 1.0

    def __post_init__(self) -> None:
        if not callable(getattr(self.signal, "fire", None)):
            raise TypeError(f"signal must have a fire method, got {checks.show(self.signal)}")
        checks.positive("interval", self.interval)
        if not callable(self.loudness):
            checks.non_negative("loudness", self.loudness)


_kinematic = partial(checks.instance, kind=KinematicBody)
_noise = checks.optional(partial(checks.instance, kind=MoverNoise))


def _movable(name: str, value: object) -> Movable:
    if not isinstance(value, Movable):
        raise TypeError(
            f"{name} must have get_pivot() and pivot_to(), got {checks.show(value)}; "
            "for a body id, use world.kinematic(body_id)"
        )
    return value


@declared
class CFrameMover(PathMover):
    """Moves something straight from step to step of a path, level and facing where it goes.

    The times of the steps are ignored.

    Args:
        target: a KinematicBody, a Pivot, or anything else with `get_pivot()` and `pivot_to()`.
        speed: its speed (m/s).
        turn_speed: how fast it turns (rad/s). The default suits a character, and spins cargo off a deck.
        height_offset: is added to each step's Z (m). None takes the pivot's height above the first step of
            the first path, or 0 if it is below, and keeps that.
        step_distance: the distance (m) within which a step is reached: horizontally, or in 3D on a leg that
            is steeper than 45°. With 0, it lands on each step exactly.
        stuck_timeout: the path fails after this many seconds without coming 0.05 m closer to the step. With
            None, it waits for ever.
        max_acceleration: its limit in m/s², and in rad/s² for turning. With one, it keeps within
            `step_distance` of its corners, and ends at rest exactly on the last step, facing its way. With
            None, it starts and stops at once, which throws a load.
        noise: a MoverNoise to fire while it walks.
        manual: run only when you call `step(dt)`, and not in a world's tick.
        world: the world to run in, for a target that has none.

    Raises:
        ValueError: the target has no world, and neither `world` nor `manual` is given.
        BulletMoversError: the target already has a controller.
    """

    target: Movable = fixed(_movable)
    _: KW_ONLY
    speed: float = option(checks.non_negative, default=8.0)
    turn_speed: float = option(checks.non_negative, default=10.0)
    height_offset: float | None = option(checks.optional(checks.number), default=None)
    step_distance: float = option(checks.non_negative, default=0.25)
    stuck_timeout: float | None = option(checks.optional(checks.positive), default=5.0)
    max_acceleration: float | None = option(checks.optional(checks.positive), default=None)
    noise: MoverNoise | None = option(_noise, default=None, saved=False)
    manual: bool = fixed(checks.flag, default=False)
    world: World | None = fixed(checks.optional(partial(checks.instance, kind=World)), default=None)

    _nudge: Vec = stored(pm.ZERO)
    _face: Vec | None = stored(None)
    _leg_start: Vec = stored(pm.ZERO, "set_off_from")
    _steps_frame: Pose | None = stored(None)
    """The frame of the steps in the handle's, if they differ."""
    _leg: Count = stored(0, "heading_for")
    """With a limit: the step that it heads for, which it may have reported as reached already."""
    _motion: SteadyMove | LimitedMove | None = stored(None, "move")
    _stale: bool = stored(True, "new_orders")
    """Whether that motion has to be planned again."""
    _since_noise: Size = stored(0.0)

    def _build(self) -> None:
        body = self.target if isinstance(self.target, KinematicBody) else None
        self._handle: Handle = PivotHandle(self.target) if body is None else DeckHandle(body)
        self.world = _world_for(body, self.world, self.manual)
        self._manual_ticks = 0
        self._aim = pm.ZERO  # the current step, as it is aimed at
        self._uneventful_until = 0.0  # the time of the motion before which its ticks only play it
        self._corners: tuple[Corner, ...] = ()  # with a limit: how fast it may pass each step
        self._join(self.world, body, phase=MANUAL if self.manual else "move")
        self._handle.move_with(None)

    @order
    def follow(self, path: PathLike, *, relative_to: KinematicBody | None = None) -> None:
        """Start on a path of Waypoints or points. Any present path ends with `arrived(False)`.

        With `relative_to`, the path is given in world coordinates as they are now, and moves with that body
        from then on. So does the target, which must be a KinematicBody, until it gets a path without.
        """
        self._handle.checked_parent(checks.optional(_kinematic)("relative_to", relative_to))
        self._follow(path, relative_to)

    @staticmethod
    def advance(
        pivot: CFrame, target: VectorLike, speed: float, turn_speed: float, dt: float
    ) -> tuple[CFrame, bool]:
        """Work out one tick's move toward a point, and change nothing.

        The yaw turns the short way toward the direction of travel. Pitch and roll are dropped.

        Args:
            pivot: the present pose.
            target: the point to go to (m).
            speed: the speed (m/s).
            turn_speed: how fast it turns (rad/s).
            dt: the length of the tick (s).

        Returns:
            The new pose, and whether that is at the target.
        """
        start, goal = pose_of("pivot", pivot), checks.vector("target", target)
        speeds = checks.non_negative("speed", speed), checks.non_negative("turn_speed", turn_speed)
        pose = SteadyMove(start, goal, *speeds)._pose_at(checks.non_negative("dt", dt))
        return from_pose(pose), pose[0] == goal

    @order
    def step(self, dt: float) -> None:
        """Advance a mover by `dt` seconds. Raises BulletMoversError unless it has `manual=True`."""
        dt = checks.non_negative("dt", dt)
        self._task.check_open()
        if not self.manual:
            raise BulletMoversError("step(dt) is for manual=True; this mover runs in its world's tick")
        if dt >= SMALLEST and not self._task.destroyed:
            self._handle.check()
            self._manual_ticks += 1
            PathMover.tick(self, dt)

    @order
    def face(self, point: VectorLike | None) -> None:
        """Turn toward `point` whenever no path is running. None ends that."""
        point = None if point is None else checks.vector("point", point)
        self._task.check_open()
        self._face, self._stale = point and pm.unapply(self._handle.frame(), point), True
        self._task.wake()

    @order
    def set_nudge(self, offset: VectorLike | None) -> None:
        """Shift every step but the last by `offset` (m, world axes). None ends that."""
        offset = pm.ZERO if offset is None else checks.vector("offset", offset)
        self._task.check_open()
        if offset != self._nudge:
            self._task.interrupt()
            self._nudge = offset
            self._replan()

    @order
    def teleport(self, position: VectorLike) -> None:
        """Drop the path, then jump to `position` with any riders, keeping the facing."""
        point = checks.vector("position", position)
        with FirstError() as errors:
            errors.call(self._stop)
            if not self._task.destroyed:
                self._task.check_open()
                self._motion = None
                self._handle.teleport((pm.unapply(self._handle.frame(), point), self._handle.pose()[1]))

    def _parts(self) -> tuple[object, ...]:
        return self, self._handle

    def _let_go(self, coming: Record | None) -> None:
        self._handle.move_with(None)

    def _finish(self) -> None:
        self._handle.move_with(None)
        super()._finish()

    def _loaded(self) -> None:
        super()._loaded()
        if self._steps and self._leg >= len(self._steps):
            raise ValueError("it heads for a step that its path does not have")
        stale, leg = self._stale, self._leg
        self._replan()
        self._stale, self._leg = stale, leg
        self._uneventful_until = 0.0 if self._motion is None else self._first_event(self._motion)

    def _now(self) -> int:
        return self._manual_ticks if self.manual else super()._now()

    def _current_pose(self) -> Pose:
        handle = self._handle
        return handle.deck.pivots.target if isinstance(handle, DeckHandle) else handle.pose()

    def _use_frame(self, frame: Frame | None) -> None:
        handle, before = self._handle, self._handle.frame()
        if frame is not None or before != pm.IDENTITY or self._frame is not None:
            velocity, yaw_rate = self._rates()
            handle.move_with(None if frame is None else frame.deck)
            self._steps_frame = None if frame is None else pm.invert(handle.frame())
            change = pm.compose(pm.invert(handle.frame()), before)
            self._face = self._face and pm.apply(change, self._face)
            if self._motion is not None and self.max_acceleration is not None:
                self._brake((pm.rotate(change[1], velocity), yaw_rate), self.max_acceleration)
        self._frame = frame

    def _begin(self) -> None:
        self._leg_start, self._leg = self._handle.pose()[0], 0
        self._replan()

    def _option_changed(self, name: str) -> None:
        if self.max_acceleration is None and not self._steps:
            self._motion = None
        if name == "speed":
            self._stale = True  # the corners hold for any speed
        else:
            self._replan()

    def _replan(self) -> None:
        self._stale = True
        if not self._steps:
            return
        if self.height_offset is None:
            first = pm.apply(self._steps_frame or pm.IDENTITY, self._steps[0]._point)
            vars(self)["height_offset"] = max(0.0, self._leg_start[2] - first[2])  # found, so no order
        self._aim, self._leg = self._goal(self._index), max(self._leg, self._index)
        if self.max_acceleration is not None:
            goals = [self._goal(index) for index in range(len(self._steps))]
            self._corners = plan_corners(self._leg_start, goals, self.step_distance)

    def _aim_at(self, index: int) -> None:
        super()._aim_at(index)
        if self._steps:
            self._aim = self._goal(index)
            self._stale |= self.max_acceleration is None

    def _end(self, reached: bool) -> None:
        self._stale = True
        if self.max_acceleration is None:
            self._motion = None
        super()._end(reached)

    def _goal(self, index: int) -> Vec:
        point = self._steps[index]._point
        point = point if index + 1 == len(self._steps) else pm.add(point, self._nudge)
        x, y, z = point if self._steps_frame is None else pm.apply(self._steps_frame, point)
        return x, y, z + (self.height_offset or 0.0)

    def _travel(self, dt: float) -> None:
        handle, motion, until = self._handle, self._motion, self._uneventful_until
        if (
            handle.elapsed() + dt < until
            and self._index == self._leg
            and motion
            and not (self._stale or handle.disturbed())
        ):
            handle.advance(dt)
            handle.play(motion, until)
        else:
            self._travel_with_care(dt)

    def _travel_with_care(self, dt: float) -> None:
        """Travel for a tick in which it may have to plan, make a noise, reach its step or give up."""
        path, goal, limit = self._path, self._aim, self.max_acceleration
        position, landed = self._move_steadily(dt) if limit is None else self._move_within_limit(limit, dt)
        if self.noise is not None:
            self._make_noise(self.noise, position, dt)  # if this raises, the step is reported a tick later
        if self._path is not path:
            return  # a handler has ended it
        distance = math.dist(position, goal)
        if landed or self._is_near_enough(position, distance):
            self._reach()
        elif limit is None or self._may_be_stuck():
            self._watch(distance, dt)

    def _move_steadily(self, dt: float) -> tuple[Vec, bool]:
        """Move with no limit. Returns its position, and whether that is on the step."""
        motion, handle = self._motion, self._handle
        if self._stale or motion is None or handle.disturbed():
            self._leg, start = self._index, handle.pose()
            self._start(motion := SteadyMove(start, self._aim, self.speed, self.turn_speed))
        handle.advance(dt)
        position = handle.play(motion, self._uneventful_until)[0]
        return position, position == self._aim

    def _move_within_limit(self, limit: float, dt: float) -> tuple[Vec, bool]:
        """Move within the limit. Returns its position, and whether it has passed the step or rests on it."""
        move, handle, last = self._motion, self._handle, len(self._steps) - 1
        if self._stale or not isinstance(move, LimitedMove) or self._was_pushed():
            move = self._plan_move(handle.pose(), self._rates_on_path(limit), limit)
        time = handle.advance(dt)
        while time >= move.duration and self._leg < last:
            self._leg, end, time = self._leg + 1, move.duration, time - move.duration
            move = self._plan_move(move._pose_at(end), move.rates_at(end), limit)
            handle.restart(time)
        if self._leg == last and time >= move.settled:
            handle.command((goal := self._goal(last), move._pose_at(time)[1]))
            return goal, True
        pose = handle.play(move, self._uneventful_until if self._index == self._leg else 0.0)
        return pose[0], self._index < self._leg

    def _plan_move(self, start: Pose, rates: Rates, limit: float) -> LimitedMove:
        limits = Limits(self.speed, self.turn_speed, limit, None)
        self._start(
            move := LimitedMove(start, rates, limits, self._goal(self._leg), self._corners[self._leg], None)
        )
        return move

    def _start(self, motion: SteadyMove | LimitedMove) -> None:
        self._motion, self._stale, self._uneventful_until = motion, False, self._first_event(motion)
        self._handle.restart()

    def _first_event(self, motion: SteadyMove | LimitedMove) -> float:
        """Return the time of a motion before which its ticks would only play it."""
        brisk = self.speed * min(1.0, self.stuck_timeout or 1.0) > 2.0 * PROGRESS  # so it cannot seem stuck
        if self._steps and brisk and self.noise is None:
            return motion.time_within(self.step_distance + TINY, self._is_steep(self._leg))
        return 0.0

    def _was_pushed(self) -> bool:
        """Return whether someone has put the target somewhere other than where its motion has it."""
        handle = self._handle
        if self._motion is None or not handle.disturbed():
            return False
        return handle.disturbed() == "teleported" or handle.pose() != self._motion._pose_at(handle.elapsed())

    def _rates(self) -> Rates:
        if self._motion is None or self._handle.disturbed() == "teleported":
            return AT_REST
        return self._motion.rates_at(self._handle.elapsed())

    def _rates_on_path(self, limit: float) -> Rates:
        """Return the velocity and yaw rate with which it goes on from where it is."""
        velocity, yaw_rate = self._rates()
        if self._motion is None or not self._was_pushed():
            return velocity, yaw_rate
        self._leg = max(self._leg, self._index)
        goal, expected = self._goal(self._leg), self._motion._pose_at(self._handle.elapsed())[0]
        old, new = pm.sub(goal, expected), pm.sub(goal, self._handle.pose()[0])
        room = self._corners[self._leg].stopping_room(math.hypot(*new))
        return redirected(velocity, old, new, room, limit), yaw_rate

    def _may_be_stuck(self) -> bool:
        """Return whether a mover with a limit is held up or crawling.

        Distance alone cannot tell, because a turn may lead away from the step, or end after it is reached.
        """
        if isinstance(self._motion, LimitedMove) and self._handle.elapsed() >= self._motion.duration:
            return False
        return bool(self._handle.disturbed()) or math.hypot(*self._rates()[0]) <= PROGRESS

    def _is_near_enough(self, position: Vec, distance: float) -> bool:
        reach = self.step_distance + TINY
        if pm.flat_distance(position, self._aim) > reach:
            return False
        if self.max_acceleration is not None and self._index + 1 == len(self._steps):
            return False  # it has to come to rest there
        return distance <= reach or not self._is_steep(self._index)

    def _is_steep(self, index: int) -> bool:
        origin, goal = self._goal(index - 1) if index else self._leg_start, self._goal(index)
        return abs(goal[2] - origin[2]) > pm.flat_distance(goal, origin) + TINY

    def _idle(self, dt: float) -> bool:
        handle, move, limit = self._handle, self._motion, self.max_acceleration
        if limit is None:
            if self._face is not None:
                handle.command(SteadyMove(handle.pose(), self._face, 0.0, self.turn_speed)._pose_at(dt))
            return self._face is not None
        if self._face is None and self._rates() == AT_REST:
            self._motion = None
            return False
        if self._stale or move is None or self._was_pushed():
            move = self._brake(self._rates(), limit)
        handle.advance(dt)
        handle.play(move, 0.0)
        return True

    def _brake(self, rates: Rates, limit: float) -> LimitedMove:
        limits = Limits(0.0, self.turn_speed, limit, None)
        self._start(move := LimitedMove(self._handle.pose(), rates, limits, None, STOP, self._face))
        return move

    def _make_noise(self, noise: MoverNoise, position: Vec, dt: float) -> None:
        self._since_noise += dt if self.speed else 0.0
        if self._since_noise + TINY >= noise.interval:
            self._since_noise = max(0.0, self._since_noise - noise.interval) % noise.interval
            loudness = noise.loudness(self.speed) if callable(noise.loudness) else noise.loudness
            noise.signal.fire(np.array(position), loudness, self.target)


def _world_for(body: KinematicBody | None, world: World | None, manual: bool) -> World | None:
    if body is not None:
        if world not in (None, body.world):
            raise ValueError("world is not the world of the target")
        return body.world
    if world is None and not manual:
        raise ValueError("the target has no world to run in: give world=, or manual=True and call step(dt)")
    return world
