"""Attachment: a frame that is fixed to a part."""

from bulletmovers.core import checks
from bulletmovers.core import pose as pm
from bulletmovers.core.cframe import CFrame, from_pose, placement
from bulletmovers.core.checks import Array, VectorLike
from bulletmovers.sim.parts import Part, PartLike, part_of
from bulletmovers.sim.world import World, subsystems_of


class Attachment:
    """The frame `cframe` (or a point) on `part`: a KinematicBody, a body id or `(body_id, link_index)`."""

    def __init__(self, world: World, part: PartLike, cframe: CFrame | VectorLike) -> None:
        self._world, self._part = world, part_of(subsystems_of(world), "part", part)
        self._offset = placement("cframe", cframe)

    @property
    def cframe(self) -> CFrame:
        """In the axes of its part."""
        return from_pose(self._offset)

    @property
    def world_cframe(self) -> CFrame:
        """Where it is now, in the world."""
        self._part.check()
        return from_pose(pm.compose(self._part.pose(), self._offset))

    @property
    def axis(self) -> Array:
        """Its X, in world axes."""
        return self.world_cframe.look_vector

    @property
    def secondary_axis(self) -> Array:
        """Its Y, in world axes."""
        return -self.world_cframe.right_vector


def attached_part(name: str, value: object) -> tuple[World, Part]:
    """Check an argument that must be an Attachment, and return its world and its part."""
    attachment = checks.instance(name, value, Attachment)
    return attachment._world, attachment._part  # noqa: SLF001 (the one way behind an Attachment's public face)
