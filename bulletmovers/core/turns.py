"""Quaternions (xyzw) and poses in bulk, as the last axis of arrays. A pose is a position and a quaternion."""

import numpy as np

from bulletmovers.core import pose as pm
from bulletmovers.core.checks import Array


def rotated(turns: Array, points: Array) -> Array:
    """Return points turned by quaternions (xyzw), which broadcast against them."""
    (x, y, z, w), (a, b, c) = np.moveaxis(turns, -1, 0), np.moveaxis(points, -1, 0)
    return np.stack(pm.rotate((x, y, z, w), (a, b, c)), axis=-1)


def inverse(turns: Array) -> Array:
    """Return the inverses of quaternions (xyzw)."""
    return np.asarray(turns * (-1, -1, -1, 1))


def product(first: Array, second: Array) -> Array:
    """Return the products of quaternions (xyzw), which broadcast against each other."""
    (u, a), (v, b) = (np.split(turns, [3], axis=-1) for turns in (first, second))
    return np.concatenate([a * v + b * u + np.cross(u, v), a * b - (u * v).sum(-1, keepdims=True)], axis=-1)


def applied(poses: Array, points: Array) -> Array:
    """Return points that are given in the axes of poses, in the axes that those are given in."""
    return np.asarray(poses[..., :3] + rotated(poses[..., 3:], points))


def composed(first: Array, second: Array) -> Array:
    """Return the second poses, which are given in the axes of the first, in the axes of those."""
    return np.concatenate(
        [applied(first, second[..., :3]), product(first[..., 3:], second[..., 3:])], axis=-1
    )


def inverted(poses: Array) -> Array:
    back = inverse(poses[..., 3:])
    return np.concatenate([rotated(back, -poses[..., :3]), back], axis=-1)
