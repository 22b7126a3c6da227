import math
import pickle
import re
from datetime import datetime, timedelta

import numpy as np
import pytest

from bulletmovers import CFrame, Trajectory
from bulletmovers.motion_files import options, table

ROWS = [(0, 0.5, 10.5), (0.25, 1.75, 20.25), (0.5, -2.125, 30.5), (1, 3.5, 45.0)]  # s, m, degrees
CLEAN = "time,x,yaw_deg\n" + "".join(f"{t},{x},{yaw}\n" for t, x, yaw in ROWS)


@pytest.fixture
def load(tmp_path):
    def load(text, encoding="utf-8", **options):
        (tmp_path / "motion.csv").write_bytes(text.encode(encoding))
        return Trajectory.load(tmp_path / "motion.csv", **options)

    return load


def assert_rows(trajectory):
    assert trajectory.times == pytest.approx([row[0] for row in ROWS], abs=1e-12)
    for t, x, yaw in ROWS:
        assert trajectory(t).is_close(CFrame.angles(0, 0, math.radians(yaw)) + (x, 0, 0), 1e-9)


def rows(line):
    return "".join(line(t, x, yaw) + "\n" for t, x, yaw in ROWS)


def turn(yaw):
    return math.sin(math.radians(yaw / 2)), math.cos(math.radians(yaw / 2))


def stamp(t):
    return (datetime(2024, 12, 31, 23, 59, 59, 750000) + timedelta(seconds=t)).isoformat()


SAVED = {
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": "time,x,yaw_deg\n"
    + rows(lambda *row: ",".join(f'"{v}"'.replace(".", ",") for v in row)),
    "tabs": CLEAN.replace(",", "\t"),
    "spaces": "Time [s]   X [m]  Yaw (deg)\n" + rows(lambda t, x, yaw: f"  {t}   {x} {yaw} "),
    "padding": CLEAN.replace(",", " , "),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "upper case": CLEAN.upper(),
    "title": "Run 3, time vs x\n2024-05-31,,\n1,2\n\n" + CLEAN,
    "empty rows": CLEAN.replace("\n", "\n\n,,\n"),
    "trailing delimiters": CLEAN.replace("\n", ",\n"),
    "comments and a repeated header": CLEAN.replace("0.5,-2", "# restarted\ntime,x,yaw_deg\n0.5,-2"),
    "extra columns": "n,yaw (deg/s),t,note,x,Yaw (°)\n"
    + rows(lambda t, x, yaw: f'1,9,{t},"a, b\nc",{x},{yaw}'),
    "a row of units": "time,x,yaw\nms,cm,deg\n" + rows(lambda t, x, yaw: f"{t * 1000},{x * 100},{yaw}"),
    "units twice": "t,x,yaw_deg,yaw_deg/s,x_min\n-,m,deg,deg/s,m\n"
    + rows(lambda *row: "{},{},{},7,7".format(*row)),
    "units in names": "Time (ms),x_mm,yaw_rad\n"
    + rows(lambda t, x, yaw: f"{t * 1000},{x * 1000},{math.radians(yaw)}"),
    "thousands": "t;X [mm];yaw deg\n"
    + rows(lambda t, x, yaw: f"{t};{x * 1000:_.1f};{yaw}".translate({46: ",", 95: "."})),
    "a real minus sign": CLEAN.replace("-", "\u2212"),
    "iso": "timestamp,x,yaw_deg\n" + rows(lambda t, x, yaw: f"{stamp(t)}Z,{x},{yaw}"),
    "iso with zones": "time,x,yaw_deg\n"
    + rows(lambda t, x, yaw: f"{stamp(t - 5400 * (t > 0.3))}{'-01:30' * (t > 0.3)},{x},{yaw}"),
    "tum": "# a title\n# timestamp tx ty tz qx qy qz qw\n"
    + rows(lambda t, x, yaw: "{} {} 0 0 0 0 {} {}".format(1305031098.5 + t, x, *turn(yaw))),
    "euroc": "#timestamp, p_RS_R_x [m], p_RS_R_y [m], p_RS_R_z [m], q_RS_w [], q_RS_x [], q_RS_y [], "
    "q_RS_z [], v_RS_R_x [m s^-1], b_w_RS_S_x [rad s^-1]\n"
    + rows(
        lambda t, x, yaw: "{0},{1},0,0,{3},0,0,{2},7,7".format(
            1403715524907143169 + int(t * 1e9), x, *turn(yaw)
        )
    ),
    "stray cells": CLEAN.replace("20.25", "20.25,<- a bump")
    .replace("10.5", "10.5,,,7")
    .replace("30.5", "30.5,9.9"),
    "stray words between spaces": CLEAN.replace(",", " ").replace("20.25", "20.25 a bump"),
    "spaces and decimal commas": CLEAN.replace(",", " ").replace(".", ","),
    "a row of no units": CLEAN.replace("\n", "\n-,-,-\n", 1),
    "a title like a group": "Trial,Rotation\n\n" + CLEAN,
    "a title of numbers": "2024-05-31,12:00:00,7\n" + CLEAN,
    "a remark in the header": "# t x yaw_deg from the second run\n"
    + CLEAN.partition("\n")[2].replace(",", " "),
    "a label in the header": "# columns: t x yaw_deg\n" + CLEAN.partition("\n")[2].replace(",", " "),
    "a remark under the header": "# "
    + CLEAN.replace(",", " ").replace("\n", "\n# time and x are rough\n", 1),
    "groups over the names": ",Velocity,Position (cm),Angle [deg]\ntime,x,x,yaw\n"
    + rows(lambda t, x, yaw: f"{t},9,{x * 100},{yaw}"),
    "merged groups": "Time,Position,,Orientation,,,\n,X,Y,X,Y,Z,W\n"
    + rows(lambda t, x, yaw: "{},{},0,0,0,{},{}".format(t, x, *turn(yaw))),
    "joints beside the pose": "t,x,yaw_deg,"
    + ",".join(f"q[{i}]" for i in range(6))
    + "\n"
    + rows(lambda *row: "{},{},{},1,2,3,4,5,6".format(*row)),
    "fast": '\n"FAST, on 01-Apr-2007 at 20:37:44."\n\n  Time\tNacYaw\tPtfmSurge\tPtfmYaw\tPtfmTAxt\n'
    "  (sec)\t(deg)\t(m)\t(deg)\t(m/sec^2)\n" + rows(lambda t, x, yaw: f"{30 + t}\t1\t{x:.4E}\t{yaw}\t2"),
    "ros": "%time,field.pose.position.x,"
    + ",".join(f"field.pose.orientation.{axis}" for axis in "xyzw")
    + "\n"
    + rows(lambda t, x, yaw: "{},{},0,0,{},{}".format(1700000000 * 10**9 + int(t * 1e9), x, *turn(yaw))),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_file_as_really_saved(load, form):
    assert_rows(load(SAVED[form]))


@pytest.mark.parametrize(
    "spelling",
    [
        "%d/%m/%Y %H:%M:%S.%f",
        "%m/%d/%Y %I:%M:%S.%f %p",
        "%d.%m.%y %H:%M:%S,%f",
        "%d %b %Y %H:%M:%S.%f UTC",
        "%B %d, %Y %H:%M:%S.%f",
        "%Y/%m/%d/%H:%M:%S.%f",
        "%Y-%m-%d_%H:%M:%S.%fz",
    ],
)
@pytest.mark.parametrize("day", [datetime(2024, 2, 1), datetime(2024, 2, 12), datetime(2024, 12, 31)])
def test_dates_across_midnight(load, spelling, day):
    start = day + timedelta(days=1, seconds=-0.25)
    assert_rows(
        load(
            "time;x;yaw_deg\n"
            + rows(lambda t, x, yaw: f"{start + timedelta(seconds=t):{spelling}};{x};{yaw}")
        )
    )


@pytest.mark.parametrize(
    "spelling",
    [
        "1700000000{:09}",
        "1700000000.{:09}",
        "1.700000000{:09}e+09",
        "2024-05-31T12:00:00.{:09}",
        "9:05:00.{:09}",
    ],
)
def test_nanoseconds_are_kept(load, spelling):
    nanoseconds = [123, 10_000_124, 20_000_131]
    text = "time,x\n" + "".join(f"{spelling.format(n)},0\n" for n in nanoseconds)
    assert load(text).times == pytest.approx([0, 0.010000001, 0.020000008], abs=1e-13, rel=0)


def test_rate_stands_for_missing_or_bad_times(load):
    with pytest.raises(ValueError, match="the header 'x,yaw_deg' names no time.*rate="):
        load("x,yaw_deg\n1,2\n3,4\n")
    for text in ("x,yaw_deg\n1.5,2\n3,4\n", "t,x\nnever,1.5\n-,3\n", "x\n1,5\n3,0\n"):
        assert xs(load(text, rate=4), [0, 0.25]).tolist() == [1.5, 3]


def test_a_row_with_no_pose_is_a_lost_sample(load):
    text = "t,x,y,z\n0,0,0,0\n1,,,\n2,2,0,0\n"
    for trajectory in (load(text), load(text, rate=1)):
        assert trajectory.times.tolist() == [0, 2]
        assert trajectory.notes[0] == "rows with no pose left out: 1, the first on line 3"


@pytest.mark.parametrize(
    ("text", "header"),
    [
        ("Run 3\nZeit,Weg\ns,mm\n0,1\n1,2\n", "Zeit,Weg"),
        ("time against x\nZeit,Weg\n0,1\n1,2\n", "Zeit,Weg"),
        ("# Zeit Weg\n# saved by the logger\n0 1\n1 2\n", "# Zeit Weg"),
        ("time,a,b,c,d,e,f,g\n0,1,2,3,1,0,0,0\n1,1,2,3,1,0,0,0\n", "time,a,b,c,d,e,f,g"),
        ("0,1,2,3,4,5,6\n1,1,2,3,4,5,6\n", None),
    ],
)
def test_a_refusal_quotes_the_real_header_and_offers_no_preset_that_would_misread(load, text, header):
    with pytest.raises(
        ValueError, match="no header" if header is None else f"the header '{header}'"
    ) as refusal:
        load(text)
    assert 'columns="' not in str(refusal.value)


def test_a_preset_that_is_offered_but_does_not_fit_is_refused(load):
    for given, words in (
        ({}, 'in order by columns=, or give columns="tum" if'),
        ({"columns": "tum"}, "has length"),
    ):
        with pytest.raises(ValueError, match=words):
            load("0,1,2,3,4,5,6,7\n1,1,2,3,4,5,6,7\n", **given)


def test_both_choices_between_two_columns_keep_the_units(load):
    text = "Time [ms],X [cm],pos_x_mm,yaw (°)\n" + rows(
        lambda t, x, yaw: f"{t * 1000},{x * 100},{x * 1000},{yaw}"
    )
    with pytest.raises(ValueError, match="both give x") as refusal:
        load(text)
    first, second = re.findall('columns="(.*?)"', str(refusal.value))
    assert_rows(load(text, columns=first))
    assert_rows(load(text, columns=second))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"])
def test_encodings(load, encoding):
    assert_rows(load(CLEAN.replace("_deg", " (°)"), encoding))


@pytest.mark.parametrize(
    ("text", "words", "options"),
    [
        (CLEAN.replace("_deg", ""), "'yaw' has no unit; give angle_unit", {"angle_unit": "deg"}),
        (CLEAN.partition("\n")[2], "no header.*columns=", {"columns": "time,x,yaw_deg"}),
        (CLEAN.replace("time", "Zeit"), "Zeit.*columns=", {"columns": ["time", "x", "yaw_deg"]}),
        (SAVED["tum"].split("\n", 2)[2], 'columns="tum"', {"columns": "tum"}),
        (
            SAVED["tum"].replace("qx qy qz qw", "q1 q2 q3 q4"),
            "quaternion_order",
            {"quaternion_order": "xyzw"},
        ),
        (
            "t,x,y_mm,yaw_deg\n" + rows(lambda t, x, yaw: f"{t},{x * 100},0,{yaw}"),
            "length_unit",
            {"length_unit": "cm"},
        ),
        ("t,x,yaw_deg\n" + rows(lambda t, x, yaw: f"{t * 1e6},{x},{yaw}"), "time_unit", {"time_unit": "us"}),
        (
            "t,x,pos_x,yaw_deg\n" + rows(lambda t, x, yaw: f"{t},0,{x},{yaw}"),
            "both give x",
            {"columns": "t,-,x,yaw_deg"},
        ),
        (CLEAN.replace("yaw", "heading"), "heading_deg.*convention=", {"convention": "nwu"}),
    ],
)
def test_what_is_ambiguous_names_the_argument_that_settles_it(load, text, words, options):
    with pytest.raises(ValueError, match=words):
        load(text)
    assert_rows(load(text, **options))


@pytest.mark.parametrize("mark", ".,")
def test_a_thousand_or_one(load, mark):
    text = f"t;x\n0;1{mark}250\n1;2{mark}500\n"
    with pytest.raises(ValueError, match="decimal="):
        load(text)
    assert [load(text, decimal=given)(0).position[0] for given in ".,"] == (
        [1.25, 1250] if mark == "." else [1250, 1.25]
    )


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("1.75", "n/a", "line 3: column 'x' has 'n/a'"),
        ("1.75", "nan", "line 3: column 'x' has 'nan'"),
        ("1.75", "1e999", "line 3: column 'x'"),
        ("1.75", "", "line 3: column 'x' is empty"),
        ("0,0.5,10.5", "zero,0.5,10.5", "line 2: column 'time'"),
        ("0.25,", "#DIV/0!,", "line 3: column 'time' has '#DIV/0!'"),
        (",x,", ",x_mm [cm],", "unknown length unit 'cm or mm'"),
        (CLEAN, "t,x\n45366.416667,0\n45366.416678,1\n", "time_unit=.*days"),
        ("0,0.5,10.5", "0,?,?", "line 2"),
        ("0,0.5,10.5", "?,?,?", "line 2"),
        ("1,3.5,45.0", "1,3.5", "line 5: column 'yaw_deg' is empty"),
        ("1.75", "1,75", "line 3 has 4 cells"),
        ("0.25,", "0.75,", "line 4 goes back in time"),
        (",x,", ",x [furlong],", "unknown length unit 'furlong'"),
        ("yaw_deg", "qw", "lacks qx, qy, qz"),
        (CLEAN.partition("\n")[2], "", "header but no rows"),
        (CLEAN, "", "no rows"),
        (CLEAN, "PK\3\4\0\0\0", "no rows of numbers"),
        (CLEAN, "t,x\n0,1\n0,2\n", "two or more different times"),
        (CLEAN, "t qx qy qz qw\n0 0 0 0 1\n1 0 0 0 0\n", "line 3: the quaternion has length 0"),
        (CLEAN, "time,x\n01/02/2024 10:00:00,1\n05/02/2024 10:00:01,2\n", "day or the month first"),
        (CLEAN, "time,x\n10:00:00,1\n10:00:61,2\n10:02:00,3", "line 3: column 'time'"),
        (CLEAN, 't,x,note\n0,1,"a\nb"\n1,oops,c\n', "line 4: column 'x' has 'oops'"),
        (CLEAN, 't,x,note\n0,1,a\n1,2,"b\n2,3,c\n', "line 3 opens a quote"),
        (CLEAN, "t x y\n0 1 2\n1 2\n2 3 4\n3 4 5\n", "line 3 has 2 cells"),
        (CLEAN, "t,x\n0,1 m\n1,2 m\n", "line 2: column 'x' has '1 m'"),
    ],
)
def test_a_bad_file_is_reported_with_its_line(load, old, new, words):
    with pytest.raises(ValueError, match=f"motion.csv: .*{words}"):
        load(CLEAN.replace(old, new))


def test_an_argument_may_not_contradict_the_header(load):
    with pytest.raises(ValueError, match="contradicts"):
        load(CLEAN, angle_unit="rad")


@pytest.mark.parametrize(
    ("convention", "heave", "sign"), [("ned", -1, -1), ("ned_heave_up", 1, -1), ("nwu", 1, 1)]
)
def test_marine_columns(load, convention, heave, sign):
    text = "time,surge,sway,heave,roll,pitch,heading\n0,2,3,1,10,20,90\n1,2,3,1,10,20,90\n"
    expected = CFrame.from_orientation(*np.radians([10, 20 * sign, 90 * sign])) + (-3, 2 * sign, heave)
    assert load(text, convention=convention, angle_unit="deg")(0.5).is_close(expected)


def test_gaps_repeats_and_unused_columns_are_reported(load):
    trajectory = load("t,x,colour\n0,0,a\n1,1,a\n1,7,a\n2,2,a\n3,3,a\n20,4,a\n")
    assert (trajectory.gaps, trajectory.repeats, trajectory(1).position[0]) == ([(3, 20)], [1], 4)
    assert [note.split(":")[0] for note in trajectory.notes] == [
        "gaps",
        "repeated times",
        "columns not used",
    ]


def test_a_file_past_the_limit_is_refused_before_it_is_parsed(tmp_path):
    path = tmp_path / "long.csv"
    path.write_bytes(b"t,x\n" + b"\n" * options.MAX_LINES)
    with pytest.raises(ValueError, match="10,000,000 lines"):
        Trajectory.load(path)


def test_a_file_longer_than_a_batch(load, monkeypatch):
    monkeypatch.setattr(table, "_BATCH", 10_000)
    text = "t,x\n" + "".join(f"{100 + i / 100},{i}\n" for i in range(25_000))
    assert load(text)(249.5).position[0] == pytest.approx(24_950)
    with pytest.raises(ValueError, match="line 24002"):
        load(text.replace(",24000\n", ",x\n"))


def xs(trajectory, times):
    return np.array([trajectory(t).position[0] for t in times])


def test_a_one_hertz_log_has_the_true_acceleration_and_no_jolts():
    trajectory = Trajectory(range(100, 140), [(math.sin(0.7 * t), 0, 0) for t in range(40)])
    times = np.arange(3, 36, 0.01)
    assert np.diff(xs(trajectory, times), 2) / 0.01**2 == pytest.approx(
        -0.49 * np.sin(0.7 * times[1:-1]), abs=0.025
    )


def test_turns_take_the_short_way(load):
    trajectory = load("t,yaw_deg\n0,357\n1,359\n2,1\n3,3\n")
    assert trajectory(1.5).is_close(CFrame())
    flipped = Trajectory(
        range(4), [CFrame((0, 0, 0), trajectory(t).quaternion * (-1) ** t) for t in range(4)]
    )
    assert flipped(1.5).is_close(CFrame())


@pytest.mark.parametrize("after", [1.02, 0.5, 9])
def test_a_gap_does_not_overshoot(after):
    times = [*np.linspace(0, 1, 101), *np.linspace(13, 14, 101)]
    trajectory = Trajectory(times, [(t if t < 2 else after + 13 - t, 0, 0) for t in times])
    inside = xs(trajectory, np.linspace(1, 13, 500))
    assert (inside.min(), inside.max()) == pytest.approx(sorted([1, after]))
    for edge in (1, 13):
        assert np.ptp(np.diff(xs(trajectory, [edge - 1e-6, edge, edge + 1e-6]))) / 1e-6 < 0.01


def test_a_cutoff_tames_noise_and_adds_no_delay():
    times = np.linspace(0, 10, 2001)
    poses = [(x, 0, 0) for x in np.sin(times) + np.random.default_rng(0).normal(0, 0.0005, times.shape)]
    raw, smooth = (xs(Trajectory(times, poses, cutoff=cutoff), times) for cutoff in (None, 2))
    assert np.abs(np.diff(raw, 2)).max() * 200**2 > 50
    assert np.abs(np.diff(smooth, 2)).max() * 200**2 < 1.1
    assert smooth == pytest.approx(np.sin(times), abs=0.002)
    with pytest.raises(ValueError, match="half the sample rate"):
        Trajectory(times, poses, cutoff=150)


def test_relative_to_and_pickling(load):
    trajectory, start = load(CLEAN), CFrame.angles(0.1, 0.2, 0.3) + (5, 6, 7)
    moved = pickle.loads(pickle.dumps(trajectory.relative_to(CFrame()).relative_to(start)))
    assert moved(0.7).is_close(start * trajectory(0).inverse() * trajectory(0.7))
    assert trajectory.relative_to((0, 0, 1))(0).is_close(trajectory(0).rotation + (0, 0, 1))
    assert (trajectory(-1), trajectory(9), moved.duration) == (trajectory(0), trajectory(1), 1)
    assert_rows(trajectory)


@pytest.mark.parametrize(
    "stamps",
    [np.arange(40) // 4 * 0.4, np.where(np.arange(40) == 8, 7, np.arange(40)) / 10,
     np.where(np.arange(40) == 8, 9, np.arange(40)) / 10],
    ids=["packets", "early", "late"],
)  # fmt: skip
def test_poses_that_share_a_stamp_get_their_own_times(stamps):
    trajectory = Trajectory(stamps, [(k, 0, 0) for k in range(40)])
    assert trajectory.times == pytest.approx(np.arange(40) / 10)
    assert trajectory.acceleration(0.85) == pytest.approx((0, 0, 0), abs=1e-6)


def test_a_row_that_was_written_twice_is_one_sample():
    trajectory = Trajectory([0, 1, 1, 2], [(0, 0, 0), (1, 0, 0), (1, 0, 0), (2, 0, 0)])
    assert (trajectory.times.tolist(), trajectory.repeats) == ([0, 1, 2], [1])


def test_start_and_end_cut_a_file(load):
    text = "t,x\n" + "".join(f"{100 + k / 10},{k * k}\n" for k in range(11))
    part = load(text, start=0.3, end=0.7)
    assert (part.duration, part(0).position[0], part(1).position[0]) == pytest.approx((0.4, 9, 49))
    with pytest.raises(ValueError, match="it lasts 1 s, and has fewer than two samples from start= to end="):
        load(text, start=2)


@pytest.mark.parametrize(("step", "rows"), [(20, 101), (5, 50), (1, 2000)])
def test_times_that_may_be_milliseconds_are_asked_about(load, step, rows):
    text = "time,x\n" + "".join(f"{step * k},{k / 100}\n" for k in range(rows))
    with pytest.raises(ValueError, match="may not be seconds; give time_unit="):
        load(text)
    assert load(text, time_unit="ms").duration == pytest.approx(step * (rows - 1) / 1000)


@pytest.mark.parametrize(("row", "stamp"), [(0, 0), (100, 3e9), (50, 0), (50, 3e9)])
def test_a_wild_stamp_is_refused_by_its_line(load, row, stamp):
    rows = "".join(f"{stamp if k == row else 1.7e9 + k / 50:.2f},{k}\n" for k in range(101))
    with pytest.raises(ValueError, match=f"line {row + 2}: its time is"):
        load("time,x\n" + rows)
