"""Spinner: turns a body at a steady rate."""

from dataclasses import KW_ONLY
from functools import partial

import numpy as np

from bulletmovers.core import checks
from bulletmovers.core import pose as pm
from bulletmovers.core.checks import Array, VectorLike
from bulletmovers.core.paths import Sketch
from bulletmovers.core.pose import Pose
from bulletmovers.core.records import Fields
from bulletmovers.motion.primitives import Spin
from bulletmovers.movers.deck_mover import DeckMover
from bulletmovers.sim.kinematic_body import KinematicBody
from bulletmovers.sim.options import Option, declared, fixed, kept, option, saved_fields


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
    relative_to: KinematicBody | None = fixed(default=None)

    def _prepare(self) -> None:
        self._spin: Spin | None = None

    def tick(self, dt: float) -> None:
        if self._spin is None or self._handle.was_moved():
            self._spin = self._new_spin()
            self._handle.restart()
        if self._spin.angular_velocity == pm.ZERO:
            self._task.sleep()
        else:
            self._handle.advance(dt)
            self._handle.play(self._spin)

    def _new_spin(self) -> Spin:
        start, rate = self._handle.pose(), kept(self, "angular_velocity")
        return Spin(start, pm.rotate(start[1], rate) if self.space == "local" else rate, kept(self, "about"))

    def _pivot_after(self, seconds: float) -> Pose:
        return self._new_spin().pose_at(seconds)

    def _sketches(self) -> list[Sketch]:
        return []

    def _fields(self) -> Fields:
        return saved_fields(self) | self._handle.mount_fields()  # a spin can begin anew from any pose

    def _option_changed(self, name: str) -> None:
        self._loaded()

    def _loaded(self) -> None:
        self._spin = None
        self._task.wake()
