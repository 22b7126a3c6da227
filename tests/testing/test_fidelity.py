"""`run_ride` against closed forms, where the engine's usual settings would be wrong."""

import math

import numpy as np
import pytest
from scenes.readings import G

from bulletmovers.testing import RideCase, run_ride


@pytest.fixture
def urdf(tmp_path):
    def write(geometry, mass=0.02, inertia=(1, 1, 1), centre="0 0 0"):
        moments = 'ixx="{}" iyy="{}" izz="{}" ixy="0" ixz="0" iyz="0"'.format(*inertia)
        (path := tmp_path / "load.urdf").write_text(
            f'<robot name="load"><link name="body"><inertial><origin xyz="{centre}"/><mass value="{mass}"/>'
            f"<inertia {moments}/></inertial><collision><geometry>{geometry}</geometry></collision>"
            "</link></robot>"
        )
        return path

    return write


def coulomb_speed(throw, lift, friction):
    """The mean speed of a point on a deck that shakes along a line at 1 Hz, by Coulomb's law."""
    dt, speed, speeds = 1 / 4000, 0.0, []
    for t in np.arange(0, 12, dt).tolist():
        wave = G * math.cos(math.tau * t)
        free, grip = speed - throw * wave * dt, friction * (G + lift * wave) * dt
        speeds.append(speed := free - max(-grip, min(grip, free)))
    return np.mean(speeds[-8000:])


@pytest.mark.sweep(2)
@pytest.mark.parametrize("hz", [16, 100, 5, 10, 30, 60])
def test_vibratory_transport_follows_coulombs_law(hz):
    def shake(t):
        return np.array([1.7, 0, 0.8]) * G * (1 - math.cos(math.tau * hz * t)) / (math.tau * hz) ** 2

    report = run_ride(RideCase(shake, size=(0.4, 0.4, 0.1), friction=0.4, seconds=12 / hz))
    before = np.interp(8 / hz, report.times, report.track[:, 0])
    assert (report.track[-1, 0] - before) * hz / 4 == pytest.approx(
        coulomb_speed(1.7, 0.8, 0.4) / hz, rel=0.1
    )


@pytest.mark.parametrize(("hz", "g"), [(0.5, 0.3), (2, 0.8), (50, 0.1)])
def test_a_smooth_ride_or_a_harmless_hum_keeps_the_usual_step(hz, g):
    def sway(t):
        return g * G * math.sin(math.tau * hz * t) / (math.tau * hz) ** 2, 0, 0

    assert run_ride(RideCase(sway, seconds=1)).times[1] == pytest.approx(1 / 240)


@pytest.mark.sweep(1)
@pytest.mark.parametrize("heading", [0.5, 0])
@pytest.mark.parametrize("shape", ["cylinder", "mesh"])
def test_a_load_that_is_2_cm_wide_tips_within_3_percent_of_its_limit(urdf, tmp_path, shape, heading):
    turns = np.arange(48) * math.tau / 48
    points = [f"v {0.01 * math.cos(a)} {0.01 * math.sin(a)} {z}" for z in (-0.025, 0.025) for a in turns]
    faces = [f"f {k + 1} {(k + 1) % 48 + 1} {k + 49}" for k in range(48)]
    (tmp_path / "peg.obj").write_text("\n".join(points + faces))
    load = urdf(
        '<mesh filename="peg.obj"/>' if shape == "mesh" else '<cylinder radius="0.01" length="0.05"/>'
    )

    def outcome(share):
        way = 0.4 * share * G * np.array([math.cos(heading), math.sin(heading), 0])
        ramp = RideCase(lambda t: way * (t**3 - max(0, t - 0.5) ** 3) / 3, load, friction=1, seconds=1)
        return run_ride(ramp).outcome()

    assert (outcome(0.97), outcome(1.03) in ("tipped", "rolled")) == ("held", True)


def rocked(inertia):
    """The greatest tilt of 100 kg in 0.6 x 1.6 m under 0.6 g for 0.25 s, by Housner's equation."""
    arm, slope, dt, tilt, rate = math.hypot(0.3, 0.8), math.atan2(0.3, 0.8), 1e-5, 0.0, 0.0
    for tick in range(10**6):
        push = 0.6 * math.cos(slope - tilt) * (tick * dt < 0.25) - math.sin(slope - tilt)
        rate += dt * 100 * G * arm * push / (inertia + 100 * arm**2)
        if rate < 0:
            return tilt
        tilt += dt * rate


@pytest.mark.parametrize(("stated", "true"), [(8, 8), (55, 55), (1e-4, 24.33), (1000, 24.33)])
def test_a_urdfs_own_inertia_counts_unless_no_body_could_have_it(urdf, stated, true):
    load = urdf('<box size="0.6 0.6 1.6"/>', 100, (stated, stated, min(stated, 5)))
    case = RideCase(lambda t: (0.3 * G * (t**2 - max(t - 0.25, 0) ** 2), 0, 0), load, friction=1, seconds=0.8)
    assert run_ride(case).max_tilt == pytest.approx(rocked(true), rel=0.08)


@pytest.mark.parametrize("width", [0.02, 0.1, 1])
def test_a_load_that_cannot_stand_has_tipped(urdf, width):
    load = urdf(f'<box size="{width} {width} {3 * width}"/>', 1, centre=f"{0.8 * width} 0 0")
    report = run_ride(RideCase(lambda t: (0, 0, 0), load, seconds=0.1))
    assert (report.outcome(), report.verdict().endswith("cannot stand on a level deck at rest")) == (
        "tipped",
        True,
    )
