"""What particular programs write, and what their files leave unsaid."""

import re
from collections.abc import Sequence

import numpy as np

from bulletmovers.formats.columns import Column
from bulletmovers.formats.layout import Body, Line
from bulletmovers.formats.poses import are_rotations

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


def is_px4(names: Sequence[str]) -> bool:
    """Whether `ulog2csv` wrote this header."""
    return {"timestamp", "q[0]"} <= {name.lower() for name in names}


def motive_settings(lines: Sequence[Line], delimiter: str | None) -> dict[str, str]:
    """The pairs of names and values on the first line of a Motive export, in lower case; or none."""
    for line in lines:
        row = [cell.lower() for cell in line.cells(delimiter)]
        if row[:1] == ["format version"] and "length units" in row:
            return dict(zip(row[::2], row[1::2], strict=False))
    return {}


def with_length_unit(columns: Sequence[Column], unit: str | None) -> list[Column]:
    return [
        column._replace(unit=column.unit or unit) if column.kind == "length" else column for column in columns
    ]


def ros2_echo_names(row: Line, body: Body) -> list[str] | None:
    """`ros2 topic echo --csv` writes no header, but a row's stamp, frames and length show its type."""
    frames, cells = _ECHO_FRAMES.get(body.width, 0), row.cells(body.delimiter)
    figures = row.figures(body.delimiter)
    if (
        frames
        and all(map(str.isdigit, cells[:2]))
        and set(range(body.width)) - figures == set(range(2, 2 + frames))
    ):
        return ["header.stamp.sec", "header.stamp.nanosec", *["-"] * frames, *_POSE]
    return None


def preset_advice(row: Line, body: Body) -> str | None:
    """The preset that fits a row of a file with no header, if one does."""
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
