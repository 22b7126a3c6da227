"""Every public call, with each argument in turn made bad, and after its world has closed."""

import functools
import gc
import inspect
import math
from functools import partial
from types import SimpleNamespace

import numpy as np
import pybullet as p
import pytest
from scenes import bodies, motions, readings

import bulletmovers as bm
from bulletmovers import CFrame, testing
from bulletmovers.core.state import References, save_all
from bulletmovers.world.options import Option

V, F = (1.0, 2.0, 3.0), CFrame((1, 0, 0))
SQUARE = [(-3, -3), (3, -3), (3, 3), (-3, 3)]
BAD = [
    math.nan,
    math.inf,
    -1e300,
    "text",
    b"bytes",
    object(),
    {1: 2},
    (math.nan, 0, 0),
    (0, math.inf),
    (91, 92, 93, 94, 95),
]
BAD += [
    [(math.nan, 0, 0)],
    [[1, 2, 3, 4, 5]] * 3,
    np.full((3, 3), math.inf),
    np.array(math.nan),
    1j,
    ("a", "b", "c"),
]
ANYTHING = {"label"}  # arguments that take any value
VALID = {("max_velocity", "{1: 2}"), ("cost", "inf"), ("cutoff", "inf")}  # values of BAD that are taken
TEXT = {
    "title",
    "name",
    "path",
    "file",
    "rider",
    "motion",
    "topic",
    "frame",
    "reference",
    "sheet",
}  # and those for which a string is a file's name


@pytest.fixture
def scene(world, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.csv").write_text("t,x\n0,0\n1,1\n2,0\n")
    s = SimpleNamespace(
        world=world, floor=bodies.box(world, (9, 9, 1), (0, 0, -0.5)), crate=bodies.crate(world)
    )
    s.decks = [bodies.deck(world, (1, 1, 1), (20 + 3 * i, 0, 0)) for i in range(8)]
    s.deck, s.free_car = s.decks[0], world.load_urdf("car.urdf", (0, 3, 0.2))
    s.machine = world.kinematic(world.load_urdf("forklift.urdf", (0, 30, 0)))
    s.mover = bm.CFrameMover(s.decks[1], manual=True)
    s.platform = bm.MovingPlatform(s.decks[2], [V, V], mode="call")
    s.spinner = bm.Spinner(s.decks[3], V)
    s.playback = bm.Playback(s.decks[4], motions.lift)
    s.curve = bm.Curve([V, (0, 0, 0)])
    s.follower = bm.CurveFollower(s.decks[7], s.curve)
    s.motor = bm.Motor6D(world, s.decks[5], s.decks[6])
    s.vehicle = bm.Vehicle(world, world.load_urdf("car.urdf", (0, -3, 0.2)))
    s.driver = bm.DirectlyTo(world, V, vehicle=s.vehicle)
    s.agent, s.free_agent = bm.MovementAgent(world, (3, 0, 0)), bm.MovementAgent(world, (-3, 0, 0))
    s.walker, s.predictor = bm.AgentMover(s.agent), bm.Predictor(s.agent)
    s.mesh, s.trajectory = bm.Navmesh.from_polygon(SQUARE), bm.Trajectory([0, 1], [V, V])
    s.belt = bm.Conveyor(world, [(0, 60, 0), (1, 60, 0)], width=1, speed=1)
    s.navigator, s.zone = bm.Navigator(world, s.mesh), bm.Zone(world, V, V)
    s.attachment, s.other_attachment = bm.Attachment(world, s.floor, F), bm.Attachment(world, s.crate, F)
    s.rope = bm.Rope(s.attachment, s.other_attachment)
    with testing.watch_ride(s.floor, s.crate, world=world) as s.watch:
        world.step()
    s.report = testing.measure_ride(s.deck, s.crate, 0.01)
    s.predictor.apply((0, 0))
    s.snapshot, s.state = world.snapshot(), {}
    return s


def calls(s):
    """Each public callable, with good values for its required arguments, and whether it needs its world."""
    w, plan_motion = s.world, functools.partial(bm.plan_motion, speed=1, max_acceleration=1)
    plan_motion.__qualname__, plan_motion.__func__ = "plan_motion", bm.plan_motion
    plan_joints = functools.partial(bm.plan_joints, max_acceleration=1)
    plan_joints.__qualname__, plan_joints.__func__ = "plan_joints", bm.plan_joints
    add_area = functools.partial(s.navigator.add_area, cost=2)
    add_area.__qualname__, add_area.__func__ = "Navigator.add_area", bm.Navigator.add_area
    of_movers = [(m.follow, [[V]]) for m in (s.mover, s.vehicle, s.walker)]
    of_movers += [(m.set_speed, [1]) for m in (s.mover, s.vehicle, s.walker, s.platform, s.follower)]
    of_movers += [
        (call, []) for m in (s.mover, s.vehicle, s.walker) for call in (m.stop, m.get_pivot, m.get_position)
    ]
    in_world = [
        *of_movers,
        (w.step, []),
        (w.run, [0]),
        (w.run_until, [bool, 0]),
        (w.load_urdf, ["crate.urdf"]),
        (w.add_box, [V, V]),
        (w.get_pivot, [0]),
        (w.kinematic, [s.crate]),
        (w.clear_controllers, []),
        (w.snapshot, []),
        (w.restore, [s.snapshot]),
        (w.tick, []),
        (w.get_state, []),
        (w.set_state, [s.state]),
        (w.set_collision, [s.crate, s.floor, False]),
        (bm.Zone, [w, V, V]),
        (s.zone.bodies, []),
        (s.deck.get_pivot, []),
        (s.deck.pivot_to, [F]),
        (s.deck.teleport, [F]),
        (s.deck.riders, []),
        (s.deck.place, [s.crate, F]),
        (s.deck.state_of, [s.crate]),
        (partial(bm.Conveyor, width=1, speed=1), [w, [V, (0, 0, 0)]]),
        (s.belt.pose_at, [0]),
        (s.belt.riders, []),
        (s.deck.set_joints, [{}]),
        (s.deck.get_joints, []),
        (s.deck.velocity_at, [V]),
        (s.deck.acceleration_at, [V]),
        (bm.Imu, [s.attachment]),
        (bm.Controller, [w]),
        (bm.CFrameMover, [s.deck]),
        (s.mover.step, [0.1]),
        *[(call, [V]) for m in (s.mover, s.walker) for call in (m.face, m.set_nudge, m.teleport)],
        (bm.MovingPlatform, [s.deck, [V]]),
        (s.platform.go_to, [0]),
        (s.platform.pause, []),
        (s.platform.resume, []),
        (bm.Spinner, [s.deck, V]),
        (bm.Playback, [s.deck, motions.lift]),
        (bm.CurveFollower, [s.deck, s.curve]),
        *[(call, []) for m in (s.playback, s.follower) for call in (m.pause, m.resume)],
        (bm.Load.of, [s.deck, s.crate]),
        (s.deck.forecast, [1]),
        (bm.DirectlyTo, [w, V]),
        (s.driver.reset, []),
        (bm.Vehicle, [w, s.free_car]),
        (s.vehicle.track, [plan_motion(bm.Curve([(0, -3, 0), (5, -3, 0)]))]),
        (plan_joints, [s.machine, [{"tilt": 0}, {"tilt": 0.1}]]),
        (bm.Attachment, [w, s.crate, F]),
        (bm.Weld, [w, s.deck, s.crate]),
        (bm.Motor6D, [w, s.deck, s.crate]),
        (bm.Weld.between, [s.attachment, s.other_attachment]),
        (bm.Rope, [s.attachment, s.other_attachment]),
        (s.motor.c0_for, [F]),
        (s.motor.c1_for, [F]),
        (bm.MovementAgent, [w, V]),
        (bm.MovementAgent.from_body, [w, s.crate]),
        (s.agent.teleport, [V]),
        (s.agent.get_state, []),
        (s.agent.set_state, [s.agent.get_state()]),
        (bm.AgentMover, [s.free_agent]),
        (bm.Predictor, [s.agent]),
        (s.predictor.apply, [(0, 0)]),
        (s.predictor.reconcile, [0, s.agent.get_state()]),
        (bm.Navigator, [w, s.mesh]),
        (s.navigator.add_carrier, [s.platform]),
        (s.navigator.add_door, [s.platform]),
        (s.navigator.add_link, [(0, 0, 0), (2, 0, 0)]),
        (add_area, [s.zone]),
        (s.navigator.add_obstacle, [s.crate]),
        (s.navigator.send, [s.walker, V]),
        (bm.bake_navmesh, [w]),
        (s.mesh.attached_to, [s.deck]),
        (s.mesh.draw, [w]),
        (testing.measure_ride, [s.deck, s.crate, 1]),
        (bm.record, [w, "a.html"]),
        (bm.save_picture, [w, "a.png"]),
        (bm.view, [w]),
        (bm.render, [w]),
        (testing.assert_rides, [s.deck, s.crate, 1]),
        (testing.watch_ride, [s.deck, s.crate]),
    ]
    pure = [
        (bm.World, []),
        (bm.World.attach, []),
        (s.platform.load_state, [None]),
        (bm.Pivot, []),
        (bm.Pivot().pivot_to, [F]),
        (bm.Waypoint, [V]),
        (bm.straight_line_path, [V, V, 1]),
        (bm.MoverNoise, [bm.Signal()]),
        (bm.Signal().connect, [print]),
        (bm.Signal().once, [print]),
        (bm.CFrameMover.advance, [F, V, 1, 1, 1]),
        (CFrame, []),
        (CFrame.angles, V),
        (CFrame.from_orientation, V),
        (CFrame.from_axis_angle, [V, 1]),
        (CFrame.from_matrix, [np.eye(4)]),
        (CFrame.look_at, [V, (0, 0, 0)]),
        (CFrame.from_rotation_between, [V, V]),
        (F.lerp, [F, 0]),
        (F.is_close, [F]),
        (F.align_up, [V]),
        (F.to_world_space, [F]),
        (F.to_object_space, [F]),
        (F.point_to_world_space, [V]),
        (F.point_to_object_space, [V]),
        (F.vector_to_world_space, [V]),
        (F.vector_to_object_space, [V]),
        (F.__add__, [V]),
        (F.__sub__, [V]),
        (bm.Navmesh, [None]),
        (bm.Navmesh.from_polygon, [SQUARE]),
        (s.mesh.closest_point, [V]),
        (bm.Navmesh.from_triangles, [np.eye(3), [(0, 1, 2)]]),
        (s.mesh.find_path, [V, V]),
        (s.mesh.save_picture, ["a.png"]),
        (bm.Trajectory, [[0, 1], [V, V]]),
        (bm.Trajectory.load, ["a.csv"]),
        (bm.Accelerogram, [[0, 1], [(0, 0, 1)] * 2]),
        (bm.Accelerogram.load, ["a.csv"]),
        (bm.Accelerogram([0, 1], [(0, 0, 1)] * 2).__call__, [0]),
        (bm.Accelerogram.pulse, [V]),
        (partial(bm.Oscillation, x=(1, 2)), []),
        (partial(bm.Oscillation.sea, ship=(80, 20, 6)), [3, 9]),
        (partial(bm.Oscillation.random, x=[(1, 1), (2, 1)]), []),
        (bm.Oscillation(x=(1, 2)).relative_to, [F]),
        (bm.Curve, [[V, (0, 0, 0)]]),
        (s.curve.position, [0]),
        (s.curve.tangent, [0]),
        (bm.Load, [V]),
        (bm.Keyframes, [{0: V}]),
        (plan_motion, [s.curve]),
        *[
            (getattr(motion, name), [0])
            for motion in (s.trajectory, plan_motion(s.curve), bm.Keyframes({0: V}), bm.Oscillation(x=(1, 2)))
            for name in ("__call__", "velocity", "angular_velocity", "acceleration")
        ],
        (s.trajectory.relative_to, [F]),
        (testing.RideCase, [s.trajectory]),
        (testing.Lashing, [V, V]),
        (testing.run_ride, [None]),
        (testing.run_rides, [[]]),
        (testing.find_limit, [testing.RideCase, 0, 1]),
        (s.watch.check, []),
        (s.report.outcome, []),
        (s.report.verdict, []),
        (s.report.to_dict, []),
        (s.report.plot, []),
    ]
    return [(*call, True) for call in in_world] + [(*call, False) for call in pure]


def settable(s):
    controllers = s.mover, s.platform, s.spinner, s.playback, s.motor, s.vehicle, s.driver, s.agent, s.walker
    for owner in (s.world, s.deck, s.follower, s.rope, s.zone, s.belt, *controllers):
        for name, member in inspect.getmembers(type(owner)):
            if (isinstance(member, Option) and not member.is_fixed) or (
                isinstance(member, property) and member.fset and not name.startswith("_")
            ):
                yield owner, name


def invoke(call, arguments):
    result = call(**arguments)
    if hasattr(result, "__enter__") and not isinstance(result, bm.World):
        result.__enter__()


def without_serials(state):
    """Each saved state has a new number, by which a restore tells newer connections."""
    return {key: value for key, value in state.items() if not isinstance(value, References)}


def fingerprint(s):
    client = s.world.client
    engine = [
        (
            p.getBasePositionAndOrientation(i, client),
            p.getBaseVelocity(i, client),
            p.getDynamicsInfo(i, -1, client),
        )
        for i in range(p.getNumBodies(client))
    ]
    subsystems = s.world._subsystems
    states = [task.controller.save_state() for task in subsystems.schedule.tasks()]
    ours = save_all([subsystems]), [without_serials(state) for state in states]
    return (
        engine,
        ours,
        s.world.time,
        p.getNumConstraints(client),
        s.predictor.pending,
        p.isConnected(client + 1),
    )


def test_bad_arguments_are_named_and_change_nothing(scene):
    scene.world.player, problems = scene.walker, []
    gc.collect()  # or an earlier test's client might be closed meanwhile
    before = fingerprint(scene)

    def expect_refusal(label, name, value, call, *arguments):
        try:
            call(*arguments)
            problems.append(f"{label} took {name}={value!r}")
        except (TypeError, ValueError) as error:
            if name not in str(error):
                problems.append(f"{label} with {name}={value!r} said: {error}")
        assert fingerprint(scene) == before, f"{label} with {name}={value!r} changed something"

    for call, good, _ in calls(scene):
        signature = inspect.signature(call)
        for name in signature.parameters.keys() - ANYTHING - {"kwargs", "options", "surface", "mount"}:
            for value in BAD:
                if not (isinstance(value, str) and name in TEXT) and (name, str(value)) not in VALID:
                    arguments = {**signature.bind(*good).arguments, name: value}
                    expect_refusal(
                        getattr(call, "func", call).__qualname__, name, value, invoke, call, arguments
                    )
    for owner, name in settable(scene):
        for value in BAD:
            expect_refusal(type(owner).__name__, name, value, setattr, owner, name, value)
    assert not problems, "\n".join(problems)


@pytest.mark.parametrize("close", [bm.World.close, lambda world: p.disconnect(world.client)])
def test_a_closed_world_says_so_and_touches_no_successor(scene, close):
    scene.world.player = scene.walker
    needy = [(call, good) for call, good, needs_world in calls(scene) if needs_world]
    values = [(owner, name, getattr(owner, name)) for owner, name in settable(scene)]
    close(scene.world)
    if close is not bm.World.close:
        with pytest.raises(bm.BulletMoversError, match="disconnected"):
            scene.world.step()
    with bm.World() as successor:
        assert successor.client == scene.world.client
        crate = bodies.crate(successor)
        for call, good in needy:
            with pytest.raises(bm.BulletMoversError, match="closed"):
                invoke(call, inspect.signature(call).bind(*good).arguments)
        for owner, name, value in values:
            with pytest.raises(bm.BulletMoversError, match="closed"):
                setattr(owner, name, value)
        for controller in (scene.mover, scene.motor, scene.vehicle, scene.driver, scene.agent):
            controller.destroy()
        scene.deck.release()
        scene.world.close()
        assert (p.getNumBodies(successor.client), tuple(readings.position(successor, crate))) == (
            1,
            (1, 0, 0.2),
        )


def test_no_public_call_is_left_out(scene):
    tried = {getattr(call, "__func__", getattr(call, "func", call)) for call, _, _ in calls(scene)}
    exported = [getattr(module, name) for module in (bm, testing) for name in module.__all__]
    missing = []
    for item in exported:
        if item is bm.Mover or (inspect.isclass(item) and issubclass(item, Exception)):
            continue
        members = [
            (name, m)
            for name, m in inspect.getmembers(item, inspect.isroutine)
            if not name.startswith("_") and name not in ("tick", "load_state")  # the world calls these
        ]
        for name, call in [(item.__name__, item), *(members if inspect.isclass(item) else [])]:
            takes_arguments = inspect.signature(call).parameters.keys() - {"self", "args"}
            if (
                takes_arguments
                and getattr(call, "__func__", call) not in tried
                and call
                not in (
                    testing.RideReport,
                    bm.KinematicBody,
                    bm.Trip,
                    bm.Snapshot,
                )  # only the library makes these
            ):
                missing.append(f"{item.__name__}.{name}")
    assert not missing
