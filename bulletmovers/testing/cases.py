"""Rides that build their own world, so that they can run anywhere."""

from __future__ import annotations

import itertools
import math
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import KW_ONLY, dataclass, replace
from functools import partial
from typing import TypeVar

import numpy as np

from bulletmovers.bullet import bodies, joints
from bulletmovers.bullet.client import set_time_step
from bulletmovers.bullet.contacts import MOST_FRICTION
from bulletmovers.core import checks
from bulletmovers.core import pose as pm
from bulletmovers.core.cframe import CFrame, from_pose, placement
from bulletmovers.core.checks import Array, VectorLike
from bulletmovers.motion_files.accelerogram import Accelerogram, forces_for_ticks, load_recording, rivals_of
from bulletmovers.motion_files.samples import GRAVITY
from bulletmovers.movers.playback import Playback
from bulletmovers.testing.fidelity import PROBE, USUAL_STEP, load_true_model, sharpen, step_for
from bulletmovers.testing.recorder import MAX_TICKS, Recorder, run_recorders
from bulletmovers.testing.report import RideReport, with_evidence
from bulletmovers.welds.attachment import Attachment
from bulletmovers.welds.rope import Rope
from bulletmovers.world.world import World

_T = TypeVar("_T")

MOUNTS = ("auto", "recorded", "level")
_THICKNESS = 0.2  # m
_BOX_FRICTION = 0.5
_MOST_LASHINGS = 100
_TICKS_AT_ONCE = 4096  # for which an accelerogram is read
_SHORTEST_LASHING = 0.001  # m
_LASHING_GIVE = 0.001  # m by which a lashing stretches under the load's weight
_LASHED_STEP = USUAL_STEP / 2  # the longest that follows so stiff a rope
_TOPPLED = 0.25  # rad by which a load may turn as it settles
_SETTLE = 1.0  # s on a level deck before the ride
_STEEPEST_START = math.pi / 4  # a recording that starts further off level has a sensor's axes, not a deck's


@dataclass(frozen=True)
class RideCase:
    """One load on one motion. It is immutable, and can be pickled if its motion can.

    Args:
        motion: the pose of the middle of the deck's top: a Trajectory, or a function of time. Or an
            Accelerogram, under which the deck stands still and gravity varies. Or a file of either that needs
            no options.
        rider: a URDF, by path or name, which rides with its joints locked. None means a box.
        size: the box's full size (m).
        mass: the box's mass (kg).
        friction: the friction of the contact. None means the URDF's own, or 0.5 for the box.
        at: where the rider stands on the deck (x and y, in m). Off centre, the deck's turning loads it too.
        deck_size: the deck's length and width (m).
        seconds: how long the ride lasts. None means the motion's duration.
        mount: "recorded" turns the deck exactly as the motion says. "level" fixes it to the moving thing so
            that it starts level. "auto" levels it only if it would start more than 45° off.
        time_step: the length of a tick (s). None is 1/240, or as much finer as a vibration, a small
            load or lashings need.
        lashings: ropes that tie the load down, just taut. Each is `(deck_point, load_point)`, in the axes of
            the deck's top and of the load's pivot, which for the box is its centre (m).
        lashing_strength: the tension past which one snaps (N). With None they never do.

    Raises:
        ValueError: `at` is off the deck, or `seconds` is missing for a motion that has no duration.
    """

    motion: Callable[[float], CFrame | VectorLike] | str | os.PathLike[str]
    rider: str | os.PathLike[str] | None = None
    _: KW_ONLY
    size: VectorLike = (0.4, 0.4, 0.4)
    mass: float = 5.0
    friction: float | None = None
    at: VectorLike = (0.0, 0.0)
    deck_size: VectorLike = (6.0, 6.0)
    seconds: float | None = None
    mount: str = "auto"
    time_step: float | None = None
    lashings: Sequence[tuple[VectorLike, VectorLike]] = ()
    lashing_strength: float | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.motion, (str, os.PathLike)):
            checks.function("motion", self.motion)
            if self.seconds is None and not hasattr(self.motion, "duration"):
                raise ValueError("seconds is needed for a motion that has no duration")
        if self.rider is not None and not isinstance(self.rider, (str, os.PathLike)):
            raise TypeError(f"rider must be the name or path of a URDF, got {checks.show(self.rider)}")
        checks.positive("size", min(checks.vector("size", self.size)))
        checks.positive("mass", self.mass)
        checks.optional(checks.positive)("time_step", self.time_step)
        checks.choice("mount", self.mount, MOUNTS)
        if self.friction is not None:
            checks.non_negative("friction", self.friction, at_most=MOST_FRICTION)
        object.__setattr__(self, "lashings", _checked_lashings(self.lashings))
        if self.lashing_strength is not None:
            checks.positive("lashing_strength", self.lashing_strength)
        if self.seconds is not None:
            checks.positive("seconds", self.seconds)
        for place, extent in zip(
            checks.floats("at", self.at, 2), checks.floats("deck_size", self.deck_size, 2), strict=True
        ):
            if abs(place) >= checks.positive("deck_size", extent) / 2:
                raise ValueError(
                    f"at is {tuple(self.at)}, which is off a deck_size of {tuple(self.deck_size)}"
                )


def _checked_lashings(lashings: object) -> tuple[tuple[pm.Vec, pm.Vec], ...]:
    pairs = []
    for number, lashing in enumerate(checks.items("lashings", lashings, most=_MOST_LASHINGS)):
        name = f"lashings[{number}]"
        if len(ends := checks.items(name, lashing)) != 2:
            raise ValueError(f"{name} must be (deck_point, load_point), got {checks.show(lashing)}")
        pairs.append((checks.vector(f"{name}[0]", ends[0]), checks.vector(f"{name}[1]", ends[1])))
    return tuple(pairs)


def lashed(case: RideCase, angle: float) -> RideCase:
    """Return a case whose load is tied from its top corners, diagonally outward, at this angle to the deck.

    The angle is in rad. A URDF's corners are those of its bounding box.
    """
    high = pm.scale(checks.vector("size", case.size), 0.5)
    low = pm.scale(high, -1.0)
    if case.rider is not None:
        with World() as world:
            low, high = bodies.bounds(world.client, world.load_urdf(case.rider))
    out, lashings = (high[2] - low[2]) / math.tan(angle) / math.sqrt(2.0), []
    for (x, x_way), (y, y_way) in itertools.product(*(((high[i], 1), (low[i], -1)) for i in (0, 1))):
        lashings.append(((case.at[0] + x + x_way * out, case.at[1] + y + y_way * out, 0.0), (x, y, high[2])))
    return replace(case, lashings=lashings)


def starts_askew(start: pm.Pose) -> bool:
    return pm.rotate(start[1], pm.UP)[2] < math.cos(_STEEPEST_START)


class RideScene:
    """A case, built in a new world and ready to run."""

    def __init__(self, world: World, case: RideCase) -> None:
        motion = load_recording(case.motion) if isinstance(case.motion, (str, os.PathLike)) else case.motion
        self._case, self._motion, self._duration = case, motion, getattr(motion, "duration", math.inf)
        self.seconds = self._duration if case.seconds is None else case.seconds
        size = (*case.deck_size, _THICKNESS)
        grip = 1.0 if case.friction is None else case.friction
        set_time_step(world.client, case.time_step or USUAL_STEP)
        self.deck = world.kinematic(world.add_box(size, (0, 0, -_THICKNESS / 2), mass=0, friction=grip))
        self.rider = _add_rider(world, case)
        longest = min(sharpen(world, self.rider), _LASHED_STEP if case.lashings else USUAL_STEP)
        self._cannot_stand = not self._settles(world) and not case.lashings
        if not isinstance(motion, Accelerogram):
            self._mount_deck(case.mount)
        if case.time_step is None and self.seconds <= MAX_TICKS * USUAL_STEP:
            set_time_step(world.client, min(longest, self._fine_step(world.client, grip)))
        if not isinstance(motion, Accelerogram):
            self._play(world)
        self._lash(world, case)
        self.recorder = Recorder(world, self.deck, self.rider, motion=motion)

    def _settles(self, world: World) -> bool:
        """Let the load come to rest. If it falls over instead, stand it up again and return False."""
        stood = bodies.centre(world.client, self.rider)
        world.run(_SETTLE)
        turn = pm.multiply(bodies.centre(world.client, self.rider)[1], pm.conjugate(stood[1]))
        if pm.rotate(turn, pm.UP)[2] >= math.cos(_TOPPLED):
            return True
        bodies.place_moving(world.client, self.rider, stood, (pm.ZERO, pm.ZERO))
        bodies.drop_contacts(world.client, self.rider)
        return False

    def _fine_step(self, client: int, deck_friction: float) -> float:
        """Return the step that the motion needs, for a load that slides or tips as easily as this one."""
        centre, (low, high) = bodies.centre_of_mass(client, self.rider), bodies.bounds(client, self.rider)
        reach = min(min(centre[axis] - low[axis], high[axis] - centre[axis]) for axis in (0, 1))
        links = bodies.solid_links(client, self.rider)
        friction = deck_friction * min(bodies.friction(client, self.rider, link) for link in links)
        grip = min(friction, max(reach, 0.0) / centre[2]) if centre[2] > 0.0 else friction
        seconds = min(self.seconds, self._duration)
        return step_for(partial(self._forces_at, centre), seconds, grip, self.seconds / MAX_TICKS)

    def _forces_at(self, point: pm.Vec, t: float) -> Array:
        """Return the specific force at a point, in the deck's axes, at `t` and a probe later."""
        if isinstance(self._motion, Accelerogram):
            return np.array([self._motion(t), self._motion(t + PROBE)])
        poses = [self._top_at(t + k * PROBE) for k in range(4)]
        forces = np.diff([pm.apply(pose, point) for pose in poses], 2, axis=0) / PROBE**2 + (0, 0, GRAVITY)
        return np.array([pm.rotate(pm.conjugate(poses[k + 1][1]), forces[k].tolist()) for k in range(2)])

    def _mount_deck(self, mount: str) -> None:
        origin, attitude = placement("motion(t)", self._motion(0.0))
        self._origin, self._turn = origin, pm.NO_TURN
        if mount == "level" or (mount == "auto" and starts_askew((origin, attitude))):
            level = from_pose((origin, attitude)).align_up(pm.UP)._pose[1]
            self._turn = pm.multiply(pm.conjugate(attitude), level)

    def _play(self, world: World) -> None:
        Playback(self.deck, self._deck_pose)

        # A report counts no acceleration in the first tick, so the load must have that tick's whole velocity.
        dt, start = world.time_step, self.deck.get_pivot()._pose
        end, centre = self._deck_pose(dt)._pose, bodies.centre(world.client, self.rider)[0]
        linear = pm.scale(pm.sub(pm.apply(end, pm.unapply(start, centre)), centre), 1.0 / dt)
        bodies.set_velocity(
            world.client, self.rider, linear, pm.scale(pm.turn_between(start[1], end[1]), 1.0 / dt)
        )

    def run(self) -> RideReport:
        world, motion, dt = self.deck.world, self._motion, self.deck.world.time_step
        whole_ticks = max(1, math.floor(self.seconds / dt + 1e-6)) * dt  # a tick past the end is a dead stop
        if isinstance(motion, Accelerogram):
            gravities = _gravities(motion, dt)
            world.gravity = next(gravities)
            world.stepped.connect(lambda dt: setattr(world, "gravity", next(gravities)))
        (report,) = run_recorders(world, [self.recorder], whole_ticks)
        rivals = tuple(
            (doubt, run_ride(replace(self._case, motion=other))) for doubt, other in rivals_of(motion)
        )
        return with_evidence(report, rivals=rivals, cannot_stand=self._cannot_stand)

    def _lash(self, world: World, case: RideCase) -> None:
        weight = bodies.total_mass(world.client, self.rider) * GRAVITY
        stiffness = weight / _LASHING_GIVE if world.time_step <= _LASHED_STEP else None
        for number, (deck_point, load_point) in enumerate(case.lashings):
            ring = Attachment(world, self.deck, CFrame(deck_point) + (0, 0, _THICKNESS / 2))
            hook = Attachment(world, self.rider, load_point)
            if math.dist(ring.world_cframe.position, hook.world_cframe.position) < _SHORTEST_LASHING:
                raise ValueError(f"lashings[{number}] has both its ends in the same place")
            Rope(ring, hook, stiffness=stiffness, strength=case.lashing_strength)

    def _top_at(self, t: float) -> pm.Pose:
        """Return the pose of the middle of the deck's top."""
        position, attitude = placement("motion(t)", self._motion(min(t, self._duration)))
        return pm.sub(position, self._origin), pm.multiply(attitude, self._turn)

    def _deck_pose(self, t: float) -> CFrame:
        return from_pose(pm.compose(self._top_at(t), ((0.0, 0.0, -_THICKNESS / 2), pm.NO_TURN)))


def _gravities(accelerogram: Accelerogram, dt: float) -> Iterator[list[float]]:
    """Yield for each tick the gravity under which a still deck's load feels what the accelerometer felt."""
    for first in itertools.count(0, _TICKS_AT_ONCE):
        yield from (-forces_for_ticks(accelerogram, range(first, first + _TICKS_AT_ONCE), dt)).tolist()


def _add_rider(world: World, case: RideCase) -> int:
    client, (x, y) = world.client, case.at
    if case.rider is None:
        friction = _BOX_FRICTION if case.friction is None else 1.0
        return world.add_box(case.size, (x, y, case.size[2] / 2), mass=case.mass, friction=friction)
    rider = load_true_model(world, case.rider)
    if not bodies.mass(client, rider).kg:
        raise ValueError(f"rider {os.fspath(case.rider)} has a fixed base (mass 0), so it cannot ride")
    bodies.place_pivot(client, rider, ((x, y, -bodies.bounds(client, rider)[0][2]), pm.NO_TURN))
    bodies.set_angular_damping(client, rider, 0.0)
    joints.lock_all(client, rider)
    for link in bodies.links(client, rider) if case.friction is not None else ():
        bodies.set_friction(client, rider, link, 1.0)
    return rider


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
