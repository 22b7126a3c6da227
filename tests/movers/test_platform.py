import math

import numpy as np
import pytest
from scenes import bodies, readings
from scenes.readings import DT

import bulletmovers as bm
from bulletmovers import CFrame, MovingPlatform

STOPS = [(1, 0, 0), (1, 1, 0), (1, 1, 1)]


@pytest.fixture
def deck(world):
    return bodies.deck(world, at=(0, 0, 0.1))


@pytest.mark.parametrize("limit", [10, None])
@pytest.mark.parametrize(
    ("mode", "order"), [("loop", [0, 1, 2, 0, 1, 2]), ("ping_pong", [0, 1, 2, 1, 0, 1]), ("once", [0, 1, 2])]
)
def test_modes(world, deck, mode, order, limit):
    platform = MovingPlatform(deck, STOPS, mode=mode, max_acceleration=limit)
    reached = readings.record(platform.stop_reached)
    world.run(6)
    assert reached[:6] == order
    assert platform.is_moving() == (mode != "once")


def test_a_lift_waits_for_calls_and_queues_them(world, deck):
    lift = MovingPlatform(deck, STOPS, mode="call", dwell=0.2)
    reached = readings.record(lift.stop_reached)
    world.run(1)
    assert not lift.is_moving()
    lift.go_to(2)
    lift.go_to(0)
    lift.stop_reached.once(lambda _: lift.go_to(1))
    assert lift.is_moving()
    world.run(10)
    assert reached == [2, 0, 1]
    assert tuple(readings.position(world, deck.id)) == STOPS[1]
    with pytest.raises(ValueError, match="index must be from 0 to 2"):
        lift.go_to(3)


def test_named_stops_go_by_their_numbers(world, deck):
    stops = {"Pos10": (4, 0, 0), "Pos2": (3, 0, 0), "Start": (2, 0, 0), "Pos0": (1, 0, 0)}
    platform, places = MovingPlatform(deck, stops, mode="once"), []
    platform.stop_reached.connect(lambda _: places.append(deck.get_pivot().position[0]))
    world.run(9)
    assert places == [1, 2, 3, 4]


@pytest.mark.parametrize("dwell", [0, 0.5])
def test_it_keeps_its_limits_and_rests_exactly_on_each_stop(world, deck, dwell):
    stops = [(7.3, 0, 0), (7.3, 0.013, 0), (0.1, 2, 3)]
    MovingPlatform(deck, stops, speed=2, max_acceleration=1.5, dwell=dwell, mode="once")
    points = readings.track(world, deck.id, 3200)
    assert readings.peak(points, 1) == pytest.approx(2)
    assert readings.peak(points, 2) == pytest.approx(1.5)
    resting = [np.flatnonzero(np.abs(points - stop).max(axis=1) < 1e-12) for stop in stops]
    assert [len(ticks) for ticks in resting[:2]] == [1 + max(1, dwell * 240)] * 2
    assert resting[0][0] * DT == pytest.approx(7.3 / 2 + 2 / 1.5, abs=2 * DT)


@pytest.mark.parametrize("travel", [0, 0.5, 6])
def test_it_turns_the_short_way_in_step_and_within_limits(world, deck, travel):
    goal = CFrame.angles(0, 0, 4) + (travel, 0, 0)
    MovingPlatform(deck, [goal], turn_speed=0.8)
    yaws = [0]
    for _ in range(1400):
        world.step()
        pose = readings.pose(world, deck.id)
        yaws.append(pose.to_orientation()[2])
        assert pose.position[0] == pytest.approx(travel * yaws[-1] / (4 - math.tau), abs=1e-6)
    assert pose.is_close(goal)
    assert np.abs(np.diff(yaws)).max() / DT == pytest.approx(0.8)
    assert np.abs(np.diff(yaws, 2)).max() / DT**2 < 1 + 1e-5


def test_a_point_keeps_the_orientation(world, deck):
    MovingPlatform(deck, [CFrame.angles(0.2, 0, 0.5), (1, 0, 0)], mode="once")
    world.run(5)
    assert readings.pose(world, deck.id).is_close(CFrame.angles(0.2, 0, 0.5) + (1, 0, 0))


def test_pause_resume_and_set_speed_keep_the_limit(world, deck):
    platform = MovingPlatform(deck, [(12, 0, 0)], speed=2)
    points = [readings.track(world, deck.id, 600)]
    for action, speed in [
        (platform.pause, 0),
        (platform.resume, 2),
        (lambda: platform.set_speed(0), 0),
        (lambda: platform.set_speed(0.5), 0.5),
    ]:
        action()
        points.append(readings.track(world, deck.id, 600)[1:])
        assert readings.velocity(world, deck.id)[0] == pytest.approx(speed)
        assert platform.is_moving() == (action != platform.pause)
    assert platform.get_speed() == 0.5
    assert readings.peak(np.concatenate(points), 2) < 1 + 1e-6


def test_it_finds_its_way_after_a_teleport(world, deck):
    MovingPlatform(deck, [(4, 0, 0)])
    world.run(1)
    deck.teleport((4, 3, 0))
    points = readings.track(world, deck.id, 1000)
    assert readings.peak(points, 2) < 1 + 1e-6
    assert tuple(points[-1]) == (4, 0, 0)


def test_the_classic_platform_follows_its_rule(world, deck):
    stops, expected = [CFrame.angles(0, 0, 1) + (1, 0, 0), CFrame((1, 2, 0))], CFrame()
    MovingPlatform(deck, stops, speed=2, max_acceleration=None)
    for _ in range(600):
        distance = np.linalg.norm(stops[0].position - expected.position)
        if distance <= 0.05:
            expected, stops = stops[0], stops[::-1]
        else:
            expected = (
                expected.lerp(stops[0], 2 * DT).rotation + expected.lerp(stops[0], 2 * DT / distance).position
            )
        world.step()
        assert readings.pose(world, deck.id).is_close(expected)


def test_the_classic_snap_flings_no_rider(world, deck):
    crate = bodies.crate(world, (0, 0, 0.3))
    world.run(0.2)
    MovingPlatform(deck, [(0, 0, 0.3), (0.3, 0, 0.3), (0.6, 0, 0.3)], speed=0.1, max_acceleration=None)
    assert readings.max_slip(deck, [crate], 8, every=1) < 0.003


def test_what_is_refused(deck):
    with pytest.raises(ValueError, match="stops is empty"):
        MovingPlatform(deck, [])
    with pytest.raises(ValueError, match="'loop', 'ping_pong', 'once', 'call'"):
        MovingPlatform(deck, STOPS, mode="pingpong")
    with pytest.raises(bm.BulletMoversError, match="mode='call'"):
        MovingPlatform(deck, STOPS).go_to(0)


@pytest.mark.parametrize(("distance", "seconds"), [(0, 3), (1, 3), (4, 4)])
def test_the_classic_platform_keeps_to_a_turn_speed_that_it_is_given(world, distance, seconds):
    deck, stop = bodies.deck(world), CFrame.angles(0, 0, 1.5) + (distance, 0, -0.1)
    MovingPlatform(deck, [stop], speed=1, turn_speed=0.5, max_acceleration=None, mode="once")
    halfway = deck.forecast(seconds / 2)
    world.run(seconds / 2)
    assert readings.pose(world, deck.id).is_close(CFrame.angles(0, 0, 0.75) + (distance / 2, 0, -0.1), 1e-6)
    assert halfway.is_close(deck.get_pivot())
    world.run(seconds / 2 + DT)
    assert readings.pose(world, deck.id).is_close(stop, 1e-6)
