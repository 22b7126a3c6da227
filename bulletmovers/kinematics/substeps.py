"""Spreading a deck's change of velocity over the substeps of a tick.

A deck is written once a tick, so with `numSubSteps` its whole change of velocity falls on the first substep,
which asks that many times too much of friction. A change of frame cancels that. Each rider is given the
deck's change at once, and forces take it back evenly over the tick. A free body gains nothing by the two
together, so it is still friction that carries a rider.
"""

import math
from collections.abc import Iterable
from typing import NamedTuple

from bulletmovers.bullet import bodies
from bulletmovers.bullet.bodies import Token
from bulletmovers.bullet.contacts import MOST_FRICTION
from bulletmovers.core import pose as pm
from bulletmovers.core.pose import Twist, Vec
from bulletmovers.core.state import Stateful
from bulletmovers.kinematics.clock import Clock
from bulletmovers.kinematics.deck import Deck
from bulletmovers.kinematics.free_links import accelerate
from bulletmovers.kinematics.twists import RigidMotion, substep_lag

_CATCH_UP = 1 / 3  # share of its missing lag that a rider gets in a tick; all at once would be a jolt
_LEAST_LAG = 1e-9  # m/s and rad/s


class Carried(NamedTuple):
    """A body, and the link of a deck that carries it."""

    body: Token
    deck: Deck
    link: int


class Substeps(Stateful):
    """Makes the change of frame for each body that a deck carries.

    A velocity that is given at once and taken back evenly moves a free body a little. So each body also has a
    *lag*, a velocity that is withheld from it while the deck accelerates, and which takes that move back.
    """

    def __init__(self, client: int, clock: Clock) -> None:
        self._client, self._clock = client, clock
        self._twists: dict[tuple[Deck, int], Twist] = {}  # of the carrying links, after the last step
        self._lags: dict[Token, Twist] = {}

    def after_step(self, carried: Iterable[Carried]) -> None:
        links = {each[1:] for each in carried if not each.deck.removed}
        self._twists = {}
        for deck, link in links:
            if bodies.alive(self._client, deck.token):
                (centre, _), linear, angular = bodies.motion(self._client, deck.id, link)
                own = deck.belt_velocity(centre), deck.belt_angular_velocity()
                self._twists[deck, link] = pm.add(linear, own[0]), pm.add(angular, own[1])

    def forget(self) -> None:
        """Leave out the next tick, because the world was given another state."""
        self._twists, self._lags = {}, {}

    def before_step(self, carried: Iterable[Carried]) -> dict[int, Vec]:
        """Change the frames, after the decks' writes. Returns the acceleration that each body is given."""
        client, lags, applied = self._client, self._lags, {}
        jumps = {key: self._jump(*key, before) for key, before in self._twists.items()}
        self._lags = {}
        for body, deck, link in carried:
            if (jump := jumps.get((deck, link))) is not None and bodies.alive(client, body):
                applied[body.body_id] = self._spread(body, jump, lags.get(body, pm.NO_TWIST))
        return applied

    def _jump(self, deck: Deck, link: int, before: Twist) -> RigidMotion | None:
        """Return by how much a link's velocity was just changed. None if the deck has been teleported."""
        if deck.since_jump < 2 or deck.removed or not bodies.alive(self._client, deck.token):
            return None
        (centre, _), linear, angular = bodies.motion(self._client, deck.id, link)
        return RigidMotion(centre, pm.sub(linear, before[0]), pm.sub(angular, before[1]))

    def _spread(self, body: Token, jump: RigidMotion, lag: Twist) -> Vec:
        client, body_id, clock = self._client, body.body_id, self._clock
        centre = bodies.centre(client, body_id)[0]
        given = jump.velocity_at(centre), jump.angular_velocity
        if math.hypot(*given[0]) > MOST_FRICTION * math.hypot(*clock.gravity) * clock.dt:
            given = pm.NO_TWIST  # a true jolt, which does come at the start of the tick
        if math.hypot(*given[0], *given[1], *lag[0], *lag[1]) < _LEAST_LAG:
            return pm.ZERO
        share = substep_lag(clock.substeps)
        more = [
            pm.scale(pm.add_scaled(old, new, -share), -_CATCH_UP) for old, new in zip(lag, given, strict=True)
        ]
        self._lags[body] = pm.add(lag[0], more[0]), pm.add(lag[1], more[1])
        linear, angular = bodies.velocity(client, body_id)
        bodies.set_velocity(client, body_id, pm.add(linear, given[0]), pm.add(angular, given[1]))
        back = (
            pm.scale(pm.add(each, extra), -1.0 / clock.dt) for each, extra in zip(given, more, strict=True)
        )
        motion = RigidMotion(centre, *pm.NO_TWIST, *back)
        for link in bodies.links(client, body_id):
            accelerate(client, body_id, link, motion)
        return motion.acceleration
