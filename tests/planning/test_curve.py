import math
import pickle

import numpy as np
import pytest
from scenes import loaded_routes

import bulletmovers as bm

CORNER = [(0, 0, 0), (10, 0, 0), (10, 10, 0)]


def along(curve, read, count=2001):
    return np.array([read(s) for s in np.linspace(0, curve.length, count)])


def test_a_circle_of_points_is_a_circle():
    curve = loaded_routes.circle(4)
    assert curve.length == pytest.approx(8 * math.pi, rel=1e-5)
    assert np.linalg.norm(along(curve, curve.position), axis=1) == pytest.approx(4, abs=1e-4)
    assert curve.position(curve.length * 1.25) == pytest.approx((0, 4, 0), abs=1e-6)
    assert curve.tangent(-curve.length / 4) == pytest.approx((1, 0, 0), abs=1e-6)


@pytest.mark.parametrize("seed", range(8))
def test_it_is_measured_by_distance_and_its_curvature_has_no_jumps(seed):
    curve = loaded_routes.draw(seed, closed=seed > 4).curve
    step, points, tangents = curve.length / 2000, along(curve, curve.position), along(curve, curve.tangent)
    assert np.linalg.norm(np.diff(points, axis=0), axis=1) == pytest.approx(step, rel=1e-3)
    assert (points[2:] - points[:-2]) / (2 * step) == pytest.approx(tangents[1:-1], abs=5e-3)
    curvatures = np.diff(tangents, axis=0) / step
    assert np.abs(np.diff(curvatures, axis=0)).max() < 0.15 * np.abs(curvatures).max()
    if curve.blend_radius is None:
        assert all(np.linalg.norm(points - point, axis=1).min() < 0.51 * step for point in curve.points)


@pytest.mark.parametrize(("radius", "reach"), [(3, 3), (50, 10)])
def test_a_blend_keeps_to_the_legs_outside_its_radius(radius, reach):
    curve = bm.Curve(CORNER, blend_radius=radius)
    points = along(curve, curve.position)
    off_the_legs = np.minimum(np.abs(points[:, 1]), np.abs(points[:, 0] - 10)) > 1e-9
    assert 0.4 * reach < np.linalg.norm(points[off_the_legs] - CORNER[1], axis=1).max() <= reach
    assert (curve.position(-1), curve.position(99)) == (pytest.approx(CORNER[0]), pytest.approx(CORNER[2]))


def test_repeated_points_change_nothing():
    twice = [point for point in CORNER for _ in range(2)]
    assert bm.Curve(twice).length == bm.Curve(CORNER).length
    assert bm.Curve([*twice, CORNER[0]], closed=True).length == bm.Curve(CORNER, closed=True).length


@pytest.mark.parametrize("blend_radius", [None, 1])
@pytest.mark.parametrize(
    ("points", "closed", "words"),
    [
        ([(1, 2, 3), (1, 2, 3)], False, "two or more different points, got 1"),
        (CORNER[:2], True, "three or more"),
        ([(0, 0, 0), (5, 0, 0), (2, 0, 0)], False, "doubles back"),
        ([(0, 0, 0), (5, 0, 0), (0, 0, 0)], False, "doubles back"),
        ([(0, 0, 0), (1, 1, 1), (2, 2, 2)], True, "doubles back"),
        ([(0, 0, 0)] * 10_001, False, "limit of 10,000"),
    ],
)
def test_points_that_make_no_curve(points, closed, blend_radius, words):
    with pytest.raises(ValueError, match=words):
        bm.Curve(points, closed=closed, blend_radius=blend_radius)


def test_it_can_be_pickled():
    curve = bm.Curve(CORNER, closed=True, blend_radius=2)
    assert np.array_equal(pickle.loads(pickle.dumps(curve)).position(9), curve.position(9))
