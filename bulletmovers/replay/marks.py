"""Marks: a red frame on a deck for each load, at the place where that first rested."""

from __future__ import annotations

import functools
import math
from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from bulletmovers.bullet import bodies
from bulletmovers.bullet.bodies import Token
from bulletmovers.bullet.contacts import GAP, LINK_B, POINT_ON_B, B, Contact
from bulletmovers.core import pose as pm
from bulletmovers.core.pose import Pose, Vec
from bulletmovers.core.turns import rotated
from bulletmovers.kinematics import support
from bulletmovers.kinematics.deck import Deck
from bulletmovers.kinematics.twists import RigidMotion
from bulletmovers.replay.tracks import BodyTrack, Mesh, TrackShape, pose_numbers, primitive
from bulletmovers.world.world import World, subsystems_of

_RED = (0.9, 0.1, 0.1, 1.0)
_LOW = 0.25  # m; a load that appears this near above a deck counts as resting on it
_AT_REST = 0.02  # m/s over the deck
_WIDEST = 0.06  # m, of a frame's bars


class MarkedSurface:
    """The surface of one link. That of a belt travels over its deck."""

    def __init__(self, client: int, body: Token, link: int) -> None:
        self.body, self.travel = body, pm.IDENTITY
        self._client, self._link, self._pose = client, link, pm.IDENTITY

    def pose(self) -> Pose:
        """Return its pose in the world. If its body is gone, it stays where it was last seen."""
        if bodies.alive(self._client, self.body):
            pivot = bodies.pivot(self._client, self.body.body_id, self._link)
            self._pose = pivot if self.travel == pm.IDENTITY else pm.compose(pivot, self.travel)
        return self._pose

    def read(self) -> list[float]:
        return pose_numbers(self.pose())


class _Mark(NamedTuple):
    load: Token
    surface: MarkedSurface
    shape: TrackShape
    is_given: bool = False
    """Whether it was asked for, and so stays wherever its load goes."""


class Marks:
    """Lays and lifts the marks of a recording.

    Agents and vehicles get none unless it is asked for, as they are meant to move. A load that comes to rest
    on another deck takes its mark there. A mark on a belt travels with that, as far as its end.

    Args:
        world: the recorded world.
        enter: adds a track to the recording, and returns it.
    """

    def __init__(self, world: World, enter: Callable[[BodyTrack], BodyTrack]) -> None:
        self._subsystems, self._client, self._enter = subsystems_of(world), world.client, enter
        self._marks: dict[int, _Mark] = {}
        self._surfaces: dict[tuple[Token, int], MarkedSurface] = {}
        self._decks: dict[MarkedSurface, Deck] = {}  # of those that have marks
        self._known: set[int] = set()
        self._ticks = self._subsystems.clock.ticks
        self.tracks: dict[MarkedSurface, BodyTrack] = {}
        """One for each surface that has marks."""

    def surface(self, body_id: int, link: int) -> MarkedSurface:
        key = bodies.token(self._client, body_id), link
        return self._surfaces.setdefault(key, MarkedSurface(self._client, *key))

    def lay(self, load: BodyTrack, surface: MarkedSurface, reach: float) -> None:
        """Mark a load's place on any surface, at the height of what is under it within `reach` (m)."""
        assert load.body_id is not None
        points = support.bearing(self._client, load.body_id, reach=reach)
        self._lay(load, surface, points[0][GAP] if points else 0.0, is_given=True)
        self._renew_tracks()

    def advance(self, dt: float) -> None:
        """Let the belts run for a tick. After a restore it is unknown how far, so their marks go."""
        before, self._ticks = self._ticks, self._subsystems.clock.ticks
        for surface, deck in self._decks.items():
            if deck.belt is not None:
                surface.travel = pm.compose(deck.belt_run(dt), surface.travel)
                if self._ticks != before + 1:
                    self._marks = {i: mark for i, mark in self._marks.items() if mark.surface is not surface}

    def look(self, tracks: Mapping[int, BodyTrack]) -> None:
        """Bring the marks up to date. `tracks` has the track of each body that is in the world."""
        self._marks = {body_id: mark for body_id, mark in self._marks.items() if self._stays(mark)}
        steered = {
            task.steered_body.body_id for task in self._subsystems.schedule.tasks() if task.steered_body
        }
        loads = {i for i, track in tracks.items() if track.falls and track.shapes and i not in steered}
        places = {i: support.bearing(self._client, i, reach=_LOW) for i in sorted(loads - self._known)}
        for body_id, points in (self._come_to_rest(loads) | places).items():
            if points and self._subsystems.poses.find(points[0][B]) is not None:
                self._lay(tracks[body_id], self.surface(points[0][B], points[0][LINK_B]), points[0][GAP])
        self._known = set(tracks)
        self._renew_tracks()

    def _come_to_rest(self, loads: set[int]) -> dict[int, list[Contact]]:
        """Return the contacts of each load that rests on a deck, and is not aboard the one with its mark."""
        if not loads:
            return {}
        riders = self._subsystems.riders
        aboard = {
            deck: loads.intersection(riders.known_riders(deck)[0]) for deck in self._subsystems.poses.decks()
        }
        by_body = {deck.token: ids for deck, ids in aboard.items()}
        marked = {
            i for i, mark in self._marks.items() if mark.is_given or i in by_body.get(mark.surface.body, ())
        }
        found = {}
        for deck, ids in aboard.items():
            for body_id in sorted(ids - marked) if bodies.alive(self._client, deck.token) else ():
                is_back = body_id in self._marks and self._marks[body_id].surface.body == deck.token
                points = [] if is_back else support.bearing(self._client, body_id, [deck.id])
                if points and self._speed_over(deck, body_id, points[0]) < _AT_REST:
                    found[body_id] = points
        return found

    def _speed_over(self, deck: Deck, body_id: int, point: Contact) -> float:
        centre, linear, angular = bodies.motion(self._client, body_id, bodies.BASE)
        velocity = RigidMotion(centre[0], linear, angular).velocity_at(point[POINT_ON_B])
        return math.dist(velocity, deck.carry_at(point[POINT_ON_B], point[LINK_B]))

    def _lay(self, load: BodyTrack, surface: MarkedSurface, gap: float, is_given: bool = False) -> None:
        assert load.body_id is not None
        shape = _frame_round(load, surface.pose(), max(0.0, gap))
        self._marks[load.body_id] = _Mark(bodies.token(self._client, load.body_id), surface, shape, is_given)

    def _stays(self, mark: _Mark) -> bool:
        surface = mark.surface
        if not (bodies.alive(self._client, mark.load) and bodies.alive(self._client, surface.body)):
            return False
        if surface.travel == pm.IDENTITY:
            return True
        place = pm.apply(surface.pose(), mark.shape.frame[0])
        low, high = bodies.bounds(self._client, surface.body.body_id)
        return all(low[axis] <= place[axis] <= high[axis] for axis in (0, 1))

    def _renew_tracks(self) -> None:
        shapes: defaultdict[MarkedSurface, list[TrackShape]] = defaultdict(list)
        for mark in self._marks.values():
            shapes[mark.surface].append(mark.shape)
        kept = {
            surface: track for surface, track in self.tracks.items() if track.shapes == shapes.get(surface)
        }
        self.tracks = {
            surface: kept.get(surface) or self._enter(BodyTrack("marks", each, surface.read))
            for surface, each in shapes.items()
        }
        decks = {surface: self._subsystems.poses.of(surface.body) for surface in shapes}
        self._decks = {surface: deck for surface, deck in decks.items() if deck is not None}


def _frame_round(load: BodyTrack, surface: Pose, gap: float) -> TrackShape:
    """Return a frame round the foot of a load as it is now, `gap` lower, in the axes of a surface."""
    poses = np.reshape(load.read(), (1, -1, 7))
    x, y, z, *turn = poses[0, 0].tolist()
    level = (x, y, z), _upright((turn[0], turn[1], turn[2], turn[3]))
    points = rotated(np.array(pm.conjugate(level[1])), load.corners_at(poses)[0] - level[0])
    low, high = points.min(axis=0), points.max(axis=0)
    (x, y, _), (length, width, _) = ((low + high) / 2).tolist(), np.maximum(high - low, 1e-3).tolist()
    bar = min(0.1 * max(length, width), _WIDEST)
    foot = pm.compose(level, ((x, y, float(low[2]) - gap), pm.NO_TURN))
    mesh = _frame(float(f"{bar / length:.1g}"), float(f"{bar / width:.1g}"))  # so that few differ
    return TrackShape(0, mesh, (length, width, 0.25 * bar), pm.compose(pm.invert(surface), foot), _RED)


def _upright(turn: pm.Quat) -> pm.Quat:
    """Return a body's axes, renamed so that Z is the one that is nearest to straight up."""
    axes: list[Vec] = [(0, 0, 1), (0, 0, -1), (1, 0, 0), (-1, 0, 0), (0, 1, 0), (0, -1, 0)]
    top = max(axes, key=lambda axis: pm.rotate(turn, axis)[2])
    pivot = pm.cross(pm.UP, top) if not top[2] else (1.0, 0.0, 0.0)
    return pm.multiply(turn, pm.from_rotation_vector(pm.scale(pivot, math.acos(top[2]))))


@functools.lru_cache(256)
def _frame(across_x: float, across_y: float) -> Mesh:
    """Return four bars round a square of side 1. Two are `across_x` wide, and two `across_y`."""
    bars: list[tuple[Vec, Vec]] = [
        ((side * (1 + across_x) / 2, 0, 0), (across_x, 1 + 2 * across_y, 1)) for side in (-1, 1)
    ]
    bars += [((0, side * (1 + across_y) / 2, 0), (1, across_y, 1)) for side in (-1, 1)]
    box = primitive("box")
    vertices = np.concatenate([box.vertices * size + at for at, size in bars])
    return Mesh(vertices, np.concatenate([box.faces + number * len(box.vertices) for number in range(4)]))
