"""Friction anchors: on for riders that stand, off for those that roll."""

import math
from collections.abc import Iterable
from functools import partial
from typing import NamedTuple

from bulletmovers.bullet import bodies, contacts
from bulletmovers.bullet.bodies import Token
from bulletmovers.bullet.changes import Change, Changes
from bulletmovers.bullet.contacts import LINK_A, LINK_B, NORMAL, A, B, Contact
from bulletmovers.core import checks, records
from bulletmovers.core import pose as pm
from bulletmovers.core.pose import Vec
from bulletmovers.core.records import Accessor, Field
from bulletmovers.core.state import Stateful
from bulletmovers.kinematics.deck import Deck
from bulletmovers.riding.support import bearing, footprint_width

_LINE = 0.002  # m; a narrower footprint is a line, on which a body rolls
_ROLLING = 0.05  # rad/s against the deck, above which a body is not standing
_FAST = 0.2  # m/s against the deck
_LEVEL = math.cos(0.002)  # normals closer than this are the same
_STALE = math.cos(0.04)  # a normal that is further off could make a load slide within a plan's margin
_NEAR_SLIDING = 0.8  # share of the friction in use
_PATIENCE = 3  # scans without a footprint before anchors go: a mesh finds its contacts one per tick


class _Anchored(NamedTuple):
    """The anchors of one rider."""

    links: frozenset[int]
    change: Change
    points: int
    """How many points it stood on when it was last judged, or 0 if they spanned no area."""
    unsteady: int = 0
    """How many scans in a row have found it without a footprint."""
    frictions: tuple[tuple[tuple[int, int], Vec], ...] = ()
    """The frictions of each (body, link) in its contacts, when it was last judged."""


class Anchors(Stateful):
    """Switches riders' friction anchors.

    Without an anchor a resting contact creeps. With one, a ball rolls wrongly and a load lags on a belt.
    """

    __slots__ = ("_anchored", "_changes", "_client")

    def __init__(self, client: int, changes: Changes) -> None:
        self._client, self._changes = client, changes
        self._anchored: dict[int, _Anchored] = {}

    def holds(self, rider: int) -> bool:
        return rider in self._anchored

    def judge(self, token: Token, footing: list[Contact], deck: Deck, link: int, may_tilt: bool) -> None:
        """Anchor or free a rider, by the contacts that bear it."""
        client, rider = self._client, token.body_id
        record = self._anchored.get(rider)
        if _slides_fast(client, rider, footing[0], deck, link):
            self.free(rider)
        elif record is not None and record.points == len(footing):
            sloping = may_tilt or abs(footing[0][NORMAL][2]) < _LEVEL
            if sloping and self._has_stale_normals(rider, footing):
                bodies.drop_contacts(client, rider)
        elif footprint_width(footing) < _LINE or bodies.is_round(client, rider):
            if record is not None:
                self._anchored[rider] = record._replace(points=0, unsteady=record.unsteady + 1)
                if record.unsteady + 1 >= _PATIENCE:
                    self.free(rider)
        elif math.dist(bodies.velocity(client, rider)[1], deck.angular_velocity(link)) > _ROLLING:
            self.free(rider)  # the points that a rolling cylinder has just left also span an area
        else:
            self._anchor(token, footing, record)
        if rider in self._anchored:
            self._follow_friction(rider, footing)

    def free(self, rider: int) -> None:
        if rider in self._anchored:
            self._changes.undo(self._anchored.pop(rider).change)

    def strip(self, token: Token) -> None:
        """Take off all of a body's anchors, including any that it came with."""
        self.free(token.body_id)
        bodies.set_anchors(self._client, token.body_id, bodies.links(self._client, token.body_id), False)

    def field(self) -> Field:
        """Return each anchored rider and its anchored links, as a field of a world state."""
        links = records.each(partial(checks.integer, least=bodies.BASE))
        rider = records.pair(partial(bodies.checked_token, self._client), links)
        return Accessor(self._listed, self._load).field(records.each(rider))

    def _listed(self) -> list[tuple[Token, tuple[int, ...]]]:
        riders = ((each.change.body, each.links) for _, each in sorted(self._anchored.items()))
        return [
            (body, tuple(sorted(links)))
            for body, links in riders
            if body and bodies.alive(self._client, body)
        ]

    def _load(self, riders: Iterable[tuple[Token, tuple[int, ...]]]) -> None:
        present, wanted = set(self._listed()), set(riders)
        for token, _ in sorted(present - wanted):
            self.free(token.body_id)
        for token, links in sorted(wanted - present):
            if bodies.alive(self._client, token):
                self._switch_on(
                    token, frozenset(links).intersection(bodies.links(self._client, token.body_id)), 0
                )

    def _anchor(self, token: Token, footing: list[Contact], record: _Anchored | None) -> None:
        rider = token.body_id
        links = frozenset(c[LINK_A] if c[A] == rider else c[LINK_B] for c in footing)
        if record is not None and links <= record.links:
            self._anchored[rider] = record._replace(points=len(footing), unsteady=0)
            return
        self._switch_on(token, links if record is None else links | record.links, len(footing))

    def _switch_on(self, token: Token, links: frozenset[int], points: int) -> None:
        client, rider = self._client, token.body_id
        switch = partial(bodies.set_anchors, client, rider, links)
        change = Change((rider, "anchors"), token, partial(switch, True), partial(switch, False))
        self._anchored[rider] = _Anchored(links, self._changes.make(change), points)
        bodies.drop_contacts(client, rider)  # an anchor misses the contacts that exist
        bodies.wake(client, rider)  # and a sleeper would find no new ones

    def _follow_friction(self, rider: int, footing: list[Contact]) -> None:
        """Have a rider's contacts found anew if a friction has changed. An anchored one keeps its first."""
        client, record = self._client, self._anchored[rider]
        ends = sorted({end for c in footing for end in ((c[A], c[LINK_A]), (c[B], c[LINK_B]))})
        frictions = tuple([(end, bodies.frictions(client, *end)) for end in ends])
        if frictions != record.frictions:
            known = dict(record.frictions)
            if any(known.get(end, values) != values for end, values in frictions):
                bodies.drop_contacts(client, rider)
                bodies.wake(client, rider)
            self._anchored[rider] = record._replace(frictions=frictions)

    def _has_stale_normals(self, rider: int, footing: list[Contact]) -> bool:
        """Return whether a rider's surface has tilted since they first touched, by enough to matter.

        An anchored contact keeps its first normal, so to the engine a deck that tilts stays level, and holds
        any load. Finding the contacts anew costs a little creep, so a small tilt waits until the rider is
        near sliding.
        """
        first = footing[0]
        other, side = (first[B], 1.0) if first[A] == rider else (first[A], -1.0)
        fresh = bearing(self._client, rider, other)
        if not fresh:
            return True  # too steep to count as support any more
        normal = max((contact[NORMAL] for contact in fresh), key=lambda normal: normal[2])
        alike = min(
            abs(pm.dot(contact[NORMAL], normal)) for contact in footing if other in (contact[A], contact[B])
        )
        if not _STALE < alike <= _LEVEL:
            return alike <= _STALE
        force = pm.ZERO
        for contact in footing:
            if (contact[A], contact[B]) == (first[A], first[B]):
                force = pm.add_scaled(force, contacts.force_on_a(contact), side)
        grip = contacts.friction(self._client, first)
        return math.hypot(*pm.cross(force, normal)) > _NEAR_SLIDING * grip * pm.dot(force, normal)


def _slides_fast(client: int, rider: int, contact: Contact, deck: Deck, link: int) -> bool:
    """Return whether a body with no joints slides so fast that anchors would make it chatter.

    An anchored point stays where it was until it breaks, so such a body keeps losing corners.
    """
    if deck.belt is not None or deck.id not in (contact[A], contact[B]):
        return False
    linear = bodies.velocity(client, rider)[0]
    slides = math.dist(linear, deck.carry_at(bodies.centre(client, rider)[0], link)) > _FAST
    return slides and len(bodies.links(client, rider)) == 1
