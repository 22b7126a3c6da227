"""Flaws in a recording: what is cured without asking, what is a doubt, and that no advice hides a failure."""

import math
import re

import numpy as np
import pytest
from scenes import bodies
from scenes.readings import G
from scipy.integrate import cumulative_trapezoid

import bulletmovers as bm
from bulletmovers.cli.main import main
from bulletmovers.testing import RideCase, find_limit, measure_ride, run_ride

TIMES = np.arange(400) / 100
SWAY = 0.5 * np.sin(np.pi * TIMES / 2)  # m
PEAK = 0.5 * (np.pi / 2) ** 2  # m/s²
RANDOM = np.random.default_rng(1)
NOISE, JITTER = RANDOM.normal(0, 3e-4, 400), RANDOM.uniform(0, 0.008, 400)
PAIRS = np.arange(400) // 2 * 0.02 + np.arange(400) % 2 * 5e-5
STAMPS = {
    "in pairs": PAIRS,
    "late": TIMES + JITTER,
    "one hiccup": np.where(np.arange(400) == 200, 2.0099, TIMES),
}


def saved(folder, times, xs):
    np.savetxt(path := folder / "log.csv", np.transpose([times, xs]), "%.9f", ",", header="t,x")
    return path


@pytest.mark.parametrize("xs", [SWAY + NOISE, SWAY.round(3), (SWAY / 20).round(3) + SWAY[0]], ids=range(3))
def test_noise_and_rounding_are_smoothed_away(tmp_path, xs):
    path, peak = saved(tmp_path, TIMES, xs), PEAK * round(xs.max() / 0.5, 2)
    report = run_ride(RideCase(path))
    assert (report.outcome(), report.peak_acceleration) == ("held", pytest.approx(peak, abs=0.3))
    assert bm.Trajectory.load(path, cutoff=math.inf)(1.23).position[0] == pytest.approx(xs[123], abs=1e-9)


def test_a_long_recording_is_smoothed_without_seams(tmp_path):
    times = np.arange(40_000) / 100
    motion = bm.Trajectory.load(saved(tmp_path, times, np.sin(times) + RANDOM.normal(0, 3e-4, len(times))))
    assert [motion.acceleration(t)[0] for t in times[100:-100:7]] == pytest.approx(
        -np.sin(times[100:-100:7]), abs=0.2
    )


@pytest.mark.parametrize("noise", [0, 1])
@pytest.mark.parametrize("fault", STAMPS)
def test_uneven_stamps_are_noted_with_their_cure(tmp_path, fault, noise):
    path = saved(tmp_path, STAMPS[fault], SWAY + noise * NOISE / 10)
    rate = float(
        re.search(r"stamps are bunched or uneven; give rate=([\d.]+)", bm.Trajectory.load(path).notes[0])[1]
    )
    report = run_ride(RideCase(bm.Trajectory.load(path, rate=rate)))
    assert (report.outcome(), report.peak_acceleration) == ("held", pytest.approx(PEAK, abs=0.2))


def test_noise_that_is_left_is_a_doubt_only_where_it_could_decide():
    noisy = bm.Trajectory(TIMES, [(x, 0, 0) for x in SWAY + NOISE])
    report = run_ride(RideCase(noisy, seconds=1.5, time_step=1 / 240))
    assert (report.outcome(), report.outcome(max_slip=1, max_tilt=1)) == ("unsure", "held")
    assert re.match(
        r"Cannot tell: .* mm of noise; give cutoff=\d\. As simulated, it slipped", report.verdict()
    )
    assert run_ride(RideCase(noisy, friction=0, seconds=2, time_step=1 / 240)).outcome() == "slipped"
    with pytest.raises(ValueError, match="no sure outcome. Cannot tell"):
        find_limit(lambda mu: RideCase(noisy, friction=mu, seconds=1.5, time_step=1 / 240), 0, 0.5)


def rough_ride(seed):
    """Times, accelerations and a friction on which a load fails: by a stop, a jolt, a vibration or a sway."""
    random, times = np.random.default_rng(seed), np.arange(0, 3, 1 / 2000)
    friction, kind, since = random.uniform(0.2, 0.6), seed % 4, times - random.uniform(1, 2)
    wave = np.sin(math.tau * random.uniform(4, 8) * times) * np.clip(1.2 - abs(times - 1.5), 0, 0.3) / 0.3
    along = [
        -friction * G * random.uniform(1.5, 2.5) * ((since > 0) & (since < random.uniform(0.15, 0.4))),
        math.sqrt(2 * friction * G * random.uniform(0.02, 0.05)) / 0.02 * ((since > 0) & (since < 0.02)),
        friction * G * random.uniform(1.3, 1.7) * wave,
        friction * G * random.uniform(1.15, 1.5) * np.sin(random.uniform(2, 5) * times),
    ][kind]
    return times, np.transpose([along, 0 * along, 0.4 * along * (kind == 2)]), friction


@pytest.mark.sweep(1)
@pytest.mark.parametrize("seed", range(24))
def test_no_advice_turns_a_failure_into_holds(tmp_path, seed):
    (times, accelerations, friction), random = rough_ride(seed), np.random.default_rng(seed)

    def ride(motion):
        return run_ride(RideCase(motion, size=(0.4, 0.4, 0.2), friction=friction, time_step=1 / 240))

    assert ride(bm.Accelerogram(times, accelerations, includes_gravity=False)).outcome() == "slipped"
    every = random.choice([10, 20])
    speeds = cumulative_trapezoid(accelerations, times, axis=0, initial=0)
    points = cumulative_trapezoid(speeds, times, axis=0, initial=0)[::every]
    points += random.normal(0, 10 ** random.uniform(-4.3, -2.7), points.shape)
    readings = np.diff(speeds[::every], axis=0) * 2000 / every + (0, 0, G)
    readings += random.normal(0, 10 ** random.uniform(-1.3, 0), readings.shape)
    np.savetxt(
        path := tmp_path / "log.csv", np.c_[times[::every], points], delimiter=",", header="t,x_m,y_m,z_m"
    )
    for make in (
        lambda cutoff: bm.Trajectory.load(path, cutoff=cutoff),
        lambda cutoff: bm.Trajectory(times[::every], points, cutoff=cutoff),
        lambda cutoff: bm.Accelerogram(times[every::every], readings, cutoff=cutoff),
    ):
        cutoffs = [None]
        for cutoff in cutoffs:  # which grows with the advice
            report = ride(motion := make(cutoff))
            assert report.outcome() != "held", (cutoff, report.verdict())
            advised = re.findall(r"cutoff=(?:math.)?(inf|[\d.]*\d)", f"{motion.notes} {report.doubt}")
            cutoffs += set(map(float, advised)) - set(cutoffs)
        assert min(cutoffs[1:], default=2) >= 2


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
    assert "rate=" not in str(bm.Trajectory.load(saved(tmp_path, (TIMES + JITTER)[kept], SWAY[kept])).notes)


def test_a_jolt_at_a_gap_is_put_down_to_the_gap(tmp_path):
    kept = (TIMES < 0.3) | (TIMES >= 3.6)
    assert "gap from t = 0.29 s" in run_ride(RideCase(saved(tmp_path, TIMES[kept], SWAY[kept]))).doubt
    assert run_ride(RideCase(saved(tmp_path, TIMES[kept], 0 * SWAY[kept]))).outcome() == "held"
    lurch = SWAY + 8 * np.clip(TIMES - 0.05, 0, None) ** 2
    assert (
        run_ride(RideCase(saved(tmp_path, TIMES[TIMES % 3 < 2], lurch[TIMES % 3 < 2]))).outcome() == "slipped"
    )


def test_a_deck_that_plays_a_recording_passes_the_doubt_on(world):
    deck, crate = bodies.deck(world), bodies.crate(world, friction=0.3)
    bm.Playback(deck, bm.Trajectory(TIMES, [(x, 0, 0) for x in SWAY + NOISE]).relative_to(deck.get_pivot()))
    assert "noise" in measure_ride(deck, crate, 2).doubt


def test_the_command_gives_the_cure_as_an_option(tmp_path, capsys):
    line = ["ride", str(saved(tmp_path, PAIRS, SWAY)), "--seconds", "0.5"]
    for more, status, count in [
        ([], 3, 1),
        (["--friction", "0.2", "0.3"], 3, 2),
        (["--json"], 3, 2),
        (["--find", "friction"], 3, 1),
        (["--rate", "100"], 0, 0),
    ]:
        assert (main(line + more), capsys.readouterr().out.count("give --rate 100")) == (status, count)


def test_a_failure_in_a_table_outranks_a_doubt(tmp_path):
    unsure = saved(tmp_path, PAIRS, SWAY).rename(tmp_path / "unsure.csv")
    assert main(["ride", str(unsure), str(saved(tmp_path, TIMES, 5 * TIMES**2)), "--seconds", "0.5"]) == 1


def test_the_command_takes_up_start_and_end(tmp_path, capsys):
    rows = [(t, G * math.sin(0.3) + 9 * (t < 1), 0, G * math.cos(0.3)) for t in TIMES]
    np.savetxt(path := tmp_path / "log.csv", rows, delimiter=",", header="t,ax,ay,az")
    line = ["ride", str(path), "--friction", "0.2", "--start", "1.5", "--end", "2"]
    assert [main(line + more.split()) for more in ("", "--up rest", "--up 0 0 1", "--up 1 2")] == [3, 0, 1, 2]
    assert re.match("Cannot tell: .* give --up rest, .* give --up 0 0 1. As", capsys.readouterr().out)


def test_a_crash_does_not_exit_as_a_failing_load_does(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("bulletmovers.cli.motions.load_recording", lambda *path, **options: [][0])
    assert (main(["ride", "log.csv"]), "IndexError" in capsys.readouterr().err) == (2, True)
