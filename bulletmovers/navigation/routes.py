"""The quickest route: walks, waits and rides."""

import heapq
import itertools
import math
from collections.abc import Callable, Iterable
from typing import NamedTuple

from bulletmovers.core import pose as pm
from bulletmovers.navigation.carrier import Carrier
from bulletmovers.navigation.chart import Network
from bulletmovers.navigation.landings import Berths, Landing
from bulletmovers.navmesh.surface import Spot

_COVERED = 1.0  # m from a landing to the nearest open floor, at which an obstacle has shut it


class Ride(NamedTuple):
    carrier: Carrier
    on: Landing | None
    """None for one who was aboard already."""
    off: Landing


class Route(NamedTuple):
    seconds: float
    ride: Ride | None
    """The first. The rest is planned anew after it."""


class Planner(NamedTuple):
    """For one traveller."""

    network: Network
    berths: dict[Carrier, Berths]
    speed: float
    loads_ahead: Callable[[Carrier], int]

    def from_floor(self, start: Spot, goal: Spot, first: Ride | None = None) -> Route | None:
        """With `first`, the quickest that begins with that ride."""
        if first is None or first.on is None:
            return self._quickest([(0.0, start, None)], goal)
        ready = self._walk(start, self.network.spot_of(first.on))
        return self._quickest(self._riding(first, ready, first), goal)

    def from_aboard(self, carrier: Carrier, goal: Spot) -> Route | None:
        starts = [
            (
                carrier.seconds(carrier.deck.pivots.target, off.stop),
                self.network.spot_of(off),
                Ride(carrier, None, off),
            )
            for off in self.berths[carrier].landings
        ]
        return self._quickest(starts, goal)

    def _quickest(self, starts: Iterable[tuple[float, Spot, Ride | None]], goal: Spot) -> Route | None:
        """Dijkstra's search, over the places at which it could get off."""
        order, seen, best = itertools.count(), set(), Route(math.inf, None)
        queue = sorted((time, next(order), spot, ride) for time, spot, ride in starts)
        while queue and queue[0][0] < best.seconds:
            time, _, spot, first = heapq.heappop(queue)
            if spot not in seen:
                seen.add(spot)
                if (total := time + self._walk(spot, goal)) < best.seconds:
                    best = Route(total, first)
                for later, end, ride in self._onward(spot, time, first):
                    heapq.heappush(queue, (later, next(order), end, ride))
        return best if best.seconds < math.inf else None

    def _onward(
        self, spot: Spot, time: float, first: Ride | None
    ) -> Iterable[tuple[float, Spot, Ride | None]]:
        for carrier, berths in self.berths.items():
            for on in berths.landings if not carrier.is_gone() else ():
                ready = time + self._walk(spot, self.network.spot_of(on))
                for off in berths.landings:
                    yield from self._riding(ride := Ride(carrier, on, off), ready, first or ride)

    def _riding(self, ride: Ride, ready: float, first: Ride) -> list[tuple[float, Spot, Ride | None]]:
        carrier, on, off = ride
        if on is None or ready == math.inf or on.stop == off.stop or carrier.is_gone():
            return []
        if any(pm.flat_distance(self.network.spot_of(end).point, end.entry) > _COVERED for end in (on, off)):
            return []
        return [
            (
                carrier.arrival(on.stop, off.stop, ready, self.loads_ahead(carrier)),
                self.network.spot_of(off),
                first,
            )
        ]

    def _walk(self, start: Spot, goal: Spot) -> float:
        return self.network.length(start, goal) / max(self.speed, 1e-3)
