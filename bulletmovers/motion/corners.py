"""How fast the corners of a polyline may be taken."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from bulletmovers.core import pose as pm
from bulletmovers.core.pose import Vec

_STRAIGHT = 1e-9  # the sine of half a corner's angle, below which it is no corner


class Corner(NamedTuple):
    """All in metres. A speed v is given as the distance v²/2a that it takes to stop, for any limit a."""

    cut: float
    """How far before the point the turn begins."""
    turning: float
    """The speed that the turn allows."""
    beyond: float
    """The speed that the rest of the path allows, at the point itself."""

    def stopping_room(self, distance: float) -> float:
        """The speed that is allowed at `distance` before the point."""
        return min(self.turning + max(0.0, distance - self.cut), self.beyond + distance)


STOP = Corner(0.0, 0.0, 0.0)


def plan_corners(start: Vec, points: Sequence[Vec], rounding: float) -> tuple[Corner, ...]:
    """A Corner for each point. No turn begins more than `rounding` (m) before its point."""
    legs = [pm.sub(b, a) for a, b in pairwise([start, *points])]
    plan = [STOP]
    after = pm.ZERO  # the next leg that has a length
    for index in reversed(range(len(legs))):
        if any(legs[index]) or not index:
            corner = _corner(legs[index], after, plan[-1], rounding) if any(after) else plan[-1]
            plan += [corner] * (len(legs) - index - len(plan) + 1)  # a repeated point is the same corner
            after = legs[index]
    return tuple(plan[:0:-1])


def _corner(before: Vec, after: Vec, following: Corner, rounding: float) -> Corner:
    sine = 0.5 * math.dist(pm.unit(before), pm.unit(after)) if any(before) else 0.0
    cut, turning = 0.0, math.inf
    if sine > _STRAIGHT:
        # The velocity changes by 2v·sine while it covers 2·cut, so v² = a·cut / sine.
        cut = min(rounding, 0.5 * math.hypot(*before), 0.5 * math.hypot(*after))
        turning = 0.5 * cut / sine
    return Corner(cut, turning, following.stopping_room(math.hypot(*after) - cut))
