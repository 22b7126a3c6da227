"""Framing: where a recording's action is, where its ground lies, and the lines that are drawn over it."""

import math
from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

import numpy as np

from bulletmovers.bullet.view import FIELD_OF_VIEW, Camera
from bulletmovers.core.checks import Array
from bulletmovers.replay.recording import Recording
from bulletmovers.replay.tracks import BodyTrack, corners_at

PATH, TRAIL, ROPE = (0.05, 0.5, 0.2), (0.55, 0.1, 0.6), (0.16, 0.11, 0.07)

_SAMPLES = 40  # frames of an actor that show where it goes
_STILL = 0.01  # m; an actor that moves less is scenery
_FLOOR = 25.0  # m; a flat, level body at least this wide is the ground
_ABYSS = 1.5  # m below all that is fixed, from where a body has fallen out of the scene
_SCENERY = 2.0, 5.0  # times and metres by which scenery may widen the view
_FILL = 0.9  # of the picture that the action takes up
_LIFT = 0.04  # m by which a path clears its floor
_RING = [(0.2 * math.cos(angle), 0.2 * math.sin(angle), 0.0) for angle in np.linspace(0, 2 * math.pi, 13)]
_ALONG = np.linspace(0.0, 1.0, 13)[:, None]  # the points of a slack rope
_TAUT = 0.002  # of its length, by which a rope may be slack and still be drawn straight
_GOAL = np.array([(0.0, 0.0, 0.0), (0.0, 0.0, 0.8), (0.3, 0.0, 0.68), (0.0, 0.0, 0.56)])  # a flag


class ViewOptions(NamedTuple):
    """What the view follows, what is drawn besides the bodies, and from which side."""

    follow: int | None = None
    trails: Collection[int] | None = ()  # None is every body that moves
    paths: Sequence[Array] = ()
    angles: tuple[float, float] = (25.0, -32.0)  # the camera's yaw and pitch, in degrees


class Panel(NamedTuple):
    """One view in a GIF."""

    camera: Camera | None = None  # None frames the action
    caption: Callable[[float], str] = lambda time: f"t = {time:.1f} s"


class Framing:
    """A recording, with what a page or a picture needs to know in order to show it well."""

    def __init__(self, recording: Recording, view_options: ViewOptions) -> None:
        self.recording, self._paths, self._angles = recording, view_options.paths, view_options.angles
        corners = {track: _corners(track) for track in recording.tracks if track.shapes}
        self.floors = [track for track, points in corners.items() if _is_floor(points)]
        solid = {track: points for track, points in corners.items() if track not in self.floors}
        fixed = [points[..., 2].min() for track, points in corners.items() if not track.falls]
        self.ground = float(min(fixed or [points[0, :, 2].min() for points in solid.values()], default=0.0))
        """The height of the grid."""
        if self.floors:
            self.ground = float(min(corners[track][..., 2].max() for track in self.floors))
        moving = [track for track in solid if _moves(track, len(recording.times))]
        self.focus = _places_of(recording, view_options.follow)
        """For each frame, the point that the view keeps still: the origin, or the body that it follows."""
        self._points = self._action(solid, moving, view_options.follow)
        self.trails = [
            (track.first, track.poses[:, 0, :3])
            for track in moving
            if track.body_id is not None
            and (view_options.trails is None or track.body_id in view_options.trails)
        ]
        """The trail of each body that has one, with the frame at which it starts."""

    def camera(self, aspect: float) -> Camera:
        """Return a camera that has all of the action in view. Its target is relative to the `focus`."""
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
        """Return the size of the grid's squares (m), for a camera that far away."""
        return float(10 ** math.floor(math.log10(distance / 3)))

    def paths(self, frame: int) -> Array:
        """Return the (n, 2, 3) segments of a frame: the given paths, and the movers' paths and goals."""
        lines = list(self._paths)
        for _, points, goal in self.recording.paths_ahead[frame]:
            lines += [np.reshape(points, (-1, 3)), np.add(_RING, goal), _GOAL + goal]
        return segments(lines) + (0, 0, _LIFT)

    def ropes(self, frame: int) -> Array:
        """Return the (n, 2, 3) segments of a frame's ropes. A slack one sags in a parabola of its length."""
        lines = []
        for start, end, length in self.recording.ropes[frame]:
            line, span = np.array([start, end]), math.dist(start, end)
            if (slack := length - span) > _TAUT * length:
                line = line[0] + _ALONG * (line[1] - line[0])
                sag = math.sqrt(3 * span * slack / 8 + slack**2 / 4)
                floor = min(start[2], end[2], self.ground)
                line[:, 2:] = np.maximum(floor, line[:, 2:] - 4 * sag * _ALONG * (1 - _ALONG))
            lines.append(line)
        return segments(lines)

    def _action(self, solid: dict[BodyTrack, Array], moving: list[BodyTrack], follow: int | None) -> Array:
        """Return the points to keep in view, relative to the focus."""
        if follow is not None:
            near = [
                points - self.focus[_sampled(track)][:, None]
                for track, points in solid.items()
                if track.body_id == follow
            ]
            points = np.concatenate([each.reshape(-1, 3) for each in near] or [np.zeros((1, 3))])
            reach = max(1.5, 0.25 * float(np.ptp(points, axis=0).max()))  # room for what it carries or meets
            return np.concatenate([points, reach * np.eye(3), -reach * np.eye(3)[:2]])
        frames = range(0, len(self.focus), 1 + len(self.focus) // _SAMPLES)
        lines = [draw(frame) for draw in (self.paths, self.ropes) for frame in frames]
        points = np.concatenate(
            [each.reshape(-1, 3) for each in (*lines, *(solid[track] for track in moving or solid))]
        )
        points = points[points[:, 2] > self.ground - _ABYSS]
        if not len(points):
            return np.concatenate([np.eye(3), -np.eye(3)])
        size = _size(points)
        widest = max(_SCENERY[0] * size, size + _SCENERY[1])
        box = np.array([points.min(axis=0), points.max(axis=0)])
        scenery = [each[0] for track, each in solid.items() if _size(np.concatenate([box, each[0]])) < widest]
        return np.concatenate([points, *scenery])


def segments(lines: Sequence[Array]) -> Array:
    return np.concatenate([np.zeros((0, 2, 3)), *(np.stack([line[:-1], line[1:]], axis=1) for line in lines)])


def _sampled(track: BodyTrack) -> list[int]:
    frames = track.frames
    return [*frames[:: 1 + len(frames) // _SAMPLES], frames[-1]]


def _corners(track: BodyTrack) -> Array:
    return corners_at(track.shapes, track.poses[np.subtract(_sampled(track), track.first)])


def _size(points: Array) -> float:
    return float(np.linalg.norm(np.ptp(points, axis=0)))


def _moves(track: BodyTrack, frames: int) -> bool:
    return len(track.frames) < frames or np.ptp(track.poses, axis=0).max() > _STILL


def _is_floor(corners: Array) -> bool:
    x, y, z = np.ptp(corners.reshape(-1, 3), axis=0)
    return bool(min(x, y) >= _FLOOR and z < _STILL)


def _places_of(recording: Recording, body_id: int | None) -> Array:
    """Return where a body is in each frame. Once it is gone, it stays where it last was."""
    places = np.zeros((len(recording.times), 3))
    for track in recording.tracks:
        if body_id is not None and track.body_id == body_id:
            places[track.frames], places[track.frames.stop :] = track.poses[:, 0, :3], track.poses[-1, 0, :3]
    return places
