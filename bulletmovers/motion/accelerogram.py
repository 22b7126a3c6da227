"""Accelerogram: what an accelerometer read, in the axes of the deck that it lay on."""

from __future__ import annotations

import math
import os
from collections.abc import Iterable
from typing import Any

import numpy as np

from bulletmovers.core import checks
from bulletmovers.core import pose as pm
from bulletmovers.core.cframe import CFrame
from bulletmovers.core.checks import Array, VectorLike
from bulletmovers.core.errors import require
from bulletmovers.formats.columns import UNITS
from bulletmovers.formats.options import MAX_LINES, Options
from bulletmovers.formats.samples import ACCELERATIONS, GRAVITY, Samples
from bulletmovers.motion import recorded, smoothing
from bulletmovers.motion.recorded import Recorded
from bulletmovers.motion.trajectory import Trajectory, trajectory_of

_LIKE_GRAVITY = (0.8, 1.25)  # the sizes, in g, that readings with gravity have for most of the time
_WEIGHTLESS = 0.3  # g; a median reading that is smaller has no gravity in it
_ASKEW = 10.0  # degrees from the median reading, past which the sensor may have been turned
_LONG, _GLIMPSE = 2.0, 0.5  # s that such a stretch must last, and over which its readings are averaged


class Accelerogram(Recorded):
    """What an accelerometer read on a deck, for a ride test. It can be pickled, and needs the extra `full`.

    Call it with a time, counted from its first sample, to get the specific force in the deck's axes. At rest
    that is 9.81 m/s² along Z. With gravity in the readings, up is their median, however the sensor lay.
    Without, Z is up. It is never integrated, so it gives no poses, and a Playback cannot play it.

    Args:
        times: the time of each sample (s), in order. Of samples that share a time, the first is kept.
        accelerations: three numbers for each time (m/s²).
        includes_gravity: whether the readings have gravity in them. None decides from their size.
        cutoff: filter out what is above this frequency (Hz), such as sensor noise.

    Raises:
        ValueError: the times go back, there are fewer than two, or they are not as many as the readings. Or
            the readings' size does not show whether they include gravity.
    """

    def __init__(
        self,
        times: Iterable[float],
        accelerations: Iterable[VectorLike],
        *,
        includes_gravity: bool | None = None,
        cutoff: float | None = None,
    ) -> None:
        rows = checks.items("accelerations", accelerations, most=MAX_LINES)
        readings = np.reshape([checks.vector("accelerations", row) for row in rows], (-1, 3))
        samples = Samples(recorded.checked_times(times, "accelerations", len(readings)), readings)
        self._fit(samples, Options(includes_gravity=includes_gravity, cutoff=cutoff))

    @staticmethod
    def load(
        path: str | os.PathLike[str],
        *,
        columns: str | Iterable[str | None] | None = None,
        time_unit: str | None = None,
        acceleration_unit: str | None = None,
        includes_gravity: bool | None = None,
        convention: str | None = None,
        decimal: str | None = None,
        cutoff: float | None = None,
        topic: str | None = None,
        frame: str | None = None,
        sheet: str | int | None = None,
        rate: float | None = None,
    ) -> Accelerogram:
        """Read a table with a time and accelerations, the Imu messages of a ROS bag, or a ULog file.

        The options settle what the file leaves open. Most files need none.

        Args:
            path: a file, within the limits of `Trajectory.load`.
            columns: names for the columns in order, in place of the header: "time_ms,-,ax_g,ay_g,az_g", or a
                list. "-" leaves a column out.
            time_unit: "s", "ms", "us", "ns", for a time whose name has no unit.
            acceleration_unit: "m/s^2", "g", "mg", "cm/s^2" or "ft/s^2", likewise. The default is m/s².
            includes_gravity: whether the readings have gravity in them. None decides from their size, or else
                from the kind of file.
            convention: the sensor's axes, as for `Trajectory.load`. It says what is up if gravity does not.
            decimal: "." or ",", for numbers such as 1,234.
            cutoff: Hz above which the readings are filtered out.
            topic: of a bag in which several topics hold Imu messages.
            frame: the sensor's frame, for a topic that mixes several.
            sheet: of a workbook in which several sheets hold accelerations: a name, or an index from 0.
            rate: rows a second, for a file with no times, or in place of bad ones.

        Raises:
            ValueError: the file is ambiguous or damaged. The message gives the line, or the option to add.
            OSError: the file cannot be opened.
        """
        given = Options(
            ACCELERATIONS, columns=columns, time_unit=time_unit, acceleration_unit=acceleration_unit,
            includes_gravity=includes_gravity, convention=convention, decimal=decimal, cutoff=cutoff,
            topic=topic, frame=frame, sheet=sheet, rate=rate,
        )  # fmt: skip
        return recorded.load(path, given, _accelerogram_of)

    def _fit(self, samples: Samples, given: Options) -> None:
        """Take these samples, turn them so that Z is up, and note what speaks against them."""
        require("Accelerogram", "scipy")
        times, fresh = self._take(samples)
        known = ~np.isnan(samples.values)
        if not known.all():  # each axis has rows of its own, which may share their times
            self._repeats = ()
        raw = np.column_stack(
            [
                _filled(times[fresh], times[has], axis[has])
                for axis, has in zip(samples.values.T, known.T, strict=True)
            ]
        )
        measured = times[known[:, known.sum(axis=0).argmax()]]  # the others' are partly interpolated
        with_gravity = _includes_gravity(raw, samples, given.includes_gravity)
        raw = raw @ _levelling(np.median(raw, axis=0)).T if with_gravity else raw + (0.0, 0.0, GRAVITY)
        times = times[fresh]
        self._times, self._forces = (
            (times, raw)
            if given.cutoff is None
            else smoothing.low_pass(times, raw, given.cutoff, smooth=False)
        )
        areas = 0.5 * (self._forces[1:] + self._forces[:-1]) * np.diff(self._times)[:, None]
        self._sums = np.vstack([np.zeros(3), np.cumsum(areas, axis=0)])
        if not (samples.has_unit or with_gravity):
            self._remarks += (
                "its accelerations have no unit, and were read as m/s^2; if they are in g, give "
                'acceleration_unit="g"',
            )
        peak, own = np.quantile(np.hypot(*self._forces.T[:2]), 0.99), np.isin(times, measured)
        self._doubt = recorded.joined(
            smoothing.doubt_about_readings(times[own], raw[own, :2], given.cutoff, float(peak)),
            self._doubt_about_turning() if with_gravity else None,
            "its readings leave out gravity and its attitudes were not used, so the deck's tilt is missing"
            if samples.has_turns and not with_gravity
            else None,
        )

    def _doubt_about_turning(self) -> str | None:
        if self.duration < _LONG:
            return None
        times = np.linspace(0.0, self.duration, min(MAX_LINES, round(5 * self.duration / _GLIMPSE)) + 1)
        x, y, z = self._means(times - 0.5 * _GLIMPSE, times + 0.5 * _GLIMPSE).T
        angles = np.degrees(np.arctan2(np.hypot(x, y), z))
        starts, ends = np.flatnonzero(np.diff(angles > _ASKEW, prepend=False, append=False)).reshape(-1, 2).T
        long = times[ends - 1] - times[starts] >= _LONG
        if not long.any():
            return None
        start, end = starts[long][0], ends[long][0]
        more = f" (one of {long.sum()} such stretches)" if long.sum() > 1 else ""
        return (
            f"from t = {times[start]:.1f} s to {times[end - 1]:.1f} s{more} it reads "
            f"{np.median(angles[start:end]):.0f} degrees from its usual up; if the sensor was handled or put "
            "down then, cut that part from the file"
        )

    def __call__(self, t: float) -> Array:
        """Return the specific force at `t` seconds (m/s²). Outside the recording, it stays as at that end."""
        before, since, change = self._line_at(np.array(checks.number("t", t)))
        return np.asarray(self._forces[before] + since * change)

    def _line_at(self, times: Array) -> tuple[Any, Array, Array]:
        """Return for each time the sample before it, the seconds since that, and the force's slope."""
        times = np.clip(times, 0.0, self.duration)
        before = np.minimum(self._times.searchsorted(times, "right"), len(self._times) - 1) - 1
        since, span = (
            np.expand_dims(later - self._times[before], -1) for later in (times, self._times[before + 1])
        )
        return before, since, (self._forces[before + 1] - self._forces[before]) / span

    def _means(self, starts: Array, ends: Array) -> Array:
        """Return the mean force over each span of time, or over its part within the recording."""
        edges = np.clip([starts, ends], 0.0, self.duration)
        before, since, change = self._line_at(edges)
        sums = self._sums[before] + since * (self._forces[before] + 0.5 * since * change)
        return np.asarray((sums[1] - sums[0]) / (edges[1] - edges[0])[:, None])


def forces_for_ticks(accelerogram: Accelerogram, ticks: range, dt: float) -> Array:
    """Return the force for each of these ticks.

    It is a mean, so that a fast vibration is not seen as a slow one.
    """
    times = np.minimum(np.array(ticks) * dt, accelerogram.duration)
    return accelerogram._means(times - 0.5 * dt, times + 0.5 * dt)  # noqa: SLF001 - kept out of its public names


def load_recording(path: str | os.PathLike[str], **options: Any) -> Trajectory | Accelerogram:
    """Load a file as whichever of the two it is. The options are those of either's `load`."""

    def make(samples: Samples, given: Options) -> Trajectory | Accelerogram:
        return (_accelerogram_of if samples.values.shape[1] == 3 else trajectory_of)(samples, given)

    return recorded.load(path, Options(**options), make)


def _accelerogram_of(samples: Samples, given: Options) -> Accelerogram:
    accelerogram = Accelerogram.__new__(Accelerogram)
    accelerogram._fit(samples, given)  # noqa: SLF001 - a second constructor
    return accelerogram


def _filled(wanted: Array, times: Array, values: Array) -> Array:
    """Return one axis at the wanted times, from its first reading at each of its own."""
    first = np.diff(times, prepend=-1.0) > 0.0
    return np.asarray(np.interp(wanted, times[first], values[first]))


def _includes_gravity(readings: Array, samples: Samples, said: bool | None) -> bool:
    """Return whether readings have gravity in them. The caller's word counts first, then their size."""
    median = float(np.linalg.norm(np.median(readings, axis=0))) / GRAVITY
    size = float(np.median(np.linalg.norm(readings, axis=1))) / GRAVITY

    def like_gravity(unit: float) -> bool:
        low, high = _LIKE_GRAVITY
        return low < median * unit < high or (low < size * unit < high and median > 0.5 * size)

    for unit in () if samples.has_unit or said is False else ("g", "mg", "ft/s^2"):
        if like_gravity(UNITS["acceleration"][unit]):
            raise ValueError(
                f"its accelerations have no unit, and their size of {size * GRAVITY:.3g} is that of gravity "
                f"in {unit}; "
                f'give acceleration_unit="{unit}", or acceleration_unit="m/s^2" if it is not gravity'
            )
    weightless = median < _WEIGHTLESS and not _LIKE_GRAVITY[0] < size < _LIKE_GRAVITY[1]
    if said and median < 0.1 * _WEIGHTLESS:
        raise ValueError("includes_gravity=True, but the median reading is too small to show which way is up")
    if said is None and not (like_gravity(1.0) or weightless) and samples.says_gravity is None:
        unit = "" if samples.has_unit else ", and acceleration_unit= if they are not in m/s^2"
        raise ValueError(
            f"the readings' usual size of {size * GRAVITY:.3g} m/s^2 does not show whether gravity is in "
            f"them; give includes_gravity=True or includes_gravity=False{unit}"
        )
    if said is not None:
        return said
    return like_gravity(1.0) or (not weightless and bool(samples.says_gravity))


def _levelling(up: Array) -> Array:
    """Return the least turn from `up` to Z as a matrix, after half a turn about X if it points down."""
    flip = CFrame.angles(math.pi if up[2] < 0.0 else 0.0, 0, 0)
    return (CFrame.from_rotation_between(flip.vector_to_world_space(up), pm.UP) * flip).to_matrix()[:3, :3]
