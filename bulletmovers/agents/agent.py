"""MovementAgent: an upright body that is steered by velocity."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeAlias

import numpy as np

from bulletmovers.agents import state as agent_state
from bulletmovers.agents.law import STILL, Pair, VelocityLaw
from bulletmovers.agents.legs import Legs, Shape
from bulletmovers.agents.lock import NavmeshLock
from bulletmovers.bullet import bodies, characters
from bulletmovers.core import checks
from bulletmovers.core import pose as pm
from bulletmovers.core.checks import Array, VectorLike
from bulletmovers.core.signal import FirstError
from bulletmovers.core.state import Stateful
from bulletmovers.engine.controller import Controller, Phase
from bulletmovers.engine.steering import Steering
from bulletmovers.engine.world import World
from bulletmovers.navmesh.mesh import Navmesh

Callback: TypeAlias = Callable[["MovementAgent", Array, Array, float], VectorLike]

_LEAST_HOVER = 0.02  # m
_STEP_MARGIN = 0.005  # m, so that a step of exactly step_height passes under the body
_MAX_RATE = 10_000.0  # Hz


class MovementAgent(Steering):
    """A character: it rides what it stands on, slides along walls, pushes light things and climbs steps.

    Args:
        world: the world to add it to.
        position: where its feet are.
        radius: m.
        height: m from its feet to its top.
        mass: kg. It pushes with at most 30 N for each.
        friction: the share of its velocity that it loses each 1/60 s; not contact friction.
        step_height: m of the highest step that it climbs. Lower things pass under its body.
        max_slope: rad of the steepest ground that it stands on.
        rate: velocity updates a second.
        custom_velocity_callback: `(agent, velocity, input, dt) -> velocity`, all horizontal pairs. None adds
            `input`·400·dt, so that a unit input settles at 13.3 m/s.
        navmeshes: the meshes that the lock may use. A list is not copied, so it can be changed later.
        lock_to_navmesh: end each tick on the closest point of those meshes.
        navmesh_to_lock_to: lock to this mesh alone.
    """

    _PHASE = Phase.ACT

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
    ) -> None:
        feet, mass = checks.vector("position", position), checks.positive("mass", mass)
        radius, height = checks.positive("radius", radius), checks.positive("height", height)
        meshes = navmeshes, lock_to_navmesh, navmesh_to_lock_to
        step, min_up = self._configure(
            world, friction, step_height, max_slope, rate, custom_velocity_callback, *meshes
        )
        bottom = max(step + _STEP_MARGIN, _LEAST_HOVER)
        if height < bottom + 2 * _LEAST_HOVER:
            raise ValueError(f"height ({height:g}) must be at least 0.06 m more than step_height ({step:g})")
        body_id = characters.add_cylinder(world.client, feet, radius, bottom, height, mass)
        self._take(world, body_id, Shape(radius, bottom, 0.5 * (bottom + height), height, step, min_up))

    @classmethod
    def from_body(
        cls,
        world: World,
        body_id: int,
        *,
        friction: float = 0.5,
        step_height: float = 0.25,
        max_slope: float = math.pi / 4,
        rate: float = 60,
        custom_velocity_callback: Callback | None = None,
        navmeshes: Iterable[Navmesh] = (),
        lock_to_navmesh: bool = False,
        navmesh_to_lock_to: Navmesh | None = None,
    ) -> MovementAgent:
        """Steer a dynamic body as it stands, 2 cm above its ground. Its size comes from its bounding box.

        `destroy` gives back its friction and inertia. Its damping, which cannot be read, stays 0.
        """
        agent, meshes = cls.__new__(cls), (navmeshes, lock_to_navmesh, navmesh_to_lock_to)
        step, min_up = agent._configure(
            world, friction, step_height, max_slope, rate, custom_velocity_callback, *meshes
        )
        body_id = cls._steerable(world, body_id)
        low, high = bodies.bounds(world.client, body_id)
        feet, centre = low[2] - _LEAST_HOVER, bodies.centre(world.client, body_id)[0][2]
        radius = 0.5 * min(high[0] - low[0], high[1] - low[1])
        agent._take(world, body_id, Shape(radius, _LEAST_HOVER, centre - feet, high[2] - feet, step, min_up))
        return agent

    def _configure(
        self,
        world: World,
        friction: float,
        step: float,
        slope: float,
        rate: float,
        callback: Any,
        *meshes: Any,
    ) -> tuple[float, float]:
        """Check and keep the options, before there is a body. Returns the step height and `min_up`."""
        self._world = checks.instance("world", world, World)
        step = checks.non_negative("step_height", step)
        slope = checks.non_negative("max_slope", slope, at_most=math.pi / 2)
        self._law = VelocityLaw(0.0, checks.positive("rate", rate, at_most=_MAX_RATE))
        self._lock = NavmeshLock(max(step, 0.1))
        self.friction, self.custom_velocity_callback = friction, callback
        self.navmeshes, self.lock_to_navmesh, self.navmesh_to_lock_to = meshes
        return step, max(0.05, math.cos(slope) - 1e-4)

    def _take(self, world: World, body_id: int, shape: Shape) -> None:
        super().__init__(world, body_id)
        self._mover: Controller | None = None
        self._before = characters.take_over(world.client, body_id)
        self._legs = world._riders.hoverers[body_id] = Legs(world, body_id, shape)
        self._wake()
        world._schedule.awake[Phase.SETTLE][self] = self._hold_on_mesh

    @property
    def position(self) -> Array:
        """Where its feet are."""
        self._check_body()
        return np.array(self._legs.feet())

    @property
    def ground(self) -> int | None:
        """The id of the body that it stands on."""
        return self._legs._ground

    @property
    def velocity(self) -> Array:
        """m/s in world axes, relative to the ground that it stands on or last stood on."""
        self._check_body()
        legs, actual = self._legs, bodies.velocity(self._legs._client, self._id)[0]
        x, y, _ = pm.add((*self._law.velocity, 0.0), pm.sub(actual, legs.expected))
        return np.array([x, y, 0.0 if legs.grounded else actual[2] - legs.carry[2]])

    @velocity.setter
    def velocity(self, value: VectorLike) -> None:
        x, y, z = checks.vector("velocity", value)
        self._check_body()
        legs = self._legs
        self._law.velocity = self._law.wish = x, y
        if z > 0.0:
            legs.lift_off()
        legs.expected = pm.add(legs.carry, (x, y, z))
        bodies.set_velocity(legs._client, self._id, legs.expected, pm.ZERO)

    @property
    def input(self) -> Array:
        """The horizontal pair that goes to the velocity callback."""
        return np.array(self._law.input)

    @input.setter
    def input(self, value: VectorLike) -> None:
        x, y = checks.floats("input", value, 2)
        self._check_open()
        self._law.input = x, y

    @property
    def impulse(self) -> Array:
        """m/s that the next update adds to the velocity, once. An upward one is a jump."""
        return np.array(self._law.impulse)

    @impulse.setter
    def impulse(self, value: VectorLike) -> None:
        self._check_open()
        self._law.impulse = checks.vector("impulse", value)

    @property
    def acceleration(self) -> Array:
        """m/s² that act on it besides gravity."""
        return np.array(self._law.acceleration)

    @acceleration.setter
    def acceleration(self, value: VectorLike) -> None:
        self._check_open()
        self._law.acceleration = checks.vector("acceleration", value)

    @property
    def friction(self) -> float:
        return self._law.friction

    @friction.setter
    def friction(self, value: float) -> None:
        self._check_open()
        self._law.friction = checks.non_negative("friction", value, at_most=1)

    @property
    def custom_velocity_callback(self) -> Callback | None:
        return self._callback

    @custom_velocity_callback.setter
    def custom_velocity_callback(self, value: Callback | None) -> None:
        self._check_open()
        self._callback = None if value is None else checks.function("custom_velocity_callback", value)

    @property
    def navmeshes(self) -> list[Navmesh]:
        return self._lock.meshes

    @navmeshes.setter
    def navmeshes(self, value: Iterable[Navmesh]) -> None:
        meshes = value if isinstance(value, list) else checks.items("navmeshes", value)
        for index, mesh in enumerate(meshes):
            checks.instance(f"navmeshes[{index}]", mesh, Navmesh)
        self._check_open()
        self._lock.meshes = meshes

    @property
    def lock_to_navmesh(self) -> bool:
        return self._lock.enabled

    @lock_to_navmesh.setter
    def lock_to_navmesh(self, value: bool) -> None:
        self._check_open()
        self._lock.enabled = checks.flag("lock_to_navmesh", value)

    @property
    def navmesh_to_lock_to(self) -> Navmesh | None:
        return self._lock.only

    @navmesh_to_lock_to.setter
    def navmesh_to_lock_to(self, value: Navmesh | None) -> None:
        self._check_open()
        self._lock.only = None if value is None else checks.instance("navmesh_to_lock_to", value, Navmesh)

    def teleport(self, position: VectorLike) -> None:
        """Put its feet there, at rest."""
        feet = checks.vector("position", position)
        self._check_body()
        self._legs.place(feet, pm.ZERO)
        self._legs.lift_off()
        self._legs.carry = self._legs.expected = pm.ZERO
        self._law.velocity = self._law.wish = STILL
        self._lock.last = None

    def get_state(self) -> dict[str, Any]:
        """Its position, velocities and inputs, as JSON-ready data for `set_state`."""
        self._check_body()
        return agent_state.read(self._law, self._legs)

    def set_state(self, state: Mapping[str, Any]) -> None:
        """Take over the state of an agent of the same size, in this world or another."""
        values = agent_state.checked(state)
        self._check_body()
        agent_state.write(values, self._law, self._legs)
        self._lock.last = None

    def _tick(self, dt: float) -> None:
        if not self._still_there():
            return
        law, legs, errors = self._law, self._legs, FirstError()
        slope = legs.feel(law)
        rising = not legs.grounded or law.acceleration[2] > -self._host._gravity[2]
        ask = None if self._callback is None else lambda velocity: self._ask(velocity, errors)
        vx, vy, kick = law.advance(dt, ask, rising)
        if ask is None or self._still_there():  # the callback may do anything
            vz = legs.expected[2]
            if kick > 0.0 and legs.grounded:
                vz = legs.carry[2]
                legs.lift_off()
            legs.walk(law, vx, vy, vz + kick, slope, dt)
        errors.raise_first()

    def _ask(self, velocity: Pair, errors: FirstError) -> Pair:
        """Run the user's callback. If it fails, the agent keeps its velocity and still rides this tick."""
        if self._callback is not None:
            try:
                result = self._callback(self, np.array(velocity), self.input, self._law.period)
                x, y = checks.floats("the result of custom_velocity_callback", result, 2)
                return x, y
            except Exception as error:
                errors.keep(error)
        return velocity

    def _hold_on_mesh(self, dt: float) -> None:
        if not self._lock.enabled or not self._still_there():
            return
        legs, feet = self._legs, self._legs.feet()
        point = self._lock.correct(feet, legs.grounded)
        if point is not None:
            legs.place(point, bodies.velocity(legs._client, self._id)[0])
            self._law.block(point[0] - feet[0], point[1] - feet[1])

    def _finish(self) -> None:
        super()._finish()
        if self._host._riders.hoverers.get(self._id) is self._legs:
            del self._host._riders.hoverers[self._id]
        self._legs.lift_off()
        if bodies.alive(self._host.client, self._token):
            characters.give_back(self._host.client, self._id, self._before)
            bodies.set_velocity(self._host.client, self._id, self._legs.carry, pm.ZERO)
        if self._mover is not None:
            self._mover.destroy()

    def _parts(self) -> tuple[Stateful, ...]:
        return self._law, self._legs, self._lock
