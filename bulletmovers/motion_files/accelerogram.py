"""Accelerogram: what an accelerometer read, in the axes of the deck that it lay on."""

from __future__ import annotations

import math
import os
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bulletmovers.core import checks
from bulletmovers.core import pose as pm
from bulletmovers.core.cframe import CFrame
from bulletmovers.core.checks import Array, VectorLike
from bulletmovers.core.errors import require
from bulletmovers.motion_files import recorded, smoothing
from bulletmovers.motion_files.columns import UNITS
from bulletmovers.motion_files.noise import Scatter, noise_in_readings
from bulletmovers.motion_files.options import MAX_LINES, Options
from bulletmovers.motion_files.recorded import Recorded
from bulletmovers.motion_files.samples import ACCELERATIONS, GRAVITY, Samples, converted
from bulletmovers.motion_files.trajectory import Trajectory, trajectory_of

_LIKE_GRAVITY = (0.8, 1.25)  # the sizes, in g, that readings with gravity have for most of the time
_WEIGHTLESS = 0.3  # g; a median reading that is smaller has no gravity in it
_AT_REST = (0.0, 0.0, GRAVITY)
_REST, _BLOCK = 1.0, 0.25  # s that a rest lasts, and over which its readings are averaged
_STEADY = (0.05, 0.3)  # m/s² by which those averages may differ: for an exact sensor, and for the noisiest
_LIKE_REST = 0.03  # the share by which the reading at rest may miss the size of gravity
_ASKEW = (2.0, 45.0)  # degrees from Z between which a tilted sensor cannot be told from a steady push
_RAMP_SAMPLES = 201  # of a pulse
_LAY = {"upright": (0, 1, 0), "inverted": (0, 0, -1)}

_GIVE_UP = "give up= as the deck's normal in the sensor's axes, such as up=(0, 0, 1)"
_BY_REST = 'up="rest" if the deck was level and still for a second'
_NO_UP = f"its readings have no gravity to show how the phone lay; {_GIVE_UP} if it lay on its back"
_NO_UNIT = (
    'its accelerations have no unit, and were read as m/s^2; if they are in g, give acceleration_unit="g"'
)


class Rival(NamedTuple):
    """Another way to read an accelerogram. It is pickled, so a new field needs a default."""

    doubt: str
    turn: Array  # the matrix that turns its forces
    gravity: float  # m/s² along Z that were added to the readings, and do not turn with them


class Accelerogram(Recorded):
    """What an accelerometer read on a deck, for a ride test. It can be pickled, and needs the extra `full`.

    Call it with a time, counted from its first sample, to get the specific force in the deck's axes. At rest
    that is 9.81 m/s² along Z. It is never integrated, so it gives no poses, and a Playback cannot play it.

    Args:
        times: the time of each sample (s), in order. Samples that share one are spread out.
        accelerations: three numbers for each time (m/s²).
        includes_gravity: whether the readings have gravity in them. None decides from their size.
        cutoff: filter out what is above this frequency (Hz), such as sensor noise.
        up: the deck's normal in the sensor's axes, or "rest" for the reading in the first second of rest.
            None is Z.

    Raises:
        ValueError: the times go back, there are fewer than two, or they are not as many as the readings. Or
            the readings' size does not show whether they include gravity. Or gravity is over 45° from Z, and
            there is no `up`.
    """

    _rivals: tuple[Rival, ...] = ()

    def __init__(
        self,
        times: Iterable[float],
        accelerations: Iterable[VectorLike],
        *,
        includes_gravity: bool | None = None,
        cutoff: float | None = None,
        up: VectorLike | str | None = None,
    ) -> None:
        rows = checks.items("accelerations", accelerations, most=MAX_LINES)
        readings = np.reshape([checks.vector("accelerations", row) for row in rows], (-1, 3))
        samples = Samples(recorded.checked_times(times, "accelerations", len(readings)), readings)
        self._fit(samples, Options(includes_gravity=includes_gravity, cutoff=cutoff, up=up), infer=False)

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
        start: float | None = None,
        end: float | None = None,
        up: VectorLike | str | None = None,
    ) -> Accelerogram:
        """Read a table with a time and accelerations, the Imu messages of a ROS bag, or a ULog file.

        The options settle what the file leaves open. Most files need none.

        Args:
            path: a file within the limits of `Trajectory.load`, or an app's folder or zip file.
            columns: names for the columns in order, in place of the header: "time_ms,-,ax_g,ay_g,az_g", or a
                list. "-" leaves a column out.
            time_unit: "s", "ms", "us", "ns", for a time whose name has no unit.
            acceleration_unit: "m/s^2", "g", "mg", "cm/s^2" or "ft/s^2", likewise. The default is m/s².
            includes_gravity: whether the readings have gravity in them. None decides from the kind of file,
                and their size.
            convention: the sensor's axes, as for `Trajectory.load`. It says what is up if gravity does not.
            decimal: "." or ",", for numbers such as 1,234.
            cutoff: Hz above which the readings are filtered out. `math.inf` says that none of them is noise.
            topic: of a bag in which several topics hold Imu messages.
            frame: the sensor's frame, for a topic that mixes several.
            sheet: of a workbook in which several sheets hold accelerations: a name, or an index from 0.
            rate: rows a second, for a file with no times, or in place of bad ones.
            start: leave out what comes before this many seconds from the file's first sample.
            end: leave out what comes after this many.
            up: the deck's normal in the sensor's axes, or "rest" for the reading in the first second of rest.
                None takes it from the file if that says how the sensor was mounted, and else from the rest.

        Raises:
            ValueError: the file is ambiguous or damaged. The message gives the line, or the option to add.
            OSError: the file cannot be opened.
        """
        given = Options(
            ACCELERATIONS, columns=columns, time_unit=time_unit, acceleration_unit=acceleration_unit,
            includes_gravity=includes_gravity, convention=convention, decimal=decimal, cutoff=cutoff,
            topic=topic, frame=frame, sheet=sheet, rate=rate, start=start, end=end, up=up,
        )  # fmt: skip
        return recorded.load(path, given, _accelerogram_of)

    @staticmethod
    def pulse(acceleration: VectorLike, *, hold: float = 1.0, ramp: float = 0.5) -> Accelerogram:
        """Return a steady push: the deck's acceleration rises smoothly from rest, holds, and falls again.

        Args:
            acceleration: the deck's, in its own axes and without gravity (m/s²). Braking is toward -X.
            hold: the seconds for which it is held.
            ramp: the seconds that the rise takes, and the fall.
        """
        push = checks.vector("acceleration", acceleration)
        hold, ramp = checks.non_negative("hold", hold), checks.positive("ramp", ramp)
        shares = np.linspace(0.0, 1.0, _RAMP_SAMPLES)
        times = np.unique([ramp * shares, ramp + hold + ramp * shares])
        rises = np.sin(0.5 * math.pi * np.minimum(1.0, np.minimum(times, times[-1] - times) / ramp)) ** 2
        made: Accelerogram = Accelerogram.__new__(Accelerogram)
        made._gaps, made._repeats, made._ignored = (), (), ()
        made._hold(times, np.outer(rises, push) + _AT_REST)
        return made

    def _fit(self, samples: Samples, given: Options, *, infer: bool) -> None:
        """Take these samples, and turn them so that Z is up. Without `infer`, it is unless `up` is given."""
        require("Accelerogram", "scipy")
        times, readings, is_measured = _filled(samples)
        part = self._take(samples, given, times)
        if not is_measured.all():  # each axis has rows of its own, which may share their times
            self._repeats = ()
        with_gravity = _includes_gravity(readings, samples, given.includes_gravity)
        if not with_gravity and samples.gravity and (gravity := samples.gravity()):
            stamps = gravity.times - samples.times[0]
            if max(stamps[0], times[-1] - stamps[-1]) > _REST:
                raise ValueError("its gravity was not recorded for as long as its accelerations")
            readings = readings + np.transpose([np.interp(times, stamps, axis) for axis in gravity.values.T])
            with_gravity = True
        if not (samples.has_unit or with_gravity):
            self._remarks += (_NO_UNIT,)
        self._hold(times, readings)
        if with_gravity:
            forces = readings @ self._levelling_with_gravity(samples, given, infer).T
        else:
            forces = readings @ self._levelling_without_gravity(samples, given).T + _AT_REST
        times, forces, own = times[part] - times[part][0], forces[part], is_measured[part]
        self._noise = noise_in_readings(times[own], forces[own], given.cutoff) if own.sum() > 1 else None
        if given.cutoff not in (None, math.inf):
            times, forces = smoothing.low_pass(times, forces, given.cutoff, smooth=False)
        self._hold(times, forces)

    def _doubts(self) -> list[str]:
        return [*super()._doubts(), *(rival.doubt for rival in self._rivals[:1])]

    def _hold(self, times: Array, forces: Array) -> None:
        self._times, self._forces = times, forces
        areas = 0.5 * (forces[1:] + forces[:-1]) * np.diff(times)[:, None]
        self._sums = np.vstack([np.zeros(3), np.cumsum(areas, axis=0)])

    def _levelling_with_gravity(self, samples: Samples, given: Options, infer: bool) -> Array:
        """Return the matrix that puts Z up. If that is a guess, note the other reading."""
        if given.up is not None:
            return _levelling(self._up_at_rest() if isinstance(given.up, str) else _given_up(samples, given))
        mean = self._sums[-1] / self.duration
        if (samples.mounted or not infer) and _angle(mean, _AT_REST) <= _ASKEW[1]:
            return np.eye(3)
        if not infer:
            raise ValueError(
                f"gravity is {_angle(mean, _AT_REST):.0f} degrees from Z; {_GIVE_UP}, or {_BY_REST}"
            )
        up = self._up_at_rest()
        flat = (0, 0, 1 if up[2] > 0 else -1)
        if _ASKEW[0] <= (angle := _angle(up, flat)) <= _ASKEW[1]:
            doubt = (
                f"its readings at rest are {angle:.0f} degrees from Z; if the sensor was tilted, give "
                f'up="rest", and if the deck was tilted or pushed, give up={flat}'
            )
            self._rivals = (Rival(doubt, _levelling(flat) @ _levelling(up).T, 0.0),)
        return _levelling(up)

    def _levelling_without_gravity(self, samples: Samples, given: Options) -> Array:
        """Return the matrix that puts Z up. If the sensor may have lain otherwise, note those readings."""
        if isinstance(given.up, str):
            raise ValueError(f'up="rest" needs gravity, and the readings have none; {_GIVE_UP}')
        if not given.given("up", "convention") and samples.may_be:
            self._rivals = tuple(Rival(_NO_UP, _levelling(_LAY[way]), GRAVITY) for way in samples.may_be)
        return np.eye(3) if given.up is None else _levelling(_given_up(samples, given))

    def _up_at_rest(self) -> Array:
        """Return the mean reading in the first second of rest, or else in the whole recording."""
        starts = np.unique(self._times[self._times <= self.duration - _REST] // _BLOCK) * _BLOCK
        blocks = np.array([self._means(starts + k, starts + k + _BLOCK) for k in np.arange(0, _REST, _BLOCK)])
        scatter = max(Scatter.of(self._times, axis).size for axis in self._forces.T)
        steady = np.clip(4.5 * scatter * math.sqrt(smoothing.usual_interval(self._times) / _BLOCK), *_STEADY)
        means = np.vstack([blocks.mean(axis=0), self._sums[-1] / self.duration])
        sizes = np.linalg.norm(means, axis=1) / GRAVITY
        fits = np.append(np.ptp(blocks, axis=0).max(axis=1) <= steady, True) & (
            np.abs(sizes - 1) <= _LIKE_REST
        )
        if not fits.any():
            raise ValueError(
                f"it is never at rest for a second, and its mean reading is {sizes[-1]:.2f} g, so it does "
                f"not show which way is up; {_GIVE_UP}"
            )
        return np.asarray(means[fits.argmax()])

    def __call__(self, t: float) -> Array:
        """Return the specific force at `t` seconds (m/s²). Outside the recording, it stays as at that end."""
        return self._forces_at(np.array(checks.number("t", t)))

    def _forces_at(self, times: Array) -> Array:
        before, since, change = self._line_at(times)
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
    return accelerogram._means(times - 0.5 * dt, times + 0.5 * dt)


def load_recording(path: str | os.PathLike[str], **options: Any) -> Trajectory | Accelerogram:
    """Load a file as whichever of the two it is. The options are those of either's `load`."""

    def make(samples: Samples, given: Options) -> Trajectory | Accelerogram:
        return (_accelerogram_of if samples.values.shape[1] == 3 else trajectory_of)(samples, given)

    return recorded.load(path, Options(**options), make)


def _accelerogram_of(samples: Samples, given: Options) -> Accelerogram:
    accelerogram = Accelerogram.__new__(Accelerogram)
    accelerogram._fit(samples, given, infer=True)
    return accelerogram


def rivals_of(motion: object) -> Iterator[tuple[str, Accelerogram]]:
    """Yield each other way to read an accelerogram whose up is a guess, after the doubt that it raises."""
    for doubt, turn, gravity in getattr(motion, "_rivals", ()):
        assert isinstance(motion, Accelerogram)
        rival, added = Accelerogram.__new__(Accelerogram), (0.0, 0.0, gravity)
        vars(rival).update(vars(motion), _rivals=())
        rival._hold(motion.times, (motion._forces - added) @ turn.T + added)
        yield doubt, rival


def _filled(samples: Samples) -> tuple[Array, Array, NDArray[np.bool_]]:
    """Return times that all differ, three numbers for each, and where the axis with the most was measured."""
    known = ~np.isnan(samples.values)
    if known.all():
        return recorded.own_times(samples.times, squeeze=True), samples.values, known[:, 0]
    stamps = samples.times - samples.times[0]
    axes = [stamps[has][0] + recorded.own_times(stamps[has], squeeze=True) for has in known.T]
    times = np.unique(np.round(np.concatenate(axes), 9))
    filled = [
        np.interp(times, own, axis[has])
        for own, axis, has in zip(axes, samples.values.T, known.T, strict=True)
    ]
    return times, np.transpose(filled), np.isin(times, np.round(max(axes, key=len), 9))


def _includes_gravity(readings: Array, samples: Samples, said: bool | None) -> bool:
    """Return whether readings have gravity in them. The caller's word counts first, then a file's no."""
    said = False if said is None and samples.says_gravity is False else said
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


def _given_up(samples: Samples, given: Options) -> Array:
    return np.asarray(converted(np.array([given.up], dtype=float), samples.convention, str)[0])


def _angle(one: VectorLike, other: VectorLike) -> float:
    """Return the angle between two vectors, in degrees."""
    return math.degrees(math.atan2(np.linalg.norm(np.cross(one, other)), np.dot(one, other)))


def _levelling(up: VectorLike) -> Array:
    """Return the least turn from `up` to Z as a matrix, after half a turn about X if it points down."""
    flip = CFrame.angles(math.pi if up[2] < 0.0 else 0.0, 0, 0)
    return (CFrame.from_rotation_between(flip.vector_to_world_space(up), pm.UP) * flip).to_matrix()[:3, :3]
