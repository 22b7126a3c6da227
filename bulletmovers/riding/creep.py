"""Cancelling the creep that the engine's integrator gives the riders of a turning deck.

Friction gives a rider the velocity of the surface under it, and a step of h takes it along that tangent. The
surface curves away by h²/2 times its centripetal acceleration. An anchor takes that up only until it has once
saturated, so each rider is shifted by that much: 13 µm a step, at 240 Hz, 1 rad/s and 1.5 m. It keeps
its velocity, so whether it holds or slides is still up to friction.
"""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from bulletmovers.bullet import bodies
from bulletmovers.bullet.bodies import BASE, Token
from bulletmovers.core import pose as pm
from bulletmovers.core.pose import Vec
from bulletmovers.kinematics.deck import Deck

_NEGLIGIBLE = 1e-8  # m a tick
_STRAY = 2.0  # m further from its deck than where it stood, at which a rider must have been taken away


class Standing(NamedTuple):
    token: Token
    link: int
    foot: Vec
    """A point of its footing at the last scan."""
    pivot: Vec
    """Where the deck was then."""


def cancel_creep(client: int, deck: Deck, riders: Sequence[Standing], steps: int) -> None:
    """After a tick of `steps` engine steps."""
    if deck.joints is None and deck.previous[1] == deck.current[1]:
        return
    errors: dict[int, Callable[[Vec], Vec]] = {}
    for token, link, foot, pivot in riders:
        if not bodies.alive(client, token):
            continue
        if link not in errors:
            errors[link] = _error_on_base(deck, steps) if link == BASE else _error_on_link(deck, link, steps)
        position, orientation = bodies.centre(client, token.body_id)
        shift = errors[link](position)
        if (
            math.hypot(*shift) > _NEGLIGIBLE
            and math.dist(position, deck.current[0]) < math.dist(foot, pivot) + _STRAY
        ):
            twist = bodies.velocity(client, token.body_id)
            bodies.place_moving(client, token.body_id, (pm.add(position, shift), orientation), twist)


def _error_on_base(deck: Deck, steps: int) -> Callable[[Vec], Vec]:
    turn, centre = pm.turn_between(deck.previous[1], deck.current[1]), deck.centre(deck.current)[0]
    half = pm.scale(turn, 0.5 / steps)

    def error(point: Vec) -> Vec:
        arm = pm.sub(point, centre)
        # The curve is that of a third of the way through a step. Taken at its end, 0.5 mm a minute remain.
        arm = pm.add_scaled(arm, pm.cross(turn, arm), -2.0 / (3.0 * steps))
        return pm.cross(half, pm.cross(turn, arm))

    return error


def _error_on_link(deck: Deck, link: int, steps: int) -> Callable[[Vec], Vec]:
    """The same, from how the link's points curve at the tick's constant joint rates."""
    assert deck.joints is not None
    (start, end), joints = deck.span(link), deck.joints
    (a, turn_a), (b, turn_b) = deck.centre(deck.previous), deck.centre(deck.current)
    centre = pm.scale(pm.add(a, b), 0.5), pm.slerp(turn_a, turn_b, 0.5)
    pivot = centre if deck.inertial is None else pm.compose(centre, pm.invert(deck.inertial))
    halfway = tuple(0.5 * (x + y) for x, y in zip(joints.previous, joints.current, strict=True))
    middle = joints.linkage.frame(pivot, halfway, link)

    def error(point: Vec) -> Vec:
        local = pm.unapply(end, point)
        bend = pm.add_scaled(pm.add(pm.apply(start, local), point), pm.apply(middle, local), -2.0)
        return pm.scale(bend, 2.0 / steps)

    return error
