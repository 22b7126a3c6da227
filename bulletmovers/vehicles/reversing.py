"""When a vehicle that can reverse should do so, and how much room it has for a turn."""

import enum
import math
from typing import NamedTuple

from msgspec import Struct

from bulletmovers.bullet import bodies, contacts
from bulletmovers.bullet.contacts import GAP, NORMAL, POINT_ON_B
from bulletmovers.core import pose as pm
from bulletmovers.core.pose import Pose, Vec
from bulletmovers.core.stored import Number, Unbounded
from bulletmovers.kinematics.assemblies import Assemblies
from bulletmovers.vehicles.chassis import Chassis
from bulletmovers.vehicles.driver import SKID_TURN, Aim, arc_to, backward_arc_to, curvature_for, is_too_tight
from bulletmovers.world.parts import Part

_FAR = 100.0  # sizes away, from where a body's nearest point is its outermost
_SIDEWAYS = 0.7  # the Z of a normal, under which it is an obstacle's and not the ground's
_CLEARANCE = 0.08  # of its width, that it keeps from obstacles

REVERSE_SPEED = 0.5  # of its speed
_LINED_UP = 0.3  # rad of bearing, under which what is in the way is an obstacle, and not a lack of room
_EASY = 0.7  # of the tightest curvature
_WORTHWHILE = 0.15  # rad; the least turn for which it changes gear
_MOST_LEGS = 7


class Outline:
    """The box round a vehicle, from `low` to `high` in its chassis's frame.

    What it can climb passes under.
    """

    def __init__(self, body: Part, chassis: Chassis, assemblies: Assemblies) -> None:
        self._body, self._assemblies = body, assemblies
        frame = pm.compose(bodies.pivot(body.client, body.id), chassis.frame)
        far = _FAR * math.dist(*bodies.bounds(body.client, body.id))
        speck = contacts.box_probe(body.client, (0.01,) * 3)

        def extent(axis: int, sign: float) -> float:
            x, y, z = (sign * far * (axis == i) for i in range(3))
            points = speck.closest((pm.apply(frame, (x, y, z)), frame[1]), body.id, 2.0 * far)
            return sign * max(sign * pm.unapply(frame, point[POINT_ON_B])[axis] for point in points)

        self.low: Vec = extent(0, -1), extent(1, -1), extent(2, -1) + 0.5 * chassis.wheel_radius
        self.high: Vec = extent(0, 1), extent(1, 1), extent(2, 1)
        self.radius = math.hypot(max(-self.low[0], self.high[0]), max(-self.low[1], self.high[1]))
        """The radius of the circle that it sweeps in turning on the spot."""
        self._middle = pm.scale(pm.add(self.low, self.high), 0.5)
        self._clearance = _CLEARANCE * (self.high[1] - self.low[1])
        self._probe = contacts.box_probe(body.client, pm.sub(self.high, self.low))

    def room(self, frame: Pose, distance: float, turn: float) -> float:
        """Return the share that is free of an arc from `frame`, of this signed length (m) and turn (rad)."""
        sweep, share = abs(distance) + abs(turn) * self.radius, 0.0
        stride = 0.5 * self._clearance / max(sweep, 1e-9)  # the shortest
        others = self._near(frame, abs(distance) + self.radius)
        # It may start nearer than its clearance, and then may come no nearer. A load aboard is no obstacle.
        starts = {other: self._gap(frame, other, self._clearance) for other in others}
        least = {
            other: gap - 0.02 * self._clearance for other, gap in starts.items() if gap > -self._clearance
        }
        while share < 1.0 and least and sweep:
            pose = pm.compose(frame, along_arc(share * distance, share * turn))
            slack = min(self._gap(pose, other, sweep) - gap for other, gap in least.items())
            if slack < 0.0:
                return max(0.0, share - stride)
            share += max(slack / sweep, stride)
        return 1.0

    def _near(self, frame: Pose, reach: float) -> list[int]:
        body = self._body
        found = contacts.bodies_in_box(
            body.client, pm.sub(frame[0], (reach,) * 3), pm.add(frame[0], (reach,) * 3)
        )
        return sorted(found - self._assemblies.hanging_from(body.id).keys())

    def _gap(self, frame: Pose, other: int, most: float) -> float:
        points = self._probe.closest((pm.apply(frame, self._middle), frame[1]), other, most)
        return min([most, *(point[GAP] for point in points if abs(point[NORMAL][2]) < _SIDEWAYS)])


def along_arc(distance: float, turn: float) -> Pose:
    chord = distance * math.sin(0.5 * turn) / (0.5 * turn) if turn else distance
    return (chord * math.cos(0.5 * turn), chord * math.sin(0.5 * turn), 0.0), pm.from_yaw(turn)


class Gear(enum.Enum):
    FORWARD = "forward"
    BACK = "back"
    """Backward along the path."""
    SHUNT = "shunt"
    """Backward on the opposite lock: the second leg of a three-point turn."""


class Manoeuvre(Struct, frozen=True):
    """What a vehicle is doing to get round: its gear, its side, and its room."""

    gear: Gear
    side: Number
    """1 for left or -1 for right, once it has chosen which way to turn round."""
    room: Unbounded
    """How far it can go before it must stop (m)."""

    def curvature(self, aim: Aim, chassis: Chassis) -> float:
        """Return the curvature that a steered vehicle takes in this manoeuvre."""
        forward, tightest = self.gear is Gear.FORWARD, chassis.max_curvature
        if self.gear is Gear.SHUNT or (self.side and abs(aim.bearing) > math.pi / 2):
            return self.side * (tightest if forward else -tightest)
        if forward:
            return curvature_for(aim, chassis)
        return max(-tightest, min(tightest, backward_arc_to(aim, chassis)))


AHEAD, BACKING = Manoeuvre(Gear.FORWARD, 0.0, math.inf), Manoeuvre(Gear.BACK, 0.0, math.inf)


class Situation(NamedTuple):
    """What a vehicle goes by in choosing a manoeuvre."""

    frame: Pose
    """The frame of its chassis, in the world."""
    aim: Aim
    remaining: float
    """The distance to the next step at which it has to stop or turn back (m)."""
    speed: float


def choose(last: Manoeuvre, now: Situation, chassis: Chassis, outline: Outline) -> Manoeuvre:
    """Return the manoeuvre to make now, given the `last` one."""
    if chassis.max_curvature == math.inf:
        return _skid_steered(now, outline)
    aim, radius = now.aim, 1.0 / chassis.max_curvature
    is_behind = aim.reach * math.cos(aim.bearing) < (chassis.lead if aim.exact else 0.0)
    tight = is_too_tight(aim, chassis)
    can_back = last.gear is Gear.BACK or not aim.exact or abs(backward_arc_to(aim, chassis)) * radius < _EASY
    if is_behind and now.remaining < math.pi * radius and can_back:
        return BACKING
    if abs(aim.bearing) < _LINED_UP and not (tight and last.gear is Gear.SHUNT):
        return AHEAD
    if last.side and (going_on := _Turn(now, last.side, chassis, outline).continued(last.gear)):
        return going_on
    sides = [math.copysign(1.0, aim.bearing)]
    sides += [-sides[0]] * (abs(aim.bearing) > 0.75 * math.pi)  # either way round will do
    turns = [_Turn(now, side, chassis, outline) for side in sides]
    starts = [(turn, gear) for gear in (Gear.FORWARD, Gear.SHUNT) for turn in turns]
    legs, best = min((turn.legs(gear), index) for index, (turn, gear) in enumerate(starts))
    if legs > _MOST_LEGS:
        return BACKING if is_behind else AHEAD
    turn, gear = starts[best]
    return turn.continued(gear) or AHEAD


def _skid_steered(now: Situation, outline: Outline) -> Manoeuvre:
    bearing = now.aim.bearing
    if abs(bearing) <= math.pi / 2:
        return AHEAD
    spared = (2.0 * abs(bearing) - math.pi) / SKID_TURN  # s of turning, by going backward
    quicker = now.remaining * (1.0 / REVERSE_SPEED - 1.0) < spared * now.speed
    quicker &= now.aim.reach > 0.5 * outline.radius or abs(bearing) > math.pi - _LINED_UP
    # It slides about as it turns, so it wants room for a whole circle.
    return BACKING if quicker or outline.room(now.frame, 0.0, math.tau) < 1.0 else AHEAD


class _Turn:
    """A turn toward one side, in legs that go forward and backward by turns, as far as there is room."""

    def __init__(self, now: Situation, side: float, chassis: Chassis, outline: Outline) -> None:
        aim, self._frame, self._side, self._outline = now.aim, now.frame, side, outline
        self._angle = min((side * aim.bearing) % math.tau, math.pi)
        arc = math.inf if abs(aim.bearing) > math.pi / 2 else abs(arc_to(aim, chassis))
        self._full_lock, self._tight = arc > chassis.max_curvature, is_too_tight(aim, chassis)
        self._radius = 1.0 / chassis.max_curvature
        self._forward_radius = self._radius if self._full_lock else 1.0 / max(arc, 1e-3)

    def legs(self, gear: Gear) -> int:
        """Return how many legs it takes from this gear, or more than `_MOST_LEGS` if it cannot be made."""
        frame, left, forward = self._frame, self._angle, gear is Gear.FORWARD
        if forward and self._tight and self._full_lock:
            return _MOST_LEGS  # it would have to go right round
        for count in range(1, _MOST_LEGS + 1):
            turned, frame = self._leg(frame, left, forward)
            if turned == left:
                return count + (not forward)
            if turned < _WORTHWHILE:
                break
            left, forward = left - turned, not forward
        return _MOST_LEGS + 1

    def continued(self, gear: Gear) -> Manoeuvre | None:
        """Return the manoeuvre that goes on with the turn, or None if there is no room either way."""
        ahead = self._leg(self._frame, self._angle, True)[0]
        if self._tight and (self._full_lock or gear is Gear.SHUNT):  # going on, it would only circle its aim
            gear = Gear.SHUNT
        elif ahead == self._angle:
            return Manoeuvre(Gear.FORWARD, self._side, math.inf)
        behind = self._leg(self._frame, self._angle, False)[0]
        options = [
            Manoeuvre(Gear.FORWARD, self._side, ahead * self._forward_radius),
            Manoeuvre(Gear.SHUNT, self._side, behind * self._radius),
        ]
        return next((option for option in options[:: -1 if gear is Gear.SHUNT else 1] if option.room), None)

    def _leg(self, frame: Pose, angle: float, forward: bool) -> tuple[float, Pose]:
        """Return how much of `angle` the vehicle can turn from `frame`, and where it then is."""
        radius = self._forward_radius if forward else -self._radius
        turned = angle * self._outline.room(frame, radius * angle, self._side * angle)
        return turned, pm.compose(frame, along_arc(radius * turned, self._side * turned))
