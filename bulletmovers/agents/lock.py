"""Holding an agent on a navmesh."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from bulletmovers.agents.character import Character
from bulletmovers.core import checks
from bulletmovers.core import pose as pm
from bulletmovers.core.pose import Vec
from bulletmovers.core.records import Accessor, Field
from bulletmovers.navmesh.mesh import Navmesh, placed_surface
from bulletmovers.sim.controller import Controller
from bulletmovers.sim.schedule import task_of
from bulletmovers.sim.world import World

_LEAST_SLACK = 0.1  # m by which a mesh may lie off the real floor; or a step's height, if that is more


class LockOptions(NamedTuple):
    """An agent's options `navmeshes`, `lock_to_navmesh` and `navmesh_to_lock_to`."""

    meshes: list[Navmesh]
    """This may be the user's own list, which they change as they go."""
    enabled: bool
    only: Navmesh | None


class NavmeshLock(Controller):
    """An agent's second controller, which puts it back on its navmeshes after the engine's step."""

    __slots__ = ("_character", "_last", "_task", "options")

    def __init__(self, world: World, character: Character, options: LockOptions) -> None:
        self._character, self.options = character, options
        self._last: tuple[Navmesh, int, float] | None = None  # the mesh, triangle and height last stood on
        super().__init__(world, phase="settle")
        self._task = task_of(self)
        self._task.is_helper = True

    def change(self, **options: Any) -> None:
        self._task.check_open()
        self.options = self.options._replace(**options)
        self._task.wake()

    def field(self) -> Field:
        """Return whether it is enabled, as a field of its agent's state."""
        enabled = Accessor(lambda: self.options.enabled, lambda value: self.change(enabled=value))
        return enabled.field(checks.flag)

    def forget_floor(self) -> None:
        self._last = None

    def tick(self, dt: float) -> None:
        if not self.options.enabled:
            self._task.sleep()
            return
        self._character.check_in_tick()
        follower = self._character.follower
        feet = follower.feet()
        point = self._correct(feet, follower.grounded, max(follower.shape.step, _LEAST_SLACK))
        if point is not None:
            follower.place(point, follower.body_velocity())
            self._character.model.block(point[0] - feet[0], point[1] - feet[1])

    def save_state(self) -> Any:
        return super().save_state(), tuple(self.options.meshes)

    def load_state(self, state: Any) -> None:
        super().load_state(state[0])
        self.options.meshes[:] = state[1]

    def _correct(self, feet: Vec, grounded: bool, slack: float) -> Vec | None:
        """Return where the feet must be put, or None if they are on a mesh."""
        meshes: Sequence[Navmesh] = self.options.meshes if self.options.only is None else (self.options.only,)
        floor = None
        if self._last is not None and self._last[0] in meshes:
            mesh, triangle, floor = self._last
            found = _floor_near(mesh, triangle, feet)
            if found is not None and (not grounded or abs(found[1]) <= slack):
                self._last = mesh, found[0], feet[2] + found[1]
                return None
        if not meshes:
            return None
        # In a jump, look from the floor that it left, or a mesh overhead could be the nearer one.
        probe = feet if grounded or floor is None else (feet[0], feet[1], floor)
        _, point, mesh, triangle = min(
            (_nearest(checks.instance("navmeshes[...]", mesh, Navmesh), probe) for mesh in meshes),
            key=lambda option: option[0],
        )
        self._last = mesh, triangle, point[2]
        if grounded and abs(point[2] - feet[2]) > slack:
            return point
        return (point[0], point[1], feet[2]) if _floor_near(mesh, triangle, feet) is None else None


def _floor_near(mesh: Navmesh, triangle: int, feet: Vec) -> tuple[int, float] | None:
    """Return the triangle near this one that is over or under the feet, and its height above them."""
    surface, frame = placed_surface(mesh)
    x, y, z = feet if frame is None else pm.unapply(frame, feet)
    found = surface.height_near(triangle, x, y)
    return None if found is None else (found[0], found[1] - z)


def _nearest(mesh: Navmesh, point: Vec) -> tuple[float, Vec, Navmesh, int]:
    surface, frame = placed_surface(mesh)
    nearest, triangles = surface.nearest(pm.unapply(frame or pm.IDENTITY, point))
    nearest = pm.apply(frame or pm.IDENTITY, nearest)
    return math.dist(nearest, point), nearest, mesh, triangles[0]
