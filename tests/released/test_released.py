"""What released versions did, and what their users stored.

The files in each folder were written by the version that it names. The trace `cornering_mover` is from 1.1.0,
because 1.0.0 swung wide there.
"""

import json
import pickle
from pathlib import Path

import numpy as np
import pytest
import store
import traced_movers
from scenes import bodies, readings

import bulletmovers as bm
from bulletmovers.testing import RideCase, RideReport, run_ride

FOLDER = Path(__file__).parent
TRACES = json.loads(traced_movers.FILE.read_text())


@pytest.mark.parametrize("name", traced_movers.SCENES)
def test_a_mover_keeps_to_its_trace(name):
    scene, poses, signals = traced_movers.run(name)
    expected, slack = TRACES[name], 2 * scene.legs
    assert [signal[1:] for signal in signals] == [signal[1:] for signal in expected["signals"]]
    shifts = [new[0] - old[0] for new, old in zip(signals, expected["signals"], strict=True)]
    assert np.abs(np.diff(shifts, prepend=0)).max(initial=0) <= (2 if scene.legs else 0), shifts

    frames = [bm.CFrame(pose[:3], pose[3:]) for pose in poses]
    one_tick = np.linalg.norm(np.diff(poses, axis=0)[:, :3], axis=1)
    tolerance = np.quantile(one_tick, 0.99) if scene.legs else scene.tolerance
    for tick, pose in zip(range(0, scene.ticks, traced_movers.EVERY), expected["poses"], strict=True):
        near = frames[max(0, tick - slack) : tick + slack + 1]
        assert any(frame.is_close(bm.CFrame(pose[:3], pose[3:]), tolerance) for frame in near), tick


def stored(name, version="1.0.0"):
    return pickle.loads((FOLDER / version / f"{name}.pickle").read_bytes())


@pytest.mark.parametrize("version", ["1.0.0", "1.2.0"])
def test_a_stored_cframe(version):
    assert stored("cframe", version).is_close(bm.CFrame.angles(0.1, 0.2, 0.3) + (1, 2, 3), 1e-15)


def test_a_stored_trajectory():
    motion = stored("trajectory")
    assert type(motion) is bm.Trajectory
    assert (motion.duration, motion.gaps, motion.repeats) == (3, [(0.5, 3)], [0.25])
    assert motion.notes[-1] == "columns not used: speed"
    for t in (0, 0.1, 0.25, 2, 3):
        assert motion(t).is_close(bm.CFrame((0.5 * t, 0, 1)), 1e-12)


def test_a_stored_ride_case_runs_to_its_stored_report():
    case, report = stored("ride_case"), stored("ride_report")
    assert (type(case), type(report)) == (RideCase, RideReport)
    assert (case.friction, case.at, case.seconds, case.motion.duration) == (0.2, (0.5, 0), 0.5, 1)
    assert (report.outcome(), report.friction, report.track.shape) == ("slipped", 0.2, (121, 3))
    assert run_ride(case).slips == pytest.approx(report.slips, abs=1e-4)


@pytest.mark.parametrize(("release", "version"), [("1.0.0", 1), ("1.1.0", 2)])
def test_a_stored_agent_state_goes_on_as_it_did(world, release, version):
    saved = json.loads((FOLDER / release / "agent_state.json").read_text())
    assert saved["state"]["version"] == version
    bodies.ground(world)
    agent = bm.MovementAgent(world, (9, 9, 9))
    agent.set_state(saved["state"])
    world.run(1)
    assert agent.position == pytest.approx(saved["position a second later"], abs=1e-9)
    if version == 2:
        assert (agent.yaw, agent.air_friction, agent.air_control) == pytest.approx((0.7, 0.01, 0.3))


READINGS = {
    version: json.loads((FOLDER / version / "readings.json").read_text()) for version in ("1.1.0", "1.2.0")
}
"""What each version itself read from the objects that it stored."""


def readings_of(motion):
    times = np.linspace(-0.1, motion.duration + 0.1, 9)
    rates = motion.velocity, motion.angular_velocity, motion.acceleration
    return np.array(
        [[*motion(t).to_matrix()[:3].flat, *np.ravel([rate(t) for rate in rates])] for t in times]
    )


@pytest.mark.parametrize("again", [False, True], ids=["as stored", "stored again"])
@pytest.mark.parametrize(
    ("version", "name", "key"),
    [
        ("1.1.0", "planned_motion", "planned"),
        ("1.1.0", "planned_motion_protocol_0", "planned"),
        ("1.1.0", "trajectory", "trajectory"),
        *[
            ("1.2.0", name, name)
            for name in ("planned_motion", "jerk_limited_motion", "trajectory", "keyframes")
        ],
    ],
)
def test_a_stored_motion_reads_and_plays_as_it_did(world, version, name, key, again):
    motion = stored(name, version)
    motion = pickle.loads(pickle.dumps(motion)) if again else motion
    assert readings_of(motion) == pytest.approx(np.array(READINGS[version][key]), abs=1e-9)
    deck = bodies.deck(world)
    bm.Playback(deck, motion)
    world.run(1)
    assert readings.pose(world, deck.id).is_close(motion(1), 1e-8)


@pytest.mark.parametrize("version", READINGS)
def test_a_stored_trajectory_keeps_its_notes(version):
    assert stored("trajectory", version).notes == READINGS[version]["notes"]


@pytest.mark.parametrize("version", READINGS)
def test_a_stored_curve_and_loads_plan_as_they_did(version):
    curve, loads, read = stored("curve", version), stored("loads", version), READINGS[version]
    assert (type(curve), curve.closed, curve.blend_radius) == (bm.Curve, version == "1.1.0", 0.8)
    assert curve.length == pytest.approx(read["length"], abs=1e-9)
    assert [repr(load) for load in loads] == read["loads"]
    durations = [bm.plan_motion(curve, speed=3, loads=[load]).duration for load in loads]
    assert durations == pytest.approx(read["durations"], rel=1e-6)


def test_a_stored_plan_of_joints():
    plan, read = stored("joint_plan", "1.2.0"), READINGS["1.2.0"]["joint_plan"]
    for t, row in zip(np.linspace(0, plan.duration, 5), read, strict=True):
        assert [plan(t), plan.velocity(t), plan.acceleration(t)] == [pytest.approx(each) for each in row]


def test_a_stored_accelerogram():
    record, read = stored("accelerogram", "1.2.0"), READINGS["1.2.0"]["accelerogram"]
    assert (type(record), record.duration, record.notes) == (bm.Accelerogram, 1, read["notes"])
    assert [record(t) for t in np.linspace(0, 1, 9)] == pytest.approx(np.array(read["readings"]), abs=1e-9)


@pytest.mark.parametrize("version", ["1.0.0", "1.1.0"])
def test_stored_cases_and_reports_have_the_newer_attributes(version):
    case, report = stored("ride_case", version), stored("ride_report", version)
    assert (case.lashings, case.lashing_strength) == ((), None)
    assert (case.stack, case.walls, case.centre_of_mass, report.wall_forces) == ((1, 1, 1), (), None, {})
    assert (report.tensions.shape, report.peak_tension) == ((len(report.times), 0), 0)
    assert report.max_lift == pytest.approx(0, abs=1e-3)
    assert report.to_frame()["slip_m"].tolist() == report.to_dict(series=True)["slips"]


def test_a_stored_ride_case_with_a_plan_runs_to_its_stored_report():
    case, report = stored("ride_case", "1.1.0"), stored("ride_report", "1.1.0")
    assert (type(case), type(report)) == (RideCase, RideReport)
    assert (case.friction, case.at, case.mount) == (0.1, (0.3, 0), "level")
    assert report.verdict() == READINGS["1.1.0"]["verdict"]
    assert report.to_dict().items() >= READINGS["1.1.0"]["report"].items()
    assert report.deck_tilts.shape == report.times.shape
    assert run_ride(case).slips == pytest.approx(report.slips, abs=1e-4)


def test_the_mass_of_a_stored_case_does_not_scale_its_urdf():
    state = vars(stored("ride_case")) | {"rider": "cube.urdf"}
    case = RideCase.__new__(RideCase)
    case.__setstate__(state)
    assert (state["mass"], case.mass) == (5, None)


def test_a_stored_lashed_case_and_its_report():
    case, report, read = stored("ride_case", "1.2.0"), stored("ride_report", "1.2.0"), READINGS["1.2.0"]
    assert (case.mass, case.friction, case.lashing_strength, len(case.lashings)) == (20, 0.2, 5000, 4)
    assert (report.verdict(), report.tensions.shape) == (read["verdict"], (241, 4))
    assert report.to_dict().items() >= read["report"].items()
    again = run_ride(case)
    assert again.outcome() == "held"
    assert again.max_slip <= 1.01 * report.max_slip
    assert again.peak_tension == pytest.approx(report.peak_tension, rel=0.25)


LATER = sorted(path.parent.name for path in FOLDER.glob("[2-9].*/readings.json"))
"""The releases whose folders store.py wrote."""


def leaves(data):
    if isinstance(data, list | dict):
        return [leaf for each in (data.values() if isinstance(data, dict) else data) for leaf in leaves(each)]
    return [data]


@pytest.mark.parametrize(
    "file",
    [file for each in LATER for file in sorted((FOLDER / each).glob("*.pickle"))],
    ids=lambda file: f"{file.parent.name}-{file.stem}",
)
def test_a_stored_object_reads_as_it_did(file):
    expected = json.loads((file.parent / "readings.json").read_text())[file.stem]
    assert leaves(store.reading(pickle.loads(file.read_bytes()))) == pytest.approx(leaves(expected), abs=1e-9)


@pytest.mark.parametrize("version", LATER)
def test_a_stored_world_goes_on_as_it_did(world, version):
    level = store.level_with_a_conveyor(world)
    world.set_state(json.loads((FOLDER / version / "world_state.json").read_text()))
    expected = json.loads((FOLDER / version / "readings.json").read_text())["world_state"]
    misses = np.linalg.norm(np.subtract(store.places_later(level), expected), axis=1)
    assert misses[: len(level.riders)].max() < 0.001 and misses.max() < 0.02
