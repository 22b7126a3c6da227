"""A deck's velocity and acceleration, and the IMU. They are means over the last tick, and so lag a little."""

import math

import numpy as np
import pybullet as p
import pytest
from scenes import bodies, motions, readings
from scenes.readings import DT, G

import bulletmovers as bm
from bulletmovers import CFrame


def derivatives(place, t, h=1e-4):
    before, now, after = (place(t + k * h) for k in (-1, 0, 1))
    return (after - before) / (2 * h), (before - 2 * now + after) / h**2


@pytest.mark.parametrize("belt", [0, 0.5])
def test_a_turntable(world, belt):
    deck = bodies.deck(world, at=(5, 0, 0))
    deck.surface_velocity = (belt, 0, 0)
    bm.Spinner(deck, (0, 0, 2))
    imu = bm.Imu(bm.Attachment(world, deck, CFrame((1.5, 0, 0)) * CFrame.angles(math.pi / 2, 0, 0)))
    assert imu.acceleration == pytest.approx((0, G, 0))
    world.run(1)
    out, along = deck.get_pivot().look_vector, -deck.get_pivot().right_vector
    point = (5, 0, 0) + 1.5 * out
    assert (*deck.velocity, *deck.angular_velocity) == pytest.approx((0, 0, 0, 0, 0, 2))
    assert deck.velocity_at(point) == pytest.approx(3 * along + belt * out, abs=1e-9)
    assert deck.acceleration_at(point) == pytest.approx(-6 * out + 4 * belt * along, abs=1e-6)
    assert (*imu.acceleration, *imu.angular_velocity) == pytest.approx((-6, G, 0, 0, 2, 0), abs=1e-6)


@pytest.mark.parametrize("link", [-1, 2])
def test_a_six_dof_deck_and_a_link_on_it(world, link):
    def frame(t):
        lift, turn, reach = motions.work(t).values()
        tray = CFrame((0, 0, 0.9 + lift)) * CFrame.angles(0, 0, turn) * CFrame((1 + reach, 0, 0))
        return motions.six_dof(t) * (tray if link == 2 else CFrame())

    machine, local = bodies.machine(world), (0.7, -0.4, 0.1)
    bm.Playback(machine, motions.six_dof, joints=motions.work)
    imu = bm.Imu(bm.Attachment(world, (machine.id, link), local))
    for _ in range(20):
        world.run(0.25)
        t = world.time
        velocity, acceleration = derivatives(lambda t: frame(t) * local, t)
        assert machine.velocity_at(frame(t) * local, link=link) == pytest.approx(velocity, abs=1.5 * DT)
        assert machine.acceleration_at(frame(t) * local, link=link) == pytest.approx(acceleration, abs=5 * DT)
        assert machine.velocity == pytest.approx(
            derivatives(lambda t: motions.six_dof(t).position, t - DT / 2)[0], abs=1e-5
        )
        felt = frame(t).vector_to_object_space(acceleration + np.array([0, 0, G]))
        spin = 2 * frame(t).to_object_space(frame(t + 1e-6)).quaternion[:3] / 1e-6
        assert (*imu.acceleration, *imu.angular_velocity) == pytest.approx((*felt, *spin), abs=5 * DT)


def test_a_link_that_a_motor_turns(world):
    body_id = bodies.chain(world, [(p.JOINT_REVOLUTE, (0, 0, 1), (0, 0, 0), None, (1, 0, 0))])
    p.setJointMotorControl2(
        body_id, 0, p.VELOCITY_CONTROL, targetVelocity=1, force=99, physicsClientId=world.client
    )
    body, imu = world.kinematic(body_id), bm.Imu(bm.Attachment(world, (body_id, 0), (2, 0, 0)))
    world.run(1)
    frame = readings.link_pose(world, body_id, 0).rotation
    assert body.velocity_at(frame * (2, 0, 0), link=0) == pytest.approx(frame * (0, 2, 0), abs=1e-4)
    assert body.acceleration_at(frame * (2, 0, 0), link=0) == pytest.approx(frame * (-2, 0, 0), abs=DT)
    assert (*imu.acceleration, *imu.angular_velocity) == pytest.approx((-2, 0, G, 0, 0, 1), abs=DT)
    with pytest.raises(ValueError, match="link must be from -1 to 0"):
        body.velocity_at((0, 0, 0), link=1)


def test_an_imu_on_a_crate_that_falls_and_then_rides(world):
    deck, crate = bodies.deck(world), bodies.crate(world, (1, 0, 1))
    imu = bm.Imu(bm.Attachment(world, crate, (0, 0, 0)))
    world.run(0.2)
    assert imu.acceleration == pytest.approx((0, 0, 0), abs=1e-9)
    world.run(1)
    motions.play(deck, motions.turntable)
    world.run(4)
    assert (*imu.acceleration, *imu.angular_velocity) == pytest.approx((-1, 0, G, 0, 0, 1), abs=0.02)
    p.removeBody(crate, world.client)
    with pytest.raises(bm.StaleBodyError):
        world.step()
    world.step()


def test_a_stop_is_felt_for_one_tick_and_a_teleport_not_at_all(world):
    deck, measured = bodies.deck(world), []
    nudge = CFrame((DT, 0, 0))

    def go():
        deck.pivot_to(deck.get_pivot() * nudge)

    def turn_round():
        deck.teleport(CFrame.angles(0, 0, math.pi) * deck.get_pivot())

    for calls in [[go], [go], [], [], [], [go], [turn_round, turn_round, turn_round, go], [turn_round], []]:
        for call in calls:
            call()
        world.step()
        measured.append((deck.velocity[0], deck.acceleration_at(deck.get_pivot().position)[0] * DT))
    expected = [(1, 1), (1, 0), (0, -1), (0, 0), (0, 0), (1, 1), (-1, 0), (0, 0), (0, 0)]
    assert np.array(measured) == pytest.approx(np.array(expected), abs=1e-9)
