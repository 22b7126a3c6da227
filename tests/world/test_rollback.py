import gc

import numpy as np
import pybullet as p
import pytest
from lossy_network import Link
from scenes import bodies, motions, readings

import bulletmovers as bm


def busy_scene(world):
    """Builds some of everything, and returns the signals to listen to."""
    bodies.box(world, (80, 80, 1), (0, 0, -1))
    decks = [bodies.deck(world, (4, 4, 0.2), (0, 8 * i, 0)) for i in range(4)]
    for i in range(4):
        bodies.crate(world, (1, 8 * i, 0.2))
        bodies.crate(world, (1.1, 8 * i, 0.6))
    bodies.crate(world, (0, 1, 25))  # lands after the snapshot
    bodies.ball(world, 0.2, (-1, 8, 0.2))
    bodies.change(
        world, bodies.crate(world, (20, 0, -0.3)), activationState=p.ACTIVATION_STATE_ENABLE_SLEEPING
    )
    world.load_urdf("husky/husky.urdf", (-1, 16, 0))
    platform = bm.MovingPlatform(decks[0], [bm.CFrame.angles(0, 0, 1) + (1, 0, 0), (0, 0, 0)], dwell=0.2)
    bm.Spinner(decks[1], (0, 0, 3))
    motions.play(decks[2], motions.six_dof)
    mover = bm.CFrameMover(decks[3], speed=2)
    mover.follow([(5, 24, 0), (5, 27, 0)])
    ghost = bm.CFrameMover(bm.Pivot(), world=world)
    driver = bm.DirectlyTo(world, (8, 0, 0), 2, vehicle=ghost)
    mesh = bm.Navmesh.from_polygon([(-2, -2), (2, -2), (2, 2), (-2, 2)]).attached_to(decks[0])
    walker = bm.AgentMover(
        bm.MovementAgent(world, (-1, 0, 0), navmeshes=[mesh], lock_to_navmesh=True), speed=1
    )
    walker.follow([(2, 0, 0), (2, -5, 0)])
    signals = [platform.stop_reached, mover.step_reached, mover.arrived, driver.arrived, walker.step_reached]
    return signals + [signal for deck in decks for signal in (deck.boarded, deck.left)]


def run(world, log, ticks):
    log.clear()
    ids = range(p.getNumBodies(world.client))
    for _ in range(ticks):
        world.step()
        log.append([p.getBasePositionAndOrientation(i, world.client) for i in ids])
    return list(log)


def listen(world, signals):
    log = []
    for number, signal in enumerate(signals):
        signal.connect(lambda *args, number=number: log.append((world.time, number, args)))
    return log


@pytest.mark.sweep(1)
@pytest.mark.parametrize("moment", [0.25, 2, 3])
def test_a_replay_is_identical_to_the_bit(world, moment):
    log = listen(world, busy_scene(world))
    world.run(moment)
    snapshot = world.snapshot()
    first = run(world, log, 720)
    assert len(first) > 722  # signals fired too
    for _ in range(2):
        world.restore(snapshot)
        assert world.time == snapshot.time == moment
        assert run(world, log, 720) == first


@pytest.mark.sweep(0)
def test_machines_replay_to_the_bit(world):
    bodies.box(world, (80, 80, 1), (0, 0, -1))
    deck, belt, lift = (bodies.deck(world, (4, 4, 0.2), (0, 8 * i, 0)) for i in range(3))
    motions.play(deck, motions.six_dof)
    bm.Motor6D(world, deck, bodies.crate(world, (1, 0, 1)), desired_angle=4)
    held = bm.Weld(world, deck, bodies.crate(world, (-1, 0, 1)))
    belt.surface_velocity = (0.5, 0, 0)
    bodies.crate(world, (0, 8, 0.2))
    bodies.crate(world, (0, 16, 0.2))
    bodies.box(world, (4, 4, 1), (0, 16, 2.3))
    bm.MovingPlatform(lift, [(0, 16, 3)], speed=0.5, on_crush="reverse")
    drivers = [
        bm.DirectlyTo(world, (x, 8, 0), 2, vehicle=bm.Vehicle(world, world.load_urdf(model, (x, 0, -0.3))))
        for x, model in [(10, "car.urdf"), (20, "husky/husky.urdf")]
    ]
    arm = bm.Weld(world, deck, world.load_urdf("kuka_iiwa/model.urdf"))

    def meddle(dt):
        if round(world.time * 240) == 700:
            arm.enabled = held.enabled = False
            belt.surface_velocity = (0, 0, 0)

    world.heartbeat.connect(meddle)
    log = listen(world, [lift.crushed, *(driver.arrived for driver in drivers)])
    world.run(2)
    snapshot = world.snapshot()
    first = run(world, log, 720)
    assert len(first) == 723
    for _ in range(2):
        world.restore(snapshot)
        assert (arm.enabled, belt.surface_velocity[0]) == (True, 0.5)
        assert run(world, log, 720) == first


def test_twin_worlds_are_identical_to_the_bit():
    with bm.World() as a, bm.World() as b:
        assert run(a, listen(a, busy_scene(a)), 600) == run(b, listen(b, busy_scene(b)), 600)


def test_commands_given_after_a_snapshot_are_undone(world):
    deck, crate = bodies.deck(world), bodies.crate(world)
    mover = bm.CFrameMover(deck, speed=1, max_acceleration=1)
    mover.follow([(3, 0, 0)])
    world.run(1)
    snapshot = world.snapshot()
    first = readings.track(world, crate, 240)
    mover.set_speed(5)
    mover.teleport((9, 9, 9))
    world.restore(snapshot)
    assert (readings.track(world, crate, 240) == first).all()


@pytest.mark.parametrize(
    "change",
    [
        lambda world, deck: bodies.crate(world),
        lambda world, deck: (p.removeBody(1, world.client), bodies.crate(world)),
        lambda world, deck: deck.release(),
        lambda world, deck: (deck.release(), world.kinematic(deck.id)),
        lambda world, deck: world.kinematic(1),
    ],
)
def test_restore_refuses_if_a_body_came_or_went(world, change):
    deck, _ = bodies.deck(world), bodies.crate(world)
    bm.Spinner(deck, (0, 0, 1))
    snapshot = world.snapshot()
    world.run(0.5)
    change(world, deck)
    before = readings.pose(world, deck.id)
    with pytest.raises(bm.BulletMoversError, match="came or went"):
        world.restore(snapshot)
    assert (world.time, readings.pose(world, deck.id)) == (0.5, before)


def next_state_id(world):
    state_id = p.saveState(world.client)
    p.removeState(state_id, world.client)
    return state_id


def test_a_dropped_snapshot_frees_its_own_state_and_no_other(world):
    bodies.crate(world)
    old = world.snapshot()
    p.resetSimulation(physicsClientId=world.client)
    crate = bodies.crate(world)
    new = world.snapshot()
    del old
    gc.collect()
    p.resetBasePositionAndOrientation(crate, (9, 9, 9), (0, 0, 0, 1), world.client)
    world.restore(new)
    assert readings.position(world, crate) == pytest.approx((1, 0, 0.2))
    del new
    assert next_state_id(world) == 0


def ferry_with_player(world):
    deck = bodies.deck(world, (10, 10, 0.2))
    bm.MovingPlatform(deck, [bm.CFrame.angles(0, 0, 1) + (4, 0, 1), (0, 0, 0)], speed=2)
    bodies.crate(world, (0.8, 0.3, 0.2))
    return bm.MovementAgent(world, (0, 0, 0))


@pytest.mark.sweep(0)
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("shove_at", [None, 120])
def test_prediction_over_a_bad_link(seed, shove_at):
    with bm.World() as server, bm.World() as client:
        real, player = ferry_with_player(server), ferry_with_player(client)
        predictor, up, down = bm.Predictor(player, history=60), Link(seed), Link(seed + 100)
        expected, predicted, true, corrections, shoved = 0, [], [], [], None
        for frame in range(300):
            now = frame / 60
            predictor.apply((0.1 * np.sin(2 * now), -0.1 * np.cos(now)), (0, 0, 3 * (frame == 50)))
            predicted.append(player.position)
            up.send(now, predictor.pending)
            for commands in up.receive(now):
                for number, given, impulse in commands:
                    if number == expected:
                        real.input, real.impulse = given, impulse
                        if number == shove_at:
                            real.impulse, shoved = (-15, 0, 0), frame
                        server.step(4)
                        true.append(real.position)
                        down.send(now, (number, real.get_state()))
                        expected += 1
            corrections += [predictor.reconcile(*message) or 0 for message in down.receive(now)]
            assert next_state_id(client) <= 60
        errors = np.linalg.norm(np.subtract(predicted[: len(true)], true), axis=1)
        assert len(true) > 280
        if shove_at is None:
            assert max(*corrections, *errors) < 0.001
        else:
            assert max(corrections) > 0.3
            assert errors[shoved + 24 :].max() < 0.001  # two round trips


def test_the_history_is_bounded(world):
    player = ferry_with_player(world)
    predictor = bm.Predictor(player, history=5)
    for _ in range(20):
        predictor.apply((0, 0))
    assert [command.number for command in predictor.pending] == [15, 16, 17, 18, 19]
    assert next_state_id(world) <= 5
    assert predictor.reconcile(14, player.get_state()) is None
    with pytest.raises(ValueError, match="only 20 inputs"):
        predictor.reconcile(20, player.get_state())


@pytest.mark.parametrize("exact", [True, False])
def test_riders_and_ground_are_right_straight_after_a_restore_from_far_away(world, exact):
    deck, crate, agent = bodies.deck(world), bodies.crate(world), bm.MovementAgent(world, (-1, 0, 0))
    predictor = bm.Predictor(agent)
    predictor.apply((0, 0))
    snapshot, state = world.snapshot() if exact else None, agent.get_state()
    deck.teleport((30, 0, -0.1))
    world.run(0.2)
    world.restore(snapshot) if exact else predictor.reconcile(0, state | {"friction": 0.4})
    assert deck.riders() == [crate, agent.body_id]
    world.step()
    assert agent.ground == deck.id


@pytest.mark.parametrize(
    "end", [bm.KinematicBody.release, lambda deck: p.removeBody(deck.id, deck.world.client)]
)
def test_what_was_due_from_a_deck_that_has_gone_is_replayed(world, end):
    deck, crate = bodies.deck(world), bodies.crate(world)
    motions.play(deck, motions.turntable)
    left = readings.record(deck.left)
    world.run(1)
    end(deck)
    snapshot, errors = world.snapshot(), 0
    for _ in range(2):
        for _ in range(60):
            try:
                world.step()
            except bm.StaleBodyError:
                errors += 1
        world.restore(snapshot)
    assert (left, errors) == ([crate, crate], 0 if end is bm.KinematicBody.release else 2)


def test_a_maximal_coordinate_rider_replays(world, capfd):
    deck = bodies.deck(world)
    bodies.box(world, (0.2, 0.4, 0.8), (1, 0, 0.4), mass=1, useMaximalCoordinates=True)
    bm.Spinner(deck, (0.3, 0, 3))
    world.run(0.3)
    snapshot = world.snapshot()
    first = run(world, [], 240)
    world.restore(snapshot)
    assert run(world, [], 240) == first
    assert capfd.readouterr().out == ""


def test_a_predictor_says_when_it_is_replaying(world):
    player = ferry_with_player(world)
    predictor, flags = bm.Predictor(player, ticks_per_input=1), []
    world.stepped.connect(lambda dt: flags.append(predictor.replaying))
    for _ in range(3):
        predictor.apply((0, 0))
    predictor.reconcile(0, player.get_state() | {"friction": 0.4})
    assert (flags, predictor.replaying) == ([False] * 3 + [True] * 2, False)


def sleeping_scene(world):
    """A fixed arm, which makes an exact snapshot tie every free body, and boxes that fall asleep."""
    bodies.ground(world)
    world.load_urdf("kuka_iiwa/model.urdf", (0, -3, 0))
    boxes = [bodies.crate(world, (number, 0, 0.2)) for number in range(5)]
    for box in boxes:
        bodies.change(world, box, activationState=p.ACTIVATION_STATE_ENABLE_SLEEPING)
    return boxes


def is_asleep(world, body_id):
    """A sleeper ignores gravity. This steps the world, and leaves the body 1 m higher."""
    raised = readings.position(world, body_id) + (0, 0, 1)
    p.resetBasePositionAndOrientation(body_id, raised, (0, 0, 0, 1), world.client)
    world.step(3)
    return readings.position(world, body_id)[2] == raised[2]


def everything(world):
    ids = range(p.getNumBodies(world.client))
    return [
        (p.getBasePositionAndOrientation(i, world.client), p.getBaseVelocity(i, world.client)) for i in ids
    ]


def test_a_snapshot_that_is_not_exact_changes_nothing_in_the_run():
    runs = []
    for snapshots in (False, True):
        with bm.World() as world:
            busy_scene(world)
            world.load_urdf("kuka_iiwa/model.urdf", (10, -9, -0.5))
            for _ in range(6):
                world.step(50)
                if snapshots:
                    world.snapshot(exact=False)
            runs.append((everything(world), p.getNumConstraints(world.client)))
    assert runs[0] == runs[1]


@pytest.mark.parametrize("exact", [False, True])
def test_only_an_exact_snapshot_and_its_restore_tie_and_wake_sleepers(world, exact):
    boxes = sleeping_scene(world)
    world.run(3)
    snapshot = world.snapshot(exact=exact)
    world.step(5)
    world.restore(snapshot)
    assert p.getNumConstraints(world.client) == (5 if exact else 0)
    assert is_asleep(world, boxes[0]) != exact


def test_a_replay_that_is_not_exact_is_close(world):
    busy_scene(world)
    world.step(100)
    snapshot = world.snapshot(exact=False)
    runs = []
    for _ in range(3):
        world.run(1)
        runs.append([pose[0] for pose, _ in everything(world)])
        world.restore(snapshot)
    assert np.ptp(runs, axis=0).max() < 1e-3


@pytest.mark.parametrize("ticks", [0, 30], ids=["at rest in the air", "falling"])
def test_a_body_that_has_fallen_asleep_since_falls_again_on_time(world, ticks):
    box = sleeping_scene(world)[0]
    p.resetBasePositionAndOrientation(box, (0, 0, 2), (0, 0, 0, 1), world.client)
    world.step(ticks)
    snapshot = world.snapshot(exact=False)
    first = readings.track(world, box, 60)
    world.run(4)
    assert is_asleep(world, box)
    world.restore(snapshot)
    assert readings.track(world, box, 60) == pytest.approx(first, abs=1e-9)
