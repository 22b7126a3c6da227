"""One ride as each program writes it, by its maker's documents. None needs an option."""

import shutil

import numpy as np
import pytest
from scenes.readings import G
from scipy.spatial.transform import Rotation

from bulletmovers import Accelerogram, CFrame, Trajectory
from bulletmovers.testing import RideCase, run_ride

TIMES = np.arange(151) / 50
PULSE = np.sin(np.pi * np.clip(TIMES - 1.5, 0, 1))[:, None] ** 2
LINEAR = PULSE * (3, 0, -2)  # the deck speeds up and drops
UP = np.tile((0, 0, G), (151, 1))
TOTAL, STANDARD = LINEAR + UP, 9.80665
UPRIGHT = Rotation.from_euler("x", 90, degrees=True)  # a phone in a holder
ATTITUDES = np.tile(UPRIGHT.as_quat(scalar_first=True), (151, 1))
CLOCK = [f"2024-05-31 12:00:{t:06.3f}" for t in TIMES]
NANOSECONDS = [17 * 10**17 + 20_000_000 * k for k in range(151)]


def held(vectors):
    return UPRIGHT.apply(vectors, inverse=True)


def saved(path, header, *columns, delimiter=","):
    rows = np.hstack([np.reshape(np.array(column, object), (len(column), -1)) for column in columns])
    path.write_text("\n".join([header, *(delimiter.join(map(str, row)) for row in rows)]) + "\n")
    return path


def axes(pattern, delimiter=","):
    return delimiter.join(map(pattern.format, "XYZ"))


def assert_ride(recording):
    forces = np.array([recording(t) for t in TIMES])
    assert np.hypot(*forces.T[:2]) == pytest.approx(TOTAL[:, 0], abs=0.01)
    assert (forces[:, 2], recording.duration) == (pytest.approx(TOTAL[:, 2], abs=0.01), pytest.approx(3))


FILES = {
    "phyphox": ("Raw Data.csv", "Time (s)," + axes("Acceleration {} (m/s^2)").lower(), TIMES, held(TOTAL)),
    "Physics Toolbox": ("a.csv", "time,gFx,gFy,gFz,ax,ay,az", TIMES, held(TOTAL) / STANDARD, held(LINEAR)),
    "SensorLog": (
        "a.csv", f"loggingTime(txt),loggingSample(N),{axes('accelerometerAcceleration{}(G)')},motionYaw(rad)",
        CLOCK, range(151), -held(TOTAL) / STANDARD, TIMES,
    ),
    "SensorLog's motion": (
        "a.csv", f"loggingTime(txt),{axes('motionUserAcceleration{}(G)')},{axes('motionGravity{}(G)')}",
        CLOCK, -held(LINEAR) / STANDARD, -held(UP) / G,
    ),
    "MATLAB Mobile": ("sensorlog_accel_1.csv", "timestamp,X,Y,Z", 17 * 10**11 + 20 * np.arange(151), TOTAL),
    "a timetable": ("Acceleration.csv", "Timestamp,X,Y,Z", [f"31-May-2024{c[10:]}" for c in CLOCK], TOTAL),
    "a watch": (
        "WristMotion.csv", f"time,seconds_elapsed,{axes('gravity{}')},{axes('acceleration{}')}",
        NANOSECONDS, TIMES, -held(UP) / G, -held(LINEAR) / STANDARD,
    ),
    "Xsens, whose counter wraps": (
        "a.txt", "// Update Rate: 50.0Hz\nPacketCounter," + axes("Acc_{}"),
        (65500 + np.arange(151)) % 65536, TOTAL,
    ),
    "Xsens, in the world's axes": (
        "a.csv", f"PacketCounter,SampleTimeFine,Quat_W,{axes('Quat_{}')},{axes('FreeAcc_{}')}",
        range(151), 200 * np.arange(151), ATTITUDES, LINEAR,
    ),
    "x-io": ("Inertial.csv", "Timestamp (us)," + axes("Accelerometer {} (g)"), 1e6 * TIMES, TOTAL / STANDARD),
    "PX4": (
        "a_sensor_combined_0.csv", "timestamp," + ",".join(f"accelerometer_m_s2[{i}]" for i in range(3)),
        20_000 * np.arange(151), TOTAL * (1, -1, -1),
    ),
    "no gravity, but attitudes": ("a.csv", "t,ax,ay,az,qw,qx,qy,qz", TIMES, held(LINEAR), ATTITUDES),
}  # fmt: skip


@pytest.mark.parametrize("program", FILES)
def test_a_programs_file_gives_the_ride(tmp_path, program):
    name, *table = FILES[program]
    assert_ride(Accelerogram.load(saved(tmp_path / name, *table)))


def export(folder, platform, standardised):
    sign = -1 if platform == "ios" and not standardised else 1
    folder.mkdir()
    metadata = (
        f"version,platform,sensors,standardisation\n3,{platform},Accelerometer|Gravity,{standardised}\n"
    )
    (folder / "Metadata.csv").write_text(metadata.lower())
    for name, vectors in ("Accelerometer", LINEAR), ("Gravity", UP):
        saved(
            folder / f"{name}.csv",
            "time,seconds_elapsed,z,y,x",
            NANOSECONDS,
            TIMES,
            sign * held(vectors)[:, ::-1],
        )
    return folder


@pytest.mark.parametrize("phone", [("android", False), ("ios", False), ("ios", True)])
def test_sensor_loggers_file_folder_and_zip_give_the_ride(tmp_path, phone):
    folder = export(tmp_path / "ride", *phone)
    for path in folder / "Accelerometer.csv", folder, shutil.make_archive(folder, "zip", tmp_path, "ride"):
        assert_ride(recording := Accelerogram.load(path))
        assert recording.notes == ["columns not used: time"]
    (folder / "Gravity.csv").unlink()
    assert Accelerogram.load(folder, up=(0, 1, 0))(2) == pytest.approx(TOTAL[100])


def test_a_phones_file_without_gravity_is_a_doubt_where_its_lie_decides(tmp_path):
    path = export(tmp_path / "ride", "android", False) / "Accelerometer.csv"
    path.with_name("Gravity.csv").unlink()
    outcomes = [run_ride(RideCase(path, friction=mu)) for mu in (0.1, 0.33, 0.8)]
    assert [report.outcome() for report in outcomes] == ["slipped", "unsure", "held"]
    assert "give up=" in outcomes[1].doubt
    assert_ride(Accelerogram.load(path, up=(0, 1, 0)))


@pytest.mark.parametrize(
    "names", ["Time (s),W,X,Y,Z", "Timestamp (s),W Element,X Element,Y Element,Z Element"]
)
def test_x_ios_w_x_y_and_z_are_a_quaternion(tmp_path, names):
    motion = Trajectory.load(saved(tmp_path / "quaternion.csv", names, TIMES, ATTITUDES))
    assert motion(1).is_close(CFrame.angles(np.pi / 2, 0, 0))


def quake(path, component, sizes, count=151):
    numbers = [f"{value:.7E}".replace("0.", ".") if value else "0." for value in PULSE[:count, 0] * 0.3]
    lines = ["PEER NGA STRONG MOTION DATABASE RECORD", f"A quake, 1/1/2000, A station, {component}"]
    lines += ["ACCELERATION TIME SERIES IN UNITS OF G", sizes]
    path.write_text("\n".join(lines + ["  " + "  ".join(numbers[k : k + 5]) for k in range(0, count, 5)]))
    return path


@pytest.mark.parametrize("sizes", ["NPTS=    151, DT=   .0200 SEC,", "  151   0.02000   NPTS, DT"])
@pytest.mark.parametrize(("component", "axis"), [("090", (1, 0, 0)), ("UP", (0, 0, 1)), ("DWN", (0, 0, -1))])
def test_an_at2_record_runs_across_its_rows(tmp_path, sizes, component, axis):
    recording = Accelerogram.load(quake(tmp_path / "a.AT2", component, sizes))
    assert [recording(t) for t in TIMES] == pytest.approx(0.3 * STANDARD * PULSE * axis + UP, abs=1e-6)
    with pytest.raises(ValueError, match="says that it has 151 numbers, but 140 can be read"):
        Accelerogram.load(quake(tmp_path / "a.AT2", component, sizes, 140))


def test_a_lone_acceleration_is_asked_about(tmp_path):
    path = saved(tmp_path / "lift.csv", "Time (s),Acceleration (m/s^2)", TIMES, LINEAR[:, 2])
    with pytest.raises(ValueError, match="does not say which axis"):
        Accelerogram.load(path)
    assert Accelerogram.load(path, columns="time,az")(2) == pytest.approx((0, 0, G - 2))


def test_a_programs_columns_may_be_in_any_order_and_among_others(tmp_path):
    path = saved(tmp_path / "TotalAcceleration.csv", "note,x,y,z,seconds_elapsed", ["a"] * 151, TOTAL, TIMES)
    assert_ride(Accelerogram.load(path))
    turns = Trajectory.load(
        saved(tmp_path / "a.csv", "X,Y,Z,W,t,note", ATTITUDES[:, [1, 2, 3, 0]], TIMES, CLOCK)
    )
    assert turns(1).is_close(CFrame.angles(np.pi / 2, 0, 0))
    flight = Trajectory.load(saved(tmp_path / "a.csv", "t,x,y,z,u,v,w", TIMES, LINEAR / 9, LINEAR))
    assert flight(2).is_close(CFrame(LINEAR[100] / 9))
