"""Drawing a recording as a picture, an animated GIF or an array.

The engine's renderer draws the bodies. The ground, the sky, shadows and lines are added from its depth
buffers, in a frame whose origin is the camera's target.
"""

import contextlib
import functools
import io
import math
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

from bulletmovers.bullet.view import FIELD_OF_VIEW, Camera, Lens, Renderer
from bulletmovers.core import pose as pm
from bulletmovers.core.checks import Array
from bulletmovers.core.files import write_whole
from bulletmovers.replay import lines
from bulletmovers.replay.framing import Framing, Panel, ViewOptions, labels
from bulletmovers.replay.lines import Lines
from bulletmovers.replay.recording import Recording
from bulletmovers.replay.tracks import BodyTrack, Mesh, TrackShape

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
_MOST_SPARE = 500_000  # triangles that are put aside
_SHAPE_COST = 1000  # what a shape costs besides its own, in triangles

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
        _Shot(framing, panel.camera or framing.camera(width / height), width, height) for panel in panels
    ]
    with contextlib.closing(_RenderedBodies()) as cast:

        def paint(frame: int) -> Image.Image:
            whole = Image.new("RGB", size, "white")
            draw = ImageDraw.Draw(whole)
            for number, (panel, shot) in enumerate(zip(panels, shots, strict=True)):
                left, caption = number * width, panel.caption(framing.recording.times[frame])
                whole.paste(shot.picture(cast, frame), (left, 0))
                draw.text((left + 10, 6), caption, **_lettering(16))
                if number:
                    draw.line((left, 0, left, height), "white", 3)
            return whole

        yield paint


class QuickPainter:
    """Draws the present of a live recording in one pass of the renderer, whose scene it keeps."""

    def __init__(self, recording: Recording) -> None:
        self._recording, self._cast = recording, _RenderedBodies()
        self._ground = math.inf  # the lowest so far, or the grid would rise with a lift

    def paint(self, options: ViewOptions, size: tuple[int, int]) -> NDArray[np.uint8]:
        self._recording.add_frame()
        framing = Framing(self._recording, options)
        if not framing.floors:
            framing.ground = self._ground = min(self._ground, framing.ground)
        shot = _Shot(framing, framing.camera(size[0] / size[1]), *size, is_fine=False)
        return shot.pixels(self._cast, 0)


@functools.cache
def _lettering(size: int) -> dict[str, Any]:
    """Return Pillow's options for text. Its own font lacks most letters beyond English, and this does not."""
    import matplotlib

    font = ImageFont.truetype(Path(matplotlib.get_data_path(), "fonts", "ttf", "DejaVuSans.ttf"), size)
    return {"font": font, "fill": "black", "stroke_width": 2, "stroke_fill": "white"}


class _RenderedBodies:
    """A renderer whose bodies are kept in step with a frame of a recording.

    The engine never frees a shape. So those that go are put aside to be used again, and when there are too
    many, all is built anew.
    """

    def __init__(self) -> None:
        self.renderer = Renderer()
        self._present: dict[BodyTrack, list[tuple[TrackShape, list[int]]]] = {}  # each shape, with its ids
        self._spare: defaultdict[TrackShape, list[list[int]]] = defaultdict(list)
        self._textures: dict[Mesh, bytes] = {}  # as PNG, which is slow to make

    def close(self) -> None:
        self.renderer.close()

    def pose(self, framing: Framing, frame: int, origin: pm.Vec) -> None:
        tracks = [
            each for each in framing.recording.tracks if frame in each.frames and each not in framing.floors
        ]
        for track in self._present.keys() - tracks:
            for shape, ids in self._present.pop(track):
                self.renderer.hide(ids)
                self._spare[shape].append(ids)
        if (
            sum(len(each) * (_SHAPE_COST + len(shape.mesh.faces)) for shape, each in self._spare.items())
            > _MOST_SPARE
        ):
            self.renderer, self._present, self._spare = Renderer(), {}, defaultdict(list)
            self._textures = {}
        for track in tracks:
            if track not in self._present:
                self._present[track] = [
                    (each, self._add(each)) for each in track.shapes if each.colour[3] >= _FAINTEST
                ]
            poses = track.poses[frame - track.first].tolist()
            for shape, ids in self._present[track]:
                self.renderer.place(
                    ids, pm.sub(poses[shape.pose_index][:3], origin), poses[shape.pose_index][3:]
                )

    def _add(self, shape: TrackShape) -> list[int]:
        if spare := self._spare.get(shape):
            return spare.pop()
        mesh, faces = shape.mesh, shape.mesh.faces
        if not mesh.closed:
            faces = np.concatenate([faces, faces[:, ::-1]])
        elif math.prod(shape.scale) < 0:  # a mirror turns it inside out
            faces = faces[:, ::-1]
        triangles = shape.placed(mesh.vertices)[faces]
        if mesh.texture is None:
            return self.renderer.add(triangles, shape.colour)
        if mesh not in self._textures:
            mesh.texture.image.save(png := io.BytesIO(), "png")
            self._textures[mesh] = png.getvalue()
        with tempfile.TemporaryDirectory() as folder:  # the renderer reads textures only from files
            (file := Path(folder, "texture.png")).write_bytes(self._textures[mesh])
            return self.renderer.add(triangles, shape.colour, (str(file), mesh.texture.uvs[faces]))


class _Shot:
    """One camera's view. A fine one has smooth edges and shadows, which take several times as long."""

    def __init__(
        self, framing: Framing, camera: Camera, width: int, height: int, *, is_fine: bool = True
    ) -> None:
        self._framing, self._camera, self._size, self._is_fine = framing, camera, (width, height), is_fine
        distance, turn, scale = camera.distance, math.radians(camera.yaw), _SUPERSAMPLE if is_fine else 1
        lens = Lens.at(camera.offset, FIELD_OF_VIEW, width / height, distance / 20, 20 * distance)
        self._eye = Viewpoint(lens, round(scale * width), round(scale * height))
        flat = complex(*_SUN[:2]) * complex(math.cos(turn), math.sin(turn))
        far, side = _SUN_DISTANCE * distance, max(self._eye.width, self._eye.height)
        angle = 2 * math.degrees(math.atan(_SUN_REACH * max(1.0, 0.55 * width / height) / _SUN_DISTANCE))
        sun = Lens.at(far * np.array([flat.real, flat.imag, _SUN[2]]), angle, 1.0, 0.6 * far, 1.5 * far)
        self._sun = Viewpoint(sun, side, side)
        self._trails = framing.trails(distance, 1 + len(framing.recording.times) // _MOST_FRAMES)
        self._labels = labels(framing.recording, framing.focus, camera, height)
        self._ground = np.array(framing.floors[0].colour, np.float32) * 255 if framing.floors else _GROUND

    def picture(self, cast: _RenderedBodies, frame: int) -> Image.Image:
        picture = Image.fromarray(self.pixels(cast, frame)).resize(self._size, Image.Resampling.HAMMING)
        self._write_labels(ImageDraw.Draw(picture), frame, self._origin(frame))
        return picture

    def pixels(self, cast: _RenderedBodies, frame: int) -> NDArray[np.uint8]:
        """Return the red, green and blue of a frame, with no labels."""
        framing, eye, sun, origin = self._framing, self._eye, self._sun, self._origin(frame)
        cast.pose(framing, frame, origin.tolist())
        colours, buffer = cast.renderer.render(eye.lens, eye.width, eye.height, sun.position)
        image, cell = colours.astype(np.float32), framing.cell(self._camera.distance)
        depths = add_ground(
            image, eye.depths(buffer), eye, (0, 0, framing.ground) - origin, cell, self._ground
        )
        if self._is_fine:
            sunlit = sun.depths(cast.renderer.render(sun.lens, sun.width, sun.height, sun.position)[1])
            add_shadows(image, depths, eye, sun, sunlit)
        for segments, inks in self._lines(frame):
            for ink in sorted(set(map(tuple, inks.tolist()))):
                of_ink = segments[(inks == ink).all(axis=1)]
                add_lines(image, depths, eye, of_ink - origin, 255 * np.array(ink, np.float32))
        return image.clip(0, 255).astype(np.uint8)

    def _origin(self, frame: int) -> Array:
        return np.asarray(self._framing.focus[frame, :3] + self._camera.target)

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
        right, up, back = lens.view[:3, :3]
        x, y = np.arange(width) * 2 / width - 1, 1 - (np.arange(height) + 1) * 2 / height
        self.rows: Floats = (np.outer(y / lens.projection[1, 1], up) - back).astype(np.float32)
        self.columns: Floats = np.outer(x / lens.projection[0, 0], right).astype(np.float32)
        """Level vectors. A pixel's ray, to one metre deep, is the sum of its row's and its column's."""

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
    empty, slopes, drop = np.isinf(depths), eye.rows[:, 2:], np.float32(corner[2]) - eye.position[2]
    reach = np.where(slopes * drop > 0, drop / np.where(slopes, slopes, 1), np.float32(1e9))  # of each row
    start = eye.position[:2] - (corner[:2] % cell).astype(np.float32) + eye.rows[:, :2] * reach
    x, y = (start[:, [axis]] / cell + reach / cell * eye.columns[:, axis] for axis in (0, 1))
    pixel = reach / np.float32(eye.lens.projection[1, 1] * eye.height / 2 * cell)  # in cells
    line = np.clip(1.4 - np.minimum(np.abs(x - np.round(x)), np.abs(y - np.round(y))) / pixel, 0, 1)
    haze = np.clip(reach / np.float32(4 * np.linalg.norm(eye.position)), 0, 1) ** 2
    light = (1 - (1 - _GRID) * line) * (1 - haze)
    for channel in range(3):
        np.copyto(image[..., channel], colour[channel] * light + _SKY[channel] * haze, where=empty)
    return np.where(empty, reach, depths)


def add_shadows(image: Floats, depths: Floats, eye: Viewpoint, sun: Viewpoint, sunlit: Floats) -> None:
    """Darken what is further from the sun than the depths that it sees, which are `sunlit`."""
    points = (eye.position + (eye.rows[:, None] + eye.columns) * depths[..., None]).reshape(-1, 3)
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
    seen = np.where(depth < depths[row, column] + 3 * pixel, np.float32(1), np.float32(0.25))
    around = np.add.outer((-eye.width, 0, eye.width), (-1, 0, 1)).ravel()
    drawn, which = np.unique(np.add.outer(row * eye.width + column, around)[inside], return_inverse=True)
    np.maximum.at(strength := np.zeros(len(drawn), np.float32), which.ravel(), seen[inside].repeat(9))
    places = np.divmod(drawn, eye.width)
    image[places] += strength[:, None] * (colour - image[places])
