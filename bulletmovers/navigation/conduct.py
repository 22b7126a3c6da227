"""What a traveller wishes to do now, and what its trip says of that."""

import math
from collections.abc import Mapping

from bulletmovers.agents.velocity_model import STILL
from bulletmovers.core import pose as pm
from bulletmovers.navigation import member as ranks
from bulletmovers.navigation.carrier import Carrier
from bulletmovers.navigation.chart import Chart
from bulletmovers.navigation.dispatch import distance_to_deck
from bulletmovers.navigation.member import Member, Rank
from bulletmovers.navigation.neighbours import Neighbour
from bulletmovers.navigation.traveller import NEAR_THE_GOAL, Stage, Traveller
from bulletmovers.navmesh.surface import look

HELD_UP = 3.0  # s without getting on, after which a trip is "waiting"
_CALLING, _QUEUEING = 4.0, 1.0  # m from a landing at which it calls the carrier, and at which it waits
_ON_THE_SPOT = 0.08  # m
_BESIDE = 0.2  # m between two bodies
_CALM = 2.0  # s after it has made way, before it goes back


def decide(traveller: Traveller, chart: Chart, near: list[Neighbour]) -> None:
    member = traveller.member
    if traveller.stage is Stage.ABOARD:
        _ride(traveller, chart)
    elif traveller.stage is not Stage.FLOOR:
        member.rank = Rank(
            ranks.BOARDING if traveller.stage is Stage.BOARDING else ranks.LEAVING, traveller.left
        )
        traveller.report("moving")
    elif traveller.order is None:
        _stand(traveller, near)
    elif _has_strayed(member):
        member.head_for(member.spot.point, member.off() + _ON_THE_SPOT)
        member.rank = Rank(ranks.LEAVING)
        _report_progress(traveller)
    elif traveller.way is None:
        traveller.wait("an obstacle shuts the way")
    elif traveller.ride is not None and is_at_the_landing(traveller):
        traveller.wait(_awaited(traveller.ride.carrier))
    elif traveller.must_wait_for_its_turn():
        traveller.wait("others are coming through a narrow place")
    else:
        member.rank = traveller.rank_walking()
        _report_progress(traveller)


def _has_strayed(member: Member) -> bool:
    """A person is brought right back onto the mesh. A car has to swing wide."""
    if member.is_steered or member.is_airborne():
        return False
    returning = member.rank == Rank(ranks.LEAVING) and not member.is_vehicle
    return member.off() > (0.05 if returning else 0.4) * member.radius


def _report_progress(traveller: Traveller) -> None:
    if traveller.stalled < HELD_UP:
        traveller.report("moving")
    else:
        traveller.report("waiting", "something is in its way" if traveller.member.pace else "its speed is 0")


def note_call(traveller: Traveller) -> None:
    traveller.queued = (
        traveller.stage is Stage.FLOOR
        and traveller.ride is not None
        and traveller.left < _CALLING + traveller.member.radius
    )


def is_at_the_landing(traveller: Traveller) -> bool:
    """Near enough to wait. One who is held up in the queue waits there, and one who has made way stays."""
    if not traveller.queued:
        return False
    waits = (
        traveller.member.rank.kind == ranks.WAITING
        and traveller.left < 2.0 * _QUEUEING + traveller.member.radius
    )
    return waits or traveller.left < _QUEUEING + traveller.member.radius


def has_arrived(traveller: Traveller, near: list[Neighbour], travellers: Mapping[Member, Traveller]) -> bool:
    """At the goal, or beside whoever stands on it, or beside others who have come for the same."""
    member, goal = traveller.member, traveller.goal
    if traveller.stage is not Stage.FLOOR or traveller.ride is not None or traveller.way is None:
        return False
    slowed = member.pressure > 0.2 or traveller.stalled > 1.0
    if traveller.left < (0.8 * NEAR_THE_GOAL if slowed or member.is_vehicle else _ON_THE_SPOT):
        return True
    if traveller.left > 1.2 * pm.flat_distance(member.position, goal) + member.radius:
        return False  # it is on the other side of a wall
    for other, _, _, distance, reach in near:
        if distance < reach + _BESIDE and (host := travellers[other]).order is None and other.wish == STILL:
            on_it = reach - 0.7 * NEAR_THE_GOAL
            is_nearer = math.dist(other.position, goal) < math.dist(member.position, goal)
            if math.dist(other.position, goal) < on_it or (
                slowed and is_nearer and math.dist(host.goal, goal) < on_it
            ):
                return True
    return False


def _awaited(carrier: Carrier) -> str:
    return f"{carrier.name} is halted" if carrier.is_halted() else f"it waits for {carrier.name}"


def _ride(traveller: Traveller, chart: Chart) -> None:
    member, carrier = traveller.member, traveller.carrier
    assert carrier is not None
    member.wish, member.rank = STILL, Rank(ranks.WAITING)
    place = pm.apply(carrier.pose(), traveller.place)
    away = pm.flat_distance(place, member.position)
    at_the_edge = away > _ON_THE_SPOT and distance_to_deck(traveller, chart) > 0.5 * _ON_THE_SPOT
    if at_the_edge or (away > 2.0 * NEAR_THE_GOAL and member.calm > 0.5):
        member.head_for(place, away)
        member.rank = Rank(ranks.WALKING, away)
    if carrier.is_halted():
        traveller.report("waiting", f"{carrier.name} is halted")
    elif traveller.ride is not None and carrier.platform.current_stop == traveller.ride.off.stop:
        traveller.report("waiting", f"it has no time or no room to get off {carrier.name}")
    else:
        traveller.report("riding")


def _stand(traveller: Traveller, near: list[Neighbour]) -> None:
    """With no trip. A person goes back to where it stood, once that is free again."""
    member = traveller.member
    member.wish, member.rank = STILL, Rank(ranks.IDLE)
    if (
        member.passive
        or traveller.home is None
        or (member.calm > 3.0 * _CALM and member.orders.guidance is None)
    ):
        traveller.home = member.position
    home = traveller.home
    away = pm.flat_distance(home, member.position)
    if (
        away > _ON_THE_SPOT
        and _CALM < member.calm < 3.0 * _CALM
        and member.surface is not None
        and not member.is_vehicle
    ):
        taken = any(pm.flat_distance(other.position, home) < reach for other, *_, reach in near)
        if not taken and look(member.surface, member.spot, home[0], home[1])[1] is None:
            member.head_for(home, away, 0.6)
