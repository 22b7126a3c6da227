"""Writing a recording as one HTML file, with viser. Its server runs only meanwhile, on the loopback."""

from __future__ import annotations

import contextlib
import io
import itertools
import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import viser
from numpy.typing import NDArray

from bulletmovers.bullet.view import FIELD_OF_VIEW, Camera
from bulletmovers.core.checks import Array
from bulletmovers.core.pose import Vec
from bulletmovers.replay.framing import PATH, ROPE, TRAIL, Framing, segments
from bulletmovers.replay.recording import Recording
from bulletmovers.replay.tracks import BodyTrack, Mesh, TrackShape, rotated

Script: TypeAlias = defaultdict[int, list[Callable[[], object]]]
"""What to do in each frame."""

_ASPECT = 1.3  # of the narrowest window in which all is in view
_MOST_UPDATES = 200_000  # beyond this many messages, frames are left out
_DETAIL = 5e-5  # of a pose, as an angle seen from the camera: a twentieth of a pixel
_COARSEST = 0.001  # m, as one may zoom in
_PATH_RATE, _TRAIL_PIECES = 10.0, 300  # Hz; and the steps in which trails grow
_LAST_FRAME = 0.5  # s for which it stays before the page starts again

_GAMMA = 2.2  # viser takes these colours to be linear
_ABSENT = 1e-6  # the scale of a slot that nobody uses; 0 would make a singular matrix


def write_page(framing: Framing, path: Path, labels: Mapping[str, Vec] = {}) -> None:
    times = framing.recording.times
    camera = framing.camera(_ASPECT)
    origin = framing.focus[0] + camera.target  # the page has single precision, so it is centred here
    with _server() as server, server.atomic():  # or each message would wake the server's thread
        _aim(server, camera)
        _light(server.scene)
        script: Script = defaultdict(list)
        _add_world(server.scene, script, framing, origin, camera.distance)
        found = mesh_groups(framing.recording, origin)
        updates = sum(2 * len(group.positions) for group in found) + sum(map(bool, framing.recording.ropes))
        stride = 1 + updates // _MOST_UPDATES
        frames = sorted({*range(0, len(times), stride), len(times) - 1})
        for number, group in enumerate(found):
            _add_mesh_group(server.scene, script, group, number, frames, camera.distance)
        paths = {frame: framing.paths(frame) - origin for frame in _path_frames(times)}
        _add_changing_lines(server.scene, script, "paths", paths, PATH)
        ropes = {frame: framing.ropes(frame) - origin for frame in frames}
        _add_changing_lines(server.scene, script, "ropes", ropes, ROPE)
        _add_trails(server.scene, script, framing, origin)
        for number, (text, point) in enumerate(labels.items()):
            server.scene.add_label(
                f"/world/labels/{number}", text, position=point - origin, anchor="bottom-center"
            )

        serializer = server.get_scene_serializer()
        for frame, wait in enumerate([*np.diff(times).tolist(), _LAST_FRAME * (len(times) > 1)]):
            for action in script.pop(frame, ()):
                action()
            serializer.insert_sleep(wait)
        path.write_text(serializer.as_html(), encoding="utf-8")


@contextlib.contextmanager
def _server() -> Iterator[viser.ViserServer]:
    with contextlib.redirect_stdout(io.StringIO()):  # it announces itself
        server = viser.ViserServer(host="127.0.0.1", port=0, verbose=False)
    try:
        yield server
    finally:
        with contextlib.redirect_stdout(io.StringIO()):
            server.stop()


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


def _add_world(
    scene: viser.SceneApi, script: Script, framing: Framing, origin: Array, distance: float
) -> None:
    """Add the frame that holds everything, and the grid. A page's camera cannot follow, so this moves."""
    world = scene.add_frame("/world", show_axes=False)
    if np.ptp(framing.focus, axis=0).any():
        for frame, point in enumerate(framing.focus):
            script[frame].append(partial(setattr, world, "position", framing.focus[0] - point))
    cell = framing.cell(distance)
    size = 20 * distance + 2 * float(np.ptp(framing.focus, axis=0).max())
    size = 10 * cell * math.ceil(size / cell / 10)
    x, y = -origin[:2] % (5 * cell)  # so that its lines fall on round coordinates
    scene.add_grid(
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


def _add_mesh_group(
    scene: viser.SceneApi,
    script: Script,
    group: MeshGroup,
    number: int,
    frames: Sequence[int],
    distance: float,
) -> None:
    handle = scene.add_batched_meshes_simple(
        f"/world/bodies/{group.name.replace('/', ' ')} ({number})",
        group.mesh.vertices,
        group.mesh.faces,
        group.wxyzs[0],
        group.positions[0],
        batched_scales=group.scales[0],
        batched_colors=group.colours[0],
        opacity=group.opacity if group.opacity < 1 else None,
        lod="off",
        flat_shading=True,
        side="front" if group.mesh.closed and (group.scales > 0).all() else "double",
    )
    series: dict[str, Any] = {
        "batched_positions": _rounded(group.positions, min(_DETAIL * distance, _COARSEST)),
        "batched_wxyzs": _rounded(group.wxyzs, _DETAIL),
        "batched_scales": group.scales,
        "batched_colors": group.colours,
    }
    for name, values in series.items() if len(group.positions) > 1 else ():
        shown = values[frames]
        for index in (np.flatnonzero((shown[1:] != shown[:-1]).any(axis=(1, 2))) + 1).tolist():
            script[frames[index]].append(partial(setattr, handle, name, shown[index]))


def _rounded(values: NDArray[np.float32], step: float) -> NDArray[np.float32]:
    """Round to a power of two, so that the last bits are zero. Their noise would be slow to compress."""
    step = 2.0 ** math.floor(math.log2(step))
    return np.asarray(np.round(values / step) * step + 0.0, np.float32)


def _lines(scene: viser.SceneApi, name: str, points: Array, colour: Vec) -> viser.LineSegmentsHandle:
    return scene.add_line_segments(f"/world/{name}", points, colour, thickness=3.0, thickness_units="screen")


def _path_frames(times: Sequence[float]) -> Iterator[int]:
    """Yield the frames in which the paths are drawn anew."""
    due = 0.0
    for frame, time in enumerate(times):
        if time >= due or frame + 1 == len(times):
            due = time + 0.99 / _PATH_RATE
            yield frame


def _add_changing_lines(
    scene: viser.SceneApi, script: Script, name: str, by_frame: Mapping[int, Array], colour: Vec
) -> None:
    last = np.zeros((0, 2, 3))
    for frame, points in by_frame.items():
        if not np.array_equal(points, last):
            shown = points if len(points) else np.zeros((1, 2, 3)) + (0, 0, -1e5)
            script[frame].append(partial(_lines, scene, name, shown, colour))
        last = points


def _add_trails(scene: viser.SceneApi, script: Script, framing: Framing, origin: Array) -> None:
    count = len(framing.recording.times)
    ends = sorted({*range(0, count, 1 + count // _TRAIL_PIECES), count - 1})
    for start, end in itertools.pairwise(ends) if framing.trails else ():
        pieces = [trail[max(0, start - first) : max(0, end + 1 - first)] for first, trail in framing.trails]
        if len(points := segments(pieces)):
            script[end].append(partial(_lines, scene, f"trails/{end}", points - origin, TRAIL))


class MeshGroup(NamedTuple):
    """All the copies of one mesh, which a page moves with one message in each frame.

    The arrays are by frame and slot. A group that never changes has a single frame.
    """

    name: str
    mesh: Mesh
    opacity: float
    positions: NDArray[np.float32]
    wxyzs: NDArray[np.float32]
    scales: NDArray[np.float32]
    colours: NDArray[np.uint8]


def mesh_groups(recording: Recording, origin: Array) -> list[MeshGroup]:
    """Group a recording's shapes by mesh and opacity, with their positions relative to `origin`."""
    groups: defaultdict[tuple[Mesh, float, bool], list[tuple[BodyTrack, TrackShape]]] = defaultdict(list)
    for track in recording.tracks:
        still = len(track.frames) == len(recording.times) and not np.ptp(track.poses, axis=0).any()
        for shape in track.shapes:
            groups[shape.mesh, round(shape.colour[3], 1), still].append((track, shape))
    return [
        _mesh_group(members, mesh, opacity, 1 if still else len(recording.times), origin)
        for (mesh, opacity, still), members in groups.items()
    ]


def _mesh_group(
    members: list[tuple[BodyTrack, TrackShape]], mesh: Mesh, opacity: float, frames: int, origin: Array
) -> MeshGroup:
    slots = _slots([track.frames for track, _ in members])
    size = frames, max(slots) + 1
    positions, scales = np.zeros((*size, 3), np.float32), np.full((*size, 3), _ABSENT, np.float32)
    wxyzs, colours = np.tile(np.array([1, 0, 0, 0], np.float32), (*size, 1)), np.zeros((*size, 3), np.uint8)
    for slot, (track, shape) in zip(slots, members, strict=True):
        there, poses = slice(track.first, track.frames.stop), track.poses[:frames, shape.pose_index]
        positions[there, slot] = poses[:, :3] + rotated(poses[:, 3:], np.array(shape.frame[0])) - origin
        x, y, z, w = shape.frame[1]  # the product of each pose's quaternion and this one, with w first
        wxyzs[there, slot] = poses[:, 3:] @ [[-x, w, -z, y], [-y, z, w, -x], [-z, -y, x, w], [w, x, y, z]]
        scales[there, slot] = shape.scale
        colours[there, slot] = np.round(255 * np.clip(shape.colour[:3], 0, 1) ** _GAMMA)
    names = list(dict.fromkeys(track.name for track, _ in members))
    name = ", ".join(names[:3]) + (f" and {len(names) - 3} more" if len(names) > 3 else "")
    return MeshGroup(name, mesh, opacity, positions, wxyzs, scales, colours)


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
