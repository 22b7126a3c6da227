"""Drawing a recording as a picture or an animated GIF.

The engine's renderer draws the bodies. The ground, the sky, shadows and lines are added from its depth
buffers, in a frame whose origin is the camera's target.
"""

import contextlib
import functools
import math
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

from bulletmovers.bullet.view import FIELD_OF_VIEW, Camera, Lens, Renderer
from bulletmovers.core.checks import Array
from bulletmovers.core.files import write_whole
from bulletmovers.replay import lines
from bulletmovers.replay.framing import Framing, Panel
from bulletmovers.replay.lines import Lines
from bulletmovers.replay.tracks import BodyTrack, TrackShape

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

Floats: TypeAlias = NDArray[np.float32]

_SKY = np.array([222, 234, 246], np.float32)
_GRID = 0.78  # the share of light that a grid line leaves
_SHADE = 0.3  # the share of light that a shadow takes
_EMPTY = 0.99999  # the depth of nothing
_MOST_DOTS = 2_000_000


def write_picture(framing: Framing, path: Path, size: tuple[int, int], title: str = "") -> None:
    with _painter(framing, [Panel(caption=lambda time: title)], size) as paint:
        write_whole(path, paint(len(framing.recording.times) - 1).save)


def write_gif(
    framing: Framing,
    path: Path,
    size: tuple[int, int],
    panels: Sequence[Panel] = (Panel(),),
    most_frames: int = _MOST_FRAMES,
    show: Callable[[float], object] = lambda fraction: None,
) -> None:
    """Write a GIF with the panels side by side. `show` is told the fraction that is done."""
    times = np.array(framing.recording.times)
    count = min(len(times), most_frames, 1 + math.ceil(times[-1] / _SHORTEST))
    frames = np.linspace(0, len(times) - 1, count).round().astype(int).tolist()
    starts = np.cumsum([0, *np.clip(np.diff(times[frames]), _SHORTEST, _LONGEST), _LAST_FRAME])
    with _painter(framing, panels, size) as paint:
        sampled = {*frames[:: math.ceil(count / _PALETTE_SAMPLES)], frames[-1]}
        samples = {frame: paint(frame) for frame in sorted(sampled)}
        palette, images = _palette(list(samples.values())), []
        for frame in frames:
            image = samples[frame] if frame in samples else paint(frame)
            images.append(image.quantize(palette=palette, dither=Image.Dither.NONE))
            show(len(images) / count)
    durations = (10 * np.diff(np.round(100 * starts))).tolist()  # a GIF counts in hundredths
    write_whole(
        path,
        lambda draft: images[0].save(
            draft, save_all=True, append_images=images[1:], duration=durations, loop=0
        ),
    )


def _palette(samples: Sequence[Image.Image]) -> Image.Image:
    """Return one palette for all frames, so that none flicker."""
    pixels = np.concatenate([np.asarray(sample) for sample in samples]).reshape(-1, 3)
    # Each colour counts at least once, or small bodies would lose theirs.
    distinct = np.unique(pixels[::3] // 4, axis=0) * 4 + 2
    mixed = np.concatenate([distinct, pixels[:: 1 + len(pixels) // len(distinct)]])
    return Image.fromarray(mixed[None]).quantize(200)


@contextlib.contextmanager
def _painter(
    framing: Framing, panels: Sequence[Panel], size: tuple[int, int]
) -> Iterator[Callable[[int], Image.Image]]:
    width, height = size[0] // len(panels), size[1]
    shots = [
        _View(framing, panel.camera or framing.camera(width / height), width, height) for panel in panels
    ]
    with contextlib.closing(Renderer()) as renderer, tempfile.TemporaryDirectory() as folder:
        cast = _RenderedBodies(framing, renderer, Path(folder))

        def paint(frame: int) -> Image.Image:
            whole = Image.new("RGB", size, "white")
            draw = ImageDraw.Draw(whole)
            for number, (panel, shot) in enumerate(zip(panels, shots, strict=True)):
                left, caption = number * width, panel.caption(framing.recording.times[frame])
                whole.paste(shot.picture(renderer, cast, frame), (left, 0))
                draw.text((left + 10, 6), caption, **_lettering(16))
                if number:
                    draw.line((left, 0, left, height), "white", 3)
            return whole

        yield paint


@functools.cache
def _lettering(size: int) -> dict[str, Any]:
    """Return Pillow's options for text. Its own font lacks most letters beyond English, and this does not."""
    import matplotlib

    font = ImageFont.truetype(Path(matplotlib.get_data_path(), "fonts", "ttf", "DejaVuSans.ttf"), size)
    return {"font": font, "fill": "black", "stroke_width": 2, "stroke_fill": "white"}


class _RenderedBodies:
    """Keeps the renderer's bodies in step with a frame of the recording.

    The renderer reads textures only from files, so they are written to `folder`.
    """

    def __init__(self, framing: Framing, renderer: Renderer, folder: Path) -> None:
        self._tracks = [track for track in framing.recording.tracks if track not in framing.floors]
        self._renderer, self._folder = renderer, folder
        self._present: dict[BodyTrack, list[tuple[int, list[int]]]] = {}  # each shape's pose index and ids

    def pose(self, frame: int, origin: Array) -> None:
        for track in self._tracks:
            if frame not in track.frames:
                for _, ids in self._present.pop(track, ()):
                    self._renderer.remove(ids)
                continue
            if track not in self._present:
                shapes = [shape for shape in track.shapes if shape.colour[3] >= _FAINTEST]
                self._present[track] = [(shape.pose_index, self._add(shape)) for shape in shapes]
            poses = track.poses[frame - track.first]
            for pose_index, ids in self._present[track]:
                self._renderer.place(
                    ids, (poses[pose_index, :3] - origin).tolist(), poses[pose_index, 3:].tolist()
                )

    def _add(self, shape: TrackShape) -> list[int]:
        mesh, faces, texture = shape.mesh, shape.mesh.faces, None
        if not mesh.closed:
            faces = np.concatenate([faces, faces[:, ::-1]])
        elif math.prod(shape.scale) < 0:  # a mirror turns it inside out
            faces = faces[:, ::-1]
        if mesh.texture is not None:
            if not (file := self._folder / f"{id(mesh)}.png").exists():
                mesh.texture.image.save(file)
            texture = str(file), mesh.texture.uvs[faces]
        return self._renderer.add(shape.placed(mesh.vertices)[faces], shape.colour, texture)


class _View:
    """One camera's view."""

    def __init__(self, framing: Framing, camera: Camera, width: int, height: int) -> None:
        trail_stride = 1 + len(framing.recording.times) // _MOST_FRAMES
        self._framing, self._camera, self._size = framing, camera, (width, height)
        distance, turn = camera.distance, math.radians(camera.yaw)
        lens = Lens.at(camera.offset, FIELD_OF_VIEW, width / height, distance / 20, 20 * distance)
        self._eye = Viewpoint(lens, round(_SUPERSAMPLE * width), round(_SUPERSAMPLE * height))
        flat = complex(*_SUN[:2]) * complex(math.cos(turn), math.sin(turn))
        far, side = _SUN_DISTANCE * distance, max(self._eye.width, self._eye.height)
        angle = 2 * math.degrees(math.atan(_SUN_REACH * max(1.0, 0.55 * width / height) / _SUN_DISTANCE))
        sun = Lens.at(far * np.array([flat.real, flat.imag, _SUN[2]]), angle, 1.0, 0.6 * far, 1.5 * far)
        self._sun = Viewpoint(sun, side, side)
        colours = [np.array(floor.colour, np.float32) * 255 for floor in framing.floors]
        self._trails, self._labels = (
            framing.trails(distance, trail_stride),
            framing.labels(self._camera, self._size[1]),
        )
        self._ground = colours[0] if colours else _GROUND

    def picture(self, renderer: Renderer, cast: _RenderedBodies, frame: int) -> Image.Image:
        framing, eye, sun = self._framing, self._eye, self._sun
        origin = framing.focus[frame, :3] + self._camera.target
        cast.pose(frame, origin)
        colours, buffer = renderer.render(eye.lens, eye.width, eye.height, sun.position)
        image, cell = colours.astype(np.float32), framing.cell(self._camera.distance)
        depths = add_ground(
            image, eye.depths(buffer), eye, (0, 0, framing.ground) - origin, cell, self._ground
        )
        sunlit = sun.depths(renderer.render(sun.lens, sun.width, sun.height, sun.position)[1])
        add_shadows(image, depths, eye, sun, sunlit)
        for segments, inks in self._lines(frame):
            for ink in np.unique(inks, axis=0):
                of_ink = segments[(inks == ink).all(axis=1)]
                add_lines(image, depths, eye, of_ink - origin, 255 * ink.astype(np.float32))
        picture = Image.fromarray(image.clip(0, 255).astype(np.uint8))
        picture = picture.resize(self._size, Image.Resampling.HAMMING)
        self._write_labels(ImageDraw.Draw(picture), frame, origin)
        return picture

    def _lines(self, frame: int) -> list[Lines]:
        recording = self._framing.recording
        return [
            self._trails.between(0, frame),
            lines.sketches(recording, frame),
            lines.paths(recording, frame),
            lines.ropes(recording, frame, self._framing.ground),
        ]

    def _write_labels(self, draw: ImageDraw.ImageDraw, frame: int, origin: Array) -> None:
        for text, track, points, is_above in self._labels:
            if frame in track.frames:
                point = (points[[frame - track.first]] - origin).astype(np.float32)
                row, column, _, inside = self._eye.project(point)
                if inside[0]:
                    place = column[0] / _SUPERSAMPLE, row[0] / _SUPERSAMPLE + (-3 if is_above else 3)
                    draw.text(place, text, anchor="md" if is_above else "ma", **_lettering(13))


class Viewpoint:
    """A lens and a size, with the ray through each pixel."""

    def __init__(self, lens: Lens, width: int, height: int) -> None:
        self.lens, self.width, self.height = lens, width, height
        self.position = np.linalg.inv(lens.view)[:3, 3].astype(np.float32)
        x, y = np.meshgrid(np.arange(width) * 2 / width - 1, 1 - (np.arange(height) + 1) * 2 / height)
        rays = np.stack([x / lens.projection[0, 0], y / lens.projection[1, 1], -np.ones_like(x)], axis=-1)
        self.rays: Floats = (rays @ lens.view[:3, :3]).astype(np.float32)
        """The ray through each pixel, scaled to reach one metre deep."""

    def depths(self, buffer: Floats) -> Floats:
        """Convert OpenGL's depths to metres along the view."""
        a, b = self.lens.projection[2, 2:].tolist()
        return np.where(buffer < _EMPTY, b / (2 * buffer - 1 + a), np.inf).astype(np.float32)

    def project(self, points: Floats) -> tuple[NDArray[np.intp], NDArray[np.intp], Floats, NDArray[np.bool_]]:
        """Return each point's row, column and depth, and whether it is in the picture."""
        matrix = (self.lens.projection @ self.lens.view)[[0, 1, 3]].astype(np.float32)
        x, y, depth = matrix[:, :3] @ points.T + matrix[:, 3:]
        ahead = np.maximum(depth, 1e-6)
        column, row = (x / ahead + 1) * self.width / 2 + 0.5, (1 - y / ahead) * self.height / 2 - 0.5
        inside = (
            (depth > 0) & (column >= 1) & (column < self.width - 1) & (row >= 1) & (row < self.height - 1)
        )
        return (row * inside).astype(np.intp), (column * inside).astype(np.intp), depth, inside


def add_ground(
    image: Floats, depths: Floats, eye: Viewpoint, corner: Array, cell: float, colour: Floats
) -> Floats:
    """Fill the background with a grid that has a `corner` there, and fades into the sky.

    Returns the depths with the ground's among them.
    """
    empty = np.isinf(depths)
    rays, drop = eye.rays[empty], np.float32(corner[2]) - eye.position[2]
    reach = np.where(rays[:, 2] * drop > 0, drop / np.where(rays[:, 2], rays[:, 2], 1), 1e9).astype(
        np.float32
    )
    cells = (eye.position[:2] - (corner[:2] % cell).astype(np.float32) + rays[:, :2] * reach[:, None]) / cell
    pixel = reach / np.float32(eye.lens.projection[1, 1] * eye.height / 2 * cell)  # in cells
    off = np.abs(cells - np.round(cells))
    line = np.clip(1.4 - np.minimum(off[:, 0], off[:, 1]) / pixel, 0, 1)
    haze = np.clip(reach / np.float32(4 * np.linalg.norm(eye.position)), 0, 1) ** 2
    image[empty] = colour * ((1 - (1 - _GRID) * line) * (1 - haze))[:, None] + _SKY * haze[:, None]
    filled = depths.copy()
    filled[empty] = reach
    return filled


def add_shadows(image: Floats, depths: Floats, eye: Viewpoint, sun: Viewpoint, sunlit: Floats) -> None:
    """Darken what is further from the sun than the depths that it sees, which are `sunlit`."""
    points = (eye.position + eye.rays * depths[..., None]).reshape(-1, 3)
    row, column, depth, inside = sun.project(points)
    texel = float(np.linalg.norm(sun.position)) * 2 / (sun.lens.projection[1, 1] * sun.height)
    limit, flat, index = depth - np.float32(4 * texel), sunlit.ravel(), row * sun.width + column
    hidden = sum(
        (flat[index + step] < limit).astype(np.float32) for step in (0, 1, -1, sun.width, -sun.width)
    )
    image *= (1 - _SHADE / 5 * hidden * inside).reshape(*depths.shape, 1)


def add_lines(image: Floats, depths: Floats, eye: Viewpoint, segments: Array, colour: Floats) -> None:
    """Draw line segments as dots a pixel apart. Behind a body they are faint."""
    pixel = float(np.linalg.norm(eye.position)) * 2 / (eye.lens.projection[1, 1] * eye.height)
    lengths = np.linalg.norm(segments[:, 1] - segments[:, 0], axis=1)
    counts = 1 + (lengths / max(0.5 * pixel, lengths.sum() / _MOST_DOTS)).astype(int)
    owner = np.repeat(np.arange(len(segments)), counts)
    along = (np.arange(len(owner)) - (np.cumsum(counts) - counts)[owner]) / counts[owner]
    dots = segments[owner, 0] + along[:, None] * (segments[owner, 1] - segments[owner, 0])
    row, column, depth, inside = eye.project(dots.astype(np.float32))
    strength = np.zeros(depths.shape, np.float32)
    seen = np.where(depth < depths[row, column] + 3 * pixel, 1.0, 0.25) * inside
    for down in (-1, 0, 1):
        for right in (-1, 0, 1):
            np.maximum.at(strength, (row + down, column + right), seen)
    drawn = strength > 0
    image[drawn] += strength[drawn][:, None] * (colour - image[drawn])
