"""Samples, and how a file's times, axes and ways of writing a turn become the library's own."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bulletmovers.core.checks import Array
from bulletmovers.motion_files.columns import ACCELERATION, EULER, MATRIX, POSITION, QUATERNION, Column

POSES, ACCELERATIONS = "poses", "accelerations"
USE_ACCELEROGRAM = "read it with Accelerogram.load"
GRAVITY = 9.81  # m/s²
GAP = 5.0
"""An interval between samples that is this many times the usual one is a gap."""

_NORM = 0.02  # by which a quaternion's length, or a rotation matrix's, may miss 1

EPOCHS = (1e9, 4e9)  # s; Unix times from 2001 to 2096
_SERIAL_DATES = (36526, 73051)  # a spreadsheet's count of days, from 2000 to 2100
_SLOWEST = 60.0  # s between samples, beyond which a guessed time unit is not believed
_MILLISECONDS = (2.0, 200.0)  # steps that are 500 to 5 Hz in ms
_WILD = 1000.0  # times as long as all the samples should take, from which an interval is a wrong stamp
_OVERTAKEN = 0.5  # s by which a message may arrive out of turn


class Series(NamedTuple):
    times: Array
    values: Array


class Guess(NamedTuple):
    """A stretch of time (s) in which a recording's motion may be false."""

    start: float
    end: float
    reason: str
    may_be_worse: bool = False
    """Whether the true motion may be rougher. Otherwise only a failure there is in doubt."""

    def later(self, seconds: float) -> "Guess":
        return self._replace(start=self.start + seconds, end=self.end + seconds)

    def in_words(self) -> str:
        return f"{self.reason} from t = {self.start:.2f} s to {self.end:.2f} s"


class Samples(NamedTuple):
    """What a motion file holds, in the library's units and axes."""

    times: Array
    values: Array
    """For each time, a position and a quaternion. Or an acceleration, with NaN for an axis that lacks one."""
    ignored: Sequence[str] = ()  # the names of the columns that were not used
    remarks: Sequence[str] = ()
    guesses: Sequence[Guess] = ()
    convention: str | None = None  # of the axes that the file had
    says_gravity: bool | None = None  # whether the kind of file says that its accelerations include it
    has_unit: bool = True
    gravity: Callable[[], Series | None] | None = None  # reads what to add to them if they do not
    mounted: bool = False  # whether the file says that Z is the deck's normal
    may_be: Sequence[str] = ()  # how else a sensor that shows no gravity may lie: "upright" or "inverted"


class Convention(NamedTuple):
    axes: str  # the file's axes that become x, y and z, for the world and the body alike
    angles: tuple[int, int, int]  # the signs of roll, pitch and yaw, which are about those three
    heave: int = 1  # a further sign for the height alone


CONVENTIONS = {
    "ned": Convention("x -y -z", (1, -1, -1)),
    "ned_heave_up": Convention("x -y -z", (1, -1, -1), heave=-1),
    "nwu": Convention("x y z", (1, 1, 1)),
    "y_up": Convention("x -z y", (1, -1, 1)),
    "camera": Convention("z -x -y", (1, -1, -1)),
}


def converted(rows: Array, convention: str | None, place: Callable[[int], str]) -> Array:
    """Return rows of a pose's seven numbers, or of an acceleration's three, in the library's axes."""
    if rows.shape[1] == len(ACCELERATION):
        return vectors_of(dict(zip(ACCELERATION, rows.T, strict=True)), convention)
    return poses_of(dict(zip((*POSITION, *QUATERNION), rows.T, strict=True)), convention, place)


def vectors_of(values: Mapping[str, Array], convention: str | None, prefix: str = "a") -> Array:
    """Return rows of three numbers, from the columns whose roles are the prefix and an axis, or else 0."""
    axes, _, heave = CONVENTIONS[convention or "nwu"]
    vectors = np.zeros((len(next(iter(values.values()))), 3))
    for i, axis in enumerate(axes.split()):
        vectors[:, i] = (-1.0 if axis.startswith("-") else 1.0) * values.get(prefix + axis[-1], 0.0)
    vectors[:, 2] *= 1 if prefix == "q" else heave
    return vectors


def poses_of(values: Mapping[str, Array], convention: str | None, place: Callable[[int], str]) -> Array:
    """Return rows of a position and a quaternion, from columns in m and rad. `place` names a bad row.

    A quaternion keeps its length, so that it still shows how its parts were rounded.
    """
    signs = CONVENTIONS[convention or "nwu"].angles
    poses = np.zeros((len(next(iter(values.values()))), 7))
    if MATRIX[0] in values:
        values = {**values, **dict(zip(QUATERNION, _from_matrices(values, place).T, strict=True))}
    poses[:, :3] = vectors_of(values, convention, "")
    if "qw" in values:
        poses[:, 3:6], poses[:, 6] = vectors_of(values, convention, "q"), values["qw"]
        length = np.sqrt(np.einsum("ij,ij->i", poses[:, 3:], poses[:, 3:]))
        if (bad := np.flatnonzero(np.abs(length - 1) > _NORM)).size:
            raise ValueError(f"{place(bad[0])}: the quaternion has length {length[bad[0]]:.3g}, not 1")
    else:
        zeros = np.zeros(len(poses))
        halves = [0.5 * sign * values.get(role, zeros) for role, sign in zip(EULER, signs, strict=True)]
        (cr, cp, cy), (sr, sp, sy) = np.cos(halves), np.sin(halves)
        poses[:, 3], poses[:, 4] = sr * cp * cy - cr * sp * sy, cr * sp * cy + sr * cp * sy
        poses[:, 5], poses[:, 6] = cr * cp * sy - sr * sp * cy, cr * cp * cy + sr * sp * sy
    return poses


def short_way(turns: Array) -> None:
    """Give each quaternion the sign that puts it nearer the last. q and -q are one rotation."""
    flips = np.where(np.einsum("ij,ij->i", turns[1:], turns[:-1]) < 0, -1.0, 1.0)
    turns[1:] *= np.cumprod(flips)[:, None]


def resampled(parts: Sequence[Series], lead: int | None = None) -> tuple[Array, list[Array]]:
    """Return the times of one series, and the values of each at those times, from a cubic spline.

    Times are left out where another series has not begun, has ended or has a gap.

    Args:
        parts: series of positions, quaternions or poses, each in the order of time.
        lead: which one's times to use. None is the one with the shortest interval.
    """
    from scipy.interpolate import CubicSpline

    if len(parts) == 1:
        return parts[0].times, [parts[0].values]
    firsts = [np.unique(part.times, return_index=True)[1] for part in parts]
    parts = [Series(part.times[rows], part.values[rows]) for part, rows in zip(parts, firsts, strict=True)]
    usual = [np.median(np.diff(part.times)) for part in parts]
    times = parts[int(np.argmin(usual)) if lead is None else lead].times
    for (own, values), interval in zip(parts, usual, strict=True):
        times = times[(own[0] <= times) & (times <= own[-1])]
        around = own[own.searchsorted(times)] - own[own.searchsorted(times, "right") - 1]
        times = times[around <= GAP * interval]
        if values.shape[1] > 3:
            short_way(values[:, -4:])
    if len(times) < 2:
        raise ValueError("the parts of its motion were not recorded at the same time")
    return times, [CubicSpline(*part)(times) for part in parts]


def joined_poses(positions: Samples, attitudes: Samples) -> Samples:
    """Return one record's positions with another's attitudes, at the times of the first."""
    turns = Series(attitudes.times, attitudes.values[:, 3:])
    times, values = resampled([Series(positions.times, positions.values[:, :3]), turns], lead=0)
    return Samples(times, np.hstack(values), guesses=[*positions.guesses, *attitudes.guesses])


def gravity_for(turns: Array, in_world: Array | None = None) -> Array:
    """Return what a sensor at these attitudes reads at rest, or under accelerations in the world's axes."""
    from scipy.spatial.transform import Rotation

    forces = np.add(0.0 if in_world is None else in_world, (0.0, 0.0, GRAVITY))
    return np.asarray(Rotation.from_quat(turns).apply(forces, inverse=True))


def turn_with_the_bow(poses: Array) -> None:
    """Make x and y, which hold surge and sway, into places in the world."""
    x, y, z, w = poses[:, 3:].T
    flat = (poses[:, 0] + 1j * poses[:, 1]) * np.exp(
        1j * np.arctan2(2 * (w * z + x * y), w * w + x * x - y * y - z * z)
    )
    poses[:, 0], poses[:, 1] = flat.real, flat.imag


def _from_matrices(values: Mapping[str, Array], place: Callable[[int], str]) -> Array:
    from scipy.spatial.transform import Rotation

    matrices = np.column_stack([values[role] for role in MATRIX]).reshape(-1, 3, 3)
    error = np.abs(matrices @ matrices.swapaxes(1, 2) - np.eye(3)).max(axis=(1, 2))
    if (bad := np.flatnonzero((error > _NORM) | (np.linalg.det(matrices) <= 0))).size:
        raise ValueError(f"{place(bad[0])}: the matrix is not a rotation")
    return np.asarray(Rotation.from_matrix(matrices).as_quat())


def time_unit_of(column: Column, start: float, times: Array, from_sensor: bool) -> float:
    """Return the size (s) of the unit of times that name none, if only one is plausible.

    They begin at `start`, and are counted from it. An accelerometer samples at over 1 Hz.
    """
    step = float(np.median(np.diff(np.unique(times)))) if np.ptp(times) else 0.0
    for size in (1e-3, 1e-6, 1e-9):
        if EPOCHS[0] <= start * size < EPOCHS[1] and step * size <= _SLOWEST:
            return size
    if from_sensor and _MILLISECONDS[0] <= step <= _MILLISECONDS[1]:
        return 1e-3
    maybe_days = _SERIAL_DATES[0] <= start < _SERIAL_DATES[1] and 0 < step < 9e-4
    # A few rows may be typed in, and seconds apart. Many that are 1 apart may be a log at 1 kHz.
    maybe_ms = step >= (10 if len(times) < 10 else _MILLISECONDS[0] if len(times) < 1000 else 1)
    too_slow = step >= 1 if from_sensor else step > _SLOWEST if start >= EPOCHS[0] else maybe_ms
    if maybe_days or too_slow or abs(start) >= EPOCHS[1]:
        raise ValueError(
            f"the column {column.name!r} has no unit, and from {start:g} in steps of {step:g} "
            "it may not be seconds; give time_unit= as s, ms, us, ns or days"
        )
    return 1.0


def order_of(times: Array, place: Callable[[int], str], *, by_sender: bool) -> NDArray[np.intp] | slice:
    """Return the rows in the order of time. Only messages stamped `by_sender` may be a little out of it."""
    if by_sender and len(times) > 1 and not np.ptp(times):
        raise ValueError("every header has the same stamp; give rate= in Hz in place of the stamps")
    if len(distinct := np.unique(times)) > 9:
        pair = times[(leap := int(np.abs(np.diff(times)).argmax())) : leap + 2]
        size, wild = np.ptp(pair), np.abs(pair - np.median(distinct)).argmax()
        if size > max(_SLOWEST, _WILD * len(distinct) * np.median(np.diff(distinct))):
            raise ValueError(f"{place(leap + int(wild))}: its time is {size:g} s from the next; correct it")
    behind = np.maximum.accumulate(times) - times
    if (back := np.flatnonzero(behind > (_OVERTAKEN if by_sender else 0.0))).size:
        raise ValueError(
            f"{place(back[0])} goes back in time by {behind[back[0]]:g} s; sort the rows or split the file, "
            "or if the rows are in order and evenly spaced, give rate= in Hz"
        )
    return np.argsort(times, kind="stable") if behind.any() else slice(None)
