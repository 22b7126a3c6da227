"""Opening a text file, a file in an app's export, or a sheet of a workbook, as a table with named columns."""

import datetime
import io
import zipfile
import zlib
from collections.abc import Sequence
from pathlib import Path, PurePath
from typing import NamedTuple, TypeAlias

import charset_normalizer
import pandas as pd
from python_calamine import CalamineError

from bulletmovers.core import checks
from bulletmovers.motion_files import layout
from bulletmovers.motion_files.columns import recognise
from bulletmovers.motion_files.layout import (
    Header,
    IsHeader,
    RowLayout,
    TextLine,
    find_header,
    unknown_header,
)
from bulletmovers.motion_files.options import MAX_LINES, check_size
from bulletmovers.motion_files.table import Table

Source: TypeAlias = Path | zipfile.Path

_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
# Latin-1 stands in for Windows-1252, which has the same ° and µ, and which UTF-8 is easily mistaken for.
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "latin_1"]
_ANY_MESS = 10.0  # a table is mostly digits and punctuation, which the detector would reject as no language
_DAY_ZERO = datetime.date(1899, 12, 31)  # of a workbook, whose clock shows 1 January 1900 once it passes 24
_NO_TABLES = (".json", ".jsonl", ".xml", ".yaml", ".yml", ".mat", ".gz", ".bz2", ".xz", ".7z", ".tar", ".zst")
_WHAT_IS_READ = "a motion is read from an unpacked table as text, a workbook, a ROS bag or a ULog file"
_TITLES = 200  # rows of a sheet that are searched for a header


def source_in(path: Path, names: Sequence[str]) -> Source:
    """Return a file, or for a folder or a zip file the first of these names in it that is not empty."""
    files: list[tuple[Source, int]]
    if path.is_dir():
        files = [(file, file.stat().st_size) for file in path.iterdir()]
    elif path.suffix.lower() == ".zip":
        try:
            archive = zipfile.ZipFile(path)
        except zipfile.BadZipFile as error:
            raise ValueError(f"it cannot be opened as a zip file: {error}") from None
        check_size(sum(each.file_size for each in archive.infolist() if each.filename.endswith(".csv")))
        files = [(zipfile.Path(archive, each.filename), each.file_size) for each in archive.infolist()]
    else:
        return path
    for name in names:
        if len(found := [file for file, size in files if file.name == name and size]) == 1:
            return found[0]
    raise ValueError(f"it is no ROS bag, and has not just one of {', '.join(names)}; give one file, unpacked")


def beside(source: Source, name: str) -> Source | None:
    """Return the file of this name in the same folder, if there is one."""
    other: Source = source.parent.joinpath(name)  # type: ignore[attr-defined]  # zipfile's stubs lose it
    return other if other.is_file() else None


def read_text(source: Source, sheet: str | int | None = None, tests: Sequence[IsHeader] = ()) -> str:
    """Return a file as text.

    A sheet has tabs between its cells. Of several, it is the one whose header passes the earliest of `tests`.
    """
    if (suffix := PurePath(source.name).suffix.lower()) in _NO_TABLES:
        raise ValueError(f"it is a {suffix} file; {_WHAT_IS_READ}")
    if sheet is not None and suffix not in _WORKBOOKS:
        raise ValueError(f"sheet= is for a workbook, whose name ends in one of {', '.join(_WORKBOOKS)}")
    check_size(source.stat().st_size if isinstance(source, Path) else 0)
    try:
        data = source.read_bytes()
        if suffix in _WORKBOOKS:
            with pd.ExcelFile(io.BytesIO(data), engine="calamine") as book:
                return _as_text(book, _choose(book, sheet, tests))
    except (CalamineError, zipfile.BadZipFile, zlib.error, RuntimeError) as error:
        kind = "workbook" if suffix in _WORKBOOKS else "zip file"
        raise ValueError(f"it cannot be opened as a {kind}: {error}") from None
    if (data.count(b"\n") or data.count(b"\r")) > MAX_LINES:
        raise ValueError(f"it has more than the limit of {MAX_LINES:,} lines")
    return str(charset_normalizer.from_bytes(data, cp_isolation=_ENCODINGS, threshold=_ANY_MESS).best())


def _choose(book: pd.ExcelFile, sheet: str | int | None, tests: Sequence[IsHeader]) -> str:
    names = [str(name) for name in book.sheet_names]
    if sheet is None:
        starts = {name: _as_text(book, name, _TITLES) for name in names} if len(names) > 1 else {}
        filled = [name for name, text in starts.items() if text.strip()] or names[:1]
        lines = {name: layout.first_lines(starts.get(name, "")) for name in filled}
        passing = ([name for name in filled if find_header(lines[name], None, test)] for test in tests)
        found = next(filter(None, passing), filled)
        if len(found) > 1:
            raise ValueError("it has several sheets; give " + " or ".join(f'sheet="{n}"' for n in found))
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
    lines: list[TextLine]  # its first ones
    body: RowLayout
    header: Header | None  # if it has one that is understood
    above: list[TextLine]  # those before its rows
    first_row: TextLine
    unknown_header: TextLine | None

    def table(self, names: Sequence[str]) -> Table:
        """Return the table's rows. All that follows a header is a row, so a bad first row is reported."""
        own = self.header.lines if self.header else list(filter(None, [self.unknown_header]))
        first_line = (self.lines[self.lines.index(own[-1]) + 1] if self.header else self.first_row).number
        delimiter, width = self.body.delimiter, max(self.body.width, len(names))
        if delimiter is not None:  # the last columns may be empty in most rows
            most = len(own[0].cells(delimiter)) if own else self.first_row.text.count(delimiter) + 1
            width = max(width, most)
        if len(names) == 1 and self.header and delimiter == ",":  # one column, with decimal commas
            delimiter, width = ";", 1
        return Table(self.text, first_line, delimiter, width, own)


def find_table(text: str, is_header: IsHeader, names: Sequence[str] | None) -> FoundTable:
    """Find the table in a text. Any `names` stand for its header, and say which cells should be numbers."""
    lines = layout.first_lines(text)
    wanted = None if names is None else [column.position for column in recognise(names)]
    body = layout.find_body(lines, wanted, lambda line: bool(find_header([line], None, is_header)))
    header = find_header(lines if body is None else lines[: body.start], body, is_header)
    if body is not None:
        above = lines[: body.start]
        return FoundTable(text, lines, body, header, above, lines[body.start], unknown_header(above, body))
    if header is None:
        raise ValueError(f"it has no rows of numbers; {_WHAT_IS_READ}")
    if header.lines[-1] == lines[-1]:
        raise ValueError("it has a header but no rows")
    row = lines[lines.index(header.lines[-1]) + 1]
    raise ValueError(f"line {row.number} should hold numbers, but is {checks.show(row.text)}")
