"""Motion: what all the motions in this folder have in common."""

import math
from typing import Protocol

import numpy as np

from bulletmovers.core import pose as pm
from bulletmovers.core.checks import Array
from bulletmovers.core.pose import Pose, Quat, Vec


class Motion(Protocol):
    """An immutable function of time."""

    def pose_at(self, t: float) -> Pose: ...

    def sample(self, times: Array) -> Array:
        """The same for many times, with a column for each: a position and a quaternion."""


def columns_of(positions: Array, axis: Vec, angles: Array, orientation: Quat) -> Array:
    """Poses at `positions`, with `orientation` turned by each of `angles` times the length of `axis`."""
    columns, length = np.empty((7, len(angles))), math.hypot(*axis)
    columns[:3] = positions
    if length:
        half, half_turn = 0.5 * length * angles, pm.multiply((*pm.unit(axis), 0.0), orientation)
        np.dot(np.array([orientation, half_turn]).T, np.array([np.cos(half), np.sin(half)]), out=columns[3:])
    else:
        columns[3:] = np.array(orientation)[:, None]
    return columns


def along_line(start: Vec, direction: Vec, amounts: Array) -> Array:
    """Positions, as columns."""
    return np.asarray(np.multiply.outer(direction, amounts) + np.array(start)[:, None])
