"""JointPath: a spline through the positions of an arm's joints. JointPlan: a run along one, in time."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from bulletmovers.core import checks, migrations
from bulletmovers.core.checks import Array
from bulletmovers.kinematics.chain import Step
from bulletmovers.movers.profile import SpeedProfile
from bulletmovers.planning.path import GeometricPath

_FEWEST, _PER_LEG, _MOST = 300, 30, 20_000  # cells


class JointPath(GeometricPath):
    """The positions of some joints, as functions of the distance along the chords between waypoints.

    Args:
        distances: the distance at each waypoint.
        coefficients: those of a polynomial from each to the next.
        joint_names: the joint for each coordinate.
        chain: how they carry the tray.
    """

    def __init__(
        self, distances: Array, coefficients: Array, joint_names: Sequence[str], chain: Sequence[Step] = ()
    ) -> None:
        super().__init__(distances, coefficients)
        self.joint_names, self.chain = tuple(joint_names), tuple(chain)

    @staticmethod
    def through(waypoints: Array, joint_names: Sequence[str], chain: Sequence[Step]) -> JointPath:
        """Return the natural cubic spline through waypoints, of which no two in a row are the same."""
        from scipy.interpolate import CubicSpline

        distances = np.append(0.0, np.cumsum(np.linalg.norm(np.diff(waypoints, axis=0), axis=1)))
        return JointPath(
            distances, CubicSpline(distances, waypoints, bc_type="natural").c, joint_names, chain
        )

    def edges(self) -> Array:
        spans = np.diff(self.distances)
        least = max(1, min(_PER_LEG, _MOST // len(spans)))
        return self.subdivided(np.maximum(least, _FEWEST * spans / self.length))

    def describe(self, distance: float) -> str:
        place = float(np.interp(distance, self.distances, np.arange(len(self.distances))))
        if abs(place - round(place)) < 0.01:
            return f"at waypoint {round(place)}"
        return f"{place % 1:.0%} of the way from waypoint {int(place)} to the next"

    def extremes(self, column: int) -> Array:
        """Return the distances at which one joint may be at its least or its greatest."""
        from scipy.interpolate import PPoly

        turns = PPoly(self._function.c[..., column], self.distances).derivative().roots(extrapolate=False)
        return np.append(self.distances, turns[np.isfinite(turns)])

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle it without its chain, which only planning needs."""
        return JointPath, (self.distances, self._function.c, self.joint_names)


class JointPlan:
    """The result of `plan_joints`.

    Call it with a time. Before its start and after its end, the joints rest.
    """

    def __init__(self, path: JointPath, profile: SpeedProfile) -> None:
        self._path, self._profile = path, profile

    @property
    def duration(self) -> float:
        """How long it takes (s)."""
        return self._profile.duration

    def __call__(self, t: float) -> dict[str, float]:
        """Return each joint's position at `t` seconds (rad or m), by its name."""
        return self._named(self._path.at(self._state_at(t)[0]))

    def velocity(self, t: float) -> dict[str, float]:
        """Return each joint's velocity at `t` seconds (rad/s or m/s), by its name."""
        distance, speed, _ = self._state_at(t)
        return self._named(speed * self._path.at(distance, 1))

    def acceleration(self, t: float) -> dict[str, float]:
        """Return each joint's acceleration at `t` seconds (rad/s² or m/s²), by its name."""
        distance, speed, rate = self._state_at(t)
        return self._named(rate * self._path.at(distance, 1) + speed * speed * self._path.at(distance, 2))

    def _state_at(self, t: float) -> tuple[float, float, float]:
        t = checks.number("t", t)
        return self._profile.state_at(t) if t >= 0.0 else (0.0, 0.0, 0.0)

    def _named(self, values: Array) -> dict[str, float]:
        return dict(zip(self._path.joint_names, values.tolist(), strict=True))

    __setstate__ = migrations.open_plan

    def __repr__(self) -> str:
        return f"<Plan for {len(self._path.joint_names)} joints, {self.duration:g} s>"
