"""Running a RideCase in a world of its own."""

from __future__ import annotations

import itertools
import math
import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

import numpy as np

from bulletmovers.bullet import bodies
from bulletmovers.bullet.client import set_time_step
from bulletmovers.core import checks, turns
from bulletmovers.core import pose as pm
from bulletmovers.core.cframe import CFrame, from_pose, placement
from bulletmovers.core.checks import Array
from bulletmovers.core.pose import Pose, Vec
from bulletmovers.motion_files.accelerogram import Accelerogram, forces_for_ticks, load_recording, rivals_of
from bulletmovers.motion_files.samples import GRAVITY
from bulletmovers.movers.playback import Playback, samplable
from bulletmovers.testing.cases import RideCase, place_of
from bulletmovers.testing.fidelity import PROBE, USUAL_STEP, step_for
from bulletmovers.testing.log import TickLog
from bulletmovers.testing.recorder import MAX_TICKS, Recorder, check_length, run_recorders, run_with_progress
from bulletmovers.testing.report import RideReport, with_evidence
from bulletmovers.testing.stowage import THICKNESS, Stowage
from bulletmovers.testing.verdict import MAX_SLIP, MAX_TILT
from bulletmovers.world.world import World, subsystems_of

_T = TypeVar("_T")

_TICKS_AT_ONCE = 1024  # for which an accelerogram is read
_STEEPEST_START = math.pi / 4  # a recording that starts further off level has a sensor's axes, not a deck's
_GLANCE = 4  # ticks between two looks at the boxes of a stack
_GONE = 10.0  # m from its place, at which a box has surely fallen off


def starts_askew(start: Pose) -> bool:
    return pm.rotate(start[1], pm.UP)[2] < math.cos(_STEEPEST_START)


class _DeckMotion:
    """The Motion of a deck's pivot, on a case's motion. It stays as it is at the end."""

    duration = math.inf

    def __init__(self, motion: Any, mount: str, height: float) -> None:
        self._motion, self._end = motion, getattr(motion, "duration", math.inf)
        self._sampled = samplable(motion, pm.NO_TURN)
        (self._origin, attitude), turn = placement("motion(t)", motion(0.0)), pm.NO_TURN
        if mount == "level" or (mount == "auto" and starts_askew((pm.ZERO, attitude))):
            turn = pm.multiply(
                pm.conjugate(attitude), from_pose((pm.ZERO, attitude)).align_up(pm.UP)._pose[1]
            )
        self._mount = pm.rotate(turn, (0.0, 0.0, height - THICKNESS / 2)), turn

    def __call__(self, t: float) -> CFrame:
        return from_pose(self._pose_at(t))

    def _pose_at(self, t: float) -> Pose:
        position, attitude = placement("motion(t)", self._motion(min(t, self._end)))
        return pm.compose((pm.sub(position, self._origin), attitude), self._mount)

    def _sample(self, times: Array) -> Array:
        if self._sampled is None:
            return np.array([(*position, *turn) for position, turn in map(self._pose_at, times.tolist())]).T
        poses = self._sampled._sample(np.minimum(times, self._end)).T - (*self._origin, 0, 0, 0, 0)
        return turns.composed(poses, np.concatenate(self._mount)).T

    def forces_at(self, point: Vec, times: Array) -> Array:
        """Return the specific force at a point, in the deck's axes, at each time and a probe later."""
        poses = np.array([self._sample(times + k * PROBE).T for k in range(4)])
        places = turns.applied(poses, np.add(point, (0.0, 0.0, THICKNESS / 2)))
        forces = np.diff(places, 2, axis=0) / PROBE**2 + (0.0, 0.0, GRAVITY)
        return turns.rotated(turns.inverse(poses[1:3, :, 3:]), forces)


class RideScene:
    """A case, built in a new world and ready to run.

    Args:
        world: that world.
        case: the case.
        watched: the index of the body to report on. With None, a stack is ridden once to find its worst.
    """

    def __init__(self, world: World, case: RideCase, watched: int | None = None) -> None:
        if isinstance(case.motion, (str, os.PathLike)):
            case = replace(case, motion=load_recording(case.motion))
        motion, duration = case.motion, getattr(case.motion, "duration", math.inf)
        self._world, self._case, self._duration = world, case, duration
        self.seconds = duration if case.seconds is None else case.seconds
        self._course = (
            None if isinstance(motion, Accelerogram) else _DeckMotion(motion, case.mount, place_of(case)[2])
        )
        set_time_step(world.client, case.time_step or USUAL_STEP)
        check_length(world, self.seconds)
        self.stowage = stowage = Stowage(world, case)
        self.deck = stowage.deck
        self._cannot_stand = not stowage.settle() and not case.lashings
        if case.time_step is None:
            set_time_step(world.client, min(stowage.longest_step, self._fine_step()))
        stowage.lash()
        if self._course is not None:
            self._play(self._course)
        if watched is None and len(stowage.load) > 1:
            with World() as trial:
                watched = RideScene(trial, case, 0)._worst()
        self.rider = stowage.load[watched or 0]
        self.recorder = Recorder(world, self.deck, self.rider, motion=motion)

    def _fine_step(self) -> float:
        """Return the step that the motion needs, for a load that slides or tips as easily as this one."""
        client, rider = self._world.client, self.stowage.load[-1]
        centre, (low, high) = bodies.centre_of_mass(client, rider), bodies.bounds(client, rider)
        reach = min(min(centre[axis] - low[axis], high[axis] - centre[axis]) for axis in (0, 1))
        links = bodies.solid_links(client, rider)
        friction = self.stowage.grip * min(bodies.friction(client, rider, link) for link in links)
        grip = min(friction, max(reach, 0.0) / centre[2]) if centre[2] > 0.0 else friction
        seconds = min(self.seconds, self._duration)
        return step_for(partial(self._forces_at, centre), seconds, grip, self.seconds / MAX_TICKS)

    def _forces_at(self, point: Vec, times: Array) -> Array:
        if isinstance(motion := self._case.motion, Accelerogram):
            return np.array([motion._forces_at(times), motion._forces_at(times + PROBE)])
        assert self._course is not None
        return self._course.forces_at(point, times)

    def _play(self, course: _DeckMotion) -> None:
        # A user's function may depend on more than the time, so it is not asked ahead of its tick.
        Playback(self.deck, course if course._sampled else course.__call__)

        # A report counts no acceleration in the first tick, so the load must have that tick's whole velocity.
        client, dt = self._world.client, self._world.time_step
        start, end = self.deck.get_pivot()._pose, course._pose_at(dt)
        angular = pm.scale(pm.turn_between(start[1], end[1]), 1.0 / dt)
        for body_id in self.stowage.load:
            centre = bodies.centre(client, body_id)[0]
            linear = pm.scale(pm.sub(pm.apply(end, pm.unapply(start, centre)), centre), 1.0 / dt)
            bodies.set_velocity(client, body_id, linear, angular)

    def _begin(self) -> float:
        """Start an accelerogram, if that is the motion. Returns the seconds to run."""
        world, motion, dt = self._world, self._case.motion, self._world.time_step
        client = subsystems_of(world).client
        if isinstance(motion, Accelerogram):
            player = client.gravity_player(_gravities(motion, dt))
            next(player)
            world.stepped.connect(partial(next, player))
        else:
            client.fix_settings()
        return max(1, math.floor(self.seconds / dt + 1e-6)) * dt  # a tick past the end is a dead stop

    def _worst(self) -> int:
        """Run the ride, and return the index of the box that went furthest toward a limit, or past it."""
        client, load, ticks = self._world.client, self.stowage.load, itertools.count()

        def on_deck() -> Array:
            deck, *boxes = (
                (*position, *turn)
                for position, turn in (bodies.centre(client, i) for i in (self.deck.id, *load))
            )
            return turns.composed(turns.inverted(np.array(deck)), np.array(boxes))

        start, worst = on_deck(), np.zeros(len(load))

        def has_lost_one() -> bool:
            if next(ticks) % _GLANCE:
                return False
            moves = np.linalg.norm((poses := on_deck())[:, :3] - start[:, :3], axis=1)
            tilts = 2 * np.hypot(*turns.product(poses[:, 3:], turns.inverse(start[:, 3:])).T[:2])
            np.maximum(worst, np.maximum(moves / MAX_SLIP, tilts / MAX_TILT), out=worst)
            return bool(moves.max() > _GONE)

        run_with_progress(self._world, self._begin(), has_lost_one)
        return int(worst.argmax())

    def run(self) -> RideReport:
        world, stowage = self._world, self.stowage
        forces = TickLog(len(stowage.walls))
        if stowage.walls:
            forces.add(stowage.wall_forces())
            world.stepped.connect(lambda dt: forces.add(stowage.wall_forces()))
        (report,) = run_recorders(world, [self.recorder], self._begin())
        rivals = rivals_of(self._case.motion)
        count = len(stowage.load)
        return with_evidence(
            report,
            rivals=tuple((doubt, run_ride(replace(self._case, motion=other))) for doubt, other in rivals),
            cannot_stand=self._cannot_stand,
            pushes=(),  # all that touches it is part of the case, and only passes on what the deck does
            names=tuple(stowage.names.items()),
            sides=tuple(stowage.walls),
            wall_forces=forces.rows() if stowage.walls else None,
            note=f"that is {stowage.names[self.rider]}, the worst of {count}" if count > 1 else None,
        )


def _gravities(accelerogram: Accelerogram, dt: float) -> Iterator[Array]:
    """Yield a row for each tick: the gravity under which a still load feels what the accelerometer felt."""
    for first in itertools.count(0, _TICKS_AT_ONCE):
        yield -forces_for_ticks(accelerogram, range(first, first + _TICKS_AT_ONCE), dt)


def run_ride(case: RideCase) -> RideReport:
    """Run a case in a world of its own, and return its report.

    The load first settles on a level deck, and then starts with the deck's velocity.
    """
    checks.instance("case", case, RideCase)
    with World() as world:
        return RideScene(world, case).run()


def run_rides(cases: Iterable[RideCase], *, executor: Executor | None = None) -> list[RideReport | Exception]:
    """Run several cases, so that the failure of one loses no other's result.

    Args:
        cases: the RideCases.
        executor: runs them in parallel, as a `ProcessPoolExecutor` or a Dask client's `get_executor()` does.

    Returns:
        For each case in order, its report, or the exception that it raised.
    """
    checked = [checks.instance("cases[...]", case, RideCase) for case in checks.items("cases", cases)]
    if executor is None:
        return [attempt(run_ride, case) for case in checked]
    checks.instance("executor", executor, Executor)
    futures = [executor.submit(run_ride, case) for case in checked]
    return [attempt(future.result) for future in futures]


def attempt(run: Callable[..., _T], *arguments: object) -> _T | Exception:
    """Return what a call returns, or else the exception that it raises."""
    try:
        return run(*arguments)
    except Exception as error:
        return error
