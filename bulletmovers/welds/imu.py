"""Imu: an ideal accelerometer and gyroscope on any part."""

import numpy as np

from bulletmovers.bullet import bodies
from bulletmovers.core import pose as pm
from bulletmovers.core.cframe import as_pose
from bulletmovers.core.checks import Array
from bulletmovers.core.pose import Pose, Twist
from bulletmovers.kinematics.twists import RigidMotion
from bulletmovers.sim.controller import FIXED, Controller, Option
from bulletmovers.sim.schedule import task_of
from bulletmovers.sim.world import subsystems_of
from bulletmovers.welds.attachment import Attachment, attached_part


class Imu(Controller):
    """Reads the motion of `attachment` over each tick, in that attachment's axes, with no noise or bias."""

    __slots__ = (
        "_acceleration",
        "_angular_velocity",
        "_attachment",
        "_clock",
        "_part",
        "_task",
        "_tick",
        "_twist",
    )

    attachment = Option[Attachment](FIXED)

    def __init__(self, attachment: Attachment) -> None:
        world, self._part = attached_part("attachment", attachment)
        self._attachment, self._clock = attachment, subsystems_of(world).clock
        self._part.check()
        self._twist: Twist = pm.NO_TWIST  # of a dynamic part, when it was last read
        self._tick = -2  # in which that was
        self._acceleration = self._angular_velocity = pm.ZERO
        super().__init__(world, phase="settle")
        self._task = task_of(self)
        self._read(subsystems_of(world).client.settings().gravity)

    @property
    def acceleration(self) -> Array:
        """The specific force (m/s²): +g upward at rest, and zero in free fall."""
        return np.array(self._acceleration)

    @property
    def angular_velocity(self) -> Array:
        """rad/s."""
        return np.array(self._angular_velocity)

    def tick(self, dt: float) -> None:
        self._task.check_body(self._part.client, self._part.token)
        self._read(self._clock.gravity)

    def _read(self, gravity: pm.Vec) -> None:
        link_frame, motion = self._link_motion()
        position, orientation = pm.compose(link_frame, as_pose(self._attachment.cframe))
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
