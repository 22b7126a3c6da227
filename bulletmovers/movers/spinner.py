"""Spinner: turns a body at a steady rate."""

from functools import partial

import numpy as np

from bulletmovers.core import checks
from bulletmovers.core import pose as pm
from bulletmovers.core.checks import Array, VectorLike
from bulletmovers.motion.spin import Spin
from bulletmovers.movers.handles import BodyHandle
from bulletmovers.sim.builtin import BuiltinController
from bulletmovers.sim.kinematic_body import KinematicBody
from bulletmovers.sim.options import Fixed, Option

_space = partial(checks.choice, choices=("local", "world"))


class Spinner(BuiltinController):
    """Turns `body` at `angular_velocity` (rad/s, a vector).

    The vector is in the body's own axes, or with `space="world"` in world axes. The axis passes through the
    body's pivot, or through the world point `about`, which it then orbits.
    """

    __slots__ = ("_about", "_angular_velocity", "_body", "_elapsed", "_handle", "_space", "_spin")
    _PARTS = ("_handle",)

    body = Fixed[KinematicBody]()
    angular_velocity = Option[Array](checks.vector, np.array)
    space = Option[str](_space)
    about = Option[Array | None](checks.optional(checks.vector), np.array)

    def __init__(
        self,
        body: KinematicBody,
        angular_velocity: VectorLike,
        *,
        space: str = "local",
        about: VectorLike | None = None,
    ) -> None:
        self._body, self._handle = body, BodyHandle(body)
        self._angular_velocity = checks.vector("angular_velocity", angular_velocity)
        self._space = _space("space", space)
        self._about = checks.optional(checks.vector)("about", about)
        self._spin: Spin | None = None
        self._elapsed = 0.0  # s of that spin
        super().__init__(body.world, body)

    def tick(self, dt: float) -> None:
        if self._angular_velocity == pm.ZERO:
            self._sleep()
            return
        if self._spin is None or self._handle.was_moved():
            start, rate = self._handle.pose(), self._angular_velocity
            self._spin = Spin(
                start, pm.rotate(start[1], rate) if self._space == "local" else rate, self._about
            )
            self._elapsed = 0.0
        self._elapsed += dt
        self._handle.command(self._spin.pose_at(self._elapsed))

    def _option_changed(self, name: str) -> None:
        self._spin = None
        self._wake()
