"""Trajectory: a recorded motion, as a smooth function of time."""

from __future__ import annotations

import copy
import math
import os
from collections.abc import Iterable
from typing import TypeVar

import numpy as np

from bulletmovers.core import checks
from bulletmovers.core import pose as pm
from bulletmovers.core.cframe import CFrame, from_pose, placement
from bulletmovers.core.checks import Array, VectorLike
from bulletmovers.core.errors import require
from bulletmovers.core.pose import Pose
from bulletmovers.motion_files import noise, recorded, smoothing
from bulletmovers.motion_files.options import MAX_LINES, Options
from bulletmovers.motion_files.recorded import Recorded
from bulletmovers.motion_files.samples import POSES, Samples, short_way

_Number = TypeVar("_Number", float, Array)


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


class Trajectory(Recorded):
    """A recorded motion, as a smooth function of time. It can be pickled, and needs the extra `full`.

    Call it with a time, counted from its first sample, to get a CFrame. Its velocity is continuous.

    Args:
        times: the time of each sample (s), in order. Samples that share one are spread out.
        poses: a CFrame or a point for each time.
        cutoff: filter out motion above this frequency (Hz), such as sensor noise. The trajectory then passes
            near its samples, and not through them.

    Raises:
        ValueError: the times go back, there are fewer than two, or they are not as many as the poses.
    """

    def __init__(
        self, times: Iterable[float], poses: Iterable[CFrame | VectorLike], *, cutoff: float | None = None
    ) -> None:
        frames = [placement("poses", pose) for pose in checks.items("poses", poses, most=MAX_LINES)]
        stamps = recorded.checked_times(times, "poses", len(frames))
        values = np.array([position + turn for position, turn in frames])
        self._fit(Samples(stamps, values.reshape(-1, 7)), Options(cutoff=cutoff), adapt=False)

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
        frame: str | None = None,
        reference: str | None = None,
        sheet: str | int | None = None,
        rate: float | None = None,
        start: float | None = None,
        end: float | None = None,
    ) -> Trajectory:
        """Read a ROS bag, a ULog file, or a table with a time and any part of a pose.

        The options settle what the file leaves open. Most files need none.

        Args:
            path: a text file or a workbook of at most 10,000,000 lines and 2 GB, a ULog file, or a ROS 1 or
                ROS 2 bag.
            columns: names for the columns in order, in place of the header: "time_ms,x_mm,-,yaw_deg", a
                list, "tum", "euroc" or "kitti". "-" leaves a column out.
            time_unit: "s", "ms", "us", "ns", for a time whose name has no unit.
            length_unit: "m", "cm", "mm", "ft", "in", likewise. The default is metres.
            angle_unit: "deg" or "rad", likewise. There is no default.
            quaternion_order: "xyzw" or "wxyz", for columns that are only numbered.
            convention: the file's axes: "nwu" (the library's own), "ned", "ned_heave_up", "y_up" or "camera".
            decimal: "." or ",", for numbers such as 1,234.
            cutoff: Hz above which motion is filtered out. None smooths away noise, and keeps any jolt or
                vibration that stands out from it. `math.inf` smooths nothing.
            topic: of a bag in which several topics hold poses.
            frame: the frame of a bag's `/tf` whose poses to read. None will do if only one moves in the
                world. It also picks one child from a topic that mixes several.
            reference: the frame that they are given in. None is `odom` if that is above `frame`, and else the
                root.
            sheet: of a workbook in which several sheets hold a motion: a name, or an index from 0.
            rate: rows a second, for a file with no times, or in place of bad ones.
            start: leave out what comes before this many seconds from the file's first sample.
            end: leave out what comes after this many.

        Raises:
            ValueError: the file is ambiguous or damaged. The message gives the line, or the option to add. A
                file of accelerations is refused: it is an Accelerogram.
            OSError: the file cannot be opened.
        """
        given = Options(
            POSES, columns=columns, time_unit=time_unit, length_unit=length_unit, angle_unit=angle_unit,
            quaternion_order=quaternion_order, convention=convention, decimal=decimal, cutoff=cutoff,
            topic=topic, frame=frame, reference=reference, sheet=sheet, rate=rate, start=start, end=end,
        )  # fmt: skip
        return recorded.load(path, given, trajectory_of)

    def _fit(self, samples: Samples, given: Options, *, adapt: bool) -> None:
        """Take these samples, and fit the curve through them. With `adapt`, their noise is smoothed away."""
        require("Trajectory", "scipy")
        times, poses = _one_at_a_time(samples.times, samples.values)
        part = self._take(samples, given, times)
        times, poses = times[part] - times[part][0], poses[part]
        times, poses, self._noise = noise.cleaned_poses(times, poses, given.cutoff, adapt=adapt)
        if self._noise and self._noise.jolt:
            self._remarks += ("its noise was smoothed away; cutoff=math.inf keeps the poses as recorded",)
        self._times, self._values, self._slopes = times, poses, smoothing.slopes(times, poses)
        self._frame = pm.IDENTITY  # the transform that takes all the poses to the world

    def __call__(self, t: float) -> CFrame:
        """Return the pose at `t` seconds. Before the start and after the end, it stays as it is there."""
        return from_pose(self._pose_at(min(max(checks.number("t", t), 0.0), self.duration)))

    def _pose_at(self, t: float) -> Pose:
        i = min(int(self._times.searchsorted(t, "right")), len(self._times) - 1)
        start, end = self._times[i - 1 : i + 1].tolist()
        weights = _hermite_weights((t - start) / (end - start), end - start)
        ends = np.concatenate([self._values[i - 1 : i + 1], self._slopes[i - 1 : i + 1]])
        x, y, z, a, b, c, d = np.dot(weights, ends).tolist()
        length = math.hypot(a, b, c, d)
        return pm.compose(self._frame, ((x, y, z), (a / length, b / length, c / length, d / length)))

    def _sample(self, times: Array) -> Array:
        after = np.minimum(self._times.searchsorted(times, "right"), len(self._times) - 1)
        start, end = self._times[after - 1], self._times[after]
        weights = np.array(_hermite_weights((times - start) / (end - start), end - start))
        rows = np.array([after - 1, after])
        ends = np.concatenate([self._values.take(rows, axis=0), self._slopes.take(rows, axis=0)])
        poses = _transform_matrix(self._frame[1]) @ np.einsum("kt,ktn->nt", weights, ends)
        poses[:3] += np.reshape(self._frame[0], (3, 1))
        poses[3:] /= np.sqrt(np.einsum("ij,ij->j", poses[3:], poses[3:]))
        return np.asarray(poses)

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
        start = self(0.0)._pose
        moved: Trajectory = copy.copy(self)
        shift = pm.compose(placement("cframe", cframe, start[1]), pm.invert(start))
        moved._frame = pm.compose(shift, self._frame)
        return moved


def trajectory_of(samples: Samples, given: Options) -> Trajectory:
    trajectory = Trajectory.__new__(Trajectory)
    trajectory._fit(samples, given, adapt=True)
    return trajectory


def _one_at_a_time(stamps: Array, poses: Array) -> tuple[Array, Array]:
    """Return times that all differ, and their poses. Poses that cannot be given their own are averaged."""
    short_way(poses[:, 3:])
    same = np.flatnonzero(np.diff(stamps) == 0.0) + 1
    if (copies := same[(poses[same] == poses[same - 1]).all(axis=1)]).size:
        stamps, poses = np.delete(stamps, copies), np.delete(poses, copies, axis=0)
    times = recorded.own_times(stamps, squeeze=False)
    if len(firsts := np.flatnonzero(np.diff(times, prepend=-1.0))) == len(times):
        return times, poses
    return times[firsts], np.add.reduceat(poses, firsts) / np.diff(firsts, append=len(times))[:, None]
