"""Holding an agent on a navmesh."""

import math
from collections.abc import Callable, Sequence

from bulletmovers.agents.ground_follower import GroundFollower
from bulletmovers.core import checks
from bulletmovers.core import pose as pm
from bulletmovers.core.pose import Vec
from bulletmovers.core.state import State
from bulletmovers.core.stored import stored
from bulletmovers.navmesh.mesh import Navmesh
from bulletmovers.world.controller import BuiltIn
from bulletmovers.world.options import declared, fixed
from bulletmovers.world.world import World

_LEAST_SLACK = 0.1  # m by which a mesh may lie off the real floor; or a step's height, if that is more


@declared
class NavmeshLock(BuiltIn):
    """An agent's second controller, which puts it back on its navmeshes after the engine's step."""

    world: World = fixed()
    follower: GroundFollower = fixed()
    check_body: Callable[[], None] = fixed()

    enabled: bool = stored(False, "lock_to_navmesh")

    def _build(self) -> None:
        # These two hold options of the agent. The list may be the user's own, which they change as they go.
        self.meshes: list[Navmesh] = []
        self.only: Navmesh | None = None
        self._last: tuple[Navmesh, int, float] | None = None  # the mesh, triangle and height last stood on
        self._join(self.world, phase="settle")
        self._task.is_helper = True

    def forget_floor(self) -> None:
        self._last = None

    def tick(self, dt: float) -> None:
        if not self.enabled:
            self._task.sleep()
            return
        self.check_body()
        follower = self.follower
        feet = follower.feet()
        point = self._correct(feet, follower.grounded, max(follower.shape.step, _LEAST_SLACK))
        if point is not None:
            follower.place(point, follower.body_velocity())
            follower._model.block(point[0] - feet[0], point[1] - feet[1])

    def _save(self) -> State:
        return super()._save() | {"shared": self.meshes}

    def _load(self, state: State) -> None:
        super()._load(state)
        self.meshes = state["shared"]
        self.meshes[:] = state["meshes"]

    def _correct(self, feet: Vec, grounded: bool, slack: float) -> Vec | None:
        """Return where the feet must be put, or None if they are on a mesh."""
        meshes: Sequence[Navmesh] = self.meshes if self.only is None else (self.only,)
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
    surface, frame = mesh._surface, mesh._pose()
    x, y, z = feet if frame is None else pm.unapply(frame, feet)
    found = surface.height_near(triangle, x, y)
    return None if found is None else (found[0], found[1] - z)


def _nearest(mesh: Navmesh, point: Vec) -> tuple[float, Vec, Navmesh, int]:
    surface, frame = mesh._surface, mesh._pose()
    nearest, triangles = surface.nearest(pm.unapply(frame or pm.IDENTITY, point))
    nearest = pm.apply(frame or pm.IDENTITY, nearest)
    return math.dist(nearest, point), nearest, mesh, triangles[0]
