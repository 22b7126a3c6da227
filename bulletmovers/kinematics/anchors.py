"""Friction anchors: on for riders that stand still, off for those that roll or slide."""

import math
from collections.abc import Iterable
from functools import partial
from operator import itemgetter
from typing import NamedTuple

from bulletmovers.bullet import bodies, contacts
from bulletmovers.bullet.bodies import StoredBody, Token
from bulletmovers.bullet.changes import FINEST, Change, Changes
from bulletmovers.bullet.client import Client
from bulletmovers.bullet.contacts import FORCE, LINK_A, LINK_B, NORMAL, POINT, A, B, Contact
from bulletmovers.core import pose as pm
from bulletmovers.core.pose import Vec
from bulletmovers.core.state import Stateful
from bulletmovers.core.stored import LinkIndex
from bulletmovers.kinematics.clock import Clock
from bulletmovers.kinematics.deck import Deck
from bulletmovers.kinematics.support import SUPPORT, ContactScan, bearing, footprint_width

_LINE = 0.002  # m; a narrower footprint is a line, on which a body rolls
_ROLLING = 0.05  # rad/s against the deck, above which a body is not standing
_SLIDING = 0.002  # m/s against what it stands on; the solver's own error is a sixth of that
_FAST = 0.2  # m/s, above which a body is not standing either
_CALM = 1.0  # s for which a rider's anchors stay off after it has slid, or has been strained
_WOBBLE = 0.5  # s for which a body may slide by itself, while the engine finds its contacts one at a time
_STRAINED = 0.7  # share of its friction in use, from which a rider's anchors ratchet it outward on a turn
_LEVEL = math.cos(0.002)  # normals closer than this are the same
_STALE = math.cos(0.04)  # a normal that is further off could make a load slide within a plan's margin
_NEAR_SLIDING = 0.8  # share of the friction in use
_PATIENCE = 3  # scans without a footprint before anchors go: a mesh finds its contacts one per tick


class _Standing(NamedTuple):
    """What is known of a rider that stands."""

    links: frozenset[int]
    """Those that have borne it."""
    points: int
    """How many points it stood on when it was last judged, or 0 if they spanned no area."""
    unsteady: int = 0
    """How many scans in a row have found it without a footprint."""
    frictions: tuple[tuple[tuple[int, int], Vec], ...] = ()
    """The frictions of each (body, link) in its contacts, when it was last judged."""
    normal: Vec | None = None
    """That of the deck's base under it, in the deck's axes, once that was asked for under these anchors."""


class _Grip:
    """The friction and the force between the first pair of bodies in a footing, read at most once."""

    def __init__(self, client: int, footing: list[Contact]) -> None:
        self._client, self._footing = client, footing
        self._read: tuple[float, Vec] | None = None

    def uses_over(self, share: float, normal: Vec) -> bool:
        """Return whether they use over this share of their friction, on a surface with that normal."""
        if self._read is None:
            first = self._footing[0]
            pair = [each for each in self._footing if each[A] == first[A] and each[B] == first[B]]
            self._read = contacts.friction(self._client, first), contacts.force_on_a(pair)
        return _needs_over(share * self._read[0], self._read[1], normal)


class Anchors(Stateful):
    """Switches riders' friction anchors.

    Without an anchor a resting contact creeps. With one, a ball rolls wrongly, and a body that has slid is
    pulled back. So a scan gives anchors to the riders that stand still, and takes them from those that slide.
    """

    def __init__(self, client: Client, clock: Clock, changes: Changes) -> None:
        self._client, self._is_own, self._clock, self._changes = client.id, client.is_own, clock, changes
        self._standing: dict[int, _Standing] = {}
        self._made: dict[int, Change] = {}  # the anchors that are on
        self.stale: set[Token] = set()  # the riders whose contacts are to be found anew
        self._uneasy: dict[int, float] = {}  # since when each has been sliding or strained
        self._suspended: dict[int, float] = {}  # those that anchors would harm, and when that was last seen

    def stands(self, rider: int) -> bool:
        return rider in self._standing

    def begin_scan(self) -> None:
        now = self._clock.time
        self._suspended = {rider: time for rider, time in self._suspended.items() if 0 <= now - time < _CALM}

    def judge(self, token: Token, scan: ContactScan, deck: Deck, link: int, may_tilt: bool) -> None:
        """Anchor or free a rider, by the contacts that bear it. That link of the deck bears its stack."""
        rider, clock, footing = token.body_id, self._clock, scan.footing[token.body_id]
        grip = _Grip(self._client, footing)
        speed = _sliding_speed(self._client, max(footing, key=itemgetter(FORCE)), clock.dt / clock.substeps)
        since = self._uneasy.pop(rider, clock.time)
        slides = speed > _FAST or (speed > _SLIDING and self._truly_slides(rider, scan, deck, link, since))
        if slides and (rider in self._made or rider in self._suspended):
            self._suspend(token)
        if speed > _FAST or not self._has_footing(token, footing, deck, link):
            self.free(rider)
        elif not slides and deck.turns(link) and self._is_strained(rider, scan, grip):
            self._suspend(token)
            self._uneasy[rider] = since
            if clock.time - since > _WOBBLE:  # a passing strain is not worth slower steps
                self._changes.solve_finely(FINEST)  # which holds it instead
        elif rider not in self._made:
            if not slides and rider not in self._suspended:
                self._switch_on(token)
        elif self._has_new_friction(rider, footing) or (
            (may_tilt or abs(footing[0][NORMAL][2]) < _LEVEL)
            and self._has_stale_normals(rider, footing, deck, grip)
        ):
            self.stale.add(token)

    def before_step(self) -> None:
        """Drop the stale contacts. Done after a step, that would hide them from `getContactPoints`."""
        for token in sorted(self.stale):
            if bodies.alive(self._client, token):
                bodies.drop_contacts(self._client, token.body_id)
                bodies.wake(self._client, token.body_id)  # a sleeper would find no new ones
        self.stale = set()

    def free(self, rider: int) -> None:
        self._standing.pop(rider, None)
        self._uneasy.pop(rider, None)
        self._switch_off(rider)

    def strip(self, token: Token) -> None:
        """Take off all of a body's anchors, including any that it came with."""
        self.free(token.body_id)
        bodies.set_anchors(self._client, token.body_id, bodies.links(self._client, token.body_id), False)

    @property
    def _stored_anchored(self) -> list[tuple[StoredBody, tuple[LinkIndex, ...]]]:
        """Each anchored rider, and its anchored links."""
        return [(StoredBody(token), links) for token, links in self._listed()]

    @_stored_anchored.setter
    def _stored_anchored(self, riders: Iterable[tuple[StoredBody, tuple[int, ...]]]) -> None:
        present, wanted = set(self._listed()), {(body.token, links) for body, links in riders}
        for token, _ in sorted(present - wanted):
            self.free(token.body_id)
        for token, links in sorted(wanted - present):
            if bodies.alive(self._client, token):
                known = frozenset(links).intersection(bodies.links(self._client, token.body_id))
                self._standing[token.body_id] = _Standing(known, 0)
                self._switch_on(token)

    def _listed(self) -> list[tuple[Token, tuple[int, ...]]]:
        return [
            (change.body, tuple(sorted(self._standing[rider].links)))
            for rider, change in sorted(self._made.items())
            if change.body and bodies.alive(self._client, change.body)
        ]

    def _truly_slides(self, rider: int, scan: ContactScan, deck: Deck, link: int, since: float) -> bool:
        """Return whether a rider that moves is not just wobbling on too few of the engine's points."""
        client, clock, contact = self._client, self._clock, scan.footing[rider][0]
        self._uneasy[rider] = since
        if clock.time - since > _WOBBLE or self._is_on_boxes(rider, scan):
            return True
        needed = pm.sub(deck.motion(link).acceleration_at(bodies.centre(client, rider)[0]), clock.gravity)
        return _needs_over(contacts.friction(client, contact), needed, contact[NORMAL])

    def _is_strained(self, rider: int, scan: ContactScan, grip: _Grip) -> bool:
        """Return whether a box or a robot on a turn would creep less without anchors. Other shapes need them.

        With substeps that comes sooner, because the anchors also fight the error that is left in each.
        Without them, it takes a finer solver than a host's client has.
        """
        if self._clock.substeps == 1 and not self._is_own:
            return False
        footing, share = scan.footing[rider], _STRAINED / math.sqrt(self._clock.substeps)
        on_a_freed_one = footing[0][A] + footing[0][B] - rider in self._suspended  # which it would ratchet
        return (on_a_freed_one or grip.uses_over(share, footing[0][NORMAL])) and (
            len(bodies.links(self._client, rider)) > 1 or self._is_on_boxes(rider, scan)
        )

    def _is_on_boxes(self, rider: int, scan: ContactScan) -> bool:
        """Return whether a rider and all under it are boxes, whose points the engine finds in one step."""
        return all(bodies.is_plain_box(self._client, body_id) for body_id in scan.down_from(rider))

    def _suspend(self, token: Token) -> None:
        """Keep a rider's anchors off for a while."""
        if token.body_id in self._made:
            self.stale.add(token)  # a point keeps its anchor until the engine replaces it
        self._switch_off(token.body_id)
        self._suspended[token.body_id] = self._clock.time

    def _has_footing(self, token: Token, footing: list[Contact], deck: Deck, link: int) -> bool:
        """Return whether a rider stands on an area, and does not roll. If so, note on which links."""
        client, rider = self._client, token.body_id
        known = self._standing.get(rider)
        if known is not None and known.points == len(footing):
            return True
        if footprint_width(footing) < _LINE or bodies.is_round(client, rider):
            if known is not None:
                self._standing[rider] = known._replace(points=0, unsteady=known.unsteady + 1)
            return known is not None and known.unsteady + 1 < _PATIENCE
        if math.dist(bodies.velocity(client, rider)[1], deck.angular_velocity(link)) > _ROLLING:
            return False  # the points that a rolling cylinder has just left also span an area
        links = frozenset(c[LINK_A] if c[A] == rider else c[LINK_B] for c in footing)
        known = known or _Standing(links, 0)
        if not links <= known.links:
            self._switch_off(rider)  # so that they go on again, with the new links
        self._standing[rider] = known._replace(links=links | known.links, points=len(footing), unsteady=0)
        return True

    def _switch_on(self, token: Token) -> None:
        rider = token.body_id
        self._standing[rider] = self._standing[rider]._replace(normal=None)
        switch = partial(bodies.set_anchors, self._client, rider, self._standing[rider].links)
        change = Change((rider, "anchors"), token, partial(switch, True), partial(switch, False))
        self._made[rider] = self._changes.make(change)
        self.stale.add(token)  # an anchor misses the contacts that exist

    def _switch_off(self, rider: int) -> None:
        if rider in self._made:
            self._changes.undo(self._made.pop(rider))

    def _has_new_friction(self, rider: int, footing: list[Contact]) -> bool:
        """Return whether a friction in a rider's contacts has changed. An anchored one keeps its first."""
        client, record = self._client, self._standing[rider]
        ends = sorted({end for c in footing for end in ((c[A], c[LINK_A]), (c[B], c[LINK_B]))})
        frictions = tuple([(end, bodies.frictions(client, *end)) for end in ends])
        if frictions == record.frictions:
            return False
        self._standing[rider], known = record._replace(frictions=frictions), dict(record.frictions)
        return any(known.get(end, values) != values for end, values in frictions)

    def _has_stale_normals(self, rider: int, footing: list[Contact], deck: Deck, grip: _Grip) -> bool:
        """Return whether a rider's surface has tilted since they first touched, by enough to matter.

        An anchored contact keeps its first normal, so to the engine a deck that tilts stays level, and holds
        any load. Finding the contacts anew costs a little creep, so a small tilt waits until the rider is
        near sliding.
        """
        first = footing[0]
        other = first[B] if first[A] == rider else first[A]
        if (normal := self._normal_now(rider, other, deck)) is None:
            return True  # too steep to count as support any more
        alike = min(
            abs(pm.dot(contact[NORMAL], normal)) for contact in footing if other in (contact[A], contact[B])
        )
        if not _STALE < alike <= _LEVEL:
            return alike <= _STALE
        return grip.uses_over(_NEAR_SLIDING, normal)

    def _normal_now(self, rider: int, other: int, deck: Deck) -> Vec | None:
        """Return the true normal of what an anchored rider stands on. A plain box's top turns with it."""
        record, turn = self._standing[rider], deck.pivots.current[1]
        if other == deck.id and record.normal is not None:
            normal = pm.rotate(turn, record.normal)
            return normal if normal[2] > SUPPORT else None
        fresh = [contact[NORMAL] for contact in bearing(self._client, rider, [other])]
        found: Vec | None = max(fresh, key=itemgetter(2), default=None)
        if found and other == deck.id and all(bodies.is_plain_box(self._client, i) for i in (other, rider)):
            self._standing[rider] = record._replace(normal=pm.rotate(pm.conjugate(turn), found))
        return found


def _needs_over(friction: float, load: Vec, normal: Vec) -> bool:
    """Return whether a force or an acceleration needs more than this friction, on a surface with a normal."""
    return math.hypot(*pm.cross(load, normal)) > friction * abs(pm.dot(load, normal))


def _sliding_speed(client: int, contact: Contact, step: float) -> float:
    """Return how fast a contact slid in the engine's last step, which took `step` seconds."""
    x = y = z = 0.0
    px, py, pz = contact[POINT]
    for body_id, link, side in ((contact[A], contact[LINK_A], 1.0), (contact[B], contact[LINK_B], -1.0)):
        ((cx, cy, cz), _), (vx, vy, vz), (wx, wy, wz) = bodies.rigid_motion(client, body_id, link)
        ax, ay, az = px - cx + vx * step, py - cy + vy * step, pz - cz + vz * step  # the arm before that step
        x += side * (vx + wy * az - wz * ay)  # v + ω x arm, written out as it runs for every rider in a scan
        y += side * (vy + wz * ax - wx * az)
        z += side * (vz + wx * ay - wy * ax)
    return math.hypot(*pm.cross((x, y, z), contact[NORMAL]))
