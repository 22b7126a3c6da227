"""Driver: the speed and the steering that take a vehicle to a point that it aims at."""

import math
from typing import NamedTuple

from bulletmovers.core.state import Stateful
from bulletmovers.motion.profile import move_toward
from bulletmovers.vehicles.chassis import Chassis

MARGIN = 0.8  # share of the acceleration limit that corners and planned braking use
SKID_TURN = 1.5  # rad/s at most
_SKID_GAIN = 12.0  # 1/s; skidding wheels turn it by less than half of what they roll, so this adds the rest
_CLEARANCE = 1.25  # turning circles are taken this much wider than the geometry says, for the tyres' slip
_FAST = 5.0  # m/s at which countersteering has half of its effect


class Aim(NamedTuple):
    """From the middle of the fixed axle."""

    bearing: float
    """rad to the left of straight ahead."""
    reach: float
    """m."""
    exact: bool
    """Whether it has to be driven to, and is not just a point ahead on the path."""

    def behind(self) -> "Aim":
        """As a driver sees it who looks backward."""
        return self._replace(bearing=math.remainder(self.bearing + math.pi, math.tau))


class Movement(NamedTuple):
    """What a vehicle really does, in its own axes, against the frame of its path."""

    ahead: float
    aside: float
    yaw_rate: float


def arc_to(aim: Aim, chassis: Chassis) -> float:
    """Pure pursuit: the curvature of the arc through the aim point. The pivot is what must meet a step."""
    square = aim.reach * aim.reach - (chassis.lead * chassis.lead if aim.exact else 0.0)
    return 2.0 * math.sin(aim.bearing) * aim.reach / max(square, 0.25 * aim.reach * aim.reach, 1e-6)


def backward_arc_to(aim: Aim, chassis: Chassis) -> float:
    """The same for backing. The axle then passes a step first, and the pivot swings the other way."""
    lead = chassis.lead if aim.exact else 0.0
    square = aim.reach * aim.reach - lead * lead
    return (
        2.0
        * math.sin(aim.bearing)
        * aim.reach
        / math.copysign(max(abs(square), 0.5 * lead * lead, 1e-6), square)
    )


def is_too_tight(aim: Aim, chassis: Chassis) -> bool:
    """Whether it lies inside the turning circle."""
    return aim.exact and abs(arc_to(aim, chassis)) * _CLEARANCE > chassis.max_curvature


def curvature_for(aim: Aim, chassis: Chassis) -> float:
    tightest = chassis.max_curvature
    if abs(aim.bearing) <= math.pi / 2:
        return max(-tightest, min(tightest, arc_to(aim, chassis)))
    return 0.0 if is_too_tight(aim, chassis) else math.copysign(tightest, aim.bearing)  # 0: drive away first


class Driver(Stateful):
    """Keeps what the motors were last told, and changes that within the limit."""

    __slots__ = ("_agility", "_wheelbase", "curvature", "pace", "trim", "yaw_rate")

    def __init__(self, chassis: Chassis) -> None:
        self._wheelbase = chassis.wheelbase
        self._agility = 1.0 / math.sqrt(max(1.0, chassis.length))  # a long one slides about if it turns fast
        self.pace = self.yaw_rate = self.curvature = self.trim = 0.0

    def steer(self, curvature: float, speed: float, limit: float, dt: float) -> None:
        """Along this arc, as far as the grip allows. A negative `speed` is backward."""
        most = math.sqrt(MARGIN * limit / abs(curvature)) if curvature else math.inf
        self.pace = move_toward(self.pace, max(-most, min(most, speed)), limit * dt)
        if self.pace * speed >= 0.0:  # else it must stop first
            safe = limit / max(self.pace * self.pace, 1e-6)
            self.curvature = max(-safe, min(safe, curvature))
        self.yaw_rate = self.pace * self.curvature

    def skid(self, aim: Aim, speed: float, movement: Movement, limit: float, dt: float) -> None:
        """Turn toward the aim point, on the spot if it is far off the heading."""
        self.pace = move_toward(self.pace, speed * max(0.0, math.cos(aim.bearing)) ** 3, limit * dt)
        most = min(SKID_TURN * self._agility, MARGIN * limit / max(abs(self.pace), 1e-3))
        wanted = max(
            -most, min(most, aim.bearing * 2.0 * max(self._agility, abs(self.pace) / max(aim.reach, 0.3)))
        )
        rate = self.yaw_rate + _SKID_GAIN * (wanted - movement.yaw_rate) * dt
        self.yaw_rate = max(-4 * SKID_TURN, min(4 * SKID_TURN, rate))

    def brake(self, limit: float, dt: float) -> None:
        self.pace = move_toward(self.pace, 0.0, limit * dt)
        self.yaw_rate = self.pace * self.curvature

    def countersteer(self, movement: Movement) -> None:
        """Steer into a slide, and against yaw that was not asked for. At speed, either grows into a spin."""
        pace, self.trim = self.pace, 0.0
        if self._wheelbase and pace > 1.0:
            slide = math.atan2(movement.aside, abs(movement.ahead) + 0.1) / self._wheelbase
            self.trim = (slide + (self.yaw_rate - movement.yaw_rate) / pace) * pace**4 / (pace**4 + _FAST**4)
