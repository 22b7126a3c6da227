"""Recording: the poses of a run, gathered as it goes and drawn afterwards.

Besides the bodies, it shows ropes, which way agents face, navmeshes, and where loads began.
"""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from bulletmovers.agents.agent import MovementAgent
from bulletmovers.bullet import bodies, visuals
from bulletmovers.core import pose as pm
from bulletmovers.core.cframe import from_pose
from bulletmovers.core.paths import PathAhead
from bulletmovers.core.pose import Pose, Vec
from bulletmovers.navmesh.mesh import Navmesh, placed_surface
from bulletmovers.replay import tracks
from bulletmovers.replay.appearance import Appearance
from bulletmovers.replay.tracks import BodyTrack, Mesh, TrackShape, corners_at
from bulletmovers.sim.schedule import Task
from bulletmovers.sim.world import World, subsystems_of

MOST_POSES = 1_000_000
"""56 MB of numbers. At this many, every other frame is dropped, and the rest come half as often."""
_FRAME_COST, _TRACK_COST, _ROPE_COST = 4, 20, 6  # the memory that each takes, in poses
_LOOK_INTERVAL = 0.09  # s between looks for a change of colour, which cost as much as a frame

_VISOR, _MARK, _WALKABLE = (0.12, 0.13, 0.17, 1.0), (0.9, 0.1, 0.1, 1.0), (0.45, 0.8, 0.6, 1.0)
_LIFT = 0.012  # m by which a navmesh clears its floor


def _paths_ahead(tasks: Iterable[Task]) -> list[PathAhead]:
    """Return a path for each mover that is under way. Whatever drives a mover knows better than the mover."""
    paths: dict[int, PathAhead] = {}
    for task in tasks:
        for path in () if task.paths_ahead is None else task.paths_ahead():
            if path.mover is not task.controller or id(path.mover) not in paths:
                paths[id(path.mover)] = path
    return list(paths.values())


class Recording:
    """The frames of a run. It holds a BodyTrack for each thing that was shown."""

    def __init__(
        self, world: World, fps: float, navmeshes: Sequence[Navmesh] = (), *, paths_ahead: bool = False
    ) -> None:
        self.times: list[float] = []
        """The seconds since it began, for each frame. A restore does not turn them back."""
        self.tracks: list[BodyTrack] = []
        self.paths_ahead: list[list[PathAhead]] = []
        """For each frame, where the movers were going."""
        self.ropes: list[list[tuple[Vec, Vec, float]]] = []
        """For each frame, the two ends and the length of each rope."""
        self._subsystems, self._client = subsystems_of(world), world.client
        self._interval, self._elapsed, self._size, self._with_paths = 1 / fps, 0.0, 0, paths_ahead
        self._due = self._next_look = 0.0
        self._body_list = bodies.BodyList.of(self._client)
        self._appearance = Appearance(self._client)
        self._signatures: dict[int, Any] = {}
        self._bodies: dict[int, BodyTrack] = {}
        self._visors: dict[MovementAgent, BodyTrack] = {}
        self._navmeshes = [self._enter(walkable(mesh)) for mesh in navmeshes]
        self._find_bodies()
        self._mark_riders()

    def mark(self, deck_id: int, rider: int, link: int = bodies.BASE) -> None:
        """Show, on the deck, where the rider is now. The mark lasts until the deck changes its looks."""
        deck, load = self._bodies[deck_id], self._bodies[rider]
        if load.shapes and link in deck.links:
            deck.shapes += mark(deck, deck.links.index(link), load)

    def advance(self, dt: float) -> None:
        """Let time pass, and add a frame if one is due."""
        self._elapsed += dt
        if self._elapsed + 0.5 * dt >= self._due:
            self.add_frame()

    def finish(self) -> None:
        """Add a last frame, if the world is still there and has run since the one before."""
        if self._elapsed > self.times[-1] and not self._subsystems.client.closed:
            self._next_look = 0.0
            self.add_frame()

    def add_frame(self) -> None:
        tasks = self._subsystems.schedule.tasks()
        if self._elapsed >= self._next_look or not self._body_list.is_current():
            self._find_bodies()
        self._find_agents([task.controller for task in tasks])
        size = _FRAME_COST
        for track in (*self._navmeshes, *self._visors.values(), *self._bodies.values()):
            track.numbers.fromlist(track.read())
            size += len(track.links)
        self.times.append(self._elapsed)
        self.paths_ahead.append(_paths_ahead(tasks) if self._with_paths else [])
        client, lines = self._client, self._subsystems.rigging.lines()
        self.ropes.append(
            [(line.ends[0].place(client), line.ends[1].place(client), line.length) for line in lines]
        )
        self._size += size + _ROPE_COST * len(lines) + sum(len(way.points) for way in self.paths_ahead[-1])
        if self._size > MOST_POSES and len(self.times) > 2 and len(self.times) % 2:
            self._thin()
        self._due = (round(self._elapsed / self._interval) + 1) * self._interval

    def _find_agents(self, controllers: Sequence[object]) -> None:
        agents = [
            agent
            for agent in controllers
            if isinstance(agent, MovementAgent) and agent.body_id in self._bodies
        ]
        self._visors = {agent: self._visors.get(agent) or self._enter(visor(agent)) for agent in agents}

    def _find_bodies(self) -> None:
        """Start and end tracks for the bodies that came, went or changed their looks."""
        if not self._body_list.is_current():
            before, self._body_list = self._body_list, bodies.BodyList.of(self._client)
            present = set(self._body_list.data)
            for body_id, data in zip(before.ids, before.data, strict=True):
                if data not in present:
                    self._appearance.forget(body_id)
                    del self._bodies[body_id], self._signatures[body_id]
        ids, known = self._body_list.ids, self._signatures
        self._signatures = dict(zip(ids, visuals.signatures(self._client, ids), strict=True))
        self._next_look = self._elapsed + _LOOK_INTERVAL
        for body_id, signature in self._signatures.items():
            if known.get(body_id) != signature:
                is_deck = self._subsystems.poses.find(body_id) is not None
                self._bodies[body_id] = self._enter(self._appearance.track(body_id, is_deck=is_deck))

    def _mark_riders(self) -> None:
        """Mark where each load stands on its deck. Agents get no mark, as they are meant to move."""
        riders = self._subsystems.riders
        for deck in self._subsystems.poses.decks():
            aboard = riders.on_top(deck.id) if bodies.alive(self._client, deck.token) else {}
            for rider, link in aboard.items():
                if riders.find_floating(rider) is None:
                    self.mark(deck.id, rider, link)

    def _enter(self, track: BodyTrack) -> BodyTrack:
        track.first = len(self.times)
        self.tracks.append(track)
        self._size += _TRACK_COST
        return track

    def _thin(self) -> None:
        """Drop every other frame.

        Their number must be odd, so that the last stays, with all who are in it.
        """
        self.times, self.paths_ahead, self.ropes = self.times[::2], self.paths_ahead[::2], self.ropes[::2]
        self._interval *= 2
        for track in self.tracks:
            track.thin()
        self.tracks = [track for track in self.tracks if track.frames]
        self._size = sum(_TRACK_COST + len(track.links) * len(track.frames) for track in self.tracks)
        self._size += _ROPE_COST * sum(map(len, self.ropes))
        self._size += sum(
            _FRAME_COST + sum(len(way.points) for way in paths_ahead) for paths_ahead in self.paths_ahead
        )


def visor(agent: MovementAgent) -> BodyTrack:
    """Return a track that shows which way an agent faces."""
    radius, height = agent.radius, agent.height
    size = (0.7 * radius, 1.1 * radius, min(0.12 * height, radius))
    shape = TrackShape(0, tracks.BOX, size, ((0.8 * radius, 0.0, 0.85 * height), pm.NO_TURN), _VISOR)
    return BodyTrack("facing", [shape], lambda: [*agent.position.tolist(), *pm.from_yaw(agent.yaw)])


def walkable(navmesh: Navmesh) -> BodyTrack:
    """Return a track that shows a navmesh."""
    surface = placed_surface(navmesh)[0]
    mesh = Mesh(surface.vertices, surface.triangles, closed=False)

    def read() -> list[float]:
        position, turn = placed_surface(navmesh)[1] or pm.IDENTITY
        return [*position, *turn]

    return BodyTrack(
        "navmesh", [TrackShape(0, mesh, (1.0, 1.0, 1.0), ((0.0, 0.0, _LIFT), pm.NO_TURN), _WALKABLE)], read
    )


def mark(deck: BodyTrack, pose_index: int, rider: BodyTrack) -> list[TrackShape]:
    """Return the bars of a frame round the place where a rider is now, fixed to a link of its deck."""
    position, turn = _pose(rider, 0)
    level = (position, pm.from_yaw(pm.yaw_of(turn)))
    matrix = from_pose(level).to_matrix()
    corners = corners_at(rider.shapes, np.reshape(rider.read(), (1, -1, 7)))[0]
    points = (corners - matrix[:3, 3]) @ matrix[:3, :3]
    low, high = points.min(axis=0), points.max(axis=0)
    (x, y, _), (length, width, _) = ((low + high) / 2).tolist(), (high - low).tolist()
    line = 0.1 * min(max(length, width), 0.6)
    on_deck = pm.compose(pm.invert(_pose(deck, pose_index)), level)
    bars = [((x + side * (length + line) / 2, y), (line, width + 2 * line)) for side in (-1, 1)]
    bars += [((x, y + side * (width + line) / 2), (length, line)) for side in (-1, 1)]
    return [
        TrackShape(
            pose_index,
            tracks.BOX,
            (*size, 0.25 * line),
            pm.compose(on_deck, ((*at, low[2]), pm.NO_TURN)),
            _MARK,
        )
        for at, size in bars
    ]


def _pose(track: BodyTrack, pose_index: int) -> Pose:
    x, y, z, a, b, c, d = track.read()[7 * pose_index : 7 * pose_index + 7]
    return (x, y, z), (a, b, c, d)
