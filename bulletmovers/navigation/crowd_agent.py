"""CrowdAgent: one traveller, as a state machine that alone changes its state.

In each round the crowd has it `sense`, `keep_to_plan`, `act`, `ask` others to make way, and `move`.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from bulletmovers.agents.velocity_model import STILL, Pair
from bulletmovers.core import pose as pm
from bulletmovers.core.paths import PathAhead
from bulletmovers.core.pose import Vec
from bulletmovers.core.state import Stateful
from bulletmovers.navigation import doors
from bulletmovers.navigation.carved_navmesh import CarvedNavmesh, Network
from bulletmovers.navigation.corridor import Path, PathCorridor
from bulletmovers.navigation.links import (
    CLEARANCE,
    NEAR_THE_GOAL,
    OFF_THE_MESH,
    Crossing,
    Link,
    Passage,
    Phase,
    Round,
    Step,
    Traveller,
    path_on,
)
from bulletmovers.navigation.locomotion import Arc, HalfPlane, Locomotion
from bulletmovers.navigation.priority import (
    ENTERING,
    LEAVING,
    PASSING,
    QUEUEING,
    STANDING,
    WALKING,
    Claim,
    Rank,
    Request,
    State,
)
from bulletmovers.navigation.routes import Planner
from bulletmovers.navigation.trip import Journey, Stranded, Wait
from bulletmovers.navigation.yielding import LANE, Yielding, claims_on, nearest_where, refuge_from, way_back
from bulletmovers.navmesh.surface import Spot, Surface, nearest_spot, slide

HELD_UP = 3.0  # s without getting on, after which a trip is "waiting", and plans again that often
_ASKS_AFTER = {STANDING: 0.3, QUEUEING: 0.0}  # s that one is held up before it asks another who is doing that
_INSISTS = 2.0  # the same, for one who is on the move, and may well go of its own accord
_RETRY = 1.0  # s between two searches for a refuge, or for the way back
_FORGOTTEN = 20.0  # s for which it stays in a refuge, for someone who does not get on
_CALLING, _AT_A_LINK, _AT_A_TURN, _AT_A_STOP = (
    4.0,
    1.0,
    2.2,
    0.3,
)  # m ahead at which it asks for, or waits at, each
_BESIDE = 0.2  # m between two bodies
_ASTRAY, _STOREY, _FALLING = 0.3, 0.7, 5.0  # m across and down, from which it is looked for, or given up
_OUT_OF_SIGHT = 0.4  # s for which its next corner may be hidden, before it plans again

ON_BLOCKED_FLOOR = Wait("it stands in an obstacle or a forbidden area", "clear its way out")
_FOR_A_TURN = Wait("others are coming through a narrow place", "widen it, or add another way")


class Neighbour(NamedTuple):
    agent: CrowdAgent
    x: float
    y: float
    distance: float
    reach: float
    """The distance at which the two touch."""


class Stride(NamedTuple):
    """The velocity that a traveller can have among its neighbours."""

    velocity: Pair
    swerve: float = 0.0
    """The angle by which it goes to the left of its wish."""
    limits: Sequence[HalfPlane] = ()


Admitted = Mapping[tuple[Link, Traveller], Step]


class CrowdAgent(Stateful):
    """A traveller. Others may read its attributes, and it alone sets them."""

    __slots__ = (
        "arc",
        "blocked",
        "body",
        "chart",
        "corridor",
        "crossing",
        "decided",
        "far_end",
        "goal",
        "home",
        "is_passive",
        "journey",
        "mesh",
        "needs_a_plan",
        "passage",
        "place",
        "pressure",
        "rank",
        "reach",
        "sought", "spot",
        "state",
        "surface",
        "swerve",
        "ticket",
        "velocity",
        "wish",
        "yielding",
    )  # fmt: skip
    _PARTS = ("corridor",)

    def __init__(self, body: Locomotion, mesh: Surface, chart: CarvedNavmesh) -> None:
        self.body, self.mesh, self.chart, self.corridor = body, mesh, chart, PathCorridor()
        self.state, self.is_passive = State.STAND, False  # a passive one is moved by someone else
        self.journey: Journey | None = None  # its present or last trip
        self.goal = body.position  # of that, on the mesh
        self.home: Vec | None = None  # where it stood before it made way, if it has no trip
        self.needs_a_plan, self.decided = False, -HELD_UP  # and when it last planned, or sought a refuge
        self.blocked: Wait | None = None  # what stops it at the end of its corridor
        self.arc: Arc | None = None
        self.crossing: Crossing | None = None  # which it is on, or on its way to
        self.passage: Passage | None = None
        self.ticket: float | None = None
        self.far_end: Vec | None = None  # of its link, which it needs to be free
        self.yielding: Yielding | None = None
        self.sought = -_RETRY  # when it last looked for a refuge
        self.surface: Surface | None = None  # to which it keeps, unless a link has it
        self.spot, self.place = Spot(-1, pm.ZERO), body.position  # on that, and where others take it to be
        self.wish, self.reach, self.rank = STILL, 0.0, Rank(STANDING)  # and how far the wish holds good
        self.velocity, self.swerve, self.pressure = STILL, 0.0, 0.0  # and the seconds that it is held up

    @property
    def trip(self) -> Journey | None:
        """Its journey, unless that is over."""
        return None if self.journey is None or self.journey.is_over() else self.journey

    def begin(self, journey: Journey) -> None:
        """Take on a journey, in place of any other."""
        self.journey, self.home, self.needs_a_plan, self.corridor.stalled = journey, None, True, 0.0
        if self.state in (State.STAND, State.FOLLOW, State.QUEUE):
            self._stand_still()

    def end(self) -> None:
        """Stay where it is, as its journey is over.

        If it is crossing a gap or making way, it goes on with that.
        """
        self.velocity = self.wish = STILL
        if self.state is State.CROSS:
            assert self.crossing is not None and self.passage is not None
            self.crossing = (
                self.crossing._replace(off=None) if self.passage.phase is not Phase.LEAVING else self.crossing
            )
        elif self.state is State.YIELD:
            self.crossing = self.ticket = None
        else:
            self._stand_still()

    def resume(self, stored: Mapping[str, Any], progress: Mapping[str, Any]) -> None:
        """Take on the attributes and the corridor that a world state has. If they disagree, it plans anew."""
        self.load(self.save() | dict(stored))
        crossing, corners = self.crossing, progress["corners"] or ()
        usable = (
            crossing is None
            or not crossing.link.refusal(self)
            or (self.passage and crossing.link.found_aboard(self))
        )
        ends = len(crossing.link.ends(self)) if crossing is not None and usable else 0
        walks = (
            self.passage.phase in (Phase.ENTERING, Phase.LEAVING)
            if self.passage
            else self.state in (State.FOLLOW, State.QUEUE)
        )
        agrees = (
            (self.state is State.CROSS) == (self.passage is not None and crossing is not None)
            and (self.state is State.YIELD) == (self.yielding is not None)
            and (self.arc is not None or not walks or progress["corner"] < len(corners))
            and (crossing is None or (usable and all(end is None or end < ends for end in crossing[1:])))
        )
        if not agrees:
            self._stand_still()
            self.needs_a_plan = True
        elif progress["corner"] < len(corners):
            floor = self._floor()
            self._walk(
                floor.path_through(
                    [nearest_spot(floor.surface, point) for point in corners], self.body.radius
                )
            )
            self.spot = nearest_spot(floor.surface, self.body.position)
            self.corridor.load(self.corridor.save() | dict(progress))
        else:
            self.corridor.stalled = progress["stalled"]

    def route(self) -> list[Vec]:
        """Return the way that it needs, from where it is."""
        if self.far_end is not None:
            return [self.far_end]
        return [
            self.body.position,
            *(self.corridor.ahead() if not self._has_strayed() else [self.spot.point]),
        ]

    def ahead(self) -> PathAhead | None:
        """Return the rest of its way over this floor, and the goal of its trip, in world coordinates."""
        if self.trip is None:
            return None
        self.body.sense()
        points = [self.body.position, *(self.corridor.ahead() if self.state is not State.YIELD else ())]
        to_world = self.body.frame.to_world
        return PathAhead(self.body.mover, [to_world(point) for point in points], to_world(self.trip.goal))

    def sense(self, charts: Mapping[Surface, CarvedNavmesh], round: Round) -> None:
        """Find out where it is. It may have been pushed, or put somewhere else."""
        body, trip = self.body, self.trip
        body.sense()
        if trip is not None and (self.passage is None or self.passage.phase is Phase.ABOARD):
            self.mesh = trip.mesh
        if (chart := charts[self.mesh]) is not self.chart:
            self.chart, self.needs_a_plan = chart, True
        self.place, self.wish = body.position, STILL
        self.is_passive = body.orders.path not in (None, trip and trip.path)
        self.velocity = body.measured_velocity() if self.is_passive else body.velocity(self.velocity)
        if self.is_passive and (
            self.passage is None or self.passage.phase in (Phase.ENTERING, Phase.LEAVING)
        ):
            self.home = None
            self._stand_still()
        self._locate(round)
        self.corridor.advance(self.spot, body.position, body.radius, round.dt)

    def keep_to_plan(self, round: Round) -> None:
        """Plan again if it must. Raises Stranded if its trip cannot go on."""
        if self.yielding is not None and self._has_made_way(self.yielding, round.now):
            self.state, self.yielding, self.needs_a_plan, self.decided = State.STAND, None, True, round.now
            self.sought = -_RETRY
            self.corridor.clear()
        if (trip := self.trip) is None:
            return
        carried = self.passage is not None and self.passage.phase is Phase.CARRIED
        if (trip.path is None or self.body.orders.path != trip.path) and not (
            carried and self._link().takes_orders()
        ):
            raise Stranded("its mover was given another order")
        if round.now >= trip.deadline:
            raise Stranded(f"it timed out{f', as {trip.reason}' if trip.reason else ''}")
        if self.passage is not None:
            if self.passage.phase is Phase.ABOARD and self.needs_a_plan:
                self.crossing = self._planner(trip, round).from_aboard(self._link()).crossing
        elif self.state is not State.YIELD and self._must_plan(round):
            self._plan(trip, round)
        if self.crossing is not None and self.passage is None and self.ticket is None:
            self.ticket = (
                round.now
                if self.state is not State.YIELD and self.corridor.left < _CALLING + self.body.radius
                else None
            )

    def may_enter(self) -> bool:
        corridor = self.corridor
        near = self.state in (State.FOLLOW, State.QUEUE) and corridor.left < _CALLING + self.body.radius
        return near and (corridor.has_turn or corridor.bottleneck() is None)

    def links(self) -> list[Link]:
        """Return the links that it uses or is on its way to, and the doors that it needs open."""
        needed: list[Any] = [way.door for way in self.corridor.doorways(doors.CALLING + self.body.radius)]
        return needed if self.crossing is None else [*needed, self.crossing.link]

    def request(self, now: float) -> Request | None:
        """Return its wish to pass the next bottleneck, once it is near."""
        corridor = self.corridor
        if self.state not in (State.FOLLOW, State.QUEUE) or (bottleneck := corridor.bottleneck()) is None:
            return None
        if corridor.asked is None and corridor.left < bottleneck.start + _CALLING * (
            3 if self.pressure else 1
        ):
            corridor.asked = now
        if corridor.asked is None:
            return None
        return Request(
            self,
            bottleneck,
            corridor.asked,
            corridor.has_turn,
            corridor.left <= bottleneck.start,
            self._is_at_the_end(),
        )

    def note_turn(self, has_turn: bool) -> None:
        self.corridor.has_turn = has_turn

    def act(self, admitted: Admitted, near: Sequence[Neighbour], round: Round) -> bool:
        """Decide what it wishes to do. Returns whether it has reached its goal."""
        if self.corridor.hidden > _OUT_OF_SIGHT and self.state in (State.CROSS, State.YIELD):
            self._find_its_way_again()
        if (
            self.crossing is not None
            and self.passage is None
            and (step := admitted.get((self.crossing.link, self)))
        ):
            self.state, self.yielding = State.CROSS, None
            self._take(step, admitted, round)
        elif self.state is State.CROSS:
            self._take(self._link().cross(self, round), admitted, round)
        elif self.state is State.YIELD:
            self._yield(admitted, round)
        elif self.state is State.STAND:
            self._stand(round)
        else:
            self._follow(admitted, near, round)
            return self.state is State.FOLLOW and self._has_arrived(near, round)
        return False

    def ask(self, near: Sequence[Neighbour], round: Round) -> None:
        """If it is held up, have those of a lower rank in its way make way."""
        if self.far_end is not None:
            for other in (each for each in round.everyone if each is not self):
                if math.dist(other.place, self.far_end) < self.body.radius + other.body.radius + CLEARANCE:
                    other.make_way(self, round)
        elif self.wish != STILL and (held := max(self.pressure, self.corridor.stalled - 1.0)) > 0.0:
            for other in self.in_its_way(near):
                patience = _ASKS_AFTER.get(math.ceil(other.rank.doing), _INSISTS)
                patience = min(patience, _ASKS_AFTER[STANDING]) if self.yielding else patience
                if held >= patience and (self.is_trapped() or other not in self.askers()):
                    other.make_way(self, round)

    def in_its_way(self, near: Sequence[Neighbour]) -> list[CrowdAgent]:
        close = [each for each in near if each.distance < each.reach + LANE]
        route = self.route()[:4] if close else ()
        return [
            each.agent for each in close if Claim(route, each.reach).approaches(each.agent.place, CLEARANCE)
        ]

    def make_way(self, asker: Traveller, round: Round) -> None:
        """Get out of another traveller's way, if that has the higher rank or has asked before."""
        again = asker in self.askers() and not self.is_trapped()
        outranked = again or (asker.rank, asker.body.part.id) < (self.rank, self.body.part.id)
        is_on_its_way = again and self.wish != STILL and self.corridor.stalled < _INSISTS
        if self.is_passive or is_on_its_way or not outranked or round.now < self.sought + _RETRY:
            return
        if self.passage is not None and self.passage.phase is Phase.ABOARD:
            if self.wish == STILL:
                self.passage = (
                    self._link().aside(self, claims_on(self, [asker])[0].is_clear, round) or self.passage
                )
                self.sought = round.now
        elif self.passage is None or (self.passage.phase is Phase.ENTERING and self._is_on_the_floor()):
            self._take_refuge(asker, round)

    def askers(self) -> tuple[Traveller, ...]:
        """Return those for whom it makes way."""
        return () if self.yielding is None else self.yielding.askers

    def is_trapped(self) -> bool:
        return self.yielding is not None and self.yielding.is_trapped

    def move(self, stride: Stride | None, dt: float) -> None:
        """Give its mover the velocity that it can have. There is none for a passive traveller."""
        if stride is None:
            self.pressure = 0.0
            return
        (wx, wy), self.velocity, self.swerve = self.wish, stride.velocity, stride.swerve
        slow = wx * self.velocity[0] + wy * self.velocity[1] < 0.35 * (wx * wx + wy * wy)
        self.pressure = max(0.0, min(HELD_UP, self.pressure + (dt if slow else -dt))) if wx or wy else 0.0
        self.body.drive(
            STILL if self.wish == STILL and not self.body.is_agile else self.velocity,
            self.reach,
            stride.limits,
            self.arc,
        )

    def may_step(self, point: Vec) -> bool:
        """Return whether it may go toward a point, while it keeps to no surface."""
        return self.passage is None or self._link().holds(self, point)

    # The states

    def _stand(self, round: Round) -> None:
        """One that has made way goes back, once it can do so without displacing anyone."""
        self.rank = Rank(STANDING)
        if self.home is not None and self.trip is None and round.now > self.decided + 2.0 * _RETRY:
            self.decided = round.now - _RETRY
            if (path := way_back(self, self.home, round)) is not None:
                self.state = State.FOLLOW
                self._walk(path)

    def _take_refuge(self, asker: Traveller, round: Round) -> None:
        self.sought = round.now
        if (found := refuge_from(self, asker, round)) is not None:
            if self.trip is None and self.home is None and self.body.leeway < math.inf:
                self.home = self.body.position
            self.state, self.passage, self.arc, self.far_end, self.wish = State.YIELD, None, None, None, STILL
            self.yielding, self.rank = found[0], found[0].rank
            self._walk(found[1])

    def _has_made_way(self, yielding: Yielding, now: float) -> bool:
        forgotten = self.corridor.path is None and now > self.sought + _FORGOTTEN
        return forgotten or self.corridor.hidden > _INSISTS or not yielding.is_needed(self)

    def _follow(self, admitted: Admitted, near: Sequence[Neighbour], round: Round) -> None:
        corridor, body = self.corridor, self.body
        if self.arc is not None:
            self.wish, self.reach = (
                (pm.scale((*body.heading(), 0.0), 0.5 * self.arc.sign * body.pace)[:2]),
                1.0,
            )
            self.rank, corridor.stalled = Rank(LEAVING), corridor.stalled + round.dt
        elif self._has_strayed():
            self._head_for(self.spot.point, self._off() + body.precision, Rank(LEAVING))
        elif (wait := self._why_queue(admitted, near)) is not None:
            self.state, self.rank, corridor.stalled = State.QUEUE, Rank(QUEUEING), 0.0
            self._report("waiting", round, wait)
            return
        else:
            bottleneck = corridor.bottleneck() if corridor.has_turn else None
            doing, through = (WALKING, 0.0) if bottleneck is None else (PASSING, bottleneck.end)
            rank = (
                Rank(doing - body.precedence, corridor.left - through) if self.trip else Rank(STANDING, -1.0)
            )
            self._head_for(corridor.aim(), corridor.left, rank)
        self.state = State.FOLLOW
        self._report_progress(near, round)
        if self.trip is None and (corridor.left < body.precision or corridor.stalled > _INSISTS):
            self.home, self.decided = self.home if corridor.left > NEAR_THE_GOAL else None, round.now
            self._stand_still()

    def _yield(self, admitted: Admitted, round: Round) -> None:
        assert self.yielding is not None
        corridor = self.corridor
        if corridor.left < (NEAR_THE_GOAL if corridor.stalled > _RETRY else self.body.precision):
            corridor.clear()
        if corridor.path is None or self._shut_door(admitted) is not None:
            self.rank = Rank(QUEUEING) if corridor.path is None else self.yielding.rank
            asker = self.yielding.askers[0].body.part.id
            self._report(
                "waiting", round, Wait("it makes way for others", f"see why body {asker} does not get past")
            )
        else:
            self._head_for(
                self.spot.point if self._has_strayed() else corridor.aim(), corridor.left, self.yielding.rank
            )
            self._report_progress((), round)

    def _take(self, step: Step, admitted: Admitted, round: Round) -> None:
        """Do what its link says."""
        if step.passage is None:
            self._come_off(step.missed, round)
            return
        self.passage, phase, body, was_walking = (
            step.passage,
            step.passage.phase,
            self.body,
            self.rank.doing == WALKING,
        )
        self.far_end = None
        if step.path is not None:
            self._walk(step.path)
        elif phase in (Phase.ABOARD, Phase.CARRIED):
            self.surface, self.is_passive = None, self.is_passive or phase is Phase.CARRIED
            self.corridor.clear()
        self.rank = Rank(
            (LEAVING if phase is Phase.LEAVING else ENTERING) - body.precedence, self._distance_to_the_gap()
        )
        if phase is Phase.ABOARD:
            away, self.rank = pm.flat_distance(step.at or body.position, body.position), Rank(QUEUEING)
            if step.at is not None and away > (body.precision if was_walking else 1.5 * body.precision):
                self._head_for(step.at, away, Rank(WALKING, away))
        elif step.at is not None:
            self.far_end, self.corridor.stalled = step.at, 0.0
            if phase is Phase.CARRIED:  # others keep clear of where it will land
                self.place, self.velocity = step.at, STILL
        elif self._shut_door(admitted) is None:
            self._head_for(self.corridor.aim(), self.corridor.left, self.rank)
        self._report(
            "waiting" if step.wait else "riding" if phase is Phase.ABOARD else "moving", round, step.wait
        )

    def _distance_to_the_gap(self) -> float:
        """Return how far it has to walk to the end of its link that it is crossing, less any beyond that."""
        crossing, path = self.crossing, self.corridor.path
        if crossing is None or path is None:
            return 0.0
        end = crossing.on if self.passage and self.passage.phase is Phase.ENTERING else None
        beyond = (
            0.0 if end is None else pm.flat_distance(crossing.link.ends(self)[end], path.corners[-1].point)
        )
        return self.corridor.left - beyond

    def _come_off(self, missed: bool, round: Round) -> None:
        link, trip = self._link(), self.trip
        if trip is not None and missed:
            trip.missed += (link.number,)
        if trip is not None and link.takes_orders():
            round.later(lambda: self._resume(trip))
        self._stand_still()
        self.surface, self.needs_a_plan, self.is_passive = None, True, False

    def _resume(self, trip: Journey) -> None:
        """Give its mover the trip's path again, if the user has ended that to take it across a link."""
        if self.trip is trip and self.body.orders.path != trip.path and self.body.exists():
            trip.path = self.body.take_path(trip.goal)

    # Planning

    def _must_plan(self, round: Round) -> bool:
        body, corridor = self.body, self.corridor
        if (
            body.is_airborne()
            and body.position[2] > self.spot.point[2] - _FALLING
            and self.state is not State.STAND
        ):
            return False
        if self.arc is not None:
            return self._off() < 1e-3 or corridor.stalled > 10.0 * HELD_UP
        if self.blocked == ON_BLOCKED_FLOOR and corridor.left < _AT_A_STOP:
            return True
        unsettled = self.crossing is not None or self.blocked is not None or corridor.stalled > HELD_UP
        astray = corridor.hidden > _OUT_OF_SIGHT or math.dist(self.spot.point, body.position) > OFF_THE_MESH
        gone = self.crossing is not None and self.crossing.link.refusal(self) is not None
        return self.needs_a_plan or astray or gone or (unsettled and round.now - self.decided > HELD_UP)

    def _planner(self, trip: Journey, round: Round) -> Planner:
        goal, self.needs_a_plan, self.decided = self.chart.bare.spot_at(trip.goal), False, round.now
        if (miss := math.dist(goal.point, trip.goal)) > NEAR_THE_GOAL:
            for link in round.links:
                if link.covers(self, trip.goal):
                    raise Stranded(
                        f"the goal is on {link.name}; give one on a floor, and it will ride if it must"
                    )
        if miss > OFF_THE_MESH:
            raise Stranded(f"the goal is {miss:.2f} m off the navmesh")
        self.goal = goal.point
        return Planner(self, goal, trip.missed, round)

    def _plan(self, trip: Journey, round: Round) -> None:
        body, chart, stalled = self.body, self.chart, self.corridor.stalled
        state = State.QUEUE if self.state is State.QUEUE else State.FOLLOW
        sets_off = self.state is State.STAND or (stalled > HELD_UP and self.arc is None)
        planner, self.state, self.arc = self._planner(trip, round), State.STAND, None
        self._keep_to(chart.open.surface)
        if sets_off and self._off() > 0.1 and (arc := body.way_onto(chart.open.surface)) is not None:
            self.state, self.arc = State.FOLLOW, arc
            self.corridor.clear()
            return
        start = nearest_spot(chart.bare.surface, body.position) if self._off() > _ASTRAY else self.spot
        if (miss := math.dist(start.point, body.position)) > OFF_THE_MESH:
            cure = "" if body.is_agile else ", and has no room to drive onto it; it may need can_reverse=True"
            raise Stranded(f"it is {miss:.2f} m off the navmesh{cure}")
        if self._off() > pm.flat_distance(start.point, body.position) + _ASTRAY and (
            path := self._way_out(start)
        ):
            self.crossing, self.blocked = None, ON_BLOCKED_FLOOR
        else:
            path, crossing, self.blocked = planner.from_floor(self.spot)
            self.crossing, self.ticket = crossing, self.ticket if crossing == self.crossing else None
        self._walk(path)
        self.state, self.corridor.stalled = state, stalled

    def _way_out(self, start: Spot) -> Path | None:
        """Return the shortest path out of the blocked floor on which it stands."""
        bare, floor = self.chart.bare, self.chart.open.surface

        def penalty(spot: Spot) -> float:
            return 0.0 if math.dist(floor.nearest(spot.point)[0], spot.point) < 1e-3 else math.inf

        end = nearest_where(bare.surface, start, penalty)
        return None if end is None else bare.path(start, end, self.body.radius)

    def _find_its_way_again(self) -> None:
        """Take a new path to the same end, as it has been pushed out of sight of the old one."""
        assert self.corridor.path is not None
        stalled = self.corridor.stalled
        if (path := path_on(self._floor(), self, self.corridor.path.corners[-1].point)) is not None:
            self._walk(path)
            self.corridor.stalled = stalled

    def _floor(self) -> Network:
        """Return the floor on which its corridor lies."""
        if self.passage is not None:
            return self._link().network(self)
        return self.chart.bare if self.blocked == ON_BLOCKED_FLOOR else self.chart.open

    def _walk(self, path: Path | None) -> None:
        assert path is not None
        self.corridor.follow(path)
        self.surface, self.spot = path.surface, path.corners[0]
        self.corridor.advance(self.spot, self.body.position, self.body.radius, 0.0)

    def _stand_still(self) -> None:
        self.state, self.rank = State.STAND, Rank(STANDING)
        self.crossing = self.passage = self.ticket = self.yielding = self.blocked = self.arc = (
            self.far_end
        ) = None
        self.corridor.clear()

    # Where it is

    def _locate(self, round: Round) -> None:
        position = self.body.position
        if self.passage is None and (self.surface is None or self.corridor.path is None):
            self._keep_to(self.chart.open.surface)
        if self.surface is None:
            return
        self.spot = slide(self.surface, self.spot, position[0], position[1])
        if (miss := math.dist(self.spot.point, position)) > 0.8 * self.chart.fit.radius:
            if self._off() > _ASTRAY or abs(self.spot.point[2] - position[2]) > _STOREY:
                self.spot = nearest_spot(self.surface, position)
            self.home = self.home if miss < OFF_THE_MESH else None
            for link in round.links if self.passage is None else ():
                if (passage := link.found_aboard(self)) is not None:
                    self._stand_still()
                    self.state, self.crossing, self.passage = State.CROSS, Crossing(link, None, None), passage
                    self.surface, self.home, self.needs_a_plan = None, None, True
                    break

    def _keep_to(self, surface: Surface) -> None:
        if surface is not self.surface:
            self.surface, self.spot = surface, nearest_spot(surface, self.body.position)

    def _off(self) -> float:
        """Return how far it is from its surface, as seen from above."""
        return pm.flat_distance(self.spot.point, self.body.position)

    def _has_strayed(self) -> bool:
        """Return whether it must go back onto its surface. A person who does goes all the way."""
        if self.passage is not None or self.body.is_airborne():
            return False
        returning = self.rank == Rank(LEAVING) and self.body.is_agile
        return self._off() > (0.05 if returning else self.body.leeway) * self.body.radius

    def _is_on_the_floor(self) -> bool:
        return math.dist(self.chart.open.surface.nearest(self.body.position)[0], self.body.position) < 0.05

    def _link(self) -> Link:
        assert self.crossing is not None
        return self.crossing.link

    # Waiting and arriving

    def _why_queue(self, admitted: Admitted, near: Sequence[Neighbour]) -> Wait | None:
        corridor = self.corridor
        will_wait = self.crossing is not None or self.blocked is not None
        if will_wait and (self._is_at_the_end() or any(map(self._queues_behind, self.in_its_way(near)))):
            return self.blocked or self._link().why_wait(self)
        if (door := self._shut_door(admitted)) is not None:
            return door.why_wait(self)
        if corridor.asked is not None and not corridor.has_turn and (bottleneck := corridor.bottleneck()):
            held_up = self.pressure > 0.0 or self.state is State.QUEUE
            if held_up or corridor.left < bottleneck.start + _AT_A_TURN + self.body.radius:
                return _FOR_A_TURN
        return None

    def _is_at_the_end(self) -> bool:
        """Return whether it is near enough to wait for its link or its blockage. One that waits stays put."""
        if self.crossing is None and self.blocked is None:
            return False
        near = _AT_A_STOP
        if self.crossing is not None:  # it keeps out of a short passage, by which others will come out
            narrow = self.corridor.path.bottlenecks if self.corridor.path else ()
            starts = [
                each.start + _AT_A_STOP
                for each in narrow[-1:]
                if each.start < _CALLING - _AT_A_LINK - _AT_A_STOP
            ]
            near = max([_AT_A_LINK, *starts]) + self.body.radius
        return self.corridor.left < near + _AT_A_LINK * (self.state is State.QUEUE)

    def _queues_behind(self, other: CrowdAgent) -> bool:
        same = (
            self.blocked == other.blocked
            and (self.crossing or (None, None))[:2] == (other.crossing or (None, None))[:2]
        )
        return same and other.state is State.QUEUE and other.corridor.left < self.corridor.left

    def _shut_door(self, admitted: Admitted) -> Link | None:
        """Return the door that is right in front of it, if that has not admitted it."""
        stopping = self.body.pace * self.body.pace / max(self.body.speed_for(1.0), 1e-3) ** 2 * _AT_A_STOP
        ways: list[Any] = self.corridor.doorways(_AT_A_STOP + min(stopping, 1.0))
        return next((way.door for way in ways if (way.door, self) not in admitted), None)

    def _has_arrived(self, near: Sequence[Neighbour], round: Round) -> bool:
        """It has at its goal, beside one whose place that is, or beside others who came for the same."""
        body, goal, left = self.body, self.goal, self.corridor.left
        if self.trip is None or self.crossing is not None or self.blocked is not None or self.needs_a_plan:
            return False
        slowed = self.pressure > 0.2 or self.corridor.stalled > 1.0
        if left < (0.8 * NEAR_THE_GOAL if slowed else body.precision):
            return True
        distance = pm.flat_distance(body.position, goal)
        for host, _, _, gap, reach in (
            near if left < 1.2 * distance + body.radius else ()
        ):  # else a wall is between
            if gap < reach + _BESIDE and self._stands_on_its_goal(host):
                return True
            if (
                gap < reach + _BESIDE
                and slowed
                and host.is_at_home()
                and math.dist(host.place, goal) < distance
            ):
                shares = math.dist(host.goal, goal) < reach - 0.7 * NEAR_THE_GOAL
                if shares and any(map(self._stands_on_its_goal, round.everyone)):
                    return True
        return False

    def is_at_home(self) -> bool:
        """Return whether it stands where it has arrived, or where its user has put it."""
        return self.state is State.STAND and self.trip is None and self.home is None and not self.is_passive

    def _stands_on_its_goal(self, host: Traveller) -> bool:
        reach = self.body.radius + host.body.radius
        return host.is_at_home() and math.dist(host.place, self.goal) < reach - 0.7 * NEAR_THE_GOAL

    def _head_for(self, point: Vec, left: float, rank: Rank) -> None:
        """Wish to go that way, slowly enough to stop after `left` metres."""
        x, y, _ = pm.sub(point, self.body.position)
        share = self.body.speed_for(left) / distance if (distance := math.hypot(x, y)) else 0.0
        self.wish, self.reach, self.rank = (x * share, y * share), left, rank

    def _report_progress(self, near: Sequence[Neighbour], round: Round) -> None:
        if self.corridor.stalled < HELD_UP * (1 if self.arc is None else 5):
            self._report("moving", round)
        elif not self.body.pace:
            self._report("waiting", round, Wait("its speed is 0", "give its mover a speed"))
        else:
            ids = [other.body.part.id for other in self.in_its_way(near)]
            cure = (
                f"body {ids[0]} cannot make way, so send it somewhere else"
                if ids
                else "it is not in the navmesh, so give it to add_obstacle, or bake again"
            )
            self._report("waiting", round, Wait("something is in its way", cure))

    def _report(self, state: str, round: Round, wait: Wait | None = None) -> None:
        if (trip := self.trip) is not None:
            if wait is None:
                trip.report(state)
            else:
                trip.wait(wait, round.now)
