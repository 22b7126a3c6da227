import math
import pickle

import numpy as np
import pybullet as p
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from random_poses import directions, frames, numbers, vectors
from scipy.spatial.transform import Rotation, Slerp

from bulletmovers import CFrame


def rotation(cframe):
    return Rotation.from_quat(cframe.quaternion)


def assert_turn(cframe, expected):
    assert (rotation(cframe) * expected.inv()).magnitude() < 1e-8


def close(a, b):
    assert_allclose(a, b, atol=1e-8)


@given(frames, frames, vectors)
def test_products_agree_with_scipy(a, b, v):
    assert_turn(a * b, rotation(a) * rotation(b))
    close((a * b).position, a.position + rotation(a).apply(b.position))
    close(a * v, a.position + rotation(a).apply(v))
    close(a.vector_to_world_space(v), rotation(a).apply(v))
    close(a.point_to_object_space(a.point_to_world_space(v)), v)
    close(a.vector_to_object_space(v), rotation(a).inv().apply(v))
    close((a + v).position, a.position + v)
    assert (a + v - v).is_close(a)


@given(frames, frames, frames)
def test_group_laws(a, b, c):
    assert ((a * b) * c).is_close(a * (b * c), 1e-9)
    assert (a * a.inverse()).is_close(CFrame(), 1e-9)
    assert a.to_world_space(a.to_object_space(b)).is_close(b, 1e-9)


@given(frames)
def test_axes_and_matrix(a):
    matrix = rotation(a).as_matrix()
    close(np.transpose([a.look_vector, -a.right_vector, a.up_vector]), matrix)
    close(a.to_matrix(), np.block([[matrix, a.position[:, None]], [np.zeros((1, 3)), 1]]))
    assert CFrame.from_matrix(a.to_matrix()).is_close(a, 1e-9)
    assert (a.rotation + a.position) == a
    assert CFrame.from_orientation(*a.to_orientation()).is_close(a.rotation, 1e-8)


@given(vectors, directions, numbers)
def test_angle_conventions(angles, axis, angle):
    assert_turn(CFrame.angles(*angles), Rotation.from_euler("XYZ", angles))
    assert_turn(CFrame.from_orientation(*angles), Rotation.from_euler("xyz", angles))
    assert_turn(CFrame.from_orientation(*angles), Rotation.from_quat(p.getQuaternionFromEuler(angles)))
    assert_turn(CFrame.from_axis_angle(axis * 3, angle), Rotation.from_rotvec(axis * angle))


def test_orientation_round_trip_and_poles():
    close(CFrame.from_orientation(0.3, -1.2, 2.9).to_orientation(), (0.3, -1.2, 2.9))
    for pitch in (math.pi / 2, -math.pi / 2):
        close(CFrame.from_orientation(0, pitch, 0.7).to_orientation(), (0, pitch, 0.7))


@given(frames, frames, st.floats(0, 1))
def test_lerp_takes_the_short_arc(a, b, alpha):
    close(a.lerp(b, alpha).position, a.position + alpha * (b.position - a.position))
    if (rotation(a).inv() * rotation(b)).magnitude() < 3.14:
        assert_turn(a.lerp(b, alpha), Slerp([0, 1], Rotation.from_quat([a.quaternion, b.quaternion]))(alpha))


@given(vectors, directions, directions)
def test_look_at_has_no_roll(at, sight, up):
    frame = CFrame.look_at(at, at + sight, up)
    close(frame.position, at)
    close(frame.look_vector, sight)
    close(frame.right_vector @ up, 0)
    assert frame.up_vector @ up > -1e-8


@given(directions, directions, frames)
def test_least_rotation(a, b, frame):
    for goal in (b, a, -a):
        turn = CFrame.from_rotation_between(a, goal)
        close(turn * a, goal)
        close(rotation(turn).magnitude(), math.atan2(np.linalg.norm(np.cross(a, goal)), a @ goal))
    close(frame.align_up(b).up_vector, b)
    close(frame.align_up(b).position, frame.position)


def test_is_an_immutable_value():
    frame = CFrame((1, 2, 3), (0, 0, 2, 2))
    frame.position[0] = 9
    assert frame == pickle.loads(pickle.dumps(frame)) == CFrame((1, 2, 3), (0, 0, -2, -2))
    assert len({frame, CFrame((1, 2, 3), (0, 0, -2, -2))}) == 1
    assert not frame.is_close(frame * CFrame.angles(1e-5, 0, 0))
    with pytest.raises(AttributeError):
        frame.position = (0, 0, 0)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: CFrame(quaternion=(0, 0, 0, 0)), "quaternion"),
        (lambda: CFrame.from_axis_angle((0, 0, 0), 1), "axis"),
        (lambda: CFrame.look_at((1, 1, 1), (1, 1, 1)), "target"),
        (lambda: CFrame.from_matrix(np.diag([2, 1, 1, 1])), "scales"),
        (lambda: CFrame.from_matrix(np.diag([-1, 1, 1, 1])), "mirrors"),
    ],
)
def test_degenerate_input(call, words):
    with pytest.raises(ValueError, match=words):
        call()
