"""What a recording shows: meshes, and the BodyTracks that give them a pose in each frame."""

from __future__ import annotations

import functools
import itertools
from array import array
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from bulletmovers.core.cframe import from_pose
from bulletmovers.core.checks import Array
from bulletmovers.core.errors import require
from bulletmovers.core.pose import Pose, Vec
from bulletmovers.core.turns import applied, rotated

if TYPE_CHECKING:
    from PIL.Image import Image

Colour: TypeAlias = tuple[float, ...]  # red, green, blue and opacity, from 0 to 1

_SIDES = 32  # of a round shape
_TEXELS = 512  # along the longer side of a texture, at most
_SAMPLES = 1000  # points of a textured surface, for its mean colour


class Texture(NamedTuple):
    image: Image
    uvs: Array  # the place in it of each vertex
    mean: Colour  # over the mesh's surface


@dataclass(frozen=True, eq=False)
class Mesh:
    """Triangles, with the texture that their file gives them, if it gives one."""

    vertices: Array
    faces: NDArray[np.intp]
    texture: Texture | None = None
    closed: bool = True  # with its faces turned outward, so that their backs need no drawing

    @functools.cached_property
    def corners(self) -> Array:
        """The eight corners of its bounding box."""
        return corners_of(self.vertices.min(axis=0), self.vertices.max(axis=0))


def corners_of(low: Sequence[float] | Array, high: Sequence[float] | Array) -> Array:
    return np.array(list(itertools.product(*zip(low, high, strict=True))), dtype=float)


def grid_faces(rows: int, columns: int) -> NDArray[np.intp]:
    """Return two triangles for each cell of a grid of vertices, which are numbered row by row."""
    index = np.arange(rows * columns).reshape(rows, columns)
    a, b, c, d = index[:-1, :-1], index[1:, :-1], index[1:, 1:], index[:-1, 1:]
    return np.stack([a, b, c, a, c, d], axis=-1).reshape(-1, 3)


SQUARE = Mesh(corners_of((-0.5, -0.5, 0), (0.5, 0.5, 0))[::2], grid_faces(2, 2), closed=False)


@functools.lru_cache(256)
def primitive(kind: str, length: float = 1.0) -> Mesh:
    """Return a "box" with sides of 1, or a "sphere", "cylinder" or "capsule" of radius 1 and this length."""
    require("Seeing a run", "trimesh")
    from trimesh import creation

    if kind == "capsule":
        shape = creation.capsule(length, 1.0, [_SIDES // 2, _SIDES])
    elif kind == "cylinder":
        shape = creation.cylinder(1.0, length, _SIDES)
    else:
        shape = creation.box() if kind == "box" else creation.icosphere()
    return Mesh(np.array(shape.vertices), np.array(shape.faces))


def hull(points: Array) -> Mesh:
    require("Seeing a run", "scipy")
    from scipy.spatial import ConvexHull

    return Mesh(points, ConvexHull(points, qhull_options="QJ").simplices.astype(np.intp), closed=False)


def from_file(path: Path) -> tuple[Mesh, ...]:
    """Return the meshes in a file, one for each material."""
    return _loaded(path, path.stat().st_mtime_ns)


@functools.lru_cache(256)
def _loaded(path: Path, version: int) -> tuple[Mesh, ...]:
    require("Seeing a run", "trimesh", *["collada"] * (path.suffix.lower() == ".dae"))
    import trimesh

    meshes = []
    for shape in trimesh.load_scene(path, process=False).dump():
        if not isinstance(shape, trimesh.Trimesh) or not len(shape.faces):
            continue
        metres = trimesh.units.unit_conversion(shape.units, "meters") if shape.units else 1.0  # COLLADA says
        meshes.append(Mesh(metres * np.array(shape.vertices), np.array(shape.faces), _texture(shape)))
    return tuple(meshes)


def _texture(shape: Any) -> Texture | None:
    """Return the texture of one of trimesh's meshes. A file's plain colours are the engine's to report."""
    material, uvs = getattr(shape.visual, "material", None), getattr(shape.visual, "uv", None)
    image = getattr(material, "image", None) or getattr(material, "baseColorTexture", None)
    if image is None or uvs is None or image.width <= 2:  # trimesh stands in a tiny image for none
        return None
    (small := image.convert("RGB")).thumbnail((_TEXELS, _TEXELS))
    random, areas = np.random.default_rng(0), shape.area_faces + 1e-30
    corners = uvs[random.choice(shape.faces, _SAMPLES, p=areas / areas.sum())]
    u, v = np.einsum("nk,nkd->dn", random.dirichlet((1, 1, 1), _SAMPLES), corners) % 1
    texels = np.asarray(small)[-1 - (v * (small.height - 1)).astype(int), (u * (small.width - 1)).astype(int)]
    return Texture(small, np.array(uvs), tuple((texels.mean(axis=0) / 255).tolist()))


class TrackShape(NamedTuple):
    """One mesh of a BodyTrack, with its place on its link."""

    pose_index: int  # which of its actor's poses it moves with
    mesh: Mesh
    scale: Vec
    frame: Pose
    colour: Colour  # by which any texture is multiplied

    @property
    def mean_colour(self) -> Colour:
        """Its red, green and blue, as seen from afar."""
        shade = self.mesh.texture.mean if self.mesh.texture else 1.0
        return tuple(np.multiply(self.colour[:3], shade).tolist())

    def placed(self, points: Array) -> Array:
        """Convert points from its mesh's coordinates to its link's."""
        matrix = from_pose(self.frame).to_matrix()
        return np.asarray((points * self.scale) @ matrix[:3, :3].T + matrix[:3, 3])


def pose_numbers(pose: Pose) -> list[float]:
    """Return a pose as the seven numbers that a track keeps."""
    return [*pose[0], *pose[1]]


class BodyTrack:
    """One thing in a recording: a few rigid shapes, and their poses over a run of frames.

    A body that changes its looks gets a new track.
    """

    def __init__(
        self,
        name: str,
        shapes: list[TrackShape],
        read: Callable[[], list[float]],
        *,
        body_id: int | None = None,
        links: Sequence[int] = (-1,),
        falls: bool = False,
    ) -> None:
        self.label: str | None = None
        """The user's name for it, which is shown beside it."""
        self.name, self.shapes, self.read = name, shapes, read
        self.body_id, self.falls = body_id, falls
        self.links = links
        """The links that it has poses for. `read` gives seven numbers for each."""
        self.first = 0
        """The frame in which it first appears."""
        self.numbers = array("d")
        """What `read` gave in each frame."""

    @property
    def poses(self) -> Array:
        """A position and a quaternion, for each frame and each of its links."""
        return np.frombuffer(self.numbers).reshape(-1, len(self.links), 7)

    @property
    def frames(self) -> range:
        return range(self.first, self.first + len(self.numbers) // (7 * len(self.links)))

    @functools.cached_property
    def colour(self) -> Colour:
        """The red, green and blue of its largest shape."""
        largest = max(self.shapes, key=lambda shape: np.ptp(shape.placed(shape.mesh.corners), axis=0).prod())
        return largest.mean_colour

    def corners_at(self, poses: Array) -> Array:
        """Return the world corners of its shapes' boxes in each frame, from some of its `poses`."""
        indices, corners = self._corners
        return applied(poses[:, indices, None], corners).reshape(len(poses), -1, 3)

    @functools.cached_property
    def _corners(self) -> tuple[list[int], Array]:
        corners = np.array([shape.placed(shape.mesh.corners) for shape in self.shapes])
        return [shape.pose_index for shape in self.shapes], corners

    def nearest_to(self, points: Array) -> Array:
        """Return the nearest point of its shapes, as they are now, to each of some in the world."""
        from trimesh.triangles import closest_point

        poses = np.reshape(self.read(), (-1, 7))
        triangles = np.concatenate(
            [
                applied(poses[each.pose_index], each.placed(each.mesh.vertices))[each.mesh.faces]
                for each in self.shapes
            ]
        )
        found = [closest_point(triangles, np.tile(point, (len(triangles), 1))) for point in points]
        return np.array(
            [
                each[np.nanargmin(np.linalg.norm(each - point, axis=1))]
                for each, point in zip(found, points, strict=True)
            ]
        )

    def thin(self) -> None:
        """Keep the even frames."""
        self.numbers = array("d", self.poses[self.first % 2 :: 2].tobytes())
        self.first = (self.first + 1) // 2


def first_corners(tracks: Sequence[BodyTrack]) -> list[Array]:
    """Return the world corners of the shapes of each track in its first frame, all worked out at once."""
    if not tracks:
        return []
    poses = [track.numbers[7 * index : 7 * index + 7] for track in tracks for index in track._corners[0]]
    corners = applied(np.array(poses)[:, None], np.concatenate([track._corners[1] for track in tracks]))
    ends = [0, *itertools.accumulate(len(track.shapes) for track in tracks)]
    return [corners[start:end].reshape(-1, 3) for start, end in itertools.pairwise(ends)]


class LineTrack(BodyTrack):
    """Lines that keep their shape, in a frame that may move: a route, a link or a zone."""

    def __init__(self, kind: str, lines: Iterable[Any], colour: Colour, frame: Callable[[], Pose]) -> None:
        super().__init__(kind, [], lambda: pose_numbers(frame()))
        self.segments, self.colour = segments([np.reshape(line, (-1, 3)) for line in lines]), colour

    def segments_at(self, frame: int) -> Array:
        """Return its (n, 2, 3) segments in the world, in a frame that it is in."""
        pose = self.poses[frame - self.first, 0]
        return np.asarray(pose[:3] + rotated(pose[3:], self.segments))


def segments(lines: Sequence[Array]) -> Array:
    """Return the (n, 2, 3) segments of some lines of points."""
    return np.concatenate([np.zeros((0, 2, 3)), *(np.stack([line[:-1], line[1:]], axis=1) for line in lines)])
