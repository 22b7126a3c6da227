"""Solid: the shape of a load that is a box or a mesh, and how its mass is spread."""

from __future__ import annotations

import functools
import os
from pathlib import Path
from typing import NamedTuple

import numpy as np

from bulletmovers.core import checks
from bulletmovers.core import pose as pm
from bulletmovers.core.checks import Array, VectorLike
from bulletmovers.core.errors import require
from bulletmovers.core.pose import Vec

_FLAT = 1e-4  # of its length, below which a mesh has no thickness


def is_mesh(path: str | os.PathLike[str]) -> bool:
    return Path(path).suffix.lower() in (".stl", ".obj")


class Solid(NamedTuple):
    """A convex shape, in the axes of its pivot."""

    low: Vec
    high: Vec
    volume: float
    centre: Vec
    """That of its mass."""
    gyration: Vec
    """Its moments of inertia for each kilogram, as if it were uniform (m²)."""
    vertices: Array | None = None
    """None for a box."""

    @staticmethod
    def box(size: Vec) -> Solid:
        x, y, z = size
        gyration = pm.scale((y * y + z * z, x * x + z * z, x * x + y * y), 1 / 12)
        return Solid(pm.scale(size, -0.5), pm.scale(size, 0.5), x * y * z, pm.ZERO, gyration)

    @staticmethod
    def load(path: str | os.PathLike[str]) -> Solid:
        """Return the convex hull of an STL or OBJ file."""
        require("A mesh as a rider", "trimesh", "scipy")
        if not os.path.isfile(path):
            raise ValueError(f"rider {os.fspath(path)} is no file")
        return _hull(os.path.abspath(path), os.stat(path).st_mtime_ns)

    @property
    def size(self) -> Vec:
        return pm.sub(self.high, self.low)

    def weighted(self, centre_of_mass: VectorLike) -> Solid:
        """Return the same with another centre of mass."""
        centre = checks.vector("centre_of_mass", centre_of_mass)
        if not all(low < value < high for low, value, high in zip(self.low, centre, self.high, strict=True)):
            corners = " to ".join(str(tuple(round(v, 4) for v in each)) for each in (self.low, self.high))
            raise ValueError(f"centre_of_mass is {centre}, which is outside the load; that spans {corners}")
        return self._replace(centre=centre)


@functools.lru_cache(maxsize=8)
def _hull(path: str, changed: int) -> Solid:
    """Read a mesh. Each check of a case asks for it, so it is kept until the file has `changed`."""
    import trimesh

    try:
        points = trimesh.load_mesh(path, skip_materials=True).vertices
    except Exception as error:  # its readers raise all kinds
        raise ValueError(f"rider {path} cannot be read as a mesh: {error}") from None
    if not len(points):
        raise ValueError(f"rider {path} has no triangles that can be read, and so no volume")
    spreads = np.linalg.svd(points - points.mean(axis=0), compute_uv=False)
    if len(points) < 4 or spreads[2] <= _FLAT * spreads[0]:
        raise ValueError(f"rider {path} is flat, so it has no volume")
    hull = trimesh.convex.convex_hull(points)
    rows = (*hull.bounds, hull.center_mass, np.diag(hull.moment_inertia) / hull.volume)
    low, high, centre, gyration = (checks.vector("rider", row) for row in rows)
    return Solid(low, high, float(hull.volume), centre, gyration, np.array(hull.vertices))
