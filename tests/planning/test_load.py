"""Load.of: what it measures of real riders, and whether plans for them hold."""

import itertools
import math

import numpy as np
import pybullet as p
import pytest
from scenes import bodies, readings
from scenes.readings import G

import bulletmovers as bm
from bulletmovers import CFrame

LINE = bm.Curve([(0, 0, 0), (8, 0, 0)])
BEND = bm.Curve([(0, 0, 0), (4, 0, 0), (5, 4, 1), (1, 5, 0)])


def drum(world, radius, height, position, **options):
    shape = p.createCollisionShape(
        p.GEOM_CYLINDER, radius=radius, height=height, physicsClientId=world.client
    )
    return bodies.body(world, shape, position, 5, 0.9, **options)


def hardest(load, facing=0.0):
    """The acceleration along X that a plan with no margin gives it."""
    return bm.plan_motion(LINE, speed=99, loads=[load], margin=0, facing=facing).acceleration(0.01)[0]


def test_a_box_is_measured_in_the_decks_axes(world):
    deck = bodies.deck(world, friction=0.5)
    box = bodies.box(world, (0.3, 0.5, 1.2), (1, -0.5, 0.6), 5, 0.8)
    world.run(0.2)
    deck.teleport(CFrame.angles(0, 0, 1) + (3, 4, 5))
    load = bm.Load.of(deck, box)
    assert load.size == pytest.approx((0.3, 0.5, 1.2), abs=0.003)
    assert (load.at, load.friction) == (pytest.approx((1, -0.5, 0.1), abs=0.001), pytest.approx(0.4))
    assert hardest(load) == pytest.approx(G / 4, rel=0.01)


def test_a_turned_box_a_drum_and_another_gravity(world):
    deck, world.gravity = bodies.deck(world), (0, 0, -4)
    turned = CFrame.angles(0, 0, math.pi / 4).quaternion
    box, round_ = (
        bodies.box(world, (0.3, 0.3, 1.2), (1, 0, 0.6), 5, orientation=turned),
        drum(world, 0.2, 1, (-1, 0, 0.5)),
    )
    world.run(0.3)
    assert hardest(bm.Load.of(deck, box)) == pytest.approx(math.sqrt(2), rel=0.03)
    assert hardest(bm.Load.of(deck, round_)) == pytest.approx(
        0.8 * 1.6, rel=0.02
    )  # on the engine's four contacts


def test_a_stack_counts_as_one_and_its_top_as_another(world):
    deck = bodies.deck(world)
    low, high = bodies.crate(world, (1, 0, 0.2), friction=1), bodies.crate(world, (1, 0, 0.6), friction=0.3)
    world.run(0.3)
    assert hardest(bm.Load.of(deck, low)) == pytest.approx(G / 2, rel=0.01)
    assert hardest(bm.Load.of(deck, high)) == pytest.approx(0.3 * G, rel=0.01)


def test_only_the_part_that_is_borne_counts(world):
    deck, box = bodies.deck(world), bodies.box(world, (0.8, 0.8, 0.8), (-2.9, 0, 0.4), 5)
    world.run(0.3)
    assert 0.9 * G / 4 < hardest(bm.Load.of(deck, box)) < G / 4


RIDERS = {
    "box": lambda world: bodies.box(world, (0.3, 0.3, 1), (1, 1, 0.5), 5),
    "drum": lambda world: drum(world, 0.2, 1, (1, 1, 0.5)),
    "stack": lambda world: [bodies.crate(world, (1, 1, 0.2 + 0.4 * i)) for i in range(3)],
    "husky": lambda world: bm.Vehicle(world, world.load_urdf("husky/husky.urdf", (1, 1, 0.01))),
    "agent": lambda world: (bm.MovementAgent(world, (-1, 1, 0)), bodies.crate(world)),
}


@pytest.mark.sweep(1)
@pytest.mark.parametrize("kind", RIDERS)
def test_a_plan_for_real_riders_holds_them(world, kind):
    deck = bodies.deck(world, friction=0.7)
    RIDERS[kind](world)
    world.run(0.5)
    riders = deck.riders()
    motion = bm.plan_motion(BEND, speed=4, loads=[bm.Load.of(deck, rider) for rider in riders])
    bm.Playback(deck, motion)
    assert readings.max_slip(deck, riders, motion.duration + 0.3) < 0.002


def test_what_would_roll_is_named(world):
    deck, ball = bodies.deck(world), bodies.ball(world, 0.3, (1, 0, 0.3))
    lying = drum(world, 0.2, 1, (-1, 0, 0.2), orientation=CFrame.angles(math.pi / 2, 0, 0).quaternion)
    world.run(0.2)
    for body_id in (ball, lying):
        with pytest.raises(ValueError, match=rf"loads\[0\] \(body {body_id}\) tips.*a point or a line"):
            bm.plan_motion(LINE, speed=1, loads=[bm.Load.of(deck, body_id)])


def test_what_cannot_be_measured(world):
    deck, crate, far = bodies.deck(world), bodies.crate(world), bodies.crate(world, (9, 0, 0))
    world.run(0.2)
    with pytest.raises(ValueError, match=f"body {far} does not rest on body {deck.id}"):
        bm.Load.of(deck, far)
    before = np.array(readings.position(world, crate))
    bm.Load.of(deck, crate)
    assert np.array_equal(readings.position(world, crate), before)
    deck.teleport(CFrame.angles(0.1, 0, 0))
    with pytest.raises(ValueError, match="must be level"):
        bm.Load.of(deck, crate)


def hull(world, size, position, mass, **options):
    corners = np.array(list(itertools.product((-0.5, 0.5), repeat=3))) * size
    shape = p.createCollisionShape(p.GEOM_MESH, vertices=corners.tolist(), physicsClientId=world.client)
    return bodies.body(world, shape, position, mass, 1, **options)


def maximal_box(*arguments, **options):
    return bodies.box(*arguments, useMaximalCoordinates=True, **options)


@pytest.mark.sweep(12)
@pytest.mark.parametrize("make", [bodies.box, hull, maximal_box])
@pytest.mark.parametrize("seed", range(40))
def test_any_box_at_any_yaw_is_measured_within_2_percent(world, make, seed):
    """Rays find a hull's margin of 1 mm too, so those that are not plain boxes start at 0.2 m."""
    random = np.random.default_rng(seed)
    x, y, z = size = np.exp(random.uniform(math.log(0.02 if make is bodies.box else 0.2), math.log(3), 3))
    yaw = random.uniform(-3, 3) * bool(seed % 4)
    deck = bodies.deck(world, (9, 9, 0.2), friction=10)
    box = make(world, size, (1, -0.5, z / 2), 5, orientation=CFrame.angles(0, 0, yaw).quaternion)
    world.run(0.1)
    load, cos, sin = bm.Load.of(deck, box), abs(math.cos(yaw)), abs(math.sin(yaw))
    assert load.size == pytest.approx((x * cos + y * sin, x * sin + y * cos, z), rel=0.02)
    assert load.at == pytest.approx((1, -0.5, 0.1), abs=0.002)
    tipping = G * min(x / max(cos, 1e-9), y / max(sin, 1e-9)) / z
    assert hardest(load) == pytest.approx(min(tipping, 10 * G), rel=0.02)


def test_friction_is_at_most_what_the_engine_gives(world):
    deck, mat = bodies.deck(world, friction=5), bodies.box(world, (1, 1, 0.02), (0, 0, 0.01), 1, 5)
    assert bm.Load.of(deck, mat).friction == 10


def test_a_box_on_a_husky_is_measured_in_the_axes_of_its_base(world):
    bodies.ground(world)
    husky = world.load_urdf("husky/husky.urdf", CFrame.angles(0, 0, 1) + (3, 0, 0))
    world.run(0.5)
    box = world.add_box((0.2, 0.3, 0.4), world.get_pivot(husky) * CFrame((0.05, 0, 0.61)))
    world.run(0.5)
    load = bm.Load.of(husky, box, world=world)
    assert load.size == pytest.approx((0.2, 0.3, 0.4), rel=0.02)
    assert load.at == pytest.approx(
        world.get_pivot(husky).inverse() * world.get_pivot(box) * (0, 0, -0.2), abs=1e-3
    )
    with pytest.raises(ValueError, match=f"not rest on link 2 of body {husky}; it is on link"):
        bm.Load.of((husky, 2), box, world=world)
    with pytest.raises(TypeError, match="give world="):
        bm.Load.of(husky, box)


def test_a_cup_on_a_tray_is_measured_in_the_axes_of_a_hand_that_points_down(world):
    arm, cup = bodies.waiter(world)
    hand = bm.Attachment(world, (arm, 8), (0, 0, 0)).world_cframe
    load = bm.Load.of((arm, 8), cup, world=world)
    across = 0.06 * np.abs(hand.to_matrix()[:2, 0]).sum()  # the hand is turned by about 45° against the cup
    assert load.size == pytest.approx((across, across, 0.1), rel=0.02)
    assert hand * load.at == pytest.approx(world.get_pivot(cup) * (0, 0, -0.05), abs=1e-3)
    with pytest.raises(ValueError, match="even at rest, as the deck slopes by 180.0 degrees"):
        hardest(load)
