"""The base of controllers that steer a dynamic body."""

from __future__ import annotations

from typing import Any

from bulletmovers.bullet import bodies
from bulletmovers.core import checks
from bulletmovers.core.errors import BulletMoversError
from bulletmovers.engine.controller import Controller
from bulletmovers.engine.world import World


class Steering(Controller):
    """Keeps the claim on the body, and notices when the body is gone."""

    def __init__(self, world: World, body_id: int) -> None:
        Controller.__init__(self, world)
        self._host, self._id = world, body_id
        self._token = bodies.token(world.client, body_id)
        world._schedule.claims[self._token] = self

    @staticmethod
    def _steerable(world: World, body_id: Any) -> int:
        """Check that `body_id` is a dynamic multibody that nothing steers yet."""
        checked = checks.instance("world", world, World)._body_id("body_id", body_id)
        world._check_free(checked)
        if bodies.is_maximal(world.client, checked):
            raise BulletMoversError(
                f"body {checked} was made with useMaximalCoordinates=True; make it without"
            )
        if not bodies.mass(world.client, checked).kg:
            raise BulletMoversError(f"body {checked} has a fixed base (mass 0), so it cannot be steered")
        return checked

    @property
    def body_id(self) -> int:
        """The PyBullet id."""
        return self._id

    def _check_body(self) -> None:
        self._host._check_open()
        if not bodies.alive(self._host.client, self._token):
            raise bodies.stale(self._id)

    def _still_there(self) -> bool:
        """For a tick: False once destroyed. A removed body destroys it, and raises."""
        if self._destroyed:
            return False
        if not bodies.alive(self._host.client, self._token):
            try:
                self.destroy()
            finally:
                raise bodies.stale(self._id)
        return True

    def _finish(self) -> None:
        self._host._schedule.claims.pop(self._token, None)
