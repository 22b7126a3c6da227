"""Finding the table in a text: where its rows start, what parts their cells, and the columns' names."""

import csv
import io
import itertools
import re
import statistics
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple, TypeAlias

from bulletmovers.motion_files.columns import is_other_reading, is_unit, names_a_motion, recognise

DELIMITERS = ("\t", ";", ",", "|", None)  # None is any run of spaces
COMMENT = r"(?:%|//|#(?![A-Z/0]+[!?]|N/A))"  # but no spreadsheet error, such as #DIV/0!
FILLER = r'[ \t;,|"\x1a\ufeff]'  # all that an empty row may hold

_PREAMBLE = 1050  # lines that are searched for the first row
_START = 1 << 22  # characters, likewise
_TYPICAL = 50  # rows from which the form of all is taken
_FIGURE = re.compile(r"[-+\u2212]?[.,]?\d(?:[\d.,'\u2019eE+-]|\s\d{3}\b)*|[^\t;|]*\d:\d\d:\d\d[^\t;|]*")
_SPACED_DECIMAL_COMMAS = re.compile(r"\d,\d+ +-?\d+,\d")

IsHeader: TypeAlias = Callable[[Sequence[str]], bool]

_LEAD = re.compile(r"^[#%/\s\ufeff]*(?:(?:columns?|format|fields?|header)\s*[:=]\s*)?", re.IGNORECASE)
_REMARK = re.compile(r"\s(?:#|//|--)\s.*")
_BRACKET = re.compile(r"\s*[\[(].*?[\])]")
_LEAVES = ("x", "y", "z", "w", "sec", "secs", "nsecs", "nanosec")
_MARKERS = re.compile(r"(rigid body |bone )?marker", re.IGNORECASE)  # Motive's types of column


class TextLine(NamedTuple):
    number: int  # from 1
    text: str

    @property
    def is_comment(self) -> bool:
        return re.match(rf"\s*{COMMENT}", self.text) is not None

    def cells(self, delimiter: str | None) -> list[str]:
        return split(self.text, delimiter)

    def figures(self, delimiter: str | None) -> set[int]:
        """Return the positions of the cells that look like a number or a time."""
        return {i for i, cell in enumerate(self.cells(delimiter)) if _FIGURE.fullmatch(cell)}


class RowLayout(NamedTuple):
    """Where a table's rows of numbers start, and how they are divided into cells."""

    delimiter: str | None
    width: int
    start: int  # an index into the lines that it was found in


def first_lines(text: str) -> list[TextLine]:
    """Return the lines at the start of a text that are neither empty nor rules of dashes."""
    lines = itertools.islice(io.StringIO(text[:_START], newline=None), _PREAMBLE)
    return [
        TextLine(number, line.rstrip("\n"))
        for number, line in enumerate(lines, 1)
        if not re.fullmatch(rf"(?:{FILLER}|[-=+\n])*", line)
    ]


def split(text: str, delimiter: str | None) -> list[str]:
    """Return a line's cells, without any empty ones at the end."""
    if delimiter is None:
        return text.split()
    try:
        cells = list(map(str.strip, next(csv.reader([text], delimiter=delimiter, skipinitialspace=True))))
    except (csv.Error, StopIteration):
        return [text]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def find_body(
    lines: Sequence[TextLine], wanted: Collection[int] | None, is_header: Callable[[TextLine], bool]
) -> RowLayout | None:
    """Return the layout of the rows of numbers, or None if there are none.

    The last lines show what a row is like, and the rows start at the first line that is like them. Only the
    `wanted` positions count, if they are known.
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
            while start and (
                _is_damaged_row(lines[start - 1], delimiter, usual)
                or _is_sparse_row(lines[start - 1], line, delimiter)
            ):
                start -= 1
            return RowLayout(delimiter, width, start)
    return None


def _delimiter(rows: Sequence[TextLine]) -> str | None:
    for delimiter in DELIMITERS[:-1]:
        parted = [row for row in rows if len(row.cells(delimiter)) > 1]
        if delimiter == ",":
            parted = [row for row in parted if not _SPACED_DECIMAL_COMMAS.search(row.text)]
        if 2 * sum(len(row.figures(delimiter)) > 1 for row in parted) >= len(rows):
            return delimiter
    if any(len(row.figures(None)) > 1 for row in rows):
        return None
    return next((mark for mark in "\t;|," if all(mark in row.text for row in rows)), None)  # one figure a row


def _is_damaged_row(line: TextLine, delimiter: str | None, usual: set[int]) -> bool:
    """Return whether a line is so like a row that it must be reported, and not passed over as a title."""
    found = len(line.figures(delimiter) & usual)
    return not line.is_comment and (found >= 3 or 2 * found > len(usual))


def _is_sparse_row(line: TextLine, row: TextLine, delimiter: str | None) -> bool:
    """Return whether a line has as many cells as a row, with figures in some and nothing in the rest."""
    if delimiter is None or line.text.count(delimiter) != row.text.count(delimiter):
        return False
    return sum(map(bool, line.cells(delimiter))) == len(line.figures(delimiter)) > 1


class Header(NamedTuple):
    names: list[str]
    lines: list[TextLine]  # the row of names, and any row of units under it


def find_header(above: Sequence[TextLine], body: RowLayout | None, is_header: IsHeader) -> Header | None:
    """Return the last line that names the columns. A later comment must name as many to replace it."""
    best: Header | None = None
    for index, line in enumerate(above):
        found = _header_at(above, index, body, is_header)
        most = len(recognise(best.names)) if best and line.is_comment else 0
        if found and len(recognise(found.names)) >= most:
            best = found
    return best


def unknown_header(above: Sequence[TextLine], body: RowLayout) -> TextLine | None:
    """Return the line that serves as the header, although its names mean nothing here."""
    named = [line for line in above if not all(map(is_unit, filter(None, _units(line, body.delimiter))))]
    for line in reversed(named):
        marks = body.delimiter, None if line.is_comment else ","
        if any(len(_names(line, mark)) == body.width for mark in marks):
            return line
    if named and not named[-1].is_comment and 2 * len(_names(named[-1], body.delimiter)) > body.width:
        return named[-1]
    return None


def _header_at(
    above: Sequence[TextLine], index: int, body: RowLayout | None, is_header: IsHeader
) -> Header | None:
    line = above[index]
    for delimiter in DELIMITERS if body is None else dict.fromkeys((body.delimiter, *DELIMITERS)):
        names = _nested(_stacked(_names(line, delimiter), _rows_over(above, index, delimiter)))
        if body is not None and delimiter is None:
            names = _without_remark(names, body.width)
        alike = body is None or delimiter == body.delimiter or line.is_comment or len(names) == body.width
        if alike and is_header(names):
            return _with_units(Header(names, [line]), above[index + 1 : index + 2], delimiter)
    return None


def _names(line: TextLine, delimiter: str | None) -> list[str]:
    text = _REMARK.sub("", _LEAD.sub("", line.text)) if line.is_comment else line.text
    if delimiter is None:  # a bracket belongs to the name before it
        return re.findall(r"[^\s\[(]+(?:\s*[\[(].*?[\])])?", text)
    return [name.lstrip("#%\ufeff ") for name in split(text, delimiter)]


def _without_remark(names: list[str], width: int) -> list[str]:
    """Drop the words past the last column, which are a remark unless they go on naming columns."""
    return names if recognise(names[width : width + 1]) else names[:width]


def _rows_over(above: Sequence[TextLine], index: int, delimiter: str | None) -> list[list[str]]:
    """Return the rows of several cells that are above a line, the nearest first."""
    lines = itertools.takewhile(lambda line: not line.is_comment, above[: index if delimiter else 0][::-1])
    rows = list(itertools.takewhile(lambda row: len(row) > 1, (line.cells(delimiter) for line in lines)))
    if rows and above[index - 1].number + 1 < above[index].number:
        # What an empty line sets apart is a title, unless the names cannot do without it.
        roles = [column.role for column in recognise(above[index].cells(delimiter))]
        return rows if len(set(roles)) < len(roles) else []
    return rows


def _stacked(names: list[str], over: list[list[str]]) -> list[str]:
    """Join each name to its group in the row above, as in "Position X", where that tells what it is."""
    if not over or not names_a_motion(names):
        return names
    groups, group, joined = over[0], "", []
    names = names + [""] * (len(groups) - len(names))
    for position, name in enumerate(names):
        own = groups[position] if position < len(groups) else ""
        group = own or group  # a merged cell is saved in its first column
        label = " ".join([_BRACKET.sub("", group), name, *_BRACKET.findall(group)])
        joined.append(" ".join(label.split()) if name else own)
    grouped = {column.position: column.role for column in recognise(joined)}
    clashes = {column.position for column in recognise(names) if column.role in grouped.values()}
    clashes |= {i for i, name in enumerate(joined) if is_other_reading(name) and len(names[i]) == 1}
    markers = {i for row in over[1:] for i, cell in enumerate(row) if _MARKERS.fullmatch(cell)}
    return [
        "marker" if i in markers else joined[i] if i in grouped or i in clashes else name
        for i, name in enumerate(names)
    ]


def _nested(names: list[str]) -> list[str]:
    """Join each name to its field, for exporters that give a field its own column: position,x,y,z."""
    if Counter(names)["x"] < 2 or not {"position", "translation"} & set(names):
        return names
    parent, paths = "", []
    for name in names:
        if name in _LEAVES:
            paths.append(f"{parent}.{name}")
        else:
            parent = "header.stamp" if name == "stamp" else name
            paths.append("" if name == "stamp" else name)
    return paths


def _units(line: TextLine, delimiter: str | None) -> list[str]:
    cells = split(_LEAD.sub("", line.text) if line.is_comment else line.text, delimiter)
    return [cell.strip("#[]()- ") for cell in cells]


def _with_units(header: Header, below: Sequence[TextLine], delimiter: str | None) -> Header:
    """Return a header with the units in its names, if the line below it is a row of units."""
    for line in below:
        units = _units(line, delimiter) + [""] * len(header.names)
        known = [is_unit(unit) for column in recognise(header.names) if (unit := units[column.position])]
        if known and (all(known) if line.is_comment else any(known)):
            names = [f"{name} [{units[i]}]" if units[i] else name for i, name in enumerate(header.names)]
            return Header(names, [*header.lines, line])
    return header
