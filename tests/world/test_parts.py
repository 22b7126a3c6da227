"""A KinematicBody, an agent or a vehicle stands for its body, wherever a body id or a part is taken."""

import numpy as np
import pybullet as p
import pytest
from scenes import bodies, readings

import bulletmovers as bm
from bulletmovers.testing import measure_ride


def stand_in(world, kind):
    """The object, and the id of its body, which stands at (1, 0)."""
    if kind == "kinematic":
        deck = bodies.deck(world, (1, 1, 1), (1, 0, 1))
        return deck, deck.id
    if kind == "agent":
        steered = bm.MovementAgent(world, (1, 0, 0))
    else:
        steered = bm.Vehicle(world, world.load_urdf("car.urdf", (1, 0, 0.17)))
    return steered, steered.body_id


KINDS = ["kinematic", "agent", "vehicle"]


@pytest.mark.parametrize("kind", KINDS)
def test_it_names_its_body(world, kind, tmp_path):
    floor = bodies.box(world, (8, 8, 1), (0, 0, -0.5))
    thing, body_id = stand_in(world, kind)
    assert world.get_pivot(thing) == world.get_pivot(body_id)
    for part in (thing, (thing, -1)):
        assert bm.Attachment(world, part, (0, 0, 1)).world_cframe == world.get_pivot(body_id) + (0, 0, 1)
    meshes = [bm.bake_navmesh(world, [floor, body]) for body in (thing, body_id)]
    assert np.array_equal(meshes[0].vertices, meshes[1].vertices)
    bm.Navigator(world, meshes[0]).add_obstacle(thing)
    hat = bodies.crate(world, (1, 0, 2))
    bm.Weld(world, thing, hat)
    world.run(0.5)
    assert readings.position(world, hat)[2] == pytest.approx(2, abs=0.02)


@pytest.mark.parametrize("kind", KINDS[1:])
def test_it_is_a_rider_and_a_load(world, kind):
    deck = bodies.deck(world)
    thing, body_id = stand_in(world, kind)
    world.run(1)
    assert repr(bm.Load.of(deck, thing)) == repr(bm.Load.of(deck, body_id))
    assert measure_ride(deck, thing, 0.2).outcome() == "held"


@pytest.mark.parametrize("kind", KINDS)
def test_a_body_that_is_taken_says_so(world, kind):
    thing, _ = stand_in(world, kind)
    for take in (bm.Vehicle, bm.MovementAgent.from_body):
        with pytest.raises(bm.BulletMoversError, match="already belongs"):
            take(world, thing)
    if kind == "kinematic":
        assert world.kinematic(thing) is thing


@pytest.mark.parametrize("kind", KINDS)
def test_it_never_names_a_successor_or_a_body_of_another_world(world, kind):
    thing, body_id = stand_in(world, kind)
    with bm.World() as other, pytest.raises(ValueError, match="another world"):
        bodies.crate(other)
        other.get_pivot(thing)
    p.removeBody(body_id, world.client)
    assert bodies.crate(world) == body_id
    with pytest.raises(bm.StaleBodyError):
        world.get_pivot(thing)


def test_another_controller_is_no_body(world):
    with pytest.raises(TypeError, match="body_id must be"):
        world.get_pivot(bm.Spinner(bodies.deck(world), (0, 0, 1)))
