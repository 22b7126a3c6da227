"""MovingPlatform: takes a deck round its stops, gently enough to keep its load."""

from __future__ import annotations

import math
from functools import partial
from typing import Any, NamedTuple

from bulletmovers.core import checks
from bulletmovers.core import pose as pm
from bulletmovers.core.errors import BulletMoversError, require
from bulletmovers.core.paths import Sketch
from bulletmovers.core.pose import Pose, Vec
from bulletmovers.core.records import Fields
from bulletmovers.core.signal import Connection, Signal
from bulletmovers.motion.primitives import Leg
from bulletmovers.motion.profile import TINY, Limits
from bulletmovers.movers.handles import ForecastHandle, handle_for
from bulletmovers.movers.platform_state import (
    Itinerary,
    PlatformState,
    Settings,
    StopsLike,
    as_given,
    stops_of,
)
from bulletmovers.sim.controller import FIXED, Controller, Option, option_fields, order
from bulletmovers.sim.decks import MAX_FORECAST
from bulletmovers.sim.kinematic_body import KinematicBody
from bulletmovers.sim.schedule import task_of
from bulletmovers.sim.world import subsystems_of

MODES = ("loop", "ping_pong", "once", "call")
_crush_response = partial(checks.choice, choices=(None, "stop", "reverse"))


def _jerk(name: str, value: Any) -> float:
    jerk = checks.positive(name, value)
    require(name, "ruckig")
    return jerk


def _top_turn_speed(turn_speed: float | None, max_acceleration: float | None) -> float:
    """Return the limit in rad/s that these options of a platform set."""
    return turn_speed or (math.inf if max_acceleration is None else 1.0)


class Visit(NamedTuple):
    """A stay at a stop, in seconds from now."""

    stop: int
    arrives: float
    leaves: float


class MovingPlatform(Controller):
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

    __slots__ = (
        "_body",
        "_clock",
        "_crushed_at",
        "_crushes",
        "_dwell",
        "_guard",
        "_handle",
        "_max_acceleration",
        "_max_jerk",
        "_mode",
        "_on_crush",
        "_reach_threshold",
        "_relative_to",
        "_speed",
        "_state",
        "_stops",
        "_task",
        "_turn_speed",
        "stop_reached",
    )  # fmt: skip
    _PARTS = ("_handle", "_state")

    body = Option[KinematicBody](FIXED)
    stops = Option(FIXED, as_given)
    speed = Option[float](checks.non_negative)
    max_acceleration = Option[float | None](checks.optional(checks.positive))
    max_jerk = Option[float | None](checks.optional(_jerk))
    turn_speed = Option[float | None](checks.optional(checks.positive))
    dwell = Option[float](checks.non_negative)
    mode = Option[str](FIXED)
    reach_threshold = Option[float](checks.non_negative)
    on_crush = Option[str | None](_crush_response)
    relative_to = Option[KinematicBody | None](FIXED)

    def __init__(
        self,
        body: KinematicBody,
        stops: StopsLike,
        *,
        speed: float = 5.0,
        max_acceleration: float | None = 1.0,
        max_jerk: float | None = None,
        turn_speed: float | None = None,
        dwell: float = 0.0,
        mode: str = "loop",
        reach_threshold: float = 0.05,
        on_crush: str | None = None,
        relative_to: KinematicBody | None = None,
    ) -> None:
        self._body, self._handle = body, handle_for(body)
        self._stops = stops_of(stops)
        self._speed = checks.non_negative("speed", speed)
        self._max_acceleration = checks.optional(checks.positive)("max_acceleration", max_acceleration)
        self._max_jerk = checks.optional(_jerk)("max_jerk", max_jerk)
        self._turn_speed = checks.optional(checks.positive)("turn_speed", turn_speed)
        self._dwell = checks.non_negative("dwell", dwell)
        self._mode = checks.choice("mode", mode, MODES)
        self._reach_threshold = checks.non_negative("reach_threshold", reach_threshold)
        self._on_crush = _crush_response("on_crush", on_crush)
        self.stop_reached = Signal()
        """`(index)`: it has landed on that stop."""
        self._state = PlatformState(Itinerary(self._stops, self._mode, self._handle.pose()), self._settings())
        self._crushed_at = -1  # the tick of the last pinch
        self._guard: Connection | None = None
        self._clock, self._crushes = subsystems_of(body.world).clock, subsystems_of(body.world).crushes
        self._relative_to, parent = relative_to, self._handle.checked_parent(relative_to)
        super().__init__(body.world, body)
        self._task = task = task_of(self)
        self._handle.take(task, parent)
        task.forecast, task.on_option = self._pivot_after, self._option_changed
        task.fields, task.on_load, task.on_destroy = self._fields, self._loaded, self._unwatch
        task.sketches = self._sketches
        self._watch_for_crushes()

    @property
    def calls(self) -> list[int]:
        """The stops that it has yet to reach, in order. Unless its mode is "call", only the next one."""
        return [] if self._task.destroyed else list(self._state.itinerary.calls)

    @property
    def current_stop(self) -> int | None:
        """The index of the stop at which it stands, or None between stops."""
        still = self._handle.deck.at_rest if self._relative_to is None else not self._state.is_under_way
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
        index = checks.integer("index", index, most=len(self._stops) - 1)
        interrupt = checks.flag("interrupt", interrupt)
        self._task.check_open()
        if self._mode != "call":
            raise BulletMoversError(f"go_to needs mode='call', and this platform has mode={self._mode!r}")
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
        self._state.change(self._settings(), paused=True)

    @order
    def resume(self) -> None:
        """Go on after `pause`, or after a crush has halted it."""
        self._task.check_open()
        self._state.change(self._settings(), paused=False)
        self._crushes.rearm(self._handle.deck)  # if the body is still there, halt again
        self._task.wake()

    def get_speed(self) -> float:
        """Return the speed that was set (m/s)."""
        return self._speed

    def set_speed(self, speed: float) -> None:
        """Change to this speed (m/s), within the acceleration limit."""
        MovingPlatform.speed.assign(self, speed)

    def is_moving(self) -> bool:
        """Return whether it is on its way to a stop, and not dwelling, halted or out of calls."""
        dwelling = self._state.rested is not None and self._dwell > 0.0
        return bool(self._state.itinerary.calls) and not (
            self._task.destroyed or self._state.is_halted(self._handle) or dwelling
        )

    def tick(self, dt: float) -> None:
        if not self._state.run(self._handle, dt):
            self._task.sleep()
        elif self._state.reached is not None:
            self.stop_reached.fire(self._state.reached)

    def load_state(self, state: Any) -> None:
        guard = self._guard
        super().load_state(state)
        if guard is not None:
            guard.disconnect()
        self._watch_for_crushes()

    def _fields(self) -> Fields:
        names = "speed max_acceleration max_jerk turn_speed dwell reach_threshold on_crush"
        return option_fields(self, MovingPlatform, names) | self._state.fields() | self._handle.fields()

    def _loaded(self) -> None:
        self._state.settings = self._settings()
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

    def _sketches(self) -> list[Sketch]:
        return [Sketch("route", self._route, self._handle.frame)]

    def _route(self) -> list[list[Vec]]:
        return [self._state.itinerary.route()]

    def _timetable(self, count: int) -> list[Visit] | None:
        if self._state.paused or not self._speed:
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

    def _settings(self) -> Settings:
        if self._max_acceleration is None and self._max_jerk is not None:
            raise ValueError(
                "max_jerk needs a max_acceleration: the classic platform starts and stops at once"
            )
        return Settings(
            self._speed,
            self._max_acceleration,
            _top_turn_speed(self._turn_speed, self._max_acceleration),
            self._dwell,
            self._reach_threshold,
            self._max_jerk,
        )

    def _crushed(self, body_id: int) -> None:
        state, now = self._state, self._clock.ticks
        if not state.itinerary.calls or state.rested is not None or self._crushed_at == now:
            return  # it has just landed, or this is another body of the same pinch
        self._task.interrupt()
        state.halt()
        self._crushed_at = now
        if self._on_crush == "stop" or state.itinerary.retreating:  # blocked both ways, it can only wait
            state.paused = True
        else:
            state.itinerary.retreating = True

    def _watch_for_crushes(self) -> None:
        if self._guard is not None:
            self._guard.connected = self._on_crush is not None
        elif self._on_crush is not None:
            self._guard = self._body.crushed.connect(self._crushed)

    def _option_changed(self, name: str) -> None:
        self._state.change(self._settings(), self._state.paused)
        self._watch_for_crushes()

    def _unwatch(self) -> None:
        if self._guard is not None:
            self._guard.disconnect()


def leg_seconds(platform: MovingPlatform, start: Pose, goal: Pose) -> float:
    """Return how long a platform takes from rest at one pose to another. With no speed, that is infinite."""
    turn_speed = _top_turn_speed(platform.turn_speed, platform.max_acceleration)
    limits = Limits(platform.speed, turn_speed, platform.max_acceleration or 1e6, platform.max_jerk)
    return Leg(start, goal, limits, pm.NO_TWIST, math.inf).duration


def timetable_of(platform: MovingPlatform, count: int) -> list[Visit] | None:
    """Return a platform's next visits, as its forecast has them, or None while it is paused."""
    return platform._timetable(count)  # noqa: SLF001 (for navigators alone)
