"""Vehicle: a Mover that drives a wheeled body by its motors alone."""

import functools
import math
from collections.abc import Callable
from dataclasses import KW_ONLY
from functools import partial

from bulletmovers.bullet import bodies
from bulletmovers.bullet.changes import Change
from bulletmovers.core import checks
from bulletmovers.core import pose as pm
from bulletmovers.core.paths import Gate, PathLike
from bulletmovers.core.pose import Pose, Vec
from bulletmovers.core.stored import Number, Size, stored
from bulletmovers.movers.path_mover import PROGRESS, Guidance, PathMover
from bulletmovers.movers.profile import braking_speed
from bulletmovers.planning.planned import PlannedMotion
from bulletmovers.vehicles import reversing
from bulletmovers.vehicles.chassis import Chassis, JointsLike, MotorCommand
from bulletmovers.vehicles.driver import GENTLE, MARGIN, Aim, Driver, Movement, PursuitPath, Traction
from bulletmovers.vehicles.reversing import REVERSE_SPEED, Gear, Manoeuvre, Outline, Situation
from bulletmovers.vehicles.tracking import Tracker
from bulletmovers.world.controller import order
from bulletmovers.world.kinematic_body import KinematicBody
from bulletmovers.world.options import Option, declared, fixed, kept, option
from bulletmovers.world.parts import BodyLike, steerable_body, take_control
from bulletmovers.world.world import World, subsystems_of

_LOOKAHEAD, _LOOKAHEAD_TIME, _LOOKAHEAD_RADII = 1.0, 0.5, 0.75  # at least: m, s of travel, and turning radii
_DETOUR = 16.0  # turning radii of turning and driving away that one step may take
_LEAST_RADIUS = 0.5  # m; for that, one that turns on the spot counts as having this or half its length
_TURNING = 0.3  # rad of bearing, above which it gets on by turning
_RETHINK = 0.05  # s between looks at the room round a vehicle that can reverse
_GINGERLY = 0.3  # of its acceleration limit, with which it brakes for a wall in a three-point turn
_FAR = 100.0  # m; further than it would ever back by choice
_SETTLE = 0.4  # s for which the wheels are held after a stop, before they are let go
_ROLLING = 0.03  # the rolling resistance of free wheels; with none, it rocks on their facets for ever
_CRAWL = 0.1  # of the speed that a plan asks for, below which it is not getting on
_OVERTURNED = 0.2  # the Z of its up axis


@declared
class Vehicle(PathMover):
    """Drives a dynamic wheeled body along paths, by its motors alone. It may be steered or skid-steered.

    The heights of steps are ignored. Where they have times it keeps to them, at up to 1.5 times `speed`. A
    vehicle that is stuck or overturned gives `arrived(False)`. The body's damping is set to 0, for good.

    Args:
        world: the body's world.
        body_id: the body. It must face +X, or +Y if its axles lie along X.
        speed: its speed (m/s).
        wheels: the driven joints, by name or index. With None, they are found.
        steering: the steering joints, or an empty list for skid steering. With None, they are found.
        wheel_radius: the wheels' radius (m). With None, each wheel's collision shape is measured.
        max_acceleration: its limit (m/s²), both along and across. Above the tyres' friction times g, it
            skids.
        step_distance: the distance (m) within which a step is reached.
        stuck_timeout: the path fails after this many seconds without getting on. With None, it waits for
            ever.
        can_reverse: back up, at half its speed, where that is the quicker way or the only one.

    Raises:
        BulletMoversError: the wheels or the steering cannot be found for certain, and the message lists the
            joints. Or the body is fixed, is in maximal coordinates, or is already steered.
    """

    world: World = fixed()
    body_id: Option[BodyLike, int] = fixed()
    _: KW_ONLY
    speed: float = option(checks.non_negative, default=1.0)
    wheels: Option[JointsLike | None, list[int]] = fixed(default=None, show=list)
    """The indices of the driven joints."""
    steering: Option[JointsLike | None, list[int]] = fixed(default=None, show=list)
    wheel_radius: Option[float | None, float] = fixed(checks.optional(checks.positive), default=None)
    """The wheels' radius (m), or the largest if they differ."""
    max_acceleration: float = option(checks.positive, default=3.0)
    step_distance: float = option(checks.positive, default=0.25)
    stuck_timeout: float | None = option(checks.optional(checks.positive), default=5.0)
    can_reverse: bool = option(checks.flag, default=False)

    _elapsed: Size = stored(0.0, "seconds")
    _tracker: Tracker | None = stored(None, "tracking")
    _manoeuvre: Manoeuvre = stored(reversing.AHEAD)
    _rethink: Number = stored(0.0, "rethinks_in")
    _detour: Number = stored(0.0, "detour_left")
    _turned: Number = stored(0.0)
    _halted: Size = stored(0.0, "halted_for")  # s since the wheels came to rest
    _holding: bool = stored(True, "wheels_held")
    _hand_brake: bool = stored(False)
    _straighten: bool = stored(False, "straighten_wheels")
    _parked: tuple[Number, ...] | None = stored(None, "parked_at")  # the wheels' angles under the hand brake

    def _build(self) -> None:
        subsystems, given = subsystems_of(self.world), (kept(self, "wheels"), kept(self, "steering"))
        self._body = steerable_body(subsystems, self.body_id)
        self._chassis = chassis = Chassis(self.world.client, self._body.id, *given, self.wheel_radius)
        self.body_id, self.wheel_radius = self._body.id, chassis.wheel_radius
        self.wheels, self.steering = chassis.wheels, chassis.steering
        measure = partial(Outline, self._body, chassis, subsystems.assemblies)
        self._outline: Callable[[], Outline] = functools.cache(measure)
        self._driver, self._traction = Driver(chassis), Traction(self._body, subsystems.riders)
        self._course: PursuitPath | None = None
        self._join(self.world, phase="act")
        take_control(self._task, self._body, subsystems.changes)  # damping would use all its grip by 9 m/s
        self._send()

    @order
    def follow(self, path: PathLike, *, relative_to: KinematicBody | None = None) -> None:
        """Start on a path of Waypoints or points. Any present path ends with `arrived(False)`.

        With `relative_to`, the path is given in world coordinates as they are now, and moves with that body
        from then on. The vehicle then stops on the last step, and holds its hand brake however the path ends.
        """
        self._follow(path, relative_to)

    @order
    def track(self, motion: PlannedMotion) -> None:
        """Drive a planned motion by the wheels, on time. It ends in one `arrived`, as a path does.

        The plan sets the speed and the acceleration, and the vehicle's own two options do not. Any present
        path ends with `arrived(False)`.

        Args:
            motion: a result of `plan_motion` for the vehicle's pivot. Its heights are ignored.

        Raises:
            ValueError: it starts elsewhere or facing another way, goes sideways or backward, or turns more
                tightly than the vehicle can.
        """
        self._task.check_open()
        tracker = Tracker.of(motion, self._current_pose(), self._chassis, self.step_distance)
        self._follow([motion(motion.duration).position], None)
        if self._steps and not self._replacing:
            self._tracker = tracker

    @order
    def stop(self, *, hand_brake: bool = False, straighten_wheels: bool = False) -> None:
        """Slow to a halt. A path that is under way ends with `arrived(False)`.

        Args:
            hand_brake: hold the wheels until the next path. Otherwise it rolls free once it has stopped.
            straighten_wheels: centre the steering.
        """
        options = checks.flag("hand_brake", hand_brake), checks.flag("straighten_wheels", straighten_wheels)
        self._expect(None)
        self._stop(*options)

    def _stop(self, hand_brake: bool = False, straighten_wheels: bool = False) -> None:
        self._task.check_open()
        self._hand_brake, self._straighten = hand_brake, straighten_wheels
        self._task.wake()
        super()._stop()

    @property
    def _stored_set_off_from(self) -> Vec | None:
        return None if self._course is None else self._course.start

    @_stored_set_off_from.setter
    def _stored_set_off_from(self, start: Vec | None) -> None:
        self._course = None if start is None else PursuitPath(start, self._steps)

    def _parts(self) -> tuple[object, ...]:
        return self, self._driver, self._traction

    def _loaded(self) -> None:
        super()._loaded()
        if self._parked is not None and len(self._parked) != len(self._chassis.wheels):
            raise ValueError(f"parked_at must have an angle for each of {len(self._chassis.wheels)} wheels")
        self._send()

    def _current_pose(self) -> Pose:
        self._body.check()
        return bodies.pivot(self._body.client, self.body_id)

    def _begin(self) -> None:
        self._hand_brake = self._straighten = False
        self._course = self._parked = self._tracker = None
        self._manoeuvre, self._rethink = reversing.AHEAD, 0.0
        self._traction.reset()

    def _aim_at(self, index: int) -> None:
        super()._aim_at(index)
        self._detour, self._turned = _DETOUR, 0.0

    def _travel(self, dt: float) -> None:
        self._task.check_body(self._body.client, self._body.token)
        pivot = bodies.pivot(self._body.client, self.body_id)
        overturned, movement = pm.rotate(pivot[1], pm.UP)[2] < _OVERTURNED, self._movement(pivot)
        frame = pm.IDENTITY if self._frame is None else self._frame.in_engine()
        if overturned or frame is None:
            self._give_up()
            return
        on_path = pivot if self._frame is None else pm.compose(pm.invert(frame), pivot)
        course, position = self._course or self._set_off(on_path[0], movement), on_path[0]
        self._elapsed += dt
        if self._tracker is not None:
            self._track(self._tracker, pivot, movement, dt)
            return
        if self._has_reached(course, on_path):
            self._reach()
            return
        aim = self._aim(course, on_path)
        speed = course.speed(self._index, position, self._elapsed, self.speed, MARGIN * self.max_acceleration)
        if self.can_reverse:
            remaining = course.run_left(self._index, position, _FAR)
            self._reconsider(
                Situation(pm.compose(pivot, self._chassis.frame), aim, remaining, self.speed), dt
            )
        self._drive(aim, speed, pivot, movement, dt)
        if course.is_early(self._index, self._elapsed) and abs(self._driver.pace) < 0.1 * self.speed:
            self._stalled = 0.0  # it is waiting for its time
        self._watch_way(pm.flat_distance(position, self._steps[self._index]._point), aim, movement, dt)

    def _track(self, tracker: Tracker, pivot: Pose, movement: Movement, dt: float) -> None:
        """Drive for a tick of a plan. Once its time is up, what is left is a path to its end."""
        axle = pm.compose(pivot, self._chassis.frame)
        wanted, tracker = tracker.steered(self._elapsed, axle, self._chassis.lead, dt)
        self._tracker = tracker if self._elapsed < tracker.plan.duration else None
        self._driver.keep_to(
            wanted.speed, wanted.yaw_rate, self._chassis.max_curvature, movement, wanted.limit, dt
        )
        self._drive_on(pivot, movement, dt)
        stuck = wanted.speed > PROGRESS and movement.ahead < _CRAWL * wanted.speed
        self._stalled = self._stalled + dt if stuck else 0.0
        if self.stuck_timeout is not None and self._stalled >= self.stuck_timeout:
            self._give_up()

    def _obey(self, guidance: Guidance, dt: float) -> None:
        self._hand_brake = True  # for whenever it stands, and afterwards
        if guidance.direction is None:
            self._idle(dt)
            return
        self._task.check_body(self._body.client, self._body.token)
        pivot = bodies.pivot(self._body.client, self.body_id)
        if self._parked is not None:
            bodies.wake(self._body.client, self.body_id)
        if guidance.curvature is not None:
            turning, tightest, movement = (
                guidance.speed * guidance.curvature,
                self._chassis.max_curvature,
                self._movement(pivot),
            )
            self._driver.keep_to(guidance.speed, turning, tightest, movement, self.max_acceleration, dt)
            self._drive_on(pivot, movement, dt)
            return
        frame, (x, y) = pm.compose(pivot, self._chassis.frame), guidance.direction
        reach = min(guidance.reach, max(_LOOKAHEAD, _LOOKAHEAD_RADII / self._chassis.max_curvature))
        aim = Aim(
            pm.wrap(math.atan2(y, x) - pm.yaw_of(frame[1])),
            reach + self._chassis.lead,
            reach == guidance.reach,
        )
        if guidance.back:
            self._reconsider(Situation(frame, aim, guidance.reach, self.speed), dt)
        speed = guidance.speed if self._manoeuvre.gear is Gear.FORWARD else guidance.back
        self._drive(aim, speed, pivot, self._movement(pivot), dt)

    def _set_off(self, position: Vec, movement: Movement) -> PursuitPath:
        self._course, self._elapsed = PursuitPath(position, self._steps), 0.0
        bodies.wake(self._body.client, self.body_id)
        if not self._holding:  # it may be rolling
            self._driver.pace = max(0.0, movement.ahead)
        return self._course

    def _movement(self, pivot: Pose) -> Movement:
        linear, angular = bodies.velocity(self._body.client, self.body_id)
        if self._frame is not None:
            carry, spin = self._frame.twist_at(pivot[0])
            linear, angular = pm.sub(linear, carry), pm.sub(angular, spin)
        ahead, aside, _ = pm.rotate(pm.conjugate(pm.multiply(pivot[1], self._chassis.frame[1])), linear)
        return Movement(ahead, aside, angular[2])

    def _has_reached(self, course: PursuitPath, pivot: Pose) -> bool:
        step, pace = self._steps[self._index], self._driver.pace
        reach = min(self.step_distance, step.radius) if isinstance(step, Gate) else self.step_distance
        if pm.flat_distance(pivot[0], step._point) > reach:
            return course.passed(self._index, pivot[0])
        if self._frame is None or self._index + 1 < len(self._steps):
            return True
        ahead, aside, _ = pm.unapply((pivot[0], pm.multiply(pivot[1], self._chassis.frame[1])), step._point)
        left = ahead * math.copysign(1.0, pace) - 0.25 * pace * pace / self.max_acceleration  # once braked
        return left <= 0.0 and (abs(aside) < PROGRESS or self._chassis.max_curvature < math.inf)

    def _aim(self, course: PursuitPath, pivot: Pose) -> Aim:
        chassis = self._chassis
        lookahead = max(
            _LOOKAHEAD, _LOOKAHEAD_TIME * self._driver.pace, _LOOKAHEAD_RADII / chassis.max_curvature
        )
        (point, exact), frame = course.aim(self._index, pivot[0], lookahead), pm.compose(pivot, chassis.frame)
        x, y, _ = pm.sub(point, frame[0])
        return Aim(pm.wrap(math.atan2(y, x) - pm.yaw_of(frame[1])), math.hypot(x, y), exact)

    def _reconsider(self, now: Situation, dt: float) -> None:
        self._rethink -= dt
        if self.can_reverse and self._rethink <= 0.0:
            self._manoeuvre = reversing.choose(self._manoeuvre, now, self._chassis, self._outline())
            self._rethink = _RETHINK

    def _option_changed(self, name: str) -> None:
        self._manoeuvre = reversing.AHEAD

    def _drive(self, aim: Aim, speed: float, pivot: Pose, movement: Movement, dt: float) -> None:
        if self._manoeuvre.gear is not Gear.FORWARD:
            speed = -min(speed, REVERSE_SPEED * self.speed)
        driver, limit = self._driver, self.max_acceleration
        if self._chassis.max_curvature == math.inf:
            aim = aim if self._manoeuvre.gear is Gear.FORWARD else aim.behind()
            driver.skid(aim if self.speed else aim._replace(bearing=0.0), speed, movement, limit, dt)
        else:
            most = braking_speed(self._manoeuvre.room, _GINGERLY * limit)
            driver.steer(
                self._manoeuvre.curvature(aim, self._chassis), max(-most, min(most, speed)), limit, dt
            )
            driver.countersteer(movement)
        self._drive_on(pivot, movement, dt)

    def _drive_on(self, pivot: Pose, movement: Movement, dt: float) -> None:
        """Give the motors what the driver has decided."""
        facing = pm.multiply(pivot[1], self._chassis.frame[1])
        self._traction.watch(facing, self._driver.pace, movement.ahead, dt)
        self._holding, self._halted, self._parked = True, 0.0, None
        self._send()

    def _watch_way(self, distance: float, aim: Aim, movement: Movement, dt: float) -> None:
        """Watch for being stuck. A turn may lead away from the step, so up to a point turning is progress."""
        driver, chassis, gear = self._driver, self._chassis, self._manoeuvre.gear
        skids, bearing = (
            chassis.max_curvature == math.inf,
            abs((aim.behind() if gear is Gear.BACK else aim).bearing),
        )
        radius = max(_LEAST_RADIUS, 0.5 * chassis.length) if skids else 1.0 / chassis.max_curvature
        if self._traction.eased:
            distance = max(distance, self._closest)  # to shove someone along is no progress
        elif self._detour > 0.0 and (bearing > _TURNING or gear is Gear.SHUNT):
            if skids or driver.curvature:
                self._turned += dt * radius * movement.yaw_rate * math.copysign(1.0, driver.yaw_rate)
            else:
                self._turned += dt * movement.ahead * math.copysign(1.0, driver.pace)
            if self._turned >= PROGRESS:
                self._detour -= self._turned / radius
                self._turned, self._closest = 0.0, math.inf
        self._watch(distance, dt)

    def _idle(self, dt: float) -> bool:
        self._task.check_body(self._body.client, self._body.token)
        if self._halted >= _SETTLE and not self._holding and not self._hand_brake:
            if self._straighten and self._driver.curvature:
                self._driver.curvature = 0.0
                self._send()
            if self._sent_for != self._engine_steps():
                self._send()
            return True  # its rolling resistance has to follow the engine's settings
        driver, braked = self._driver, self._hand_brake or self._frame is not None
        if self._straighten:
            driver.curvature = 0.0
        driver.brake((2.0 if braked else 1.0) * self.max_acceleration, dt)
        driver.countersteer(self._movement(bodies.pivot(self._body.client, self.body_id)))
        self._traction.reset()
        self._halted = 0.0 if driver.pace else self._halted + dt
        self._holding = braked or self._halted < _SETTLE
        parked = braked and self._halted >= _SETTLE
        self._parked = (self._parked or self._chassis.wheel_angles()) if parked else None
        self._send()
        return not parked

    def _placed(self) -> None:
        self._driver.pace = self._driver.yaw_rate = 0.0
        self._traction.reset()
        self._send()

    def _engine_steps(self) -> tuple[float, int]:
        clock = self.world._subsystems.clock
        return clock.dt / clock.substeps, clock.substeps

    def _send(self) -> None:
        chassis, driver, self._sent_for = self._chassis, self._driver, self._engine_steps()
        force = _ROLLING if not self._holding else GENTLE if self._traction.eased else None
        curvature, substeps = driver.curvature + driver.trim, self._sent_for[1]
        command = MotorCommand(curvature, driver.pace, driver.yaw_rate, force, self._parked, substeps)
        key = self.body_id, "motors", *chassis.wheels, *chassis.steering
        send = partial(chassis.send, command)
        self.world._subsystems.changes.make(Change(key, self._body.token, send, chassis.reset))

    def _finish(self) -> None:
        if self._body.exists():
            self._driver.pace = self._driver.yaw_rate = 0.0
            self._holding = True  # as the engine loads a joint
            self._traction.reset()
            self._send()
        super()._finish()
