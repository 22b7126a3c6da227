"""Carrier: a platform that takes travellers, and what can be told of its times."""

from __future__ import annotations

import itertools
import math

from bulletmovers.bullet import bodies
from bulletmovers.core import pose as pm
from bulletmovers.core.cframe import CFrame, as_pose
from bulletmovers.core.pose import Pose
from bulletmovers.motion.primitives import Leg
from bulletmovers.motion.profile import Limits
from bulletmovers.movers.platform import MovingPlatform, Visit, timetable_of
from bulletmovers.navmesh.carving import Prism
from bulletmovers.sim.kinematic_body import deck_of
from bulletmovers.sim.schedule import task_of

NEVER = 1e5  # s; the wait for a carrier that is of no use now, so that any other way is better
_LEAST_REST = 1.5  # s, without which nobody can board or get off
_EXCHANGE = 5.0  # s that a lift stands while travellers get on or off
_PIECE, _PIECE_TURN = 1.0, 0.2  # m of climb and rad of turn, in each piece of its sweep
_CLEAR = 0.5  # m above and below its sweep, within which a floor is its pit


class Carrier:
    """Immutable. `shape` is the deck's prism where it is now."""

    def __init__(self, platform: MovingPlatform, capacity: int | None, shape: Prism) -> None:
        self.platform, self.capacity, self.deck = platform, capacity, deck_of("platform", platform.body)
        self.is_lift, self._client = platform.mode == "call", platform.body.world.client
        self.name = f"the {'lift' if self.is_lift else 'ferry'} (body {self.deck.id})"
        self.stops: list[Pose] = []
        turn = self.deck.pivots.target[1]
        for stop in platform.stops:
            self.stops.append(as_pose(stop) if isinstance(stop, CFrame) else (tuple(stop.tolist()), turn))
            turn = self.stops[-1][1]
        self.sweep = tuple(self._sweep(shape, pm.invert(self.pose())))
        """The space that it may pass through."""

    def pose(self) -> Pose:
        return bodies.pivot(self._client, self.deck.id)

    def has_body(self) -> bool:
        return bodies.alive(self._client, self.deck.token)

    def is_gone(self) -> bool:
        return task_of(self.platform).destroyed or not self.has_body()

    def is_halted(self) -> bool:
        return self.is_gone() or timetable_of(self.platform, 0) is None

    def resting(self) -> Visit | None:
        """Its present stay at a stop."""
        stop = self.platform.current_stop if self.has_body() else None
        if stop is None:
            return None
        visits = None if self.is_gone() else timetable_of(self.platform, 1)
        return visits[0] if visits else Visit(stop, 0.0, math.inf)

    def seconds(self, start: Pose, stop: int) -> float:
        """For one leg."""
        platform, goal = self.platform, self.stops[stop]
        if not platform.speed:
            return NEVER
        limits = Limits(
            platform.speed, platform.turn_speed, platform.max_acceleration or 1e6, platform.max_jerk
        )
        return Leg(start, goal, limits, pm.NO_TWIST, math.inf).duration

    def arrival(self, on: int, off: int, ready: float, loads_ahead: int) -> float:
        """When one gets to `off` who is at `on` in `ready` seconds, behind that many full loads."""
        if self.is_halted():
            return ready + NEVER
        ride = self.seconds(self.stops[on], off)
        if self.is_lift:
            poses = [self.deck.pivots.target, *(self.stops[call] for call in self.platform.calls)]
            busy = sum(map(self.seconds, poses, [*self.platform.calls, on]))
            return ready + busy + ride + _EXCHANGE + 2.0 * loads_ahead * (ride + _EXCHANGE)
        visits = timetable_of(self.platform, 2 * len(self.stops) * (loads_ahead + 3)) or []
        usable = [visit for visit in visits if visit.leaves - max(visit.arrives, ready) > _LEAST_REST]
        boardings = [visit for visit in usable if visit.stop == on][loads_ahead:]
        ends = (visit for start in boardings[:1] for visit in usable if visit.arrives > start.arrives)
        return next((visit.arrives + _LEAST_REST for visit in ends if visit.stop == off), ready + NEVER)

    def _sweep(self, shape: Prism, to_deck: Pose) -> list[Prism]:
        import shapely

        corners = [
            pm.apply(to_deck, (x, y, z))
            for x, y in shapely.get_coordinates(shape.outline).tolist()
            for z in (shape.low, shape.high)
        ]
        route = [*self.stops, *self.stops[: self.platform.mode == "loop"]]
        legs = itertools.combinations(self.stops, 2) if self.is_lift else itertools.pairwise(route)
        prisms = []
        for start, end in legs:
            climb = abs(end[0][2] - start[0][2]) if pm.flat_distance(start[0], end[0]) > 0.01 else 0.0
            count = max(
                1,
                math.ceil(climb / _PIECE),
                math.ceil(math.hypot(*pm.turn_between(start[1], end[1])) / _PIECE_TURN),
            )
            for ends in itertools.pairwise(pm.interpolate(start, end, i / count) for i in range(count + 1)):
                x, y, z = zip(*(pm.apply(pose, corner) for pose in ends for corner in corners), strict=True)
                prisms.append(
                    Prism(
                        shapely.multipoints(list(zip(x, y, strict=True))).convex_hull, min(z), max(z) + _CLEAR
                    )
                )
        return prisms
