"""From a file's times, axes and ways of writing a turn to the library's own."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bulletmovers.core.checks import Array
from bulletmovers.formats.columns import EULER, MATRIX, POSITION, QUATERNION, Column

_NORM = 0.02  # by which a quaternion's length, or a rotation matrix's, may miss 1

_EPOCHS = (1e9, 4e9)  # s; Unix times from 2001 to 2096
_SERIAL_DATES = (36526, 73051)  # a spreadsheet's count of days, from 2000 to 2100
_SLOWEST = 60.0  # s between samples, beyond which a guessed time unit is not believed
_OVERTAKEN = 0.5  # s by which a message may arrive out of turn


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


def poses_of(values: Mapping[str, Array], convention: str | None, place: Callable[[int], str]) -> Array:
    """Return rows of a position and a quaternion, from columns in m and rad. `place` names a bad row."""
    axes, signs, heave = CONVENTIONS[convention or "nwu"]
    poses = np.zeros((len(next(iter(values.values()))), 7))
    if MATRIX[0] in values:
        values = {**values, **dict(zip(QUATERNION, _from_matrices(values, place).T, strict=True))}
    for i, axis in enumerate(axes.split()):
        sign = -1.0 if axis.startswith("-") else 1.0
        poses[:, i], poses[:, 3 + i] = (
            sign * values.get(axis[-1], 0.0),
            sign * values.get("q" + axis[-1], 0.0),
        )
    poses[:, POSITION.index("z")] *= heave
    if "qw" in values:
        poses[:, 6] = values["qw"]
        length = np.sqrt(np.einsum("ij,ij->i", poses[:, 3:], poses[:, 3:]))
        if (bad := np.flatnonzero(np.abs(length - 1) > _NORM)).size:
            raise ValueError(f"{place(bad[0])}: the quaternion has length {length[bad[0]]:.3g}, not 1")
        poses[:, 3:] /= length[:, None]
    else:
        zeros = np.zeros(len(poses))
        halves = [0.5 * sign * values.get(role, zeros) for role, sign in zip(EULER, signs, strict=True)]
        (cr, cp, cy), (sr, sp, sy) = np.cos(halves), np.sin(halves)
        poses[:, 3], poses[:, 4] = sr * cp * cy - cr * sp * sy, cr * sp * cy + sr * cp * sy
        poses[:, 5], poses[:, 6] = cr * cp * sy - sr * sp * cy, cr * cp * cy + sr * sp * sy
    return poses


def turn_with_the_bow(poses: Array) -> None:
    """Make x and y, which hold surge and sway, into places in the world."""
    x, y, z, w = poses[:, 3:].T
    flat = (poses[:, 0] + 1j * poses[:, 1]) * np.exp(1j * np.arctan2(w * z + x * y, 0.5 - y * y - z * z))
    poses[:, 0], poses[:, 1] = flat.real, flat.imag


def are_rotations(matrices: Array) -> Array:
    error = np.abs(matrices @ matrices.swapaxes(1, 2) - np.eye(3)).max(axis=(1, 2))
    return np.asarray((error <= _NORM) & (np.linalg.det(matrices) > 0))


def _from_matrices(values: Mapping[str, Array], place: Callable[[int], str]) -> Array:
    from scipy.spatial.transform import Rotation

    matrices = np.column_stack([values[role] for role in MATRIX]).reshape(-1, 3, 3)
    if (bad := np.flatnonzero(np.logical_not(are_rotations(matrices)))).size:
        raise ValueError(f"{place(bad[0])}: the matrix is not a rotation")
    return np.asarray(Rotation.from_matrix(matrices).as_quat())


def in_seconds(
    values: Mapping[str, Array], by_role: Mapping[str, Column], size: float | None, start: float | None
) -> Array:
    """Return the times in seconds from the first.

    `size` is that of the time's unit, if it is known. `start` is the first time, or None for dates.
    """
    times = values["time"]
    if start is not None:
        times = times * (size or _unit(by_role["time"], start, times))
    return times + 1e-9 * values["nanosec"] if "nanosec" in values else times


def _unit(column: Column, start: float, times: Array) -> float:
    """Guess a time's unit: seconds, unless the times are too large and are a Unix time in another unit."""
    step = float(np.median(np.diff(times))) if len(times) > 1 else 0.0
    maybe_days = _SERIAL_DATES[0] <= start < _SERIAL_DATES[1] and 0 < step < 9e-4
    if abs(start) < _EPOCHS[1] and step <= _SLOWEST and not maybe_days:
        return 1.0
    if column.is_stamp and column.name.lower().startswith("field.") and step > _SLOWEST:
        return 1e-9  # as rostopic writes it, also for a simulation's clock that starts at 0
    for size in (1e-3, 1e-6, 1e-9):
        if _EPOCHS[0] <= start * size < _EPOCHS[1] and step * size <= _SLOWEST:
            return size
    raise ValueError(
        f"the column {column.name!r} has no unit, and from {start:g} in steps of {step:g} "
        "it may not be seconds; give time_unit= as s, ms, us, ns or days"
    )


def order_of(times: Array, place: Callable[[int], str], *, by_sender: bool) -> NDArray[np.intp] | slice:
    """Return the rows in the order of time. Only messages stamped `by_sender` may be a little out of it."""
    if by_sender and len(times) > 1 and not np.ptp(times):
        raise ValueError("every header has the same stamp; give rate= in Hz in place of the stamps")
    behind = np.maximum.accumulate(times) - times
    if (back := np.flatnonzero(behind > (_OVERTAKEN if by_sender else 0.0))).size:
        raise ValueError(
            f"{place(back[0])} goes back in time by {behind[back[0]]:g} s; sort the rows or split the file, "
            "or if the rows are in order and evenly spaced, give rate= in Hz"
        )
    return np.argsort(times, kind="stable") if behind.any() else slice(None)
