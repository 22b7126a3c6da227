"""KinematicBody: a body that goes where it is told, and carries what rests on it."""

from __future__ import annotations

import math
from collections.abc import Mapping
from functools import partial
from operator import attrgetter
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from bulletmovers.bullet import bodies
from bulletmovers.bullet import joints as engine_joints
from bulletmovers.bullet.bodies import BASE
from bulletmovers.bullet.changes import FINE
from bulletmovers.core import checks
from bulletmovers.core import pose as pm
from bulletmovers.core.cframe import CFrame, from_pose, placement
from bulletmovers.core.checks import Array, VectorLike
from bulletmovers.core.errors import BulletMoversError
from bulletmovers.core.signal import Signal
from bulletmovers.kinematics.deck import MAX_BELT_SPEED, Deck
from bulletmovers.kinematics.linkage import Linkage, Positions
from bulletmovers.kinematics.support import reachable
from bulletmovers.world.aboard import DeckSurface, RiderState
from bulletmovers.world.decks import MAX_FORECAST, Decks
from bulletmovers.world.journal import orders_in
from bulletmovers.world.subsystems import Subsystems

if TYPE_CHECKING:
    from bulletmovers.world.parts import BodyLike
    from bulletmovers.world.world import World

JointPositions: TypeAlias = Mapping[str, float] | Mapping[int, float] | Mapping[str | int, float]

_LONG_STEP = 0.01  # s
_order = orders_in(attrgetter("_journal"))


class KinematicBody:
    """A body whose pose you command, and which carries what rests on it. Forces cannot move it.

    Get one from `world.kinematic(body_id)`. Its methods raise `StaleBodyError` once its body has been removed
    from the engine, and `BulletMoversError` once it is released or its world is closed.
    """

    __slots__ = (  # so that a mistyped option raises
        "__weakref__", "_client", "_deck", "_journal", "_linkage", "_masses", "_subsystems", "_was_dynamic",
        "_world", "boarded", "left",
    )  # fmt: skip

    def __init__(self, world: World, subsystems: Subsystems, body_id: int, anchor: bool) -> None:
        client = subsystems.client.id
        if bodies.is_maximal(client, body_id):
            raise BulletMoversError(
                f"body {body_id} was made with useMaximalCoordinates=True, and the engine ignores the "
                "velocity of such a body when it has no mass, so it would carry nothing; make it without"
            )
        self._world, self._subsystems, self._client = world, subsystems, client
        self._journal, token = subsystems.schedule.journal, bodies.token(client, body_id)
        self._masses = [subsystems.changes.take_mass(token, BASE)] if bodies.mass(client, body_id).kg else []
        self._was_dynamic = bool(self._masses)
        self._linkage = Linkage(client, body_id)
        self._deck = subsystems.decks.add(token, adopted=True)
        subsystems.poses.set_anchor(self._deck, anchor)
        if subsystems.client.settings().time_step > _LONG_STEP or bodies.has_triangles(client, body_id):
            subsystems.changes.solve_finely(FINE)  # its contacts come and go, so their anchors do not last
        if anchor:  # one of its own would spoil a belt, and anything that rolls on it
            subsystems.riders.strip_anchors(token)
        self.boarded = self._deck.boarded
        """`(body_id)`: a body has come to rest on it."""
        self.left = self._deck.left
        """`(body_id)`: a rider has gone."""

    @property
    def id(self) -> int:
        """Its PyBullet id."""
        return self._deck.id

    @property
    def world(self) -> World:
        """The World that it is in."""
        return self._world

    @property
    def anchor(self) -> bool:
        """Whether its riders are cured of creep and of the engine's damping. It can be set."""
        return self._deck.anchor

    @anchor.setter
    @_order
    def anchor(self, value: bool) -> None:
        anchor = checks.flag("anchor", value)
        self._subsystems.decks.check(self._deck)
        if anchor != self._deck.anchor:
            self._subsystems.poses.set_anchor(self._deck, anchor)
            self._subsystems.riders.free_load(self._deck)

    @property
    def one_way(self) -> bool:
        """Whether agents pass through it from below and from the side, and land on it from above.

        It can be set. To all other bodies it is solid.
        """
        return self._subsystems.collisions.is_one_way(self._deck.token)

    @one_way.setter
    @_order
    def one_way(self, value: bool) -> None:
        one_way = checks.flag("one_way", value)
        self._subsystems.decks.check(self._deck)
        self._subsystems.collisions.set_one_way(self._deck.token, one_way)

    @property
    def surface_velocity(self) -> Array:
        """The velocity of its surface alone (m/s, in its own axes). Set it, up to 50 m/s, to make a belt."""
        return np.array(self._deck.belt or pm.ZERO)

    @surface_velocity.setter
    @_order
    def surface_velocity(self, value: VectorLike) -> None:
        self._run_surface(_belt_rate("surface_velocity", value), self._deck.belt_spin)

    @property
    def surface_angular_velocity(self) -> Array:
        """That with which its surface alone turns about its pivot (rad/s, in its own axes).

        Set it, up to 50 rad/s, to make the bend of a belt.
        """
        return np.array(self._deck.belt_spin)

    @surface_angular_velocity.setter
    @_order
    def surface_angular_velocity(self, value: VectorLike) -> None:
        self._run_surface(self._deck.belt or pm.ZERO, _belt_rate("surface_angular_velocity", value))

    def _run_surface(self, velocity: pm.Vec, spin: pm.Vec) -> None:
        self._subsystems.decks.check(self._deck)
        if self._deck.belt is None and (velocity, spin) != pm.NO_TWIST:
            self._subsystems.riders.free_load(self._deck)  # an anchor would tie them to the spot
        self._subsystems.poses.set_belt(self._deck, velocity, spin)

    @property
    def crushed(self) -> Signal:
        """`(body_id)`: it has begun to pinch that body against something immovable."""
        self._subsystems.crushes.watch(self._deck)
        return self._deck.crushed

    def get_pivot(self) -> CFrame:
        """Return the pose of its base's link frame, as last commanded."""
        self._subsystems.client.check_open()
        return from_pose(self._deck.pivots.target)

    def pivot_to(self, cframe: CFrame | VectorLike) -> None:
        """Move to `cframe` over the coming tick, with the velocity which that takes, and carry the riders.

        A point keeps the orientation. A move that is too fast for the engine (100 m/s, 100 rad/s, or pi/4 in
        one step) is a jump that carries nobody.
        """
        deck, subsystems = self._deck, self._subsystems
        pose = placement("cframe", cframe, deck.pivots.target[1])
        subsystems.decks.check(deck)
        subsystems.poses.command(deck, pose)
        if self._journal.log is not None:  # `_order` would slow the most frequent call that there is
            self._journal.log.append(partial(KinematicBody.pivot_to, self, from_pose(pose)))

    @_order
    def teleport(
        self, cframe: CFrame | VectorLike, *, carry: bool = True, joints: JointPositions | None = None
    ) -> None:
        """Jump to a pose at once, with no velocity.

        Args:
            cframe: the new pose, or a point, which keeps the orientation.
            carry: whether the riders come along.
            joints: positions to which joints jump too. They are then scripted, as by `set_joints`.
        """
        pose = placement("cframe", cframe, self._deck.pivots.target[1])
        carry = checks.flag("carry", carry)
        self._subsystems.decks.check(self._deck)
        positions = None if joints is None else self._scripted("joints", joints)
        self._subsystems.teleporter.teleport(self._deck, pose, positions, carry=carry)

    def forecast(self, seconds: float) -> CFrame:
        """Return the pivot that it will have after `seconds`, if no one gives new orders.

        This steps nothing and fires nothing, and looks up to 24 hours ahead. For whole ticks, it is exact
        under a MovingPlatform, Spinner, Playback, CurveFollower or Weld. If its controller has a `forecast`
        method, that is asked. Otherwise the present velocities are taken to continue.
        """
        seconds = checks.non_negative("seconds", seconds, at_most=MAX_FORECAST)
        self._subsystems.decks.check(self._deck)
        return from_pose(self._subsystems.decks.forecast(self._deck, seconds))

    def get_joints(self) -> dict[str, float]:
        """Return the positions (m or rad) of its revolute and prismatic joints, by name.

        Scripted joints are given as commanded, and others as the engine has them.
        """
        self._subsystems.decks.check(self._deck)
        positions = self._positions()
        return {joint.name: positions[joint.number] for joint in self._linkage.movable}

    @_order
    def set_joints(self, positions: JointPositions) -> None:
        """Move some joints over the coming tick.

        The first call makes all of its joints scripted: those that are not told to move hold still under any
        load. A move of over 100 m/s or rad/s is a jump that carries nobody.

        Args:
            positions: maps joint names or indices to positions (m or rad).

        Raises:
            ValueError: a joint is unknown, or a position is outside its limits.
            BulletMoversError: the body has a spherical or planar joint.
        """
        self._subsystems.decks.check(self._deck)
        self._subsystems.poses.command_joints(self._deck, self._scripted("positions", positions))

    def _positions(self) -> Positions:
        scripted = self._deck.joints
        return engine_joints.positions(self._client, self.id) if scripted is None else scripted.target

    def _scripted(self, name: str, given: JointPositions) -> Positions:
        """Check an argument, script the joints if they are not yet, and return all their positions."""
        positions, deck = self._linkage.updated(self._positions(), name, given), self._deck
        if deck.joints is None:
            self._subsystems.decks.script(deck, self._linkage)
        return positions

    @property
    def velocity(self) -> Array:
        """The mean velocity of its pivot over the last tick (m/s, world axes)."""
        return np.array(self._surface(BASE).motion.velocity)

    @property
    def angular_velocity(self) -> Array:
        """Its mean angular velocity over the last tick (rad/s, world axes)."""
        return np.array(self._surface(BASE).motion.angular_velocity)

    def velocity_at(self, point: VectorLike, *, link: int = -1) -> Array:
        """Return the velocity of a link's surface at a world point (m/s, world axes).

        It is the mean over the last tick, and includes a belt's surface velocity. The link -1 is the base.
        """
        point = checks.vector("point", point)
        return np.array(self._surface(link).twist_at(point)[0])

    def acceleration_at(self, point: VectorLike, *, link: int = -1) -> Array:
        """Return the acceleration of a link's surface at a world point (m/s², world axes).

        It leaves out gravity. On a belt that turns, it includes the Coriolis part. The link -1 is the base.
        """
        point = checks.vector("point", point)
        return np.array(self._surface(link).acceleration_at(point))

    @_order
    def place(self, body: BodyLike, cframe: CFrame | VectorLike, *, link: int = -1) -> None:
        """Put a body on it, at rest relative to its surface, however that is about to move.

        The body's joints keep their positions, and halt. What is welded to it or gripped comes along.

        Args:
            body: a dynamic body, a vehicle or an agent.
            cframe: the pose of the body's pivot in this one's axes, or a point, which is with no turn. An
                agent's is that of its feet, and it stays upright.
            link: the link in whose axes that is, and with which the body moves. -1 is the base.

        Raises:
            ValueError: the body has a fixed base, or is welded to one that has.
        """
        pose, surface = placement("cframe", cframe), self._surface(link)
        surface.place(self._other_id(body), pose)

    def state_of(self, body: BodyLike, *, link: int = -1) -> RiderState:
        """Return how a body moves relative to this one's surface, and what it feels there.

        The result has `pose`, `velocity`, `angular_velocity`, `gravity` and `forces`, all in the axes of
        the link. `gravity` is less the surface's acceleration. `forces` maps each of the body's links that
        pressed on this body in the last tick to the force on it (N). An agent hovers, and so has none.
        """
        return self._surface(link).state_of(self._other_id(body))

    def _other_id(self, body: BodyLike) -> int:
        if (body_id := self._world._id_of("body", body)) == self.id:
            raise ValueError(f"body is the deck itself, body {body_id}")
        return body_id

    def _surface(self, link: int) -> DeckSurface:
        self._subsystems.decks.check(self._deck)
        link = checks.integer("link", link, least=BASE, most=bodies.links(self._client, self.id)[-1])
        return DeckSurface(self._subsystems, self._deck, link)

    def riders(self) -> list[int]:
        """Return the ids of the bodies that rest on it now, stacks included, in ascending order."""
        self._subsystems.decks.check(self._deck)
        return sorted(reachable([self.id], self._subsystems.riders.on_top).keys() - {self.id})

    def release(self) -> None:
        """Make it an ordinary body again, with its masses and its present velocity. May be repeated.

        Its controller is destroyed.
        """
        subsystems, deck = self._subsystems, self._deck
        twist = pm.NO_TWIST
        if subsystems.poses.find(deck.id) is deck:
            subsystems.collisions.set_one_way(deck.token, False)
            for change in reversed((*self._masses, *deck.masses)):
                subsystems.changes.undo(change)
            if self._was_dynamic:
                twist = deck.centre_motion()[1:3]
        subsystems.decks.retire(deck, twist)

    def __repr__(self) -> str:
        return f"<KinematicBody {self.id}>"


def _belt_rate(name: str, value: Any) -> pm.Vec:
    rate = checks.vector(name, value)
    checks.non_negative(name, math.hypot(*rate), at_most=MAX_BELT_SPEED)
    return rate


def deck_of(name: str, value: Any) -> Deck:
    """Check an argument that must be a KinematicBody, and return its row in the pose table."""
    body = checks.instance(name, value, KinematicBody)
    return body._deck


def deck_among(decks: Decks, name: str, value: Any) -> Deck:
    """Check an argument that must be a usable KinematicBody of the world with these decks.

    Returns its row.
    """
    deck = deck_of(name, value)
    if value._subsystems.decks is not decks:
        raise ValueError(f"{name} belongs to another world")
    decks.check(deck)
    return deck
