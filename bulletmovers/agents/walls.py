"""What walls and steep slopes take from an agent's walk."""

import math

from bulletmovers.agents.shape import SAME_LEVEL, WALL
from bulletmovers.agents.velocity_model import PUSH_ACCELERATION, Pair
from bulletmovers.bullet import bodies
from bulletmovers.bullet.rays import Hit
from bulletmovers.core import pose as pm
from bulletmovers.core.pose import Vec


def sliding(walk: Pair, was: Vec, slope: Vec) -> Pair:
    """The change that undoes whatever a walk does against sliding down. `slope` is that one's push."""
    length = math.hypot(slope[0], slope[1])
    nx, ny = slope[0] / length, slope[1] / length
    against = max(0.0, (was[0] - walk[0]) * nx + (was[1] - walk[1]) * ny)
    return against * nx, against * ny


def braking(
    client: int, walk: Pair, carry: Vec, feet: Vec, radius: float, wall: Hit, dt: float
) -> Pair | None:
    """The change that makes it arrive at a wall, not in it: at speed it would bounce off or pass through."""
    (body_id, link, _, point, (nx, ny, nz)), (vx, vy) = wall, walk
    length = math.hypot(nx, ny)
    if length < WALL:
        return None
    nx, ny = nx / length, ny / length
    gap = (feet[0] - point[0]) * nx + (feet[1] - point[1]) * ny - radius
    frame, linear, angular = bodies.motion(client, body_id, link)
    wx, wy, _ = pm.sub(pm.add(linear, pm.cross(angular, pm.sub(point, frame[0]))), carry)
    allowed = max(gap / dt, PUSH_ACCELERATION * dt)
    if nz > WALL:  # a steep slope: any push would climb it
        allowed = max(0.0, gap - 2 * SAME_LEVEL) / dt
    excess = min((wx - vx) * nx + (wy - vy) * ny - allowed, -(vx * nx + vy * ny))
    return (excess * nx, excess * ny) if excess > 0.0 else None
