"""Steering toward a point, a tick at a time, within an acceleration limit."""

import math

from bulletmovers.core import pose as pm
from bulletmovers.core.pose import Pose, Quat, Vec
from bulletmovers.core.state import Stateful
from bulletmovers.motion.profile import TINY, Limits, approach, tick_speed


def heading_error(orientation: Quat, offset: Vec) -> float:
    """The short turn (rad) toward `offset`, seen from above: none, if that is no direction."""
    dx, dy, _ = offset
    return pm.wrap(math.atan2(dy, dx) - pm.yaw_of(orientation)) if math.hypot(dx, dy) > TINY else 0.0


def turned(orientation: Quat, angle: float) -> Quat:
    """Made level, and turned about Z. With nothing to do it stays exactly as it is, so a body can rest."""
    if orientation[0] == orientation[1] == 0.0 and -TINY < angle < TINY:
        return orientation
    return pm.from_yaw(pm.yaw_of(orientation) + angle)


class Inertia(Stateful):
    """The velocities of a level mover, which change by at most its limit from tick to tick."""

    __slots__ = ("_position", "_yaw_rate", "velocity")

    def __init__(self) -> None:
        self.velocity, self._yaw_rate = pm.ZERO, 0.0
        self._position = pm.ZERO  # where the last tick took it

    def halt(self) -> None:
        self.velocity, self._yaw_rate = pm.ZERO, 0.0

    def at_rest(self) -> bool:
        return self.velocity == pm.ZERO and not self._yaw_rate

    def speed(self) -> float:
        return math.hypot(*self.velocity)

    def steer(self, pose: Pose, goal: Vec, room: float, limits: Limits, dt: float) -> Pose:
        """The next pose on the way to `goal`, facing it, and slow enough to stop within `room` (m)."""
        (position, orientation), most = pose, limits.acceleration * dt
        offset = pm.sub(goal, position)
        error = heading_error(orientation, offset)
        wanted_rate = tick_speed(abs(error), limits.turn_speed, limits.acceleration, dt)
        rate = approach(self._yaw_rate, math.copysign(wanted_rate, error), most)
        self._yaw_rate = rate if abs(rate) * dt >= TINY else 0.0

        wanted = pm.scale(pm.unit(offset), tick_speed(room, limits.speed, limits.acceleration, dt))
        change = pm.sub(wanted, self.velocity)
        size = math.hypot(*change)
        self.velocity = wanted if size <= most else pm.add_scaled(self.velocity, change, most / size)
        self._position = pm.add_scaled(position, self.velocity, dt)
        return self._position, turned(orientation, self._yaw_rate * dt)

    def redirect(self, position: Vec, goal: Vec, room: float, acceleration: float, dt: float) -> None:
        """Someone else has moved it to `position`.

        Of its speed toward the goal it keeps what still leads there, and can be braked within `room`. What
        it had across that line belongs to a corner that it is taking, and stays.
        """
        old, new = pm.unit(pm.sub(goal, self._position)), pm.unit(pm.sub(goal, position))
        along = pm.dot(self.velocity, old)
        fastest = tick_speed(room, math.inf, acceleration, dt) + acceleration * dt
        kept = min(along * max(0.0, pm.dot(old, new)), fastest)
        self.velocity = pm.add_scaled(pm.add_scaled(self.velocity, old, -along), new, kept)
