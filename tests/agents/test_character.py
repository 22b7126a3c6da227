"""An agent's weight, flight, facing and events."""

import json
import math

import numpy as np
import pybullet as p
import pytest
from scenes import bodies, motions, readings
from scenes.readings import G

import bulletmovers as bm
from bulletmovers import CFrame, MovementAgent


def seesaw(world, mass):
    """A plank of 4 m, with its top at z = 0.05, on a free hinge at the origin."""
    body_id = bodies.chain(world, [(p.JOINT_REVOLUTE, (0, 1, 0), (0, 0, 0), (4, 1, 0.1), (0, 0, 0))])
    bodies.change(world, body_id, 0, mass=mass)
    p.setJointMotorControl2(body_id, 0, p.VELOCITY_CONTROL, force=0, physicsClientId=world.client)
    return body_id


def tilt(world, body_id):
    return p.getJointState(body_id, 0, world.client)[0]


@pytest.mark.parametrize("substeps", [0, 4])
@pytest.mark.parametrize("plank", [5, 40])
@pytest.mark.parametrize(("other", "side"), [(70, 0), (65, 1), (75, -1)])
def test_it_balances_its_own_weight_on_a_seesaw(world, plank, other, side, substeps):
    p.setPhysicsEngineParameter(numSubSteps=substeps, physicsClientId=world.client)
    board = seesaw(world, plank)
    bodies.box(world, (0.4, 0.4, 0.1), (-1.5, 0, 0.1), other)
    MovementAgent(world, (1.5, 0, 0.05), presses_ground=True)
    world.run(1)
    assert tilt(world, board) * side > 0.05 if side else abs(tilt(world, board)) < 0.02


def test_a_seesaw_feels_its_inertia(world):
    board = seesaw(world, 300)
    MovementAgent(world, (1.5, 0, 0.05), presses_ground=True)
    world.run(0.3)
    inertia = p.getDynamicsInfo(board, 0, world.client)[2][1] + 70 * 1.5**2
    assert p.getJointState(board, 0, world.client)[1] == pytest.approx(70 * G * 1.5 / inertia * 0.3, rel=0.03)


def test_by_default_it_has_no_weight(world):
    board = seesaw(world, 5)
    MovementAgent(world, (1.5, 0, 0.05))
    world.run(1)
    assert tilt(world, board) == 0


@pytest.mark.parametrize("hertz", [60, 240])
@pytest.mark.parametrize("trestles", [False, True])
def test_it_is_stable_on_a_light_plank(hertz, trestles):
    with bm.World(time_step=1 / hertz) as world:
        bodies.box(world, (9, 9, 1), (0, 0, -0.5 - trestles))
        for x in (-1.3, 1.3) * trestles:
            bodies.box(world, (0.1, 1, 1), (x, 0, -0.5))
        plank = bodies.box(world, (3, 0.6, 0.04), (0, 0, 0.02), 5)
        agents = [MovementAgent(world, (x, 0, 0.3), presses_ground=True) for x in (-1.1, -0.4)]
        world.run(1)
        for agent in agents:
            agent.input = (0.05, 0)
        assert np.abs(readings.track(world, plank, 2 * hertz) - (0, 0, 0.02)).max() < 0.002
        assert [agent.ground for agent in agents] == [plank] * 2
        load = sum(c[9] for c in p.getContactPoints(plank, physicsClientId=world.client))
        assert load == pytest.approx(145 * G, rel=0.03)


def test_it_walks_over_a_light_seesaw_and_tips_it(world):
    bodies.box(world, (20, 9, 1), (0, 0, -0.9))
    board, agent = seesaw(world, 5), MovementAgent(world, (-1.5, 0, 0.05), presses_ground=True)
    world.run(1.5)
    down = tilt(world, board)
    agent.input = (0.075, 0)
    world.run(3)
    agent.input = (0, 0)
    world.run(1)
    assert (down, tilt(world, board)) == pytest.approx((-0.176, 0.176), abs=0.005)
    assert (agent.ground, agent.position[0]) == (board, pytest.approx(1.5, abs=0.1))


@pytest.mark.parametrize("rate", [60, 45])
def test_with_no_air_friction_a_launch_is_ballistic(world, rate):
    bodies.ground(world)
    agent = MovementAgent(world, (0, 0, 0), air_friction=0, rate=rate)
    world.run(0.11)
    spots = []
    agent.landed.connect(lambda body_id: spots.append(agent.position))
    agent.impulse = (7, 0, 7)
    world.run(2)
    assert spots == [pytest.approx((2 * 49 / G, 0, 0), abs=0.1)]
    assert agent.velocity == pytest.approx((0, 0, 0), abs=1e-6)


@pytest.mark.parametrize("share", [0, 0.25, 1])
def test_air_control(world, share):
    agent = MovementAgent(world, (0, 0, 0), air_control=share)
    agent.input = (0.15, 0)
    world.run(0.5)
    assert agent.velocity[0] == pytest.approx(2 * share)


MOTIONS = {
    "dropped at 2 g": lambda t: CFrame((0, 0, -G * min(t, 0.6) ** 2)),
    "dropped at 1.1 g": lambda t: CFrame((0, 0, -0.55 * G * t * t)),
    "lowered at 0.9 g": lambda t: CFrame((0, 0, -0.45 * G * t * t)),
    "thrown": lambda t: CFrame((0, 0, 6 * motions.ramp(min(t, 0.5), 0.5))),
    "shaken": lambda t: CFrame((0, 0, 0.3 * (1 - math.cos(9 * t)))),
}


@pytest.mark.parametrize("name", MOTIONS)
def test_without_snapping_it_falls_and_is_thrown_as_a_crate_is(world, name):
    deck, crate = bodies.deck(world), bodies.crate(world)
    agent, snapper = MovementAgent(world, (-1, 0, 0), snap_to_ground=False), MovementAgent(world, (0, 2, 0))
    world.run(0.2)
    motions.play(deck, MOTIONS[name])
    heights, airborne = [], 0
    for _ in range(300):
        world.step()
        heights.append((agent.position[2], readings.position(world, crate)[2] - 0.2))
        airborne += agent.ground is None
        assert snapper.ground == deck.id
    ours, crates = np.transpose(heights)
    assert np.abs(ours - crates).max() < 0.02 * np.abs(crates).max()
    assert bool(airborne) == ("lowered" not in name)


def test_without_snapping_it_keeps_to_a_slope_and_falls_off_a_step(world):
    frame = CFrame.angles(0, -0.4, 0) * CFrame((0, 0, -0.5))
    slope = bodies.box(world, (20, 4, 1), frame.position, orientation=frame.quaternion)
    agent = MovementAgent(world, (0, 0, 0), snap_to_ground=False)
    world.step(2)
    for x in (0.2, 0, -0.2, 0.2):
        agent.input = (x, 0)
        for _ in range(100):
            world.step()
            assert agent.ground == slope
    assert agent.ground_normal == pytest.approx(frame.up_vector, abs=1e-4)
    for x, z in ((50, -0.5), (54, -0.7)):
        bodies.box(world, (4, 4, 1), (x, 0, z))
    agent.teleport((51.5, 0, 0))
    assert world.run_until(lambda: agent.position[0] > 52.3, 1)
    assert (agent.ground, agent.ground_normal) == (None, None)
    world.run(0.1)
    assert agent.position[2] == pytest.approx(-G * 0.12**2 / 2, abs=0.015)


@pytest.mark.parametrize("turns", [False, True])
@pytest.mark.parametrize("motion", [motions.turntable, motions.six_dof])
def test_its_yaw_turns_with_its_ground(world, motion, turns):
    deck, agent = bodies.deck(world), MovementAgent(world, (2, 0, 0), turns=turns)
    agent.yaw = 0.5
    motions.play(deck, motion)
    world.run(3.3)
    yaw = 0.5 + readings.pose(world, deck.id).to_orientation()[2]
    assert agent.yaw == pytest.approx(yaw, abs=1e-6)
    assert readings.pose(world, agent.body_id).to_orientation() == pytest.approx(
        (0, 0, yaw * turns), abs=1e-6
    )
    assert deck.get_pivot().point_to_object_space(agent.position) == pytest.approx((2, 0, 0.1), abs=0.001)


def test_its_yaw_turns_with_a_dynamic_ground(world):
    deck, pallet = bodies.deck(world), bodies.box(world, (3, 3, 0.2), (0, 0, 0.1), mass=20)
    agent = MovementAgent(world, (1, 0, 0.2))
    motions.play(deck, motions.turntable)
    world.run(3)
    assert agent.yaw == pytest.approx(readings.pose(world, pallet).to_orientation()[2], abs=0.01)


def test_a_teleport_that_turns_the_deck_turns_its_yaw_and_velocity(world):
    deck, agent = bodies.deck(world), MovementAgent(world, (0, 0, 0), friction=0, turns=True)
    agent.velocity = (1, 0, 0)
    world.run(0.5)
    deck.teleport(CFrame.angles(0, 0, math.pi / 2) + (9, 0, 0))
    assert (agent.yaw, agent.velocity) == (pytest.approx(math.pi / 2), pytest.approx((0, 1, 0)))
    assert readings.pose(world, agent.body_id).look_vector == pytest.approx((0, 1, 0))
    world.run(0.5)
    assert agent.position == pytest.approx((9, 1, 0.1), abs=1e-4)


@pytest.mark.sweep(1)
@pytest.mark.parametrize("speed", [1, 12])
def test_touched_fires_once_for_each_encounter(world, speed):
    floor, wall = bodies.ground(world), bodies.box(world, (1, 99, 3), (3, 0, 1.5))
    crate, agent = bodies.box(world, (0.6, 0.6, 0.6), (-2, 0, 0.3), 3, 0.3), MovementAgent(world, (0, 0, 0))
    touched, landed = readings.record(agent.touched), readings.record(agent.landed)
    for x, seconds in ((speed, 3), (-1, 5), (speed, 6)):
        agent.input = (0.075 * x, 0)
        world.run(seconds)
    assert (touched, landed) == ([wall, crate, wall], [floor])


def test_it_touches_a_ceiling_and_lands_once(world):
    floor, ceiling = bodies.ground(world), bodies.box(world, (3, 3, 1), (0, 0, 2))
    agent = MovementAgent(world, (0, 0, 0))
    world.step()
    touched, landed = readings.record(agent.touched), readings.record(agent.landed)
    agent.landed.connect(lambda body_id: agent.destroy())
    agent.impulse = (0, 0, 5)
    world.run(1)
    assert (touched, landed) == ([ceiling], [floor])


def test_the_state_covers_yaw_flight_and_weight():
    def build(world):
        motions.play(bodies.deck(world), lambda t: CFrame.angles(0, 0, t) + (0, 0, 0.2 * math.sin(8 * t)))
        return MovementAgent(world, (1, 0, 0), snap_to_ground=False, turns=True)

    for ticks in range(5, 200, 13):
        with bm.World() as world, bm.World() as other:
            agent, twin = build(world), build(other)
            agent.yaw, agent.air_friction, agent.air_control, agent.input = 2, 0.01, 0.1, (0.05, 0)
            for each in (world, other):
                each.step(ticks)
            twin.set_state(state := json.loads(json.dumps(agent.get_state())))
            for each in (world, other):
                each.step(100)
            assert state["version"] == 2
            assert readings.pose(other, twin.body_id).is_close(readings.pose(world, agent.body_id), 1e-9)


def test_a_predictor_replays_the_yaws_that_the_player_chose():
    with bm.World() as server, bm.World() as client:
        for world in (server, client):
            motions.play(bodies.deck(world), motions.turntable)
        real, player = (MovementAgent(world, (1, 0, 0), turns=True) for world in (server, client))
        predictor = bm.Predictor(player)
        for number in range(30):
            if number == 10:
                player.yaw = 1
            predictor.apply((0.05, 0))
        expected = player.yaw
        real.input, real.impulse = (0.05, 0), (0, 3, 0)
        server.step(4)
        assert predictor.reconcile(0, real.get_state()) == pytest.approx(0.1, abs=0.01)
        assert player.yaw == pytest.approx(expected, abs=1e-9)


def test_a_destroyed_agent_no_longer_turns_its_body(world):
    agent = MovementAgent(world, (0, 0, 0))
    agent.yaw = 1
    agent.destroy()
    agent.turns = True
    agent.teleport((1, 0, 0))
    assert readings.pose(world, agent.body_id).rotation == CFrame()
