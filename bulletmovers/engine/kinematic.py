"""KinematicBody: a body that goes where it is told, and carries what rests on it."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from bulletmovers.bullet import bodies
from bulletmovers.core import checks
from bulletmovers.core import pose as pm
from bulletmovers.core.cframe import CFrame, from_pose, placement
from bulletmovers.core.checks import Array, VectorLike
from bulletmovers.core.errors import BulletMoversError
from bulletmovers.core.pose import Pose, Vec
from bulletmovers.core.signal import Signal
from bulletmovers.core.state import Stateful
from bulletmovers.engine.contacts import reachable

if TYPE_CHECKING:
    from bulletmovers.engine.controller import Controller
    from bulletmovers.engine.world import World

_MAX_BELT_SPEED = 50.0  # m/s; leaves half of the engine's limit for the belt's own motion


class KinematicBody(Stateful):
    """A body of infinite mass whose pose is commanded. Get one from `world.kinematic(body_id)`."""

    def __init__(self, world: World, body_id: int, anchor: bool) -> None:
        client = world.client
        if bodies.is_maximal(client, body_id):
            raise BulletMoversError(
                f"body {body_id} was made with useMaximalCoordinates=True, and the engine ignores the "
                "velocity of such a body when it has no mass, so it would carry nothing; make it without"
            )
        self.boarded = Signal()
        """`(body_id)`: a body has come to rest on it."""
        self.left = Signal()
        """`(body_id)`: a rider has gone."""
        self._crushed: Signal | None = None  # made on demand, so that the tick knows whom to watch
        self._world = world
        self._id = body_id
        self._token = bodies.token(client, body_id)
        self._anchor = anchor
        self._controller: Controller | None = None
        self._released = False
        self._mass = bodies.mass(client, body_id)
        offset = bodies.inertial_offset(client, body_id)
        self._inertial = None if offset == pm.IDENTITY else offset
        # Three pivots: commanded, at the end of the last written tick, and at that tick's start.
        # They are one object while the body rests.
        self._pose = self._placed = self._before = bodies.pivot(client, body_id)
        # Velocities of its surface alone, in its own axes: a belt's, the cure for creep, and their sum.
        self._belt: Vec | None = None
        self._drift: Vec | None = None
        self._surface: Vec | None = None
        self._seen: frozenset[int] = frozenset()  # riders at the last scan
        self._aboard: frozenset[int] = frozenset()  # riders for which `boarded` has fired

        if self._mass.kg:
            bodies.set_mass(client, body_id, bodies.Mass(0.0, pm.ZERO))
        bodies.set_velocity(client, body_id, pm.ZERO, pm.ZERO)  # it would keep the one it had
        bodies.keep_awake(client, body_id)

    @property
    def id(self) -> int:
        """The PyBullet id."""
        return self._id

    @property
    def world(self) -> World:
        return self._world

    @property
    def surface_velocity(self) -> Array:
        """m/s in its own axes. Anything but zero makes it a belt, whose surface moves by itself."""
        return np.array(self._belt or pm.ZERO)

    @surface_velocity.setter
    def surface_velocity(self, value: VectorLike) -> None:
        velocity = checks.vector("surface_velocity", value)
        checks.non_negative("surface_velocity", math.hypot(*velocity), at_most=_MAX_BELT_SPEED)
        self._check()
        if velocity == pm.ZERO:
            self._set_surface(None, self._drift)
            return
        if self._belt is None:
            self._world._riders.free(self._seen | self._aboard)  # an anchor would tie them to the spot
        self._set_surface(velocity, self._drift)
        self._start()

    @property
    def crushed(self) -> Signal:
        """`(body_id)`: it has begun to pinch that body against something immovable."""
        if self._crushed is None:
            self._crushed = Signal()
            self._world._crushes.watched.add(self)
        return self._crushed

    def get_pivot(self) -> CFrame:
        """The commanded pose of its base's link frame."""
        self._world._check_open()
        return from_pose(self._pose)

    def pivot_to(self, cframe: CFrame | VectorLike) -> None:
        """Move there over the coming tick, with the velocity that takes. A point keeps the orientation.

        A move too fast for the engine (100 m/s, 100 rad/s or pi/4 a step) is a `teleport(carry=False)`.
        """
        pose = placement("cframe", cframe, self._pose[1])
        self._check()
        self._command(pose)

    def teleport(self, cframe: CFrame | VectorLike, *, carry: bool = True) -> None:
        """Jump there at once, with no velocity. Riders come along, or with `carry=False` stay."""
        pose = placement("cframe", cframe, self._pose[1])
        carry = checks.flag("carry", carry)
        self._check()
        self._world._jumps.jump(self, pose, carry=carry)

    def riders(self) -> list[int]:
        """The ids of the bodies that rest on it now, stacks included, in ascending order."""
        self._check()
        return sorted(reachable([self._id], self._world._riders.on_top).keys() - {self._id})

    def release(self) -> None:
        """Destroy its controller and give the body its mass back. It keeps its velocity. May be repeated."""
        if self._released:
            return
        self._released = True
        client = self._world.client
        if bodies.alive(client, self._token):
            if self._mass.kg:
                bodies.set_mass(client, self._id, self._mass)
                self._set_surface(None, None)
                linear = self._velocity_at(bodies.centre(client, self._id)[0])
                bodies.set_velocity(client, self._id, linear, self._angular_velocity())
            else:
                bodies.set_velocity(client, self._id, pm.ZERO, pm.ZERO)
            self._world._riders.free(self._seen | self._aboard)
        self._expire()

    def _load(self, state: dict[str, Any]) -> None:
        super()._load({**state, "_crushed": self._crushed})

    def __repr__(self) -> str:
        return f"<KinematicBody {self._id}>"

    def _check(self) -> None:
        if self._released or not bodies.alive(self._world.client, self._token):
            self._world._check_open()
            if self._released:
                raise BulletMoversError(f"body {self._id} was released; adopt it again with world.kinematic")
            self._expire()
            raise bodies.stale(self._id)
        if self._world._closed:
            self._world._check_open()

    def _claim(self, controller: Controller) -> None:
        self._check_unclaimed()
        self._controller = controller

    def _check_unclaimed(self) -> None:
        self._check()
        if self._controller is not None:
            raise BulletMoversError(
                f"body {self._id} already has a controller, a {type(self._controller).__name__}; "
                "destroy() that one first"
            )

    def _expire(self) -> None:
        """Leave the world's books, without touching the engine."""
        self._world._decks.remove(self)
        if self._controller is not None:
            self._controller.destroy()

    def _command(self, pose: Pose) -> None:
        """Set the pose for the end of the coming tick.

        A controller that commanded the present pose on the last tick may just assign `_pose`.
        """
        if pose == self._placed:
            self._pose = self._placed
        else:
            self._pose = pose
            if self._before is self._placed:  # else it moved on the last tick, and is listed already
                self._start()

    def _set_surface(self, belt: Vec | None, drift: Vec | None) -> None:
        self._belt, self._drift = belt, drift
        self._surface = pm.add(belt, drift) if belt and drift else belt or drift

    def _start(self) -> None:
        moving = self._world._decks.moving
        if self not in moving:
            moving[self] = None
            self._world._riders.wake(self._seen)

    def _put(self, pose: Pose) -> None:
        self._pose = self._placed = self._before = pose[0], pose[1]  # a new object tells controllers
        bodies.place_pivot(self._world.client, self._id, pose)

    def _velocity_at(self, point: Vec) -> Vec:
        """The mean velocity, over the last written tick, of its surface at a world point."""
        before, placed, dt = self._before, self._placed, self._world._dt
        if before[1] is placed[1] and self._belt is None:
            return pm.scale(pm.sub(placed[0], before[0]), 1.0 / dt)
        local = pm.unapply(before, point)
        if self._belt is not None:
            local = pm.add_scaled(local, self._belt, dt)
        return pm.scale(pm.sub(pm.apply(placed, local), point), 1.0 / dt)

    def _angular_velocity(self) -> Vec:
        return pm.scale(pm.turn_between(self._before[1], self._placed[1]), 1.0 / self._world._dt)
