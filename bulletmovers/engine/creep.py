"""Cancelling the outward creep that the engine's integrator gives the riders of a turning deck."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

from bulletmovers.bullet import bodies
from bulletmovers.core import pose as pm
from bulletmovers.core.pose import Vec

if TYPE_CHECKING:
    from bulletmovers.engine.kinematic import KinematicBody

_NEGLIGIBLE = 5e-4  # m/s; anchors cope with less, and a drift costs a second write on each tick
_ON_AXIS = 0.01  # m


def drift_against_creep(deck: KinematicBody, riders: Sequence[int]) -> Vec | None:
    """A velocity for the deck's surface, in its own axes, that makes each step at its load a chord.

    In a step of h a rider goes along the tangent of its circle, and so creeps outward at h·ω²·r / 2. An
    anchor takes that up only while less than about half of the friction is in use. One velocity for the
    whole surface cancels it at one place: at a lone rider, or amid the outermost ones.
    """
    if not riders:
        return None
    world, turn = deck._world, deck._placed[1]
    centre = deck._placed[0] if deck._inertial is None else pm.apply(deck._placed, deck._inertial[0])
    arms = [pm.sub(bodies.centre(world.client, rider)[0], centre) for rider in riders]
    if turn[0] == turn[1] == 0.0 and all(math.hypot(x, y) < _ON_AXIS for x, y, _ in arms):
        return None
    spin, total, weights = deck._angular_velocity(), pm.ZERO, 0.0
    for arm in arms:
        inward = pm.cross(spin, pm.cross(spin, arm))
        weight = pm.dot(inward, inward)
        total, weights = pm.add_scaled(total, inward, weight), weights + weight
    drift = pm.scale(total, 0.5 * world._dt / world._steps / weights) if weights else pm.ZERO
    return pm.rotate(pm.conjugate(turn), drift) if math.hypot(*drift) > _NEGLIGIBLE else None
