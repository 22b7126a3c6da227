"""The Mover contract, kept in one place for every mover that the library has."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from bulletmovers.bullet import bodies
from bulletmovers.core import checks, records
from bulletmovers.core import pose as pm
from bulletmovers.core.cframe import CFrame, from_pose
from bulletmovers.core.checks import Array
from bulletmovers.core.paths import MAX_STEPS, PathAhead, PathLike, Waypoint, point_of, steps_field, steps_of
from bulletmovers.core.pose import Pose, Twist, Vec
from bulletmovers.core.records import Accessor, Fields
from bulletmovers.core.signal import FirstError, Signal
from bulletmovers.core.state import Stateful
from bulletmovers.kinematics.deck import Deck
from bulletmovers.motion.profile import TINY
from bulletmovers.sim.controller import BuiltIn, order
from bulletmovers.sim.kinematic_body import KinematicBody, deck_among
from bulletmovers.sim.options import declared, signal, stored
from bulletmovers.sim.world import World, subsystems_of

PROGRESS = 0.05  # m closer to the current step that count as not being stuck
_SHOWN = 200  # steps ahead, in a picture
_SETBACK = 0.5  # m; once it is pushed back further, its progress counts from there


class PathFrame:
    """The coordinates of a path that moves with a deck. They equal the world's when it is made."""

    def __init__(self, client: int, deck: Deck | None, origin: Pose) -> None:
        """`origin` is the frame in the deck's axes. The deck is None in a stored one whose body was gone."""
        self._client, self.deck, self._origin = client, deck, origin

    def as_record(self) -> dict[str, Any]:
        return {"body": self.deck.id if self.deck and self.exists() else None, "frame": self._origin}

    def exists(self) -> bool:
        return self.deck is not None and bodies.alive(self._client, self.deck.token)

    def pose(self) -> Pose:
        """Return its pose in the world. It is read from the engine, to be of the same moment as a rider's."""
        assert self.deck is not None
        return pm.compose(bodies.pivot(self._client, self.deck.id), self._origin)

    def twist_at(self, point: Vec) -> Twist:
        """Return its velocity at a world point, over the last written tick, without a belt's surface."""
        if (deck := self.deck) is None:
            return pm.NO_TWIST
        return pm.sub(deck.carry_at(point), deck.belt_velocity()), deck.angular_velocity()


class Guidance(NamedTuple):
    """A navigator's steering, which takes the place of a mover's own."""

    direction: tuple[float, float] | None
    """The way to go, as a unit vector, or None to stand still."""
    speed: float = 0.0
    back: float = 0.0
    """The speed at which a vehicle may reverse."""
    reach: float = 1.0
    """The distance for which the direction holds (m)."""
    curvature: float | None = None
    """That of an arc which a vehicle is to drive. `speed` is then negative for backward."""
    flight: Vec | None = None
    """The world velocity that an agent is to have, whatever gravity does."""
    hands_off: bool = False
    """Whether the mover is to do nothing at all, while someone else moves its body."""


HANDS_OFF = Guidance(None, hands_off=True)
_checked_guidance = records.record(
    Guidance,
    direction=checks.optional(partial(checks.floats, size=2)),
    speed=checks.number,
    back=checks.non_negative,
    reach=checks.non_negative,
    curvature=checks.optional(checks.number),
    flight=checks.optional(checks.vector),
    hands_off=checks.flag,
)


class Orders(Stateful):
    """Numbers a mover's paths and orders, so that a driver can tell whether its own still stands."""

    def __init__(self) -> None:
        self._paths, self._excused = 0, False
        self.path: int | None = None
        """The number of the path that has had no `arrived` yet."""
        self.latest = 0
        """Counts each `follow` and `stop`, and each driver that is about to give one."""
        self.closed = False
        """Whether the mover is destroyed. Snapshots then leave it out, so nothing may change."""
        self.guidance: Guidance | None = None
        """A navigator's steering. It lasts until the next order, or the end of the path."""

    def guide(self, guidance: Guidance | None) -> None:
        if not self.closed:
            self.guidance = guidance

    def count(self) -> None:
        self.latest += not self.closed

    def open_path(self) -> None:
        self.path = self._paths = self._paths + 1
        self.count()

    def set_open(self, is_open: bool) -> None:
        """Have a new path open, or none, for a state that is being loaded."""
        self.open_path()
        self.path = self.path if is_open else None

    def count_stop(self) -> None:
        if not self._excused:
            self.count()
        self._excused = False  # what its handlers order does count

    @contextlib.contextmanager
    def uncounted(self) -> Iterator[None]:
        """Do not count a stop in this block. It is part of something else, and no order of the user's."""
        self._excused = True
        try:
            yield
        finally:
            self._excused = False


@declared
class PathMover(BuiltIn):
    """What all the library's path followers share: the path, its signals and the stuck timer.

    A subclass declares the options `speed` and `stuck_timeout`, and does the moving in `_travel` and `_idle`.
    """

    _index: int = stored(checks.integer, 0, "step")
    _closest: float = stored(records.or_infinite, math.inf)  # m to that step, when it last made progress
    _stalled: float = stored(checks.non_negative, 0.0)  # s since then

    arrived: Signal = signal()
    """`(reached: bool)`: a path has ended. False means that it was replaced, stopped, stuck or empty."""
    step_reached: Signal = signal()
    """`(index: int, step: Waypoint)`: the mover has reached that step of its path."""

    def _join(self, world: World | None, body: KinematicBody | None = None, *, phase: str = "move") -> None:
        self.speed: float
        self.stuck_timeout: float | None
        self._clock = None if world is None else subsystems_of(world).clock
        self._decks = None if world is None else subsystems_of(world).decks
        self._orders = Orders()
        self._steps: tuple[Waypoint, ...] = ()
        self._frame: PathFrame | None = None  # of the present or last path, if that is not the world
        self._given_at = -1  # the tick in which the path was given, and cannot yet be reported
        self._replacing = False
        self._refused: tuple[int, ...] = ()  # the same, for paths that lost to another and await `arrived`
        super()._join(world, body, phase=phase)
        self._task.sleep()

    @order
    def follow(self, path: PathLike) -> None:
        """Start on a path of Waypoints or points. Any present path ends with `arrived(False)`."""
        self._follow(path, None)

    def _follow(self, path: PathLike, relative_to: KinematicBody | None) -> None:
        steps = tuple(steps_of(path))
        frame = None
        if relative_to is not None and self._decks is not None:
            deck = deck_among(self._decks, "relative_to", relative_to)
            frame = PathFrame(relative_to.world.client, deck, pm.invert(deck.pivots.target))
        self._task.check_open()
        if self._task.destroyed:
            return
        self._task.interrupt()
        if self._replacing:
            self._refused += (self._now(),)
            return
        with FirstError() as errors:
            self._replacing = True
            try:
                errors.call(self._end, False)
            finally:
                self._replacing = False
            if not self._task.destroyed:
                self._use_frame(frame)
                self._take_on(steps)

    @order
    def stop(self) -> None:
        """Halt, braking if there is a limit. A path under way ends with `arrived(False)`."""
        self._task.check_open()
        if not self._task.destroyed:
            self._task.interrupt()
            self._orders.count_stop()
            self._halt()
            self._end(False)

    def get_position(self) -> Array:
        """Return where it is (m)."""
        self._task.check_open()
        return np.array(self._current_pose()[0])

    def get_pivot(self) -> CFrame:
        """Return where it is and how it is turned."""
        self._task.check_open()
        return from_pose(self._current_pose())

    def get_speed(self) -> float:
        """Return the speed that was set (m/s), which may differ from its present speed."""
        return self.speed

    def set_speed(self, speed: float) -> None:
        """Set the speed (m/s). It also applies to the path that is under way."""
        self.speed = speed

    def is_moving(self) -> bool:
        """Return whether a path is under way."""
        return bool(self._steps)

    def tick(self, dt: float) -> None:
        if self._orders.guidance is not None and not self._refused:
            if not self._orders.guidance.hands_off:
                self._obey(self._orders.guidance, dt)
        elif self._refused or (not self._steps and self._orders.path is not None):
            with FirstError() as errors:
                self._report_failures(errors)
                if self._steps:
                    self._travel(dt)
                elif not self._task.destroyed:
                    self._idle(dt)
        elif self._steps:
            self._travel(dt)
        elif not self._idle(dt):
            self._task.sleep()

    def _paths_ahead(self) -> list[PathAhead]:
        if not self._steps:
            return []
        frame = self._frame.pose() if self._frame is not None and self._frame.exists() else pm.IDENTITY
        shown = self._steps[self._index : self._index + _SHOWN]
        *points, goal = (pm.apply(frame, point_of(step)) for step in (*shown, self._steps[-1]))
        return [PathAhead(self, [self._current_pose()[0], *points], goal)]

    def _fields(self) -> Fields:
        orders = self._orders
        refused = Accessor(lambda: len(self._refused), lambda count: setattr(self, "_refused", (-1,) * count))
        return super()._fields() | {
            "path": steps_field(self, "_steps"),
            "under_way": Accessor(lambda: orders.path is not None, orders.set_open).field(checks.flag),
            "guidance": (orders, "guidance", checks.optional(_checked_guidance)),
            "path_frame": (self, "_frame", checks.optional(self._checked_frame)),
            "refused_paths": refused.field(partial(checks.integer, most=MAX_STEPS)),
        }

    def _checked_frame(self, name: str, data: Any) -> PathFrame:
        assert self._task.client is not None
        client = self._task.client.id
        body = checks.optional(partial(bodies.checked_token, client))
        token, origin = records.mapping(body=body, frame=records.pose)(name, data).values()
        if self._decks is None or token is None or not bodies.alive(client, token):
            return PathFrame(client, None, origin)
        # A body that was released since the path began has no row in the pose table.
        return PathFrame(
            client, self._decks.with_id(name, token.body_id) or Deck(client, token, False), origin
        )

    def _loaded(self) -> None:
        self._given_at = -1
        if self._steps and (self._index >= len(self._steps) or self._orders.path is None):
            raise ValueError(f"the state of a {type(self).__name__} has a path that it is not on")

    def _current_pose(self) -> Pose:
        raise NotImplementedError

    def _travel(self, dt: float) -> None:
        """Move for one tick, then call `_reach` or `_watch`."""
        raise NotImplementedError

    def _idle(self, dt: float) -> bool:
        """Act for a tick with no path. Returns whether another such tick is needed."""
        return False

    def _obey(self, guidance: Guidance, dt: float) -> None:
        """Move for one tick as a navigator says."""
        raise NotImplementedError

    def _use_frame(self, frame: PathFrame | None) -> None:
        """Take the frame of a path that is about to begin."""
        self._frame = frame

    def _begin(self) -> None:
        """Get ready for a path with steps, which has just been taken on."""

    def _halt(self) -> None:
        """Stop moving. The path is ended afterwards."""

    def _park(self, hand_brake: bool, straighten_wheels: bool) -> None:
        """Stop at the end of a drive. Only a vehicle has a use for the options."""
        self.stop()

    def _now(self) -> int:
        return 0 if self._clock is None else self._clock.ticks

    def _take_on(self, steps: tuple[Waypoint, ...]) -> None:
        self._steps, self._given_at = steps, self._now()
        self._orders.open_path()
        self._aim_at(0)
        self._task.wake()
        if steps:
            self._begin()

    def _report_failures(self, errors: FirstError) -> None:
        """Fire `arrived(False)` for the paths from earlier ticks that were refused or are empty."""
        now = self._now()
        due = sum(tick != now for tick in self._refused)
        self._refused = self._refused[due:]
        for _ in range(due):
            errors.call(self.arrived.fire, False)
        if not self._steps and self._given_at != now:
            errors.call(self._end, False)

    def _aim_at(self, index: int) -> None:
        self._index, self._closest, self._stalled = index, math.inf, 0.0

    def _reach(self) -> None:
        """Report the current step and aim at the next."""
        if self._given_at == self._now():
            return
        path, index, step = self._orders.path, self._index, self._steps[self._index]
        if index + 1 < len(self._steps):
            self._aim_at(index + 1)
            self.step_reached.fire(index, step)
            return
        self._halt()
        with FirstError() as errors:
            errors.call(self.step_reached.fire, index, step)
            if self._orders.path == path:  # else a handler has ended it
                errors.call(self._end, True)

    def _watch(self, distance: float, dt: float) -> None:
        """Give the path up if the current step has come no closer for too long."""
        if distance <= self._closest - PROGRESS:
            self._closest, self._stalled = distance, 0.0
            return
        if distance > self._closest + _SETBACK:
            self._closest = distance
        self._stalled += dt
        if self.stuck_timeout is not None and self._stalled + TINY >= self.stuck_timeout:
            self._give_up()

    def _give_up(self) -> None:
        if self._given_at != self._now():
            self._halt()
            self._end(False)

    def _end(self, reached: bool) -> None:
        self._orders.guidance = None
        if self._orders.path is not None:
            self._steps, self._orders.path = (), None
            self.arrived.fire(reached)

    def _conclude(self, reached: bool) -> None:
        self._halt()
        self._end(reached)

    def _finish(self) -> None:
        """End every path that has had no `arrived` yet, because the mover is being destroyed."""
        unreported, self._refused = len(self._refused) + self._replacing, ()
        self._orders.closed = True
        with FirstError() as errors:
            errors.call(self._halt)
            errors.call(self._end, False)
            for _ in range(unreported):
                errors.call(self.arrived.fire, False)


def orders_of(mover: object) -> Orders | None:
    """Return the Orders of one of the library's movers, or None for a user's own kind."""
    return mover._orders if isinstance(mover, PathMover) else None
