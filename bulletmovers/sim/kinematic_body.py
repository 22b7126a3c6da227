"""KinematicBody: a body that goes where it is told, and carries what rests on it."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from bulletmovers.bullet import bodies
from bulletmovers.bullet import joints as engine_joints
from bulletmovers.bullet.bodies import BASE
from bulletmovers.core import checks
from bulletmovers.core import pose as pm
from bulletmovers.core.cframe import CFrame, from_pose, placement
from bulletmovers.core.checks import Array, VectorLike
from bulletmovers.core.errors import BulletMoversError
from bulletmovers.core.signal import Signal
from bulletmovers.kinematics.deck import Deck
from bulletmovers.kinematics.linkage import Linkage, Positions
from bulletmovers.kinematics.twists import RigidMotion
from bulletmovers.sim.decks import MAX_FORECAST, Decks
from bulletmovers.sim.subsystems import Subsystems

if TYPE_CHECKING:
    from bulletmovers.sim.world import World

JointPositions: TypeAlias = Mapping[str, float] | Mapping[int, float] | Mapping[str | int, float]

_LONG_STEP = 0.01  # s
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
        token = bodies.token(client, body_id)
        self._masses = [subsystems.changes.take_mass(token, BASE)] if bodies.mass(client, body_id).kg else []
        self._was_dynamic = bool(self._masses)
        self._linkage = Linkage(client, body_id)
        self._deck = subsystems.decks.add(token, adopted=True)
        subsystems.poses.set_anchor(self._deck, anchor)
        if subsystems.client.settings().time_step > _LONG_STEP or bodies.has_triangles(client, body_id):
            subsystems.client.solve_finely()
        if anchor:  # one of its own would spoil a belt, and anything that rolls on it
            subsystems.riders.strip_anchors(token)
        self.boarded = self._deck.boarded
        """`(body_id)`: a body has come to rest on it."""
        self.left = self._deck.left
        """`(body_id)`: a rider has gone."""

    @property
    def id(self) -> int:
        """The PyBullet id."""
        return self._deck.id

    @property
    def world(self) -> World:
        """The World that it is in."""
        return self._world

    @property
    def anchor(self) -> bool:
        """Whether its riders get friction anchors, without which they creep by millimetres on a turn."""
        return self._deck.anchor

    @anchor.setter
    def anchor(self, value: bool) -> None:
        anchor = checks.flag("anchor", value)
        self._subsystems.decks.check(self._deck)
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
        self._subsystems.decks.check(self._deck)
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
        return from_pose(self._deck.pivots.target)

    def pivot_to(self, cframe: CFrame | VectorLike) -> None:
        """Move there over the coming tick, with the velocity that takes. A point keeps the orientation.

        A move too fast for the engine (100 m/s, 100 rad/s or pi/4 a step) is a jump that carries nobody.
        """
        pose = placement("cframe", cframe, self._deck.pivots.target[1])
        self._subsystems.decks.check(self._deck)
        self._subsystems.poses.command(self._deck, pose)

    def teleport(
        self, cframe: CFrame | VectorLike, *, carry: bool = True, joints: JointPositions | None = None
    ) -> None:
        """Jump there at once, with no velocity. Riders come along, or with `carry=False` stay.

        `joints` makes joints jump too, and scripts them as `set_joints` does.
        """
        pose = placement("cframe", cframe, self._deck.pivots.target[1])
        carry = checks.flag("carry", carry)
        self._subsystems.decks.check(self._deck)
        positions = None if joints is None else self._scripted("joints", joints)
        self._subsystems.teleporter.teleport(self._deck, pose, positions, carry=carry)

    def forecast(self, seconds: float) -> CFrame:
        """The pivot that it will have then, if no one gives new orders. It steps nothing and fires nothing.

        For whole ticks it is exact under a MovingPlatform, Spinner, Playback, CurveFollower or Weld, and is
        what a controller's own `forecast` says, if it has one. Otherwise the present velocities continue.
        """
        seconds = checks.non_negative("seconds", seconds, at_most=MAX_FORECAST)
        self._subsystems.decks.check(self._deck)
        return from_pose(self._subsystems.decks.forecast(self._deck, seconds))

    def get_joints(self) -> dict[str, float]:
        """Its revolute and prismatic joints by name: as commanded if they are scripted, else as they are."""
        self._subsystems.decks.check(self._deck)
        positions = self._positions()
        return {joint.name: positions[joint.number] for joint in self._linkage.movable}

    def set_joints(self, positions: JointPositions) -> None:
        """Move these joints, given by name or index, to these positions (m or rad) over the coming tick.

        The first call makes all of its joints scripted: those that are not told to move hold still under any
        load. A move of over 100 m/s or rad/s is a jump that carries nobody.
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
            links = bodies.links(self._client, self.id)[1:]
            self._masses += [self._subsystems.changes.take_mass(deck.token, link) for link in links]
            self._subsystems.poses.script(deck, self._linkage)
        return positions

    @property
    def velocity(self) -> Array:
        """Of its pivot, over the last tick (m/s, world axes)."""
        return np.array(self._motion(BASE).velocity)

    @property
    def angular_velocity(self) -> Array:
        """Over the last tick (rad/s, world axes)."""
        return np.array(self._motion(BASE).angular_velocity)

    def velocity_at(self, point: VectorLike, *, link: int = -1) -> Array:
        """Of a link's surface at a world point, a belt's included, over the last tick (m/s, world axes)."""
        point = checks.vector("point", point)
        return np.array(pm.add(self._motion(link).velocity_at(point), self._deck.belt_velocity()))

    def acceleration_at(self, point: VectorLike, *, link: int = -1) -> Array:
        """Of that surface (m/s², world axes). On a belt that turns, it includes the Coriolis part."""
        point, motion = checks.vector("point", point), self._motion(link)
        coriolis = pm.cross(motion.angular_velocity, self._deck.belt_velocity())
        return np.array(pm.add_scaled(motion.acceleration_at(point), coriolis, 2.0))

    def _motion(self, link: int) -> RigidMotion:
        self._subsystems.decks.check(self._deck)
        link = checks.integer("link", link, least=BASE, most=bodies.links(self._client, self.id)[-1])
        free = self._subsystems.poses.free_links
        return free.motion(self._deck, link) if free.has(self._deck, link) else self._deck.motion(link)

    def riders(self) -> list[int]:
        """The ids of the bodies that rest on any of its links now, stacks included, in ascending order."""
        self._subsystems.decks.check(self._deck)
        return sorted(self._subsystems.riders.links_under(self._deck).keys() - {self.id})

    def release(self) -> None:
        """Destroy its controller and give its masses back. It keeps its velocity. May be repeated."""
        subsystems, deck = self._subsystems, self._deck
        twist = pm.NO_TWIST
        if subsystems.poses.find(deck.id) is deck:
            for change in reversed(self._masses):
                subsystems.changes.undo(change)
            if self._was_dynamic:
                twist = deck.centre_motion()[1:3]
        subsystems.decks.retire(deck, twist)

    def __repr__(self) -> str:
        return f"<KinematicBody {self.id}>"


def deck_of(name: str, value: Any) -> Deck:
    """The row in the pose table of an argument that must be a KinematicBody."""
    body = checks.instance(name, value, KinematicBody)
    return body._deck  # noqa: SLF001 (the library's one way behind a KinematicBody's public face)


def deck_among(decks: Decks, name: str, value: Any) -> Deck:
    """Check an argument that must be a usable KinematicBody of the world with these decks.

    Returns its row.
    """
    deck = deck_of(name, value)
    if value._subsystems.decks is not decks:  # noqa: SLF001 (as above)
        raise ValueError(f"{name} belongs to another world")
    decks.check(deck)
    return deck
