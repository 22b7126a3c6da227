import json
import math
import pickle
import re
import shutil
import socket
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scenes import bodies, motions
from scenes.readings import G

import bulletmovers as bm
from bulletmovers import CFrame
from bulletmovers.cli.main import main
from bulletmovers.testing import RideCase, assert_rides, measure_ride, run_ride, run_rides


def shuttle(t):
    return CFrame((0.75 * (1 - math.cos(2 * t)), 0, 0))  # 3 m/s² at most


def tilt(t):
    return CFrame.angles(0.3 * math.sin(min(t, 10) * math.pi / 20) ** 2, 0, 0)


def turntable(t):
    return CFrame.angles(0, 0, 1.5 * t)


CLOSED_FORMS = [
    (RideCase(shuttle, seconds=7), 3 / G),
    (RideCase(tilt, seconds=13), math.tan(0.3)),
    (RideCase(turntable, seconds=3, at=(1.2, 0)), 1.5**2 * 1.2 / G),
]


@pytest.mark.sweep(1)
@pytest.mark.parametrize(("case", "needed"), CLOSED_FORMS)
def test_the_load_holds_just_above_the_friction_needed_and_slips_just_below(case, needed):
    above, below = (run_ride(replace(case, friction=needed + margin)) for margin in (0.015, -0.015))
    assert [above.friction_needed, below.friction_needed] == pytest.approx([needed] * 2, abs=0.002)
    assert (above.outcome(max_slip=0.002), below.outcome(max_slip=0.002)) == ("held", "slipped")


def test_a_sampled_shuttle_needs_the_same_friction():
    times = np.arange(0, 7, 0.05)
    report = run_ride(RideCase(bm.Trajectory(times, map(shuttle, times))))
    assert (report.friction_needed, report.peak_acceleration) == pytest.approx((3 / G, 3), rel=0.02)
    assert (report.airborne_time, report.fell_at, report.friction) == (0, None, 0.5)


def test_a_tall_box_tips_and_does_not_slide():
    report = run_ride(RideCase(shuttle, size=(0.2, 0.4, 1.6), friction=0.9, seconds=4))
    assert (report.outcome(), report.max_tilt) == ("tipped", pytest.approx(math.pi / 2, abs=0.1))
    assert "too tall" in report.verdict()


def test_a_deck_that_drops_away_leaves_its_load_airborne():
    report = run_ride(RideCase(lambda t: (0, 0, -G * min(t, 0.3) ** 2), seconds=1))
    assert report.airborne_time == pytest.approx(0.3 * math.sqrt(2), abs=0.03)
    assert (report.friction_needed, report.to_dict()["friction_needed"]) == (math.inf, None)
    assert json.dumps(report.to_dict(series=True), allow_nan=False)


def test_a_load_that_slides_off_fell_then():
    report = run_ride(RideCase(lambda t: (t * t, 0, 0), friction=0, deck_size=(2, 2), seconds=3))
    assert 1 < report.fell_at < 1.4
    assert (report.max_slip < 2, report.outcome(), report.seconds) == (True, "slipped", pytest.approx(3))


@pytest.mark.parametrize(("mount", "outcome"), [("auto", "held"), ("level", "held"), ("recorded", "slipped")])
def test_a_recording_with_a_sensors_axes_in_mid_motion(mount, outcome):
    case = RideCase(lambda t: CFrame.angles(0.9, 0, 1) + (4e5 + 3 * t, 0, 0), seconds=1, mount=mount)
    assert run_ride(case).outcome() == outcome


def test_a_robot_rides_parked():
    report = run_ride(RideCase(motions.six_dof, "husky/husky.urdf", friction=0.6, seconds=5))
    assert (report.max_slip < 0.001, report.friction) == (True, 0.6)


def test_assert_rides_says_when_how_far_and_why(world):
    deck, crate = bodies.deck(world), bodies.crate(world, friction=0.25)
    assert assert_rides(deck, crate, 1).max_slip < 1e-4
    motions.play(deck, lambda t: CFrame((0.5 * 0.31 * G * max(0, t - 2.3) ** 2, 0, 0)))
    with pytest.raises(AssertionError) as failure:
        assert_rides(deck, crate, 3)
    assert (
        str(failure.value)
        == "slipped 0.14 m from t = 2.3 s; the deck needed friction 0.31 and the contact has 0.25"
    )


def test_a_measurement_can_start_on_a_moving_deck(world):
    deck, agent, ball = (
        bodies.deck(world),
        bm.MovementAgent(world, (0, 1, 0)),
        bodies.ball(world, 0.1, (0, -1, 0.1)),
    )
    motions.play(deck, motions.shuttle)
    world.run(1)
    report = measure_ride(deck, agent, 4)
    assert (report.outcome(), report.airborne_time, report.peak_acceleration) == (
        "held",
        0,
        pytest.approx(1.5, rel=0.01),
    )
    assert measure_ride(deck, ball, 1).outcome() == "rolled"


def test_an_agent_that_stays_upright_on_a_tilting_deck_has_held(world):
    deck, agent = bodies.deck(world), bm.MovementAgent(world, (1, 0, 0))
    motions.play(deck, motions.six_dof)
    assert assert_rides(deck, agent, 4).max_slip < 1e-4


def test_the_plot_has_the_verdict_and_the_decks_tilt(tmp_path):
    report = run_ride(RideCase(tilt, seconds=1))
    figure = report.plot(tmp_path / "ride.png")
    labels = [axes.get_ylabel().split()[0] for axes in figure.axes]
    assert labels == ["y", "slip", "friction", "acceleration", "deck's"]
    assert figure.get_suptitle().lower() == report.verdict()
    assert report.plot(max_slip=0).get_suptitle().startswith("Cannot tell")
    leans = [math.acos(tilt(t).up_vector[2]) for t in report.times]
    assert figure.axes[-1].lines[0].get_ydata() == pytest.approx(np.degrees(leans), abs=1e-3)
    assert (tmp_path / "ride.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("rider", [None, "crate.urdf"])
def test_a_sliding_load_is_not_airborne(rider):
    case = RideCase(
        lambda t: CFrame.angles(0.27 * math.sin(0.7 * t) ** 3, 0, 0), rider, friction=0.2, seconds=4
    )
    report = run_ride(case)
    assert (report.outcome(), report.airborne_time) == ("slipped", 0)


def test_one_run_judges_several_riders(world):
    deck, agent = bodies.deck(world), bm.MovementAgent(world, (0, 1.5, 0))
    firm, slick = bodies.crate(world), bodies.crate(world, (0, -1, 0.2), friction=0.1)
    assert [report.outcome() for report in assert_rides(deck, [firm, slick], 0.5)] == ["held"] * 2
    motions.play(deck, lambda t: CFrame((t * t, 0, 0)))
    start, reports = world.time, measure_ride(deck, (firm, slick, agent), 1)
    assert [report.max_slip for report in reports] == pytest.approx([0, (2 - 0.1 * G) / 2, 0], abs=0.01)
    assert world.time - start == pytest.approx(1)
    with pytest.raises(AssertionError, match=rf"\Abody {slick} slipped [^\n]*\Z"):
        assert_rides(deck, [firm, slick], 0.2)
    with pytest.raises(ValueError, match="empty list"):
        measure_ride(deck, [], 1)


def sweep():
    return [*cases_on_a_trajectory(), RideCase(bm.Accelerogram([0, 1], [(0, 0, 0), (3, 0, 0)]), friction=0.1)]


def cases_on_a_trajectory():
    motion = bm.Trajectory(np.arange(0, 2, 0.1), [shuttle(t) for t in np.arange(0, 2, 0.1)])
    return [RideCase(motion, rider, friction=mu) for rider in (None, "crate.urdf") for mu in (0.1, 0.5)]


def test_cases_and_reports_pickle():
    reports = [run_ride(pickle.loads(pickle.dumps(case))) for case in sweep()[:2]]
    assert pickle.loads(pickle.dumps(reports[0])) == reports[0] != reports[1]


@pytest.mark.sweep(0)
def test_a_sweep_on_dask_is_identical_and_survives_a_bad_case(tmp_path, monkeypatch, capsys):
    from dask.distributed import Client, LocalCluster

    cases = sweep()
    serial = [run_ride(case) for case in cases]
    options = {
        "n_workers": 2,
        "threads_per_worker": 2,
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
    }
    with LocalCluster(**options) as cluster, Client(cluster) as client:
        assert list(client.get_executor().map(run_ride, cases)) == serial
        for executor in (None, client.get_executor()):
            failed, *rest = run_rides([RideCase("missing.csv"), *cases], executor=executor)
            assert (type(failed), rest) == (FileNotFoundError, serial)

        monkeypatch.chdir(tmp_path)  # which is not the workers' folder
        (tmp_path / "log.csv").write_text("t,x\n0,0\n0.5,0.2\n1,0.8\n")
        shutil.copy(Path(__file__).parents[2] / "urdf/crate.urdf", "mine.urdf")
        line = ["ride", "log.csv", "gone.csv", "--rider", "mine.urdf", "--friction", "0.1", "0.5", "0.5"]
        here = main(line), capsys.readouterr().out
        assert (main([*line, "--scheduler", cluster.scheduler_address]), capsys.readouterr().out) == here
        assert re.search("slipped.*held.*held.*error", here[1], re.DOTALL)
        assert "run_ride" in client.run_on_scheduler(
            lambda dask_scheduler: list(dask_scheduler.task_prefixes)
        )


def test_a_scheduler_that_does_not_answer_is_named(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("bulletmovers.cli.ride._PATIENCE", 0.2)
    (tmp_path / "log.csv").write_text("t,x\n0,0\n1,1\n")
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{deaf.getsockname()[1]}"
        assert main(["ride", str(tmp_path / "log.csv"), "--scheduler", address]) == 2
    assert f"no Dask scheduler answers at {address}" in capsys.readouterr().err


@pytest.mark.sweep(0)
def test_the_plugin_leaves_a_replay_of_a_failed_ride(tmp_path):
    (tmp_path / "conftest.py").write_text('pytest_plugins = ["bulletmovers.testing.plugin"]')
    (tmp_path / "test_it.py").write_text("""
import pytest, bulletmovers as bm, bulletmovers.testing

@pytest.mark.parametrize("acceleration", [1, 9], ids=["gentle", "../rough"])
def test_it(bullet_world, acceleration):
    deck = bullet_world.kinematic(bullet_world.load_urdf("platform.urdf"))
    crate = bullet_world.add_box((0.4, 0.4, 0.4), (0, 0, 0.3), friction=0.3)
    bm.MovingPlatform(deck, [(5, 0, 0)], max_acceleration=acceleration)
    bm.testing.assert_rides(deck, crate, 0.5)
""")
    command = [sys.executable, "-m", "pytest", "--ride-replays", "seen"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    (replay,) = (tmp_path / "seen").iterdir()
    assert re.search(
        rf"slipped.*\n.*Replay: {re.escape(str(replay))}(.|\n)*1 failed, 1 passed", result.stdout
    )
    assert "rough" in replay.name
