"""Finding a vehicle's wheels and steering, and what their motors must do for a given motion."""

from __future__ import annotations

import math
import statistics
from collections.abc import Iterable
from typing import NamedTuple, TypeAlias

from bulletmovers.bullet import bodies, joints
from bulletmovers.bullet.joints import Joint
from bulletmovers.core import checks
from bulletmovers.core import pose as pm
from bulletmovers.core.errors import BulletMoversError
from bulletmovers.core.pose import Pose

JointsLike: TypeAlias = Iterable[int | str]

_ALIGNED = 0.95  # the cosine within which two axes count as parallel
_MAX_STEER = 0.6  # rad; further over, the front wheels plough


class MotorCommand(NamedTuple):
    """What the motors are to do."""

    curvature: float
    """The curvature to steer for (1/m)."""
    speed: float
    yaw_rate: float
    force: float | None
    """The most that the wheels push with together, as a share of the weight. None is no limit."""
    parked: tuple[float, ...] | None
    """The wheels' angles under the hand brake, which overrules the speeds."""
    substeps: int
    """The engine's substeps. It lets a motor use its whole force in each of them."""


class _Mount(NamedTuple):
    """A joint, with x ahead of and y left of the middle of the fixed axle, and which way it turns."""

    number: int
    x: float
    y: float
    sign: float
    steered: bool
    radius: float


class Chassis:
    """A vehicle's wheels and steering: where they are, and how to run their motors."""

    def __init__(
        self,
        client: int,
        body_id: int,
        wheels: JointsLike | None,
        steering: JointsLike | None,
        radius: float | None,
    ) -> None:
        self._client, self._id = client, body_id
        self._joints = every = joints.read(client, body_id)
        rolling = self._find_wheels() if wheels is None else self._named("wheels", wheels)
        if not rolling or any(abs(wheel.axis[2]) > 0.5 for wheel in rolling):
            raise ValueError(f"wheels must name joints with a horizontal axis; {self._listing()}")
        turning = self._find_steering(rolling) if steering is None else self._named("steering", steering)
        if any(abs(joint.axis[2]) < _ALIGNED for joint in turning):
            raise ValueError(f"steering must name joints with a vertical axis; {self._listing()}")

        ax, ay, _ = self._axle(rolling[0])
        fx, fy = (ay, -ax) if ay - 0.01 * ax > 0 else (-ay, ax)  # +X, or +Y if the axles lie along X
        frame: Pose = pm.ZERO, pm.from_yaw(math.atan2(fy, fx))
        ahead, left = pm.rotate(frame[1], (1.0, 0.0, 0.0)), pm.rotate(frame[1], (0.0, 1.0, 0.0))
        steered = {wheel.number for wheel in rolling if every[wheel.parent] in turning and wheel.parent >= 0}
        fixed = [wheel for wheel in rolling if wheel.number not in steered]
        x0 = statistics.mean(pm.dot(wheel.origin, ahead) for wheel in fixed) if fixed else 0.0
        y0 = statistics.mean(pm.dot(wheel.origin, left) for wheel in rolling)
        self.frame = pm.apply(frame, (x0, y0, 0.0)), frame[1]
        """The point that does not slide sideways in a turn, facing forward, in the pivot's axes."""
        self.lead = -x0
        """How far the pivot is ahead of that (m)."""

        def mount(joint: Joint, sign: float, size: float) -> _Mount:
            x, y, _ = pm.unapply(self.frame, joint.origin)
            return _Mount(joint.number, x, y, math.copysign(1.0, sign), joint.number in steered, size)

        self._wheels = [mount(w, pm.dot(self._axle(w), left), radius or self._radius(w)) for w in rolling]
        self._steering = [mount(joint, joint.axis[2], 0.0) for joint in turning]
        if not all(wheel.radius for wheel in self._wheels):
            raise BulletMoversError("a wheel has no collision shape to measure; give wheel_radius=")
        self.length = max(wheel.x for wheel in self._wheels) - min(wheel.x for wheel in self._wheels)
        """The distance from its first axle to its last (m)."""
        self.track = 2.0 * max(abs(wheel.y) for wheel in self._wheels)
        """The distance between its outermost wheels (m)."""
        self.wheelbase = max((abs(at.x) for at in self._steering), default=0.0)
        self.max_curvature = math.inf
        """The curvature of its tightest turn (1/m). It is infinite for skid steering."""
        for joint, at in zip(turning, self._steering, strict=True):
            lower, upper = joint.limits or (0.0, 0.0)
            tangent = math.tan(min(_MAX_STEER, min(-lower, upper) or _MAX_STEER))
            self.max_curvature = min(self.max_curvature, tangent / max(abs(at.x) + abs(at.y) * tangent, 1e-3))
        if not turning and self.track < 2e-3:
            raise BulletMoversError(f"with no steering, it needs wheels on both sides; {self._listing()}")
        # Enough for any one wheel to slip under the whole weight.
        self._torque = bodies.total_mass(client, body_id) * 9.81 * self.wheel_radius

    @property
    def wheels(self) -> list[int]:
        return [wheel.number for wheel in self._wheels]

    @property
    def steering(self) -> list[int]:
        return [at.number for at in self._steering]

    @property
    def wheel_radius(self) -> float:
        return max(wheel.radius for wheel in self._wheels)

    def send(self, command: MotorCommand) -> None:
        torque = self._torque / command.substeps
        joints.turn(self._client, self._id, self.steering, self._angles(command.curvature), 5.0 * torque)
        if command.parked is not None:  # held at no speed instead, the wheels would creep under load
            joints.turn(self._client, self._id, self.wheels, command.parked, torque)
            return
        if command.force is not None:
            torque *= command.force / len(self._wheels)
        joints.spin(self._client, self._id, self.wheels, self._rates(command.speed, command.yaw_rate), torque)

    def reset(self) -> None:
        """Leave its motors as the engine loads them."""
        joints.reset_motors(self._client, self._id, self.wheels + self.steering)

    def wheel_angles(self) -> tuple[float, ...]:
        return joints.angles(self._client, self._id, self.wheels)

    def _rates(self, speed: float, yaw_rate: float) -> list[float]:
        """Return the rates at which the wheels roll at this speed and yaw rate."""
        rates = []
        for wheel in self._wheels:
            ahead, aside = speed - yaw_rate * wheel.y, yaw_rate * wheel.x * wheel.steered
            rates.append(wheel.sign * math.copysign(math.hypot(ahead, aside), ahead) / wheel.radius)
        return rates

    def _angles(self, curvature: float) -> list[float]:
        """Return the angles that set each steered wheel square to the centre of the turn (Ackermann)."""
        return [at.sign * math.atan2(curvature * at.x, 1.0 - curvature * at.y) for at in self._steering]

    def _find_wheels(self) -> list[Joint]:
        found = [
            joint
            for joint in self._joints
            if joint.revolute
            and joint.limits is None
            and abs(joint.axis[2]) < 1 - _ALIGNED
            and self._radius(joint)
        ]
        if len(found) >= 2:
            radii = [self._radius(joint) for joint in found]
            bottoms = [joint.origin[2] - radius for joint, radius in zip(found, radii, strict=True)]
            parallel = all(abs(pm.dot(self._axle(joint), self._axle(found[0]))) > _ALIGNED for joint in found)
            if parallel and max(bottoms) - min(bottoms) < 0.2 * max(radii):
                return found
        raise BulletMoversError(
            f"cannot tell for certain which joints of body {self._id} are its wheels: give wheels=[...], "
            f"by name or index; {self._listing()}"
        )

    def _find_steering(self, wheels: list[Joint]) -> list[Joint]:
        found = list(dict.fromkeys(filter(None, map(self._swivel, wheels))))
        if any(joint.limits is None for joint in found):
            raise BulletMoversError(
                f"cannot tell whether body {self._id} has steering or casters: give steering=[...], "
                f"and wheels=[...] without any casters; {self._listing()}"
            )
        return found

    def _swivel(self, wheel: Joint) -> Joint | None:
        """Return a wheel's parent joint, if that turns about the vertical."""
        parent = self._joints[wheel.parent]
        return parent if wheel.parent >= 0 and parent.revolute and abs(parent.axis[2]) > _ALIGNED else None

    def _axle(self, wheel: Joint) -> pm.Vec:
        """Return a wheel's axis as it is with the steering straight."""
        swivel = self._swivel(wheel)
        return (
            wheel.axis
            if swivel is None
            else pm.rotate(pm.from_yaw(-swivel.position * swivel.axis[2]), wheel.axis)
        )

    def _radius(self, joint: Joint) -> float:
        """Return the radius of the largest shape that turns with a joint."""
        children = (
            self._radius(child) for child in self._joints if child.fixed and child.parent == joint.number
        )
        return max([joints.radius(self._client, self._id, joint.number), *children])

    def _named(self, name: str, values: JointsLike) -> list[Joint]:
        known = {key: joint for joint in self._joints if joint.revolute for key in (joint.name, joint.number)}
        chosen = []
        for value in checks.items(name, values):
            key = value if isinstance(value, str) else checks.integer(f"an index in {name}", value)
            if key not in known:
                raise ValueError(f"{name} has {value!r}, which is no revolute joint; {self._listing()}")
            chosen.append(known[key])
        return list(dict.fromkeys(chosen))

    def _listing(self) -> str:
        listed = ", ".join(f"{joint.number} {joint.name}" for joint in self._joints if joint.revolute)
        return f"its revolute joints are: {listed or 'none'}"
