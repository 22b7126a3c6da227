"""Reading a motion file into times and poses in the library's units and axes."""

import itertools
from collections.abc import Iterable, Iterator
from decimal import Decimal
from pathlib import Path
from typing import NamedTuple

import numpy as np

from bulletmovers.core import checks
from bulletmovers.core.checks import Array
from bulletmovers.formats import cells, table
from bulletmovers.formats.columns import (
    EULER,
    POSITION,
    PRESETS,
    QUATERNION,
    UNITS,
    Column,
    assign,
    is_header,
    recognise,
    scales,
)

CONVENTIONS = {
    "ned": ("y", "z", "pitch", "yaw", "qy", "qz"),
    "ned_heave_up": ("y", "pitch", "yaw", "qy", "qz"),
    "nwu": (),
}
"""The columns whose sign each convention has the other way round."""

_BATCH = 10_000  # rows
_EPOCHS = (1e9, 4e9)  # s; Unix times from 2001 to 2096
_SERIAL_DATES = (36526, 73051)  # a spreadsheet's count of days, from 2000 to 2100
_SLOWEST = 60.0  # s between samples, beyond which a guessed time unit is not believed
_NORM = 0.02  # by which a quaternion's length may miss 1


class Options(NamedTuple):
    columns: list[str] | None
    units: dict[str, str | None]
    quaternion_order: str | None
    convention: str | None
    decimal: str | None


class Recording(NamedTuple):
    times: Array
    poses: Array  # (n, 7): a position and a quaternion
    ignored: list[str]


def options(
    columns: str | Iterable[str | None] | None,
    order: str | None,
    convention: str | None,
    decimal: str | None,
    **units: str | None,
) -> Options:
    names = None
    if columns is not None:
        listed = PRESETS.get(columns.lower(), columns).split(",") if isinstance(columns, str) else columns
        names = [
            checks.instance("a name in columns", "-" if name is None else name, str)
            for name in checks.items("columns", listed)
        ]
        if not is_header(names):
            raise ValueError(f"columns must name a time and a part of a pose, got {checks.show(columns)}")
        known = {column.position for column in recognise(names)}
        if unknown := [
            name for i, name in enumerate(names) if i not in known and name.strip() not in ("-", "_", "")
        ]:
            raise ValueError(
                f"columns has the unknown name {unknown[0]!r}; use '-' for a column to leave out"
            )
    return Options(
        names,
        {
            kind: None if unit is None else checks.choice(f"{kind}_unit", unit, list(UNITS[kind]))
            for kind, unit in units.items()
        },
        checks.choice("quaternion_order", order, (None, "xyzw", "wxyz")),
        checks.choice("convention", convention, (None, *CONVENTIONS)),
        checks.choice("decimal", decimal, (None, ".", ",")),
    )


def read(path: Path, given: Options) -> Recording:
    table.check_size(path)
    try:
        layout = table.find_layout(path, given.columns, is_header)
    except table.NoHeader as found:
        raise ValueError(_no_header(found)) from None
    by_role = assign(recognise(layout.names), given.quaternion_order)
    used = list(by_role.values())
    if given.convention is None and (marine := [column.name for column in used if column.marine]):
        raise ValueError(
            f"the signs of the marine column {marine[0]!r} differ from maker to maker; give "
            'convention="ned" (heave down, pitch bow up, heading clockwise), convention="ned_heave_up", or '
            'convention="nwu" (heave up, pitch bow down, heading anticlockwise)'
        )
    sizes = {
        role: size for kind, unit in given.units.items() for role, size in scales(used, kind, unit).items()
    }
    lines, values, start = values_of(table.rows(path, layout), by_role, given.decimal, layout.delimiter)

    times = values.pop("time")
    if start is not None:
        times *= sizes["time"] or _time_unit(by_role["time"], start, times)
    if (back := np.flatnonzero(np.diff(times) < 0)).size:
        step = times[back[0]] - times[back[0] + 1]
        raise ValueError(
            f"line {lines[back[0] + 1]} goes back in time by {step:g} s; sort the rows, or split the file"
        )
    for role, value in values.items():
        value *= (sizes.get(role) or 1.0) * (-1 if role in CONVENTIONS[given.convention or "nwu"] else 1)
    positions = {column.position for column in used}
    ignored = [name for i, name in enumerate(layout.names) if i not in positions and name.strip("-_ ")]
    return Recording(times, _poses(values, by_role, lines), ignored)


def _no_header(found: table.NoHeader) -> str:
    cause = f"there is no header above the numbers on line {found.line}"
    if found.before:
        cause = f"the header {checks.show(found.before)} names no time column, or no part of a pose"
    preset = ', or columns="tum"' if found.width == 8 else ""
    return f'{cause}; name the {found.width} columns in order, as in columns="time_s,x_mm,yaw_deg"{preset}'


def values_of(
    rows: Iterator[tuple[int, list[str]]], by_role: dict[str, Column], mark: str | None, delimiter: str | None
) -> tuple[np.ndarray, dict[str, Array], float | None]:
    """Line numbers, each role's values, and the first time if it is a bare number. Times count from that."""
    lines: list[np.ndarray] = []
    parts: dict[str, list[Array]] = {role: [] for role in by_role}
    start, stamped = Decimal(0), False
    while batch := list(itertools.islice(rows, _BATCH)):
        texts = {role: [row[column.position] for _, row in batch] for role, column in by_role.items()}
        if not lines:
            stamped = any(map(cells.is_stamp, texts.get("time", [])[:3]))
            numeric = [column for role, column in texts.items() if role != "time" or not stamped]
            mark = mark or cells.decimal_mark(numeric, delimiter)
        if mark is None:
            raise ValueError(
                'a number such as 1,234 or 1.234 can be read two ways; give decimal="." or decimal=","'
            )
        for role, column in texts.items():
            try:
                if role == "time":
                    instants = cells.instants(column, mark, stamped)
                    start = start if lines else instants[0]
                    parts[role].append(cells.since(instants, start))
                else:
                    parts[role].append(cells.numbers(column, mark))
            except cells.BadCell as error:
                row, wanted = error.args
                found = f"has {checks.show(column[row].strip())}" if column[row].strip() else "is empty"
                raise ValueError(
                    f"line {batch[row][0]}: column {by_role[role].name!r} {found} where {wanted} should be"
                ) from None
        lines.append(np.array([number for number, _ in batch]))
    values = {role: np.concatenate(parts.pop(role)) for role in by_role}
    return np.concatenate(lines), values, None if stamped else float(start)


def _time_unit(column: Column, start: float, times: Array) -> float:
    """Seconds, unless the times are too large for that, and are a Unix time in exactly one other unit."""
    step = float(np.median(np.diff(times))) if len(times) > 1 else 0.0
    maybe_days = _SERIAL_DATES[0] <= start < _SERIAL_DATES[1] and step < 9e-4
    if abs(start) < _EPOCHS[1] and step <= _SLOWEST and not maybe_days:
        return 1.0
    for size in (1e-3, 1e-6, 1e-9):
        if _EPOCHS[0] <= start * size < _EPOCHS[1] and step * size <= _SLOWEST:
            return size
    raise ValueError(
        f"the column {column.name!r} has no unit, and from {start:g} in steps of {step:g} "
        'it may not be seconds; give time_unit="s", or ms, us, ns or days'
    )


def _poses(values: dict[str, Array], by_role: dict[str, Column], lines: np.ndarray) -> Array:
    poses = np.zeros((len(lines), 7))
    for i, role in enumerate((*POSITION, *QUATERNION)):
        poses[:, i] = values.get(role, 0.0)
    if "qw" in values:
        length = np.linalg.norm(poses[:, 3:], axis=1)
        if (bad := np.flatnonzero(np.abs(length - 1) > _NORM)).size:
            raise ValueError(f"line {lines[bad[0]]}: the quaternion has length {length[bad[0]]:.3g}, not 1")
        poses[:, 3:] /= length[:, None]
    else:
        halves = [0.5 * values.get(role, np.zeros(len(lines))) for role in EULER]
        (cr, cp, cy), (sr, sp, sy) = np.cos(halves), np.sin(halves)
        poses[:, 3], poses[:, 4] = sr * cp * cy - cr * sp * sy, cr * sp * cy + sr * cp * sy
        poses[:, 5], poses[:, 6] = cr * cp * sy - sr * sp * cy, cr * cp * cy + sr * sp * sy
    if any(by_role[role].marine for role in ("x", "y") if role in by_role):  # surge and sway follow the bow
        x, y, z, w = poses[:, 3:].T
        flat = (poses[:, 0] + 1j * poses[:, 1]) * np.exp(1j * np.arctan2(w * z + x * y, 0.5 - y * y - z * z))
        poses[:, 0], poses[:, 1] = flat.real, flat.imag
    return poses
