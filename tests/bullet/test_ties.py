"""The idle constraints that keep the solver's order: they make replays exact, and do nothing else."""

import pybullet as p
import pybullet_data
import pytest
from scenes import bodies, readings

import bulletmovers as bm


def states(world, ticks):
    world.step(ticks)
    return [p.getBasePositionAndOrientation(i, world.client) for i in range(p.getNumBodies(world.client))]


def ties(client):
    ids = [p.getConstraintUniqueId(i, client) for i in range(p.getNumConstraints(client))]
    return [i for i in ids if p.getConstraintInfo(i, client)[10] == 0]


def test_robots_replay_after_the_engine_has_reordered_its_objects(world):
    bodies.ground(world)
    post, crate = bodies.box(world, (1, 1, 1), (0, 9, 0.5)), bodies.crate(world, (0, 7, 0.2))
    for y in (0, 3):
        bm.Vehicle(world, world.load_urdf("car.urdf", (0, y, 0))).follow([(4, y + 1, 0)])
    snapshot = world.snapshot()
    first = states(world, 120)
    bm.Weld(world, crate, post)  # lends it a mass, which takes it out of the engine's list and back in
    world.step()
    world.restore(snapshot)
    assert states(world, 120) == first


@pytest.mark.parametrize("maximal", [False, True])
def test_a_tie_holds_nothing(world, maximal):
    bodies.machine(world)
    crate = bodies.crate(world, (20, 0, 9), useMaximalCoordinates=maximal)
    world.snapshot()
    with world.tick():
        assert len(ties(world.client)) == 1
        p.stepSimulation(world.client)
    world.step(239)
    assert readings.velocity(world, crate) == pytest.approx((0, 0, -readings.G), abs=1e-9)


def test_there_are_none_where_the_order_cannot_change(world):
    world.load_urdf("car.urdf")
    crates = [bodies.crate(world, (x, 5, 0)) for x in (0, 1)]
    world.snapshot()
    assert ties(world.client) == []
    weld = bm.Weld(world, *crates)
    world.step()
    assert len(ties(world.client)) == 1
    weld.destroy()
    world.step()
    assert p.getNumConstraints(world.client) == 0


@pytest.mark.filterwarnings("ignore:.*soft body")
def test_a_soft_body_gets_none(world):
    bodies.machine(world), bodies.crate(world)
    p.loadSoftBody(f"{pybullet_data.getDataPath()}/cloth_z_up.obj", (9, 0, 2), physicsClientId=world.client)
    world.restore(world.snapshot())
    assert len(ties(world.client)) == 1


def test_tied_bodies_and_their_ties_may_be_removed(world):
    machine = bodies.machine(world)
    crates = [bodies.crate(world, (x, 9, 0), useMaximalCoordinates=x > 1) for x in range(4)]
    world.snapshot()
    world.step()
    for tie in ties(world.client):
        p.removeConstraint(tie, world.client)
    for body_id, left in [(crates[3], 2), (crates[0], 1), (machine.id, 0)]:
        p.removeBody(body_id, world.client)
        p.stepSimulation(world.client)
        world.step()
        assert len(ties(world.client)) == left


def test_a_users_constraint_is_not_taken_for_a_tie_after_a_reset(world):
    world.load_urdf("car.urdf"), world.load_urdf("car.urdf", (0, 3, 0))
    world.snapshot()
    (tie,) = ties(world.client)
    p.resetSimulation(physicsClientId=world.client)
    ends = bodies.crate(world), -1, -1, -1
    assert p.createConstraint(*ends, p.JOINT_FIXED, *[(0, 0, 0)] * 3, physicsClientId=world.client) == tie
    world.snapshot()
    assert p.getNumConstraints(world.client) == 1


def test_closing_takes_them_out_of_a_hosts_client(world):
    with bm.World.attach(world.client) as guest:
        guest.load_urdf("car.urdf"), guest.load_urdf("car.urdf", (0, 3, 0))
        guest.snapshot()
        assert len(ties(world.client)) == 1
    assert p.getNumConstraints(world.client) == 0
