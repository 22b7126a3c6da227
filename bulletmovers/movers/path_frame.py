"""PathFrame: the coordinates of a path that moves with a deck."""

from typing import Any

from bulletmovers.bullet import bodies
from bulletmovers.core import pose as pm
from bulletmovers.core.pose import Pose, Twist, Vec
from bulletmovers.sim.decks import Decks
from bulletmovers.sim.kinematic_body import deck_among


class PathFrame:
    """The world's coordinates as they were when it was made, and as the deck has carried them since."""

    def __init__(self, decks: Decks, relative_to: Any) -> None:
        self._deck = deck_among(decks, "relative_to", relative_to)
        self._client = relative_to.world.client
        self._origin = pm.invert(self._deck.pivots.target)

    def exists(self) -> bool:
        return bodies.alive(self._client, self._deck.token)

    def pose(self) -> Pose:
        """In the world. It is read from the engine, to be of the same moment as a rider's pose."""
        return pm.compose(bodies.pivot(self._client, self._deck.id), self._origin)

    def twist_at(self, point: Vec) -> Twist:
        """Of the frame at a world point, over the last written tick. A belt's surface is left out."""
        deck = self._deck
        return pm.sub(deck.carry_at(point), deck.belt_velocity()), deck.angular_velocity()
