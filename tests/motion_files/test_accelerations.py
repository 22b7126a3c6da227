"""One recording of accelerations, as apps and loggers save it, and files that must not be misread."""

import gzip
import json
import re
import zipfile

import numpy as np
import openpyxl
import pytest
from scenes.readings import G

from bulletmovers import Accelerogram, Trajectory
from bulletmovers.cli.main import main
from bulletmovers.testing import RideCase, run_ride

TIMES = np.arange(201) / 50
LINEAR = np.transpose([3 * np.sin(np.pi * TIMES) ** 3, -(np.sin(np.pi * TIMES) ** 5), 0 * TIMES])
TOTAL = LINEAR + (0, 0, G)
NANOSECONDS = [1_700_000_000 * 10**9 + 20_000_000 * i for i in range(201)]
OTHER = np.full((201, 3), 0.25)


def saved(folder, header, *columns, name="log.csv", delimiter=","):
    blocks = [np.reshape(np.array(column, object), (len(column), -1)) for column in columns]
    lines = [header, *(delimiter.join(map(str, row)) for row in np.hstack(blocks))]
    (folder / name).write_text("\n".join(lines) + "\n", "utf-8")
    return folder / name


def axes(pattern, letters="xyz"):
    return ",".join(pattern.format(axis) for axis in letters)


def assert_readings(recording, tolerance=1e-6):
    assert np.array([recording(t) for t in TIMES]) == pytest.approx(TOTAL, abs=tolerance)


def ride(capsys, *arguments):
    status = main(["ride", *map(str, arguments)])
    return status, *capsys.readouterr()


FORMS = {
    "phyphox": (
        '"Time (s)",' + axes('"Acceleration {} (m/s^2)"') + ',"Absolute acceleration (m/s^2)"',
        TIMES,
        TOTAL,
        TIMES,
    ),
    "phyphox without gravity": ('"Time (s)",' + axes('"Linear Acceleration {} (m/s^2)"'), TIMES, LINEAR),
    "short": ("t," + axes("g{}") + "," + axes("a{}"), TIMES, OTHER, TOTAL),
    "camel case": ("Timestamp," + axes("Acc{}", "XYZ"), NANOSECONDS, TOTAL),
    "in g": (
        "Time (s)," + axes("Gyroscope {} (deg/s)", "XYZ") + "," + axes("Accelerometer {} (g)", "XYZ"),
        TIMES,
        OTHER,
        TOTAL / 9.80665,
    ),
    "in mg": ("time_ms," + axes("acc_{}[mg]"), 1000 * TIMES, TOTAL / 0.00980665),
    "by unit alone": ("time," + axes("{} (m/s²)", "XYZ"), TIMES, TOTAL),
    "a row of units": ("time,x,y,z\ns,m/s^2,m/s^2,m/s^2", TIMES, LINEAR),
    "groups": (",Gyroscope,,,Accelerometer,,\ntime,X,Y,Z,X,Y,Z", TIMES, OTHER, TOTAL),
    "euroc": (
        "#timestamp [ns]," + axes("w_RS_S_{} [rad s^-1]") + "," + axes("a_RS_S_{} [m s^-2]"),
        NANOSECONDS,
        OTHER,
        TOTAL,
    ),
    "g-force": ("time," + axes("gF{}"), TIMES, TOTAL / 9.80665),
    "with and without gravity": ("time," + axes("LinAcc{}") + "," + axes("Acc{}"), TIMES, OTHER, TOTAL),
    "an array": ("time_us," + axes("accelerometer_m_s2[{}]", "012"), 1e6 * TIMES, TOTAL),
    "rostopic": (
        "%time,field.header.stamp,field.header.frame_id,"
        + axes("field.orientation.{}", "xyzw")
        + ","
        + axes("field.linear_acceleration.{}"),
        NANOSECONDS,
        NANOSECONDS,
        ["imu"] * 201,
        np.zeros((201, 4)),
        TOTAL,
    ),
    "a compass beside it": ("time,heading," + axes("accel_{}"), TIMES, TIMES, TOTAL),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_table_of_accelerations_needs_no_options(tmp_path, form, capsys):
    path = saved(tmp_path, *FORMS[form])
    assert_readings(Accelerogram.load(path))
    status, out, _ = ride(capsys, path, "--json", "--seconds", 1)
    assert (status, json.loads(out)["friction_needed"]) == (0, pytest.approx(10**0.5 / G, rel=0.01))
    if form not in ("rostopic", "a compass beside it"):
        with pytest.raises(ValueError, match="Accelerogram"):
            Trajectory.load(path)


def test_phyphoxs_workbook(tmp_path):
    book = openpyxl.Workbook()
    for row in [
        ["Time (s)", *axes("Acceleration {} (m/s^2)").split(",")],
        *np.column_stack([TIMES, TOTAL]).tolist(),
    ]:
        book.active.append(row)
    book.create_sheet("Metadata Time").append(["event", "experiment time", "system time"])
    book.save(tmp_path / "run.xlsx")
    assert_readings(Accelerogram.load(tmp_path / "run.xlsx"))
    poses = book.create_sheet("Poses")
    for row in (["t", "x"], [0, 0], [2, 1]):
        poses.append(row)
    book.save(tmp_path / "run.xlsx")
    assert [kind.load(tmp_path / "run.xlsx").duration for kind in (Trajectory, Accelerogram)] == [2, 4]


def sensor_logger(folder, name):
    return saved(folder, "time,seconds_elapsed,z,y,x", NANOSECONDS, TIMES, LINEAR[:, ::-1], name=name)


def test_sensor_loggers_files_are_told_by_their_names(tmp_path, capsys):
    assert_readings(Accelerogram.load(path := sensor_logger(tmp_path, "Accelerometer (2).csv")))
    assert run_ride(RideCase(path, friction=0.1)).outcome() == "slipped"
    for name in ("Gyroscope.csv", "Magnetometer.csv", "Gravity.csv"):
        status, _, err = ride(capsys, sensor_logger(tmp_path, name), "--acceleration-unit", "g")
        assert (status, "neither poses nor accelerations" in err, "--columns" in err) == (2, True, False)
    for kind in (Trajectory, Accelerogram):
        with pytest.raises(ValueError, match="only the file's name tells") as refusal:
            kind.load(path := sensor_logger(tmp_path, "lorry.csv"))
    assert_readings(Accelerogram.load(path, columns=re.search('columns="(.*?)"', str(refusal.value))[1]))


def test_each_axis_may_have_rows_of_its_own(tmp_path):
    times = np.arange(0, 4003, 2)
    cells = np.full((len(times), 3), "", object)
    for row, time in enumerate(times):
        cells[row, row % 3] = np.interp(time / 1000, TIMES, TOTAL[:, row % 3])
    recording = Accelerogram.load(saved(tmp_path, "relative_time,AccX,AccY,AccZ", times, cells))
    assert_readings(recording, 0.005)
    assert "'relative_time' has no unit, and was read as ms" in recording.notes[0]
    with pytest.raises(ValueError, match="the header 'relative_time,A,B,C' names no"):
        Accelerogram.load(saved(tmp_path, "relative_time,A,B,C", times, cells))
    cells[5, 2] = "oops"
    with pytest.raises(ValueError, match="line 7: column 'AccZ' has 'oops'"):
        Accelerogram.load(saved(tmp_path, "relative_time,AccX,AccY,AccZ", times, cells))


@pytest.mark.parametrize(
    ("columns", "words", "options"),
    [
        (("t,ax,ay,az", TIMES, TOTAL / 9.80665), 'give acceleration_unit="g"', {"acceleration_unit": "g"}),
        (("t,ax,ay,az", 1e6 * TIMES, TOTAL), "time_unit=", {"time_unit": "us"}),
        (("ax,ay,az", TOTAL), "rate=", {"rate": 50}),
        (("t,x,y,z", TIMES, TOTAL), "if x, y and z are some", {"acceleration_unit": "m/s^2"}),
        (("t,a,b,c", TIMES, TOTAL), "or ax, ay and az", {"columns": "t,ax,ay,az"}),
    ],
)
def test_what_is_left_open_names_the_option_that_settles_it(tmp_path, columns, words, options):
    with pytest.raises(ValueError, match=words):
        Accelerogram.load(path := saved(tmp_path, *columns))
    assert_readings(Accelerogram.load(path, **options))


def test_the_convention_says_what_is_up_if_gravity_does_not(tmp_path):
    path = saved(tmp_path, "t,ax,ay,az", [0, 0.1], [(1, 2, 0.5)] * 2)
    assert Accelerogram.load(path, convention="y_up")(0) == pytest.approx((1, -0.5, G + 2))


def test_a_file_with_poses_and_accelerations_is_a_trajectory(tmp_path, capsys):
    path = saved(tmp_path, "t,x,ax,ay,az", TIMES, 0 * TIMES, TOTAL)
    assert json.loads(ride(capsys, path, "--json")[1])["friction_needed"] < 1e-9
    assert json.loads(ride(capsys, path, "--json", "--includes-gravity", "yes")[1])["friction_needed"] > 0.3


@pytest.mark.sweep(0)
def test_the_plot_the_page_a_search_and_a_table_work_on_it(tmp_path, capsys):
    path, plot, page = saved(tmp_path, *FORMS["short"]), tmp_path / "a.png", tmp_path / "a.html"
    assert ride(capsys, path, "--friction", 0.1, "--plot", plot, "--html", page)[0] == 1
    assert min(plot.stat().st_size, page.stat().st_size) > 10_000
    least = json.loads(ride(capsys, path, "--find", "friction", "--max-slip", 0.0005, "--json")[1])[
        "least_friction"
    ]
    assert least == pytest.approx(10**0.5 / G, abs=0.015)
    assert re.search("slipped\n.*held", ride(capsys, path, "--friction", 0.1, 0.5, "--jobs", 2)[1])


@pytest.mark.parametrize(
    "header",
    [
        "Time (s)," + axes("Gyroscope {} (rad/s)"),
        "time," + axes("{} (rad/s)"),
        "time," + axes("g{}"),
        "time," + axes("Magnetic field {} (µT)"),
        "time," + axes("angular_acceleration_{}"),
        "time," + axes("vel_{}"),
        "Time,Gyroscope,,\n,X,Y,Z",
    ],
)
def test_another_reading_is_neither_and_gets_no_advice_that_would_misread_it(tmp_path, header):
    for kind in (Trajectory, Accelerogram):
        with pytest.raises(ValueError, match="names rates or other readings.*Accelerogram") as refusal:
            kind.load(saved(tmp_path, header, TIMES, OTHER))
        assert "columns=" not in str(refusal.value)


def test_a_plain_x_y_and_z_that_jitter_about_gravity_are_not_taken_for_positions(tmp_path):
    path = saved(tmp_path, "t,x,y,z", TIMES, TOTAL + np.random.default_rng(0).normal(0, 0.03, TOTAL.shape))
    with pytest.raises(ValueError, match='columns="time,ax,ay,az" for an Accelerogram'):
        Trajectory.load(path)
    assert Trajectory.load(path, length_unit="m").duration == 4


@pytest.mark.parametrize("unit", [1, G, G / 1000])
def test_a_plain_x_y_and_z_of_the_size_of_gravity_in_any_unit_are_asked_about(tmp_path, unit):
    readings = (0.2 * LINEAR + (0, 0, G) + np.random.default_rng(0).normal(0, 0.02, TOTAL.shape)) / unit
    with pytest.raises(ValueError, match="if they are positions, give length_unit"):
        Trajectory.load(saved(tmp_path, "t,x,y,z", TIMES, readings))
    assert Trajectory.load(saved(tmp_path, "t,x,y,z", TIMES, LINEAR / 3 + (0, 0, 1))).duration == 4


POINTS = [{"time": k, "x": k / 2} for k in range(40)]
TABLE = b"time,x\n0,0\n1,1\n"


def zipped(path):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("log.csv", TABLE)


@pytest.mark.parametrize(
    ("content", "suffix"),
    [
        (json.dumps(POINTS).encode(), ".json"),
        (json.dumps(POINTS, indent=1).encode("utf-16"), ".json"),
        ("\n".join(map(json.dumps, POINTS)).encode(), ".jsonl"),
        (json.dumps([[k, k, k] for k in range(40)], indent=1).encode(), ".json"),
        (b'<?xml version="1.0"?>\n<log>\n' + b"<p> 1 2 3 </p>\n" * 40 + b"</log>\n", ".xml"),
        (b"header: \n  seq: 1\nx: 0.5\n---\n" * 20, ".yaml"),
        (gzip.compress(TABLE), ".gz"),
        (np.arange(999.0).tobytes(), ".mat"),
        (np.random.default_rng(0).bytes(9999), ".7z"),
    ],
    ids=range(9),
)
def test_a_file_of_another_format_is_refused_and_named_by_its_suffix(tmp_path, content, suffix):
    for name, words in (f"log{suffix}", f"it is a {suffix} file"), ("log", "no header|no rows|the header"):
        (tmp_path / name).write_bytes(content)
        with pytest.raises(ValueError, match=words):
            Trajectory.load(tmp_path / name)


def test_a_zip_file_that_no_app_exported_is_refused(tmp_path):
    zipped(tmp_path / "log.zip")
    with pytest.raises(ValueError, match="give one file, unpacked"):
        Trajectory.load(tmp_path / "log.zip")


@pytest.mark.parametrize("title", [b'{"run": 3}\n', b"<run 3>\n"])
def test_a_title_may_look_like_another_format(tmp_path, title):
    (tmp_path / "log").write_bytes(title + TABLE)
    assert Trajectory.load(tmp_path / "log").duration == 1


@pytest.mark.parametrize("hour", ["24", "00"])
def test_a_clock_may_pass_midnight(tmp_path, hour):
    clock = ["23:59:59.5", f"{hour}:00:00", f"{hour}:00:00.5"]
    assert Trajectory.load(saved(tmp_path, "time,x", clock, range(3))).times.tolist() == [0, 0.5, 1]
    book = openpyxl.Workbook()
    book.active.append(["time", "x"])
    for k in range(3):
        book.active.append([(86399.5 + k / 2) / 86400 % (1 if hour == "00" else 2), k])
        book.active.cell(k + 2, 1).number_format = "hh:mm:ss.00"
    book.save(tmp_path / "log.xlsx")
    assert Trajectory.load(tmp_path / "log.xlsx").times == pytest.approx([0, 0.5, 1], abs=0.002)
