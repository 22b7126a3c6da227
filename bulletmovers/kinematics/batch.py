"""Batch: the fast path, for many decks whose motions are known ahead.

A controller offers the motion that it is playing. The batch samples it ahead, works out the twists of all its
decks for 256 ticks at once, and writes them with no Python code for each deck. The controller gets no ticks
meanwhile, and the deck's row reads its poses from the samples. Whatever touches either hands the deck back to
the plain path in pose_table.py, whose results are the same to within rounding.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from bulletmovers.bullet import bodies
from bulletmovers.core.checks import Array
from bulletmovers.core.pose import Pose
from bulletmovers.core.state import State, Stateful
from bulletmovers.kinematics.deck import Deck
from bulletmovers.kinematics.twist import MAX_SPEED, MAX_TURN
from bulletmovers.motion.primitives import Motion

FEWEST = 4  # decks; for fewer it saves nothing
_BLOCK = 256  # ticks whose twists are worked out together
_AHEAD = 4 * _BLOCK  # ticks that are sampled at once
_SHORTEST = 32  # ticks of a motion that repay the cost of joining
_TIME_OUT = _BLOCK  # ticks that a deck stays out after new orders, as more may follow
_AT_ONCE = 16  # decks whose twists are worked out together, and fit in the processor's cache
_COUNTS = np.arange(1.0, _AHEAD + 1)
_EARLY = 1e-7  # s before its limit at which a motion is handed back
_PAST = 3  # a track's first columns are a deck's earlier, previous and current poses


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
    """The batch's count of ticks when the column `_PAST - 1` was the current pose."""
    ticks_before: int
    """The deck's `batched_ticks` then."""
    joined: int
    """The batch's count of ticks when it took the deck on."""

    def pose(self, ago: int) -> Pose:
        x, y, z, a, b, c, d = self.poses[:, self.batch.ticks - self.first_tick + _PAST - 1 - ago].tolist()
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
        "_barred", "_block", "_client", "_decks", "_given", "_ids", "_leaving", "_offers", "_queries",
        "_tick", "_tokens", "in_tick", "ticks",
    )  # fmt: skip

    def __init__(self, client: int) -> None:
        self._client = client
        self.ticks = 0
        """How many it has written."""
        self.in_tick = False
        """Whether a tick with enough moving decks has begun, and is not yet written."""
        self._tick = 0.0, 0  # its length, and its engine steps
        self._offers: dict[Deck, tuple[Offer, int]] = {}  # with the revision of the deck
        self._barred: dict[Deck, int] = {}  # until a count of ticks
        self._leaving: dict[int, tuple[tuple[Deck, Offer], ...]] = {}  # after each count of ticks
        self._block: Array = np.empty((_BLOCK, 0, 0))  # for each tick and each deck: a pose and a twist
        self._given = [False] * 13  # which of their numbers it holds; the others have been 0 for every deck
        self._decks: list[Deck] = []
        self._ids: list[int] = []  # these three lists, and the block, are in the order of the decks
        self._queries: list[bodies.Query] = []
        self._tokens: list[bytes] = []

    def decks(self) -> list[Deck]:
        return list(self._decks)

    def begin_tick(self, dt: float, steps: int, others: int) -> Sequence[Deck]:
        """With `others` on the plain path. Returns the decks that must leave, as the tick has changed."""
        self.in_tick = others >= FEWEST or bool(self._decks)
        if self._tick == (dt, steps):
            return ()
        self._tick = dt, steps
        return self.decks()

    def wants(self, deck: Deck, seconds: float) -> bool:
        """While it is `in_tick`: whether it would take this deck for that long."""
        if seconds < _SHORTEST * self._tick[0] or self._barred.get(deck, 0) > self.ticks:
            return False
        return deck.belt is None and deck.joints is None and deck.inertial is None

    def offer(self, deck: Deck, offer: Offer) -> None:
        """Just after the motion's pose was commanded."""
        self._offers[deck] = offer, deck.revision

    def withdraw(self, deck: Deck) -> None:
        """Take a deck out, or its offer. Its row is then up to date."""
        self._offers.pop(deck, None)
        if deck.track is not None:
            self._barred[deck] = self.ticks + _TIME_OUT
            self._release(deck)

    def _release(self, deck: Deck) -> None:
        poses, ticks = (deck.earlier, deck.previous, deck.current, deck.target), deck.batched_ticks
        deck.track.offer.player.unpark()
        deck.__class__ = Deck
        deck.earlier, deck.previous, deck.current, deck.target = poses
        deck.batched_ticks, deck.track = ticks, None
        index = self._ids.index(deck.id)  # the last takes its place
        to_come = self._writable_block()[self.ticks % _BLOCK :]
        to_come[:, index] = to_come[:, len(self._decks) - 1]
        lists: tuple[list[Any], ...] = self._decks, self._ids, self._queries, self._tokens
        for values in lists:
            values[index] = values[-1]
            values.pop()

    def removed(self) -> list[Deck]:
        """Those that are no longer in the engine."""
        if not self._decks or bodies.answers(self._queries) == self._tokens:
            return []
        return [deck for deck in self._decks if not bodies.alive(self._client, deck.token)]

    def write(self) -> None:
        if self._decks:
            rows = self._block[self.ticks % _BLOCK, : len(self._ids)]
            bodies.place_many_moving(self._client, self._ids, rows, self._given)
        self.ticks, self.in_tick = self.ticks + 1, False

    def gather(self) -> list[Deck]:
        """After all decks are written: take on those that were offered, and return them."""
        first, renew = len(self._decks), self.ticks % _BLOCK == 0
        if not (self._offers or renew):
            return []
        while self._offers:
            deck, (offer, revision) = self._offers.popitem()
            if deck.revision == revision:
                self._admit(deck, offer)
        if renew:
            self._barred = {deck: tick for deck, tick in self._barred.items() if tick > self.ticks}
        self._fill(0 if renew else first)
        return self._decks[first:]

    def dismiss(self) -> list[Deck]:
        """Hand back those that it can take no further: their motions end, rest, or are too fast."""
        if self.ticks not in self._leaving:
            return []
        due = [
            deck for deck, offer in self._leaving.pop(self.ticks) if deck.track and deck.track.offer is offer
        ]
        for deck in due:
            if self.ticks - deck.track.joined < _SHORTEST // 2:
                self._barred[deck] = self.ticks + _TIME_OUT
            self._release(deck)
        return due

    def _admit(self, deck: Deck, offer: Offer) -> None:
        if (
            not deck.at_rest
            and deck.target == deck.current
            and deck.since_jump > 1
            and deck.earlier_dt == deck.dt
        ):
            past = [(*position, *turn) for position, turn in (deck.earlier, deck.previous, deck.current)]
            deck.track = self._track(offer, np.array(past).T, deck.batched_ticks, self.ticks)
            deck.__class__ = _BatchedDeck
            offer.player.park()
            self._decks.append(deck)
            self._ids.append(deck.id)
            self._queries.append(bodies.query(self._client, deck.token))
            self._tokens.append(deck.token.data)

    def _track(self, offer: Offer, past: Array, ticks_before: int, joined: int) -> Track:
        """Past its last tick the pose repeats, and as the deck then rests, it leaves."""
        dt = self._tick[0]
        count = int(min(_AHEAD, max(0.0, offer.until - _EARLY - offer.time) / dt))
        poses, end = np.empty((7, _PAST + min(_AHEAD, count + _BLOCK))), _PAST + count
        poses[:, :_PAST], poses[:, _PAST:end] = past, offer.motion.sample(offer.time + dt * _COUNTS[:count])
        poses[:, end:] = poses[:, end - 1 : end]
        return Track(self, offer, poses, self.ticks, ticks_before, joined)

    def _next_poses(self, deck: Deck, ticks: int) -> Array:
        """The current pose, and those of the coming ticks."""
        track = deck.track
        played = self.ticks - track.first_tick
        if played + ticks > _AHEAD:
            offer = track.offer._replace(time=track.offer.time + played * self._tick[0])
            deck.track = track = self._track(
                offer, track.poses[:, played : played + _PAST], deck.batched_ticks, track.joined
            )
            played = 0
        poses: Array = track.poses[:, played + _PAST - 1 : played + _PAST + ticks]
        return poses

    def _fill(self, first: int) -> None:
        """The rest of the block, for the decks from this index on."""
        decks, ticks = self._decks[first:], _BLOCK - self.ticks % _BLOCK
        if len(self._decks) > self._block.shape[1]:
            self._block = np.pad(self._block[:, :first], ((0, 0), (0, len(decks) + first // 8), (0, 0)))
        for start in range(0, len(decks), _AT_ONCE):
            some = decks[start : start + _AT_ONCE]
            # Their poses lie end to end, which is quickest. What spans two decks is never used.
            table = np.zeros((13, len(some) * (ticks + 1)))
            np.concatenate([self._next_poses(deck, ticks) for deck in some], axis=1, out=table[:7])
            writable = np.append(
                _fill_twists(table[:7, :-1], table[:7, 1:], table[7:, :-1], *self._tick), False
            )
            writable[ticks :: ticks + 1] = False
            self._store(first + start, table.reshape(13, -1, ticks + 1)[:, :, :-1])
            for deck, good in zip(some, writable.reshape(-1, ticks + 1).argmin(axis=1).tolist(), strict=True):
                if good < ticks:
                    end = self.ticks + good
                    self._leaving[end] = (*self._leaving.get(end, ()), (deck, deck.track.offer))

    def _store(self, first: int, table: Array) -> None:
        """`table` is by number, deck and tick. Zeros stay out, as making floats is much of a write's cost."""
        for number in range(13):
            if not self._given[number] and table[number].any():
                self._block = np.insert(self._block, sum(self._given[:number]), 0.0, axis=2)
                self._given[number] = True
        _, decks, ticks = table.shape
        self._writable_block()[-ticks:, first : first + decks] = table[self._given].T

    def _writable_block(self) -> Array:
        """A snapshot shares the block until it changes."""
        if not self._block.flags.writeable:
            self._block = self._block.copy()
        return self._block

    def save(self) -> State:
        self._block.flags.writeable = False
        return super().save()

    def load(self, state: State) -> None:
        """After the rows."""
        super().load(state)
        for deck in self._decks:
            deck.__class__ = _BatchedDeck


def _fill_twists(start: Array, end: Array, twists: Array, dt: float, steps: int) -> np.ndarray:
    """`twist_between` for columns of poses. Returns where that holds: not at rest, and not too fast."""
    linear, angular = twists[:3], twists[3:]
    np.subtract(end[:3], start[:3], out=linear)
    linear *= 1.0 / dt
    speed_squared = _dot(linear, linear)
    if steps == 1 and not (start[3:5].any() or end[3:5, -1].any()):
        angle = _turn_about_z(start, end, linear, angular, dt)
    else:
        angle = _turn(start, end, linear, angular, dt, steps)
    in_reach = (speed_squared < (0.99 * MAX_SPEED) ** 2) & (
        angle < 0.5 * min(MAX_SPEED * dt, MAX_TURN * steps)
    )
    return np.asarray(in_reach & (speed_squared + angle > 0.0))


def _turn(start: Array, end: Array, linear: Array, angular: Array, dt: float, steps: int) -> Array:
    """Fills in `angular`, compensates `linear` for it, and returns the angles."""
    sines = start[6] * end[3:6] - end[6] * start[3:6] + _cross(start[3:6], end[3:6])
    sine, cosine = np.sqrt(_dot(sines, sines)), _dot(start[3:], end[3:])
    angle = 2.0 * np.arctan2(sine, np.abs(cosine))
    axis = sines * np.copysign(1.0 / np.maximum(sine, 1e-300), cosine)
    total = growth = 1.0 + 1j / steps * angle
    for _ in range(steps - 1):
        total = (total + 1.0) * growth
    size = steps / (total.real**2 + total.imag**2)
    kept, turned = size * total.real, size * total.imag
    linear[:] = kept * linear + _dot(axis, linear) * (1.0 - kept) * axis - turned * _cross(axis, linear)
    angular[:] = axis * (angle / dt)
    return np.asarray(angle)


def _turn_about_z(start: Array, end: Array, linear: Array, angular: Array, dt: float) -> Array:
    """The same for level decks and one step, at a third of the cost."""
    sine, cosine = start[6] * end[5] - start[5] * end[6], start[6] * end[6] + start[5] * end[5]
    with np.errstate(divide="ignore"):
        angle = 2.0 * np.arctan(sine / cosine)
    np.multiply(angle, 1.0 / dt, out=angular[2])
    kept = 1.0 / (1.0 + angle * angle)
    x, y = kept * linear[0], kept * linear[1]
    np.add(x, angle * y, out=linear[0])
    np.subtract(y, angle * x, out=linear[1])
    return np.asarray(np.abs(angle))


def _dot(a: Array, b: Array) -> Array:
    return np.asarray(np.einsum("ij,ij->j", a, b))


def _cross(a: Array, b: Array) -> Array:
    return np.array([a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]])
