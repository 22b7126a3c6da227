"""CFrameMover: walks a pose along a path."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from bulletmovers.core import checks
from bulletmovers.core import pose as pm
from bulletmovers.core.cframe import CFrame, from_pose, pose_of
from bulletmovers.core.checks import VectorLike
from bulletmovers.core.errors import BulletMoversError
from bulletmovers.core.mover import Movable, Pivot
from bulletmovers.core.paths import Waypoint
from bulletmovers.core.pose import Pose, Vec
from bulletmovers.core.profiles import plan_corners, stopping_room
from bulletmovers.core.signal import FirstError
from bulletmovers.engine.kinematic import KinematicBody
from bulletmovers.engine.world import World
from bulletmovers.movers import gait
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
        self._leg_start = pm.ZERO
        self._since_noise = 0.0
        self._velocity, self._yaw_rate = pm.ZERO, 0.0  # kept only under a limit
        self._plan: tuple[tuple[float, float, float], ...] = ()
        # Cruising: the pose last commanded, the leg's end and direction, and the distance that is left.
        self._cruise: Pose | None = None
        self._line = (0.0,) * 6
        self._left = self._cruise_until = 0.0
        super().__init__(self._choose_world(world), speed, stuck_timeout, self._body)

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
        pose, reached = gait.advance(
            pose_of("pivot", pivot),
            checks.vector("target", target),
            checks.non_negative("speed", speed) * dt,
            checks.non_negative("turn_speed", turn_speed) * dt,
        )
        return from_pose(pose), reached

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
        self._cruise = None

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
        self._cruise = None
        if self._limit is not None:
            goals = [self._goal(steps, index) for index in range(len(steps))]
            self._plan = tuple(plan_corners(self._leg_start, goals, self._step_distance))

    def _end(self, reached: bool) -> None:
        self._cruise = None
        super()._end(reached)

    def _goal(self, steps: tuple[Waypoint, ...], index: int) -> Vec:
        x, y, z = steps[index]._point if index + 1 == len(steps) else pm.add(steps[index]._point, self._nudge)
        return x, y, z + (self._height or 0.0)

    def _tick(self, dt: float) -> None:
        # Most ticks are spent going straight at full speed, and need none of the decisions in _travel.
        pose, body = self._cruise, self._body
        if body is not None and pose is body._pose:
            left = self._left - self._speed * dt
            if left > self._cruise_until:
                x, y, z, ux, uy, uz = self._line
                self._left = left
                self._cruise = body._pose = (x - ux * left, y - uy * left, z - uz * left), pose[1]
                return
        self._cruise = None
        PathMover._tick(self, dt)

    def _travel(self, steps: tuple[Waypoint, ...], dt: float) -> None:
        index = self._index
        goal, start = self._goal(steps, index), self._current_pose()
        if self._limit is None:
            pose, reached = gait.advance(start, goal, self._speed * dt, self._turn_speed * dt)
        else:
            pose, reached = self._ease(start, goal, self._limit, dt)
        self._move(pose)
        distance = math.dist(pose[0], goal)
        if not reached and (self._limit is None or index + 1 < len(steps)):
            flat = pm.flat_distance(pose[0], goal)
            if flat <= self._step_distance + TINY:
                origin = self._goal(steps, index - 1) if index else self._leg_start
                steep = abs(goal[2] - origin[2]) > pm.flat_distance(goal, origin) + TINY
                reached = not steep or distance <= self._step_distance + TINY
        if self._noise is not None:
            with FirstError() as errors:
                errors.call(self._make_noise, self._noise, pose[0], dt)
                if self._steps is steps:
                    self._conclude(steps, reached, distance, dt)
            return
        if not reached and pose[1] is start[1]:
            self._try_cruise(pose, goal, distance, dt)
        self._conclude(steps, reached, distance, dt)

    def _conclude(self, steps: tuple[Waypoint, ...], reached: bool, distance: float, dt: float) -> None:
        if reached:
            self._reach(steps)
        elif pm.dot(self._velocity, self._velocity) > PROGRESS**2 and self._limit is not None:
            self._aim_at(self._index)  # braking out of a turn can lead away from the step for long
        else:
            self._watch(distance, dt)

    def _try_cruise(self, pose: Pose, goal: Vec, distance: float, dt: float) -> None:
        if self._manual or self._refused or not self._speed * self._stuck_timeout > 2 * PROGRESS:
            return
        direction = pm.scale(pm.sub(goal, pose[0]), 1.0 / distance) if distance else pm.ZERO
        level = math.hypot(direction[0], direction[1])
        until = self._step_distance / (level if level > 0.01 else 0.01) + 1e-6
        if self._limit is not None:
            if self._yaw_rate or math.dist(self._velocity, pm.scale(direction, self._speed)) > TINY:
                return
            until += self._speed * (0.5 * self._speed / self._limit + dt)
        if distance > until and self._body is not None and self._body._pose is pose:
            self._cruise, self._line = pose, (*goal, *direction)
            self._left, self._cruise_until = distance, until

    def _ease(self, pose: Pose, goal: Vec, limit: float, dt: float) -> tuple[Pose, bool]:
        """A tick within the acceleration limit. The step is reached if this tick's move passes over it."""
        offset = pm.sub(goal, pose[0])
        distance = math.hypot(*offset)
        room = stopping_room(self._plan[self._index], distance)
        self._velocity = gait.eased_velocity(self._velocity, offset, self._speed, room, limit, dt)
        speed = math.hypot(*self._velocity)
        position, orientation = self._glide(pose, offset, limit, dt)
        if speed <= limit * dt + TINY and math.dist(position, goal) <= TINY:
            return (goal, orientation), True
        passing = self._index + 1 < len(self._plan) and distance <= speed * dt
        return (position, orientation), passing

    def _glide(self, pose: Pose, look: Vec, limit: float, dt: float) -> Pose:
        """Move by the present velocity, and ease the facing toward `look`."""
        yaw = pm.yaw_of(pose[1])
        error = gait.heading_error(yaw, look[0], look[1])
        self._yaw_rate = gait.eased_turn_rate(self._yaw_rate, error, self._turn_speed, limit, dt)
        return pm.add_scaled(pose[0], self._velocity, dt), gait.facing(pose[1], yaw, self._yaw_rate * dt)

    def _idle(self, dt: float) -> bool:
        if self._face is None and self._velocity == pm.ZERO and not self._yaw_rate:
            return False
        pose = self._current_pose()
        point = pose[0] if self._face is None else self._face
        if self._limit is None:
            self._move(gait.advance(pose, point, 0.0, self._turn_speed * dt)[0])
        else:
            self._velocity = gait.eased_velocity(self._velocity, pm.ZERO, 0.0, 0.0, self._limit, dt)
            self._move(self._glide(pose, pm.sub(point, pose[0]), self._limit, dt))
        return True

    def _make_noise(self, noise: MoverNoise, position: Vec, dt: float) -> None:
        self._since_noise += dt if self._speed else 0.0
        if self._since_noise + TINY >= noise.interval:
            self._since_noise = max(0.0, self._since_noise - noise.interval) % noise.interval
            loudness = noise.loudness(self._speed) if callable(noise.loudness) else noise.loudness
            noise.signal.fire(np.array(position), loudness, self._target)

    def _save(self) -> dict[str, Any]:
        state = super()._save()
        if isinstance(self._target, Pivot):
            state["pivot"] = self._target.get_pivot()
        return state

    def _load(self, state: dict[str, Any]) -> None:
        super()._load({name: value for name, value in state.items() if name != "pivot"})
        if "pivot" in state:
            self._target.pivot_to(state["pivot"])
