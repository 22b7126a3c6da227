"""Which way to walk among others: the heading that gets furthest toward the goal before it meets anyone.

This is after Moussaïd, Helbing and Theraulaz, "How simple rules determine pedestrian behavior and crowd
disasters" (2011). It is worked out for all at once, with complex numbers for vectors.
"""

import cmath
import math
from collections.abc import Sequence

import numpy as np

from bulletmovers.agents.velocity_model import STILL, Pair
from bulletmovers.core import pose as pm
from bulletmovers.core.checks import Array
from bulletmovers.navigation.member import PASSING, Member
from bulletmovers.navigation.neighbours import MOST, Neighbour
from bulletmovers.navmesh.surface import look

_ANGLES = np.radians(np.linspace(-105.0, 105.0, 29))  # the headings that are tried, to the left of the wish
_LOOKING = 2.5  # m ahead
_ELBOW_ROOM = 0.08  # m that it likes to keep from others
_BEHIND = -0.3  # the cosine of a bearing, beyond which it is the other's job to keep clear
_HEADWAY = 0.35  # s that it keeps from whatever it would meet
_SIDLING = 0.5  # of its speed, that it loses in going straight to the side
_SIDEWAYS = 1.0  # the worth of a step to the side, where one ahead is worth 1 more
# The costs of a radian: to the left, so that two who meet choose alike; either way; and of a change.
_TO_THE_LEFT, _OFF_COURSE, _CHANGING = 0.09, 0.12, 0.16
_TRIES = 4  # headings that it checks against the borders
_GRAZING = 0.3  # m that it is taken to get on along a border that it meets
_PUSHING = 1.0  # s of being held up, after which it keeps to its wish, and others have to make way
_IN_TURN = 0.3  # m that it lets one ahead of it in a queue draw away


def strides(members: Sequence[Member], near: Sequence[list[Neighbour]]) -> list[Pair]:
    """The velocity with which each would get round its neighbours."""
    result = [member.wish for member in members]
    busy = [i for i, member in enumerate(members) if near[i] and member.wish != STILL]
    table, shares = np.zeros((len(busy), MOST, 5)), []
    for row, i in enumerate(busy):
        others, share = _apart_from_its_queue(members[i], near[i])
        shares.append(share)
        if others and members[i].pressure < _PUSHING:
            table[row, : len(others)] = [(x, y, *other.velocity, reach) for other, x, y, _, reach in others]
    wishes = np.array([complex(*result[i]) for i in busy])
    sights = np.array([max(0.05, min(members[i].reach, _LOOKING)) for i in busy])
    free, last = _free_lengths(wishes, table), np.array([members[i].swerve for i in busy])
    for row, choice in enumerate(_best(free, sights, last).tolist()):
        member, wish = members[busy[row]], complex(wishes[row])
        for _ in range(_TRIES if _ANGLES[choice] else 0):
            if not _is_cut_short(member, choice, free[row], sights[row]):
                break
            choice = int(_best(free[row, None], sights[row, None], last[row, None])[0])
        member.swerve = angle = float(_ANGLES[choice])
        share = min(shares[row], 1.0 - _SIDLING * (1.0 - math.cos(angle)))
        if free[row, choice] < sights[row]:
            share = min(share, float(free[row, choice]) / _HEADWAY / abs(wish))
        stride = wish * cmath.rect(share, angle)
        result[busy[row]] = stride.real, stride.imag
    return result


def _apart_from_its_queue(member: Member, near: list[Neighbour]) -> tuple[list[Neighbour], float]:
    """At a bottleneck there is no way round those who go the same way, so it falls in behind them.

    Returns the other neighbours, and the share of its speed that this leaves it.
    """
    if member.rank.kind > PASSING:
        return near, 1.0
    (wx, wy), others, share = member.wish, [], 1.0
    for neighbour in near:
        other, x, y, distance, reach = neighbour
        if other.rank.kind > PASSING or wx * other.wish[0] + wy * other.wish[1] < -0.5 * (wx * wx + wy * wy):
            others.append(neighbour)
        elif other.rank < member.rank and x * wx + y * wy > 0.0:
            share = min(share, max(0.0, distance - reach - _ELBOW_ROOM) / _IN_TURN)
    return others, share


def _free_lengths(wishes: np.ndarray, table: Array) -> Array:
    """How far each gets on each heading. The table has each neighbour's offset, velocity and reach."""
    offsets, velocities = table[:, :, 0] + 1j * table[:, :, 1], table[:, :, 2] + 1j * table[:, :, 3]
    closing = (wishes[:, None] * np.exp(1j * _ANGLES))[:, :, None] - velocities[:, None, :]
    ahead = (offsets * wishes.conj()[:, None]).real > _BEHIND * np.abs(offsets * wishes[:, None])
    square, toward = closing.real**2 + closing.imag**2, (closing * offsets.conj()[:, None, :]).real
    depth = toward**2 - square * (np.abs(offsets) ** 2 - (table[:, :, 4] + _ELBOW_ROOM) ** 2)[:, None, :]
    meets = (depth > 0.0) & (toward > 1e-9) & ahead[:, None, :]
    times = np.where(meets, (toward - np.sqrt(np.abs(depth))) / np.where(meets, square, 1.0), np.inf)
    return np.asarray(np.maximum(times.min(axis=2), 0.0) * np.abs(wishes)[:, None])


def _best(free: Array, sights: Array, last: Array) -> np.ndarray:
    gain = np.minimum(free / sights[:, None], 1.0) * (np.cos(_ANGLES) + _SIDEWAYS) / (1.0 + _SIDEWAYS)
    cost = (
        _TO_THE_LEFT * _ANGLES + _OFF_COURSE * np.abs(_ANGLES) + _CHANGING * np.abs(_ANGLES - last[:, None])
    )
    return np.asarray((cost - gain).argmin(axis=1))


def _is_cut_short(member: Member, choice: int, free: Array, sight: float) -> bool:
    """Whether a border ends this heading early. If so, it shortens that and the wider ones in `free`."""
    if member.surface is None:
        return False
    length, (x, y, _) = min(free[choice], sight), member.spot.point
    way = cmath.rect(length, math.atan2(member.wish[1], member.wish[0]) + _ANGLES[choice])
    end, wall = look(member.surface, member.spot, x + way.real, y + way.imag)
    room = pm.flat_distance(end.point, member.spot.point) + _GRAZING
    if wall is None or room > 0.95 * length:
        return False
    wider = free[choice:] if _ANGLES[choice] > 0.0 else free[: choice + 1]
    np.minimum(wider, room, out=wider)
    return True
