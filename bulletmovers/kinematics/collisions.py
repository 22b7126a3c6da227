"""Collisions: which pairs of bodies pass through each other, and which decks agents pass from below."""

from collections.abc import Iterable
from functools import partial
from typing import NamedTuple, TypeAlias

from msgspec import Struct

from bulletmovers.bullet import bodies, constraints
from bulletmovers.bullet.bodies import StoredBody, Token
from bulletmovers.bullet.changes import Change, Changes
from bulletmovers.core.state import Stateful

Pair: TypeAlias = tuple[Token, Token]
"""Two bodies, of which the one with the lower id is first."""


class Passable(NamedTuple):
    """The ids of the bodies that one agent does not collide with."""

    ghosts: frozenset[int] = frozenset()
    """It never stands on these."""
    one_ways: frozenset[int] = frozenset()
    """It lands on these from above."""


NOTHING = Passable()


class _StoredPair(Struct, array_like=True, forbid_unknown_fields=True):
    a: StoredBody
    b: StoredBody

    def __post_init__(self) -> None:
        if self.a.token == self.b.token:
            raise ValueError(f"it has body {self.a.token.body_id} twice")


class _Tables(NamedTuple):
    """The rules, as they are read in a tick."""

    passable: dict[int, Passable]
    queries: list[bodies.Query]
    """For the tokens of the bodies that have a rule."""
    data: list[bytes]
    """The answers, while those bodies are all there."""


class Collisions(Stateful):
    """Switches pairs of bodies in the engine, and remembers what the engine cannot report.

    An agent hovers, and finds its ground with rays. So its collisions with a one-way deck are always off, and
    it alone decides when that deck bears it.
    """

    def __init__(self, client: int, changes: Changes) -> None:
        self._client, self._changes = client, changes
        self._off: set[Pair] = set()
        self._one_ways: set[Token] = set()
        self._agents: set[Token] = set()
        self._welded: set[Pair] = set()
        self.rules: dict[Pair, Change] = {}  # the pairs that are off in the engine, by those four sets
        self._tables: _Tables | None = None  # made when they are needed

    def switch(self, a: Token, b: Token, enabled: bool) -> None:
        (self._off.discard if enabled else self._off.add)(_pair(a, b))
        self._update([_pair(a, b)])
        if enabled and _pair(a, b) not in self.rules:  # a raw call or a collision group may have had them off
            self._changes.make(self._change(_pair(a, b), True))
        for body in (a, b):
            bodies.wake(self._client, body.body_id)

    def set_welded(self, a: Token, b: Token, welded: bool) -> None:
        """Note that two bodies are welded, and so do not collide whatever else is said of them."""
        (self._welded.add if welded else self._welded.discard)(pair := _pair(a, b))
        self._tell_engine(pair)
        if not welded and pair in self.rules:
            self._tables = None  # it has a rule besides

    def set_one_way(self, body: Token, one_way: bool) -> None:
        if one_way != self.is_one_way(body):
            self._one_ways ^= {body}
            self._update(_pair(agent, body) for agent in self._agents)

    def set_agent(self, body: Token, is_agent: bool) -> None:
        (self._agents.add if is_agent else self._agents.discard)(body)
        self._update(_pair(body, deck) for deck in self._one_ways)

    def is_one_way(self, body: Token) -> bool:
        return body in self._one_ways

    @property
    def _stored_no_collisions(self) -> tuple[_StoredPair, ...]:
        """The pairs that `switch` has off, of the bodies that are still there."""
        return tuple(_StoredPair(*map(StoredBody, pair)) for pair in sorted(self._off) if self._stands(pair))

    @_stored_no_collisions.setter
    def _stored_no_collisions(self, pairs: Iterable[_StoredPair]) -> None:
        before, self._off = self._off, {_pair(pair.a.token, pair.b.token) for pair in pairs}
        self._update(before ^ self._off)

    def passable_for(self, body_id: int) -> Passable:
        return self._read().passable.get(body_id, NOTHING)

    def before_step(self) -> None:
        """Drop the rules of removed bodies. The engine would apply them to newcomers with the same ids."""
        _, queries, data = self._read()
        if queries and bodies.answers(queries) != data:
            self._tables = None
            self._read()

    def _update(self, pairs: Iterable[Pair]) -> None:
        """Take in that the rules for these pairs may have changed."""
        self._tables = None
        for pair in sorted(pairs, key=lambda pair: (self._is_off(pair), pair)):  # a newcomer's rule goes last
            self._tell_engine(pair)

    def _read(self) -> _Tables:
        if self._tables is None:
            self._forget_removed()
            ghosts: dict[int, set[int]] = {agent.body_id: set() for agent in self._agents if self._one_ways}
            for a, b in self._off:
                ghosts.setdefault(a.body_id, set()).add(b.body_id)
                ghosts.setdefault(b.body_id, set()).add(a.body_id)
            one_ways = frozenset(deck.body_id for deck in self._one_ways)
            ruled = list({body for pair in self.rules.keys() - self._welded for body in pair})
            self._tables = _Tables(
                {body_id: Passable(frozenset(ids), one_ways - ids) for body_id, ids in ghosts.items()},
                [bodies.query(self._client, body) for body in ruled],
                [body.data for body in ruled],
            )
        return self._tables

    def _forget_removed(self) -> None:
        self._off = set(filter(self._stands, self._off))
        self._agents, self._one_ways = (
            {body for body in group if bodies.alive(self._client, body)}
            for group in (self._agents, self._one_ways)
        )
        self._update([pair for pair in self.rules.keys() - self._welded if not self._is_off(pair)])

    def _is_off(self, pair: Pair) -> bool:
        one_way = any(agent in self._agents and deck in self._one_ways for agent, deck in (pair, pair[::-1]))
        return pair in self._welded or ((one_way or pair in self._off) and self._stands(pair))

    def _tell_engine(self, pair: Pair) -> None:
        if self._is_off(pair):
            if pair not in self.rules:
                self.rules[pair] = self._changes.make(self._change(pair, False))
        elif pair in self.rules:
            self._changes.undo(self.rules.pop(pair))

    def _change(self, pair: Pair, enabled: bool) -> Change:
        ids = pair[0].body_id, pair[1].body_id
        switch = partial(
            constraints.set_collisions, self._client, *ids, constraints.link_pairs(self._client, *ids)
        )
        return Change((*ids, "collisions"), None, partial(switch, enabled), partial(switch, True))

    def _stands(self, pair: Pair) -> bool:
        return bodies.alive(self._client, pair[0]) and bodies.alive(self._client, pair[1])


def _pair(a: Token, b: Token) -> Pair:
    return (a, b) if a < b else (b, a)
