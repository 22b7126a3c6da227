"""The lines that are drawn over a recording, and that change from frame to frame: paths, ropes and trails."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bulletmovers.core.charts import INKS
from bulletmovers.core.checks import Array
from bulletmovers.replay.recording import PATH_LIFT, Recording
from bulletmovers.replay.tracks import Colour, LineTrack, segments

TRAIL, _ROPE = (0.55, 0.1, 0.6), (0.16, 0.11, 0.07)
_SERIES = [tuple(part / 255 for part in bytes.fromhex(ink[1:])) for ink in INKS]
_RING = [(0.2 * math.cos(angle), 0.2 * math.sin(angle), 0.0) for angle in np.linspace(0, 2 * math.pi, 13)]
_FLAG = np.array([(0.0, 0.0, 0.0), (0.0, 0.0, 0.8), (0.3, 0.0, 0.68), (0.0, 0.0, 0.56)])
_ALONG = np.linspace(0.0, 1.0, 13)[:, None]  # the points of a slack rope
_TAUT = 0.002  # of its length, by which a rope may be slack and still be drawn straight
_MOST_SAMPLES = 32  # along one step of a trail, in the search for new ground


class Lines(NamedTuple):
    segments: Array  # (n, 2, 3)
    colours: Array  # (n, 3)

    @staticmethod
    def of(parts: Iterable[tuple[Array, Colour]]) -> "Lines":
        """Join groups of segments, of one colour each."""
        groups = [(np.zeros((0, 2, 3)), (0.0, 0.0, 0.0)), *parts]
        colours = np.repeat([colour for _, colour in groups], [len(each) for each, _ in groups], axis=0)
        return Lines(np.concatenate([each for each, _ in groups]), colours)

    def moved(self, by: Array) -> "Lines":
        return self._replace(segments=self.segments + by)


def paths(recording: Recording, frame: int) -> Lines:
    """Return the way ahead of each mover in a frame, with a ring and a flag at its goal."""
    return Lines.of(
        (
            segments([np.reshape(points, (-1, 3)), np.add(_RING, goal), _FLAG + goal]) + (0, 0, PATH_LIFT),
            colour,
        )
        for colour, points, goal in recording.paths_ahead[frame]
    )


def sketches(recording: Recording, frame: int) -> Lines:
    """Return the routes, links and zones of a frame."""
    tracks = [track for track in recording.tracks if isinstance(track, LineTrack) and frame in track.frames]
    return Lines.of((track.segments_at(frame), track.colour) for track in tracks)


def ropes(recording: Recording, frame: int, ground: float) -> Lines:
    """Return a frame's ropes. A slack one sags in a parabola of its length, as far as the ground."""
    lines = []
    for start, end, length, number in recording.ropes[frame]:
        line, span = np.array([start, end]), math.dist(start, end)
        if (slack := length - span) > _TAUT * length:
            line = line[0] + _ALONG * (line[1] - line[0])
            sag = math.sqrt(3 * span * slack / 8 + slack**2 / 4)
            floor = min(start[2], end[2], ground)
            line[:, 2:] = np.maximum(floor, line[:, 2:] - 4 * sag * _ALONG * (1 - _ALONG))
        lines.append((segments([line]), _ROPE if number is None else _SERIES[number % len(_SERIES)]))
    return Lines.of(lines)


class Trails:
    """The lines behind some bodies, simplified as far as cannot be seen.

    A stretch that a body has been over before is left out, and so is a point on a straight stretch.

    Args:
        trails: for each body, the frame in which it first appears, and its place in each frame.
        tolerance: the distance that cannot be seen (m).
        stride: a trail has a point in every frame whose number this divides, so it can grow in such steps.
    """

    def __init__(self, trails: Sequence[tuple[int, Array]], tolerance: float, stride: int) -> None:
        found, ends = [np.zeros((0, 2, 3))], [np.zeros(0, np.intp)]
        for first, points in trails:
            is_new = _on_new_ground(points, 2 * tolerance)
            needed = (first + np.arange(len(points))) % stride == 0
            needed[1:-1] |= is_new[1:] != is_new[:-1]
            kept = _simplified(points, needed, is_new, tolerance)
            drawn = is_new[kept[:-1]]
            found.append(segments([points[kept]])[drawn])
            ends.append(first + kept[1:][drawn])
        self._segments, self._ends = np.concatenate(found), np.concatenate(ends)

    def between(self, start: int, end: int) -> Lines:
        """Return what is added after one frame, up to another."""
        return Lines.of([(self._segments[(start < self._ends) & (self._ends <= end)], TRAIL)])


def _on_new_ground(points: Array, cell: float) -> NDArray[np.bool_]:
    """Return for each step of a line whether it is in a cell of a grid that no earlier visit was in."""
    steps = np.diff(points, axis=0)
    counts = np.minimum(1 + np.linalg.norm(steps, axis=1) // cell, _MOST_SAMPLES).astype(int)
    step = np.repeat(np.arange(len(steps)), counts)
    share = (np.arange(len(step)) - (np.cumsum(counts) - counts)[step]) / counts[step]
    cells = ((points[step] + share[:, None] * steps[step]) // cell).astype(np.int64) @ (1, 2**21, 2**42)
    visit = np.cumsum(np.diff(cells, prepend=cells[:1]) != 0)
    is_first = np.isin(visit, visit[np.unique(cells, return_index=True)[1]])
    return np.bincount(step, is_first, len(steps)) > 0


def _simplified(
    points: Array, needed: NDArray[np.bool_], drawn: NDArray[np.bool_], tolerance: float
) -> NDArray[np.intp]:
    """Return the indices of the points to keep, by Douglas and Peucker's method, on all stretches at once."""
    keep, index = needed.copy(), np.arange(len(points) - 1)
    keep[[0, -1]] = True
    while len(kept := np.flatnonzero(keep)) > 1:
        stretch = np.searchsorted(kept, index, side="right") - 1
        start, chord = points[kept[stretch]], np.diff(points[kept], axis=0)[stretch]
        offset = points[:-1] - start
        along = np.clip((offset * chord).sum(axis=1) / np.maximum((chord * chord).sum(axis=1), 1e-30), 0, 1)
        miss = np.linalg.norm(offset - along[:, None] * chord, axis=1) * drawn
        furthest = (miss > tolerance) & (miss == np.maximum.reduceat(miss, kept[:-1])[stretch])
        if not furthest.any():
            break
        keep[:-1] |= furthest
    return kept
