"""CFrameMover: walks a pose along a path."""

from __future__ import annotations

import math
from functools import partial

import numpy as np

from bulletmovers.core import checks
from bulletmovers.core import pose as pm
from bulletmovers.core.cframe import CFrame, from_pose, pose_of
from bulletmovers.core.checks import VectorLike
from bulletmovers.core.errors import BulletMoversError
from bulletmovers.core.mover import Movable
from bulletmovers.core.paths import point_of
from bulletmovers.core.pose import Pose, Vec
from bulletmovers.core.signal import FirstError
from bulletmovers.motion.corners import Corner, plan_corners
from bulletmovers.motion.profile import TINY, Limits
from bulletmovers.motion.steering import Inertia
from bulletmovers.motion.stride import Stride
from bulletmovers.movers.handles import BodyHandle, PlainHandle
from bulletmovers.movers.noise import MoverNoise
from bulletmovers.movers.path_mover import PROGRESS, PathMover
from bulletmovers.sim.kinematic_body import KinematicBody
from bulletmovers.sim.options import Fixed, Option
from bulletmovers.sim.world import World

_noise = checks.optional(partial(checks.instance, kind=MoverNoise))


class CFrameMover(PathMover):
    """Moves `target` straight from step to step, level and facing where it goes. Step times are ignored.

    Args:
        target: a KinematicBody, a Pivot, or anything else with `get_pivot()` and `pivot_to()`.
        speed: m/s.
        turn_speed: rad/s. The default suits a character, and spins cargo off a deck.
        height_offset: m added to each step's Z. None takes the pivot's height above the first step of the
            first path, never below 0, for good.
        step_distance: m within which a step is reached: horizontally, or in 3D on a leg steeper than 45°.
            0 lands on each step exactly.
        stuck_timeout: s without coming 0.05 m closer to the step, after which the path fails. None waits.
        max_acceleration: m/s², and rad/s² for turning. With it the mover slows for corners and ends at
            rest exactly on the last step. None starts and stops at once, which throws a load.
        noise: a MoverNoise to fire while it walks.
        manual: run on `step(dt)` alone, not in a world's tick.
        world: the world to run in, for a target that has none.
    """

    __slots__ = (
        "_aim", "_corners", "_elapsed", "_face", "_handle", "_height_offset", "_inertia", "_leg_start",
        "_manual", "_manual_ticks", "_max_acceleration", "_noise", "_nudge", "_since_noise",
        "_step_distance", "_stride", "_target", "_turn_speed", "_world",
    )  # fmt: skip
    _PARTS = ("_orders", "_handle", "_inertia")

    target = Fixed[Movable]()
    turn_speed = Option[float](checks.non_negative)
    height_offset = Option[float | None](checks.optional(checks.number))
    step_distance = Option[float](checks.non_negative)
    max_acceleration = Option[float | None](checks.optional(checks.positive))
    noise = Option[MoverNoise | None](_noise)
    manual = Fixed[bool]()
    world = Fixed[World | None]()

    def __init__(
        self,
        target: Movable,
        *,
        speed: float = 8.0,
        turn_speed: float = 10.0,
        height_offset: float | None = None,
        step_distance: float = 0.25,
        stuck_timeout: float | None = 5.0,
        max_acceleration: float | None = None,
        noise: MoverNoise | None = None,
        manual: bool = False,
        world: World | None = None,
    ) -> None:
        if not isinstance(target, Movable):
            raise TypeError(
                f"target must have get_pivot() and pivot_to(), got {checks.show(target)}; "
                "for a body id, use world.kinematic(body_id)"
            )
        body = target if isinstance(target, KinematicBody) else None
        self._target = target
        self._handle = PlainHandle(target) if body is None else BodyHandle(body)
        self._turn_speed = checks.non_negative("turn_speed", turn_speed)
        self._height_offset = checks.optional(checks.number)("height_offset", height_offset)
        self._step_distance = checks.non_negative("step_distance", step_distance)
        self._max_acceleration = checks.optional(checks.positive)("max_acceleration", max_acceleration)
        self._noise = _noise("noise", noise)
        self._manual = checks.flag("manual", manual)
        self._world = _world_for(body, world, self._manual)
        self._manual_ticks = 0
        self._nudge = pm.ZERO
        self._face: Vec | None = None
        self._leg_start = self._aim = pm.ZERO  # where the path began, and the current step as it is aimed at
        self._since_noise = 0.0
        self._stride: Stride | None = None  # with no limit: the motion to the current step
        self._elapsed = 0.0  # s of that motion
        self._inertia = Inertia()  # with a limit: its velocities
        self._corners: tuple[Corner, ...] = ()  # and how fast it may pass each step
        super().__init__(self._world, body, speed=speed, stuck_timeout=stuck_timeout)

    @staticmethod
    def advance(
        pivot: CFrame, target: VectorLike, speed: float, turn_speed: float, dt: float
    ) -> tuple[CFrame, bool]:
        """One tick's move toward the point `target`: the new pose, and whether it is there. Pure.

        Yaw turns the short way toward the horizontal direction of travel. Pitch and roll are dropped.
        """
        start, goal = pose_of("pivot", pivot), checks.vector("target", target)
        speeds = checks.non_negative("speed", speed), checks.non_negative("turn_speed", turn_speed)
        pose = Stride(start, goal, *speeds).pose_at(checks.non_negative("dt", dt))
        return from_pose(pose), pose[0] == goal

    def step(self, dt: float) -> None:
        """Advance a `manual=True` mover by `dt` seconds."""
        dt = checks.non_negative("dt", dt)
        self._check_open()
        if not self._manual:
            raise BulletMoversError("step(dt) is for manual=True; this mover runs in its world's tick")
        if dt >= checks.SMALLEST and not self._seat.destroyed:
            self._handle.check()
            self._manual_ticks += 1
            PathMover.tick(self, dt)

    def face(self, point: VectorLike | None) -> None:
        """Turn toward `point` whenever no path is running. None ends that."""
        point = None if point is None else checks.vector("point", point)
        self._check_open()
        self._face = point
        self._wake()

    def set_nudge(self, offset: VectorLike | None) -> None:
        """Shift every step but the last by `offset` (m, world axes). None ends that."""
        offset = pm.ZERO if offset is None else checks.vector("offset", offset)
        self._check_open()
        if offset != self._nudge:
            self._nudge = offset
            self._replan()

    def teleport(self, position: VectorLike) -> None:
        """Drop the path, then jump to `position` with any riders, keeping the facing."""
        point = checks.vector("position", position)
        with FirstError() as errors:
            with self._orders.uncounted():
                errors.call(self.stop)
            if not self._seat.destroyed:
                self._check_open()
                self._inertia.halt()
                self._handle.teleport((point, self._handle.pose()[1]))

    def _now(self) -> int:
        return self._manual_ticks if self._manual else super()._now()

    def _wake(self) -> None:
        if not self._manual:
            super()._wake()

    def _current_pose(self) -> Pose:
        return self._handle.pose()

    def _begin(self) -> None:
        self._leg_start = self._handle.pose()[0]
        self._replan()

    def _option_changed(self, name: str) -> None:
        if self._max_acceleration is None and not self._steps:
            self._inertia.halt()
        if name == "speed":
            self._stride = None  # the corners hold for any speed
        else:
            self._replan()

    def _replan(self) -> None:
        if not self._steps:
            return
        if self._height_offset is None:
            self._height_offset = max(0.0, self._leg_start[2] - point_of(self._steps[0])[2])
        self._aim, self._stride = self._goal(self._index), None
        if self._max_acceleration is not None:
            goals = [self._goal(index) for index in range(len(self._steps))]
            self._corners = plan_corners(self._leg_start, goals, self._step_distance)

    def _aim_at(self, index: int) -> None:
        super()._aim_at(index)
        if self._steps:
            self._aim, self._stride = self._goal(index), None

    def _end(self, reached: bool) -> None:
        if self._max_acceleration is None:
            self._inertia.halt()
        super()._end(reached)

    def _goal(self, index: int) -> Vec:
        point = point_of(self._steps[index])
        x, y, z = point if index + 1 == len(self._steps) else pm.add(point, self._nudge)
        return x, y, z + (self._height_offset or 0.0)

    def _travel(self, dt: float) -> None:
        path, goal, limit = self._orders.path, self._aim, self._max_acceleration
        pose, landed = self._stride_on(dt) if limit is None else self._steer_on(limit, dt)
        self._handle.command(pose)
        if self._noise is not None:
            self._make_noise(self._noise, pose[0], dt)  # if this raises, the step is reported a tick later
        if self._orders.path != path:
            return  # a handler has ended it
        distance = math.dist(pose[0], goal)
        if landed or self._is_near_enough(pose[0], distance):
            self._reach()
        # Braking out of a turn can lead away from the step for long, and a kinematic body cannot be held up.
        elif limit is None or isinstance(self._handle, PlainHandle) or self._inertia.speed() <= PROGRESS:
            self._watch(distance, dt)

    def _stride_on(self, dt: float) -> tuple[Pose, bool]:
        """The next pose with no limit, and whether that is on the step."""
        if self._stride is None or self._handle.was_moved():
            self._stride = Stride(self._handle.pose(), self._aim, self._speed, self._turn_speed)
            self._elapsed = 0.0
            self._inertia.velocity = self._stride.velocity()  # in case it is given a limit on the way
        self._elapsed += dt
        pose = self._stride.pose_at(self._elapsed)
        return pose, pose[0] == self._aim

    def _steer_on(self, limit: float, dt: float) -> tuple[Pose, bool]:
        """The next pose within the limit, and whether that passes the step or rests on it."""
        start, goal, inertia = self._handle.pose(), self._aim, self._inertia
        distance = math.dist(start[0], goal)
        room = self._corners[self._index].stopping_room(distance)
        if self._handle.was_teleported():
            inertia.halt()
        elif self._handle.was_moved():
            inertia.redirect(start[0], goal, room, limit, dt)
        position, orientation = inertia.steer(
            start, goal, room, Limits(self._speed, self._turn_speed, limit), dt
        )
        if inertia.speed() <= limit * dt + TINY and math.dist(position, goal) <= TINY:
            return (goal, orientation), True
        passes = distance <= inertia.speed() * dt + TINY and self._index + 1 < len(self._steps)
        return (position, orientation), passes

    def _is_near_enough(self, position: Vec, distance: float) -> bool:
        index, goal, reach = self._index, self._aim, self._step_distance + TINY
        if pm.flat_distance(position, goal) > reach:
            return False
        if self._max_acceleration is not None and index + 1 == len(self._steps):
            return False  # it has to come to rest there
        origin = self._goal(index - 1) if index else self._leg_start
        steep = abs(goal[2] - origin[2]) > pm.flat_distance(goal, origin) + TINY
        return not steep or distance <= reach

    def _idle(self, dt: float) -> bool:
        if self._handle.was_teleported():
            self._inertia.halt()
        if self._face is None and self._inertia.at_rest():
            return False
        pose, limit = self._handle.pose(), self._max_acceleration
        toward = pose[0] if self._face is None else self._face
        if limit is None:
            self._handle.command(Stride(pose, toward, 0.0, self._turn_speed).pose_at(dt))
        else:
            self._handle.command(
                self._inertia.steer(pose, toward, 0.0, Limits(0.0, self._turn_speed, limit), dt)
            )
        return True

    def _make_noise(self, noise: MoverNoise, position: Vec, dt: float) -> None:
        self._since_noise += dt if self._speed else 0.0
        if self._since_noise + TINY >= noise.interval:
            self._since_noise = max(0.0, self._since_noise - noise.interval) % noise.interval
            loudness = noise.loudness(self._speed) if callable(noise.loudness) else noise.loudness
            noise.signal.fire(np.array(position), loudness, self._target)


def _world_for(body: KinematicBody | None, world: World | None, manual: bool) -> World | None:
    if world is not None:
        checks.instance("world", world, World)
    if body is not None:
        if world not in (None, body.world):
            raise ValueError("world is not the world of the target")
        return body.world
    if world is None and not manual:
        raise ValueError("the target has no world to run in: give world=, or manual=True and call step(dt)")
    return world
