"""Rigid transforms as plain tuples of floats. Code that runs on every tick uses these, for speed."""

import math
from typing import TypeAlias

from bulletmovers.core.stored import Number, Quaternion

Vec: TypeAlias = tuple[Number, Number, Number]
Quat: TypeAlias = Quaternion  # four floats of unit length, xyzw
Pose: TypeAlias = tuple[Vec, Quat]
Twist: TypeAlias = tuple[Vec, Vec]  # linear and angular velocity, in world axes

ZERO: Vec = (0.0, 0.0, 0.0)
UP: Vec = (0.0, 0.0, 1.0)
NO_TURN: Quat = (0.0, 0.0, 0.0, 1.0)
IDENTITY: Pose = (ZERO, NO_TURN)
NO_TWIST: Twist = (ZERO, ZERO)


def add(a: Vec, b: Vec) -> Vec:
    return a[0] + b[0], a[1] + b[1], a[2] + b[2]


def sub(a: Vec, b: Vec) -> Vec:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


def scale(a: Vec, k: float) -> Vec:
    return a[0] * k, a[1] * k, a[2] * k


def add_scaled(a: Vec, b: Vec, k: float) -> Vec:
    return a[0] + b[0] * k, a[1] + b[1] * k, a[2] + b[2] * k


def dot(a: Vec, b: Vec) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


def cross(a: Vec, b: Vec) -> Vec:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


def unit(a: Vec) -> Vec:
    """Return the direction of `a`, or zero if it has none."""
    length = math.hypot(*a)
    return (a[0] / length, a[1] / length, a[2] / length) if length else ZERO


def flat_distance(a: Vec, b: Vec) -> float:
    """The horizontal distance between two points."""
    return math.hypot(a[0] - b[0], a[1] - b[1])


def flat_miss(start: Vec, end: Vec, point: Vec) -> float:
    """Return how close the segment from `start` to `end` comes to `point`, horizontally."""
    dx, dy = end[0] - start[0], end[1] - start[1]
    px, py = point[0] - start[0], point[1] - start[1]
    squared = dx * dx + dy * dy
    along = min(1.0, max(0.0, (px * dx + py * dy) / squared)) if squared else 0.0
    return math.hypot(px - along * dx, py - along * dy)


def multiply(a: Quat, b: Quat) -> Quat:
    """Return the rotation b followed by a. It is normalised again, so that long chains do not drift."""
    ax, ay, az, aw = a
    bx, by, bz, bw = b
    x = aw * bx + ax * bw + ay * bz - az * by
    y = aw * by + ay * bw + az * bx - ax * bz
    z = aw * bz + az * bw + ax * by - ay * bx
    w = aw * bw - ax * bx - ay * by - az * bz
    k = 1.5 - 0.5 * (x * x + y * y + z * z + w * w)  # one Newton step toward 1 / length
    return x * k, y * k, z * k, w * k


def conjugate(q: Quat) -> Quat:
    return -q[0], -q[1], -q[2], q[3]


def rotate(q: Quat, v: Vec) -> Vec:
    x, y, z, w = q
    vx, vy, vz = v
    tx, ty, tz = 2.0 * (y * vz - z * vy), 2.0 * (z * vx - x * vz), 2.0 * (x * vy - y * vx)
    return vx + w * tx + y * tz - z * ty, vy + w * ty + z * tx - x * tz, vz + w * tz + x * ty - y * tx


def from_rotation_vector(v: Vec) -> Quat:
    angle = math.hypot(*v)
    if angle == 0.0:
        return NO_TURN
    k = math.sin(0.5 * angle) / angle
    return v[0] * k, v[1] * k, v[2] * k, math.cos(0.5 * angle)


def turn_between(a: Quat, b: Quat) -> Vec:
    """Return the rotation vector, in world axes, that takes a to b by the short arc."""
    (ax, ay, az, aw), (bx, by, bz, bw) = a, b
    if ax == ay == bx == by == 0.0 and (cosine := aw * bw + az * bz):  # both are level, as most decks are
        return 0.0, 0.0, 2.0 * math.atan((aw * bz - az * bw) / cosine)
    x, y, z, w = multiply(b, conjugate(a))
    sine = math.hypot(x, y, z)
    if sine == 0.0:
        return ZERO
    k = math.copysign(2.0 * math.atan2(sine, abs(w)) / sine, w)
    return x * k, y * k, z * k


def slerp(a: Quat, b: Quat, alpha: float) -> Quat:
    return multiply(from_rotation_vector(scale(turn_between(a, b), alpha)), a)


def interpolate(a: Pose, b: Pose, alpha: float) -> Pose:
    return add_scaled(a[0], sub(b[0], a[0]), alpha), slerp(a[1], b[1], alpha)


def from_yaw(yaw: float) -> Quat:
    return 0.0, 0.0, math.sin(0.5 * yaw), math.cos(0.5 * yaw)


def yaw_of(q: Quat) -> float:
    """Return the heading (rad) of the +X axis after the rotation `q`."""
    x, y, z, w = q
    return math.atan2(2.0 * (w * z + x * y), 1.0 - 2.0 * (y * y + z * z))


def wrap(angle: float) -> float:
    """Return the same angle within ±pi."""
    return math.remainder(angle, math.tau)


def apply(pose: Pose, point: Vec) -> Vec:
    (px, py, pz), (x, y, z) = pose[0], rotate(pose[1], point)
    return px + x, py + y, pz + z


def unapply(pose: Pose, point: Vec) -> Vec:
    """Convert a point from the world's axes to those of `pose`."""
    return rotate(conjugate(pose[1]), sub(point, pose[0]))


def compose(a: Pose, b: Pose) -> Pose:
    return apply(a, b[0]), multiply(a[1], b[1])


def invert(pose: Pose) -> Pose:
    back = conjugate(pose[1])
    return scale(rotate(back, pose[0]), -1.0), back
