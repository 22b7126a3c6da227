import math

import numpy as np
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st
from scenes import bodies, readings
from scenes.readings import DT

import bulletmovers as bm
from bulletmovers import CFrame, CFrameMover


def manual(at=(0, 0, 0), **options):
    return CFrameMover(bm.Pivot(CFrame(at)), manual=True, **options)


def walk(mover, path, dt=0.01):
    """Follow the path to its end, and return the positions on the way."""
    mover.follow(path)
    points = [mover.get_position()]
    while mover.is_moving():
        assert len(points) < 30_000
        mover.step(dt)
        points.append(mover.get_position())
    return np.array(points)


def yaw(cframe):
    return cframe.to_orientation()[2]


def test_advance():
    pose, reached = CFrameMover.advance(CFrame(), (3, 0, 4), 1, 10, 0.5)
    assert (pose.position, reached) == (pytest.approx((0.3, 0, 0.4)), False)
    pose, reached = CFrameMover.advance(CFrame(), (0.1, 0.2, 0.3), 1, 10, 0.5)
    assert (tuple(pose.position), reached) == ((0.1, 0.2, 0.3), True)


@pytest.mark.parametrize(
    ("heading", "target", "speed", "expected"),
    [
        (0, (0, 5, 0), 1, 0.2),
        (3, (-5, -2, 0), 1, 3.2 - math.tau),
        (0, (5, 0.5, 0), 1, math.atan(0.1)),
        (1, (0, 0, 5), 1, 1),
        (1, (0, 0, 0), 1, 1),
        (0, (0, -5, 0), 0, -0.2),
    ],
)
def test_advance_turns_the_short_way_and_levels(heading, target, speed, expected):
    pose, _ = CFrameMover.advance(CFrame.from_orientation(0.3, 0.2, heading), target, speed, 2, 0.1)
    assert pose.to_orientation() == pytest.approx((0, 0, expected))


def test_a_body_moves_exactly_as_advance_says(world):
    deck = bodies.deck(world)
    mover = CFrameMover(deck, speed=3, turn_speed=4, step_distance=0, height_offset=0)
    path, expected = [(2, 1, 0.5), (-1, 2.1, 0.5), (-1, 2.1, 2)], deck.get_pivot()
    mover.follow(path)
    for goal in path:
        reached = False
        while not reached:
            expected, reached = CFrameMover.advance(expected, goal, 3, 4, DT)
            world.step()
            assert readings.pose(world, deck.id).is_close(expected, 1e-8)
    assert not mover.is_moving()


def test_a_step_is_reached_horizontally_and_inclusively():
    points = walk(manual(speed=1, height_offset=0), [(1, 0, 0)], dt=0.25)
    assert points[-1][0] == 0.75
    points = walk(manual(speed=1, height_offset=0), [(4, 0, 3)])
    assert 4 - points[-1][0] == pytest.approx(0.25, abs=0.01)


def test_a_steep_leg_is_really_travelled():
    points = walk(manual(speed=1), [(0, 0, 0), (0, 0, 3)])
    assert points[-1][2] == pytest.approx(2.75, abs=0.011)


@pytest.mark.parametrize(("given", "start", "expected"), [(None, 2, 1.5), (None, 0, 0), (0.2, 2, 0.2)])
def test_height_offset(given, start, expected):
    mover = manual((0, 0, start), height_offset=given, step_distance=0)
    walk(mover, [])
    assert walk(mover, [(3, 0, 0.5)])[-1][2] == 0.5 + expected
    assert walk(mover, [(6, 0, -1)])[-1][2] == pytest.approx(expected - 1)


class Wedged:
    def get_pivot(self):
        return CFrame()

    def pivot_to(self, cframe):
        pass


@pytest.mark.parametrize(
    "make", [lambda w: (Wedged(), 8), lambda w: (bodies.deck(w), 0.02), lambda w: (bodies.deck(w), 0)]
)
def test_stuck(world, make):
    target, speed = make(world)
    mover = CFrameMover(target, speed=speed, stuck_timeout=1, world=world)
    arrived = readings.record(mover.arrived)
    mover.follow([(5, 0, 0)])
    world.run_until(lambda: arrived, 3)
    assert arrived == [False]
    assert world.time == pytest.approx(1, abs=2 * DT)


def test_face_yields_to_a_path_and_resumes(world):
    deck = bodies.deck(world)
    mover = CFrameMover(deck, step_distance=0)
    mover.face((0, 5, 0))
    world.run(1)
    assert yaw(readings.pose(world, deck.id)) == pytest.approx(math.pi / 2)
    mover.follow([(5, 0, 0)])
    world.run(0.5)
    assert yaw(readings.pose(world, deck.id)) == pytest.approx(0, abs=1e-6)
    world.run(1)
    assert yaw(readings.pose(world, deck.id)) == pytest.approx(3 * math.pi / 4)
    mover.face(None)
    mover.teleport((9, 9, 9))
    world.run(1)
    assert readings.pose(world, deck.id).is_close(CFrame.angles(0, 0, 3 * math.pi / 4) + (9, 9, 9))


def test_nudge_shifts_every_step_but_the_last(world):
    deck = bodies.deck(world, at=(0, 0, 0.1))
    mover, places = CFrameMover(deck, step_distance=0), []
    mover.step_reached.connect(lambda *_: places.append(tuple(mover.get_position())))
    mover.follow([(4, 0, 0), (8, 0, 0), (12, 0, 0)])
    world.run(0.1)
    mover.set_nudge((0, 1, 0))
    world.run(3)
    assert places == [(4, 1, 0), (8, 1, 0), (12, 0, 0)]


def test_teleport_drops_the_path_then_jumps_with_the_riders(world):
    deck, crate = bodies.deck(world), bodies.crate(world)
    mover, ended_at = CFrameMover(deck, speed=1, max_acceleration=1), []
    mover.arrived.connect(lambda reached: ended_at.append((reached, round(mover.get_position()[1]))))
    mover.follow([(20, 0, 0)])
    world.run(2)
    mover.teleport((0, 30, 0))
    world.run(1)
    assert ended_at == [(False, 0)]
    assert readings.position(world, crate) == pytest.approx((1, 30, 0.3), abs=0.002)


@pytest.mark.parametrize(("loudness", "expected"), [(0.7, 0.7), (lambda speed: speed / 4, 0.5)])
def test_noise_comes_only_while_walking(loudness, expected):
    signal, target = bm.Signal(), bm.Pivot()
    heard = readings.record(signal)
    mover = CFrameMover(target, speed=2, manual=True, noise=bm.MoverNoise(signal, loudness=loudness))
    mover.step(3)
    walk(mover, [(3.5, 0, 0)])
    mover.step(3)
    assert [(pytest.approx(at[0]), *rest) for at, *rest in heard] == [
        (x, expected, target) for x in (1, 2, 3)
    ]


def test_a_limited_run_takes_the_textbook_time(world):
    deck = bodies.deck(world, at=(0, 0, 0.1))
    mover = CFrameMover(deck, speed=2, max_acceleration=1)
    mover.follow(bm.straight_line_path((0, 0, 0), (10, 0, 0), 99, max_step_distance=0.7))
    points = readings.track(world, deck.id, 1700)
    assert np.argmax(points[:, 0] > 10 - 1e-9) * DT == pytest.approx(10 / 2 + 2 / 1, abs=0.02)
    assert readings.peak(points, 2) < 1 + 1e-6
    assert not mover.is_moving()


coordinates = st.integers(-40, 40).map(lambda n: n / 10)
paths = st.lists(st.tuples(coordinates, coordinates, coordinates), min_size=1, max_size=5)


@settings(max_examples=40)
@given(paths, paths, st.sampled_from([0, 0.25, 1]), st.sampled_from([0.5, 3]))
def test_the_limit_holds_on_any_path_and_through_a_change_of_path(first, second, step_distance, limit):
    mover = manual(speed=3, max_acceleration=limit, step_distance=step_distance, height_offset=0)
    arrived, points = readings.record(mover.arrived), [np.zeros(3)] * 2
    mover.follow(first)
    for _ in range(100):
        mover.step(0.02)
        points.append(mover.get_position())
    points = np.array([*points, *walk(mover, second, 0.02)[1:], second[-1]])
    assert arrived[-1]
    assert np.linalg.norm(np.diff(points, axis=0), axis=1).max() / 0.02 < 3 + 1e-6
    assert np.linalg.norm(np.diff(points, 2, axis=0), axis=1).max() / 0.02**2 < limit + 1e-5


@pytest.mark.sweep(0)
@settings(max_examples=12)
@given(paths, st.sampled_from([0, 0.25]), st.sampled_from([2, 6]))
def test_the_limits_hold_for_a_body_too_and_it_lands_without_overshoot(path, step_distance, limit):
    with bm.World() as world:
        deck = bodies.deck(world, at=(0, 0, 0.1))
        mover = CFrameMover(
            deck, speed=3, turn_speed=2, max_acceleration=limit, step_distance=step_distance, height_offset=0
        )
        arrived, poses = readings.record(mover.arrived), [CFrame()] * 2
        world.stepped.connect(lambda dt: poses.append(readings.pose(world, deck.id)))
        mover.follow([*path, (9, 0, 0), (19, 0, 0)])
        world.run_until(lambda: arrived, 60)
        world.step(2)
    points = np.array([pose.position for pose in poses])
    yaws = np.unwrap([yaw(pose) for pose in poses])[:, None]
    assert (arrived, points[-1]) == ([True], pytest.approx((19, 0, 0), abs=1e-9))
    assert points[:, 0].max() < 19 + 1e-6
    assert max(readings.peak(points, 1) - 3, readings.peak(yaws, 1) - 2) < 1e-6
    assert max(readings.peak(points, 2), readings.peak(yaws, 2)) < limit + 1e-4


def test_stop_brakes_within_the_limit(world):
    deck = bodies.deck(world)
    mover = CFrameMover(deck, speed=2, max_acceleration=1)
    mover.follow([(50, 0, -0.1)])
    world.run(3)
    mover.stop()
    points = readings.track(world, deck.id, 600)
    assert points[-1, 0] - points[0, 0] == pytest.approx(2, abs=0.01)
    assert readings.peak(points, 2) < 1 + 1e-6


def test_a_manual_mover_ignores_the_world(world):
    deck = bodies.deck(world)
    mover = CFrameMover(deck, speed=1, manual=True)
    mover.follow([(5, 0, -0.1)])
    world.run(0.5)
    mover.step(0.1)
    world.run(0.5)
    assert readings.position(world, deck.id) == pytest.approx((0.1, 0, -0.1))


def test_what_is_refused(world):
    with pytest.raises(TypeError, match="world.kinematic"):
        CFrameMover(3)
    with pytest.raises(ValueError, match="manual=True"):
        CFrameMover(bm.Pivot())
    with pytest.raises(TypeError):
        CFrameMover(bm.Pivot(), manual=True, sped=3)
    with pytest.raises(bm.BulletMoversError, match="manual"):
        CFrameMover(bm.Pivot(), world=world).step(0.1)


@pytest.mark.sweep(3)
@pytest.mark.parametrize("limit", [0.2, 0.5, 3])
@pytest.mark.parametrize("end", [(10, 10), (20, 4), (2, 3)])
def test_with_a_limit_it_keeps_to_its_corners_and_arrives_at_rest_facing_its_way(world, limit, end):
    deck = bodies.deck(world, at=(0, 0, 0.1))
    mover, points = bm.CFrameMover(deck, speed=3, max_acceleration=limit), []
    world.stepped.connect(lambda dt: points.append(readings.position(world, deck.id)[:2]))
    mover.follow([(10, 0, 0), (*end, 0)])
    assert world.run_until(lambda: not mover.is_moving(), 60)
    arrival = readings.pose(world, deck.id)
    world.run(1)
    assert readings.pose(world, deck.id) == arrival
    assert arrival.is_close(bm.CFrame.angles(0, 0, math.atan2(end[1], end[0] - 10)) + (*end, 0), 1e-3)
    path = shapely.LineString([(0, 0), (10, 0), end])
    assert shapely.distance(path, shapely.points(points)).max() < mover.step_distance
