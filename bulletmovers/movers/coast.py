"""Looking ahead for a CFrameMover: for how long its accelerations can stay as they are.

Deciding costs three times as much as moving, so a mover decides once for as many ticks as it safely can.
"""

import math
from typing import NamedTuple

from bulletmovers.core import pose as pm
from bulletmovers.core.pose import Vec
from bulletmovers.motion.profile import approach, braking_speed
from bulletmovers.movers.gait import TINY, accelerate

_HORIZON = 0.07  # s for which a limited mover holds an acceleration


class Coast(NamedTuple):
    seconds: float
    velocity: Vec
    yaw_rate: float
    acceleration: Vec | None
    yaw_acceleration: float


def unlimited(offset: Vec, clear: float, error: float, speed: float, turn_speed: float) -> Coast:
    """Straight toward `offset` for `clear` metres, or until it has turned by `error` (rad)."""
    seconds, rate = clear / speed, 0.0
    if abs(error) > TINY and turn_speed:
        seconds, rate = min(seconds, abs(error) / turn_speed), math.copysign(turn_speed, error)
    return Coast(seconds, pm.scale(offset, speed / math.hypot(*offset)), rate, None, 0.0)


def limited(
    now: tuple[Vec, float], offset: Vec, clear: float, room: float, error: float, tops: Vec, dt: float
) -> Coast | None:
    """From the velocity and yaw rate `now`. It must be able to stop within `room` (m), and within `error`.

    `tops` are its speed, its turn speed and its acceleration limit. None means "decide on every tick".
    """
    (velocity, rate), (speed, turn_speed, limit) = now, tops
    pace, span, facing = math.hypot(*velocity), max(1.0, _HORIZON // dt) * dt, abs(error) <= TINY and not rate
    if facing and math.dist(velocity, pm.scale(offset, speed / math.hypot(*offset))) <= TINY:
        before_braking = room - (speed + limit * dt) ** 2 / (2.0 * limit)
        if before_braking > speed * span:
            return Coast(min(clear, before_braking) / speed, velocity, 0.0, None, 0.0)
    goal_pace = _goal(pace, speed, room, limit, span, dt)
    goal_rate = 0.0 if facing else _goal(abs(rate), turn_speed, abs(error), limit, span, dt)
    if goal_pace is None or goal_rate is None or clear < (pace + limit * span) * span:
        return None
    change = pm.sub(accelerate(velocity, offset, goal_pace, math.inf, limit, span), velocity)
    turn = approach(rate, math.copysign(goal_rate, error), limit * span) - rate
    return Coast(span * (1.0 + TINY), velocity, rate, pm.scale(change, 1.0 / span), turn / span)


def _goal(speed: float, top: float, room: float, limit: float, span: float, dt: float) -> float | None:
    """The speed to head for during `span`; None if braking has to begin or to end within it."""
    fastest = max(speed, min(top, speed + limit * span))
    if (fastest + limit * dt) ** 2 < 2.0 * limit * (room - fastest * span):
        return top
    if speed > limit * (span + dt) and speed >= braking_speed(room + speed * dt, limit, dt) - TINY:
        return speed - limit * span
    return None
