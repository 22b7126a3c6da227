"""Framing: where a recording's action is, what its view follows, and where its ground lies."""

import itertools
import math
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from bulletmovers.bullet.view import FIELD_OF_VIEW, Camera
from bulletmovers.core import pose as pm
from bulletmovers.core import turns
from bulletmovers.core.checks import Array
from bulletmovers.core.turns import inverse, product, rotated
from bulletmovers.replay import lines
from bulletmovers.replay.recording import Recording
from bulletmovers.replay.tracks import BodyTrack, LineTrack, first_corners, pose_numbers

_STILL = 0.01  # m; a body that moves less is scenery
_FLOOR = 25.0  # m; a flat, level body at least this wide is the ground
_ABYSS = 1.5  # m below all that is fixed, from where a body has fallen out of the scene
_SCENERY = 2.0, 5.0  # times and metres by which scenery may widen the view
_FILL = 0.9  # of the picture that the action takes up
_SPECK = 0.03  # of the action's size; a body that is smaller cannot be made out
_TOGETHER = 0.15  # of the action's size, within which bodies travel together
_ROOM = 1.5  # m round a body that the view follows, for what it carries or meets
_PIXEL = 1e-3  # as an angle seen from the camera
_LETTER, _LINE, _MOST_LINES = 8, 18, 5  # pixels across and up; and by how many lines a label may give way
_CHUNK = 2000  # frames whose corners are in memory at once
_WAYS = np.array([way for way in itertools.product((-1, 0, 1), repeat=3) if way > (0, 0, 0)], float)
_ROUND = np.concatenate([np.eye(3), -np.eye(3)[:2]])  # to each side, and up


class ViewOptions(NamedTuple):
    """What the view follows, which bodies have trails, and from which side it looks."""

    follow: int | None = None
    trails: Collection[int] | None = ()  # None is every body that moves
    angles: tuple[float, float] = (25.0, -32.0)  # the camera's yaw and pitch, in degrees
    close_up: Mapping[int, float] = {}
    """Riders to show from close by, on the recording's `carrier`, and the time until which each is aboard."""
    turns: bool = True
    """Whether a close-up turns with the carrier, so that this stands still."""


class Panel(NamedTuple):
    """One view in a GIF."""

    camera: Camera | None = None  # None frames the action
    caption: Callable[[float], str] = lambda time: f"t = {time:.1f} s"

    @staticmethod
    def titled(title: str | None, camera: Camera | None = None) -> "Panel":
        """Return a panel whose caption is a title and the time."""
        return Panel(camera, lambda time: f"{title}, {time:.1f} s") if title else Panel(camera)


class Label(NamedTuple):
    text: str
    track: BodyTrack
    points: Array
    """Where it is fixed, in each of the track's frames."""
    is_above: bool
    """Whether it is written above that point, or under it."""


class Framing:
    """A recording, with what a page or a picture needs to know in order to show it well."""

    def __init__(self, recording: Recording, options: ViewOptions) -> None:
        self.recording, self._angles = recording, options.angles
        bodies = [track for track in recording.tracks if track.shapes and track.frames]
        outlines = first_corners(bodies) if len(recording.times) == 1 else map(_outline, bodies)
        self._outlines = dict(zip(bodies, outlines, strict=True))
        self.floors = [track for track in bodies if _is_floor(self._outlines[track])]
        self._solid = [track for track in bodies if track not in self.floors]
        self._moving = [track for track in self._solid if _moves(track, len(recording.times))]
        self.ground = self._ground()
        """The height of the grid."""
        self.focus = np.tile(pose_numbers(pm.IDENTITY), (len(recording.times), 1))
        """For each frame, the pose that the view keeps still: the world's, or that of what it follows."""
        self._points = self._choose_view(options)
        self._trailed = [
            track for track in self._moving if options.trails is None or track.body_id in options.trails
        ]

    def camera(self, aspect: float) -> Camera:
        """Return a camera that has all of the action in view. It is relative to the `focus`."""
        axes = _axes_of(Camera((0, 0, 0), 1.0, *self._angles))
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

    def trails(self, distance: float, stride: int) -> lines.Trails:
        """Return the trails, for a camera that far away. They grow every `stride` frames, or more often."""
        places = [(track.first, track.poses[:, 0, :3]) for track in self._trailed]
        return lines.Trails(places, _PIXEL * distance, stride)

    def _ground(self) -> float:
        if self.floors:
            return float(min(self._outlines[track][:, 2].max() for track in self.floors))
        fixed = [self._outlines[track] for track in self._solid if not track.falls]
        return float(min((each[:, 2].min() for each in fixed or map(_start, self._solid)), default=0.0))

    def _choose_view(self, options: ViewOptions) -> Array:
        """Set the focus, and return the points to keep in view, relative to that."""
        if options.close_up and (carrier := self.recording.carrier) is not None:
            return self._close_up(carrier, options)
        if options.follow is not None:
            points = self._follow(options.follow, [])
            return np.concatenate([points, max(_ROOM, 0.25 * float(np.ptp(points, axis=0).max())) * _ROUND])
        action = self._action()
        if party := self._lone_party(_size(action)):
            assert party[0].body_id is not None
            points = self._follow(party[0].body_id, party)
            return np.concatenate([points, 1.5 * _size(_start(party[0])) * _ROUND])
        return self._with_scenery(action)

    def _action(self) -> Array:
        """Return points round all that moves, or else round everything, and round the paths and ropes."""
        recording, abyss = self.recording, self.ground - _ABYSS
        points = [
            _outline(track, above=abyss)
            if self._outlines[track][:, 2].min() < abyss
            else self._outlines[track]
            for track in self._moving or self._solid
        ]
        points += [_swept(track) for track in self._line_tracks() if track.name == "route"]
        ways = {way.goal: frame for frame, ways in enumerate(recording.paths_ahead) for way in ways}
        for frame in {0, *ways.values(), *range(0, len(recording.times), 1 + len(recording.times) // 200)}:
            drawn = lines.paths(recording, frame), lines.ropes(recording, frame, self.ground)
            points += [each.segments.reshape(-1, 3) for each in drawn]
        found = np.concatenate(points)
        return found if len(found) else np.concatenate([np.eye(3), -np.eye(3)])

    def _with_scenery(self, action: Array) -> Array:
        size, box = _size(action), np.array([action.min(axis=0), action.max(axis=0)])
        widest = max(_SCENERY[0] * size, size + _SCENERY[1])
        scenery = [*map(_start, self._solid if self._moving else ()), *map(_swept, self._line_tracks())]
        return np.concatenate(
            [action, *(each for each in scenery if _size(np.concatenate([box, each])) < widest)]
        )

    def _line_tracks(self) -> list[LineTrack]:
        return [track for track in self.recording.tracks if isinstance(track, LineTrack) and track.frames]

    def _lone_party(self, size: float) -> list[BodyTrack]:
        """Return the bodies that a still view would shrink to specks by their travel, if they keep together.

        The largest comes first. They are the decks that move, or if there are none, whatever moves.
        """
        decks = [track for track in self._moving if not track.falls]
        party = sorted(decks or self._moving, key=lambda track: -_size(_start(track)))
        if not party or party[0].body_id is None or _size(_start(party[0])) > _SPECK * size:
            return []
        places = _places_of(self.recording, party[0].body_id)
        apart = max(
            np.linalg.norm(each.poses[:, 0, :3] - places[each.frames], axis=1).max() for each in party
        )
        travel = _size(places[places[:, 2] > self.ground - _ABYSS])
        return party if travel > 0.5 * size and apart < _TOGETHER * size else []

    def _follow(self, body_id: int, others: Sequence[BodyTrack]) -> Array:
        self.focus[:, :3] = _places_of(self.recording, body_id)
        tracks = [track for track in self._solid if track.body_id == body_id or track in others]
        return np.concatenate([np.zeros((1, 3)), *(_outline(track, self.focus) for track in tracks)])

    def _close_up(self, carrier: BodyTrack, options: ViewOptions) -> Array:
        poses = carrier.poses[:, 0]
        self.focus[:, :3] = poses[:, :3]
        if options.turns:
            is_upright = rotated(poses[0, 3:], np.eye(3)[2])[2] > math.sqrt(0.5)
            self.focus[:, 3:] = poses[:, 3:] if is_upright else product(poses[:, 3:], inverse(poses[0, 3:]))
        points = [np.zeros((0, 3))]
        for track in self._solid:
            if track.body_id is not None and track.body_id in options.close_up:
                last = int(
                    np.searchsorted(self.recording.times, options.close_up[track.body_id], side="right")
                )
                seen = _outline(track, self.focus, frames=max(0, last - track.first))
                points += [seen, (seen[:, None] + 0.35 * _size(_start(track)) * _ROUND).reshape(-1, 3)]
        return np.concatenate(points) if any(map(len, points)) else _ROOM * _ROUND


def labels(recording: Recording, focus: Array, camera: Camera, pixels: int) -> list[Label]:
    """Return a recording's labels, for a camera that is relative to `focus`, and so many pixels high.

    One that would cover an earlier one moves up or down by some lines.
    """
    found = [_label(track, track.label) for track in recording.tracks if track.label and track.frames]
    boxes = np.full((len(found), len(focus), 3), np.nan)  # each one's middle, and half its width
    for number, label in enumerate(found):
        frames, way = slice(label.track.first, label.track.frames.stop), 1 if label.is_above else -1
        others, own = boxes[:number, frames], boxes[number, frames]
        own[:, :2], rises = _on_screen(label.points, focus[frames], camera, pixels)
        own[:, 1] += way * _LINE / 2
        own[:, 2] = _LETTER * (len(label.text) + 1) / 2
        is_beside = np.abs(others[..., 0] - own[:, 0]) < others[..., 2] + own[:, 2]
        for _ in range(_MOST_LINES * is_beside.any()):
            offsets = way * (others[..., 1] - own[:, 1])
            covered = is_beside & (np.abs(offsets) < 0.99 * _LINE)
            shifts = way * np.where(covered, offsets + _LINE, 0.0).max(axis=0, initial=0.0)
            own[:, 1] += shifts
            label.points[:, 2] += shifts * rises
    return found


def _label(track: BodyTrack, text: str) -> Label:
    """Return a track's label. That of a body which cannot fall hangs under it, so as not to hide its load."""
    if not track.shapes:
        return Label(text, track, track.poses[:, 0, :3].copy(), True)
    corners = track.corners_at(track.poses)
    low, high = corners.min(axis=1), corners.max(axis=1)
    return Label(
        text, track, low + ((0.5, 0.5, 1.0) if track.falls else (0.5, 0.0, 0.0)) * (high - low), track.falls
    )


def _outline(
    track: BodyTrack, focus: Array | None = None, *, above: float = -math.inf, frames: int | None = None
) -> Array:
    """Return the outermost points that a body reaches, in 26 directions, over all its frames.

    Args:
        track: the body's.
        focus: poses for each frame of the recording, to which the points are to be relative.
        above: a height under which points do not count.
        frames: how many of its first frames count, if not all.
    """
    poses = track.poses[:frames]
    poses = poses if focus is not None or np.ptp(poses, axis=0).any() else poses[:1]
    found = [np.zeros((0, 3))]
    for start in range(0, len(poses), _CHUNK):
        corners = track.corners_at(poses[start : start + _CHUNK])
        if focus is not None:
            frame = focus[track.first + start :][: len(corners), None]
            corners = rotated(inverse(frame[..., 3:]), corners - frame[..., :3])
        found.append(_outermost(corners[corners[..., 2] > above]))
    return np.concatenate(found)


def _outermost(points: Array) -> Array:
    if not len(points):
        return points
    reach = _WAYS @ points.T
    return points[[*reach.argmin(axis=1), *reach.argmax(axis=1)]]


def _swept(track: LineTrack) -> Array:
    """Return the outermost points of some lines, in their first and last frames."""
    return _outermost(
        np.concatenate([track.segments_at(track.frames[end]) for end in (0, -1)]).reshape(-1, 3)
    )


def _start(track: BodyTrack) -> Array:
    """Return the corners of a body in its first frame."""
    return np.asarray(track.corners_at(track.poses[:1])[0])


def _size(points: Array) -> float:
    return float(np.linalg.norm(np.ptp(points, axis=0))) if len(points) else 0.0


def _moves(track: BodyTrack, frames: int) -> bool:
    """Return whether a track is that of a body which moves, comes or goes."""
    if track.body_id is None or frames == 1:
        return False
    return len(track.frames) < frames or bool(np.ptp(track.poses, axis=0).max() > _STILL)


def _is_floor(corners: Array) -> bool:
    heights = corners[:, 2].tolist()  # numpy is slow with so few
    return bool(max(heights) - min(heights) < _STILL and np.ptp(corners[:, :2], axis=0).min() >= _FLOOR)


def _places_of(recording: Recording, body_id: int) -> Array:
    """Return where a body is in each frame. While it is not there, that is its nearest known place."""
    tracks = [track for track in recording.tracks if track.body_id == body_id and track.frames]
    places = np.zeros((len(recording.times), 3)) + (tracks[0].poses[0, 0, :3] if tracks else 0.0)
    for track in tracks:
        places[track.frames], places[track.frames.stop :] = track.poses[:, 0, :3], track.poses[-1, 0, :3]
    return places


def _axes_of(camera: Camera) -> Array:
    """Return rows for the directions to a camera's right, to its top and to its back."""
    back = camera.offset / camera.distance
    right = np.cross((0, 0, 1), back) / math.hypot(*back[:2])
    return np.array([right, np.cross(back, right), back])


def _on_screen(points: Array, focus: Array, camera: Camera, pixels: int) -> tuple[Array, Array]:
    """Return some points in pixels, right and up from the middle, and the metres of height in a pixel."""
    axes = _axes_of(camera)
    seen = (turns.applied(turns.inverted(focus), points) - camera.target) @ axes.T
    sizes = (camera.distance - seen[:, 2]).clip(1e-6) * 2 * math.tan(math.radians(FIELD_OF_VIEW / 2)) / pixels
    return seen[:, :2] / sizes[:, None], sizes / axes[1, 2]
