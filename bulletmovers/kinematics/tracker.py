"""RiderTracker: who rides what, with the signals, anchors and waking that follow from it."""

import math
from collections.abc import Collection, Container, Iterable, Mapping
from typing import NamedTuple, Protocol

from bulletmovers.bullet import bodies, contacts, unusual
from bulletmovers.bullet.bodies import Token
from bulletmovers.bullet.changes import FINE, Changes
from bulletmovers.bullet.client import Client
from bulletmovers.bullet.contacts import LINK_A, LINK_B, POINT, A, B, Contact
from bulletmovers.core.pose import Pose, Vec
from bulletmovers.core.signal import FirstError
from bulletmovers.core.state import Stateful
from bulletmovers.core.stored import Number, Size, stored
from bulletmovers.kinematics import support
from bulletmovers.kinematics.anchors import Anchors
from bulletmovers.kinematics.assemblies import Assemblies
from bulletmovers.kinematics.clock import Clock
from bulletmovers.kinematics.collisions import Collisions
from bulletmovers.kinematics.creep import CreepCanceller, StandingRider
from bulletmovers.kinematics.damping import CARRIED, Damping
from bulletmovers.kinematics.deck import Deck
from bulletmovers.kinematics.pose_table import PoseTable
from bulletmovers.kinematics.substeps import Carried, Substeps
from bulletmovers.kinematics.support import ContactScan, scan_contacts
from bulletmovers.kinematics.twists import MAX_SPEED

_CALM, _BUSY = 0.076, 0.042  # s between scans; the second while a loaded deck tilts
_DEADLINE = 0.094  # s for two scans that agree, since `boarded` and `left` are due within 0.1 s
_LANDING = 0.5  # s
_WAKE_EVERY = 6  # scans; the engine lets a body sleep after 2 s, however its floor moves
_UNTRACKED = "does not count as a rider, and may be left behind"
_NOBODY: frozenset[int] = frozenset()


class FloatingRider(Protocol):
    """A rider that stands on its ground without touching it, as an agent does."""

    token: Token
    ground: int | None
    """The id of the body that it stands on."""
    sag: float
    """How far its feet are pressed into the ground (m)."""

    def feet(self) -> Vec: ...

    def velocity(self) -> Vec:
        """Return its velocity over its ground."""

    def reach(self) -> float:
        """Return how far below its body its ground may be (m)."""

    def extent(self) -> tuple[float, float]:
        """Return how high its body hovers above its feet, and how tall that body is (m)."""

    def link_under(self, body_id: int) -> int | None:
        """Return the link of that body on which it stands now, if any. `ground` dates from the last tick."""

    def lift_off(self) -> None:
        """Tell it that its ground has gone."""

    def carried(self, jump: Pose) -> None:
        """Tell it that its body was moved by `jump`, with a deck that was teleported."""

    def stance(self) -> Pose:
        """Return the place of its feet, and the way that it faces."""

    def go_along(self, velocity: Vec) -> None:
        """Tell it that its body was given this velocity, which is that of its ground."""


class _DeckRiders(NamedTuple):
    seen: frozenset[int] = _NOBODY
    """A deck's riders at the last scan."""
    aboard: frozenset[int] = _NOBODY
    """Those for which `boarded` has fired."""


_EMPTY = _DeckRiders()


class RiderTracker(Stateful):
    """Keeps track of each deck's riders, by scanning the world's contacts now and then.

    A scan costs as much as half an engine step, which is why there is not one on every tick.
    """

    _since_scan: Size = stored(0.0, "since_rider_scan")
    _wait: Number = stored(_CALM, "rider_scan_period")

    def __init__(
        self,
        client: Client,
        clock: Clock,
        poses: PoseTable,
        changes: Changes,
        collisions: Collisions,
        assemblies: Assemblies,
    ) -> None:
        self._client, self._clock, self._poses, self._changes = client, clock, poses, changes
        self._collisions, self._assemblies = collisions, assemblies
        self._anchors, self._creep = Anchors(client, clock, changes), CreepCanceller(client.id)
        self._damping, self._substeps = Damping(client.id, clock, changes), Substeps(client.id, clock)
        self._carried: dict[int, Carried] = {}  # the riders that get corrections, and what is welded to them
        self._above: Mapping[int, set[int]] = {}  # who was directly on each body at the last scan
        self._floating: dict[int, FloatingRider] = {}
        self.longest_reach = 0.0  # of those
        self._loads: dict[Deck, _DeckRiders] = {}  # of the decks that have, or just had, riders
        self._tokens: dict[int, Token] = {}  # of every rider
        self._standing: dict[Deck, tuple[StandingRider, ...]] = {}  # the riders whose creep is cancelled
        self._on_belts: set[Token] = set()
        self._landing: dict[Token, float] = {}  # those that were placed, and until when they count as aboard
        self._scans = 0

    def add_floating(self, rider: FloatingRider) -> None:
        self._floating[rider.token.body_id] = rider
        self._collisions.set_agent(rider.token, True)
        self.longest_reach = max(self.longest_reach, rider.reach())

    def remove_floating(self, rider: FloatingRider) -> None:
        if self._floating.get(rider.token.body_id) is rider:
            del self._floating[rider.token.body_id]
            self._collisions.set_agent(rider.token, False)

    def find_floating(self, body_id: int) -> FloatingRider | None:
        rider = self._floating.get(body_id)
        return rider if rider is not None and bodies.alive(self._client.id, rider.token) else None

    def all_floating(self) -> list[FloatingRider]:
        return [rider for rider in self._floating.values() if bodies.alive(self._client.id, rider.token)]

    def on_top(self, body_id: int) -> dict[int, int]:
        """Return the bodies that stand directly on this one now, and the link under each."""
        near = self._near(body_id)
        if body_id in self._floating:  # in a crowd, nearly all of them stand beside it
            height = bodies.centre(self._client.id, body_id)[0][2] + support.TOUCH
            near = [other for other in near if bodies.centre(self._client.id, other)[0][2] > height]
        client, found = self._client.id, {}
        for other in near:
            if bodies.mass(client, other).kg > 0 and (points := support.bearing(client, other, [body_id])):
                found[other] = points[0][LINK_B]
        for other in near if self._poses.find(body_id) else ():
            if other not in found:
                self._warn_if_soft(other)
        for rider in filter(None, map(self.find_floating, near)):
            found.pop(rider.token.body_id, None)  # its body may be passing through a one-way deck
            if (link := rider.link_under(body_id)) is not None:
                found[rider.token.body_id] = link
        return found

    def pressed_by(self, body_id: int, besides: Container[int]) -> list[Contact]:
        """Return the points at which a body now presses on others that can move. Each of those is A."""
        client = self._client.id
        others = (i for i in self._near(body_id) if i not in besides and bodies.mass(client, i).kg)
        return [
            point for other in others for point in contacts.closest(client, other, body_id, support.PRESS)
        ]

    def _near(self, body_id: int) -> list[int]:
        margin = support.TOUCH + MAX_SPEED * self._client.settings().time_step
        ghosts = self._collisions.passable_for(body_id).ghosts
        return [
            i for i in support.near(self._client.id, body_id, margin, self.longest_reach) if i not in ghosts
        ]

    def pile_on(self, body_id: int) -> list[int]:
        """Return a body, and the riders that were stacked on it at the last scan."""
        return list(
            support.reachable([body_id], lambda lower: filter(self._exists, self._above.get(lower, ())))
        )

    def wake_load(self, deck: Deck) -> None:
        for rider in self._loads.get(deck, _EMPTY).seen:
            if self._exists(rider):
                bodies.wake(self._client.id, rider)

    def free_load(self, deck: Deck) -> None:
        """Take the anchors off a deck's riders at once, and let the next scan decide anew."""
        load = self._loads.get(deck, _EMPTY)
        self._standing.pop(deck, None)
        self._free(load.seen | load.aboard)

    def expect(self, body: Token, is_fast: bool) -> None:
        """Take in that a body was put on or above a deck. Drag must not hold it back as it lands."""
        self._anchors.free(body.body_id)
        self._carried.pop(body.body_id, None)
        self._standing = {
            deck: tuple(each for each in riders if each.token != body)
            for deck, riders in self._standing.items()
        }
        if is_fast:
            self._landing[body] = self._clock.time + _LANDING
            self._damping.take(body)
        self.scan_soon()

    def known_riders(self, deck: Deck) -> tuple[tuple[int, ...], tuple[int, ...]]:
        """Return a deck's riders at the last scan, and those for which `boarded` has fired."""
        if deck not in self._loads:
            return (), ()
        seen, aboard = (tuple(sorted(filter(self._exists, ids))) for ids in self._loads[deck])
        return seen, aboard

    def set_riders(self, deck: Deck, seen: Collection[int], aboard: Collection[int]) -> None:
        """Make these a deck's `known_riders`, without a signal."""
        if not (seen or aboard or deck in self._loads):
            return
        client = self._client.id
        self._standing.pop(deck, None)
        load = _DeckRiders(*(frozenset(i for i in ids if bodies.exists(client, i)) for ids in (seen, aboard)))
        self._tokens |= {rider: bodies.token(client, rider) for rider in load.seen | load.aboard}
        self._loads[deck] = load
        if load == _EMPTY:
            del self._loads[deck]
        self._carried = {i: each for i, each in self._carried.items() if each.deck is not deck}
        for rider in sorted(load.seen) if deck.anchor and deck.joints is None else ():
            self._carry(rider, deck, bodies.BASE)
        self._substeps.forget()

    def strip_anchors(self, token: Token) -> None:
        self._anchors.strip(token)

    def free_all(self) -> None:
        self._free(self._tokens)
        self._damping.keep_only(set())

    @property
    def has_just_scanned(self) -> bool:
        return self._since_scan == 0.0

    def scan_soon(self) -> None:
        self._wait = 0.0

    def before_step(self) -> None:
        if self._anchors.stale:
            self._anchors.before_step()
        if self._clock.substeps > 1:
            self._damping.before_step(self._substeps.before_step(self._carried.values()))
        elif self._damping.measuring:
            self._damping.before_step({})

    def after_step(self, errors: FirstError) -> None:
        dt, substeps = self._clock.dt, self._clock.substeps
        if self._damping.before:
            self._damping.after_step()
        self._creep.cancel(self._standing, dt, substeps)
        self._since_scan += dt
        if self._since_scan + dt > self._wait:
            waited, self._since_scan, self._wait = self._since_scan, 0.0, _CALM
            if (self._loads or not self._poses.is_empty()) and self._scan(errors):
                self._wait = min(self._wait, _DEADLINE - waited)
        if substeps > 1:
            self._substeps.after_step(self._carried.values())

    def _free(self, riders: Iterable[int]) -> None:
        for rider in riders:
            self._anchors.free(rider)
        self.scan_soon()

    def _exists(self, rider: int) -> bool:
        return rider in self._tokens and bodies.alive(self._client.id, self._tokens[rider])

    def _scan(self, errors: FirstError) -> bool:
        """Find the riders, hold them and report them. Returns whether any deck's riders have changed."""
        self._scans += 1
        removed = {rider for rider in self._tokens if not self._exists(rider)}
        self._forget(removed)
        scan = scan_contacts(self._client.id, self._tokens, self._touched_by_unnamed)
        for rider in self.all_floating():
            if rider.ground is not None:
                scan.above.setdefault(rider.ground, set()).add(rider.token.body_id)
        decks = filter(None, map(self._poses.find, scan.above))
        seen = {deck: self._riders_on(deck, scan) for deck in decks}
        self._keep_awake(seen, scan)
        self._above = scan.above
        self._hold(seen, scan)
        self._undamp()
        return self._report(dict.fromkeys(self._loads, _NOBODY) | seen, removed, errors)

    def _touched_by_unnamed(self, body_id: int) -> None:
        if self._poses.find(body_id) is not None:
            unusual.warn(unusual.UNNAMED_LINKS, f"something that touches body {body_id} {_UNTRACKED}")

    def _warn_if_soft(self, body_id: int) -> None:
        if bodies.is_soft(self._client.id, body_id):
            unusual.warn(unusual.soft(body_id), f"something on or near a deck {_UNTRACKED}")

    def _forget(self, riders: Iterable[int]) -> None:
        for rider in riders:
            self._anchors.free(rider)
            del self._tokens[rider]

    def _riders_on(self, deck: Deck, scan: ContactScan) -> frozenset[int]:
        """Return a deck's riders in a scan, with all that is stacked on them."""
        direct, above = scan.above[deck.id], scan.above
        if direct <= self._tokens.keys() and above.keys().isdisjoint(direct):
            return frozenset(direct)  # the usual case: old riders, no stacks
        roots = filter(self._admit, direct)
        return frozenset(support.reachable(roots, lambda lower: filter(self._admit, above.get(lower, ()))))

    def _admit(self, body_id: int) -> bool:
        if body_id not in self._tokens:
            if bodies.mass(self._client.id, body_id).kg == 0:
                self._warn_if_soft(body_id)
                return False
            self._tokens[body_id] = bodies.token(self._client.id, body_id)
            bodies.wake(self._client.id, body_id)
        return True

    def _keep_awake(self, seen: dict[Deck, frozenset[int]], scan: ContactScan) -> None:
        for pair in scan.brushing:  # a pusher would pass through a sleeper
            for body_id, other in (pair, pair[::-1]):
                if self._poses.is_active(body_id):
                    bodies.wake(self._client.id, other)
        if self._scans % _WAKE_EVERY == 0:
            for deck, riders in seen.items():
                for rider in riders if self._poses.is_active(deck.id) else ():
                    bodies.wake(self._client.id, rider)

    def _hold(self, seen: dict[Deck, frozenset[int]], scan: ContactScan) -> None:
        """Set the anchors, and note whose creep to cancel until the next scan."""
        belts = (deck for deck in seen if deck.belt is not None)
        on_belts = {self._tokens[i] for deck in belts for i in scan.above[deck.id] if i in self._tokens}
        for token in on_belts - self._on_belts:
            self._anchors.strip(token)  # an anchor would tie it to the spot
        self._on_belts, self._standing, self._carried = on_belts, {}, {}
        self._anchors.begin_scan()
        if seen and self._clock.substeps > 1:  # the solver's usual error is a large force in so short a step
            self._changes.solve_finely(FINE)
        decks = {rider: deck for deck, riders in seen.items() if deck.anchor for rider in riders}
        for rider in sorted(decks.keys() & scan.footing.keys()):
            token, deck = self._tokens[rider], decks[rider]
            link = bodies.BASE if deck.joints is None else _link_under(rider, deck, scan)
            may_tilt = link != bodies.BASE or not deck.level
            self._carry(rider, deck, link)
            if token not in on_belts:
                self._anchors.judge(token, scan, deck, link, may_tilt)
            if token in on_belts or self._anchors.stands(rider):
                standing = StandingRider(token, link, scan.footing[rider][0][POINT], deck.pivots.current[0])
                self._standing[deck] = (*self._standing.get(deck, ()), standing)
            if may_tilt and not deck.at_rest:
                self._wait = _BUSY

    def _carry(self, rider: int, deck: Deck, link: int) -> None:
        """Note that a deck carries a rider, with all that is welded to it. An agent looks after itself."""
        token = self._tokens[rider]
        parts = self._assemblies.loose_family(token) if self._assemblies.is_welded(token) else [token]
        for part in parts if rider not in self._floating else ():
            self._carried[part.body_id] = Carried(part, deck, link)

    def _undamp(self) -> None:
        """Take the damping of those that are carried fast, and give it back to those that have left."""
        self._landing = {body: until for body, until in self._landing.items() if self._clock.time < until}
        client, aboard = self._client.id, set(self._landing)
        for body, deck, link in self._carried.values():
            aboard.add(body)
            if self._damping.has(body) or (deck.at_rest and deck.belt is None):
                continue
            if math.hypot(*deck.carry_at(bodies.centre(client, body.body_id)[0], link)) > CARRIED:
                self._damping.take(body)
        for deck, load in self._loads.items():  # a hop is no leaving
            if deck.anchor and not deck.removed:
                aboard.update(self._tokens[rider] for rider in load.seen if rider in self._tokens)
        self._damping.keep_only(aboard)

    def _report(self, seen: dict[Deck, frozenset[int]], removed: set[int], errors: FirstError) -> bool:
        """Fire `boarded` and `left` where two scans in a row agree. Returns whether any riders changed."""
        changes = []
        for deck, riders in seen.items():
            old = self._loads.get(deck, _EMPTY)
            if riders == old.seen == old.aboard and not removed:
                continue
            before = old.seen - removed
            aboard = (riders & before) | ((old.aboard - removed) & (riders | before))
            self._loads[deck] = _DeckRiders(riders, aboard)
            changes.append((deck, sorted(old.aboard - aboard), sorted(aboard - old.aboard)))
        if not changes:
            return False
        self._loads = {deck: load for deck, load in self._loads.items() if load != _EMPTY}
        riding = {rider for load in self._loads.values() for rider in load.seen | load.aboard}
        self._forget(self._tokens.keys() - riding)
        for deck, gone, come in changes:
            for rider in gone:
                errors.call(deck.left.fire, rider)
            for rider in come:
                errors.call(deck.boarded.fire, rider)
        return True


def _link_under(rider: int, deck: Deck, scan: ContactScan) -> int:
    """Return the link of the deck at the bottom of a rider's stack."""
    for body_id in scan.down_from(rider):
        for contact in scan.footing.get(body_id, ()) if body_id != deck.id else ():
            if deck.id in (contact[A], contact[B]):
                return int(contact[LINK_A] if contact[A] == deck.id else contact[LINK_B])
    return bodies.BASE
