"""What the names in a motion file's header mean, and which column to take for each role."""

import functools
import math
import re
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

_SIZES = {
    "time": {
        "s sec secs second seconds": 1.0, "ms msec millis milliseconds": 1e-3,
        "us µs μs usec micros microseconds": 1e-6, "ns nsec nanos nanoseconds": 1e-9,
        "min minutes": 60.0, "h hours": 3600.0, "days": 86400.0,
    },
    "length": {
        "m metre metres meter meters": 1.0, "cm centimetres centimeters": 0.01, "km": 1000.0,
        "mm millimetres millimeters": 0.001, "um µm μm": 1e-6, "in inch inches": 0.0254, "ft feet": 0.3048,
    },
    "angle": {"rad radian radians": 1.0, "deg ° º degree degrees": math.pi / 180, "mrad": 0.001},
    "acceleration": {
        "m/s^2 m/s² m/s2 mps2": 1.0, "g": 9.80665, "mg": 0.00980665,
        "cm/s^2 cmps2 gal": 0.01, "mm/s^2 mmps2": 0.001, "ft/s^2 ftps2": 0.3048,
    },
}  # fmt: skip
UNITS = {kind: {name: of[names] for names in of for name in names.split()} for kind, of in _SIZES.items()}
POSITION, EULER, QUATERNION = ("x", "y", "z"), ("roll", "pitch", "yaw"), ("qx", "qy", "qz", "qw")
ACCELERATION = ("ax", "ay", "az")
NUMBERED = ("q0", "q1", "q2", "q3", "q4")
MARINE = {"surge": "x", "sway": "y", "heave": "z", "heading": "yaw"}
MATRIX = tuple(f"r{row}{column}" for row in "123" for column in "123")
PRESETS = {
    "tum": "time,x,y,z,qx,qy,qz,qw",
    "euroc": "time_ns,x,y,z,qw,qx,qy,qz",
    "kitti": "r11,r12,r13,x,r21,r22,r23,y,r31,r32,r33,z",
}

_KINDS = (
    {"time": "time", "nanosec": "time"} | dict.fromkeys(POSITION, "length") | dict.fromkeys(EULER, "angle")
) | dict.fromkeys(ACCELERATION, "acceleration")
_PER_SECOND_SQUARED = re.compile(
    r"(?<![a-z])([cm]?m|ft)(?:(?:/|_per_|_|p|)s(?:ec)?(?:\^?2|²|\*\*2|/s)|[ ·*]?s(?:\^?-2|⁻²))(?![a-z\d])"
)
_SPARE_TIME = "a time to use if there is no other"
_ACCELEROMETER = "acc|accl|accel|acceleration|accelerometer"
_WITHOUT_GRAVITY = re.compile(r"lin|user|free", re.IGNORECASE)
_OTHER_READING = re.compile(
    r"(.*(gyro?|gyroscope|rate|vel|velocity|speed|angular.*|mag|magnet.*|gravity|force|torque)\W*|[gmvw])[\W_]*[xyz]\b.*"
    r"|.*(/s|s\^?-1|[uµμ]t\W).*"
)
_CLOCK = "utc gmt iso iso8601 unix epoch local"  # words that say how a time is written, not in what unit
_ROLES = {
    rf"(elapsed|unix|epoch|utc|iso|date|sim|gps|.*header)?(time|timestamp|stamp)({_CLOCK.replace(' ', '|')})?"
    r"|t|ts|utc|elapsed": "time",
    r"(relative|logging|sensor|system)time|time(relative|elapsed|sincestart)": _SPARE_TIME,
    r"secondselapsed|epoch": _SPARE_TIME,
    r"(?:a|arss|gforce)([xyz])": r"a\1",
    rf"(?!.*(?:angular|rot|bias)).*(?:{_ACCELEROMETER})(?:raw|lin|linear)?([xyz])(?:axis)?": r"a\1",
    rf"([xyz])(?:axis)?(?:{_ACCELEROMETER})": r"a\1",
    r"(?:p|t|pos|trans|loc|p_?rs_?r|disp|displacement|.*(?:position|translation|location))?([xyz])": r"\1",
    r"([xyz])(?:pos|position|disp|displacement)": r"\1",
    r"(?:q|quat|qrs|ori|.*(?:quaternion|orientation|rotation))([xyzw0-4])": r"q\1",
    r"(?:angle|euler)?(roll|pitch|yaw)(?:angle)?": r"\1",
    r"(surge|sway|heave|heading)(?:true)?": r"\1",
    r"hdg|trueheading": "heading",
    r".*(?:orientation|rotation)(roll|pitch|yaw)": r"\1",
    r"r[1-3][1-3]": r"\g<0>",
}
_INDEXED = re.compile(
    rf"(?:.*[./_])?(q|quat|quaternion|orientation|position|pos|(?:{_ACCELEROMETER})(?:_m_s2)?)\s*[\[(.](\d+)[\])]?"
)
_NANOSECONDS = "the nanoseconds of a stamp"
_STAMP_PART = re.compile(r"(?:.*stamp[./_]+)?(?:(secs?)|nsecs?|nanosecs?)")


class Column(NamedTuple):
    """A column whose name is understood. Its `role` is what it holds, such as "time", "x" or "qw"."""

    position: int
    name: str  # as the file spells it
    role: str
    unit: str | None
    marine: bool

    @property
    def kind(self) -> str | None:
        return _KINDS.get(self.role)

    @property
    def is_stamp(self) -> bool:
        """Whether it is the time in a ROS message's header, which is that of the measurement."""
        return self.kind == "time" and re.search(r"header[\W_]*stamp", self.name, re.IGNORECASE) is not None


def recognise(names: Sequence[str]) -> list[Column]:
    """Return the columns that hold a time, a part of a pose, or an acceleration."""
    texts = [name.strip().lower() for name in names]
    special = _stamp_parts(texts) | _indexed(texts)
    found = []
    for position, (name, text) in enumerate(zip(names, texts, strict=True)):
        if (meaning := _meaning(special.get(position, text))) is not None:
            role, unit = meaning
            found.append(Column(position, name.strip(), MARINE.get(role, role), unit, role in MARINE))
    if any(column.role == "time" for column in found):
        return [column for column in found if column.role != _SPARE_TIME]
    return [column._replace(role="time") if column.role == _SPARE_TIME else column for column in found]


def is_header(names: Sequence[str]) -> bool:
    return any(column.role == "time" for column in recognise(names)) and names_a_motion(names)


def names_a_motion(names: Sequence[str]) -> bool:
    roles = {column.role for column in recognise(names) if column.kind != "time"}
    return bool(roles - set(MATRIX)) or roles >= set(MATRIX)


def is_unit(text: str) -> bool:
    return any(_PER_SECOND_SQUARED.sub(r"\1ps2", text.lower()) in known for known in UNITS.values())


def is_other_reading(name: str) -> bool:
    """Return whether a name is that of a rate, or of a sensor's reading that is no acceleration."""
    return _OTHER_READING.fullmatch(name.lower().replace("_", " ")) is not None and not recognise([name])


def _stamp_parts(texts: Sequence[str]) -> dict[int, str]:
    """Return plain names, by position, for a ROS stamp that is split into seconds and nanoseconds."""
    parts = {i: match[1] for i, text in enumerate(texts) if (match := _STAMP_PART.fullmatch(text))}
    if any(parts.values()) and not all(parts.values()):
        return {i: "time_s" if seconds else _NANOSECONDS for i, seconds in parts.items()}
    return {}


def _indexed(texts: Sequence[str]) -> dict[int, str]:
    """Return plain names for arrays such as q[0] to q[3], or position[0] to [2]. Longer ones are no poses."""
    arrays: defaultdict[str, list[tuple[int, int]]] = defaultdict(list)
    for position, text in enumerate(texts):
        if match := _INDEXED.fullmatch(text.split(" [")[0]):
            arrays[text[: match.end(1)]].append((int(match[2]), position))
    plain = {}
    for name, items in arrays.items():
        roles: Sequence[str] = POSITION if name.endswith(("pos", "position")) else NUMBERED[:4]
        if accelerometer := re.search(rf"(?:{_ACCELEROMETER})(_m_s2)?$", name):
            roles = [] if "angular" in name else [role + (accelerometer[1] or "") for role in ACCELERATION]
        for order, (_, position) in enumerate(sorted(items)):
            unit = "".join(texts[position].partition(" [")[1:])
            plain[position] = roles[order] + unit if len(items) == len(roles) else ""
    return plain


@functools.lru_cache(4096)
def _meaning(text: str) -> tuple[str, str | None] | None:
    """Return the role and the unit that a name in lower case gives, or None if it gives no role."""
    if text == _NANOSECONDS:
        return "nanosec", None
    text = _PER_SECOND_SQUARED.sub(r"\1ps2", text)
    if re.search(r"^/|(?:^|/)(header|pose|position|orientation|transform|linear_acceleration)/", text):
        text = text.replace("/", ".")  # the path of a field, and no unit
    units = []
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
    if unit in UNITS["acceleration"]:
        joined = re.sub("^([xyz])(?:axis)?$", r"a\1", MARINE.get(joined, joined))
    for pattern, template in _ROLES.items():
        if match := re.fullmatch(pattern, joined):
            role = match.expand(template)
            if role != "time" and "min" in units:
                return None  # a minimum
            if role not in ACCELERATION and unit in UNITS["acceleration"]:
                return None
            return role, unit or ("g" if joined.startswith("gforce") else None)
    return None


def assign(columns: Sequence[Column], quaternion_order: str | None) -> dict[str, Column]:
    """Return the one column for each role.

    A header's stamp outranks other times, a quaternion angles, and an acceleration with gravity one without.
    """
    roles = {column.role for column in columns}
    outranked: tuple[str, ...] = ()
    if quaternion_order is None and roles >= set(EULER):
        outranked = NUMBERED
    if (roles - set(outranked)) & {*QUATERNION, *NUMBERED}:
        outranked += EULER
    if roles & {*QUATERNION, *EULER} or not roles >= set(MATRIX):
        outranked += MATRIX
    if any(column.is_stamp for column in columns):
        columns = [column for column in columns if column.kind != "time" or column.is_stamp]
    columns = [column for column in columns if column.role not in outranked]
    whole = {c.role for c in columns if c.role in ACCELERATION and not _WITHOUT_GRAVITY.search(c.name)}
    columns = [c for c in columns if c.role not in whole or not _WITHOUT_GRAVITY.search(c.name)]
    _check_unique(columns)
    by_role = {column.role: column for column in columns}
    numbered = [by_role.pop(role) for role in NUMBERED if role in by_role]
    if len(numbered) == 4:
        if quaternion_order is None:
            raise ValueError(
                f"the columns {numbered[0].name!r} to {numbered[3].name!r} do not say which is w; "
                'give quaternion_order="xyzw" or quaternion_order="wxyz"'
            )
        by_role |= {f"q{axis}": column for axis, column in zip(quaternion_order, numbered, strict=True)}
    missing = [role for role in QUATERNION if role not in by_role]
    if missing and (numbered or len(missing) < 4):
        raise ValueError(
            f"the quaternion lacks {', '.join(missing)}; if they have other names, name the columns in order "
            "by columns="
        )
    return by_role


def _check_unique(columns: Sequence[Column]) -> None:
    alike = [[other for other in columns if other.role == column.role] for column in columns]
    if not (rivals := next((each for each in alike if len(each) > 1), None)):
        return
    first, second = rivals[:2]
    choices = [spelled([each[: choice + 1][-1] for each in alike]) for choice in (0, 1)]
    raise ValueError(
        f"the columns {first.name!r} and {second.name!r} both give {first.role}; "
        f'give columns="{choices[0]}" for the first, or columns="{choices[1]}" for the second'
    )


def spelled(columns: Sequence[Column]) -> str:
    """Return a value for `columns=` that reads just these columns, with their units."""
    marine = {role: name for name, role in MARINE.items()}
    names = ["-"] * (max(column.position for column in columns) + 1)
    for column in columns:
        name = marine[column.role] if column.marine else column.role
        names[column.position] = f"{name}_{column.unit}" if column.unit and column.kind else name
    if "nanosec" in names:
        names = ["sec" if name == "time_s" else name for name in names]
    return ",".join(names)


def scales(columns: Sequence[Column], kind: str, given: str | None) -> dict[str, float | None]:
    """Return the size in SI of the unit of each role of this kind. It is None if none is named."""
    units, argument = UNITS[kind], f"{kind}_unit"
    ours = [column for column in columns if column.kind == kind and column.role != "nanosec"]
    for column in ours:
        if column.unit is not None and column.unit not in units:
            raise ValueError(
                f"the column {column.name!r} has the unknown {kind} unit {column.unit!r}; convert it, "
                "or if it is a known unit under another name, name the columns in order by columns="
            )
    bare = [column for column in ours if column.unit is None]
    stated = [column for column in ours if column.unit is not None]
    if given is None and bare and (kind == "angle" or any(units[c.unit or ""] != 1.0 for c in stated)):
        example = f'{argument}="{next(iter(units))}", or another'
        example = 'angle_unit="deg" or angle_unit="rad"' if kind == "angle" else example
        raise ValueError(f"the column {bare[0].name!r} has no unit; give {example}")
    if given is not None and stated and not bare and all(units[c.unit or ""] != units[given] for c in stated):
        raise ValueError(f'{argument}="{given}" contradicts the column {stated[0].name!r}')
    return {column.role: units.get(column.unit or given or "") for column in ours}
