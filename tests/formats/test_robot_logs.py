"""/tf and Imu in bags, frames that must not be joined, and ULog files."""

import math
import re
import struct

import numpy as np
import pytest
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from scenes.readings import G

from bulletmovers import Accelerogram, CFrame, Trajectory
from bulletmovers.cli.main import main

TF, IMU, ODOMETRY = "tf2_msgs/msg/TFMessage", "sensor_msgs/msg/Imu", "geometry_msgs/msg/TransformStamped"
MOUNT = CFrame.angles(0, 0.2, 0) + (0.3, 0, 0.5)
TREE = {  # each transform's rate in Hz, or None for a static one
    ("map", "odom"): (10, lambda t: CFrame.angles(0, 0, 1 + 0.01 * t) + (5, 0.1 * t, 0)),
    ("odom", "base"): (50, lambda t: CFrame.angles(0, 0, 2 * t) + (math.sin(t), t, 0)),
    ("base", "mast"): (None, lambda t: MOUNT),
    ("mast", "tray"): (30, lambda t: CFrame.angles(0.3 * math.sin(t), 0, 0) + (0, 0, 0.1 * t)),
    ("map", "dock"): (None, lambda t: CFrame.angles(0, 0, -2) + (1, 2, 0)),
}


class Bag:
    def __init__(self, folder, storage="ros1"):
        self.storage, self.messages = storage, []
        self.path = folder / ("run.bag" if storage == "ros1" else "run")
        self.store = get_typestore(Stores.ROS1_NOETIC if storage == "ros1" else Stores.ROS2_HUMBLE)
        if TF not in self.store.types:
            self.store.register(get_types_from_msg("geometry_msgs/TransformStamped[] transforms", TF))

    def make(self, name, *fields):
        return self.store.types[name if "/" in name else f"geometry_msgs/msg/{name}"](*fields)

    def header(self, t, frame):
        stamp = self.make("builtin_interfaces/msg/Time", *divmod(round((1700 + t) * 1e9), 10**9))
        return self.make("std_msgs/msg/Header", *[0] * (self.storage == "ros1"), stamp, frame)

    def transform(self, t, parent, child, pose):
        parts = self.make("Vector3", *pose.position), self.make("Quaternion", *pose.quaternion)
        return self.make("TransformStamped", self.header(t, parent), child, self.make("Transform", *parts))

    def tf(self, tree):
        for (parent, child), (rate, pose) in tree.items():
            for t in np.arange(4 * rate + 1) / rate if rate else [-300]:
                message = self.make(TF, [self.transform(t, parent, child, pose(t))])
                self.messages.append((t, "/tf" if rate else "/tf_static", TF, message))
        return self

    def imu(self, topic="/imu"):
        for t in np.arange(201) / 50:
            force, unknown = self.make("Vector3", 0, 0, -G - math.sin(math.pi * t)), np.zeros(9)
            rest = self.make("Quaternion", 0, 0, 0, 1), unknown, self.make("Vector3", 9, 9, 9), unknown
            self.messages.append(
                (t, topic, IMU, self.make(IMU, self.header(t, "imu"), *rest, force, unknown))
            )
        return self

    def poses(self, edges):
        for k, edge in enumerate(edges):
            self.messages.append(
                (k / 10, "/pose", ODOMETRY, self.transform(k / 10, *edge, CFrame((k, 0, 0))))
            )
        return self

    def write(self):
        if self.storage == "ros1":
            writer, serialize = rosbag1.Writer(self.path), self.store.serialize_ros1
        else:
            writer = rosbag2.Writer(
                self.path, version=8, storage_plugin=rosbag2.StoragePlugin[self.storage.upper()]
            )
            serialize = self.store.serialize_cdr
        with writer:
            topics = {topic: kind for _, topic, kind, _ in self.messages}
            connections = {
                topic: writer.add_connection(topic, kind, typestore=self.store)
                for topic, kind in topics.items()
            }
            for t, topic, kind, message in sorted(self.messages, key=lambda each: each[0]):
                writer.write(connections[topic], round((1700 + t) * 1e9), serialize(message, kind))
        return self.path


def in_map(frame, t):
    parent = next((edge for edge in TREE if edge[1] == frame), None)
    return in_map(parent[0], t) * TREE[parent][1](t) if parent else CFrame()


@pytest.mark.parametrize("storage", ["ros1", "sqlite3", "mcap"])
def test_any_frame_in_any_other_through_a_chain(tmp_path, storage):
    path = Bag(tmp_path, storage).tf(TREE).write()
    for frame, reference in [
        ("mast", None),
        ("/tray", None),
        ("tray", "map"),
        ("tray", "dock"),
        ("dock", "mast"),
    ]:
        motion = Trajectory.load(path, frame=frame, reference=reference)
        assert len(motion.times) == 201
        for t in (0, 1.234, math.pi / 2, 4):
            assert motion(t).is_close(
                in_map(reference or "odom", t).inverse() * in_map(frame.lstrip("/"), t), 1e-5
            )
    assert Trajectory.load(path, frame="odom").notes == ["it is the motion of odom in map"]


def test_the_only_frame_that_moves_needs_no_naming(tmp_path, capsys):
    path = Bag(tmp_path).tf({edge: TREE[edge] for edge in [("odom", "base"), ("base", "mast")]}).write()
    assert Trajectory.load(path)(1).is_close(TREE["odom", "base"][1](1))
    assert main(["ride", str(path), "--frame", "base", "--reference", "odom"]) == 0
    assert main(["ride", str(path), "--frame", "cup"]) == 2
    assert "no frame 'cup'; frames that move: base (in odom); " in capsys.readouterr().err


@pytest.mark.parametrize(
    ("more", "options", "words"),
    [
        (
            {},
            {},
            r"give frame=.*move: odom \(in map\), base \(in odom\), tray \(in mast\).*: dock, map, mast",
        ),
        ({}, {"frame": "mast", "reference": "base"}, "mast does not move in base"),
        ({("a", "b"): TREE["odom", "base"]}, {"frame": "b", "reference": "map"}, "no chain"),
        ({("map", "base"): TREE["odom", "base"]}, {"frame": "tray"}, "base has poses in several frames"),
        ({("tray", "map"): TREE["base", "mast"]}, {"frame": "tray"}, "in a circle"),
    ],
)
def test_a_tree_that_cannot_serve(tmp_path, more, options, words):
    with pytest.raises(ValueError, match=words):
        Trajectory.load(Bag(tmp_path).tf(TREE | more).write(), **options)


@pytest.mark.parametrize("storage", ["ros1", "mcap"])
def test_an_imu(tmp_path, storage, capsys):
    path = Bag(tmp_path, storage).tf({("base", "imu"): TREE["base", "mast"]}).imu().write()
    assert Accelerogram.load(path)(0.5) == pytest.approx((0, 0, G + 1))
    assert (main(["ride", str(path)]), "accelerogram" in capsys.readouterr().out) == (0, True)
    with pytest.raises(ValueError, match="/imu has accelerations; read it with Accelerogram.load"):
        Trajectory.load(path)


def test_poses_come_before_an_imu_unless_its_topic_is_given(tmp_path, capsys):
    path = Bag(tmp_path).poses([("odom", "base")] * 9).imu().imu("/other").write()
    assert (main(["ride", str(path)]), "accelerogram" in capsys.readouterr().out) == (0, False)
    assert (main(["ride", str(path), "--topic", "imu"]), "accelerogram" in capsys.readouterr().out) == (
        0,
        True,
    )
    with pytest.raises(ValueError, match='give topic="/imu" or topic="/other"'):
        Accelerogram.load(path)


@pytest.mark.parametrize("as_table", [False, True])
@pytest.mark.parametrize(
    ("other", "option"), [(("map", "base"), {"reference": "odom"}), (("odom", "arm"), {"frame": "base"})]
)
def test_poses_of_or_in_different_frames_are_never_joined(tmp_path, as_table, other, option):
    edges = [("odom", "base"), other] * 3
    path = Bag(tmp_path).poses(edges).write()
    if as_table:
        rows = "".join(f"{k / 10},{parent},{child},{k}\n" for k, (parent, child) in enumerate(edges))
        (path := tmp_path / "pose.csv").write_text("time,header.frame_id,child_frame_id,position.x\n" + rows)
    with pytest.raises(ValueError, match='several frames.*give.* {}="{}"'.format(*option, *option.values())):
        Trajectory.load(path)
    motion = Trajectory.load(path, **option)
    assert [motion(t).position[0] for t in motion.times] == pytest.approx([0, 2, 4])


def test_a_frame_whose_name_says_ned_is_noted(tmp_path):
    path = Bag(tmp_path).poses([("odom_ned", "base")] * 3).write()
    assert re.search('odom_ned.*convention="ned"', Trajectory.load(path).notes[0])
    assert Trajectory.load(path, convention="ned").notes == []


@pytest.mark.parametrize("storage", ["sqlite3", "mcap"])
def test_a_bag_whose_recorder_died_before_the_metadata(tmp_path, storage):
    path = Bag(tmp_path, storage).poses([("odom", "base")] * 3).write()
    (path / "metadata.yaml").unlink()
    assert Trajectory.load(path).duration == pytest.approx(0.2)


def write_ulog(path, topics):
    """Write topics of floats.

    Each is a name, its fields as (name, count), its rate, and a function of time.
    """

    def message(kind, body):
        return struct.pack("<HB", len(body), ord(kind)) + body

    data = b"ULog\x01\x12\x35\x01" + struct.pack("<Q", 0)
    for name, fields, _, _ in topics:
        listed = "".join(f"float{f'[{count}]' * (count > 1)} {field};" for field, count in fields)
        data += message("F", f"{name}:uint64_t timestamp;{listed}".encode())
    for number, (name, _, rate, values) in enumerate(topics):
        data += message("A", struct.pack("<BH", 0, number) + name.encode())
        for t in np.arange(2 * rate + 1) / rate:
            data += message(
                "D", struct.pack(f"<HQ{len(values(t))}f", number, round((20 + t) * 1e6), *values(t))
            )
    path.write_bytes(data)
    return path


XYZ = [("x", 1), ("y", 1), ("z", 1)]
ATTITUDE = ("vehicle_attitude", [("q", 4)], 70, lambda t: (math.cos(t / 2), 0, 0, math.sin(t / 2)))
SENSORS = ("sensor_combined", [("accelerometer_m_s2", 3)], 50, lambda t: (0, t - 1, -G))


def test_a_ulog_needs_no_options(tmp_path):
    position = ("vehicle_local_position", XYZ, 20, lambda t: (t, 2 * t, -t * t))
    motion = Trajectory.load(path := write_ulog(tmp_path / "a.ulg", [position, ATTITUDE, SENSORS]))
    assert motion(1.23).is_close(CFrame.angles(0, 0, -1.23) + (1.23, -2.46, 1.23**2), 1e-5)
    assert (motion.notes, main(["ride", str(path)])) == ([], 0)
    assert Accelerogram.load(path)(2) == pytest.approx((0, -1, G))


def test_a_ulog_says_what_its_estimator_doubts(tmp_path):
    fields = [*XYZ, ("xy_valid", 1), ("z_reset_counter", 1)]
    position = ("vehicle_local_position", fields, 20, lambda t: (0, 0, 0, t > 0.5, t > 1.49))
    (note,) = Trajectory.load(write_ulog(tmp_path / "a.ulg", [position])).notes
    assert re.search("no vehicle_attitude.*no valid horizontal position for 27%.*reset at t = 1.50 s", note)
    (tmp_path / "b.ulg").write_text("time,x\n0,0\n1,1\n2,2\n3,3\n")
    with pytest.raises(ValueError, match="cannot be read as a ULog file"):
        Trajectory.load(tmp_path / "b.ulg")
