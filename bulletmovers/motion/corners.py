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


def plan_corners(start: Vec, points: Sequence[Vec], rounding: float) -> tuple[Corner, ...]:
    """A Corner for each point. No turn begins more than `rounding` (m) before its point."""
    legs = [pm.sub(b, a) for a, b in pairwise([start, *points])]
    plan = [Corner(0.0, 0.0, 0.0)]
    onward = pm.ZERO  # the next leg that has a length
    for leg, after in zip(legs[-2::-1], legs[:0:-1], strict=True):
        onward = after if any(after) else onward
        before_length, after_length = math.hypot(*leg), math.hypot(*onward)
        cut, turning = 0.0, math.inf
        if before_length and after_length:
            sine = 0.5 * math.dist(pm.scale(leg, 1 / before_length), pm.scale(onward, 1 / after_length))
            if sine > _STRAIGHT:
                # The velocity changes by 2v·sine while it covers 2·cut, so v² = a·cut / sine.
                cut = min(rounding, 0.5 * before_length, 0.5 * after_length)
                turning = 0.5 * cut / sine
        plan.append(Corner(cut, turning, plan[-1].stopping_room(max(0.0, math.hypot(*after) - cut))))
    return tuple(plan[::-1])
