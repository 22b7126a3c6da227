"""The rule of priority: who goes first, and where the others go meanwhile.

Every traveller has a `Rank`. At a bottleneck, all who go one way have their turn together, and the others
queue outside. Anywhere, a traveller that is held up asks those of a lower rank in its way to make way. Each
of them goes to a *refuge* off the asker's route, and has the asker's rank until it gets there, so it can ask
others in turn. One that has no refuge, as in a dead end, outranks the asker until it is out. So the first in
rank always gets on, if there is room for that at all. This is priority inheritance, as in PIBT (Okumura and
others, 2019).
"""

from __future__ import annotations

import enum
import itertools
import math
from collections.abc import Hashable, Iterable, Sequence
from typing import NamedTuple

from msgspec import Struct

from bulletmovers.core import pose as pm
from bulletmovers.core.pose import Vec
from bulletmovers.core.stored import Count, Number
from bulletmovers.navigation.corridor import Bottleneck, Cell

LEAVING, ENTERING, PASSING, WALKING, QUEUEING, STANDING = range(6)
"""What a traveller is doing, in the order of priority.

The first two are for links, and the third for one that has its turn at a bottleneck.
"""

_PATIENCE = 15.0  # s of waiting for a turn, after which nobody new is let in from the other side
_AROUND = list(itertools.product((-1, 0, 1), repeat=3))
MARGIN = 0.12  # m that a refuge leaves to spare
_STOREY = 0.9  # m


class State(enum.Enum):
    STAND = "stand"
    """It has nowhere to go."""
    FOLLOW = "follow"
    """It follows its corridor: to its goal, to a link, or back to where it stood."""
    QUEUE = "queue"
    """It waits on its corridor: for a link, a door, a turn at a bottleneck, or an obstacle to go."""
    CROSS = "cross"
    """A link tells it what to do."""
    YIELD = "yield"
    """It goes to a refuge, and stays there while others need the way."""


class Rank(Struct, frozen=True, order=True):
    """The lower goes first."""

    doing: Number
    distance: Number
    """How far it is from being through, or from its goal."""
    removes: Count
    """How many stand between it and the one whose rank it has taken on."""

    @staticmethod
    def of(doing: float, distance: float = 0.0) -> Rank:
        """Return a rank that is a traveller's own."""
        return Rank(doing, distance, 0)


class Request(NamedTuple):
    """A traveller's wish to pass a bottleneck."""

    who: Hashable
    bottleneck: Bottleneck
    since: float
    has_turn: bool
    is_inside: bool
    is_waiting: bool
    """Whether it only wants to know, as it waits there for something else. It then keeps nobody out."""


def granted(requests: Iterable[Request], now: float) -> set[Hashable]:
    """Return who has a turn.

    Those who had one keep it. Next are those inside, and then those who came first.
    """
    taken: dict[Cell, set[Vec]] = {}
    result = set()
    for request in sorted(
        requests, key=lambda each: (each.is_waiting, not each.has_turn, not each.is_inside, each.since)
    ):
        if free := (request.has_turn and not request.is_waiting) or not _is_opposed(
            request.bottleneck, taken
        ):
            result.add(request.who)
        if not request.is_waiting and (free or now - request.since > _PATIENCE):
            for cell, heading in request.bottleneck.cells:
                taken.setdefault(cell, set()).add(heading)
    return result


def _is_opposed(bottleneck: Bottleneck, taken: dict[Cell, set[Vec]]) -> bool:
    return any(
        pm.dot(heading, other) < -0.1
        for (x, y, z), heading in bottleneck.cells
        for i, j, k in _AROUND
        for other in taken.get((x + i, y + j, z + k), ())
    )


class Claim(NamedTuple):
    """A route that another traveller needs, from where that is."""

    route: Sequence[Vec]
    reach: float
    """The distance at which the two touch."""

    def nearest(self, point: Vec) -> tuple[float, Vec]:
        """Return how far a point is from the route, and the route's nearest point."""
        best = math.inf, self.route[0]
        for a, b in zip(self.route, self.route[1:] or self.route, strict=False):
            dx, dy, dz = pm.sub(b, a)
            share = min(
                1.0, max(0.0, ((point[0] - a[0]) * dx + (point[1] - a[1]) * dy) / (dx * dx + dy * dy or 1.0))
            )
            on_it = a[0] + share * dx, a[1] + share * dy, a[2] + share * dz
            if abs(on_it[2] - point[2]) < _STOREY and (distance := pm.flat_distance(on_it, point)) < best[0]:
                best = distance, on_it
        return best

    def is_clear(self, point: Vec) -> bool:
        return self.nearest(point)[0] >= self.reach + MARGIN

    def approaches(self, point: Vec, gap: float = 0.0) -> bool:
        """Return whether its traveller has yet to come within `gap` of touching one that is at a point."""
        return self.nearest(point)[0] < min(self.reach + gap, pm.flat_distance(self.route[0], point) - 1e-9)
