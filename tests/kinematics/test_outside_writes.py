"""What a user does to a body, or to a mover, while the library has plans for it."""

import math

import numpy as np
import pybullet as p
import pytest
from scenes import bodies, readings

import bulletmovers as bm
from bulletmovers import CFrame


def platform(deck, goal):
    return bm.MovingPlatform(deck, [goal], speed=2)


def cframe_mover(deck, goal):
    bm.CFrameMover(deck, speed=2, max_acceleration=1, height_offset=0).follow([goal])


MOVERS = pytest.mark.parametrize("make", [platform, cframe_mover])


def cruising(world, make):
    deck = bodies.deck(world, at=(0, 0, 0.1))
    make(deck, (50, 0, 0))
    world.run(3)
    return deck


def speed_after(world, deck):
    world.step()
    return readings.peak(readings.track(world, deck.id, 1), 1)


@MOVERS
@pytest.mark.parametrize(
    ("place", "speed"),
    [((4, 1e-9, 0), 2), ((47, 4, 0), 2 * 0.6), ((49.5, 0, 0), 1), ((50, 9, 0), 0), ((55, 0, 0), 0)],
)
def test_after_a_push_it_keeps_the_speed_that_leads_on_and_from_which_it_can_stop(world, make, place, speed):
    deck = cruising(world, make)
    deck.pivot_to(place)
    assert speed_after(world, deck) == pytest.approx(speed, abs=0.01)
    points = readings.track(world, deck.id, 1800)
    assert readings.peak(points, 2) < 1 + 1e-6
    assert (np.diff(np.linalg.norm(points - (50, 0, 0), axis=1)) < 1e-9).all()


@MOVERS
def test_after_a_teleport_it_starts_from_rest(world, make):
    deck = cruising(world, make)
    deck.teleport((10, 0, 0))
    assert speed_after(world, deck) < 0.01


@pytest.mark.parametrize(
    "start",
    [
        lambda deck: bm.MovingPlatform(deck, [(3, 0, 0), CFrame.angles(0, 0, 2) + (3, 0, 0)], mode="once"),
        lambda deck: bm.CFrameMover(deck, speed=2, max_acceleration=2).follow([(3, 0, 0), (3, 3, 0)]),
        lambda deck: bm.CFrameMover(deck, speed=1).follow([(3, 0, 0), (3, 3, 0)]),
        lambda deck: bm.Spinner(deck, (0, 0, 1), about=(1, 0, 0)),
    ],
)
def test_a_nudge_of_nothing_on_every_tick_changes_nothing(start):
    def run(nudged):
        with bm.World() as world:
            deck = bodies.deck(world, at=(0, 0, 0.1))
            start(deck)
            if nudged:
                world.heartbeat.connect(lambda dt: deck.pivot_to(deck.get_pivot()))
            return [(world.step(20), readings.pose(world, deck.id))[1] for _ in range(90)]

    assert all(a.is_close(b, 1e-6) for a, b in zip(run(False), run(True), strict=True))


@pytest.mark.parametrize(
    ("write", "speed"),
    [
        (
            lambda client, crate: p.resetBasePositionAndOrientation(crate, (1, 0, 0.2), (0, 0, 0, 1), client),
            0,
        ),
        (lambda client, crate: p.resetBaseVelocity(crate, (0, 0, 0), (0, 0, 0), client), 0),
        (lambda client, crate: p.resetBaseVelocity(crate, (0, 1, 0), (0, 0, 0), client), 1),
    ],
)
@pytest.mark.parametrize("again", [False, True])
def test_what_is_done_to_a_rider_after_a_teleport_is_the_last_word(world, write, speed, again):
    deck, crate = bodies.deck(world), bodies.crate(world)
    mover = platform(deck, (50, 0, -0.1))
    world.run(3)
    mover.destroy()
    deck.teleport((0, 0, -0.1))
    write(world.client, crate)
    if again:
        deck.teleport((0, 20, -0.1))
    world.step()
    assert readings.velocity(world, crate) == pytest.approx((0, speed, 0), abs=0.04)


def test_an_impulse_does_not_outlast_a_teleport(world):
    bodies.ground(world)
    agent = bm.MovementAgent(world, (0, 0, 0))
    agent.impulse = (9, 0, 5)
    agent.teleport((1, 1, 0))
    world.run(0.3)
    assert agent.position == pytest.approx((1, 1, 0), abs=1e-6)


@pytest.mark.parametrize(
    ("order", "end", "results"),
    [
        (lambda mover, old: mover.follow([(0, 3, 0)]), (0, 3, 0), [False]),
        (lambda mover, old: mover.stop(), (0, 0, 0), [False]),
        (lambda mover, old: mover.set_speed(1), (2, 0, 0), []),
        (lambda mover, old: mover.teleport((9, 5, 0)), (9, 1.5, 0), [True]),
        (lambda mover, old: old.destroy(), (7.5, 0, 0), [True]),
    ],
)
def test_an_order_that_is_given_before_a_driver_starts_is_the_last_word(world, order, end, results):
    mover = bm.CFrameMover(bm.Pivot(), world=world, step_distance=0)
    old = bm.DirectlyTo(world, (0, -9, 0), 2, vehicle=mover)
    world.step()
    arrived = readings.record(bm.DirectlyTo(world, (9, 0, 0), 5, vehicle=mover).arrived)
    order(mover, old)
    world.run(2)
    assert (mover.get_position(), arrived) == (pytest.approx(end, abs=0.03), results)


def test_of_two_drivers_that_start_together_the_later_one_drives(world):
    mover = bm.CFrameMover(bm.Pivot(), world=world)
    ends = [readings.record(bm.DirectlyTo(world, (x, 0, 0), 5, vehicle=mover).arrived) for x in (-5, 5)]
    world.run(1)
    assert (ends, math.copysign(1, mover.get_position()[0])) == ([[False], [True]], 1)
