"""Riders that stand on their ground without touching it, as agents do."""

from typing import Protocol

from bulletmovers.bullet.bodies import Token
from bulletmovers.core.pose import Pose, Vec


class FloatingRider(Protocol):
    token: Token
    ground: int | None
    """The id of the body that it stands on."""
    sag: float
    """m by which its feet are pressed into the ground."""

    def feet(self) -> Vec: ...

    def reach(self) -> float:
        """How far below its body its ground may be (m)."""

    def link_under(self, body_id: int) -> int | None:
        """The link of that body on which it stands now, if any. `ground` dates from the last tick."""

    def lift_off(self) -> None:
        """Its ground has gone."""

    def carried(self, jump: Pose) -> None:
        """Its body has been moved by `jump`, with a teleported deck."""
