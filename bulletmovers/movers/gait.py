"""How a CFrameMover gets from one pose to the next: at once, or within an acceleration limit."""

import math

from bulletmovers.core import pose as pm
from bulletmovers.core.pose import Pose, Quat, Vec
from bulletmovers.core.profiles import approach, approach_vector, braking_speed

TINY = 1e-9  # m and rad; what rounding leaves of a distance or an angle of zero


def advance(pose: Pose, goal: Vec, reach: float, turn: float) -> tuple[Pose, bool]:
    """Go at most `reach` (m) straight at `goal`, turning by at most `turn` (rad) to face that way."""
    (x, y, z), orientation = pose
    dx, dy, dz = goal[0] - x, goal[1] - y, goal[2] - z
    yaw = pm.yaw_of(orientation)
    error = heading_error(yaw, dx, dy)
    orientation = facing(orientation, yaw, approach(0.0, error, turn))
    distance = math.hypot(dx, dy, dz)
    if distance <= reach + TINY:
        return (goal, orientation), True
    k = reach / distance
    return ((x + dx * k, y + dy * k, z + dz * k), orientation), False


def heading_error(yaw: float, dx: float, dy: float) -> float:
    """The short turn from `yaw` to a horizontal direction; none if there is no such direction."""
    return math.remainder(math.atan2(dy, dx) - yaw, math.tau) if abs(dx) + abs(dy) > TINY else 0.0


def facing(orientation: Quat, yaw: float, turn: float) -> Quat:
    """Level, and turned by `turn` from `yaw`. No change gives the same object, which is cheap to write."""
    if -TINY < turn < TINY and orientation[0] == orientation[1] == 0.0:
        return orientation
    return pm.from_yaw(yaw + turn)


def eased_velocity(velocity: Vec, offset: Vec, speed: float, room: float, limit: float, dt: float) -> Vec:
    """The next velocity toward `offset`, no faster than can stop within `room` (m) at `limit` (m/s²)."""
    distance = math.hypot(*offset)
    wanted = pm.scale(offset, min(speed, braking_speed(room, limit, dt)) / distance) if distance else pm.ZERO
    return approach_vector(velocity, wanted, limit * dt)


def eased_turn_rate(rate: float, error: float, turn_speed: float, limit: float, dt: float) -> float:
    """The next yaw rate, to close `error` (rad) at `limit` (rad/s²) without overshoot."""
    wanted = math.copysign(min(turn_speed, braking_speed(abs(error), limit, dt)), error)
    rate = approach(rate, wanted, limit * dt)
    return rate if abs(rate * dt) >= TINY else 0.0
