"""The rule of priority: who goes first, and where the others go meanwhile.

Every traveller has a `Rank`. At a bottleneck, all who go one way have their turn together, and the others
queue outside. Anywhere, a traveller that is held up asks those of a lower rank in its way to make way. Each
of them goes to a *refuge* off the asker's route, and has the asker's rank until it gets there, so it can ask
others in turn. One that has no refuge, as in a dead end, outranks the asker until it is out. So the first in
rank always gets on, if there is room for that at all. This is priority inheritance, as in PIBT (Okumura and
others, 2019).
"""

from __future__ import annotations

import heapq
import itertools
import math
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import NamedTuple

from bulletmovers.core import pose as pm
from bulletmovers.core.paths import flat_direction
from bulletmovers.core.pose import Vec
from bulletmovers.navigation.corridor import Bottleneck, Cell, middle_if_narrow
from bulletmovers.navmesh.surface import Spot, Surface, look, slide

LEAVING, ENTERING, PASSING, WALKING, QUEUEING, STANDING = range(6)
"""What a traveller is doing, in the order of priority.

The first two are for links, and the third for one that
has its turn at a bottleneck."""

_PATIENCE = 15.0  # s of waiting for a turn, after which nobody new is let in from the other side
_AROUND = list(itertools.product((-1, 0, 1), repeat=3))
_MARGIN = 0.12  # m that a refuge leaves to spare
_STRIDE, _CELL, _MOST_CELLS = 0.2, 0.15, 4000  # of the search for a refuge: m, m, and how far it goes
_WAYS = [(math.cos(n * math.pi / 4), math.sin(n * math.pi / 4)) for n in range(8)]
_SQUEEZE, _TAKEN, _NARROW = 1.0, 1.5, 6.0  # m that it would rather go on than take such a refuge
_STOREY = 0.9  # m


class Rank(NamedTuple):
    """The lower goes first."""

    doing: float
    distance: float = 0.0
    """How far it is from being through, or from its goal."""
    removes: int = 0
    """How many stand between it and the one whose rank it has taken on."""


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
        return self.nearest(point)[0] >= self.reach + _MARGIN

    def approaches(self, point: Vec, gap: float = 0.0) -> bool:
        """Return whether its traveller has yet to come within `gap` of touching one that is at a point."""
        return self.nearest(point)[0] < min(self.reach + gap, math.dist(self.route[0], point) - 0.01)


class Refuges(NamedTuple):
    """The places to which one traveller could go, to make way."""

    surface: Surface
    start: Spot
    radius: float
    others: Sequence[Claim]
    """Where the other travellers stand, or will."""

    def behind(self, claims: Sequence[Claim], askers: Sequence[Claim], may_squeeze: bool) -> Spot | None:
        """Return the nearest refuge from these claims that it can reach without passing the askers.

        With `may_squeeze`, that may be on a route, as long as there is room to get past it.
        """
        keep_off = [
            (each.route[0], min(each.reach + _MARGIN, math.dist(each.route[0], self.start.point)) - 1e-3)
            for each in askers
        ]

        def penalty(spot: Spot) -> float:
            tight = [claim for claim in claims if not claim.is_clear(spot.point)]
            if tight and not (may_squeeze and all(self._leaves_room(spot, claim) for claim in tight)):
                return math.inf
            return _SQUEEZE * bool(tight) + self._crowding(spot)

        return nearest_where(
            self.surface, self.start, penalty, lambda at: all(math.dist(at, a) > r for a, r in keep_off)
        )

    def in_the_open(self, claims: Sequence[Claim]) -> Spot | None:
        """Return a refuge from these claims, wherever that is, and if it can one with room all round."""

        def penalty(spot: Spot) -> float:
            if not all(claim.is_clear(spot.point) for claim in claims):
                return math.inf
            return self._crowding(spot) + _NARROW * (
                middle_if_narrow(self.surface, spot, self.radius) is not None
            )

        return nearest_where(self.surface, self.start, penalty)

    def _crowding(self, spot: Spot) -> float:
        return _TAKEN * any(
            math.dist(other.route[0], spot.point) < other.reach + _MARGIN for other in self.others
        )

    def _leaves_room(self, spot: Spot, claim: Claim) -> bool:
        distance, on_it = claim.nearest(spot.point)
        if distance < 0.4 * claim.reach or on_it in (claim.route[0], claim.route[-1]):
            return False
        x, y, _ = pm.add_scaled(spot.point, flat_direction(spot.point, on_it), claim.reach + _MARGIN)
        return look(self.surface, spot, x, y)[1] is None


def nearest_where(
    surface: Surface, start: Spot, penalty: Callable[[Spot], float], is_passable: Callable[[Vec], bool] = bool
) -> Spot | None:
    """Return the spot for which the walk from `start` and the penalty (m) are least together, if any is finite."""
    queue, seen, least, best = [(0.0, start)], set(), math.inf, None
    while queue and queue[0][0] < least and len(seen) < _MOST_CELLS:
        walked, spot = heapq.heappop(queue)
        x, y, z = spot.point
        if (cell := (round(x / _CELL), round(y / _CELL), round(z))) in seen:
            continue
        seen.add(cell)
        if (cost := walked + penalty(spot)) < least:
            least, best = cost, spot
        for dx, dy in _WAYS:
            step = slide(surface, spot, x + _STRIDE * dx, y + _STRIDE * dy)
            if is_passable(step.point):
                heapq.heappush(queue, (walked + pm.flat_distance(spot.point, step.point), step))
    return best
