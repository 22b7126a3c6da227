import itertools
import math

import numpy as np
import pybullet as p
import pytest
from hypothesis import given, settings
from random_poses import frames
from scenes import bodies, motions, readings

import bulletmovers as bm
from bulletmovers import CFrame, Motor6D, Weld

C0, C1 = CFrame.angles(0, 0, 0.4) + (1.5, 0, 0.2), CFrame.angles(0, 0, -0.1) + (-1, 0, 0)


def part(world, at=(0, 0, 0)):
    return bodies.deck(world, (2, 2, 0.2), at)


@pytest.mark.parametrize("order", list(itertools.permutations(range(3)))[::2] + [(2, 1, 0)])
def test_a_chain_holds_on_every_tick_and_carries_a_crate(world, order):
    parts = [part(world, (0, 5 * i, 0)) for i in range(4)]
    names = [parts[1], parts[2].id, (parts[3].id, -1)]
    for i in order:
        Weld(world, parts[i], names[i], c0=C0, c1=C1)
    crate = bodies.crate(world, parts[3].get_pivot() * (0, 0, 0.3))
    world.run(0.3)
    start = readings.on_deck(parts[3], crate)
    motions.play(parts[0], lambda t: CFrame.angles(0, 0, 0.1 * motions.ramp(t)) + (5 * motions.ramp(t), 0, 0))
    for _ in range(1200):
        world.step()
        for a, b in itertools.pairwise(parts):
            assert (readings.pose(world, b.id) * C1).is_close(readings.pose(world, a.id) * C0, 1e-6)
    assert np.linalg.norm(readings.on_deck(parts[3], crate) - start) < 0.001


@pytest.mark.parametrize("jump", ["teleport", "pivot_to"])
def test_welded_parts_jump_along(world, jump):
    deck, wing = part(world), part(world, (3, 0, 0))
    crate, lamp = bodies.crate(world, (3, 0, 0.2)), bodies.crate(world, (3, 0, 2))
    Weld(world, deck, wing)
    Weld(world, wing, lamp)
    world.run(0.2)
    getattr(deck, jump)(CFrame.angles(0, 0, math.pi / 2) + (50, 0, -0.1))
    world.run(0.1)
    assert readings.position(world, wing.id) == pytest.approx((50, 3, -0.1))
    assert readings.position(world, lamp) == pytest.approx((50, 3, 2), abs=1e-3)
    assert readings.position(world, crate)[0] == pytest.approx(50 if jump == "teleport" else 3, abs=1e-3)


def test_a_kinematic_part_follows_a_dynamic_link_a_tick_late(world):
    arm, tray = world.load_urdf("kuka_iiwa/model.urdf"), part(world, (0, 0, 1.3))
    weld = Weld(world, (arm, 6), tray)
    p.setJointMotorControl2(
        arm, 1, p.VELOCITY_CONTROL, targetVelocity=0.5, force=500, physicsClientId=world.client
    )
    for _ in range(240):
        link = CFrame(*p.getLinkState(arm, 6, 0, 1, world.client)[4:6])
        world.step()
        assert readings.pose(world, tray.id).is_close(link * weld.c0, 1e-5)
    assert p.getJointState(arm, 1, world.client)[0] == pytest.approx(0.5, abs=0.01)


@pytest.mark.sweep(1)
@pytest.mark.parametrize(
    ("model", "fixed"),
    [("franka_panda/panda.urdf", False), ("franka_panda/panda.urdf", True), ("kuka_iiwa/model.urdf", False)],
)
def test_an_arm_stays_on_a_six_dof_deck(world, model, fixed):
    deck, arm = bodies.deck(world), world.load_urdf(model, (1, 0.5, 0), useFixedBase=fixed)
    Weld(world, deck, arm)
    motions.play(deck, motions.six_dof)
    assert readings.max_slip(deck, [arm], 20) < 0.001


PENDULUM = """<robot name="pendulum">
<link name="mount"><inertial><mass value="0"/>
<inertia ixx="0" iyy="0" izz="0" ixy="0" ixz="0" iyz="0"/></inertial></link>
<link name="bob"><inertial><origin xyz="0 0 -0.5"/><mass value="1"/>
<inertia ixx="0.001" iyy="0.001" izz="0.001" ixy="0" ixz="0" iyz="0"/></inertial></link>
<joint name="hinge" type="continuous"><parent link="mount"/><child link="bob"/><axis xyz="0 1 0"/></joint>
</robot>"""


def test_a_welded_pendulum_feels_the_acceleration(world, tmp_path):
    (tmp_path / "pendulum.urdf").write_text(PENDULUM)
    deck, pendulum = bodies.deck(world), world.load_urdf(tmp_path / "pendulum.urdf", (0, 0, 1))
    bodies.change(world, pendulum, linearDamping=0, angularDamping=0)
    p.setJointMotorControl2(pendulum, 0, p.VELOCITY_CONTROL, force=0, physicsClientId=world.client)
    Weld(world, deck, pendulum)
    motions.play(deck, lambda t: CFrame((1.5 * t * t, 0, 0)))
    angles = []
    world.stepped.connect(lambda dt: angles.append(p.getJointState(pendulum, 0, world.client)[0]))
    world.run(6)
    assert (max(angles[480:]) + min(angles[480:])) / 2 == pytest.approx(math.atan(3 / readings.G), rel=0.01)


@settings(max_examples=25)
@given(frames, frames, frames, frames, frames)
def test_offsets_for_any_world_pose(base, c0, c1, transform, goal):
    with bm.World() as world:
        a, b = part(world), part(world)
        a.teleport(base)
        for kind in (Weld, Motor6D):
            weld = kind(world, a, b, c0=c0, c1=c1)
            if kind is Motor6D:
                weld.transform = transform
            turned = weld.c0_for(goal, keep_position=True)
            assert turned.is_close(weld.c0_for(goal).rotation + c0.position)
            weld.c0 = weld.c0_for(goal)
            world.step()
            assert readings.pose(world, b.id).is_close(goal)
            weld.c1 = weld.c1_for(base)
            world.step()
            assert readings.pose(world, b.id).is_close(base)
            weld.destroy()


@pytest.mark.parametrize(("kinematic", "tolerance"), [(True, 1e-6), (False, 1e-3)])
def test_a_motor_turns_about_its_z_at_its_speed(world, kinematic, tolerance):
    base, door = part(world), bodies.box(world, (1, 0.1, 1), (0, 0, 0), mass=5)
    if kinematic:
        world.kinematic(door)
    hinge = bm.Attachment(world, base, CFrame.angles(0.5, 0, 0) + (0, 0, 2))
    edge = bm.Attachment(world, door, (-0.5, 0, 0))
    motor = Motor6D.between(hinge, edge)
    assert edge.world_cframe.is_close(hinge.world_cframe)
    assert hinge.secondary_axis == pytest.approx((0, math.cos(0.5), math.sin(0.5)))
    motor.desired_angle, motor.max_velocity = 4, 2
    world.run(1)
    assert motor.current_angle == pytest.approx(2)
    world.run(1.5)
    assert motor.transform.is_close(CFrame.angles(0, 0, 4))
    assert (readings.pose(world, door) * motor.c1).is_close(hinge.world_cframe * motor.transform, tolerance)
    assert edge.axis == pytest.approx((hinge.world_cframe * motor.transform).look_vector, abs=tolerance)


@pytest.mark.parametrize("end", [Weld.destroy, lambda weld: setattr(weld, "enabled", False)])
def test_masses_and_collisions_come_back(world, end):
    deck, crate = bodies.deck(world), bodies.crate(world, (0, 0, 1))
    arm = world.load_urdf("kuka_iiwa/model.urdf", (2, 0, 0))
    welds = [Weld(world, deck, crate), Weld(world, deck, arm)]
    world.run(0.3)
    assert readings.mass(world, arm) == 0
    for weld in welds:
        end(weld)
    bm.MovingPlatform(deck, [(1, 0, -0.1)])
    world.run(3)
    assert (readings.mass(world, arm), p.getNumConstraints(world.client)) == (0, 0)
    assert world.get_pivot(arm).position == pytest.approx((2, 0, 0), abs=1e-3)
    assert readings.position(world, crate)[2] == pytest.approx(0.2, abs=1e-3)


def test_a_disabled_weld_frees_its_part_and_takes_it_back(world):
    a, b = part(world), part(world, (3, 0, 0))
    weld = Weld(world, a, b)
    with pytest.raises(bm.BulletMoversError, match="a Weld"):
        bm.Spinner(b, (0, 0, 1))
    weld.enabled = False
    spinner = bm.Spinner(b, (0, 0, 1))
    world.run(1)
    with pytest.raises(bm.BulletMoversError, match="a Spinner"):
        weld.enabled = True
    spinner.destroy()
    weld.enabled = True
    assert readings.pose(world, b.id).is_close(CFrame((3, 0, -0.1)))


@pytest.mark.parametrize(
    "remove", [p.removeBody, lambda _, client: p.resetSimulation(physicsClientId=client)]
)
def test_a_newcomer_inherits_nothing_from_a_weld(world, remove):
    deck, crate = bodies.deck(world), bodies.crate(world)
    Weld(world, deck, crate)
    remove(crate, world.client)
    p.setGravity(0, 0, -9.81, world.client)
    if not p.getNumBodies(world.client):
        bodies.box(world, (6, 6, 0.2), (0, 0, -0.1))
    assert bodies.crate(world) == crate
    with pytest.raises(bm.StaleBodyError):
        world.step()
    world.run(1)
    assert readings.position(world, crate) == pytest.approx((1, 0, 0.2), abs=1e-3)


def test_a_weld_may_be_destroyed_after_its_bodies(world):
    weld = Weld(world, bodies.deck(world), bodies.crate(world))
    p.resetSimulation(physicsClientId=world.client)
    weld.destroy()
    p.setGravity(0, 0, -9.81, world.client)
    _, crate = bodies.deck(world), bodies.crate(world)
    world.run(1)
    assert readings.position(world, crate)[2] == pytest.approx(0.2, abs=1e-3)


def test_what_is_refused(world):
    a, b, crate = part(world), part(world), bodies.crate(world)
    Weld(world, a, b)
    Weld(world, b, crate)
    for part0, part1 in [(crate, a), (b, a), (a, a)]:
        with pytest.raises(bm.BulletMoversError, match="cycle"):
            Weld(world, part0, part1)
    with pytest.raises(bm.BulletMoversError, match="already"):
        Weld(world, a, crate)
    with pytest.raises(bm.BulletMoversError, match="before welding"):
        world.kinematic(crate)
    with pytest.raises(ValueError, match="link index of part1"):
        Weld(world, a, (crate, 3))


def test_a_maximal_coordinate_body_can_be_held(world):
    deck, crate = bodies.deck(world), bodies.crate(world, (1, 0, 1), useMaximalCoordinates=True)
    Weld(world, deck, crate)
    motions.play(deck, motions.six_dof)
    assert readings.max_slip(deck, [crate], 5) < 0.001


@pytest.mark.parametrize("asleep", [False, True])
def test_removing_a_welded_maximal_coordinate_body_does_not_crash_the_engine(world, asleep):
    crate = bodies.crate(world, (1, 0, 1), useMaximalCoordinates=True)
    weld = Weld(world, bodies.deck(world), crate)
    p.removeBody(crate, world.client)
    if asleep:
        weld.sleep()
        world.step()
    else:
        with pytest.raises(bm.StaleBodyError):
            world.step()
    assert p.getNumConstraints(world.client) == 0


def assembly(world):
    """A crate, with a dynamic arm that is welded to it, and a kinematic tray on the arm."""
    base, arm, tray = (
        bodies.crate(world, (1, 0, 0.2), mass=50),
        bodies.crate(world, (1, 0, 1)),
        part(world, (1, 0, 2)),
    )
    Weld(world, base, arm)
    Weld(world, arm, tray)
    return base, arm, tray


@pytest.mark.parametrize(
    "jump",
    [
        lambda world, deck, base, tray: deck.teleport((5, 0, -0.1)),
        lambda world, deck, base, tray: tray.teleport((6, 0, 1.9)),
        lambda world, deck, base, tray: Weld(world, deck, base, c0=CFrame((6, 0, 0.3))),
        lambda world, deck, base, tray: (Weld(world, deck, base), deck.pivot_to((5, 0, -0.1)), world.step()),
        lambda world, deck, base, tray: bm.MovementAgent.from_body(world, base).teleport((6, 0, -0.02)),
    ],
)
def test_whatever_is_welded_together_jumps_together(world, jump):
    deck, (base, arm, tray) = bodies.deck(world), assembly(world)
    jump(world, deck, base, tray)
    places = np.array([readings.position(world, i) for i in (base, arm, tray.id)])
    assert places == pytest.approx(np.array([(6, 0, 0.2), (6, 0, 1), (6, 0, 1.9)]), abs=0.002)


@pytest.mark.parametrize(("mass", "x"), [(1, 11), (0, 1)])
def test_a_rider_takes_along_what_it_hangs_from_unless_that_is_fixed(world, mass, x):
    deck, crate, above = bodies.deck(world), bodies.crate(world), bodies.crate(world, (1, 0, 2), mass=mass)
    Weld(world, above, crate)
    deck.teleport((10, 0, -0.1))
    assert [readings.position(world, i)[0] for i in (crate, above)] == pytest.approx([x, x])


def row_of_parts(world, first, count=10, **options):
    """Boxes of 1 kg, each welded 0.5 m beyond the last. Returns them, and their welds."""
    parts, welds = [first], []
    start = world.get_pivot(first).position
    for number in range(1, count + 1):
        parts.append(world.add_box((0.4, 0.4, 0.4), start + (0.5 * number, 0, 0), **options))
        welds.append(bm.Weld(world, parts[-2], parts[-1]))
    return parts[1:], welds


@pytest.mark.parametrize("tip_first", [False, True])
def test_ten_welds_in_a_row_do_not_sag(world, tip_first):
    parts, welds = row_of_parts(world, world.add_box((0.4, 0.4, 0.4), (0, 0, 2), mass=0))
    if tip_first:
        for weld in welds:
            weld.enabled = False
        for weld in reversed(welds):
            weld.enabled = True
    world.run(2)
    assert readings.position(world, parts[-1]) == pytest.approx((5, 0, 2), abs=1e-4)


@pytest.mark.parametrize("how", ["disable", "remove"])
def test_a_row_of_welds_parts_where_it_is_broken_and_a_restore_mends_it(world, how):
    parts, welds = row_of_parts(world, world.add_box((0.4, 0.4, 0.4), (0, 0, 2), mass=0), 5)
    snapshot = world.snapshot()
    if how == "disable":
        welds[2].enabled = False
    else:
        p.removeBody(parts[2], world.client)
        with pytest.raises(bm.StaleBodyError):
            world.step()
    world.run(0.5)
    heights = [readings.position(world, parts[i])[2] for i in (1, 3, 4)]
    assert heights == pytest.approx([2, 2 - 0.125 * 9.81, 2 - 0.125 * 9.81], abs=0.04)
    if how == "disable":
        world.restore(snapshot)
        world.run(0.5)
        assert readings.position(world, parts[4]) == pytest.approx((2.5, 0, 2), abs=1e-4)


def test_parts_follow_a_weld_or_a_motor_that_moves_in_the_middle_of_their_row(world):
    (first, second), (weld, _) = row_of_parts(world, world.add_box((0.4, 0.4, 0.4), (0, 0, 2), mass=0), 2)
    rotor = world.add_box((0.4, 0.4, 0.4), (1.5, 0, 2))
    bm.Motor6D(world, second, rotor, desired_angle=math.pi / 2)
    blades, _ = row_of_parts(world, rotor, 2)
    for _ in range(240):
        weld.c0 += (0, 0, 1 / 240)
        world.step()
    world.run(2)
    assert readings.position(world, first) == pytest.approx((0.5, 0, 3), abs=0.001)
    assert readings.position(world, blades[-1]) == pytest.approx((1.5, 1, 3), abs=0.005)


def test_a_tool_of_many_parts_keeps_to_a_moving_arm_and_an_arm_on_a_row_keeps_its_joints(world):
    (*_, plinth), _ = row_of_parts(world, world.add_box((0.4, 0.4, 0.4), (-1, 0, -0.3), mass=0), 2, mass=50)
    arm = world.load_urdf("franka_panda/panda.urdf")
    for joint, angle in enumerate(bodies.PANDA_HOME):
        p.resetJointState(arm, joint, angle, 0, world.client)
    bodies.drive_arm(world, arm, bodies.PANDA_HOME)
    bm.Weld(world, plinth, arm)
    last, start = (arm, 8), readings.link_pose(world, arm, 8).position
    for number in range(6):
        part = world.add_box((0.04, 0.04, 0.04), start + (0.15 + 0.05 * number, 0, 0), mass=0.1)
        bm.Weld(world, last, part)
        last = part

    def tip():
        return readings.link_pose(world, arm, 8).point_to_object_space(readings.position(world, last))

    home = tip()
    for tick in range(720):
        swing = 1 - math.cos(tick / 240)
        bodies.drive_arm(
            world, arm, np.add(bodies.PANDA_HOME, swing * np.array([0.5, -0.2, 0, 0.2, 0.3, 0, 0.4]))
        )
        world.step()
        assert math.dist(tip(), home) < 0.001
    assert math.dist(readings.link_pose(world, arm, 8).position, start) > 0.4
