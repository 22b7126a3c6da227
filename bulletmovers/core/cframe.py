"""CFrame: an immutable rigid transform."""

from __future__ import annotations

import math
from typing import Any, overload

import numpy as np

from bulletmovers.core import checks
from bulletmovers.core import pose as pm
from bulletmovers.core.checks import Array, VectorLike
from bulletmovers.core.pose import Pose, Quat, Vec
from bulletmovers.core.stored import SMALLEST

_PARALLEL = 1e-9  # the sine below which two directions give no usable cross product
_ORTHONORMAL = 1e-4  # admits a rotation matrix printed to five digits, but no scale or shear


class CFrame:
    """An immutable position and orientation. Z is up, and +X is forward.

    `a * b` composes two frames, `a * point` transforms a point, and `a + vector` or `a - vector` shifts a
    frame in the world's axes. A CFrame can be hashed and pickled.

    Args:
        position: its origin (m).
        quaternion: its orientation, as xyzw. It may have any length but zero.
    """

    __slots__ = ("_pose",)
    __array_ufunc__ = None  # `array * cframe` is a TypeError, not an array of objects
    _pose: Pose

    def __init__(self, position: VectorLike = (0, 0, 0), quaternion: VectorLike = (0, 0, 0, 1)) -> None:
        point = checks.vector("position", position)
        x, y, z, w = checks.floats("quaternion", quaternion, 4)
        length = math.hypot(x, y, z, w)
        if length < SMALLEST:
            raise ValueError("quaternion must not be zero")
        self._pose = point, (x / length, y / length, z / length, w / length)

    @staticmethod
    def angles(rx: float, ry: float, rz: float) -> CFrame:
        """Return the rotation Rx·Ry·Rz (rad). For PyBullet's Euler angles, use `from_orientation`."""
        x, y, z = _axis_turns(checks.number("rx", rx), checks.number("ry", ry), checks.number("rz", rz))
        return from_pose((pm.ZERO, pm.multiply(x, pm.multiply(y, z))))

    @staticmethod
    def from_orientation(roll: float, pitch: float, yaw: float) -> CFrame:
        """Return the rotation Rz(yaw)·Ry(pitch)·Rx(roll), for PyBullet's and URDF's Euler angles (rad)."""
        x, y, z = _axis_turns(
            checks.number("roll", roll), checks.number("pitch", pitch), checks.number("yaw", yaw)
        )
        return from_pose((pm.ZERO, pm.multiply(z, pm.multiply(y, x))))

    @staticmethod
    def from_axis_angle(axis: VectorLike, angle: float) -> CFrame:
        """Return the rotation by `angle` (rad) about `axis`, by the right-hand rule."""
        turn = pm.scale(checks.direction("axis", axis), checks.number("angle", angle))
        return from_pose((pm.ZERO, pm.from_rotation_vector(turn)))

    @staticmethod
    def from_matrix(matrix: Any) -> CFrame:
        """Return the frame of a 4x4 homogeneous matrix.

        Raises:
            ValueError: the matrix scales, shears or mirrors.
        """
        m = checks.table("matrix", matrix, 4)
        if m.shape != (4, 4) or not np.allclose(m[3], (0, 0, 0, 1)):
            raise ValueError("matrix must be 4x4 with the last row 0, 0, 0, 1")
        r = m[:3, :3]
        if np.abs(r @ r.T - np.eye(3)).max() > _ORTHONORMAL or np.linalg.det(r) < 0:
            raise ValueError("matrix must be rigid, but it scales, shears or mirrors")
        return CFrame(m[:3, 3], _matrix_quaternion(r))

    @staticmethod
    def look_at(at: VectorLike, target: VectorLike, up: VectorLike = (0, 0, 1)) -> CFrame:
        """Return the frame at the point `at` whose +X points at `target`, with no roll about that line.

        Raises:
            ValueError: `at` and `target` are the same point.
        """
        eye = checks.vector("at", at)
        sight = pm.sub(checks.vector("target", target), eye)
        if math.hypot(*sight) < SMALLEST:
            raise ValueError(f"target must differ from at; both are {eye}")
        upright = _least_turn(pm.UP, checks.direction("up", up))
        x, y, z = pm.rotate(pm.conjugate(upright), sight)
        level = math.hypot(x, y)
        yaw = math.atan2(y, x) if level > _PARALLEL * abs(z) else 0.0
        aim = CFrame.from_orientation(0.0, -math.atan2(z, level), yaw)
        return from_pose((eye, pm.multiply(upright, aim._pose[1])))

    @staticmethod
    def from_rotation_between(a: VectorLike, b: VectorLike) -> CFrame:
        """Return the least rotation that takes the direction `a` to the direction `b`."""
        return from_pose((pm.ZERO, _least_turn(checks.direction("a", a), checks.direction("b", b))))

    @property
    def position(self) -> Array:
        """Its origin (m)."""
        return np.array(self._pose[0])

    @property
    def quaternion(self) -> Array:
        """Its orientation, as a unit quaternion in the order xyzw."""
        return np.array(self._pose[1])

    @property
    def rotation(self) -> CFrame:
        """A frame with the same orientation, at the world's origin."""
        return from_pose((pm.ZERO, self._pose[1]))

    @property
    def look_vector(self) -> Array:
        """Its +X axis, as a unit vector in the world's axes."""
        return self.vector_to_world_space((1.0, 0.0, 0.0))

    @property
    def right_vector(self) -> Array:
        """Its -Y axis, as a unit vector in the world's axes."""
        return self.vector_to_world_space((0.0, -1.0, 0.0))

    @property
    def up_vector(self) -> Array:
        """Its +Z axis, as a unit vector in the world's axes."""
        return self.vector_to_world_space(pm.UP)

    def inverse(self) -> CFrame:
        """Return the transform that undoes this one."""
        return from_pose(pm.invert(self._pose))

    def lerp(self, other: CFrame, alpha: float) -> CFrame:
        """Return the frame at the fraction `alpha` of the way to `other`, straight and by the short arc."""
        return from_pose(pm.interpolate(self._pose, pose_of("other", other), checks.number("alpha", alpha)))

    def is_close(self, other: CFrame, tolerance: float = 1e-6) -> bool:
        """Return whether `other` is within `tolerance` metres and `tolerance` radians of this frame."""
        (p0, q0), (p1, q1) = self._pose, pose_of("other", other)
        apart = max(math.dist(p0, p1), math.hypot(*pm.turn_between(q0, q1)))
        return apart <= checks.non_negative("tolerance", tolerance)

    def align_up(self, normal: VectorLike) -> CFrame:
        """Return this frame, tipped in place by the least rotation that puts its +Z along `normal`."""
        position, q = self._pose
        tip = _least_turn(pm.rotate(q, pm.UP), checks.direction("normal", normal))
        return from_pose((position, pm.multiply(tip, q)))

    def to_world_space(self, cframe: CFrame) -> CFrame:
        """Convert a frame from this frame's axes to the world's."""
        return from_pose(pm.compose(self._pose, pose_of("cframe", cframe)))

    def to_object_space(self, cframe: CFrame) -> CFrame:
        """Convert a frame from the world's axes to this frame's."""
        return from_pose(pm.compose(pm.invert(self._pose), pose_of("cframe", cframe)))

    def point_to_world_space(self, point: VectorLike) -> Array:
        """Convert a point from this frame's axes to the world's."""
        return np.array(pm.apply(self._pose, checks.vector("point", point)))

    def point_to_object_space(self, point: VectorLike) -> Array:
        """Convert a point from the world's axes to this frame's."""
        return np.array(pm.unapply(self._pose, checks.vector("point", point)))

    def vector_to_world_space(self, vector: VectorLike) -> Array:
        """Convert a direction from this frame's axes to the world's. It is turned, and not shifted."""
        return np.array(pm.rotate(self._pose[1], checks.vector("vector", vector)))

    def vector_to_object_space(self, vector: VectorLike) -> Array:
        """Convert a direction from the world's axes to this frame's. It is turned, and not shifted."""
        return np.array(pm.rotate(pm.conjugate(self._pose[1]), checks.vector("vector", vector)))

    def to_orientation(self) -> Array:
        """Return roll, pitch and yaw (rad), as `from_orientation` takes them.

        If the frame looks straight up or down, its roll is given as 0.
        """
        # Half-angle form (Bernardes and Viollet 2022), which stays accurate at the poles.
        x, y, z, w = self._pose[1]
        upper, lower = math.hypot(w + y, z - x), math.hypot(w - y, z + x)
        half_sum, half_difference = math.atan2(z + x, w - y), math.atan2(z - x, w + y)
        if lower < _PARALLEL:
            half_sum = half_difference
        elif upper < _PARALLEL:
            half_difference = half_sum
        pitch = 2.0 * math.atan2(upper, lower) - math.pi / 2
        return np.array([pm.wrap(half_sum - half_difference), pitch, pm.wrap(half_sum + half_difference)])

    def to_matrix(self) -> Array:
        """Return its 4x4 homogeneous matrix."""
        matrix = np.eye(4)
        matrix[:3] = np.transpose([self.look_vector, -self.right_vector, self.up_vector, self.position])
        return matrix

    @overload
    def __mul__(self, other: CFrame) -> CFrame: ...
    @overload
    def __mul__(self, other: VectorLike) -> Array: ...
    def __mul__(self, other: CFrame | VectorLike) -> CFrame | Array:
        if isinstance(other, CFrame):
            return from_pose(pm.compose(self._pose, other._pose))
        return self.point_to_world_space(other)

    def __add__(self, vector: VectorLike) -> CFrame:
        return from_pose((pm.add(self._pose[0], checks.vector("vector", vector)), self._pose[1]))

    def __sub__(self, vector: VectorLike) -> CFrame:
        return from_pose((pm.sub(self._pose[0], checks.vector("vector", vector)), self._pose[1]))

    def __eq__(self, other: object) -> bool:
        return _key(self._pose) == _key(other._pose) if isinstance(other, CFrame) else NotImplemented

    def __hash__(self) -> int:
        return hash(_key(self._pose))

    def __getstate__(self) -> Pose:
        return self._pose

    def __setstate__(self, state: Pose) -> None:
        self._pose = state

    def __repr__(self) -> str:
        return f"CFrame({self._pose[0]}, {self._pose[1]})"


def from_pose(pose: Pose) -> CFrame:
    """Wrap a pose that is known to be valid."""
    cframe = CFrame.__new__(CFrame)
    cframe.__setstate__(pose)
    return cframe


def pose_of(name: str, value: Any) -> Pose:
    """Check an argument that must be a CFrame, and return its pose."""
    return checks.instance(name, value, CFrame)._pose


def placement(name: str, value: Any, orientation: Quat = pm.NO_TURN) -> Pose:
    """Check an argument that is a CFrame or a point, and return its pose. A point gets `orientation`."""
    return value._pose if isinstance(value, CFrame) else (checks.vector(name, value), orientation)


def _key(pose: Pose) -> Pose:
    position, (x, y, z, w) = pose
    return position, max((x, y, z, w), (-x, -y, -z, -w))  # q and -q are one rotation


def _axis_turns(rx: float, ry: float, rz: float) -> tuple[Quat, Quat, Quat]:
    return pm.from_rotation_vector((rx, 0.0, 0.0)), pm.from_rotation_vector((0.0, ry, 0.0)), pm.from_yaw(rz)


def _least_turn(a: Vec, b: Vec) -> Quat:
    axis = pm.cross(a, pm.add(a, b))  # equals a x b, and keeps its digits when b is almost -a
    sine, cosine = math.hypot(*axis), pm.dot(a, b)
    if sine < _PARALLEL and cosine < 0:
        axis = pm.cross(a, (0.0, 1.0, 0.0) if abs(a[1]) < 0.9 else (1.0, 0.0, 0.0))
    length = math.hypot(*axis)
    if length == 0.0:
        return pm.NO_TURN
    return pm.from_rotation_vector(pm.scale(axis, math.atan2(sine, cosine) / length))


def _matrix_quaternion(r: Array) -> Array:
    """Return an unnormalised quaternion: the largest row of the matrix 4·q·qᵀ (Shepperd 1978)."""
    outer = np.empty((4, 4))
    outer[:3, :3] = r + r.T + (1 - np.trace(r)) * np.eye(3)
    outer[3, :3] = outer[:3, 3] = r[2, 1] - r[1, 2], r[0, 2] - r[2, 0], r[1, 0] - r[0, 1]
    outer[3, 3] = 1 + np.trace(r)
    return np.array(outer[np.argmax(np.diag(outer))])
