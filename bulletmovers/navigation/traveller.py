"""Traveller: a member of the crowd on its journey, stage by stage."""

from __future__ import annotations

import enum
import math
from collections.abc import Callable
from typing import Any

from bulletmovers.agents.velocity_model import STILL
from bulletmovers.core import pose as pm
from bulletmovers.core.paths import PathAhead
from bulletmovers.core.pose import Vec
from bulletmovers.core.state import State, Stateful
from bulletmovers.navigation import member as ranks
from bulletmovers.navigation.carrier import Carrier
from bulletmovers.navigation.chart import Chart, Network
from bulletmovers.navigation.member import Member, Rank
from bulletmovers.navigation.routes import Planner, Ride
from bulletmovers.navigation.trip import Order
from bulletmovers.navigation.turns import Request
from bulletmovers.navigation.way import Narrows, Way, way_between
from bulletmovers.navmesh.surface import Spot, Surface, look, nearest_spot

OFF_THE_MESH = 1.0  # m
NEAR_THE_GOAL = 0.3  # m
_PROGRESS = 0.1  # m
_OUT_OF_SIGHT = 0.4  # s for which its next corner may be hidden, before it plans again
_ASKING, _WAITING = 4.0, 2.2  # m before narrows at which it asks for its turn, and waits for that
_CLEARED = 0.6  # m after them, at which it is out
_BETTER = 0.8  # of a route's time, that another must beat


class Stage(enum.Enum):
    FLOOR = enum.auto()
    BOARDING = enum.auto()
    ABOARD = enum.auto()
    LEAVING = enum.auto()


class Stranded(Exception):
    """A trip cannot go on. The argument is the reason."""


class Traveller(Stateful):
    __slots__ = (
        "_best", "_corner", "_hidden", "asked", "carrier", "chart", "goal", "home", "left", "member", "mesh",
        "order", "place", "planned", "queued", "ride", "stage", "stalled", "ticket", "turn", "way",
    )  # fmt: skip
    _PARTS = ("member",)

    def __init__(self, member: Member, mesh: Surface) -> None:
        self.member, self.mesh = member, mesh
        self.order: Order | None = None
        self.stage = Stage.FLOOR
        self.chart: Chart | None = None
        """The one on which it last planned. None if it has to plan."""
        self.planned = 0.0
        """When that was."""
        self.goal = member.position
        """Of its last trip, on the mesh."""
        self.home: Vec | None = None
        """Where it stands when it has no trip."""
        self.ride: Ride | None = None
        """The one that it is going to, or is on."""
        self.ticket, self.queued = (0.0, 0), False
        """When it chose that carrier, and whether it is near enough to call it."""
        self.carrier: Carrier | None = None
        self.place = pm.ZERO
        """Its place aboard, in the deck's axes."""
        self.set_way(None)

    def save(self) -> State:
        return super().save() | {"order": self.order and (self.order, self.order.save())}

    def load(self, state: State) -> None:
        order, saved = state["order"] or (None, None)
        super().load(state | {"order": order})
        if order is not None:
            order.load(saved)

    def set_way(self, way: Way | None) -> None:
        self.way, self._corner, self._hidden = way, 1, 0.0
        self.left = self._best = math.inf if way is None else way.left[0]
        self.stalled = 0.0
        """s since it last got on."""
        self.asked: float | None = None
        """When it asked for its turn at the next narrows."""
        self.turn = False

    def ahead(self) -> PathAhead | None:
        """The rest of its way over this floor, and the goal of its trip."""
        if self.order is None or self.order.is_over():
            return None
        corners = self.way.corners[self._corner :] if self.way and self.stage is Stage.FLOOR else ()
        points = [self.member.position, *(corner.point for corner in corners)]
        return PathAhead(self.member.mover, points, self.order.goal)

    def walk_to(self, surface: Surface, goal: Vec) -> bool:
        """Returns whether there is a way. If not, nothing has changed."""
        start, end = nearest_spot(surface, self.member.position), nearest_spot(surface, goal)
        if (
            pm.flat_distance(end.point, goal) > NEAR_THE_GOAL
            or pm.flat_distance(start.point, self.member.position) > OFF_THE_MESH
        ):
            return False
        if (way := way_between(surface, start, end, self.member.radius)) is not None:
            self.member.enter(surface)
            self.set_way(way)
        return way is not None

    def plan(self, chart: Chart, loads_ahead: Callable[[Carrier], int], now: float) -> None:
        """On a floor, or aboard. With no `way` on a floor, or no `ride` aboard, it has to wait."""
        assert self.order is not None
        self.chart, self.planned, member = chart, now, self.member
        goal = nearest_spot(chart.bare.surface, self.order.goal)
        if (miss := math.dist(goal.point, self.order.goal)) > OFF_THE_MESH:
            raise Stranded(f"the goal is {miss:.2f} m off the navmesh")
        berths = {
            carrier: found for carrier, found in chart.berths.items() if self.room_on(found.deck, chart).area
        }
        self.goal = goal.point
        planners = [
            Planner(network, berths, member.pace, loads_ahead) for network in (chart.open, chart.bare)
        ]
        if self.stage is Stage.FLOOR:
            self._plan_on_floor(planners[0], planners[1], goal, now)
            return
        assert self.carrier is not None
        if self.carrier not in berths:
            raise Stranded(f"{self.carrier.name} has no landings for it")
        routes = (
            planner.from_aboard(self.carrier, nearest_spot(planner.network.surface, goal.point))
            for planner in planners
        )
        if (route := next(filter(None, routes), None)) is None:
            raise Stranded("no route leads to the goal")
        self.ride = route.ride

    def room_on(self, deck: Any, chart: Chart) -> Any:
        """The part of a deck's polygon on which it fits."""
        return deck.buffer(min(0.0, chart.bare.surface.fit.radius - self.member.radius))

    def _plan_on_floor(self, planner: Planner, bare: Planner, goal: Spot, now: float) -> None:
        member, surface = self.member, planner.network.surface
        start = nearest_spot(bare.network.surface, member.position)
        if (miss := math.dist(start.point, member.position)) > OFF_THE_MESH:
            raise Stranded(f"it is {miss:.2f} m off the navmesh")
        member.enter(surface)
        end = _open_spot(planner.network, goal)
        route = None if end is None else planner.from_floor(member.spot, end)
        if route is None or end is None:
            if bare.from_floor(start, goal) is None:
                raise Stranded("no route leads to the goal")
            self.ride = None
            self.set_way(None)
            return
        if self.ride is not None and self.ride != route.ride and self.ride.carrier in planner.berths:
            same = planner.from_floor(member.spot, end, self.ride)
            route = same if same is not None and route.seconds > _BETTER * same.seconds else route
        if route.ride != self.ride:
            self.ride, self.ticket, self.queued = route.ride, (now, self.member.body.id), False
        if route.ride is not None and route.ride.on is not None:
            end = planner.network.spot_of(route.ride.on)
        self._change_way(way_between(surface, member.spot, end, member.radius))

    def _change_way(self, way: Way | None) -> None:
        """It keeps its turn at narrows that it still has to pass the same way."""
        old, asked, turn, stalled = self.next_narrows(), self.asked, self.turn, self.stalled
        self.set_way(way)
        new, self.stalled = self.next_narrows(), stalled
        cells = {} if old is None else dict(old.cells)
        if new is not None and any(
            pm.dot(cells.get(cell, pm.ZERO), heading) > 0.5 for cell, heading in new.cells
        ):
            self.asked, self.turn = asked, turn

    def advance(self, dt: float) -> None:
        """Along its way: aim at the furthest corner that it can see."""
        member, way = self.member, self.way
        if way is None or member.surface is None:
            return
        before = self.next_narrows()
        while self._corner + 1 < len(way.corners) and self._is_done_with(
            way.corners[self._corner], way.corners[self._corner + 1]
        ):
            self._corner += 1
        corner = way.corners[self._corner]
        self._hidden = 0.0 if self._sees(corner) else self._hidden + dt
        self.left = way.left[self._corner] + pm.flat_distance(member.position, corner.point)
        if self.next_narrows() != before:
            self.asked, self.turn = None, False
        if not self._best - _PROGRESS < self.left < self._best + 1.0:  # pushed back, it counts from there
            self.stalled, self._best = self.stalled * (self.left > self._best), self.left
        self.stalled += dt
        member.head_for(corner.point, self.left)

    def is_lost(self) -> bool:
        return self._hidden > _OUT_OF_SIGHT

    def _is_done_with(self, corner: Spot, following: Spot) -> bool:
        near = pm.flat_distance(self.member.position, corner.point) < 0.3 * self.member.radius
        return near or self._sees(following)

    def _sees(self, corner: Spot) -> bool:
        assert self.member.surface is not None
        end = look(self.member.surface, self.member.spot, corner.point[0], corner.point[1])[0]
        return math.dist(end.point, corner.point) < 0.05

    def next_narrows(self) -> Narrows | None:
        ahead = () if self.way is None else self.way.narrows
        return next((narrows for narrows in ahead if self.left > narrows.end - _CLEARED), None)

    def request(self, now: float) -> Request | None:
        narrows = self.next_narrows()
        if narrows is None or (self.asked is None and self.left > narrows.start + _ASKING):
            return None
        self.asked = now if self.asked is None else self.asked
        return Request(self, narrows, self.asked, self.turn, self.left <= narrows.start)

    def must_wait_for_its_turn(self) -> bool:
        narrows = self.next_narrows()
        if self.turn or narrows is None or self.asked is None:
            return False
        held_up = self.member.pressure > 0.0 or self.member.rank.kind == ranks.WAITING
        return held_up or self.left < narrows.start + _WAITING + self.member.radius

    def rank_walking(self) -> Rank:
        """Vehicles go first, as people can step aside. Then the one who is nearest to being through."""
        narrows, edge = self.next_narrows(), 0.5 * self.member.is_vehicle
        if self.turn and narrows is not None:
            return Rank(ranks.PASSING - edge, self.left - narrows.end)
        return Rank(ranks.WALKING - edge, self.left)

    def wait(self, reason: str) -> None:
        self.member.wish, self.member.rank, self.stalled = STILL, Rank(ranks.WAITING), 0.0
        self.report("waiting", reason)

    def report(self, state: str, reason: str | None = None) -> None:
        if self.order is not None:
            self.order.state, self.order.reason = state, reason


def _open_spot(network: Network, goal: Spot) -> Spot | None:
    spot = nearest_spot(network.surface, goal.point)
    return spot if math.dist(spot.point, goal.point) < 0.5 * NEAR_THE_GOAL else None
