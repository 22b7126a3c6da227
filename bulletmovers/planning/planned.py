"""PlannedMotion: a geometric path and a speed profile along it, together as a function of time."""

import math
from typing import Any

import msgspec
import numpy as np
from msgspec.structs import astuple

from bulletmovers.core import checks, migrations
from bulletmovers.core import pose as pm
from bulletmovers.core.cframe import CFrame, from_pose
from bulletmovers.core.checks import Array
from bulletmovers.core.pose import Pose
from bulletmovers.core.stored import Number
from bulletmovers.kinematics.motion import pose_columns
from bulletmovers.movers.profile import SpeedProfile
from bulletmovers.planning.path import GeometricPath


class _StoredPlan(msgspec.Struct):
    distances: list[Number]
    polynomials: list[list[list[Number]]]
    profile: list[list[Number]]


class PlannedMotion:
    """The result of `plan_motion`.

    Call it with a time. Before its start and after its end, the deck rests.
    """

    def __init__(self, path: GeometricPath, profile: SpeedProfile) -> None:
        self._path, self._profile = path, profile

    @property
    def duration(self) -> float:
        """How long it takes (s)."""
        return self._profile.duration

    def __call__(self, t: float) -> CFrame:
        """Return the deck's pivot at `t` seconds."""
        return from_pose(self._pose_at(max(0.0, checks.number("t", t))))

    def velocity(self, t: float) -> Array:
        """Return the pivot's velocity at `t` seconds (m/s, world axes)."""
        distance, speed, _ = self._state_at(t)
        return speed * self._path.at(distance, 1)[:3]

    def angular_velocity(self, t: float) -> Array:
        """Return the deck's angular velocity at `t` seconds (rad/s, world axes)."""
        distance, speed, _ = self._state_at(t)
        yaw, (yaw_rate, *pitch_rate) = (
            self._path.at(distance)[3],
            speed * self._path.at(distance, 1)[3:],
        )
        return np.array([-math.sin(yaw) * sum(pitch_rate), math.cos(yaw) * sum(pitch_rate), yaw_rate])

    def acceleration(self, t: float) -> Array:
        """Return the pivot's acceleration at `t` seconds (m/s², world axes), without gravity."""
        (distance, speed, rate), path = self._state_at(t), self._path
        return (rate * path.at(distance, 1) + speed * speed * path.at(distance, 2))[:3]

    def _pose_at(self, t: float) -> Pose:
        x, y, z, yaw, *pitch = self._path.at(self._profile.state_at(t)[0]).tolist()
        if not pitch:
            return (x, y, z), pm.from_yaw(yaw)
        return (x, y, z), pm.multiply(pm.from_yaw(yaw), pm.from_rotation_vector((0.0, pitch[0], 0.0)))

    def _sample(self, times: Array) -> Array:
        rows = self._path.at(self._profile.sample(times))
        poses = pose_columns(rows[:, :3].T, pm.UP, rows[:, 3], pm.NO_TURN)
        if rows.shape[1] > 4:
            (z, w), cos, sin = poses[5:], np.cos(0.5 * rows[:, 4]), np.sin(0.5 * rows[:, 4])
            poses[3:] = -z * sin, w * sin, z * cos, w * cos
        return poses

    def _state_at(self, t: float) -> tuple[float, float, float]:
        t = checks.number("t", t)
        return self._profile.state_at(t) if t >= 0.0 else (0.0, 0.0, 0.0)

    def _to_data(self) -> _StoredPlan:
        path, columns = self._path, self._profile.columns()
        return _StoredPlan(path.distances.tolist(), path.coefficients.tolist(), np.array(columns).tolist())

    @staticmethod
    def _from_data(data: Any) -> "PlannedMotion":
        distances, coefficients, columns = map(np.array, astuple(msgspec.convert(data, _StoredPlan)))
        if coefficients.shape[2:] not in ((4,), (5,)) or columns.shape[:-1] not in ((4,), (5,)):
            raise ValueError("its arrays have the wrong shapes")
        if columns[0, :1].tolist() != [0.0] or (np.diff(columns[0]) < 0.0).any():
            raise ValueError("its times do not ascend from 0")
        return PlannedMotion(GeometricPath(distances, coefficients), SpeedProfile(*columns))

    __setstate__ = migrations.open_plan

    def __repr__(self) -> str:
        return f"<Planned motion of {self._path.length:g} m, {self.duration:g} s>"
