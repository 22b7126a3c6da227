"""RiderGroup: who comes along when a deck jumps, and by which transform."""

from typing import NamedTuple

from bulletmovers.bullet import bodies
from bulletmovers.bullet.bodies import BASE
from bulletmovers.core.pose import Pose
from bulletmovers.kinematics.deck import Deck
from bulletmovers.kinematics.pose_table import PoseTable
from bulletmovers.riding.assemblies import Assemblies
from bulletmovers.riding.tracker import RiderTracker


class Carrier(NamedTuple):
    deck: Deck
    link: int


class Move(NamedTuple):
    jump: Pose
    carrier: Carrier | None
    """What the body has its velocity from."""


class RiderGroup:
    def __init__(
        self,
        client: int,
        poses: PoseTable,
        riders: RiderTracker,
        assemblies: Assemblies,
        deck: Deck,
        jumps: dict[int, Pose],
    ) -> None:
        """`jumps` has the transform of the deck's base, and of each link that has one of its own."""
        self._client, self._poses, self._riders, self._assemblies = client, poses, riders, assemblies
        self._deck, self._jumps = deck, jumps
        self.moves: dict[int, Move] = {}

    def add_assembly(self, root: int, move: Move | None = None, *, followers: bool = True) -> list[int]:
        """Add and return a body and all that hangs from it; without `followers`, no decks on decks."""
        self.moves[root] = move or Move(self._jumps[BASE], None)
        added = [root]
        for parent in added:
            for child, link in self._assemblies.children_of(parent).items():
                if followers or not (self._poses.find(parent) and self._poses.find(child)):
                    self.moves[child] = self._move_on(parent, link)
                    added.append(child)
        return added

    def add_riders(self) -> None:
        """With their own assemblies. One that is welded to something that stays, stays."""
        pending = list(self.moves)
        for lower in pending:
            for rider, link in self._riders.on_top(lower).items():
                root = self._assemblies.root_of(bodies.token(self._client, rider))
                if rider not in self.moves and bodies.mass(self._client, root).kg:
                    pending += self.add_assembly(root, self._move_on(lower, link))

    def _move_on(self, body_id: int, link: int) -> Move:
        """Of something that this link holds or bears."""
        (jump, carrier), deck = self.moves[body_id], self._poses.find(body_id)
        if deck is self._deck:
            jump = self._jumps.get(link, jump)
        return Move(jump, carrier if deck is None else Carrier(deck, link))
