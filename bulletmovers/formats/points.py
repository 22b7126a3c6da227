"""Reading a file of points, for a curve."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from bulletmovers.core import checks
from bulletmovers.core.checks import Array
from bulletmovers.formats.columns import POSITION, UNITS, recognise
from bulletmovers.formats.finding import Found, find_table
from bulletmovers.formats.roles import assign, scales


def read_points(
    path: Path, most: int, *, length_unit: str | None, decimal: str | None, sheet: str | None = None
) -> Array:
    """Rows of x, y and z in metres, from a table with such columns, or from two or three with no header."""
    unit = None if length_unit is None else checks.choice("length_unit", length_unit, list(UNITS["length"]))
    found = find_table(path, sheet, _is_header, None)
    names = _names(found)
    columns = [column for column in recognise(names) if column.role in POSITION]
    if len({column.role for column in columns}) < len(columns):
        raise ValueError(f"the header {checks.show(','.join(names))} names an axis twice")
    by_role = assign(columns, None)
    sizes = scales(columns, "length", unit)
    values = found.table(names).values(by_role, decimal)
    if len(values.rows) > most:
        raise ValueError(f"it has more than the limit of {most:,} points")
    zeros = np.zeros(len(values.rows))
    return np.column_stack([values.by_role.get(axis, zeros) * (sizes.get(axis) or 1.0) for axis in POSITION])


def _is_header(names: Sequence[str]) -> bool:
    return {"x", "y"} <= {column.role for column in recognise(names)}


def _names(found: Found) -> list[str]:
    if found.header is not None:
        return found.header.names
    if (line := found.unknown_header) is not None and not line.is_comment:
        raise ValueError(f"the header {checks.show(line.text)} does not name both x and y")
    if not 2 <= found.body.width <= len(POSITION):
        raise ValueError(
            f"line {found.first_row.number} has {found.body.width} numbers; add a header with x, y and z"
        )
    return list(POSITION[: found.body.width])
