"""Avoidance: the velocity with which each traveller gets toward its goal without meeting anyone.

Each takes the heading on which it gets furthest before it would meet a neighbour, after Moussaïd, Helbing and
Theraulaz, "How simple rules determine pedestrian behavior and crowd disasters" (2011). That velocity is then
cut down to one that closes no gap, to a neighbour or a border, faster than it can stop. Standing still always
is one, so this is safe. It does not ensure that anyone gets on: priority.py does.

The headings are tried for all travellers at once, with complex numbers for vectors.
"""

from __future__ import annotations

import cmath
import math
from collections.abc import Sequence

import numpy as np

from bulletmovers.agents.velocity_model import STILL, Pair
from bulletmovers.core import pose as pm
from bulletmovers.core.checks import Array
from bulletmovers.navigation.crowd_agent import CrowdAgent
from bulletmovers.navigation.links import Neighbour
from bulletmovers.navigation.locomotion import HalfPlane, Stride
from bulletmovers.navigation.priority import PASSING
from bulletmovers.navmesh.surface import look

_MOST, _SIGHT = 8, 2.5  # neighbours that a traveller heeds, and how far it looks ahead (m)
_ANGLES = np.radians(np.linspace(-105.0, 105.0, 29))  # the headings that are tried, to the left of the wish
_TO_THE_LEFT, _OFF_COURSE, _CHANGING = (
    0.09,
    0.12,
    0.16,
)  # the costs of a radian; the first makes two choose alike
_LEANING, _GOLDEN_RATIO = 0.06, 1.618034  # rad between the furthest leanings, which that spreads evenly
_BEHIND = -0.3  # the cosine of a bearing, beyond which it is the other's job to keep clear
_ELBOW_ROOM, _SPACE = 0.08, 0.02  # m that it likes to keep from others, and that it must
_HEADWAY, _CLOSING, _WALL_TIME = (
    0.35,
    0.5,
    0.2,
)  # s from what it would meet: in choosing, to anyone, to a border
_IN_LINE = 0.3  # m that it lets the one ahead of it at a bottleneck draw away
_PUSHING = 1.0  # s of being held up, after which it keeps to its wish, and leaves the rest to priority
_CREEP = 0.03  # m/s, under which it stands


def neighbours_of(agents: Sequence[CrowdAgent]) -> list[list[Neighbour]]:
    """Return each traveller's neighbours, the nearest first."""
    from scipy.spatial import KDTree

    places = np.array([agent.place for agent in agents]) * (1.0, 1.0, 2.0)  # other floors are far
    furthest = _SIGHT + 2.0 * max(agent.body.radius for agent in agents)
    rows = KDTree(places).query(places, _MOST + 1, distance_upper_bound=furthest)[1]
    result, count = [], len(agents)
    for agent, row in zip(agents, np.asarray(rows).tolist(), strict=True):
        (x, y, z), body, near = agent.place, agent.body, []
        for other in [agents[index] for index in row if index < count]:
            ox, oy, oz = other.place
            distance, reach = math.hypot(ox - x, oy - y), body.radius + other.body.radius
            if (
                other is not agent
                and 0.0 < distance < _SIGHT + reach
                and -other.body.height < oz - z < body.height
            ):
                near.append(Neighbour(other, ox - x, oy - y, distance, reach))
        result.append(near[:_MOST])
    return result


def strides(agents: Sequence[CrowdAgent], near: Sequence[list[Neighbour]], dt: float) -> list[Stride | None]:
    """Return what each traveller can do, given what the others last did. A passive one gets None."""
    chosen = _best_headings(agents, near)
    return [
        None if agent.is_passive else _safe(agent, *chosen.get(agent, (agent.wish, 0.0)), neighbours, dt)
        for agent, neighbours in zip(agents, near, strict=True)
    ]


def _best_headings(
    agents: Sequence[CrowdAgent], near: Sequence[list[Neighbour]]
) -> dict[CrowdAgent, tuple[Pair, float]]:
    """Return the velocity and the swerve with which each that has neighbours would get round them."""
    busy = [
        (agent, *_apart_from_its_line(agent, each))
        for agent, each in zip(agents, near, strict=True)
        if each and agent.wish != STILL
    ]
    table, result = np.zeros((len(busy), _MOST, 5)), {}
    for row, (agent, others, _) in enumerate(busy):
        if others and agent.pressure < _PUSHING and agent.arc is None:
            table[row, : len(others)] = [
                (x, y, *other.velocity, reach + _ELBOW_ROOM) for other, x, y, _, reach in others
            ]
    wishes = np.array([complex(*agent.wish) * _leaning(agent) for agent, _, _ in busy])
    sights = np.array([max(0.05, min(agent.reach, _SIGHT)) for agent, _, _ in busy])
    free, last = _free_lengths(wishes, table), np.array([agent.swerve for agent, _, _ in busy])
    for row, choice in enumerate(_best(free, sights, last).tolist()):
        (agent, _, share), wish = busy[row], complex(wishes[row])
        for _ in range(4 if _ANGLES[choice] else 0):
            if not _is_cut_short(agent, choice, free[row], sights[row]):
                break
            choice = int(_best(free[row, None], sights[row, None], last[row, None])[0])
        angle = float(_ANGLES[choice])
        share = min(share, 0.5 + 0.5 * math.cos(angle))  # a step to the side is slower
        if free[row, choice] < sights[row]:
            share = min(share, float(free[row, choice]) / _HEADWAY / abs(wish))
        velocity = wish * cmath.rect(share, angle)
        result[agent] = (velocity.real, velocity.imag), angle
    return result


def _leaning(agent: CrowdAgent) -> complex:
    """Return the slight turn by which it leans to one side in company, or a symmetric crowd would lock."""
    return cmath.rect(1.0, _LEANING * (agent.body.part.id * _GOLDEN_RATIO % 1.0 - 0.5))


def _apart_from_its_line(agent: CrowdAgent, near: list[Neighbour]) -> tuple[list[Neighbour], float]:
    """At a bottleneck there is no way round those who go the same way, so it falls in behind them by rank.

    Returns the other neighbours, and the share of its speed that this leaves it.
    """
    if agent.rank.doing > PASSING:
        return near, 1.0
    (wx, wy), others, share = agent.wish, [], 1.0
    for neighbour in near:
        other, x, y, distance, reach = neighbour
        if (
            other.rank.doing > PASSING
            or wx * other.wish[0] + wy * other.wish[1] < -0.5 * (wx * wx + wy * wy)
            or other.wish == STILL
        ):
            others.append(neighbour)
        elif other.rank < agent.rank and x * wx + y * wy > 0.0 and not (agent.askers() or other.askers()):
            share = min(share, max(0.0, distance - reach - _ELBOW_ROOM) / _IN_LINE)
    return others, share


def _free_lengths(wishes: np.ndarray, table: Array) -> Array:
    """Return how far each gets on each heading. The table has each neighbour's offset, velocity and reach."""
    offsets, velocities = table[:, :, 0] + 1j * table[:, :, 1], table[:, :, 2] + 1j * table[:, :, 3]
    closing = (wishes[:, None] * np.exp(1j * _ANGLES))[:, :, None] - velocities[:, None, :]
    ahead = (offsets * wishes.conj()[:, None]).real > _BEHIND * np.abs(offsets * wishes[:, None])
    square, toward = closing.real**2 + closing.imag**2, (closing * offsets.conj()[:, None, :]).real
    depth = toward**2 - square * (np.abs(offsets) ** 2 - table[:, :, 4] ** 2)[:, None, :]
    meets = (depth > 0.0) & (toward > 1e-9) & ahead[:, None, :]
    times = np.where(meets, (toward - np.sqrt(np.abs(depth))) / np.where(meets, square, 1.0), np.inf)
    return np.asarray(np.maximum(times.min(axis=2), 0.0) * np.abs(wishes)[:, None])


def _best(free: Array, sights: Array, last: Array) -> np.ndarray:
    gain = np.minimum(free / sights[:, None], 1.0) * (0.5 + 0.5 * np.cos(_ANGLES))
    cost = (
        _TO_THE_LEFT * _ANGLES + _OFF_COURSE * np.abs(_ANGLES) + _CHANGING * np.abs(_ANGLES - last[:, None])
    )
    return np.asarray((cost - gain).argmin(axis=1))


def _is_cut_short(agent: CrowdAgent, choice: int, free: Array, sight: float) -> bool:
    """Return whether a border ends this heading early. If so, shorten that and the wider ones in `free`."""
    if agent.corridor.surface is None:
        return False
    length, (x, y, _) = min(free[choice], sight), agent.corridor.spot.point
    way = cmath.rect(length, math.atan2(agent.wish[1], agent.wish[0]) + _ANGLES[choice])
    end, wall = look(agent.corridor.surface, agent.corridor.spot, x + way.real, y + way.imag)
    room = (
        pm.flat_distance(end.point, agent.corridor.spot.point) + 0.3
    )  # it gets on a little, along the border
    if wall is None or room > 0.95 * length:
        return False
    wider = free[choice:] if _ANGLES[choice] > 0.0 else free[: choice + 1]
    np.minimum(wider, room, out=wider)
    return True


def _safe(agent: CrowdAgent, wanted: Pair, swerve: float, near: list[Neighbour], dt: float) -> Stride:
    """Return the safe velocity that is nearest to the wanted one, and to the last."""
    if agent.wish == STILL and agent.velocity == STILL:
        return Stride(STILL)
    limits = [_closing_limit(each) for each in near if each.distance - each.reach < 1.5]
    best, (vx, vy) = _within_borders(agent, wanted, limits), agent.velocity
    share = dt / max(dt, agent.body.smoothing)
    velocity = nearest_allowed((vx + share * (best[0] - vx), vy + share * (best[1] - vy)), math.inf, limits)
    creeps = max(math.hypot(*velocity), math.hypot(*best)) < _CREEP
    if creeps or (
        agent.corridor.surface is None
        and not agent.may_step(pm.add_scaled(agent.body.position, (*velocity, 0.0), _WALL_TIME))
    ):
        velocity = STILL
    return Stride(velocity, swerve, limits)


def _closing_limit(neighbour: Neighbour) -> HalfPlane:
    other, x, y, distance, reach = neighbour
    nx, ny = -x / distance, -y / distance
    receding = min(0.0, other.velocity[0] * nx + other.velocity[1] * ny)
    return nx, ny, 0.7 * receding - max(0.0, distance - reach - _SPACE) / _CLOSING


def _within_borders(agent: CrowdAgent, wanted: Pair, limits: list[HalfPlane]) -> Pair:
    """Return the nearest velocity within the limits. Borders are added to those as they are met."""
    (x, y, _), (px, py, _) = agent.corridor.spot.point, agent.body.position
    for _ in range(3):
        velocity = vx, vy = nearest_allowed(wanted, agent.body.pace, limits)
        if agent.corridor.surface is None or agent.arc is not None or velocity == STILL:
            break
        end, wall = look(
            agent.corridor.surface, agent.corridor.spot, x + _WALL_TIME * vx, y + _WALL_TIME * vy
        )
        if wall is None:
            break
        least = min(0.1, -((px - end.point[0]) * wall[0] + (py - end.point[1]) * wall[1]) / _WALL_TIME)
        if vx * wall[0] + vy * wall[1] >= least - 1e-6:
            break
        limits.insert(0, (*wall, least))
    return velocity


def nearest_allowed(wanted: Pair, speed: float, planes: Sequence[HalfPlane]) -> Pair:
    """Return the nearest velocity up to `speed` that keeps to the half-planes.

    One that cannot be met together with those before it is left out.
    """
    x, y = wanted
    kept: list[HalfPlane] = []
    for plane in planes:
        if plane[0] * x + plane[1] * y < plane[2] - 1e-9:
            if (found := _nearest_on(plane, wanted, speed, kept)) is None:
                continue
            x, y = found
        kept.append(plane)
    return x, y


def _nearest_on(plane: HalfPlane, wanted: Pair, speed: float, others: Sequence[HalfPlane]) -> Pair | None:
    nx, ny, offset = plane
    if abs(offset) > speed:
        return None
    high = math.sqrt(speed * speed - offset * offset)  # along the edge, which runs toward (-ny, nx)
    low = -high
    for mx, my, least in others:
        slope, lack = my * nx - mx * ny, least - offset * (mx * nx + my * ny)
        if slope > 1e-9:
            low = max(low, lack / slope)
        elif slope < -1e-9:
            high = min(high, lack / slope)
        elif lack > 1e-9:
            return None
    if low > high + 1e-9:
        return None
    along = max(low, min(high, wanted[1] * nx - wanted[0] * ny))
    return offset * nx - along * ny, offset * ny + along * nx
