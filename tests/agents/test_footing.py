"""Whatever holds an agent up is its ground."""

import math

import numpy as np
import pybullet as p
import pytest
from scenes import bodies, motions, narrow_floors, readings

import bulletmovers as bm
from bulletmovers import CFrame, MovementAgent


@pytest.mark.sweep(1)
@pytest.mark.parametrize("moving", [False, True])
@pytest.mark.parametrize("kind", narrow_floors.SUPPORTS)
def test_it_stands_wherever_its_footprint_is_borne(kind, moving):
    assert narrow_floors.faults(kind, int(moving), moving) == []


@pytest.mark.sweep(1)
@pytest.mark.parametrize("start", [0, 0.3, -0.2])
@pytest.mark.parametrize(("left", "right"), [(60, 60), (50, 75), (60, 90), (80, 80)])
def test_faces_that_wedge_it_are_ground(world, left, right, start):
    deck = world.kinematic(narrow_floors.groove(world, left, right))
    middle = (1 / math.tan(math.radians(left)) - 1 / math.tan(math.radians(right))) * 1.2
    agent = MovementAgent(world, (0, middle + start * (left < 80), 2.4))
    world.run(2)
    depth = 0.5 / (1 / math.tan(math.radians(left)) + 1 / math.tan(math.radians(right)))
    assert (agent.ground, agent.position[2]) == (deck.id, pytest.approx(depth, rel=0.03))
    assert agent.ground_normal == pytest.approx((0, 0, 1), abs=0.01)
    place = readings.on_deck(deck, agent.body_id)
    motions.play(deck, narrow_floors.travel)
    for _ in range(240):
        world.step()
        assert agent.ground == deck.id
    assert readings.on_deck(deck, agent.body_id) == pytest.approx(place, abs=0.005)
    agent.impulse = (0, 0, 3)
    world.run(0.3)
    assert readings.on_deck(deck, agent.body_id)[2] - place[2] == pytest.approx(0.46, abs=0.03)


def test_it_walks_along_a_groove(world):
    groove, agent = narrow_floors.groove(world, 60, 60), MovementAgent(world, (-1.5, 0, 0.5))
    world.run(0.3)
    agent.input = (0.075, 0.02)
    for _ in range(600):
        world.step()
        assert (agent.ground, agent.position[2]) == (groove, pytest.approx(0.44, abs=0.02))
    assert agent.position[0] == pytest.approx(1, abs=0.1)


def test_a_wall_with_seams_and_a_shaft_are_no_ground(world):
    for level in range(12):
        for side in (-1, 1):
            bodies.box(world, (1, 4, 0.5), (side * 0.753, 0, -0.5 * level))
    agent = MovementAgent(world, (0, 0, -1))
    agent.input = (0.2, 0)
    for _ in range(200):
        world.step()
        assert agent.ground is None
    assert agent.position[2] < -2.5


@pytest.mark.filterwarnings("ignore:an agent cannot stand")  # it cannot be told from a body with a mask
def test_a_body_whose_collisions_are_off_is_no_ground(world):
    floor, ghost = bodies.ground(world), bodies.box(world, (2, 2, 0.1), (0, 0, 1))
    p.setCollisionFilterGroupMask(ghost, -1, 0, 0, world.client)
    agent = MovementAgent(world, (0, 0, 1.2))
    world.run(1)
    assert (agent.ground, agent.position[2]) == (floor, pytest.approx(0, abs=1e-3))


def test_it_does_not_stand_on_what_it_carries(world):
    agent = MovementAgent(world, (0, 0, 5))
    bm.Weld(world, agent.body_id, bodies.box(world, (0.1, 0.1, 0.1), (0.2, 0, 5.1), mass=1))
    world.run(0.5)
    assert (agent.ground, agent.position[2]) == (None, pytest.approx(5 - readings.G / 8, abs=0.02))


@pytest.mark.parametrize("offset", [0, 0.1, -0.2])
def test_it_walks_up_a_sloping_beam_off_its_middle(world, offset):
    frame = CFrame.angles(0, -0.3, 0) * CFrame((0, 0, -0.05))
    beam = bodies.box(world, (12, 0.06, 0.1), frame.position, orientation=frame.quaternion)
    agent = MovementAgent(world, (0, offset, 0.1))
    world.run(0.3)
    agent.input = (0.1, 0)
    for _ in range(400):
        world.step()
        x, y, z = agent.position
        assert (agent.ground, y, z) == (
            beam,
            pytest.approx(offset),
            pytest.approx(x * math.tan(0.3), abs=0.01),
        )


def test_it_crosses_slats_without_a_dip(world):
    bodies.ground(world)
    for i in range(12):
        bodies.box(world, (0.02, 2, 0.2), (0.45 * i, 0, 0.1))
    agent = MovementAgent(world, (0, 0, 0.2))
    agent.input = (0.15, 0)
    assert np.ptp(readings.track(world, agent.body_id, 500)[:, 2]) < 0.002


def test_an_adopted_box_stands_on_its_corner(world):
    post = bodies.box(world, (0.04, 0.04, 1), (0.28, 0.28, -0.5))
    agent = MovementAgent.from_body(world, bodies.box(world, (0.6, 0.6, 1), (0, 0, 0.6), mass=50))
    world.run(1)
    assert (agent.ground, agent.position[2]) == (post, pytest.approx(0, abs=0.003))
