"""CarrierLink: a lift or a ferry as a link.

It says who boards and who gets off, and calls a lift and its doors.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from msgspec.structs import replace

from bulletmovers.bullet import bodies
from bulletmovers.core import pose as pm
from bulletmovers.core.checks import Array
from bulletmovers.core.pose import Pose, Vec
from bulletmovers.core.stored import Number, stored
from bulletmovers.movers.platform import MovingPlatform, Visit
from bulletmovers.navigation.carved_navmesh import Network
from bulletmovers.navigation.doors import Door
from bulletmovers.navigation.frame import SiteFrame
from bulletmovers.navigation.landings import Berths, Landing, Level, Shaft, berths_of
from bulletmovers.navigation.links import (
    NEVER,
    STUCK,
    Crossing,
    Link,
    LinkStep,
    Passage,
    Phase,
    Round,
    Traveller,
    path_on,
    queue_of,
)
from bulletmovers.navigation.obstacles import swept
from bulletmovers.navigation.trip import Stranded, Wait
from bulletmovers.navmesh.carving import Prism
from bulletmovers.navmesh.surface import Surface
from bulletmovers.world.kinematic_body import deck_of
from bulletmovers.world.schedule import task_of

_LEAST_REST = 1.5  # s, without which nobody can board or get off
_EXCHANGE = 5.0  # s that a lift stands while travellers get on or off
_PATIENCE = 10.0  # s for which a lift waits for callers that do not get on, if others want it
_PIECE, _PIECE_TURN = 1.0, 0.2  # m of climb and rad of turn, in each piece of its sweep
_HEADROOM = 0.5  # m above its sweep, within which a floor is in its way
_ELBOW_ROOM, _GRID = 0.15, 0.1  # m between two riders, and between the places that are tried
_IN_PLACE, _SETTLED = (
    0.25,
    1.5,
)  # m from its place, or s without getting on, at which a rider stays where it is
_SLOWER, _START, _IN_LINE = (
    1.25,
    0.4,
    0.5,
)  # a crossing may take that many times as long, and these seconds more


class CarrierLink(Link):
    """A MovingPlatform that takes travellers. One with `mode="call"` is a lift, and any other a ferry.

    Args:
        platform: the platform.
        number: its place among the navigator's links.
        frame: the navigator's.
        shape: the space that its deck takes up now.
        capacity: how many it takes, or None for as many as fit.
        doors: those that open at each stop.
    """

    _held_since: Number | None = stored(None)
    """When it began to wait for someone to get on."""

    def __init__(
        self,
        platform: MovingPlatform,
        number: int,
        frame: SiteFrame,
        shape: Prism,
        capacity: int | None,
        doors: Mapping[int, Sequence[Door]],
    ) -> None:
        self.platform, self.deck, self._is_lift = (
            platform,
            deck_of("platform", platform.body),
            platform.mode == "call",
        )
        super().__init__(f"the {'lift' if self._is_lift else 'ferry'} (body {self.deck.id})", number)
        self._frame, self._capacity, self._doors = frame, capacity, doors
        self._stops = frame.stops_of("platform", platform)
        self._shape = shape, pm.invert(self._pose())  # and the way from there to the deck's axes
        self._visit: Visit | None = None  # its stay at a stop, in this round
        self._swaps: dict[Traveller, Vec] = {}  # the places of those who are boarding, in this round

    def doors(self) -> list[Door]:
        return list(dict.fromkeys(itertools.chain(*self._doors.values())))

    def is_gone(self) -> bool:
        return task_of(self.platform).destroyed or not self.has_body()

    def has_body(self) -> bool:
        return bodies.alive(self._frame.client, self.deck.token)

    def sweep(self) -> Iterator[Prism]:
        """Yield the space that its deck may pass through."""
        route = [*self._stops, *self._stops[: self.platform.mode == "loop"]]
        for start, end in (
            itertools.combinations(self._stops, 2) if self._is_lift else itertools.pairwise(route)
        ):
            climb = abs(end[0][2] - start[0][2]) if pm.flat_distance(start[0], end[0]) > 0.01 else 0.0
            turn = math.hypot(*pm.turn_between(start[1], end[1]))
            count = max(1, math.ceil(climb / _PIECE), math.ceil(turn / _PIECE_TURN))
            for ends in itertools.pairwise(pm.interpolate(start, end, i / count) for i in range(count + 1)):
                prism = swept(self._shape[0], [pm.compose(pose, self._shape[1]) for pose in ends])
                yield replace(prism, high=prism.high + _HEADROOM)

    def berths_on(self, surface: Surface, level: Level) -> Berths | None:
        """Return where it meets the floors of a surface, from which its sweep is cut out."""
        doors = self._doors
        parked = [
            [door.shapes_at(pose)[1] for door in doors.get(stop, ())] for stop, pose in enumerate(self._stops)
        ]
        inner = [door.shapes_at(pm.IDENTITY)[0] for door in self.doors() if door.rides]
        return berths_of(Shaft(self.platform.body, self._frame, self._stops, parked, inner), surface, level)

    def ends(self, traveller: Traveller) -> Sequence[Vec]:
        berths = traveller.chart.berths.get(self)
        return [] if berths is None else [landing.entry for landing in berths.landings]

    def crossings(self, traveller: Traveller) -> Sequence[Crossing]:
        pairs = itertools.permutations(enumerate(self._berths(traveller).landings), 2)
        return [Crossing(self, on, off) for (on, a), (off, b) in pairs if a.stop != b.stop]

    def refusal(self, traveller: Traveller) -> str | None:
        if self.is_gone() and not (self.has_body() and traveller.passage):
            return f"{self.name} was destroyed"
        if self not in traveller.chart.berths or not self._room(traveller).area:
            radius = max(traveller.body.radius, traveller.chart.fit.radius)
            return f"{self.name} or its landings are too small for a radius of {radius:.2f} m"
        return None

    def arrival(self, traveller: Traveller, crossing: Crossing, ready: float, round: Round) -> float:
        off = self._landing(traveller, crossing.off).stop
        if crossing.on is None:
            return self._seconds(self._pose(), off)
        if self._is_halted():
            return ready + NEVER
        on, loads = self._landing(traveller, crossing.on).stop, self._loads_ahead(traveller, round)
        ride = self._seconds(self._stops[on], off)
        if self._is_lift:
            calls, exchange = self.platform.calls, _EXCHANGE + 2.0 * self._door_seconds(on)
            busy = sum(
                map(self._seconds, [self._pose(), *(self._stops[call] for call in calls)], [*calls, on])
            )
            return ready + busy + (1 + 2 * loads) * (ride + exchange)
        visits = self.platform._timetable(2 * len(self._stops) * (loads + 3)) or []
        usable = [visit for visit in visits if visit.leaves - max(visit.arrives, ready) > _LEAST_REST]
        boardings = [visit for visit in usable if visit.stop == on][loads:]
        ends = (visit for start in boardings[:1] for visit in usable if visit.arrives > start.arrives)
        return next((visit.arrives + _LEAST_REST for visit in ends if visit.stop == off), ready + NEVER)

    def admit(self, users: Sequence[Traveller], round: Round) -> dict[Traveller, LinkStep]:
        """Riders get off first. A lift then takes those for one stop, so nobody is shut in behind others."""
        if not self.has_body() or not (users or self._doors):
            return {}
        self._visit = visit = self._resting()
        riders, queue = [user for user in users if user.passage], queue_of(users)
        crossing = any(user.passage and user.passage.phase is not Phase.ABOARD for user in riders)
        leaving = visit is not None and any(self._gets_off(rider, visit) is not None for rider in riders)
        places = {} if visit is None or leaving or self._is_halted() else self._places(queue, riders, visit)
        others = [stop for stop in self._wanted_stops(riders, queue) if visit is None or stop != visit.stop]
        if crossing or not (places and others):
            self._held_since = None
        elif self._held_since is None:
            self._held_since = round.now
        serving = (
            crossing or leaving or (bool(places) and round.now - (self._held_since or round.now) < _PATIENCE)
        )
        self._work_doors(visit if serving else None, round)
        ready = self._is_lift and not (serving or self._is_halted() or self.platform.calls)
        if ready and others and all(door.is_shut() for door in self.doors()):
            self.platform.go_to(others[0])
        self._swaps = {} if visit is None else self._in_order_of_coming(riders)
        return self._let_on(queue, riders, visit) if serving and places and visit is not None else {}

    def why_wait(self, traveller: Traveller) -> Wait:
        if self._is_halted():
            return Wait(f"{self.name} is halted", "resume it, or give it a speed")
        if stuck := [door for door in self.doors() if door.is_stuck() and door.has_body()]:
            return Wait(f"{stuck[0].name} is halted", "resume it, or give it a speed")
        if traveller.passage is not None:
            cause, cure = f"it has no time or no room to get off {self.name}", "clear the landing"
        else:
            cause, cure = (
                f"it waits for {self.name}",
                "clear its landing, and send idle riders somewhere else",
            )
        needed = math.ceil(self._seconds_to_cross(traveller, 2.0) + 2.0 * self._door_seconds(0) + _LEAST_REST)
        if not self._is_lift and self.platform.dwell < needed:
            cure = f"its dwell of {self.platform.dwell:g} s is too brief, so give it {needed} s"
        return Wait(cause, cure)

    def cross(self, traveller: Traveller, round: Round) -> LinkStep:
        passage, corridor, body, fit = (
            traveller.passage,
            traveller.corridor,
            traveller.body,
            traveller.chart.fit,
        )
        assert passage is not None and traveller.crossing is not None
        if not self.has_body() or self not in traveller.chart.berths:
            return LinkStep(None)
        outside = self._outside(traveller, body.position)
        if passage.phase is Phase.ABOARD:
            return (
                LinkStep(None)
                if outside > fit.radius + body.radius
                else self._ride(traveller, passage, round)
            )
        if self._visit is None:  # it has left early, so the traveller stays on whichever side it is
            return LinkStep(self._passage_here(traveller) if outside < fit.radius + 0.05 else None)
        if passage.phase is Phase.LEAVING:
            if outside > 0.0 and self._is_on_the_floor(traveller):
                return LinkStep(None)
            return LinkStep(passage, wait=self.why_wait(traveller) if corridor.stalled > STUCK else None)
        if outside <= 0.0 and (corridor.left < _IN_PLACE or corridor.stalled > _SETTLED):
            return LinkStep(self._passage_here(traveller))
        if corridor.stalled > STUCK and (
            step := self._getting_off(traveller, passage, traveller.crossing.on)
        ):
            return step
        if (place := self._swaps.get(traveller, passage.place)) != passage.place and (
            path := path_on(self.network(traveller), traveller, pm.apply(self._pose(), place))
        ):
            return LinkStep(replace(passage, place=place), path)
        return LinkStep(passage)

    def _getting_off(self, rider: Traveller, passage: Passage, index: int | None) -> LinkStep | None:
        """Return the step with which a rider begins to leave by this landing, if the way is open."""
        landing = self._landing(rider, index)
        goal = (*_nearest(landing.exits, rider.body.position), landing.entry[2])
        path = path_on(rider.chart.clear_part(landing.surface), rider, goal)
        return None if path is None else LinkStep(replace(passage, phase=Phase.LEAVING), path)

    def _in_order_of_coming(self, riders: Sequence[Traveller]) -> dict[Traveller, Vec]:
        """Share out the places of those who are boarding, so that the first to come has the furthest."""
        lines: dict[tuple[Vec, float], list[tuple[Traveller, Vec]]] = {}
        for rider in riders:
            if rider.crossing and rider.passage and rider.passage.phase is Phase.ENTERING:
                door = pm.unapply(self._pose(), self._landing(rider, rider.crossing.on).entry)
                if self._outside(rider, rider.body.position) > 0.0:
                    lines.setdefault((door, rider.body.radius), []).append((rider, rider.passage.place))
        result: dict[Traveller, Vec] = {}
        for (door, _), line in lines.items():
            first = sorted(line, key=lambda each: each[0].corridor.left - math.dist(each[1], door))
            places = sorted((place for _, place in line), key=lambda place: -math.dist(place, door))
            result |= {rider: place for (rider, _), place in zip(first, places, strict=True)}
        return result

    def _passage_here(self, traveller: Traveller) -> Passage:
        """Return that of a rider whose place is where it stands, or as near to that as is safe."""
        room, here = self._room(traveller), pm.unapply(self._pose(), traveller.body.position)
        x, y = _nearest(room.buffer(-0.05) or room or self._berths(traveller).deck, here)
        return Passage(Phase.ABOARD, (x, y, self._berths(traveller).z), 0.0)

    def network(self, traveller: Traveller) -> Network:
        here = traveller.body.position
        landing = min(self._berths(traveller).landings, key=lambda each: math.dist(each.entry, here))
        return traveller.chart.clear_part(landing.surface)

    def covers(self, traveller: Traveller, point: Vec) -> bool:
        if self not in traveller.chart.berths or not self.has_body():
            return False
        berths, reach = self._berths(traveller), traveller.chart.fit.radius + _GRID
        places = (pm.unapply(pose, point) for pose in (*self._stops, self._pose()))
        return any(
            math.dist(_nearest(berths.deck, at), at[:2]) < reach and abs(at[2] - berths.z) < 1.0
            for at in places
        )

    def found_aboard(self, traveller: Traveller) -> Passage | None:
        if not self.has_body() or self not in traveller.chart.berths:
            return None
        body, berths, fit = traveller.body, self._berths(traveller), traveller.chart.fit
        x, y, z = place = pm.unapply(self._pose(), body.position)
        inside = _nearest(berths.deck, place)
        lifted = (
            abs(body.position[2] - traveller.chart.bare.surface.nearest(body.position)[0][2]) > 2.0 * fit.step
        )
        reach = fit.radius + lifted * (body.radius + _GRID)  # it may have been lifted by the very rim
        on_it = abs(z - berths.z) < 0.2 and math.dist(inside, (x, y)) < reach
        return self._passage_here(traveller) if on_it else None

    def aside(self, traveller: Traveller, is_clear: Callable[[Vec], bool], round: Round) -> Passage | None:
        assert traveller.passage is not None
        pose, (x, y, z) = self._pose(), traveller.passage.place
        others = {
            other: other.passage.place
            for other in round.everyone
            if other is not traveller and other.passage and other.crossing and other.crossing.link is self
        }
        free = sorted(
            self._free_places(traveller, others).tolist(), key=lambda place: math.dist(place, (x, y))
        )
        places = ((px, py, z) for px, py in free if is_clear(pm.apply(pose, (px, py, z))))
        return next((replace(traveller.passage, place=place) for place in places), None)

    def holds(self, traveller: Traveller, point: Vec) -> bool:
        return self._outside(traveller, point) <= self._outside(traveller, traveller.body.position)

    def _pose(self) -> Pose:
        return self._frame.pose_of(self.deck.id)

    def _berths(self, traveller: Traveller) -> Berths:
        return traveller.chart.berths[self]

    def _landing(self, traveller: Traveller, index: int | None) -> Landing:
        assert index is not None
        return self._berths(traveller).landings[index]

    def _is_halted(self) -> bool:
        return self.is_gone() or self.platform._timetable(0) is None

    def _resting(self) -> Visit | None:
        """Return its present stay at a stop."""
        if (stop := self.platform.current_stop) is None:
            return None
        visits = None if self.is_gone() else self.platform._timetable(1)
        return visits[0] if visits else Visit(stop, 0.0, math.inf)

    def _seconds(self, start: Pose, stop: int) -> float:
        return min(NEVER, self.platform._leg_seconds(start, self._stops[stop]))

    def _door_seconds(self, stop: int) -> float:
        return max((door.seconds for door in self._doors.get(stop, ())), default=0.0)

    def _loads_ahead(self, traveller: Traveller, round: Round) -> int:
        """Return how many times it will be filled by those who are ahead of this traveller."""
        users = [other for other in round.everyone if other.crossing and other.crossing.link is self]
        coming = sorted(
            (user for user in users if not user.passage and user.ticket is None),
            key=lambda user: user.corridor.left,
        )
        line = [
            *(user for user in users if user.passage and user.passage.phase is Phase.ENTERING),
            *queue_of(users),
            *coming,
        ]
        radius = traveller.body.radius
        fits = max(
            1, int(self._berths(traveller).deck.buffer(radius).area / (2.0 * radius + _ELBOW_ROOM) ** 2)
        )
        return (line.index(traveller) if traveller in line else len(line)) // (self._capacity or fits)

    def _stop_of(self, traveller: Traveller, end: int | None) -> int | None:
        return None if end is None else self._landing(traveller, end).stop

    def _wanted_stops(self, riders: Sequence[Traveller], queue: Sequence[Traveller]) -> list[int]:
        """Return where its riders go, or if they go nowhere, where its callers are."""
        offs = [self._stop_of(rider, rider.crossing and rider.crossing.off) for rider in riders]
        ons = [self._stop_of(caller, caller.crossing and caller.crossing.on) for caller in queue]
        return [stop for stop in offs if stop is not None] or [stop for stop in ons if stop is not None]

    def _gets_off(self, rider: Traveller, visit: Visit | None) -> int | None:
        """Return the landing by which a rider leaves during this stay, if any.

        If it is halted, any will do.
        """
        if visit is None or rider.crossing is None or rider.crossing.off is None:
            return None
        if self._stop_of(rider, rider.crossing.off) == visit.stop:
            return rider.crossing.off
        here = (
            index for index, landing in enumerate(self._berths(rider).landings) if landing.stop == visit.stop
        )
        return next(here, None) if self._is_halted() else None

    def _work_doors(self, visit: Visit | None, round: Round) -> None:
        """Open the doors for this stay, until they must shut for its end. Shut all others."""
        lasts = visit is not None and visit.leaves > self._door_seconds(visit.stop) + _START
        wanted = self._doors.get(visit.stop, ()) if visit is not None and lasts else ()
        for door in self.doors():
            door.operate(door in wanted, round)

    def _places(
        self, queue: Sequence[Traveller], riders: Sequence[Traveller], visit: Visit
    ) -> dict[Traveller, Vec]:
        """Return a place for each caller who may board: the furthest from the door, so nobody has to pass."""
        taken = {rider: rider.passage.place for rider in riders if rider.passage}
        stops = set(self._wanted_stops(riders, ()))
        for caller in queue:
            assert caller.crossing is not None
            on, off = (self._landing(caller, end) for end in caller.crossing[1:])
            goes_along = on.stop == visit.stop and not (self._is_lift and stops - {off.stop})
            if (
                goes_along
                and len(taken) < (self._capacity or math.inf)
                and len(free := self._free_places(caller, taken))
            ):
                door = pm.unapply(self._stops[visit.stop], on.entry)[:2]
                x, y = free[np.linalg.norm(free - door, axis=1).argmax()].tolist()
                taken[caller], stops = (x, y, self._berths(caller).z), stops | {off.stop}
        return {caller: place for caller, place in taken.items() if caller.passage is None}

    def _let_on(
        self, queue: Sequence[Traveller], riders: Sequence[Traveller], visit: Visit
    ) -> dict[Traveller, LinkStep]:
        """Admit those who are ready. Only those of one size board together, as only they can swap places."""
        boarding = [rider for rider in riders if rider.passage and rider.passage.phase is Phase.ENTERING]
        places = self._places([caller for caller in queue if caller.may_enter()], riders, visit)
        admitted: dict[Traveller, LinkStep] = {}
        for caller, place in places.items():
            floor = caller.chart.clear_part(
                self._landing(caller, caller.crossing and caller.crossing.on).surface
            )
            if boarding and boarding[0].body.radius != caller.body.radius:
                break
            in_time = self._may_cross(
                caller, self._outside(caller, caller.body.position), visit, len(boarding)
            )
            if in_time and (path := path_on(floor, caller, pm.apply(self._stops[visit.stop], place))):
                admitted[caller] = LinkStep(Passage(Phase.ENTERING, place, 0.0), path)
                boarding.append(caller)
        return admitted

    def _ride(self, rider: Traveller, passage: Passage, round: Round) -> LinkStep:
        visit, at = self._visit, pm.apply(self._pose(), passage.place)
        if self.is_gone() and visit is None:
            raise Stranded(f"{self.name} was destroyed between stops")
        if visit is None or (index := self._gets_off(rider, visit)) is None:
            jammed = visit is not None and any(
                door.is_stuck() and not door.is_shut() for door in self.doors()
            )
            return LinkStep(
                passage, at=at, wait=self.why_wait(rider) if jammed or self._is_halted() else None
            )
        distance = pm.flat_distance(rider.body.position, self._landing(rider, index).entry)
        ahead = sum(
            user.passage is not None and user.passage.phase is Phase.LEAVING for user in self._users(round)
        )
        if self._may_cross(rider, distance, visit, ahead) and (
            step := self._getting_off(rider, passage, index)
        ):
            return step
        opening = any(door.platform.calls and not door.is_stuck() for door in self._doors.get(visit.stop, ()))
        return LinkStep(passage, at=at, wait=None if opening else self.why_wait(rider))

    def _may_cross(self, traveller: Traveller, distance: float, visit: Visit, ahead: int) -> bool:
        """Return whether the doors are open, and there is time to go this far behind that many others."""
        needed = (
            self._seconds_to_cross(traveller, distance) + _IN_LINE * ahead + self._door_seconds(visit.stop)
        )
        return needed < visit.leaves and all(door.is_open() for door in self._doors.get(visit.stop, ()))

    def _seconds_to_cross(self, traveller: Traveller, distance: float) -> float:
        body = traveller.body
        return _SLOWER * (distance + body.radius) / max(body.pace, 1e-3) + _START + body.turning_seconds

    def _is_on_the_floor(self, traveller: Traveller) -> bool:
        position = traveller.body.position
        return pm.flat_distance(traveller.chart.bare.surface.nearest(position)[0], position) < 0.01

    def _outside(self, traveller: Traveller, point: Vec) -> float:
        """Return how far a point is from where a traveller can stand on its deck."""
        import shapely

        berths, (x, y, z) = self._berths(traveller), pm.unapply(self._pose(), point)
        return float(berths.deck.distance(shapely.Point(x, y))) if z > berths.z - 0.5 else math.inf

    def _room(self, traveller: Traveller) -> Any:
        """Return the part of its deck on which a traveller fits."""
        return self._berths(traveller).deck.buffer(
            min(0.0, traveller.chart.fit.radius - traveller.body.radius)
        )

    def _free_places(self, traveller: Traveller, taken: Mapping[Traveller, Vec]) -> Array:
        import shapely

        room = self._room(traveller)
        inner = room.buffer(-0.05) or room
        x0, y0, x1, y1 = inner.bounds
        step = max(_GRID, math.sqrt(inner.area) / 50)
        grid = np.stack(np.meshgrid(np.arange(x0, x1, step), np.arange(y0, y1, step)), axis=-1).reshape(-1, 2)
        places = np.vstack(
            [shapely.get_coordinates(inner.boundary.segmentize(step)), grid[shapely.contains_xy(inner, grid)]]
        )
        for other, place in taken.items():
            apart = traveller.body.radius + other.body.radius + _ELBOW_ROOM
            places = places[np.linalg.norm(places - place[:2], axis=1) >= apart]
        return places


def _nearest(polygon: Any, point: Vec) -> tuple[float, float]:
    import shapely

    x, y = shapely.get_coordinates(shapely.shortest_line(polygon, shapely.Point(point[:2])))[0].tolist()
    return x, y
