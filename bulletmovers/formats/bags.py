"""Reading poses from ROS 1 and ROS 2 bags."""

from array import array
from operator import attrgetter
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from bulletmovers.core.checks import Array
from bulletmovers.core.errors import require
from bulletmovers.formats.columns import POSITION, QUATERNION
from bulletmovers.formats.options import MAX_LINES

if TYPE_CHECKING:
    from rosbags.highlevel import AnyReader

_FIELDS = {
    "nav_msgs/msg/Odometry": ("pose.pose.position", "pose.pose.orientation"),
    "geometry_msgs/msg/PoseStamped": ("pose.position", "pose.orientation"),
    "geometry_msgs/msg/PoseWithCovarianceStamped": ("pose.pose.position", "pose.pose.orientation"),
    "geometry_msgs/msg/TransformStamped": ("transform.translation", "transform.rotation"),
}
_INDEX = "metadata.yaml"  # of a ROS 2 bag, which is a folder


def is_bag(path: Path) -> bool:
    return path.suffix in (".bag", ".mcap", ".db3") or path.name == _INDEX or (path / _INDEX).is_file()


def read_bag(path: Path, topic: str | None) -> dict[str, Array]:
    """Return a topic's columns by role. The time is the header's stamp, in seconds from the first."""
    require("A ROS bag", "rosbags")
    from rosbags.highlevel import AnyReader, AnyReaderError
    from rosbags.highlevel.anyreader import ReaderErrors
    from rosbags.typesys import Stores, get_typestore

    path.stat()  # a missing file gets the usual error
    try:
        # Bags from before ROS 2 Iron do not describe their messages. These four types have never changed.
        with AnyReader(
            [path.parent if path.name == _INDEX else path], default_typestore=get_typestore(Stores.LATEST)
        ) as bag:
            return _read_topic(bag, _choose(bag, topic))
    except (AnyReaderError, *ReaderErrors) as error:
        raise ValueError(f"it cannot be read as a ROS bag: {error}") from None


def _choose(bag: "AnyReader", topic: str | None) -> str:
    found = [name for name, info in bag.topics.items() if info.msgtype in _FIELDS and info.msgcount]
    choices = " or ".join(f'topic="{name}"' for name in found)
    if not found:
        kinds = ", ".join(kind.rpartition("/")[2] for kind in _FIELDS)
        others = ", ".join(f"{name} ({info.msgcount} of {info.msgtype})" for name, info in bag.topics.items())
        raise ValueError(f"no topic has messages of {kinds}; it has {others or 'no topics'}")
    if topic is None and len(found) > 1:
        raise ValueError(f"several topics hold poses; give {choices}")
    for name in found:
        if topic is None or name.lstrip("/") == topic.lstrip("/"):
            return name
    raise ValueError(f"it has no poses on the topic {topic!r}; give {choices}")


def _read_topic(bag: "AnyReader", topic: str) -> dict[str, Array]:
    info = bag.topics[topic]
    if info.msgcount > MAX_LINES:
        raise ValueError(f"{topic} has {info.msgcount:,} messages, and the limit is {MAX_LINES:,}")
    position, turn = _FIELDS[str(info.msgtype)]
    pose_of = attrgetter(*(f"{position}.{axis}" for axis in "xyz"), *(f"{turn}.{axis}" for axis in "xyzw"))
    stamps, poses, frames = array("q"), array("d"), set()
    for connection, _, data in bag.messages(info.connections):
        message: Any = bag.deserialize(data, connection.msgtype)
        stamps.append(message.header.stamp.sec * 10**9 + message.header.stamp.nanosec)
        poses.extend(pose_of(message))
        frames.add(getattr(message, "child_frame_id", ""))
    if len(frames) > 1:
        raise ValueError(f"{topic} mixes the poses of several frames: {', '.join(sorted(frames))}")
    columns = np.array(poses).reshape(-1, 7).T
    times = (np.array(stamps) - stamps[0]) * 1e-9
    return {"time": times, **dict(zip((*POSITION, *QUATERNION), columns, strict=True))}
