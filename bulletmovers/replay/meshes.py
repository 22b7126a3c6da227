"""Triangles for the shapes that a body can have."""

import functools
import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from bulletmovers.core.checks import Array
from bulletmovers.core.errors import require

Colour: TypeAlias = tuple[float, ...]  # red, green, blue and opacity, from 0 to 1

_SIDES = 32  # of a round shape


@dataclass(frozen=True, eq=False)
class Mesh:
    vertices: Array
    faces: NDArray[np.intp]
    colour: Colour | None = None  # that a file gives it
    textured: bool = False  # if so, the colour is the texture's mean
    closed: bool = True  # with its faces turned outward, so that their backs need no drawing

    @functools.cached_property
    def corners(self) -> Array:
        """The eight of its bounding box."""
        return corners_of(self.vertices.min(axis=0), self.vertices.max(axis=0))


def corners_of(low: Sequence[float] | Array, high: Sequence[float] | Array) -> Array:
    return np.array(list(itertools.product(*zip(low, high, strict=True))), dtype=float)


def grid_faces(rows: int, columns: int) -> NDArray[np.intp]:
    """Two triangles for each cell of a grid of vertices, which are numbered row by row."""
    index = np.arange(rows * columns).reshape(rows, columns)
    a, b, c, d = index[:-1, :-1], index[1:, :-1], index[1:, 1:], index[:-1, 1:]
    return np.stack([a, b, c, a, c, d], axis=-1).reshape(-1, 3)


def _lathe(outline: Sequence[tuple[float, float]] | Array, sides: int = _SIDES) -> Mesh:
    """Radii and heights from the bottom up, turned about Z."""
    radii, heights = np.transpose(outline)
    angles = (np.arange(sides + 1)[:, None] + 0.5) * 2 * np.pi / sides
    points = np.broadcast_arrays(radii * np.cos(angles), radii * np.sin(angles), heights)
    return Mesh(np.stack(points, axis=-1).reshape(-1, 3), grid_faces(sides + 1, len(radii)))


BOX = _lathe([(0, -0.5), (0.5**0.5, -0.5), (0.5**0.5, 0.5), (0, 0.5)], 4)
CYLINDER = _lathe([(0, -0.5), (1, -0.5), (1, 0.5), (0, 0.5)])
SQUARE = Mesh(corners_of((-0.5, -0.5, 0), (0.5, 0.5, 0))[::2], grid_faces(2, 2), closed=False)


@functools.lru_cache(256)
def capsule(length: float) -> Mesh:
    """Of radius 1, with that length between its two halves. 0 gives a sphere."""
    angles = np.linspace(0, np.pi / 2, _SIDES // 4 + 1)
    top = np.column_stack([np.cos(angles), np.sin(angles) + length / 2])
    return _lathe(np.concatenate([top[::-1] * (1, -1), top]))


def hull(points: Array) -> Mesh:
    require("Seeing a run", "scipy")
    from scipy.spatial import ConvexHull

    return Mesh(points, ConvexHull(points, qhull_options="QJ").simplices.astype(np.intp), closed=False)


def from_file(path: Path) -> tuple[Mesh, ...]:
    """One for each material."""
    return _loaded(path, path.stat().st_mtime_ns)


@functools.lru_cache(256)
def _loaded(path: Path, version: int) -> tuple[Mesh, ...]:
    require("Seeing a run", "trimesh", *["collada"] * (path.suffix.lower() == ".dae"))
    import trimesh

    meshes = []
    for part in trimesh.load_scene(path, process=False).dump():
        if not isinstance(part, trimesh.Trimesh) or not len(part.faces):
            continue
        material = getattr(part.visual, "material", None)
        image = getattr(material, "image", None) or getattr(material, "baseColorTexture", None)
        colour = None if material is None else tuple(material.main_color / 255)
        textured = image is not None and image.width > 2  # trimesh stands in a tiny one for none
        if image is not None and textured:
            colour = tuple(np.asarray(image.convert("RGBA")).mean(axis=(0, 1)) / 255)
        metres = trimesh.units.unit_conversion(part.units, "meters") if part.units else 1.0  # COLLADA says
        meshes.append(Mesh(metres * np.array(part.vertices), np.array(part.faces), colour, textured))
    return tuple(meshes)
