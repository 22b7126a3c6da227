"""CrowdAgent: one traveller, as a state machine that alone changes its state.

In each round the crowd has it `sense`, `keep_to_plan`, `request` a turn, `act`, `ask` others to make way, and
`move`. What it should do is worked out elsewhere: by a Planner, a Link, queueing.py and yielding.py.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any

from msgspec import Struct

from bulletmovers.agents.velocity_model import STILL, Pair
from bulletmovers.core import pose as pm
from bulletmovers.core.paths import PathAhead
from bulletmovers.core.pose import Vec
from bulletmovers.core.state import Stateful
from bulletmovers.core.stored import Count, Number, Record, Size, load_record, record_of, record_type, stored
from bulletmovers.navigation import doors, queueing
from bulletmovers.navigation.carved_navmesh import CarvedNavmesh, Network
from bulletmovers.navigation.corridor import Path, PathCorridor
from bulletmovers.navigation.links import (
    CLEARANCE,
    NEAR_THE_GOAL,
    OFF_THE_MESH,
    Crossing,
    Link,
    LinkStep,
    Neighbour,
    Passage,
    Phase,
    Round,
    Traveller,
    path_on,
)
from bulletmovers.navigation.locomotion import Arc, Locomotion, Stride
from bulletmovers.navigation.priority import (
    ENTERING,
    LEAVING,
    PASSING,
    QUEUEING,
    STANDING,
    WALKING,
    Rank,
    Request,
    State,
)
from bulletmovers.navigation.queueing import AT_A_STOP, CALLING, Admitted
from bulletmovers.navigation.routes import ON_BLOCKED_FLOOR, Planner
from bulletmovers.navigation.trip import Stranded, Trip, TripState, Wait
from bulletmovers.navigation.yielding import Yielding, claims_on, refuge_from, way_back
from bulletmovers.navmesh.surface import Surface, nearest_spot

_HELD_UP = 3.0  # s without getting on, after which a trip is "waiting", and plans again that often
_ASKS_AFTER = {STANDING: 0.3, QUEUEING: 0.0}  # s that one is held up before it asks another who is doing that
_INSISTS = 2.0  # the same, for one who is on the move, and may well go of its own accord
_RETRY = 1.0  # s between two searches for a refuge, or for the way back
_FORGOTTEN = 20.0  # s for which it stays in a refuge, for someone who does not get on
_OUT_OF_SIGHT = 0.4  # s for which its next corner may be hidden, before it plans again
_FALLING = 5.0  # m below the mesh, at which it is given up while still in the air
_SLOW = 0.35  # of the velocity that it wishes, under which it is held up
_WALKED = (Phase.ENTERING, Phase.LEAVING)


_StoredCorridor: Any = record_type(PathCorridor)


class _StoredCrossing(Struct):
    link: Count
    on: Count | None
    off: Count | None


class _StoredYielding(Struct):
    askers: tuple[Count, ...]
    rank: Rank
    origin: Vec
    is_trapped: bool


class CrowdAgent(Stateful):
    """A traveller. Others may read its attributes, and it alone sets them."""

    state: State = stored(State.STAND)
    goal: Vec = stored(pm.ZERO)  # that of its trip, on the mesh
    needs_a_plan: bool = stored(False)
    decided: Number = stored(-_HELD_UP)  # when it last planned
    blocked: Wait | None = stored(None)  # what stops it at the end of its corridor
    arc: Arc | None = stored(None)  # by which a vehicle is getting onto its mesh

    ticket: Number | None = stored(None)  # when it joined the queue for its crossing
    passage: Passage | None = stored(None)  # once it is admitted
    far_end: Vec | None = stored(None)  # of its link, while it needs that to be free

    sought: Number = stored(-_RETRY)  # when it last looked for a refuge
    home: Vec | None = stored(None)  # where it stood before it made way, if it has no trip

    velocity: Pair = stored(STILL)  # as its last Stride had it
    swerve: Number = stored(0.0)  # likewise
    rank: Rank = stored(Rank.of(STANDING))
    pressure: Size = stored(0.0)  # the seconds that it has been held up

    def __init__(self, body: Locomotion, mesh: Surface, chart: CarvedNavmesh) -> None:
        self.body, self.mesh, self.chart, self.corridor = body, mesh, chart, PathCorridor()
        self.is_passive = False  # whether someone else moves it, so that it can only be avoided
        self.place = self.goal = body.position  # the first is where others take it to be
        self.journey: Trip | None = None  # its present or last trip
        self.crossing: Crossing | None = None  # which it is on, or on its way to
        self.yielding: Yielding | None = None
        self.wish, self.reach = STILL, 0.0  # its velocity if it were alone, and how far that holds good (m)

    # What others may ask

    @property
    def trip(self) -> Trip | None:
        """Its journey, unless that is over."""
        return None if self.journey is None or self.journey._is_over() else self.journey

    def route(self) -> list[Vec]:
        """Return the way that it needs, from where it is."""
        if self.far_end is not None:
            return [self.far_end]
        return [
            self.body.position,
            *([self.corridor.spot.point] if self._has_strayed() else self.corridor.ahead()),
        ]

    def ahead(self) -> PathAhead | None:
        """Return the rest of its way over this floor, and the goal of its trip, in world coordinates."""
        if self.trip is None:
            return None
        self.body.sense()
        points = [self.body.position, *(self.corridor.ahead() if self.state is not State.YIELD else ())]
        to_world = self.body.frame.to_world
        return PathAhead(self.body.mover, [to_world(point) for point in points], to_world(self.trip._goal))

    def links(self) -> list[Link]:
        """Return the link that it uses or is on its way to, and the doors that it needs open."""
        needed: list[Any] = [way.door for way in self.corridor.doorways(doors.CALLING + self.body.radius)]
        return needed if self.crossing is None else [*needed, self.crossing.link]

    def may_enter(self) -> bool:
        """Return whether it is near the start of its crossing, with nobody coming the other way."""
        return self._is_calling() and (self.corridor.has_turn or self.corridor.bottleneck() is None)

    def may_step(self, point: Vec) -> bool:
        """Return whether it may go toward a point, while it keeps to no surface."""
        return self.passage is None or self._link().holds(self, point)

    def is_at_home(self) -> bool:
        """Return whether it stands where it has arrived, or where its user has put it."""
        return self.state is State.STAND and self.trip is None and self.home is None and not self.is_passive

    def askers(self) -> tuple[Traveller, ...]:
        """Return those for whom it makes way."""
        return () if self.yielding is None else self.yielding.askers

    def is_trapped(self) -> bool:
        return self.yielding is not None and self.yielding.is_trapped

    # Orders

    def begin(self, journey: Trip) -> None:
        """Take on a journey, in place of any other."""
        self.end()
        self.journey, self.home, self.needs_a_plan, self.corridor.stalled = journey, None, True, 0.0

    def end(self) -> None:
        """Stay where it is, as its journey is over. It first finishes crossing a gap, or making way."""
        if self.state is State.YIELD:
            self.crossing = self.ticket = None
        elif self._may_turn_back() or self._link().takes_orders():
            self._stand_still()
        elif (
            self.crossing is not None and self.passage is not None and self.passage.phase is not Phase.LEAVING
        ):
            self.crossing = self.crossing._replace(off=None)

    def halt(self) -> None:
        """Take in that its mover has stopped dead."""
        self.velocity = self.wish = STILL

    def make_way(self, asker: Traveller, round: Round) -> None:
        """Get out of another traveller's way, if that has the higher rank or has asked before."""
        again = asker in self.askers() and not self.is_trapped()
        outranked = again or (asker.rank, asker.body.part.id) < (self.rank, self.body.part.id)
        is_on_its_way = again and self.wish != STILL and self.corridor.stalled < _INSISTS
        if self.is_passive or is_on_its_way or not outranked or round.now < self.sought + _RETRY:
            return
        if self._may_turn_back():
            self._take_refuge(asker, round)
        elif self.passage is not None and self.passage.phase is Phase.ABOARD and self.wish == STILL:
            aside = self._link().aside(self, claims_on(self, [asker])[0].is_clear, round)
            self.passage, self.sought = aside or self.passage, round.now

    # World states

    @property
    def _stored_corridor(self) -> _StoredCorridor:
        return record_of(self.corridor)

    @property
    def _stored_crossing(self) -> _StoredCrossing | None:
        return self.crossing and _StoredCrossing(self.crossing.link.number, *self.crossing[1:])

    @property
    def _stored_yielding(self) -> _StoredYielding | None:
        askers = tuple(each.body.part.id for each in self.askers())
        return self.yielding and _StoredYielding(askers, *self.yielding[1:])

    def resume(self, record: Record, links: Sequence[Link], others: Mapping[int, Traveller]) -> None:
        """Take on its record. If that cannot be so in this world, it plans anew from where it is."""
        load_record(record, self)
        if (way := record["crossing"]) is not None:
            self.crossing = Crossing(links[way.link], way.on, way.off)
        if (made := record["yielding"]) and (askers := tuple(others[i] for i in made.askers if i in others)):
            self.yielding = Yielding(askers, made.rank, made.origin, made.is_trapped)
        corners = record["corridor"]["corners"] or ()
        if not self._is_consistent(len(corners), record["corridor"]["corner"]):
            self._stand_still()
            self.needs_a_plan = True
            return
        if corners:
            floor = self._floor()
            self._walk(
                floor.path_through([nearest_spot(floor.surface, at) for at in corners], self.body.radius)
            )
            self.corridor.track(self.body.position)
        load_record(record["corridor"], self.corridor)

    def _is_consistent(self, corners: int, corner: int) -> bool:
        state, crossing, passage = self.state, self.crossing, self.passage
        if crossing is not None and any((end or 0) >= len(crossing.link.ends(self)) for end in crossing[1:]):
            return False
        walks = passage.phase in _WALKED if passage else state in (State.FOLLOW, State.QUEUE)
        return (
            (state is State.CROSS) == (passage is not None)
            and (passage is None or crossing is not None)
            and (state is State.YIELD) == (self.yielding is not None)
            and (corner < corners if corners else not walks or self.arc is not None)
        )

    # A round

    def sense(self, charts: Mapping[Surface, CarvedNavmesh], round: Round) -> None:
        """Find out where it is. It may have been pushed, or put somewhere else."""
        body, trip = self.body, self.trip
        body.sense()
        if trip is not None and (self.passage is None or self.passage.phase is Phase.ABOARD):
            self.mesh = trip._mesh
        if (chart := charts[self.mesh]) is not self.chart:
            self.chart, self.needs_a_plan = chart, True
        self.place, self.wish = body.position, STILL
        self.is_passive = body.path not in (None, trip and trip._path)
        self.velocity = body.measured_velocity() if self.is_passive else body.velocity(self.velocity)
        if self.is_passive and (self.passage is None or self.passage.phase in _WALKED):
            self.home = None
            self._stand_still()
        self._locate(round)
        self.corridor.advance(body.position, body.radius, round.dt)

    def keep_to_plan(self, round: Round) -> None:
        """Plan again if it must. Raises Stranded if its trip cannot go on."""
        if self.yielding is not None and self._has_made_way(self.yielding, round.now):
            self.state, self.yielding, self.sought = State.STAND, None, -_RETRY
            self.needs_a_plan, self.decided = True, round.now
            self.corridor.clear()
        if (trip := self.trip) is None:
            return
        is_lent = (
            self.passage is not None and self.passage.phase is Phase.CARRIED and self._link().takes_orders()
        )
        if (trip._path is None or self.body.path is not trip._path) and not is_lent:
            raise Stranded("its mover was given another order")
        if round.now >= trip._deadline:
            raise Stranded(f"it timed out{f', as {trip.reason}' if trip.reason else ''}")
        if self.passage is not None:
            if self.passage.phase is Phase.ABOARD and self.needs_a_plan:
                self.crossing = self._planner(trip, round).from_aboard(self._link())
        elif self.state is not State.YIELD and self._must_plan(round):
            self._plan(trip, round)
        if self.crossing is not None and self.ticket is None and self._is_calling():
            self.ticket = round.now

    def request(self, now: float) -> Request | None:
        """Return its wish to pass the next bottleneck, once it is near, or is held up on the way there."""
        corridor = self.corridor
        if self.state not in (State.FOLLOW, State.QUEUE) or (bottleneck := corridor.bottleneck()) is None:
            return None
        if corridor.asked is None:
            if corridor.left >= bottleneck.start + (3.0 if self.pressure else 1.0) * CALLING:
                return None
            corridor.asked = now
        inside = corridor.left <= bottleneck.start
        return Request(
            self, bottleneck, corridor.asked, corridor.has_turn, inside, queueing.is_at_the_end(self)
        )

    def note_turn(self, has_turn: bool) -> None:
        self.corridor.has_turn = has_turn

    def act(self, admitted: Admitted, near: Sequence[Neighbour], round: Round) -> bool:
        """Decide what it wishes to do. Returns whether it has reached its goal."""
        if self.corridor.hidden > _OUT_OF_SIGHT and self.state in (State.CROSS, State.YIELD):
            self._find_its_way_again()
        if self.state is State.STAND:
            self._stand(round)
        elif self.state is State.YIELD:
            self._yield(admitted, round)
        elif self.state is State.CROSS:
            self._cross(self._link().cross(self, round), admitted, round)
        elif self.crossing is not None and (step := admitted.get((self.crossing.link, self))):
            self._cross(step, admitted, round)
        elif self._follow(admitted, near, round) and self.trip is not None:
            ends_here = self.crossing is None and self.blocked is None and not self.needs_a_plan
            return ends_here and queueing.has_arrived(self, near, round)
        return False

    def ask(self, near: Sequence[Neighbour], round: Round) -> None:
        """Have others make way: those on the far end of its link, or those in its way if it is held up."""
        if self.far_end is not None:
            for other in (each for each in round.everyone if each is not self):
                if math.dist(other.place, self.far_end) < self.body.radius + other.body.radius + CLEARANCE:
                    other.make_way(self, round)
        held = max(self.pressure, self.corridor.stalled - 1.0)
        if held > 0.0 and self.wish != STILL and self.rank.doing < STANDING:
            for other in queueing.in_the_way(self, near):
                patience = _ASKS_AFTER.get(math.ceil(other.rank.doing), _INSISTS)
                patience = min(patience, _ASKS_AFTER[STANDING]) if self.yielding else patience
                if held >= patience and (self.is_trapped() or other not in self.askers()):
                    other.make_way(self, round)

    def move(self, stride: Stride | None, dt: float) -> None:
        """Give its mover the velocity that it can have. There is none for a passive traveller."""
        if stride is None:
            self.pressure = 0.0
            return
        (wx, wy), self.velocity, self.swerve = self.wish, stride.velocity, stride.swerve
        slow = wx * self.velocity[0] + wy * self.velocity[1] < _SLOW * (wx * wx + wy * wy)
        self.pressure = max(0.0, min(_HELD_UP, self.pressure + (dt if slow else -dt))) if wx or wy else 0.0
        self.body.drive(stride, self.reach if wx or wy else 0.0, self.arc)

    # The states

    def _stand(self, round: Round) -> None:
        """One that has made way goes back, once it can do so without displacing anyone."""
        self.rank = Rank.of(STANDING)
        if self.home is not None and self.trip is None and round.now > self.decided + 2.0 * _RETRY:
            self.decided = round.now - _RETRY
            if (path := way_back(self, self.home, round)) is not None:
                self.state = State.FOLLOW
                self._walk(path)

    def _follow(self, admitted: Admitted, near: Sequence[Neighbour], round: Round) -> bool:
        """Go on along its corridor, or queue. Returns whether it goes on."""
        corridor, body = self.corridor, self.body
        if self.arc is not None:
            self._head_for(
                pm.add_scaled(body.position, (*body.heading(), 0.0), self.arc.sign), 0.1, Rank.of(LEAVING)
            )
            corridor.stalled += round.dt
        elif self._has_strayed():
            self._head_for(
                corridor.spot.point, corridor.off(body.position) + body.precision, Rank.of(LEAVING)
            )
        elif (wait := queueing.why_queue(self, admitted, near)) is not None:
            self.state, self.rank, corridor.stalled = State.QUEUE, Rank.of(QUEUEING), 0.0
            self._report("waiting", round, wait)
            return False
        else:
            self._head_for(corridor.aim(), corridor.left, self._rank_on_its_way())
        self.state = State.FOLLOW
        self._report_progress(near, round)
        if self.trip is None and (corridor.left < body.precision or corridor.stalled > _INSISTS):
            self.home, self.decided = self.home if corridor.left > NEAR_THE_GOAL else None, round.now
            self._stand_still()
        return True

    def _yield(self, admitted: Admitted, round: Round) -> None:
        assert self.yielding is not None
        corridor = self.corridor
        if corridor.left < (NEAR_THE_GOAL if corridor.stalled > _RETRY else self.body.precision):
            corridor.clear()
        if corridor.path is not None and queueing.shut_door(self, admitted) is None:
            aim = corridor.spot.point if self._has_strayed() else corridor.aim()
            self._head_for(aim, corridor.left, self.yielding.rank)
            self._report_progress((), round)
        else:
            self.rank = Rank.of(QUEUEING) if corridor.path is None else self.yielding.rank
            cure = f"see why body {self.yielding.askers[0].body.part.id} does not get past"
            self._report("waiting", round, Wait("it makes way for others", cure))

    def _cross(self, step: LinkStep, admitted: Admitted, round: Round) -> None:
        """Do what its link says."""
        if step.passage is None:
            self._come_off(step.missed, round)
            return
        self.state, self.passage, self.far_end, phase = State.CROSS, step.passage, None, step.passage.phase
        if step.path is not None:
            self._walk(step.path)
        elif phase not in _WALKED:
            self.corridor.leave()
        if phase is Phase.ABOARD:
            self._ride(step.at or self.body.position)
        elif step.at is not None:
            self.far_end, self.rank, self.corridor.stalled = step.at, self._rank_on_its_link(), 0.0
            if phase is Phase.CARRIED:  # others keep clear of where it will land
                self.place, self.velocity, self.is_passive = step.at, STILL, True
        elif queueing.shut_door(self, admitted) is None:
            self._head_for(self.corridor.aim(), self.corridor.left, self._rank_on_its_link())
        self._report(
            "waiting" if step.wait else "riding" if phase is Phase.ABOARD else "moving", round, step.wait
        )

    def _ride(self, place: Vec) -> None:
        away = pm.flat_distance(place, self.body.position)
        if away > (1.0 if self.rank.doing == WALKING else 1.5) * self.body.precision:
            self._head_for(place, away, Rank.of(WALKING, away))
        else:
            self.rank = Rank.of(QUEUEING)

    # Changes of state

    def _stand_still(self) -> None:
        self.state, self.rank = State.STAND, Rank.of(STANDING)
        self.crossing = self.passage = self.ticket = self.far_end = None
        self.yielding = self.blocked = self.arc = None
        self.corridor.clear()

    def _take_refuge(self, asker: Traveller, round: Round) -> None:
        self.sought = round.now
        if (found := refuge_from(self, asker, round)) is not None:
            if self.trip is None and self.home is None and self.body.leeway < math.inf:
                self.home = self.body.position
            self.passage = self.arc = self.far_end = None
            self.state, self.yielding, self.rank, self.wish = State.YIELD, found[0], found[0].rank, STILL
            self._walk(found[1])

    def _has_made_way(self, yielding: Yielding, now: float) -> bool:
        forgotten = self.corridor.path is None and now > self.sought + _FORGOTTEN
        return forgotten or self.corridor.hidden > _INSISTS or not yielding.is_needed(self)

    def _come_off(self, missed: bool, round: Round) -> None:
        link, trip = self._link(), self.trip
        if trip is not None and missed:
            trip._missed += (link.number,)
        if trip is not None and link.takes_orders():
            round.later(lambda: self._take_back_its_mover(trip))
        self._stand_still()
        self.corridor.leave()
        self.needs_a_plan, self.is_passive = True, False

    def _take_back_its_mover(self, trip: Trip) -> None:
        """Give its mover the trip's path again, if the user has ended that to take it across a link."""
        if self.trip is trip and self.body.path is not trip._path and self.body.exists():
            trip._path = self.body.take_path(trip._goal)

    def _locate(self, round: Round) -> None:
        """Follow its body over its surface. If that has left the surface, it may be on a carrier."""
        corridor, position = self.corridor, self.body.position
        if self.passage is None and corridor.path is None:
            corridor.keep_to(self.chart.open.surface, position)
        if corridor.surface is None or (miss := corridor.track(position)) <= 0.8 * self.chart.fit.radius:
            return
        self.home = self.home if miss < OFF_THE_MESH else None
        for link in round.links if self.passage is None else ():
            if (passage := link.found_aboard(self)) is not None:
                self._stand_still()
                corridor.leave()
                self.state, self.crossing, self.passage = State.CROSS, Crossing(link, None, None), passage
                self.home, self.needs_a_plan = None, True
                return

    # Planning

    def _must_plan(self, round: Round) -> bool:
        body, corridor = self.body, self.corridor
        jumps = body.is_airborne() and body.position[2] > corridor.spot.point[2] - _FALLING
        if jumps and self.state is not State.STAND:
            return False
        if self.arc is not None:
            return corridor.off(body.position) < 1e-3 or corridor.stalled > 10.0 * _HELD_UP
        is_out = self.blocked == ON_BLOCKED_FLOOR and corridor.left < AT_A_STOP
        astray = (
            corridor.hidden > _OUT_OF_SIGHT or math.dist(corridor.spot.point, body.position) > OFF_THE_MESH
        )
        unsettled = self.crossing is not None or self.blocked is not None or corridor.stalled > _HELD_UP
        if self.needs_a_plan or is_out or astray or (unsettled and round.now - self.decided > _HELD_UP):
            return True
        return self.crossing is not None and self.crossing.link.refusal(self) is not None

    def _planner(self, trip: Trip, round: Round) -> Planner:
        self.needs_a_plan, self.decided = False, round.now
        planner = Planner(self, trip, round)
        self.goal = planner.goal.point
        return planner

    def _plan(self, trip: Trip, round: Round) -> None:
        body, corridor, floor = self.body, self.corridor, self.chart.open.surface
        before, stalled, had_an_arc = self.state, corridor.stalled, self.arc is not None
        self.state, self.arc = State.STAND, None  # as it stays, if there is no route
        planner = self._planner(trip, round)
        corridor.keep_to(floor, body.position)
        if (before is State.STAND or (stalled > _HELD_UP and not had_an_arc)) and corridor.off(
            body.position
        ) > 0.1:
            self.arc = body.way_onto(floor)
        if self.arc is not None:
            corridor.clear()
        else:
            path, crossing, self.blocked = planner.from_floor(corridor.spot)
            self.crossing, self.ticket = crossing, self.ticket if crossing == self.crossing else None
            self._walk(path)
            corridor.stalled = stalled
        self.state = State.QUEUE if before is State.QUEUE else State.FOLLOW

    def _find_its_way_again(self) -> None:
        """Take a new path to the same end, as it has been pushed out of sight of the old one."""
        assert self.corridor.path is not None
        stalled = self.corridor.stalled
        if (path := path_on(self._floor(), self, self.corridor.path.corners[-1].point)) is not None:
            self._walk(path)
            self.corridor.stalled = stalled

    def _walk(self, path: Path) -> None:
        self.corridor.follow(path)
        self.corridor.advance(self.body.position, self.body.radius, 0.0)

    def _floor(self) -> Network:
        """Return the floor on which its corridor lies."""
        if self.passage is not None:
            return self._link().network(self)
        return self.chart.bare if self.blocked == ON_BLOCKED_FLOOR else self.chart.open

    # Small questions

    def _link(self) -> Link:
        assert self.crossing is not None
        return self.crossing.link

    def _is_calling(self) -> bool:
        return self.state in (State.FOLLOW, State.QUEUE) and self.corridor.left < CALLING + self.body.radius

    def _may_turn_back(self) -> bool:
        """Return whether it is on no link, or has been admitted to one but has not left the floor."""
        if self.passage is None or self.passage.phase is not Phase.ENTERING:
            return self.passage is None
        return math.dist(self.chart.open.surface.nearest(self.body.position)[0], self.body.position) < 0.05

    def _has_strayed(self) -> bool:
        """Return whether it must go back onto its surface. A person who does goes all the way."""
        if self.passage is not None or self.body.is_airborne():
            return False
        returning = self.rank == Rank.of(LEAVING) and self.body.is_agile
        return (
            self.corridor.off(self.body.position)
            > (0.05 if returning else self.body.leeway) * self.body.radius
        )

    def _rank_on_its_way(self) -> Rank:
        if self.trip is None:
            return Rank.of(STANDING)
        bottleneck = self.corridor.bottleneck() if self.corridor.has_turn else None
        doing, through = (WALKING, 0.0) if bottleneck is None else (PASSING, bottleneck.end)
        return Rank.of(doing - self.body.precedence, self.corridor.left - through)

    def _rank_on_its_link(self) -> Rank:
        """Of those who enter, the one that is nearest to the link's end is first, wherever its place is."""
        assert self.crossing is not None and self.passage is not None
        path, on, distance = self.corridor.path, self.crossing.on, 0.0
        if path is not None:
            distance = self.corridor.left
            if on is not None and self.passage.phase is Phase.ENTERING:
                distance -= pm.flat_distance(self._link().ends(self)[on], path.corners[-1].point)
        return Rank.of(
            (LEAVING if self.passage.phase is Phase.LEAVING else ENTERING) - self.body.precedence, distance
        )

    def _head_for(self, point: Vec, left: float, rank: Rank) -> None:
        """Wish to go that way, slowly enough to stop after `left` metres."""
        x, y, _ = pm.sub(point, self.body.position)
        share = self.body.speed_for(left) / distance if (distance := math.hypot(x, y)) else 0.0
        self.wish, self.reach, self.rank = (x * share, y * share), left, rank

    def _report_progress(self, near: Sequence[Neighbour], round: Round) -> None:
        if self.corridor.stalled < _HELD_UP * (1 if self.arc is None else 5):
            self._report("moving", round)
        elif not self.body.pace:
            self._report("waiting", round, Wait("its speed is 0", "give its mover a speed"))
        else:
            cure = "if that is not in the navmesh, give it to add_obstacle, or bake again"
            for other in queueing.in_the_way(self, near)[:1]:
                cure = f"body {other.body.part.id} cannot make way, so send it somewhere else"
            self._report("waiting", round, Wait("something is in its way", cure))

    def _report(self, state: TripState, round: Round, wait: Wait | None = None) -> None:
        if (trip := self.trip) is not None and wait is not None:
            trip._wait(wait, round.now)
        elif trip is not None:
            trip._report(state)
