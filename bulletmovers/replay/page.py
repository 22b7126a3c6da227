"""Writing a take as one HTML file, with viser. Its server is needed only here, and only on the loopback."""

import contextlib
import io
import itertools
import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import viser
from numpy.typing import NDArray

from bulletmovers.bullet.view import FIELD_OF_VIEW, Camera
from bulletmovers.core.checks import Array
from bulletmovers.core.pose import Vec
from bulletmovers.replay.batches import Batch, batches
from bulletmovers.replay.staging import PATH, TRAIL, Staging, segments

Script: TypeAlias = defaultdict[int, list[Callable[[], object]]]
"""What to do in each frame."""

_ASPECT = 1.3  # of the narrowest window in which all is in view
_MOST_UPDATES = 200_000  # beyond this many messages, frames are left out
_DETAIL = 5e-5  # of a pose, as an angle seen from the camera: a twentieth of a pixel
_COARSEST = 0.001  # m, as one may zoom in
_PATH_RATE, _TRAIL_PIECES = 10.0, 300  # Hz; and the steps in which trails grow
_LAST_FRAME = 0.5  # s for which it stays before the page starts again


def write_page(staging: Staging, path: Path, labels: Mapping[str, Vec] = {}) -> None:
    times = staging.take.times
    camera = staging.camera(_ASPECT)
    origin = staging.focus[0] + camera.target  # the page has single precision, so it is centred here
    with _server() as server, server.atomic():  # or each message would wake the server's thread
        _aim(server, camera)
        _light(server.scene)
        script: Script = defaultdict(list)
        _add_world(server.scene, script, staging, origin, camera.distance)
        found = batches(staging.take, origin)
        stride = 1 + sum(2 * len(batch.positions) for batch in found) // _MOST_UPDATES
        frames = sorted({*range(0, len(times), stride), len(times) - 1})
        for number, batch in enumerate(found):
            _add_batch(server.scene, script, batch, number, frames, camera.distance)
        _add_paths(server.scene, script, staging, origin)
        _add_trails(server.scene, script, staging, origin)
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
    """viser's own lights bleach the colours."""
    scene.configure_environment_map(None)
    scene.configure_default_lights(False)
    scene.add_light_ambient("/light/sky", intensity=1.5)
    scene.add_light_directional("/light/sun", intensity=2.2, cast_shadow=True, position=(-0.25, -0.5, 0.82))


def _add_world(
    scene: viser.SceneApi, script: Script, staging: Staging, origin: Array, distance: float
) -> None:
    """The frame that holds everything, and the grid. A page's camera cannot follow, so the world moves."""
    world = scene.add_frame("/world", show_axes=False)
    if np.ptp(staging.focus, axis=0).any():
        for frame, point in enumerate(staging.focus):
            script[frame].append(partial(setattr, world, "position", staging.focus[0] - point))
    cell = staging.cell(distance)
    size = 20 * distance + 2 * float(np.ptp(staging.focus, axis=0).max())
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
        shadow_opacity=0.0 if staging.floors else 0.2,
        position=(x, y, staging.ground - origin[2] + (0.001 * distance if staging.floors else -0.002)),
    )


def _add_batch(
    scene: viser.SceneApi, script: Script, batch: Batch, number: int, frames: Sequence[int], distance: float
) -> None:
    handle = scene.add_batched_meshes_simple(
        f"/world/bodies/{batch.name.replace('/', ' ')} ({number})",
        batch.mesh.vertices,
        batch.mesh.faces,
        batch.wxyzs[0],
        batch.positions[0],
        batched_scales=batch.scales[0],
        batched_colors=batch.colours[0],
        opacity=batch.opacity if batch.opacity < 1 else None,
        lod="off",
        flat_shading=True,
        side="front" if batch.mesh.closed and (batch.scales > 0).all() else "double",
    )
    series: dict[str, Any] = {
        "batched_positions": _rounded(batch.positions, min(_DETAIL * distance, _COARSEST)),
        "batched_wxyzs": _rounded(batch.wxyzs, _DETAIL),
        "batched_scales": batch.scales,
        "batched_colors": batch.colours,
    }
    for name, values in series.items() if len(batch.positions) > 1 else ():
        shown = values[frames]
        for index in (np.flatnonzero((shown[1:] != shown[:-1]).any(axis=(1, 2))) + 1).tolist():
            script[frames[index]].append(partial(setattr, handle, name, shown[index]))


def _rounded(values: NDArray[np.float32], step: float) -> NDArray[np.float32]:
    """To a power of two, so that the last bits are zero. Their noise would be slow to compress."""
    step = 2.0 ** math.floor(math.log2(step))
    return np.asarray(np.round(values / step) * step + 0.0, np.float32)


def _lines(scene: viser.SceneApi, name: str, points: Array, colour: Vec) -> viser.LineSegmentsHandle:
    return scene.add_line_segments(f"/world/{name}", points, colour, thickness=3.0, thickness_units="screen")


def _add_paths(scene: viser.SceneApi, script: Script, staging: Staging, origin: Array) -> None:
    last, due = np.zeros((0, 2, 3)), 0.0
    for frame, time in enumerate(staging.take.times):
        if time >= due or frame + 1 == len(staging.take.times):
            points, due = staging.paths(frame) - origin, time + 0.99 / _PATH_RATE
            if not np.array_equal(points, last):
                shown = points if len(points) else np.zeros((1, 2, 3)) + (0, 0, -1e5)
                script[frame].append(partial(_lines, scene, "paths", shown, PATH))
            last = points


def _add_trails(scene: viser.SceneApi, script: Script, staging: Staging, origin: Array) -> None:
    count = len(staging.take.times)
    ends = sorted({*range(0, count, 1 + count // _TRAIL_PIECES), count - 1})
    for start, end in itertools.pairwise(ends) if staging.trails else ():
        pieces = [trail[max(0, start - first) : max(0, end + 1 - first)] for first, trail in staging.trails]
        if len(points := segments(pieces)):
            script[end].append(partial(_lines, scene, f"trails/{end}", points - origin, TRAIL))
