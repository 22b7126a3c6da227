"""What a jump takes along: a load in a gripper, and riders on a motion that begins under way."""

import math

import pybullet as p
import pytest
from scenes import bodies, motions, readings

import bulletmovers as bm
from bulletmovers import CFrame


@pytest.mark.parametrize(
    "motion",
    [
        lambda t: CFrame((1 + 20 * t, 0, 0)),
        lambda t: CFrame((0, 0, -3 * t)),
        lambda t: CFrame.angles(0, 0, 1.5 * t) + (math.sin(2 * t), 0, 0),
    ],
    ids=["along", "down", "turning"],
)
@pytest.mark.parametrize("before", [0, -2], ids=["from rest", "from a run the other way"])
def test_a_stack_starts_with_a_motion_that_begins_under_way(world, motion, before):
    deck = bodies.deck(world)
    stack = [bodies.crate(world, (1, 0, z), friction=1, damping=0.0) for z in (0.2, 0.6)]
    first = motions.play(deck, lambda t: CFrame((before * motions.ramp(t), 0, 0)))
    world.run(2)
    first.destroy()
    motions.play(deck, motion)
    assert readings.max_slip(deck, stack, 1) < 0.0005


def test_a_motion_that_begins_at_rest_gives_its_riders_nothing(world):
    deck, puck = bodies.deck(world), bodies.crate(world, friction=0)
    world.run(0.5)
    motions.play(deck, lambda t: CFrame((2 * t * t, 0, 0)))
    world.run(0.5)
    assert readings.position(world, puck)[0] == pytest.approx(1, abs=1e-6)


def test_a_start_under_way_is_felt_by_nothing_aboard(world):
    """A welded shelf with a crate, a slung load, and a free pendulum."""
    arm = [(p.JOINT_REVOLUTE, (0, 1, 0), (-2, 0, 2), None, (0, 0, -1))]
    deck = world.kinematic(bodies.chain(world, arm, base=(6, 6, 0.2)))
    shelf = bodies.deck(world, (1, 1, 0.2), (1, 0, 2))
    p.setJointMotorControl2(deck.id, 0, p.VELOCITY_CONTROL, force=0, physicsClientId=world.client)
    bm.Weld(world, deck, shelf)
    crate, slung = bodies.crate(world, (1, 0, 2.2)), bodies.crate(world, (1, 0, 1))
    bm.Rope(bm.Attachment(world, shelf, (0, 0, 0)), bm.Attachment(world, slung, (0, 0, 0.2)))
    world.run(0.5)
    motions.play(deck, lambda t: CFrame((5 * t, 0, 0)))
    world.step()
    assert shelf.acceleration_at((1, 0, 2)) == pytest.approx((0, 0, 0), abs=1e-6)
    assert readings.max_slip(deck, [crate, slung], 1) < 0.0001
    assert p.getJointState(deck.id, 0, world.client)[0] == pytest.approx(0, abs=1e-6)


def test_riders_start_with_joints_that_are_under_way_and_with_the_frame_of_a_motion(world):
    ship = bodies.deck(world, (1, 1, 0.2), (0, 9, 0))
    motions.play(ship, lambda t: CFrame((0, 4 * t, 0)))
    world.step()
    machine, crate = bodies.machine(world), bodies.crate(world, (1, 0, 1.2))
    world.run(0.5)
    bm.Playback(machine, None, joints=lambda t: {2: 2 * t}, relative_to=ship)
    world.run(0.5)
    assert readings.position(world, crate) == pytest.approx((2, 2, 1.2), abs=0.0005)


@pytest.mark.parametrize("duration", [1, 1.003])
def test_each_lap_of_a_loop_starts_under_way(world, duration):
    deck, crate = bodies.deck(world), bodies.crate(world)
    world.run(0.5)

    def braking(t):
        return 4 * t - 2 * t * t, 0, -0.1

    braking.duration = duration
    bm.Playback(deck, braking, loop=True)
    assert readings.max_slip(deck, [crate], 3.5) < 0.0005


def hand_with_a_cube(world):
    """A Panda on a deck that holds a cube in its fingers. Beside its hand stands a post with another cube."""
    deck = bodies.deck(world, (0.4, 0.4, 0.2))
    arm = world.load_urdf("franka_panda/panda.urdf", useFixedBase=True)
    for joint, angle in [*enumerate(bodies.PANDA_HOME), (9, 0.021), (10, 0.021)]:
        p.resetJointState(arm, joint, angle, 0, world.client)
    bodies.drive_arm(world, arm, bodies.PANDA_HOME)
    bm.Weld(world, deck, arm)
    p.setJointMotorControlArray(
        arm, (9, 10), p.POSITION_CONTROL, (0, 0), forces=(20, 20), physicsClientId=world.client
    )
    grasp = readings.link_pose(world, arm, 11)
    cube = bodies.box(world, (0.04,) * 3, grasp.position, 0.1, orientation=grasp.quaternion)
    world.run(0.5)
    return deck, cube


@pytest.mark.parametrize("how", ["teleport", "without riders", "too fast", "snap"])
def test_any_jump_takes_along_what_a_gripper_holds(world, how):
    deck, cube = hand_with_a_cube(world)
    held = readings.on_deck(deck, cube)
    far = CFrame.angles(0, 0, 2) + (3, 0, 0)
    if how == "snap":
        bm.MovingPlatform(deck, [(0, 0, -0.04)], speed=0.05, max_acceleration=None, mode="once")
    elif how == "too fast":
        deck.pivot_to(far)
    else:
        deck.teleport(far, carry=how == "teleport")
    world.run(1)
    assert readings.on_deck(deck, cube) == pytest.approx(held, abs=0.002)


def test_a_jump_leaves_what_it_only_pushes(world):
    bodies.ground(world)
    pusher, crate = bodies.deck(world, (0.4, 2, 0.4), (0, 0, 0.45)), bodies.crate(world, (0.41, 0, 0.2))
    motions.play(pusher, lambda t: CFrame((0.2 * motions.ramp(t), 0, 0)))
    world.run(2)
    before = readings.position(world, crate)
    pusher.teleport((0, 9, 0.25))
    assert (readings.position(world, crate) == before).all()
