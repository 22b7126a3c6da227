"""What particular programs write in their tables, and what those leave unsaid."""

import re
from collections.abc import Sequence

import numpy as np

from bulletmovers.formats.columns import POSITION, Column
from bulletmovers.formats.layout import Line, RowLayout
from bulletmovers.formats.samples import are_rotations

PX4 = 'PX4 logs need time_unit="us", quaternion_order="wxyz" and convention="ned"'
MOTIVE_AXES = (
    'the file does not say which axis is up; give convention="y_up", as Motive exports by default, '
    'or convention="nwu" if Z is up'
)
KITTI_AXES = (
    'the file does not say which axis is up; give convention="camera", as in KITTI\'s own files, '
    'or convention="nwu" if Z is up'
)
_POSE = ["x", "y", "z", "qx", "qy", "qz", "qw"]
# The frame names in a row, by its width: PoseStamped, the same with covariance, TransformStamped, Odometry.
_ECHO_FRAMES = {10: 1, 46: 1, 11: 2, 89: 2}
_FRAME_NAMES = ["header.frame_id", "child_frame_id"]
_OTHER_SENSORS = r"gyroscope|gyro\b|magnetometer|^gravity\b"


def is_px4(names: Sequence[str]) -> bool:
    """Return whether `ulog2csv` wrote this header."""
    return {"timestamp", "q[0]"} <= {name.lower() for name in names}


def motive_settings(lines: Sequence[Line], delimiter: str | None) -> dict[str, str]:
    """Return the settings on the first line of a Motive export, in lower case. Other files have none."""
    for line in lines:
        row = [cell.lower() for cell in line.cells(delimiter)]
        if row[:1] == ["format version"] and "length units" in row:
            return dict(zip(row[::2], row[1::2], strict=False))
    return {}


def with_length_unit(columns: Sequence[Column], unit: str | None) -> list[Column]:
    return [
        column._replace(unit=column.unit or unit) if column.kind == "length" else column for column in columns
    ]


def ros2_echo_names(row: Line, body: RowLayout) -> list[str] | None:
    """Return names for the output of `ros2 topic echo --csv`, which has no header, if this row fits."""
    frames, cells = _ECHO_FRAMES.get(body.width, 0), row.cells(body.delimiter)
    figures = row.figures(body.delimiter)
    if (
        frames
        and all(map(str.isdigit, cells[:2]))
        and set(range(body.width)) - figures == set(range(2, 2 + frames))
    ):
        return ["header.stamp.sec", "header.stamp.nanosec", *_FRAME_NAMES[:frames], *_POSE]
    return None


def preset_advice(row: Line, body: RowLayout) -> str | None:
    """Return advice that names the preset which fits a row of a file with no header, if one does."""
    cells = row.cells(body.delimiter)
    if not all(re.fullmatch(r"[-+]?\d+\.?\d*(e[-+]?\d+)?", cell, re.IGNORECASE) for cell in cells):
        return None
    numbers = np.array(cells, dtype=float)
    if len(cells) == 12 and are_rotations(numbers.reshape(1, 3, 4)[:, :, :3])[0]:
        return (
            'its rows are 3 x 4 matrices with no times, so give columns="kitti", rate= in Hz (10 for KITTI) '
            'and convention="camera" (or "nwu" if Z is up)'
        )
    if len(cells) >= 8 and abs(np.linalg.norm(numbers[4:8]) - 1) < 0.02:
        return (
            'give columns="tum" if a row is time, x, y, z, qx, qy, qz, qw, '
            'or columns="euroc" if qw comes first and the time is in ns'
        )
    return None


def is_sensor_logger(names: Sequence[str]) -> bool:
    """Return whether the Sensor Logger app wrote this header. It is the same for all of a phone's sensors."""
    return {name.lower() for name in names} >= {"time", "seconds_elapsed", *POSITION}


def sensor_in(file_name: str) -> str | None:
    """Return the sensor that a file's name speaks of, as the Sensor Logger app's do, in lower case."""
    found = set(
        re.findall(f"accelerometer|totalacceleration|{_OTHER_SENSORS}", file_name.lower().replace("_", " "))
    )
    return found.pop().replace("totalacceleration", "accelerometer") if len(found) == 1 else None


def says_gravity(names: Sequence[str], file_name: str) -> bool | None:
    """Return whether phyphox or Sensor Logger says that these accelerations include gravity.

    Others do not say.
    """
    if is_sensor_logger(names) and sensor_in(file_name):
        return re.search("total|uncalibrated", file_name, re.IGNORECASE) is not None
    texts = {name.lower() for name in names}
    if "absolute acceleration (m/s^2)" in texts or "linear acceleration x (m/s^2)" in texts:
        return "acceleration x (m/s^2)" in texts
    return None


def frame_columns(names: Sequence[str]) -> list[int | None]:
    """Return the positions of a ROS export's parent frame and child frame, where it has them."""
    patterns = r"(.*header[\W_]*)?frame_id", r".*child_frame_id"
    return [
        next((i for i, name in enumerate(names) if re.fullmatch(pattern, name, re.IGNORECASE)), None)
        for pattern in patterns
    ]
