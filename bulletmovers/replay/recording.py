"""Recording: the poses of a run, gathered as it goes and drawn afterwards.

Besides the bodies, it shows ropes, which way agents face, navmeshes, where loads began, and where movers go.
"""

import itertools
from array import array
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from bulletmovers.agents.agent import MovementAgent
from bulletmovers.bullet import bodies, visuals
from bulletmovers.core import pose as pm
from bulletmovers.core import turns
from bulletmovers.core.checks import Array
from bulletmovers.core.paths import PathAhead, Sketch
from bulletmovers.core.pose import Vec
from bulletmovers.kinematics.rigging import Line
from bulletmovers.movers.conveyor import Conveyor
from bulletmovers.navmesh.mesh import Navmesh
from bulletmovers.replay import tracks
from bulletmovers.replay.appearance import Appearance
from bulletmovers.replay.marks import Marks
from bulletmovers.replay.tracks import BodyTrack, Colour, LineTrack, Mesh, TrackShape
from bulletmovers.world.schedule import TASK, Task
from bulletmovers.world.world import World, subsystems_of

MOST_POSES = 1_000_000
"""56 MB of numbers. At this many, every other frame is dropped, and the rest come half as often."""
_FRAME_COST, _TRACK_COST, _ROPE_COST = 4, 20, 6  # the memory that each takes, in poses
_LOOK_INTERVAL = 0.09  # s between looks for a change of colour, which cost as much as a frame

_VISOR, _WALKABLE = (0.12, 0.13, 0.17, 1.0), (0.45, 0.8, 0.6, 1.0)
_INKS = {
    "route": (0.05, 0.5, 0.2),
    "link": (0.0, 0.5, 0.55),
    "zone": (0.85, 0.55, 0.0),
    "belt": (0.95, 0.8, 0.15),
    "strap": (0.16, 0.11, 0.07),
}
_PALEST = 0.62  # the mean of red, green and blue, above which a line cannot be seen on the ground
_LIFT, PATH_LIFT = 0.012, 0.04  # m by which a navmesh and a path clear their floor


class Way(NamedTuple):
    """Where a mover is going, in the colour of its body."""

    colour: Colour
    points: Sequence[Vec]
    goal: Vec


def _paths_ahead(tasks: Iterable[Task]) -> list[PathAhead]:
    """Return a path for each mover that is under way. Whatever drives a mover knows better than the mover."""
    paths: dict[int, PathAhead] = {}
    for task in tasks:
        for path in task.hooks._paths_ahead():
            if path.mover is not task.controller or id(path.mover) not in paths:
                paths[id(path.mover)] = path
    return list(paths.values())


class Recording:
    """The frames of a run. It holds a BodyTrack for each thing that was shown.

    Args:
        world: the world to record.
        fps: the frames for each simulated second. With None it is live: it has only the frame of the last
            `add_frame`.
        navmeshes: navmeshes to show.
        paths_ahead: whether to show where movers are going, and routes, links and zones.
        paths: the points of other lines to show.
        names: a label for some of the bodies that are in the world now, by id.
        marks: whether to mark where loads began.
    """

    def __init__(
        self,
        world: World,
        fps: float | None,
        navmeshes: Sequence[Navmesh] = (),
        *,
        paths_ahead: bool = False,
        paths: Sequence[Array] = (),
        names: Mapping[int, str] = {},
        marks: bool = True,
    ) -> None:
        self.is_live = fps is None
        self.times: list[float] = []
        """The seconds since it began, for each frame. A restore does not turn them back."""
        self.tracks: list[BodyTrack] = []
        self.paths_ahead: list[list[Way]] = []
        """For each frame, where the movers were going."""
        self.ropes: list[list[tuple[Vec, Vec, float, int | None]]] = []
        """For each frame, the two ends and the length of each rope, and its number if it has one."""
        self.numbered_ropes: Callable[[], Iterable[Line]] = tuple
        """Returns the ropes that a chart shows, in its order. They get its colours and numbers."""
        self.carrier: BodyTrack | None = None
        """The poses of the part that `watch` was given."""
        self._subsystems, self._client = subsystems_of(world), world.client
        self._interval, self._elapsed, self._size = 1 / (fps or 1.0), 0.0, 0
        self._with_paths, self._with_marks = paths_ahead, marks
        self._due = self._next_look = 0.0
        self._body_list = bodies.BodyList.of(self._client)
        self._appearance = Appearance(self._client)
        self._signatures: dict[int, Any] = {}
        self._bodies: dict[int, BodyTrack] = {}
        self._visors: dict[MovementAgent, BodyTrack] = {}
        self._sketches: dict[Sketch, BodyTrack] = {}
        self._rope_labels: dict[Line, BodyTrack] = {}
        self._lasting = [self._enter(walkable(mesh)) for mesh in navmeshes]
        if paths:
            lifted = ((0.0, 0.0, PATH_LIFT), pm.NO_TURN)
            self._lasting.append(self._enter(LineTrack("route", paths, _INKS["route"], lambda: lifted)))
        self._names, self._marks = dict(names), Marks(world, self._enter)
        self._look()

    def mark(self, deck_id: int, rider: int, link: int = bodies.BASE, reach: float = 0.0) -> None:
        """Show on any part where a rider is now. It may be `reach` m above what it will stand on."""
        if self._bodies[rider].shapes:
            self._marks.lay(self._bodies[rider], self._marks.surface(deck_id, link), reach)

    def draw_straps(self, body_id: int, lines: Array) -> None:
        """Show lines on a body, in its axes, as ropes are shown. Call this before the first frame."""
        frame = partial(bodies.pivot, self._client, body_id)
        self._lasting.append(self._enter(LineTrack("strap", lines, _INKS["strap"], frame)))

    def draw_hooks(self, body_id: int, hooks: Sequence[Vec]) -> None:
        """Join points of a body, in its axes, to what is drawn of it. It may collide by a larger shape."""
        pivot = np.array(tracks.pose_numbers(bodies.pivot(self._client, body_id)))
        if hooks and (track := self._bodies[body_id]).shapes:
            nearest = track.nearest_to(turns.applied(pivot, np.array(hooks)))
            self.draw_straps(
                body_id, np.stack([hooks, turns.applied(turns.inverted(pivot), nearest)], axis=1)
            )

    def watch(self, deck_id: int, link: int) -> None:
        """Keep the poses of a part, as the `carrier`. Call this before the first frame."""
        self.carrier = self._enter(BodyTrack("carrier", [], self._marks.surface(deck_id, link).read))
        self._lasting.append(self.carrier)

    def advance(self, dt: float) -> None:
        """Let time pass, and add a frame if one is due."""
        self._elapsed += dt
        self._marks.advance(dt)
        if self._elapsed + 0.5 * dt >= self._due and not self.is_live:
            self.add_frame()

    def finish(self) -> None:
        """Add a last frame, if the world is still there and has run since the one before."""
        if self._elapsed > self.times[-1] and not self._subsystems.client.closed:
            self._next_look = 0.0
            self.add_frame()

    def add_frame(self) -> None:
        if self.is_live:
            self._forget_frames()
        tasks, lines = self._subsystems.schedule.tasks(), self._subsystems.rigging.lines()
        numbers = {line: number for number, line in enumerate(self.numbered_ropes()) if line in lines}
        self._rope_labels = {
            line: self._rope_labels.get(line) or self._enter(rope_label(self._client, line, number))
            for line, number in numbers.items()
        }
        if self._elapsed >= self._next_look or not self._body_list.is_current():
            self._look()
        self._find_agents([task.controller for task in tasks])
        changing = self._visors, self._bodies, self._sketches, self._marks.tracks, self._rope_labels
        size, client = _FRAME_COST, self._client
        for track in itertools.chain(self._lasting, *(each.values() for each in changing)):
            track.numbers.fromlist(track.read())
            size += len(track.links)
        self.times.append(self._elapsed)
        self.paths_ahead.append([self._way(path) for path in _paths_ahead(tasks)] if self._with_paths else [])
        self.ropes.append(
            [
                (line.ends[0].place(client), line.ends[1].place(client), line.length, numbers.get(line))
                for line in lines
            ]
        )
        self._size += size + _ROPE_COST * len(lines) + sum(len(way.points) for way in self.paths_ahead[-1])
        if self._size > MOST_POSES and len(self.times) > 2 and len(self.times) % 2:
            self._thin()
        self._due = (round(self._elapsed / self._interval) + 1) * self._interval
        if self.is_live:
            self.tracks = [track for track in self.tracks if track.frames]

    def _forget_frames(self) -> None:
        self.times, self.paths_ahead, self.ropes, self._size, self._next_look = [], [], [], 0, 0.0
        for track in self.tracks:
            track.numbers = array("d")

    def _look(self) -> None:
        """Look for what has come, gone or changed."""
        self._next_look = self._elapsed + _LOOK_INTERVAL
        self._find_bodies()
        if self._with_marks:
            self._marks.look(self._bodies)
        tasks, known = self._subsystems.schedule.tasks(), self._sketches
        if not self._with_paths:
            tasks = tuple(task for task in tasks if isinstance(task.controller, Conveyor))
        found = [(task, sketch) for task in tasks for sketch in task.hooks._sketches()]
        self._sketches = {sketch: known.get(sketch) or self._draw(task, sketch) for task, sketch in found}

    def _draw(self, task: Task, sketch: Sketch) -> BodyTrack:
        colour = self._ink(task) if sketch.kind == "route" else _INKS[sketch.kind]
        return self._enter(LineTrack(sketch.kind, sketch.lines(), colour, sketch.frame))

    def _way(self, path: PathAhead) -> Way:
        return Way(self._ink(getattr(path.mover, TASK, None)), path.points, path.goal)

    def _ink(self, task: Task | None) -> Colour:
        """Return the colour for a mover's lines: that of its body, or darker if that is pale."""
        track = self._bodies.get(task.bodies[0].body_id) if task is not None and task.bodies else None
        if track is None or not track.shapes:
            return _INKS["route"]
        shade = _PALEST / max(_PALEST, sum(track.colour) / 3)
        return tuple(shade * part for part in track.colour)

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
                    self._names.pop(body_id, None)
                    del self._bodies[body_id], self._signatures[body_id]
        ids, known = self._body_list.ids, self._signatures
        self._signatures = dict(zip(ids, visuals.signatures(self._client, ids), strict=True))
        for body_id, signature in self._signatures.items():
            if known.get(body_id) != signature:
                is_deck = self._subsystems.poses.find(body_id) is not None
                self._bodies[body_id] = self._enter(self._appearance.track(body_id, is_deck=is_deck))
                self._bodies[body_id].label = self._names.get(body_id)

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
    shape = TrackShape(
        0, tracks.primitive("box"), size, ((0.8 * radius, 0.0, 0.85 * height), pm.NO_TURN), _VISOR
    )
    return BodyTrack("facing", [shape], lambda: [*agent.position.tolist(), *pm.from_yaw(agent.yaw)])


def rope_label(client: int, line: Line, number: int) -> BodyTrack:
    """Return a track that shows a rope's number at its middle."""

    def read() -> list[float]:
        return [*pm.scale(pm.add(*(end.place(client) for end in line.ends)), 0.5), *pm.NO_TURN]

    track = BodyTrack("rope", [], read)
    track.label = str(number)
    return track


def walkable(navmesh: Navmesh) -> BodyTrack:
    """Return a track that shows a navmesh."""
    surface = navmesh._surface
    mesh = Mesh(surface.vertices, surface.triangles, closed=False)

    def read() -> list[float]:
        return tracks.pose_numbers(navmesh._pose() or pm.IDENTITY)

    return BodyTrack(
        "navmesh", [TrackShape(0, mesh, (1.0, 1.0, 1.0), ((0.0, 0.0, _LIFT), pm.NO_TURN), _WALKABLE)], read
    )
