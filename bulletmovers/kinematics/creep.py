"""Cancelling the creep that the engine's integrator gives the riders of a turning deck.

Friction gives a rider the velocity of the surface under it, and a step of h takes it along that tangent. The
surface curves away by h²/2 times its centripetal acceleration. An anchor takes that up only until it has once
saturated, so each rider is shifted by that much: 13 µm a step, at 240 Hz, 1 rad/s and 1.5 m. It keeps
its velocity, so whether it holds or slides is still up to friction.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from bulletmovers.bullet import bodies
from bulletmovers.bullet.bodies import BASE, Token
from bulletmovers.core import pose as pm
from bulletmovers.core.pose import Quat, Vec
from bulletmovers.core.state import Stateful
from bulletmovers.kinematics.deck import Deck

_NEGLIGIBLE = 1e-8  # m a tick
_LUMP = 5e-6  # m of creep that may add up between two shifts. An anchor holds that with 0.06 m/s², at 240 Hz.
_PERIOD = 0.06  # s between looks at all decks
_STRAY = 2.0  # m further from its deck than where it stood, at which a rider must have been taken away


class StandingRider(NamedTuple):
    """A rider that stands on a link of a deck, and so has its creep cancelled."""

    token: Token
    link: int
    foot: Vec
    """A point of its footing at the last scan."""
    pivot: Vec
    """Where the deck was then."""


class CreepCanceller(Stateful):
    """Shifts standing riders by the integrator's error.

    Riders that creep only slightly, as those near the axis do, get the sum of several ticks' shifts at once.
    """

    def __init__(self, client: int) -> None:
        self._client = client
        self._swinging: dict[Deck, int] = {}  # those that cannot wait for the next look: ticks between shifts
        self._since, self._ticks = 0.0, 0  # from the last look at all

    def cancel(self, standing: Mapping[Deck, Sequence[StandingRider]], dt: float, steps: int) -> None:
        """Make the shifts that are due after a tick of `dt` seconds in `steps` engine steps."""
        self._since, self._ticks = self._since + dt, self._ticks + 1
        if self._since + dt <= _PERIOD:
            for deck, ticks in self._swinging.items():
                if self._ticks % ticks == 0:
                    self._shift(deck, standing.get(deck, ()), steps, ticks)
            return
        period, swinging = self._ticks, self._swinging
        self._since, self._ticks, self._swinging = 0.0, 0, {}
        for deck, riders in standing.items():
            interval = swinging.get(deck, period)
            owed = period % interval or interval  # ticks since its last shift
            error = self._shift(deck, riders, steps, owed)
            if error * period > _LUMP:
                self._swinging[deck] = max(1, int(_LUMP / error))

    def _shift(self, deck: Deck, riders: Sequence[StandingRider], steps: int, ticks: int) -> float:
        """Shift a deck's riders for that many ticks like the last. Returns the greatest error of one tick."""
        client, before, now, greatest = self._client, deck.pivots.previous[1], deck.pivots.current, 0.0
        if deck.belt == pm.ZERO and before == now[1]:  # a bend, whose surface turns about its pivot
            errors = {BASE: _error_on_base(before, pm.compose(now, deck.belt_run(deck.dt))[1], now[0], steps)}
        elif deck.at_rest or (deck.joints is None and before == now[1]):
            return 0.0
        else:
            errors = {BASE: _error_on_base(before, now[1], deck.centre(now)[0], steps)}
        for token, link, foot, pivot in riders:
            if link not in errors:
                errors[link] = _error_on_link(deck, link, steps)
            if not bodies.alive(client, token):
                continue
            position, orientation = bodies.centre(client, token.body_id)
            size = math.hypot(*(error := errors[link](position)))
            if size > _NEGLIGIBLE and math.dist(position, now[0]) < math.dist(foot, pivot) + _STRAY:
                position = pm.add_scaled(position, error, ticks if size * ticks < 2.0 * _LUMP else 1)
                twist, greatest = bodies.velocity(client, token.body_id), max(greatest, size)
                bodies.place_moving(client, token.body_id, (position, orientation), twist)
        return greatest


def _error_on_base(before: Quat, after: Quat, centre: Vec, steps: int) -> Callable[[Vec], Vec]:
    """Return a function that gives one tick's error at a point on a deck's base.

    That is turn x (turn x arm) / 2 for each step. It is written out, as it runs for every rider on every
    tick.
    """
    a, b, c = pm.turn_between(before, after)
    (x0, y0, z0), half, back = centre, 0.5 / steps, 2.0 / (3.0 * steps)

    def error(point: Vec) -> Vec:
        x, y, z = point[0] - x0, point[1] - y0, point[2] - z0
        # The curve is that of a third of the way through a step. Taken at its end, 0.5 mm a minute remain.
        x, y, z = x - back * (b * z - c * y), y - back * (c * x - a * z), z - back * (a * y - b * x)
        x, y, z = b * z - c * y, c * x - a * z, a * y - b * x
        return half * (b * z - c * y), half * (c * x - a * z), half * (a * y - b * x)

    def error_about_z(point: Vec) -> Vec:
        x, y, size = point[0] - x0, point[1] - y0, -half * c * c
        return size * (x + back * c * y), size * (y - back * c * x), 0.0

    return error if a or b else error_about_z


def _error_on_link(deck: Deck, link: int, steps: int) -> Callable[[Vec], Vec]:
    """Return a function that gives one tick's error at a point on a scripted link.

    It comes from how the link's points curve while the joints keep the tick's constant rates.
    """
    assert deck.joints is not None
    (start, end), joints = deck.span(link), deck.joints
    (a, turn_a), (b, turn_b) = deck.centre(deck.pivots.previous), deck.centre(deck.pivots.current)
    centre = pm.scale(pm.add(a, b), 0.5), pm.slerp(turn_a, turn_b, 0.5)
    pivot = centre if deck.inertial is None else pm.compose(centre, pm.invert(deck.inertial))
    halfway = tuple(0.5 * (x + y) for x, y in zip(joints.previous, joints.current, strict=True))
    middle = joints.linkage.frame(pivot, halfway, link)

    def error(point: Vec) -> Vec:
        local = pm.unapply(end, point)
        bend = pm.add_scaled(pm.add(pm.apply(start, local), point), pm.apply(middle, local), -2.0)
        return pm.scale(bend, 2.0 / steps)

    return error
