"""KinematicBody: a body that goes where it is told, and carries what rests on it."""

from __future__ import annotations

import math
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from bulletmovers.bullet import bodies
from bulletmovers.bullet.changes import Change
from bulletmovers.core import checks
from bulletmovers.core import pose as pm
from bulletmovers.core.cframe import CFrame, from_pose, placement
from bulletmovers.core.checks import Array, VectorLike
from bulletmovers.core.errors import BulletMoversError
from bulletmovers.core.signal import Signal
from bulletmovers.kinematics.deck import Deck
from bulletmovers.riding.support import reachable
from bulletmovers.sim.subsystems import Subsystems

if TYPE_CHECKING:
    from bulletmovers.sim.world import World

_MAX_BELT_SPEED = 50.0  # m/s; leaves half of the engine's limit for the belt's own motion


class KinematicBody:
    """A body of infinite mass whose pose is commanded. Get one from `world.kinematic(body_id)`."""

    def __init__(self, world: World, subsystems: Subsystems, body_id: int, anchor: bool) -> None:
        client = subsystems.client.id
        if bodies.is_maximal(client, body_id):
            raise BulletMoversError(
                f"body {body_id} was made with useMaximalCoordinates=True, and the engine ignores the "
                "velocity of such a body when it has no mass, so it would carry nothing; make it without"
            )
        self._world, self._subsystems, self._client = world, subsystems, client
        self._deck = subsystems.poses.add(bodies.token(client, body_id), anchor)
        self.boarded = self._deck.boarded
        """`(body_id)`: a body has come to rest on it."""
        self.left = self._deck.left
        """`(body_id)`: a rider has gone."""
        self._massless = self._take_mass()
        bodies.set_velocity(client, body_id, pm.ZERO, pm.ZERO)  # it would keep the one it had
        bodies.keep_awake(client, body_id)
        subsystems.riders.scan_soon()

    def _take_mass(self) -> Change | None:
        mass, set_mass = bodies.mass(self._client, self.id), partial(bodies.set_mass, self._client, self.id)
        if not mass.kg:
            return None
        take, give_back = partial(set_mass, bodies.NO_MASS), partial(set_mass, mass)
        return self._subsystems.changes.make(Change((self.id, "no mass"), self._deck.token, take, give_back))

    @property
    def id(self) -> int:
        """The PyBullet id."""
        return self._deck.id

    @property
    def world(self) -> World:
        return self._world

    @property
    def anchor(self) -> bool:
        """Whether its riders get friction anchors, without which they creep by millimetres on a turn."""
        return self._deck.anchor

    @anchor.setter
    def anchor(self, value: bool) -> None:
        anchor = checks.flag("anchor", value)
        self._subsystems.check_deck(self._deck)
        if anchor != self._deck.anchor:
            self._subsystems.poses.set_anchor(self._deck, anchor)
            self._subsystems.riders.free_load(self._deck)

    @property
    def surface_velocity(self) -> Array:
        """m/s in its own axes. Anything but zero makes it a belt, whose surface moves by itself."""
        return np.array(self._deck.belt or pm.ZERO)

    @surface_velocity.setter
    def surface_velocity(self, value: VectorLike) -> None:
        velocity = checks.vector("surface_velocity", value)
        checks.non_negative("surface_velocity", math.hypot(*velocity), at_most=_MAX_BELT_SPEED)
        self._subsystems.check_deck(self._deck)
        if velocity != pm.ZERO and self._deck.belt is None:
            self._subsystems.riders.free_load(self._deck)  # an anchor would tie them to the spot
        self._subsystems.poses.set_belt(self._deck, None if velocity == pm.ZERO else velocity)

    @property
    def crushed(self) -> Signal:
        """`(body_id)`: it has begun to pinch that body against something immovable."""
        self._subsystems.crushes.watch(self._deck)
        return self._deck.crushed

    def get_pivot(self) -> CFrame:
        """The commanded pose of its base's link frame."""
        self._subsystems.client.check_open()
        return from_pose(self._deck.target)

    def pivot_to(self, cframe: CFrame | VectorLike) -> None:
        """Move there over the coming tick, with the velocity that takes. A point keeps the orientation.

        A move too fast for the engine (100 m/s, 100 rad/s or pi/4 a step) is a jump that carries nobody.
        """
        pose = placement("cframe", cframe, self._deck.target[1])
        self._subsystems.check_deck(self._deck)
        self._subsystems.poses.command(self._deck, pose)

    def teleport(self, cframe: CFrame | VectorLike, *, carry: bool = True) -> None:
        """Jump there at once, with no velocity. Riders come along, or with `carry=False` stay."""
        pose = placement("cframe", cframe, self._deck.target[1])
        carry = checks.flag("carry", carry)
        self._subsystems.check_deck(self._deck)
        self._subsystems.teleporter.teleport(self._deck, pose, carry=carry)

    def riders(self) -> list[int]:
        """The ids of the bodies that rest on it now, stacks included, in ascending order."""
        self._subsystems.check_deck(self._deck)
        return sorted(reachable([self.id], self._subsystems.riders.on_top).keys() - {self.id})

    def release(self) -> None:
        """Destroy its controller and give the body its mass back. It keeps its velocity. May be repeated."""
        subsystems, deck, client = self._subsystems, self._deck, self._client
        if subsystems.poses.find(deck.id) is deck:
            twist = pm.NO_TWIST
            if self._massless is not None:
                subsystems.changes.undo(self._massless)
                subsystems.poses.set_belt(deck, None)
                twist = deck.velocity_at(bodies.centre(client, deck.id)[0]), deck.angular_velocity()
            bodies.set_velocity(client, deck.id, *twist)
            subsystems.riders.free_load(deck)
        subsystems.retire(deck)

    def __repr__(self) -> str:
        return f"<KinematicBody {self.id}>"


def deck_of(name: str, value: Any) -> Deck:
    """The row in the pose table of an argument that must be a KinematicBody."""
    body = checks.instance(name, value, KinematicBody)
    return body._deck  # noqa: SLF001 (the library's one way behind a KinematicBody's public face)
