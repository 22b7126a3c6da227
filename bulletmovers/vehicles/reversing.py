"""When a vehicle that can reverse should do so."""

import enum
import math
from typing import NamedTuple

from bulletmovers.core import pose as pm
from bulletmovers.core.pose import Pose
from bulletmovers.vehicles.chassis import Chassis
from bulletmovers.vehicles.driver import SKID_TURN, Aim, arc_to, backward_arc_to, curvature_for, is_too_tight
from bulletmovers.vehicles.outline import Outline, along_arc

REVERSE_SPEED = 0.5  # of its speed
_LINED_UP = 0.3  # rad of bearing, under which what is in the way is an obstacle, and not a lack of room
_EASY = 0.7  # of the tightest curvature
_WORTHWHILE = 0.15  # rad; the least turn for which it changes gear
_MOST_LEGS = 7


class Gear(enum.Enum):
    FORWARD = enum.auto()
    BACK = enum.auto()
    """Backward along the path."""
    SHUNT = enum.auto()
    """Backward on the opposite lock: the second leg of a three-point turn."""


class Manoeuvre(NamedTuple):
    gear: Gear = Gear.FORWARD
    side: float = 0.0
    """1 or -1, once it has chosen which way to turn round."""
    room: float = math.inf
    """m that it can go before it must stop."""

    def curvature(self, aim: Aim, chassis: Chassis) -> float:
        """For a steered vehicle."""
        forward, tightest = self.gear is Gear.FORWARD, chassis.max_curvature
        if self.gear is Gear.SHUNT or (self.side and abs(aim.bearing) > math.pi / 2):
            return self.side * (tightest if forward else -tightest)
        if forward:
            return curvature_for(aim, chassis)
        return max(-tightest, min(tightest, backward_arc_to(aim, chassis)))


class Situation(NamedTuple):
    frame: Pose
    """Of the chassis, in the world."""
    aim: Aim
    remaining: float
    """m to the next step at which it has to stop or turn back."""
    speed: float


def choose(last: Manoeuvre, now: Situation, chassis: Chassis, outline: Outline) -> Manoeuvre:
    if chassis.max_curvature == math.inf:
        return _skid_steered(now, outline)
    aim, radius = now.aim, 1.0 / chassis.max_curvature
    is_behind = aim.reach * math.cos(aim.bearing) < (chassis.lead if aim.exact else 0.0)
    tight = is_too_tight(aim, chassis)
    can_back = last.gear is Gear.BACK or not aim.exact or abs(backward_arc_to(aim, chassis)) * radius < _EASY
    if is_behind and now.remaining < math.pi * radius and can_back:
        return Manoeuvre(Gear.BACK)
    if abs(aim.bearing) < _LINED_UP and not (tight and last.gear is Gear.SHUNT):
        return Manoeuvre()
    if last.side and (going_on := _Turn(now, last.side, chassis, outline).continued(last.gear)):
        return going_on
    sides = [math.copysign(1.0, aim.bearing)]
    sides += [-sides[0]] * (abs(aim.bearing) > 0.75 * math.pi)  # either way round will do
    turns = [_Turn(now, side, chassis, outline) for side in sides]
    starts = [(turn, gear) for gear in (Gear.FORWARD, Gear.SHUNT) for turn in turns]
    legs, best = min((turn.legs(gear), index) for index, (turn, gear) in enumerate(starts))
    if legs > _MOST_LEGS:
        return Manoeuvre(Gear.BACK if is_behind else Gear.FORWARD)
    turn, gear = starts[best]
    return turn.continued(gear) or Manoeuvre()


def _skid_steered(now: Situation, outline: Outline) -> Manoeuvre:
    bearing = now.aim.bearing
    if abs(bearing) <= math.pi / 2:
        return Manoeuvre()
    spared = (2.0 * abs(bearing) - math.pi) / SKID_TURN  # s of turning, by going backward
    quicker = now.remaining * (1.0 / REVERSE_SPEED - 1.0) < spared * now.speed
    quicker &= now.aim.reach > 0.5 * outline.radius or abs(bearing) > math.pi - _LINED_UP
    # It slides about as it turns, so it wants room for a whole circle.
    return Manoeuvre(Gear.BACK if quicker or outline.room(now.frame, 0.0, math.tau) < 1.0 else Gear.FORWARD)


class _Turn:
    """Toward one side, in legs that go forward and backward by turns, each as far as there is room."""

    def __init__(self, now: Situation, side: float, chassis: Chassis, outline: Outline) -> None:
        aim, self._frame, self._side, self._outline = now.aim, now.frame, side, outline
        self._angle = min((side * aim.bearing) % math.tau, math.pi)
        arc = math.inf if abs(aim.bearing) > math.pi / 2 else abs(arc_to(aim, chassis))
        self._full_lock, self._tight = arc > chassis.max_curvature, is_too_tight(aim, chassis)
        self._radius = 1.0 / chassis.max_curvature
        self._forward_radius = self._radius if self._full_lock else 1.0 / max(arc, 1e-3)

    def legs(self, gear: Gear) -> int:
        """How many it takes, starting in this gear. More than `_MOST_LEGS` if it cannot be made."""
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
        """None if it has no room either way."""
        ahead = self._leg(self._frame, self._angle, True)[0]
        if self._tight and (self._full_lock or gear is Gear.SHUNT):  # going on, it would only circle its aim
            gear = Gear.SHUNT
        elif ahead == self._angle:
            return Manoeuvre(Gear.FORWARD, self._side)
        behind = self._leg(self._frame, self._angle, False)[0]
        options = [
            Manoeuvre(Gear.FORWARD, self._side, ahead * self._forward_radius),
            Manoeuvre(Gear.SHUNT, self._side, behind * self._radius),
        ]
        return next((option for option in options[:: -1 if gear is Gear.SHUNT else 1] if option.room), None)

    def _leg(self, frame: Pose, angle: float, forward: bool) -> tuple[float, Pose]:
        """How much of `angle` it can turn from `frame`, and where it then is."""
        radius = self._forward_radius if forward else -self._radius
        turned = angle * self._outline.room(frame, radius * angle, self._side * angle)
        return turned, pm.compose(frame, along_arc(radius * turned, self._side * turned))
