"""Showing a recording in viser's scene. A page plays all its frames there, and a live view the latest."""

from __future__ import annotations

import itertools
import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import trimesh
import viser
from numpy.typing import NDArray
from trimesh.visual import TextureVisuals
from trimesh.visual.material import PBRMaterial

from bulletmovers.bullet.view import FIELD_OF_VIEW, Camera
from bulletmovers.core.checks import Array
from bulletmovers.core.turns import applied, composed, inverted, product
from bulletmovers.replay import lines
from bulletmovers.replay.framing import Framing, Label, labels
from bulletmovers.replay.lines import Lines
from bulletmovers.replay.recording import Recording
from bulletmovers.replay.tracks import BodyTrack, Colour, LineTrack, Mesh, TrackShape, pose_numbers

_MOST_UPDATES, _MOST_POSES = 200_000, 1_000_000  # messages, and poses in them; more, and frames are left out
_DETAIL = 5e-5  # of a pose, as an angle seen from the camera: a twentieth of a pixel
_COARSEST = 0.001  # m, as one may zoom in
_PATH_RATE = 10.0  # Hz
_THICKNESS = {"zone": 1.5}  # pixels, of the lines that are not 3 thick
_HEIGHT = 500  # pixels of a small view, in which labels must still be clear of one another

_GAMMA = 2.2  # viser takes these colours to be linear
_ABSENT = 1e-6  # the scale of a slot that nobody uses; 0 would make a singular matrix


class Stage:
    """viser's scene, with its lights, its grid and a node for each thing that is shown.

    A page's camera cannot follow anything, so the node "/world" moves instead. A browser has single
    precision, so positions in that node are from an `origin` near the action. viser moves a node one drawing
    earlier than it changes what is in it, which would make a followed body shake. So moving bodies, their
    labels and their ropes are outside that node, and are placed in the view directly.

    Args:
        server: the server whose scene it is.
        origin: a point in the world.
        framing: says where the ground is.
        camera: the first view, in the axes of the scene.
    """

    def __init__(self, server: viser.ViserServer, origin: Array, framing: Framing, camera: Camera) -> None:
        self.scene, self.origin, self._server = server.scene, origin, server
        self._nodes: dict[Hashable, Any] = {}
        self._numbers = itertools.count()
        self._lines: dict[str, Lines] = {}
        self.scene.configure_environment_map(None)  # viser's own lights bleach the colours
        self.scene.configure_default_lights(False)
        self.scene.add_light_ambient("/light/sky", intensity=1.5)
        self.scene.add_light_directional(
            "/light/sun", intensity=2.2, cast_shadow=True, position=(-0.25, -0.5, 0.82)
        )
        self.world = self.scene.add_frame("/world", show_axes=False)
        self.aim(framing, camera)

    def aim(self, framing: Framing, camera: Camera) -> None:
        """Set the view that a browser starts with, and lay a grid that suits it."""
        self.camera, start, distance = camera, self._server.initial_camera, camera.distance
        start.position, start.look_at = camera.offset + camera.target, camera.target
        start.fov, start.near, start.far = math.radians(FIELD_OF_VIEW), distance / 200, 100 * distance
        self.ground, cell = framing.ground, framing.cell(distance)
        self._section, self._lift = 5 * cell, 0.001 * distance if framing.floors else -0.002
        size = 2 * self._section * math.ceil(10 * distance / self._section)
        self.grid = self.scene.add_grid(
            "/world/ground",
            size,
            size,
            cell_size=cell,
            section_size=self._section,
            cell_color=(175, 180, 188),
            section_color=(120, 128, 140),
            fade_distance=5 * distance,
            shadow_opacity=0.0 if framing.floors else 0.2,
        )

    def grid_places(self, focus: Array) -> Array:
        """Return a place for the grid under each pose of the view. Its lines fall on round coordinates."""
        places = np.round(applied(focus, np.array(self.camera.target)) / self._section) * self._section
        places[:, 2] = self.ground + self._lift
        return np.asarray(places - self.origin)

    def node(self, key: Hashable, add: Callable[[int], Any]) -> Any:
        """Return the node that has a key. If there is none, `add` makes it from a number for its name."""
        if key not in self._nodes:
            self._nodes[key] = add(next(self._numbers))
        return self._nodes[key]

    def keep_only(self, keys: Iterable[Hashable]) -> None:
        for key in self._nodes.keys() - keys:
            self._nodes.pop(key).remove()

    def draw(self, name: str, drawn: Lines) -> None:
        """Show lines in the node of that name, in place of those that it had."""
        before = self._lines.get(name)
        if len(drawn.segments) if before is None else not all(map(np.array_equal, drawn, before)):
            self._lines[name] = drawn
            self.add_lines(name, drawn)

    def add_lines(self, name: str, drawn: Lines, kind: str = "") -> viser.LineSegmentsHandle:
        if not len(drawn.segments):  # viser needs at least one
            drawn = Lines.of([(np.full((1, 2, 3), (0, 0, -1e5)), (0.0, 0.0, 0.0))])
        colours = np.repeat(_linear(drawn.colours)[:, None], 2, axis=1)
        return self.scene.add_line_segments(
            name, drawn.segments, colours, thickness=_THICKNESS.get(kind, 3.0), thickness_units="screen"
        )


class Script:
    """What to do on a stage in each frame of a recording. Making one removes all other nodes.

    `focus` has the pose in the world of the scene's axes, for each frame.
    """

    def __init__(self, stage: Stage, recording: Recording, focus: Array) -> None:
        self._stage, self._recording = stage, recording
        self._cues: defaultdict[int, list[Callable[[], object]]] = defaultdict(list)
        self._keys: list[Hashable] = []
        self._world = composed(inverted(focus), np.array([*stage.origin, 0, 0, 0, 1]))  # its node's poses
        groups, texts = mesh_groups(recording, stage.origin), labels(recording, focus, stage.camera, _HEIGHT)
        sketches = [each for each in recording.tracks if isinstance(each, LineTrack) and len(each.segments)]
        self._frames = _frames_to_show(recording, groups, [*sketches, *(label.track for label in texts)])
        self._animate(stage.world, _placed(self._world))
        self._animate(stage.grid, {"position": stage.grid_places(focus)})
        for group in groups:
            self._add_mesh_group(group)
        for track in sketches:
            self._add_sketch(track)
        for label in texts:
            self._add_label(label)
        stage.keep_only(self._keys)
        for frame in _path_frames(recording.times):
            self._cues[frame].append(partial(self._draw_paths, frame))
        for frame in self._frames:
            self._cues[frame].append(partial(self._draw_ropes, frame))

    def play(self, frame: int) -> None:
        """Show a frame. Each can be played once, in their order."""
        for action in self._cues.pop(frame, ()):
            action()

    def _node(self, key: Hashable, add: Callable[[int], Any]) -> Any:
        self._keys.append(key)
        return self._stage.node(key, add)

    def _add_mesh_group(self, group: MeshGroup) -> None:
        positions, turns, mesh = group.positions, group.turns, group.mesh
        if not group.is_still:
            positions, turns = (
                applied(self._world[:, None], positions),
                product(self._world[:, None, 3:], turns),
            )
        series: dict[str, Any] = {
            "batched_positions": _rounded(positions, min(_DETAIL * self._stage.camera.distance, _COARSEST)),
            "batched_wxyzs": _rounded(np.roll(turns, 1, axis=-1), _DETAIL),
            "batched_scales": group.scales,
            **({} if mesh.texture else {"batched_colors": group.colours}),
        }
        is_solid = mesh.closed and bool((group.scales > 0).all())

        def add(number: int) -> object:
            scene, folder = self._stage.scene, "/world/scenery" if group.is_still else "/bodies"
            name = f"{folder}/{group.name.replace('/', ' ')} ({number})"
            options = {"lod": "off", **{key: values[0] for key, values in series.items()}}
            if mesh.texture is not None:
                return scene.add_batched_meshes_trimesh(name, _textured(group, is_solid), **options)
            return scene.add_batched_meshes_simple(
                name,
                mesh.vertices,
                mesh.faces,
                opacity=group.opacity if group.opacity < 1 else None,
                flat_shading=True,
                side="front" if is_solid else "double",
                **options,
            )

        self._animate(self._node((mesh, group.opacity, group.is_still, group.tint, is_solid), add), series)

    def _add_sketch(self, track: LineTrack) -> None:
        poses, middle = track.poses[:, 0].copy(), track.segments.mean(axis=(0, 1))
        poses[:, :3] = applied(poses, middle) - self._stage.origin

        def add(number: int) -> object:
            drawn = Lines.of([(track.segments - middle, track.colour)])
            return self._stage.add_lines(f"/world/{track.name}s/{number}", drawn, track.name)

        self._follow(self._node(track, add), track, _placed(poses))

    def _add_label(self, label: Label) -> None:
        def add(number: int) -> object:
            return self._stage.scene.add_label(
                f"/labels/{number}", label.text, anchor="bottom-center" if label.is_above else "top-center"
            )

        gap = (0.005 if label.is_above else -0.005) * self._stage.camera.distance
        places = applied(self._world[label.track.frames], label.points - self._stage.origin)
        self._follow(self._node(label.track, add), label.track, {"position": places + (0, 0, gap)})

    def _follow(self, handle: object, track: BodyTrack, series: Mapping[str, Array]) -> None:
        """Animate a node by series that cover only a track's frames, and hide it in the others."""
        frames = np.arange(len(self._recording.times))
        nearest = np.clip(frames - track.first, 0, len(track.frames) - 1)
        whole = {name: _rounded(values, _DETAIL)[nearest] for name, values in series.items()}
        self._animate(handle, {**whole, "visible": nearest == frames - track.first})

    def _animate(self, handle: object, series: Mapping[str, Any]) -> None:
        """Give attributes of a node a value in each frame."""
        for name, values in series.items():
            shown = values[self._frames if len(values) > 1 else [0]]
            changes = np.flatnonzero((shown[1:] != shown[:-1]).any(axis=tuple(range(1, shown.ndim)))) + 1
            for index in [0, *changes.tolist()]:
                value = shown[index] if shown.ndim > 1 else shown[index].item()
                self._cues[self._frames[index]].append(partial(setattr, handle, name, value))

    def _draw_paths(self, frame: int) -> None:
        self._stage.draw("/world/paths", lines.paths(self._recording, frame).moved(-self._stage.origin))

    def _draw_ropes(self, frame: int) -> None:
        drawn = lines.ropes(self._recording, frame, self._stage.ground).moved(-self._stage.origin)
        self._stage.draw("/ropes", drawn._replace(segments=applied(self._world[frame], drawn.segments)))


def _placed(poses: Array) -> dict[str, Array]:
    """Return the attributes that give a node some poses."""
    return {"position": poses[:, :3], "wxyz": np.roll(poses[:, 3:], 1, axis=1)}


def _frames_to_show(
    recording: Recording, groups: Sequence[MeshGroup], others: Sequence[BodyTrack]
) -> list[int]:
    """Return the frames that a page has room for. `others` are the tracks that have a node of their own."""
    updates = sum(2 * len(group.positions) for group in groups) + sum(map(bool, recording.ropes))
    updates += sum(len(track.frames) for track in others if np.ptp(track.poses, axis=0).any())
    poses = sum(group.positions[..., 0].size for group in groups)
    count, stride = len(recording.times), 1 + max(updates // _MOST_UPDATES, poses // _MOST_POSES)
    return sorted({*range(0, count, stride), count - 1})


def _textured(group: MeshGroup, is_solid: bool) -> trimesh.Trimesh:
    """Return a group's mesh with its texture, as a matt surface."""
    mesh = group.mesh
    assert mesh.texture is not None
    material = PBRMaterial(
        baseColorTexture=mesh.texture.image,
        baseColorFactor=(*group.colours.max(axis=(0, 1)), round(255 * group.opacity)),
        metallicFactor=0.0,
        roughnessFactor=1.0,
        alphaMode="BLEND" if group.opacity < 1 else "OPAQUE",
        doubleSided=not is_solid,
    )
    visual = TextureVisuals(mesh.texture.uvs, material)
    return trimesh.Trimesh(mesh.vertices, mesh.faces, visual=visual, process=False)


def _linear(colours: Any) -> NDArray[np.uint8]:
    return np.asarray(np.round(255 * np.clip(colours, 0, 1) ** _GAMMA), np.uint8)


def _rounded(values: Array, step: float) -> NDArray[np.float32]:
    """Round to a power of two, so that the last bits are zero. Their noise would be slow to compress."""
    step = 2.0 ** math.floor(math.log2(step))
    return np.asarray(np.round(values / step) * step + 0.0, np.float32)


def _path_frames(times: Sequence[float]) -> Iterator[int]:
    """Yield the frames in which the paths are drawn anew."""
    due = 0.0
    for frame, time in enumerate(times):
        if time >= due or frame + 1 == len(times):
            due = time + 0.99 / _PATH_RATE
            yield frame


class MeshGroup(NamedTuple):
    """All the copies of one mesh, which a page moves with one message in each frame.

    The arrays are by frame and slot. A group that never changes has a single frame.
    """

    name: str
    mesh: Mesh
    opacity: float
    is_still: bool
    tint: Colour  # of a textured mesh
    positions: Array
    turns: Array
    scales: NDArray[np.float32]
    colours: NDArray[np.uint8]


def mesh_groups(recording: Recording, origin: Array) -> list[MeshGroup]:
    """Group a recording's shapes by mesh and opacity, with their positions relative to `origin`.

    The copies of a mesh that has a texture cannot differ in colour, so those are grouped by that too.
    """
    groups: defaultdict[Any, list[tuple[BodyTrack, TrackShape]]] = defaultdict(list)
    for track in recording.tracks:
        lasts = not recording.is_live and len(track.frames) == len(recording.times)
        is_still = lasts and not np.ptp(track.poses, axis=0).any()
        for shape in track.shapes if track.frames else ():
            tint = shape.colour if shape.mesh.texture else ()
            groups[shape.mesh, round(shape.colour[3], 1), is_still, tint].append((track, shape))
    return [
        MeshGroup(
            _name_for(members),
            mesh,
            opacity,
            is_still,
            tint,
            *_copies(members, 1 if is_still else len(recording.times), origin),
        )
        for (mesh, opacity, is_still, tint), members in groups.items()
    ]


def _name_for(members: list[tuple[BodyTrack, TrackShape]]) -> str:
    names = list(dict.fromkeys(track.name for track, _ in members))
    return ", ".join(names[:3]) + (f" and {len(names) - 3} more" if len(names) > 3 else "")


def _copies(
    members: list[tuple[BodyTrack, TrackShape]], frames: int, origin: Array
) -> tuple[Array, Array, NDArray[np.float32], NDArray[np.uint8]]:
    """Return the arrays of a MeshGroup."""
    slots, shapes = _slots([track.frames for track, _ in members]), [shape for _, shape in members]
    owners = np.full((frames, max(slots) + 1), -1)  # the member in each slot; the last row below is nobody's
    links = np.tile((*origin, 0.0, 0.0, 0.0, 1.0), (*owners.shape, 1))
    for number, (slot, (track, shape)) in enumerate(zip(slots, members, strict=True)):
        there = slice(track.first, track.frames.stop)
        owners[there, slot], links[there, slot] = number, track.poses[:frames, shape.pose_index]
    poses = composed(
        links, np.array([*(pose_numbers(each.frame) for each in shapes), (0,) * 6 + (1,)])[owners]
    )
    scales = np.array([*(each.scale for each in shapes), (_ABSENT,) * 3], np.float32)
    colours = _linear([*(each.colour[:3] for each in shapes), (0, 0, 0)])
    return poses[..., :3] - origin, poses[..., 3:], scales[owners], colours[owners]


def _slots(spans: list[range]) -> list[int]:
    """Return a slot for each span of frames. The spans come in order, and a free slot is used again."""
    ends: list[int] = []
    slots, earliest = [], 0
    for span in spans:
        if not ends or earliest > span.start:
            slots.append(len(ends))
            ends.append(span.stop)
            earliest = span.stop if len(ends) == 1 else min(earliest, span.stop)
        else:
            slots.append(ends.index(earliest))
            ends[slots[-1]] = span.stop
            earliest = min(ends)
    return slots
