"""Making way: finding a refuge, knowing when it is needed no more, and finding the way back.

priority.py states the rule that this serves. Nothing here changes a traveller.
"""

from __future__ import annotations

import heapq
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from bulletmovers.core import pose as pm
from bulletmovers.core.paths import flat_direction
from bulletmovers.core.pose import Vec
from bulletmovers.navigation.corridor import Path, middle_if_narrow
from bulletmovers.navigation.links import Round, Traveller
from bulletmovers.navigation.priority import MARGIN, Claim, Rank, State
from bulletmovers.navmesh.surface import Spot, Surface, look, nearest_spot, slide

LANE = 0.5  # m in front of a traveller, within which another is in its way
_STRIDE, _CELL, _MOST_CELLS = 0.2, 0.15, 4000  # of the search for a refuge: m, m, and how far it goes
_WAYS = [(math.cos(n * math.pi / 4), math.sin(n * math.pi / 4)) for n in range(8)]
_SQUEEZE, _TAKEN, _NARROW = 1.0, 1.5, 6.0  # m that it would rather go on than take such a refuge
_NEARBY = 15.0  # m within which others' places are avoided


class Yielding(NamedTuple):
    """For whom a traveller makes way."""

    askers: tuple[Traveller, ...]
    rank: Rank
    origin: Vec
    """Where it was when it was asked."""
    is_trapped: bool
    """Whether it has to pass its askers, who then make way for it."""

    def is_needed(self, me: Traveller) -> bool:
        """Return whether any asker has yet to pass this traveller, or the place where it was asked."""
        for asker, claim in zip(self.askers, claims_on(me, self.askers), strict=True):
            if not asker.body.exists() or (asker.state is State.STAND and asker.trip is None):
                continue
            if asker.far_end is not None or (self.is_trapped and asker.state in (State.YIELD, State.STAND)):
                return True
            waits = asker.state is State.QUEUE and not (self.is_trapped or asker.corridor.doorways(3 * LANE))
            if not waits and (claim.approaches(self.origin) or claim.approaches(me.body.position, LANE)):
                return True
        return False


def claims_on(me: Traveller, askers: Sequence[Traveller]) -> list[Claim]:
    return [Claim(asker.route(), asker.body.radius + me.body.radius) for asker in askers]


def refuge_from(me: Traveller, asker: Traveller, round: Round) -> tuple[Yielding, Path] | None:
    """Return how a traveller makes way for another, and for those whom that one makes way for, if it can."""
    floor, body, rank = me.chart.open, me.body, replace(asker.rank, removes=asker.rank.removes + 1)
    askers = (asker, *(each for each in asker.askers() if each is not me and not asker.is_trapped()))
    all_askers = tuple(dict.fromkeys((*askers, *me.askers())))
    near = [
        each for each in round.everyone if each is not me and math.dist(each.place, body.position) < _NEARBY
    ]
    touching = (
        each for each in near if math.dist(each.place, body.position) < each.body.radius + body.radius + LANE
    )
    in_front = [*all_askers, *(each for each in touching if each.rank <= rank)]  # whom it could not ask aside
    places = [
        Claim(each.route()[-1:] if each.askers() else [each.place], each.body.radius + body.radius)
        for each in near
    ]
    refuges = Refuges(floor.surface, nearest_spot(floor.surface, body.position), body.radius, places)
    for those in dict.fromkeys((all_askers, askers)):
        if refuge := refuges.behind(claims_on(me, those), claims_on(me, in_front), asker not in me.askers()):
            yielding = Yielding(those, rank, body.position, False)
            break
    else:
        if asker.is_trapped() and me in asker.askers():
            return None
        refuge = refuges.in_the_open(claims_on(me, askers))
        yielding = Yielding(
            askers, Rank.of(min(each.rank.doing for each in in_front) - 0.25), body.position, True
        )
    path = None if refuge is None else floor.path(refuges.start, refuge, body.radius)
    return None if path is None else (yielding, path)


def way_back(me: Traveller, home: Vec, round: Round) -> Path | None:
    """Return a traveller's path back to where it stood, if it can go there without displacing anyone."""
    floor, body = me.chart.open, me.body
    if (
        path := floor.path(nearest_spot(floor.surface, body.position), floor.spot_at(home), body.radius)
    ) is None:
        return None
    points = [corner.point for corner in path.corners]
    for other in (each for each in round.everyone if each is not me):
        reach = body.radius + other.body.radius
        distance, on_it = Claim(points, reach).nearest(other.place)
        if Claim(other.route(), reach).nearest(home)[0] < reach + 0.03:
            return None
        if distance < reach and middle_if_narrow(
            floor.surface, nearest_spot(floor.surface, on_it), body.radius
        ):
            return None
    return path


class Refuges(NamedTuple):
    """The places to which one traveller could go, to make way."""

    surface: Surface
    start: Spot
    radius: float
    others: Sequence[Claim]
    """Where the other travellers stand, or will."""

    def behind(self, claims: Sequence[Claim], in_front: Sequence[Claim], may_squeeze: bool) -> Spot | None:
        """Return the nearest refuge from these claims that it can reach without passing those in front.

        With `may_squeeze`, that may be on a route, as long as there is room to get past it.
        """
        start = self.start.point
        circles = [
            (route[0], min(reach + MARGIN, pm.flat_distance(route[0], start)) - 1e-3)
            for route, reach in in_front
        ]

        def penalty(spot: Spot) -> float:
            tight = [claim for claim in claims if not claim.is_clear(spot.point)]
            if tight and not (may_squeeze and all(self._leaves_room(spot, claim) for claim in tight)):
                return math.inf
            return _SQUEEZE * bool(tight) + self._crowding(spot)

        def is_passable(a: Vec, b: Vec) -> bool:
            return all(
                pm.flat_miss(a, b, centre) > radius or abs(centre[2] - b[2]) > 1.0
                for centre, radius in circles
            )

        return nearest_where(self.surface, self.start, penalty, is_passable)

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
            math.dist(other.route[0], spot.point) < other.reach + MARGIN for other in self.others
        )

    def _leaves_room(self, spot: Spot, claim: Claim) -> bool:
        distance, on_it = claim.nearest(spot.point)
        if distance < 0.4 * claim.reach or on_it in (claim.route[0], claim.route[-1]):
            return False
        x, y, _ = pm.add_scaled(spot.point, flat_direction(spot.point, on_it), claim.reach + MARGIN)
        return look(self.surface, spot, x, y)[1] is None


def nearest_where(
    surface: Surface,
    start: Spot,
    penalty: Callable[[Spot], float],
    is_passable: Callable[[Vec, Vec], bool] | None = None,
) -> Spot | None:
    """Return the spot with the least sum of the walk from `start` and the penalty (m), if any is finite."""
    queue, least, best = [(0.0, start)], math.inf, None
    seen: set[tuple[int, int, int]] = set()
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
            if is_passable is None or is_passable(spot.point, step.point):
                heapq.heappush(queue, (walked + pm.flat_distance(spot.point, step.point), step))
    return best
