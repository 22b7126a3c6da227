"""Teleporter: moves a deck at once, with what is welded to it and what rides it."""

import math
from typing import NamedTuple

from bulletmovers.bullet import bodies
from bulletmovers.bullet.bodies import BASE, Token
from bulletmovers.core import pose as pm
from bulletmovers.core.pose import Pose, Twist, Vec
from bulletmovers.core.state import Stateful
from bulletmovers.kinematics.deck import Deck
from bulletmovers.kinematics.linkage import Positions
from bulletmovers.kinematics.pose_table import PoseTable
from bulletmovers.kinematics.twists import continued
from bulletmovers.riding.assemblies import Assemblies
from bulletmovers.riding.party import Carrier, Move, RiderGroup
from bulletmovers.riding.tracker import RiderTracker

_UNCHANGED = 1e-9  # m, m/s and rad/s; a restore may round a body's state


class _Momentum(NamedTuple):
    """The velocity that a rider had from its carrier when they jumped."""

    carrier: Carrier
    twist: Twist
    left_as: tuple[float, ...]
    """The rider's position and velocity after the jump."""


class Teleporter(Stateful):
    __slots__ = ("_assemblies", "_client", "_momenta", "_poses", "_riders")

    def __init__(self, client: int, poses: PoseTable, riders: RiderTracker, assemblies: Assemblies) -> None:
        self._client, self._poses, self._riders, self._assemblies = client, poses, riders, assemblies
        self._momenta: dict[Token, _Momentum] = {}

    def teleport(
        self,
        deck: Deck,
        pose: Pose,
        positions: Positions | None = None,
        *,
        carry: bool,
        keep_momentum: bool = False,
    ) -> None:
        """Unless they `keep_momentum`, those who come along also halt if the deck halts."""
        party, root = self._party(deck, pose, positions), self._assemblies.root_of(deck.token)
        movable = self._poses.find(root) or bodies.mass(self._client, root).kg
        party.add_assembly(root if movable else deck.id)
        self._move(party, deck, carry, keep_momentum)
        self._poses.teleport(deck, pose, positions)
        if self._poses.in_flight:
            self.settle()  # no write will come before the step

    def jump_to_target(self, deck: Deck) -> None:
        """Make a move that is too fast for the engine. Kinematic parts on it have commands of their own."""
        positions = None if deck.joints is None else deck.joints.target
        party = self._party(deck, deck.pivots.target, positions)
        party.add_assembly(deck.id, followers=False)
        self._move(party, deck, carry=False, keep_momentum=False)
        self._poses.put(deck, deck.pivots.target, positions)

    def move_welded(self, body_id: int, jump: Pose, velocity: Vec) -> None:
        """Move what is welded to a body that is no deck, and is itself about to be moved by `jump`."""
        for part in list(self._assemblies.hanging_from(body_id))[1:]:
            self._move_one(part, Move(jump, None))
            if self._poses.find(part) is None:
                bodies.set_velocity(self._client, part, velocity, pm.ZERO)

    def settle(self) -> None:
        """Once the decks are written, take from each rider the speed that its deck lost in a jump."""
        if not self._momenta:
            return
        momenta, self._momenta = self._momenta, {}
        for token, ((deck, link), had, left_as) in momenta.items():
            if self._is_as_left(token, left_as):
                has = (
                    deck.carry_at(bodies.centre(self._client, token.body_id)[0], link),
                    deck.angular_velocity(link),
                )
                parts = zip(bodies.velocity(self._client, token.body_id), had, has, strict=True)
                linear, angular = (pm.add(pm.sub(own, old), continued(old, new)) for own, old, new in parts)
                bodies.set_velocity(self._client, token.body_id, linear, angular)
                if floating := self._riders.find_floating(token.body_id):
                    floating.carried(pm.IDENTITY)

    def _party(self, deck: Deck, pose: Pose, positions: Positions | None) -> RiderGroup:
        """Jumps start from where the engine has the links. In mid-tick the table is a step ahead of that."""
        ends = {BASE: pose}
        if deck.joints is not None and positions is not None:
            links = bodies.links(self._client, deck.id)
            ends = {link: deck.joints.linkage.frame(pose, positions, link) for link in links}
        starts = {link: bodies.pivot(self._client, deck.id, link) for link in ends}
        jumps = {link: pm.compose(end, pm.invert(starts[link])) for link, end in ends.items()}
        return RiderGroup(self._client, self._poses, self._riders, self._assemblies, deck, jumps)

    def _move(self, party: RiderGroup, deck: Deck, carry: bool, keep_momentum: bool) -> None:
        welded = set(party.moves)
        party.add_riders()
        # The carriers' velocities are read before any of them is put to rest.
        for body_id, move in sorted(party.moves.items(), key=lambda item: bool(self._poses.find(item[0]))):
            if body_id != deck.id:
                if carry or body_id in welded:
                    self._move_one(body_id, move._replace(carrier=None) if keep_momentum else move)
                elif floating := self._riders.find_floating(body_id):
                    floating.lift_off()
                bodies.wake(self._client, body_id)  # left behind, a sleeper would hang in the air

    def _move_one(self, body_id: int, move: Move) -> None:
        part = self._poses.find(body_id)
        if part is None:
            self._carry(bodies.token(self._client, body_id), move)
        else:
            self._poses.teleport(part, pm.compose(move.jump, bodies.pivot(self._client, body_id)))

    def _carry(self, token: Token, move: Move) -> None:
        client, rider, (jump, carrier) = self._client, token.body_id, move
        centre = bodies.centre(client, rider)
        momentum = self._momenta.pop(token, None)  # from an earlier jump in this tick
        if momentum is not None and not self._is_as_left(token, momentum.left_as):
            momentum = None
        if carrier is not None and not carrier.deck.at_rest:
            twist = (
                carrier.deck.carry_at(centre[0], carrier.link),
                carrier.deck.angular_velocity(carrier.link),
            )
            momentum = _Momentum(carrier, twist, ())
        bodies.place_moving(
            client, rider, pm.compose(jump, centre), _turned(jump, bodies.velocity(client, rider))
        )
        floating = self._riders.find_floating(rider)
        if floating is not None:
            floating.carried(jump)
        # A floating rider takes its ground's velocity anew in each tick, but may have done so for this one.
        if momentum is not None and (floating is None or self._poses.in_flight):
            self._momenta[token] = _Momentum(
                momentum.carrier, _turned(jump, momentum.twist), self._state(rider)
            )

    def _state(self, rider: int) -> tuple[float, ...]:
        linear, angular = bodies.velocity(self._client, rider)
        return *bodies.centre(self._client, rider)[0], *linear, *angular

    def _is_as_left(self, token: Token, left_as: tuple[float, ...]) -> bool:
        """False if someone has removed it, moved it or given it a velocity since: that is the last word."""
        return (
            bodies.alive(self._client, token) and math.dist(self._state(token.body_id), left_as) < _UNCHANGED
        )


def _turned(jump: Pose, twist: Twist) -> Twist:
    return pm.rotate(jump[1], twist[0]), pm.rotate(jump[1], twist[1])
