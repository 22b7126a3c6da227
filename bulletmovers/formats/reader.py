"""Reading a motion file into times and poses in the library's units and axes."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from bulletmovers.core.checks import LARGEST, Array
from bulletmovers.formats import exporters, times
from bulletmovers.formats.bags import is_bag, read_bag
from bulletmovers.formats.columns import MATRIX, Column, is_header, names_a_pose, recognise
from bulletmovers.formats.finding import Found, find_table
from bulletmovers.formats.header import find_header
from bulletmovers.formats.options import Options
from bulletmovers.formats.poses import poses_of, turn_with_the_bow
from bulletmovers.formats.roles import assign, scales

_QUOTED = 200  # characters of a header in a message


class Recording(NamedTuple):
    times: Array
    poses: Array  # (n, 7): a position and a quaternion
    ignored: list[str]  # the names of columns
    remarks: list[str]


def read(path: Path, given: Options) -> Recording:
    if is_bag(path):
        return _read_bag(path, given)
    if given.topic is not None:
        raise ValueError(
            "topic= is for a ROS bag: a .bag, .mcap or .db3 file, or a folder with a metadata.yaml"
        )
    return _read_table(path, given)


def _read_bag(path: Path, given: Options) -> Recording:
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
        return Recording(np.arange(len(poses)) / given.rate, poses, [], [])
    order = times.order_of(stamps, place, by_sender=True)
    return Recording(stamps[order], poses[order], [], [])


def _read_table(path: Path, given: Options) -> Recording:
    found = find_table(path, given.sheet, is_header if given.rate is None else names_a_pose, given.columns)
    names = given.columns or _own_names(found, given)
    by_role, sizes, remarks = _understand(found, names, given)
    table = found.table(names)
    del found  # and with it the text
    rows, values, start = table.values(by_role, given.decimal)

    if given.rate is None:
        seconds = times.in_seconds(values, by_role, sizes.get("time"), start)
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

    order = times.order_of(seconds, place, by_sender=any(column.is_stamp for column in by_role.values()))
    poses = _poses(values, by_role, sizes, given.convention, place)
    used = {column.position for column in by_role.values()}
    ignored = [name for i, name in enumerate(names) if i not in used and name.strip("-_ ")]
    return Recording(seconds[order], poses[order], list(dict.fromkeys(ignored)), remarks)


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


def _own_names(found: Found, given: Options) -> list[str]:
    """The names that the file gives its columns. If it gives none that serve, the error says what would."""
    if found.header is not None:
        return found.header.names
    line, width = found.unknown_header, found.body.width
    if line is None and (names := exporters.ros2_echo_names(found.first_row, found.body)):
        return names
    naming = (
        f"name its {width} columns in order by columns=, from time, x, y, z, qx, qy, qz, qw, roll, pitch and "
        "yaw, each with its unit after an underscore, and - for one to leave out"
    )
    if line is None:
        preset = exporters.preset_advice(found.first_row, found.body)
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
    found: Found, names: Sequence[str], given: Options
) -> tuple[dict[str, Column], dict[str, float | None], list[str]]:
    """The column and the size of the unit for each role, and remarks on what was assumed."""
    motive = exporters.motive_settings(found.above, found.body.delimiter)
    columns = [column for column in recognise(names) if given.rate is None or column.kind != "time"]
    remarks = []
    if motive and given.columns is None:
        if motive.get("rotation type", "quaternion") != "quaternion":
            raise ValueError(
                "its turns are Euler angles; export it from Motive with the Rotation Type Quaternion"
            )
        if given.convention is None:
            raise ValueError(exporters.MOTIVE_AXES)
        columns = exporters.with_length_unit(columns, motive["length units"])
    is_px4 = given.columns is None and exporters.is_px4(names)
    try:
        by_role = assign(columns, given.quaternion_order)
    except ValueError as error:
        raise ValueError(f"{error}; {exporters.PX4}" if is_px4 else error) from None
    if given.convention is None and (motive or is_px4):
        remarks.append(f"it was read with Z up, but {exporters.MOTIVE_AXES if motive else exporters.PX4}")
    _check_axes(list(by_role.values()), given.convention)
    sizes: dict[str, float | None] = {}
    for kind, unit in given.units.items():
        sizes |= scales(list(by_role.values()), kind, unit)
    return by_role, sizes, remarks


def _check_axes(used: Sequence[Column], convention: str | None) -> None:
    if convention is None and any(column.role in MATRIX for column in used):
        raise ValueError(exporters.KITTI_AXES)
    marine = [column.name for column in used if column.marine]
    if marine and convention not in ("ned", "ned_heave_up", "nwu"):
        raise ValueError(
            f"the signs of the marine column {marine[0]!r} differ from maker to maker; give "
            'convention="ned" (heave down, pitch bow up, heading clockwise), convention="ned_heave_up", or '
            'convention="nwu" (heave up, pitch bow down, heading anticlockwise)'
        )
