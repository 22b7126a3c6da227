"""Movers on movers: each does in its parent's frame what it would do on the ground."""

import numpy as np
import pybullet as p
import pytest
from scenes import bodies, motions, readings

import bulletmovers as bm
from bulletmovers import CFrame

CURVE = [(0, 0, 2), (2, 0, 2), (2, 2, 3)]
MOVERS = {
    "platform": lambda deck, **on: bm.MovingPlatform(deck, [(0, 0, 4), (1, 0, 2)], dwell=0.2, **on),
    "classic": lambda deck, **on: bm.MovingPlatform(
        deck, [(0, 0, 4), (1, 0, 2)], max_acceleration=None, **on
    ),
    "spinner": lambda deck, **on: bm.Spinner(deck, (0, 0, 1), space="world", about=(1, 0, 0), **on),
    "playback": lambda deck, **on: bm.Playback(
        deck, bm.Keyframes({0: (0, 0, 2), 1: (1, 0, 2)}), loop=True, **on
    ),
    "follower": lambda deck, **on: bm.CurveFollower(deck, bm.Curve(CURVE, blend_radius=1), **on),
    "path": lambda deck, **on: bm.CFrameMover(deck, speed=1, max_acceleration=2).follow(CURVE, **on),
}


def ship_at_sea(world):
    motions.play(ship := bodies.deck(world, (8, 8, 0.2), (0, 0, 0.1)), motions.six_dof)
    return ship


def cage(world, z=2):
    return bodies.deck(world, (2, 2, 0.2), (0, 0, z + 0.1))


def seen_from(parent, child):
    return readings.pose(parent.world, parent.id).to_object_space(readings.pose(child.world, child.id))


@pytest.mark.parametrize("name", MOVERS)
def test_it_moves_as_it_would_on_the_ground(world, name):
    with bm.World() as still:
        MOVERS[name](alone := cage(still))
        child = cage(world)  # before its parent, whose mover has its turn later
        parent = bodies.deck(world, (8, 8, 0.2), (0, 0, 0.1))
        MOVERS[name](child, relative_to=parent)
        motions.play(parent, motions.six_dof)
        for _ in range(8):
            forecast = child.forecast(0.5)
            world.run(0.5), still.run(0.5)
            assert seen_from(parent, child).is_close(readings.pose(still, alone.id), 1e-6)
            assert name == "path" or forecast.is_close(child.get_pivot(), 1e-9)


def test_a_crate_rides_a_hoist_at_sea(world):
    ship, deck = ship_at_sea(world), cage(world)
    hoist = bm.MovingPlatform(deck, [(0, 0, 2), (0, 0, 5)], mode="call", relative_to=ship)
    crate, agent = bodies.crate(world, (0.5, 0.5, 2.3)), bm.MovementAgent(world, (-0.5, -0.5, 2.1))
    world.run(0.3)
    hoist.go_to(1)
    start = readings.on_deck(deck, agent.body_id)
    assert readings.max_slip(deck, [crate], 8) < 0.0005
    assert hoist.current_stop == 1
    assert seen_from(ship, deck).position == pytest.approx((0, 0, 5), abs=1e-6)
    assert agent.ground == deck.id
    assert readings.on_deck(deck, agent.body_id) == pytest.approx(start, abs=0.1)  # it stays upright


def test_three_deep_in_any_order_and_through_a_teleport(world):
    decks = [bodies.deck(world, (8, 8, 0.2), (0, 0, 0.1)), *(cage(world, z) for z in (2, 4, 6))]
    for level in (3, 1, 2):
        bm.MovingPlatform(decks[level], [(1, 0, 2 * level)], mode="once", relative_to=decks[level - 1])
    bm.Spinner(decks[0], (0, 0, 0.3))
    crate = bodies.crate(world, (0.3, 0, 6.3))
    world.run(1)
    place = readings.on_deck(decks[3], crate)
    decks[0].teleport(CFrame.angles(0, 0, 2) + (50, 0, 0))
    world.run(2)
    for level in (1, 2, 3):
        assert seen_from(decks[level - 1], decks[level]).position == pytest.approx((1, 0, 2), abs=1e-6)
    assert readings.on_deck(decks[3], crate) == pytest.approx(place, abs=0.0005)


def test_a_cycle_is_refused(world):
    a, b, c = (cage(world, z) for z in (2, 4, 6))
    bm.Spinner(b, (0, 0, 1), relative_to=a)
    bm.Weld(world, b, c)
    for parent in (a, b, c):
        with pytest.raises(ValueError, match="that is a cycle"):
            bm.Spinner(a, (0, 0, 1), relative_to=parent)
    bm.Spinner(a, (0, 0, 1))


def test_it_goes_on_when_its_parent_is_released_and_stands_when_its_mover_ends(world):
    ship, deck, other = ship_at_sea(world), cage(world), cage(world, 9)
    bm.MovingPlatform(deck, [(0, 0, 4)], mode="once", relative_to=ship)
    spinner = bm.Spinner(other, (0, 0, 0), relative_to=ship)
    world.run(1)
    spinner.destroy()
    left_at = other.get_pivot()
    world.run(0.5)
    frame = ship.get_pivot()
    ship.release()
    world.run(3)
    assert readings.position(world, deck.id) == pytest.approx(frame * (0, 0, 4))
    assert readings.pose(world, other.id).is_close(left_at)


def test_a_hoist_at_sea_stops_on_a_crate_but_not_for_the_sea(world):
    ship, deck = ship_at_sea(world), cage(world, 1.5)
    crate = bodies.crate(world, (0, 0, 0.3))
    bm.MovingPlatform(deck, [(0, 0, 0.2)], speed=0.5, mode="once", on_crush="stop", relative_to=ship)
    crushed = readings.record(deck.crushed)
    world.run(5)
    assert crushed == [crate]
    assert seen_from(ship, deck).position[2] == pytest.approx(0.6, abs=0.01)


def test_a_recording_has_it_where_it_was(world, tmp_path):
    ship, deck = ship_at_sea(world), cage(world)
    bm.MovingPlatform(deck, [(0, 0, 4)], relative_to=ship)
    snapshot = world.snapshot()
    first = readings.track(world, deck.id, 100)
    world.restore(snapshot)
    with bm.record(world, tmp_path / "sea.html", paths=True):
        assert np.array_equal(readings.track(world, deck.id, 100), first)
    assert (tmp_path / "sea.html").stat().st_size > 1000


@pytest.mark.parametrize("jerk", [None, 4])
@pytest.mark.parametrize("goal", [0, 2, 3], ids=["back", "further", "aside"])
def test_an_interrupt_keeps_the_limits(world, goal, jerk):
    stops = [(0, 0, 2), (0, 0, 6), (0, 0, 9), (3, 0, 4)]
    lift = bm.MovingPlatform(deck := cage(world), stops, speed=2, max_jerk=jerk, mode="call")
    reached = readings.record(lift.stop_reached)
    lift.go_to(1), lift.go_to(0)
    first = readings.track(world, deck.id, 300)
    lift.go_to(goal, interrupt=True)
    assert lift.calls == [goal]
    points = np.vstack([first, readings.track(world, deck.id, 1700)[1:]])
    assert reached == [goal]
    assert points[-1] == pytest.approx(stops[goal])
    assert readings.peak(points, 2) <= 1.001
    assert jerk is None or readings.peak(points, 3) <= 1.01 * jerk
    if goal == 2:  # it does not halt on the way
        assert np.diff(points[300:700, 2]).min() > 0.003


def test_a_pivot_cannot_move_with_a_deck(world):
    with pytest.raises(bm.BulletMoversError, match="needs a target that is a KinematicBody"):
        bm.CFrameMover(bm.Pivot(), world=world).follow(CURVE, relative_to=cage(world))
    assert p.getNumBodies(world.client) == 1
