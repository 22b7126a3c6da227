"""How a CFrameMover gets from one pose to the next: at once, or within an acceleration limit.

This runs for every mover on every turning tick, so the vector arithmetic is written out.
"""

from math import atan2, cos, hypot, remainder, sin, tau

from bulletmovers.core.pose import Quat, Vec
from bulletmovers.core.profiles import braking_speed

TINY = 1e-9  # m and rad; what rounding leaves of a distance or an angle of zero


def stride(position: Vec, offset: Vec, goal: Vec, reach: float) -> Vec:
    """Go at most `reach` (m) toward `goal`, which is `offset` away. Landing returns `goal` itself."""
    dx, dy, dz = offset
    distance = hypot(dx, dy, dz)
    if distance <= reach + TINY:
        return goal
    k = reach / distance
    return position[0] + dx * k, position[1] + dy * k, position[2] + dz * k


def accelerate(velocity: Vec, offset: Vec, speed: float, room: float, limit: float, dt: float) -> Vec:
    """The next velocity toward `offset`, slow enough to stop within `room` (m) at `limit` (m/s²)."""
    dx, dy, dz = offset
    change, distance = limit * dt, hypot(dx, dy, dz)
    if (speed + change) * (speed + change) > 2.0 * limit * room:
        brake = braking_speed(room, limit, dt)
        speed = brake if brake < speed else speed
    k = speed / distance if distance else 0.0
    vx, vy, vz = velocity
    ex, ey, ez = dx * k - vx, dy * k - vy, dz * k - vz
    error = hypot(ex, ey, ez)
    k = change / error if error > change else 1.0
    return vx + ex * k, vy + ey * k, vz + ez * k


def steer(
    orientation: Quat, dx: float, dy: float, rate: float, turn_speed: float, limit: float | None, dt: float
) -> tuple[Quat, float]:
    """The next orientation, level and turning the short way toward (dx, dy), and the next yaw rate.

    `limit` (rad/s²) bounds the change from `rate`. No turn gives the same object, which is cheap to write.
    """
    x, y, z, w = orientation
    yaw = atan2(w * z + x * y, 0.5 - y * y - z * z)
    error = remainder(atan2(dy, dx) - yaw, tau) if dx * dx + dy * dy > TINY * TINY else 0.0
    if limit is None:
        most = turn_speed * dt
        turn, rate = most if error > most else -most if error < -most else error, 0.0
    else:
        change, angle = limit * dt, error if error > 0.0 else -error
        if (turn_speed + change) * (turn_speed + change) > 2.0 * limit * angle:
            brake = braking_speed(angle, limit, dt)
            turn_speed = brake if brake < turn_speed else turn_speed
        gain = (turn_speed if error > 0.0 else -turn_speed) - rate
        rate += change if gain > change else -change if gain < -change else gain
        turn = rate * dt
    if x == y == 0.0 and -TINY < turn < TINY:
        return orientation, 0.0
    half = 0.5 * (yaw + turn)
    return (0.0, 0.0, sin(half), cos(half)), rate
