"""What turns a bare rendering into a picture: the ground, the sky, shadows and lines.

All of it works from depth buffers, in a frame whose origin is the camera's target.
"""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from bulletmovers.bullet.studio import Lens
from bulletmovers.core.checks import Array

Floats: TypeAlias = NDArray[np.float32]

_SKY = np.array([222, 234, 246], np.float32)
_GRID = 0.78  # the share of light that a grid line leaves
_SHADE = 0.3  # the share of light that a shadow takes
_EMPTY = 0.99999  # the depth of nothing
_MOST_DOTS = 2_000_000


class Eye:
    """A lens and a size, with the ray through each pixel."""

    def __init__(self, lens: Lens, width: int, height: int) -> None:
        self.lens, self.width, self.height = lens, width, height
        self.position = np.linalg.inv(lens.view)[:3, 3].astype(np.float32)
        x, y = np.meshgrid(np.arange(width) * 2 / width - 1, 1 - (np.arange(height) + 1) * 2 / height)
        rays = np.stack([x / lens.projection[0, 0], y / lens.projection[1, 1], -np.ones_like(x)], axis=-1)
        self.rays: Floats = (rays @ lens.view[:3, :3]).astype(np.float32)
        """Each reaches one metre deep."""

    def depths(self, buffer: Floats) -> Floats:
        """In metres along the view, from OpenGL's depths."""
        a, b = self.lens.projection[2, 2:].tolist()
        return np.where(buffer < _EMPTY, b / (2 * buffer - 1 + a), np.inf).astype(np.float32)

    def project(self, points: Floats) -> tuple[NDArray[np.intp], NDArray[np.intp], Floats, NDArray[np.bool_]]:
        """Each point's row, column and depth, and whether it is in the picture."""
        matrix = (self.lens.projection @ self.lens.view)[[0, 1, 3]].astype(np.float32)
        x, y, depth = matrix[:, :3] @ points.T + matrix[:, 3:]
        ahead = np.maximum(depth, 1e-6)
        column, row = (x / ahead + 1) * self.width / 2 + 0.5, (1 - y / ahead) * self.height / 2 - 0.5
        inside = (
            (depth > 0) & (column >= 1) & (column < self.width - 1) & (row >= 1) & (row < self.height - 1)
        )
        return (row * inside).astype(np.intp), (column * inside).astype(np.intp), depth, inside


def add_ground(image: Floats, depths: Floats, eye: Eye, corner: Array, cell: float, colour: Floats) -> Floats:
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


def add_shadows(image: Floats, depths: Floats, eye: Eye, sun: Eye, sunlit: Floats) -> None:
    """Darken what is further from the sun than the depths that it sees, which are `sunlit`."""
    points = (eye.position + eye.rays * depths[..., None]).reshape(-1, 3)
    row, column, depth, inside = sun.project(points)
    texel = float(np.linalg.norm(sun.position)) * 2 / (sun.lens.projection[1, 1] * sun.height)
    limit, flat, index = depth - np.float32(4 * texel), sunlit.ravel(), row * sun.width + column
    hidden = sum(
        (flat[index + step] < limit).astype(np.float32) for step in (0, 1, -1, sun.width, -sun.width)
    )
    image *= (1 - _SHADE / 5 * hidden * inside).reshape(*depths.shape, 1)


def add_lines(image: Floats, depths: Floats, eye: Eye, segments: Array, colour: Floats) -> None:
    """As dots a pixel apart. Behind a body they are faint."""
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
