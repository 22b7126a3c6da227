"""Motion: a pose as a function of time, and the arithmetic for sampling one in bulk."""

import math
from typing import Protocol, runtime_checkable

import numpy as np

from bulletmovers.core import pose as pm
from bulletmovers.core.checks import Array
from bulletmovers.core.pose import Pose, Quat, Vec


@runtime_checkable
class Motion(Protocol):
    """A pose as an immutable function of time, which can also be sampled at many times at once."""

    @property
    def duration(self) -> float:
        """The time at which it ends (s), which may be infinite."""

    def _pose_at(self, t: float) -> Pose:
        """Return the pose at `t` seconds from the motion's start."""

    def _sample(self, times: Array) -> Array:
        """Return the poses at ascending times, as columns of seven: a position and a quaternion."""


def pose_columns(positions: Array, axis: Vec, angles: Array, orientation: Quat) -> Array:
    """Return poses as `Motion._sample` does, from their positions and their turns about one axis.

    Each orientation is `orientation` turned about `axis`, by one of `angles` times the length of `axis`.
    """
    columns, length = np.empty((7, len(angles))), math.hypot(*axis)
    columns[:3] = positions
    if length:
        half, half_turn = 0.5 * length * angles, pm.multiply((*pm.unit(axis), 0.0), orientation)
        np.dot(np.array([orientation, half_turn]).T, np.array([np.cos(half), np.sin(half)]), out=columns[3:])
    else:
        columns[3:] = np.array(orientation)[:, None]
    return columns


def along_line(start: Vec, direction: Vec, amounts: Array) -> Array:
    """Return `start + amount * direction` for each amount, as columns."""
    return np.asarray(np.multiply.outer(direction, amounts) + np.array(start)[:, None])
