"""Spinner: turns a body at a steady rate."""

import numpy as np

from bulletmovers.core import checks
from bulletmovers.core import pose as pm
from bulletmovers.core.checks import Array, VectorLike
from bulletmovers.engine.controller import Controller
from bulletmovers.engine.kinematic import KinematicBody


class Spinner(Controller):
    """Turns `body` at `angular_velocity` (rad/s, a vector).

    The vector is in the body's own axes, or with `space="world"` in world axes. The axis passes through the
    body's pivot, or through the world point `about`, which it then orbits.
    """

    def __init__(
        self,
        body: KinematicBody,
        angular_velocity: VectorLike,
        *,
        space: str = "local",
        about: VectorLike | None = None,
    ) -> None:
        self._body = checks.instance("body", body, KinematicBody)
        self._spin = checks.vector("angular_velocity", angular_velocity)
        self._local = checks.choice("space", space, ("local", "world")) == "local"
        self._about = None if about is None else checks.vector("about", about)
        self._turn, self._turn_dt = pm.NO_TURN, 0.0  # one tick's turn, and the dt that it is for
        super().__init__(body.world, body)
        self._wake()

    @property
    def angular_velocity(self) -> Array:
        return np.array(self._spin)

    @angular_velocity.setter
    def angular_velocity(self, value: VectorLike) -> None:
        spin = checks.vector("angular_velocity", value)
        self._check_open()
        self._spin, self._turn_dt = spin, 0.0
        self._wake()

    def _tick(self, dt: float) -> None:
        if dt != self._turn_dt:
            if self._spin == pm.ZERO or self._destroyed:
                self._sleep()
                return
            self._turn, self._turn_dt = pm.from_rotation_vector(pm.scale(self._spin, dt)), dt
        position, before = self._body._pose
        after = pm.multiply(before, self._turn) if self._local else pm.multiply(self._turn, before)
        if self._about is not None:
            position = pm.apply((self._about, after), pm.unapply((self._about, before), position))
        self._body._command((position, after))

    def _finish(self) -> None:
        self._turn_dt = 0.0
