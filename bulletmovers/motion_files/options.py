"""What a caller says about a motion file, checked."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from bulletmovers.core import checks
from bulletmovers.core.checks import VectorLike
from bulletmovers.motion_files.columns import PRESETS, UNITS, is_header, names_a_motion, recognise
from bulletmovers.motion_files.samples import ACCELERATIONS, CONVENTIONS, POSES

MAX_LINES = 10_000_000
MAX_BYTES = 2_000_000_000
_FASTEST = 1e6  # Hz
_ONLY_FOR = {
    POSES: ("length_unit", "angle_unit", "quaternion_order", "reference"),
    ACCELERATIONS: ("acceleration_unit", "includes_gravity", "up"),
}


@dataclass
class Options:
    """The arguments of `Trajectory.load` and `Accelerogram.load`. Making one checks them."""

    wanted: str | None = None
    """POSES or ACCELERATIONS. With None the other options decide, or else the file does."""
    columns: str | Iterable[str | None] | None = None
    time_unit: str | None = None
    length_unit: str | None = None
    angle_unit: str | None = None
    acceleration_unit: str | None = None
    includes_gravity: bool | None = None
    quaternion_order: str | None = None
    convention: str | None = None
    decimal: str | None = None
    cutoff: float | None = None
    topic: str | None = None
    frame: str | None = None
    reference: str | None = None
    sheet: str | int | None = None
    rate: float | None = None
    start: float | None = None
    end: float | None = None
    up: VectorLike | str | None = None

    def __post_init__(self) -> None:
        self.names = None if self.columns is None else _names(self.columns, timed=self.rate is None)
        """The names that `columns` stands for."""
        for kind, known in UNITS.items():
            if self.unit(kind) is not None:
                checks.choice(f"{kind}_unit", self.unit(kind), list(known))
        checks.choice("quaternion_order", self.quaternion_order, (None, "xyzw", "wxyz"))
        checks.choice("convention", self.convention, (None, *CONVENTIONS))
        checks.choice("decimal", self.decimal, (None, ".", ","))
        self.includes_gravity = checks.optional(checks.flag)("includes_gravity", self.includes_gravity)
        if not (isinstance(self.cutoff, float) and self.cutoff == math.inf):
            self.cutoff = checks.optional(checks.positive)("cutoff", self.cutoff)
        self.start = checks.optional(checks.non_negative)("start", self.start)
        self.end = checks.optional(checks.positive)("end", self.end)
        if isinstance(self.up, str):
            checks.choice("up", self.up, ("rest",))
        elif self.up is not None:
            self.up = checks.direction("up", self.up)
        for name in self.given("topic", "frame", "reference"):
            checks.instance(name, getattr(self, name), str)
        if self.sheet is not None and not isinstance(self.sheet, str):
            self.sheet = checks.integer("sheet", self.sheet)
        if self.rate is not None:
            self.rate = checks.positive("rate", self.rate, at_most=_FASTEST)
        implied = {
            quantity: found[0] for quantity, names in _ONLY_FOR.items() if (found := self.given(*names))
        }
        if len(implied) > 1:
            raise ValueError(" and ".join(f"{name}= is for {quantity}" for quantity, name in implied.items()))
        self.wanted = self.wanted or next(iter(implied), None)

    def unit(self, kind: str) -> str | None:
        """Return the unit that was given for one of the kinds in UNITS."""
        unit: str | None = getattr(self, f"{kind}_unit")
        return unit

    def given(self, *names: str) -> list[str]:
        """Return those of these options that were given."""
        return [name for name in names if getattr(self, name) is not None]

    def refuse_for(self, file: str, *more: str) -> None:
        """Raise an error if a file that describes itself was given an option for tables, or one of `more`."""
        units = [f"{kind}_unit" for kind in UNITS]
        if unfit := self.given(*units, "columns", "quaternion_order", "decimal", "sheet", *more):
            raise ValueError(f"{file} says all about its numbers, so leave out {unfit[0]}=")


def check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise ValueError(f"it has {size:,} bytes, and the limit is {MAX_BYTES:,}")


def _names(columns: str | Iterable[str | None], *, timed: bool) -> list[str]:
    listed = PRESETS.get(columns.lower(), columns).split(",") if isinstance(columns, str) else columns
    names = [
        checks.instance("a name in columns", "-" if name is None else name, str)
        for name in checks.items("columns", listed)
    ]
    if not (is_header if timed else names_a_motion)(names):
        advice = "; for a file with no times, give rate= too, in Hz" if names_a_motion(names) else ""
        raise ValueError(
            "columns must name a time and a part of a pose or an acceleration, got "
            f"{checks.show(columns)}{advice}"
        )
    known = {column.position for column in recognise(names)}
    for position, name in enumerate(names):
        if position not in known and name.strip() not in ("-", "_", ""):
            raise ValueError(f"columns has the unknown name {name!r}; use '-' for a column to leave out")
    return names
