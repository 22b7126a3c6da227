"""`place` and `state_of`."""

import math

import numpy as np
import pybullet as p
import pytest

import bulletmovers as bm
from bulletmovers import CFrame

G = 9.81


def circling(t):
    """10 m/s round a circle of 50 m."""
    return CFrame.angles(0, 0, 0.2 * t) * CFrame((0, -50, 0))


def ship(world, size=8):
    return world.kinematic(world.add_box((size, size, 0.2), (0, 0, 0), mass=0))


def sea(t, waves=bm.Oscillation.sea(3, 9, ship=(40, 10, 3), heading=2.2, seed=1)):  # noqa: B008
    return waves(t + 30) + (5 * t, 0, 0)


def worst_slip(world, deck, body, seconds, link=-1):
    start, worst = deck.state_of(body, link=link).pose.position, 0.0
    for _ in range(round(seconds / world.time_step)):
        world.step()
        worst = max(worst, math.hypot(*(deck.state_of(body, link=link).pose.position - start)[:2]))
    return worst


@pytest.mark.parametrize(
    "when", ["new playback", "under way", "restored", "before the playback", "in a tick"]
)
def test_a_crate_stays_on_a_deck_that_is_fast_and_turning(world, when):
    deck, pose = ship(world), CFrame.angles(0, 0, 1) + (2, 1, 0.3)
    shape = p.createCollisionShape(p.GEOM_BOX, halfExtents=(0.2,) * 3, physicsClientId=world.client)
    crate = p.createMultiBody(5, shape, -1, (90, 0, 0), physicsClientId=world.client)  # which has damping
    if when == "before the playback":
        deck.place(crate, pose)
    bm.Playback(deck, circling)
    if when not in ("new playback", "before the playback"):
        world.run(1)
    if when == "restored":
        snapshot = world.snapshot()
        world.run(0.5)
        world.restore(snapshot)
    if when == "in a tick":
        with world.tick():
            deck.place(crate, pose)
            p.stepSimulation(world.client)
    elif when != "before the playback":
        deck.place(crate, pose)
    state = deck.state_of(crate)
    assert state.pose.is_close(pose, 1e-4)
    assert np.abs([state.velocity, state.angular_velocity]).max() < 0.01
    assert state.gravity == pytest.approx((0.08, -1.96, -G), abs=0.02)
    assert np.linalg.norm(deck.velocity_at(deck.get_pivot().position)) == pytest.approx(10, rel=1e-3)
    assert worst_slip(world, deck, crate, 2) < 0.001
    assert np.abs(deck.state_of(crate).velocity).max() < 0.002


def test_a_body_takes_whatever_velocity_the_deck_is_about_to_have(world):
    deck, crate = ship(world), world.add_box((0.4,) * 3, (90, 0, 0))
    deck.place(crate, (0, 0, 0.3))
    saved = world.get_state()
    world.set_state(saved)
    bm.MovingPlatform(deck, [(50, 0, 0)], speed=6, max_acceleration=None)
    assert worst_slip(world, deck, crate, 1) < 0.001


def test_a_velocity_that_is_given_afterwards_stands(world):
    deck, crate = ship(world), world.add_box((0.4,) * 3, (90, 0, 0), friction=0)
    bm.Playback(deck, lambda t: (3 * t, 0, 0))
    deck.place(crate, (0, 0, 0.3))
    p.resetBaseVelocity(crate, (3, 1, 0), (0, 0, 0), world.client)
    assert deck.state_of(crate).velocity == pytest.approx((0, 1, 0), abs=1e-6)
    world.run(0.5)
    assert deck.state_of(crate).pose.position == pytest.approx((0, 0.5, 0.3), abs=0.005)


def test_a_robot_comes_with_its_welds_and_its_joints_halt(world):
    deck, robot = ship(world), world.load_urdf("husky/husky.urdf", (90, 0, 0))
    mast = world.add_box((0.1,) * 3, (90, 0, 1))
    bm.Weld(world, robot, mast)
    p.resetJointState(robot, 2, 0.7, 30, world.client)
    bm.Playback(deck, circling)
    deck.place(robot, (1, 1, 0.1))
    assert p.getJointState(robot, 2, world.client)[:2] == (0.7, 0)
    assert deck.state_of(mast).pose.position == pytest.approx((1, 1, 1.1))
    assert worst_slip(world, deck, robot, 1) < 0.002


def test_an_agent_and_a_vehicle(world):
    world.add_box((20, 20, 1), (90, 0, -0.5), mass=0)
    deck, agent = ship(world, 12), bm.MovementAgent(world, (90, 5, 0))
    car = bm.Vehicle(world, world.load_urdf("car.urdf", (90, 0, 0.17)))
    car.follow([(99, 0, 0)])
    agent.impulse = (3, 0, 0)
    world.run(1)
    car.stop()
    height = world.get_pivot(car).position[2]
    bm.Playback(deck, circling)
    deck.place(agent, CFrame.angles(0, 0, 0.5) + (3, 3, 0.1))
    deck.place(car, (-2, 0, 0.1 + height))
    assert deck.state_of(agent).pose.is_close(CFrame.angles(0, 0, 0.5) + (3, 3, 0.1))
    assert worst_slip(world, deck, car, 0.5) < 0.005
    state = deck.state_of(agent)
    assert state.pose.is_close(CFrame.angles(0, 0, 0.5) + (3, 3, 0.1), 0.002) and not state.velocity.any()
    assert deck.riders() == sorted([agent.body_id, car.body_id])


@pytest.mark.parametrize("spin", [0, 0.5])
def test_on_a_belt_all_is_relative_to_the_surface(world, spin):
    belt, crate = ship(world), world.add_box((0.4,) * 3, (90, 0, 0))
    belt.surface_velocity, belt.surface_angular_velocity = (0 if spin else 2, 0, 0), (0, 0, spin)
    belt.place(crate, (0, -2, 0.3))
    world.run(1)
    state = belt.state_of(crate)
    end = CFrame.angles(0, 0, spin) * CFrame((0 if spin else 2, -2, 0.3))
    assert state.pose.is_close(end, 0.002)
    assert np.abs([state.velocity, state.angular_velocity]).max() < 0.001
    assert state.gravity == pytest.approx((*(spin**2 * end.position[:2]), -G), abs=0.001)


def test_on_a_scripted_link(world):
    lift, crate = world.kinematic(world.load_urdf("forklift.urdf")), world.add_box((0.05,) * 3, (90, 0, 0))
    joint = "lift"
    link = next(i for i in range(9) if p.getJointInfo(lift.id, i, world.client)[1].decode() == joint)
    bm.Playback(lift, lambda t: (4 * t, 0, 0), joints=lambda t: {joint: 0.2 + 0.5 * t})
    lift.place(crate, (3, 0, 1), link=link)
    assert p.getBaseVelocity(crate, world.client)[0] == pytest.approx((4, 0, 0.5))
    world.step()
    state = lift.state_of(crate, link=link)
    assert state.pose.position == pytest.approx((3, 0, 1), abs=0.001)
    assert state.velocity == pytest.approx((0, 0, -G / 240), abs=1e-4)


@pytest.mark.sweep(1)
@pytest.mark.parametrize("substeps", [1, 4])
@pytest.mark.parametrize("deck_first", [True, False])
def test_the_forces_are_those_that_the_sea_needs(world, substeps, deck_first):
    p.setPhysicsEngineParameter(numSubSteps=substeps, physicsClientId=world.client)
    deck = ship(world) if deck_first else None
    crate = world.add_box((0.4,) * 3, (90, 0, 0), mass=5)
    deck = deck or ship(world)
    bm.Playback(deck, sea)
    deck.place(crate, (2, 1, 0.3))
    world.run(0.1)
    for _ in range(2400):
        world.step()
        state = deck.state_of(crate)
        assert np.linalg.norm(state.forces[-1] + 5 * state.gravity) < 0.01 * 5 * np.linalg.norm(state.gravity)


def test_an_imu_feels_no_jolt(world):
    deck, crate = ship(world), world.add_box((0.4,) * 3, (90, 0, 0))
    imu = bm.Imu(bm.Attachment(world, crate, (0, 0, 0)))
    world.run(1)
    bm.Playback(deck, circling)
    deck.place(crate, (0, 0, 0.3))
    for _ in range(20):
        assert np.linalg.norm(imu.acceleration) == pytest.approx(10, rel=0.1)
        world.step()
    assert imu.acceleration == pytest.approx((0, 2, G), abs=0.1)


def test_what_cannot_ride_is_refused(world):
    deck, post = ship(world), world.add_box((1, 1, 1), (9, 0, 0), mass=0)
    sign = world.add_box((1, 1, 1), (9, 0, 2))
    bm.Weld(world, post, sign)
    for body, cause in ((post, "fixed base"), (sign, "welded to body 1"), (deck, "the deck itself")):
        with pytest.raises(ValueError, match=cause):
            deck.place(body, (0, 0, 1))
    assert world.get_pivot(sign).position == pytest.approx((9, 0, 2))


def test_a_state_of_version_1_that_has_a_jumped_rider_opens(world):
    deck, crate = ship(world), world.add_box((0.4,) * 3, (0, 0, 0.3))
    bm.MovingPlatform(deck, [(9, 0, 0)])
    world.run(1)
    deck.teleport((0, 5, 0))
    state, old = world.get_state(), world.get_state() | {"version": 1}
    del (
        old["undamped"],
        old["jumped_riders"][0]["placed"],
        old["bodies"][0]["kinematic"]["surface_angular_velocity"],
    )
    world.run(1)
    world.set_state(old)
    assert world.get_state()["jumped_riders"] == state["jumped_riders"]
    assert deck.state_of(crate).velocity == pytest.approx((0, 0, 0), abs=0.01)
