"""The quickest route, by walks and links, or the reason why there is none."""

from __future__ import annotations

import heapq
import itertools
import math
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from bulletmovers.core import pose as pm
from bulletmovers.core.pose import Vec
from bulletmovers.navigation.carved_navmesh import Network
from bulletmovers.navigation.corridor import Path
from bulletmovers.navigation.links import NEAR_THE_GOAL, OFF_THE_MESH, Crossing, Link, Round, Traveller
from bulletmovers.navigation.trip import Stranded, Wait
from bulletmovers.navmesh.surface import Spot, Surface, following, nearest_spot

_BETTER = 0.8  # of the time by the crossing that it has chosen, which another must beat
_SAMPLE = 0.2  # m between the points of a path or a border that are tried


class Route(NamedTuple):
    seconds: float
    crossing: Crossing | None
    """The first. The rest is planned anew after it."""


class Plan(NamedTuple):
    """What a traveller does on its present floor."""

    path: Path | None
    """None for one that is aboard a carrier."""
    crossing: Crossing | None
    """The crossing at the end of the path."""
    blocked: Wait | None
    """What stops it at the end of the path, if anything."""


class Planner:
    """Plans for one traveller, as things are in this round.

    Args:
        traveller: the traveller.
        goal: its goal, on the bare mesh.
        missed: the numbers of the links that it will not try again.
        round: the round.
    """

    def __init__(self, traveller: Traveller, goal: Spot, missed: Collection[int], round: Round) -> None:
        self._traveller, self._chart, self._goal, self._round = traveller, traveller.chart, goal, round
        self._refusals = {
            link: f"{link.name} has failed to take it across"
            if link.number in missed
            else link.refusal(traveller)
            for link in round.links
        }
        self._reached: set[Spot] = set()  # in the last search

    def from_floor(self, start: Spot) -> Plan:
        """Plan from a spot of the open floor. If the way is shut, the path leads up to what shuts it."""
        chart, chosen, radius = self._chart, self._traveller.crossing, self._traveller.body.radius
        route = self._quickest(chart.open, [(0.0, start, None)])
        if (
            route is not None
            and chosen is not None
            and route.crossing != chosen
            and not self._refusals[chosen.link]
        ):
            same = self._quickest(chart.open, self._across(chart.open, chosen, start, 0.0, chosen))
            route = same if same is not None and route.seconds > _BETTER * same.seconds else route
        bare_start = nearest_spot(chart.bare.surface, start.point) if route is None else start
        if (route := route or self._quickest(chart.bare, [(0.0, bare_start, None)])) is None:
            raise Stranded(self._why_not())
        aim, within = (
            (self._goal.point, 0.5 * NEAR_THE_GOAL)
            if route.crossing is None
            else (self._end(route.crossing, 0), OFF_THE_MESH)
        )
        if math.dist((end := chart.open.spot_at(aim)).point, aim) <= within and (
            path := chart.open.path(start, end, radius)
        ):
            return Plan(path, route.crossing, None)
        return self._up_to_the_blockage(start, chart.bare.path(bare_start, chart.bare.spot_at(aim), radius))

    def from_aboard(self, link: Link) -> Plan:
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
                return Plan(None, route.crossing, None)
        raise Stranded(self._why_not())

    def _quickest(
        self, network: Network, starts: Iterable[tuple[float, Spot, Crossing | None]]
    ) -> Route | None:
        """Search as Dijkstra does, over the places at which it could come off a link."""
        goal, order, best = network.spot_at(self._goal.point), itertools.count(), Route(math.inf, None)
        queue, self._reached = sorted((time, next(order), spot, first) for time, spot, first in starts), set()
        if math.dist(goal.point, self._goal.point) > 0.5 * NEAR_THE_GOAL:
            return None
        crossings = [
            each
            for link, refusal in self._refusals.items()
            if not refusal
            for each in link.crossings(self._traveller)
        ]
        while queue and queue[0][0] < best.seconds:
            time, _, spot, first = heapq.heappop(queue)
            if spot not in self._reached:
                self._reached.add(spot)
                if (total := time + self._walk(network, spot, goal)) < best.seconds:
                    best = Route(total, first)
                for crossing in crossings:
                    for later, end, _ in self._across(network, crossing, spot, time, None):
                        heapq.heappush(queue, (later, next(order), end, first or crossing))
        return best if best.seconds < math.inf else None

    def _across(
        self, network: Network, crossing: Crossing, spot: Spot, time: float, first: Crossing | None
    ) -> Iterator[tuple[float, Spot, Crossing | None]]:
        """Yield when and where it comes off a crossing, if it can take that from this spot and time."""
        ends = self._end(crossing, 0), self._end(crossing, 1)
        on, off = spots = [network.spot_at(end) for end in ends]
        is_open = all(
            math.dist(each.point, end) <= OFF_THE_MESH for each, end in zip(spots, ends, strict=True)
        )
        if is_open and (ready := time + self._walk(network, spot, on)) < math.inf:
            yield crossing.link.arrival(self._traveller, crossing, ready, self._round), off, first

    def _end(self, crossing: Crossing, which: int) -> Vec:
        index = crossing[1 + which]
        assert isinstance(index, int)
        return crossing.link.ends(self._traveller)[index]

    def _walk(self, network: Network, start: Spot, goal: Spot) -> float:
        return network.cost(start, goal) / max(self._traveller.body.pace, 1e-3)

    def _up_to_the_blockage(self, start: Spot, bare: Path | None) -> Plan:
        """Return the way, over the open floor, to the last point that it can reach of a bare path."""
        import shapely

        floor, island = self._chart.open, self._chart.open.surface.island
        points = [start.point] if bare is None else _sampled([corner.point for corner in bare.corners])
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
        return Plan(floor.path(start, end, self._traveller.body.radius), None, blockage.wait)

    def _why_not(self) -> str:
        """Say where the floor ends that the last search has reached, and which links were of no use."""
        from scipy.spatial import KDTree

        surface, frame = self._chart.bare.surface, self._traveller.body.frame
        near = {surface.island[spot.triangle] for spot in self._reached}
        ours, theirs = _borders(surface, near), _borders(surface, set(surface.island) - near)
        beyond = _borders(surface, {surface.island[self._goal.triangle]})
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
