"""Imu: an ideal accelerometer and gyroscope on any part."""

import numpy as np

from bulletmovers.bullet import bodies
from bulletmovers.core import pose as pm
from bulletmovers.core.cframe import as_pose
from bulletmovers.core.checks import Array
from bulletmovers.core.pose import Pose, Twist
from bulletmovers.kinematics.rigid_motion import RigidMotion
from bulletmovers.sim.builtin import BuiltinController
from bulletmovers.sim.options import Fixed
from bulletmovers.welds.attachment import Attachment, part_of


class Imu(BuiltinController):
    """Reads the motion of `attachment` over each tick, in that attachment's axes, with no noise or bias."""

    __slots__ = ("_acceleration", "_angular_velocity", "_attachment", "_part", "_tick", "_twist")

    attachment = Fixed[Attachment]()

    def __init__(self, attachment: Attachment) -> None:
        self._attachment, self._part = attachment, part_of("attachment", attachment)
        self._part.check()
        self._twist: Twist = pm.NO_TWIST  # of a dynamic part, when it was last read
        self._tick = -2  # in which that was
        self._acceleration = self._angular_velocity = pm.ZERO
        super().__init__(self._part.world, phase="settle")
        self._read(self._part.subsystems.client.settings().gravity)

    @property
    def acceleration(self) -> Array:
        """The specific force (m/s²): +g upward at rest, and zero in free fall."""
        return np.array(self._acceleration)

    @property
    def angular_velocity(self) -> Array:
        """rad/s."""
        return np.array(self._angular_velocity)

    def tick(self, dt: float) -> None:
        if not self._part.exists():
            self.destroy()
            raise bodies.stale(self._part.id)
        self._read(self._part.subsystems.clock.gravity)

    def _read(self, gravity: pm.Vec) -> None:
        link_frame, motion = self._link_motion()
        position, orientation = pm.compose(link_frame, as_pose(self._attachment.cframe))
        to_own_axes = pm.conjugate(orientation)
        self._acceleration = pm.rotate(to_own_axes, pm.sub(motion.acceleration_at(position), gravity))
        self._angular_velocity = pm.rotate(to_own_axes, motion.angular_velocity)

    def _link_motion(self) -> tuple[Pose, RigidMotion]:
        part, deck = self._part, self._part.deck
        client, clock = part.subsystems.client.id, part.subsystems.clock
        frame = bodies.pivot(client, part.id, part.link)
        if deck is not None and not part.is_dynamic():
            return frame, deck.motion(part.link)
        centre, linear, angular = bodies.motion(client, part.id, part.link)
        before = self._twist if self._tick == clock.ticks - 1 else (linear, angular)
        self._twist, self._tick = (linear, angular), clock.ticks
        return frame, RigidMotion.between(centre[0], before, self._twist, clock.dt)
