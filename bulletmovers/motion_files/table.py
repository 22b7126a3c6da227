"""Reading the rows of a table as numbers and times, and saying on which line a bad one is.

pandas reads the cells. One that it cannot read becomes NaN, and is then reported.
"""

import csv
import io
import itertools
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from decimal import Decimal
from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bulletmovers.core import checks
from bulletmovers.core.checks import Array
from bulletmovers.core.stored import LARGEST
from bulletmovers.motion_files.columns import Column
from bulletmovers.motion_files.layout import COMMENT, FILLER, TextLine

_BATCH = 100_000  # rows
_SAMPLE = 10_000  # rows that show the decimal mark
_LATEST = 1e30  # a time's unit is not known yet, and nanoseconds run high
_A_DATE = "a time such as 2024-05-31 12:00:00.25"
_SPLIT_NUMBER = re.compile(r"(?:^|,)\s*-?(?:\d+,\d+(?:,|$)|\d{1,3},\d{3}\.)")  # as in 1,75 or 1,234.5
_LOST = 3  # a row with at least this many cells for the pose, and all empty, is a lost sample

Cells: TypeAlias = "pd.Series[str]"

_MARKS = {".": ",", ",": "."}  # each decimal mark, and the one that then parts the thousands
_TYPOGRAPHY = str.maketrans({"\u2212": "-", "\u00a0": " ", "\u202f": " ", "\u2019": "'", "\x92": "'"})
_NUMBER = (
    r" *[-+]?(?:(?:\d+|[1-9]\d{{0,2}}(?:[{1} ']\d{{3}})+)(?:[{0}]\d*)?|[{0}]\d+)(?:[eE][-+]?\d{{1,4}})? *"
)
_DATE_AND_CLOCK = r"^(.*?)[T_/,\s-]*(\d\d?:\d\d:\d\d.*)$"
_CLOCK = r"\s*\d+:[0-5]\d:[0-5]\d([.,]\d+|:\d{3})?\s*"
_DAY = pd.Timedelta(days=1)
_MIDNIGHT = pd.Timedelta(hours=23)  # a clock with no date that goes back by more has passed midnight


class Values(NamedTuple):
    rows: NDArray[np.intp]  # for `Table.line_of`
    by_role: dict[str, Array]  # NaN for a lost sample or an empty acceleration. A time counts from the first.
    start: float | None  # the first time, if times are bare numbers


class Table:
    """The rows of a text from `first_line` on. Empty rows, comments and a repeated header are passed over."""

    def __init__(
        self, text: str, first_line: int, delimiter: str | None, width: int, header: Sequence[TextLine]
    ) -> None:
        self._first_line, self._delimiter, self._width = first_line, delimiter, width
        if "\r" in text:
            text = text.replace("\r\n", "\n").replace("\r", "\n")
        titles = re.match(rf"(?:.*\n){{{first_line - 1}}}", text)
        positions = (delimiter or " ").join(map(str, range(width + 1)))  # one more, for stray cells
        text = text.replace(titles[0] if titles else text, f"{positions}\n", 1)
        again = "".join(f"|{FILLER}*{re.escape(line.text.strip())}" for line in header)
        # Such lines are emptied and not removed, so that the others keep their numbers.
        no_row = rf"\n(?![-\d])(?:{FILLER}*{COMMENT}.*{again}|{FILLER}){FILLER}*(?=\n|$)"
        self._data = re.sub(no_row, "\n", text).encode(errors="replace")

    def values(self, by_role: Mapping[str, Column], mark: str | None) -> Values:
        """Return the columns by role. `mark` is the decimal mark, if the caller knows it."""
        positions, time = [column.position for column in by_role.values()], by_role.get("time")
        mark, dated = self._spelling(positions, time, mark)
        if time is None:  # rows are counted instead, and the first cell shows that a lost sample is one
            positions.append(0)
        parts: dict[str, list[Array]] = {role: [] for role in by_role}
        rows, dates = [], []
        start: Decimal | None = None
        for batch in self._batches(positions, [] if time is None else [time.position], mark, _BATCH):
            batch = batch.dropna(how="all", subset=positions)
            self._check_widths(batch)
            rows.append(batch.index.to_numpy())
            for role, values in self._numbers(batch, by_role, mark).items():
                parts[role].append(values)
            if time is not None and dated:
                dates.append(batch[time.position])
            elif time is not None:
                offsets, start = _as_offsets(batch[time.position], mark, start)
                parts["time"].append(self._checked(offsets, batch.index, time, _LATEST, "a number"))
        if not sum(map(len, rows)):
            raise ValueError("it has a header but no rows")
        if time is not None and dated:
            texts = pd.concat(dates)
            parts["time"] = [self._checked(_as_dates(texts), texts.index, time, LARGEST, _A_DATE)]
        columns = {role: np.concatenate(parts.pop(role)) for role in by_role}
        return Values(np.concatenate(rows), columns, None if start is None else float(start))

    def _spelling(self, positions: list[int], time: Column | None, mark: str | None) -> tuple[str, bool]:
        """Return the decimal mark, and whether the times are dates, as the first rows show."""
        sample = next(self._batches(positions, positions, ".", _SAMPLE))
        dated = time is not None and _are_dates(sample[time.position])
        numeric = [sample[i] for i in positions if not (time and dated and i == time.position)]
        if (mark := mark or _decimal_mark(numeric, self._delimiter)) is None:
            raise ValueError(
                'a number such as 1,234 or 1.234 can be read two ways; give decimal="." or decimal=","'
            )
        return mark, dated

    def words(self, position: int, rows: NDArray[np.intp]) -> list[str]:
        """Return the cells of one column in these rows. One that is a number counts as empty."""
        cells = pd.concat(batch[position] for batch in self._batches([position], [position], ".", _BATCH))
        return list(cells[rows].fillna("").str.strip().replace(r"^[-\d.,]+$", "", regex=True))

    def line_of(self, row: int) -> int:
        return next(self._rows_at([row]))[0]

    def _batches(
        self, positions: Collection[int], texts: Collection[int], mark: str, size: int
    ) -> Iterator[pd.DataFrame]:
        """Yield the rows in batches, with columns labelled by position.

        The columns in `texts` stay text, and so does any that has a bad cell.
        """
        try:
            for batch in pd.read_csv(
                io.BytesIO(self._data),
                sep=self._delimiter or r"\s+",
                usecols=sorted({*positions, self._width - 1, self._width}),
                index_col=False,
                dtype={str(position): object for position in (*texts, self._width)},
                decimal=mark,
                keep_default_na=False,
                na_values=[""],
                skip_blank_lines=False,
                skipinitialspace=self._delimiter != "\t",
                low_memory=False,
                chunksize=size,
            ):
                yield batch.rename(columns=int)
        except pd.errors.ParserError:  # the open quote makes one row of all the rest
            last = max(line for line, _ in self._rows())
            raise ValueError(f"line {last} opens a quote that is never closed") from None

    def _numbers(self, batch: pd.DataFrame, by_role: Mapping[str, Column], mark: str) -> dict[str, Array]:
        """Return a batch's checked numbers by role, for all columns but the time."""
        columns = {role: column for role, column in by_role.items() if column.kind != "time"}
        lost = batch[[column.position for column in columns.values()]].isna().all(axis=1).to_numpy()
        found = ~lost if len(columns) >= _LOST else np.full(len(batch), True)
        values = {
            role: _as_numbers(batch[column.position], mark)
            for role, column in sorted(by_role.items(), key=lambda item: item[1].kind != "time")
            if role != "time"
        }
        for role, column in values.items():
            if by_role[role].kind == "acceleration":  # each axis may have rows of its own
                found = batch[by_role[role].position].notna().to_numpy()
            self._checked(column[found], batch.index[found], by_role[role], LARGEST, "a number")
        return values

    def _checked(
        self, values: Array, rows: "pd.Index[int]", column: Column, most: float, wanted: str
    ) -> Array:
        if (bad := np.flatnonzero(~(np.abs(values) <= most))).size:
            line, row = next(self._rows_at([rows[bad[0]]]))
            cell = row[column.position].strip() if column.position < len(row) else ""
            found = f"has {checks.show(cell)}" if cell else "is empty"
            limit = "" if np.isnan(values[bad[0]]) else f" within ±{LARGEST:g}"
            raise ValueError(f"line {line}: column {column.name!r} {found} where {wanted}{limit} should be")
        return values

    def _check_widths(self, batch: pd.DataFrame) -> None:
        """Refuse rows whose cells may have shifted. Stray cells at the end of a row do no harm."""
        if self._delimiter is None and (short := batch.index[batch[self._width - 1].isna()]).size:
            line, row = next(self._rows_at(short))
            raise ValueError(f"line {line} has {len(row)} cells where {self._width} are expected")
        strays = batch[self._width].dropna()
        if self._delimiter != "," or strays.empty:
            return
        for line, row in self._rows_at(strays.index[np.isfinite(_as_numbers(strays, "."))]):
            if _SPLIT_NUMBER.search(",".join(row[: self._width + 1])):
                raise ValueError(
                    f"line {line} has {len(row)} cells where {self._width} are expected, so a comma may have "
                    "split a number; decimal commas need another delimiter"
                )

    def _rows_at(self, wanted: Collection[int]) -> Iterator[tuple[int, list[str]]]:
        rows = set(wanted)
        numbered = zip(range(max(rows, default=-1) + 1), self._rows(), strict=False)
        return (found for row, found in numbered if row in rows)

    def _rows(self) -> Iterator[tuple[int, list[str]]]:
        """Yield the line number and the cells of each row, as written. A quoted cell can span lines."""
        lines = itertools.islice(io.TextIOWrapper(io.BytesIO(self._data), "utf-8"), 1, None)
        texts = lines if self._delimiter else (" ".join(line.split()) for line in lines)
        reader, line = csv.reader(texts, delimiter=self._delimiter or " ", skipinitialspace=True), 0
        try:
            for cells in reader:
                yield self._first_line + line, cells
                line = reader.line_num
        except csv.Error:  # a cell that is too long
            yield self._first_line + line, []


def _as_numbers(cells: Cells, mark: str) -> Array:
    return np.array(cells if cells.dtype.kind in "iuf" else _plain(cells, mark), dtype=float)


def _plain(cells: Cells, mark: str) -> list[str]:
    """Return cells as Python spells numbers, and "nan" for those that are none."""
    text = "\0".join(map(str, cells.tolist())).translate(_TYPOGRAPHY | {9: " "})
    text = re.sub(rf"\0(?!{_NUMBER.format(mark, _MARKS[mark])}(?:\0|\Z))[^\0]*", "\0nan", "\0" + text)
    return text.translate(str.maketrans(mark, ".", _MARKS[mark] + " '")).split("\0")[1 : len(cells) + 1]


def _decimal_mark(columns: Sequence[Cells], delimiter: str | None) -> str | None:
    """Return the decimal mark that these cells use, or None if that cannot be told."""
    texts = [cells.str.cat() for cells in columns]
    if not any("," in text or (delimiter == ";" and "." in text) for text in texts):
        return "."
    fits = {mark: [np.isfinite(_as_numbers(cells.dropna(), mark)) for cells in columns] for mark in _MARKS}
    counts = {mark: sum(int(fit.sum()) for fit in fits[mark]) for mark in _MARKS}
    mark, other = sorted(_MARKS, key=lambda key: -counts[key])
    # In a column that never shows the decimal mark, 1.234 could be a thousand times either way.
    either = any(
        other in text and mark not in text and (one & two).all()
        for text, one, two in zip(texts, fits[mark], fits[other], strict=True)
    )
    return None if either or counts[mark] == counts[other] else mark


def _as_offsets(cells: Cells, mark: str, start: Decimal | None) -> tuple[Array, Decimal | None]:
    """Return numbers less `start`, or less the first of them, and also the value that was taken off.

    The difference is taken before rounding, because a float would lose the nanoseconds of a Unix time.
    """
    exact = list(map(Decimal, _plain(cells, mark)))
    start = next(iter(exact), None) if start is None else start
    return np.array([number - (start or 0) for number in exact], dtype=float), start


def _are_dates(cells: Cells) -> bool:
    return any(re.search(r"\d:\d\d", cell) for cell in cells.dropna().head(3))


def _as_dates(cells: Cells) -> Array:
    """Return the seconds from the first of these clock times, which may have a date and a zone."""
    if cells.str.fullmatch(_CLOCK).all():  # which may pass 24, or start again
        spans = pd.to_timedelta(
            cells.str.strip().str.replace(r",|:(?=\d{3})", ".", regex=True), errors="coerce"
        )
        spans += pd.to_timedelta((spans.diff() < -_MIDNIGHT).cumsum(), unit="D")
        return np.asarray((spans - spans.iloc[0]).to_numpy() / np.timedelta64(1, "s"))
    moments = pd.to_datetime(cells, format="ISO8601", utc=True, errors="coerce")
    if moments.isna().any():
        parts = cells.astype("string").str.strip().str.upper().str.extract(_DATE_AND_CLOCK)
        moments = _clock_times(parts[1]) + _days(parts[0])
    return (moments - moments.iloc[0]).to_numpy() / np.timedelta64(1, "s")


def _clock_times(clocks: Cells) -> "pd.Series[pd.Timestamp]":
    clocks = "1970-01-01 " + clocks.str.replace(",", ".").str.replace(r"\s*(UTC|GMT)$", "Z", regex=True)
    twelve_hours = clocks.str.contains("[AP]M").any()
    return pd.to_datetime(clocks, format="mixed" if twelve_hours else "ISO8601", utc=True, errors="coerce")


def _days(texts: Cells) -> "pd.Series[pd.Timedelta]":
    """Return the days from the first date. So 01/02 needs to be understood only if the date changes."""
    distinct = pd.Index(texts.dropna().unique())
    if len(distinct) < 2:
        return pd.Series(pd.Timedelta(0), texts.index)
    readings = [
        pd.to_datetime(distinct, format="mixed", dayfirst=first, errors="coerce") for first in (False, True)
    ]
    days, others = sorted((reading - reading[0] for reading in readings), key=lambda days: abs(days).max())
    year_first = bool(re.match(r"\d{4}", distinct[0]))
    if year_first:
        days = readings[0] - readings[0][0]
    elif not days.equals(others) and (abs(days[1:] - days[:-1]) > _DAY).any():
        raise ValueError(
            f"the dates {distinct[0]} and {distinct[1]} can be read with the day or the month first; "
            "write them as 2024-05-31"
        )
    return pd.to_timedelta(texts.map(pd.Series(days, distinct)))
