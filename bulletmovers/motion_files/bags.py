"""Reading poses, transforms or an IMU's accelerations from ROS 1 and ROS 2 bags."""

import re
from array import array
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from operator import attrgetter
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from bulletmovers.core.checks import Array
from bulletmovers.core.errors import require
from bulletmovers.core.stored import LARGEST
from bulletmovers.motion_files import samples
from bulletmovers.motion_files.frames import Edge, FrameTree, convention_of, one_pair
from bulletmovers.motion_files.options import MAX_LINES, Options
from bulletmovers.motion_files.samples import ACCELERATIONS, POSES, Samples, Series, converted

if TYPE_CHECKING:
    from rosbags.highlevel import AnyReader


def _numbers(vector: str, turn: str | None = None) -> Callable[[Any], tuple[float, ...]]:
    fields = [f"{vector}.{axis}" for axis in "xyz"] + [f"{turn}.{axis}" for axis in "xyzw" if turn]
    return attrgetter(*fields)


_TRANSFORM = _numbers("transform.translation", "transform.rotation")
_ODOMETRY = "nav_msgs/msg/Odometry"
_POSES = {
    _ODOMETRY: _numbers("pose.pose.position", "pose.pose.orientation"),
    "geometry_msgs/msg/PoseStamped": _numbers("pose.position", "pose.orientation"),
    "geometry_msgs/msg/PoseWithCovarianceStamped": _numbers("pose.pose.position", "pose.pose.orientation"),
    "geometry_msgs/msg/TransformStamped": _TRANSFORM,
}
_IMU = {"sensor_msgs/msg/Imu": _numbers("linear_acceleration", "orientation")}
_TF = ("tf2_msgs/msg/TFMessage", "tf/msg/tfMessage")
_COMMAND = re.compile("goal|initial|setpoint|target|waypoint|desired|cmd|command|clicked", re.IGNORECASE)
_SPARSE = 2.0  # Hz; fewer poses than this miss most accelerations
_STATIC = "_static"
_INDEX = "metadata.yaml"  # of a ROS 2 bag, which is a folder
_STORAGE = (".mcap", ".db3")


def bag_paths(path: Path) -> list[Path]:
    """Return what to open for a ROS bag, or nothing if it is none. A recorder that died wrote no index."""
    if path.name == _INDEX:
        return [path.parent]
    if path.is_dir() and not (path / _INDEX).is_file():
        return sorted(file for file in path.iterdir() if file.suffix in _STORAGE)
    return [path] if path.is_dir() or path.suffix in (".bag", *_STORAGE) else []


def read_bag(paths: Sequence[Path], given: Options) -> Samples:
    """Return a bag's samples. Their times are the headers' stamps."""
    given.refuse_for("a ROS bag")
    require("A ROS bag", "rosbags")
    from rosbags.highlevel import AnyReader, AnyReaderError
    from rosbags.highlevel.anyreader import ReaderErrors
    from rosbags.typesys import Stores, get_typestore

    paths[0].stat()  # a missing file gets the usual error
    try:
        # Bags from before ROS 2 Iron do not describe their messages. These types have never changed.
        with AnyReader(paths, default_typestore=get_typestore(Stores.LATEST)) as bag:
            return _Bag(bag, given).read()
    except (AnyReaderError, *ReaderErrors) as error:
        raise ValueError(f"it cannot be read as a ROS bag: {error}") from None


class _Bag:
    """An open bag, with its topics sorted by what they hold."""

    def __init__(self, bag: "AnyReader", given: Options) -> None:
        self._bag, self._given = bag, given
        self._poses, self._imus, transforms = (
            [name for name, info in bag.topics.items() if info.msgtype in kinds and info.msgcount]
            for kinds in (_POSES, _IMU, _TF)
        )
        self._static = [name for name in transforms if name.endswith(_STATIC)]
        self._tf = [name for name in transforms if name not in self._static]

    def read(self) -> Samples:
        """Read the topic that was given, or else the one record of a vehicle's motion."""
        given, imus = self._given, self._imus if self._given.wanted != POSES else []
        poses, tf = (self._poses, self._tf) if given.wanted != ACCELERATIONS else ([], [])
        if not (usable := self._named([*poses, *tf, *imus])):
            raise ValueError(self._why_none([*poses, *tf, *imus]))
        if given.topic is not None:
            return self._read_chain(self._tree(usable)) if usable[0] in tf else self._read_topic(usable[0])
        topics, choices = self._bag.topics, _choices(usable)
        poses = [name for name in poses if not _COMMAND.search(name)]
        by_odometry = any(topics[name].msgtype == _ODOMETRY for name in poses)
        if tf and (not by_odometry or given.given("frame", "reference")):
            tree = self._tree(tf)
            if tree.vehicles and poses and not given.given("frame", "reference"):
                raise ValueError(f"both {poses[0]} and {tf[0]} hold poses; give {choices}")
            has_it = given.frame.lstrip("/") in tree.frames if given.frame else tree.vehicles
            if has_it or not (poses or imus):
                try:
                    return self._read_chain(tree)
                except ValueError as error:
                    raise ValueError(f"{error}; or else give {choices}" if poses or imus else error) from None
        if len(found := poses or imus) != 1:
            held = f"several topics hold {POSES if poses else ACCELERATIONS}"
            raise ValueError(f"{held if found else 'its poses are commands, by their names'}; give {choices}")
        if poses and imus and topics[poses[0]].msgcount < _SPARSE * 1e-9 * self._bag.duration:
            raise ValueError(f"{poses[0]} has under {_SPARSE:g} poses a second; give {choices}")
        return self._read_topic(found[0])

    def _named(self, topics: Sequence[str]) -> list[str]:
        return [name for name in topics if (self._given.topic or name).lstrip("/") == name.lstrip("/")]

    def _why_none(self, usable: Sequence[str]) -> str:
        topic, wanted = self._given.topic, self._given.wanted or POSES
        if imus := self._named(self._imus):
            return f"{imus[0]} has accelerations; {samples.USE_ACCELEROGRAM}"
        if usable:
            return f"it has no {wanted} on the topic {topic!r}; give {_choices(usable)}"
        held = [f"{name} ({info.msgcount} of {info.msgtype})" for name, info in self._bag.topics.items()]
        return f"no topic has messages with {wanted}; it has {', '.join(held) or 'no topics'}"

    def _messages(self, topic: str) -> Iterator[Any]:
        info = self._bag.topics[topic]
        if info.msgcount > MAX_LINES:
            raise ValueError(f"{topic} has {info.msgcount:,} messages, and the limit is {MAX_LINES:,}")
        for connection, _, data in self._bag.messages(info.connections):
            yield self._bag.deserialize(data, connection.msgtype)

    def _read_topic(self, topic: str) -> Samples:
        given, is_imu = self._given, topic in self._imus
        numbers_of = (_POSES | _IMU)[str(self._bag.topics[topic].msgtype)]
        stamps, numbers, edges, known = array("q"), array("d"), [], dict[Edge, Edge]()
        for message in self._messages(topic):
            if is_imu and message.linear_acceleration_covariance[0] == -1:
                raise ValueError(f"{topic} says that its IMU does not measure acceleration")
            stamps.append(_stamp(message))
            numbers.extend(numbers_of(message))
            edge = message.header.frame_id, getattr(message, "child_frame_id", "")
            edges.append(known.setdefault(edge, edge[::-1] if is_imu else edge))  # an IMU names its own frame
        rows = np.flatnonzero(one_pair(edges, given, topic))
        times, values = (np.array(stamps)[rows] - stamps[rows[0]]) * 1e-9, np.reshape(numbers, (-1, 7))[rows]

        def place(row: int) -> str:
            return f"message {rows[row] + 1}"

        convention = convention_of(edges[rows[0]], given, is_sensor=is_imu)
        if not is_imu:
            return Samples(*self._checked(Series(times, values), convention, place))
        readings = self._checked(Series(times, values[:, :3]), None, place)
        attitudes, frame = values[self._order(times, place), 3:], edges[rows[0]][1].lstrip("/")
        is_known = np.isfinite(attitudes).all() and attitudes.any(axis=1).all()
        has_attitude = is_known and message.orientation_covariance[0] != -1
        return self._mounted(readings, attitudes if has_attitude else None, frame, convention)

    def _mounted(self, readings: Series, attitudes: Array | None, frame: str, axes: str | None) -> Samples:
        """Return an IMU's accelerations, in its vehicle's axes if `/tf_static` says how it was mounted."""
        mounting = None if self._given.given("convention", "up") else self._tree([]).mounting(frame)
        times, turn = readings.times, converted(np.eye(3), axes, str) if mounting is None else mounting.T

        def gravity() -> Series | None:
            return None if attitudes is None else Series(times, samples.gravity_for(attitudes) @ turn)

        return Samples(
            times, readings.values @ turn, convention=axes, says_gravity=True, mounted=mounting is not None,
            gravity=gravity,
        )  # fmt: skip

    def _order(self, times: Array, place: Callable[[int], str]) -> Any:
        return slice(None) if self._given.rate else samples.order_of(times, place, by_sender=True)

    def _checked(self, series: Series, convention: str | None, place: Callable[[int], str]) -> Series:
        """Return poses or accelerations in the library's axes, and in the order of time."""
        (times, values), rate, order = series, self._given.rate, self._order(series.times, place)
        if (bad := np.flatnonzero(~(np.abs(values) <= LARGEST).all(axis=1))).size:
            raise ValueError(f"{place(bad[0])}: a number in it is not finite")
        times = np.arange(len(times)) / rate if rate else times[order]
        return Series(times, converted(values, convention, place)[order])

    def _tree(self, topics: Sequence[str]) -> FrameTree:
        stamps: defaultdict[Edge, array[int]] = defaultdict(lambda: array("q"))
        numbers: defaultdict[Edge, array[float]] = defaultdict(lambda: array("d"))
        for topic in (*self._static, *topics):
            for message in self._messages(topic):
                for transform in message.transforms:
                    edge = transform.header.frame_id.lstrip("/"), transform.child_frame_id.lstrip("/")
                    if topic in self._static:  # it holds for all time, so only the last one counts
                        del stamps[edge][:], numbers[edge][:]
                    stamps[edge].append(_stamp(transform))
                    numbers[edge].extend(_TRANSFORM(transform))
        start = max((each[0] for each in stamps.values()), default=0)
        times = {edge: (np.array(each) - start) * 1e-9 for edge, each in stamps.items()}
        transforms = {edge: Series(times[edge], np.reshape(numbers[edge], (-1, 7))) for edge in times}

        def checked(edge: Edge) -> Series:
            pair = f"{edge[1]} in {edge[0]}"
            return self._checked(transforms[edge], None, lambda row: f"transform {row + 1} of {pair}")

        return FrameTree(transforms, checked)

    def _read_chain(self, tree: FrameTree) -> Samples:
        given = self._given
        edge, (times, poses) = tree.chain(given.frame, given.reference)
        remarks = [] if given.frame and given.reference else [f"it is the motion of {edge[1]} in {edge[0]}"]
        return Samples(times, converted(poses, convention_of(edge, given), str), remarks=remarks)


def _stamp(message: Any) -> int:
    return int(message.header.stamp.sec * 10**9 + message.header.stamp.nanosec)


def _choices(topics: Sequence[str]) -> str:
    return " or ".join(f'topic="{name}"' for name in topics)
