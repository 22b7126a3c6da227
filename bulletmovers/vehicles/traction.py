"""Traction: keeps a blocked vehicle from rearing up against what blocks it, or shoving a person along."""

import math

from bulletmovers.bullet import contacts
from bulletmovers.bullet.contacts import NORMAL, B
from bulletmovers.core import pose as pm
from bulletmovers.core.pose import Quat, Vec
from bulletmovers.core.state import Stateful
from bulletmovers.riding.tracker import RiderTracker
from bulletmovers.sim.parts import Part

GENTLE = 0.2  # of its weight, with which it then pushes
_REARING = math.radians(1.5)  # off the attitude that it had just before
_MEMORY = 0.5  # s over which that attitude is averaged
_HEAD_ON = -0.7  # a normal's part along its way, under which it is a wall's
_AXLE = 0.3  # a normal's upward part, above which it is that of a kerb that its wheels can climb
_GETTING_ON = 0.8  # of the wheels' speed
_CALM = 0.5  # s of getting on, after which it has its full force back


class Traction(Stateful):
    __slots__ = ("_body", "_free_for", "_level", "_riders", "eased")

    def __init__(self, body: Part, riders: RiderTracker) -> None:
        self._body, self._riders = body, riders
        self.reset()

    def reset(self) -> None:
        self.eased, self._free_for = False, 0.0
        self._level: Vec | None = None

    def watch(self, facing: Quat, pace: float, speed: float, dt: float) -> None:
        """`pace` is the wheels' speed, and `speed` its own."""
        up = pm.rotate(facing, pm.UP)
        level = self._level or up
        self._level = pm.add_scaled(level, pm.sub(up, level), min(1.0, dt / _MEMORY))
        gets_on, rears = speed * pace >= _GETTING_ON * pace * pace, math.dist(up, level) > _REARING
        self._free_for = self._free_for + dt if self.eased and gets_on else 0.0
        if self.eased or rears or not gets_on:
            walls, find_agent = self._walls(facing, pace, level), self._riders.find_floating
            blocked = bool(walls) if self.eased or rears else any(map(find_agent, walls))
            self.eased = blocked and self._free_for < _CALM

    def _walls(self, facing: Quat, pace: float, level: Vec) -> list[int]:
        """The bodies that it meets head on."""
        way = pm.rotate(facing, (math.copysign(1.0, pace), 0.0, 0.0))
        points = contacts.of_last_step(self._body.client, self._body.id)
        return [
            c[B] for c in points if pm.dot(c[NORMAL], way) < _HEAD_ON and pm.dot(c[NORMAL], level) < _AXLE
        ]
