"""Teleporter: moves a deck, what is welded to it and what rides it, all by one rigid transform."""

import math
from typing import NamedTuple

from bulletmovers.bullet import bodies
from bulletmovers.bullet.bodies import Token
from bulletmovers.core import pose as pm
from bulletmovers.core.pose import Pose, Twist, Vec
from bulletmovers.core.state import Stateful
from bulletmovers.kinematics.deck import Deck
from bulletmovers.kinematics.pose_table import PoseTable
from bulletmovers.riding.assemblies import Assemblies
from bulletmovers.riding.support import reachable
from bulletmovers.riding.tracker import RiderTracker

_UNCHANGED = 1e-9  # m, m/s and rad/s; a restore may round a body's state


class _Momentum(NamedTuple):
    """The velocity that a rider had from its deck when they jumped."""

    deck: Deck
    twist: Twist
    left_as: tuple[float, ...]
    """The rider's position and velocity after the jump."""


class Teleporter(Stateful):
    __slots__ = ("_assemblies", "_client", "_momenta", "_poses", "_riders")

    def __init__(self, client: int, poses: PoseTable, riders: RiderTracker, assemblies: Assemblies) -> None:
        self._client, self._poses, self._riders, self._assemblies = client, poses, riders, assemblies
        self._momenta: dict[Token, _Momentum] = {}

    def teleport(self, deck: Deck, pose: Pose, *, carry: bool, keep_momentum: bool = False) -> None:
        """Unless they `keep_momentum`, those who come along also halt if the deck halts."""
        self._move_others(deck, pose, self._assemblies.children(), carry, keep_momentum)
        self._poses.teleport(deck, pose)

    def jump_to_target(self, deck: Deck) -> None:
        """Make a move that is too fast for the engine. Kinematic parts have commands of their own."""
        children = self._assemblies.children()
        dynamic = {key: [i for i in ids if not self._poses.find(i)] for key, ids in children.items()}
        self._move_others(deck, deck.target, dynamic, carry=False, keep_momentum=False)
        self._poses.put(deck, deck.target)

    def settle(self) -> None:
        """Once the decks are written, take from each rider the speed that its deck lost in a jump."""
        momenta, self._momenta = self._momenta, {}
        for token, momentum in momenta.items():
            if self._is_as_left(token, momentum):
                rider, deck = token.body_id, momentum.deck
                linear, angular = bodies.velocity(self._client, rider)
                kept = deck.velocity_at(bodies.centre(self._client, rider)[0])
                linear = pm.sub(linear, _lost(momentum.twist[0], kept))
                angular = pm.sub(angular, _lost(momentum.twist[1], deck.angular_velocity()))
                bodies.set_velocity(self._client, rider, linear, angular)

    def _move_others(
        self, deck: Deck, pose: Pose, welded: dict[int, list[int]], carry: bool, keep_momentum: bool
    ) -> None:
        fixed = reachable([deck.id], lambda body_id: welded.get(body_id, ()))
        loaded = reachable(fixed, lambda body_id: self._riders.on_top(body_id) + welded.get(body_id, []))
        jump = pm.compose(pose, pm.invert(deck.current))
        for body_id in list(loaded)[1:]:
            if carry or body_id in fixed:
                part = self._poses.find(body_id)
                if part is not None:
                    self._poses.teleport(part, pm.compose(jump, part.current))
                else:
                    self._carry(body_id, jump, None if keep_momentum or deck.at_rest else deck)
            bodies.wake(self._client, body_id)  # left behind, a sleeper would hang in the air

    def _carry(self, rider: int, jump: Pose, moving_deck: Deck | None) -> None:
        client, token = self._client, bodies.token(self._client, rider)
        centre = bodies.centre(client, rider)
        momentum = self._momenta.pop(token, None)  # from an earlier jump in this tick
        if momentum is not None and not self._is_as_left(token, momentum):
            momentum = None
        if moving_deck is not None:
            twist = moving_deck.velocity_at(centre[0]), moving_deck.angular_velocity()
            momentum = _Momentum(moving_deck, twist, ())
        bodies.place_moving(
            client, rider, pm.compose(jump, centre), _turned(jump, bodies.velocity(client, rider))
        )
        floating = self._riders.find_floating(rider)
        if floating is not None:
            floating.carried(jump)
        elif momentum is not None:
            self._momenta[token] = _Momentum(momentum.deck, _turned(jump, momentum.twist), self._state(rider))

    def _state(self, rider: int) -> tuple[float, ...]:
        linear, angular = bodies.velocity(self._client, rider)
        return *bodies.centre(self._client, rider)[0], *linear, *angular

    def _is_as_left(self, token: Token, momentum: _Momentum) -> bool:
        """False if someone has removed it, moved it or given it a velocity since: that is the last word."""
        return (
            bodies.alive(self._client, token)
            and math.dist(self._state(token.body_id), momentum.left_as) < _UNCHANGED
        )


def _turned(jump: Pose, twist: Twist) -> Twist:
    return pm.rotate(jump[1], twist[0]), pm.rotate(jump[1], twist[1])


def _lost(old: Vec, new: Vec) -> Vec:
    """The part of the velocity `old` that `new` does not continue."""
    squared = pm.dot(old, old)
    return pm.scale(old, 1.0 - min(1.0, max(0.0, pm.dot(old, new) / squared))) if squared else pm.ZERO
