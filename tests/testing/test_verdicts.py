"""Outcomes and causes, for loads and motions that are well inside or outside the closed-form limits."""

import math
import re

import numpy as np
import pybullet as p
import pytest
from scenes import bodies, motions
from scenes.readings import G

import bulletmovers as bm
from bulletmovers import CFrame
from bulletmovers.testing import RideCase, measure_ride, run_ride

WELL = 1.35  # the factor by which a motion is inside or outside a limit
RAMP = 0.4  # s in which an acceleration builds up


def ramped(acceleration, way):
    """A motion whose acceleration grows evenly to this size, and then stays."""

    def motion(t):
        distance = (t**3 - max(0, t - RAMP) ** 3) / (6 * RAMP)
        return CFrame(acceleration * distance * np.array(way))

    return motion


def drum(world, radius, length, position, friction, **options):
    shape = p.createCollisionShape(p.GEOM_CYLINDER, radius, height=length, physicsClientId=world.client)
    return bodies.body(world, shape, position, 5, friction, **options)


def draw_load(world, random, kind, friction):
    """Build a load, and return its bodies and the least and most sideways load at which it tips along X."""
    x, y, z = np.exp(random.uniform(math.log(0.1), math.log(1.5), 3))
    if kind == "box":
        yaw = random.uniform(-3, 3) * random.integers(2)
        turn = CFrame.angles(0, 0, yaw).quaternion
        box = bodies.box(world, (x, y, z), (0, 0, z / 2), random.uniform(1, 200), friction, orientation=turn)
        return [box], [min(x / abs(math.cos(yaw)), y / max(abs(math.sin(yaw)), 1e-9)) / z] * 2
    if kind == "drum":  # the engine stands it on four points of its rim
        return [drum(world, x / 2, z, (0, 0, z / 2), friction)], [0.7 * x / z, x / z]
    count, z = random.integers(2, 5), min(max(z, 0.3 * x), 0.6)
    stack = [bodies.box(world, (x, max(x, y), z), (0, 0, z * (k + 0.5)), 5, 3) for k in range(count)]
    return stack, [x / (count * z)] * 2


@pytest.mark.sweep(1)
@pytest.mark.parametrize("expected", ["held", "slipped", "tipped", "lifted"])
@pytest.mark.parametrize("kind", ["box", "drum", "stack"])
@pytest.mark.parametrize("seed", range(25))
def test_a_drawn_load_gets_the_outcome_and_the_cause_of_the_closed_form(world, seed, kind, expected):
    random, deck = np.random.default_rng([seed, len(kind), len(expected)]), bodies.deck(world, (60, 60, 0.2))
    load, (least, most) = draw_load(world, random, kind, 3)
    while expected == "tipped" and most > 1.2:
        for body_id in load:
            p.removeBody(body_id, world.client)
        load, (least, most) = draw_load(world, random, kind, 3)
    friction = random.uniform(0.1, 1)
    if expected == "tipped":
        friction, sideways = 2 * WELL * most, WELL * most
    elif expected == "slipped":
        friction = min(friction, least / WELL)
        sideways = WELL * friction + 0.02
    else:
        sideways = min(friction, least) / WELL
    bodies.change(world, deck.id, lateralFriction=friction / 3)
    world.run(0.5)
    motions.play(
        deck, ramped(WELL * G, (0, 0, -1)) if expected == "lifted" else ramped(sideways * G, (1, 0, 0))
    )
    for place, report in enumerate(measure_ride(deck, load, 0.7 if expected == "lifted" else 1.6)):
        verdict = report.verdict()
        assert (report.outcome(), report.doubt) == (expected, None), verdict
        assert ("stack" in verdict) == (
            kind == "stack" and (expected == "tipped" or (expected == "slipped" and place > 0))
        )
        if expected == "lifted":
            assert f"dropped faster than gravity at t = {RAMP / WELL:.1f} s" in verdict
        elif expected == "tipped":
            load = re.search(
                r"too tall for its base under a sideways load of (\S+) times its weight$", verdict
            )
            assert float(load[1]) == pytest.approx(sideways, abs=0.01)
        elif expected == "slipped" or place == 0:
            assert re.search(f"needed friction {sideways:.2f} and .* has {friction:.2f}$", verdict), verdict


@pytest.mark.parametrize(("way", "outcome"), [((1, 0, 0), "rolled"), ((0, 1, 0), "held")])
def test_a_drum_on_its_side_rolls_across_its_axis_only(world, way, outcome):
    deck = bodies.deck(world)
    barrel = drum(world, 0.3, 0.9, (0, 0, 0.3), 0.8, orientation=CFrame.angles(math.pi / 2, 0, 0).quaternion)
    world.run(0.3)
    motions.play(deck, ramped(1.5, way))
    assert measure_ride(deck, barrel, 1.2).outcome() == outcome


def test_a_ball_whose_shape_cannot_be_read_is_seen_to_roll(world):
    deck = bodies.deck(world)
    shape = p.createCollisionShape(p.GEOM_SPHERE, 0.2, physicsClientId=world.client)
    look = p.createVisualShape(p.GEOM_MESH, fileName="sphere_smooth.obj", physicsClientId=world.client)
    ball = p.createMultiBody(
        1, shape, look, (0, 0, 0.2), useMaximalCoordinates=True, physicsClientId=world.client
    )
    motions.play(deck, ramped(1, (1, 0, 0)))
    assert measure_ride(deck, ball, 1).outcome() == "rolled"


def test_only_the_top_of_a_stack_slides_if_its_own_contact_is_the_slick_one(world):
    deck, lower = bodies.deck(world), bodies.box(world, (2, 2, 0.2), (0, 0, 0.1), 20)
    upper = bodies.crate(world, (0, 0, 0.4), friction=0.1)
    motions.play(deck, ramped(2, (1, 0, 0)))
    below, above = measure_ride(deck, [lower, upper], 1)
    assert below.outcome() == "held"
    assert re.fullmatch("slipped .*; the deck needed friction 0.20 and the contact has 0.10", above.verdict())


def test_a_load_that_is_left_in_mid_air_is_lifted():
    report = run_ride(RideCase(lambda t: (0, 0, -G * t * t), seconds=1))
    assert (report.outcome(), report.max_lift) == ("lifted", pytest.approx(G / 2, rel=0.02))
    assert report.verdict().startswith("lifted 4.9 m from t = 0.0 s; the deck dropped faster than gravity")


@pytest.mark.parametrize(("height", "outcome"), [(0.03, "held"), (0.08, "lifted")])
def test_a_hop_holds_if_it_is_under_5_cm_and_has_ended(height, outcome):
    speed = math.sqrt(2 * G * height)  # the deck rises at this speed, and stops dead
    case = RideCase(lambda t: (0, 0, speed * min(t, 0.1)), seconds=1)
    report = run_ride(case)
    assert (report.outcome(), report.max_lift) == (outcome, pytest.approx(height, abs=0.003))
    assert run_ride(RideCase(case.motion, seconds=0.1 + speed / G)).outcome() == "lifted"


def test_neither_a_first_fall_nor_an_agents_jump_is_a_lift(world):
    deck, crate = bodies.deck(world), bodies.crate(world, (1, 0, 0.5))
    agent = bm.MovementAgent(world, (-1, 0, 0))
    world.step(2)
    agent.impulse = (0, 0, 3)
    dropped, jumped = measure_ride(deck, [crate, agent], 1)
    assert (dropped.outcome(), dropped.max_lift < 0.001, jumped.outcome()) == ("held", True, "held")
    assert jumped.max_lift > 0.1


@pytest.mark.parametrize(
    ("size", "height", "end"), [((0.4,) * 3, 0.1, "pushed it"), ((0.2, 0.4, 1.2), 1, "it over")]
)
def test_a_push_is_blamed_on_the_body_that_gave_it(world, size, height, end):
    deck, box = bodies.deck(world), bodies.box(world, size, (0, 0, size[2] / 2), 2, 0.6)
    ram = world.kinematic(world.add_box((0.2, 1, 0.1), (-0.5, 0, height), mass=0, friction=0))
    bm.MovingPlatform(ram, [(0.2, 0, height)], speed=0.5, mode="once")
    verdict = measure_ride(deck, box, 2).verdict()
    assert f"body {ram.id} pushed" in verdict and verdict.endswith(end)


def test_a_force_that_nothing_shows_is_not_blamed_on_height_or_wheels(world):
    deck, box = bodies.deck(world), bodies.box(world, (0.2, 0.4, 1.2), (0, 0, 0.6), 2, 0.9)
    crate = bodies.crate(world, (0, 2, 0.2), friction=0.2)
    world.run(0.2)

    def push(dt):
        for body_id in (box, crate):
            p.applyExternalForce(body_id, -1, (5, 0, 0), (0, 0, 0), p.LINK_FRAME, world.client)

    world.heartbeat.connect(push)
    tipped, slid = (report.verdict() for report in measure_ride(deck, [box, crate], 1))
    assert tipped.endswith("the deck's sideways load was only 0.00 times its weight")
    assert slid.endswith("and no other cause was measured")


def test_a_drop_that_comes_later_is_not_the_cause_of_a_slide():
    case = RideCase(
        lambda t: (2 * min(t, 0.5) ** 2 + 2 * max(0, t - 0.5), 0, -G * max(0, t - 1) ** 2),
        friction=0.2,
        seconds=1.1,
    )
    assert run_ride(case).verdict().endswith("the deck needed friction 0.41 and the contact has 0.20")


def test_a_load_on_a_belt_is_measured_against_the_belt(world):
    deck, crate = bodies.deck(world), bodies.crate(world, (-1, 0, 0.2))
    deck.surface_velocity = (0.5, 0, 0)
    world.run(0.5)
    assert measure_ride(deck, crate, 2).max_slip < 0.001


def test_a_rider_that_never_boards_is_said_to_be_elsewhere(world):
    floor, deck = bodies.ground(world), bodies.deck(world, at=(9, 0, 1))
    report = measure_ride(deck, crate := bodies.crate(world), 0.1)
    assert report.outcome() == "fell"
    assert report.verdict().endswith(f"body {crate} does not rest on body {deck.id}; it is on body {floor}")


@pytest.mark.parametrize(
    ("height", "friction", "words"), [(1.6, 0.9, "tipped.* 0.31 times"), (0.2, 0.2, "slipped.* 0.31 and")]
)
def test_the_cause_is_the_load_at_the_moment_of_failure(height, friction, words):
    times = np.arange(200) / 50
    pushes = [(3.0 * (0.5 < t < 1.5) + 7.0 * (3 < t < 3.5), 0, 0) for t in times]
    case = RideCase(bm.Accelerogram(times, pushes), size=(0.4, 0.4, height), friction=friction)
    assert re.match(words, run_ride(case).verdict())


def test_a_wall_that_holds_a_load_gets_the_credit(world):
    deck, crate = bodies.deck(world), bodies.crate(world, (0, 0, 0.2), friction=0.2)
    wall = world.kinematic(world.add_box((0.1, 2, 1), (0.25, 0, 0.5)))
    bm.Weld(world, deck, wall)
    world.run(0.2)
    start = deck.get_pivot()
    bm.Playback(deck, lambda t: start + (-0.4 * G * t * t, 0, 0))
    assert measure_ride(deck, crate, 1).verdict().endswith(f"0.20, and body {wall.id} held it from the side")


def test_a_lack_of_friction_that_moves_it_too_little_is_measured():
    case = RideCase(bm.Accelerogram([0, 0.5, 0.501, 0.55, 0.551, 1], [(a, 0, 0) for a in (0, 0, 6, 6, 0, 0)]))
    assert re.search(r"has 0.50, which was too little for 0.0(4[6-9]|5) s in all$", run_ride(case).verdict())


def test_ropes_of_a_stated_stiffness_raise_no_doubt(world):
    deck, crate = bodies.deck(world), bodies.crate(world, (0, 0, 0.2), friction=0.1)
    for y in (-0.2, 0.2):
        ends = bm.Attachment(world, deck, (0, y, 0.1)), bm.Attachment(world, crate, (0, y, 0.2))
        bm.Rope(*ends, stiffness=250).length -= 0.04
    world.run(0.2)
    start = deck.get_pivot()
    bm.Playback(deck, lambda t: start + (2 * t * t, 0, 0))
    assert measure_ride(deck, crate, 0.5).outcome() == "slipped"
