"""MovingPlatform: takes a deck round its stops, gently enough to keep its load."""

import math
from dataclasses import KW_ONLY
from functools import partial
from typing import Any, NamedTuple

from bulletmovers.core import checks
from bulletmovers.core import pose as pm
from bulletmovers.core.cframe import CFrame
from bulletmovers.core.checks import Array
from bulletmovers.core.errors import BulletMoversError, require
from bulletmovers.core.pose import Pose, Vec
from bulletmovers.core.records import Fields
from bulletmovers.core.signal import Connection, Signal
from bulletmovers.core.state import State
from bulletmovers.motion.primitives import Leg
from bulletmovers.motion.profile import TINY, Limits
from bulletmovers.movers.deck_mover import DeckMover
from bulletmovers.movers.handles import ForecastHandle
from bulletmovers.movers.platform_state import (
    Itinerary,
    PlatformState,
    StopsLike,
    as_given,
    stops_of,
    top_turn_speed,
)
from bulletmovers.sim.controller import order
from bulletmovers.sim.decks import MAX_FORECAST
from bulletmovers.sim.kinematic_body import KinematicBody
from bulletmovers.sim.options import Option, declared, fixed, kept, option, signal
from bulletmovers.sim.world import subsystems_of


def _jerk(name: str, value: Any) -> float:
    jerk = checks.positive(name, value)
    require(name, "ruckig")
    return jerk


class Visit(NamedTuple):
    """A stay at a stop, in seconds from now."""

    stop: int
    arrives: float
    leaves: float


@declared
class MovingPlatform(DeckMover):
    """Takes a deck round its stops, gently enough to keep its load, and rests exactly on each.

    It goes from where it is to the first stop. On each leg it goes straight, and turns in step with its
    travel.

    Args:
        body: the deck.
        stops: CFrames, or points, which keep the deck's orientation. A mapping is ordered by the number in
            each name, and a name with no number counts as 1.
        speed: its top speed (m/s).
        max_acceleration: its limit in m/s², and in rad/s² for turning. A load slides if this nears friction
            times g. None gives the classic platform, which starts and stops at once.
        max_jerk: its limit in m/s³, and in rad/s³ for turning, which makes each change of speed an S-curve.
            It needs a `max_acceleration`, and the extra `full`.
        turn_speed: its top rate of turn (rad/s). A tight limit slows the whole leg. None means 1, except that
            the classic platform then closes a share of its turn on each tick, and snaps the rest.
        dwell: the seconds that it waits at each stop.
        mode: "loop", "ping_pong", "once", or "call", which makes a lift that waits for `go_to`.
        reach_threshold: the distance (m) from which the classic platform snaps onto a stop.
        on_crush: what to do if it pinches a body. "stop" halts it at once until `resume`. "reverse" takes it
            back to where the leg began. A loop or a ping-pong then tries again, and the other modes drop that
            trip.
        relative_to: a KinematicBody. The stops are as the world is now, and move with it from then on. The
            speeds and limits are relative to it.

    Raises:
        ValueError: there are no stops.
        BulletMoversError: the body already has a controller.
    """

    stops: Option[StopsLike, list[CFrame | Array]] = fixed(stops_of, show=as_given)
    _: KW_ONLY
    speed: float = option(checks.non_negative, default=5.0)
    max_acceleration: float | None = option(checks.optional(checks.positive), default=1.0)
    max_jerk: float | None = option(checks.optional(_jerk), default=None)
    turn_speed: float | None = option(checks.optional(checks.positive), default=None)
    dwell: float = option(checks.non_negative, default=0.0)
    mode: str = fixed(partial(checks.choice, choices=("loop", "ping_pong", "once", "call")), default="loop")
    reach_threshold: float = option(checks.non_negative, default=0.05)
    on_crush: str | None = option(partial(checks.choice, choices=(None, "stop", "reverse")), default=None)
    relative_to: KinematicBody | None = fixed(default=None)

    stop_reached: Signal = signal()
    """`(index)`: it has landed on that stop."""

    def _prepare(self) -> None:
        self._check_limits()
        self._state = PlatformState(Itinerary(kept(self, "stops"), self.mode, self._handle.pose()), self)
        self._crushed_at = -1  # the tick of the last pinch
        self._guard: Connection | None = None
        subsystems = subsystems_of(self.body.world)
        self._clock, self._crushes = subsystems.clock, subsystems.crushes

    def _build(self) -> None:
        super()._build()
        self._watch_for_crushes()

    @property
    def calls(self) -> list[int]:
        """The stops that it has yet to reach, in order. Unless its mode is "call", only the next one."""
        return [] if self._task.destroyed else list(self._state.itinerary.calls)

    @property
    def current_stop(self) -> int | None:
        """The index of the stop at which it stands, or None between stops."""
        still = self._handle.deck.at_rest if self.relative_to is None else not self._state.is_under_way
        arrived = self._handle.was_teleported() or self._state.rested is not None or still
        return self._state.itinerary.stop_at(self._handle.pose()) if arrived else None

    @order
    def go_to(self, index: int, *, interrupt: bool = False) -> None:
        """Call a lift to the stop with this index. Calls are served in order.

        With `interrupt`, it drops its other calls and any dwell, and turns to this stop at once. It keeps its
        limits, so unless the stop is straight ahead it first brakes to a halt.

        Raises:
            BulletMoversError: its mode is not "call".
        """
        index = checks.integer("index", index, most=len(kept(self, "stops")) - 1)
        interrupt = checks.flag("interrupt", interrupt)
        self._task.check_open()
        if self.mode != "call":
            raise BulletMoversError(f"go_to needs mode='call', and this platform has mode={self.mode!r}")
        self._task.wake()
        if interrupt:
            self._state.divert(index)
        else:
            self._state.itinerary.call(index)

    @order
    def pause(self) -> None:
        """Brake within the limit, and wait for `resume`."""
        self._task.check_open()
        self._task.interrupt()
        self._state.change(paused=True)

    @order
    def resume(self) -> None:
        """Go on after `pause`, or after a crush has halted it."""
        self._task.check_open()
        self._state.change(paused=False)
        self._crushes.rearm(self._handle.deck)  # if the body is still there, halt again
        self._task.wake()

    def get_speed(self) -> float:
        """Return the speed that was set (m/s)."""
        return self.speed

    def set_speed(self, speed: float) -> None:
        """Change to this speed (m/s), within the acceleration limit."""
        self.speed = speed

    def is_moving(self) -> bool:
        """Return whether it is on its way to a stop, and not dwelling, halted or out of calls."""
        dwelling = self._state.rested is not None and self.dwell > 0.0
        return bool(self._state.itinerary.calls) and not (
            self._task.destroyed or self._state.is_halted(self._handle) or dwelling
        )

    def tick(self, dt: float) -> None:
        if not self._state.run(self._handle, dt):
            self._task.sleep()
        elif self._state.reached is not None:
            self.stop_reached.fire(self._state.reached)

    def _load(self, state: State) -> None:
        guard = self._guard
        super()._load(state)
        if guard is not None:
            guard.disconnect()
        self._watch_for_crushes()

    def _fields(self) -> Fields:
        return super()._fields() | self._state.fields()

    def _loaded(self) -> None:
        self._check_limits()
        self._watch_for_crushes()

    def _pivot_after(self, seconds: float) -> Pose:
        """Forecast by running a copy of its state ahead.

        Between two ticks, interpolate as the engine does.
        """
        state = self._state.copy()
        ghost = ForecastHandle(self._handle)
        dt = self._handle.decks.next_dt()
        ticks, rest = divmod(seconds + TINY, dt)
        ticks = int(ticks)
        while ticks and (played := state.run(ghost, dt, ticks)):
            ticks -= played
        pose = ghost.pose()
        if rest > 2 * TINY and state.run(ghost, dt):
            return pm.interpolate(pose, ghost.pose(), rest / dt)
        return pose

    def _route(self) -> list[list[Vec]]:
        return [self._state.itinerary.route()]

    def _timetable(self, count: int) -> list[Visit] | None:
        """Return its next visits, as its forecast has them, or None while it is paused."""
        if self._state.paused or not self.speed:
            return None
        state = self._state.copy()
        ghost = ForecastHandle(self._handle)
        dt = self._handle.decks.next_dt()
        visits: list[Visit] = []
        stop, since, time = self.current_stop, 0.0, 0.0
        for _ in range(8 * count):  # a visit takes a leg and a dwell, unless one is longer than a day
            before, played = ghost.pose(), state.run(ghost, dt, round(MAX_FORECAST / dt))
            if stop is not None and (not played or ghost.pose() != before):
                visits.append(Visit(stop, since, time if played else math.inf))
                stop = None
            time += played * dt
            if not played or len(visits) == count:
                break
            if stop is None and state.reached is not None:
                stop, since = state.reached, time
        return visits

    def _check_limits(self) -> None:
        if self.max_acceleration is None and self.max_jerk is not None:
            raise ValueError(
                "max_jerk needs a max_acceleration: the classic platform starts and stops at once"
            )

    def _crushed(self, body_id: int) -> None:
        state, now = self._state, self._clock.ticks
        if not state.itinerary.calls or state.rested is not None or self._crushed_at == now:
            return  # it has just landed, or this is another body of the same pinch
        self._task.interrupt()
        state.halt()
        self._crushed_at = now
        if self.on_crush == "stop" or state.itinerary.retreating:  # blocked both ways, it can only wait
            state.paused = True
        else:
            state.itinerary.retreating = True

    def _watch_for_crushes(self) -> None:
        if self._guard is not None:
            self._guard.connected = self.on_crush is not None
        elif self.on_crush is not None:
            self._guard = self.body.crushed.connect(self._crushed)

    def _option_changed(self, name: str) -> None:
        self._loaded()
        self._state.change(paused=self._state.paused)

    def _finish(self) -> None:
        super()._finish()
        if self._guard is not None:
            self._guard.disconnect()


def leg_seconds(platform: MovingPlatform, start: Pose, goal: Pose) -> float:
    """Return how long a platform takes from rest at one pose to another. With no speed, that is infinite."""
    limits = Limits(
        platform.speed, top_turn_speed(platform), platform.max_acceleration or 1e6, platform.max_jerk
    )
    return Leg(start, goal, limits, pm.NO_TWIST, math.inf).duration
