"""The quickest route, by walks and links, or the reason why there is none."""

from __future__ import annotations

import heapq
import itertools
import math
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from bulletmovers.core import pose as pm
from bulletmovers.core.checks import Array
from bulletmovers.core.pose import Vec
from bulletmovers.navigation.carved_navmesh import Network
from bulletmovers.navigation.corridor import Path
from bulletmovers.navigation.links import NEAR_THE_GOAL, OFF_THE_MESH, Crossing, Link, Round, Traveller
from bulletmovers.navigation.trip import Stranded, Trip, Wait
from bulletmovers.navigation.yielding import nearest_where
from bulletmovers.navmesh.surface import Spot, Surface, following, nearest_spot

_BETTER = 0.8  # of the time by the crossing that it has chosen, which another must beat
_SAMPLE = 0.2  # m between the points of a path or a border that are tried


ON_BLOCKED_FLOOR = Wait("it stands in an obstacle or a forbidden area", "clear its way out")


class Route(NamedTuple):
    seconds: float
    crossing: Crossing | None
    """The first. The rest is planned anew after it."""


class Plan(NamedTuple):
    """What a traveller does on its present floor."""

    path: Path
    crossing: Crossing | None
    """The crossing at the end of the path."""
    blocked: Wait | None
    """What stops it at the end of the path, if anything."""


class _Walks:
    """The quickest walks to some places, from a growing number of others.

    A walk is searched for only when a straight line says that it could be the next to end.
    """

    def __init__(self, network: Network, places: list[Spot], pace: float) -> None:
        self._network, self._places, self._pace = network, places, pace
        self._numbers = {spot: number for number, spot in enumerate(places)}
        self._points = np.array([spot.point[:2] for spot in places])
        self._islands = np.array([network.surface.island[spot.triangle] for spot in places])
        self._origins: list[tuple[float, Spot, Crossing | None]] = []
        self._times: list[Array] = []  # from each origin to each place: exact once searched, and else too low
        self._searched: set[tuple[int, int]] = set()
        self._soonest, self._open = np.full(len(places), math.inf), np.ones(len(places), bool)

    def reach(self, spot: Spot, time: float, first: Crossing | None, *, walk_on: bool) -> None:
        """Note that a spot needs no walk to it any more, and whether walks start there."""
        if spot in self._numbers:
            self._open[self._numbers[spot]] = False
        if walk_on:
            times = time + np.linalg.norm(self._points - spot.point[:2], axis=1) / self._pace
            times[self._islands != self._network.surface.island[spot.triangle]] = math.inf
            self._origins.append((time, spot, first))
            self._times.append(times)
            self._soonest = np.minimum(self._soonest, times)

    def next_by(self, limit: float) -> tuple[float, int, Spot, Crossing | None] | None:
        """Return when the next walk ends, the number and the spot of its place, and its first crossing."""
        while True:
            place = int((soonest := np.where(self._open, self._soonest, math.inf)).argmin())
            if soonest[place] > limit or soonest[place] == math.inf:
                return None
            origin = int(np.argmin([times[place] for times in self._times]))
            time, spot, first = self._origins[origin]
            if (origin, place) in self._searched:
                return float(soonest[place]), place, self._places[place], first
            self._searched.add((origin, place))
            self._times[origin][place] = time + self._network.cost(spot, self._places[place]) / self._pace
            self._soonest[place] = min(times[place] for times in self._times)


class Planner:
    """Plans for one traveller, as things are in this round.

    Making one, and each of its plans, raises Stranded if the trip can never be made.
    """

    def __init__(self, traveller: Traveller, trip: Trip, round: Round) -> None:
        self._traveller, self._chart, self._round = traveller, traveller.chart, round
        self.goal = self._chart.bare.spot_at(trip._goal)
        if (miss := math.dist(self.goal.point, trip._goal)) > NEAR_THE_GOAL:
            for link in (each for each in round.links if each.covers(traveller, trip._goal)):
                raise Stranded(
                    f"the goal is on {link.name}; give one on a floor, and it will ride if it must"
                )
        if miss > OFF_THE_MESH:
            raise Stranded(f"the goal is {miss:.2f} m off the navmesh")
        self._refusals = {link: link.refusal(traveller) for link in round.links}
        self._refusals |= {
            link: f"{link.name} has failed to take it across"
            for link in round.links
            if link.number in trip._missed
        }
        self._reached: set[Spot] = set()  # in the last search

    def from_floor(self, start: Spot) -> Plan:
        """Plan from the nearest spot of the open floor.

        If the way is shut, the path leads to what shuts it.
        """
        chart, radius = self._chart, self._traveller.body.radius
        if (way_out := self._way_out(start)) is not None:
            return Plan(way_out, None, ON_BLOCKED_FLOOR)
        route = self._open_route(start)
        bare_start = nearest_spot(chart.bare.surface, start.point) if route is None else start
        if (route := route or self._quickest(chart.bare, [(0.0, bare_start, None)])) is None:
            raise Stranded(self._why_not())
        aim = self.goal.point if route.crossing is None else self._end(route.crossing, 0)
        end, within = chart.open.spot_at(aim), 0.5 * NEAR_THE_GOAL if route.crossing is None else OFF_THE_MESH
        if math.dist(end.point, aim) <= within and (path := chart.open.path(start, end, radius)):
            return Plan(path, route.crossing, None)
        return self._up_to_the_blockage(start, nearest_spot(chart.bare.surface, start.point), aim)

    def _way_out(self, start: Spot) -> Path | None:
        """Return the shortest path out of any blocked floor on which the traveller stands."""
        body, bare, floor = self._traveller.body, self._chart.bare, self._chart.open.surface
        off = pm.flat_distance(start.point, body.position)
        here = nearest_spot(bare.surface, body.position) if off > NEAR_THE_GOAL else start
        if (miss := math.dist(here.point, body.position)) > OFF_THE_MESH:
            cure = "" if body.is_agile else ", and has no room to drive onto it; it may need can_reverse=True"
            raise Stranded(f"it is {miss:.2f} m off the navmesh{cure}")

        def penalty(spot: Spot) -> float:
            return 0.0 if math.dist(floor.nearest(spot.point)[0], spot.point) < 1e-3 else math.inf

        is_blocked = off > pm.flat_distance(here.point, body.position) + NEAR_THE_GOAL
        end = nearest_where(bare.surface, here, penalty) if is_blocked else None
        return None if end is None else bare.path(here, end, body.radius)

    def _open_route(self, start: Spot) -> Route | None:
        """Return the quickest route over the open floor.

        It keeps its crossing, unless that is much slower.
        """
        floor, chosen = self._chart.open, self._traveller.crossing
        route = self._quickest(floor, [(0.0, start, None)])
        if route is None or chosen is None or route.crossing == chosen or self._refusals[chosen.link]:
            return route
        same = self._quickest(floor, self._across(floor, chosen, start))
        return same if same is not None and route.seconds > _BETTER * same.seconds else route

    def from_aboard(self, link: Link) -> Crossing | None:
        """Return where a traveller that is aboard a carrier should get off."""
        if refusal := self._refusals[link]:
            raise Stranded(refusal)
        ways = [Crossing(link, None, off) for off in range(len(link.ends(self._traveller)))]
        for network in (self._chart.open, self._chart.bare):
            starts = [
                (
                    link.arrival(self._traveller, way, 0.0, self._round),
                    network.spot_at(self._end(way, 1)),
                    way,
                )
                for way in ways
            ]
            if (route := self._quickest(network, starts)) is not None:
                return route.crossing
        raise Stranded(self._why_not())

    def _quickest(
        self, network: Network, starts: Iterable[tuple[float, Spot, Crossing | None]]
    ) -> Route | None:
        """Search as Dijkstra does, over the goal and the ends of the links.

        Only a place that is first reached by a link is walked on from, as no walk gains by going via a place.
        """
        goal, order, self._reached = network.spot_at(self.goal.point), itertools.count(), set()
        if math.dist(goal.point, self.goal.point) > 0.5 * NEAR_THE_GOAL:
            return None
        leaving: dict[Spot, list[tuple[Crossing, Spot]]] = {goal: []}
        for link in (link for link, refusal in self._refusals.items() if not refusal):
            for crossing in link.crossings(self._traveller):
                if (ends := self._spots_of(network, crossing)) is not None:
                    leaving.setdefault(ends[0], []).append((crossing, ends[1]))
        queue = sorted((time, next(order), spot, first) for time, spot, first in starts)
        walks = _Walks(network, list(leaving), self._pace())
        while (walked := walks.next_by(queue[0][0] if queue else math.inf)) or queue:
            time, _, spot, first = walked or heapq.heappop(queue)
            if spot == goal:
                return Route(time, first)
            if spot not in self._reached:
                self._reached.add(spot)
                walks.reach(spot, time, first, walk_on=not walked)
                for crossing, off in leaving.get(spot, ()):
                    later = crossing.link.arrival(self._traveller, crossing, time, self._round)
                    heapq.heappush(queue, (later, next(order), off, first or crossing))
        return None

    def _spots_of(self, network: Network, crossing: Crossing) -> tuple[Spot, Spot] | None:
        """Return where a crossing starts and ends, or None if either is off this floor."""
        ends = self._end(crossing, 0), self._end(crossing, 1)
        on, off = spots = [network.spot_at(end) for end in ends]
        is_open = all(
            math.dist(each.point, end) <= OFF_THE_MESH for each, end in zip(spots, ends, strict=True)
        )
        return (on, off) if is_open else None

    def _across(
        self, network: Network, crossing: Crossing, spot: Spot
    ) -> Iterator[tuple[float, Spot, Crossing]]:
        """Yield when and where it comes off a crossing, if it can walk to that from this spot."""
        ends = self._spots_of(network, crossing)
        if ends is not None and (ready := network.cost(spot, ends[0]) / self._pace()) < math.inf:
            yield crossing.link.arrival(self._traveller, crossing, ready, self._round), ends[1], crossing

    def _end(self, crossing: Crossing, which: int) -> Vec:
        index = crossing[1 + which]
        assert isinstance(index, int)
        return crossing.link.ends(self._traveller)[index]

    def _pace(self) -> float:
        return max(self._traveller.body.pace, 1e-3)

    def _up_to_the_blockage(self, start: Spot, bare_start: Spot, aim: Vec) -> Plan:
        """Return the way, over the open floor, to the last point that it can reach of a bare path."""
        import shapely

        floor, island = self._chart.open, self._chart.open.surface.island
        radius, bare = self._traveller.body.radius, self._chart.bare
        whole = bare.path(bare_start, bare.spot_at(aim), radius)
        points = [start.point] if whole is None else _sampled([corner.point for corner in whole.corners])
        last, end = 0, start
        for index in reversed(range(len(points))):
            spot = nearest_spot(floor.surface, points[index])
            if (
                island[spot.triangle] == island[start.triangle]
                and pm.flat_distance(spot.point, points[index]) < 1e-3
            ):
                last, end = index, spot
                break
        x, y, z = points[min(last + 1, len(points) - 1)]
        blockage = min(
            self._chart.conditions.blockages,
            key=lambda each: (
                each.prism.outline.distance(shapely.Point(x, y))
                + max(0.0, each.prism.low - z - 1.0, z - each.prism.high)
            ),
        )
        return Plan(
            floor.path(start, end, radius) or floor.path_through((start, start), radius), None, blockage.wait
        )

    def _why_not(self) -> str:
        """Say where the floor ends that the last search has reached, and which links were of no use."""
        from scipy.spatial import KDTree

        surface, frame = self._chart.bare.surface, self._traveller.body.frame
        near = {surface.island[spot.triangle] for spot in self._reached}
        ours, theirs = _borders(surface, near), _borders(surface, set(surface.island) - near)
        beyond = _borders(surface, {surface.island[self.goal.triangle]})
        gaps, detours = (
            np.asarray(KDTree(np.array(points)).query(np.array(ours))[0]) for points in (theirs, beyond)
        )
        index = int((gaps + 0.1 * detours).argmin())
        causes = [
            f"its floor ends at {frame.describe(ours[index])}, {gaps[index]:.1f} m from the next. A doorway "
            f"there is too small for a navmesh with agent_radius={surface.fit.radius:g}, and a gap needs a "
            "link or a carrier"
        ]
        return "no route leads to the goal: " + "; ".join([*filter(None, self._refusals.values()), *causes])


def _sampled(corners: list[Vec]) -> list[Vec]:
    legs = (
        np.linspace(a, b, 1 + math.ceil(math.dist(a, b) / _SAMPLE)).tolist()
        for a, b in itertools.pairwise(corners)
    )
    return [(x, y, z) for leg in legs for x, y, z in leg]


def _borders(surface: Surface, islands: Collection[int]) -> list[Vec]:
    """Return points along the borders of some islands."""
    edges = (
        edge for edge, twin in enumerate(surface.twin) if twin < 0 and surface.island[edge // 3] in islands
    )
    return [
        point for edge in edges for point in _sampled([surface.points[edge], surface.points[following(edge)]])
    ]
