"""Reading the rows of a table, and saying on which line a bad one is."""

import csv
import io
import itertools
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from decimal import Decimal
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bulletmovers.core import checks
from bulletmovers.core.checks import LARGEST, Array
from bulletmovers.formats import cells
from bulletmovers.formats.columns import Column
from bulletmovers.formats.layout import COMMENT, FILLER, Line

_BATCH = 100_000  # rows
_SAMPLE = 10_000  # rows that show the decimal mark
_LATEST = 1e30  # a time's unit is not known yet, and nanoseconds run high
_A_DATE = "a time such as 2024-05-31 12:00:00.25"
_SPLIT_NUMBER = re.compile(r"(?:^|,)\s*-?(?:\d+,\d+(?:,|$)|\d{1,3},\d{3}\.)")  # as in 1,75 or 1,234.5
_LOST = 3  # a row with at least this many cells for the pose, and all empty, is a lost sample


class Values(NamedTuple):
    rows: NDArray[np.intp]  # for `Table.line_of`
    by_role: dict[str, Array]  # NaN throughout a lost sample. A time counts from the first.
    start: float | None  # the first time, if times are bare numbers


class Table:
    """The rows of a text from `first_line` on. Empty rows, comments and a repeated header are passed over."""

    def __init__(
        self, text: str, first_line: int, delimiter: str | None, width: int, header: Sequence[Line]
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
        """`mark` is the decimal mark, if the caller knows it."""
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
                offsets, start = cells.offsets(batch[time.position], mark, start)
                parts["time"].append(self._checked(offsets, batch.index, time, _LATEST, "a number"))
        if not sum(map(len, rows)):
            raise ValueError("it has a header but no rows")
        if time is not None and dated:
            texts = pd.concat(dates)
            parts["time"] = [self._checked(cells.dates(texts), texts.index, time, LARGEST, _A_DATE)]
        columns = {role: np.concatenate(parts.pop(role)) for role in by_role}
        return Values(np.concatenate(rows), columns, None if start is None else float(start))

    def _spelling(self, positions: list[int], time: Column | None, mark: str | None) -> tuple[str, bool]:
        """The decimal mark, and whether the times are dates, as the first rows show."""
        sample = next(self._batches(positions, positions, ".", _SAMPLE))
        dated = time is not None and cells.are_dates(sample[time.position])
        numeric = [sample[i] for i in positions if not (time and dated and i == time.position)]
        if (mark := mark or cells.decimal_mark(numeric, self._delimiter)) is None:
            raise ValueError(
                'a number such as 1,234 or 1.234 can be read two ways; give decimal="." or decimal=","'
            )
        return mark, dated

    def line_of(self, row: int) -> int:
        return next(self._rows_at([row]))[0]

    def _batches(
        self, positions: Collection[int], texts: Collection[int], mark: str, size: int
    ) -> Iterator[pd.DataFrame]:
        """Columns are labelled by position. Those in `texts` stay text, as do any that have a bad cell."""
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
        except pd.errors.ParserError as error:
            if (found := re.search(r"EOF inside string starting at row (\d+)", str(error))) is None:
                raise
            raise ValueError(
                f"line {self._first_line + int(found[1]) - 1} opens a quote that is never closed"
            ) from None

    def _numbers(self, batch: pd.DataFrame, by_role: Mapping[str, Column], mark: str) -> dict[str, Array]:
        """Of all columns but the time."""
        columns = {role: column for role, column in by_role.items() if column.kind != "time"}
        lost = batch[[column.position for column in columns.values()]].isna().all(axis=1).to_numpy()
        found = ~lost if len(columns) >= _LOST else np.full(len(batch), True)
        values = {
            role: cells.numbers(batch[column.position], mark)
            for role, column in by_role.items()
            if role != "time"
        }
        for role, column in values.items():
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
        """Stray cells at the end of a row do no harm, but cells that may have shifted do."""
        if self._delimiter is None and (short := batch.index[batch[self._width - 1].isna()]).size:
            line, row = next(self._rows_at(short))
            raise ValueError(f"line {line} has {len(row)} cells where {self._width} are expected")
        strays = batch[self._width].dropna()
        if self._delimiter != "," or strays.empty:
            return
        for line, row in self._rows_at(strays.index[np.isfinite(cells.numbers(strays, "."))]):
            if _SPLIT_NUMBER.search(",".join(row[: self._width + 1])):
                raise ValueError(
                    f"line {line} has {len(row)} cells where {self._width} are expected, so a comma may have "
                    "split a number; decimal commas need another delimiter"
                )

    def _rows_at(self, wanted: Collection[int]) -> Iterator[tuple[int, list[str]]]:
        """The line number and the cells of these rows, as written. A quoted cell can span several lines."""
        if not (rows := set(wanted)):
            return
        lines = itertools.islice(io.TextIOWrapper(io.BytesIO(self._data), "utf-8"), 1, None)
        reader = csv.reader(
            lines if self._delimiter else (" ".join(line.split()) for line in lines),
            delimiter=self._delimiter or " ",
            skipinitialspace=True,
        )
        for row in range(max(rows) + 1):
            line, found = self._first_line + reader.line_num, next(reader)
            if row in rows:
                yield line, found
