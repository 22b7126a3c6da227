"""What the names in a motion file's header mean."""

import math
import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple


def _table(units: Mapping[str, float]) -> dict[str, float]:
    return {name: size for names, size in units.items() for name in names.split()}


UNITS = {
    "time": _table(
        {
            "s sec secs second seconds": 1.0,
            "ms msec millis milliseconds": 1e-3,
            "us µs μs usec micros microseconds": 1e-6,
            "ns nsec nanos nanoseconds": 1e-9,
            "min minutes": 60.0,
            "h hours": 3600.0,
            "days": 86400.0,
        }
    ),
    "length": _table(
        {
            "m metre metres meter meters": 1.0,
            "cm centimetres centimeters": 0.01,
            "mm millimetres millimeters": 0.001,
            "um µm μm": 1e-6,
            "km": 1000.0,
            "in inch inches": 0.0254,
            "ft feet": 0.3048,
        }
    ),
    "angle": _table({"rad radian radians": 1.0, "deg ° º degree degrees": math.pi / 180, "mrad": 0.001}),
}
POSITION, EULER, QUATERNION = ("x", "y", "z"), ("roll", "pitch", "yaw"), ("qx", "qy", "qz", "qw")
NUMBERED = ("q0", "q1", "q2", "q3", "q4")
MARINE = {"surge": "x", "sway": "y", "heave": "z", "heading": "yaw"}
PRESETS = {"tum": "time,x,y,z,qx,qy,qz,qw", "euroc": "time_ns,x,y,z,qw,qx,qy,qz"}

_KINDS = {"time": "time"} | dict.fromkeys(POSITION, "length") | dict.fromkeys(EULER, "angle")
_CLOCK = "utc gmt iso iso8601 unix epoch local"  # words that say how a time is written, not in what unit
_ROLES = {
    rf"(elapsed|unix|epoch|utc|iso|date|sim|gps|.*header)?(time|timestamp|stamp)({_CLOCK.replace(' ', '|')})?"
    r"|t|ts|utc|elapsed": "time",
    r"(?:p|t|pos|trans|loc|p_?rs_?r|disp|displacement|.*(?:position|translation|location))?([xyz])": r"\1",
    r"([xyz])(?:pos|position|disp|displacement)": r"\1",
    r"(?:q|quat|qrs|ori|.*(?:quaternion|orientation|rotation))([xyzw0-4])": r"q\1",
    r"(?:angle|euler)?(roll|pitch|yaw)(?:angle)?": r"\1",
    r"(surge|sway|heave|heading)(?:true)?": r"\1",
    r"hdg|trueheading": "heading",
}


class Column(NamedTuple):
    position: int
    name: str  # as the file spells it
    role: str
    unit: str | None
    marine: bool

    @property
    def kind(self) -> str | None:
        return _KINDS.get(self.role)


def recognise(names: Sequence[str]) -> list[Column]:
    """The columns that hold a time or a part of a pose."""
    found = (_recognise(position, name.strip()) for position, name in enumerate(names))
    return [column for column in found if column is not None]


def is_header(names: Sequence[str]) -> bool:
    roles = {column.role for column in recognise(names)}
    return "time" in roles and len(roles) > 1


def _recognise(position: int, name: str) -> Column | None:
    text, units = name.lower(), []
    for inside in re.findall(r"[\[({](.*?)[\])}]", text) or re.findall(r"/(.*)", text):
        if re.search(r"/|\^|²|s-\d|\bper\b", inside) and not inside.startswith("yy"):
            return None  # a rate, such as "roll (deg/s)"
        if inside.strip() not in _CLOCK.split() and not re.fullmatch(r"[-1 ]*|iso.*|yy.*|hh.*", inside):
            units.append(inside.strip())
    words = re.findall(r"[^\W_]+|°", re.split(r"[\[({/]", text)[0])
    if "/" in text and len(units) == 1 and units[0] in UNITS["time"] and words[:1] not in (["t"], ["time"]):
        return None  # a rate, such as "roll_deg/s"
    if len(words) > 2 and words[-2] == "in":
        del words[-2]
    if words and any(words[-1] in known for known in UNITS.values()):
        units.append(words.pop())
    sizes = {next((known[unit] for known in UNITS.values() if unit in known), None) for unit in units}
    unit = " or ".join(units[:1] if len(sizes) == 1 else units) or None  # two that differ are no known unit
    if not words and unit in UNITS["time"] and len(unit) > 1 and unit != "min":
        words = ["time"]  # a column called "seconds"
    joined = "".join(words)
    for pattern, template in _ROLES.items():
        if match := re.fullmatch(pattern, joined):
            role = match.expand(template)
            if role != "time" and "min" in units:
                return None  # a minimum
            return Column(position, name, MARINE.get(role, role), unit, role in MARINE)
    return None


def assign(columns: Sequence[Column], quaternion_order: str | None) -> dict[str, Column]:
    """Each role's one column. A quaternion takes the place of any Euler angles."""
    by_role: dict[str, Column] = {}
    has_quaternion = any(column.role.startswith("q") for column in columns)
    for column in columns:
        if column.role in EULER and has_quaternion:
            continue
        if by_role.setdefault(column.role, column) is not column:
            raise ValueError(
                f"the columns {by_role[column.role].name!r} and {column.name!r} both give {column.role}; "
                'name the columns in order, leaving one out, as in columns="time,-,x_mm"'
            )
    numbered = [by_role.pop(role) for role in NUMBERED if role in by_role]
    if len(numbered) == 4:
        if quaternion_order is None:
            raise ValueError(
                f"the columns {numbered[0].name!r} to {numbered[3].name!r} do not say which is w; "
                'give quaternion_order="xyzw" or quaternion_order="wxyz"'
            )
        by_role |= {f"q{axis}": column for axis, column in zip(quaternion_order, numbered, strict=True)}
    if has_quaternion and (missing := [role for role in QUATERNION if role not in by_role]):
        raise ValueError(
            f"the quaternion lacks {', '.join(missing)}; if they have other names, give columns="
        )
    return by_role


def scales(columns: Sequence[Column], kind: str, given: str | None) -> dict[str, float | None]:
    """For each role of this kind, the size of its unit in s, m or rad; None if nothing names a unit."""
    units, argument = UNITS[kind], f"{kind}_unit"
    ours = [column for column in columns if column.kind == kind]
    for column in ours:
        if column.unit is not None and column.unit not in units:
            raise ValueError(
                f"the column {column.name!r} has the unknown {kind} unit {column.unit!r}; "
                "name the columns with known units by columns="
            )
    bare = [column for column in ours if column.unit is None]
    stated = [column for column in ours if column.unit is not None]
    if given is None and bare and (kind == "angle" or any(units[c.unit or ""] != 1.0 for c in stated)):
        example = 'angle_unit="deg" or angle_unit="rad"' if kind == "angle" else 'length_unit="m", or another'
        raise ValueError(f"the column {bare[0].name!r} has no unit; give {example}")
    if given is not None and stated and not bare and all(units[c.unit or ""] != units[given] for c in stated):
        raise ValueError(f'{argument}="{given}" contradicts the column {stated[0].name!r}')
    return {column.role: units.get(column.unit or given or "") for column in ours}
