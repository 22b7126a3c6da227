"""Who gets off a carrier, who boards it, and where a lift goes next."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from bulletmovers.agents.velocity_model import STILL
from bulletmovers.core import pose as pm
from bulletmovers.core.pose import Vec
from bulletmovers.movers.platform import Visit
from bulletmovers.navigation.carrier import Carrier
from bulletmovers.navigation.chart import Chart
from bulletmovers.navigation.landings import Landing
from bulletmovers.navigation.traveller import Stage, Traveller

_ELBOW_ROOM = 0.15  # m between two places
_GRID = 0.1  # m between the places that are tried
_IN_PLACE = 0.25  # m
_STUCK = 6.0  # s without getting on, after which it gives up a crossing
_SETTLED = 1.5  # s of the same, after which one who is on the deck stays where it is
_SLOWER, _START = 1.25, 0.4  # a crossing may take that many times as long, and that many seconds more
_TURNING = 2.5  # s that a vehicle may need on top
_IN_LINE = 0.5  # s for each who crosses before it


class Dispatch:
    """One look at one carrier. It keeps nothing: the travellers hold all the state."""

    def __init__(
        self, carrier: Carrier, travellers: Sequence[Traveller], chart_of: Callable[[Traveller], Chart]
    ) -> None:
        self._carrier, self._chart_of = carrier, chart_of
        self._aboard = [each for each in travellers if each.carrier is carrier]
        callers = (each for each in travellers if each.queued and each.ride and each.ride.carrier is carrier)
        self._queue = sorted(
            (each for each in callers if each.stage is Stage.FLOOR), key=lambda each: each.ticket
        )

    def run(self) -> None:
        carrier = self._carrier
        if not (self._aboard or self._queue) or not carrier.has_body():
            return
        visit = carrier.resting()
        for traveller in self._aboard:
            self._see_across(traveller, visit)
        if visit is not None:
            self._let_off(visit)
            if not carrier.is_halted() and not self._count(Stage.LEAVING):
                self._let_on(visit)
        if carrier.is_lift and not (carrier.is_halted() or carrier.platform.calls or self._crossing()):
            stops = [each.ride.off.stop for each in self._aboard if each.ride and each.carrier is carrier]
            stops = stops or [each.ride.on.stop for each in self._queue if each.ride and each.ride.on]
            if (stop := next((s for s in stops if visit is None or s != visit.stop), None)) is not None:
                carrier.platform.go_to(stop)

    def _count(self, stage: Stage) -> int:
        return sum(each.stage is stage for each in self._aboard)

    def _crossing(self) -> int:
        return self._count(Stage.BOARDING) + self._count(Stage.LEAVING)

    def _see_across(self, traveller: Traveller, visit: Visit | None) -> None:
        """End a crossing that is over, is stuck, or has lost its carrier: on whichever side it is."""
        if traveller.stage is Stage.ABOARD:
            return
        chart, position = self._chart_of(traveller), traveller.member.position
        outside = distance_to_deck(traveller, chart)
        if traveller.stage is Stage.BOARDING:
            if outside <= 0.0 and (traveller.left < _IN_PLACE or traveller.stalled > _SETTLED):
                take_place(traveller)
        elif outside > 0.0 and pm.flat_distance(chart.bare.surface.nearest(position)[0], position) < 0.01:
            step_off(traveller)
        if traveller.stage in (Stage.BOARDING, Stage.LEAVING) and (
            visit is None or traveller.stalled > _STUCK
        ):
            traveller.member.velocity = STILL
            if outside < chart.bare.surface.fit.radius + 0.05:
                take_place(traveller)
            else:
                step_off(traveller)

    def _let_off(self, visit: Visit) -> None:
        for traveller in self._aboard:
            ride, chart = traveller.ride, self._chart_of(traveller)
            if traveller.stage is not Stage.ABOARD or ride is None:
                continue
            landings = [ride.off] if ride.off.stop == visit.stop else []
            if not landings and self._carrier.is_halted():  # it may find another way from here
                landings = [each for each in chart.berths[self._carrier].landings if each.stop == visit.stop]
            for landing in landings[:1]:
                goal = (
                    *_nearest(landing.exits.buffer(-0.05) or landing.exits, traveller.member.position),
                    landing.entry[2],
                )
                if self._has_time(traveller, goal, visit) and traveller.walk_to(
                    chart.clear_part(landing.surface), goal
                ):
                    traveller.stage = Stage.LEAVING

    def _let_on(self, visit: Visit) -> None:
        """A lift takes those who go to one stop, so that nobody is ever shut in behind others."""
        carrier = self._carrier
        for traveller in self._queue:
            ride, aboard = traveller.ride, [each for each in self._aboard if each.carrier is carrier]
            if ride is None or ride.on is None or ride.on.stop != visit.stop:
                continue
            stops = {each.ride.off.stop for each in aboard if each.ride is not None}
            if len(aboard) >= (carrier.capacity or math.inf) or visit.stop in stops:
                break
            if not (carrier.is_lift and stops - {ride.off.stop}):
                self._admit(traveller, ride.on, visit, aboard)

    def _admit(self, traveller: Traveller, landing: Landing, visit: Visit, aboard: list[Traveller]) -> None:
        chart, pose = self._chart_of(traveller), self._carrier.stops[visit.stop]
        berths = chart.berths[self._carrier]
        place = free_place(
            traveller.room_on(berths.deck, chart), traveller, aboard, pm.unapply(pose, landing.entry)
        )
        if place is None:
            return
        threshold = pm.apply(
            pose, (*_nearest(berths.deck, pm.unapply(pose, traveller.member.position)), berths.z)
        )
        goal = pm.apply(pose, (*place, berths.z))
        if self._has_time(traveller, threshold, visit) and traveller.walk_to(
            chart.clear_part(landing.surface), goal
        ):
            traveller.stage = Stage.BOARDING
            traveller.carrier = self._carrier
            traveller.place = (*place, berths.z)
            self._aboard.append(traveller)

    def _has_time(self, traveller: Traveller, goal: Vec, visit: Visit) -> bool:
        member = traveller.member
        distance = pm.flat_distance(member.position, goal) + member.radius
        needed = _SLOWER * distance / max(member.pace, 1e-3) + _START + _TURNING * member.is_vehicle
        return needed + _IN_LINE * self._crossing() < visit.leaves


def distance_to_deck(traveller: Traveller, chart: Chart, position: Vec | None = None) -> float:
    """From where it can stand on its carrier."""
    import shapely

    assert traveller.carrier is not None
    berths = chart.berths[traveller.carrier]
    x, y, z = pm.unapply(traveller.carrier.pose(), position or traveller.member.position)
    return float(berths.deck.distance(shapely.Point(x, y))) if z > berths.z - 0.5 else math.inf


def find_aboard(traveller: Traveller, chart: Chart) -> None:
    """If it stands on a carrier, it rides that from where it is."""
    member, fit = traveller.member, chart.bare.surface.fit
    for carrier, berths in chart.berths.items():
        if carrier.has_body():
            x, y, z = place = pm.unapply(carrier.pose(), traveller.member.position)
            inside = _nearest(berths.deck, place)
            lifted = abs(member.position[2] - member.spot.point[2]) > 2.0 * fit.step  # by its very rim
            if abs(z - berths.z) < 0.2 and math.dist(inside, (x, y)) < fit.radius + lifted * (
                member.radius + _GRID
            ):
                traveller.carrier, traveller.place, traveller.chart = carrier, (*inside, berths.z), None
                traveller.ride = None
                take_place(traveller)
                return


def take_place(traveller: Traveller) -> None:
    traveller.stage, traveller.queued, traveller.home = Stage.ABOARD, False, None
    traveller.member.enter(None)
    traveller.set_way(None)


def step_off(traveller: Traveller) -> None:
    if traveller.stage is not Stage.BOARDING:
        traveller.ride, traveller.queued = None, False
    traveller.stage, traveller.carrier, traveller.chart, traveller.home = Stage.FLOOR, None, None, None
    traveller.set_way(None)


def places_on(room: Any, radius: float) -> int:
    """About how many fit."""
    return max(1, int(room.buffer(radius).area / (2.0 * radius + _ELBOW_ROOM) ** 2))


def free_place(
    room: Any, traveller: Traveller, others: list[Traveller], door: Vec
) -> tuple[float, float] | None:
    """The one that is furthest from the door, so that nobody has to pass those who came before."""
    import shapely

    inner = room.buffer(-0.05) or room
    x0, y0, x1, y1 = inner.bounds
    step = max(_GRID, math.sqrt(inner.area) / 50)
    grid = np.stack(np.meshgrid(np.arange(x0, x1, step), np.arange(y0, y1, step)), axis=-1).reshape(-1, 2)
    places = np.vstack(
        [shapely.get_coordinates(inner.boundary.segmentize(step)), grid[shapely.contains_xy(inner, grid)]]
    )
    for other in others:
        apart = traveller.member.radius + other.member.radius + _ELBOW_ROOM
        places = places[np.linalg.norm(places - other.place[:2], axis=1) >= apart]
    if not len(places):
        return None
    x, y = places[np.linalg.norm(places - door[:2], axis=1).argmax()].tolist()
    return x, y


def _nearest(polygon: Any, point: Vec) -> tuple[float, float]:
    import shapely

    x, y = shapely.get_coordinates(shapely.shortest_line(polygon, shapely.Point(point[:2])))[0].tolist()
    return x, y
