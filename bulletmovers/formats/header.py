"""Finding the names of a table's columns, in the lines above its numbers."""

import itertools
import re
from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeAlias

from bulletmovers.formats.columns import is_unit, names_a_pose, recognise
from bulletmovers.formats.layout import DELIMITERS, Body, Line, split

IsHeader: TypeAlias = Callable[[Sequence[str]], bool]

_LEAD = re.compile(r"^[#%/\s\ufeff]*(?:(?:columns?|format|fields?|header)\s*[:=]\s*)?", re.IGNORECASE)
_REMARK = re.compile(r"\s(?:#|//|--)\s.*")
_BRACKET = re.compile(r"\s*[\[(].*?[\])]")
_LEAVES = ("x", "y", "z", "w", "sec", "secs", "nsecs", "nanosec")
_MARKERS = re.compile(r"(rigid body |bone )?marker", re.IGNORECASE)  # Motive's types of column


class Header(NamedTuple):
    names: list[str]
    lines: list[Line]  # the row of names, and any row of units under it


def find_header(above: Sequence[Line], body: Body | None, is_header: IsHeader) -> Header | None:
    """The last line that names the columns. A comment after it must name as many to replace it."""
    best: Header | None = None
    for index, line in enumerate(above):
        found = _header_at(above, index, body, is_header)
        if found and not (best and line.is_comment and _known(found.names) < _known(best.names)):
            best = found
    return best


def is_header_line(line: Line, is_header: IsHeader) -> bool:
    return _header_at([line], 0, None, is_header) is not None


def unknown_header(above: Sequence[Line], body: Body) -> Line | None:
    """The line that serves as the header, though its names mean nothing here."""
    named = [line for line in above if not all(map(is_unit, filter(None, _units(line, body.delimiter))))]
    for line in reversed(named):
        if any(
            len(_names(line, mark)) == body.width
            for mark in (body.delimiter, None if line.is_comment else ",")
        ):
            return line
    if named and not named[-1].is_comment and 2 * len(_names(named[-1], body.delimiter)) > body.width:
        return named[-1]
    return None


def _known(names: Sequence[str]) -> int:
    return len(recognise(names))


def _header_at(above: Sequence[Line], index: int, body: Body | None, is_header: IsHeader) -> Header | None:
    line = above[index]
    for delimiter in DELIMITERS if body is None else dict.fromkeys((body.delimiter, *DELIMITERS)):
        names = _nested(_stacked(_names(line, delimiter), _rows_over(above, index, delimiter)))
        if body is not None and delimiter is None:
            names = _without_remark(names, body.width)
        alike = body is None or delimiter == body.delimiter or line.is_comment or len(names) == body.width
        if alike and is_header(names):
            return _with_units(Header(names, [line]), above[index + 1 : index + 2], delimiter)
    return None


def _names(line: Line, delimiter: str | None) -> list[str]:
    text = _REMARK.sub("", _LEAD.sub("", line.text)) if line.is_comment else line.text
    if delimiter is None:  # a bracket belongs to the name before it
        return re.findall(r"[^\s\[(]+(?:\s*[\[(].*?[\])])?", text)
    return [name.lstrip("#%\ufeff ") for name in split(text, delimiter)]


def _without_remark(names: list[str], width: int) -> list[str]:
    """Words past the last column are a remark, unless they go on naming columns."""
    return names if recognise(names[width : width + 1]) else names[:width]


def _rows_over(above: Sequence[Line], index: int, delimiter: str | None) -> list[list[str]]:
    """The rows of several cells above this line, the nearest first."""
    lines = itertools.takewhile(
        lambda line: not line.is_comment, reversed(above[:index] if delimiter else ())
    )
    rows = list(itertools.takewhile(lambda row: len(row) > 1, (line.cells(delimiter) for line in lines)))
    if rows and above[index - 1].number + 1 < above[index].number:
        # What an empty line sets apart is a title, unless the names cannot do without it.
        roles = [column.role for column in recognise(above[index].cells(delimiter))]
        return rows if len(set(roles)) < len(roles) else []
    return rows


def _stacked(names: list[str], over: list[list[str]]) -> list[str]:
    """Each name with its group from the row above, as "Position X", where that tells what it is."""
    if not over or not names_a_pose(names):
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
    markers = {i for row in over[1:] for i, cell in enumerate(row) if _MARKERS.fullmatch(cell)}
    return [
        "marker" if i in markers else joined[i] if i in grouped or i in clashes else name
        for i, name in enumerate(names)
    ]


def _nested(names: list[str]) -> list[str]:
    """Some exporters of ROS messages give a field a column of its own, before its parts: position,x,y,z."""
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


def _units(line: Line, delimiter: str | None) -> list[str]:
    cells = split(_LEAD.sub("", line.text) if line.is_comment else line.text, delimiter)
    return [cell.strip("#[]()- ") for cell in cells]


def _with_units(header: Header, below: Sequence[Line], delimiter: str | None) -> Header:
    """With the units in the names, if the next line is a row of units."""
    for line in below:
        units = _units(line, delimiter) + [""] * len(header.names)
        known = [is_unit(unit) for column in recognise(header.names) if (unit := units[column.position])]
        if known and (all(known) if line.is_comment else any(known)):
            names = [
                f"{name} [{unit}]" if unit else name for name, unit in zip(header.names, units, strict=False)
            ]
            return Header(names, [*header.lines, line])
    return header
