"""Speed profiles that hold an acceleration limit from tick to tick."""

import math
from collections.abc import Sequence
from itertools import pairwise

from bulletmovers.core import pose as pm
from bulletmovers.core.pose import Vec

_STRAIGHT = 1e-9  # the sine of half a corner's angle, below which it is no corner


def braking_speed(distance: float, acceleration: float, dt: float) -> float:
    """The highest speed for this tick from which whole ticks of braking end exactly at `distance`."""
    # With speed (n + f)·a·dt, 0 <= f < 1, the ticks that are left cover (n(n+1)/2 + (n+1)f)·a·dt².
    unit = acceleration * dt
    room = distance / (unit * dt)
    n = (math.sqrt(1.0 + 8.0 * room) - 1.0) // 2.0
    return unit * (room / (n + 1.0) + 0.5 * n)


def approach(value: float, goal: float, most: float) -> float:
    """`value` moved toward `goal` by at most `most`."""
    if goal > value + most:
        return value + most
    return value - most if goal < value - most else goal


def plan_corners(start: Vec, points: Sequence[Vec], rounding: float) -> list[tuple[float, float, float]]:
    """How fast each point of a polyline may be passed, as `(cut, corner, beyond)` in metres.

    A speed v is given as the distance v²/2a that it takes to stop, which holds for any limit a. The turn
    begins `cut` (at most `rounding`) before the point and allows `corner`; the rest of the path allows
    `beyond` at the point itself.
    """
    legs = [pm.sub(b, a) for a, b in pairwise([start, *points])]
    plan = [(0.0, 0.0, 0.0)]
    onward = pm.ZERO  # the next leg that has a length
    for leg, after in zip(legs[-2::-1], legs[:0:-1], strict=True):
        onward = after if any(after) else onward
        before_length, after_length = math.hypot(*leg), math.hypot(*onward)
        cut, corner = 0.0, math.inf
        if before_length and after_length:
            sine = 0.5 * math.dist(pm.scale(leg, 1 / before_length), pm.scale(onward, 1 / after_length))
            if sine > _STRAIGHT:
                # The velocity changes by 2v·sine while it covers 2·cut, so v² = a·cut / sine.
                cut = min(rounding, 0.5 * before_length, 0.5 * after_length)
                corner = 0.5 * cut / sine
        plan.append((cut, corner, stopping_room(plan[-1], max(0.0, math.hypot(*after) - cut))))
    return plan[::-1]


def stopping_room(entry: tuple[float, float, float], distance: float) -> float:
    """The stopping distance allowed at `distance` before the point that `entry` plans."""
    cut, corner, beyond = entry
    room = corner + distance - cut if distance > cut else corner
    return room if room < beyond + distance else beyond + distance
