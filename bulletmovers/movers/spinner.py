"""Spinner: turns a body at a steady rate."""

from dataclasses import KW_ONLY
from functools import partial

import numpy as np

from bulletmovers.core import checks
from bulletmovers.core import pose as pm
from bulletmovers.core.checks import Array, VectorLike
from bulletmovers.movers.deck_mover import DeckMover
from bulletmovers.movers.primitives import Spin
from bulletmovers.world.options import Option, declared, kept, option


@declared
class Spinner(DeckMover):
    """Turns a deck at a steady rate.

    Args:
        body: the deck.
        angular_velocity: a vector along the axis, whose length is the rate (rad/s).
        space: "local" if that vector is in the deck's own axes, or "world".
        about: a world point (m) on the axis, round which the deck then orbits. None is the deck's pivot.
        relative_to: a KinematicBody. The other arguments are as the world is now, and move with it from then
            on.

    Raises:
        BulletMoversError: the body already has a controller.
    """

    angular_velocity: Option[VectorLike, Array] = option(checks.vector, show=np.array)
    _: KW_ONLY
    space: str = option(partial(checks.choice, choices=("local", "world")), default="local")
    about: Option[VectorLike | None, Array | None] = option(
        checks.optional(checks.vector), default=None, show=np.array
    )

    def _next_motion(self) -> Spin | None:
        start, rate = self._handle.pose(), kept(self, "angular_velocity")
        if rate == pm.ZERO:
            return None
        return Spin(start, pm.rotate(start[1], rate) if self.space == "local" else rate, kept(self, "about"))
