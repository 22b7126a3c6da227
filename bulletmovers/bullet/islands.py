"""Ties: constraints of no force, which keep the order of the solver's rows the same in every replay.

The solver takes its rows island by island. An island's number depends on the order in which the broadphase
found its pairs, and no restore resets that. The order of the islands would not matter, but for two things:

- All motors, limits and constraints are sorted by island, with a sort that is not stable. So a new number for
  one robot reorders the motors of another.
- A contact between two parts that cannot move, such as a scripted link and a wall, has a residual of NaN,
  which wipes out those of the rows before it. So the rows after it decide when the solver stops.

Bodies that are tied are one island, within which the order is fixed.
"""

import itertools
from collections.abc import Callable
from typing import NamedTuple

from bulletmovers.bullet import bodies, constraints, joints
from bulletmovers.bullet.bodies import BASE, Token


class _End(NamedTuple):
    body: Token
    link: int
    """One that is not static."""


_Pair = tuple[_End, _End]


class Ties:
    """There are none before the first `tie`, and none in a world that needs none.

    The engine crashes on the constraint of a maximal-coordinate body that was removed. So such a body is
    tied only from `before_step` to `after_step`.
    """

    def __init__(self, client: int) -> None:
        self._client = client
        self._known: list[int] | None = None  # the ids of all constraints, when the ties were made
        self._lasting: dict[int, _Pair] = {}  # by constraint id
        self._brief: dict[int, _Pair] = {}
        self._maximal: list[_Pair] = []  # those that get the brief ones

    def tie(self) -> None:
        """Anew, so that they come last among the engine's constraints."""
        self.untie()
        ends = _ends_to_tie(self._client)
        chain = [end for end in ends if not bodies.is_maximal(self._client, end.body.body_id)]
        self._lasting = self._create(constraints.create_idle_gear, list(itertools.pairwise(chain)))
        self._maximal = list(itertools.product(chain[:1], sorted(set(ends) - set(chain))))
        self._known = constraints.all_ids(self._client)

    def untie(self) -> None:
        self._remove(self._lasting)
        self._known, self._lasting, self._maximal = None, {}, []

    def before_step(self) -> None:
        """Tie anew if a constraint has come or gone, be it a weld's or the user's."""
        if self._known is None:
            return
        if self._known != constraints.all_ids(self._client) or not all(map(self._stands, self._maximal)):
            self.tie()
        self._brief = self._create(constraints.create_idle_pin, self._maximal)

    def after_step(self) -> None:
        if self._brief:
            self._remove(self._brief)
            self._brief = {}

    def _create(self, create: Callable[..., int], pairs: list[_Pair]) -> dict[int, _Pair]:
        return {
            create(self._client, (a.body.body_id, a.link), (b.body.body_id, b.link)): (a, b) for a, b in pairs
        }

    def _remove(self, ties: dict[int, _Pair]) -> None:
        """A tie goes with its parent. After a `resetSimulation`, its id may be someone else's."""
        present = set(constraints.all_ids(self._client))
        for constraint, (parent, _) in ties.items():
            if constraint in present and bodies.alive(self._client, parent.body):
                constraints.remove(self._client, constraint)

    def _stands(self, pair: _Pair) -> bool:
        return all(bodies.alive(self._client, end.body) for end in pair)


def _ends_to_tie(client: int) -> list[_End]:
    """One for each body with motors or a constraint. All of them, if a fixed base has joints."""
    ids = [body_id for body_id in bodies.all_ids(client) if not bodies.is_soft(client, body_id)]
    free = {body_id for body_id in ids if bodies.mass(client, body_id).kg}
    links = {body_id: link for body_id in ids if (link := joints.first_movable(client, body_id)) is not None}
    if links.keys() <= free:
        pairs = (constraints.bodies_of(client, constraint) for constraint in constraints.all_ids(client))
        free &= {parent if parent in free else child for parent, child in pairs}
    links = dict.fromkeys(free, BASE) | links
    return [_End(bodies.token(client, body_id), link) for body_id, link in sorted(links.items())]
