"""Attachment, a frame that is fixed to a part, and the Imu that reads its motion."""

from typing import Any

import numpy as np

from bulletmovers.bullet import bodies
from bulletmovers.core import checks
from bulletmovers.core import pose as pm
from bulletmovers.core.cframe import CFrame, from_pose, placement
from bulletmovers.core.checks import Array, VectorLike
from bulletmovers.core.pose import Pose, Twist
from bulletmovers.core.stored import stored
from bulletmovers.kinematics.twists import RigidMotion
from bulletmovers.world.controller import BuiltIn
from bulletmovers.world.options import declared, fixed
from bulletmovers.world.parts import PartLike, part_of
from bulletmovers.world.world import World, subsystems_of


class Attachment:
    """A frame that is fixed to a part.

    Args:
        world: the part's world.
        part: a body, or a pair of a body and a link's index.
        cframe: the frame, or a point (m), in the axes of the part's link frame.
    """

    def __init__(self, world: World, part: PartLike, cframe: CFrame | VectorLike) -> None:
        self._world, self._part = world, part_of(subsystems_of(world), "part", part)
        self._offset = placement("cframe", cframe)

    @property
    def cframe(self) -> CFrame:
        """The frame, in the axes of its part."""
        return from_pose(self._offset)

    @property
    def world_cframe(self) -> CFrame:
        """Where the frame is now, in the world."""
        self._part.check()
        return from_pose(pm.compose(self._part.pose(), self._offset))

    @property
    def axis(self) -> Array:
        """The frame's X axis, as a unit vector in world axes."""
        return self.world_cframe.look_vector

    @property
    def secondary_axis(self) -> Array:
        """The frame's Y axis, as a unit vector in world axes."""
        return -self.world_cframe.right_vector


def world_of(**attachments: Any) -> World:
    """Check some arguments that must be Attachments of one world, and return that."""
    first, *others = (checks.instance(name, each, Attachment)._world for name, each in attachments.items())
    if any(other is not first for other in others):
        raise ValueError(f"{' and '.join(attachments)} are in different worlds")
    return first


@declared
class Imu(BuiltIn):
    """An ideal accelerometer and gyroscope, with no noise or bias. It is read once a tick.

    Args:
        attachment: where it is. Its readings are in this attachment's axes.
    """

    attachment: Attachment = fixed()

    _acceleration: pm.Vec = stored(pm.ZERO)
    _angular_velocity: pm.Vec = stored(pm.ZERO)

    def _build(self) -> None:
        world, self._part = world_of(attachment=self.attachment), self.attachment._part
        self._clock = subsystems_of(world).clock
        self._part.check()
        self._twist: Twist = pm.NO_TWIST  # of a dynamic part, when it was last read
        self._tick = -2  # in which that was
        self._join(world, phase="settle")
        self._task.bodies = (self._part.token,)
        self._read(subsystems_of(world).client.settings().gravity)

    @property
    def acceleration(self) -> Array:
        """The specific force (m/s²): +g upward at rest, and zero in free fall."""
        return np.array(self._acceleration)

    @property
    def angular_velocity(self) -> Array:
        """The angular velocity (rad/s)."""
        return np.array(self._angular_velocity)

    def tick(self, dt: float) -> None:
        self._task.check_body(self._part.client, self._part.token)
        self._read(self._clock.gravity)

    def _placed(self) -> None:
        """Read anew, and take neither this change of velocity nor the coming one for an acceleration."""
        self._tick = -2
        self._read(self._clock.gravity)
        self._tick = -2

    @property
    def _stored_part_velocity(self) -> Twist | None:
        return self._twist if self._tick == self._clock.ticks else None

    @_stored_part_velocity.setter
    def _stored_part_velocity(self, twist: Twist | None) -> None:
        self._twist, self._tick = (pm.NO_TWIST, -2) if twist is None else (twist, self._clock.ticks)

    def _read(self, gravity: pm.Vec) -> None:
        link_frame, motion = self._link_motion()
        position, orientation = pm.compose(link_frame, self.attachment._offset)
        to_own_axes = pm.conjugate(orientation)
        self._acceleration = pm.rotate(to_own_axes, pm.sub(motion.acceleration_at(position), gravity))
        self._angular_velocity = pm.rotate(to_own_axes, motion.angular_velocity)

    def _link_motion(self) -> tuple[Pose, RigidMotion]:
        part, deck = self._part, self._part.deck
        client, clock = part.client, self._clock
        frame = bodies.pivot(client, part.id, part.link)
        if deck is not None and not part.is_dynamic():
            return frame, deck.motion(part.link)
        centre, linear, angular = bodies.motion(client, part.id, part.link)
        before = self._twist if self._tick == clock.ticks - 1 else (linear, angular)
        self._twist, self._tick = (linear, angular), clock.ticks
        return frame, RigidMotion.between(centre[0], before, self._twist, clock.dt)
