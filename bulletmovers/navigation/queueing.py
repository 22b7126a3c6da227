"""Where a traveller on its corridor has to stop: to queue, or because it has arrived.

Nothing here changes a traveller.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

from bulletmovers.core import pose as pm
from bulletmovers.navigation.links import (
    CLEARANCE,
    NEAR_THE_GOAL,
    Link,
    LinkStep,
    Neighbour,
    Round,
    Traveller,
)
from bulletmovers.navigation.priority import Claim, State
from bulletmovers.navigation.trip import Wait
from bulletmovers.navigation.yielding import LANE

Admitted: TypeAlias = Mapping[tuple[Link, Traveller], LinkStep]
"""Whom each link has admitted in this round."""

CALLING = 4.0  # m before a link or a bottleneck, at which a traveller asks to pass
AT_A_STOP = 0.3  # m before an obstacle or a door, at which it waits
_AT_A_LINK = 1.0  # the same for a link
_AT_A_TURN = 2.2  # and for a bottleneck, which leaves room for those who come out
_BESIDE = 0.2  # m between two bodies
_FOR_A_TURN = Wait("others are coming through a narrow place", "widen it, or add another way")


def in_the_way(me: Traveller, near: Sequence[Neighbour]) -> list[Traveller]:
    """Return the neighbours who stand on a traveller's route, just ahead of it."""
    close = [each for each in near if each.distance < each.reach + LANE]
    route = me.route()[:4] if close else ()
    return [each.agent for each in close if Claim(route, each.reach).approaches(each.agent.place, CLEARANCE)]


def why_queue(me: Traveller, admitted: Admitted, near: Sequence[Neighbour]) -> Wait | None:
    """Return what a traveller has to wait for here, if anything."""
    corridor = me.corridor
    if me.crossing is not None and _has_joined_the_queue(me, near):
        return me.crossing.link.why_wait(me)
    if me.blocked is not None and _has_joined_the_queue(me, near):
        return me.blocked
    if (door := shut_door(me, admitted)) is not None:
        return door.why_wait(me)
    if corridor.asked is not None and not corridor.has_turn and (bottleneck := corridor.bottleneck()):
        held_up = me.pressure > 0.0 or me.state is State.QUEUE
        if held_up or corridor.left < bottleneck.start + _AT_A_TURN + me.body.radius:
            return _FOR_A_TURN
    return None


def is_at_the_end(me: Traveller) -> bool:
    """Return whether a traveller is near enough to wait for its link or its blockage."""
    if me.crossing is None and me.blocked is None:
        return False
    near = AT_A_STOP
    if me.crossing is not None:  # it keeps out of a short passage, by which others will come out
        last = me.corridor.path.bottlenecks[-1:] if me.corridor.path else ()
        starts = (each.start + AT_A_STOP for each in last)
        near = (
            max([_AT_A_LINK, *(start for start in starts if start < CALLING - _AT_A_LINK)]) + me.body.radius
        )
    return me.corridor.left < near + _AT_A_LINK * (me.state is State.QUEUE)  # once it waits, it stays put


def shut_door(me: Traveller, admitted: Admitted) -> Link | None:
    """Return the door that is right in front of a traveller, if that has not admitted it."""
    ways: list[Any] = me.corridor.doorways(AT_A_STOP + max(AT_A_STOP, me.body.stopping_distance()))
    return next((way.door for way in ways if (way.door, me) not in admitted), None)


def has_arrived(me: Traveller, near: Sequence[Neighbour], round: Round) -> bool:
    """Return whether a traveller is at its goal, or as near to it as those who stand there allow.

    That is beside one whose own place it is, or beside others who came for the same.
    """
    body, left, slowed = me.body, me.corridor.left, me.pressure > 0.2 or me.corridor.stalled > 1.0
    if left < (0.8 * NEAR_THE_GOAL if slowed else body.precision):
        return True
    distance = pm.flat_distance(body.position, me.goal)
    if left > 1.2 * distance + body.radius:  # a wall is between
        return False
    beside = [each.agent for each in near if each.distance < each.reach + _BESIDE and each.agent.is_at_home()]
    if any(_covers(host, host.place, me) for host in beside):
        return True
    shares = any(
        math.dist(host.place, me.goal) < distance and _covers(host, host.goal, me) for host in beside
    )
    return (
        slowed
        and shares
        and any(host.is_at_home() and _covers(host, host.place, me) for host in round.everyone)
    )


def _covers(host: Traveller, place: pm.Vec, me: Traveller) -> bool:
    """Return whether another traveller, at this place, would keep this one from its goal."""
    return math.dist(place, me.goal) < me.body.radius + host.body.radius - 0.7 * NEAR_THE_GOAL


def _has_joined_the_queue(me: Traveller, near: Sequence[Neighbour]) -> bool:
    """Return whether it is at the end of its corridor, or behind another who waits for the same."""

    def awaited(each: Traveller) -> tuple[object, ...]:
        return each.blocked, each.crossing and each.crossing[:2]

    return is_at_the_end(me) or any(
        other.state is State.QUEUE
        and other.corridor.left < me.corridor.left
        and awaited(other) == awaited(me)
        for other in in_the_way(me, near)
    )
