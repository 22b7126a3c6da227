"""DirectlyTo: sends any Mover to a target in a straight line."""

from dataclasses import KW_ONLY
from functools import partial

import numpy as np
from msgspec import Struct

from bulletmovers.core import checks
from bulletmovers.core import pose as pm
from bulletmovers.core.checks import Array, VectorLike
from bulletmovers.core.errors import BulletMoversError
from bulletmovers.core.mover import Mover
from bulletmovers.core.paths import Gate, PathAhead, Waypoint, straight_line_path
from bulletmovers.core.pose import Vec
from bulletmovers.core.signal import FirstError, Signal
from bulletmovers.core.state import State
from bulletmovers.core.stored import Number, stored
from bulletmovers.movers.cframe_mover import CFrameMover
from bulletmovers.movers.path_mover import PathMover
from bulletmovers.movers.profile import TINY
from bulletmovers.world.controller import BuiltIn, order
from bulletmovers.world.options import Option, declared, fixed, kept, option, signal
from bulletmovers.world.world import World

_OVERSHOOT = 3  # steps past the target, so that a vehicle does not slow down for the end of its path


class _StoredStart(Struct):
    """A drive that starts in the next tick."""

    overruled: bool
    speed: Number


@declared
class DirectlyTo(BuiltIn):
    """Drives a Mover straight at a point over the ground, and stops it close by. It starts next tick.

    An order that the vehicle gets before then takes priority: after its `follow` or `stop`, the drive ends
    with `arrived(False)`, and a new `speed` is kept.

    Args:
        world: the world whose tick it runs in.
        target: the point (m).
        target_velocity: the speed to give the vehicle (m/s).
        vehicle: any Mover. None means `world.player`.
        min_distance: the vehicle has arrived once it is horizontally closer than this (m).
        max_step_distance: the greatest spacing of the path's steps (m).
        hand_brake_when_finished: for a Vehicle, hold the wheels on arrival.
        straighten_wheels_when_finished: for a Vehicle, centre the steering on arrival.

    Raises:
        BulletMoversError: no `vehicle` is given, and `world.player` is None.
    """

    world: World = fixed(partial(checks.instance, kind=World))
    target: Option[VectorLike, Array] = option(checks.vector, show=np.array)
    target_velocity: float = option(checks.positive, default=1.0)
    _: KW_ONLY
    vehicle: Option[Mover | None, Mover] = fixed(default=None)
    min_distance: float = option(checks.positive, default=1.5)
    max_step_distance: float = option(checks.positive, default=5.0)
    hand_brake_when_finished: bool = option(checks.flag, default=False)
    straighten_wheels_when_finished: bool = option(checks.flag, default=False)

    _steps: tuple[Waypoint, ...] = stored((), "path")
    _driving: bool = stored(False)
    _complete: bool = stored(False)
    _last: Vec = stored(pm.ZERO, "last_seen")

    arrived: Signal = signal()
    """`(reached: bool)`: True once it is close enough; False if the path ended before that."""

    def _build(self) -> None:
        vehicle = self.world.player if kept(self, "vehicle") is None else self.vehicle
        if vehicle is None:
            raise BulletMoversError(
                "there is nothing to drive: give vehicle=, or set world.player to a Mover"
            )
        self.vehicle = vehicle
        if not isinstance(vehicle, Mover):
            raise TypeError(f"vehicle must be a Mover, such as a CFrameMover, got {checks.show(vehicle)}")
        self._mover = vehicle if isinstance(vehicle, PathMover) else None  # a user's own kind has no tokens
        self._sent: object | None = None  # that mover's token for the path
        self._old_speed: float | None = None
        """The vehicle's speed when the drive was ordered, until the path is sent. A later one counts."""
        self._join(self.world, phase="drive")
        self._connection = vehicle.arrived.connect(self._path_ended)
        self._start()

    @property
    def path(self) -> list[Waypoint]:
        """The path that was sent to the vehicle. It is empty until then."""
        return list(self._steps)

    @property
    def complete(self) -> bool:
        """Whether it has arrived. Only `reset` clears this."""
        return self._complete

    @order
    def reset(self, target: VectorLike | None = None) -> None:
        """Stop the vehicle, and start again on the next tick, toward `target` if one is given."""
        point = kept(self, "target") if target is None else checks.vector("target", target)
        self._task.check_open()
        if not self._task.destroyed:
            vars(self)["target"] = point  # as an order of its own, it would start twice
            self._start()
            self._stop_vehicle()

    def tick(self, dt: float) -> None:
        try:
            if self._old_speed is not None:
                old_speed, self._old_speed = self._old_speed, None
                self._send(old_speed)
            elif not self._driving:
                self._task.sleep()
            elif self._came_close():
                self._conclude()
        except BulletMoversError:  # the vehicle's body is gone: say so once, not on every tick
            self._driving = False
            raise

    def _load(self, state: State) -> None:
        super()._load(state)
        self._connection.connected = True

    @property
    def _stored_starting(self) -> _StoredStart | None:
        return None if self._old_speed is None else _StoredStart(self._is_overruled(), self._old_speed)

    @_stored_starting.setter
    def _stored_starting(self, start: _StoredStart | None) -> None:
        """Its vehicle is older than it is, and so has its state already."""
        self._old_speed, self._sent = None if start is None else start.speed, self._present_path()
        if self._mover is not None and start is not None and not start.overruled:
            self._mover._expect(self._task)

    def _start(self) -> None:
        """Send a path on the next tick, in place of any that another driver was about to send."""
        if self._mover is not None:
            self._mover._expect(self._task)
        self._old_speed = self.vehicle.get_speed()
        self._steps, self._driving, self._complete = (), False, False
        self._task.wake()

    def _option_changed(self, name: str) -> None:
        under_way = self._driving or self._old_speed is not None
        if name == "target" or (under_way and name in ("target_velocity", "max_step_distance")):
            self._start()

    def _paths_ahead(self) -> list[PathAhead]:
        target = kept(self, "target")
        return [PathAhead(self.vehicle, [self._last, target], target)] if self._driving else []

    def _is_overruled(self) -> bool:
        """Return whether the vehicle has had another order since this drive was ordered, or is destroyed."""
        mover = self._mover
        return mover is not None and (mover._next_driver is not self._task or mover._task.destroyed)

    def _present_path(self) -> object | None:
        return None if self._mover is None else self._mover._path

    def _position(self) -> Vec:
        x, y, z = self.vehicle.get_position()
        return float(x), float(y), float(z)

    def _send(self, old_speed: float) -> None:
        vehicle = self.vehicle
        if self._is_overruled():
            self.arrived.fire(False)
            return
        self._last = start = self._position()
        if isinstance(vehicle, CFrameMover):  # it adds its height to each step
            start = pm.add_scaled(start, pm.UP, -(vehicle.height_offset or 0.0))
        speed, spacing = self.target_velocity, self.max_step_distance
        path = straight_line_path(start, self.target, speed, max_step_distance=spacing, overshoot=_OVERSHOOT)
        at_target = max(0, len(path) - 1 - _OVERSHOOT)  # a wide turn must not take it past that
        path[at_target] = Gate(path[at_target], 0.5 * self.min_distance)
        self._steps = tuple(path)
        if vehicle.get_speed() == old_speed:
            vehicle.set_speed(speed)
        with FirstError() as errors:
            errors.call(vehicle.follow, path)
            if (
                self._old_speed is None and not self._task.destroyed
            ):  # else a handler has reset or destroyed it
                self._sent, self._driving = self._present_path(), True
                if self._came_close():
                    self._conclude()
                elif self._mover is not None and self._mover._task.destroyed:
                    self._path_ended(False)

    def _came_close(self) -> bool:
        """Return whether the vehicle has passed within `min_distance` since it was last looked at."""
        before, self._last = self._last, self._position()
        reach = self.min_distance + TINY  # or rounding would decide a tie
        return pm.flat_miss(before, self._last, kept(self, "target")) < reach

    def _path_ended(self, reached: bool) -> None:
        if not self._driving or (self._sent is not None and self._present_path() is self._sent):
            return  # that was the end of some other path
        self._driving = False
        try:
            close = self._came_close()
        except BulletMoversError:  # its body is gone
            close = False
        if close:
            self._conclude(stop=not self.vehicle.is_moving())
        else:
            self.arrived.fire(False)

    def _conclude(self, stop: bool = True) -> None:
        self._driving, self._complete = False, True
        with FirstError() as errors:
            if stop:
                errors.call(self._stop_vehicle, True)
            errors.call(self.arrived.fire, True)

    def _stop_vehicle(self, finished: bool = False) -> None:
        if self._mover is None:
            self.vehicle.stop()
        elif finished:
            self._mover._stop(self.hand_brake_when_finished, self.straighten_wheels_when_finished)
        else:
            self._mover._stop()

    def _finish(self) -> None:
        self._connection.disconnect()
        driving, self._old_speed, self._driving = self._driving, None, False
        if driving:
            with FirstError() as errors:
                if self._task.client is not None and self._task.client.is_open():
                    errors.call(self._stop_vehicle)
                errors.call(self.arrived.fire, False)
