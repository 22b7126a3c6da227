"""plan_motion against closed forms, and with the engine as the judge."""

import math
import pickle

import numpy as np
import pytest
from scenes import bodies, loaded_routes, readings
from scenes.readings import G

import bulletmovers as bm

LINE = bm.Curve([(0, 0, 0), (10, 0, 0)])
CRATE, TALL = bm.Load((0.4, 0.4, 0.4), friction=0.25), bm.Load((0.3, 0.3, 1.2), friction=0.8)


def closed_form(length, speed, acceleration):
    if speed * speed / acceleration < length:
        return length / speed + speed / acceleration
    return 2 * math.sqrt(length / acceleration)


def sampled(motion, read):
    return np.array([read(t) for t in np.linspace(0, motion.duration, 1001)])


@pytest.mark.parametrize("facing", ["path", 0.0, math.pi / 2])
@pytest.mark.parametrize("speed", [0.05, 3, 100])
@pytest.mark.parametrize(("load", "limit"), [(CRATE, 0.25 * G), (TALL, 0.3 / 1.2 * G)])
def test_a_straight_run_takes_the_closed_form_time(load, limit, speed, facing):
    motion = bm.plan_motion(LINE, speed=speed, loads=[load], facing=facing)
    assert motion.duration == pytest.approx(closed_form(10, speed, 0.9 * limit), rel=0.005)


def test_a_cruise_does_not_flutter():
    motion = bm.plan_motion(LINE, speed=1, max_acceleration=1)
    profile = motion._profile
    assert not profile.accelerations[(profile.times > 1.01) & (profile.times < 9.99)].any()


def test_a_margin_and_a_plain_limit():
    assert bm.plan_motion(LINE, speed=9, loads=[TALL], margin=0.5).duration == pytest.approx(
        closed_form(10, 9, G / 8), rel=0.005
    )
    motion = bm.plan_motion(loaded_routes.circle(4), speed=9, max_acceleration=1)
    assert np.linalg.norm(sampled(motion, motion.acceleration), axis=1).max() == pytest.approx(
        0.995, abs=0.006
    )
    assert np.linalg.norm(sampled(motion, motion.velocity), axis=1).max() == pytest.approx(2, rel=0.005)


def test_the_aisle():
    loads = [
        bm.Load((0.3, 0.3, 1.2), at=(0.5, 0, 0)),
        bm.Load((0.4, 0.4, 0.4), at=(-0.5, 0, 0), friction=0.25),
    ]
    aisle = bm.Curve([(0, 0, 0), (10, 0, 0), (10, 10, 0)], blend_radius=3)
    motion = bm.plan_motion(aisle, speed=3, loads=loads)
    assert motion.duration < 8.5
    assert loaded_routes.slip(motion, loads) < 0.001
    assert motion(99).is_close(bm.CFrame.angles(0, 0, math.pi / 2) + (10, 10, 0))


@pytest.mark.sweep(1)
@pytest.mark.parametrize("seed", range(12))
def test_a_plan_holds_its_loads_and_a_faster_one_does_not(seed):
    haul = loaded_routes.draw(seed)
    motion = loaded_routes.plan(haul)
    assert loaded_routes.slip(motion, haul.loads) < 0.002
    assert loaded_routes.paced_by_loads(haul, motion) > 0.05
    assert loaded_routes.slip(motion, haul.loads, faster=1.2) > 0.002


def test_a_crest_is_taken_no_faster_than_the_load_can_fall():
    hill = bm.Curve([(0, 0, 0), (30, 0, 0), (32, 0, 1), (34, 0, 0), (64, 0, 0)], blend_radius=1)
    loads = [bm.Load((0.6, 0.6, 0.1), friction=2)]
    motion = bm.plan_motion(hill, speed=12, loads=loads)
    assert -0.9 * G - 1e-6 < sampled(motion, motion.acceleration)[:, 2].min() < -0.7 * G
    assert loaded_routes.slip(motion, loads) < 0.002


@pytest.mark.parametrize(
    "points", [[(0, 0, 0), (0, 0, 5)], [(0, 0, 0), (0, 0, -5)], [(0, 0, 0), (3, 0, 0), (3, 0, 4), (3, 3, 4)]]
)
def test_vertical_legs(points):
    loads = [bm.Load((0.4, 0.4, 0.4), at=(0.8, 0, 0))]
    motion = bm.plan_motion(bm.Curve(points, blend_radius=0.5), speed=3, loads=loads)
    assert motion(motion.duration).position == pytest.approx(points[-1])
    assert loaded_routes.slip(motion, loads) < 0.002


def test_a_load_with_no_friction_can_only_go_up_and_down():
    ice = bm.Load((0.4, 0.4, 0.4), friction=0)
    motion = bm.plan_motion(bm.Curve([(0, 0, 0), (0, 0, 5)]), speed=2, max_acceleration=3, loads=[ice])
    assert motion.duration == pytest.approx(closed_form(5, 2, 3), rel=0.005)
    assert loaded_routes.slip(motion, [ice]) < 0.002
    bend = bm.Curve([(0, 0, 0), (0, 0, 5), (5, 0, 5)], blend_radius=1)
    with pytest.raises(
        ValueError, match=r"4\.00 m along the curve, at \(0, 0, 4\), loads\[1\] slides.*no friction"
    ):
        bm.plan_motion(bend, speed=2, loads=[CRATE, ice])


def test_it_needs_some_limit():
    with pytest.raises(ValueError, match="give loads, or max_acceleration"):
        bm.plan_motion(LINE, speed=1)


def test_its_derivatives_are_those_of_its_poses():
    motion, h = loaded_routes.plan(loaded_routes.draw(1)), 1e-6
    for t in np.linspace(0.01, motion.duration - 0.01, 23):
        before, after = motion(t - h), motion(t + h)
        assert motion.velocity(t) == pytest.approx((after.position - before.position) / (2 * h), abs=1e-6)
        turn = (after * before.inverse()).to_orientation()
        assert motion.angular_velocity(t) == pytest.approx(np.divide(turn, 2 * h), abs=1e-6)
        change = motion.velocity(t + h) - motion.velocity(t - h)
        assert motion.acceleration(t) == pytest.approx(change / (2 * h), abs=1e-4)
    for t in (-1, motion.duration + 1):
        assert not np.any([motion.velocity(t), motion.angular_velocity(t), motion.acceleration(t)])


def test_a_trajectory_has_derivatives_too():
    times = np.linspace(0, 4, 401)
    spiral = [bm.CFrame.angles(0, 0, t) + (math.cos(t), math.sin(t), t) for t in times]
    motion = bm.Trajectory(times, spiral).relative_to(bm.CFrame.angles(math.pi / 2, 0, 0))
    h, t = 1e-4, 1.234
    assert motion.velocity(t) == pytest.approx((motion(t + h).position - motion(t - h).position) / (2 * h))
    assert motion.angular_velocity(t) == pytest.approx((0, -1, 0), abs=1e-6)
    assert np.linalg.norm(motion.acceleration(t)) == pytest.approx(1, abs=1e-4)
    assert not np.any([motion.velocity(5), motion.angular_velocity(-1), motion.acceleration(5)])


def test_a_plan_is_repeatable_and_can_be_pickled():
    haul = loaded_routes.draw(2)
    motion, again = loaded_routes.plan(haul), loaded_routes.plan(pickle.loads(pickle.dumps(haul)))
    copy = pickle.loads(pickle.dumps(motion))
    assert (motion.duration, motion(2.5)) == (again.duration, again(2.5)) == (copy.duration, copy(2.5))


def test_a_playback_pauses(world):
    deck, motion = bodies.deck(world), bm.plan_motion(LINE, speed=2, max_acceleration=1)
    playback = bm.Playback(deck, motion)
    finished = readings.record(playback.finished)
    world.run(1)
    playback.pause()
    world.run(9)
    assert (readings.position(world, deck.id)[0], finished) == (pytest.approx(0.5), [])
    assert not readings.velocity(world, deck.id).any()
    playback.resume()
    world.run(1)
    assert readings.position(world, deck.id)[0] == pytest.approx(2, abs=0.001)
    world.run(5.1)
    assert finished == [()]
