"""Opening a file as a table with named columns."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from bulletmovers.core import checks
from bulletmovers.formats import layout
from bulletmovers.formats.columns import recognise
from bulletmovers.formats.header import Header, IsHeader, find_header, is_header_line, unknown_header
from bulletmovers.formats.layout import Body, Line
from bulletmovers.formats.sources import read_text
from bulletmovers.formats.table import Table


class Found(NamedTuple):
    """A text, and the parts of the table in it."""

    text: str
    lines: list[Line]  # its first ones
    body: Body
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
        """All that follows a header is a row, so that a bad first row is reported."""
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
    path: Path, sheet: str | int | None, is_header: IsHeader, names: Sequence[str] | None
) -> Found:
    """`names`, if given, say which cells of a row should be numbers."""

    def has_header(text: str) -> bool:
        return find_header(layout.first_lines(text), None, is_header) is not None

    text = read_text(path, sheet, has_header)
    lines = layout.first_lines(text)
    wanted = None if names is None else [column.position for column in recognise(names)]
    if (body := layout.find_body(lines, wanted, lambda line: is_header_line(line, is_header))) is not None:
        return Found(text, lines, body, find_header(lines[: body.start], body, is_header))
    if "\0" in text[:1000]:
        raise ValueError("it is not a text file, and its name is not that of a workbook or a ROS bag")
    header = find_header(lines, None, is_header)
    if header is None:
        raise ValueError("it has no rows of numbers")
    if header.lines[-1] == lines[-1]:
        raise ValueError("it has a header but no rows")
    row = lines[lines.index(header.lines[-1]) + 1]
    raise ValueError(f"line {row.number} should hold numbers, but is {checks.show(row.text)}")
