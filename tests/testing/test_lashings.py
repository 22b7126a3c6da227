"""Lashed loads in cases and at the command line, and searches for a limit."""

import json
import math
import multiprocessing
import re
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from scenes.readings import G

import bulletmovers as bm
from bulletmovers.cli.main import main
from bulletmovers.testing import RideCase, find_limit, run_ride
from bulletmovers.testing.stowage import lashed

TIMES = np.arange(0, 2.01, 0.02)
CORNERS = [(x, y) for x in (1, -1) for y in (1, -1)]
LASHINGS = [((0.6 * x, 0.6 * y, 0), (0.2 * x, 0.2 * y, 0.2)) for x, y in CORNERS]


def launch(acceleration):
    """A run along X whose acceleration builds up in 0.5 s."""
    return acceleration * (TIMES**3 - np.maximum(0, TIMES - 0.5) ** 3) / 3


def case(acceleration=4.0, **options):
    return RideCase(bm.Trajectory(TIMES, [(x, 0, 0) for x in launch(acceleration)]), **options)


@pytest.fixture
def ride(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    np.savetxt("log.csv", np.transpose([TIMES, launch(4)]), "%.9f", ",", header="t,x")

    def run(*arguments):
        try:
            status = main(["ride", "log.csv", *map(str, arguments)])
        except SystemExit as error:
            status = error.code
        return status, *capsys.readouterr()

    return run


def test_lashings_bear_what_friction_does_not():
    report = run_ride(case(friction=0.05, lashings=LASHINGS))
    along = 0.4 / math.sqrt(3 * 0.4**2)  # a rope's share along X, and also downward
    tension = 5 * (4 - 0.05 * G) / (2 * along * (1 + 0.05))
    assert report.tensions[-1] == pytest.approx([tension, tension, 0, 0], rel=0.05)
    assert (report.outcome(), report.doubt, report.peak_tension) == ("held", None, report.tensions.max())
    assert report.verdict().endswith(f"and its ropes held it with up to {report.peak_tension:.1f} N")
    frame, chart = report.to_frame(), report.plot().axes[-1]
    assert np.array_equal(
        frame[["time_s", "slip_m", "tension_1_N"]].T, [report.times, report.slips, report.tensions[:, 1]]
    )
    assert (chart.get_ylabel(), len(chart.lines)) == ("tension (N)", 4)
    assert json.loads(json.dumps(report.to_dict(series=True)))["tensions"] == report.tensions.tolist()


def test_lashings_get_the_credit_where_there_is_no_friction():
    report = run_ride(case(friction=0, lashings=LASHINGS))
    assert report.verdict().endswith(
        f"has 0.00, and its ropes held it with up to {report.peak_tension:.1f} N"
    )


@pytest.mark.sweep(0)
def test_the_verdict_says_when_a_lashing_snapped():
    whole = run_ride(case(friction=0.05, lashings=LASHINGS))
    report = run_ride(case(friction=0.05, lashings=LASHINGS, lashing_strength=8))
    when = whole.times[np.argmax(whole.tensions.max(axis=1) > 8)]
    assert re.match(f"slipped .*; rope [01] snapped at t = {when:.2f} s, and . more by", report.verdict())
    assert (report.peak_tension, report.tensions[-1].max(), report.doubt) == (8, 0, None)


def test_stretch_that_decides_the_outcome_is_a_doubt():
    coarse = run_ride(case(friction=0.05, lashings=LASHINGS, time_step=1 / 60))
    assert (coarse.outcome(), "a shorter time step" in coarse.doubt) == ("unsure", True)
    assert coarse.outcome(max_slip=0.1, max_tilt=0.5) == "held"
    useless = run_ride(case(friction=0.05, lashings=[((0, 2, 0), (0, 0.2, -0.2))]))
    assert (useless.outcome(), useless.doubt) == ("slipped", None)


@pytest.mark.sweep(0)
@pytest.mark.parametrize(("degrees", "friction"), [(30, 0.0), (75, 0.2)])
def test_lashings_do_not_depend_on_the_step(degrees, friction):
    usual = lashed(case(7.8, friction=friction, seconds=1), math.radians(degrees))
    report, finer = run_ride(usual), run_ride(replace(usual, time_step=1 / 3840))
    assert (report.outcome(), report.max_slip) == ("held", pytest.approx(finer.max_slip, rel=0.02))
    assert report.peak_tension == pytest.approx(finer.peak_tension, rel=0.02)


def test_bad_lashings_are_named():
    with pytest.raises(ValueError, match=r"lashings\[0\] must be a Lashing or \(deck_point, load_point\)"):
        case(lashings=[((0, 0, 0),)])
    with pytest.raises(ValueError, match=r"lashings\[0\] has both its ends in the same place"):
        run_ride(case(lashings=[((0, 0, 0), (0, 0, -0.2))]))


@pytest.mark.sweep(0)
@pytest.mark.parametrize("load", [(), ("--rider", "crate.urdf", "--at", 1, -1)])
def test_the_command_lashes_a_load_at_the_angle_given(ride, load):
    status, out, _ = ride("--friction", 0, "--lash", 30, "--json", *load)
    row, tension = json.loads(out), 5 * 4 / (2 * math.cos(math.radians(30)) * math.sqrt(0.5))
    assert (status, row["peak_tensions"][:2]) == (0, pytest.approx([tension] * 2, rel=0.08))
    assert "snapped" in ride("--friction", 0, "--lash", 30, "--lash-strength", tension / 2, *load)[1]


@pytest.mark.sweep(0)
def test_a_table_of_lashed_loads_has_their_tensions(ride):
    assert re.search(
        r"tension \(N\).*\n.* 1\d\.\d +held\n.* 0\.\d +held", ride("--lash", 40, "--friction", 0.05, 0.8)[1]
    )


@pytest.mark.sweep(0)
def test_find_limit_agrees_with_the_closed_form_from_either_side_and_in_a_pool():
    def slick(friction):
        return replace(case(), friction=friction)

    least = find_limit(slick, 0.1, 0.9)
    assert least == pytest.approx(4 / G, abs=0.01)
    assert find_limit(case, 1, 9, tolerance=0.05) == pytest.approx(0.5 * G, abs=0.05)
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        assert find_limit(slick, 0.1, 0.9, executor=pool) == least


def test_find_limit_says_how_both_ends_agree():
    with pytest.raises(ValueError, match=r"holds at both ends.* At 1 it held .* At 2 it held"):
        find_limit(case, 1, 2)
    with pytest.raises(ValueError, match=r"fails at both ends.* At 7 it slipped"):
        find_limit(case, 7, 8)


@pytest.mark.sweep(0)
def test_the_command_finds_the_least_friction_and_shows_progress(ride, monkeypatch, tmp_path):
    monkeypatch.setattr("bulletmovers.core.progress._PATIENCE", 0)
    status, out, err = ride("--find", "friction", "--plot", "ride.png")
    least = float(re.match(r"The least friction that holds is ([\d.]+)\.\nHOLDS", out)[1])
    assert (status, least, "Searching 100%" in err) == (0, pytest.approx(4 / G, abs=0.005), True)
    assert (tmp_path / "ride.png").exists()
    assert json.loads(ride("--find", "friction", "--json", "--jobs", 2)[1])[
        "least_friction"
    ] == pytest.approx(least)
    table = ride("--find", "friction", "--rider", "crate.urdf", "sphere2.urdf")[1]
    assert re.search(rf"least friction.*\n.* {least:g} .*held\n.* none .*rolled", table)


def test_no_friction_holds_a_load_that_tips(ride):
    status, out, _ = ride("--find", "friction", "--size", 0.2, 0.2, 1)
    assert (status, out.splitlines()[0]) == (1, "No friction holds it, because the load tips.")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--size 1 1 1 --size 1 1 2", "--size is given twice"),
        ("--mass 1 --mass 2", "--mass is given twice"),
        ("--find friction --friction 0.3", "cannot go with --friction"),
        ("--lash 0", "--lash must be"),
        ("--lash 120", "--lash must be"),
        ("--lash-strength 5", "needs lashings"),
    ],
)
def test_options_that_conflict_are_refused(ride, arguments, message):
    status, out, err = ride(*arguments.split())
    assert (status, out, message in err) == (2, "", True)
