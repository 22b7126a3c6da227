"""Oscillations against closed forms, published figures and Welch's method."""

import math
import os
import pickle
import subprocess
import sys

import numpy as np
import pytest
from scenes import bodies, readings
from scipy.signal import welch

import bulletmovers as bm

SHIP = 82.8, 19.2, 6
SWAY = bm.Oscillation(
    x=(0.5, 3),
    y=[(0.2, 2, 1), (0.1, 0.7)],
    z=(0.3, 4, -2),
    roll=(0.4, 5),
    pitch=(0.3, 3, 0.5),
    yaw=(0.6, 4, 2),
)


def coordinates(motion, times):
    """A row for each of x, y, z, roll, pitch and yaw."""
    return np.transpose([[*(pose := motion(t)).position, *pose.to_orientation()] for t in times])


def test_it_is_its_sines_once_it_has_faded_in():
    t = np.linspace(5, 20, 50)

    def sine(amplitude, period, phase=0):
        return amplitude * np.sin(2 * np.pi * t / period + phase)

    sines = [sine(0.5, 3), sine(0.2, 2, 1) + sine(0.1, 0.7), sine(0.3, 4, -2)]
    sines += [sine(0.4, 5), sine(0.3, 3, 0.5), sine(0.6, 4, 2)]
    assert coordinates(SWAY, t) == pytest.approx(np.array(sines), abs=1e-12)
    assert SWAY(0) == SWAY(-1) == bm.CFrame()
    assert [*SWAY.velocity(0), *SWAY.angular_velocity(0), *SWAY.acceleration(0)] == [0] * 9
    assert SWAY.acceleration(5 - 1e-9) == pytest.approx(SWAY.acceleration(5), abs=1e-6)
    assert bm.Oscillation(x=(2, 4), fade_in=0).velocity(0) == pytest.approx((math.pi, 0, 0))


@pytest.mark.parametrize("t", [0.3, 2.2, 4.9, 7.7])
def test_its_derivatives_are_exact(t):
    motion, h = SWAY.relative_to(bm.CFrame.angles(0.3, 0.2, 1) + (1, 2, 3)), 1e-5
    before, after = motion(t - h), motion(t + h)
    assert motion(0).is_close(bm.CFrame.angles(0.3, 0.2, 1) + (1, 2, 3))
    assert motion.velocity(t) == pytest.approx((after.position - before.position) / (2 * h), abs=1e-7)
    gain = motion.velocity(t + h) - motion.velocity(t - h)
    assert motion.acceleration(t) == pytest.approx(gain / (2 * h), abs=1e-6)
    turn = np.array((after * before.inverse()).quaternion)
    assert motion.angular_velocity(t) == pytest.approx(turn[:3] * np.sign(turn[3]) / h, abs=1e-7)


@pytest.mark.parametrize("phase", np.linspace(0, math.pi, 7))
def test_its_fade_is_hardly_harder_than_its_steady_motion(phase):
    motion = bm.Oscillation(x=(1, 2 * math.pi, phase))
    assert max(abs(motion.acceleration(t)[0]) for t in np.linspace(0, 7, 200)) < 1.04


def test_decks_play_it_in_a_batch_and_it_can_be_pickled(world):
    decks = [bodies.deck(world, at=(9 * number, 0, 0)) for number in range(5)]
    motions = [pickle.loads(pickle.dumps(SWAY.relative_to(deck.get_pivot()))) for deck in decks]
    for deck, motion in zip(decks, motions, strict=True):
        bm.Playback(deck, motion)
    for seconds in (1, 6):
        world.run(seconds - world.time)
        assert len(world._subsystems.poses._batch.decks()) == 5
        for deck, motion in zip(decks, motions, strict=True):
            assert readings.pose(world, deck.id).is_close(motion(seconds), 1e-8)
    assert decks[0].forecast(1000).is_close(motions[0](1006), 1e-8)


@pytest.mark.parametrize("seed", [0, 1])
@pytest.mark.parametrize(
    ("degrees", "figures"), [(180, (0.29, 0, 1.12)), (135, (0.44, 1.03, 1.08)), (90, (0.68, 1.97, 0))]
)
def test_an_hour_at_sea_has_the_known_heave_roll_and_pitch(degrees, figures, seed):
    sea = bm.Oscillation.sea(3, 9, ship=SHIP, heading=math.radians(degrees), roll_period=12, seed=seed)
    heave, roll, pitch = coordinates(sea, np.arange(20, 3620, 1.7)).std(axis=1)[2:5]
    assert (heave, math.degrees(roll), math.degrees(pitch)) == pytest.approx(figures, rel=0.1, abs=1e-9)


@pytest.mark.parametrize("heading", np.radians([0, 40, 90, 135, 180, 250]))
def test_a_ship_follows_the_surface_of_long_waves(heading):
    """A particle of water feels no force along the surface, so a deck that follows it feels none either."""
    sea = bm.Oscillation.sea(8, 100, ship=(10, 4, 1), heading=heading, roll_period=1)
    water = bm.Oscillation.sea(8, 100, ship=lambda rates: [0, 0, 1, 0, 0, 0])
    times, way = np.arange(200, 2000, 7), np.array([math.cos(heading), math.sin(heading)])
    heights = coordinates(water, times)[2]
    assert heights.std() == pytest.approx(2, rel=0.2)
    assert coordinates(sea, times)[2] == pytest.approx(heights, abs=0.02)
    pushes = np.array([sea.acceleration(t)[:2] for t in times])
    leans = np.array([readings.G * sea(t).up_vector[:2] for t in times])
    assert leans == pytest.approx(pushes, abs=0.02 * np.abs(pushes).max())
    assert (
        np.corrcoef([sea.velocity(t)[:2] @ way for t in times], heights)[0, 1] > 0.9
    )  # a crest goes forward


@pytest.mark.parametrize("seconds", [1, 4])
def test_a_vibration_has_its_spectrum(seconds):
    table = np.array([(1, 0.005), (4, 1), (16, 1), (40, 0.1), (80, 0.1), (200, 0.001)])
    motion, rate = bm.Oscillation.random(z=table, seed=3), 500
    times = 1 + np.arange(120 * rate) / rate
    blocks = (np.exp(1j * np.outer(motion._rates, each)) for each in np.array_split(times[:rate], 4))
    starts = np.exp(1j * np.outer(np.arange(120), motion._rates)) * motion._phasors[2] * -(motion._rates**2)
    accelerations = np.hstack([starts @ block for block in blocks]).real.ravel()  # in bulk, for speed
    assert accelerations[::9973] == pytest.approx(
        [motion.acceleration(t)[2] for t in times[::9973]], abs=1e-6
    )
    hertz, measured = welch(accelerations, rate, nperseg=seconds * rate)
    inside = (hertz >= 1 + 3 / seconds) & (hertz <= 200 - 2 / seconds)
    given = np.exp(np.interp(np.log(hertz[inside]), *np.log(table).T))
    assert np.abs(10 * np.log10(measured[inside] / given)).max() < 1.5


def test_a_seed_picks_one_motion():
    for make in (
        lambda seed: bm.Oscillation.sea(3, 9, ship=SHIP, seed=seed),
        lambda seed: bm.Oscillation.random(x=[(2, 1), (9, 1)], y=[(2, 1), (9, 1)], seed=seed),
    ):
        assert make(1)(30) == make(1)(30) != make(2)(30)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: bm.Oscillation(), "at least one of x, y, z, roll"),
        (lambda: bm.Oscillation(roll=(1,)), r"roll must be \(amplitude, period\)"),
        (lambda: bm.Oscillation(x=[]), r"x must be \(amplitude, period\)"),
        (lambda: bm.Oscillation(x=[(1, 2), (1, 0)]), "the period of x must be positive"),
        (lambda: bm.Oscillation(x=[(1, 2)] * 5000), "more than the limit of 4,096"),
        (lambda: bm.Oscillation.sea(3, 9, ship=None), "a sea needs a ship"),
        (lambda: bm.Oscillation.sea(3, 9, ship=(80, 0, 6)), "ship must be positive"),
        (lambda: bm.Oscillation.sea(3, 9, ship=lambda rates: [rates] * 3), "must return six rows"),
        (lambda: bm.Oscillation.sea(3, 9, ship=lambda rates: [math.nan] * 6), "finite numbers"),
        (lambda: bm.Oscillation.sea(3, 9, ship=abs, roll_period=9), "cannot go with heading or roll_period"),
        (lambda: bm.Oscillation.random(), "at least one of x, y and z"),
        (lambda: bm.Oscillation.random(z=[(9, 1), (2, 1)]), "by ascending frequency"),
        (lambda: bm.Oscillation.random(z=[(2, 0), (9, 1)]), "positive numbers"),
    ],
)
def test_bad_input_is_named(make, message):
    with pytest.raises((TypeError, ValueError), match=message):
        make()


def test_its_last_digits_do_not_depend_on_the_number_of_threads():
    """A worker of a cluster has one thread, and must give the same table."""
    code = (
        "import bulletmovers as bm, numpy as np; sea = bm.Oscillation.sea(3, 9, ship=(80, 20, 6), heading=2);"
        "print(sea._sample(np.arange(1024) / 24).tobytes().hex())"
    )
    one, two = (
        subprocess.check_output(
            [sys.executable, "-c", code], env=os.environ | {"OPENBLAS_NUM_THREADS": count}
        )
        for count in "12"
    )
    assert one == two
