"""Circuit: a course as a follower drives it, once, in laps, or there and back."""

import functools
from typing import NamedTuple

from bulletmovers.motion.cells import Cells
from bulletmovers.motion.course import Course
from bulletmovers.motion.pacer import Pacer, Progress, timing_of
from bulletmovers.motion.planned import Run
from bulletmovers.motion.profile import TINY
from bulletmovers.motion.timing import Timing

MODES = ("once", "loop", "ping_pong")
_KEPT = 256  # stretches: laps repeat them, and a tick takes up those of a forecast


class Stretch(NamedTuple):
    """The next part of the way, paced for one top speed."""

    run: Run
    duration: float
    end: Progress
    """In its direction of travel."""
    backing: bool
    speed: float


class Circuit:
    """Immutable."""

    def __init__(self, course: Course, cells: Cells, mode: str) -> None:
        self.course, self._mode = course, mode
        self._pacers = {False: Pacer.for_any_speed(cells, laps=mode == "loop")}
        if mode == "ping_pong":
            self._pacers[True] = Pacer.for_any_speed(cells.backward(), laps=False)
        self._stretch = functools.lru_cache(_KEPT)(self._paced)

    def starting(self, distance: float, present_speed: float, backing: bool, speed: float) -> Stretch:
        """From a distance along the course, with as much of its present speed as is safe there."""
        onward = self.course.length - distance if backing else distance
        x = min(present_speed * present_speed, self._pacers[backing].ceiling_at(onward))
        return self._stretch(Progress(onward, x), backing, speed)

    def advanced(self, stretch: Stretch, time: float) -> tuple[Stretch, float]:
        """The stretch that is under way at a time of this one, and its own time then."""
        while time >= stretch.duration and not self.is_last(stretch):
            start, backing = stretch.end, stretch.backing
            if self._is_at_end(start):
                start, backing = Progress(0.0, start.x), self._mode == "ping_pong" and not backing
            time, stretch = time - stretch.duration, self._stretch(start, backing, stretch.speed)
        return stretch, time

    def is_last(self, stretch: Stretch) -> bool:
        """Whether it stays at rest after this one."""
        return self.finishes(stretch) or not (stretch.speed or stretch.end.x)

    def finishes(self, stretch: Stretch) -> bool:
        return self._mode == "once" and self._is_at_end(stretch.end)

    def _is_at_end(self, progress: Progress) -> bool:
        return progress.distance + TINY >= self.course.length

    def _paced(self, start: Progress, backing: bool, speed: float) -> Stretch:
        if self._is_at_end(start) and self._mode != "loop":
            start = Progress(self.course.length, 0.0)
        path = self._pacers[backing].pace(start, speed)
        timing = timing_of(path)
        if backing:
            times, distances, speeds, accelerations = timing
            timing = Timing(times, self.course.length - distances, -speeds, -accelerations)
        return Stretch(Run(self.course, timing), float(timing.times[-1]), path[-1], backing, speed)
