"""Part: a body or one of its links, however it was named."""

from __future__ import annotations

from typing import Any, TypeAlias

from bulletmovers.bullet import bodies, joints
from bulletmovers.core import checks
from bulletmovers.core import pose as pm
from bulletmovers.core.pose import Pose
from bulletmovers.kinematics.deck import Deck
from bulletmovers.sim.kinematic_body import KinematicBody
from bulletmovers.sim.world import World, id_of, subsystems_of

PartLike: TypeAlias = KinematicBody | int | tuple[int, int]


class Part:
    def __init__(self, world: World, name: str, value: Any) -> None:
        self.world, self.subsystems = world, subsystems_of(world)
        self._client = world.client
        if isinstance(value, (tuple, list)) and len(value) != 2:
            raise ValueError(f"{name} must be a body, an id or (id, link_index), got {checks.show(value)}")
        body, link = value if isinstance(value, (tuple, list)) else (value, bodies.BASE)
        self.id = id_of(world, name, body)
        last = bodies.links(self._client, self.id)[-1]
        self.link = checks.integer(f"the link index of {name}", link, least=bodies.BASE, most=last)
        self.token = bodies.token(self._client, self.id)

    @property
    def deck(self) -> Deck | None:
        return self.subsystems.poses.of(self.token)

    def exists(self) -> bool:
        return bodies.alive(self._client, self.token)

    def check(self) -> None:
        self.subsystems.client.check_open()
        if not self.exists():
            raise bodies.stale(self.id)

    def moves_base(self) -> bool:
        """Whether it is its body's base, or rigidly fixed to it."""
        return joints.fixed_to_base(self._client, self.id, self.link)

    def is_dynamic(self) -> bool:
        """Whether forces can move it."""
        scripted = self.deck is not None and self.deck.joints is not None
        return bool(bodies.mass(self._client, self.id).kg) or not (scripted or self.moves_base())

    def pose(self) -> Pose:
        """Its link frame: as commanded if its body is kinematic, else where the engine has it."""
        deck = self.deck
        if deck is None:
            return bodies.pivot(self._client, self.id, self.link)
        return deck.target if self.link == bodies.BASE else pm.compose(deck.target, self._on_base())

    def base_for(self, pose: Pose) -> Pose:
        """The pivot of its body that puts it at `pose`."""
        return pose if self.link == bodies.BASE else pm.compose(pose, pm.invert(self._on_base()))

    def from_centre(self, frame: Pose) -> Pose:
        """A frame in its link frame, given in its centre-of-mass frame instead."""
        return pm.compose(pm.invert(bodies.inertial_offset(self._client, self.id, self.link)), frame)

    def _on_base(self) -> Pose:
        scripted = None if self.deck is None else self.deck.joints
        if scripted is not None:
            return scripted.linkage.frame(pm.IDENTITY, scripted.target, self.link)
        base = bodies.pivot(self._client, self.id)
        return pm.compose(pm.invert(base), bodies.pivot(self._client, self.id, self.link))
