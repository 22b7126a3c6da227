"""What a caller says about a motion file, checked."""

from collections.abc import Iterable
from typing import NamedTuple

from bulletmovers.core import checks
from bulletmovers.formats.columns import PRESETS, UNITS, is_header, names_a_pose, recognise
from bulletmovers.formats.poses import CONVENTIONS

MAX_LINES = 10_000_000
MAX_BYTES = 2_000_000_000
_FASTEST = 1e6  # Hz


class Options(NamedTuple):
    """The arguments of `Trajectory.load`."""

    columns: list[str] | None
    units: dict[str, str | None]  # by kind: "time", "length" and "angle"
    quaternion_order: str | None
    convention: str | None
    decimal: str | None
    topic: str | None
    sheet: str | int | None
    rate: float | None

    @staticmethod
    def checked(
        *,
        columns: str | Iterable[str | None] | None,
        units: dict[str, str | None],
        quaternion_order: str | None,
        convention: str | None,
        decimal: str | None,
        topic: str | None,
        sheet: str | int | None,
        rate: float | None,
    ) -> "Options":
        return Options(
            None if columns is None else _names(columns, timed=rate is None),
            {
                kind: None if unit is None else checks.choice(f"{kind}_unit", unit, list(UNITS[kind]))
                for kind, unit in units.items()
            },
            checks.choice("quaternion_order", quaternion_order, (None, "xyzw", "wxyz")),
            checks.choice("convention", convention, (None, *CONVENTIONS)),
            checks.choice("decimal", decimal, (None, ".", ",")),
            None if topic is None else checks.instance("topic", topic, str),
            sheet if sheet is None or isinstance(sheet, str) else checks.integer("sheet", sheet),
            None if rate is None else checks.positive("rate", rate, at_most=_FASTEST),
        )


def _names(columns: str | Iterable[str | None], *, timed: bool) -> list[str]:
    listed = PRESETS.get(columns.lower(), columns).split(",") if isinstance(columns, str) else columns
    names = [
        checks.instance("a name in columns", "-" if name is None else name, str)
        for name in checks.items("columns", listed)
    ]
    if not (is_header if timed else names_a_pose)(names):
        advice = "; for a file with no times, give rate= too, in Hz" if names_a_pose(names) else ""
        raise ValueError(f"columns must name a time and a part of a pose, got {checks.show(columns)}{advice}")
    known = {column.position for column in recognise(names)}
    for position, name in enumerate(names):
        if position not in known and name.strip() not in ("-", "_", ""):
            raise ValueError(f"columns has the unknown name {name!r}; use '-' for a column to leave out")
    return names
