"""The formats of particular programs: how to recognise each, and what its maker says that it holds."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from bulletmovers.core.checks import Array
from bulletmovers.motion_files import layout, px4
from bulletmovers.motion_files.samples import Guess

METADATA = "Metadata.csv"
"""A file beside a recording that says how it was made."""
IN_EXPORTS = ("TotalAcceleration.csv", "Accelerometer.csv", "WristMotion.csv", "Raw Data.csv", "Inertial.csv")
"""The files to read from a folder or a zip file of Sensor Logger, phyphox or x-io, the best first."""


class Format(NamedTuple):
    """What is known of a file besides its cells. The caller's options overrule it."""

    header: Sequence[str] = ()  # the names of its columns, if it has none
    names: Mapping[str, str] = {}  # a pattern for names, and what they mean. The first that fits counts.
    time_unit: str | None = None  # for columns that name none, as are the next three
    length_unit: str | None = None
    angle_unit: str | None = None
    acceleration_unit: str | None = None
    hertz: str | None = None  # at which its time counts, up to `wrap`
    wrap: int = 2**32
    step: str | None = None  # s, if it is one series of `length` numbers that runs across its rows
    length: str | None = None
    quaternion_order: str | None = None
    convention: str | None = None
    sign: float = 1.0  # of its accelerations
    gravity: bool | None = None  # whether they include it
    mounted: bool = False  # as in Samples, and so is the next
    may_be: Sequence[str] = ()
    sibling: tuple[str, str] = ("", "")  # turns its name into that of a file with its gravity or attitude
    mend: Callable[[Array, dict[str, Array]], list[Guess]] | None = None  # from its times and its columns
    extras: str = ""  # a pattern for further columns that `mend` needs
    refusal: str | None = None  # unless one of the options in `unless` is given
    unless: Sequence[str] = ("columns",)

    def meanings(self, names: Sequence[str]) -> list[str]:
        """Return the names of columns as the library spells them."""

        def meaning(name: str) -> str:
            fits = ((re.fullmatch(old, name.strip().lower()), new) for old, new in self.names.items())
            return next((match.expand(new) for match, new in fits if match), name)

        return list(map(meaning, names))

    def as_table(self, text: str) -> str:
        """Return a file as rows of a time and a number, if it is one series that runs across its rows."""
        if self.step is None or self.length is None:
            return text
        rows = [re.findall(_NUMBER, row) for row in text.splitlines() if re.fullmatch(r"[-+.\dEe\s]*", row)]
        numbers, count = [number for row in rows for number in row], int(self.length)
        if not 0 <= len(numbers) - count < max(map(len, rows), default=0):  # the last row may be filled up
            raise ValueError(f"it says that it has {count} numbers, but {len(numbers)} can be read")
        rest = "".join(f"{k * float(self.step):.9f},{number}\n" for k, number in enumerate(numbers[:count]))
        return f"time_s,{self.header[0]}\n{rest}"


def _has(*names: str) -> str:
    """Return a pattern for a line that has cells which fit these patterns, in any order."""
    return "^" + "".join(f"(?=(?:.*,)?(?:{name})(?:,|$))" for name in names)


_NUMBER = r"[-+]?\d*\.?\d+(?:[Ee][-+]?\d+)?"
_XYZ = _has("x", "y", "z")
_AS_READINGS = {"([xyz])": r"a\1"}
_SENSOR_LOGGER, _RAW_SIGNS = _has("seconds.elapsed"), r"\A(?!.*\nmetadata:.*\btrue\b)"
_XSENS = _has("(?:packet)?counter|sampletimefine", r"(?:free)?acc_x|quat_(?:q0|w)|roll")
_PEER = r"^peer\b.*\n.*{}\nacceleration.time.\w+.in.units.of.(?P<acceleration_unit>g)\b"
_ECHO, _FIGURE = r"\A.*\n.*\n\d+,\d+,", r"(?:,[-+]?[\d.]+(?:e[-+]?\d+)?)"
_STAMP, _POSE = ("header.stamp.sec", "header.stamp.nanosec"), ("x", "y", "z", "qx", "qy", "qz", "qw")
_NAME = r"(?:[a-z_/][^,\n]*)?"
_BARE = rf"\A.*\n.*\n[-+]?[\d.][\d.e+-]*{_FIGURE}"
_NO_HEADER = "it has no header; name its columns in order by columns=, or give columns="
_NO_UP = 'the file does not say which axis is up; give convention="{}", or convention="nwu" if Z is up'
_NO_MOTION = "by its name, x, y and z are neither poses nor accelerations; give the accelerometer's file"
MATRIX_AXES = _NO_UP.format("camera")

# Each row has a program, patterns that must all be found in `_clues`, and fields of a Format. A pattern's
# named groups are fields too. Every row that fits counts, and a later one overrules an earlier one.
_ROWS: list[tuple[str, list[str], dict[str, Any]]] = [
    ("Any sensor", [_XYZ, r"\Afile:.*(?:accelerometer|totalacceleration)"], {"names": _AS_READINGS}),
    ("Any sensor", [_XYZ, r"\Afile:(?:.*(?:gyro(?:scope|\b)|magnetometer)|gravity\b)"],
        {"refusal": _NO_MOTION, "unless": ["columns", "length_unit"]}),
    ("MATLAB Mobile", [_XYZ, r"\Afile:(?:acceleration|sensorlog accel)\b"],
        {"names": _AS_READINGS, "acceleration_unit": "m/s^2", "gravity": True}),
    ("MATLAB Mobile", [_XYZ, r"\Afile:(?:sensorlog )?(?:ang(?:ular)?vel|mag(?:netic)?field|orient)"],
        {"refusal": _NO_MOTION, "unless": ["columns", "length_unit"]}),
    ("phyphox", [r"\blinear acceleration x \(m/s\^2\)"], {"gravity": False, "may_be": ["upright"]}),
    ("phyphox", [r"(?:^|,)acceleration x \(m/s\^2\)"], {"gravity": True}),
    ("Physics Toolbox", [_has("ax[^,]*", r"at\b[^,]*")], {"gravity": False, "may_be": ["upright"]}),
    ("Physics Toolbox", [r"\bgf[xyz]\b"],
        {"names": {r"gf([xyz])\b.*": r"a\1 (g)", r"(?:a[xyz]|roll|pitch)\b.*": "-"}, "gravity": True}),
    ("Sensor Logger", [_SENSOR_LOGGER], {"time_unit": "s", "names": {"time": "-"}}),
    ("Sensor Logger", [_SENSOR_LOGGER, _XYZ, r"\Afile:(?!.*(?:accelerometer|totalacc|gyro|magnet|gravity))"],
        {"refusal": "Sensor Logger has this header for every sensor, and only the file's name tells which; "
        'if it was Accelerometer.csv, name it so again, or give columns="-,time,az,ay,ax"'}),
    ("Sensor Logger", [_SENSOR_LOGGER, r"\Afile:.*accelerometer"], {"acceleration_unit": "m/s^2",
        "gravity": False, "sibling": ("Accelerometer", "Gravity"), "may_be": ["upright", "inverted"]}),
    ("Sensor Logger", [_SENSOR_LOGGER, r"\Afile:.*(?:total|uncalibrated)"], {"gravity": True}),
    ("Sensor Logger", [_SENSOR_LOGGER, r"^metadata:.*\b(?:ios|android)\b"], {"may_be": ["upright"]}),
    ("Sensor Logger", [_SENSOR_LOGGER, r"^metadata:.*\bios\b", _RAW_SIGNS], {"sign": -1}),
    ("Sensor Logger", [_SENSOR_LOGGER, r"^metadata:.*\bios\b", _RAW_SIGNS, r"\Afile:.*uncalibrated"],
        {"acceleration_unit": "g"}),
    ("Its watch app", [_SENSOR_LOGGER, r"\bgravityx\b"], {"acceleration_unit": "g", "gravity": False}),
    ("Its watch app", [_SENSOR_LOGGER, r"\bgravityx\b", _RAW_SIGNS], {"sign": -1}),
    ("SensorLog", [r"\bloggingtime\(txt\)"], {"sign": -1, "names": {
        "loggingtime.*": "logging time", "accelerometertimestamp.*": "time (s)", "motionuser(.*)": r"user \1",
        "accelerometeracceleration.*": r"\g<0>", ".*": "-"}}),
    ("Xsens", [_XSENS], {"acceleration_unit": "m/s^2", "angle_unit": "deg", "quaternion_order": "wxyz",
        "names": {r"quat_q(\d)": r"q\1"}}),
    ("Xsens", [_XSENS, r"\A(?![\s\S]*^//.*rate:)"], {"hertz": "1e4", "names": {"sampletimefine": "time"}}),
    ("Xsens", [_XSENS, r"^//.*(?:sample|update).rate:\W*(?P<hertz>[1-9][\d.]*)"],
        {"wrap": 2**16, "names": {"(?:packet)?counter": "time"}}),
    ("x-io", [_has(*(f"{part}(?: element)?" for part in "wxyz")) + r"(?!.*\b(?:[uv]|qx|yaw)\b)"],
        {"names": {"([wxyz])(?: element)?": r"q\1"}}),
    ("PX4", [_has("timestamp", r"(?:q|accelerometer_m_s2|delta_xy)\[0\]|xy_valid")], {
        "time_unit": "us", "length_unit": "m", "quaternion_order": "wxyz", "convention": "ned",
        "names": {"timestamp": "system time", "timestamp_sample": "time", "heading|yaw|a[xyz]": "-"},
        "sibling": ("local_position", "attitude"), "mend": px4.remove_resets, "extras": px4.EXTRAS,
        "mounted": True}),
    ("PEER", [_PEER.format(""), r"(?:^npts=\W*|^(?=.*npts.+dt))(?P<length>\d+)\D+?(?P<step>\d*\.\d+)"],
        {"header": ["ax"], "gravity": False, "mounted": True}),
    ("PEER", [_PEER.format(r"(?:\b(?:up|v|ver|vrt|u-?d)|z)")], {"header": ["az"]}),
    ("PEER", [_PEER.format(r"\b(?:dwn|down)")], {"header": ["az"], "sign": -1}),
    ("NISEE", [r"(?P<length>\d+) points at equal spacing of (?P<step>[\d.]+) sec", r"units are \(g\)"],
        {"header": ["ax"], "acceleration_unit": "g", "gravity": False, "mounted": True}),
    ("rostopic", [r"^%time,field\."], {"time_unit": "ns"}),
    ("ros2 topic echo", [rf"{_ECHO}{_NAME}{_FIGURE}{{7}}(?:{_FIGURE}{{36}})?$"],
        {"header": [*_STAMP, "header.frame_id", *_POSE]}),
    ("ros2 topic echo", [rf"{_ECHO}{_NAME},{_NAME}{_FIGURE}{{7}}(?:{_FIGURE}{{78}})?$"],
        {"header": [*_STAMP, "header.frame_id", "child_frame_id", *_POSE]}),
    ("TUM or EuRoC", [rf"{_BARE}{{7}}(?:{_FIGURE}{{9}})?$"], {"refusal": f'{_NO_HEADER}"tum" if a row is '
        'time, x, y, z, qx, qy, qz, qw, or columns="euroc" if qw is first and the time in ns'}),
    ("KITTI", [rf"{_BARE}{{11}}$"], {"refusal": f'{_NO_HEADER}"kitti" if a row is a 3 x 4 matrix, with rate= '
        'in Hz (10 for KITTI) and convention="camera" (or "nwu" if Z is up)'}),
    ("FAST", [r"\bptfm"], {"names": {  # unlike a ship's, these are in the world's axes
        r"ptfm_?surge(.*)": r"x\1", r"ptfm_?sway(.*)": r"y\1", r"ptfm_?heave(.*)": r"z\1",
        r"ptfm_?(roll|pitch|yaw)(.*)": r"\1\2"}}),
    ("Motive", [r"^format version,.*length units,(?P<length_unit>\w+)"],
        {"refusal": _NO_UP.format("y_up"), "unless": ["convention"]}),
    ("Motive", [r"^format version,.*rotation type,(?!quaternion)"], {"unless": ["columns"],
        "refusal": "its turns are Euler angles; export it from Motive with the Rotation Type Quaternion"}),
]  # fmt: skip


def format_of(file_name: str, text: str, metadata: str) -> Format:
    """Return what the rows that fit a file say about it. `metadata` is the text of its METADATA, or empty."""
    clues, fields = _clues(file_name, text, metadata), dict[str, Any](names={})
    for _, patterns, known in _ROWS:
        matches = [match for pattern in patterns if (match := re.search(pattern, clues, re.MULTILINE))]
        if len(matches) == len(patterns):
            fields |= known | {"names": known.get("names", {}) | fields["names"]}
            fields |= {name: value for match in matches for name, value in match.groupdict().items()}
    return Format(**fields)


def _clues(file_name: str, text: str, metadata: str) -> str:
    """Return a line for a file's name, one for its metadata, and its first lines, however it was saved.

    All is in lower case, with commas between the cells, and decimal points.
    """

    def plain(line: layout.TextLine) -> str:
        delimiter = next((mark for mark in "\t;|," if mark in line.text), None)
        cells = [line.text.strip()] if delimiter is None and line.is_comment else line.cells(delimiter)
        return ",".join(cell.replace(",", ".") for cell in cells).lstrip("#\ufeff ")

    said, lines = (list(map(plain, layout.first_lines(each))) for each in (metadata, text))
    return "\n".join([f"file:{file_name.replace('_', ' ')}", f"metadata:{','.join(said)}", *lines]).lower()
