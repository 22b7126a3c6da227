"""Teleports: moving a deck, what is welded to it and what rides it, all by one rigid transform."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple, Protocol

from bulletmovers.bullet import bodies
from bulletmovers.core import pose as pm
from bulletmovers.core.pose import Pose, Vec
from bulletmovers.core.state import Stateful
from bulletmovers.engine.contacts import reachable

if TYPE_CHECKING:
    from bulletmovers.engine.kinematic import KinematicBody
    from bulletmovers.engine.world import World


class Link(Protocol):
    """A weld, as a teleport sees it."""

    def _joined(self) -> tuple[int, int] | None:
        """The ids of its parent and its child, or None while it holds nothing."""


class _Momentum(NamedTuple):
    """The velocity that a rider had from its deck when they jumped."""

    deck: KinematicBody
    rider: int
    token: bodies.Token
    linear: Vec
    angular: Vec


class Jumps(Stateful):
    def __init__(self, world: World) -> None:
        self._world = world
        self.links: dict[Link, None] = {}
        self._momenta: list[_Momentum] = []

    def welded(self) -> dict[int, list[int]]:
        """The bodies that are welded directly to each body."""
        children: dict[int, list[int]] = {}
        for parent, child in filter(None, (link._joined() for link in self.links)):
            children.setdefault(parent, []).append(child)
        return children

    def is_welded(self, body_id: int) -> bool:
        return any(body_id in children for children in self.welded().values())

    def jump(
        self,
        deck: KinematicBody,
        pose: Pose,
        *,
        carry: bool,
        followers: bool = True,
        keep_momentum: bool = False,
    ) -> None:
        """Teleport `deck`. Unless they `keep_momentum`, those who come along also halt if it halts.

        Without `followers`, the kinematic parts that are welded to it are left to their own commands.
        """
        world, client = self._world, self._world.client
        welded = self.welded()
        if not followers:
            welded = {key: [i for i in ids if not world._decks.find(i)] for key, ids in welded.items()}
        fixed = assembly(deck._id, welded)
        loaded = reachable(fixed, lambda body_id: world._riders.on_top(body_id) + welded.get(body_id, []))
        jump = pm.compose(pose, pm.invert(deck._placed))
        for body_id in list(loaded)[1:]:
            part = world._decks.find(body_id)
            if carry or body_id in fixed:
                if part is not None:
                    part._put(pm.compose(jump, part._placed))
                else:
                    self._carry(deck, body_id, jump, keep_momentum)
            bodies.wake(client, body_id)  # left behind, a sleeper would hang in the air
        deck._put(pose)

    def _carry(self, deck: KinematicBody, rider: int, jump: Pose, keep_momentum: bool) -> None:
        client, turn = self._world.client, jump[1]
        centre = bodies.centre(client, rider)
        linear, angular = bodies.velocity(client, rider)
        bodies.place(client, rider, pm.compose(jump, centre))
        bodies.set_velocity(client, rider, pm.rotate(turn, linear), pm.rotate(turn, angular))
        hoverer = self._world._riders.hoverer(rider)
        if hoverer is not None:
            hoverer._carried(jump)
            return
        # A second jump before the next tick turns what the first one noted.
        self._momenta = [
            old._replace(linear=pm.rotate(turn, old.linear), angular=pm.rotate(turn, old.angular))
            if old.rider == rider
            else old
            for old in self._momenta
        ]
        if not keep_momentum and deck._before is not deck._placed:
            linear, angular = deck._velocity_at(centre[0]), deck._angular_velocity()
            token = bodies.token(client, rider)
            self._momenta.append(
                _Momentum(deck, rider, token, pm.rotate(turn, linear), pm.rotate(turn, angular))
            )

    def settle(self) -> None:
        """Once the decks are written, take from each rider the speed that its deck lost in a jump."""
        if not self._momenta:
            return
        client = self._world.client
        momenta, self._momenta = self._momenta, []
        for deck, rider, token, had_linear, had_angular in momenta:
            if bodies.alive(client, token):
                linear, angular = bodies.velocity(client, rider)
                kept = deck._velocity_at(bodies.centre(client, rider)[0])
                linear = pm.sub(linear, _lost(had_linear, kept))
                angular = pm.sub(angular, _lost(had_angular, deck._angular_velocity()))
                bodies.set_velocity(client, rider, linear, angular)


def assembly(body_id: int, welded: dict[int, list[int]]) -> dict[int, None]:
    """The body, and all that hangs from it by the welds in `welded`."""
    return reachable([body_id], lambda parent: welded.get(parent, ()))


def _lost(old: Vec, new: Vec) -> Vec:
    """The part of the velocity `old` that `new` does not continue."""
    squared = pm.dot(old, old)
    return pm.scale(old, 1.0 - min(1.0, max(0.0, pm.dot(old, new) / squared))) if squared else pm.ZERO
