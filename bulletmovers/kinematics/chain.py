"""A chain of joints that carries a deck, and how the deck moves as they do.

A deck on a curve is the end of such a chain too: it slides along X, Y and Z, and then yaws and pitches.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bulletmovers.core import pose as pm
from bulletmovers.core.cframe import from_pose
from bulletmovers.core.checks import Array
from bulletmovers.core.pose import Pose, Vec


class Step(NamedTuple):
    """One step along a chain: a fixed offset, and then perhaps a joint's move."""

    offset: Pose = pm.IDENTITY
    column: int | None = None
    """Which of a path's coordinates is the joint's position. None means that there is no joint."""
    axis: Vec = pm.UP
    slides: bool = False


_X, _Y = (1.0, 0.0, 0.0), (0.0, 1.0, 0.0)
DECK = (
    *(Step(column=column, axis=axis, slides=True) for column, axis in enumerate((_X, _Y, pm.UP))),
    Step(column=3),
    Step(column=4, axis=_Y),
)
"""The chain of a deck whose coordinates are x, y, z, yaw and pitch. A level one has only the first four."""


class Rates(NamedTuple):
    """How a frame moves along a path: derivatives by the distance, in its own axes.

    Each is a (3, n) array.
    """

    velocity: Array
    acceleration: Array
    spin: Array
    spin_rate: Array
    up: Array
    """The world's Z axis."""


def rates_of(chain: Sequence[Step], positions: Array, first: Array, second: Array) -> Rates:
    """Return the Rates of a chain's last frame, by the forward pass of the recursive Newton-Euler algorithm.

    The coordinates and their two derivatives have a row for each place.
    """
    rates = np.zeros((len(Rates._fields), 3, len(positions)))
    rates[-1, 2] = 1.0
    for offset, column, axis, slides in chain:
        if offset != pm.IDENTITY:
            _shift(rates, np.reshape(offset[0], (3, 1)))
            rates = from_pose(offset).to_matrix()[:3, :3].T @ rates
        if column is None:
            continue
        way = np.reshape(axis, (3, 1))
        speed, gain = way * first[:, column], way * second[:, column]
        if slides:
            _shift(rates, way * positions[:, column])
            rates[0] += speed
            rates[1] += gain + 2.0 * _cross(rates[2], speed)
        else:
            cos, sin = np.cos(positions[:, column]), np.sin(positions[:, column])
            across = np.cross(np.eye(3), axis) @ rates  # the axis crossed with each vector
            rates = cos * rates - sin * across + (1.0 - cos) * (way @ way.T @ rates)
            rates[3] += gain + _cross(rates[2], speed)
            rates[2] += speed
    return Rates(*rates)


def _shift(rates: Array, arm: Array) -> None:
    """Make rates those of another point on the same frame."""
    if rates[2:4].any():
        swing = _cross(rates[2], arm)
        rates[0] += swing
        rates[1] += _cross(rates[3], arm) + _cross(rates[2], swing)


def _cross(a: Array, b: Array) -> Array:
    return np.array([a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]])
