"""One motion, as bags, workbooks and other programs' exports hold it."""

import math
import re
from datetime import datetime, timedelta

import numpy as np
import openpyxl
import pytest
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_typestore

from bulletmovers import CFrame, Trajectory

START = 1_700_000_000_999_999_877  # ns
STAMPS = [START + 50_000_001 * i for i in range(6)]
ARRIVALS = [stamp + 7_000_000 * (i % 3) for i, stamp in enumerate(STAMPS)]
POSES = [CFrame.angles(0.05 * i, -0.03 * i, 0.2 * i) + (i, 0.5 - i, 0.1 * i) for i in range(6)]
NUMBERS = [[*pose.position.tolist(), *pose.quaternion.tolist()] for pose in POSES]


def assert_motion(trajectory, interval=0.050000001, poses=POSES):
    assert trajectory.times == pytest.approx(interval * np.arange(6), abs=1e-12, rel=0)
    for t, pose in zip(trajectory.times, poses, strict=True):
        assert trajectory(t).is_close(pose, 1e-9)


def saved(folder, lines):
    (path := folder / "export.csv").write_text("\n".join(",".join(map(str, line)) for line in lines))
    return path


KINDS = {
    "Odometry": "nav_msgs/msg/Odometry",
    **{
        name: f"geometry_msgs/msg/{name}"
        for name in ("PoseStamped", "PoseWithCovarianceStamped", "TransformStamped")
    },
}


def message(store, kind, stamp, numbers, child="base"):
    def make(name, *fields):
        return store.types[f"geometry_msgs/msg/{name}"](*fields)

    time = store.types["builtin_interfaces/msg/Time"](*divmod(stamp, 10**9))
    header_type = store.types["std_msgs/msg/Header"]
    header = header_type(*[0] * ("seq" in header_type.__dataclass_fields__), time, "odom")
    turn, vector = make("Quaternion", *numbers[3:]), make("Vector3", *numbers[:3])
    pose = make("Pose", make("Point", *numbers[:3]), turn)
    uncertain = make("PoseWithCovariance", pose, np.zeros(36))
    twist = make("TwistWithCovariance", make("Twist", *[make("Vector3", 9, 9, 9)] * 2), np.zeros(36))
    fields = {
        "Odometry": (child, uncertain, twist),
        "PoseStamped": (pose,),
        "PoseWithCovarianceStamped": (uncertain,),
        "TransformStamped": (child, make("Transform", vector, turn)),
    }
    return store.types[KINDS[kind]](header, *fields[kind])


def write_bag(folder, storage, kinds, *, stamps=STAMPS, arrivals=ARRIVALS, children="aaaaaa"):
    if storage == "ros1":
        path, store = folder / "run.bag", get_typestore(Stores.ROS1_NOETIC)
        writer, serialize = rosbag1.Writer(path), store.serialize_ros1
    else:
        path, store = folder / "run", get_typestore(Stores.ROS2_HUMBLE)
        writer = rosbag2.Writer(path, version=8, storage_plugin=rosbag2.StoragePlugin[storage.upper()])
        serialize = store.serialize_cdr
    with writer:
        chat = writer.add_connection("/chat", "std_msgs/msg/String", typestore=store)
        writer.write(chat, START, serialize(store.types[chat.msgtype]("hello"), chat.msgtype))
        for kind in kinds:
            connection = writer.add_connection(f"/{kind}", KINDS[kind], typestore=store)
            for arrival, *fields in zip(arrivals, stamps, NUMBERS, children, strict=True):
                writer.write(connection, arrival, serialize(message(store, kind, *fields), KINDS[kind]))
    return path


@pytest.mark.sweep(1)
@pytest.mark.parametrize("storage", ["ros1", "sqlite3", "mcap"])
def test_each_type_of_message_in_each_kind_of_bag(tmp_path, storage):
    path = write_bag(tmp_path, storage, KINDS)
    with pytest.raises(ValueError, match="several topics") as refusal:
        Trajectory.load(path)
    topics = re.findall('topic="(.*?)"', str(refusal.value))
    assert len(topics) == 4
    for topic in topics:
        assert_motion(Trajectory.load(path, topic=topic))
    for part in path.iterdir() if path.is_dir() else ():  # its metadata.yaml, or its one file
        assert_motion(Trajectory.load(part, topic="Odometry"))


def test_a_bag_with_one_topic_of_poses_needs_no_options_even_if_messages_overtake(tmp_path):
    late = [*ARRIVALS[:2], ARRIVALS[3] + 1, *ARRIVALS[3:]]
    assert_motion(Trajectory.load(write_bag(tmp_path, "ros1", ["Odometry"], arrivals=late)))


def test_a_bag_with_no_stamps_asks_for_a_rate(tmp_path):
    path = write_bag(tmp_path, "ros1", ["PoseStamped"], stamps=[0] * 6)
    with pytest.raises(ValueError, match="same stamp; give rate="):
        Trajectory.load(path)
    assert_motion(Trajectory.load(path, rate=20), 0.05)


@pytest.mark.parametrize(
    ("kinds", "children", "options", "words"),
    [
        ([], "aaaaaa", {}, r"no topic has messages with poses.*/chat \(1 of std_msgs"),
        (["Odometry"], "aaaaaa", {"topic": "/chat"}, 'no poses on the topic.*topic="/Odometry"'),
        (["Odometry"], "aaaaaa", {"length_unit": "mm"}, "leave out length_unit="),
        (["TransformStamped"], "ababab", {}, 'several frames; give frame="a" or frame="b"'),
    ],
)
def test_a_bag_that_cannot_serve(tmp_path, kinds, children, options, words):
    with pytest.raises(ValueError, match=words):
        Trajectory.load(write_bag(tmp_path, "ros1", kinds, children=children), **options)


@pytest.mark.parametrize("name", ["a.bag", "a.mcap", "a.db3", "a.xlsx"])
@pytest.mark.parametrize("content", [b"", b"time,x\n0,1\n1,2\n" * 9])
def test_a_damaged_file_is_named(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(ValueError, match=rf"{name}: it cannot be \w+ as a (ROS bag|workbook)"):
        Trajectory.load(tmp_path / name)


def fields(prefix, mark, place="position", turn="orientation"):
    parts = [(place, axis) for axis in "xyz"] + [(turn, axis) for axis in "xyzw"]
    return [mark.join([*prefix, *part]) for part in parts]


def seconds(nanoseconds):
    return "{}.{:09}".format(*divmod(nanoseconds, 10**9))


TWIST = ["twist.twist.linear.x", "twist.twist.angular.z"]
EXPORTERS = {
    "rostopic": (
        ["%time", "field.header.stamp", *fields(["field", "pose", "pose"], "."), *TWIST],
        lambda arrival, stamp, pose: [arrival, stamp, *pose, 9, 9],
    ),
    "rostopic on a simulation's clock": (
        ["%time", "field.header.stamp", *fields(["field", "transform"], ".", "translation", "rotation")],
        lambda arrival, stamp, pose: [arrival, stamp - START, *pose],
    ),
    "bagpy": (
        ["Time", "header.stamp.secs", "header.stamp.nsecs", *fields(["pose"], "."), "pose.covariance"],
        lambda arrival, stamp, pose: [seconds(arrival), *divmod(stamp, 10**9), *pose, '"(0.0, 0.0)"'],
    ),
    "plotjuggler": (
        ["__time", "/odom/header/stamp", *fields(["/odom", "pose"], "/"), "/odom/pose/orientation/yaw"],
        lambda arrival, stamp, pose: [seconds(arrival), seconds(stamp), *pose, 9],
    ),
    "paths and parts": (
        ["time", "/odom/header/stamp/nanosec", "/odom/header/stamp/sec", *fields(["/odom", "pose"], "/")],
        lambda arrival, stamp, pose: [arrival, *divmod(stamp, 10**9)[::-1], *pose],
    ),
    "underscores": (
        ["Header_Stamp_Sec", "Header_Stamp_Nsec", *map(str.title, fields(["pose"], "_"))],
        lambda arrival, stamp, pose: [*divmod(stamp, 10**9), *pose],
    ),
    "a column for each parent": (
        re.split(
            " ", "rosbagTimestamp header stamp secs nsecs pose position x y z orientation x y z w linear x"
        ),
        lambda arrival, stamp, pose: [
            arrival,
            "",
            "",
            *divmod(stamp, 10**9),
            "",
            "",
            *pose[:3],
            "",
            *pose[3:],
            "",
            9,
        ],
    ),
    "ros2 topic echo": ([], lambda arrival, stamp, pose: [*divmod(stamp, 10**9), "map", *pose]),
    "ros2 topic echo of odometry": (
        [],
        lambda arrival, stamp, pose: [*divmod(stamp, 10**9), "odom", "", *pose, *[0.0] * 78],
    ),
}


@pytest.mark.parametrize("exporter", EXPORTERS)
def test_an_export_of_ros_messages_goes_by_the_headers_stamp(tmp_path, exporter):
    header, row = EXPORTERS[exporter]
    assert_motion(Trajectory.load(saved(tmp_path, [header, *map(row, ARRIVALS, STAMPS, NUMBERS)])))


def in_axes(rows):
    """The poses as a file has them, whose axes these rows turn into the library's."""
    matrix = np.array(rows)
    return [[*(n[:3] @ matrix).tolist(), *(n[3:6] @ matrix).tolist(), n[6]] for n in NUMBERS]


NED, Y_UP = [[1, 0, 0], [0, -1, 0], [0, 0, -1]], [[1, 0, 0], [0, 0, -1], [0, 1, 0]]
CAMERA = [[0, 0, 1], [-1, 0, 0], [0, -1, 0]]


def test_a_px4_log_needs_no_options(tmp_path):
    header = ["timestamp", "rollspeed", *(f"position[{i}]" for i in range(3)), *(f"q[{i}]" for i in range(4))]
    rows = [[112574307 + 12000 * i, 9, *n[:3], n[6], *n[3:6]] for i, n in enumerate(in_axes(NED))]
    assert_motion(Trajectory.load(saved(tmp_path, [header, *rows])), 0.012)


def motive(folder, bodies):
    kinds = ["Rotation"] * 4 + ["Position"] * 3
    lines = [
        ["Format Version", 1.23, "Rotation Type", "Quaternion", "Length Units", "Millimeters"],
        [],
        ["", "Type", *["Rigid Body"] * 7 * bodies, *["Rigid Body Marker"] * 3],
        ["", "ID", *[1] * (7 * bodies + 3)],
        ["", "", *kinds * bodies, *["Position"] * 3],
        ["Frame", "Time (Seconds)", *"XYZWXYZ" * bodies, *"XYZ"],
    ]
    for i, n in enumerate(in_axes(Y_UP)):
        other = [0, 0, 0, 1, 5, 5, 5] * (bodies - 1)
        lines.append(
            [i, i / 8, *other, *n[3:], *(1000 * value for value in n[:3]), *[7 if i % 2 else ""] * 3]
        )
    return saved(folder, lines)


def test_a_motive_export(tmp_path):
    with pytest.raises(ValueError, match='convention="y_up"'):
        Trajectory.load(motive(tmp_path, 1))
    assert_motion(Trajectory.load(motive(tmp_path, 1), convention="y_up"), 1 / 8)
    with pytest.raises(ValueError, match="both give") as refusal:
        Trajectory.load(path := motive(tmp_path, 2), convention="y_up")
    second = re.findall('columns="(.*?)"', str(refusal.value))[1]
    assert_motion(Trajectory.load(path, convention="y_up", columns=second), 1 / 8)


def test_kitti(tmp_path):
    frames = [CFrame(n[:3], n[3:]) for n in in_axes(CAMERA)]
    path = saved(tmp_path, [frame.to_matrix()[:3].ravel().tolist() for frame in frames])
    for options, words in [
        ({}, '"kitti" .* rate=.*"camera"'),
        ({"columns": "kitti", "rate": 10}, '"camera"'),
    ]:
        with pytest.raises(ValueError, match=words):
            Trajectory.load(path, **options)
    assert_motion(Trajectory.load(path, columns="kitti", rate=10, convention="camera"), 0.1)
    assert_motion(Trajectory.load(path, columns="kitti", rate=10, convention="nwu"), 0.1, frames)
    with pytest.raises(ValueError, match="line 1: the matrix is not a rotation"):
        Trajectory.load(saved(tmp_path, [range(12)] * 2), columns="kitti", rate=10, convention="nwu")


@pytest.mark.parametrize(("convention", "axes"), [("y_up", "xzy"), ("camera", "zxy"), ("ned", "xyz")])
def test_an_angle_is_about_the_files_forward_side_or_upright_axis(tmp_path, convention, axes):
    for name, axis in zip(("roll", "pitch", "yaw"), axes, strict=True):
        turn = [math.sin(0.15) * (axis == each) for each in "xyz"] + [math.cos(0.15)]
        by_angle, by_quaternion = (
            Trajectory.load(saved(tmp_path, lines), convention=convention, rate=1)(0)
            for lines in ([[f"{name}_rad"], [0.3], [0.3]], [["qx", "qy", "qz", "qw"], turn, turn])
        )
        assert by_angle.is_close(by_quaternion)
    assert by_angle.up_vector == pytest.approx((0, 0, 1))


def workbook(folder, sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path := folder / "Log.XLSX")
    return path


@pytest.mark.parametrize("start", [0.0, datetime(2024, 5, 31, 23, 59, 59), timedelta(0)])
def test_a_workbook(tmp_path, start):
    times = [start + (i / 4 if start == 0 else timedelta(seconds=i / 4)) for i in range(6)]
    header = [["Trial 7"], [], ["Time", "Position", None, None, "Rotation"], [None, *"XYZXYZW"]]
    rows = [[time, *numbers] for time, numbers in zip(times, NUMBERS, strict=True)]
    table = [*header, *rows[:2], [], [*rows[2], None, "a bump"], *rows[3:]]
    assert_motion(Trajectory.load(workbook(tmp_path, {"Notes": [["calm"]], "Run": table})), 0.25)


def test_a_workbook_of_several_runs_asks_which(tmp_path):
    path = workbook(tmp_path, {"A": [["t", "x"], [0, 0], [1, 1]], "B": [[], ["t", "x"], [0, 0], [2, "n/a"]]})
    assert [Trajectory.load(path, sheet=sheet).duration for sheet in ("A", "a", 1)] == [1] * 3
    for sheet, words in [
        (None, 'sheet="A" or sheet="B"'),
        ("C", "its sheets are"),
        ("B", "line 4: column 'x'"),
    ]:
        with pytest.raises(ValueError, match=words):
            Trajectory.load(path, sheet=sheet)


@pytest.mark.parametrize("option", ["topic", "sheet"])
def test_an_option_of_another_kind_of_file_is_not_ignored(tmp_path, option):
    with pytest.raises(ValueError, match=f"{option}= is for"):
        Trajectory.load(saved(tmp_path, ["tx", "00", "11"]), **{option: "a"})
