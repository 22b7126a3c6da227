"""How a CFrameMover gets from one pose to the next: at once, or within an acceleration limit."""

from math import atan2, copysign, hypot, remainder, tau

from bulletmovers.core.pose import Quat, Vec, from_yaw, yaw_of
from bulletmovers.motion.profile import approach, braking_speed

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


def heading(orientation: Quat, dx: float, dy: float) -> tuple[float, float]:
    """The yaw, and the short turn from it toward (dx, dy): none, if that is no direction."""
    yaw = yaw_of(orientation)
    return yaw, remainder(atan2(dy, dx) - yaw, tau) if dx * dx + dy * dy > TINY * TINY else 0.0


def steer(
    orientation: Quat, dx: float, dy: float, rate: float, turn_speed: float, limit: float | None, dt: float
) -> tuple[Quat, float]:
    """The next orientation, level and turning the short way toward (dx, dy), and the next yaw rate.

    `limit` (rad/s²) bounds the change from `rate`. No turn gives the same object, which is cheap to write.
    """
    yaw, error = heading(orientation, dx, dy)
    if limit is None:
        turn, rate = approach(0.0, error, turn_speed * dt), 0.0
    else:
        wanted = copysign(min(turn_speed, braking_speed(abs(error), limit, dt)), error)
        rate = approach(rate, wanted, limit * dt)
        turn = rate * dt
    if orientation[0] == orientation[1] == 0.0 and -TINY < turn < TINY:
        return orientation, 0.0
    return from_yaw(yaw + turn), rate
