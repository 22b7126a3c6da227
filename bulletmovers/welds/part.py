"""Part: a body or one of its links, however it was named."""

from __future__ import annotations

from typing import Any, TypeAlias

from bulletmovers.bullet import bodies
from bulletmovers.core import checks
from bulletmovers.core import pose as pm
from bulletmovers.core.pose import Pose
from bulletmovers.engine.kinematic import KinematicBody
from bulletmovers.engine.world import World

PartLike: TypeAlias = KinematicBody | int | tuple[int, int]


class Part:
    def __init__(self, world: World, name: str, value: Any) -> None:
        self.world = checks.instance("world", world, World)
        if isinstance(value, (tuple, list)) and len(value) != 2:
            raise ValueError(f"{name} must be a body, an id or (id, link_index), got {checks.show(value)}")
        body, link = value if isinstance(value, (tuple, list)) else (value, bodies.BASE)
        self.id = world._any_body_id(name, body)
        last = bodies.links(world.client, self.id)[-1]
        self.link = checks.integer(f"the link index of {name}", link, least=bodies.BASE, most=last)
        self._token = bodies.token(world.client, self.id)

    @property
    def deck(self) -> KinematicBody | None:
        deck = self.world._decks.by_id.get(self.id)
        return deck if deck is not None and deck._token == self._token else None

    def alive(self) -> bool:
        return bodies.alive(self.world.client, self._token)

    def check(self) -> None:
        self.world._check_open()
        if not self.alive():
            raise bodies.stale(self.id)

    def pose(self) -> Pose:
        """Its link frame: as commanded if its body is kinematic, else where the engine has it."""
        deck = self.deck
        if deck is None:
            return bodies.pivot(self.world.client, self.id, self.link)
        return deck._pose if self.link == bodies.BASE else pm.compose(deck._pose, self._on_base())

    def base_for(self, pose: Pose) -> Pose:
        """The pivot of its body that puts it at `pose`."""
        return pose if self.link == bodies.BASE else pm.compose(pose, pm.invert(self._on_base()))

    def from_centre(self, frame: Pose) -> Pose:
        """A frame in its link frame, given in its centre-of-mass frame instead."""
        return pm.compose(pm.invert(bodies.inertial_offset(self.world.client, self.id, self.link)), frame)

    def _on_base(self) -> Pose:
        client = self.world.client
        return pm.compose(pm.invert(bodies.pivot(client, self.id)), bodies.pivot(client, self.id, self.link))
