"""Opening a text file, or a sheet of a workbook, as a table with named columns."""

import datetime
import itertools
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import charset_normalizer
import filetype
import pandas as pd
from python_calamine import CalamineError

from bulletmovers.core import checks
from bulletmovers.formats import layout
from bulletmovers.formats.columns import recognise
from bulletmovers.formats.layout import (
    Header,
    IsHeader,
    Line,
    RowLayout,
    find_header,
    is_header_line,
    unknown_header,
)
from bulletmovers.formats.options import MAX_BYTES, MAX_LINES
from bulletmovers.formats.table import Table

_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
# Latin-1 stands in for Windows-1252, which has the same ° and µ, and which UTF-8 is easily mistaken for.
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "latin_1"]
_ANY_MESS = 10.0  # a table is mostly digits and punctuation, which the detector would reject as no language
_DAY_ZERO = datetime.date(1899, 12, 31)  # of a workbook, whose clock shows 1 January 1900 once it passes 24
_HEAD = 8192  # bytes that show what kind of file it is
_CONTROL = "[\0-\x08\x0e-\x19]"
_MARKUP = {
    "XML": (r"<[?!\w]", ">"),
    "JSON": (r'\{\s*"|\[\s*[-\d\[{"]', "]}"),
    "YAML": (r"(?:(?:---|[ -]*\w+:(?: .*)?)\r?\n){30}", ""),
}
"""How each kind of text begins, and the characters that end it."""
_NO_TABLE = "and no table; a motion is read from a table as text, a workbook, a ROS bag or a ULog file"
_TITLES = 200  # rows of a sheet that are searched for a header


def read_text(path: Path, sheet: str | int | None, tests: Sequence[IsHeader]) -> str:
    """Return a file as text.

    A sheet has tabs between its cells. Of several, it is the one whose header passes the earliest of `tests`.
    """
    _check_size(path)
    if path.suffix.lower() in _WORKBOOKS:
        return _sheet_text(path, sheet, tests)
    if sheet is not None:
        raise ValueError(f"sheet= is for a workbook, whose name ends in one of {', '.join(_WORKBOOKS)}")
    with path.open("rb") as file:
        head = file.read(_HEAD)
    if re.search(_CONTROL.encode(), head) and (kind := filetype.guess(head)):
        if filetype.archive_match(head) and re.search("zip|compress|x-xz|zstd|lz4|tar", kind.mime):
            raise ValueError(f"it is compressed or packed ({kind.extension}); unpack it first")
        raise ValueError(f"it is a binary file ({kind.extension}), {_NO_TABLE}, each with its usual suffix")
    text = str(charset_normalizer.from_path(path, cp_isolation=_ENCODINGS, threshold=_ANY_MESS).best())
    if len(re.findall(_CONTROL, text[:1000].rstrip("\0"))) > 3:
        raise ValueError(f"it is a binary file, not a text file, {_NO_TABLE}, each with its usual suffix")
    return text


def _check_not_markup(text: str, has_names: bool) -> None:
    """Refuse XML, JSON or YAML. A table whose columns have names may have a title that begins as those do."""
    for kind, (start, ends) in _MARKUP.items():
        closed = text[-100:].rstrip().endswith(tuple(ends))
        if re.match(rf"[\s\ufeff]*(?:{start})", text) and (closed or not has_names):
            raise ValueError(f"it is {kind}, {_NO_TABLE}")


def _check_size(path: Path) -> None:
    size = path.stat().st_size
    if size > MAX_BYTES:
        raise ValueError(f"it has {size:,} bytes, and the limit is {MAX_BYTES:,}")
    if size > MAX_LINES:
        with path.open("rb") as file:
            blocks = iter(lambda: file.read(1 << 22), b"")
            counts = itertools.accumulate(block.count(b"\n") or block.count(b"\r") for block in blocks)
            if any(count > MAX_LINES for count in counts):
                raise ValueError(f"it has more than the limit of {MAX_LINES:,} lines")


def _sheet_text(path: Path, sheet: str | int | None, tests: Sequence[IsHeader]) -> str:
    try:
        with pd.ExcelFile(path, engine="calamine") as book:
            return _as_text(book, _choose(book, sheet, tests))
    except CalamineError as error:
        raise ValueError(f"it cannot be opened as a workbook: {error}") from None


def _choose(book: pd.ExcelFile, sheet: str | int | None, tests: Sequence[IsHeader]) -> str:
    names = [str(name) for name in book.sheet_names]
    if sheet is None:
        starts = {name: _as_text(book, name, _TITLES) for name in names} if len(names) > 1 else {}
        filled = [name for name, text in starts.items() if text.strip()] or names[:1]
        lines = {name: layout.first_lines(starts.get(name, "")) for name in filled}
        passing = ([name for name in filled if find_header(lines[name], None, test)] for test in tests)
        found = next(filter(None, passing), filled)
        if len(found) > 1:
            raise ValueError(
                "it has several sheets; give " + " or ".join(f'sheet="{name}"' for name in found)
            )
        return found[0]
    if isinstance(sheet, int) and sheet < len(names):
        return names[sheet]
    for name in names:
        if name.casefold() == str(sheet).casefold():
            return name
    raise ValueError(f"it has no sheet {checks.show(sheet)}; its sheets are {', '.join(map(repr, names))}")


def _as_text(book: pd.ExcelFile, name: str, rows: int | None = None) -> str:
    cells = pd.read_excel(book, name, header=None, dtype=object, na_filter=False, nrows=rows)
    return cells.map(_plain).to_csv(sep="\t", header=False, index=False, lineterminator="\n")


def _plain(cell: object) -> object:
    """Return a cell as a text file would have it. A clock time with no date may pass 24 hours."""
    if isinstance(cell, datetime.time):
        return cell.isoformat()
    if isinstance(cell, datetime.date) and cell.year <= _DAY_ZERO.year + 1:
        moment = pd.Timestamp(cell)
        return f"{24 * (moment.date() - _DAY_ZERO).days + moment.hour}:{moment:%M:%S.%f}"
    return cell.total_seconds() if isinstance(cell, datetime.timedelta) else cell


class FoundTable(NamedTuple):
    """A text, and the parts of the table in it."""

    text: str
    lines: list[Line]  # its first ones
    body: RowLayout
    header: Header | None  # if it has one that is understood

    @property
    def above(self) -> list[Line]:
        return self.lines[: self.body.start]

    @property
    def first_row(self) -> Line:
        return self.lines[self.body.start]

    @property
    def unknown_header(self) -> Line | None:
        return unknown_header(self.above, self.body)

    def table(self, names: Sequence[str]) -> Table:
        """Return the table's rows. All that follows a header is a row, so a bad first row is reported."""
        own = self.header.lines if self.header else list(filter(None, [self.unknown_header]))
        first_line = (self.lines[self.lines.index(own[-1]) + 1] if self.header else self.first_row).number
        delimiter, width = self.body.delimiter, max(self.body.width, len(names))
        if delimiter is not None:  # the last columns may be empty in most rows
            width = max(
                width, len(own[0].cells(delimiter)) if own else self.first_row.text.count(delimiter) + 1
            )
        if len(names) == 1 and self.header and delimiter == ",":  # one column, with decimal commas
            delimiter, width = ";", 1
        return Table(self.text, first_line, delimiter, width, own)


def find_table(
    path: Path, sheet: str | int | None, tests: Sequence[IsHeader], names: Sequence[str] | None
) -> FoundTable:
    """Read a file, and find the table in it.

    Args:
        path: the file.
        sheet: which sheet of a workbook, if the caller says.
        tests: the last tells whether names are a header. Any before it say which sheet to prefer.
        names: names for the columns in place of a header, which say which cells should be numbers.
    """
    text, is_header = read_text(path, sheet, tests), tests[-1]
    lines = layout.first_lines(text)
    wanted = None if names is None else [column.position for column in recognise(names)]
    body = layout.find_body(lines, wanted, lambda line: is_header_line(line, is_header))
    header = find_header(lines if body is None else lines[: body.start], body, is_header)
    _check_not_markup(text, body is not None and (header is not None or names is not None))
    if body is not None:
        return FoundTable(text, lines, body, header)
    if header is None:
        raise ValueError("it has no rows of numbers")
    if header.lines[-1] == lines[-1]:
        raise ValueError("it has a header but no rows")
    row = lines[lines.index(header.lines[-1]) + 1]
    raise ValueError(f"line {row.number} should hold numbers, but is {checks.show(row.text)}")
