import math

import numpy as np
import pytest
from scenes import bodies, loaded_routes, readings

import bulletmovers as bm

LINE = bm.Curve([(0, 0, 0), (6, 0, 0)])


def test_it_jumps_to_the_start_with_its_riders_and_finishes_once(world):
    deck, crate = bodies.deck(world, at=(20, 0, 0)), bodies.crate(world, (21, 0, 0.2))
    world.run(0.2)
    follower = bm.CurveFollower(deck, LINE, speed=2)
    finished = readings.record(follower.finished)
    assert readings.position(world, crate) == pytest.approx((1, 0, 0.3), abs=1e-3)
    assert world.run_until(lambda: finished, 9)
    assert world.time - 0.2 == pytest.approx(5, abs=0.02)
    follower.resume()
    follower.set_speed(3)
    world.run(1)
    assert (follower.distance, finished) == (pytest.approx(6), [()])
    assert readings.position(world, crate) == pytest.approx((7, 0, 0.3), abs=1e-3)


def test_laps_have_no_jolt_at_the_seam(world):
    deck = bodies.deck(world)
    bm.CurveFollower(deck, loaded_routes.circle(4), speed=9, mode="loop")
    world.run(6)
    points = readings.track(world, deck.id, 240 * 26)
    speeds = np.linalg.norm(np.diff(points, axis=0), axis=1) * 240
    assert speeds == pytest.approx(2, rel=0.01)
    assert readings.peak(points, 2) < 1.001
    assert np.linalg.norm(points, axis=1) == pytest.approx(4, abs=1e-4)


def test_ping_pong_backs_to_the_start(world):
    deck = bodies.deck(world)
    follower = bm.CurveFollower(deck, LINE, speed=2, mode="ping_pong")
    x = readings.track(world, deck.id, 240 * 11)
    assert x[[1200, 1800, 2400, 2640], 0] == pytest.approx((6, 3, 0, 0.5), abs=0.02)
    assert readings.peak(x, 2) < 1.001
    assert readings.pose(world, deck.id).to_orientation() == pytest.approx((0, 0, 0))
    assert follower.distance == pytest.approx(x[-1, 0])


@pytest.mark.sweep(1)
@pytest.mark.parametrize("seed", range(8))
def test_pausing_or_changing_speed_anywhere_keeps_the_loads_aboard(world, seed):
    mode, random = ("loop", "ping_pong")[seed // 4], np.random.default_rng(seed)
    haul = loaded_routes.draw(seed, closed=mode == "loop")
    deck, boxes = loaded_routes.loaded_deck(world, haul.loads)
    follower = bm.CurveFollower(
        deck,
        haul.curve,
        speed=haul.speed,
        max_acceleration=None,
        loads=haul.loads,
        facing=haul.facing,
        mode=mode,
    )
    orders = [
        follower.pause,
        follower.resume,
        follower.resume,
        lambda: follower.set_speed(random.uniform(0, 8)),
    ]
    world.heartbeat.connect(lambda dt: random.random() < 0.01 and random.choice(orders)())
    seen = []
    world.stepped.connect(lambda dt: seen.append(follower.distance))
    assert readings.max_slip(deck, boxes, 15) < 0.002
    assert np.ptp(seen) > 3


def test_a_pause_brakes_within_the_limit_and_holds(world):
    deck = bodies.deck(world)
    follower = bm.CurveFollower(deck, bm.Curve([(0, 0, 0), (30, 0, 0)]), speed=2)
    world.run(3)
    follower.pause()
    points = readings.track(world, deck.id, 720)
    assert points[[482, 720], 0] == pytest.approx((6, 6), abs=0.002)
    assert not readings.velocity(world, deck.id).any()
    follower.resume()
    world.run(2)
    assert follower.distance == pytest.approx(8, abs=0.002)


def test_a_body_that_is_moved_goes_on_from_the_nearest_point(world):
    deck = bodies.deck(world)
    follower = bm.CurveFollower(deck, LINE, speed=2)
    world.run(1)
    deck.teleport(bm.CFrame.angles(0, 0, math.pi / 2) + (4, 2, 0))
    world.run(1)
    assert readings.pose(world, deck.id).is_close(bm.CFrame((4.5, 0, 0)), 0.001)
    assert follower.distance == pytest.approx(4.5, abs=0.001)


def test_a_loop_needs_a_closed_curve(world):
    deck = bodies.deck(world)
    with pytest.raises(ValueError, match="closed=True"):
        bm.CurveFollower(deck, LINE, mode="loop")
    assert readings.position(world, deck.id)[2] == -0.1
