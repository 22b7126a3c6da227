import math

import numpy as np
import pybullet as p
import pytest
from scenes import bodies, motions, readings

import bulletmovers as bm
from bulletmovers import CFrame
from bulletmovers.testing import measure_ride

TRAY = 2


def on_tray(machine, point):
    return readings.link_pose(machine.world, machine.id, TRAY).point_to_object_space(point)


def angles(world, body_id):
    return [
        p.getJointState(body_id, i, world.client)[0] for i in range(p.getNumJoints(body_id, world.client))
    ]


@pytest.mark.sweep(0)
@pytest.mark.parametrize("motion", [None, motions.six_dof])
def test_a_tonne_rides_and_moves_no_joint(world, motion):
    machine, load = (
        bodies.machine(world),
        bodies.box(world, (0.8, 0.8, 0.6), (1.2, 0.3, 1.3), mass=1000, friction=0.6),
    )
    agent = bm.MovementAgent(world, (0.4, -0.6, 1))
    machine.set_joints({})
    world.run(0.5)
    starts = on_tray(machine, readings.position(world, load)), on_tray(machine, agent.position)
    bm.Playback(machine, motion, joints=motions.work)
    for tick in range(1, 4801):
        world.step()
        assert angles(world, machine.id) == pytest.approx(list(motions.work(tick / 240).values()), abs=1e-6)
        if tick % 8 == 0:
            assert math.dist(on_tray(machine, readings.position(world, load)), starts[0]) < 0.0005
            assert math.dist(on_tray(machine, agent.position), starts[1]) < 0.0005
    assert (machine.riders(), agent.ground) == ([load, agent.body_id], machine.id)


def test_joints_go_by_name_or_index_and_stop_when_no_longer_told(world):
    forklift = world.kinematic(world.load_urdf("forklift.urdf"))
    assert forklift.get_joints() == {"tilt": 0, "lift": 0}
    forklift.set_joints({"lift": 0.01})
    forklift.set_joints({0: 0.002})
    assert (forklift.get_joints(), angles(world, forklift.id)) == ({"tilt": 0.002, "lift": 0.01}, [0, 0])
    world.run(1)
    assert angles(world, forklift.id) == pytest.approx([0.002, 0.01], abs=1e-12)


def test_an_arm_with_offset_frames_is_where_the_library_thinks(world):
    arm = world.kinematic(world.load_urdf("franka_panda/panda.urdf", CFrame.angles(0.3, 0.2, 1) + (1, 2, 3)))
    arm.teleport(arm.get_pivot(), joints={1: 0.4, 3: -1.5, 5: 1})
    tool, hand = bodies.deck(world, (0.1, 0.1, 0.1)), bm.Attachment(world, (arm.id, 9), CFrame())
    bm.Weld.between(hand, bm.Attachment(world, tool, CFrame()))
    bm.Playback(
        arm, motions.six_dof, joints=lambda t: {0: t, 1: 0.4 - t, 4: t, "panda_finger_joint1": 0.03 * t}
    )
    for _ in range(240):
        world.step()
        assert readings.pose(world, tool.id).is_close(
            CFrame(*p.getLinkState(arm.id, 9, 0, 1, world.client)[4:6]), 1e-6
        )


def test_a_dynamic_body_can_be_welded_to_a_link(world):
    machine, lamp = bodies.machine(world), bodies.crate(world, (1, 0, 2))
    machine.set_joints({})
    bm.Weld(world, (machine.id, TRAY), lamp)
    bm.Playback(machine, motions.six_dof, joints=motions.work)
    world.run(5)
    assert on_tray(machine, readings.position(world, lamp)) == pytest.approx((0, 0, 1.1), abs=0.0005)


def test_a_jump_of_the_joints_takes_each_links_load_along(world):
    machine = bodies.machine(world)
    high, low, lamp = (
        bodies.crate(world, (1, 0, 1.2)),
        bodies.crate(world, (3, 0, 0.3)),
        bodies.crate(world, (1, 0.5, 3)),
    )
    bm.Weld(world, (machine.id, TRAY), lamp)
    playback = bm.Playback(machine, None, joints=motions.work)
    world.run(1.5)
    playback.destroy()
    machine.teleport((10, 0, 0), joints={0: 2, 1: math.pi / 2, 2: 1})
    world.run(0.5)
    places = np.array([readings.position(world, i) for i in (high, low, lamp)])
    assert places == pytest.approx(np.array([(10, 2, 3.2), (13, 0, 0.3), (9.5, 2, 5)]), abs=0.001)


def test_a_move_too_fast_for_the_engine_flings_nobody(world):
    machine, crate = bodies.machine(world), bodies.crate(world, (1, 0, 1.2))
    machine.set_joints({2: 3})
    world.step()
    assert angles(world, machine.id) == [0, 0, 3]
    assert np.abs(readings.velocity(world, crate)).max() < 0.05


def test_a_looped_script_jumps_back_with_its_load(world):
    def reach(t):
        return {2: 0.1 * t}

    reach.duration = 1.0
    machine, crate = bodies.machine(world), bodies.crate(world, (1, 0, 1.2))
    bm.Playback(machine, None, joints=reach, loop=True)
    world.run(3.5)
    assert readings.position(world, crate)[0] == pytest.approx(1.05, abs=0.001)


@pytest.mark.parametrize("against", ["ceiling", "own base"])
def test_a_link_crushes(world, against):
    machine, up = bodies.machine(world), against == "ceiling"
    crate = bodies.crate(world, (1, 0, 1.2 if up else 0.3))
    bodies.box(world, (4, 4, 1), (0, 0, 2.2))
    crushed = readings.record(machine.crushed)
    bm.Playback(machine, None, joints=lambda t: {0: 0.3 * t if up else -0.3 * t})
    assert world.run_until(lambda: crushed, 2)
    assert (crushed, world.time) == ([crate], pytest.approx(1, abs=0.025))


@pytest.mark.parametrize("drop", [0, 0.05])
def test_a_ride_is_measured_on_the_link(world, drop):
    machine, crate = bodies.machine(world), bodies.crate(world, (1, 0, 1.2 + drop))
    bm.Playback(machine, None, joints=lambda t: {2: 1.5 * max(0, t - 0.5) ** 2})
    report = measure_ride(machine, crate, 2)
    assert (report.outcome(), report.friction_needed) == ("held", pytest.approx(3 / readings.G, rel=0.001))
    assert report.max_slip < 0.0005


def test_a_link_that_tilts_lets_go_at_the_angle_of_friction(world):
    flap = world.kinematic(
        bodies.chain(world, [(p.JOINT_REVOLUTE, (0, 1, 0), (0, 0, -0.1), (4, 4, 0.2), (0, 0, 0))])
    )
    crate = bodies.crate(world, (0, 0, 0.2), friction=0.3)
    bm.Playback(flap, None, joints=lambda t: {0: 0.03 * motions.ramp(t)})

    def slid():
        return abs(
            readings.link_pose(world, flap.id, 0).point_to_object_space(readings.position(world, crate))[0]
        )

    assert world.run_until(lambda: slid() > 0.001, 15)
    assert math.tan(flap.get_joints()["joint1"]) == pytest.approx(0.3, abs=0.012)


def test_release_gives_the_masses_back(world):
    body_id = world.load_urdf("forklift.urdf")
    before = [p.getDynamicsInfo(body_id, link, world.client) for link in (-1, 0, 1)]
    forklift = world.kinematic(body_id)
    forklift.set_joints({"lift": 0.01})
    world.step(3)
    forklift.release()
    assert [p.getDynamicsInfo(body_id, link, world.client) for link in (-1, 0, 1)] == before


def test_snapshots(world):
    machine, crate = bodies.machine(world), bodies.crate(world, (1, 0, 1.2))
    unscripted = world.snapshot()
    bm.Playback(machine, motions.six_dof, joints=motions.work)
    with pytest.raises(bm.BulletMoversError, match="first scripted"):
        world.restore(unscripted)
    world.run(1)
    snapshot = world.snapshot()
    first = readings.track(world, crate, 240)
    world.restore(snapshot)
    assert (readings.track(world, crate, 240) == first).all()


@pytest.mark.parametrize(
    "call",
    [
        lambda body, given: body.set_joints(given),
        lambda body, given: body.teleport((5, 0, 0), joints=given),
        lambda body, given: bm.Playback(body, lambda t: (5, 0, 0), joints=lambda t: given),
    ],
)
def test_what_is_refused_changes_nothing(world, call):
    forklift = world.kinematic(world.load_urdf("forklift.urdf"))
    for given, error, message in [
        ({"tilt": 0.1, "lift": 1.9}, ValueError, "1.9, outside the limits of joint 'lift': 0 to 1.8"),
        ({"mast": 0}, ValueError, "'mast'.*0 tilt, 1 lift"),
        ({2: 0}, ValueError, "0 tilt, 1 lift"),
        ({"lift": math.nan}, ValueError, "finite"),
        ([0, 0], TypeError, "map"),
    ]:
        with pytest.raises(error, match=message):
            call(forklift, given)
    assert p.getDynamicsInfo(forklift.id, 1, world.client)[0] == 80
    assert (forklift.get_pivot().is_close(CFrame()), forklift.get_joints()["tilt"]) == (True, 0)
    bm.Spinner(forklift, (0, 0, 1))
    with pytest.raises(bm.BulletMoversError, match="'chest'.*spherical"):
        call(world.kinematic(world.load_urdf("humanoid/humanoid.urdf")), {})
