"""Writing a recording as one HTML file, with viser. Its server runs only meanwhile, on the loopback."""

from __future__ import annotations

import itertools
import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import trimesh
import viser
from numpy.typing import NDArray
from trimesh.visual import TextureVisuals
from trimesh.visual.material import PBRMaterial

from bulletmovers.bullet.view import FIELD_OF_VIEW, Camera
from bulletmovers.core.checks import Array
from bulletmovers.core.files import write_whole
from bulletmovers.core.turns import inverse, product, rotated
from bulletmovers.replay import lines
from bulletmovers.replay.framing import Framing, Label
from bulletmovers.replay.lines import Lines
from bulletmovers.replay.notes import ASPECT, HOLD, Notes, with_notes
from bulletmovers.replay.recording import Recording
from bulletmovers.replay.server import local_server
from bulletmovers.replay.tracks import BodyTrack, Colour, LineTrack, Mesh, TrackShape

Script: TypeAlias = defaultdict[int, list[Callable[[], object]]]
"""What to do in each frame."""

_MOST_UPDATES, _MOST_POSES = 200_000, 1_000_000  # messages, and poses in them; more, and frames are left out
_DETAIL = 5e-5  # of a pose, as an angle seen from the camera: a twentieth of a pixel
_COARSEST = 0.001  # m, as one may zoom in
_PATH_RATE, _TRAIL_PIECES = 10.0, 300  # Hz; and the steps in which trails grow
_THICKNESS = {"zone": 1.5}  # pixels, of the lines that are not 3 thick
_HEIGHT = 500  # pixels of a small view, in which labels must still be clear of one another

_GAMMA = 2.2  # viser takes these colours to be linear
_ABSENT = 1e-6  # the scale of a slot that nobody uses; 0 would make a singular matrix


def write_page(framing: Framing, path: Path, notes: Notes) -> None:
    times, camera = framing.recording.times, framing.camera(ASPECT)
    with local_server() as server, server.atomic():  # or each message would wake the server's thread
        _aim(server, camera)
        _light(server.scene)
        script = _Stage(server.scene, framing, camera).script
        serializer = server.get_scene_serializer()
        for frame, wait in enumerate([*np.diff(times).tolist(), HOLD * (len(times) > 1)]):
            for action in script.pop(frame, ()):
                action()
            serializer.insert_sleep(wait)
        viewer = serializer.as_html()
    named = {track.body_id: track for track in framing.recording.tracks if track.label and track.shapes}
    key = [(track.label or "", track.colour) for track in named.values()]
    page = with_notes(viewer, notes, key, is_still=len(times) == 1)
    write_whole(path, lambda draft: draft.write_text(page, encoding="utf-8", errors="replace"))


def _aim(server: viser.ViserServer, camera: Camera) -> None:
    start = server.initial_camera
    start.position, start.look_at, start.fov = camera.offset, (0, 0, 0), math.radians(FIELD_OF_VIEW)
    start.near, start.far = camera.distance / 200, 100 * camera.distance


def _light(scene: viser.SceneApi) -> None:
    """Set lights of our own, because viser's bleach the colours."""
    scene.configure_environment_map(None)
    scene.configure_default_lights(False)
    scene.add_light_ambient("/light/sky", intensity=1.5)
    scene.add_light_directional("/light/sun", intensity=2.2, cast_shadow=True, position=(-0.25, -0.5, 0.82))


class _Stage:
    """Sets a recording up in viser's scene, and writes the `script` that plays it.

    A page's camera cannot follow anything, so the node "/world" moves instead. A page has single precision,
    so positions in that node are from an origin near the action. viser moves a node one drawing earlier than
    it changes what is in it, which would make a followed body shake. So moving bodies, their labels and their
    ropes are outside that node, and are placed in the view directly.
    """

    def __init__(self, scene: viser.SceneApi, framing: Framing, camera: Camera) -> None:
        self._scene, self._framing, self._camera, recording = scene, framing, camera, framing.recording
        self._origin = framing.focus[0, :3] + rotated(framing.focus[0, 3:], np.array(camera.target))
        self._turns = inverse(framing.focus[:, 3:])  # of the world in the view, in each frame
        self._shifts = rotated(self._turns, self._origin - framing.focus[:, :3]) - camera.target
        self.script: Script = defaultdict(list)
        groups, labels = mesh_groups(recording, self._origin), framing.labels(camera, _HEIGHT)
        sketches = [each for each in recording.tracks if isinstance(each, LineTrack) and len(each.segments)]
        self._frames = _frames_to_show(recording, groups, [*sketches, *(label.track for label in labels)])
        self._add_world()
        for number, group in enumerate(groups):
            self._add_mesh_group(group, number)
        for number, track in enumerate(sketches):
            self._add_sketch(track, number)
        for number, label in enumerate(labels):
            self._add_label(label, number)
        self._add_changing_lines("/world/paths", _path_frames(recording.times), self._paths)
        self._add_changing_lines("/ropes", self._frames, self._ropes)
        self._add_trails()

    def _in_view(self, points: Array, frames: range) -> Array:
        """Convert (n, k, 3) points from the node "/world" to the view. `frames` has n frames, or one."""
        return np.asarray(rotated(self._turns[frames, None], points) + self._shifts[frames, None])

    def _add_world(self) -> None:
        """Add the node "/world", and the grid."""
        framing, distance, origin = self._framing, self._camera.distance, self._origin
        world = self._scene.add_frame("/world", show_axes=False)
        self._animate(world, {"position": self._shifts, "wxyz": np.roll(self._turns, 1, axis=1)})
        cell = framing.cell(distance)
        size = 20 * distance + 2 * float(np.ptp(framing.focus[:, :3], axis=0).max())
        size = 10 * cell * math.ceil(size / cell / 10)
        x, y = -origin[:2] % (5 * cell)  # so that its lines fall on round coordinates
        self._scene.add_grid(
            "/world/ground",
            size,
            size,
            cell_size=cell,
            section_size=5 * cell,
            cell_color=(175, 180, 188),
            section_color=(120, 128, 140),
            fade_distance=5 * distance,
            shadow_opacity=0.0 if framing.floors else 0.2,
            position=(x, y, framing.ground - origin[2] + (0.001 * distance if framing.floors else -0.002)),
        )

    def _add_mesh_group(self, group: MeshGroup, number: int) -> None:
        folder, positions, turns, mesh = "/world/scenery", group.positions, group.turns, group.mesh
        if len(positions) > 1:
            positions = self._in_view(positions, range(len(positions)))
            folder, turns = "/bodies", product(self._turns[:, None], turns)
        name = f"{folder}/{group.name.replace('/', ' ')} ({number})"
        series: dict[str, Any] = {
            "batched_positions": _rounded(positions, min(_DETAIL * self._camera.distance, _COARSEST)),
            "batched_wxyzs": _rounded(np.roll(turns, 1, axis=-1), _DETAIL),
            "batched_scales": group.scales,
        }
        options = {"lod": "off", **{key: values[0] for key, values in series.items()}}
        is_solid = mesh.closed and bool((group.scales > 0).all())
        handle: object
        if mesh.texture is not None:
            handle = self._scene.add_batched_meshes_trimesh(name, _textured(group, is_solid), **options)
        else:
            series["batched_colors"] = group.colours
            handle = self._scene.add_batched_meshes_simple(
                name,
                mesh.vertices,
                mesh.faces,
                batched_colors=group.colours[0],
                opacity=group.opacity if group.opacity < 1 else None,
                flat_shading=True,
                side="front" if is_solid else "double",
                **options,
            )
        self._animate(handle, series, is_set=True)

    def _add_sketch(self, track: LineTrack, number: int) -> None:
        name, poses = f"/world/{track.name}s/{number}", track.poses[:, 0]
        middle = track.segments.mean(axis=(0, 1))
        handle = self._add_lines(name, Lines.of([(track.segments - middle, track.colour)]), track.name)
        positions = poses[:, :3] + rotated(poses[:, 3:], middle) - self._origin
        self._follow(handle, track, {"position": positions, "wxyz": np.roll(poses[:, 3:], 1, axis=1)})

    def _add_label(self, label: Label, number: int) -> None:
        handle = self._scene.add_label(
            f"/labels/{number}", label.text, anchor="bottom-center" if label.is_above else "top-center"
        )
        gap = (0.005 if label.is_above else -0.005) * self._camera.distance
        places = self._in_view((label.points - self._origin)[:, None], label.track.frames)[:, 0]
        self._follow(handle, label.track, {"position": places + (0, 0, gap)})

    def _follow(self, handle: object, track: BodyTrack, series: Mapping[str, Array]) -> None:
        """Animate a node by series that cover only a track's frames, and hide it in the others."""
        frames = np.arange(len(self._framing.recording.times))
        nearest = np.clip(frames - track.first, 0, len(track.frames) - 1)
        whole = {name: _rounded(values, _DETAIL)[nearest] for name, values in series.items()}
        self._animate(handle, {**whole, "visible": nearest == frames - track.first})

    def _animate(self, handle: object, series: Mapping[str, Any], is_set: bool = False) -> None:
        """Give attributes of a node a value in each frame. With `is_set`, they already have the first."""
        for name, values in series.items():
            shown = values[self._frames if len(values) > 1 else [0]]
            changes = np.flatnonzero((shown[1:] != shown[:-1]).any(axis=tuple(range(1, shown.ndim)))) + 1
            for index in [*([] if is_set else [0]), *changes.tolist()]:
                value = shown[index] if shown.ndim > 1 else shown[index].item()
                self.script[self._frames[index]].append(partial(setattr, handle, name, value))

    def _paths(self, frame: int) -> Lines:
        return self._from_origin(lines.paths(self._framing.recording, frame))

    def _ropes(self, frame: int) -> Lines:
        drawn = self._from_origin(lines.ropes(self._framing.recording, frame, self._framing.ground))
        return drawn._replace(segments=self._in_view(drawn.segments, range(frame, frame + 1)))

    def _from_origin(self, drawn: Lines) -> Lines:
        return drawn._replace(segments=drawn.segments - self._origin)

    def _add_changing_lines(self, name: str, frames: Iterable[int], draw: Callable[[int], Lines]) -> None:
        last = np.zeros((0, 2, 3))
        for frame in frames:
            if not np.array_equal((drawn := draw(frame)).segments, last):
                self.script[frame].append(partial(self._add_lines, name, drawn))
            last = drawn.segments

    def _add_trails(self) -> None:
        count = len(self._framing.recording.times)
        trails = self._framing.trails(self._camera.distance, stride := 1 + count // _TRAIL_PIECES)
        for start, end in itertools.pairwise(sorted({*range(0, count, stride), count - 1})):
            if len((piece := self._from_origin(trails.between(start, end))).segments):
                self.script[end].append(partial(self._add_lines, f"/world/trails/{end}", piece))

    def _add_lines(self, name: str, drawn: Lines, kind: str = "") -> viser.LineSegmentsHandle:
        if not len(drawn.segments):  # viser needs at least one
            drawn = Lines.of([(np.full((1, 2, 3), (0, 0, -1e5)), (0.0, 0.0, 0.0))])
        colours = np.repeat(_linear(drawn.colours)[:, None], 2, axis=1)
        return self._scene.add_line_segments(
            name,
            drawn.segments,
            colours,
            thickness=_THICKNESS.get(kind, 3.0),
            thickness_units="screen",
        )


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
    positions: Array
    turns: Array
    scales: NDArray[np.float32]
    colours: NDArray[np.uint8]


def mesh_groups(recording: Recording, origin: Array) -> list[MeshGroup]:
    """Group a recording's shapes by mesh and opacity, with their positions relative to `origin`.

    The copies of a mesh that has a texture cannot differ in colour, so those are grouped by that too.
    """
    groups: defaultdict[tuple[Mesh, float, bool, Colour], list[tuple[BodyTrack, TrackShape]]] = defaultdict(
        list
    )
    for track in recording.tracks:
        still = len(track.frames) == len(recording.times) and not np.ptp(track.poses, axis=0).any()
        for shape in track.shapes if track.frames else ():
            tint = shape.colour if shape.mesh.texture else ()
            groups[shape.mesh, round(shape.colour[3], 1), still, tint].append((track, shape))
    return [
        _mesh_group(members, mesh, opacity, 1 if still else len(recording.times), origin)
        for (mesh, opacity, still, _), members in groups.items()
    ]


def _mesh_group(
    members: list[tuple[BodyTrack, TrackShape]], mesh: Mesh, opacity: float, frames: int, origin: Array
) -> MeshGroup:
    slots = _slots([track.frames for track, _ in members])
    size = frames, max(slots) + 1
    positions, scales = np.zeros((*size, 3)), np.full((*size, 3), _ABSENT, np.float32)
    turns, colours = np.tile((0.0, 0.0, 0.0, 1.0), (*size, 1)), np.zeros((*size, 3), np.uint8)
    for slot, (track, shape) in zip(slots, members, strict=True):
        there, poses = slice(track.first, track.frames.stop), track.poses[:frames, shape.pose_index]
        positions[there, slot] = poses[:, :3] + rotated(poses[:, 3:], np.array(shape.frame[0])) - origin
        turns[there, slot] = product(poses[:, 3:], np.array(shape.frame[1]))
        scales[there, slot] = shape.scale
        colours[there, slot] = _linear(shape.colour[:3])
    names = list(dict.fromkeys(track.name for track, _ in members))
    name = ", ".join(names[:3]) + (f" and {len(names) - 3} more" if len(names) > 3 else "")
    return MeshGroup(name, mesh, opacity, positions, turns, scales, colours)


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
