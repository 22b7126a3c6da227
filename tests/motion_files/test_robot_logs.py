"""/tf and Imu in bags, frames that must not be joined, and ULog files."""

import json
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


def ride(capsys, path, *options):
    main(["ride", str(path), "--json", *options])
    return json.loads(capsys.readouterr().out)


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

    def imu(self, topic="/imu", force=lambda t: (0, 0, -G - math.sin(math.pi * t)), attitude=(0, 0, 0, 1)):
        for t in np.arange(201) / 50:
            unknown, spin = np.zeros(9), self.make("Vector3", 9, 9, 9)
            fields = (
                self.make("Quaternion", *attitude),
                unknown,
                spin,
                unknown,
                self.make("Vector3", *force(t)),
            )
            self.messages.append((t, topic, IMU, self.make(IMU, self.header(t, "imu"), *fields, unknown)))
        return self

    def poses(self, edges, topic="/pose"):
        for k, edge in enumerate(edges):
            self.messages.append((k / 10, topic, ODOMETRY, self.transform(k / 10, *edge, CFrame((k, 0, 0)))))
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


@pytest.mark.sweep(1)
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
    assert ride(capsys, path)["peak_acceleration"] == pytest.approx(1, abs=0.01)
    with pytest.raises(ValueError, match="/imu has accelerations; read it with Accelerogram.load"):
        Trajectory.load(path)


def test_poses_come_before_an_imu_unless_its_topic_is_given(tmp_path, capsys):
    path = Bag(tmp_path).poses([("odom", "base")] * 9).imu().imu("/other").write()
    assert [ride(capsys, path, *more)["seconds"] for more in ([], ["--topic", "imu"])] == pytest.approx(
        [0.8, 4]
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


def test_only_the_parent_frame_says_which_way_is_up(tmp_path):
    def height(edge, **options):
        (folder := tmp_path / f"{edge}{len(options)}").mkdir()
        path = Bag(folder).tf({edge: (20, lambda t: CFrame((0, 0, t)))}).write()
        return Trajectory.load(path, **options)(1).position[2]

    edges = ("odom_ned", "base"), ("odom", "base_frd"), ("odom", "camera_optical")
    assert [height(edge) for edge in edges] == pytest.approx([-1, 1, 1])
    assert height(edges[0], convention="nwu") == pytest.approx(1)
    with pytest.raises(ValueError, match='camera\'s frame, cam_optical.*convention="camera"'):
        height(("cam_optical", "tag"))


DRIVE = {("odom", "base"): (50, lambda t: CFrame((math.sin(2 * t), 0, 0)))}
LIDAR = {("base", "lidar"): (20, lambda t: CFrame.angles(0, 0, t))}


@pytest.mark.parametrize(
    ("fill", "peak"),
    [
        (lambda bag: bag.tf(DRIVE).poses([("map", "goal")] * 2, "/goal_pose"), 4),
        (lambda bag: bag.tf(DRIVE | LIDAR | {("map", "odom"): TREE["map", "odom"]}).imu(), 4),
        (lambda bag: bag.tf(LIDAR).imu(), 1),
    ],
    ids=["goals", "joints and a map", "a lidar and an imu"],
)
def test_a_bag_is_read_as_its_vehicles_own_motion(tmp_path, capsys, fill, peak):
    assert ride(capsys, fill(Bag(tmp_path)).write())["peak_acceleration"] == pytest.approx(peak, rel=0.02)


@pytest.mark.parametrize(
    ("fill", "words"),
    [
        (
            lambda bag: bag.tf(DRIVE).poses([("map", "tag")] * 30),
            "both /pose and /tf hold poses; give --topic",
        ),
        (lambda bag: bag.poses([("map", "base")] * 3).imu(), "under 2 poses a second; give --topic"),
        (lambda bag: bag.poses([("map", "base")] * 3, "/goal"), "commands, by their names; give --topic"),
        (lambda bag: bag.tf(LIDAR), "give --frame for the frame that carries the load"),
    ],
    ids=range(4),
)
def test_a_bag_that_leaves_its_stream_open_is_asked_about(tmp_path, capsys, fill, words):
    assert main(["ride", str(fill(Bag(tmp_path)).write())]) == 2
    assert words in capsys.readouterr().err


@pytest.mark.parametrize("has_gravity", [True, False])
def test_an_imus_mounting_gives_up_and_its_attitude_only_gravity(tmp_path, has_gravity):
    sensor = CFrame.angles(0, 0.35, 0) * MOUNT  # on a vehicle that stands on a slope
    force = sensor.vector_to_object_space((0, 0, G * has_gravity))
    bag = Bag(tmp_path).tf({("base", "imu"): TREE["base", "mast"]})
    recording = Accelerogram.load(bag.imu(force=lambda t: force, attitude=sensor.quaternion).write())
    assert (recording(1), recording.notes) == (
        pytest.approx((-G * math.sin(0.35), 0, G * math.cos(0.35))),
        [],
    )


@pytest.mark.parametrize("unknown", [0, math.nan, math.inf])
@pytest.mark.parametrize("has_gravity", [True, False])
def test_an_imu_that_does_not_know_its_attitude(tmp_path, unknown, has_gravity):
    bag = Bag(tmp_path).imu(
        force=lambda t: (0, 0, G * has_gravity + math.sin(math.pi * t)), attitude=[unknown] * 4
    )
    assert Accelerogram.load(bag.write())(0.5) == pytest.approx((0, 0, G + 1))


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


def test_resets_whose_size_was_logged_are_no_motion(tmp_path):
    def position(t):
        jumps = int(t > 0.5) + int(t > 1.2)
        return t + 0.5 * jumps, 0, 2 * (t > 1), 0.5, 0, (255 + jumps) % 256, 2, t > 1

    def attitude(t):
        turn = math.cos(0.25), 0, 0, math.sin(0.25)
        return *(turn if t > 1 else (1, 0, 0, 0)), *turn, t > 1

    sizes = [("delta_xy", 2), ("xy_reset_counter", 1), ("delta_z", 1), ("z_reset_counter", 1)]
    topics = [
        ("vehicle_local_position", [*XYZ, *sizes], 20, position),
        ("vehicle_attitude", [("q", 4), ("delta_q_reset", 4), ("quat_reset_counter", 1)], 70, attitude),
    ]
    for name, fields, rate, values in topics:  # as ulog2csv writes them
        names = [field + f"[{i}]" * (count > 1) for field, count in fields for i in range(count)]
        rows = [(round((20 + k / rate) * 1e6), *values(k / rate)) for k in range(2 * rate + 1)]
        header = ",".join(["timestamp", *names])
        np.savetxt(tmp_path / f"a_{name}_0.csv", rows, "%.9g", ",", header=header, comments="")
    for path in write_ulog(tmp_path / "a.ulg", topics), tmp_path / "a_vehicle_local_position_0.csv":
        motion = Trajectory.load(path)
        assert all(motion(t).is_close(CFrame.angles(0, 0, -0.5) + (t, 0, 0), 1e-5) for t in (0, 1.02, 2))
        assert motion.notes == []


def test_a_ulog_says_what_its_estimator_doubts(tmp_path, capsys):
    fields = [*XYZ, ("xy_valid", 1), ("z_reset_counter", 1)]
    position = ("vehicle_local_position", fields, 20, lambda t: (0, 0, 0, t > 0.5, t > 1.49))
    notes = " ".join(Trajectory.load(path := write_ulog(tmp_path / "a.ulg", [position])).notes)
    assert re.search("no vehicle_attitude.*reset from t = 1.45 s.*no valid horizontal position from", notes)
    assert [ride(capsys, path, *more)["outcome"] for more in ([], ["--start", "0.6"])] == ["unsure", "held"]
    assert ride(capsys, write_ulog(path, [position, SENSORS]))["peak_acceleration"] == pytest.approx(
        1, abs=0.01
    )
    (tmp_path / "b.ulg").write_text("time,x\n0,0\n1,1\n2,2\n3,3\n")
    with pytest.raises(ValueError, match="cannot be read as a ULog file"):
        Trajectory.load(tmp_path / "b.ulg")
