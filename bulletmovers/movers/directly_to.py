"""DirectlyTo: sends any Mover to a target in a straight line."""

from __future__ import annotations

from bulletmovers.core import checks
from bulletmovers.core import pose as pm
from bulletmovers.core.checks import VectorLike
from bulletmovers.core.errors import BulletMoversError
from bulletmovers.core.mover import Mover, Parkable
from bulletmovers.core.paths import Waypoint, straight_line_path
from bulletmovers.core.pose import Vec
from bulletmovers.core.signal import FirstError, Signal
from bulletmovers.engine.controller import Controller, Phase
from bulletmovers.engine.world import World
from bulletmovers.movers.path_mover import PathMover

_OVERSHOOT = 3  # steps past the target, so that a vehicle does not slow down for the end of its path


class DirectlyTo(Controller):
    """From the next tick, drives `vehicle` straight at `target` over the ground, and stops it close by.

    Args:
        world: the world whose tick it runs in.
        target: a point.
        target_velocity: the speed to give the vehicle (m/s).
        vehicle: any Mover. None means `world.player`.
        min_distance: it has arrived once it is horizontally closer than this (m).
        max_step_distance: the greatest spacing of the path's steps (m).
        hand_brake_when_finished: for a Vehicle, hold the wheels on arrival.
        straighten_wheels_when_finished: for a Vehicle, centre the steering on arrival.
    """

    _PHASE = Phase.DRIVE

    def __init__(
        self,
        world: World,
        target: VectorLike,
        target_velocity: float = 1.0,
        *,
        vehicle: Mover | None = None,
        min_distance: float = 1.5,
        max_step_distance: float = 5.0,
        hand_brake_when_finished: bool = False,
        straighten_wheels_when_finished: bool = False,
    ) -> None:
        checks.instance("world", world, World)
        self._target = checks.vector("target", target)
        self._speed = checks.positive("target_velocity", target_velocity)
        self._min_distance = checks.positive("min_distance", min_distance)
        self._spacing = checks.positive("max_step_distance", max_step_distance)
        self._hand_brake = checks.flag("hand_brake_when_finished", hand_brake_when_finished)
        self._straighten = checks.flag("straighten_wheels_when_finished", straighten_wheels_when_finished)
        vehicle = world.player if vehicle is None else vehicle
        if vehicle is None:
            raise BulletMoversError(
                "there is nothing to drive: give vehicle=, or set world.player to a Mover"
            )
        self._vehicle = vehicle
        if not isinstance(vehicle, Mover):
            raise TypeError(f"vehicle must be a Mover, such as a CFrameMover, got {checks.show(vehicle)}")
        self.arrived = Signal()
        """`(reached: bool)`: True once it is close enough; False if the path ended before that."""
        self._path: tuple[Waypoint, ...] = ()
        self._sent: object = None  # the vehicle's own copy of the path
        self._starting = True
        self._driving = False
        self._complete = False
        self._last = pm.ZERO
        super().__init__(world)
        self._connection = vehicle.arrived.connect(self._path_ended)
        self._wake()

    @property
    def path(self) -> list[Waypoint]:
        """The path that was sent; empty before that."""
        return list(self._path)

    @property
    def complete(self) -> bool:
        """Whether it has arrived. Only `reset` clears this."""
        return self._complete

    def reset(self, target: VectorLike | None = None) -> None:
        """Stop the vehicle, and start again on the next tick, toward `target` if one is given."""
        point = self._target if target is None else checks.vector("target", target)
        self._check_open()
        if not self._destroyed:
            self._target, self._path = point, ()
            self._starting, self._driving, self._complete = True, False, False
            self._wake()
            self._vehicle.stop()

    def _position(self) -> Vec:
        x, y, z = self._vehicle.get_position()
        return float(x), float(y), float(z)

    def _tick(self, dt: float) -> None:
        try:
            if self._starting:
                self._starting = False
                self._send()
            elif not self._driving:
                self._sleep()
            elif self._came_close():
                self._conclude()
        except BulletMoversError:  # the vehicle's body is gone: say so once, not on every tick
            self._driving = False
            raise

    def _send(self) -> None:
        vehicle = self._vehicle
        self._last = start = self._position()
        if isinstance(vehicle, PathMover):
            start = vehicle._path_origin()
        self._path = path = tuple(
            straight_line_path(
                start, self._target, self._speed, max_step_distance=self._spacing, overshoot=_OVERSHOOT
            )
        )
        vehicle.set_speed(self._speed)
        with FirstError() as errors:
            errors.call(vehicle.follow, list(path))
            if self._path is path and not self._destroyed:  # else a handler has reset or destroyed it
                self._sent = vehicle._steps if isinstance(vehicle, PathMover) else None
                self._driving = True
                if self._came_close():
                    self._conclude()
                elif isinstance(vehicle, PathMover) and vehicle._destroyed:
                    self._path_ended(False)

    def _came_close(self) -> bool:
        """Whether the vehicle has passed within `min_distance` since it was last looked at."""
        before, self._last = self._last, self._position()
        return pm.flat_miss(before, self._last, self._target) < self._min_distance

    def _path_ended(self, reached: bool) -> None:
        vehicle = self._vehicle
        if not self._driving or (self._sent is not None and self._sent is getattr(vehicle, "_steps", None)):
            return  # that was the end of some other path
        self._driving = False
        try:
            close = self._came_close()
        except BulletMoversError:  # its body is gone
            close = False
        if close:
            self._conclude(stop=not vehicle.is_moving())
        else:
            self.arrived.fire(False)

    def _conclude(self, stop: bool = True) -> None:
        self._driving, self._complete = False, True
        with FirstError() as errors:
            if stop:
                errors.call(self._stop_vehicle)
            errors.call(self.arrived.fire, True)

    def _stop_vehicle(self) -> None:
        if isinstance(self._vehicle, Parkable):
            self._vehicle._park(self._hand_brake, self._straighten)
        else:
            self._vehicle.stop()

    def _finish(self) -> None:
        self._connection.disconnect()
        driving, self._starting, self._driving = self._driving, False, False
        if driving:
            with FirstError() as errors:
                if self._world is not None and self._world._is_open():
                    errors.call(self._vehicle.stop)
                errors.call(self.arrived.fire, False)
