"""Plans for real machines: jerk, tilt, turn rate and joints, against closed forms and on the engine."""

import math
import pickle

import numpy as np
import pybullet as p
import pytest
from scenes import bodies, loaded_routes, machine_runs
from scenes.machine_runs import SERVING
from scenes.readings import G

import bulletmovers as bm
from bulletmovers import CFrame
from bulletmovers.cli.main import main
from bulletmovers.testing import measure_ride, watch_ride

H = 1 / 240
AISLE = bm.Curve([(0, 0, 0), (10, 0, 0), (10, 10, 0)], blend_radius=3)
HILL = bm.Curve([(0, 0, 0), (4, 0, 0), (8, 0, 1), (8, 4, 1.5), (4, 4, 1.5)], blend_radius=1.5)
CUPS = [((0.06, 0.06, 0.14), x, 0, 0.5) for x in (-0.08, 0.08)]


def peak(positions, order):
    return np.linalg.norm(np.diff(positions, order, axis=0), axis=1).max() / H**order


def positions_of(motion):
    return [motion(t).position for t in np.arange(-3 * H, motion.duration + 3 * H, H)]


def s_curve_time(length, speed, acceleration, jerk):
    def ramp(top):
        return (
            top / acceleration + acceleration / jerk
            if top * jerk > acceleration**2
            else 2 * math.sqrt(top / jerk)
        )

    low, high = 0, speed
    for _ in range(60):  # the highest speed from which it can stop in time
        low, high = (
            ((low + high) / 2, high)
            if (low + high) / 2 * ramp((low + high) / 2) < length
            else (low, (low + high) / 2)
        )
    return ramp(low) + length / low


LINES = [(10, 3, 2, 6), (10, 3, 2, 0.5), (0.05, 1, 1, 1), (30, 1, 1, 2), (10, 2, 1, 500), (3, 50, 90, 20)]


@pytest.mark.parametrize(("length", "speed", "acceleration", "jerk"), LINES)
def test_a_straight_run_takes_the_time_of_an_s_curve(length, speed, acceleration, jerk):
    line = bm.Curve([(0, 0, 0), (length, 0, 0)])
    motion = bm.plan_motion(line, speed=speed, max_acceleration=acceleration, max_jerk=jerk)
    assert motion.duration == pytest.approx(s_curve_time(length, speed, acceleration, jerk), rel=0.01)
    assert peak(positions_of(motion), 3) < 1.03 * jerk
    assert motion(99).position == pytest.approx((length, 0, 0))


@pytest.mark.parametrize(("jerk", "seconds"), [(6, 9.2), (2, 11.5)])
def test_the_aisle_within_a_jerk(jerk, seconds):
    motion = pickle.loads(pickle.dumps(bm.plan_motion(AISLE, speed=3, max_acceleration=2, max_jerk=jerk)))
    positions = positions_of(motion)
    assert motion.duration < seconds
    assert np.less([peak(positions, order) for order in (1, 2, 3)], (3.001, 2.001, 1.03 * jerk)).all()


@pytest.mark.sweep(1)
@pytest.mark.parametrize("seed", range(24))
def test_a_plan_with_jerk_keeps_to_it_and_holds_its_loads(seed):
    haul, jerk = loaded_routes.draw(seed), (2, 8, 40)[seed % 3]
    motion = bm.plan_motion(haul.curve, speed=haul.speed, loads=haul.loads, facing=haul.facing, max_jerk=jerk)
    assert peak(positions_of(motion), 3) < 1.05 * jerk
    assert loaded_routes.slip(motion, haul.loads) < 0.001


@pytest.mark.parametrize(("length", "speed", "acceleration", "jerk"), LINES)
def test_a_platform_takes_the_time_of_an_s_curve(world, length, speed, acceleration, jerk):
    deck = bodies.deck(world, at=(0, 0, 0.1))
    platform = bm.MovingPlatform(
        deck, [(length, 0, 0)], speed=speed, max_acceleration=acceleration, max_jerk=jerk
    )
    assert world.run_until(lambda: platform.current_stop == 0, 60)
    assert world.time == pytest.approx(s_curve_time(length, speed, acceleration, jerk), abs=2 * H)
    assert tuple(deck.get_pivot().position) == (length, 0, 0)


@pytest.mark.sweep(3)
@pytest.mark.parametrize("seed", range(20))
def test_a_platform_keeps_its_jerk_and_its_forecast_through_any_orders(world, seed):
    random, deck, stops = (
        np.random.default_rng(seed),
        bodies.deck(world, at=(0, 0, 0.1)),
        [(0, 0, 0), (3, 0, 1), (0, 0, 2)],
    )
    platform = bm.MovingPlatform(deck, stops, speed=2, max_acceleration=1.5, max_jerk=4, mode="call")
    positions, landings = [(0, 0, 0)] * 3, []
    world.stepped.connect(lambda dt: positions.append(deck.get_pivot().position))
    platform.stop_reached.connect(
        lambda index: landings.append((tuple(deck.get_pivot().position), stops[index]))
    )
    orders = [
        platform.pause,
        platform.resume,
        platform.resume,
        lambda: platform.set_speed(random.uniform(0.3, 3)),
    ]
    for number in range(25):
        platform.go_to(int(random.integers(3))) if number % 5 == 0 else random.choice(orders)()
        ticks = int(random.integers(1, 250))
        expected = deck.forecast(ticks * H)
        world.step(ticks)
        assert deck.get_pivot().is_close(expected, 1e-9)
    platform.resume()
    assert world.run_until(lambda: not platform.calls, 99)
    assert (peak(positions, 2) < 1.5001, peak(positions, 3) < 4.2) == (True, True)
    assert len(landings) == 5 and all(place == stop for place, stop in landings)


def test_a_platform_whose_limit_falls_too_late_does_not_overshoot(world):
    deck = bodies.deck(world, at=(0, 0, 0.1))
    platform = bm.MovingPlatform(deck, [(4, 0, 0)], speed=2, max_acceleration=2, max_jerk=20, mode="once")
    world.run(1.8)
    platform.max_jerk = 0.5
    assert not world.run_until(lambda: deck.get_pivot().position[0] > 4 + 1e-6, 5)
    assert platform.current_stop == 0
    with pytest.raises(ValueError, match="max_jerk needs a max_acceleration"):
        platform.max_acceleration = None


def test_a_cart_points_along_its_ramp_and_keeps_to_its_turn_rate():
    motion = bm.plan_motion(HILL, speed=3, max_acceleration=2, tilt="path", max_turn_rate=0.5)
    rates = []
    for t in np.linspace(0.1, motion.duration - 0.1, 200):
        way = motion.velocity(t) / np.linalg.norm(motion.velocity(t))
        assert motion(t).vector_to_world_space((1, 0, 0)) == pytest.approx(way, abs=1e-4)
        turn = (motion(t + 1e-6) * motion(t - 1e-6).inverse()).to_orientation()
        assert motion.angular_velocity(t) == pytest.approx(np.divide(turn, 2e-6), abs=1e-5)
        rates.append(np.linalg.norm(motion.angular_velocity(t)))
    assert max(rates) == pytest.approx(0.5, rel=0.005)


@pytest.mark.parametrize(
    ("load", "limit"), [(bm.Load((0.4,) * 3), 0.5), (bm.Load((0.4, 0.4, 1), friction=1), 0.4)]
)
def test_a_straight_ramp_takes_the_closed_form_time(load, limit):
    slope = 0.2
    ramp = bm.Curve([(0, 0, 0), (10 * math.cos(slope), 0, 10 * math.sin(slope))])
    speeding, braking = (G * (0.9 * limit * math.cos(slope) + side * math.sin(slope)) for side in (-1, 1))
    motion = bm.plan_motion(ramp, speed=99, loads=[load], tilt="path")
    assert motion.duration == pytest.approx(math.sqrt(20 * (1 / speeding + 1 / braking)), rel=0.003)


def test_a_slope_on_which_a_load_cannot_stand_is_refused(world):
    loads = [bm.Load((0.4,) * 3), bm.Load((0.2, 0.2, 1))]
    with pytest.raises(
        ValueError, match=r"m along the curve, at \(7.*loads\[1\] tips even at rest.* 15.6 degrees$"
    ):
        bm.plan_motion(HILL, speed=1, loads=loads, tilt="path")
    with pytest.raises(ValueError, match="slides even at rest.*within the margin"):
        bm.CurveFollower(bodies.deck(world), HILL, loads=[bm.Load((0.4,) * 3, friction=0.29)], tilt="path")
    with pytest.raises(ValueError, match="needs facing='path'"):
        bm.plan_motion(HILL, speed=1, loads=loads, tilt="path", facing=0)


def test_followers_that_tilt_keep_their_loads_both_ways_in_the_batch():
    with bm.World() as world:
        decks = [bodies.deck(world, (2, 2, 0.2), (0, 20 * k, 0)) for k in range(4)]
        boxes = [bodies.box(world, (0.4, 0.4, 0.9), (0.5, 20 * k, 0.45), 5) for k in range(4)]
        world.run(0.2)
        for k, (deck, box) in enumerate(zip(decks, boxes, strict=True)):
            curve, loads = bm.Curve(HILL.points + (0, 20 * k, 0), blend_radius=1.5), [bm.Load.of(deck, box)]
            options = {"max_acceleration": None, "max_turn_rate": 1, "tilt": "path", "mode": "ping_pong"}
            bm.CurveFollower(deck, curve, speed=4, loads=loads, **options)
        report = measure_ride(decks[0], boxes[0], 17)
    steepest = max(math.asin(HILL.tangent(s)[2]) for s in np.linspace(0, HILL.length, 500))
    assert (report.max_slip < 0.001, report.deck_tilts.max()) == (
        True,
        pytest.approx(steepest, abs=1e-3),
    )


@pytest.mark.sweep(1)
@pytest.mark.parametrize("run", [machine_runs.on_ramps, machine_runs.with_an_arm])
@pytest.mark.parametrize("seed", range(12))
def test_a_random_plan_holds_and_is_not_timid(run, seed):
    trial = run(seed)
    assert trial.slip < 0.001 and trial.slip_when_faster > 0.01


@pytest.mark.sweep(4)
@pytest.mark.parametrize("seed", range(30))
def test_a_route_that_can_be_crawled_is_planned(seed):
    assert 0 < machine_runs.plan_a_crawl(seed) < 600


def test_the_kuka_serves_two_cups():
    plan, bare, _, slip = machine_runs.serve(SERVING, CUPS, max_acceleration=30)
    assert (bare.duration < 1, plan.duration < 1.8, slip < 1e-4) == (True, True, True)
    assert machine_runs.serve(SERVING, CUPS, faster=1.2, max_acceleration=30)[3] > 0.005


def test_a_plan_of_joints_keeps_their_limits_and_moves_nothing(world):
    arm, _, _ = machine_runs.kuka_with_cups(world, SERVING[1], CUPS)
    before = p.getJointStates(arm.id, range(7), world.client)
    plan = bm.plan_joints(arm, SERVING, max_acceleration=5, max_velocity={0: 1})
    assert p.getJointStates(arm.id, range(7), world.client) == before
    plan, times = pickle.loads(pickle.dumps(plan)), np.linspace(0, plan.duration, 500)
    assert list(plan(-1)) == list(arm.get_joints())
    assert [list(plan(t).values()) for t in (-1, 99)] == [pytest.approx(SERVING[i]) for i in (0, -1)]
    speeds, rates = (
        np.array([list(read(t).values()) for t in times]) for read in (plan.velocity, plan.acceleration)
    )
    assert (np.abs(speeds[:, 0]).max(), np.abs(rates).max()) == pytest.approx((1, 5), rel=0.002)
    change = np.subtract(*(list(plan(1 + side * 1e-6).values()) for side in (1, -1)))
    assert list(plan.velocity(1).values()) == pytest.approx(change / 2e-6, abs=1e-5)


def test_a_forklifts_mast_goes_at_the_speed_of_its_urdf_and_does_not_drop_its_load(world):
    forklift = world.kinematic(world.load_urdf("forklift.urdf", CFrame.angles(0, 0, 0)))
    forklift.teleport(forklift.get_pivot(), joints={"lift": 1.5})
    forks = bm.Attachment(world, (forklift, 1), (0, 0, 0)).world_cframe.position
    crate = world.add_box((0.6, 0.8, 0.5), (1.05, 0, forks[2] + 0.33), mass=100)
    world.run(0.5)
    loads, stops = [bm.Load.of((forklift, 1), crate)], [{"lift": 1.5}, {"lift": 0.2}]
    plan = bm.plan_joints(forklift, stops, max_acceleration=50, tray=1, loads=loads)
    assert plan.duration == pytest.approx(1.3 + 0.5 / (0.9 * G) + 0.5 / 50, rel=0.005)
    bm.Playback(forklift, None, joints=plan)
    report = measure_ride(forklift, crate, plan.duration + 0.2)
    assert (report.max_slip < 0.001, report.max_lift < 0.001) == (True, True)


@pytest.mark.sweep(1)
@pytest.mark.parametrize(("faster", "outcome"), [(1, "held"), (1.5, "slipped")])
def test_a_panda_follows_a_plan_with_its_motors(world, faster, outcome):
    arm, cup = bodies.waiter(world, friction=0.3)
    home, loads = dict(enumerate(bodies.PANDA_HOME)), [bm.Load.of((arm, 8), cup, world=world)]
    waypoints = [home, {0: 0.6, 1: 0.3, 5: 1.9}, {0: 1.5, 1: 0, 5: 1.6}]
    plan = bm.plan_joints(
        world.kinematic(arm), waypoints, max_acceleration=15, tray="panda_hand", loads=loads, margin=0.2
    )
    with watch_ride((arm, 8), cup, world=world) as ride:
        for t in np.arange(0, plan.duration / faster + 0.3, H):
            bodies.drive_arm(world, arm, list(plan(faster * t).values()))
            world.step()
    assert ride.report.outcome(max_slip=0.002) == outcome


@pytest.mark.parametrize(
    ("waypoints", "options", "words"),
    [
        (
            [{1: 0}, {1: 2}, {1: 2.09, 0: 1}, {1: 0}],
            {},
            "spline .* takes joint 'lbr_iiwa_joint_2' to 2.* waypoint 1",
        ),
        ([{1: 0}, {1: 3}], {}, r"waypoints\[1\]\[1\] is 3, outside the limits"),
        ([SERVING[0]] * 2, {}, "two or more different"),
        ([(0, 0)] * 2, {}, r"waypoints\[0\]"),
        (SERVING, {"max_acceleration": {0: 1}}, "no limit for joint 'lbr_iiwa_joint_2'"),
        (SERVING, {"loads": [bm.Load((0.1,) * 3)]}, "loads need a tray"),
        (
            [SERVING[0], {5: -1}],
            {"loads": [bm.Load((0.1,) * 3)], "tray": 6},
            "at waypoint 1, .* slopes by 45.8",
        ),
    ],
)
def test_a_run_that_cannot_be_planned(world, waypoints, options, words):
    arm, _, _ = machine_runs.kuka_with_cups(world, SERVING[0], [])
    with pytest.raises(ValueError, match=words):
        bm.plan_joints(arm, waypoints, **{"max_acceleration": 5, **options})
    with pytest.raises(ValueError, match="is not welded to"):
        bm.plan_joints(arm, SERVING, max_acceleration=5, tray=bodies.deck(world))


@pytest.mark.parametrize("seed", range(5))
def test_standstills_and_jitter_in_a_logged_path_do_not_shape_the_curve(seed):
    random, clean = np.random.default_rng(seed), np.array([(x, 0.1 * x * x, 0) for x in np.linspace(0, 4, 9)])
    logged = np.repeat(clean, random.integers(1, 30, 9), axis=0)
    curve, true = bm.Curve(logged + random.uniform(-4e-4, 4e-4, logged.shape)), bm.Curve(clean)
    assert (
        max(np.linalg.norm(curve.position(s) - true.position(s)) for s in np.linspace(0, true.length, 99))
        < 0.002
    )
    assert pickle.loads(pickle.dumps(curve)).length == curve.length


@pytest.mark.sweep(0)
def test_the_command_takes_the_new_limits_and_names_them(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    np.savetxt("hill.csv", HILL.points, delimiter=",")
    limits = "--speed 3 --max-jerk 3 --max-turn-rate 0.5 --tilt path"
    assert main(f"plan hill.csv --blend-radius 1.5 {limits} --out run.csv --plot a.png".split()) == 0
    assert {"max_jerk", "max_turn_rate"} <= set(capsys.readouterr().out.split())
    assert bm.Trajectory.load("run.csv")(4).up_vector[2] < 0.99
    assert main(["ride", "run.csv"]) == 0


def test_the_waiter_keeps_its_cups_and_the_other_arm_does_not(capsys):
    assert main(["demo", "waiter"]) == 0
    careless, careful = (
        float(line.split()[-2].replace(",", "")) for line in capsys.readouterr().out.splitlines()
    )
    assert (careless > 100, careful < 0.1) == (True, True)
