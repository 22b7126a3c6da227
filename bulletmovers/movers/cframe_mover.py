"""CFrameMover: walks a pose along a path."""

from __future__ import annotations

import math
from math import cos, sin

import numpy as np

from bulletmovers.core import checks
from bulletmovers.core import pose as pm
from bulletmovers.core.cframe import CFrame, from_pose, pose_of
from bulletmovers.core.checks import VectorLike
from bulletmovers.core.errors import BulletMoversError
from bulletmovers.core.mover import Movable, Pivot
from bulletmovers.core.paths import Waypoint
from bulletmovers.core.pose import Pose, Vec
from bulletmovers.core.signal import FirstError
from bulletmovers.core.state import Stateful
from bulletmovers.engine.kinematic import KinematicBody
from bulletmovers.engine.world import World
from bulletmovers.motion.profile import plan_corners, stopping_room
from bulletmovers.movers import coast, gait
from bulletmovers.movers.gait import TINY
from bulletmovers.movers.noise import MoverNoise
from bulletmovers.movers.path_mover import PROGRESS, PathMover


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
        self._target = target
        self._body = target if isinstance(target, KinematicBody) else None
        self._turn_speed = checks.non_negative("turn_speed", turn_speed)
        self._height = None if height_offset is None else checks.number("height_offset", height_offset)
        self._step_distance = checks.non_negative("step_distance", step_distance)
        self._limit = (
            None if max_acceleration is None else checks.positive("max_acceleration", max_acceleration)
        )
        self._noise = None if noise is None else checks.instance("noise", noise, MoverNoise)
        self._manual = checks.flag("manual", manual)
        self._manual_ticks = 0
        self._nudge = pm.ZERO
        self._face: Vec | None = None
        self._leg_start = self._aim = pm.ZERO  # where the path began, and the current step as it is aimed at
        self._since_noise = 0.0
        self._velocity, self._yaw_rate = pm.ZERO, 0.0
        self._plan: tuple[tuple[float, float, float], ...] = ()
        # Coasting: the pose last commanded (any other ends it), for how long yet, and the changes to make.
        self._coasting: Pose | None = None
        self._coast_for = self._yaw = self._yaw_acceleration = 0.0
        self._acceleration: Vec | None = None
        self._take_options(speed, stuck_timeout)
        super().__init__(self._choose_world(world), self._body)

    def _choose_world(self, world: World | None) -> World | None:
        if world is not None:
            checks.instance("world", world, World)
        if self._body is not None:
            if world not in (None, self._body.world):
                raise ValueError("world is not the world of the target")
            return self._body.world
        if world is None and not self._manual:
            raise ValueError(
                "the target has no world to run in: give world=, or manual=True and call step(dt)"
            )
        return world

    @staticmethod
    def advance(
        pivot: CFrame, target: VectorLike, speed: float, turn_speed: float, dt: float
    ) -> tuple[CFrame, bool]:
        """One tick's move toward the point `target`: the new pose, and whether it is there. Pure.

        Yaw turns the short way toward the horizontal direction of travel. Pitch and roll are dropped.
        """
        dt = checks.non_negative("dt", dt)
        (position, orientation), goal = pose_of("pivot", pivot), checks.vector("target", target)
        dx, dy, _ = offset = pm.sub(goal, position)
        position = gait.stride(position, offset, goal, checks.non_negative("speed", speed) * dt)
        turn_speed = checks.non_negative("turn_speed", turn_speed)
        orientation, _ = gait.steer(orientation, dx, dy, 0.0, turn_speed, None, dt)
        return from_pose((position, orientation)), position is goal

    def step(self, dt: float) -> None:
        """Advance a `manual=True` mover by `dt` seconds."""
        dt = checks.non_negative("dt", dt)
        self._check_open()
        if not self._manual:
            raise BulletMoversError("step(dt) is for manual=True; this mover runs in its world's tick")
        if dt >= checks.SMALLEST and not self._destroyed:
            if self._body is not None:
                self._body._check()
            self._manual_ticks += 1
            self._tick(dt)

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
            if self._steps:
                self._replan(self._steps)

    def set_speed(self, speed: float) -> None:
        super().set_speed(speed)
        self._coasting = None

    def teleport(self, position: VectorLike) -> None:
        """Drop the path, then jump to `position` with any riders, keeping the facing."""
        point = checks.vector("position", position)
        with FirstError() as errors:
            errors.call(self.stop)
            if not self._destroyed:
                self._check_open()
                self._velocity, self._yaw_rate = pm.ZERO, 0.0
                pose = from_pose((point, self._current_pose()[1]))
                (self._target.pivot_to if self._body is None else self._body.teleport)(pose)

    def _now(self) -> int:
        return self._manual_ticks if self._manual else super()._now()

    def _wake(self) -> None:
        if not self._manual:
            super()._wake()

    def _current_pose(self) -> Pose:
        return pose_of("get_pivot()", self._target.get_pivot()) if self._body is None else self._body._pose

    def _move(self, pose: Pose) -> None:
        if self._body is None:
            self._target.pivot_to(from_pose(pose))
        else:
            self._body._command(pose)

    def _path_origin(self) -> Vec:
        return pm.add_scaled(self._current_pose()[0], pm.UP, -(self._height or 0.0))

    def _begin(self, steps: tuple[Waypoint, ...]) -> None:
        self._leg_start = self._current_pose()[0]
        if self._height is None:
            self._height = max(0.0, self._leg_start[2] - steps[0]._point[2])
        self._replan(steps)

    def _replan(self, steps: tuple[Waypoint, ...]) -> None:
        self._coasting = None
        self._aim = self._goal(steps, self._index)
        if self._limit is not None:
            goals = [self._goal(steps, index) for index in range(len(steps))]
            self._plan = tuple(plan_corners(self._leg_start, goals, self._step_distance))

    def _aim_at(self, index: int) -> None:
        super()._aim_at(index)
        if self._steps:
            self._aim = self._goal(self._steps, index)

    def _end(self, reached: bool) -> None:
        self._coasting = None
        super()._end(reached)

    def _goal(self, steps: tuple[Waypoint, ...], index: int) -> Vec:
        x, y, z = steps[index]._point if index + 1 == len(steps) else pm.add(steps[index]._point, self._nudge)
        return x, y, z + (self._height or 0.0)

    def _tick(self, dt: float) -> None:
        # Most ticks go on as the last one did, and need none of the decisions in _travel.
        pose, body = self._coasting, self._body
        if body is not None and pose is body._pose and self._coast_for >= dt:
            self._coast_for -= dt
            (x, y, z), orientation = pose
            vx, vy, vz = self._velocity
            if self._acceleration is not None:
                ax, ay, az = self._acceleration
                self._velocity = vx, vy, vz = vx + ax * dt, vy + ay * dt, vz + az * dt
                self._yaw_rate += self._yaw_acceleration * dt
            if self._yaw_rate:
                self._yaw = yaw = self._yaw + self._yaw_rate * dt
                orientation = 0.0, 0.0, sin(0.5 * yaw), cos(0.5 * yaw)
            self._coasting = body._pose = (x + vx * dt, y + vy * dt, z + vz * dt), orientation
            return
        self._coasting = None
        if self._limit is None:
            self._velocity, self._yaw_rate = pm.ZERO, 0.0  # it has no momentum
        if self._steps and not self._refused:
            self._travel(self._steps, dt)
        else:
            super()._tick(dt)

    def _travel(self, steps: tuple[Waypoint, ...], dt: float) -> None:
        goal, body, limit = self._aim, self._body, self._limit
        start, orientation = self._current_pose() if body is None else body._pose
        x, y, z = start
        dx, dy, dz = offset = goal[0] - x, goal[1] - y, goal[2] - z
        orientation, self._yaw_rate = gait.steer(
            orientation, dx, dy, self._yaw_rate, self._turn_speed, limit, dt
        )
        if limit is None:
            speed = self._speed
            position = gait.stride(start, offset, goal, speed * dt)
            reached = position is goal
        else:
            before = math.hypot(dx, dy, dz)
            room = stopping_room(self._plan[self._index], before)
            self._velocity = vx, vy, vz = gait.accelerate(
                self._velocity, offset, self._speed, room, limit, dt
            )
            position, speed, reached = (x + vx * dt, y + vy * dt, z + vz * dt), math.hypot(vx, vy, vz), False
            if before <= speed * dt + TINY:  # it passes over the step, or lands on it at a crawl
                reached = self._index + 1 < len(steps)
                if speed <= limit * dt + TINY and math.dist(position, goal) <= TINY:
                    position, reached = goal, True
        pose = position, orientation
        self._move(pose) if body is None else body._command(pose)

        flat = math.hypot(position[0] - goal[0], position[1] - goal[1])
        if flat <= self._step_distance + TINY and not reached:
            reached = self._counts_as_reached(steps, math.dist(position, goal))
        if self._noise is not None:
            self._make_noise(self._noise, position, dt)  # if this raises, the step is reported a tick later
            if self._steps is not steps:
                return
        if reached:
            self._reach(steps)
            return
        if body is not None and body._pose is not body._placed:
            self._look_ahead(body._pose, flat, dt)
        # Braking out of a turn can lead away from the step for long, and a kinematic body cannot be held up.
        if limit is None or speed <= PROGRESS or body is None:
            self._watch(math.dist(position, goal), dt)

    def _counts_as_reached(self, steps: tuple[Waypoint, ...], distance: float) -> bool:
        """Whether being within `step_distance` horizontally is enough."""
        index, goal = self._index, self._aim
        if self._limit is not None and index + 1 == len(steps):
            return False  # it has to come to rest there
        origin = self._goal(steps, index - 1) if index else self._leg_start
        steep = abs(goal[2] - origin[2]) > pm.flat_distance(goal, origin) + TINY
        return not steep or distance <= self._step_distance + TINY

    def _look_ahead(self, pose: Pose, flat: float, dt: float) -> None:
        """Hand over to the shortcut in `_tick`, for as long as nothing needs deciding."""
        cannot_stall = self._speed * self._stuck_timeout > 2 * PROGRESS
        if self._manual or self._noise or self._refused or not cannot_stall:
            return
        dx, dy, _ = offset = pm.sub(self._aim, pose[0])
        distance = math.hypot(*offset)
        clear = distance * (1.0 - self._step_distance / max(flat, 0.5 * distance, TINY)) - 1e-6
        if clear <= 0.0:
            return
        self._yaw, error = gait.heading(pose[1], dx, dy)
        plan: coast.Coast | None
        if self._limit is None:
            plan = coast.unlimited(offset, clear, error, self._speed, self._turn_speed)
        else:
            room = stopping_room(self._plan[self._index], distance)
            tops = self._speed, self._turn_speed, self._limit
            plan = coast.limited((self._velocity, self._yaw_rate), offset, clear, room, error, tops, dt)
        if plan is not None:
            self._coast_for, self._velocity, self._yaw_rate, self._acceleration, self._yaw_acceleration = plan
            self._coasting = pose

    def _idle(self, dt: float) -> bool:
        if self._face is None and self._velocity == pm.ZERO and not self._yaw_rate:
            return False
        position, orientation = self._current_pose()
        dx, dy, _ = pm.ZERO if self._face is None else pm.sub(self._face, position)
        orientation, self._yaw_rate = gait.steer(
            orientation, dx, dy, self._yaw_rate, self._turn_speed, self._limit, dt
        )
        if self._limit is not None:
            self._velocity = gait.accelerate(self._velocity, pm.ZERO, 0.0, 0.0, self._limit, dt)
        self._move((pm.add_scaled(position, self._velocity, dt), orientation))
        return True

    def _make_noise(self, noise: MoverNoise, position: Vec, dt: float) -> None:
        self._since_noise += dt if self._speed else 0.0
        if self._since_noise + TINY >= noise.interval:
            self._since_noise = max(0.0, self._since_noise - noise.interval) % noise.interval
            loudness = noise.loudness(self._speed) if callable(noise.loudness) else noise.loudness
            noise.signal.fire(np.array(position), loudness, self._target)

    def _parts(self) -> tuple[Stateful, ...]:
        return (self._target,) if isinstance(self._target, Pivot) else ()
