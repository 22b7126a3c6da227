"""The links of a kinematic or welded base, whose joints are not scripted, feel its true acceleration."""

import math

import numpy as np
import pybullet as p
import pytest
from scenes import bodies, motions, readings
from scipy.integrate import solve_ivp

import bulletmovers as bm
from bulletmovers import CFrame

LENGTH, HINGE = 0.5, np.array([0.4, 0.3, 0])


def pendulum(world, inertia=0.02):
    body_id = bodies.chain(world, [(p.JOINT_REVOLUTE, (0, 1, 0), HINGE, None, (0, 0, -LENGTH))])
    bodies.change(world, body_id, 0, localInertiaDiagonal=[inertia] * 3)
    p.setJointMotorControl2(body_id, 0, p.VELOCITY_CONTROL, force=0, physicsClientId=world.client)
    return body_id


def swing(motion, times, inertia=0.02, h=1e-3):
    """The angle by d'Alembert's principle, with the base's accelerations from differences of `motion`."""

    def rates(t, state):
        angle, rate = state
        frames = [motion(t + k * h) for k in (-1, 0, 1)]
        bobs = [
            frame * (HINGE + CFrame.angles(0, angle + k * h * rate, 0) * (0, 0, -LENGTH))
            for k, frame in zip((-1, 0, 1), frames, strict=True)
        ]
        along = frames[1].vector_to_world_space(CFrame.angles(0, angle, 0) * (-LENGTH, 0, 0))
        force = np.array([0, 0, -readings.G]) - (bobs[0] - 2 * bobs[1] + bobs[2]) / h**2
        spin_up = sum(2 * frames[1].to_object_space(frames[k]).quaternion[1] for k in (0, 2)) / h**2
        return rate, (force @ along - inertia * spin_up) / (LENGTH**2 + inertia)

    return solve_ivp(rates, (0, times[-1]), (0, 0), t_eval=times, rtol=1e-6, atol=1e-8).y[0]


def cornering(t):
    return CFrame.angles(0, 0, 1 - math.cos(t)) + (2 * (1 - math.cos(t)), 0, 0)


@pytest.mark.sweep(3)
@pytest.mark.parametrize("motion", [motions.shuttle, motions.six_dof, cornering])
@pytest.mark.parametrize(("welded", "substeps"), [(False, 0), (True, 0), (False, 4)])
def test_a_pendulum_matches_its_equation(world, motion, welded, substeps):
    p.setPhysicsEngineParameter(numSubSteps=substeps, physicsClientId=world.client)
    body_id = pendulum(world)
    base = bodies.deck(world, (1, 1, 0.2), (0, 0, 0.1)) if welded else world.kinematic(body_id)
    if welded:
        bm.Weld(world, base, body_id)
    bm.Playback(base, motion)
    angles = [(world.step(12), p.getJointState(body_id, 0, world.client)[0])[1] for _ in range(100)]
    expected = swing(motion, np.arange(1, 101) / 20)
    assert np.ptp(expected) > math.radians(5)
    assert np.abs(angles - expected).max() < math.radians(0.1)


@pytest.mark.parametrize("goes_on", [False, True])
def test_a_teleport_does_not_kick_it(world, goes_on):
    body_id = pendulum(world)
    bodies.change(world, body_id, 0, jointDamping=2)
    base = world.kinematic(body_id)
    platform = bm.MovingPlatform(base, [(99, 0, 0)], speed=2)
    world.run(8)
    platform.destroy()
    base.teleport(CFrame.angles(0, 0, 2) + (0, 9, 0))
    if goes_on:
        world.heartbeat.connect(lambda dt: base.pivot_to(base.get_pivot() * CFrame((2 * dt, 0, 0))))
    world.run(0.3)
    assert abs(p.getJointState(body_id, 0, world.client)[0]) < 1e-5


def test_a_welded_arm_keeps_its_kinematics_and_dynamics(world):
    def answers(arm):
        q, zeros, client = [0.3, -0.4, 0.2, -1.5, 0.1, 1.2, 0, 0, 0], [0.0] * 9, world.client
        goal = world.get_pivot(arm) * (0.4, 0.1, 0.5)
        return np.hstack(
            [
                np.ravel(p.calculateJacobian(arm, 11, (0, 0, 0), q, zeros, zeros, client)),
                np.ravel(p.calculateMassMatrix(arm, q, physicsClientId=client)),
                p.calculateInverseDynamics(arm, q, q, q, physicsClientId=client),
                p.calculateInverseKinematics(arm, 11, goal, physicsClientId=client),
            ]
        )

    deck, arm = bodies.deck(world), world.load_urdf("franka_panda/panda.urdf", useFixedBase=True)
    before = answers(arm)
    bm.Weld(world, deck, arm)
    deck.teleport((3, 2, 1))
    assert answers(arm) == pytest.approx(before, abs=1e-4)
    with pytest.raises(bm.BulletMoversError, match="before welding"):
        world.kinematic(arm)


def test_under_a_dynamic_part_a_fixed_base_is_lent_a_mass(world):
    crate, lamp = bodies.crate(world, (0, 0, 0)), bodies.box(world, (0.1, 0.1, 0.1), (0, 0, 1))
    weld = bm.Weld(world, crate, lamp)
    world.run(0.5)
    assert readings.position(world, lamp) - readings.position(world, crate) == pytest.approx(
        (0, 0, 1), abs=1e-4
    )
    assert readings.position(world, crate)[2] < -1
    with pytest.raises(bm.BulletMoversError, match="fixed base"):
        bm.MovementAgent.from_body(world, lamp)
    weld.destroy()
    assert readings.mass(world, lamp) == 0
