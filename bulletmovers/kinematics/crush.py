"""Noticing a body that is pinched between a moving kinematic body and something that cannot give way."""

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TypeAlias

from msgspec import Struct

from bulletmovers.bullet import bodies, contacts
from bulletmovers.bullet.contacts import FORCE, GAP, LINK_A, LINK_B, NORMAL, POINT, A, B
from bulletmovers.core import pose as pm
from bulletmovers.core.pose import Vec
from bulletmovers.core.signal import FirstError
from bulletmovers.core.state import State, Stateful
from bulletmovers.core.stored import Count, Number, stored
from bulletmovers.kinematics.deck import Deck
from bulletmovers.kinematics.pose_table import PoseTable
from bulletmovers.kinematics.tracker import RiderTracker

_INTERVAL = 0.01  # s between scans; the force takes two more ticks to build, and `crushed` is due in 1/50 s
_IN_LINE = 0.7  # the cosine of 45°: a contact further off the push lets the body slip away
_CLOSING = 0.001  # m/s
_LOAD = 5 * 9.81  # N for each kg of the body, which every contact of a pinch exceeds at once
_OVERLAP = 0.003  # m along the pinch; a slow one shows here sooner than in its force
_SAG = 0.0005  # m; an agent that hovers this much too low is pressing on its ground
_REARM = 0.25  # s without the pinch, after which it counts as a new one

_End: TypeAlias = tuple[int, int]  # a body and a link


@dataclass
class _Press:
    """One body pressing on another, toward `normal`."""

    link: int
    other: int
    other_link: int
    normal: Vec
    point: Vec
    force: float
    depth: float


class _Pinch(Struct):
    deck: Count
    body: Count
    time: Number


class CrushDetector(Stateful):
    """Fires `crushed` for the decks that have handlers for it.

    Force alone does not show a pinch, because a free hit or a shoved row of crates presses as hard. So the
    detector follows the push from body to body, and looks for something immovable on the far side.
    """

    _scanned: Number = stored(-1.0, "last_crush_scan")

    def __init__(self, client: int, poses: PoseTable, riders: RiderTracker) -> None:
        self._client, self._poses, self._riders = client, poses, riders
        self.watched: dict[int, Deck] = {}
        self._reported: dict[tuple[Deck, int], float] = {}  # when each pinch was last seen

    def watch(self, deck: Deck) -> None:
        """Note that a deck's `crushed` may get handlers from now on."""
        if self._poses.find(deck.id) is deck:
            self.watched[deck.id] = deck

    def rearm(self, deck: Deck) -> None:
        """Forget a deck's pinches, so that one which goes on is reported again."""
        self._reported = {key: time for key, time in self._reported.items() if key[0] is not deck}

    @property
    def _stored_pinches(self) -> tuple[_Pinch, ...]:
        return tuple(_Pinch(deck.id, body, time) for (deck, body), time in self._reported.items())

    @_stored_pinches.setter
    def _stored_pinches(self, pinches: Iterable[_Pinch]) -> None:
        found = ((self._poses.find(pinch.deck), pinch) for pinch in pinches)
        self._reported = {(deck, pinch.body): pinch.time for deck, pinch in found if deck is not None}

    def after_step(self, now: float, dt: float, substeps: int, errors: FirstError) -> None:
        if now + dt - self._scanned <= _INTERVAL:
            return
        pushers = [
            deck
            for body_id, deck in sorted(self.watched.items())
            if not deck.at_rest and deck.crushed._handlers and self._poses.find(body_id) is deck
        ]
        if not pushers:
            return
        self._scanned = now
        self._reported = {key: time for key, time in self._reported.items() if now - time < _REARM}
        presses = self._read_presses(substeps)
        found = [
            (deck, victim)
            for deck in pushers
            for press in presses[deck.id]
            for victim in self._pinched(deck, press, presses)
        ]
        for key in found:
            is_new, self._reported[key] = key not in self._reported, now
            if is_new:
                errors.call(key[0].crushed.fire, key[1])

    def _load(self, state: State) -> None:
        super()._load(state | {"watched": self.watched})  # like handlers, these are not restored

    def _read_presses(self, substeps: int) -> dict[int, list[_Press]]:
        presses: dict[int, list[_Press]] = defaultdict(list)

        def add(lower: _End, upper: _End, normal: Vec, point: Vec, force: float, depth: float) -> None:
            for (body_id, link), other, toward in (
                (lower, upper, normal),
                (upper, lower, pm.scale(normal, -1.0)),
            ):
                for press in presses[body_id]:
                    if press.other == other[0] and pm.dot(press.normal, toward) > _IN_LINE:
                        press.force, press.depth = press.force + force, max(press.depth, depth)
                        break
                else:
                    presses[body_id].append(_Press(link, *other, toward, point, force, depth))

        for c in contacts.of_last_step(self._client):
            if c[FORCE] > 0.0 and c[A] != c[B]:  # the engine reports one substep's share of a force
                add((c[B], c[LINK_B]), (c[A], c[LINK_A]), c[NORMAL], c[POINT], c[FORCE] * substeps, -c[GAP])
        for rider in self._riders.all_floating():
            ground, body_id = rider.ground, rider.token.body_id
            if ground is not None and rider.sag > _SAG and bodies.exists(self._client, ground):
                link, centre = rider.link_under(ground), bodies.centre(self._client, body_id)[0]
                if link is not None:
                    add((ground, link), (body_id, bodies.BASE), pm.UP, centre, math.inf, math.inf)
        return presses

    def _pinched(self, deck: Deck, first: _Press, presses: dict[int, list[_Press]]) -> list[int]:
        """Return the bodies through which the press `first` passes straight to something immovable."""
        client, push = self._client, first.normal
        speed = pm.dot(deck.carry_at(first.point, first.link), push)
        pending: list[tuple[_Press, list[int], float, float]] = [(first, [], math.inf, 0.0)]
        seen: set[int] = set()
        while pending:
            press, chain, force, depth = pending.pop()
            force, depth = min(force, press.force), depth + press.depth
            if press.other in seen:
                continue
            if bodies.mass(client, press.other).kg:
                seen.add(press.other)
                onward = (then for then in presses[press.other] if pm.dot(then.normal, push) > _IN_LINE)
                pending += [(then, [*chain, press.other], force, depth) for then in onward]
            elif chain:
                anvil = self._poses.find(press.other)
                retreat = (
                    0.0 if anvil is None else pm.dot(anvil.carry_at(first.point, press.other_link), push)
                )
                hard = depth > _OVERLAP or force > _LOAD * min(bodies.total_mass(client, i) for i in chain)
                if hard and speed - retreat > _CLOSING:
                    return chain
        return []
