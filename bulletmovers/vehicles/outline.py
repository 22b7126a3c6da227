"""Outline: the box round a vehicle, and how much room that has to move."""

import math

from bulletmovers.bullet import bodies, contacts, probes
from bulletmovers.bullet.contacts import GAP, NORMAL, POINT_ON_B
from bulletmovers.core import pose as pm
from bulletmovers.core.pose import Pose, Vec
from bulletmovers.riding.assemblies import Assemblies
from bulletmovers.sim.parts import Part
from bulletmovers.vehicles.chassis import Chassis

_FAR = 100.0  # sizes away, from where a body's nearest point is its outermost
_SIDEWAYS = 0.7  # the Z of a normal, under which it is an obstacle's and not the ground's
_CLEARANCE = 0.08  # of its width, that it keeps from obstacles


class Outline:
    """`low` and `high` are its corners, in the chassis's frame. What the wheels can climb passes under."""

    def __init__(self, body: Part, chassis: Chassis, assemblies: Assemblies) -> None:
        self._body, self._assemblies = body, assemblies
        frame = pm.compose(bodies.pivot(body.client, body.id), chassis.frame)
        far = _FAR * math.dist(*bodies.bounds(body.client, body.id))
        speck = probes.box(body.client, (0.01,) * 3)

        def extent(axis: int, sign: float) -> float:
            x, y, z = (sign * far * (axis == i) for i in range(3))
            points = speck.closest((pm.apply(frame, (x, y, z)), frame[1]), body.id, 2.0 * far)
            return sign * max(sign * pm.unapply(frame, point[POINT_ON_B])[axis] for point in points)

        self.low: Vec = extent(0, -1), extent(1, -1), extent(2, -1) + 0.5 * chassis.wheel_radius
        self.high: Vec = extent(0, 1), extent(1, 1), extent(2, 1)
        self.radius = math.hypot(max(-self.low[0], self.high[0]), max(-self.low[1], self.high[1]))
        """Of the circle that it sweeps in turning on the spot."""
        self._middle = pm.scale(pm.add(self.low, self.high), 0.5)
        self._clearance = _CLEARANCE * (self.high[1] - self.low[1])
        self._probe = probes.box(body.client, pm.sub(self.high, self.low))

    def room(self, frame: Pose, distance: float, turn: float) -> float:
        """The share that is free of an arc from `frame`, of this signed length (m) and turn (rad)."""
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
