"""Batch: the fast way to write many decks whose motions are known ahead.

A mover offers the motion that it is playing, and stands by. The batch samples that motion ahead, works out
the twists of all its decks for 256 ticks at once, and writes them without running any Python code for each
deck. Meanwhile the deck's row reads its pivots from the samples. Anything that touches the mover or the deck
hands both back to the plain path in pose_table.py, whose results are the same to within rounding.
"""

from __future__ import annotations

from typing import Any, NamedTuple, Protocol

import numpy as np

from bulletmovers.bullet import bodies
from bulletmovers.core.checks import Array
from bulletmovers.core.pose import Pose
from bulletmovers.core.state import State, Stateful
from bulletmovers.kinematics.deck import Deck
from bulletmovers.kinematics.motion import Motion
from bulletmovers.kinematics.twists import MAX_SPEED, MAX_TURN

_BLOCK = 256  # ticks whose twists are worked out together
_AHEAD = 4 * _BLOCK  # ticks that are sampled at once
_SHORTEST = 32  # ticks of a motion that repay the cost of joining
_TIME_OUT = _BLOCK  # ticks that a deck stays out after new orders, as more may follow
_AT_ONCE = 16  # decks whose twists are worked out together, and fit in the processor's cache
_COUNTS = np.arange(1.0, _AHEAD + 1)
_EARLY = 1e-7  # s before its end at which a motion is handed back
_PAST = 3  # a track's first columns are a deck's earlier, previous and current pivots


class Player(Protocol):
    """The mover whose motion is offered to the batch."""

    def stand_by(self) -> bool:
        """Get no more ticks until `take_over`. Returns False, and does nothing, if it needs them all."""

    def take_over(self, seconds: float) -> None:
        """Get ticks again. The batch has played this much more of the motion."""

    def has_had_turn(self) -> bool:
        """Return whether it would have commanded its pose for this tick by now."""


class _Offer(NamedTuple):
    player: Player
    motion: Motion
    time: float
    """The motion's time at the end of the tick in which it was offered."""
    until: float
    """The motion's time from which the player has something to decide."""


class _Track(NamedTuple):
    """A stretch of a batched deck's poses. It serves as the deck's Pivots."""

    batch: Batch
    offer: _Offer
    joined: int
    """The batch's count of ticks when it took the deck on."""
    began: int
    """The batch's count of ticks when the column `_PAST - 1` was the current pivot."""
    poses: Array

    @property
    def target(self) -> Pose:
        return self._pose(self.commanded())

    @property
    def current(self) -> Pose:
        return self._pose(0)

    @property
    def previous(self) -> Pose:
        return self._pose(-1)

    @property
    def earlier(self) -> Pose:
        return self._pose(-2)

    def commanded(self) -> int:
        """Return 1 if the deck's target is a tick ahead of its current pivot, and else 0."""
        return int(self.batch.in_tick and self.offer.player.has_had_turn())

    def _pose(self, ticks_ahead: int) -> Pose:
        x, y, z, a, b, c, d = self.poses[:, self.batch.ticks - self.began + _PAST - 1 + ticks_ahead].tolist()
        return (x, y, z), (a, b, c, d)


class Batch(Stateful):
    """The decks that are written together. Only the PoseTable uses it."""

    def __init__(self, client: int) -> None:
        self._client = client
        self.ticks = 0
        """How many ticks it has written."""
        self.in_tick = False
        """Whether a tick with moving decks has begun, and is not yet written."""
        self._dt, self._steps = 0.0, 0  # the length of a tick, and the engine's steps in it
        self._offers: dict[Deck, _Offer] = {}
        self._tracks: dict[Deck, _Track] = {}
        self._barred: dict[Deck, int] = {}  # until a count of ticks
        self._leaving: dict[int, tuple[tuple[Deck, _Offer], ...]] = {}  # after each count of ticks
        self._block: Array = np.empty((_BLOCK, 0, 0))  # for each tick and each deck: a pose and a twist
        self._given = [False] * 13  # which of their numbers it holds; the others have been 0 for every deck
        self._alone: tuple[list[float], ...] = ()  # a lone deck's part of it, once that is needed
        self._decks: list[Deck] = []
        self._ids: list[int] = []  # these three lists, and the block, are in the order of the decks
        self._queries: list[bodies.Query] = []
        self._tokens: list[bytes] = []

    def decks(self) -> list[Deck]:
        return list(self._decks)

    def has(self, deck: Deck) -> bool:
        return deck in self._tracks

    def seconds_played(self, deck: Deck) -> float:
        """Return how much of a deck's motion it has played since the offer."""
        track = self._tracks.get(deck)
        return 0.0 if track is None else (self.ticks - track.joined + track.commanded()) * self._dt

    def begin_tick(self, dt: float, steps: int, others: int) -> list[Deck]:
        """Begin a tick in which `others` decks move on the plain path.

        Returns the decks that it hands back.
        """
        self.in_tick = bool(others or self._decks)
        if dt == self._dt and steps == self._steps:
            return []
        leaving = [deck for deck in self.decks() if self.withdraw(deck)]  # their twists are for the old tick
        self._dt, self._steps = dt, steps
        return leaving

    def offer(self, deck: Deck, player: Player, motion: Motion, time: float, until: float) -> None:
        """Consider playing the motion on, whose pose at `time` has just been commanded. Call it `in_tick`."""
        if until - time < _SHORTEST * self._dt or self._barred.get(deck, 0) > self.ticks:
            return
        if (
            deck.belt is None
            and deck.joints is None
            and deck.inertial is None
            and not (deck.mount or deck.mounted)
        ):
            self.withdraw(deck)
            if player.stand_by():
                self._offers[deck] = _Offer(player, motion, time, until)

    def withdraw(self, deck: Deck) -> bool:
        """Hand back a deck or its offer. Returns whether the deck was in the batch."""
        if deck in self._offers:
            self._offers.pop(deck).player.take_over(0.0)
        if deck not in self._tracks:
            return False
        self._barred[deck] = self.ticks + _TIME_OUT
        self._release(deck)
        return True

    def has_all_bodies(self) -> bool:
        """Return whether all its decks are still in the engine."""
        if len(self._decks) > 1:
            return bodies.answers(self._queries) == self._tokens
        return not self._decks or bodies.alive(self._client, self._decks[0].token)

    def withdraw_removed(self) -> list[Deck]:
        """Hand back the decks that are no longer in the engine, and return them."""
        return [
            deck
            for deck in self.decks()
            if not bodies.alive(self._client, deck.token) and self.withdraw(deck)
        ]

    def write(self) -> tuple[list[Deck], list[Deck]] | None:
        """Write its decks, after all others.

        Returns those that it then takes on, and those that it hands back. None if nothing was due.
        """
        if len(self._ids) == 1:  # the usual case, in which numpy would take longer than the writes
            x, y, z, a, b, c, d, u, v, w, i, j, k = (self._alone or self._unpack())[self.ticks % _BLOCK]
            bodies.place_moving(self._client, self._ids[0], ((x, y, z), (a, b, c, d)), ((u, v, w), (i, j, k)))
        elif self._ids:
            rows = self._block[self.ticks % _BLOCK, : len(self._ids)]
            bodies.place_many_moving(self._client, self._ids, rows, self._given)
        self.ticks, self.in_tick = self.ticks + 1, False
        if self._offers or self.ticks % _BLOCK == 0 or self.ticks in self._leaving:
            return self._take_offers(), self._dismiss()
        return None

    def _unpack(self) -> tuple[list[float], ...]:
        rows = np.zeros((_BLOCK, len(self._given)))
        rows[:, self._given] = self._block[:, 0]
        self._alone = tuple(rows.tolist())
        return self._alone

    def _take_offers(self) -> list[Deck]:
        first, renew = len(self._decks), self.ticks % _BLOCK == 0
        while self._offers:
            deck, offer = self._offers.popitem()
            steady = not deck.at_rest and deck.since_jump > 1 and deck.earlier_dt == deck.dt
            if steady and not deck.disturbed and deck.pivots.target == deck.pivots.current:
                self._admit(deck, offer)
            else:
                offer.player.take_over(0.0)
        if renew:
            self._barred = {deck: tick for deck, tick in self._barred.items() if tick > self.ticks}
        self._fill(0 if renew else first)
        return self._decks[first:]

    def _dismiss(self) -> list[Deck]:
        """Hand back the decks whose motions end, rest or are too fast for it, and return them."""
        due = []
        for deck, offer in self._leaving.pop(self.ticks, ()):
            if deck in self._tracks and self._tracks[deck].offer is offer:
                if self.ticks - self._tracks[deck].joined < _SHORTEST // 2:
                    self._barred[deck] = self.ticks + _TIME_OUT
                self._release(deck)
                due.append(deck)
        return due

    def _admit(self, deck: Deck, offer: _Offer) -> None:
        pivots = deck.pivots
        past = [(*position, *turn) for position, turn in (pivots.earlier, pivots.previous, pivots.current)]
        self._sample(deck, offer, self.ticks, np.array(past).T)
        self._decks.append(deck)
        self._ids.append(deck.id)
        self._queries.append(bodies.query(self._client, deck.token))
        self._tokens.append(deck.token.data)

    def _release(self, deck: Deck) -> None:
        seconds, track, stored = self.seconds_played(deck), self._tracks.pop(deck), deck.stored
        stored.earlier, stored.previous = track.earlier, track.previous
        stored.current, stored.target = track.current, track.target
        deck.pivots = stored
        track.offer.player.take_over(seconds)
        index = self._ids.index(deck.id)  # the last deck takes its place
        to_come = self._writable_block()[self.ticks % _BLOCK :]
        to_come[:, index] = to_come[:, len(self._decks) - 1]
        lists: tuple[list[Any], ...] = self._decks, self._ids, self._queries, self._tokens
        for values in lists:
            values[index] = values[-1]
            values.pop()

    def _sample(self, deck: Deck, offer: _Offer, joined: int, past: Array) -> None:
        """Give a deck a new track. After the motion's last tick the pose repeats, and so the deck leaves."""
        time = offer.time + (self.ticks - joined) * self._dt
        count = int(min(_AHEAD, max(0.0, offer.until - _EARLY - time) / self._dt))
        poses, end = np.empty((7, _PAST + min(_AHEAD, count + _BLOCK))), _PAST + count
        poses[:, :_PAST], poses[:, _PAST:end] = past, offer.motion._sample(time + self._dt * _COUNTS[:count])
        poses[:, end:] = poses[:, end - 1 : end]
        deck.pivots = self._tracks[deck] = _Track(self, offer, joined, self.ticks, poses)

    def _next_poses(self, deck: Deck, ticks: int) -> Array:
        """Return a deck's current pose, and those of the coming ticks."""
        track = self._tracks[deck]
        played = self.ticks - track.began
        if played + ticks > _AHEAD:
            self._sample(deck, track.offer, track.joined, track.poses[:, played : played + _PAST])
            track, played = self._tracks[deck], 0
        poses: Array = track.poses[:, played + _PAST - 1 : played + _PAST + ticks]
        return poses

    def _fill(self, first: int) -> None:
        """Work out the rest of the block, for the decks from this index on."""
        decks, ticks = self._decks[first:], _BLOCK - self.ticks % _BLOCK
        if len(self._decks) > self._block.shape[1]:
            self._block = np.pad(self._block[:, :first], ((0, 0), (0, len(decks) + first // 8), (0, 0)))
        for start in range(0, len(decks), _AT_ONCE):
            some = decks[start : start + _AT_ONCE]
            # Their poses lie end to end, which is quickest. A twist that spans two decks is never used.
            table = np.zeros((13, len(some) * (ticks + 1)))
            np.concatenate([self._next_poses(deck, ticks) for deck in some], axis=1, out=table[:7])
            writable = _fill_twists(table[:7, :-1], table[:7, 1:], table[7:, :-1], self._dt, self._steps)
            writable = np.append(writable, False)
            writable[ticks :: ticks + 1] = False
            self._store(first + start, table.reshape(13, -1, ticks + 1)[:, :, :-1])
            for deck, good in zip(some, writable.reshape(-1, ticks + 1).argmin(axis=1).tolist(), strict=True):
                if good < ticks:
                    end = self.ticks + good
                    self._leaving[end] = (*self._leaving.get(end, ()), (deck, self._tracks[deck].offer))

    def _store(self, first: int, table: Array) -> None:
        """Put a table, by number, deck and tick, into the block.

        A number that is 0 for every deck stays out, because making Python's floats is much of a write's cost.
        """
        for number in range(13):
            if not self._given[number] and table[number].any():
                self._block = np.insert(self._block, sum(self._given[:number]), 0.0, axis=2)
                self._given[number] = True
        _, decks, ticks = table.shape
        self._writable_block()[-ticks:, first : first + decks] = table[self._given].T

    def _writable_block(self) -> Array:
        """Return the block for changing. It is copied first if a snapshot shares it."""
        self._alone = ()
        if not self._block.flags.writeable:
            self._block = self._block.copy()
        return self._block

    def _save(self) -> State:
        self._block.flags.writeable = False
        return super()._save()


def _fill_twists(start: Array, end: Array, twists: Array, dt: float, steps: int) -> np.ndarray:
    """Do what `twist_between` does, for columns of poses, and put the results into `twists`.

    Returns which of the columns the batch can write: those that are neither at rest nor too fast.
    """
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
    """Fill in `angular`, compensate `linear` for it, and return the angles of the turns."""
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
    """Do what `_turn` does for level decks and one step, at a third of the cost."""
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
