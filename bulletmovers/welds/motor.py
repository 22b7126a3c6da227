"""Motor6D: a weld with a joint in it."""

from __future__ import annotations

from bulletmovers.core import checks
from bulletmovers.core import pose as pm
from bulletmovers.core.cframe import CFrame, from_pose, pose_of
from bulletmovers.core.pose import Pose
from bulletmovers.motion.profile import move_toward
from bulletmovers.sim.controller import Option
from bulletmovers.sim.parts import PartLike
from bulletmovers.sim.world import World
from bulletmovers.welds.weld import Weld


class Motor6D(Weld):
    """Keeps `part1 * c1 == part0 * c0 * transform`.

    Set `transform` to pose the joint, or let the motor turn it about its Z: toward `desired_angle` (rad,
    not wrapped), at `max_velocity` (rad/s).
    """

    __slots__ = ("_angle", "_desired_angle", "_max_velocity")

    transform = Option[CFrame](pose_of, from_pose)
    """The joint's displacement, the motor's turning included."""
    desired_angle = Option[float](checks.number)
    max_velocity = Option[float](checks.non_negative)

    def __init__(
        self,
        world: World,
        part0: PartLike,
        part1: PartLike,
        *,
        c0: CFrame | None = None,
        c1: CFrame | None = None,
        desired_angle: float = 0.0,
        max_velocity: float = 1.0,
    ) -> None:
        self._angle = 0.0
        self._desired_angle = checks.number("desired_angle", desired_angle)
        self._max_velocity = checks.non_negative("max_velocity", max_velocity)
        super().__init__(world, part0, part1, c0=c0, c1=c1)

    @property
    def current_angle(self) -> float:
        """How far the motor has turned (rad)."""
        return self._angle

    def tick(self, dt: float) -> None:
        if (angle := self._angle_after(dt)) != self._angle and self._engine is not None:
            self._transform, self._angle, self._offset = self._transform_after(dt), angle, None
        super().tick(dt)

    def _angle_after(self, seconds: float) -> float:
        return move_toward(self._angle, self._desired_angle, self._max_velocity * seconds)

    def _transform_after(self, seconds: float) -> Pose:
        return pm.compose(self._transform, (pm.ZERO, pm.from_yaw(self._angle_after(seconds) - self._angle)))
