"""The library's corrections do no harm: a load slides as Coulomb's law says, and keeps its contacts."""

import math

import pybullet as p
import pytest
from scenes import bodies, motions, readings, shaking

import bulletmovers as bm


@pytest.mark.sweep(1)
@pytest.mark.parametrize("seed", range(16))
def test_a_shaken_box_slides_as_far_as_coulombs_law_says(seed):
    expected = pytest.approx(shaking.coulomb(seed), rel=0.03, abs=3e-4)
    assert shaking.in_a_ride_case(seed) == expected
    assert shaking.on_a_shaken_deck(seed, heading=0.1 * seed) == expected
    assert shaking.on_a_shaken_deck(seed, substeps=4) == pytest.approx(expected.expected, rel=0.04)


@pytest.mark.sweep(2)
@pytest.mark.parametrize("seed", range(16))
def test_a_shaken_drum_slides_about_as_far(seed):
    """The engine finds one of its points in a step, and is itself 10% off with `anchor=False`."""
    assert shaking.on_a_shaken_deck(seed, drum=True) == pytest.approx(shaking.coulomb(seed), rel=0.15)


def test_a_crate_that_is_pushed_a_little_stays_where_it_was_left(world):
    deck, crate = bodies.deck(world), bodies.crate(world, friction=0.5)
    world.run(0.5)
    for _ in range(48):
        at = readings.position(world, crate) - (0, 0, 0.2)
        p.applyExternalForce(crate, -1, (0.5 * readings.G + 0.5, 0, 0), at, p.WORLD_FRAME, world.client)
        world.step()
    world.run(2)
    slide = 0.5 * 0.5 * 0.2**2 + 0.1**2 / (2 * 0.5 * readings.G)
    assert readings.on_deck(deck, crate)[0] - 1 == pytest.approx(slide, abs=3e-4)


@pytest.mark.sweep(1)
@pytest.mark.parametrize("model", ["crate.urdf", "husky/husky.urdf"])
@pytest.mark.parametrize("belt", [0, 0.1])
def test_a_standing_rider_has_its_contacts_after_every_step(world, model, belt):
    deck, rider = bodies.deck(world), world.load_urdf(model, (0, 0, 0.21))
    deck.surface_velocity = (belt, 0, 0)
    world.run(1)
    motions.play(deck, lambda t: bm.CFrame.angles(0.1 * (1 - math.cos(t)), 0, 0))
    for _ in range(1200):
        world.step()
        assert sum(contact[9] for contact in p.getContactPoints(rider, physicsClientId=world.client)) > 0
