"""Finding the table in a text file, however it was saved."""

import codecs
import csv
import itertools
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from bulletmovers.core import checks
from bulletmovers.formats import cells
from bulletmovers.formats.columns import UNITS, recognise

MAX_LINES = 10_000_000
MAX_BYTES = 2_000_000_000

_DELIMITERS = ("\t", ";", ",", "|", None)  # None is any run of spaces
_PREAMBLE = 1000  # lines that may come before the first row
_LONGEST_LINE, _LONGEST_CELL = 1 << 20, 1 << 14
_OPEN_CELL = re.compile(r'(^|[,;|\t]) *"([^"]|"")*$')  # a quote that starts a cell, and is no inch mark
_BLANK = ' \t\n;,|"\x1a\ufeff'
_COMMENT = re.compile(r"\s*(%|//|#(?![A-Z/0]+[!?]|N/A))")  # but no spreadsheet error, such as #DIV/0!


class Layout(NamedTuple):
    encoding: str
    delimiter: str | None
    names: list[str]
    header: list[str] | None  # the file's own header row, which a logger may repeat
    first_line: int  # of the data, from 1
    width: int


class NoHeader(ValueError):
    """Numbers came before any header. `before` is the last line of text above them."""

    def __init__(self, before: str, line: int, width: int) -> None:
        self.before, self.line, self.width = before, line, width


def find_layout(path: Path, names: list[str] | None, is_header: Callable[[list[str]], bool]) -> Layout:
    """Where the rows start and how they are split. `names` take the place of the file's header."""
    encoding = _encoding(path)
    header: list[str] | None = None
    known, before, stray = names, "", None
    for number, line in itertools.islice(_lines(path, encoding), _PREAMBLE):
        splits = {delimiter: _split(line, delimiter) for delimiter in _DELIMITERS}
        is_comment = _COMMENT.match(line)
        for delimiter, row in () if is_comment else splits.items():
            if _is_data(row, known):
                if known is None:
                    raise NoHeader(before, number, len(row))
                if stray is not None:
                    raise ValueError(stray)
                return Layout(encoding, delimiter, known, header, number, max(len(row), len(known)))
        if not line.strip(_BLANK + "-=+"):
            continue
        before = line.strip()
        if names is None and (found := _as_header(line, is_header)) is not None:
            header, known, stray = found, found, None
        elif header is not None and (labelled := _with_units(header, splits)) is not None:
            known = labelled
        elif known is not None and not is_comment and (header or re.match(r"\W*\d+\W+\d+\W+\d+\W+\d", line)):
            stray = stray or f"line {number} is no row of the {len(known)} columns: {checks.show(before)}"
    raise ValueError(stray or ("it has a header but no rows" if header else "it has no rows of numbers"))


def rows(path: Path, layout: Layout) -> Iterator[tuple[int, list[str]]]:
    """Each row of data with its line number. Empty rows, comments and repeated headers are passed over."""
    delimiter, width = layout.delimiter, layout.width
    for number, line in _lines(path, layout.encoding):
        if number < layout.first_line:
            continue
        row = _split(line, delimiter)
        if not row or not row[0][:1].isdigit():
            text = line.strip(_BLANK)
            if not text or _COMMENT.match(text) or _names(row) == layout.header:
                continue
        if len(row) != width:
            if any(map(str.strip, row[width:])) or delimiter is None:
                hint = "; decimal commas need another delimiter" if delimiter == "," else ""
                raise ValueError(f"line {number} has {len(row)} cells where {width} are expected{hint}")
            row += [""] * (width - len(row))
        yield number, row


def _lines(path: Path, encoding: str) -> Iterator[tuple[int, str]]:
    """Numbered lines, joined where a quoted cell runs over several."""
    with path.open(encoding=encoding, errors="replace") as file:
        lines = enumerate(iter(lambda: file.readline(_LONGEST_LINE), ""), 1)
        for number, line in lines:
            while (
                '"' in line and line.count('"') % 2 and _OPEN_CELL.search(line) and not _COMMENT.match(line)
            ):
                rest = next(lines, None)
                if rest is None or len(line) > _LONGEST_CELL:
                    raise ValueError(f"line {number} opens a quote that is never closed")
                line += rest[1]
            yield number, line


def check_size(path: Path) -> None:
    size = path.stat().st_size
    if size > MAX_BYTES:
        raise ValueError(f"it has {size:,} bytes, and the limit is {MAX_BYTES:,}")
    if size > MAX_LINES:
        with path.open("rb") as file:
            blocks = iter(lambda: file.read(1 << 22), b"")
            counts = itertools.accumulate(block.count(b"\n") or block.count(b"\r") for block in blocks)
            if any(count > MAX_LINES for count in counts):
                raise ValueError(f"it has more than the limit of {MAX_LINES:,} lines")


def _encoding(path: Path) -> str:
    with path.open("rb") as file:
        start = file.read(1 << 16)
    if start.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)):
        return "utf-32"
    if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    for encoding, zeros, others in (
        ("utf-16-le", start[1::2], start[::2]),
        ("utf-16-be", start[::2], start[1::2]),
    ):
        if zeros.count(0) > 0.8 * len(zeros) and not others.count(0):
            return encoding
    if b"\0" in start:
        raise ValueError("it is not a text file; save a workbook or an archive as CSV first")
    try:
        codecs.getincrementaldecoder("utf-8")().decode(start)
    except UnicodeDecodeError:
        return "cp1252"
    return "utf-8-sig"


def _split(line: str, delimiter: str | None) -> list[str]:
    if delimiter is None:
        return line.split()
    if '"' not in line:
        return line.rstrip("\n").split(delimiter)
    try:
        return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    except csv.Error:
        return [line]


def _names(row: Sequence[str]) -> list[str]:
    names = [name.strip().lstrip("#%/\ufeff ") for name in row]
    while names and not names[-1]:
        names.pop()
    return names


def _as_header(line: str, is_header: Callable[[list[str]], bool]) -> list[str] | None:
    line = line.lstrip("#%/ ")
    for delimiter in _DELIMITERS:
        # Between spaces, a bracket belongs to the name before it.
        row = (
            re.findall(r"[^\s\[(]+(?:\s*[\[(].*?[\])])?", line)
            if delimiter is None
            else _split(line, delimiter)
        )
        if is_header(names := _names(row)):
            return names
    return None


def _is_data(row: list[str], names: list[str] | None) -> bool:
    """Whether at least half of the cells that matter can be read; with no header, all that are filled."""
    readable = [cells.is_number(cell) or cells.is_stamp(cell) for cell in row]
    if names is None:
        return sum(readable) >= 2 and sum(readable) == sum(bool(cell.strip()) for cell in row)
    wanted = [column.position for column in recognise(names)]
    return len(row) > max(wanted) and 2 * sum(readable[i] for i in wanted) >= len(wanted)


def _with_units(names: list[str], splits: dict[str | None, list[str]]) -> list[str] | None:
    """The names with their units, if this line under the header is a row of units."""
    ours = [column.position for column in recognise(names)]
    for row in splits.values():
        units = [unit.strip("#[]()- ") for unit in row] + [""] * len(names)
        given = [units[i].lower() for i in ours if units[i]]
        if len(row) > 1 and given and all(any(unit in known for known in UNITS.values()) for unit in given):
            return [f"{name} [{unit}]" if unit else name for name, unit in zip(names, units, strict=False)]
    return None
