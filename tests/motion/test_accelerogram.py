"""Accelerograms: what they make of readings, and rides on them against rides on a moving deck."""

import math
import pickle
import re
from dataclasses import replace

import numpy as np
import pytest
from scenes import bodies
from scenes.readings import G

import bulletmovers as bm
from bulletmovers import Accelerogram, CFrame
from bulletmovers.testing import RideCase, run_ride

TIMES = np.arange(629) / 100
LASHINGS = [((0.6 * x, 0.6 * y, 0), (0.2 * x, 0.2 * y, 0.2)) for x in (1, -1) for y in (1, -1)]


def sway(t):
    return np.array([0.75 * math.sin(2 * t), 0.2 * math.sin(3 * t), 0.1 * math.sin(4 * t)])


READINGS = np.array([-np.array([4, 9, 16]) * sway(t) for t in TIMES])


@pytest.mark.parametrize(
    ("load", "outcome"),
    [
        ({"friction": 0.6}, "held"),
        ({"friction": 0.2}, "slipped"),
        ({"friction": 0.9, "size": (0.2, 0.4, 1.6), "seconds": 1.2}, "tipped"),
        ({"friction": 0.05, "lashings": LASHINGS}, "held"),
    ],
)
def test_a_ride_agrees_with_the_same_ride_on_a_moving_deck(load, outcome):
    case = RideCase(Accelerogram(TIMES, READINGS), **load)
    felt, moved = (
        run_ride(pickle.loads(pickle.dumps(case))),
        run_ride(replace(case, motion=sway, seconds=case.seconds or 6.28)),
    )
    assert (felt.outcome(), moved.outcome(), felt.doubt) == (outcome, outcome, None)
    assert felt.slips == pytest.approx(moved.slips, abs=max(0.001, 0.02 * moved.max_slip))
    for name in ("max_tilt", "friction_needed", "peak_acceleration", "peak_tension"):
        assert getattr(felt, name) == pytest.approx(getattr(moved, name), rel=0.02, abs=1e-3), name
    assert felt.verdict().endswith("an accelerogram leaves out the deck's turning")


def test_a_drop_lifts_the_load():
    drop = Accelerogram(
        [0, 2, 2.001, 2.5], [(0, 0, 0), (0, 0, 0), (0, 0, -2 * G), (0, 0, -2 * G)], includes_gravity=False
    )
    report = run_ride(RideCase(drop))
    assert (report.outcome(), report.max_lift) == ("lifted", pytest.approx(G / 8, rel=0.02))


@pytest.mark.parametrize(
    "angles", [(0, 0, 0), (0.3, -0.2, 1), (math.pi / 2, 0, 0), (math.pi, 0, 0), (2, 1, 3)]
)
def test_up_is_the_median_reading_however_the_sensor_lay(angles):
    forces = np.vstack([np.zeros((700, 3)), READINGS]) + (0, 0, G)
    lying = CFrame.angles(*angles).to_matrix()[:3, :3]
    recording = Accelerogram(100 + np.arange(len(forces)) / 100, forces @ lying)
    read = np.array([recording(t) for t in recording.times])
    assert read[:, 2] == pytest.approx(forces[:, 2])
    assert np.hypot(*read.T[:2]) == pytest.approx(np.hypot(*forces.T[:2]), abs=1e-9)
    assert (recording.notes, recording.duration) == ([], pytest.approx(13.28))


def test_it_goes_straight_between_samples_and_stays_at_its_ends():
    recording = Accelerogram([0, 1], [(0, 0, 0), (2, 0, 1)])
    assert np.array([recording(t) for t in (-1, 0.25, 5)]) == pytest.approx(
        np.array([(0, 0, G), (0.5, 0, G + 0.25), (2, 0, G + 1)])
    )


def test_a_size_that_leaves_gravity_open_is_refused():
    with pytest.raises(ValueError, match="includes_gravity=True or includes_gravity=False"):
        Accelerogram([0, 1], [(5, 0, 0)] * 2)
    assert Accelerogram([0, 1], [(5, 0, 0)] * 2, includes_gravity=False)(0) == pytest.approx((5, 0, G))
    assert Accelerogram([0, 1], [(5, 0, 0)] * 2, includes_gravity=True)(0) == pytest.approx((0, 0, 5))
    with pytest.raises(ValueError, match="which way is up"):
        Accelerogram([0, 1], [(0, 0, 0)] * 2, includes_gravity=True)


def test_a_phone_that_is_put_down_gets_a_note_and_a_doubt():
    times = np.arange(1000) / 50
    recording = Accelerogram(
        times, [(0, G * math.sin(0.5 * (t < 3)), G * math.cos(0.5 * (t < 3))) for t in times]
    )
    assert re.match(r"from t = 0.0 s to 3.\d s it reads 29 degrees from its usual up", recording.notes[0])
    assert run_ride(RideCase(recording, seconds=1)).doubt == recording.notes[0]


@pytest.mark.parametrize(("noise", "share"), [(0.3, 1), (0.6, 1), (0.1, 0)])
def test_noise_that_decides_the_friction_needed_is_a_doubt_with_a_cure(noise, share):
    noisy = share * READINGS + np.random.default_rng(0).normal(0, noise, READINGS.shape)
    doubt = run_ride(RideCase(Accelerogram(TIMES, noisy))).doubt
    cured = run_ride(
        RideCase(Accelerogram(TIMES, noisy, cutoff=float(re.search("noise.*cutoff=(.*)", doubt)[1])))
    )
    true = (share * np.hypot(*READINGS.T[:2]) / (G + READINGS[:, 2])).max()
    assert (cured.doubt, cured.friction_needed) == (None, pytest.approx(true, rel=0.1, abs=0.01))


def test_a_vibration_that_is_faster_than_the_ticks_is_not_seen_as_a_slow_one():
    times = np.arange(4000) / 2000
    hum = Accelerogram(
        times, [(8 * math.cos(math.tau * 240 * t), 0, 0) for t in times], includes_gravity=False
    )
    assert run_ride(RideCase(hum)).max_slip < 1e-4


def test_it_is_never_played_as_positions(world):
    with pytest.raises(TypeError, match="Accelerogram, which has no poses"):
        bm.Playback(bodies.deck(world), Accelerogram(TIMES, READINGS))
