"""Member: one body of a crowd, and the mover that it is steered by."""

from __future__ import annotations

import math
from typing import NamedTuple

from bulletmovers.agents.agent import character_of
from bulletmovers.agents.agent_mover import AgentMover
from bulletmovers.agents.velocity_model import STILL
from bulletmovers.bullet import bodies, rays, unusual
from bulletmovers.core import pose as pm
from bulletmovers.core.pose import Vec
from bulletmovers.core.state import Stateful
from bulletmovers.movers.path_mover import Guidance, orders_of
from bulletmovers.navmesh.surface import Spot, Surface, nearest_spot, slide
from bulletmovers.riding import support
from bulletmovers.sim.schedule import task_of
from bulletmovers.vehicles.vehicle import Vehicle, build_of

_ASTRAY = 0.3  # m from where it was followed to, at which it is looked for on the whole surface
_STOREY = 0.7  # m of height, likewise


class Rank(NamedTuple):
    """The lower goes first."""

    kind: float
    distance: float = 0.0
    removes: int = 0
    """How many stand between it and the one whose rank it has taken on, in making way."""


LEAVING, BOARDING, PASSING, WALKING, WAITING, IDLE = range(6)


class Member(Stateful):
    __slots__ = (
        "_depth", "_follower", "_frame", "_task", "body", "calm", "claim", "heading", "height", "intent",
        "is_steered", "is_vehicle", "mover", "orders", "pace", "passive", "position", "pressure", "radius",
        "rank", "reach", "spot", "surface", "swerve", "velocity", "wish",
    )  # fmt: skip

    def __init__(self, mover: AgentMover | Vehicle) -> None:
        self.mover = mover
        self._follower, self._frame, self._depth, self.is_steered = None, pm.NO_TURN, 0.0, False
        if isinstance(mover, AgentMover):
            character = character_of(mover.agent)
            self.body, self._follower = character.body, character.follower
            self.body.check()
            self.radius, self.height = character.follower.shape.radius, character.follower.shape.top
        else:
            self.body, chassis, outline = build_of(mover)
            (x0, y0, z0), (x1, y1, z1) = outline.low, outline.high
            self.radius = math.hypot(max(chassis.lead - x0, x1 - chassis.lead), max(-y0, y1))
            self._frame, self._depth = chassis.frame[1], 0.5 * chassis.wheel_radius - z0
            self.height, self.is_steered = z1 + self._depth, chassis.max_curvature < math.inf
        self.is_vehicle, self._task = self._follower is None, task_of(mover)
        orders = orders_of(mover)
        assert orders is not None
        self.orders = orders
        self.surface: Surface | None = None
        """The one that it keeps to. None aboard a carrier."""
        self.spot, self.position, self.heading = Spot(-1, pm.ZERO), pm.ZERO, (1.0, 0.0)
        self.velocity = self.wish = self.intent = STILL
        """What it does over its ground; what it would do if alone; and that, or its way out of another's."""
        self.rank = self.claim = Rank(IDLE)
        """Its own, and that with which it asks others to make way."""
        self.passive = False
        """Whether it is driven by someone else, and can only be avoided."""
        self.pace = self.reach = 0.0
        """Its top speed, and how far its wish holds good (m)."""
        self.pressure, self.swerve, self.calm = 0.0, 0.0, math.inf
        """s for which it has been held up; rad by which it sidesteps; s since it last made way."""
        self.sense()

    def exists(self) -> bool:
        return not self._task.destroyed and self.body.exists()

    def sense(self) -> None:
        self.pace = self.mover.get_speed()
        if self._follower is not None:
            self.position = self._follower.feet()
        else:
            (x, y, z), turn = bodies.pivot(self.body.client, self.body.id)
            yaw = pm.yaw_of(pm.multiply(turn, self._frame))
            self.position, self.heading = (x, y, z - self._depth), (math.cos(yaw), math.sin(yaw))
            linear = bodies.velocity(self.body.client, self.body.id)[0]
            self.velocity = STILL if self.surface is None else linear[:2]
        if self.passive and self.surface is not None:
            self.velocity = bodies.velocity(self.body.client, self.body.id)[0][:2]
        if self.surface is not None:
            self.spot = slide(self.surface, self.spot, self.position[0], self.position[1])
            if self.off() > _ASTRAY or abs(self.spot.point[2] - self.position[2]) > _STOREY:
                self.spot = nearest_spot(self.surface, self.position)

    def enter(self, surface: Surface | None) -> None:
        self.surface = surface
        if surface is not None:
            self.spot = nearest_spot(surface, self.position)

    def off(self) -> float:
        """How far it is from its surface, seen from above."""
        return pm.flat_distance(self.spot.point, self.position)

    def is_airborne(self) -> bool:
        return self._follower is not None and not self._follower.grounded

    def head_for(self, point: Vec, left: float, share: float = 1.0) -> None:
        """Wish to go that way, slowing so as to stop after `left` metres."""
        x, y, _ = pm.sub(point, self.position)
        distance = math.hypot(x, y)
        speed = min(share * self.pace, 5.0 * left)
        if isinstance(self.mover, Vehicle):
            speed = min(speed, math.sqrt(self.mover.max_acceleration * left))
        self.wish, self.reach = (x * speed / distance, y * speed / distance) if distance else STILL, left

    def guide(self, guidance: Guidance | None) -> None:
        self.orders.guide(guidance)
        self._task.schedule.wake(self._task)

    def has_floor_ahead(self, sign: float) -> bool:
        """For a vehicle, whose path may swing off the mesh: whether it has room to stop before a drop."""
        reach = sign * (0.6 * self.radius + 0.3 * math.hypot(*self.velocity))
        points = [
            pm.add_scaled(self.position, (*self.heading, 0.0), reach + sign * gap) for gap in (0.0, 0.13)
        ]
        up = pm.scale(pm.UP, abs(reach))
        client, body_id = self.body.client, self.body.id
        if any(rays.meets_another(client, pm.add(at, up), pm.sub(at, up), body_id) for at in points):
            return True
        for other in support.near(client, body_id, abs(reach)):
            if reason := unusual.why_rays_miss(client, other):
                unusual.warn(reason, "a vehicle may take its floor for a drop")
        return False
