"""Batch: the fast path, for many decks whose motions are known ahead.

A controller offers the motion that it is playing. The batch samples it ahead, works out the twists of all its
decks for 32 ticks at once, and writes them with no Python code for each deck. The controller gets no ticks
meanwhile, and the deck's row reads its poses from the samples. Whatever touches either hands the deck back to
the plain path in pose_table.py, whose results are the same to within rounding.
"""

from __future__ import annotations

from typing import NamedTuple, Protocol

import numpy as np

from bulletmovers.bullet import bodies
from bulletmovers.core.checks import Array
from bulletmovers.core.pose import Pose
from bulletmovers.core.state import State, Stateful
from bulletmovers.kinematics.deck import Deck
from bulletmovers.kinematics.twist import MAX_SPEED, MAX_TURN
from bulletmovers.motion.protocol import Motion

FEWEST = 12  # decks; for fewer, numpy's overhead is more than it saves
_BLOCK = 32  # ticks whose twists are worked out together
_AHEAD = 16 * _BLOCK  # ticks that are sampled at once
_EARLY = 1e-7  # s before its limit at which a motion is handed back
_PAST = 3  # a track's first rows are a deck's earlier, previous and current poses


class Player(Protocol):
    """A controller's place in the tick."""

    def park(self) -> None:
        """Give it no ticks."""

    def unpark(self) -> None: ...

    def has_had_turn(self) -> bool:
        """Whether it would have commanded its pose for this tick by now."""


class Offer(NamedTuple):
    player: Player
    motion: Motion
    time: float
    """Of the motion, at the end of the tick of the offer."""
    until: float
    """The time from which the controller has something to decide."""


class Track(NamedTuple):
    batch: Batch
    offer: Offer
    poses: Array
    first_tick: int
    """The batch's count of ticks when the row `_PAST - 1` was the current pose."""
    ticks_before: int
    """The deck's `batched_ticks` then."""

    def pose(self, ago: int) -> Pose:
        x, y, z, a, b, c, d = self.poses[self.batch.ticks - self.first_tick + _PAST - 1 - ago].tolist()
        return (x, y, z), (a, b, c, d)

    def commanded(self) -> int:
        """1 if its target is a tick ahead of its current pose."""
        return int(self.batch.in_tick and self.offer.player.has_had_turn())


class _BatchedDeck(Deck):
    """What a Deck turns into while it is in the batch, so that a tick need not touch it."""

    __slots__ = ()
    track: Track

    earlier = property(lambda self: self.track.pose(2))
    previous = property(lambda self: self.track.pose(1))
    current = property(lambda self: self.track.pose(0))
    target = property(lambda self: self.track.pose(-self.track.commanded()))

    @property
    def batched_ticks(self) -> int:  # type: ignore[override]
        track = self.track
        return track.ticks_before + track.batch.ticks - track.first_tick + track.commanded()


class Batch(Stateful):
    __slots__ = (
        "_block", "_client", "_columns", "_data_ids", "_decks", "_ids", "_leaving", "_offers", "_tick",
        "_tokens", "in_tick", "takes_offers", "ticks",
    )  # fmt: skip

    def __init__(self, client: int) -> None:
        self._client = client
        self.ticks = 0
        """How many it has written."""
        self.in_tick = False
        """Whether a tick has begun, and is not yet written."""
        self.takes_offers = False
        self._tick = 0.0, 0  # its length, and its engine steps
        self._offers: dict[Deck, Offer] = {}
        self._block: Array = np.empty((0, 13, 0))  # for each tick: poses and twists, with a column a deck
        self._leaving: dict[int, tuple[Deck, ...]] = {}  # after each count of ticks
        self._set_members([])

    def _set_members(self, decks: list[Deck]) -> None:
        self._decks, self._columns = decks, np.arange(len(decks))
        self._ids = [deck.id for deck in decks]
        self._data_ids = [deck.token.data_id for deck in decks]
        self._tokens = [deck.token.data for deck in decks]

    def decks(self) -> list[Deck]:
        return list(self._decks)

    def begin_tick(self, dt: float, steps: int) -> list[Deck]:
        """Returns the decks that must leave, because the tick is not the one that they were sampled for."""
        changed, self._tick = self._tick != (dt, steps), (dt, steps)
        self.in_tick, self.takes_offers = True, (self.ticks + 1) % _BLOCK == 0
        return self.decks() if changed else []

    def offer(self, deck: Deck, offer: Offer) -> None:
        """While it `takes_offers`, and just after the motion's pose was commanded."""
        self._offers[deck] = offer

    def withdraw(self, deck: Deck) -> None:
        """Take a deck out, or its offer. Its row is then up to date."""
        self._offers.pop(deck, None)
        track = deck.track
        if track is not None:
            poses, ticks = (deck.earlier, deck.previous, deck.current, deck.target), deck.batched_ticks
            deck.__class__ = Deck
            deck.earlier, deck.previous, deck.current, deck.target = poses
            deck.batched_ticks, deck.track = ticks, None
            track.offer.player.unpark()
            index = self._decks.index(deck)
            del self._decks[index], self._ids[index], self._data_ids[index], self._tokens[index]
            self._columns = np.delete(self._columns, index)

    def removed(self) -> list[Deck]:
        """Those that are no longer in the engine."""
        if not self._decks or bodies.user_data(self._client, self._data_ids) == self._tokens:
            return []
        return [deck for deck in self._decks if not bodies.alive(self._client, deck.token)]

    def write(self) -> None:
        if self._decks:
            rows = self._block[self.ticks % _BLOCK].take(self._columns, axis=1)
            bodies.place_many_moving(self._client, self._ids, rows.tolist())
        self.ticks, self.in_tick = self.ticks + 1, False

    def leaving(self) -> tuple[Deck, ...]:
        """Those that it can take no further: their motions end, rest, or are too fast."""
        return self._leaving.pop(self.ticks, ())

    def gather(self) -> list[Deck]:
        """After a tick that took offers: prepare the next block. Returns its decks."""
        offers, self._offers, self.takes_offers = self._offers, {}, False
        if len(self._decks) + len(offers) >= FEWEST:
            for deck, offer in offers.items():
                self._admit(deck, offer)
        self._set_members(self._decks)
        self._leaving = {}
        if self._decks:
            self._prepare_block()
        return self.decks()

    def _admit(self, deck: Deck, offer: Offer) -> None:
        dt = self._tick[0]
        plain = deck.belt is None and deck.joints is None and deck.inertial is None
        under_way = (
            not deck.at_rest and deck.target == deck.current and deck.since_jump > 1 and deck.earlier_dt == dt
        )
        if plain and under_way and offer.until - offer.time > 4 * dt:
            past = [(*position, *turn) for position, turn in (deck.earlier, deck.previous, deck.current)]
            deck.track = self._track(offer, np.array(past), deck.batched_ticks)
            deck.__class__ = _BatchedDeck
            offer.player.park()
            self._decks.append(deck)

    def _track(self, offer: Offer, past: Array, ticks_before: int) -> Track:
        """Sampled in whole blocks. Past its last tick the rows repeat, and as it then rests, it leaves."""
        dt = self._tick[0]
        count = int(min(_AHEAD, (offer.until - _EARLY - offer.time) / dt))
        rows = min(_AHEAD, (count // _BLOCK + 1) * _BLOCK)
        poses = offer.motion.sample(offer.time + dt * np.arange(1, count + 1))
        poses = np.vstack([past, poses])[np.minimum(np.arange(_PAST + rows), _PAST + count - 1)]
        return Track(self, offer, poses, self.ticks, ticks_before)

    def _next_poses(self, deck: Deck) -> Array:
        """The current pose, and those of the coming block."""
        track = deck.track
        assert track is not None
        played = self.ticks - track.first_tick
        if played + _PAST >= len(track.poses):
            offer = track.offer._replace(time=track.offer.time + played * self._tick[0])
            deck.track = track = self._track(offer, track.poses[-_PAST:], deck.batched_ticks)
            played = 0
        poses: Array = track.poses[played + _PAST - 1 : played + _PAST + _BLOCK]
        return poses

    def _prepare_block(self) -> None:
        poses = np.array([self._next_poses(deck) for deck in self._decks]).transpose(2, 1, 0).copy()
        twists, writable = _twists(poses[:, :-1], poses[:, 1:], *self._tick)
        self._block = np.concatenate([poses[:, :-1], twists]).transpose(1, 0, 2)
        for column in np.flatnonzero(~writable.all(axis=0)).tolist():
            tick = self.ticks + int(writable[:, column].argmin())
            self._leaving[tick] = (*self._leaving.get(tick, ()), self._decks[column])

    def load(self, state: State) -> None:
        """After the rows."""
        super().load(state)
        for deck in self._decks:
            deck.__class__ = _BatchedDeck


def _twists(start: Array, end: Array, dt: float, steps: int) -> tuple[Array, np.ndarray]:
    """`twist_between` for arrays of poses, and where that holds: not at rest, and not too fast."""
    (ax, ay, az, aw), (bx, by, bz, bw) = start[3:], end[3:]
    mean, spin = (end[:3] - start[:3]) / dt, np.empty_like(start[:3])
    spin[0] = (aw * bx - ax * bw) + (ay * bz - az * by)
    spin[1] = (aw * by - ay * bw) + (az * bx - ax * bz)
    spin[2] = (aw * bz - az * bw) + (ax * by - ay * bx)
    sine, cosine = np.sqrt(np.einsum("i...,i...", spin, spin)), np.einsum("i...,i...", start[3:], end[3:])
    angle = 2.0 * np.arctan2(sine, np.abs(cosine))
    axis = spin * np.copysign(1.0 / np.maximum(sine, 1e-300), cosine)
    total = growth = 1.0 + 1j / steps * angle
    for _ in range(steps - 1):
        total = (total + 1.0) * growth
    factor = steps / total
    along = np.einsum("i...,i...", axis, mean) * (1.0 - factor.real)
    linear = factor.real * mean + along * axis + factor.imag * np.cross(axis, mean, axis=0)
    speed = np.sqrt(np.einsum("i...,i...", mean, mean))
    in_reach = (speed < 0.99 * MAX_SPEED) & (angle < 0.5 * min(MAX_SPEED * dt, MAX_TURN * steps))
    return np.concatenate([linear, axis * (angle / dt)]), in_reach & ((speed > 0.0) | (angle > 0.0))
