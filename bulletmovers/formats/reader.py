"""Reading a motion file into times and poses, or a file of points, in the library's units and axes.

It also knows what particular programs write, and what their files leave unsaid.
"""

import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from bulletmovers.core import checks
from bulletmovers.core.checks import LARGEST, Array
from bulletmovers.formats.bags import is_bag, read_bag
from bulletmovers.formats.columns import (
    MATRIX,
    POSITION,
    UNITS,
    Column,
    assign,
    is_header,
    names_a_pose,
    recognise,
    scales,
)
from bulletmovers.formats.layout import Line, RowLayout, find_header
from bulletmovers.formats.options import Options
from bulletmovers.formats.poses import are_rotations, in_seconds, order_of, poses_of, turn_with_the_bow
from bulletmovers.formats.sources import FoundTable, find_table

_QUOTED = 200  # characters of a header in a message

PX4 = 'PX4 logs need time_unit="us", quaternion_order="wxyz" and convention="ned"'
MOTIVE_AXES = (
    'the file does not say which axis is up; give convention="y_up", as Motive exports by default, '
    'or convention="nwu" if Z is up'
)
KITTI_AXES = (
    'the file does not say which axis is up; give convention="camera", as in KITTI\'s own files, '
    'or convention="nwu" if Z is up'
)
_POSE = ["x", "y", "z", "qx", "qy", "qz", "qw"]
# The frame names in a row, by its width: PoseStamped, the same with covariance, TransformStamped, Odometry.
_ECHO_FRAMES = {10: 1, 46: 1, 11: 2, 89: 2}


class PoseSamples(NamedTuple):
    times: Array
    poses: Array  # (n, 7): a position and a quaternion
    ignored: list[str]  # the names of columns
    remarks: list[str]


def read(path: Path, given: Options) -> PoseSamples:
    """Read a bag or a table. Raises ValueError, with the line or the option to give, if it cannot."""
    if is_bag(path):
        return _read_bag(path, given)
    if given.topic is not None:
        raise ValueError(
            "topic= is for a ROS bag: a .bag, .mcap or .db3 file, or a folder with a metadata.yaml"
        )
    return _read_table(path, given)


def _read_bag(path: Path, given: Options) -> PoseSamples:
    unfit = {f"{kind}_unit": unit for kind, unit in given.units.items()}
    unfit |= {name: getattr(given, name) for name in ("columns", "quaternion_order", "decimal", "sheet")}
    if named := [name for name, value in unfit.items() if value is not None]:
        raise ValueError(f"a ROS bag says all about its numbers, so leave out {named[0]}=")
    values = read_bag(path, given.topic)
    stamps = values.pop("time")

    def place(row: int) -> str:
        return f"message {row + 1}"

    if (bad := np.flatnonzero(~(np.abs(list(values.values())) <= LARGEST).all(axis=0))).size:
        raise ValueError(f"{place(bad[0])}: its pose is not finite")
    poses = poses_of(values, given.convention, place)
    if given.rate is not None:
        return PoseSamples(np.arange(len(poses)) / given.rate, poses, [], [])
    order = order_of(stamps, place, by_sender=True)
    return PoseSamples(stamps[order], poses[order], [], [])


def _read_table(path: Path, given: Options) -> PoseSamples:
    found = find_table(path, given.sheet, is_header if given.rate is None else names_a_pose, given.columns)
    names = given.columns or _own_names(found, given)
    by_role, sizes, remarks = _understand(found, names, given)
    table = found.table(names)
    del found  # and with it the text
    rows, values, start = table.values(by_role, given.decimal)

    if given.rate is None:
        seconds = in_seconds(values, by_role, sizes.get("time"), start)
    else:
        seconds = np.arange(len(rows)) / given.rate
    values = {role: value for role, value in values.items() if by_role[role].kind != "time"}
    if (lost := np.isnan(next(iter(values.values())))).any():
        remarks.append(
            f"rows with no pose left out: {lost.sum()}, the first on line {table.line_of(rows[lost][0])}"
        )
        rows, seconds = rows[~lost], seconds[~lost]
        values = {role: value[~lost] for role, value in values.items()}

    def place(row: int) -> str:
        return f"line {table.line_of(rows[row])}"

    order = order_of(seconds, place, by_sender=any(column.is_stamp for column in by_role.values()))
    poses = _poses(values, by_role, sizes, given.convention, place)
    used = {column.position for column in by_role.values()}
    ignored = [name for i, name in enumerate(names) if i not in used and name.strip("-_ ")]
    return PoseSamples(seconds[order], poses[order], list(dict.fromkeys(ignored)), remarks)


def _poses(
    values: dict[str, Array],
    by_role: dict[str, Column],
    sizes: dict[str, float | None],
    convention: str | None,
    place: Callable[[int], str],
) -> Array:
    for role, value in values.items():
        value *= sizes.get(role) or 1.0
    poses = poses_of(values, convention, place)
    if any(by_role[role].marine for role in ("x", "y") if role in by_role):
        turn_with_the_bow(poses)
    return poses


def _own_names(found: FoundTable, given: Options) -> list[str]:
    """Return the names that a file gives its columns. If none serve, the error says what would."""
    if found.header is not None:
        return found.header.names
    line, width = found.unknown_header, found.body.width
    if line is None and (names := ros2_echo_names(found.first_row, found.body)):
        return names
    naming = (
        f"name its {width} columns in order by columns=, from time, x, y, z, qx, qy, qz, qw, roll, pitch and "
        "yaw, each with its unit after an underscore, and - for one to leave out"
    )
    if line is None:
        preset = preset_advice(found.first_row, found.body)
        advice = f"{preset}; or else {naming}" if preset else naming
        raise ValueError(f"there is no header above the numbers on line {found.first_row.number}; {advice}")
    if (timeless := find_header(found.above, found.body, names_a_pose)) and timeless.lines[0] == line:
        raise ValueError(
            f"the header {_quoted(line.text)} names no time; if the file has no times, give rate= in Hz; "
            f"if it has, {naming}"
        )
    raise ValueError(f"the header {_quoted(line.text)} names no part of a pose; {naming}")


def _quoted(text: str) -> str:
    text = " ".join(text.split())
    return repr(text if len(text) <= _QUOTED else text[:_QUOTED] + "...")


def _understand(
    found: FoundTable, names: Sequence[str], given: Options
) -> tuple[dict[str, Column], dict[str, float | None], list[str]]:
    """Return the column and the size of the unit for each role, and remarks on what was assumed."""
    motive = motive_settings(found.above, found.body.delimiter)
    columns = [column for column in recognise(names) if given.rate is None or column.kind != "time"]
    remarks = []
    if motive and given.columns is None:
        if motive.get("rotation type", "quaternion") != "quaternion":
            raise ValueError(
                "its turns are Euler angles; export it from Motive with the Rotation Type Quaternion"
            )
        if given.convention is None:
            raise ValueError(MOTIVE_AXES)
        columns = with_length_unit(columns, motive["length units"])
    from_px4 = given.columns is None and is_px4(names)
    try:
        by_role = assign(columns, given.quaternion_order)
    except ValueError as error:
        raise ValueError(f"{error}; {PX4}" if from_px4 else error) from None
    if given.convention is None and (motive or from_px4):
        remarks.append(f"it was read with Z up, but {MOTIVE_AXES if motive else PX4}")
    _check_axes(list(by_role.values()), given.convention)
    sizes: dict[str, float | None] = {}
    for kind, unit in given.units.items():
        sizes |= scales(list(by_role.values()), kind, unit)
    return by_role, sizes, remarks


def _check_axes(used: Sequence[Column], convention: str | None) -> None:
    if convention is None and any(column.role in MATRIX for column in used):
        raise ValueError(KITTI_AXES)
    marine = [column.name for column in used if column.marine]
    if marine and convention not in ("ned", "ned_heave_up", "nwu"):
        raise ValueError(
            f"the signs of the marine column {marine[0]!r} differ from maker to maker; give "
            'convention="ned" (heave down, pitch bow up, heading clockwise), convention="ned_heave_up", or '
            'convention="nwu" (heave up, pitch bow down, heading anticlockwise)'
        )


def is_px4(names: Sequence[str]) -> bool:
    """Return whether `ulog2csv` wrote this header."""
    return {"timestamp", "q[0]"} <= {name.lower() for name in names}


def motive_settings(lines: Sequence[Line], delimiter: str | None) -> dict[str, str]:
    """Return the settings on the first line of a Motive export, in lower case. Other files have none."""
    for line in lines:
        row = [cell.lower() for cell in line.cells(delimiter)]
        if row[:1] == ["format version"] and "length units" in row:
            return dict(zip(row[::2], row[1::2], strict=False))
    return {}


def with_length_unit(columns: Sequence[Column], unit: str | None) -> list[Column]:
    return [
        column._replace(unit=column.unit or unit) if column.kind == "length" else column for column in columns
    ]


def ros2_echo_names(row: Line, body: RowLayout) -> list[str] | None:
    """Return names for the output of `ros2 topic echo --csv`, which has no header, if this row fits."""
    frames, cells = _ECHO_FRAMES.get(body.width, 0), row.cells(body.delimiter)
    figures = row.figures(body.delimiter)
    if (
        frames
        and all(map(str.isdigit, cells[:2]))
        and set(range(body.width)) - figures == set(range(2, 2 + frames))
    ):
        return ["header.stamp.sec", "header.stamp.nanosec", *["-"] * frames, *_POSE]
    return None


def preset_advice(row: Line, body: RowLayout) -> str | None:
    """Return advice that names the preset which fits a row of a file with no header, if one does."""
    cells = row.cells(body.delimiter)
    if not all(re.fullmatch(r"[-+]?\d+\.?\d*(e[-+]?\d+)?", cell, re.IGNORECASE) for cell in cells):
        return None
    numbers = np.array(cells, dtype=float)
    if len(cells) == 12 and are_rotations(numbers.reshape(1, 3, 4)[:, :, :3])[0]:
        return (
            'its rows are 3 x 4 matrices with no times, so give columns="kitti", rate= in Hz (10 for KITTI) '
            'and convention="camera" (or "nwu" if Z is up)'
        )
    if len(cells) >= 8 and abs(np.linalg.norm(numbers[4:8]) - 1) < 0.02:
        return (
            'give columns="tum" if a row is time, x, y, z, qx, qy, qz, qw, '
            'or columns="euroc" if qw comes first and the time is in ns'
        )
    return None


def read_points(
    path: Path, most: int, *, length_unit: str | None, decimal: str | None, sheet: str | None = None
) -> Array:
    """Return rows of x, y and z (m), from a table with such columns, or with two or three and no header."""
    unit = None if length_unit is None else checks.choice("length_unit", length_unit, list(UNITS["length"]))
    found = find_table(path, sheet, _is_header, None)
    names = _names(found)
    columns = [column for column in recognise(names) if column.role in POSITION]
    if len({column.role for column in columns}) < len(columns):
        raise ValueError(f"the header {checks.show(','.join(names))} names an axis twice")
    by_role = assign(columns, None)
    sizes = scales(columns, "length", unit)
    values = found.table(names).values(by_role, decimal)
    if len(values.rows) > most:
        raise ValueError(f"it has more than the limit of {most:,} points")
    zeros = np.zeros(len(values.rows))
    return np.column_stack([values.by_role.get(axis, zeros) * (sizes.get(axis) or 1.0) for axis in POSITION])


def _is_header(names: Sequence[str]) -> bool:
    return {"x", "y"} <= {column.role for column in recognise(names)}


def _names(found: FoundTable) -> list[str]:
    if found.header is not None:
        return found.header.names
    if (line := found.unknown_header) is not None and not line.is_comment:
        raise ValueError(f"the header {checks.show(line.text)} does not name both x and y")
    if not 2 <= found.body.width <= len(POSITION):
        raise ValueError(
            f"line {found.first_row.number} has {found.body.width} numbers; add a header with x, y and z"
        )
    return list(POSITION[: found.body.width])
