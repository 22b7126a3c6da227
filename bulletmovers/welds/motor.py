"""Motor6D: a weld with a joint in it."""

from __future__ import annotations

from bulletmovers.core import checks
from bulletmovers.core import pose as pm
from bulletmovers.core.cframe import CFrame, from_pose, pose_of
from bulletmovers.engine.world import World
from bulletmovers.motion.profile import approach
from bulletmovers.welds.part import PartLike
from bulletmovers.welds.weld import Weld


class Motor6D(Weld):
    """Keeps `part1 * c1 == part0 * c0 * transform`.

    Set `transform` to pose the joint, or let the motor turn it about its Z: toward `desired_angle` (rad,
    not wrapped), at `max_velocity` (rad/s).
    """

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
        self._desired = checks.number("desired_angle", desired_angle)
        self._rate = checks.non_negative("max_velocity", max_velocity)
        super().__init__(world, part0, part1, c0=c0, c1=c1)

    @property
    def transform(self) -> CFrame:
        """The joint's displacement, the motor's turning included."""
        return from_pose(self._transform)

    @transform.setter
    def transform(self, value: CFrame) -> None:
        self._check_open()
        self._transform, self._offset = pose_of("transform", value), None

    @property
    def current_angle(self) -> float:
        """How far the motor has turned (rad)."""
        return self._angle

    @property
    def desired_angle(self) -> float:
        return self._desired

    @desired_angle.setter
    def desired_angle(self, value: float) -> None:
        self._check_open()
        self._desired = checks.number("desired_angle", value)

    @property
    def max_velocity(self) -> float:
        return self._rate

    @max_velocity.setter
    def max_velocity(self, value: float) -> None:
        self._check_open()
        self._rate = checks.non_negative("max_velocity", value)

    def _update(self, dt: float) -> None:
        angle = approach(self._angle, self._desired, self._rate * dt)
        if angle != self._angle and self._enabled:
            self._transform = pm.compose(self._transform, (pm.ZERO, pm.from_yaw(angle - self._angle)))
            self._angle, self._offset = angle, None
        super()._update(dt)
