"""When riders are noticed, anchored and let go. Scans are periodic, so many tests try every phase."""

import math

import numpy as np
import pybullet as p
import pytest
import rig
from rig import G

import bulletmovers as bm

PHASES = range(0, 18, 2)  # ticks


@pytest.mark.parametrize("phase", PHASES)
def test_a_small_hop_fires_no_left(world, phase):
    deck, crate = rig.deck(world), rig.box(world, (1.5, 1.5, 1.5), (0, 0, 0.75), mass=1)
    left = rig.record(deck.left)
    world.step(120 + phase)
    p.resetBaseVelocity(crate, (0, 0, math.sqrt(2 * G * 0.018)), (0, 0, 0), world.client)
    assert rig.track(world, crate, 120)[:, 2].max() - 0.75 > 0.015
    assert left == []


@pytest.mark.parametrize("phase", PHASES)
def test_boarded_and_left_come_within_a_tenth_of_a_second(world, phase):
    deck = rig.deck(world)
    boarded, left = rig.record(deck.boarded), rig.record(deck.left)
    world.step(120 + phase)
    crate = rig.crate(world)
    assert world.run_until(lambda: boarded == [crate], 0.1)
    world.step(120 + phase)
    p.resetBasePositionAndOrientation(crate, (0, 0, 50), (0, 0, 0, 1), world.client)
    assert world.run_until(lambda: left == [crate], 0.1)


def tilt_after_a_millimetre(phase):
    with bm.World() as world:
        deck, crate = rig.deck(world), rig.box(world, (0.4, 0.4, 0.1), (0, 0, 0.05), mass=1, friction=0.3)
        world.step(120 + phase)
        start = rig.on_deck(deck, crate)
        rig.play(deck, lambda t: bm.CFrame.angles(rig.ramp(t, 0.5), 0, 0))
        assert world.run_until(lambda: np.linalg.norm(rig.on_deck(deck, crate) - start) > 0.001, 2)
        return math.acos(deck.get_pivot().up_vector[2])


def test_a_deck_that_tilts_quickly_is_scanned_often_enough_to_let_its_load_go():
    # Past the angle of friction, at 1 rad/s, it slides g·sqrt(1 + μ²)·t³/6 in t seconds.
    expected = math.atan(0.3) + (6 * 0.001 / (G * math.hypot(1, 0.3))) ** (1 / 3)
    assert np.mean([tilt_after_a_millimetre(phase) for phase in PHASES]) == pytest.approx(expected, abs=0.005)


@pytest.mark.parametrize(("ticks", "flags"), [(30, [1]), (80, [1, 0])])
def test_a_crate_keeps_its_anchor_through_a_short_rock_onto_an_edge(world, monkeypatch, ticks, flags):
    """The flag cannot be read back, so this listens to what the engine is told."""
    told, change = [], p.changeDynamics

    def listen(*arguments, **options):
        told.extend([options["frictionAnchor"]] if "frictionAnchor" in options else [])
        change(*arguments, **options)

    monkeypatch.setattr(p, "changeDynamics", listen)
    _, crate = rig.deck(world), rig.crate(world, (0, 0, 0.2))
    world.run(0.5)
    on_edge = bm.CFrame((0, -0.2, 0)) * bm.CFrame.angles(0.3, 0, 0) * bm.CFrame((0, 0.2, 0.2))
    for _ in range(ticks):
        p.resetBasePositionAndOrientation(crate, on_edge.position, on_edge.quaternion, world.client)
        world.step()
    assert told == flags


@pytest.mark.parametrize("turns", [(1, 1), (math.pi, 0.5), (0, 2)])
def test_two_teleports_in_one_tick_fling_nobody(world, turns):
    deck, crate = rig.deck(world), rig.crate(world)
    platform = bm.MovingPlatform(deck, [(100, 0, -0.1)], speed=3)
    world.run(4)
    platform.destroy()
    for turn in turns:
        deck.teleport(bm.CFrame.angles(0, 0, turn) * deck.get_pivot() + (0, 9, 0))
    assert rig.max_slip(deck, [crate], 1) < 0.0005
