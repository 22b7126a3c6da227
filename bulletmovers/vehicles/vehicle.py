"""Vehicle: a Mover that drives a wheeled body by its motors alone."""

from __future__ import annotations

import math
from functools import partial

from bulletmovers.bullet import bodies
from bulletmovers.bullet.changes import Change
from bulletmovers.core import checks
from bulletmovers.core import pose as pm
from bulletmovers.core.paths import point_of
from bulletmovers.core.pose import Pose
from bulletmovers.motion.profile import approach
from bulletmovers.movers.path_mover import PathMover
from bulletmovers.sim.options import Fixed, Option
from bulletmovers.sim.steered_body import SteeredBody
from bulletmovers.sim.world import World, subsystems_of
from bulletmovers.vehicles.chassis import Chassis, Command, JointsLike
from bulletmovers.vehicles.pursuit import Course

_LOOKAHEAD, _LOOKAHEAD_TIME = 1.0, 0.5  # m at least, and s of travel
_MARGIN = 0.8  # share of the acceleration limit that corners and planned braking use
_SKID_TURN = 1.5  # rad/s at most
_SKID_GAIN = 12.0  # 1/s; skidding wheels turn it by less than half of what they roll, so this adds the rest
_CLEARANCE = 1.25  # turning circles are taken this much wider than the geometry says, for the tyres' slip
_DETOUR = 4.0  # turning radii that it may drive away from one step
_FAST = 5.0  # m/s at which countersteering has half of its effect
_SETTLE = 0.4  # s for which the wheels are held after a stop, before they are let go
_ROLLING = 0.03  # the rolling resistance of free wheels; with none, it rocks on their facets for ever
_OVERTURNED = 0.2  # the Z of its up axis


class Vehicle(PathMover):
    """Drives a dynamic, steered or skid-steered body along paths, forward only. Step heights are ignored.

    Where waypoints have times it keeps to them, at up to 1.5 times `speed`. A vehicle that is stuck or
    overturned gives `arrived(False)`. The body's damping is set to 0, for good.

    Args:
        world: its world.
        body_id: the body. It must face +X, or +Y if its axles lie along X.
        speed: m/s.
        wheels: the driven joints, by name or index. None finds them.
        steering: the steering joints; empty for skid steering. None finds them.
        wheel_radius: m. None measures each wheel's collision shape.
        max_acceleration: m/s², along and across. Above the tyres' friction times g, it skids.
        step_distance: m within which a step is reached.
        stuck_timeout: s without getting on, after which the path fails. None waits.
    """

    __slots__ = (
        "_body", "_body_id", "_chassis", "_course", "_curvature", "_detour", "_elapsed", "_halted",
        "_hand_brake", "_holding", "_max_acceleration", "_pace", "_parked", "_steering", "_step_distance",
        "_straighten", "_trim", "_wheel_radius", "_wheels", "_world", "_yaw_rate",
    )  # fmt: skip

    world = Fixed[World]()
    body_id = Fixed[int]()
    wheels = Fixed[list[int]](show=list)
    """The indices of the driven joints."""
    steering = Fixed[list[int]](show=list)
    wheel_radius = Fixed[float]()
    """m; the largest, if they differ."""
    max_acceleration = Option[float](checks.positive)
    step_distance = Option[float](checks.positive)

    def __init__(
        self,
        world: World,
        body_id: int,
        *,
        speed: float = 1.0,
        wheels: JointsLike | None = None,
        steering: JointsLike | None = None,
        wheel_radius: float | None = None,
        max_acceleration: float = 3.0,
        step_distance: float = 0.25,
        stuck_timeout: float | None = 5.0,
    ) -> None:
        self._max_acceleration = checks.positive("max_acceleration", max_acceleration)
        self._step_distance = checks.positive("step_distance", step_distance)
        radius = None if wheel_radius is None else checks.positive("wheel_radius", wheel_radius)
        self._body = SteeredBody(subsystems_of(world), body_id)
        self._world, self._body_id = world, self._body.id
        self._chassis = chassis = Chassis(world.client, self._body_id, wheels, steering, radius)
        self._wheels, self._steering, self._wheel_radius = (
            chassis.wheels,
            chassis.steering,
            chassis.wheel_radius,
        )
        self._course: Course | None = None
        self._elapsed = self._detour = 0.0
        # What the motors were last told.
        self._pace = self._yaw_rate = self._curvature = self._trim = 0.0
        self._holding = True
        self._parked: tuple[float, ...] | None = None  # the wheels' angles under the hand brake
        self._halted = 0.0  # s since the wheels came to rest
        self._hand_brake = self._straighten = False
        super().__init__(world, phase="act", speed=speed, stuck_timeout=stuck_timeout)
        self._body.hand_to(self._seat)  # the default damping would take all of a tyre's grip by 9 m/s
        self._send()

    def stop(self, *, hand_brake: bool = False, straighten_wheels: bool = False) -> None:
        """Slow to a halt. Then it rolls free, unless `hand_brake` holds it until the next path."""
        options = checks.flag("hand_brake", hand_brake), checks.flag("straighten_wheels", straighten_wheels)
        self._check_open()
        self._hand_brake, self._straighten = options
        self._wake()
        super().stop()

    def _park(self, hand_brake: bool, straighten_wheels: bool) -> None:
        self.stop(hand_brake=hand_brake, straighten_wheels=straighten_wheels)

    def _current_pose(self) -> Pose:
        self._body.check()
        return bodies.pivot(self._body.client, self._body_id)

    def _begin(self) -> None:
        self._hand_brake = self._straighten = False
        self._course = self._parked = None

    def _aim_at(self, index: int) -> None:
        super()._aim_at(index)
        self._detour = _DETOUR

    def _travel(self, dt: float) -> None:
        self._body.check_in_tick()
        client, chassis, index = self._body.client, self._chassis, self._index
        pivot = bodies.pivot(client, self._body_id)
        frame, position = pm.compose(pivot, chassis.frame), pivot[0]
        if self._course is None:
            self._course, self._elapsed = Course(position, self._steps), 0.0
            bodies.wake(client, self._body_id)
            if not self._holding:  # it may be rolling
                self._pace = max(
                    0.0, pm.rotate(pm.conjugate(frame[1]), bodies.velocity(client, self._body_id)[0])[0]
                )
        course, lookahead = self._course, max(_LOOKAHEAD, _LOOKAHEAD_TIME * self._pace)
        self._elapsed += dt
        distance = pm.flat_distance(position, point_of(self._steps[index]))
        if pm.rotate(pivot[1], pm.UP)[2] < _OVERTURNED:
            self._give_up()
            return
        if distance <= self._step_distance or course.passed(index, position, lookahead):
            self._reach()
            return

        aim, exact = course.aim(index, position, lookahead)
        dx, dy, _ = pm.sub(aim, frame[0])
        bearing = pm.wrap(math.atan2(dy, dx) - pm.yaw_of(frame[1]))
        speed = course.speed(index, position, self._elapsed, self._speed, _MARGIN * self._max_acceleration)
        if chassis.max_curvature == math.inf:
            self._skid(bearing, math.hypot(dx, dy), speed, dt)
        else:
            self._steer(bearing, math.hypot(dx, dy), exact, speed, dt)
        self._holding, self._halted = True, 0.0
        self._send()
        if course.is_early(index, self._elapsed) and self._pace < 0.1 * self._speed:
            self._stalled = 0.0  # it is waiting for its time
        # Turning round leads away from the step at first, so the angle that is left counts as distance too.
        self._watch(distance + abs(bearing) * max(0.5, 2.0 / chassis.max_curvature), dt)

    def _steer(self, bearing: float, reach: float, exact: bool, speed: float, dt: float) -> None:
        """Pure pursuit: the arc through the aim point, as tight as the steering and the grip allow."""
        tightest, grip = self._chassis.max_curvature, _MARGIN * self._max_acceleration
        wanted = 2.0 * math.sin(bearing) / max(reach, 1e-3)
        if abs(bearing) > math.pi / 2:
            wanted = math.copysign(tightest, bearing)
            if exact and abs(2.0 * math.sin(bearing)) * _CLEARANCE > tightest * reach and self._detour > 0.0:
                # The step is inside its turning circle, so it must first drive away. That is not being stuck.
                wanted, self._detour = 0.0, self._detour - self._pace * dt * tightest
                self._closest = math.inf if self._pace else self._closest
        wanted = max(-tightest, min(tightest, wanted))
        speed = min(speed, math.sqrt(grip / abs(wanted))) if wanted else speed
        self._pace = approach(self._pace, speed, self._max_acceleration * dt)
        safe = self._max_acceleration / max(self._pace * self._pace, 1e-6)
        self._curvature = max(-safe, min(safe, wanted))
        self._yaw_rate = self._pace * self._curvature
        self._countersteer()

    def _countersteer(self) -> None:
        """Steer into a slide, and against yaw that was not asked for. At speed, either grows into a spin."""
        client, pace, self._trim = self._body.client, self._pace, 0.0
        if self._chassis.wheelbase and pace > 1.0:
            linear, angular = bodies.velocity(client, self._body_id)
            facing = pm.multiply(bodies.pivot(client, self._body_id)[1], self._chassis.frame[1])
            ahead, aside, _ = pm.rotate(pm.conjugate(facing), linear)
            slide = math.atan2(aside, abs(ahead) + 0.1) / self._chassis.wheelbase
            self._trim = (slide + (self._yaw_rate - angular[2]) / pace) * pace**4 / (pace**4 + _FAST**4)

    def _skid(self, bearing: float, reach: float, speed: float, dt: float) -> None:
        """Turn toward the aim point, on the spot if it is far off the heading."""
        self._pace = approach(
            self._pace, speed * max(0.0, math.cos(bearing)) ** 3, self._max_acceleration * dt
        )
        most = (
            min(_SKID_TURN, _MARGIN * self._max_acceleration / max(self._pace, 1e-3)) if self._speed else 0.0
        )
        wanted = max(-most, min(most, bearing * max(2.0, 2.0 * self._pace / max(reach, 0.3))))
        error = wanted - bodies.velocity(self._body.client, self._body_id)[1][2]
        self._yaw_rate = max(-4 * _SKID_TURN, min(4 * _SKID_TURN, self._yaw_rate + _SKID_GAIN * error * dt))

    def _idle(self, dt: float) -> bool:
        self._body.check_in_tick()
        self._pace = approach(
            self._pace, 0.0, (2.0 if self._hand_brake else 1.0) * self._max_acceleration * dt
        )
        if self._straighten:
            self._curvature = 0.0
        self._yaw_rate = self._pace * self._curvature
        self._countersteer()
        self._halted = 0.0 if self._pace else self._halted + dt
        self._holding = self._hand_brake or self._halted < _SETTLE
        parked = self._hand_brake and self._halted >= _SETTLE
        self._parked = (self._parked or self._chassis.wheel_angles()) if parked else None
        self._send()
        return self._halted < _SETTLE

    def _send(self) -> None:
        chassis, force = self._chassis, None if self._holding else _ROLLING
        command = Command(self._curvature + self._trim, self._pace, self._yaw_rate, force, self._parked)
        key = self._body_id, "motors", *self._wheels, *self._steering
        send = partial(chassis.send, command)
        self._body.subsystems.changes.make(Change(key, self._body.token, send, chassis.reset))

    def _finish(self) -> None:
        if self._body.exists():
            self._pace, self._yaw_rate, self._holding = 0.0, 0.0, True  # as the engine loads a joint
            self._send()
        super()._finish()
