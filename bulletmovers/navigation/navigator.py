"""Navigator: takes agents and vehicles to their goals."""

from __future__ import annotations

import math
from functools import partial
from typing import Any

from bulletmovers.agents.agent_mover import AgentMover
from bulletmovers.core import checks
from bulletmovers.core.checks import VectorLike
from bulletmovers.core.errors import BulletMoversError, require
from bulletmovers.core.signal import FirstError, Signal
from bulletmovers.movers.platform import MovingPlatform
from bulletmovers.navigation.landings import WIDEST_GAP
from bulletmovers.navigation.traffic import Traffic
from bulletmovers.navigation.trip import Order, Trip
from bulletmovers.navmesh.mesh import Navmesh, placed_surface
from bulletmovers.navmesh.surface import Surface
from bulletmovers.sim.controller import FIXED, Controller, Option
from bulletmovers.sim.parts import BodyLike, id_of
from bulletmovers.sim.schedule import task_of
from bulletmovers.sim.world import World, subsystems_of
from bulletmovers.vehicles.vehicle import Vehicle

_PERIOD = 1 / 15  # s between decisions


class Navigator(Controller):
    """Takes the movers that it is sent to their goals, in 3D. They move and ride by their own physics.

    They avoid one another, keep to the mesh, take turns at narrow places, use lifts and ferries, and plan
    again when they are pushed or blocked. One who has arrived stays an obstacle, and steps aside if need be.

    Args:
        world: the world whose tick it runs in.
        navmesh: the floors, for movers that bring none of their own.
    """

    __slots__ = ("_due", "_ended", "_navmesh", "_since", "_task", "_traffic", "_world")
    _PARTS = ("_traffic",)

    world = Option[World](FIXED)
    navmesh = Option[Navmesh](FIXED)

    def __init__(self, world: World, navmesh: Navmesh) -> None:
        subsystems = subsystems_of(world)
        subsystems.client.check_open()
        _surface_of(navmesh)
        require("Navigator", "shapely", "scipy")
        self._ended = Signal()  # all trips end through this, which a restore silences as it does any other
        self._ended.connect(lambda order, reached: order.arrived.fire(reached))
        self._world, self._navmesh, self._traffic = world, navmesh, Traffic(subsystems, self._ended)
        self._since, self._due = 0.0, False
        super().__init__(world, phase="drive")
        self._task = task = task_of(self)
        task.on_destroy, task.paths_ahead = self._finish, self._traffic.ways_ahead

    def add_carrier(self, platform: MovingPlatform, *, capacity: int | None = None) -> None:
        """Let travellers ride this lift (`mode="call"`) or ferry: `capacity` at a time, or as many as fit.

        Its landings are wherever its deck, at a stop, meets a floor across a gap of up to 10 cm and a step.
        """
        checks.instance("platform", platform, MovingPlatform)
        capacity = None if capacity is None else checks.integer("capacity", capacity, least=1)
        self._check_usable()
        if platform.body.world is not self._world:
            raise ValueError("platform belongs to another world")
        if not self._traffic.add_carrier(platform, capacity, _surface_of(self._navmesh)):
            raise BulletMoversError(
                f"the deck of body {platform.body.id} meets the navmesh's floor at fewer than two of its "
                f"stops; it must be within {WIDEST_GAP:g} m and a step of a floor, with no wall between"
            )

    def add_obstacle(self, body: BodyLike) -> None:
        """Have travellers go round this door or crate, or wait for it, wherever it is at the time."""
        body_id = id_of(subsystems_of(self._world), "body", body)
        self._check_usable()
        self._traffic.obstacles.add(body_id)

    def send(
        self,
        mover: AgentMover | Vehicle,
        goal: VectorLike,
        *,
        navmesh: Navmesh | None = None,
        timeout: float | None = None,
    ) -> Trip:
        """Start a trip on the next tick. Any that the mover is on ends with `arrived(False)`.

        Args:
            mover: it is the navigator's until the trip ends. An order of your own ends the trip.
            goal: a point within 1 m of the mesh.
            navmesh: for a mover of another size than the navigator's own mesh was made for.
            timeout: s after which the trip fails. None waits.
        """
        point, seconds = checks.vector("goal", goal), checks.optional(checks.positive)("timeout", timeout)
        surface = _surface_of(self._navmesh if navmesh is None else navmesh)
        if not isinstance(mover, (AgentMover, Vehicle)):
            raise TypeError(f"mover must be an AgentMover or a Vehicle, got {checks.show(mover)}")
        self._check_usable()
        traffic, clock = self._traffic, subsystems_of(self._world).clock
        traveller = traffic.traveller_for(mover, surface)
        order = Order(point, clock.time + (seconds or math.inf), clock.ticks)
        with FirstError() as errors:
            errors.call(mover.follow, [point])
            self._check_usable()  # a handler of its last path may do anything
            traffic.start(traveller, order, surface, errors)
            self._due = True
        return Trip(order, partial(self._cancel, order))

    def tick(self, dt: float) -> None:
        self._since += dt
        if self._due or self._since + 0.5 * dt > _PERIOD:
            elapsed, self._since, self._due = self._since, 0.0, False
            with FirstError() as errors:
                self._due |= self._traffic.update(elapsed, errors)

    def _cancel(self, order: Order) -> None:
        self._task.check_open()
        with FirstError() as errors:
            self._traffic.cancel(order, "it was cancelled", errors)

    def _check_usable(self) -> None:
        self._task.check_open()
        if self._task.destroyed:
            raise BulletMoversError("this Navigator was destroyed")

    def _finish(self) -> None:
        with FirstError() as errors:
            self._traffic.disband(errors)


def _surface_of(navmesh: Any) -> Surface:
    surface, frame = placed_surface(checks.instance("navmesh", navmesh, Navmesh))
    if frame is not None:
        raise ValueError("navmesh must stand still, and this one is attached to a body; use add_carrier")
    return surface
