"""Facing: an agent's yaw, and the orientation of its body."""

import math

from bulletmovers.core import pose as pm
from bulletmovers.core.pose import Quat
from bulletmovers.core.state import Stateful

_STEEP = 0.7  # the Z of an axis that is too near the vertical to have a bearing


class Facing(Stateful):
    __slots__ = ("_body_yaw", "chosen", "given_back", "orientation", "turns", "yaw")

    def __init__(self, yaw: float, orientation: Quat) -> None:
        self.yaw = self._body_yaw = yaw
        self.orientation = orientation
        """Of the body's centre-of-mass frame."""
        self.turns = False
        self.given_back = False
        """Whether its agent was destroyed, so that the body is no longer its to turn."""
        self.chosen = False
        """Whether anyone has set the yaw."""

    def choose(self, yaw: float) -> None:
        self.yaw, self.chosen = pm.wrap(yaw), True

    def turn_with(self, before: Quat, after: Quat) -> float:
        """By as much as a ground's bearing has changed. Summed rates would drift on a deck that sways."""
        axis = (1.0, 0.0, 0.0) if abs(pm.rotate(before, (1.0, 0.0, 0.0))[2]) < _STEEP else (0.0, 1.0, 0.0)
        (x0, y0, _), (x1, y1, _) = pm.rotate(before, axis), pm.rotate(after, axis)
        turn = math.atan2(x0 * y1 - y0 * x1, x0 * x1 + y0 * y1)
        self.yaw = pm.wrap(self.yaw + turn)
        return turn

    def catch_up(self) -> bool:
        """Turn `orientation` to the yaw, if the body `turns`. Returns whether it changed."""
        if not self.turns or self.given_back or self.yaw == self._body_yaw:
            return False
        self.orientation = pm.multiply(pm.from_yaw(self.yaw - self._body_yaw), self.orientation)
        self._body_yaw = self.yaw
        return True
