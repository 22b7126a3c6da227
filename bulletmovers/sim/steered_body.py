"""SteeredBody: a dynamic body that one controller steers."""

from typing import Any

from bulletmovers.bullet import bodies
from bulletmovers.bullet.changes import LENT_MASS
from bulletmovers.core.errors import BulletMoversError
from bulletmovers.sim.schedule import Seat
from bulletmovers.sim.subsystems import Subsystems


class SteeredBody:
    def __init__(self, subsystems: Subsystems, body_id: Any) -> None:
        """`body_id` is an argument, which must be a dynamic multibody that nothing steers yet."""
        self.subsystems, self.client = subsystems, subsystems.client.id
        self.id = subsystems.body_id("body_id", body_id)
        subsystems.check_free(self.id)
        if bodies.is_maximal(self.client, self.id):
            raise BulletMoversError(
                f"body {self.id} was made with useMaximalCoordinates=True; make it without"
            )
        if not bodies.mass(self.client, self.id).kg or subsystems.changes.has((self.id, LENT_MASS)):
            raise BulletMoversError(f"body {self.id} has a fixed base (mass 0), so it cannot be steered")
        self.token = bodies.token(self.client, self.id)

    def hand_to(self, seat: Seat) -> None:
        """Make that controller the one that steers it. Its damping and its speed limit go, for good."""
        self.subsystems.schedule.claim(seat, self.token)
        self.subsystems.changes.undamp(self.token)
        self.subsystems.changes.lift_speed_limit(self.token)

    def exists(self) -> bool:
        return bodies.alive(self.client, self.token)

    def check(self) -> None:
        self.subsystems.client.check_open()
        if not self.exists():
            raise bodies.stale(self.id)

    def check_in_tick(self) -> None:
        """If it was removed, its controller is destroyed, so that only one tick raises."""
        if not bodies.alive(self.client, self.token):
            schedule = self.subsystems.schedule
            try:
                schedule.dismiss(schedule.owner(self.token))
            finally:
                raise bodies.stale(self.id)
