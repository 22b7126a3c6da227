"""The library inside a program that has its own client, bodies and loop."""

import itertools
import signal
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pybullet as p
import pytest
from pybullet_utils.bullet_client import BulletClient
from scenes import bodies, motions, readings

import bulletmovers as bm


def ride(world, seconds=4):
    deck, crate = bodies.deck(world), bodies.crate(world)
    world.run(0.3)
    motions.play(deck, motions.six_dof)
    return readings.max_slip(deck, [crate], seconds)


def test_a_second_client_leaves_the_first_alone(world, client):
    bystander = bodies.crate(world)
    before = p.getPhysicsEngineParameters(physicsClientId=client)
    with bm.World.attach(client) as second:
        assert second.client == client != world.client
        assert ride(second) < 0.0005
    assert p.getPhysicsEngineParameters(physicsClientId=client) == before
    assert readings.position(world, bystander) == pytest.approx((1, 0, 0.2))


def test_a_bullet_client_and_the_module(world):
    host = BulletClient(p.DIRECT)
    host.setGravity(0, 0, -9.81)
    assert ride(bm.World.attach(host)) < 0.0005
    assert bm.World.attach(p).client == bm.World.attach().client == 0


def test_closing_an_attached_world_leaves_the_decks_at_rest(client):
    with bm.World.attach(client) as world:
        deck = bodies.deck(world)
        motions.play(deck, motions.shuttle)
        world.run(1)
    before = readings.position(world, deck.id)
    p.stepSimulation(client)
    assert (readings.position(world, deck.id) == before).all()


@pytest.mark.sweep(1)
@pytest.mark.parametrize(("rate", "substeps"), [(500, 0), (60, 4), (120, 2)])
@pytest.mark.parametrize("motion", motions.MOTIONS)
def test_a_bullet_client_whose_step_is_wrapped(motion, rate, substeps):
    host = BulletClient(p.DIRECT)
    host.setGravity(0, 0, -9.81)
    host.setPhysicsEngineParameter(fixedTimeStep=1 / rate, numSubSteps=substeps)
    world = bm.World.attach(host)
    host.stepSimulation = world.tick()(host.stepSimulation)
    deck, crate = bodies.deck(world), bodies.crate(world)
    world.run(0.5)
    start, began = readings.on_deck(deck, crate), world.time
    motions.play(deck, motion)
    for _ in range(8 * rate // 20):
        for _ in range(20):
            host.stepSimulation()
        assert readings.pose(world, deck.id).is_close(motion(world.time - began) - (0, 0, 0.1), 1e-6)
        assert np.linalg.norm(readings.on_deck(deck, crate) - start) < 0.001
    assert world.time - began == pytest.approx(8)


def test_the_modules_step_is_wrapped_for_one_client_alone(client, world, monkeypatch):
    ours, other = bm.World.attach(client), BulletClient(p.DIRECT)
    other.setGravity(0, 0, -9.81)
    falling = other.createMultiBody(1)
    for each in (ours, world, ours):  # a host may well wrap it again
        monkeypatch.setattr(p, "stepSimulation", each.tick()(p.stepSimulation))
    motions.play(bodies.deck(ours), lambda t: bm.CFrame((t, 0, 0)))
    p.stepSimulation(client)
    p.stepSimulation(physicsClientId=client)
    ours.step()
    with ours.tick():
        p.stepSimulation(client)
    p.stepSimulation(world.client)
    other.stepSimulation()
    assert (ours.time, world.time) == pytest.approx((4 * readings.DT, readings.DT))
    assert other.getBaseVelocity(falling)[0][2] == pytest.approx(-9.81 * readings.DT)
    ours.close()
    p.stepSimulation(client)
    assert ours.time == pytest.approx(4 * readings.DT)


def moving(world, kind):
    deck = bodies.machine(world) if kind == "joints" else bodies.deck(world)
    if kind == "belt":
        deck.surface_velocity = (1, 0, 0)
    elif kind == "joints":
        world.heartbeat.connect(lambda dt: deck.set_joints(motions.work(world.time)))
    else:
        bm.Spinner(deck, (0, 0, 1))
        for i in range(1, 5 * (kind == "batch")):
            bm.Spinner(bodies.deck(world, at=(0, 10 * i, 0)), (0, 0, 1))


@pytest.mark.parametrize("kind", ["spinner", "batch", "belt", "joints"])
@pytest.mark.parametrize(("steps", "word"), [(0, "none"), (2, "several"), (20, "several")])
def test_a_tick_must_hold_one_step_while_a_deck_moves(world, kind, steps, word):
    def tick(count):
        with world.tick():
            for _ in range(count):
                p.stepSimulation(world.client)

    tick(steps)
    moving(world, kind)
    for _ in range(30):
        tick(1)
    with pytest.raises(bm.BulletMoversError, match=f"held {word}.*stepSimulation"):
        tick(steps)
    tick(1)


@pytest.fixture
def ctrl_c():
    """Presses Ctrl-C, in a process that may have been started with it ignored."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield lambda *args: signal.raise_signal(signal.SIGINT)
    assert signal.signal(signal.SIGINT, before) is signal.default_int_handler


@pytest.mark.parametrize("wrapped", [False, True])
def test_ctrl_c_at_any_call_of_a_tick_leaves_the_load_in_place(ctrl_c, wrapped):
    with bm.World(time_step=1 / 60) as world:
        deck, crate = bodies.deck(world), bodies.crate(world)
        bm.MovingPlatform(deck, [(100, 0, -0.1)], speed=3, max_acceleration=2)
        world.run(2)
        start, step = readings.on_deck(deck, crate), world.tick()(p.stepSimulation)
        for moment in range(120):
            calls, tracer = itertools.count(-moment), sys.gettrace()
            with pytest.raises(KeyboardInterrupt):
                sys.settrace(lambda *event, calls=calls: None if next(calls) else ctrl_c())
                for _ in range(100):
                    step(world.client) if wrapped else world.step()
            sys.settrace(tracer)
            assert readings.position(world, deck.id) == pytest.approx(deck.get_pivot().position)
        assert readings.on_deck(deck, crate) == pytest.approx(start, abs=1e-4)


def test_a_second_ctrl_c_stops_a_handler_and_the_tick_completes(world, ctrl_c):
    def stubborn(dt):
        for press in range(9):
            presses.append(press)
            ctrl_c()

    deck, presses = bodies.deck(world), []
    motions.play(deck, lambda t: bm.CFrame((t, 0, 0)))
    world.heartbeat.once(readings.boom)
    world.heartbeat.once(stubborn)
    with pytest.raises(KeyboardInterrupt):
        world.step()
    assert (presses, readings.position(world, deck.id)[0]) == ([0, 1], pytest.approx(readings.DT))


def test_a_world_steps_in_a_thread(world):
    with ThreadPoolExecutor() as pool:
        assert pool.submit(ride, world, 1).result() < 0.0005


def test_the_pivot_is_the_link_frame(world):
    home = bm.CFrame.angles(0.2, 0.1, 0.5) + (1, 2, 3)
    arm = world.load_urdf("kuka_iiwa/model.urdf", home)
    offset = bm.CFrame(*p.getDynamicsInfo(arm, -1, physicsClientId=world.client)[3:5])
    assert np.linalg.norm(offset.position) > 0.1
    body = world.kinematic(arm)
    assert body.get_pivot().is_close(home)
    bm.Spinner(body, (0, 1, 2))
    for _ in range(240):
        world.step()
        assert readings.pose(world, arm).is_close(body.get_pivot() * offset)
    assert world.get_pivot(arm).position == pytest.approx((1, 2, 3), abs=1e-6)


def test_a_dynamic_body_is_adopted_and_released(world):
    box = bodies.box(world, (2, 2, 0.2), (0, 0, 10), mass=7)
    bodies.change(world, box, localInertiaDiagonal=(1, 2, 3))
    world.run(0.5)
    before, dynamics = readings.pose(world, box), p.getDynamicsInfo(box, -1, physicsClientId=world.client)
    body = world.kinematic(box)
    world.run(0.5)
    assert world.kinematic(box) is body
    assert readings.pose(world, box).is_close(before)
    motions.play(body, lambda t: bm.CFrame((2 * t, 0, 0)))
    world.run(1)
    body.release()
    body.release()
    assert p.getDynamicsInfo(box, -1, physicsClientId=world.client) == dynamics
    world.run(1)
    assert readings.velocity(world, box) == pytest.approx((2, 0, -readings.G))
    with pytest.raises(bm.BulletMoversError, match="released"):
        body.pivot_to(before)


@pytest.mark.parametrize(
    "remove", [p.removeBody, lambda _, client: p.resetSimulation(physicsClientId=client)]
)
@pytest.mark.parametrize("adopt", [False, True])
def test_a_newcomer_with_the_same_id_is_never_touched(world, remove, adopt):
    deck = bodies.deck(world)
    mover = bm.CFrameMover(deck)
    arrived = readings.record(mover.arrived)
    mover.follow([(100, 0, 0)])
    world.run(0.1)
    remove(deck.id, world.client)
    newcomer = bodies.box(world, (1, 1, 1), (5, 5, 5))
    assert newcomer == deck.id
    if adopt:
        assert world.kinematic(newcomer) is not deck
    with pytest.raises(bm.StaleBodyError, match=f"body {deck.id}"):
        world.step()
    world.run(0.2)
    with pytest.raises(bm.StaleBodyError):
        deck.teleport((0, 0, 0))
    deck.release()
    assert arrived == [False]
    assert tuple(readings.position(world, newcomer)) == (5, 5, 5)


def test_a_removed_rider_leaves_and_its_successor_boards(world):
    deck, crate = bodies.deck(world), bodies.crate(world)
    boarded, left = readings.record(deck.boarded), readings.record(deck.left)
    motions.play(deck, motions.turntable)
    world.run(0.2)
    p.removeBody(crate, physicsClientId=world.client)
    assert bodies.crate(world) == crate
    world.run(0.2)
    assert (boarded, left) == ([crate, crate], [crate])
    assert readings.max_slip(deck, [crate], 10) < 0.0005


@pytest.mark.parametrize("clear_first", [True, False])
def test_clear_controllers_ends_an_episode(world, clear_first):
    for _ in range(3):
        assert ride(world, 1) < 0.0005
        if clear_first:
            world.clear_controllers()
        p.resetSimulation(physicsClientId=world.client)
        p.setGravity(0, 0, -9.81, world.client)
        if not clear_first:
            world.clear_controllers()


@pytest.mark.parametrize("name", ["heartbeat", "stepped", "boarded", "stop_reached"])
def test_a_handler_that_raises_loses_nothing(world, name):
    deck, _ = bodies.deck(world), bodies.crate(world)
    platform = bm.MovingPlatform(deck, [(0, 0, -0.1), (1, 0, -0.1)], mode="once")
    other = bodies.deck(world, at=(0, 20, 0))
    motions.play(other, lambda t: bm.CFrame((t, 0, 0)))
    next(getattr(owner, name) for owner in (world, deck, platform) if hasattr(owner, name)).once(
        readings.boom
    )
    with pytest.raises(ZeroDivisionError):
        world.run(1)
    assert readings.position(world, other.id)[0] == pytest.approx(world.time)
    world.run(3)
    assert readings.position(world, deck.id) == pytest.approx((1, 0, -0.1))


def test_an_error_in_the_hosts_block_leaves_the_load_in_place(world):
    deck, crate = bodies.deck(world), bodies.crate(world)
    motions.play(deck, motions.shuttle)
    world.run(1.5)
    with pytest.raises(ZeroDivisionError), world.tick():
        readings.boom()
    world.run(0.5)
    assert readings.on_deck(deck, crate)[0] == pytest.approx(1, abs=1e-4)


def test_the_order_of_a_tick(world):
    deck, seen = bodies.deck(world), []
    world.heartbeat.connect(lambda dt: deck.pivot_to(deck.get_pivot() + (dt, 0, 0)))
    world.heartbeat.connect(
        lambda dt: seen.append((deck.get_pivot().position[0], readings.position(world, deck.id)[0]))
    )
    world.stepped.connect(lambda dt: seen.append((world.time, readings.position(world, deck.id)[0])))
    world.step()
    assert seen == [(readings.DT, 0), pytest.approx((readings.DT, readings.DT))]


def test_a_body_at_rest_is_not_written(world):
    deck = bodies.deck(world)
    bm.MovingPlatform(deck, [(0.1, 0, 0)], mode="once")
    world.run(2)
    p.resetBasePositionAndOrientation(deck.id, (7, 7, 7), (0, 0, 0, 1), physicsClientId=world.client)
    world.run(0.5)
    assert tuple(readings.position(world, deck.id)) == (7, 7, 7)


def test_run_until(world):
    assert world.run_until(lambda: world.time >= 0.5, 2)
    assert world.time == 0.5
    assert not world.run_until(lambda: False, 1)
    assert world.time == 1.5


def test_what_is_refused(world):
    with pytest.raises(bm.BulletMoversError, match="useMaximalCoordinates"):
        world.kinematic(bodies.crate(world, useMaximalCoordinates=True))
    deck = bodies.deck(world)
    spinner = bm.Spinner(deck, (0, 0, 1))
    with pytest.raises(bm.BulletMoversError, match="already has a controller, a Spinner"):
        bm.CFrameMover(deck)
    spinner.destroy()
    bm.CFrameMover(deck)
    with pytest.raises(ValueError, match="no such body"):
        world.kinematic(99)
    with pytest.raises(ValueError, match="platform.urdf"):
        world.load_urdf("platfrom.urdf")
    with pytest.raises(TypeError, match="fixed"):
        world.load_urdf("crate.urdf", fixed=True)
    with pytest.raises(bm.BulletMoversError, match="not connected"):
        bm.World.attach(77)
    world.heartbeat.once(lambda dt: world.step())
    with pytest.raises(bm.BulletMoversError, match="inside"):
        world.step()


def test_real_time_mode_is_refused(client):
    world = bm.World.attach(client)
    p.setRealTimeSimulation(1, client)
    for call in (world.step, lambda: bm.World.attach(client)):
        with pytest.raises(bm.BulletMoversError, match="real-time"):
            call()


def test_a_disconnected_client(client):
    world = bm.World.attach(client)
    bm.Spinner(bodies.deck(world), (0, 0, 1))
    world.step()
    p.disconnect(client)
    with pytest.raises(bm.BulletMoversError, match="disconnected"):
        world.step()
    world.close()


@pytest.mark.parametrize("name", ["platform.urdf", "turntable.urdf", "lift_cage.urdf"])
def test_the_models_carry_the_crate(world, name):
    deck = world.kinematic(world.load_urdf(name))
    crate = world.load_urdf("crate.urdf", (0.5, 0, 0.3))
    assert p.getDynamicsInfo(deck.id, -1, physicsClientId=world.client)[:2] == (0, 1)
    world.run(0.5)
    motions.play(deck, motions.six_dof)
    assert readings.max_slip(deck, [crate], 5) < 0.001
    assert readings.on_deck(deck, crate)[2] == pytest.approx(0.3, abs=0.003)
