"""Holding an agent on a navmesh."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from bulletmovers.core import checks
from bulletmovers.core import pose as pm
from bulletmovers.core.pose import Vec
from bulletmovers.core.state import Stateful
from bulletmovers.navmesh.mesh import Navmesh


class NavmeshLock(Stateful):
    def __init__(self, slack: float) -> None:
        self.enabled = False
        self.meshes: list[Navmesh] = []  # may be the user's own list, which they change as they go
        self.only: Navmesh | None = None
        self.last: tuple[Navmesh, int, float] | None = None  # the mesh, triangle and height last stood on
        self._slack = slack  # m by which a mesh may lie above or below the real floor

    def correct(self, feet: Vec, grounded: bool) -> Vec | None:
        """Where the feet must be put, or None if they are on a mesh."""
        meshes: Sequence[Navmesh] = self.meshes if self.only is None else (self.only,)
        floor = None
        if self.last is not None and self.last[0] in meshes:
            mesh, triangle, floor = self.last
            x, y, z = mesh._to_local(feet)
            found = mesh._surface.height_near(triangle, x, y)
            if found is not None and (not grounded or abs(found[1] - z) <= self._slack):
                self.last = mesh, found[0], feet[2] + found[1] - z
                return None
        if not meshes:
            return None
        # In a jump, look from the floor that it left, or a mesh overhead could be the nearer one.
        probe = feet if grounded or floor is None else (feet[0], feet[1], floor)
        _, point, mesh, triangle = min(
            (_nearest(checks.instance("navmeshes[...]", mesh, Navmesh), probe) for mesh in meshes),
            key=lambda option: option[0],
        )
        self.last = mesh, triangle, point[2]
        if grounded and abs(point[2] - feet[2]) > self._slack:
            return point
        if mesh._surface.height_near(triangle, *mesh._to_local(feet)[:2]) is not None:
            return None
        return point[0], point[1], feet[2]

    def _save(self) -> dict[str, Any]:
        return {**super()._save(), "meshes": (self.meshes, tuple(self.meshes))}

    def _load(self, state: dict[str, Any]) -> None:
        super()._load(state)
        self.meshes, contents = state["meshes"]
        self.meshes[:] = contents


def _nearest(mesh: Navmesh, point: Vec) -> tuple[float, Vec, Navmesh, int]:
    nearest, triangles = mesh._surface.nearest(mesh._to_local(point))
    nearest = pm.apply(mesh._frame() or pm.IDENTITY, nearest)
    return math.dist(nearest, point), nearest, mesh, triangles[0]
