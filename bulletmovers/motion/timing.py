"""Timing: the distance along a course, as a function of time."""

import bisect
from typing import NamedTuple

from bulletmovers.core.checks import Array


class Timing(NamedTuple):
    """Stretches of constant acceleration, by their starts. The last is its end, and has none."""

    times: Array
    distances: Array
    speeds: Array
    accelerations: Array

    def state_at(self, t: float) -> tuple[float, float, float]:
        """The distance, the speed and the acceleration. After its end it keeps its last speed."""
        index = bisect.bisect_right(self.times, t) - 1
        start, distance, speed, rate = (float(values[index]) for values in self)
        t -= start
        return distance + (speed + 0.5 * rate * t) * t, speed + rate * t, rate

    def sample(self, times: Array) -> tuple[Array, Array, Array]:
        indices = self.times.searchsorted(times, "right") - 1
        t, speeds, rates = times - self.times[indices], self.speeds[indices], self.accelerations[indices]
        return self.distances[indices] + (speeds + 0.5 * rates * t) * t, speeds + rates * t, rates
