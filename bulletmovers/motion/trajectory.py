"""Trajectory: a recorded motion, as a smooth function of time."""

from __future__ import annotations

import copy
import math
import os
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np

from bulletmovers.core import checks
from bulletmovers.core import pose as pm
from bulletmovers.core.cframe import CFrame, as_pose, from_pose, placement
from bulletmovers.core.checks import Array, VectorLike
from bulletmovers.core.errors import require
from bulletmovers.core.pose import Pose
from bulletmovers.formats import PACKAGES
from bulletmovers.formats.options import MAX_LINES, Options
from bulletmovers.motion import smoothing

_SAME_TIME = 1e-9  # s
_LISTED = 12  # names in a note
_Number = TypeVar("_Number", float, Array)


class SplineMotion(NamedTuple):
    """The Motion through some samples, with a cubic from each to the next, for times within them."""

    times: Array
    values: Array
    """A position and a quaternion for each time."""
    slopes: Array
    frame: Pose
    """The transform that takes all the poses to the world."""

    def pose_at(self, t: float) -> Pose:
        i = min(int(self.times.searchsorted(t, "right")), len(self.times) - 1)
        start, end = self.times[i - 1 : i + 1].tolist()
        weights = _hermite_weights((t - start) / (end - start), end - start)
        ends = np.concatenate([self.values[i - 1 : i + 1], self.slopes[i - 1 : i + 1]])
        x, y, z, a, b, c, d = np.dot(weights, ends).tolist()
        length = math.hypot(a, b, c, d)
        return pm.compose(self.frame, ((x, y, z), (a / length, b / length, c / length, d / length)))

    def sample(self, times: Array) -> Array:
        after = np.minimum(self.times.searchsorted(times, "right"), len(self.times) - 1)
        start, end = self.times[after - 1], self.times[after]
        weights = np.array(_hermite_weights((times - start) / (end - start), end - start))
        rows = np.array([after - 1, after])
        ends = np.concatenate([self.values.take(rows, axis=0), self.slopes.take(rows, axis=0)])
        poses = _transform_matrix(self.frame[1]) @ np.einsum("kt,ktn->nt", weights, ends)
        poses[:3] += np.reshape(self.frame[0], (3, 1))
        poses[3:] /= np.sqrt(np.einsum("ij,ij->j", poses[3:], poses[3:]))
        return np.asarray(poses)


def _hermite_weights(u: _Number, h: _Number) -> tuple[_Number, _Number, _Number, _Number]:
    """Return the weights of an interval's two values and two slopes, at the share `u` of its length `h`."""
    blend, rest = u * u * (3.0 - 2.0 * u), 1.0 - u
    return 1.0 - blend, blend, h * u * rest * rest, -h * u * u * rest


def _transform_matrix(turn: pm.Quat) -> Array:
    """Return the 7x7 matrix that turns a column of a position and a quaternion."""
    x, y, z, w = turn
    matrix = np.zeros((7, 7))
    matrix[:3, :3] = np.transpose(
        [pm.rotate(turn, axis) for axis in ((1.0, 0.0, 0.0), (0.0, 1.0, 0.0), pm.UP)]
    )
    matrix[3:, 3:] = [[w, -z, y, x], [z, w, -x, y], [-y, x, w, z], [-x, -y, -z, w]]
    return matrix


class Trajectory:
    """A recorded motion, as a smooth function of time. It can be pickled, and needs the extra `full`.

    Call it with a time, counted from its first sample, to get a CFrame. Its velocity is continuous.

    Args:
        times: the time of each sample (s), in order. Of samples that share a time, the first is kept.
        poses: a CFrame or a point for each time.
        cutoff: filter out motion above this frequency (Hz), such as sensor noise. The trajectory then passes
            near its samples, and not through them.

    Raises:
        ValueError: the times go back, there are fewer than two, or they are not as many as the poses.
    """

    # Pickles from version 1.0 lack these two.
    _remarks: tuple[str, ...] = ()
    _doubt: str | None = None

    def __init__(
        self, times: Iterable[float], poses: Iterable[CFrame | VectorLike], *, cutoff: float | None = None
    ) -> None:
        stamps = [checks.number("times", time) for time in checks.items("times", times, most=MAX_LINES)]
        frames = [placement("poses", pose) for pose in checks.items("poses", poses, most=MAX_LINES)]
        if len(stamps) != len(frames):
            raise ValueError(
                f"times and poses must be as long as each other, got {len(stamps)} and {len(frames)}"
            )
        if (back := np.flatnonzero(np.diff(stamps) < 0)).size:
            raise ValueError(f"times must not go back, but times[{back[0] + 1}] does")
        self._fit(
            np.array(stamps), np.array([position + turn for position, turn in frames]), _cutoff(cutoff), []
        )

    @staticmethod
    def load(
        path: str | os.PathLike[str],
        *,
        columns: str | Iterable[str | None] | None = None,
        time_unit: str | None = None,
        length_unit: str | None = None,
        angle_unit: str | None = None,
        quaternion_order: str | None = None,
        convention: str | None = None,
        decimal: str | None = None,
        cutoff: float | None = None,
        topic: str | None = None,
        sheet: str | int | None = None,
        rate: float | None = None,
    ) -> Trajectory:
        """Read a ROS bag, or a table with a time and any of x, y, z, a quaternion or Euler angles.

        The options settle what the file leaves open. Most files need none.

        Args:
            path: a text file or a workbook of at most 10,000,000 lines and 2 GB, or a ROS 1 or ROS 2 bag.
            columns: names for the columns in order, in place of the header: "time_ms,x_mm,-,yaw_deg", a
                list, "tum", "euroc" or "kitti". "-" leaves a column out.
            time_unit: "s", "ms", "us", "ns", for a time whose name has no unit.
            length_unit: "m", "cm", "mm", "ft", "in", likewise. The default is metres.
            angle_unit: "deg" or "rad", likewise. There is no default.
            quaternion_order: "xyzw" or "wxyz", for columns that are only numbered.
            convention: the file's axes: "nwu" (the library's own), "ned", "ned_heave_up", "y_up" or "camera".
            decimal: "." or ",", for numbers such as 1,234.
            cutoff: Hz above which motion is filtered out.
            topic: of a bag in which several topics hold poses.
            sheet: of a workbook in which several sheets hold a motion: a name, or an index from 0.
            rate: rows a second, for a file with no times, or in place of bad ones.

        Raises:
            ValueError: the file is ambiguous or damaged. The message gives the line, or the option to add.
            OSError: the file cannot be opened.
        """
        if not isinstance(path, (str, os.PathLike)):
            raise TypeError(f"path must be a file name or a path, got {checks.show(path)}")
        options = Options.checked(
            columns=columns,
            units={"time": time_unit, "length": length_unit, "angle": angle_unit},
            quaternion_order=quaternion_order,
            convention=convention,
            decimal=decimal,
            topic=topic,
            sheet=sheet,
            rate=rate,
        )
        cutoff = _cutoff(cutoff)
        require("Trajectory.load", "scipy", *PACKAGES)
        from bulletmovers.formats.reader import read

        trajectory: Trajectory = Trajectory.__new__(Trajectory)
        try:
            times, poses, ignored, remarks = read(Path(path), options)
            trajectory._fit(times, poses, cutoff, ignored)
        except ValueError as error:
            raise ValueError(f"{os.fspath(path)}: {error}") from None
        trajectory._remarks = tuple(remarks)
        return trajectory

    def _fit(self, times: Array, poses: Array, cutoff: float | None, ignored: list[str]) -> None:
        """Take these samples, note their gaps, repeats and noise, and fit the curve through them."""
        require("Trajectory", "scipy")
        times = times - times[:1]
        fresh = np.diff(times, prepend=-1.0) > _SAME_TIME
        if fresh.sum() < 2:
            raise ValueError("a trajectory needs poses at two or more different times")
        checks.number("the duration", float(times[-1]))
        self._repeats = tuple(times[~fresh].tolist())
        turns = poses[:, 3:]  # q and -q are one rotation: take the one nearer the last, for the short way
        flips = np.where(np.einsum("ij,ij->i", turns[1:], turns[:-1]) < 0, -1.0, 1.0)
        turns[1:] *= np.cumprod(flips)[:, None]
        stamps = smoothing.doubt_about_stamps(times, poses)
        if self._repeats:
            times, poses = times[fresh], poses[fresh]
        gaps = np.flatnonzero(np.diff(times) > smoothing.GAP * smoothing.usual_interval(times))
        self._gaps = tuple(zip(times[gaps].tolist(), times[gaps + 1].tolist(), strict=True))
        self._ignored = tuple(ignored)
        scatter = smoothing.SensorNoise.of(times, poses)
        if cutoff is not None:
            times, poses = smoothing.low_pass(times, poses, cutoff)
        doubt = scatter.doubt(times, poses, cutoff)
        self._doubt = (stamps or doubt) if cutoff is None else doubt
        self._times, self._values, self._slopes = times, poses, smoothing.slopes(times, poses)
        self._frame = pm.IDENTITY

    @property
    def duration(self) -> float:
        """Seconds from the first sample to the last."""
        return float(self._times[-1])

    @property
    def times(self) -> Array:
        """The times of its samples, from 0."""
        return self._times.copy()

    @property
    def gaps(self) -> list[tuple[float, float]]:
        """The start and end (s) of each interval between samples that is over five times the usual one."""
        return list(self._gaps)

    @property
    def repeats(self) -> list[float]:
        """The time of each sample that was dropped for repeating a time."""
        return list(self._repeats)

    @property
    def notes(self) -> list[str]:
        """Sentences on why its accelerations may be false, on its gaps and repeats, and on unread columns."""
        notes = [*filter(None, [self._doubt]), *self._remarks]
        if self._gaps:
            start, end = max(self._gaps, key=lambda gap: gap[1] - gap[0])
            notes.append(f"gaps: {len(self._gaps)}, the longest {end - start:.3g} s from t = {start:.2f} s")
        if self._repeats:
            notes.append(
                f"repeated times dropped: {len(self._repeats)}, the first at t = {self._repeats[0]:.2f} s"
            )
        if self._ignored:
            more = len(self._ignored) - _LISTED
            listed = ", ".join(self._ignored[:_LISTED])
            notes.append(f"columns not used: {listed}" + (f" and {more} more" if more > 0 else ""))
        return notes

    def __call__(self, t: float) -> CFrame:
        """Return the pose at `t` seconds. Before the start and after the end, it stays as it is there."""
        return from_pose(self._as_motion().pose_at(min(max(checks.number("t", t), 0.0), self.duration)))

    def _as_motion(self) -> SplineMotion:
        return SplineMotion(self._times, self._values, self._slopes, self._frame)

    def velocity(self, t: float) -> Array:
        """Return the pivot's velocity at `t` seconds (m/s, world axes). Outside the recording it is zero."""
        return self._in_world(self._derivatives(t)[1][:3])

    def angular_velocity(self, t: float) -> Array:
        """Return the angular velocity at `t` seconds (rad/s, world axes).

        Outside the recording it is zero.
        """
        turn, rate = self._derivatives(t)[:2, 3:]
        spin = turn[3] * rate[:3] - rate[3] * turn[:3] + np.cross(turn[:3], rate[:3])
        return self._in_world(2.0 * spin / (turn @ turn))

    def acceleration(self, t: float) -> Array:
        """Return the pivot's acceleration at `t` seconds (m/s², world axes), without gravity.

        Outside the recording it is zero.
        """
        return self._in_world(self._derivatives(t)[2][:3])

    def _derivatives(self, t: float) -> Array:
        """Return rows for the position and unnormalised quaternion, and for their first two derivatives."""
        if not 0.0 <= checks.number("t", t) <= self.duration:
            return np.array([self._values[0], np.zeros(7), np.zeros(7)])
        i = min(int(self._times.searchsorted(t, "right")), len(self._times) - 1)
        return smoothing.hermite(
            self._times[i - 1 : i + 1], self._values[i - 1 : i + 1], self._slopes[i - 1 : i + 1], t
        )

    def _in_world(self, vector: Array) -> Array:
        return np.array(pm.rotate(self._frame[1], tuple(vector.tolist())))

    def relative_to(self, cframe: CFrame | VectorLike) -> Trajectory:
        """Return the whole motion moved so that it starts at `cframe`.

        A point shifts it, and does not turn it.
        """
        start = as_pose(self(0.0))
        moved: Trajectory = copy.copy(self)
        shift = pm.compose(placement("cframe", cframe, start[1]), pm.invert(start))
        moved._frame = pm.compose(shift, self._frame)
        return moved

    def __repr__(self) -> str:
        return f"<Trajectory of {len(self._times):,} samples, {self.duration:g} s>"


def doubt_about(motion: object) -> str | None:
    """Return why a Trajectory's accelerations cannot be trusted, and the cure. Other motions give None."""
    return motion._doubt if isinstance(motion, Trajectory) else None  # noqa: SLF001 - kept out of its public names


def _cutoff(cutoff: float | None) -> float | None:
    return None if cutoff is None else checks.positive("cutoff", cutoff)
