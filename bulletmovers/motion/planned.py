"""PlannedMotion: a course and its timing, as a function of time."""

from typing import NamedTuple

import numpy as np

from bulletmovers.core import checks
from bulletmovers.core import pose as pm
from bulletmovers.core.cframe import CFrame, from_pose
from bulletmovers.core.checks import Array
from bulletmovers.core.pose import Pose
from bulletmovers.motion.course import Course
from bulletmovers.motion.protocol import columns_of
from bulletmovers.motion.timing import Timing


class Run(NamedTuple):
    """The Motion of a level deck along a course."""

    course: Course
    timing: Timing

    def pose_at(self, t: float) -> Pose:
        x, y, z, yaw = self.course.at(self.timing.state_at(t)[0]).tolist()
        return (x, y, z), pm.from_yaw(yaw)

    def sample(self, times: Array) -> Array:
        rows = self.course.at(self.timing.sample(times)[0])
        return columns_of(rows[:, :3].T, pm.UP, rows[:, 3], pm.NO_TURN)


class PlannedMotion:
    """What `plan_motion` returns. Call it with a time. Before its start and after its end it rests."""

    def __init__(self, run: Run) -> None:
        self._run = run

    @property
    def duration(self) -> float:
        """In seconds."""
        return float(self._run.timing.times[-1])

    def __call__(self, t: float) -> CFrame:
        """The deck's pivot at `t`."""
        return from_pose(self._run.pose_at(max(0.0, checks.number("t", t))))

    def velocity(self, t: float) -> Array:
        """Of the pivot (m/s, world axes)."""
        distance, speed, _ = self._state_at(t)
        return speed * self._run.course.at(distance, 1)[:3]

    def angular_velocity(self, t: float) -> Array:
        """rad/s, in world axes."""
        distance, speed, _ = self._state_at(t)
        return np.array([0.0, 0.0, speed * self._run.course.at(distance, 1)[3]])

    def acceleration(self, t: float) -> Array:
        """Of the pivot (m/s², world axes), without gravity."""
        (distance, speed, rate), course = self._state_at(t), self._run.course
        return (rate * course.at(distance, 1) + speed * speed * course.at(distance, 2))[:3]

    def _state_at(self, t: float) -> tuple[float, float, float]:
        t = checks.number("t", t)
        return self._run.timing.state_at(t) if t >= 0.0 else (0.0, 0.0, 0.0)

    def __repr__(self) -> str:
        return f"<Planned motion of {self._run.course.length:g} m, {self.duration:g} s>"


def run_of(motion: PlannedMotion) -> Run:
    return motion._run  # noqa: SLF001 (the library's one way behind a PlannedMotion's public face)
