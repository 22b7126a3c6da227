"""When riders are noticed, anchored and let go. Scans are periodic, so many tests try every phase."""

import math

import numpy as np
import pybullet as p
import pytest
from scenes import bodies, motions, readings
from scenes.readings import G

import bulletmovers as bm

PHASES = range(0, 18, 2)  # ticks


@pytest.mark.parametrize("phase", PHASES)
def test_a_small_hop_fires_no_left(world, phase):
    deck, crate = bodies.deck(world), bodies.box(world, (1.5, 1.5, 1.5), (0, 0, 0.75), mass=1)
    left = readings.record(deck.left)
    world.step(120 + phase)
    p.resetBaseVelocity(crate, (0, 0, math.sqrt(2 * G * 0.018)), (0, 0, 0), world.client)
    assert readings.track(world, crate, 120)[:, 2].max() - 0.75 > 0.015
    assert left == []


@pytest.mark.parametrize("phase", PHASES)
def test_boarded_and_left_come_within_a_tenth_of_a_second(world, phase):
    deck = bodies.deck(world)
    boarded, left = readings.record(deck.boarded), readings.record(deck.left)
    world.step(120 + phase)
    crate = bodies.crate(world)
    assert world.run_until(lambda: boarded == [crate], 0.1)
    world.step(120 + phase)
    p.resetBasePositionAndOrientation(crate, (0, 0, 50), (0, 0, 0, 1), world.client)
    assert world.run_until(lambda: left == [crate], 0.1)


def tilt_after_a_millimetre(phase):
    with bm.World() as world:
        deck, crate = (
            bodies.deck(world),
            bodies.box(world, (0.4, 0.4, 0.1), (0, 0, 0.05), mass=1, friction=0.3),
        )
        world.step(120 + phase)
        start = readings.on_deck(deck, crate)
        motions.play(deck, lambda t: bm.CFrame.angles(motions.ramp(t, 0.5), 0, 0))
        assert world.run_until(lambda: np.linalg.norm(readings.on_deck(deck, crate) - start) > 0.001, 2)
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

    _, crate = bodies.deck(world), bodies.crate(world, (0, 0, 0.2))
    monkeypatch.setattr(p, "changeDynamics", listen)
    world.run(0.5)
    on_edge = bm.CFrame((0, -0.2, 0)) * bm.CFrame.angles(0.3, 0, 0) * bm.CFrame((0, 0.2, 0.2))
    for _ in range(ticks):
        p.resetBasePositionAndOrientation(crate, on_edge.position, on_edge.quaternion, world.client)
        world.step()
    assert told == flags


@pytest.mark.parametrize("turns", [(1, 1), (math.pi, 0.5), (0, 2)])
def test_two_teleports_in_one_tick_fling_nobody(world, turns):
    deck, crate = bodies.deck(world), bodies.crate(world)
    platform = bm.MovingPlatform(deck, [(100, 0, -0.1)], speed=3)
    world.run(4)
    platform.destroy()
    for turn in turns:
        deck.teleport(bm.CFrame.angles(0, 0, turn) * deck.get_pivot() + (0, 9, 0))
    assert readings.max_slip(deck, [crate], 1) < 0.0005


@pytest.mark.parametrize("hertz", [30, 60, 240])
@pytest.mark.parametrize("way", [(0, 0, -1), (0, 0, 1), (1, 0, 0)])
def test_riders_and_teleports_are_right_at_any_speed_and_rate(hertz, way):
    with bm.World(time_step=1 / hertz) as world:
        deck, crate = (
            bodies.deck(world, (1, 1, 0.05)),
            bodies.box(world, (0.1, 0.1, 0.1), (0.4, 0.4, 0.05), mass=1),
        )
        agent = bm.MovementAgent(world, (-0.2, -0.2, 0))
        bm.MovingPlatform(deck, [np.multiply(way, 999)], speed=20, max_acceleration=4)
        for _ in range(6):
            world.run(1)
            assert deck.riders() == [crate, agent.body_id]
        deck.teleport((0, 50, 0))
        assert readings.max_slip(deck, [crate, agent.body_id], 1, every=1) < 0.002


@pytest.mark.parametrize("phase", ["drive", "follow", "act", "settle", "before the step", "after the step"])
def test_a_teleport_at_any_moment_of_a_tick(world, phase):
    class Jumper(bm.Controller):
        def tick(self, dt):
            assert deck.riders() == riders
            deck.teleport(bm.CFrame.angles(0, 0, 1) + (0, 50, 0))
            self.destroy()

    deck = bodies.deck(world)
    riders = [bodies.crate(world), bm.MovementAgent(world, (-1, 0, 0)).body_id]
    bm.MovingPlatform(deck, [(999, 0, -0.1)], speed=5, max_acceleration=3)
    world.run(2)
    starts = [readings.on_deck(deck, rider) for rider in riders]
    jumper = Jumper(world, phase=phase) if " " not in phase else Jumper(world, phase="settle")
    jumper.sleep() if " " in phase else None
    with world.tick():
        jumper.tick(0) if phase == "before the step" else None
        p.stepSimulation(world.client)
        jumper.tick(0) if phase == "after the step" else None
    world.run(1)
    assert np.abs(np.subtract([readings.on_deck(deck, rider) for rider in riders], starts)).max() < 0.001


def test_an_agent_is_a_rider_as_soon_as_and_as_long_as_it_stands_there(world):
    deck, other = bodies.deck(world), bodies.deck(world, at=(20, 0, 0))
    agent = bm.MovementAgent(world, (0, 0, 0))
    assert deck.riders() == [agent.body_id]
    world.run(0.2)
    agent.teleport((20, 0, 0))
    assert (deck.riders(), other.riders()) == ([], [agent.body_id])
    world.run(0.2)
    other.teleport((40, 0, -0.1), carry=False)
    assert (other.riders(), agent.ground) == ([], None)
    deck.teleport((20, 0, -0.1))
    assert deck.riders() == [agent.body_id]
    agent.impulse = (0, 0, 3)
    world.run(0.1)
    assert deck.riders() == []


@pytest.mark.parametrize("phase", PHASES[::2])
@pytest.mark.parametrize("which", ["deck", "crate", "pallet"])
@pytest.mark.parametrize(("before", "after"), [(1, 0.1), (0.1, 1)])
def test_a_change_of_friction_reaches_riders_in_a_tenth_of_a_second(world, phase, which, before, after):
    deck = bodies.deck(world, (40, 6, 0.2))
    ids = {"deck": deck.id, "crate": bodies.crate(world, (0, 0, 0.2 + 0.1 * (which == "pallet")), friction=1)}
    if which == "pallet":
        ids["pallet"] = bodies.box(world, (4, 4, 0.1), (0, 0, 0.05), mass=5)
        bodies.change(world, deck.id, lateralFriction=10)
    bodies.change(world, ids[which], lateralFriction=before)
    world.step(120 + phase)
    bodies.change(world, ids[which], lateralFriction=after)
    world.run(0.1)
    motions.play(deck, lambda t: bm.CFrame((1.5 * t * t, 0, 0)))
    world.run(0.5)
    assert readings.velocity(world, ids["crate"])[0] == pytest.approx(0.5 * min(3, after * G), rel=0.01)


@pytest.mark.parametrize("setting", [{"maxJointVelocity": 1}, {"frictionAnchor": 1}])
@pytest.mark.parametrize("which", [0, 1, 2])
def test_earlier_engine_settings_do_not_matter_on_a_belt(world, setting, which):
    ids = bodies.box(world, (40, 6, 0.2), (0, 0, -0.1)), bodies.crate(world), bodies.crate(world, (0, 2, 0.2))
    if which != 1 or "frictionAnchor" in setting:  # a plain rider's speed limit is its owner's affair
        bodies.change(world, ids[which], **setting)
    belt, _ = world.kinematic(ids[0]), bm.MovementAgent.from_body(world, ids[2])
    belt.surface_velocity = (2, 0, 0)
    world.run(1)
    starts = [readings.position(world, i)[0] for i in ids[1:]]
    world.run(1)
    assert [readings.position(world, i)[0] for i in ids[1:]] == pytest.approx(np.add(starts, 2), abs=0.002)


@pytest.mark.parametrize("substeps", [0, 4, 16])
def test_substeps_do_not_delay_a_crush(world, substeps):
    p.setPhysicsEngineParameter(numSubSteps=substeps, physicsClientId=world.client)
    deck, crate = bodies.deck(world), bodies.crate(world)
    bodies.box(world, (4, 4, 1), (0, 0, 0.92))
    crushed = readings.record(deck.crushed)
    motions.play(deck, lambda t: bm.CFrame((0, 0, 0.02 * t)))
    world.run(1.025)
    assert crushed == [crate]
