"""MovementAgent: an upright body that is steered by velocity."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import KW_ONLY
from functools import partial
from typing import Any, Literal, TypeAlias

import numpy as np

from bulletmovers.agents.ground_follower import GroundFollower, GroundLoad
from bulletmovers.agents.ground_probe import PUSH, AgentShape, GroundProbe
from bulletmovers.agents.lock import NavmeshLock
from bulletmovers.agents.velocity_model import STILL, Pair, VelocityModel
from bulletmovers.bullet import bodies, characters, contacts
from bulletmovers.bullet.changes import Change
from bulletmovers.bullet.contacts import FORCE, NORMAL, B
from bulletmovers.core import checks
from bulletmovers.core import pose as pm
from bulletmovers.core.checks import Array, VectorLike
from bulletmovers.core.migrations import from_agent_state_1
from bulletmovers.core.pose import Vec
from bulletmovers.core.signal import FirstError, Signal
from bulletmovers.core.stored import (
    Count,
    Number,
    Record,
    as_data,
    converted,
    load_record,
    record_of,
    record_type,
    stored,
    without_numpy,
)
from bulletmovers.navmesh.mesh import Navmesh
from bulletmovers.world.controller import BuiltIn, order
from bulletmovers.world.options import Option, View, declared, fixed, option, signal
from bulletmovers.world.parts import BodyLike, Part, steerable_body, take_control
from bulletmovers.world.world import World, subsystems_of

Callback: TypeAlias = Callable[["MovementAgent", Array, Array, float], VectorLike]

_LEAST_HOVER = 0.02  # m
_STEP_MARGIN = 0.005  # m, so that a step of exactly step_height passes under the body
_MAX_RATE = 10_000.0  # Hz
_share = partial(checks.non_negative, at_most=1)
_mesh = checks.optional(partial(checks.instance, kind=Navmesh))
_TOUCH_MEMORY = 0.25  # s without a push, after which it may run into the same body anew
_GIVEN_BODY = "_body_to_steer"  # the attribute in which `from_body` hands that to the constructor

_WORLD_ONLY = {"ballistic", "ground", "foothold", "sag", "blocker", "snap_to_ground", "presses_ground"}
"""The keys of an agent's parts that a world state has, and the agent's own state has not."""
_OwnState = record_type(
    VelocityModel,
    GroundFollower,
    GroundLoad,
    without=frozenset(_WORLD_ONLY),
    version=Literal[2],
    position=Vec,
    body_velocity=Vec,
    yaw=Number,
)


def _meshes(name: str, value: Iterable[Navmesh]) -> list[Navmesh]:
    meshes = value if isinstance(value, list) else checks.items(name, value)
    for index, mesh in enumerate(meshes):
        checks.instance(f"{name}[{index}]", mesh, Navmesh)
    return meshes


@declared
class MovementAgent(BuiltIn):
    """A character that is steered by velocity.

    It rides what it stands on, slides along walls, pushes light things and climbs steps. Its body is an
    upright cylinder that floats a step's height above its feet. Set `input` to make it walk, or give it an
    `AgentMover`.

    Args:
        world: the world to add it to.
        position: where its feet are (m).
        radius: its radius (m).
        height: the distance from its feet to its top (m).
        mass: its mass (kg). It pushes with at most 30 N for each kg.
        friction: the share of its velocity that it loses each 1/60 s. This is not contact friction.
        step_height: the height of the highest step that it climbs (m). Lower things pass under its body.
        max_slope: the angle of the steepest ground that it stands on (rad).
        rate: how many times a second its velocity is updated.
        custom_velocity_callback: takes `(agent, velocity, input, dt)` and returns the next velocity, all as
            horizontal pairs. With None, each update adds `input`·400·dt, so a unit input settles at 13.3 m/s.
        navmeshes: the meshes that the lock may use. A list is not copied, so you can change it later.
        lock_to_navmesh: end each tick on the closest point of those meshes.
        navmesh_to_lock_to: lock to this mesh alone.
        presses_ground: put its weight on a dynamic ground, so that it can tip a seesaw.
        snap_to_ground: with False, it leaves a ground that falls away faster than gravity, as a crate does.
        air_friction: its `friction` while it is in the air. None is the same as on the ground, and 0 is
            ballistic.
        air_control: the share of `input` that acts in the air.
        turns: whether its body turns with its `yaw`.

    Raises:
        ValueError: `height` is not at least 0.06 m more than `step_height`.
    """

    world: World = fixed()
    position: Option[VectorLike, Array] = option(checks.vector, at="_feet")
    """Where its feet are (m). Setting it does what `teleport` does."""
    _: KW_ONLY
    radius: float = fixed(checks.positive, default=0.25)
    height: float = fixed(checks.positive, default=1.0)
    mass: float = fixed(checks.positive, default=70.0)
    friction: float = option(_share, default=0.5, at="_model.friction")
    step_height: float = fixed(checks.non_negative, default=0.25)
    max_slope: float = option(partial(checks.non_negative, at_most=math.pi / 2), default=math.pi / 4)
    rate: float = option(partial(checks.positive, at_most=_MAX_RATE), default=60)
    custom_velocity_callback: Callback | None = option(
        checks.optional(checks.function), default=None, saved=False
    )
    navmeshes: Option[Iterable[Navmesh], list[Navmesh]] = option(_meshes, default=(), at="_lock.meshes")
    """The meshes that the lock may use. You can set the list, or change it in place."""
    lock_to_navmesh: bool = option(checks.flag, default=False, at="_lock.enabled")
    navmesh_to_lock_to: Navmesh | None = option(_mesh, default=None, at="_lock.only")
    presses_ground: bool = option(checks.flag, default=False, at="_follower.weight.enabled")
    snap_to_ground: bool = option(checks.flag, default=True, at="_follower.snaps")
    air_friction: float | None = option(checks.optional(_share), default=None, at="_model.air_friction")
    air_control: float = option(_share, default=1.0, at="_model.air_control")
    turns: bool = option(checks.flag, default=False, at="_follower.facing.turns")

    _felt: tuple[tuple[Count, Number], ...] = stored((), "touched")
    """The bodies that have pushed it lately, and when each last did."""

    landed: Signal = signal()
    """`(body_id)`: it had no ground, and now stands on this one."""
    touched: Signal = signal()
    """`(body_id)`: it has run into that body, or was hit by it."""

    body_id = Option[int, int](None, is_fixed=True)
    """The id of its body."""
    input = View[VectorLike, Array](partial(checks.floats, size=2), show=np.array, at="_model.input")
    """The horizontal pair that goes to the velocity callback. Set it to make the agent walk."""
    impulse = View[VectorLike, Array](checks.vector, show=np.array, at="_model.impulse")
    """A velocity (m/s) that the next update adds, once. An upward one is a jump."""
    acceleration = View[VectorLike, Array](checks.vector, show=np.array, at="_model.acceleration")
    """An acceleration (m/s²) that acts on it besides gravity."""

    @classmethod
    def from_body(cls, world: World, body_id: BodyLike, **options: Any) -> "MovementAgent":
        """Return an agent that steers an existing dynamic body, upright as it stands and 2 cm above ground.

        The options are those of the constructor, less `radius`, `height` and `mass`, which come from the body
        and its bounding box. `destroy` gives the body its friction and inertia back. Its damping cannot be
        read, and so stays 0.

        Raises:
            BulletMoversError: the body is fixed, is in maximal coordinates, or is already steered.
        """
        if sizes := options.keys() & {"radius", "height", "mass"}:
            raise TypeError(f"from_body takes no {min(sizes)}, because the body has its own")
        agent: MovementAgent = cls.__new__(cls)
        vars(agent)[_GIVEN_BODY] = steerable_body(subsystems_of(world), body_id)
        MovementAgent.__init__(agent, world, (0, 0, 0), **options)
        return agent

    def _build(self) -> None:
        subsystems, feet, body = (
            subsystems_of(self.world),
            vars(self).pop("position"),
            vars(self).pop(_GIVEN_BODY, None),
        )
        subsystems.client.check_open()
        body, shape = self._new_body(feet) if body is None else (body, self._shape_of(body))
        self.body_id, self.mass = body.id, bodies.total_mass(body.client, body.id)
        self.radius, self.height = shape.radius, shape.top
        self._join(self.world, phase="act")
        take_control(self._task, body, subsystems.changes)
        self._body, self._model = body, VelocityModel(self.rate)
        probe = GroundProbe(body, shape, subsystems.assemblies, subsystems.collisions)
        self._follower = GroundFollower(body, shape, self._model, probe, subsystems.clock, subsystems.poses)
        take_over = partial(characters.take_over, body.client, body.id)
        give_back = partial(
            characters.set_dynamics, body.client, body.id, characters.dynamics(body.client, body.id)
        )
        self._taken_over = subsystems.changes.make(
            Change((body.id, "character"), body.token, take_over, give_back)
        )
        subsystems.riders.add_floating(self._follower)
        self._lock = NavmeshLock(self.world, self._follower, self._check_in_tick)

    def _new_body(self, feet: Vec) -> tuple[Part, AgentShape]:
        radius, height, step = self.radius, self.height, self.step_height
        bottom = max(step + _STEP_MARGIN, _LEAST_HOVER)
        if height < bottom + 2 * _LEAST_HOVER:
            raise ValueError(f"height ({height:g}) must be at least 0.06 m more than step_height ({step:g})")
        body_id = characters.add_cylinder(self.world.client, feet, radius, bottom, height, self.mass)
        heights = bottom, 0.5 * (bottom + height), height, step
        shape = AgentShape(radius, radius, *heights, _min_up(self.max_slope))
        return steerable_body(subsystems_of(self.world), body_id), shape

    def _shape_of(self, body: Part) -> AgentShape:
        low, high = bodies.bounds(body.client, body.id)
        feet, centre = low[2] - _LEAST_HOVER, bodies.centre(body.client, body.id)[0][2]
        across = high[0] - low[0], high[1] - low[1]
        heights = _LEAST_HOVER, centre - feet, high[2] - feet, self.step_height
        return AgentShape(0.5 * min(across), 0.5 * math.hypot(*across), *heights, _min_up(self.max_slope))

    @property
    def _feet(self) -> Array:
        self._body.check()
        return np.array(self._follower.feet())

    @_feet.setter
    def _feet(self, value: VectorLike) -> None:
        self.teleport(value)

    @property
    def ground(self) -> int | None:
        """The id of the body that it stands on, or None in the air."""
        return self._follower.ground

    @property
    def velocity(self) -> Array:
        """Its velocity relative to the ground that it stands on, or last stood on (m/s, world axes)."""
        self._body.check()
        return np.array(self._follower.velocity())

    @velocity.setter
    @order
    def velocity(self, value: VectorLike) -> None:
        velocity = checks.vector("velocity", value)
        self._body.check()
        self._follower.set_velocity(velocity)

    @property
    def ground_normal(self) -> Array | None:
        """The unit normal of its ground, or None in the air."""
        follower = self._follower
        return np.array(follower.normal) if follower.grounded else None

    @property
    def yaw(self) -> float:
        """The way that it faces, in rad from +X. It turns with its ground, and has no effect on its walk."""
        return self._follower.facing.yaw

    @yaw.setter
    @order
    def yaw(self, value: float) -> None:
        yaw = checks.number("yaw", value)
        self._body.check()
        if not self._task.destroyed:
            follower = self._follower
            follower.facing.choose(yaw)
            if follower.facing.catch_up():
                follower.place(follower.feet(), follower.body_velocity())

    @order
    def teleport(self, position: VectorLike) -> None:
        """Put its feet at `position` (m), at rest. An impulse that has not acted yet is dropped."""
        feet = checks.vector("position", position)
        self._body.check()
        self._put_at(feet, pm.ZERO)
        self._follower.go_along(pm.ZERO)
        self._placed()

    def _placed(self) -> None:
        self._follower.lift_off()
        self._lock.forget_floor()
        model = self._model
        model.ballistic, model.velocity, model.wish, model.impulse = False, STILL, STILL, pm.ZERO

    def get_state(self) -> dict[str, Any]:
        """Return its position, velocities and inputs, as JSON-ready data for `set_state`."""
        self._body.check()
        follower = self._follower
        state = record_of(self._model, follower, follower.weight) | {
            "version": 2,
            "position": follower.feet(),
            "body_velocity": follower.body_velocity(),
            "yaw": follower.facing.yaw,
        }
        return {key: value for key, value in as_data(state).items() if key not in _WORLD_ONLY}

    @order
    def set_state(self, state: Mapping[str, Any]) -> None:
        """Take over a state from `get_state` of an agent of the same size, in this world or another.

        Raises:
            ValueError: a key is missing, a value is bad, or the state's version is unknown. Nothing has
                changed.
        """
        values, follower = self._checked(state), self._follower
        load_record(values, self._model, follower, follower.weight, follower.facing)
        self._put_at(values["position"], values["body_velocity"])
        follower.foothold = None
        if not follower.grounded:
            follower.lift_off()

    def _checked(self, state: Any) -> Record:
        """Check an argument `state` of any version, and return its values as the present version has them."""
        data = without_numpy("state", state)
        self._body.check()
        if data.get("version") == 1:
            data = from_agent_state_1(data, self.get_state())
        values: Record = converted("state", data, _OwnState)
        return values

    def _put_at(self, feet: Vec, velocity: Vec) -> None:
        """Put its feet somewhere, with what is welded to it."""
        jump = pm.sub(feet, self._follower.feet()), pm.NO_TURN
        self.world._subsystems.teleporter.move_welded(self.body_id, jump, velocity)
        self._follower.place(feet, velocity)
        self._lock.forget_floor()

    def tick(self, dt: float) -> None:
        follower, feels = self._follower, bool(self.touched._handlers)
        self._check_in_tick()
        if self.custom_velocity_callback is None and not (feels or self.landed._handlers):
            follower.move(follower.decide(dt, None), dt)
            return
        with FirstError() as errors:
            touched = self._newly_touched() if feels else []
            steer = None if self.custom_velocity_callback is None else partial(self._ask, errors)
            decision, was_grounded = follower.decide(dt, steer), follower.grounded
            if self._task.destroyed:  # the callback may do anything
                return
            self._check_in_tick()
            follower.move(decision, dt)
            if follower.grounded and not was_grounded:
                errors.call(self.landed.fire, follower.ground)
            for body_id in touched:
                errors.call(self.touched.fire, body_id)

    def _check_in_tick(self) -> None:
        """If its body was removed, destroy it and raise StaleBodyError."""
        self._task.check_body(self._body.client, self._body.token)

    def _newly_touched(self) -> list[int]:
        """Return what has newly stopped it, or pushed it other than from below, since its last tick."""
        follower, clock = self._follower, self.world._subsystems.clock
        found = set() if follower.blocker is None else {follower.blocker}
        if math.dist(follower.body_velocity(), follower.expected) > PUSH:
            points, min_up = contacts.of_last_step(self._body.client, self.body_id), follower.shape.min_up
            found |= {c[B] for c in points if c[FORCE] > 0.0 and c[NORMAL][2] < min_up} - {self.body_id}
        if not found:
            return []
        recent = {i: time for i, time in self._felt if clock.time - time < _TOUCH_MEMORY + clock.dt}
        self._felt = tuple(sorted((recent | dict.fromkeys(found, clock.time)).items()))
        return sorted(found - recent.keys())

    def _ask(self, errors: FirstError, velocity: Pair, given: Pair) -> Pair:
        """Run the user's callback. If it fails, the agent keeps its velocity and still rides this tick."""
        callback, period = self.custom_velocity_callback, self._model.period
        if callback is not None:
            try:
                result = callback(self, np.array(velocity), np.array(given), period)
                x, y = checks.floats("the result of custom_velocity_callback", result, 2)
                return x, y
            except Exception as error:
                errors.keep(error)
        return velocity

    def _parts(self) -> tuple[object, ...]:
        return self, self._model, self._follower, self._follower.facing, self._follower.weight, self._lock

    def _loaded(self) -> None:
        follower = self._follower
        follower.shape = follower.shape._replace(min_up=_min_up(self.max_slope))
        self._model.period = 1.0 / self.rate
        self._lock.forget_floor()
        self._lock.wake()

    def _option_changed(self, name: str) -> None:
        model, follower = self._model, self._follower
        if name == "max_slope":
            follower.shape = follower.shape._replace(min_up=_min_up(self.max_slope))
        elif name == "rate":
            model.period = 1.0 / self.rate
            model.due = min(model.due, model.period)
        elif name == "lock_to_navmesh":
            self._lock.wake()

    def _finish(self) -> None:
        self._lock.destroy()
        subsystems, follower = self.world._subsystems, self._follower
        subsystems.riders.remove_floating(follower)
        subsystems.changes.undo(self._taken_over)
        follower.lift_off()
        follower.facing.given_back = True
        if self._body.exists():
            bodies.set_velocity(self._body.client, self.body_id, follower.carry, pm.ZERO)
        subsystems.schedule.dismiss(subsystems.schedule.owner(follower))  # its AgentMover


def _min_up(max_slope: float) -> float:
    return max(0.05, math.cos(max_slope) - 1e-4)
