"""A verdict says when a recording's accelerations are false, and its advice cures that."""

import re

import numpy as np
import pytest
from scenes import bodies

import bulletmovers as bm
from bulletmovers.cli.main import main
from bulletmovers.testing import RideCase, measure_ride, run_ride

TIMES = np.arange(400) / 100
SWAY = 0.5 * np.sin(np.pi * TIMES / 2)  # m
PEAK = 0.5 * (np.pi / 2) ** 2  # m/s²
RANDOM = np.random.default_rng(1)
NOISE, JITTER = RANDOM.normal(0, 3e-4, 400), RANDOM.uniform(0, 0.008, 400)
PAIRS = np.arange(400) // 2 * 0.02 + np.arange(400) % 2 * 5e-5
RECORDINGS = {
    "noise": (TIMES, SWAY + NOISE, "noise", {"cutoff"}),
    "rounding": (TIMES, SWAY.round(3), "noise", {"cutoff"}),
    "stamps in pairs": (PAIRS, SWAY, "stamps", {"rate"}),
    "late stamps": (TIMES + JITTER, SWAY, "stamps", {"rate"}),
    "one hiccup": (np.where(np.arange(400) == 200, 2.0099, TIMES), SWAY, "stamps", {"rate"}),
    "both": (PAIRS, SWAY + NOISE, "stamps", {"rate", "cutoff"}),
}


def saved(folder, times, xs):
    np.savetxt(path := folder / "log.csv", np.transpose([times, xs]), "%.9f", ",", header="t,x")
    return path


@pytest.mark.parametrize("fault", RECORDINGS)
def test_the_verdict_names_the_cause_and_the_cure(tmp_path, fault):
    times, xs, cause, options = RECORDINGS[fault]
    path = saved(tmp_path, times, xs)
    verdict = run_ride(RideCase(path, seconds=0.5)).verdict()
    cure = {name: float(value) for name, value in re.findall(r"(\w+)=([\d.]+)", verdict)}
    assert (bool(re.search(f"Do not trust this: .*{cause}", verdict)), set(cure)) == (True, options)
    report = run_ride(RideCase(bm.Trajectory.load(path, **cure)))
    assert (report.outcome(), report.doubt) == ("held", None)
    assert report.peak_acceleration == pytest.approx(PEAK, abs=0.2)


UNEVEN = np.sort(RANDOM.uniform(0, 4, 400))
LOSSY = np.delete(TIMES, [50, 51, 52, 200, 300])
HONEST = {
    "smooth": (TIMES, SWAY),
    "uneven but true": (UNEVEN, np.sin(UNEVEN)),
    "lost samples": (LOSSY, LOSSY + np.sin(LOSSY)),
    "a real vibration": (TIMES, 0.001 * np.sin(2 * np.pi * 17 * TIMES)),
    "a dead stop": (TIMES, np.minimum(TIMES, 2)),
    "full throttle, full brake": (TIMES, np.cumsum(np.cumsum(np.where(TIMES % 1 < 0.5, 4e-4, -4e-4)))),
    "a ship's log in centimetres": (np.arange(400.0), np.sin(0.8 * np.arange(400)).round(2)),
}


@pytest.mark.parametrize("motion", HONEST)
def test_true_accelerations_raise_no_doubt(tmp_path, motion):
    notes = bm.Trajectory.load(saved(tmp_path, *HONEST[motion])).notes
    assert [note for note in notes if not note.startswith("gaps")] == []


def test_a_cutoff_that_is_too_high_leaves_the_doubt(tmp_path):
    assert "noise" in bm.Trajectory.load(saved(tmp_path, TIMES, SWAY + NOISE), cutoff=30).notes[0]


def test_a_rate_is_not_offered_where_it_would_close_a_real_gap(tmp_path):
    kept = (TIMES < 1) | (TIMES >= 2.5)
    note = bm.Trajectory.load(saved(tmp_path, (TIMES + JITTER)[kept], SWAY[kept])).notes[0]
    assert ("cutoff=" in note, "rate=" in note) == (True, False)


def test_a_jolt_at_a_gap_is_put_down_to_the_gap(tmp_path):
    kept = (TIMES < 0.3) | (TIMES >= 3.6)
    assert "gap from t = 0.29 s" in run_ride(RideCase(saved(tmp_path, TIMES[kept], SWAY[kept]))).doubt


def test_a_deck_that_plays_a_recording_passes_the_doubt_on(world):
    deck, crate = bodies.deck(world), bodies.crate(world)
    bm.Playback(deck, bm.Trajectory(TIMES, [(x, 0, 0) for x in SWAY + NOISE]).relative_to(deck.get_pivot()))
    assert "noise" in measure_ride(deck, crate, 0.1).doubt


def test_the_command_gives_the_cure_as_an_option(tmp_path, capsys):
    line = ["ride", str(saved(tmp_path, PAIRS, SWAY)), "--seconds", "0.2"]
    for more, count in ([], 1), (["--friction", "0.2", "0.3"], 2), (["--json"], 2), (["--rate", "100"], 0):
        main(line + more)
        assert capsys.readouterr().out.count("give --rate 100") == count
