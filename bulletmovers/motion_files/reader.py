"""Reading a motion file into samples of poses or accelerations, or a file of points.

Bags and ULog files have modules of their own. This one decides what a table's columns hold, and says what to
give where the table leaves that open.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path, PurePath
from typing import NamedTuple, NoReturn, TypeAlias

import numpy as np
from numpy.typing import NDArray

from bulletmovers.core import checks
from bulletmovers.core.checks import Array
from bulletmovers.motion_files import columns as naming
from bulletmovers.motion_files import programs, samples
from bulletmovers.motion_files.bags import bag_paths, read_bag
from bulletmovers.motion_files.columns import ACCELERATION, POSITION, UNITS, Column, assign, recognise, scales
from bulletmovers.motion_files.frames import convention_of, one_pair
from bulletmovers.motion_files.layout import IsHeader, find_header
from bulletmovers.motion_files.options import Options
from bulletmovers.motion_files.px4 import read_ulog
from bulletmovers.motion_files.samples import ACCELERATIONS, GRAVITY, POSES, Samples, Series
from bulletmovers.motion_files.sources import FoundTable, Source, beside, find_table, read_text, source_in

_QUOTED = 200  # characters of a header in a message
_NEAR_GRAVITY = 0.06  # the share by which a phone at rest may misread it
_ABSURD = 10 * GRAVITY  # m/s² between samples, which no deck has
_ROUGH = 0.03  # m by which a recorded position is seldom off the line between its neighbours
_FRAMES = r"(.*header[\W_]*)?frame_id", r".*child_frame_id"  # the columns of a ROS export
_ByRole: TypeAlias = dict[str, Array]


def read(path: Path, given: Options) -> Samples:
    """Read any motion file. Raises ValueError, with the line or the option to give, if it cannot."""
    if paths := bag_paths(path):
        return read_bag(paths, given)
    if path.suffix.lower() in (".ulg", ".ulog"):
        return read_ulog(path, given)
    if given.topic is not None:
        raise ValueError("topic= is for a ROS bag: a .bag, .mcap or .db3 file, or a folder of them")
    return _TableReader(source_in(path, programs.IN_EXPORTS), given).read()


class _Rows(NamedTuple):
    times: Array  # in order
    values: _ByRole  # in SI units
    convention: str | None
    place: Callable[[int], str]  # names a row's line


class _TableReader:
    """One table. Making it finds its format and its columns, and `read` reads their cells."""

    def __init__(self, source: Source, given: Options, known: programs.Format | None = None) -> None:
        self._source, self._given, tests = source, given, _header_tests(given)
        text, metadata = read_text(source, given.sheet, tests), beside(source, programs.METADATA)
        about = read_text(metadata) if metadata else ""
        self._known = known = known or programs.format_of(PurePath(source.name).stem, text, about)
        if known.refusal and not given.given(*known.unless):
            raise ValueError(known.refusal)
        found = find_table(known.as_table(text), lambda names: tests[1](known.meanings(names)), given.names)
        self._header = found.header.names if found.header else known.header
        self._names = given.names or self._header or _refuse_header(found)
        self._table = found.table(self._names)
        as_named = given.names or (given.length_unit and _are_plain(recognise(self._names)))
        columns = self._columns(self._names if as_named else known.meanings(self._names))
        if given.acceleration_unit and not given.names and _are_plain(columns):
            columns = _as_accelerations(columns)
        self._is_sensor, self._remarks = _wants_accelerations(columns, given.wanted), list[str]()
        self._time = [column for column in columns if column.kind == "time"]
        self._poses, self._accelerations = _by_quantity(columns)
        self._start = 0.0  # its first time (s), from which the samples' times count

    def _columns(self, meanings: Sequence[str]) -> list[Column]:
        columns = [c for c in recognise(meanings) if self._given.rate is None or c.kind != "time"]
        return [column._replace(name=self._names[column.position].strip()) for column in columns]

    def read(self) -> Samples:
        order = self._given.quaternion_order or self._known.quaternion_order
        by_role = assign(self._time + (self._accelerations if self._is_sensor else self._poses), order)
        for i, name in enumerate(self._header if self._known.mend and not self._is_sensor else ()):
            if re.fullmatch(self._known.extras, name):
                by_role[name] = Column(i, name, name, None, False)
        used = {column.position for column in by_role.values()}
        ignored = dict.fromkeys(n for i, n in enumerate(self._names) if i not in used and n.strip("-_ "))
        found = self._read_accelerations(by_role) if self._is_sensor else self._read_poses(by_role)
        return found._replace(ignored=list(ignored), remarks=tuple(self._remarks))

    def _read_poses(self, by_role: dict[str, Column]) -> Samples:
        given, known, used = self._given, self._known, list(by_role.values())
        _check_axes(used, given.convention or known.convention)
        times, values, convention, place = self._rows(by_role)
        guesses = known.mend(times, values) if known.mend else []
        result = Samples(times, samples.poses_of(values, convention, place), guesses=guesses)
        if any(by_role[role].marine for role in ("x", "y") if role in by_role):
            samples.turn_with_the_bow(result.values)
        if _are_plain(used) and not (given.given("columns", "length_unit") or known.length_unit):
            _check_positions(times, result.values[:, :3], used)
        if self._accelerations and by_role.keys().isdisjoint(POSITION):
            self._remarks.append("it has no positions, so the deck only turns; an Accelerogram has more")
        return samples.joined_poses(result, attitudes) if (attitudes := self._sibling()) else result

    def _read_accelerations(self, by_role: dict[str, Column]) -> Samples:
        known, (times, values, convention, _) = self._known, self._rows(by_role)
        readings = known.sign * samples.vectors_of(values, convention)
        if missing := [role for role in ACCELERATION if role not in by_role]:
            self._remarks.append(f"it has no {' or '.join(missing)}, which counts as 0")
        if (empty := np.isnan(readings).any(axis=1)).any():
            self._remarks.append(f"rows that lack an axis, which is interpolated there: {empty.sum()}")
        first = by_role[min(values)]
        in_world = readings if "free" in first.name.lower() else None  # as a "free acceleration" is
        return Samples(
            times, readings, convention=convention, says_gravity=known.gravity, may_be=known.may_be,
            has_unit=bool(self._given.acceleration_unit or known.acceleration_unit or first.unit),
            gravity=lambda: self._gravity(in_world), mounted=known.mounted,
        )  # fmt: skip

    def _gravity(self, in_world: Array | None) -> Series | None:
        """Return what puts gravity back in the readings, from a gravity vector or else from attitudes."""
        names = [re.sub(r"(?i)^(?:(?!.*acc).*gravity\W*([xyz]))?.*", r"a\1", name) for name in self._header]
        if len(vector := self._columns(names)) == len(ACCELERATION):
            times, values, convention, _ = self._rows(assign(self._time + vector, None))
            ups = self._known.sign * samples.vectors_of(values, convention)
            return Series(times, GRAVITY * ups / np.linalg.norm(ups, axis=1, keepdims=True).clip(1e-9))
        if sibling := self._sibling():
            return Series(sibling.times, sibling.values)
        if all(column.role in (*POSITION, "yaw") for column in self._poses):
            return None
        try:
            rows = self._rows(assign(self._time + self._poses, self._known.quaternion_order))
        except ValueError as error:
            advice = "name the columns in order by columns=, with names such as roll_deg or qw"
            raise ValueError(f"to restore gravity, {str(error).split(';')[0]}; {advice}") from None
        forces = samples.gravity_for(samples.poses_of(*rows[1:])[:, 3:], in_world)
        return Series(rows.times, forces if in_world is None else forces - in_world)

    def _sibling(self) -> Samples | None:
        """Return the samples of the file that goes with this one, on this one's clock, if it is there."""
        name = self._source.name.replace(*self._known.sibling)
        if name == self._source.name or not (source := beside(self._source, name)):
            return None
        try:
            found = (other := _TableReader(source, replace(self._given, columns=None), self._known)).read()
        except ValueError as error:
            raise ValueError(f"{name} beside it: {error}") from None
        delay = other._start - self._start
        return found._replace(times=found.times + delay, guesses=[g.later(delay) for g in found.guesses])

    def _rows(self, by_role: dict[str, Column]) -> _Rows:
        """Read these columns. Lost samples are left out, and so are those of other frames than is meant."""
        given, known, sizes = self._given, self._known, dict[str, float | None]()
        for kind in UNITS:
            ours, usual = [c for c in by_role.values() if c.kind == kind], getattr(known, f"{kind}_unit")
            sizes |= scales(ours, kind, given.unit(kind) or (None if all(c.unit for c in ours) else usual))
        rows, values, start = self._table.values(by_role, given.decimal)
        times = np.arange(len(rows)) / (given.rate or 1.0)
        if given.rate is None:
            times = self._seconds(by_role["time"], values, sizes["time"], start)
        lost = np.logical_and.reduce([np.isnan(value) for value in values.values()])
        if empty := [role for role, value in values.items() if np.isnan(value).all()]:
            raise ValueError(f"the column {by_role[empty[0]].name!r} is empty")
        if lost.any():
            first, part = self._table.line_of(rows[lost][0]), "reading" if self._is_sensor else "pose"
            self._remarks.append(f"rows with no {part} left out: {lost.sum()}, the first on line {first}")
        keep, convention = self._in_one_frame(rows)
        kept = np.flatnonzero(keep & ~lost)

        def place(row: int) -> str:
            return f"line {self._table.line_of(rows[kept[row]])}"

        kept = kept[samples.order_of(times[kept], place, by_sender=any(c.is_stamp for c in by_role.values()))]
        values = {role: values.pop(role)[kept] * (sizes.get(role) or 1.0) for role in list(values)}
        return _Rows(times[kept], values, convention or known.convention, place)

    def _seconds(self, time: Column, values: _ByRole, size: float | None, start: float | None) -> Array:
        """Take the times out of `values`, and return them in seconds from the first."""
        times, nanoseconds = values.pop("time"), values.pop("nanosec", np.zeros(1))
        if self._known.hertz and not (size or self._given.names):
            times, size = np.unwrap(times, period=self._known.wrap), 1 / float(self._known.hertz)
        if start is None:  # they are dates
            return times
        if size is None:
            size = samples.time_unit_of(time, start, times, self._is_sensor)
            if size != 1.0 and start * size < samples.EPOCHS[0]:
                self._remarks.append(f"{time.name!r} has no unit, and was read as ms; see time_unit=")
        self._start = start * size + 1e-9 * nanoseconds[0]
        return np.asarray(times * size + 1e-9 * (nanoseconds - nanoseconds[0]))

    def _in_one_frame(self, rows: NDArray[np.intp]) -> tuple[NDArray[np.bool_], str | None]:
        """Return which rows are in the one pair of frames that is meant, and that pair's axes."""
        given, is_sensor, header = self._given, self._is_sensor, [name.lower() for name in self._header]
        places = [[i for i, name in enumerate(header) if re.fullmatch(frame, name)] for frame in _FRAMES]
        if not any(places):
            if unfit := given.given("frame", "reference"):
                raise ValueError(f"{unfit[0]}= is for a ROS bag, or a table that names its frames")
            return np.full(len(rows), True), given.convention
        names = [self._table.words(at[0], rows) if at else [""] * len(rows) for at in places]
        edges = list(zip(*(names[::-1] if is_sensor else names), strict=True))
        keep = one_pair(edges, given, "it")
        return keep, convention_of(edges[keep.argmax()], given, is_sensor=is_sensor)


def _check_positions(times: Array, points: Array, columns: Sequence[Column]) -> None:
    """Refuse a plain x, y and z whose numbers are like an accelerometer's."""
    if len(times) < 10:
        return
    size, step = np.median(np.linalg.norm(points, axis=1)), np.median(np.diff(times))
    bends = np.linalg.norm(np.diff(points, 2, axis=0), axis=1)
    usual, absurd = np.median(bends), max(_ROUGH, _ABSURD * step**2)
    # A metre is a common size for a position too, but a position does not scatter by a millimetre.
    scatter = np.median(np.linalg.norm(np.diff(points, 4, axis=0), axis=1)) / 8
    sizes = (GRAVITY, 1000.0, 1.0) if scatter > 1e-3 else (GRAVITY, 1000.0)
    is_steady = np.linalg.norm(np.median(points, axis=0)) > (1 - _NEAR_GRAVITY) * size
    like_gravity = is_steady and any(abs(size / g - 1) < _NEAR_GRAVITY for g in sizes)
    if like_gravity or usual > absurd or bends.max() > 10 * absurd:
        raise ValueError(
            "x, y and z jump about, or have the size of gravity; if they are accelerations, give "
            f'columns="{naming.spelled(_as_accelerations(columns))}" for an Accelerogram, and if they are '
            'positions, give length_unit="m" or another'
        )


def _header_tests(given: Options) -> list[IsHeader]:
    """Return tests for a header: first for one of the quantity that is preferred, and then for any."""
    test = naming.is_header if given.rate is None else naming.names_a_motion
    preferred = given.wanted == ACCELERATIONS
    return [lambda names: test(names) and bool(_by_quantity(recognise(names))[preferred]), test]


def _by_quantity(columns: Sequence[Column]) -> tuple[list[Column], list[Column]]:
    """Return the columns that hold parts of a pose, and those that hold accelerations."""
    poses = [column for column in columns if column.kind not in ("time", "acceleration")]
    return poses, [column for column in columns if column.kind == "acceleration"]


def _wants_accelerations(columns: Sequence[Column], wanted: str | None) -> bool:
    """Return which to read. Poses come first, unless they have no position and there is a whole force."""
    poses, accelerations = ({column.role for column in part} for part in _by_quantity(columns))
    if wanted == POSES and not poses:
        raise ValueError(f"it has accelerations, which are never integrated; {samples.USE_ACCELEROGRAM}")
    if wanted == ACCELERATIONS and not accelerations:
        advice = '; if x, y and z are some, give acceleration_unit="m/s^2" or "g"' * _are_plain(columns)
        raise ValueError(f"it has poses, for a Trajectory, and no accelerations{advice}")
    only_turns = poses.isdisjoint(POSITION) and accelerations == set(ACCELERATION)
    return wanted == ACCELERATIONS if wanted else only_turns or not poses


def _are_plain(columns: Sequence[Column]) -> bool:
    """Return whether the columns are a time and just "x", "y" and "z", which could be anything."""
    named = sorted((column.name.lower(), column.role) for column in columns if column.kind != "time")
    return named == [(axis, axis) for axis in POSITION]


def _as_accelerations(columns: Sequence[Column]) -> list[Column]:
    return [each._replace(role=f"a{each.role}") if each.role in POSITION else each for each in columns]


def _refuse_header(found: FoundTable) -> NoReturn:
    """Say why a file's own names for its columns do not serve, and what would."""
    line, row = found.unknown_header, found.first_row
    how = (
        f"name its {found.body.width} columns in order by columns=, from time, x, y, z, qx, qy, qz, qw, "
        "roll, pitch and yaw for poses, or ax, ay and az for an Accelerogram, each with its unit after an "
        "underscore, and - for one to leave out"
    )
    if line is None:
        raise ValueError(f"there is no header above the numbers on line {row.number}; {how}")
    problem = f"names no part of a pose, and no acceleration; {how}"
    timeless = find_header(found.above, found.body, naming.names_a_motion)
    if re.search(r"(?<![a-z])(?<!angular.)acc", line.text.lower()) and not timeless:
        problem = f"does not say which axis its acceleration is along, where az is up; {how}"
    elif find_header(found.above, found.body, _names_only_readings):
        problem = "names rates or other readings; a Trajectory needs poses, and an Accelerogram accelerations"
    elif timeless and timeless.lines[0] == line:
        problem = f"names no time; if the file has no times, give rate= in Hz; if it has, {how}"
    text = " ".join(line.text.split())
    raise ValueError(f"the header {text[:_QUOTED] + '...' * (len(text) > _QUOTED)!r} {problem}")


def _names_only_readings(names: Sequence[str]) -> bool:
    """Return whether at least half of the names are those of other readings, and none is of a motion."""
    return 2 * sum(map(naming.is_other_reading, names)) >= len(names) > 1 and not naming.names_a_motion(names)


def _check_axes(used: Sequence[Column], convention: str | None) -> None:
    if convention is None and any(column.role in naming.MATRIX for column in used):
        raise ValueError(programs.MATRIX_AXES)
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
    found = find_table(read_text(path, sheet, [_is_header]), _is_header, None)
    line, width = found.unknown_header, found.body.width
    if not found.header and line and not line.is_comment:
        raise ValueError(f"the header {checks.show(line.text)} does not name both x and y")
    if not found.header and not 2 <= width <= len(POSITION):
        raise ValueError(f"line {found.first_row.number} has {width} numbers; add a header with x, y and z")
    names = found.header.names if found.header else POSITION[:width]
    columns = [column for column in recognise(names) if column.role in POSITION]
    if len({column.role for column in columns}) < len(columns):
        raise ValueError(f"the header {checks.show(','.join(names))} names an axis twice")
    sizes, values = scales(columns, "length", unit), found.table(names).values(assign(columns, None), decimal)
    if len(values.rows) > most:
        raise ValueError(f"it has more than the limit of {most:,} points")
    zeros = np.zeros(len(values.rows))
    return np.column_stack([values.by_role.get(axis, zeros) * (sizes.get(axis) or 1.0) for axis in POSITION])


def _is_header(names: Sequence[str]) -> bool:
    return {"x", "y"} <= {column.role for column in recognise(names)}
