"""Riding with the settings that hosts have: the engine's default damping, and substeps."""

import json
import math

import numpy as np
import pybullet as p
import pybullet_data
import pytest
from scenes import bodies, motions, readings
from scenes.loaded_turntables import spin_up
from scenes.readings import G

import bulletmovers as bm
from bulletmovers import CFrame


def raw(world, name, at):
    """A model as a host loads it, with the engine's damping."""
    return p.loadURDF(f"{pybullet_data.getDataPath()}/{name}", at, physicsClientId=world.client)


def standing_a1(world, at=(0, 0, 0.3)):
    a1, client = raw(world, "a1/a1.urdf", at), world.client
    legs = [
        j for j in range(p.getNumJoints(a1, client)) if p.getJointInfo(a1, j, client)[2] == p.JOINT_REVOLUTE
    ]
    for joint, angle in zip(legs, [0, 0.8, -1.6] * 4, strict=True):
        p.resetJointState(a1, joint, angle, 0, client)
        p.setJointMotorControl2(a1, joint, p.POSITION_CONTROL, angle, force=33, physicsClientId=client)
    return a1


def damping_of(world, body_id):
    """Throw a body far from all else for one step, and measure its drag."""
    p.resetBasePositionAndOrientation(body_id, (0, 500, 500), (0, 0, 0, 1), world.client)
    world.run(0.3)
    p.resetBaseVelocity(body_id, (1, 0, 0), (0, 0, 0), world.client)
    speed = math.hypot(*readings.velocity(world, body_id))
    world.step()
    return (1 - readings.velocity(world, body_id)[0]) / world.time_step / (1 + speed)


def cruise(deck, speed, acceleration=2):
    return bm.MovingPlatform(deck, [(5000, 0, -0.1)], speed=speed, max_acceleration=acceleration)


def test_an_a1_stands_on_a_bus_as_it_does_on_the_ground(world):
    deck, a1 = bodies.deck(world), standing_a1(world)
    world.run(1)
    cruise(deck, 20)
    assert readings.max_slip(deck, [a1], 11) < 0.002
    assert readings.pose(world, a1).up_vector[2] > 0.9999


@pytest.mark.sweep(1)
@pytest.mark.parametrize("substeps", [0, 4])
@pytest.mark.parametrize("damping", [0, 0.04, 0.3])
@pytest.mark.parametrize("maximal", [False, True])
def test_a_rider_uses_no_friction_at_a_steady_speed_and_gets_its_damping_back(
    world, damping, substeps, maximal
):
    p.setPhysicsEngineParameter(numSubSteps=substeps, physicsClientId=world.client)
    deck, crate = bodies.deck(world), bodies.crate(world, damping=damping, useMaximalCoordinates=maximal)
    twin = bodies.crate(world, (9, 9, 0), damping=damping, useMaximalCoordinates=maximal)
    cruise(deck, 30, 5)
    world.run(0.3)
    assert readings.max_slip(deck, [crate], 6.5) < 0.001
    rows = p.getContactPoints(crate, physicsClientId=world.client)
    assert math.hypot(*sum(c[10] * np.array(c[11]) + c[12] * np.array(c[13]) for c in rows)) < 0.01 * G
    unmeasured = [0] * bool(substeps)  # the engine reports the forces of the last substep alone
    assert damping_of(world, crate) in [pytest.approx(damping_of(world, twin), abs=1e-9), *unmeasured]


@pytest.mark.parametrize(("speed", "anchor"), [(0.25, True), (3, False)])
def test_a_slow_deck_or_one_with_no_anchors_leaves_damping_alone(world, speed, anchor):
    deck, crate = bodies.deck(world, anchor=anchor), bodies.crate(world, damping=0.04)
    cruise(deck, speed)
    world.run(2)
    pull = sum(
        c[10] * c[11][0] + c[12] * c[13][0] for c in p.getContactPoints(crate, physicsClientId=world.client)
    )
    assert pull == pytest.approx(-0.04 * speed * (1 + speed), rel=0.02)


def test_a_ball_that_rolls_on_a_fast_deck_is_not_dragged(world):
    deck, ball = bodies.deck(world), bodies.ball(world, 0.1, (0, 0, 0.1))
    bodies.change(world, ball, linearDamping=0.04)
    world.run(0.5)
    motions.play(deck, lambda t: CFrame((15 * t, 0, 0)))
    assert (
        readings.max_slip(deck, [ball], 1) < 0.06
    )  # it felt its drag for a tick or two; for good, it is 3 m


def test_a_replay_is_exact_when_a_crate_boards_after_the_snapshot(world):
    deck = bodies.deck(world)
    crates = [bodies.crate(world, (1, y, 0.6), damping=damping) for y, damping in ((0, 0.04), (1, 0.123))]
    cruise(deck, 3)
    snapshot, runs = world.snapshot(), []
    for _ in range(2):
        world.run(2)
        runs.append([p.getBasePositionAndOrientation(crate, world.client) for crate in crates])
        world.restore(snapshot)
    assert runs[0] == runs[1]


def test_a_saved_world_knows_what_damping_to_give_back(world):
    def build(world):
        deck = bodies.deck(world)
        return bodies.crate(world, damping=0.3), cruise(deck, 5)

    build(world)
    world.run(3)
    with bm.World() as other:
        crate, _ = build(other)
        other.set_state(json.loads(json.dumps(world.get_state())))
        assert other.get_state()["undamped"] == [[crate, 0.3]]
        assert damping_of(other, crate) == pytest.approx(0.3, rel=0.01)


LOADS = {
    "crate": lambda world: [bodies.crate(world, (1, 0, 0.2), friction=0.5)],
    "stack": lambda world: [
        bodies.box(world, (0.4, 0.4, 0.3), (1, 0, z), 5, friction)
        for z, friction in ((0.15, 0.5), (0.45, 1), (0.75, 0.5))
    ],
    "a1": lambda world: [standing_a1(world, (1, 0, 0.3))],
    "husky": lambda world: [raw(world, "husky/husky.urdf", (1, 0, 0.02))],
}


@pytest.mark.sweep(0)
@pytest.mark.parametrize(("hertz", "substeps"), [(60, 4), (240, 4), (50, 10)])
@pytest.mark.parametrize("turns", [False, True])
@pytest.mark.parametrize("load", LOADS)
def test_with_substeps_a_load_holds_at_nine_tenths_of_its_friction(load, turns, hertz, substeps):
    with bm.World(time_step=1 / hertz) as world:
        p.setPhysicsEngineParameter(numSubSteps=substeps, physicsClientId=world.client)
        deck, riders = bodies.deck(world, friction=0.5), LOADS[load](world)
        for link in range(-1, p.getNumJoints(riders[0], world.client)):
            bodies.change(world, riders[0], link, lateralFriction=0.5)
        world.run(1.5)
        most = 0.9 * 0.25 * G
        if turns:  # on a circle of 10 m, so that the whole load is about as far from its centre
            rate = math.sqrt(most / 10)
            motions.play(
                deck,
                lambda t: CFrame((-9, 0, 0)) * CFrame.angles(0, 0, rate * spin_up(t)) * CFrame((9, 0, 0)),
            )
        else:
            motions.play(deck, lambda t: CFrame((0, most / 4 * (1 - math.cos(2 * t)), 0)))
        assert readings.max_slip(deck, riders, 10, every=4) < 0.001


@pytest.mark.parametrize("friction", [0, 0.2])
def test_with_substeps_it_is_still_friction_that_carries(friction):
    with bm.World(time_step=1 / 60) as world:
        p.setPhysicsEngineParameter(numSubSteps=4, physicsClientId=world.client)
        deck, crate = bodies.deck(world), bodies.crate(world, friction=friction)
        world.run(0.5)
        motions.play(deck, lambda t: CFrame((2 * t * t, 0, 0)))
        world.run(1)
        assert readings.position(world, crate)[0] - 1 == pytest.approx(
            0.5 * friction * G, rel=0.01, abs=0.001
        )
