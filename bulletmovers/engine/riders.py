"""Keeping track of who rides what: signals, anchors and waking."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Protocol

import pybullet as p

from bulletmovers.bullet import bodies
from bulletmovers.core.pose import Pose, Vec
from bulletmovers.core.signal import FirstError
from bulletmovers.core.state import Stateful
from bulletmovers.engine import contacts
from bulletmovers.engine.anchors import Anchors
from bulletmovers.engine.contacts import SUPPORT, TOUCH, Contact
from bulletmovers.engine.creep import drift_against_creep

if TYPE_CHECKING:
    from bulletmovers.engine.kinematic import KinematicBody
    from bulletmovers.engine.world import World

_CALM, _BUSY = 0.076, 0.042  # s between scans; the second while a loaded deck tilts or swings its load
_DEADLINE = 0.094  # s for two scans that agree, since `boarded` and `left` are due within 0.1 s
_WAKE_EVERY = 6  # scans; the engine lets a body sleep after 2 s, however its floor moves
_NOBODY: frozenset[int] = frozenset()


class Hoverer(Protocol):
    """A body that stands on its ground without touching it."""

    _ground: int | None
    _sag: float  # m by which its feet are pressed into the ground
    _token: bodies.Token

    def feet(self) -> Vec: ...

    def _carried(self, jump: Pose) -> None:
        """Its body has been moved by `jump`, with a teleported deck."""


class Riders(Stateful):
    """Scans the world's contacts now and then. Each scan costs as much as half an engine step."""

    def __init__(self, world: World) -> None:
        self._world = world
        self.anchors = Anchors(world.client)
        self.hoverers: dict[int, Hoverer] = {}
        self.loaded: dict[KinematicBody, None] = {}  # the decks that have, or just had, riders
        self._tokens: dict[int, bodies.Token] = {}  # of every rider
        self._since_scan, self._wait = 0.0, _CALM
        self._scans = 0

    def _parts(self) -> tuple[Stateful, ...]:
        return (self.anchors,)

    def scan_soon(self) -> None:
        self._wait = 0.0

    def on_top(self, body_id: int) -> list[int]:
        """The bodies that stand directly on this one at this moment."""
        return contacts.on_top(self._world.client, body_id) + [
            rider for rider, hoverer in self.live_hoverers() if hoverer._ground == body_id
        ]

    def hoverer(self, body_id: int) -> Hoverer | None:
        found = self.hoverers.get(body_id)
        return found if found is not None and bodies.alive(self._world.client, found._token) else None

    def live_hoverers(self) -> list[tuple[int, Hoverer]]:
        client = self._world.client
        return [item for item in self.hoverers.items() if bodies.alive(client, item[1]._token)]

    def wake(self, riders: Iterable[int]) -> None:
        for rider in riders:
            if self._known(rider):
                bodies.wake(self._world.client, rider)

    def free(self, riders: Iterable[int]) -> None:
        """Take the anchors off at once, and let the next scan decide anew."""
        for rider in riders:
            if self._known(rider):
                self.anchors.free(rider)
        self.scan_soon()

    def free_all(self) -> None:
        self.free(self._tokens)

    def after_step(self, dt: float, errors: FirstError) -> None:
        self._since_scan += dt
        if self._since_scan + dt > self._wait:
            waited, self._since_scan, self._wait = self._since_scan, 0.0, _CALM
            if (self._world._decks.by_id or self.loaded) and self._scan(errors):
                self._wait = min(self._wait, _DEADLINE - waited)

    def forget_removed(self) -> set[int]:
        removed = {rider for rider in self._tokens if not self._known(rider)}
        for rider in removed:
            del self._tokens[rider]
            self.anchors.forget(rider)
        return removed

    def _known(self, rider: int) -> bool:
        token = self._tokens.get(rider)
        return token is not None and bodies.alive(self._world.client, token)

    def _scan(self, errors: FirstError) -> bool:
        """Returns whether any deck's load has changed."""
        self._scans += 1
        removed = self.forget_removed()
        above, footing, brushing = self._read_contacts()
        decks = self._world._decks
        loads: dict[KinematicBody, frozenset[int]] = dict.fromkeys(self.loaded, _NOBODY)
        to_anchor: dict[int, KinematicBody] = {}
        on_belts: set[int] = set()
        for body_id, direct in above.items():
            deck = decks.find(body_id)
            if deck is not None:
                loads[deck] = load = self._load_of(direct, above)
                if deck._belt is not None:
                    on_belts.update(direct)
                if deck._anchor:
                    for rider in load:
                        to_anchor[rider] = deck
        for pair in brushing:  # a pusher would pass through a sleeper
            for body_id, other in (pair, pair[::-1]):
                if decks.by_id.get(body_id) in decks.moving:
                    bodies.wake(self._world.client, other)

        for rider in on_belts:
            self.anchors.free(rider)
        for rider in sorted((to_anchor.keys() - on_belts) & footing.keys()):
            self.anchors.judge(rider, footing[rider], to_anchor[rider])
        for deck, load in loads.items():
            if deck._drift is not None or (deck._before[1] is not deck._placed[1] and deck._anchor):
                level = deck._placed[1][0] == deck._placed[1][1] == 0.0
                if deck._drift is None and level and self._scans % 2:
                    continue  # creep sets in gradually, so every other scan is soon enough to find it
                standing = [rider for rider in load if rider in self.anchors.links or rider in on_belts]
                deck._set_surface(deck._belt, drift_against_creep(deck, sorted(standing)))
                if deck._drift is not None or (load and not level):
                    self._wait = _BUSY
        return self._report(loads, removed, errors)

    def _read_contacts(self) -> tuple[dict[int, set[int]], dict[int, list[Contact]], set[tuple[int, int]]]:
        """Who is directly above each body, the contacts that bear each body, and the pairs side by side."""
        above: dict[int, set[int]] = {}
        footing: dict[int, list[Contact]] = {}
        brushing: set[tuple[int, int]] = set()
        pair = None
        points: list[Contact] = []
        for contact in p.getContactPoints(physicsClientId=self._world.client):
            _, upper, lower, _, _, _, _, (_, _, up), gap, _, _, _, _, _ = contact
            if up < -SUPPORT:
                upper, lower = lower, upper
            elif up <= SUPPORT:
                brushing.add((upper, lower))
                continue
            if gap > TOUCH or upper == lower:
                if upper != lower and upper in self._tokens:  # a rider that hops a little has not left
                    above.setdefault(lower, set()).add(upper)
                continue
            if pair != (upper, lower):  # a pair's points come in a row
                pair = upper, lower
                above.setdefault(lower, set()).add(upper)
                points = footing.setdefault(upper, [])
            points.append(contact)
        for rider, hoverer in self.live_hoverers():
            if hoverer._ground is not None:
                above.setdefault(hoverer._ground, set()).add(rider)
        return above, footing, brushing

    def _load_of(self, direct: set[int], above: dict[int, set[int]]) -> frozenset[int]:
        """The riders among `direct`, and all that is stacked on them."""
        if direct <= self._tokens.keys() and above.keys().isdisjoint(direct):
            return frozenset(direct)  # the usual case: old riders, no stacks
        roots = filter(self._admit, direct)
        return frozenset(contacts.reachable(roots, lambda lower: filter(self._admit, above.get(lower, ()))))

    def _admit(self, body_id: int) -> bool:
        if body_id not in self._tokens:
            if bodies.mass(self._world.client, body_id).kg == 0:
                return False
            self._tokens[body_id] = bodies.token(self._world.client, body_id)
            bodies.wake(self._world.client, body_id)
        return True

    def _report(
        self, loads: dict[KinematicBody, frozenset[int]], removed: set[int], errors: FirstError
    ) -> bool:
        changes = []
        for deck, seen in loads.items():
            if self._scans % _WAKE_EVERY == 0 and deck in self._world._decks.moving:
                for rider in seen:
                    bodies.wake(self._world.client, rider)
            if seen == deck._seen == deck._aboard and not removed:
                continue
            # A rider boards or leaves when two scans in a row say so.
            before, was_aboard = deck._seen - removed, deck._aboard
            deck._seen = seen
            deck._aboard = (seen & before) | ((was_aboard - removed) & (seen | before))
            changes.append((deck, sorted(was_aboard - deck._aboard), sorted(deck._aboard - was_aboard)))
        if not changes:
            return False
        self.loaded = {deck: None for deck in loads if deck._seen or deck._aboard}
        riding = {rider for deck in self.loaded for rider in deck._seen | deck._aboard}
        for rider in self._tokens.keys() - riding:
            self.anchors.free(rider)
            del self._tokens[rider]
        for deck, gone, come in changes:
            for rider in gone:
                errors.call(deck.left.fire, rider)
            for rider in come:
                errors.call(deck.boarded.fire, rider)
        return True
