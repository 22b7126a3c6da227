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


@pytest.mark.sweep(0)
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


def test_a_drop_lifts_the_load():
    drop = Accelerogram(
        [0, 2, 2.001, 2.5], [(0, 0, 0), (0, 0, 0), (0, 0, -2 * G), (0, 0, -2 * G)], includes_gravity=False
    )
    report = run_ride(RideCase(drop))
    assert (report.outcome(), report.max_lift) == ("lifted", pytest.approx(G / 8, rel=0.02))


@pytest.mark.parametrize(
    "angles", [(0, 0, 0), (0.3, -0.2, 1), (math.pi / 2, 0, 0), (math.pi, 0, 0), (2, 1, 3)]
)
def test_up_may_be_the_reading_at_rest_however_the_sensor_lay(angles):
    forces = np.vstack([np.zeros((700, 3)), READINGS]) + (0, 0, G)
    lying = CFrame.angles(*angles).to_matrix()[:3, :3]
    recording = Accelerogram(100 + np.arange(len(forces)) / 100, forces @ lying, up="rest")
    given = Accelerogram(recording.times, forces @ lying, up=lying[2])
    assert given(9) == pytest.approx(recording(9))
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
    assert Accelerogram([0, 1], [(5, 0, 0)] * 2, includes_gravity=True, up=(1, 0, 0))(0) == pytest.approx(
        (0, 0, 5)
    )
    with pytest.raises(ValueError, match="which way is up"):
        Accelerogram([0, 1], [(0, 0, 0)] * 2, includes_gravity=True)


def test_the_constructor_has_z_up_and_asks_if_gravity_is_far_from_it():
    steady = Accelerogram([0, 3], [(0, G / 2, G)] * 2)
    report = run_ride(RideCase(steady, friction=0.2, seconds=0.5))
    assert (report.outcome(), report.friction_needed) == ("slipped", pytest.approx(0.5))
    with pytest.raises(ValueError, match='gravity is 90 degrees from Z; give up=.*or up="rest"'):
        Accelerogram([0, 3], [(0, G, 0)] * 2)


def loaded(folder, forces, **options):
    rows = np.column_stack([np.arange(len(forces)) / 100, forces])
    np.savetxt(folder / "log.csv", rows, delimiter=",", header="t,ax,ay,az")
    return Accelerogram.load(folder / "log.csv", **options)


def leaning(angles):
    return G * np.transpose([np.sin(angles), 0 * angles, np.cos(angles)])


@pytest.mark.parametrize("start", [None, 3])
def test_a_slope_after_the_first_rest_is_ridden_however_long_it_lasts(tmp_path, start):
    recording = loaded(tmp_path, leaning(1.2 + 0.3 * np.clip(TIMES - 1.5, 0, 1)), start=start)
    assert recording(9) == pytest.approx(leaning(np.array(0.3)), abs=0.02)
    assert recording.duration == pytest.approx(6.28 - (start or 0))


def test_with_no_rest_up_is_the_mean_if_that_has_the_size_of_gravity(tmp_path):
    recording = loaded(tmp_path, (READINGS + (0, 0, G))[:, [2, 0, 1]])
    assert recording(1)[2] == pytest.approx(G + READINGS[100, 2], abs=0.01)
    with pytest.raises(ValueError, match="its mean reading is 1.12 g.*give up="):
        loaded(tmp_path, [(0, G / 2, G)] * 300)


def test_a_tilt_that_may_be_a_push_is_a_doubt_only_if_it_decides(tmp_path):
    def ride(friction, **options):
        return run_ride(RideCase(loaded(tmp_path, leaning(np.full(120, 0.3)), **options), friction=friction))

    assert (ride(0.4).outcome(), ride(0.4).doubt) == ("held", None)
    unsure = pickle.loads(pickle.dumps(ride(0.2)))
    assert (unsure.outcome(), unsure.outcome(max_slip=2)) == ("unsure", "held")
    assert re.match('Cannot tell: .* 17 degrees from Z.*up="rest".*up=\\(0, 0, 1\\)', unsure.verdict())
    assert (ride(0.2, up="rest").outcome(), ride(0.2, up=(0, 0, 1)).outcome()) == ("held", "slipped")


def test_a_jolt_within_a_packet_of_readings_is_kept():
    recording = Accelerogram(np.arange(200) // 5 / 20, [(20 * (k == 103), 0, G) for k in range(200)])
    assert recording.times == pytest.approx(np.arange(200) / 100)
    assert recording(1.03) == pytest.approx((20, 0, G))


def test_noise_that_could_decide_is_a_doubt_with_two_cures():
    noisy = READINGS + np.random.default_rng(0).normal(0, 1.2, READINGS.shape)

    def ride(friction, cutoff=None):
        return run_ride(RideCase(Accelerogram(TIMES, noisy, cutoff=cutoff), friction=friction, seconds=3))

    assert [ride(mu).outcome(max_slip=0.001) for mu in (0.1, 0.4, 1.0)] == ["slipped", "unsure", "held"]
    cutoff = float(re.search(r"noise, give cutoff=(\d+).*math.inf", ride(0.4).verdict(max_slip=0.001))[1])
    assert [ride(0.4, hz).outcome(max_slip=0.001) for hz in (cutoff, math.inf)] == ["held", "slipped"]


def test_a_vibration_that_is_faster_than_the_ticks_is_not_seen_as_a_slow_one():
    times = np.arange(4000) / 2000
    hum = Accelerogram(
        times, [(8 * math.cos(math.tau * 240 * t), 0, 0) for t in times], includes_gravity=False
    )
    assert run_ride(RideCase(hum)).max_slip < 1e-4


def test_it_is_never_played_as_positions(world):
    with pytest.raises(TypeError, match="Accelerogram, which has no poses"):
        bm.Playback(bodies.deck(world), Accelerogram(TIMES, READINGS))


def test_a_pulse_rises_smoothly_holds_and_falls():
    pulse = bm.Accelerogram.pulse((-4, 1, 0.5), hold=2, ramp=0.4)
    assert (pulse.duration, pulse.notes) == (pytest.approx(2.8), [])
    for t, share in {0: 0, 0.002: 0, 0.2: 0.5, 0.4: 1, 1.7: 1, 2.4: 1, 2.6: 0.5, 2.8: 0, 9: 0}.items():
        assert pulse(t) == pytest.approx(share * np.array([-4, 1, 0.5]) + (0, 0, 9.81), abs=0.001)
