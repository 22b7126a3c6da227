"""Reading a file of points, for a curve."""

import itertools
from pathlib import Path

import numpy as np

from bulletmovers.core import checks
from bulletmovers.core.checks import Array
from bulletmovers.formats import table
from bulletmovers.formats.columns import POSITION, UNITS, assign, recognise, scales
from bulletmovers.formats.reader import values_of


def read_points(path: Path, most: int, *, length_unit: str | None, decimal: str | None) -> Array:
    """Rows of x, y and z in metres, from a table with such columns, or from two or three with no header."""
    unit = None if length_unit is None else checks.choice("length_unit", length_unit, list(UNITS["length"]))
    table.check_size(path)
    layout = _layout(path)
    by_role = assign([column for column in recognise(layout.names) if column.role in POSITION], None)
    sizes = scales(list(by_role.values()), "length", unit)
    rows = list(itertools.islice(table.rows(path, layout), most + 1))
    if len(rows) > most:
        raise ValueError(f"it has more than the limit of {most:,} points")
    values = values_of(iter(rows), by_role, decimal, layout.delimiter)[1]
    return np.column_stack(
        [values.get(axis, np.zeros(len(rows))) * (sizes.get(axis) or 1.0) for axis in POSITION]
    )


def _is_header(names: list[str]) -> bool:
    return {"x", "y"} <= {column.role for column in recognise(names)}


def _layout(path: Path) -> table.Layout:
    try:
        return table.find_layout(path, None, _is_header)
    except table.NoHeader as found:
        if found.before and not found.before.startswith("#"):
            raise ValueError(f"the header {checks.show(found.before)} does not name both x and y") from None
        if found.width > len(POSITION):
            raise ValueError(
                f"line {found.line} has {found.width} numbers; add a header that names x, y and z"
            ) from None
        return table.find_layout(path, list(POSITION[: found.width]), _is_header)
