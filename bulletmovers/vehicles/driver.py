"""How a vehicle is driven along a path: where it aims, how fast it goes, and how it steers and grips.

All of it is worked out as seen from above.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

from bulletmovers.bullet import contacts
from bulletmovers.bullet.contacts import NORMAL, B
from bulletmovers.core import pose as pm
from bulletmovers.core.paths import SHARP, Gate, Waypoint, is_past
from bulletmovers.core.pose import Quat, Vec
from bulletmovers.core.state import Stateful
from bulletmovers.core.stored import Number, Size, stored
from bulletmovers.kinematics.tracker import RiderTracker
from bulletmovers.movers.profile import braking_speed, move_toward
from bulletmovers.movers.steering import plan_corners
from bulletmovers.vehicles.chassis import Chassis
from bulletmovers.world.parts import Part

MARGIN = 0.8  # share of the acceleration limit that corners and planned braking use
SKID_TURN = 1.5  # rad/s at most
_SKID_GAIN = 12.0  # 1/s; skidding wheels turn it by less than half of what they roll, so this adds the rest
_TRACKING_GAIN = 6.0  # 1/s; the same along a plan, whose changes of yaw rate are also passed straight on
_SCRUB = 1.5  # wheels must roll a turn 1 + this · (length / track)² times over. That is 2.2 for a husky.
_CLEARANCE = 1.25  # turning circles are taken this much wider than the geometry says, for the tyres' slip
_FAST = 5.0  # m/s at which countersteering has half of its effect

CATCH_UP = 1.5  # times the set speed, at most
_SCHEDULE_GAIN = 1.5  # m/s of extra speed for each metre behind
_ROUNDING = 1.0  # m before a corner at which the turn begins

GENTLE = 0.2  # of its weight, with which it then pushes
_REARING = math.radians(1.5)  # off the attitude that it had just before
_MEMORY = 0.5  # s over which that attitude is averaged
_HEAD_ON = -0.7  # a normal's part along its way, under which it is a wall's
_AXLE = 0.3  # a normal's upward part, above which it is that of a kerb that its wheels can climb
_GETTING_ON = 0.8  # of the wheels' speed
_CALM = 0.5  # s of getting on, after which it has its full force back


class Aim(NamedTuple):
    """The point that a vehicle steers for, as seen from the middle of its fixed axle."""

    bearing: float
    """Its angle to the left of straight ahead (rad)."""
    reach: float
    """Its distance (m)."""
    exact: bool
    """Whether it has to be driven to, and is not just a point ahead on the path."""

    def behind(self) -> "Aim":
        """Return the aim as a driver sees it who looks backward."""
        return self._replace(bearing=math.remainder(self.bearing + math.pi, math.tau))


class Movement(NamedTuple):
    """What a vehicle really does, in its own axes, against the frame of its path."""

    ahead: float
    aside: float
    yaw_rate: float


def arc_to(aim: Aim, chassis: Chassis) -> float:
    """Return the curvature of the arc through the aim point (pure pursuit).

    For an exact aim, it is the pivot that must meet the point, and not the axle.
    """
    square = aim.reach * aim.reach - (chassis.lead * chassis.lead if aim.exact else 0.0)
    return 2.0 * math.sin(aim.bearing) * aim.reach / max(square, 0.25 * aim.reach * aim.reach, 1e-6)


def backward_arc_to(aim: Aim, chassis: Chassis) -> float:
    """Return that curvature for backing, where the axle passes a step first and the pivot swings out."""
    lead = chassis.lead if aim.exact else 0.0
    square = aim.reach * aim.reach - lead * lead
    return (
        2.0
        * math.sin(aim.bearing)
        * aim.reach
        / math.copysign(max(abs(square), 0.5 * lead * lead, 1e-6), square)
    )


def is_too_tight(aim: Aim, chassis: Chassis) -> bool:
    """Return whether an aim that has to be driven to lies inside the turning circle."""
    return aim.exact and abs(arc_to(aim, chassis)) * _CLEARANCE > chassis.max_curvature


def curvature_for(aim: Aim, chassis: Chassis) -> float:
    tightest = chassis.max_curvature
    if abs(aim.bearing) <= math.pi / 2:
        return max(-tightest, min(tightest, arc_to(aim, chassis)))
    return 0.0 if is_too_tight(aim, chassis) else math.copysign(tightest, aim.bearing)  # 0: drive away first


class Driver(Stateful):
    """Keeps what the motors were last told, and changes that within the acceleration limit."""

    pace: Number = stored(0.0)
    yaw_rate: Number = stored(0.0)
    curvature: Number = stored(0.0)
    trim: Number = stored(0.0)
    _asked: Number = stored(0.0, "planned_yaw_rate")

    def __init__(self, chassis: Chassis) -> None:
        self._wheelbase = chassis.wheelbase
        self._agility = 1.0 / math.sqrt(max(1.0, chassis.length))  # a long one slides about if it turns fast
        self._scrub = 1.0 + _SCRUB * (chassis.length / max(chassis.track, 1e-3)) ** 2

    def steer(self, curvature: float, speed: float, limit: float, dt: float) -> None:
        """Go along an arc, as fast as the grip allows up to `speed`. A negative speed is backward."""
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

    def keep_to(
        self, speed: float, yaw_rate: float, tightest: float, movement: Movement, limit: float, dt: float
    ) -> None:
        """Go at a speed and a yaw rate.

        `tightest` is the most curvature, which is infinite for skid steering.
        """
        self.pace = move_toward(self.pace, speed, limit * dt)
        if tightest == math.inf:
            rate = (
                self.yaw_rate
                + _TRACKING_GAIN * (yaw_rate - movement.yaw_rate) * dt
                + self._scrub * (yaw_rate - self._asked)
            )
            self.yaw_rate, self._asked = max(-4 * SKID_TURN, min(4 * SKID_TURN, rate)), yaw_rate
        else:
            self.curvature = max(-tightest, min(tightest, yaw_rate / speed)) if speed else self.curvature
            self.yaw_rate = self.pace * self.curvature
            self.countersteer(movement)

    def brake(self, limit: float, dt: float) -> None:
        self.pace = move_toward(self.pace, 0.0, limit * dt)
        self.yaw_rate = self._asked = self.pace * self.curvature

    def countersteer(self, movement: Movement) -> None:
        """Steer into a slide, and against yaw that was not asked for. At speed, either grows into a spin."""
        pace, self.trim = self.pace, 0.0
        if self._wheelbase and pace > 1.0:
            slide = math.atan2(movement.aside, abs(movement.ahead) + 0.1) / self._wheelbase
            self.trim = (slide + (self.yaw_rate - movement.yaw_rate) / pace) * pace**4 / (pace**4 + _FAST**4)


class PursuitPath:
    """A path as a vehicle pursues it. Leg i leads to step i, and the first starts where the vehicle was."""

    def __init__(self, start: Vec, steps: Sequence[Waypoint]) -> None:
        self._points = [(x, y, 0.0) for x, y, _ in (start, *(step._point for step in steps))]
        self._times = [0.0, *(step.time for step in steps)]
        self._gates = {index for index, step in enumerate(steps) if isinstance(step, Gate)}
        self._plan = plan_corners(self._points[0], self._points[1:], _ROUNDING)

    @property
    def start(self) -> Vec:
        return self._points[0]

    def must_touch(self, index: int) -> bool:
        """Return whether a step has to be driven to, as the last one, gates and sharp corners do."""
        return index in self._gates or self._ends_a_run(index)

    def passed(self, index: int, position: Vec) -> bool:
        return not self.must_touch(index) and is_past(position, *self._points[index : index + 3])

    def run_left(self, index: int, position: Vec, most: float) -> float:
        """Return how far it is to the next step that must be touched, counted up to about `most`."""
        length = pm.flat_distance(position, self._points[index + 1])
        while length < most and not self.must_touch(index):
            index += 1
            length += self._leg(index)[1]
        return length

    def aim(self, index: int, position: Vec, lookahead: float) -> tuple[Vec, bool]:
        """Return the point that is `lookahead` along the path, and whether that must be touched."""
        beyond = lookahead - max(0.0, min(self._remaining(index, position), self._leg(index)[1]))
        while beyond >= 0.0:
            if self.must_touch(index):
                return self._points[index + 1], True
            index += 1
            beyond -= self._leg(index)[1]
        return pm.add_scaled(self._points[index + 1], self._leg(index)[0], beyond), False

    def speed(self, index: int, position: Vec, elapsed: float, speed: float, braking: float) -> float:
        """Return the speed that keeps to any schedule, and can still slow down for what is ahead."""
        before, due = self._times[index : index + 2]
        distance = pm.flat_distance(position, self._points[index + 1])
        if due is not None:
            wanted = distance / max(due - elapsed, 1e-3)
            if before is not None and due > before:
                pace = self._leg(index)[1] / (due - before)
                wanted = pace + _SCHEDULE_GAIN * (distance - pace * (due - elapsed))
            speed = max(0.0, min(wanted, CATCH_UP * speed))
        return min(speed, braking_speed(max(self._plan[index].stopping_room(distance), 0.05), braking))

    def is_early(self, index: int, elapsed: float) -> bool:
        return elapsed < (self._times[index + 1] or 0.0)

    def _ends_a_run(self, index: int) -> bool:
        return index + 2 == len(self._points) or pm.dot(self._leg(index)[0], self._leg(index + 1)[0]) < SHARP

    def _leg(self, index: int) -> tuple[Vec, float]:
        """Return a leg's direction and its length."""
        leg = pm.sub(self._points[index + 1], self._points[index])
        length = math.hypot(*leg)
        return pm.scale(leg, 1.0 / length if length > 1e-9 else 0.0), length

    def _remaining(self, index: int, position: Vec) -> float:
        return pm.dot(pm.sub(self._points[index + 1], position), self._leg(index)[0])


class Traction(Stateful):
    """Keeps a blocked vehicle from rearing up against what blocks it, or shoving a person along."""

    eased: bool = stored(False)
    _free_for: Size = stored(0.0)
    _level: Vec | None = stored(None)

    def __init__(self, body: Part, riders: RiderTracker) -> None:
        self._body, self._riders = body, riders

    def reset(self) -> None:
        self.eased, self._free_for, self._level = False, 0.0, None

    def watch(self, facing: Quat, pace: float, speed: float, dt: float) -> None:
        """Decide whether to ease off. `pace` is the speed of the wheels, and `speed` that of the body."""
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
        """Return the bodies that the vehicle meets head on."""
        way = pm.rotate(facing, (math.copysign(1.0, pace), 0.0, 0.0))
        points = contacts.of_last_step(self._body.client, self._body.id)
        return [
            c[B] for c in points if pm.dot(c[NORMAL], way) < _HEAD_ON and pm.dot(c[NORMAL], level) < _AXLE
        ]
