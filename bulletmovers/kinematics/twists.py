"""Twists: the velocities of a rigid body, and the ones that carry it exactly from pose to pose."""

from __future__ import annotations

import math
from typing import NamedTuple

from bulletmovers.core import pose as pm
from bulletmovers.core.pose import Pose, Twist, Vec

MAX_SPEED = 100.0  # m/s and rad/s: the engine clamps velocities here, silently
MAX_TURN = math.pi / 4  # rad per engine step: it integrates a larger turn wrongly


class RigidMotion(NamedTuple):
    """The velocity and acceleration of one link, in world axes. The linear parts are `origin`'s."""

    origin: Vec
    velocity: Vec
    angular_velocity: Vec
    acceleration: Vec = pm.ZERO
    angular_acceleration: Vec = pm.ZERO

    @classmethod
    def between(cls, origin: Vec, before: Twist, now: Twist, dt: float) -> RigidMotion:
        """Return the motion of a point that has the twists `before` and `now`, `dt` seconds apart."""
        linear, angular = (pm.scale(pm.sub(new, old), 1.0 / dt) for old, new in zip(before, now, strict=True))
        return cls(origin, *now, linear, angular)

    def velocity_at(self, point: Vec) -> Vec:
        return pm.add(self.velocity, pm.cross(self.angular_velocity, pm.sub(point, self.origin)))

    def acceleration_at(self, point: Vec) -> Vec:
        arm, spin = pm.sub(point, self.origin), self.angular_velocity
        turning = pm.add(pm.cross(self.angular_acceleration, arm), pm.cross(spin, pm.cross(spin, arm)))
        return pm.add(self.acceleration, turning)


def mean_twist(start: Pose, end: Pose, dt: float) -> Twist:
    """Return the mean linear and angular velocity from one pose to another."""
    return pm.scale(pm.sub(end[0], start[0]), 1.0 / dt), pm.scale(pm.turn_between(start[1], end[1]), 1.0 / dt)


def substep_lag(substeps: int) -> float:
    """Return how long after a tick's start its substeps begin on average, as a share of the tick."""
    return 0.5 - 0.5 / substeps


def continued(old: Vec, new: Vec) -> Vec:
    """Return the part of the velocity `old` that `new` goes on with. A teleport loses the rest unfelt."""
    squared = pm.dot(old, old)
    return pm.scale(old, min(1.0, max(0.0, pm.dot(old, new) / squared))) if squared else pm.ZERO


def twist_between(start: Pose, end: Pose, dt: float, steps: int) -> Twist | None:
    """Return the twist with which the engine takes a body from `start` exactly to `end`.

    The tick has `dt` seconds in `steps` engine steps. Returns None if the move is too fast for the engine.
    """
    (x0, y0, z0), before = start
    (x1, y1, z1), after = end
    mean = vx, vy, vz = (x1 - x0) / dt, (y1 - y0) / dt, (z1 - z0) / dt
    if vx * vx + vy * vy + vz * vz > MAX_SPEED * MAX_SPEED:
        return None
    if before == after:
        return mean, pm.ZERO
    turn = pm.turn_between(before, after)
    if steps == 1 and not (turn[0] or turn[1]):
        return _about_z(mean, turn[2], dt)
    angle = math.hypot(*turn)
    if angle * angle == 0.0:  # a spline's tail can leave a turn so small that its square is 0
        return mean, pm.ZERO
    if angle > MAX_SPEED * dt or angle > MAX_TURN * steps:
        return None
    linear = _compensated(mean, turn, angle, steps)
    return None if math.hypot(*linear) > MAX_SPEED else (linear, pm.scale(turn, 1.0 / dt))


def _compensated(mean: Vec, turn: Vec, angle: float, steps: int) -> Vec:
    """Return the velocity to send, so that its mean over the steps is `mean`.

    Before each step the engine adds dt·(ω x v) to v. That multiplies the part of v that is perpendicular to ω
    by the complex number 1 + ia, for a turn of a in each step. So that part is divided beforehand.
    """
    total = growth = complex(1.0, angle / steps)
    for _ in range(steps - 1):
        total = (total + 1.0) * growth
    factor = steps / total
    along = pm.dot(turn, mean) * (1.0 - factor.real) / (angle * angle)
    result = pm.add_scaled(pm.scale(mean, factor.real), turn, along)
    return pm.add_scaled(result, pm.cross(turn, mean), factor.imag / angle)


def _about_z(mean: Vec, angle: float, dt: float) -> Twist | None:
    """Return the twist for a level deck and one step. This usual case takes a third of the time."""
    if abs(angle) > MAX_SPEED * dt or abs(angle) > MAX_TURN:
        return None
    (x, y, z), k = mean, 1.0 / (1.0 + angle * angle)
    return ((x + angle * y) * k, (y - angle * x) * k, z), (0.0, 0.0, angle / dt)
