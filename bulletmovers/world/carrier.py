"""Carrier: any part that something rides, and the stack of bodies from a rider down to it."""

import functools
from typing import Any, NamedTuple

from bulletmovers.bullet import joints
from bulletmovers.bullet.bodies import BASE
from bulletmovers.bullet.contacts import LINK_B, B
from bulletmovers.core import checks
from bulletmovers.kinematics import support
from bulletmovers.world.kinematic_body import KinematicBody
from bulletmovers.world.parts import Part, PartLike, id_of, part_of
from bulletmovers.world.schedule import TASK
from bulletmovers.world.world import World, subsystems_of


def world_for(world: World | None, *arguments: Any) -> World:
    """Check an argument `world`. For None, return the world of the first of the parts that knows its own."""
    if world is not None:
        return checks.instance("world", world, World)
    for argument in arguments:
        body = argument[0] if isinstance(argument, (tuple, list)) and argument else argument
        if isinstance(body, KinematicBody) or getattr(getattr(body, TASK, None), "steered_body", None):
            return checks.instance("world", body.world, World)
    raise TypeError(
        f"deck is {checks.show(arguments[0])}, which does not know its world; give world= as well, "
        "from World.attach(client) if the client is your own"
    )


class Stack(NamedTuple):
    """How a rider stands on a carrier."""

    bodies: list[int]
    """The rider, and each body under it down to the one that touches the carrier."""
    bottom: int
    """What that one stands on: the carrier's body, or a body that is welded to it."""
    link: int
    """The link of the carrier's body that bears them all."""


class Carrier:
    """An argument `deck`: a body or one of its links, with all that is welded to that."""

    def __init__(self, world: World, deck: PartLike) -> None:
        self._subsystems = subsystems = subsystems_of(world)
        self._client, self._assemblies = world.client, subsystems.assemblies
        self.part = part_of(subsystems, "deck", deck)
        self.is_whole_body = not isinstance(deck, (tuple, list))
        self.family = self._assemblies.hanging_from(self.part.id)
        """Its body, and all that is welded to that."""

    def rider_id(self, name: str, value: Any) -> int:
        """Check an argument that names a rider, and return its id."""
        body_id = id_of(self._subsystems, name, value)
        if body_id == self.part.id:
            raise ValueError(f"{name} and deck are both body {body_id}, which cannot ride itself")
        return body_id

    def stack_under(self, rider: int, drop: float = 0.0) -> Stack | None:
        """Return how a rider stands on it, or None if it does not. A body may still have `drop` m to fall."""
        under = functools.cache(functools.partial(self._under, drop=drop))

        def loose_under(upper: int) -> list[int]:
            return [i for i in under(upper) if i not in self.family and self._as_part(i).is_dynamic()]

        above = support.reachable([rider], loose_under)
        for upper in above:
            for lower in filter(self.family.__contains__, under(upper)):
                link = self._own_link(lower, under(upper)[lower])
                if self.is_whole_body or joints.move_as_one(self._client, self.part.id, self.part.link, link):
                    upward = support.reachable([upper], lambda i: [] if (one := above[i]) is None else [one])
                    return Stack(list(upward)[::-1], lower, link)
        return None

    def why_not_aboard(self, rider: int, drop: float = 0.0) -> str:
        """Return a sentence for a rider that has no `stack_under` it, which says what it does rest on."""

        def name(body_id: int, link: int) -> str:
            named = body_id == self.part.id and not self.is_whole_body
            return f"link {link} of body {body_id}" if named else f"body {body_id}"

        under = " and ".join(name(*each) for each in self._under(rider, drop).items())
        instead = f"it is on {under}" if under else "nothing is under it"
        return f"body {rider} does not rest on {name(self.part.id, self.part.link)}; {instead}"

    def frame_part(self, stack: Stack | None) -> Part:
        """Return the part in whose axes a stack rides: the link that was given, or else the one under it.

        A link that is fixed to the base counts as the base, unless its joints are scripted.
        """
        if not self.is_whole_body or stack is None:
            return self.part
        link, deck = self._as_part(self.part.id, stack.link), self.part.deck
        return self.part if link.moves_base() and (deck is None or deck.joints is None) else link

    def is_scripted(self, part: Part) -> bool:
        """Return whether a part's pose is commanded, and does not come from any part that forces move."""
        if part.deck is None or part.is_dynamic():
            return False
        while (parent := self._assemblies.parent_of(part.id)) is not None:
            if (part := self._as_part(*parent)).is_dynamic():
                return False
        return True

    def _as_part(self, body_id: int, link: int = BASE) -> Part:
        return Part(self._subsystems.client, self._subsystems.poses, body_id, link)

    def _under(self, body_id: int, drop: float) -> dict[int, int]:
        """Return what a body is welded to or stands on, or else would land on, and the link of each."""
        if (parent := self._assemblies.parent_of(body_id)) is not None:
            return dict([parent])
        floating = self._subsystems.riders.find_floating(body_id)
        reach = max(drop, support.TOUCH if floating is None else floating.reach())
        others = sorted(
            {*self.family, *support.near(self._client, body_id, reach + support.REACH)} - {body_id}
        )
        if floating is not None:
            links = {other: link for other in others if (link := floating.link_under(other)) is not None}
            if links or not drop:
                return links
        nearest = support.bearing(self._client, body_id, others, reach)
        return {point[B]: point[LINK_B] for point in reversed(nearest)}

    def _own_link(self, body_id: int, link: int) -> int:
        """Return the link of the carrier's own body, from which a link of its family hangs."""
        while body_id != self.part.id and (parent := self._assemblies.parent_of(body_id)) is not None:
            body_id, link = parent
        return link
