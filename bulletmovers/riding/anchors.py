"""Friction anchors: on for riders that stand still, off for those that roll or slide."""

import math
from collections.abc import Iterable
from functools import partial
from itertools import compress
from operator import gt, itemgetter
from typing import NamedTuple

from bulletmovers.bullet import bodies, contacts
from bulletmovers.bullet.bodies import Token
from bulletmovers.bullet.changes import Change, Changes
from bulletmovers.bullet.contacts import FORCE, LINK_A, LINK_B, NORMAL, POINT, A, B, Contact
from bulletmovers.core import checks, records
from bulletmovers.core import pose as pm
from bulletmovers.core.pose import Vec
from bulletmovers.core.records import Accessor, Field
from bulletmovers.core.state import Stateful
from bulletmovers.kinematics.clock import Clock
from bulletmovers.kinematics.deck import Deck
from bulletmovers.riding.support import bearing, footprint_width, reachable

_LINE = 0.002  # m; a narrower footprint is a line, on which a body rolls
_ROLLING = 0.05  # rad/s against the deck, above which a body is not standing
_SLIDING = 0.002  # m/s against what it stands on; the solver's own error is a sixth of that
_CALM = 1.0  # s for which a rider's anchors stay off after it has slid, or has been strained
_WOBBLE = 0.5  # s for which a body may slide by itself, while the engine finds its contacts one at a time
_FAST = 0.2  # m/s, above which a body is not standing either
_WATCHED = 0.5  # share of its spare friction that a rider must use before its sliding is measured
_STRAINED = 0.7  # share of its friction in use, from which a rider's anchors ratchet it outward on a turn
_LEVEL = math.cos(0.002)  # normals closer than this are the same
_STALE = math.cos(0.04)  # a normal that is further off could make a load slide within a plan's margin
_NEAR_SLIDING = 0.8  # share of the friction in use
_PATIENCE = 3  # scans without a footprint before anchors go: a mesh finds its contacts one per tick


class _Foot(NamedTuple):
    """The contact that bore most of a rider's weight at the last scan."""

    rider: Token
    link: int
    lower: Token
    lower_link: int
    arm: Vec
    """From the centre of mass of the rider's link to the contact."""
    normal: Vec
    """Upward."""
    friction: float
    deck: Deck
    deck_link: int
    """The link at the bottom of the rider's stack."""

    @classmethod
    def of(cls, client: int, rider: Token, footing: list[Contact], deck: Deck, deck_link: int) -> "_Foot":
        contact = max(footing, key=itemgetter(FORCE))
        link, lower, lower_link, normal = contact[LINK_A], contact[B], contact[LINK_B], contact[NORMAL]
        if lower == rider.body_id:
            link, lower, lower_link, normal = lower_link, contact[A], link, pm.scale(normal, -1.0)
        arm = pm.sub(contact[POINT], bodies.centre(client, rider.body_id, link)[0])
        friction = contacts.friction(client, contact)
        return cls(
            rider, link, bodies.token(client, lower), lower_link, arm, normal, friction, deck, deck_link
        )

    def sliding_speed(self, client: int, step: float) -> float:
        """Return how fast it slid in the engine's last step, which took `step` seconds."""
        (centre, _), linear, angular = bodies.motion(client, self.rider.body_id, self.link)
        (other, _), other_linear, other_angular = bodies.motion(client, self.lower.body_id, self.lower_link)
        slide = pm.sub(linear, other_linear)
        # The solver matched the velocities where the bodies were before that step.
        other_arm = pm.add_scaled(pm.add(pm.sub(centre, other), self.arm), slide, -step)
        slide = pm.add(slide, pm.sub(pm.cross(angular, self.arm), pm.cross(other_angular, other_arm)))
        return math.hypot(*pm.cross(slide, self.normal))

    def slides(self, client: int, step: float) -> bool:
        there = bodies.alive(client, self.rider) and bodies.alive(client, self.lower)
        return there and self.sliding_speed(client, step) > _SLIDING

    def needs_over(self, share: float, client: int, gravity: Vec) -> bool:
        """Return whether its deck asks for more than this share of its friction."""
        centre = bodies.centre(client, self.rider.body_id)[0]
        felt = pm.sub(gravity, self.deck.motion(self.deck_link).acceleration_at(centre))
        return self._replace(friction=share * self.friction).spare_acceleration(felt) < 0.0

    def spare_acceleration(self, gravity: Vec) -> float:
        """Return the least acceleration, in any direction, that would make it slide (m/s²)."""
        along, down = math.hypot(*pm.cross(gravity, self.normal)), -pm.dot(gravity, self.normal)
        return (self.friction * down - along) / math.hypot(1.0, self.friction)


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


class Anchors(Stateful):
    """Switches riders' friction anchors.

    Without an anchor a resting contact creeps. With one, a ball rolls wrongly, and a body that has slid is
    pulled back. So a scan gives anchors to the riders that stand still, and a rider loses them as it begins
    to slide.
    """

    __slots__ = (
        "_changes", "_client", "_clock", "_feet", "_gravity", "_limits", "_made", "_sliding", "_stale",
        "_standing", "_suspects", "_suspended", "_velocities",
    )  # fmt: skip

    def __init__(self, client: int, clock: Clock, changes: Changes) -> None:
        self._client, self._clock, self._changes = client, clock, changes
        self._standing: dict[int, _Standing] = {}
        self._made: dict[int, Change] = {}  # the anchors that are on
        self._stale: set[Token] = set()  # the riders whose contacts are to be found anew
        self._sliding: dict[int, int] = {}  # for how many ticks, and not yet for long enough to count
        self._suspended: dict[int, float] = {}  # those that anchors would harm, and when that was last seen
        self._feet: dict[int, _Foot] = {}  # of those that are watched until the next scan
        self._velocities: list[Vec] = []  # theirs, after the last step
        self._limits: list[float] = []  # the change of those in a tick that cannot make them slide
        self._suspects: set[int] = set()  # those that passed that limit in the last tick
        self._gravity = clock.gravity  # for which those limits hold

    def stands(self, rider: int) -> bool:
        return rider in self._standing

    def begin_scan(self) -> None:
        self._feet, self._velocities, self._limits, self._gravity = {}, [], [], self._clock.gravity
        self._suspended = {
            rider: time for rider, time in self._suspended.items() if 0 <= self._clock.time - time < _CALM
        }

    def judge(self, token: Token, footing: list[Contact], deck: Deck, link: int, may_tilt: bool) -> None:
        """Anchor or free a rider, by the contacts that bear it."""
        client, rider, clock = self._client, token.body_id, self._clock
        foot = _Foot.of(client, token, footing, deck, link)
        speed = foot.sliding_speed(client, clock.dt / clock.substeps)
        if speed > _SLIDING:
            self._sliding.setdefault(rider, 0)
            if rider in self._suspended:
                self._suspended[rider] = clock.time
        if speed > _FAST or not self._has_footing(token, footing, deck, link):
            self.free(rider)
            return
        if self._is_strained_on_a_turn(foot):
            self._suspend(foot)
            self._changes.solve_finely()  # which holds it instead
        elif rider not in self._made:
            if rider not in self._suspended and (speed <= _SLIDING or self._may_be_wobbling(foot)):
                self._switch_on(token)
        elif self._has_new_friction(rider, footing) or (
            (may_tilt or foot.normal[2] < _LEVEL) and self._has_stale_normals(rider, footing)
        ):
            self._stale.add(token)
        self._feet[rider] = foot
        self._velocities.append(bodies.velocity(client, rider)[0])
        self._limits.append(_WATCHED * foot.spare_acceleration(clock.gravity) * clock.dt)

    def before_step(self) -> None:
        """Drop the stale contacts. Done after a step, that would hide them from `getContactPoints`."""
        if self._stale:
            for token in sorted(self._stale):
                if bodies.alive(self._client, token):
                    bodies.drop_contacts(self._client, token.body_id)
                    bodies.wake(self._client, token.body_id)  # a sleeper would find no new ones
            self._stale = set()

    def after_step(self) -> None:
        """Take the anchors off the riders that have begun to slide.

        That is measured only for those that have accelerated enough, because most riders never do.
        """
        if not self._feet:
            return
        client, clock, before = self._client, self._clock, self._velocities
        suspects: Iterable[int] = self._feet
        self._velocities = bodies.linear_velocities(client, self._feet)
        if clock.gravity == self._gravity:
            suspects = compress(suspects, map(gt, map(math.dist, before, self._velocities), self._limits))
        sliding, self._sliding, self._suspects = self._sliding, {}, set(suspects)
        for rider in sorted(self._suspects.union(sliding)):
            foot = self._feet.get(rider)
            if foot is not None and foot.slides(client, clock.dt / clock.substeps):
                self._note_sliding(foot, sliding.get(rider, 0) + 1)

    def _note_sliding(self, foot: _Foot, ticks: int) -> None:
        rider = foot.rider.body_id
        if rider in self._made and ticks * self._clock.dt < _WOBBLE and self._may_be_wobbling(foot):
            self._sliding[rider] = ticks
        elif rider in self._made or rider in self._suspended:
            self._suspend(foot)

    def _suspend(self, foot: _Foot) -> None:
        """Keep a rider's anchors off for a while."""
        rider = foot.rider.body_id
        if rider in self._made:
            self._stale.add(foot.rider)  # a point keeps its anchor until the engine replaces it
        self._switch_off(rider)
        self._suspended[rider] = self._clock.time

    def _is_strained_on_a_turn(self, foot: _Foot) -> bool:
        """Return whether a box or a robot would creep less without anchors. Other shapes need them.

        With substeps that comes sooner, because the anchors also fight the error that is left in each.
        """
        client, clock, rider = self._client, self._clock, foot.rider.body_id
        on_a_freed_one = foot.lower.body_id in self._suspended  # its own anchors would ratchet that one
        return (
            (on_a_freed_one or rider in self._suspects or clock.substeps > 1)
            and foot.deck.angular_velocity(foot.deck_link) != pm.ZERO
            and (
                on_a_freed_one
                or foot.needs_over(_STRAINED / math.sqrt(clock.substeps), client, clock.gravity)
            )
            and (len(bodies.links(client, rider)) > 1 or self._is_on_boxes(foot))
        )

    def _may_be_wobbling(self, foot: _Foot) -> bool:
        """Return whether a rider may slide only because the engine has too few points under it."""
        return not (self._is_on_boxes(foot) or foot.needs_over(1.0, self._client, self._clock.gravity))

    def _is_on_boxes(self, foot: _Foot) -> bool:
        """Return whether a rider and all under it are boxes, whose points the engine finds in one step."""
        feet = self._feet
        below = reachable([foot.lower.body_id], lambda i: [feet[i].lower.body_id] if i in feet else [])
        return all(
            bodies.exists(self._client, i) and bodies.is_plain_box(self._client, i)
            for i in (foot.rider.body_id, *below)
        )

    def free(self, rider: int) -> None:
        self._standing.pop(rider, None)
        self._switch_off(rider)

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
        return [
            (change.body, tuple(sorted(self._standing[rider].links)))
            for rider, change in sorted(self._made.items())
            if change.body and bodies.alive(self._client, change.body)
        ]

    def _load(self, riders: Iterable[tuple[Token, tuple[int, ...]]]) -> None:
        present, wanted = set(self._listed()), set(riders)
        for token, _ in sorted(present - wanted):
            self.free(token.body_id)
        for token, links in sorted(wanted - present):
            if bodies.alive(self._client, token):
                known = frozenset(links).intersection(bodies.links(self._client, token.body_id))
                self._standing[token.body_id] = _Standing(known, 0)
                self._switch_on(token)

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
        switch = partial(bodies.set_anchors, self._client, rider, self._standing[rider].links)
        change = Change((rider, "anchors"), token, partial(switch, True), partial(switch, False))
        self._made[rider] = self._changes.make(change)
        self._stale.add(token)  # an anchor misses the contacts that exist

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
