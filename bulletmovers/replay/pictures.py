"""Drawing a take as a picture or an animated GIF."""

import contextlib
import math
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from bulletmovers.bullet.studio import Lens, Studio
from bulletmovers.bullet.view import FIELD_OF_VIEW, Camera
from bulletmovers.core.checks import Array
from bulletmovers.replay import shading
from bulletmovers.replay.actors import Actor, Part
from bulletmovers.replay.shading import Eye
from bulletmovers.replay.staging import PATH, TRAIL, Panel, Staging, segments

_MOST_FRAMES = 300
_PALETTE_SAMPLES = 12  # frames from which a GIF's colours are chosen
_SUPERSAMPLE = 1.5  # the renderer does no anti-aliasing
_GROUND = np.array([234, 236, 232], np.float32)
_SUN = np.array([-0.45, -0.35, 0.82])  # towards it, for a camera whose yaw is 0
_SUN_DISTANCE = 6.0  # times the camera's distance
_SUN_REACH = 0.75  # the radius that it lights, in the same measure
_FAINTEST = 0.3  # the renderer draws nothing translucent, so what is clearer than this is left out
_SHORTEST, _LONGEST = 0.02, 0.1  # s that a frame is shown. Viewers slow shorter ones; longer runs speed up.
_LAST_FRAME = 1.0  # s


def write_picture(staging: Staging, path: Path, size: tuple[int, int]) -> None:
    with _painter(staging, [Panel(caption=lambda time: "")], size) as paint:
        paint(len(staging.take.times) - 1).save(path)


def write_gif(
    staging: Staging,
    path: Path,
    size: tuple[int, int],
    panels: Sequence[Panel] = (Panel(),),
    most_frames: int = _MOST_FRAMES,
    show: Callable[[float], object] = lambda fraction: None,
) -> None:
    """With the panels side by side. `show` is told the fraction that is done."""
    times = np.array(staging.take.times)
    count = min(len(times), most_frames, 1 + math.ceil(times[-1] / _SHORTEST))
    frames = np.linspace(0, len(times) - 1, count).round().astype(int).tolist()
    starts = np.cumsum([0, *np.clip(np.diff(times[frames]), _SHORTEST, _LONGEST), _LAST_FRAME])
    with _painter(staging, panels, size) as paint:
        sampled = {*frames[:: math.ceil(count / _PALETTE_SAMPLES)], frames[-1]}
        samples = {frame: paint(frame) for frame in sorted(sampled)}
        palette, images = _palette(list(samples.values())), []
        for frame in frames:
            image = samples[frame] if frame in samples else paint(frame)
            images.append(image.quantize(palette=palette, dither=Image.Dither.NONE))
            show(len(images) / count)
    durations = (10 * np.diff(np.round(100 * starts))).tolist()  # a GIF counts in hundredths
    images[0].save(path, "GIF", save_all=True, append_images=images[1:], duration=durations, loop=0)


def _palette(samples: Sequence[Image.Image]) -> Image.Image:
    """One for all frames, so that none flicker."""
    pixels = np.concatenate([np.asarray(sample) for sample in samples]).reshape(-1, 3)
    # Each colour counts at least once, or small bodies would lose theirs.
    distinct = np.unique(pixels[::3] // 4, axis=0) * 4 + 2
    mixed = np.concatenate([distinct, pixels[:: 1 + len(pixels) // len(distinct)]])
    return Image.fromarray(mixed[None]).quantize(200)


@contextlib.contextmanager
def _painter(
    staging: Staging, panels: Sequence[Panel], size: tuple[int, int]
) -> Iterator[Callable[[int], Image.Image]]:
    width, height = size[0] // len(panels), size[1]
    shots = [
        _Shot(staging, panel.camera or staging.camera(width / height), width, height) for panel in panels
    ]
    with contextlib.closing(Studio()) as studio:
        cast = _Cast(staging, studio)

        def paint(frame: int) -> Image.Image:
            whole = Image.new("RGB", size, "white")
            draw = ImageDraw.Draw(whole)
            for number, (panel, shot) in enumerate(zip(panels, shots, strict=True)):
                left, caption = number * width, panel.caption(staging.take.times[frame])
                whole.paste(shot.picture(studio, cast, frame), (left, 0))
                draw.text((left + 10, 6), caption, "black", font_size=16, stroke_width=2, stroke_fill="white")
                if number:
                    draw.line((left, 0, left, height), "white", 3)
            return whole

        yield paint


class _Cast:
    """Keeps the studio's bodies in step with a frame."""

    def __init__(self, staging: Staging, studio: Studio) -> None:
        self._actors = [actor for actor in staging.take.actors if actor not in staging.floors]
        self._studio = studio
        self._present: dict[Actor, list[tuple[int, list[int]]]] = {}  # for each part, its track and its ids

    def pose(self, frame: int, origin: Array) -> None:
        for actor in self._actors:
            if frame not in actor.frames:
                for _, ids in self._present.pop(actor, ()):
                    self._studio.remove(ids)
                continue
            if actor not in self._present:
                parts = [part for part in actor.parts if part.colour[3] >= _FAINTEST]
                self._present[actor] = [
                    (part.track, self._studio.add(_triangles(part), part.colour)) for part in parts
                ]
            poses = actor.poses[frame - actor.first]
            for track, ids in self._present[actor]:
                self._studio.place(ids, (poses[track, :3] - origin).tolist(), poses[track, 3:].tolist())


def _triangles(part: Part) -> Array:
    triangles = part.placed(part.mesh.vertices)[part.mesh.faces]
    if not part.mesh.closed:
        return np.concatenate([triangles, triangles[:, ::-1]])
    return triangles[:, ::-1] if math.prod(part.scale) < 0 else triangles  # a mirror turns it inside out


class _Shot:
    """One camera's view."""

    def __init__(self, staging: Staging, camera: Camera, width: int, height: int) -> None:
        self._staging, self._camera, self._size = staging, camera, (width, height)
        distance, turn = camera.distance, math.radians(camera.yaw)
        lens = Lens.at(camera.offset, FIELD_OF_VIEW, width / height, distance / 20, 20 * distance)
        self._eye = Eye(lens, round(_SUPERSAMPLE * width), round(_SUPERSAMPLE * height))
        flat = complex(*_SUN[:2]) * complex(math.cos(turn), math.sin(turn))
        far, side = _SUN_DISTANCE * distance, max(self._eye.width, self._eye.height)
        angle = 2 * math.degrees(math.atan(_SUN_REACH * max(1.0, 0.55 * width / height) / _SUN_DISTANCE))
        sun = Lens.at(far * np.array([flat.real, flat.imag, _SUN[2]]), angle, 1.0, 0.6 * far, 1.5 * far)
        self._sun = Eye(sun, side, side)
        colours = [
            np.array(part.colour[:3], np.float32) * 255 for floor in staging.floors for part in floor.parts
        ]
        self._ground = colours[0] if colours else _GROUND

    def picture(self, studio: Studio, cast: _Cast, frame: int) -> Image.Image:
        staging, eye, sun = self._staging, self._eye, self._sun
        origin = staging.focus[frame] + self._camera.target
        cast.pose(frame, origin)
        colours, buffer = studio.render(eye.lens, eye.width, eye.height, sun.position)
        image, cell = colours.astype(np.float32), staging.cell(self._camera.distance)
        depths = shading.add_ground(
            image, eye.depths(buffer), eye, (0, 0, staging.ground) - origin, cell, self._ground
        )
        sunlit = sun.depths(studio.render(sun.lens, sun.width, sun.height, sun.position)[1])
        shading.add_shadows(image, depths, eye, sun, sunlit)
        trails = segments([trail[: max(0, frame + 1 - first)] for first, trail in staging.trails])
        for lines, colour in ((trails, TRAIL), (staging.paths(frame), PATH)):
            if len(lines):
                shading.add_lines(image, depths, eye, lines - origin, 255 * np.array(colour, np.float32))
        return Image.fromarray(image.clip(0, 255).astype(np.uint8)).resize(
            self._size, Image.Resampling.HAMMING
        )
