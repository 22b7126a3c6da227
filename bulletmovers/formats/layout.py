"""Finding the table in a text: where its rows start, and what parts their cells."""

import csv
import io
import itertools
import re
import statistics
from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

DELIMITERS = ("\t", ";", ",", "|", None)  # None is any run of spaces
COMMENT = r"(?:%|//|#(?![A-Z/0]+[!?]|N/A))"  # but no spreadsheet error, such as #DIV/0!
FILLER = r'[ \t;,|"\x1a\ufeff]'  # all that an empty row may hold

_PREAMBLE = 1050  # lines that are searched for the first row
_START = 1 << 22  # characters, likewise
_TYPICAL = 50  # rows from which the form of all is taken
_FIGURE = re.compile(r"[-+\u2212]?[.,]?\d(?:[\d.,'\u2019eE+-]|\s\d{3}\b)*|[^\t;|]*\d:\d\d:\d\d[^\t;|]*")
_SPACED_DECIMAL_COMMAS = re.compile(r"\d,\d+ +-?\d+,\d")


class Line(NamedTuple):
    number: int  # from 1
    text: str

    @property
    def is_comment(self) -> bool:
        return re.match(rf"\s*{COMMENT}", self.text) is not None

    def cells(self, delimiter: str | None) -> list[str]:
        return split(self.text, delimiter)

    def figures(self, delimiter: str | None) -> set[int]:
        """The positions of the cells that look like a number or a time."""
        return {i for i, cell in enumerate(self.cells(delimiter)) if _FIGURE.fullmatch(cell)}


class Body(NamedTuple):
    """The rows of numbers."""

    delimiter: str | None
    width: int
    start: int  # an index into the lines that it was found in


def first_lines(text: str) -> list[Line]:
    """The lines at the start that are not empty, and no mere rules of dashes."""
    lines = itertools.islice(io.StringIO(text[:_START], newline=None), _PREAMBLE)
    return [
        Line(number, line.rstrip("\n"))
        for number, line in enumerate(lines, 1)
        if not re.fullmatch(rf"(?:{FILLER}|[-=+\n])*", line)
    ]


def split(text: str, delimiter: str | None) -> list[str]:
    """The cells, without any empty ones at the end."""
    if delimiter is None:
        return text.split()
    try:
        cells = [
            cell.strip() for cell in next(csv.reader([text], delimiter=delimiter, skipinitialspace=True))
        ]
    except (csv.Error, StopIteration):
        return [text]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def find_body(
    lines: Sequence[Line], wanted: Collection[int] | None, is_header: Callable[[Line], bool]
) -> Body | None:
    """The rows at the end show what a row is like, and the body starts at the first line like them.

    Only the `wanted` positions count, if they are known.
    """
    last = (line for line in lines[::-1] if not line.is_comment and any(map(line.figures, DELIMITERS)))
    if not (rows := list(itertools.islice(last, _TYPICAL))):
        return None
    del rows[(len(rows) + 1) // 2 :]  # in a short file these may be titles
    delimiter = _delimiter(rows)
    usual = sorted((row.figures(delimiter) for row in rows), key=len)[len(rows) // 2]
    usual = usual & set(wanted or ()) or usual
    width = statistics.median_low(len(row.cells(delimiter)) for row in rows)
    for start, line in enumerate(lines):
        full = usual and not line.is_comment and usual <= line.figures(delimiter)
        if full and not (start + 2 < len(lines) and is_header(lines[start + 1])):
            while start and _is_damaged_row(lines[start - 1], delimiter, usual):
                start -= 1
            return Body(delimiter, width, start)
    return None


def _delimiter(rows: Sequence[Line]) -> str | None:
    for delimiter in DELIMITERS[:-1]:
        parted = [row for row in rows if len(row.cells(delimiter)) > 1]
        if delimiter == ",":
            parted = [row for row in parted if not _SPACED_DECIMAL_COMMAS.search(row.text)]
        if 2 * sum(len(row.figures(delimiter)) > 1 for row in parted) >= len(rows):
            return delimiter
    if any(len(row.figures(None)) > 1 for row in rows):
        return None
    return next((mark for mark in "\t;|," if all(mark in row.text for row in rows)), None)  # one figure a row


def _is_damaged_row(line: Line, delimiter: str | None, usual: set[int]) -> bool:
    """Whether it is so like a row that it must be reported, and not be passed over as a title."""
    found = len(line.figures(delimiter) & usual)
    return not line.is_comment and (found >= 3 or 2 * found > len(usual))
