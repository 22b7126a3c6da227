"""Staging: where the action of a take is, where the ground lies, and the lines that are drawn over it."""

import math
from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

import numpy as np

from bulletmovers.bullet.view import FIELD_OF_VIEW, Camera
from bulletmovers.core.checks import Array
from bulletmovers.replay.actors import Actor, corners_at
from bulletmovers.replay.take import Take

PATH, TRAIL = (0.05, 0.5, 0.2), (0.55, 0.1, 0.6)

_SAMPLES = 40  # frames of an actor that show where it goes
_STILL = 0.01  # m; an actor that moves less is scenery
_FLOOR = 25.0  # m; a flat, level body at least this wide is the ground
_ABYSS = 1.5  # m below all that is fixed, from where a body has fallen out of the scene
_SCENERY = 2.0, 5.0  # times and metres by which scenery may widen the view
_FILL = 0.9  # of the picture that the action takes up
_LIFT = 0.04  # m by which a path clears its floor
_RING = [(0.2 * math.cos(angle), 0.2 * math.sin(angle), 0.0) for angle in np.linspace(0, 2 * math.pi, 13)]
_GOAL = np.array([(0.0, 0.0, 0.0), (0.0, 0.0, 0.8), (0.3, 0.0, 0.68), (0.0, 0.0, 0.56)])  # a flag


class Extras(NamedTuple):
    follow: int | None = None
    trails: Collection[int] | None = ()  # None is every body that moves
    paths: Sequence[Array] = ()
    angles: tuple[float, float] = (25.0, -32.0)  # the camera's yaw and pitch, in degrees


class Panel(NamedTuple):
    """One view in a GIF."""

    camera: Camera | None = None  # None frames the action
    caption: Callable[[float], str] = lambda time: f"t = {time:.1f} s"


class Staging:
    def __init__(self, take: Take, extras: Extras) -> None:
        self.take, self._paths, self._angles = take, extras.paths, extras.angles
        corners = {actor: _corners(actor) for actor in take.actors if actor.parts}
        self.floors = [actor for actor, points in corners.items() if _is_floor(points)]
        solid = {actor: points for actor, points in corners.items() if actor not in self.floors}
        fixed = [points[..., 2].min() for actor, points in corners.items() if not actor.falls]
        self.ground = float(min(fixed or [points[0, :, 2].min() for points in solid.values()], default=0.0))
        """The height of the grid."""
        if self.floors:
            self.ground = float(min(corners[actor][..., 2].max() for actor in self.floors))
        moving = [actor for actor in solid if _moves(actor, len(take.times))]
        self.focus = _track(take, extras.follow)
        """For each frame, the point that the view keeps still: the origin, or the body that it follows."""
        self._points = self._action(solid, moving, extras.follow)
        self.trails = [
            (actor.first, actor.poses[:, 0, :3])
            for actor in moving
            if actor.body_id is not None and (extras.trails is None or actor.body_id in extras.trails)
        ]
        """Each with the frame at which it starts."""

    def camera(self, aspect: float) -> Camera:
        """One that has all of the action in view. Its target is relative to the `focus`."""
        back = Camera((0, 0, 0), 1.0, *self._angles).offset
        right = np.cross((0, 0, 1), back) / math.hypot(*back[:2])
        axes = np.array([right, np.cross(back, right), back])
        points = self._points @ axes.T
        slopes = _FILL * math.tan(math.radians(FIELD_OF_VIEW / 2)) * np.array([aspect, 1.0])
        # Opposite sides of the view close in on the points. Where they meet, the eye is as near as can be.
        high, low = ((sign * points[:, :2] + slopes * points[:, 2:]).max(axis=0) for sign in (1, -1))
        depth, eye = float(points[:, 2].mean()), float(((high + low) / (2 * slopes)).max())
        x, y, z = (np.array([*(high - low) / 2, depth]) @ axes).tolist()
        return Camera((x, y, z), max(eye - depth, 1.2 * (points[:, 2].max() - depth), 0.05), *self._angles)

    @staticmethod
    def cell(distance: float) -> float:
        """The size of the grid's squares (m), for a camera that far away."""
        return float(10 ** math.floor(math.log10(distance / 3)))

    def paths(self, frame: int) -> Array:
        """Segments, as (n, 2, 3): the paths that were given, and the movers' ways and goals."""
        lines = list(self._paths)
        for _, points, goal in self.take.ways[frame]:
            lines += [np.reshape(points, (-1, 3)), np.add(_RING, goal), _GOAL + goal]
        return segments(lines) + (0, 0, _LIFT)

    def _action(self, solid: dict[Actor, Array], moving: list[Actor], follow: int | None) -> Array:
        """The points to keep in view, relative to the focus."""
        if follow is not None:
            near = [
                points - self.focus[_sampled(actor)][:, None]
                for actor, points in solid.items()
                if actor.body_id == follow
            ]
            points = np.concatenate([each.reshape(-1, 3) for each in near] or [np.zeros((1, 3))])
            reach = max(1.5, 0.25 * float(np.ptp(points, axis=0).max()))  # room for what it carries or meets
            return np.concatenate([points, reach * np.eye(3), -reach * np.eye(3)[:2]])
        lines = [self.paths(frame) for frame in range(0, len(self.focus), 1 + len(self.focus) // _SAMPLES)]
        points = np.concatenate(
            [each.reshape(-1, 3) for each in (*lines, *(solid[actor] for actor in moving or solid))]
        )
        points = points[points[:, 2] > self.ground - _ABYSS]
        if not len(points):
            return np.concatenate([np.eye(3), -np.eye(3)])
        size = _size(points)
        widest = max(_SCENERY[0] * size, size + _SCENERY[1])
        box = np.array([points.min(axis=0), points.max(axis=0)])
        scenery = [each[0] for actor, each in solid.items() if _size(np.concatenate([box, each[0]])) < widest]
        return np.concatenate([points, *scenery])


def segments(lines: Sequence[Array]) -> Array:
    return np.concatenate([np.zeros((0, 2, 3)), *(np.stack([line[:-1], line[1:]], axis=1) for line in lines)])


def _sampled(actor: Actor) -> list[int]:
    frames = actor.frames
    return [*frames[:: 1 + len(frames) // _SAMPLES], frames[-1]]


def _corners(actor: Actor) -> Array:
    return corners_at(actor.parts, actor.poses[np.subtract(_sampled(actor), actor.first)])


def _size(points: Array) -> float:
    return float(np.linalg.norm(np.ptp(points, axis=0)))


def _moves(actor: Actor, frames: int) -> bool:
    return len(actor.frames) < frames or np.ptp(actor.poses, axis=0).max() > _STILL


def _is_floor(corners: Array) -> bool:
    x, y, z = np.ptp(corners.reshape(-1, 3), axis=0)
    return bool(min(x, y) >= _FLOOR and z < _STILL)


def _track(take: Take, body_id: int | None) -> Array:
    """Where a body is in each frame. Once it is gone, where it last was."""
    track = np.zeros((len(take.times), 3))
    for actor in take.actors:
        if body_id is not None and actor.body_id == body_id:
            track[actor.frames], track[actor.frames.stop :] = actor.poses[:, 0, :3], actor.poses[-1, 0, :3]
    return track
