"""Any number of riders stay put on a turn. benchmarks/creep.py and triangles.py have the tables."""

import pybullet as p
import pytest
from scenes import bodies, motions, readings
from scenes.loaded_turntables import RIDERS, foot_slips, slip, spin_up

import bulletmovers as bm


@pytest.mark.sweep(1)
@pytest.mark.parametrize(
    ("deck", "riders", "most"),
    [
        *[("box", riders, 0.2) for riders in RIDERS],
        ("cylinder", "drums", 0.2),
        ("flat mesh", "hulls", 0.75),
        ("flat heightfield", "stacks", 0.75),
        ("bumpy mesh", "boxes", 3),
    ],
)
def test_six_riders(deck, riders, most):
    assert slip(deck, riders, seconds=15, cell=2) < most / 1000


@pytest.mark.sweep(0)
def test_a_stack_that_rocks_on_a_ridge_does_not_slip():
    assert foot_slips("bumpy mesh", "stacks", seconds=8).max() < 0.0001


@pytest.mark.sweep(1)
@pytest.mark.parametrize("riders", RIDERS)
def test_at_sixty_hertz(riders):
    assert slip(rider_kind=riders, seconds=20, hertz=60) < 0.002


@pytest.mark.sweep(0)
def test_with_substeps():
    assert slip(seconds=15, substeps=4) < 0.0002


@pytest.mark.sweep(1)
@pytest.mark.parametrize("rate", [0.3, 0.1])
def test_on_a_slow_turn_whose_errors_are_summed(world, rate):
    deck, crate = (
        bodies.deck(world),
        bodies.crate(world, (1.5, 0, 0.2), friction=1.5 * rate**2 / readings.G / 0.45),
    )
    world.run(1)
    motions.play(deck, lambda t: bm.CFrame.angles(0, 0, rate * spin_up(t, rise=4 / rate)))
    assert readings.max_slip(deck, [crate], 60, every=60) < 0.0005


@pytest.mark.sweep(0)
def test_friction_still_decides():
    assert slip(share=0.9, seconds=20) < 0.01
    assert slip(share=1.1, seconds=8) > 0.5


@pytest.mark.sweep(0)
def test_a_parked_husky_and_the_velocity_of_its_turntable(world):
    deck, husky = bodies.deck(world), world.load_urdf("husky/husky.urdf", (1.5, 0, 0.05))
    world.run(2)
    motions.play(deck, lambda t: bm.CFrame.angles(0, 0, spin_up(t)))
    assert readings.max_slip(deck, [husky], 20) < 0.002
    linear, angular = p.getBaseVelocity(deck.id, world.client)
    assert (linear, angular) == ((0, 0, 0), pytest.approx((0, 0, 1)))


def test_the_cure_does_not_change_how_far_a_crate_slides_on_a_turn():
    def slide(anchor):
        with bm.World() as world:
            deck, crate = bodies.deck(world, anchor=anchor), bodies.crate(world, friction=0.3)
            motions.play(deck, lambda t: bm.CFrame.angles(0, 0, 0.5 * spin_up(t)))
            world.run(7)
            p.resetBaseVelocity(
                crate, readings.velocity(world, crate) - (2, -2, 0), (0, 0, 0.5), world.client
            )
            return readings.max_slip(deck, [crate], 1.5)

    assert 1 < slide(True) == pytest.approx(slide(False), rel=0.005)


def test_a_rider_that_is_taken_far_away_is_left_alone(world):
    deck, crate = bodies.deck(world), bodies.crate(world)
    motions.play(deck, motions.turntable)
    world.run(3)
    p.resetBasePositionAndOrientation(crate, (500, 0, 0), (0, 0, 0, 1), world.client)
    world.run(0.2)
    assert tuple(readings.position(world, crate)[:2]) == (500, 0)


@pytest.mark.sweep(0)
@pytest.mark.parametrize(("hertz", "substeps"), [(240, 0), (60, 4)])
def test_a_stack_near_its_limit_is_not_ratcheted_outward(hertz, substeps):
    assert slip(rider_kind="stacks", share=0.9, seconds=12, hertz=hertz, substeps=substeps) < 0.0002
