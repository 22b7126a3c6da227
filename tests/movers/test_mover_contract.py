"""The rules of the Mover protocol, for every mover."""

import numpy as np
import pybullet as p
import pytest
from scenes import bodies, readings

import bulletmovers as bm

PATH = [(2, 0, 0), (4, 0, 0), (6, 0, 0)]


def on_a_body(world, **options):
    return bm.CFrameMover(world.kinematic(bodies.box(world, (1, 1, 0.2), (0, 0, 0.2))), speed=2, **options)


MOVERS = {
    "body": on_a_body,
    "limited": lambda world: on_a_body(world, max_acceleration=4),
    "pivot": lambda world: bm.CFrameMover(bm.Pivot(), speed=2, world=world),
    "agent": lambda world: bm.AgentMover(bm.MovementAgent(world, (0, 0, 0)), speed=2),
    "car": lambda world: bm.Vehicle(world, world.load_urdf("car.urdf", (0, 0, 0.16)), speed=2),
    "racecar": lambda world: bm.Vehicle(world, world.load_urdf("racecar/racecar.urdf"), speed=2),
    "husky": lambda world: bm.Vehicle(world, world.load_urdf("husky/husky.urdf"), speed=2),
}


@pytest.fixture(params=MOVERS)
def mover(request, world):
    bodies.ground(world)
    mover = MOVERS[request.param](world)
    world.run(0.2)
    return mover


@pytest.fixture
def arrived(mover):
    return readings.record(mover.arrived)


def assert_halts(world, mover):
    world.run(1.5)
    before = mover.get_position()
    world.run(0.5)
    assert np.linalg.norm(mover.get_position() - before) < 0.01


@pytest.mark.sweep(1)
def test_a_path_reports_each_step_and_arrives_once(world, mover, arrived):
    assert isinstance(mover, bm.Mover)
    steps = readings.record(mover.step_reached)
    path = [bm.Waypoint(PATH[0], label="gate"), *PATH[1:]]
    assert not mover.is_moving()
    mover.follow(path)
    path.clear()
    assert mover.is_moving()
    world.run(5)
    assert steps == [
        (0, bm.Waypoint(PATH[0], label="gate")),
        (1, bm.Waypoint(PATH[1])),
        (2, bm.Waypoint(PATH[2])),
    ]
    assert arrived == [True]
    assert not mover.is_moving()
    assert mover.get_position()[:2] == pytest.approx((6, 0), abs=0.3)
    assert mover.get_pivot().position == pytest.approx(mover.get_position())
    assert_halts(world, mover)


def test_follow_ends_the_old_path_first(world, mover, arrived):
    mover.follow(PATH)
    world.run(0.2)
    moving = []
    mover.arrived.once(lambda _: moving.append(mover.is_moving()))
    mover.follow([(1.5, 0, 0)])
    assert (arrived, moving) == ([False], [False])
    world.run(3)
    assert arrived == [False, True]


@pytest.mark.parametrize(("empty", "result"), [(True, False), (False, True)])
@pytest.mark.parametrize("in_tick", [False, True])
def test_a_new_path_is_reported_only_from_a_later_tick(world, mover, arrived, empty, result, in_tick):
    def follow(*_):
        mover.follow([] if empty else [mover.get_position()])

    if in_tick:
        world.heartbeat.once(follow)
        world.step()
    else:
        follow()
    assert arrived == []
    world.step()
    assert arrived == [result]
    world.step(3)
    assert arrived == [result]


def test_a_follow_from_the_replaced_paths_handler_loses(world, mover, arrived):
    mover.follow(PATH)
    mover.arrived.once(lambda _: mover.follow([(-9, 0, 0)]))
    mover.follow([(2, 0, 0)])
    assert arrived == [False]
    world.step()
    assert arrived == [False, False]
    world.run(3)
    assert arrived == [False, False, True]
    assert mover.get_position()[0] == pytest.approx(2, abs=0.3)


@pytest.mark.sweep(1)
def test_a_follow_from_arrived_chains_paths(world, mover, arrived):
    mover.arrived.once(lambda _: mover.follow([(4, 0, 0)]))
    mover.follow([(2, 0, 0)])
    world.run(5)
    assert arrived == [True, True]


@pytest.mark.sweep(1)
@pytest.mark.parametrize("index", [0, 2])
@pytest.mark.parametrize(
    ("call", "results"), [("stop", [False]), ("destroy", [False]), ("follow", [False, True])]
)
def test_a_step_handler_may_call_back(world, mover, arrived, index, call, results):
    def handler(reached, step):
        if reached == index and step.position[0] < 7:
            getattr(mover, call)(*([[(8, 0, 0)]] if call == "follow" else []))

    mover.step_reached.connect(handler)
    mover.follow(PATH)
    world.run(7)
    assert arrived == results


def test_stop(world, mover, arrived):
    mover.stop()
    assert arrived == []
    mover.follow(PATH)
    world.run(0.7)
    where = mover.get_position()
    mover.stop()
    mover.stop()
    assert arrived == [False]
    assert not mover.is_moving()
    assert_halts(world, mover)
    assert np.linalg.norm(mover.get_position() - where) < 0.8
    assert arrived == [False]


def test_destroy(world, mover, arrived):
    count = p.getNumBodies(world.client)
    mover.follow(PATH)
    world.run(0.5)
    mover.arrived.connect(lambda _: mover.follow(PATH))
    mover.destroy()
    mover.destroy()
    mover.follow(PATH)
    mover.arrived.fire("dropped")
    assert not mover.is_moving()
    assert_halts(world, mover)
    assert arrived == [False]
    assert p.getNumBodies(world.client) == count


def test_destroy_while_replacing_still_ends_every_path(mover, arrived):
    mover.follow(PATH)
    mover.arrived.once(lambda _: (mover.follow(PATH), mover.destroy()))
    mover.follow(PATH)
    assert arrived == [False] * 3


@pytest.mark.sweep(1)
def test_speed(world, mover):
    mover.follow([(30, 0, 0)])
    world.run(1)
    mover.set_speed(1)
    world.run(1)
    before = mover.get_position()
    world.run(2)
    assert mover.get_speed() == 1
    assert np.linalg.norm(mover.get_position() - before) == pytest.approx(2, rel=0.03)


@pytest.mark.sweep(1)
def test_a_bad_path_changes_nothing(world, mover, arrived):
    mover.follow(PATH)
    with pytest.raises(ValueError, match=r"path\[1\]"):
        mover.follow([(1, 1, 0), (float("nan"), 0, 0)])
    with pytest.raises(ValueError, match="speed"):
        mover.set_speed(-1)
    world.run(5)
    assert arrived == [True]


def test_handlers_that_raise_lose_nothing(world, mover, arrived):
    mover.follow(PATH)
    mover.arrived.once(readings.boom)
    with pytest.raises(ZeroDivisionError):
        mover.follow([(2, 0, 0)])
    mover.step_reached.once(readings.boom)
    with pytest.raises(ZeroDivisionError):
        world.run(4)
    assert arrived == [False, True]


@pytest.mark.sweep(1)
@pytest.mark.parametrize("by_default", [False, True])
def test_it_works_under_directly_to(world, mover, by_default):
    world.player = mover if by_default else None
    driver = bm.DirectlyTo(world, (8, 3, 0), 2, vehicle=None if by_default else mover)
    arrived = readings.record(driver.arrived)
    assert world.run_until(lambda: driver.complete, 5)
    assert np.linalg.norm(mover.get_position()[:2] - (8, 3)) == pytest.approx(1.5, abs=0.02)
    assert_halts(world, mover)
    assert arrived == [True]
