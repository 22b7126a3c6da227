"""Motion: what all the motions in this folder have in common."""

from typing import Protocol

import numpy as np

from bulletmovers.core.checks import Array
from bulletmovers.core.pose import Pose, Quat, Vec


class Motion(Protocol):
    """An immutable function of time."""

    def pose_at(self, t: float) -> Pose: ...

    def sample(self, times: Array) -> Array:
        """The same for many times, as rows of a position and a quaternion."""


def turned_about(axis: Vec, angles: Array, orientation: Quat) -> Array:
    """`orientation`, turned by each of `angles` times the length of `axis`, as rows."""
    x, y, z, w = orientation
    length = float(np.linalg.norm(axis))
    a, b, c = np.divide(axis, length or 1.0)
    quarter = a * w + b * z - c * y, b * w + c * x - a * z, c * w + a * y - b * x, -a * x - b * y - c * z
    half = (0.5 * length * angles)[:, None]
    return np.asarray(np.cos(half) * orientation + np.sin(half) * quarter)


def level_poses(positions: Array, yaws: Array) -> Array:
    rows = np.zeros((len(yaws), 7))
    rows[:, :3], rows[:, 5], rows[:, 6] = positions, np.sin(0.5 * yaws), np.cos(0.5 * yaws)
    return rows
