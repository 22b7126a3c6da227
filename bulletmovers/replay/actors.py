"""Actors: the things that a recording shows, each a few rigid parts with poses over time."""

from array import array
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from bulletmovers.core.cframe import from_pose
from bulletmovers.core.checks import Array
from bulletmovers.core.pose import Pose, Vec
from bulletmovers.replay.meshes import Colour, Mesh


class Part(NamedTuple):
    track: int  # which of its actor's poses it moves with
    mesh: Mesh
    scale: Vec
    frame: Pose
    colour: Colour

    def placed(self, points: Array) -> Array:
        """Points of its mesh, in the frame of its track."""
        matrix = from_pose(self.frame).to_matrix()
        return np.asarray((points * self.scale) @ matrix[:3, :3].T + matrix[:3, 3])


def rotated(turns: Array, points: Array) -> Array:
    """Points turned by quaternions (xyzw), which broadcast against them."""
    twice = 2 * np.cross(turns[..., :3], points)
    return np.asarray(points + turns[..., 3:] * twice + np.cross(turns[..., :3], twice))


def corners_at(parts: Sequence[Part], poses: Array) -> Array:
    """For poses by frame and track: the corners of the parts' boxes in the world, by frame."""
    corners = []
    for part in parts:
        pose = poses[:, part.track, None]
        corners.append(pose[..., :3] + rotated(pose[..., 3:], part.placed(part.mesh.corners)))
    return np.concatenate(corners, axis=1)


class Actor:
    """It is there for a run of frames. A body that changes its looks becomes a new one."""

    def __init__(
        self,
        name: str,
        parts: list[Part],
        read: Callable[[], list[float]],
        *,
        body_id: int | None = None,
        links: Sequence[int] = (-1,),
        falls: bool = False,
    ) -> None:
        self.name, self.parts, self.read = name, parts, read
        self.body_id, self.falls = body_id, falls
        self.links = links
        """The body's link for each track. `read` gives seven numbers for each."""
        self.first = 0
        """The frame in which it came."""
        self.numbers = array("d")
        """What `read` gave in each frame."""

    @property
    def poses(self) -> Array:
        """By frame and track: a position and a quaternion."""
        return np.frombuffer(self.numbers).reshape(-1, len(self.links), 7)

    @property
    def frames(self) -> range:
        return range(self.first, self.first + len(self.numbers) // (7 * len(self.links)))

    def thin(self) -> None:
        """Keep the even frames."""
        self.numbers = array("d", self.poses[self.first % 2 :: 2].tobytes())
        self.first = (self.first + 1) // 2
