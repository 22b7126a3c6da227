"""Reading a motion file into samples of poses or accelerations, or a file of points.

Bags and ULog files have modules of their own. This one decides what a table's columns hold, and says what to
give where the table leaves that open.
"""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from bulletmovers.core import checks
from bulletmovers.core.checks import Array
from bulletmovers.formats import programs
from bulletmovers.formats.bags import bag_paths, read_bag
from bulletmovers.formats.columns import (
    ACCELERATION,
    MATRIX,
    POSITION,
    UNITS,
    Column,
    assign,
    is_header,
    is_other_reading,
    names_a_motion,
    recognise,
    scales,
    spelled,
)
from bulletmovers.formats.frames import one_pair
from bulletmovers.formats.layout import IsHeader, find_header
from bulletmovers.formats.options import Options
from bulletmovers.formats.samples import (
    ACCELERATIONS,
    GRAVITY,
    POSES,
    USE_ACCELEROGRAM,
    Samples,
    in_seconds,
    order_of,
    poses_of,
    turn_with_the_bow,
    vectors_of,
)
from bulletmovers.formats.sources import FoundTable, find_table
from bulletmovers.formats.table import Table
from bulletmovers.formats.ulog import read_ulog

_QUOTED = 200  # characters of a header in a message
_NEAR_GRAVITY = 0.06  # the share by which a phone at rest may misread it
_ABSURD = 10 * GRAVITY  # m/s² between most samples, which no deck has


def read(path: Path, given: Options) -> Samples:
    """Read any motion file. Raises ValueError, with the line or the option to give, if it cannot."""
    if paths := bag_paths(path):
        return read_bag(paths, given)
    if path.suffix.lower() in (".ulg", ".ulog"):
        return read_ulog(path, given)
    if given.topic is not None:
        raise ValueError(
            "topic= is for a ROS bag: a .bag, .mcap or .db3 file, or a folder with a metadata.yaml"
        )
    return _TableReader(path, given).read()


class _TableReader:
    """One table. Making it decides from the names which columns to read, and `read` reads their cells."""

    def __init__(self, path: Path, given: Options) -> None:
        self._given, self._file_name, self._remarks = given, path.stem, list[str]()
        found = find_table(path, given.sheet, _header_tests(given), given.names)
        self._names = names = given.names or _own_names(found, given)
        self._frames = programs.frame_columns(found.header.names if found.header else names)
        columns = [column for column in recognise(names) if given.rate is None or column.kind != "time"]
        columns = columns if given.names else self._told_from_readings(columns)
        self._quantity = _quantity_in(columns, given.wanted)
        poses, accelerations = _by_quantity(columns)
        self._unread = poses if self._quantity == ACCELERATIONS else accelerations
        columns = [column for column in columns if column not in self._unread]
        self._by_role = self._for_poses(found, columns) if self._quantity == POSES else assign(columns, None)
        self._sizes: dict[str, float | None] = {}
        for kind in UNITS:
            self._sizes |= scales(list(self._by_role.values()), kind, given.unit(kind))
        self._table: Table = found.table(names)

    def read(self) -> Samples:
        given, by_role = self._given, self._by_role
        rows, values, start = self._table.values(by_role, given.decimal)
        if given.rate is None:
            seconds = in_seconds(values, by_role, self._sizes.get("time"), start, self._remarks)
        else:
            seconds = np.arange(len(rows)) / given.rate
        values = {role: value for role, value in values.items() if by_role[role].kind != "time"}
        if not (keep := self._rows_to_keep(rows, values)).all():
            rows, seconds, values = (
                rows[keep],
                seconds[keep],
                {role: value[keep] for role, value in values.items()},
            )
        for role, value in values.items():
            value *= self._sizes.get(role) or 1.0

        def place(row: int) -> str:
            return f"line {self._table.line_of(rows[row])}"

        order = order_of(seconds, place, by_sender=any(column.is_stamp for column in by_role.values()))
        used = {column.position for column in by_role.values()}
        ignored = dict.fromkeys(
            name for i, name in enumerate(self._names) if i not in used and name.strip("-_ ")
        )
        if self._quantity == ACCELERATIONS:
            return self._accelerations(
                seconds[order], vectors_of(values, given.convention)[order], list(ignored)
            )
        poses = poses_of(values, given.convention, place)[order]
        if any(by_role[role].marine for role in ("x", "y") if role in by_role):
            turn_with_the_bow(poses)
        self._check_positions(seconds[order], poses[:, :3])
        return Samples(seconds[order], poses, list(ignored), self._remarks)

    def _told_from_readings(self, columns: list[Column]) -> list[Column]:
        """Return the columns, with a plain x, y and z as accelerations if the file or the caller says so."""
        given, from_app = self._given, programs.is_sensor_logger(self._names)
        if not _are_plain(columns) or (given.length_unit and not from_app):
            return columns
        sensor = programs.sensor_in(self._file_name)
        if sensor == "accelerometer" or (sensor is None and given.acceleration_unit):
            return _as_accelerations(columns)
        if sensor is not None:
            raise ValueError(
                f"its name says that x, y and z are {sensor} readings, which are neither poses nor "
                "accelerations; an Accelerogram needs the accelerometer's file"
            )
        if from_app:
            raise ValueError(
                "Sensor Logger writes this header for every sensor, and only the file's name tells which; "
                "if it was "
                "Accelerometer.csv, name it so again, or give "
                f'columns="{spelled(_as_accelerations(columns))}" to '
                "read it as an Accelerogram"
            )
        return columns

    def _for_poses(self, found: FoundTable, columns: list[Column]) -> dict[str, Column]:
        """Return the column for each part of a pose, and note what had to be assumed."""
        given, motive = self._given, programs.motive_settings(found.above, found.body.delimiter)
        if motive and given.columns is None:
            if motive.get("rotation type", "quaternion") != "quaternion":
                raise ValueError(
                    "its turns are Euler angles; export it from Motive with the Rotation Type Quaternion"
                )
            if given.convention is None:
                raise ValueError(programs.MOTIVE_AXES)
            columns = programs.with_length_unit(columns, motive["length units"])
        from_px4 = given.columns is None and programs.is_px4(self._names)
        try:
            by_role = assign(columns, given.quaternion_order)
        except ValueError as error:
            raise ValueError(f"{error}; {programs.PX4}" if from_px4 else error) from None
        if given.convention is None and (motive or from_px4):
            self._remarks.append(
                f"it was read with Z up, but {programs.MOTIVE_AXES if motive else programs.PX4}"
            )
        if self._unread and by_role.keys().isdisjoint(POSITION):
            self._remarks.append(
                "it has no positions, so the deck only turns; an Accelerogram has its accelerations"
            )
        _check_axes(list(by_role.values()), given.convention)
        return by_role

    def _rows_to_keep(self, rows: NDArray[np.intp], values: dict[str, Array]) -> NDArray[np.bool_]:
        """Return which rows have a sample, and are in the one pair of frames that is meant."""
        given, lost = self._given, np.logical_and.reduce([np.isnan(value) for value in values.values()])
        for role, value in values.items():
            if np.isnan(value).all():
                raise ValueError(f"the column {self._by_role[role].name!r} is empty")
        if lost.any():
            first, missing = (
                self._table.line_of(rows[lost][0]),
                "pose" if self._quantity == POSES else "reading",
            )
            self._remarks.append(f"rows with no {missing} left out: {lost.sum()}, the first on line {first}")
        if self._frames == [None, None]:
            if unfit := given.given("frame", "reference"):
                raise ValueError(f"{unfit[0]}= is for a ROS bag, or a table that names its frames")
            return np.asarray(~lost)
        names = [[""] * len(rows) if at is None else self._table.words(at, rows) for at in self._frames]
        edges = list(zip(*(names if self._quantity == POSES else names[::-1]), strict=True))
        keep, remarks = one_pair(edges, given, "it")
        self._remarks += remarks if self._quantity == POSES else []
        return np.asarray(keep & ~lost)

    def _accelerations(self, times: Array, readings: Array, ignored: list[str]) -> Samples:
        if missing := [role for role in ACCELERATION if role not in self._by_role]:
            self._remarks.append(f"it has no {' or '.join(missing)}, which counts as 0")
        if (empty := np.isnan(readings).any(axis=1)).any():
            self._remarks.append(f"rows that lack an axis, which is interpolated there: {empty.sum()}")
        return Samples(
            times,
            readings,
            ignored,
            self._remarks,
            says_gravity=programs.says_gravity(self._names, self._file_name),
            has_unit=all(size for role, size in self._sizes.items() if role in ACCELERATION),
            has_turns=any(column.role not in POSITION for column in self._unread),
        )

    def _check_positions(self, times: Array, points: Array) -> None:
        """Refuse or remark on a plain x, y and z whose numbers are like an accelerometer's."""
        columns = list(self._by_role.values())
        if not _are_plain(columns) or self._given.given("columns", "length_unit") or len(times) < 3:
            return
        size, step = np.median(np.linalg.norm(points, axis=1)), np.median(np.diff(times))
        jumpy = np.median(np.linalg.norm(np.diff(points, 2, axis=0), axis=1)) > _ABSURD * step**2
        like_gravity = abs(size / GRAVITY - 1) < _NEAR_GRAVITY
        names = spelled(_as_accelerations(columns))
        advice = f'if they are accelerations, give columns="{names}" for an Accelerogram'
        if jumpy and like_gravity and self._given.cutoff is None:
            raise ValueError(
                f"x, y and z jitter about a size of {size:.1f}, as gravity does; {advice}, and if they are "
                'positions, give length_unit="m"'
            )
        if jumpy or like_gravity:
            self._remarks.append(f"x, y and z were read as positions; {advice}")


def _header_tests(given: Options) -> list[IsHeader]:
    """Return tests for a header: first for one of the quantity that is preferred, and then for any."""
    test, preferred = is_header if given.rate is None else names_a_motion, given.wanted == ACCELERATIONS
    return [lambda names: test(names) and bool(_by_quantity(recognise(names))[preferred]), test]


def _by_quantity(columns: Sequence[Column]) -> tuple[list[Column], list[Column]]:
    """Return the columns that hold parts of a pose, and those that hold accelerations."""
    poses = [column for column in columns if column.kind not in ("time", "acceleration")]
    return poses, [column for column in columns if column.kind == "acceleration"]


def _quantity_in(columns: Sequence[Column], wanted: str | None) -> str:
    """Return which to read.

    Poses come first, unless they have no position and all three accelerations are there.
    """
    poses, accelerations = ({column.role for column in part} for part in _by_quantity(columns))
    if wanted == POSES and not poses:
        raise ValueError(f"it has accelerations, which are never integrated into poses; {USE_ACCELEROGRAM}")
    if wanted == ACCELERATIONS and not accelerations:
        advice = (
            '; if x, y and z are some, give acceleration_unit="m/s^2" or "g"' if _are_plain(columns) else ""
        )
        raise ValueError(f"it has poses, for a Trajectory, and no accelerations{advice}")
    only_turns = poses.isdisjoint(POSITION) and accelerations == set(ACCELERATION)
    return wanted or (POSES if poses and not only_turns else ACCELERATIONS)


def _are_plain(columns: Sequence[Column]) -> bool:
    """Return whether the columns are a time and just "x", "y" and "z", which could be anything."""
    return sorted(column.name.lower() for column in columns if column.kind != "time") == list(POSITION)


def _as_accelerations(columns: Sequence[Column]) -> list[Column]:
    return [each._replace(role=f"a{each.role}") if each.role in POSITION else each for each in columns]


def _own_names(found: FoundTable, given: Options) -> list[str]:
    """Return the names that a file gives its columns. If none serve, the error says what would."""
    if found.header is not None:
        return found.header.names
    line, width = found.unknown_header, found.body.width
    if line is None and (names := programs.ros2_echo_names(found.first_row, found.body)):
        return names
    naming = (
        f"name its {width} columns in order by columns=, from time, x, y, z, qx, qy, qz, qw, roll, pitch and "
        "yaw for poses, or ax, ay and az for an Accelerogram, each with its unit after an underscore, and - "
        "for one to leave out"
    )
    if line is None:
        preset = programs.preset_advice(found.first_row, found.body)
        advice = f"{preset}; or else {naming}" if preset else naming
        raise ValueError(f"there is no header above the numbers on line {found.first_row.number}; {advice}")
    if readings := find_header(found.above, found.body, _names_only_readings):
        raise ValueError(
            f"the header {_quoted(','.join(readings.names))} names rates or other readings; a Trajectory "
            "needs poses, and an Accelerogram needs accelerations"
        )
    if (timeless := find_header(found.above, found.body, names_a_motion)) and timeless.lines[0] == line:
        raise ValueError(
            f"the header {_quoted(line.text)} names no time; if the file has no times, give rate= in Hz; "
            f"if it has, {naming}"
        )
    raise ValueError(
        f"the header {_quoted(line.text)} names no part of a pose, and no acceleration; {naming}"
    )


def _names_only_readings(names: Sequence[str]) -> bool:
    """Return whether at least half of the names are those of other readings, and none is of a motion."""
    return 2 * sum(map(is_other_reading, names)) >= len(names) > 1 and not names_a_motion(names)


def _quoted(text: str) -> str:
    text = " ".join(text.split())
    return repr(text if len(text) <= _QUOTED else text[:_QUOTED] + "...")


def _check_axes(used: Sequence[Column], convention: str | None) -> None:
    if convention is None and any(column.role in MATRIX for column in used):
        raise ValueError(programs.KITTI_AXES)
    marine = [column.name for column in used if column.marine]
    if marine and convention not in ("ned", "ned_heave_up", "nwu"):
        raise ValueError(
            f"the signs of the marine column {marine[0]!r} differ from maker to maker; give "
            'convention="ned" (heave down, pitch bow up, heading clockwise), convention="ned_heave_up", or '
            'convention="nwu" (heave up, pitch bow down, heading anticlockwise)'
        )


def read_points(
    path: Path, most: int, *, length_unit: str | None, decimal: str | None, sheet: str | None = None
) -> Array:
    """Return rows of x, y and z (m), from a table with such columns, or with two or three and no header."""
    unit = None if length_unit is None else checks.choice("length_unit", length_unit, list(UNITS["length"]))
    found = find_table(path, sheet, [_is_header], None)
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
