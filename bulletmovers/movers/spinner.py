"""Spinner: turns a body at a steady rate."""

from functools import partial

import numpy as np

from bulletmovers.core import checks
from bulletmovers.core import pose as pm
from bulletmovers.core.checks import Array, VectorLike
from bulletmovers.core.pose import Pose
from bulletmovers.core.records import Fields
from bulletmovers.motion.primitives import Spin
from bulletmovers.movers.handles import handle_for
from bulletmovers.sim.controller import FIXED, Controller, Option, option_fields
from bulletmovers.sim.kinematic_body import KinematicBody
from bulletmovers.sim.schedule import task_of

_space = partial(checks.choice, choices=("local", "world"))


class Spinner(Controller):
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

    __slots__ = (
        "_about",
        "_angular_velocity",
        "_body",
        "_handle",
        "_relative_to",
        "_space",
        "_spin",
        "_task",
    )
    _PARTS = ("_handle",)

    body = Option[KinematicBody](FIXED)
    angular_velocity = Option[Array](checks.vector, np.array)
    space = Option[str](_space)
    about = Option[Array | None](checks.optional(checks.vector), np.array)
    relative_to = Option[KinematicBody | None](FIXED)

    def __init__(
        self,
        body: KinematicBody,
        angular_velocity: VectorLike,
        *,
        space: str = "local",
        about: VectorLike | None = None,
        relative_to: KinematicBody | None = None,
    ) -> None:
        self._body, self._handle = body, handle_for(body)
        self._angular_velocity = checks.vector("angular_velocity", angular_velocity)
        self._space = _space("space", space)
        self._about = checks.optional(checks.vector)("about", about)
        self._spin: Spin | None = None
        self._relative_to, parent = relative_to, self._handle.checked_parent(relative_to)
        super().__init__(body.world, body)
        self._task = task = task_of(self)
        self._handle.take(task, parent)
        task.forecast, task.on_option = self._pivot_after, self._option_changed
        task.fields, task.on_load = self._fields, self._start_anew

    def tick(self, dt: float) -> None:
        if self._angular_velocity == pm.ZERO:
            self._task.sleep()
            return
        if self._spin is None or self._handle.was_moved():
            self._spin = self._new_spin()
            self._handle.restart()
        self._handle.advance(dt)
        self._handle.play(self._spin)

    def _new_spin(self) -> Spin:
        start, rate = self._handle.pose(), self._angular_velocity
        return Spin(start, pm.rotate(start[1], rate) if self._space == "local" else rate, self._about)

    def _pivot_after(self, seconds: float) -> Pose:
        return self._new_spin().pose_at(seconds)

    def _fields(self) -> Fields:
        return option_fields(self, Spinner, "angular_velocity space about") | self._handle.mount_fields()

    def _option_changed(self, name: str) -> None:
        self._start_anew()

    def _start_anew(self) -> None:
        self._spin = None
        self._task.wake()
