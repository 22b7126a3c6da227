"""What should ride rides, and what should slide slides, by the textbook's amounts."""

import math

import numpy as np
import pybullet as p
import pytest
from scenes import bodies, motions, readings
from scenes.motions import MOTIONS
from scenes.readings import G

import bulletmovers as bm


@pytest.mark.parametrize("motion", MOTIONS)
def test_a_crate_stays_put_and_the_deck_is_where_it_was_told(world, motion):
    deck, crate = bodies.deck(world), bodies.crate(world)
    world.run(0.5)
    start, began = readings.on_deck(deck, crate), world.time
    motions.play(deck, motion)
    for _ in range(4800):
        world.step()
        assert readings.pose(world, deck.id).is_close(motion(world.time - began) - (0, 0, 0.1), 1e-6)
        assert np.linalg.norm(readings.on_deck(deck, crate) - start) < 0.00001  # as the README claims


@pytest.mark.sweep(1)
@pytest.mark.parametrize("friction", [0.3, 0.5])
def test_a_crate_that_needs_most_of_its_friction_does_not_creep_on_a_turntable(world, friction):
    deck, crate = bodies.deck(world), bodies.crate(world, (1.2, 0, 0.2), friction=friction)
    motions.play(deck, lambda t: bm.CFrame.angles(0, 0, 1.5 * motions.ramp(t, 5)))  # it needs 0.275
    assert readings.max_slip(deck, [crate], 20) < 0.002


def test_cornering_at_ten_metres_a_second(world):
    deck, crate = bodies.deck(world), bodies.crate(world)
    world.run(0.5)
    motions.play(
        deck, lambda t: bm.CFrame.angles(0, 0, motions.ramp(t, 5) / 5) * bm.CFrame((0, -50, 0)) + (0, 50, 0)
    )
    assert readings.max_slip(deck, [crate], 20) < 0.001
    assert np.linalg.norm(readings.velocity(world, crate)) == pytest.approx(10, rel=0.01)


def stack(world):
    return [bodies.crate(world, (1, 0, 0.2 + 0.4 * level)) for level in range(3)]


def husky(world):
    return [world.load_urdf("husky/husky.urdf", (1, 0, 0.05))]


def r2d2(world):
    return [world.load_urdf("r2d2.urdf", (1, 0, 0.5))]


def mesh(world):
    return [
        world.load_urdf("duck_vhacd.urdf", bm.CFrame.angles(math.pi / 2, 0, 0) + (1, 0, 0), globalScaling=5)
    ]


def sleeper(world):
    crate = bodies.crate(world)
    bodies.change(world, crate, activationState=p.ACTIVATION_STATE_ENABLE_SLEEPING)
    world.run(4)
    assert not readings.velocity(world, crate).any()
    return [crate]


def maximal(world):
    return [bodies.crate(world, useMaximalCoordinates=True)]


@pytest.mark.sweep(1)
@pytest.mark.parametrize("motion", MOTIONS)
@pytest.mark.parametrize("make", [stack, husky, r2d2, mesh, sleeper, maximal])
def test_every_kind_of_rider(world, make, motion):
    deck = bodies.deck(world)
    riders = make(world)
    world.run(2)
    motions.play(deck, motion)
    assert readings.max_slip(deck, riders, 20) < 0.01
    assert deck.riders() == riders


def test_a_sleeper_stays_awake_on_a_slow_deck_and_is_woken_by_a_late_adoption(world):
    floor = bodies.box(world, (6, 6, 0.2), (0, 0, -0.1))
    riders = sleeper(world)
    deck = world.kinematic(floor)
    bm.MovingPlatform(deck, [(1, 0, -0.1)], speed=0.05)
    assert readings.max_slip(deck, riders, 10) < 0.001


def test_a_pusher_wakes_a_sleeper(world):
    bodies.ground(world)
    (crate,) = sleeper(world)
    pusher = world.kinematic(bodies.box(world, (0.2, 2, 0.3), (0, 0, 0.16)))
    bm.MovingPlatform(pusher, [(2, 0, 0.16)], speed=0.3)
    world.run(8)
    assert readings.position(world, crate)[0] == pytest.approx(2.3, abs=0.02)


def test_a_sudden_start_leaves_the_crate_behind(world):
    deck, crate = bodies.deck(world), bodies.crate(world, friction=0.5)
    world.run(0.5)
    motions.play(deck, lambda t: bm.CFrame((3 * max(0, t - 0.1), 0, 0)))
    assert readings.max_slip(deck, [crate], 2) == pytest.approx(3**2 / (2 * 0.5 * G), rel=0.01)


@pytest.mark.parametrize("dead_stop", [True, False])
def test_a_dead_stop_throws_the_crate_and_braking_does_not(world, dead_stop):
    deck, crate = bodies.deck(world), bodies.crate(world, friction=0.5)
    world.run(0.5)
    platform = bm.MovingPlatform(deck, [(100, 0, -0.1)], speed=2, max_acceleration=2)
    world.run(3)
    platform.destroy() if dead_stop else platform.pause()
    world.run(2)
    assert not readings.velocity(world, deck.id).any()
    thrown = readings.on_deck(deck, crate)[0] - 1
    assert thrown == (
        pytest.approx(2**2 / (2 * 0.5 * G), rel=0.02) if dead_stop else pytest.approx(0, abs=5e-4)
    )


@pytest.mark.sweep(1)
@pytest.mark.parametrize("axis", [(1, 0, 0), (0, -1, 0), (1, 1, 0)])
@pytest.mark.parametrize("stacked", [False, True])
def test_a_crate_slides_off_a_tilting_deck_at_the_angle_of_friction(world, axis, stacked):
    deck = bodies.deck(world)
    if stacked:
        bodies.box(world, (2, 2, 0.1), (0, 0, 0.05), mass=5)
    crate = bodies.crate(world, (0, 0, 0.2 + 0.1 * stacked), friction=0.3)
    world.run(0.5)
    start = readings.on_deck(deck, crate)
    motions.play(deck, lambda t: bm.CFrame.from_axis_angle(axis, 0.03 * motions.ramp(t)))
    assert world.run_until(lambda: np.linalg.norm(readings.on_deck(deck, crate) - start) > 0.001, 15)
    assert math.tan(math.acos(deck.get_pivot().up_vector[2])) == pytest.approx(0.3, abs=0.012)


def test_a_ball_circles_at_two_sevenths_while_a_crate_holds(world):
    deck, crate = bodies.deck(world, (12, 12, 0.2)), bodies.crate(world, (-3, 0, 0.2))
    ball = bodies.ball(world, 0.1, (0.5, 0, 0.1))
    world.run(0.5)
    start = readings.on_deck(deck, crate)
    motions.play(deck, motions.turntable)
    world.run(3)
    headings = []
    for _ in range(20):
        world.run(1)
        headings.append(math.atan2(*readings.velocity(world, ball)[1::-1]))
    assert np.diff(np.unwrap(headings)).mean() == pytest.approx(2 / 7, rel=0.01)
    assert np.linalg.norm(readings.on_deck(deck, crate) - start) < 0.001


@pytest.mark.parametrize("kind", [p.GEOM_CYLINDER, p.GEOM_CAPSULE])
def test_what_lies_on_its_side_rolls_as_if_there_were_no_anchors(kind):
    def travel(anchor):
        with bm.World() as world:
            deck = bodies.deck(world, anchor=anchor)
            shape = p.createCollisionShape(kind, radius=0.2, height=0.5, physicsClientId=world.client)
            on_side = bm.CFrame.angles(math.pi / 2, 0, 0).quaternion
            roller = bodies.body(world, shape, (0, 0, 0.2), 1, 1, orientation=on_side)
            world.run(0.5)
            motions.play(deck, lambda t: bm.CFrame((0.5 * t * t, 0, 0)))
            world.run(2)
            return readings.position(world, roller)[0]

    assert travel(True) == pytest.approx(travel(False), rel=0.01)
    assert travel(True) < 1  # the deck has gone 2 m


def test_without_anchors_a_crate_creeps(world):
    deck, crate = bodies.deck(world, anchor=False), bodies.crate(world)
    motions.play(deck, motions.turntable)
    assert 0.01 < readings.max_slip(deck, [crate], 20) < 0.06


def test_a_crate_on_a_parked_deck_does_not_creep(world):
    deck, crate = bodies.deck(world), bodies.crate(world)
    world.run(1)
    assert readings.max_slip(deck, [crate], 60, every=240) < 5e-5


def default_crate(world):
    deck = bodies.deck(world, (2, 2, 0.2), friction=0.5)
    crate = bodies.crate(world, (0.5, 0.3, 0.2), friction=0.5, damping=0.04)
    world.run(0.5)
    return deck, crate


def test_a_default_platform_keeps_a_default_crate(world):
    deck, crate = default_crate(world)
    turned = bm.CFrame.angles(0, 0, 2.5)
    platform = bm.MovingPlatform(deck, [(6, 0, 0), turned + (6, 5, 1), bm.CFrame((6, 5, 1)), (0, 0, 0)])
    reached = readings.record(platform.stop_reached)
    assert readings.max_slip(deck, [crate], 25) < 0.001
    assert reached[:4] == [0, 1, 2, 3]


def test_a_gentle_cframe_mover_keeps_a_default_crate(world):
    deck, crate = default_crate(world)
    mover = bm.CFrameMover(deck, speed=2, max_acceleration=1, turn_speed=0.5)
    arrived = readings.record(mover.arrived)
    mover.follow([(0, 0, -0.1), (5, 0, -0.1), (5, 5, -0.1), (0, 1, -0.1), (4, 1, -0.1)])
    assert readings.max_slip(deck, [crate], 25) < 0.001
    assert arrived == [True]


@pytest.mark.parametrize("settled", [True, False])
def test_a_teleport_takes_a_stack_along(world, settled):
    deck, riders = bodies.deck(world), stack(world)
    world.run(1 if settled else 0)
    starts = [readings.on_deck(deck, rider) for rider in riders]
    goal = bm.CFrame.angles(0, 0, 2) + (50, -20, 7)
    deck.teleport(goal)
    world.run(3)
    assert readings.pose(world, deck.id).is_close(goal)
    assert np.abs(np.subtract([readings.on_deck(deck, rider) for rider in riders], starts)).max() < 0.002


@pytest.mark.parametrize("goes_on", [True, False])
def test_a_teleport_at_speed_flings_nobody(world, goes_on):
    deck, riders = bodies.deck(world), stack(world)
    platform = bm.MovingPlatform(deck, [(100, 0, -0.1)], speed=3)
    world.run(4)
    platform.destroy()
    deck.teleport(bm.CFrame.angles(0, 0, 1) + (0, 9, 0))
    if goes_on:
        world.heartbeat.connect(lambda dt: deck.pivot_to(deck.get_pivot() * bm.CFrame((3 * dt, 0, 0))))
    assert readings.max_slip(deck, riders, 2) < 0.002


@pytest.mark.parametrize(
    "jump",
    [
        lambda deck: deck.teleport((20, 0, 0), carry=False),
        lambda deck: deck.pivot_to((20, 0, 0)),
    ],
)
def test_riders_that_are_left_behind_fall_straight_down(world, jump):
    deck = bodies.deck(world)
    (crate,) = sleeper(world)
    jump(deck)
    world.run(0.5)
    assert readings.position(world, crate) == pytest.approx((1, 0, 0.2 - G / 8), abs=0.02)
    assert readings.position(world, deck.id) == pytest.approx((20, 0, 0))


@pytest.mark.parametrize(
    "move", [bm.CFrame.angles(0, 0, 1), bm.CFrame.angles(0, 0, 0.5), bm.CFrame((0.5, 0, 0))]
)
def test_a_move_too_fast_for_the_engine_lands_exactly_with_no_velocity(world, move):
    deck, crate = bodies.deck(world), bodies.crate(world)
    world.run(0.5)
    goal = deck.get_pivot() * move
    deck.pivot_to(goal)
    world.step()
    assert readings.pose(world, deck.id).is_close(goal)
    assert np.abs(readings.velocity(world, crate)).max() < G * readings.DT


def test_riders_are_those_that_rest_on_it(world):
    bodies.box(world, (20, 20, 1), (0, 0, -0.7))
    deck = bodies.deck(world, (2, 2, 0.2))
    on_top = [bodies.crate(world, (0, 0, 0.2)), bodies.crate(world, (0, 0, 0.6))]
    bodies.crate(world, (1.2, 0, 0))  # against its side
    boarded = readings.record(deck.boarded)
    bm.MovingPlatform(deck, [(1, 0, -0.1)], speed=0.2)
    world.run(2)
    assert deck.riders() == boarded == on_top


def test_boarded_and_left_are_prompt_and_do_not_chatter(world):
    deck, crate = bodies.deck(world), bodies.crate(world, (1, 0, 0.7))
    events = []
    deck.boarded.connect(lambda rider: events.append(("boarded", rider, world.time)))
    deck.left.connect(lambda rider: events.append(("left", rider, world.time)))
    motions.play(deck, motions.six_dof)
    assert world.run_until(lambda: p.getContactPoints(physicsClientId=world.client), 1)
    landed = world.time
    world.run(10)
    p.resetBasePositionAndOrientation(crate, (0, 0, 50), (0, 0, 0, 1), physicsClientId=world.client)
    lifted = world.time
    world.run(0.5)
    assert [event[:2] for event in events] == [("boarded", crate), ("left", crate)]
    assert 0 <= events[0][2] - landed <= 0.1
    assert 0 <= events[1][2] - lifted <= 0.1


def test_riders_keep_their_mass_friction_and_damping(world):
    deck, crate = default_crate(world)
    before = p.getDynamicsInfo(crate, -1, physicsClientId=world.client)
    motions.play(deck, motions.shuttle)
    world.run(1)
    assert p.getDynamicsInfo(crate, -1, physicsClientId=world.client) == before
