"""MovementAgent: an upright body that is steered by velocity."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from bulletmovers.agents.character import Character, checked_state, read_state, write_state
from bulletmovers.agents.ground_follower import GroundFollower
from bulletmovers.agents.ground_probe import AgentShape, GroundProbe
from bulletmovers.agents.lock import LockOptions, NavmeshLock
from bulletmovers.agents.velocity_model import Pair, VelocityModel
from bulletmovers.bullet import bodies, characters
from bulletmovers.core import checks
from bulletmovers.core.checks import Array, VectorLike
from bulletmovers.core.records import Fields
from bulletmovers.core.signal import FirstError, Signal, handlers_of
from bulletmovers.navmesh.mesh import Navmesh
from bulletmovers.sim.controller import FIXED, Controller, Option, option_fields, order
from bulletmovers.sim.parts import BodyLike, Part, steerable_body, take_control
from bulletmovers.sim.schedule import task_of
from bulletmovers.sim.world import World, subsystems_of

Callback: TypeAlias = Callable[["MovementAgent", Array, Array, float], VectorLike]

_LEAST_HOVER = 0.02  # m
_STEP_MARGIN = 0.005  # m, so that a step of exactly step_height passes under the body
_MAX_RATE = 10_000.0  # Hz
_share = partial(checks.non_negative, at_most=1)
_max_slope = partial(checks.non_negative, at_most=math.pi / 2)
_rate = partial(checks.positive, at_most=_MAX_RATE)
_callback = checks.optional(checks.function)
_mesh = checks.optional(partial(checks.instance, kind=Navmesh))


def character_of(agent: Any) -> Character:
    """Check an argument `agent` that must be a MovementAgent, and return its Character."""
    checked = checks.instance("agent", agent, MovementAgent)
    return checked._character  # noqa: SLF001 (the library's one way behind an agent's public face)


class MovementAgent(Controller):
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

    __slots__ = (
        "_body_id", "_character", "_custom_velocity_callback", "_handlers", "_height", "_landed", "_lock",
        "_mass", "_max_slope", "_radius", "_rate", "_step_height", "_task", "_touched", "_world", "landed",
        "touched",
    )  # fmt: skip
    _PARTS = ("_character",)

    landed: Signal
    """`(body_id)`: it had no ground, and now stands on this one."""
    touched: Signal
    """`(body_id)`: it has run into that body, or was hit by it."""

    world = Option[World](FIXED)
    body_id = Option[int](FIXED)
    radius = Option[float](FIXED)
    height = Option[float](FIXED)
    mass = Option[float](FIXED)
    step_height = Option[float](FIXED)
    max_slope = Option[float](_max_slope)
    rate = Option[float](_rate)
    custom_velocity_callback = Option[Callback | None](_callback)
    friction = Option[float](_share, stored_at="_character.model.friction")
    air_friction = Option[float | None](checks.optional(_share), stored_at="_character.model.air_friction")
    air_control = Option[float](_share, stored_at="_character.model.air_control")
    presses_ground = Option[bool](checks.flag, stored_at="_character.follower.weight.enabled")
    snap_to_ground = Option[bool](checks.flag, stored_at="_character.follower.snaps")
    turns = Option[bool](checks.flag, stored_at="_character.follower.facing.turns")
    input = Option[Array](partial(checks.floats, size=2), np.array, stored_at="_character.model.input")
    """The horizontal pair that goes to the velocity callback. Set it to make the agent walk."""
    impulse = Option[Array](checks.vector, np.array, stored_at="_character.model.impulse")
    """A velocity (m/s) that the next update adds, once. An upward one is a jump."""
    acceleration = Option[Array](checks.vector, np.array, stored_at="_character.model.acceleration")
    """An acceleration (m/s²) that acts on it besides gravity."""

    def __init__(
        self,
        world: World,
        position: VectorLike,
        *,
        radius: float = 0.25,
        height: float = 1.0,
        mass: float = 70.0,
        friction: float = 0.5,
        step_height: float = 0.25,
        max_slope: float = math.pi / 4,
        rate: float = 60,
        custom_velocity_callback: Callback | None = None,
        navmeshes: Iterable[Navmesh] = (),
        lock_to_navmesh: bool = False,
        navmesh_to_lock_to: Navmesh | None = None,
        presses_ground: bool = False,
        snap_to_ground: bool = True,
        air_friction: float | None = None,
        air_control: float = 1.0,
        turns: bool = False,
    ) -> None:
        feet, mass = checks.vector("position", position), checks.positive("mass", mass)
        radius, height = checks.positive("radius", radius), checks.positive("height", height)
        self._check_options(world, step_height, max_slope, rate, custom_velocity_callback)
        settings = _checked(friction, air_friction, air_control, presses_ground, snap_to_ground, turns)
        meshes = _lock_on(navmeshes, lock_to_navmesh, navmesh_to_lock_to)
        step = self._step_height
        bottom = max(step + _STEP_MARGIN, _LEAST_HOVER)
        if height < bottom + 2 * _LEAST_HOVER:
            raise ValueError(f"height ({height:g}) must be at least 0.06 m more than step_height ({step:g})")
        body_id = characters.add_cylinder(world.client, feet, radius, bottom, height, mass)
        shape = AgentShape(
            radius, radius, bottom, 0.5 * (bottom + height), height, step, _min_up(self._max_slope)
        )
        self._take(steerable_body(subsystems_of(world), body_id), shape, settings, meshes)

    @classmethod
    def from_body(
        cls,
        world: World,
        body_id: BodyLike,
        *,
        friction: float = 0.5,
        step_height: float = 0.25,
        max_slope: float = math.pi / 4,
        rate: float = 60,
        custom_velocity_callback: Callback | None = None,
        navmeshes: Iterable[Navmesh] = (),
        lock_to_navmesh: bool = False,
        navmesh_to_lock_to: Navmesh | None = None,
        presses_ground: bool = False,
        snap_to_ground: bool = True,
        air_friction: float | None = None,
        air_control: float = 1.0,
        turns: bool = False,
    ) -> MovementAgent:
        """Return an agent that steers an existing dynamic body, upright as it stands and 2 cm above its
        ground.

        Its size comes from the body's bounding box. The options are those of the constructor. `destroy` gives
        the body its friction and inertia back. Its damping cannot be read, and so stays 0.

        Raises:
            BulletMoversError: the body is fixed, is in maximal coordinates, or is already steered.
        """
        agent: MovementAgent = cls.__new__(cls)
        agent._check_options(world, step_height, max_slope, rate, custom_velocity_callback)
        settings = _checked(friction, air_friction, air_control, presses_ground, snap_to_ground, turns)
        meshes = _lock_on(navmeshes, lock_to_navmesh, navmesh_to_lock_to)
        body = steerable_body(subsystems_of(world), body_id)
        low, high = bodies.bounds(body.client, body.id)
        feet, centre = low[2] - _LEAST_HOVER, bodies.centre(body.client, body.id)[0][2]
        across = high[0] - low[0], high[1] - low[1]
        heights = _LEAST_HOVER, centre - feet, high[2] - feet, agent.step_height
        shape = AgentShape(0.5 * min(across), 0.5 * math.hypot(*across), *heights, _min_up(max_slope))
        agent._take(body, shape, settings, meshes)
        return agent

    def _check_options(self, world: World, step: float, slope: float, rate: float, callback: Any) -> None:
        """Check and keep the options that do not need a body, so that a bad one leaves none behind."""
        subsystems_of(world).client.check_open()
        self._world = world
        self._step_height = checks.non_negative("step_height", step)
        self._max_slope = _max_slope("max_slope", slope)
        self._rate = _rate("rate", rate)
        self._custom_velocity_callback = _callback("custom_velocity_callback", callback)

    def _take(self, body: Part, shape: AgentShape, settings: dict[str, Any], meshes: LockOptions) -> None:
        self._body_id, self._mass = body.id, bodies.total_mass(body.client, body.id)
        self._radius, self._height = shape.radius, shape.top
        self._landed, self._touched = Signal(), Signal()
        self._handlers = handlers_of(self._landed), handlers_of(self._touched)
        self.landed, self.touched = self._landed, self._touched
        super().__init__(self._world, phase="act")
        self._task = task = task_of(self)
        task.on_destroy, task.on_option = self._finish, self._option_changed
        task.fields, task.on_load = self._fields, self._loaded
        subsystems, model = subsystems_of(self._world), VelocityModel(self._rate)
        take_control(task, body, subsystems.changes)
        probe = GroundProbe(body, shape, subsystems.assemblies, subsystems.collisions)
        follower = GroundFollower(body, shape, model, probe, subsystems.clock, subsystems.poses)
        self._character = Character(
            task,
            body,
            model,
            follower,
            subsystems.clock,
            subsystems.changes,
            subsystems.riders,
            subsystems.teleporter,
        )
        for name, value in settings.items():
            getattr(MovementAgent, name).store(self, value)
        self._lock = NavmeshLock(self._world, self._character, meshes)

    @property
    def position(self) -> Array:
        """Where its feet are (m). Setting it does what `teleport` does."""
        self._character.body.check()
        return np.array(self._character.follower.feet())

    @position.setter
    @order
    def position(self, value: VectorLike) -> None:
        self.teleport(value)

    @property
    def ground(self) -> int | None:
        """The id of the body that it stands on, or None in the air."""
        return self._character.follower.ground

    @property
    def velocity(self) -> Array:
        """Its velocity relative to the ground that it stands on, or last stood on (m/s, world axes)."""
        self._character.body.check()
        return np.array(self._character.velocity())

    @velocity.setter
    @order
    def velocity(self, value: VectorLike) -> None:
        velocity = checks.vector("velocity", value)
        self._character.body.check()
        self._character.set_velocity(velocity)

    @property
    def ground_normal(self) -> Array | None:
        """The unit normal of its ground, or None in the air."""
        follower = self._character.follower
        return np.array(follower.normal) if follower.grounded else None

    @property
    def yaw(self) -> float:
        """The way that it faces, in rad from +X. It turns with its ground, and has no effect on its walk."""
        return self._character.follower.facing.yaw

    @yaw.setter
    @order
    def yaw(self, value: float) -> None:
        yaw = checks.number("yaw", value)
        self._character.body.check()
        if not self._task.destroyed:
            self._character.face(yaw)

    @property
    def navmeshes(self) -> list[Navmesh]:
        """The meshes that the lock may use. You can set the list, or change it in place."""
        return self._lock.options.meshes

    @navmeshes.setter
    @order
    def navmeshes(self, value: Iterable[Navmesh]) -> None:
        self._lock.change(meshes=_meshes(value))

    @property
    def lock_to_navmesh(self) -> bool:
        """Whether it ends each tick on the closest point of its `navmeshes`. It can be set."""
        return self._lock.options.enabled

    @lock_to_navmesh.setter
    @order
    def lock_to_navmesh(self, value: bool) -> None:
        self._lock.change(enabled=checks.flag("lock_to_navmesh", value))

    @property
    def navmesh_to_lock_to(self) -> Navmesh | None:
        """The one mesh that the lock uses, or None for all of `navmeshes`. It can be set."""
        return self._lock.options.only

    @navmesh_to_lock_to.setter
    @order
    def navmesh_to_lock_to(self, value: Navmesh | None) -> None:
        self._lock.change(only=_mesh("navmesh_to_lock_to", value))

    @order
    def teleport(self, position: VectorLike) -> None:
        """Put its feet at `position` (m), at rest. An impulse that has not acted yet is dropped."""
        feet = checks.vector("position", position)
        self._character.body.check()
        self._character.teleport(feet)
        self._lock.forget_floor()

    def get_state(self) -> dict[str, Any]:
        """Return its position, velocities and inputs, as JSON-ready data for `set_state`."""
        self._character.body.check()
        return read_state(self._character.model, self._character.follower)

    @order
    def set_state(self, state: Mapping[str, Any]) -> None:
        """Take over a state from `get_state` of an agent of the same size, in this world or another.

        Raises:
            ValueError: a key is missing, a value is bad, or the state's version is unknown. Nothing has
                changed.
        """
        values = checked_state(state)
        self._character.body.check()
        self._character.take_parts_to(values["position"], values["body_velocity"])
        write_state(values, self._character.model, self._character.follower)
        self._lock.forget_floor()

    def tick(self, dt: float) -> None:
        character, (landed, touching) = self._character, self._handlers
        character.check_in_tick()
        if self._custom_velocity_callback is None and not (landed.connected or touching.connected):
            character.move(character.decide(dt, None), dt)
            return
        with FirstError() as errors:
            touched = character.newly_touched() if touching.connected else []
            steer = None if self._custom_velocity_callback is None else partial(self._ask, errors)
            decision, was_grounded = character.decide(dt, steer), character.follower.grounded
            if self._task.destroyed:  # the callback may do anything
                return
            character.check_in_tick()
            character.move(decision, dt)
            if character.follower.grounded and not was_grounded:
                errors.call(self._landed.fire, character.follower.ground)
            for body_id in touched:
                errors.call(self._touched.fire, body_id)

    def _ask(self, errors: FirstError, velocity: Pair, given: Pair) -> Pair:
        """Run the user's callback. If it fails, the agent keeps its velocity and still rides this tick."""
        callback, period = self._custom_velocity_callback, self._character.model.period
        if callback is not None:
            try:
                result = callback(self, np.array(velocity), np.array(given), period)
                x, y = checks.floats("the result of custom_velocity_callback", result, 2)
                return x, y
            except Exception as error:
                errors.keep(error)
        return velocity

    def _fields(self) -> Fields:
        options = option_fields(self, MovementAgent, "max_slope rate presses_ground snap_to_ground turns")
        return options | {"lock_to_navmesh": self._lock.field()} | self._character.fields()

    def _loaded(self) -> None:
        follower = self._character.follower
        follower.shape = follower.shape._replace(min_up=_min_up(self._max_slope))
        self._character.model.period = 1.0 / self._rate
        self._lock.forget_floor()

    def _option_changed(self, name: str) -> None:
        model, follower = self._character.model, self._character.follower
        if name == "max_slope":
            follower.shape = follower.shape._replace(min_up=_min_up(self._max_slope))
        elif name == "rate":
            model.period = 1.0 / self._rate
            model.due = min(model.due, model.period)

    def _finish(self) -> None:
        self._lock.destroy()
        self._character.give_back()
        schedule = self._task.schedule
        schedule.dismiss(schedule.owner(self._character))  # its AgentMover


def _checked(*values: Any) -> dict[str, Any]:
    """Check the options of these names, which both constructors take, and return them by name."""
    names = "friction", "air_friction", "air_control", "presses_ground", "snap_to_ground", "turns"
    return {
        name: getattr(MovementAgent, name).checked(value) for name, value in zip(names, values, strict=True)
    }


def _min_up(max_slope: float) -> float:
    return max(0.05, math.cos(max_slope) - 1e-4)


def _meshes(value: Iterable[Navmesh]) -> list[Navmesh]:
    meshes = value if isinstance(value, list) else checks.items("navmeshes", value)
    for index, mesh in enumerate(meshes):
        checks.instance(f"navmeshes[{index}]", mesh, Navmesh)
    return meshes


def _lock_on(meshes: Iterable[Navmesh], enabled: bool, only: Navmesh | None) -> LockOptions:
    return LockOptions(
        _meshes(meshes), checks.flag("lock_to_navmesh", enabled), _mesh("navmesh_to_lock_to", only)
    )
