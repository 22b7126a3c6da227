"""Locomotion: all that differs between a person and a vehicle, behind one interface."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from typing import Annotated, NamedTuple, TypeAlias

from msgspec import Meta, Struct
from msgspec.structs import replace

from bulletmovers.agents.agent_mover import AgentMover
from bulletmovers.agents.velocity_model import STILL, Pair
from bulletmovers.bullet import bodies, rays, unusual
from bulletmovers.core import pose as pm
from bulletmovers.core.pose import Vec
from bulletmovers.core.stored import Number
from bulletmovers.kinematics import support
from bulletmovers.movers.path_mover import STAND, Guidance
from bulletmovers.navigation.frame import SiteFrame
from bulletmovers.navmesh.surface import Surface
from bulletmovers.vehicles.reversing import along_arc
from bulletmovers.vehicles.vehicle import Vehicle
from bulletmovers.world.parts import Part

HalfPlane: TypeAlias = tuple[float, float, float]
"""A unit normal and a number. A velocity v keeps to it if normal · v is at least that number."""

_ARCS = (
    0.4,
    0.8,
    1.2,
    1.6,
    2.0,
    3.0,
    4.0,
    6.0,
    8.0,
)  # m; the lengths that a vehicle tries, to get onto its mesh
_BENDS = (0.0, 0.15, -0.15, 0.3, -0.3, 0.6, -0.6)  # rad of turn on the way


class Stride(NamedTuple):
    """The velocity that a traveller can have among its neighbours."""

    velocity: Pair
    swerve: float = 0.0
    """The angle by which it goes to the left of its wish."""
    limits: Sequence[HalfPlane] = ()
    """What any other velocity would have to keep to."""


class Arc(Struct, frozen=True):
    """A vehicle's way onto its mesh."""

    sign: Annotated[float, Meta(ge=-1.0, le=1.0)]
    """1 for forward, or -1 for backward."""
    curvature: Number


class Locomotion:
    """A traveller's body and mover. It keeps no state but what `sense` has last read."""

    is_agile = True
    """Whether it can jump and climb."""
    precedence = 0.0
    """How much it is ahead of others who are doing the same."""
    precision = 0.08
    """How near to a point it can stop (m)."""
    turning_seconds = 0.0
    """How long it may need to turn to a new way."""
    smoothing = 0.25
    """The seconds over which its changes of velocity are spread."""
    leeway = 0.4
    """The share of its radius by which it may be off its mesh. If that is infinite, it has to swing wide."""

    def __init__(
        self, mover: AgentMover | Vehicle, part: Part, frame: SiteFrame, radius: float, height: float
    ) -> None:
        self.mover, self.part, self.frame, self.radius, self.height = mover, part, frame, radius, height
        self.position, self.pace = pm.ZERO, 0.0
        """Where it meets the floor, and its top speed."""
        self.sense()

    @property
    def path(self) -> object | None:
        """Its mover's token for the path that is under way, if any."""
        return self.mover._path

    def exists(self) -> bool:
        return not self.mover._task.destroyed and self.part.exists()

    def sense(self) -> None:
        """Read its `position` and its `pace`."""
        raise NotImplementedError

    def is_airborne(self) -> bool:
        return False

    def measured_velocity(self) -> Pair:
        velocity = bodies.velocity(self.part.client, self.part.id)[0]
        return self.frame.velocity_from_world(velocity, self.position)[:2]

    def velocity(self, ordered: Pair) -> Pair:
        """Return the velocity that it has, when it was last told to have this one."""
        return ordered

    def speed_for(self, left: float) -> float:
        """Return the speed from which it can stop in `left` metres."""
        return min(self.pace, 5.0 * left)

    def way_onto(self, surface: Surface) -> Arc | None:
        """Return how it gets onto a surface that it is off, if it cannot just head for the nearest point."""
        return None

    def heading(self) -> Pair:
        """Return the way along which an Arc starts."""
        return STILL

    def stopping_distance(self) -> float:
        return 0.0

    def drive(self, stride: Stride, reach: float, arc: Arc | None) -> None:
        """Take a stride that holds good for `reach` metres. With no reach, it is only slowing to a halt."""
        raise NotImplementedError

    def leap(self, velocity: Vec) -> None:
        """Leave the ground with this world velocity."""
        raise NotImplementedError

    def guide(self, guidance: Guidance) -> None:
        """Take over the mover's steering. One that has no path and is to stand is left to its user."""
        rests = guidance == STAND and self.path is None
        if not rests or self.mover._guidance is not None:
            self.mover._guide(None if rests else guidance)

    def take_path(self, goal: Vec) -> object | None:
        """Give the mover one path for a whole trip, and return its token. It stands until it is guided."""
        deck = self.frame.deck
        body = None if deck is None or deck.removed else self.frame.world._bodies[deck.id]
        self.mover.follow([self.frame.to_world(goal)], relative_to=body)
        if self.path is not None:
            self.guide(STAND)
        return self.path

    def _world_direction(self, velocity: Pair) -> Pair:
        x, y = velocity if self.frame.deck is None else pm.rotate(self.frame.pose()[1], (*velocity, 0.0))[:2]
        size = math.hypot(x, y)
        return x / size, y / size


class Walking(Locomotion):
    def __init__(self, mover: AgentMover, frame: SiteFrame) -> None:
        self._follower = follower = mover.agent._follower
        mover.agent._body.check()
        super().__init__(mover, mover.agent._body, frame, follower.shape.radius, follower.shape.top)

    def sense(self) -> None:
        self.position, self.pace = (
            self.frame.from_world(self._follower.feet()),
            self.mover.get_speed(),
        )

    def is_airborne(self) -> bool:
        return not self._follower.grounded

    def drive(self, stride: Stride, reach: float, arc: Arc | None) -> None:
        speed = math.hypot(*stride.velocity)
        self.guide(
            replace(STAND, direction=self._world_direction(stride.velocity), speed=speed) if speed else STAND
        )

    def leap(self, velocity: Vec) -> None:
        self._follower.fly(velocity)


class Driving(Locomotion):
    """To others, a vehicle is the circle round its body. It goes first, as people can step aside."""

    is_agile, precedence, precision, turning_seconds, smoothing = False, 0.5, 0.24, 2.5, 0.0

    def __init__(self, mover: Vehicle, frame: SiteFrame) -> None:
        (part := mover._body).check()
        self._chassis, self._outline = mover._chassis, mover._outline()
        (x0, y0, z0), (x1, y1, z1), lead = self._outline.low, self._outline.high, self._chassis.lead
        self._vehicle, self._depth = mover, 0.5 * self._chassis.wheel_radius - z0
        self._is_steered = self._chassis.max_curvature < math.inf
        self.leeway = math.inf if self._is_steered else self.leeway
        radius = math.hypot(max(lead - x0, x1 - lead), max(-y0, y1))
        super().__init__(mover, part, frame, radius, z1 + self._depth)

    def sense(self) -> None:
        (x, y, z), turn = self.frame.pose_of(self.part.id)
        self.position, self.pace = (x, y, z - self._depth), self.mover.get_speed()
        self._yaw = pm.yaw_of(pm.multiply(turn, self._chassis.frame[1]))

    def heading(self) -> Pair:
        return math.cos(self._yaw), math.sin(self._yaw)

    def velocity(self, ordered: Pair) -> Pair:
        return self.measured_velocity()

    def speed_for(self, left: float) -> float:
        return min(super().speed_for(left), math.sqrt(self._vehicle.max_acceleration * left))

    def way_onto(self, surface: Surface) -> Arc | None:
        """Return the shortest of some arcs that is free, and ends on the surface."""
        axle = pm.compose(bodies.pivot(self.part.client, self.part.id), self._chassis.frame)
        signs = (1.0, -1.0) if self._vehicle.can_reverse else (1.0,)
        for length, bend, sign in itertools.product(_ARCS, _BENDS, signs):
            if abs(bend) <= length * self._chassis.max_curvature:
                end = pm.compose(axle, along_arc(sign * length, bend))
                x, y, _ = self.frame.from_world(pm.apply(end, (self._chassis.lead, 0.0, 0.0)))
                point = x, y, self.position[2]
                lands = pm.flat_distance(surface.nearest(point)[0], point) < 1e-3
                if lands and self._outline.room(axle, sign * length, bend) == 1.0:
                    return Arc(sign, bend / (sign * length))
        return None

    def stopping_distance(self) -> float:
        return self.pace * self.pace / self._vehicle.max_acceleration

    def drive(self, stride: Stride, reach: float, arc: Arc | None) -> None:
        if not (reach and (speed := math.hypot(*stride.velocity))):
            self.guide(STAND)
            return
        direction, limits = self._world_direction(stride.velocity), stride.limits
        if arc is not None:
            safe = self._most_along(arc.sign, speed, limits)
            self.guide(replace(STAND, direction=direction, speed=arc.sign * safe, curvature=arc.curvature))
        else:
            speed = max(speed, 0.3 * self.pace * self._is_steered)  # it cannot turn without going somewhere
            back = self._most_along(-1.0, speed, limits) if self._is_steered else 0.0
            ahead = self._most_along(1.0, speed, limits)
            self.guide(replace(STAND, direction=direction, speed=ahead, back=back, reach=max(reach, 0.3)))

    def _most_along(self, sign: float, speed: float, limits: Sequence[HalfPlane]) -> float:
        """Return its safe speed forward or backward. It goes where it points, and not where it is sent."""
        x, y = (sign * part for part in self.heading())
        for nx, ny, least in limits:
            if (toward := nx * x + ny * y) < -1e-6:
                speed = min(speed, max(0.0, least / toward))
        return speed if speed and self._has_floor_ahead(sign) else 0.0

    def _has_floor_ahead(self, sign: float) -> bool:
        """Return whether it has room to stop before a drop. Its way may swing off the mesh."""
        client, body_id = self.part.client, self.part.id
        reach = 0.6 * self.radius + 0.3 * math.hypot(*self.measured_velocity())
        for gap in (0.0, 0.13):  # the gap at a landing may be under one of them
            at = self.frame.to_world(
                pm.add_scaled(self.position, (*self.heading(), 0.0), sign * (reach + gap))
            )
            if rays.meets_another(
                client, pm.add_scaled(at, pm.UP, reach), pm.add_scaled(at, pm.UP, -reach), body_id
            ):
                return True
        for other in support.near(client, body_id, reach):
            if reason := unusual.why_rays_miss(client, other):
                unusual.warn(reason, "a vehicle may take its floor for a drop")
        return False


def locomotion_of(mover: AgentMover | Vehicle, frame: SiteFrame) -> Locomotion:
    return Walking(mover, frame) if isinstance(mover, AgentMover) else Driving(mover, frame)
