"""PlannedMotion: a geometric path and a speed profile along it, together as a function of time."""

import math
from typing import Any, NamedTuple

import numpy as np

from bulletmovers.core import checks, records
from bulletmovers.core import pose as pm
from bulletmovers.core.cframe import CFrame, from_pose
from bulletmovers.core.checks import Array
from bulletmovers.core.pose import Pose
from bulletmovers.motion.path import GeometricPath
from bulletmovers.motion.primitives import pose_columns
from bulletmovers.motion.profile import JerkProfile, SpeedProfile


class PathMotion(NamedTuple):
    """The Motion of a deck that goes along `path` at the speeds of `profile`."""

    path: GeometricPath
    profile: SpeedProfile | JerkProfile

    def pose_at(self, t: float) -> Pose:
        x, y, z, yaw, *pitch = self.path.at(self.profile.state_at(t)[0]).tolist()
        if not pitch:
            return (x, y, z), pm.from_yaw(yaw)
        return (x, y, z), pm.multiply(pm.from_yaw(yaw), pm.from_rotation_vector((0.0, pitch[0], 0.0)))

    def as_record(self) -> dict[str, Any]:
        path = self.path
        return {"distances": path.distances, "polynomials": path.coefficients, "profile": tuple(self.profile)}

    def sample(self, times: Array) -> Array:
        rows = self.path.at(self.profile.sample(times))
        poses = pose_columns(rows[:, :3].T, pm.UP, rows[:, 3], pm.NO_TURN)
        if rows.shape[1] > 4:
            (z, w), cos, sin = poses[5:], np.cos(0.5 * rows[:, 4]), np.sin(0.5 * rows[:, 4])
            poses[3:] = -z * sin, w * sin, z * cos, w * cos
        return poses


Run = PathMotion  # its name in the pickles of version 1.1.0


class PlannedMotion:
    """The result of `plan_motion`.

    Call it with a time. Before its start and after its end, the deck rests.
    """

    def __init__(self, run: PathMotion) -> None:
        self._run = run

    @property
    def duration(self) -> float:
        """How long it takes (s)."""
        return self._run.profile.duration

    def __call__(self, t: float) -> CFrame:
        """Return the deck's pivot at `t` seconds."""
        return from_pose(self._run.pose_at(max(0.0, checks.number("t", t))))

    def velocity(self, t: float) -> Array:
        """Return the pivot's velocity at `t` seconds (m/s, world axes)."""
        distance, speed, _ = self._state_at(t)
        return speed * self._run.path.at(distance, 1)[:3]

    def angular_velocity(self, t: float) -> Array:
        """Return the deck's angular velocity at `t` seconds (rad/s, world axes)."""
        distance, speed, _ = self._state_at(t)
        yaw, (yaw_rate, *pitch_rate) = (
            self._run.path.at(distance)[3],
            speed * self._run.path.at(distance, 1)[3:],
        )
        return np.array([-math.sin(yaw) * sum(pitch_rate), math.cos(yaw) * sum(pitch_rate), yaw_rate])

    def acceleration(self, t: float) -> Array:
        """Return the pivot's acceleration at `t` seconds (m/s², world axes), without gravity."""
        (distance, speed, rate), path = self._state_at(t), self._run.path
        return (rate * path.at(distance, 1) + speed * speed * path.at(distance, 2))[:3]

    def _as_motion(self, orientation: pm.Quat = pm.NO_TURN) -> PathMotion:
        return self._run

    def _state_at(self, t: float) -> tuple[float, float, float]:
        t = checks.number("t", t)
        return self._run.profile.state_at(t) if t >= 0.0 else (0.0, 0.0, 0.0)

    def __repr__(self) -> str:
        return f"<Planned motion of {self._run.path.length:g} m, {self.duration:g} s>"


def _plan_from(distances: Any, polynomials: Any, profile: Any) -> PlannedMotion:
    coefficients, columns = np.array(polynomials), np.array(profile)
    if coefficients.shape[2:] not in ((4,), (5,)) or columns.shape[:-1] not in ((4,), (5,)):
        raise ValueError("its arrays have the wrong shapes")
    if columns[0, :1].tolist() != [0.0] or (np.diff(columns[0]) < 0.0).any():
        raise ValueError("its times do not ascend from 0")
    speeds = SpeedProfile(*columns) if len(columns) == 4 else JerkProfile(*columns)
    return PlannedMotion(PathMotion(GeometricPath(np.array(distances), coefficients), speeds))


_numbers = records.each(checks.number)
checked_plan = records.record(
    _plan_from,
    distances=_numbers,
    polynomials=records.each(records.each(_numbers)),
    profile=records.each(_numbers),
)
"""Checks the data of a PathMotion, and returns it as a PlannedMotion."""
