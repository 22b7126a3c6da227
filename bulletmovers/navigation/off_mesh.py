"""OffMeshLink: a jump, a ladder, or a way of the user's own, between two points."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np
from msgspec.structs import replace

from bulletmovers.core import checks
from bulletmovers.core import pose as pm
from bulletmovers.core.paths import flat_direction
from bulletmovers.core.pose import Vec
from bulletmovers.core.stored import stored
from bulletmovers.movers.path_mover import HANDS_OFF, STAND
from bulletmovers.navigation.frame import SiteFrame
from bulletmovers.navigation.links import (
    CLEARANCE,
    NEAR_THE_GOAL,
    NEVER,
    OFF_THE_MESH,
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
from bulletmovers.navigation.trip import Stranded, Wait
from bulletmovers.navmesh.surface import look

How: TypeAlias = str | Callable[[Any, checks.Array, checks.Array], object]

_INWARD = 0.2  # m by which a landing is moved from its end toward the mesh, and so away from the edge
_SPARE = 0.15  # m that a traveller keeps from an edge that it passes
_LEAST_RISE = 0.3  # m by which a jump rises above its higher end
_CLIMBING, _LEAD, _HOVER = 1.0, 0.15, 0.1  # its speed (m/s), how far it looks ahead (s), and its height (m)
_FALLING = 5.0  # m below both ends, at which a jump has missed
_LATE = 3.0  # s after which a crossing is overdue
_SETTLING = 0.5  # s that a crossing costs for lining up and landing


class OffMeshLink(Link):
    """Joins two points. Travellers cross one at a time, and only when the far end is free."""

    enabled: bool = stored(True)

    def __init__(
        self,
        kind: str,
        number: int,
        frame: SiteFrame,
        points: tuple[Vec, Vec],
        both_ways: bool,
        seconds: float | None,
    ) -> None:
        super().__init__(f"the {kind} from {frame.describe(points[0])}", number)
        self._frame, self.points, self._both_ways, self._seconds = frame, points, both_ways, seconds

    def outline(self) -> Sequence[Sequence[Vec]]:
        return [self.points]

    def ends(self, traveller: Traveller) -> Sequence[Vec]:
        return self.points

    def crossings(self, traveller: Traveller) -> Sequence[Crossing]:
        return [Crossing(self, 0, 1), Crossing(self, 1, 0)][: 1 + self._both_ways]

    def refusal(self, traveller: Traveller) -> str | None:
        bare = traveller.chart.bare
        if not (traveller.body.is_agile or self.takes_orders()):
            return f"a vehicle cannot take {self.name}"
        if any(math.dist(bare.spot_at(point).point, point) > OFF_THE_MESH for point in self.points):
            return f"{self.name} has an end that is over {OFF_THE_MESH:g} m from its navmesh"
        return None

    def arrival(self, traveller: Traveller, crossing: Crossing, ready: float, round: Round) -> float:
        seconds = (
            self._seconds_for(traveller, crossing, round) + _SETTLING
            if self._seconds is None
            else self._seconds
        )
        queue = queue_of(
            [other for other in round.everyone if other.crossing and other.crossing.link is self]
        )
        ahead = queue.index(traveller) if traveller in queue else len(queue)
        return max(ready, ahead * (seconds + 1.0)) + seconds + NEVER * (not self.enabled)

    def admit(self, users: Sequence[Traveller], round: Round) -> dict[Traveller, LinkStep]:
        if self.enabled and not any(user.passage for user in users):
            for user in queue_of(users):
                start = user.chart.open.spot_at(self._ends_of(user.crossing)[0])
                if user.may_enter() and (path := path_on(user.chart.open, user, start.point)):
                    return {user: LinkStep(Passage(Phase.ENTERING, pm.ZERO, 0.0), path)}
        return {}

    def why_wait(self, traveller: Traveller) -> Wait:
        if not self.enabled:
            return Wait(f"{self.name} is disabled", "set its enabled to True, or add another way")
        return Wait(
            f"it waits for {self.name}", "travellers cross one at a time, so add another link for more"
        )

    def cross(self, traveller: Traveller, round: Round) -> LinkStep:
        passage, corridor, body = traveller.passage, traveller.corridor, traveller.body
        assert passage is not None
        end = self._landing(traveller)
        if passage.phase is Phase.CARRIED:
            return self._carry(traveller, passage, round)._replace(at=end)
        if corridor.left > (NEAR_THE_GOAL if corridor.stalled > 1.0 else body.precision):
            return LinkStep(passage if self.enabled and corridor.stalled < STUCK else None)
        for other in (each.body for each in round.everyone if each is not traveller):
            if math.dist(other.position, end) < body.radius + other.radius + CLEARANCE:
                cure = f"send body {other.part.id} somewhere else, or give it room to step aside"
                return LinkStep(
                    passage if self.enabled else None,
                    at=end,
                    wait=Wait(f"the far end of {self.name} is taken", cure),
                )
        self._take_off(traveller, round)
        return LinkStep(Passage(Phase.CARRIED, body.position, round.now), at=end)

    def _seconds_for(self, traveller: Traveller, crossing: Crossing, round: Round) -> float:
        """Return how long the crossing itself takes."""
        raise NotImplementedError

    def _take_off(self, traveller: Traveller, round: Round) -> None:
        """Begin to carry a traveller that stands at the start."""

    def _carry(self, traveller: Traveller, passage: Passage, round: Round) -> LinkStep:
        raise NotImplementedError

    def _ends_of(self, crossing: Crossing | None) -> tuple[Vec, Vec]:
        return self.points if crossing is None or crossing.on == 0 else (self.points[1], self.points[0])

    def _landing(self, traveller: Traveller, crossing: Crossing | None = None) -> Vec:
        """Return the point that a traveller makes for at the far end."""
        end = self._ends_of(crossing or traveller.crossing)[1]
        inner = traveller.chart.bare.spot_at(end).point
        x, y, _ = pm.add_scaled(end, flat_direction(end, inner), min(_INWARD, pm.flat_distance(end, inner)))
        return x, y, inner[2]

    def _overhang(self, traveller: Traveller, high: Vec, low: Vec) -> float:
        """Return how far a traveller must go from a point on the higher floor, to be clear of its edge."""
        floor, way = traveller.chart.bare, flat_direction(high, low)
        rim, inward = look(floor.surface, floor.spot_at(high), *pm.add(low, way)[:2])
        squareness = 1.0 if inward is None else max(0.3, -pm.dot((*inward, 0.0), way))
        beyond = traveller.chart.fit.radius + traveller.body.radius + _SPARE
        return pm.dot(pm.sub(rim.point, high), way) + beyond / squareness


class Jump(OffMeshLink):
    """An impulse, and a flight with no air friction."""

    def outline(self) -> Sequence[Sequence[Vec]]:
        start, way = self.points[0], pm.sub(self.points[1], self.points[0])
        bulge = 4.0 * _LEAST_RISE + 1.5 * abs(way[2])  # with which the arc rises from the higher end
        shares = [n / 16 for n in range(17)]
        return [[pm.add_scaled(pm.add_scaled(start, way, s), pm.UP, bulge * s * (1.0 - s)) for s in shares]]

    def _seconds_for(self, traveller: Traveller, crossing: Crossing, round: Round) -> float:
        start = traveller.chart.bare.spot_at(self._ends_of(crossing)[0]).point
        return self._flight(traveller, start, self._landing(traveller, crossing), round)

    def _flight(self, traveller: Traveller, start: Vec, end: Vec, round: Round) -> float:
        """Return the seconds of the lowest flight that clears the edge of the higher floor."""
        (high, low), run = sorted((start, end), key=lambda point: -point[2]), pm.flat_distance(start, end)
        fall, share = high[2] - low[2], min(0.8, self._overhang(traveller, high, low) / max(run, 1e-6))
        ratio = share / (2.0 - share)  # of the time from the higher end to the top, to that from there down
        rise = max(_LEAST_RISE, 0.2 * run, fall * ratio**2 / (1.0 - ratio**2))
        return (math.sqrt(2.0 * rise) + math.sqrt(2.0 * (rise + fall))) / math.sqrt(
            max(1e-3, -round.gravity[2])
        )

    def _take_off(self, traveller: Traveller, round: Round) -> None:
        if round.gravity[2] >= 0.0:
            raise Stranded(f"{self.name} needs gravity to bring it down")
        body, end = traveller.body, self._landing(traveller)
        seconds = self._flight(traveller, body.position, end, round)
        way = pm.sub(pm.apply(self._frame.pose_after(seconds), end), self._frame.to_world(body.position))
        body.leap(pm.add_scaled(pm.scale(way, 1.0 / seconds), round.gravity, -0.5 * seconds))
        body.guide(STAND)

    def _carry(self, traveller: Traveller, passage: Passage, round: Round) -> LinkStep:
        body, end = traveller.body, self._landing(traveller)
        if body.is_airborne() and body.position[2] > min(end[2], passage.place[2]) - _FALLING:
            body.guide(STAND)
            return LinkStep(passage)
        return LinkStep(
            None,
            missed=math.dist(body.position, end) > min(OFF_THE_MESH, 0.5 * math.dist(passage.place, end)),
        )


class Ladder(OffMeshLink):
    """Straight up or down at the lower end, and across at the height of the higher one."""

    def outline(self) -> Sequence[Sequence[Vec]]:
        low, high = sorted(self.points, key=lambda point: point[2])
        return [[low, (low[0], low[1], high[2]), high]]

    def _seconds_for(self, traveller: Traveller, crossing: Crossing, round: Round) -> float:
        start, end = self._ends_of(crossing)
        return (abs(end[2] - start[2]) + pm.flat_distance(start, end)) / _CLIMBING

    def _carry(self, traveller: Traveller, passage: Passage, round: Round) -> LinkStep:
        body, rungs = traveller.body, self._rungs(traveller, passage.place)
        aim, overdue = _along(rungs, _CLIMBING * (round.now - passage.since + _LEAD))
        if (overdue > 0.0 and math.dist(body.position, aim) < _HOVER) or overdue > _LATE * _CLIMBING:
            return LinkStep(None, missed=math.dist(body.position, aim) > NEAR_THE_GOAL)
        way = pm.sub(aim, body.position)
        velocity = pm.scale(pm.unit(way), min(math.hypot(*way) / _LEAD, 1.5 * _CLIMBING))
        body.guide(replace(STAND, flight=self._frame.velocity_to_world(velocity, body.position)))
        return LinkStep(passage)

    def _rungs(self, traveller: Traveller, start: Vec) -> list[Vec]:
        """Return the corners of its way. Its upright part is moved out from under the higher floor."""
        end = self._landing(traveller)
        high, low = sorted((start, end), key=lambda point: -point[2])
        foot = traveller.chart.bare.spot_at(min(self.points, key=lambda point: point[2])).point
        out = min(
            OFF_THE_MESH, max(0.0, self._overhang(traveller, high, foot) - pm.flat_distance(high, foot))
        )
        x, y, _ = pm.add_scaled(foot, flat_direction(high, foot), out)
        top = high[2] + _HOVER
        way = [low, (x, y, low[2] + _HOVER), (x, y, top), (high[0], high[1], top), high]
        return way if low is start else way[::-1]


class UsersLink(OffMeshLink):
    """A function of the user's takes the traveller across."""

    how: Callable[[Any, checks.Array, checks.Array], object]

    def takes_orders(self) -> bool:
        return True

    def _seconds_for(self, traveller: Traveller, crossing: Crossing, round: Round) -> float:
        return math.dist(*self.points) / max(traveller.body.pace, 1e-3)

    def _take_off(self, traveller: Traveller, round: Round) -> None:
        start, end = (np.array(self._frame.to_world(point)) for point in self._ends_of(traveller.crossing))
        traveller.body.guide(HANDS_OFF)
        round.later(functools.partial(self.how, traveller.body.mover, start, end))

    def _carry(self, traveller: Traveller, passage: Passage, round: Round) -> LinkStep:
        body, end = traveller.body, self._ends_of(traveller.crossing)[1]
        near = (
            pm.flat_distance(body.position, end) < NEAR_THE_GOAL + body.precision
            and abs(body.position[2] - end[2]) < 0.5
        )
        if near and not body.is_airborne():
            return LinkStep(None)
        assert traveller.crossing is not None
        if round.now - passage.since < _LATE + (
            self._seconds or self._seconds_for(traveller, traveller.crossing, round)
        ):
            return LinkStep(passage)
        cure = f"the link's function must bring it to {self._frame.describe(end)}"
        return LinkStep(passage, wait=Wait(f"it is not at the end of {self.name} yet", cure))


def off_mesh_link(
    how: How, number: int, frame: SiteFrame, points: tuple[Vec, Vec], both_ways: bool, seconds: float | None
) -> OffMeshLink:
    """Check the argument `how`, and return a link of that kind."""
    if callable(how):
        link = UsersLink("link", number, frame, points, both_ways, seconds)
        link.how = how
        return link
    kind, name = (
        (Jump, "jump") if checks.choice("how", how, ("jump", "climb")) == "jump" else (Ladder, "ladder")
    )
    return kind(name, number, frame, points, both_ways, seconds)


def _along(corners: Sequence[Vec], distance: float) -> tuple[Vec, float]:
    """Return the point at a distance along some straight legs, and by how much that is past their end."""
    for a, b in itertools.pairwise(corners):
        if distance < (length := math.dist(a, b)):
            return pm.add_scaled(a, pm.sub(b, a), distance / length), 0.0
        distance -= length
    return corners[-1], distance
