"""How the members of a crowd get past one another.

Each picks a heading round its neighbours, and never closes a gap faster than it can stop. Whoever is still
held up makes those of a lower rank give way, and they pass that on, so that the first in rank gets through.
"""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from bulletmovers.agents.velocity_model import STILL, Pair
from bulletmovers.movers.path_mover import Guidance
from bulletmovers.navigation.avoidance import HalfPlane, nearest_allowed
from bulletmovers.navigation.headings import strides
from bulletmovers.navigation.member import IDLE, WAITING, Member, Rank
from bulletmovers.navigation.neighbours import Neighbour
from bulletmovers.navmesh.surface import look

_SPACE = 0.04  # m that they keep between them
_CLOSING = 0.5  # s; it closes a gap no faster than in this time, as the other may do the same
_WALL_TIME = 0.2  # s; the same for a border
_SMOOTHING = 0.25  # s
_HELD_UP = 0.35  # of its speed
_PATIENCE = {WAITING: 0.0, IDLE: 0.3}  # s for which one is held up, before another of that kind makes way
_INSISTS, _MOST_PRESSURE = 2.0, 3.0  # the same for one who walks; and the most that is counted
_RESUMING = 0.8  # s in which it gets back to its own way
_LANE = 0.7  # m ahead of a body that it wants clear
_GIVING = 0.7  # of its speed, at most, with which it goes aside, and ahead
_MOST_REMOVES = 6
_CREEP = 0.03  # m/s, under which it stands


class _Decision(NamedTuple):
    intent: Pair
    claim: Rank
    velocity: Pair
    guidance: Guidance


def steer(
    members: Sequence[Member],
    near: Sequence[list[Neighbour]],
    may_go: Callable[[Member, Pair], bool],
    dt: float,
) -> None:
    """All decide from what the others last did. `may_go` keeps those aboard who have no surface."""
    decisions = [
        None if member.passive else _decide(member, neighbours, stride, may_go, dt)
        for member, neighbours, stride in zip(members, near, strides(members, near), strict=True)
    ]
    for member, decision in zip(members, decisions, strict=True):
        if decision is None:
            member.intent, member.claim = STILL, member.rank
            continue
        member.intent, member.claim, member.velocity, guidance = decision
        rests = member.orders.path is None and guidance.direction is None
        if not rests or member.orders.guidance is not None:
            member.guide(None if rests else guidance)


def _decide(
    member: Member, near: list[Neighbour], stride: Pair, may_go: Callable[[Member, Pair], bool], dt: float
) -> _Decision:
    making_way, eager = _making_way(member, near), min(1.0, member.calm / _RESUMING)
    intent, claim = making_way or ((eager * member.wish[0], eager * member.wish[1]), member.rank)
    member.calm = 0.0 if making_way else member.calm + dt
    if intent == STILL and member.velocity == STILL:
        member.pressure = member.swerve = 0.0
        return _Decision(STILL, claim, STILL, Guidance(None))
    limits = [_closing_limit(neighbour) for neighbour in near if neighbour.distance - neighbour.reach < 1.5]
    best = _within_borders(member, intent if making_way else (eager * stride[0], eager * stride[1]), limits)
    share, (vx, vy) = 1.0 if member.is_vehicle else min(1.0, dt / _SMOOTHING), member.velocity
    velocity = nearest_allowed((vx + share * (best[0] - vx), vy + share * (best[1] - vy)), math.inf, limits)
    speed = math.hypot(*velocity)
    if max(speed, math.hypot(*best)) < _CREEP or (member.surface is None and not may_go(member, velocity)):
        velocity, speed = STILL, 0.0
    _note_progress(member, intent, velocity, dt)
    if not speed or (member.is_vehicle and intent == STILL):
        return _Decision(intent, claim, STILL, Guidance(None))
    direction = velocity[0] / speed, velocity[1] / speed
    if not member.is_vehicle:
        return _Decision(intent, claim, velocity, Guidance(direction, speed))
    ahead, back = (_most_along(member, sign, speed, limits) for sign in (1.0, -1.0))
    return _Decision(intent, claim, velocity, Guidance(direction, ahead, back, max(member.reach, 0.3)))


def _making_way(member: Member, near: list[Neighbour]) -> tuple[Pair, Rank] | None:
    """Aside and ahead of the first in rank whose lane it is in."""
    found, first = None, member.rank
    patience = _PATIENCE.get(math.ceil(member.rank.kind), _INSISTS)
    for other, x, y, _, reach in near:
        asks = other.pressure >= (min(patience, _PATIENCE[IDLE]) if other.claim.removes else patience)
        outranks = other.claim < first and other.claim.removes < _MOST_REMOVES
        if asks and outranks and other.intent != STILL and (way_out := _out_of_lane(other, -x, -y, reach)):
            found, first = (way_out[0] * member.pace, way_out[1] * member.pace), other.claim
    if found is None:
        return None
    member.reach = max(member.reach, _LANE)
    return found, first._replace(removes=first.removes + 1)


def _out_of_lane(other: Member, x: float, y: float, reach: float) -> Pair | None:
    """For one at (x, y) from `other`, in shares of its speed. In a corridor only the part ahead is left."""
    speed = math.hypot(*other.intent)
    ux, uy = other.intent[0] / speed, other.intent[1] / speed
    gap, left = x * ux + y * uy - reach, y * ux - x * uy
    lane = min(other.reach, 0.25 * _LANE if other.claim.removes else _LANE)
    if not -reach < gap < lane or abs(left) >= reach + 2.0 * _SPACE:
        return None
    clear = abs(left) / reach  # at 1 it is out of the lane
    aside = math.copysign(min(_GIVING, 0.25 + 2.0 * (1.0 - clear)), left)
    ahead = min(_GIVING, max(0.1, _GIVING - gap)) * (1.0 - min(1.0, clear) ** 2)
    return ahead * ux - aside * uy, ahead * uy + aside * ux


def _closing_limit(neighbour: Neighbour) -> HalfPlane:
    """Standing still always meets it."""
    other, x, y, distance, reach = neighbour
    nx, ny = -x / distance, -y / distance
    receding = min(0.0, other.velocity[0] * nx + other.velocity[1] * ny)
    return nx, ny, 0.7 * receding - max(0.0, distance - reach - 0.5 * _SPACE) / _CLOSING


def _within_borders(member: Member, wish: Pair, limits: list[HalfPlane]) -> Pair:
    """Borders are added to the `limits` as they are met."""
    for _ in range(3):
        velocity = nearest_allowed(wish, member.pace, limits)
        if member.surface is None or velocity == STILL:
            break
        x, y, _ = member.spot.point
        end, wall = look(
            member.surface, member.spot, x + _WALL_TIME * velocity[0], y + _WALL_TIME * velocity[1]
        )
        if wall is None:
            break
        room = (member.position[0] - end.point[0]) * wall[0] + (member.position[1] - end.point[1]) * wall[1]
        if velocity[0] * wall[0] + velocity[1] * wall[1] >= min(0.1, -room / _WALL_TIME) - 1e-6:
            break
        limits.insert(0, (*wall, min(0.1, -room / _WALL_TIME)))
    return velocity


def _note_progress(member: Member, intent: Pair, velocity: Pair, dt: float) -> None:
    square = intent[0] * intent[0] + intent[1] * intent[1]
    share = (intent[0] * velocity[0] + intent[1] * velocity[1]) / square if square else 1.0
    member.pressure = max(0.0, min(_MOST_PRESSURE, member.pressure + (dt if share < _HELD_UP else -dt)))


def _most_along(member: Member, sign: float, speed: float, limits: list[HalfPlane]) -> float:
    """A vehicle goes where it points, which need not be where it is sent."""
    if sign < 0.0 and not member.is_steered:
        return 0.0
    x, y = sign * member.heading[0], sign * member.heading[1]
    if member.is_steered:
        speed = max(speed, 0.3 * member.pace)  # it cannot turn without going somewhere
    for nx, ny, least in limits:
        if (toward := nx * x + ny * y) < -1e-6:
            speed = min(speed, max(0.0, least / toward))
    return speed if speed and member.has_floor_ahead(sign) else 0.0
