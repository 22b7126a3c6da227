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
from typing import TypeAlias

from bulletmovers.bullet import bodies, constraints, joints
from bulletmovers.bullet.bodies import BASE, Token

_End: TypeAlias = tuple[Token, int]
"""A body, and a link of it that is not static."""


class Ties:
    """There are none before the first `tie`, and none in a world that needs none."""

    def __init__(self, client: int) -> None:
        self._client = client
        self._made: dict[int, tuple[_End, _End]] = {}  # by constraint id
        self._known: list[int] | None = None  # the ids of all constraints, when the ties were made

    def tie(self) -> None:
        """Anew, so that they come last among the engine's constraints."""
        self.untie()
        for pair in itertools.pairwise(_ends_to_tie(self._client)):
            (a, link_a), (b, link_b) = pair
            self._made[constraints.create_idle(self._client, (a.body_id, link_a), (b.body_id, link_b))] = pair
        self._known = constraints.all_ids(self._client)

    def untie(self) -> None:
        present = set(constraints.all_ids(self._client))
        for constraint, ends in self._made.items():
            # After a resetSimulation, the id may be someone else's.
            if constraint in present and all(bodies.alive(self._client, body) for body, _ in ends):
                constraints.remove(self._client, constraint)
        self._made, self._known = {}, None

    def follow(self) -> None:
        """Tie anew if a constraint has come or gone, be it a weld's or the user's."""
        if self._known is not None and self._known != constraints.all_ids(self._client):
            self.tie()


def _ends_to_tie(client: int) -> list[_End]:
    """One for each body with motors or a constraint, or for every free body if a row may be NaN."""
    ids = [body_id for body_id in bodies.all_ids(client) if not bodies.is_maximal(client, body_id)]
    free = {body_id for body_id in ids if bodies.mass(client, body_id).kg}
    links = {body_id: link for body_id in ids if (link := joints.first_movable(client, body_id)) is not None}
    if links.keys() <= free:
        pairs = (constraints.bodies_of(client, constraint) for constraint in constraints.all_ids(client))
        free &= {parent if parent in free or parent in links else child for parent, child in pairs}
    links = dict.fromkeys(free, BASE) | links
    return [(bodies.token(client, body_id), link) for body_id, link in sorted(links.items())]
