"""Cancelling the outward creep that the engine's integrator gives the riders of a turning deck."""

import math
from collections.abc import Sequence

from bulletmovers.bullet import bodies
from bulletmovers.core import pose as pm
from bulletmovers.core.pose import Vec
from bulletmovers.kinematics.deck import Deck

_NEGLIGIBLE = 5e-4  # m/s; anchors cope with less, and a drift costs a second write on each tick
_ON_AXIS = 0.01  # m


def drift_against_creep(client: int, deck: Deck, riders: Sequence[int], steps: int) -> Vec | None:
    """A velocity for the deck's surface, in its own axes, that makes each step at its load a chord.

    In a step of h a rider goes along the tangent of its circle, and so creeps outward at h·ω²·r / 2. An
    anchor takes that up only while less than about half of the friction is in use. One velocity for the
    whole surface cancels it at one place: at a lone rider, or amid the outermost ones.
    """
    centre = deck.centre(deck.current)[0]
    arms = [pm.sub(bodies.centre(client, rider)[0], centre) for rider in riders]
    if not arms or (deck.level and all(math.hypot(x, y) < _ON_AXIS for x, y, _ in arms)):
        return None
    spin, total, weights = deck.angular_velocity(), pm.ZERO, 0.0
    for arm in arms:
        inward = pm.cross(spin, pm.cross(spin, arm))
        weight = pm.dot(inward, inward)
        total, weights = pm.add_scaled(total, inward, weight), weights + weight
    drift = pm.scale(total, 0.5 * deck.dt / steps / weights) if weights else pm.ZERO
    return pm.rotate(pm.conjugate(deck.current[1]), drift) if math.hypot(*drift) > _NEGLIGIBLE else None
