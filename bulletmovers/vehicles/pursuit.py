"""Where on a path a vehicle should aim, and how fast its schedule wants it to go. All in plan view."""

import math
from collections.abc import Sequence

from bulletmovers.core import pose as pm
from bulletmovers.core.paths import SHARP, Gate, Waypoint, is_past, point_of
from bulletmovers.core.pose import Vec
from bulletmovers.motion.profile import braking_speed
from bulletmovers.motion.steering import plan_corners

CATCH_UP = 1.5  # times the set speed, at most
_SCHEDULE_GAIN = 1.5  # m/s of extra speed for each metre behind
_ROUNDING = 1.0  # m before a corner at which the turn begins


class PursuitPath:
    """A path as legs. Leg i leads to step i; the first comes from where the vehicle was."""

    def __init__(self, start: Vec, steps: Sequence[Waypoint]) -> None:
        self._points = [(x, y, 0.0) for x, y, _ in (start, *(point_of(step) for step in steps))]
        self._times = [0.0, *(step.time for step in steps)]
        self._gates = {index for index, step in enumerate(steps) if isinstance(step, Gate)}
        self._plan = plan_corners(self._points[0], self._points[1:], _ROUNDING)

    def must_touch(self, index: int) -> bool:
        """Whether the step has to be driven to: the last one, gates, and sharp corners."""
        return index in self._gates or self._ends_a_run(index)

    def passed(self, index: int, position: Vec) -> bool:
        return not self.must_touch(index) and is_past(position, *self._points[index : index + 3])

    def run_left(self, index: int, position: Vec, most: float) -> float:
        """How far it is to the next step that must be touched, counted up to about `most`."""
        length = pm.flat_distance(position, self._points[index + 1])
        while length < most and not self.must_touch(index):
            index += 1
            length += self._leg(index)[1]
        return length

    def aim(self, index: int, position: Vec, lookahead: float) -> tuple[Vec, bool]:
        """The point `lookahead` along the path, and whether it is a step that must be touched."""
        beyond = lookahead - max(0.0, min(self._remaining(index, position), self._leg(index)[1]))
        while beyond >= 0.0:
            if self.must_touch(index):
                return self._points[index + 1], True
            index += 1
            beyond -= self._leg(index)[1]
        return pm.add_scaled(self._points[index + 1], self._leg(index)[0], beyond), False

    def speed(self, index: int, position: Vec, elapsed: float, speed: float, braking: float) -> float:
        """The speed that keeps the schedule, if there is one, and can still slow down for what is ahead."""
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
        """Its direction and length."""
        leg = pm.sub(self._points[index + 1], self._points[index])
        length = math.hypot(*leg)
        return pm.scale(leg, 1.0 / length if length > 1e-9 else 0.0), length

    def _remaining(self, index: int, position: Vec) -> float:
        return pm.dot(pm.sub(self._points[index + 1], position), self._leg(index)[0])
