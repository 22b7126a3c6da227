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
from bulletmovers.core.pose import Pose, Twist, Vec
from bulletmovers.core.signal import Connection, Signal
from bulletmovers.core.state import State
from bulletmovers.core.stored import Size, stored
from bulletmovers.movers.deck_mover import DeckMover
from bulletmovers.movers.itinerary import Itinerary, StopsLike, as_given, stops_of
from bulletmovers.movers.primitives import Leg
from bulletmovers.movers.profile import TINY, Limits
from bulletmovers.world.controller import order
from bulletmovers.world.decks import MAX_FORECAST
from bulletmovers.world.options import Option, declared, fixed, kept, option, signal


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

    _motion: Leg | None = stored(None, "leg")
    _replan: bool = stored(True, "new_orders")
    _paused: bool = stored(False)
    _dwelt: Size | None = stored(None)
    """The seconds for which it has stood at a stop, or None when it may leave."""
    _old_goal: Pose | None = stored(None, "braking_toward")
    """Toward which it is still braking, after it was diverted."""

    stop_reached: Signal = signal()
    """`(index)`: it has landed on that stop."""

    def _prepare(self) -> None:
        self._check_limits()
        self._itinerary = Itinerary(kept(self, "stops"), self.mode, self._handle.pose())
        self._crushed_at = -1  # the tick of the last pinch
        self._guard: Connection | None = None

    def _build(self) -> None:
        super()._build()
        self._watch_for_crushes()

    @property
    def calls(self) -> list[int]:
        """The stops that it has yet to reach, in order. Unless its mode is "call", only the next one."""
        return [] if self._task.destroyed else list(self._itinerary.calls)

    @property
    def current_stop(self) -> int | None:
        """The index of the stop at which it stands, or None between stops."""
        still = self.body._deck.at_rest if self.relative_to is None else self._motion is None
        arrived = self._handle.disturbed() == "teleported" or self._dwelt is not None or still
        return self._itinerary.stop_at(self._handle.pose()) if arrived else None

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
            self._itinerary.calls, self._itinerary.retreating = (index,), False
            self._old_goal = None if self._motion is None else self._motion.goal
            self._replan, self._dwelt = True, None
        else:
            self._itinerary.calls += (index,)

    @order
    def pause(self) -> None:
        """Brake within the limit, and wait for `resume`."""
        self._task.check_open()
        self._task.interrupt()
        self._paused = self._replan = True

    @order
    def resume(self) -> None:
        """Go on after `pause`, or after a crush has halted it."""
        self._task.check_open()
        self._paused, self._replan = False, True
        self.body._subsystems.crushes.rearm(self.body._deck)  # if the body is still there, halt again
        self._task.wake()

    def get_speed(self) -> float:
        """Return `speed` (m/s)."""
        return self.speed

    def set_speed(self, speed: float) -> None:
        """Set `speed` (m/s)."""
        self.speed = speed

    def is_moving(self) -> bool:
        """Return whether it is on its way to a stop, and not dwelling, halted or out of calls."""
        dwelling = self._dwelt is not None and self.dwell > 0.0
        return bool(self._itinerary.calls) and not (self._task.destroyed or self._is_halted() or dwelling)

    def _play(self, dt: float, ticks: int = 1) -> int:
        if self._is_halted():
            self._halt()
            return 0
        if self._dwelt is not None:
            left = max(1, math.ceil((self.dwell - TINY - self._dwelt) / dt))  # a dwell of 0 rests for a tick
            self._dwelt = self._dwelt + ticks * dt if ticks < left else None
            return min(ticks, left)
        if not self._itinerary.calls:
            return 0
        return self._play_classic(dt, ticks) if self.max_acceleration is None else super()._play(dt, ticks)

    def _next_motion(self) -> Leg:
        """Plan a leg from where the deck is now, and at the speed that it has."""
        handle, limit = self._handle, self.max_acceleration
        assert limit is not None
        start, twist = handle.pose(), self._twist()
        gain = pm.NO_TWIST if self._motion is None else self._motion.gain_at(handle.elapsed())
        # If the limit was lowered too late to stop within it, braking harder is gentler than a jump in speed.
        braking = limit if handle.disturbed() else math.inf
        goal = self._itinerary.goal(start)
        if self._old_goal is not None and twist != pm.NO_TWIST:
            leg = Leg(start, self._old_goal, self._limits(halting=True), twist, braking, gain)
            if not leg.leads_to(goal):
                return leg
        self._old_goal = None
        return Leg(start, goal, self._limits(self._paused), twist, braking, gain)

    def _motion_ended(self) -> None:
        arrives = self._motion is not None and self._motion.arrives and self._old_goal is None
        self._halt()
        if arrives:
            self._arrive()

    def _play_classic(self, dt: float, ticks: int) -> int:
        """Move at a constant speed. The tick of the snap depends on rounding, so every tick is played."""
        self._halt()
        position, orientation = pose = self._handle.pose()
        goal, reach = self._itinerary.goal(pose), self.speed * dt
        near, sweep = max(reach, self.reach_threshold), (self.turn_speed or math.inf) * dt
        in_step = sweep < math.inf and goal[1] != orientation  # whether it turns in step with its travel
        for played in range(1, ticks + 1):
            distance = math.dist(position, goal[0])
            angle = math.hypot(*pm.turn_between(orientation, goal[1])) if in_step else 0.0
            if distance <= near and angle <= sweep:
                # As a move, the snap would be a burst of speed. Riders keep theirs, as on any sudden stop.
                self._handle.teleport(goal, keep_momentum=True)
                self._arrive()
                return played
            share = reach / distance if distance else 1.0
            if angle:
                orientation = pm.slerp(orientation, goal[1], share := min(share, sweep / angle))
            position = pm.add_scaled(position, pm.sub(goal[0], position), share)
        if not in_step and goal[1] != orientation:
            orientation = pm.slerp(orientation, goal[1], 1.0 - (1.0 - min(1.0, reach)) ** ticks)
        self._handle.command((position, orientation))
        return ticks

    def _arrive(self) -> None:
        if self.dwell or self.max_acceleration is not None:
            self._dwelt = 0.0
        if (index := self._itinerary.arrive(self._handle.pose())) is not None:
            self.stop_reached.fire(index)

    def _halt(self) -> None:
        """Stop at once, whatever the acceleration limit."""
        self._motion = self._old_goal = None

    def _is_halted(self) -> bool:
        return self._paused and self._twist() == pm.NO_TWIST

    def _twist(self) -> Twist:
        if self._motion is None or self.max_acceleration is None or self._handle.disturbed() == "teleported":
            return pm.NO_TWIST
        return self._motion.twist_at(self._handle.elapsed())

    def _limits(self, halting: bool = False) -> Limits:
        """Return its limits. Those of the classic platform are as good as none."""
        turn_speed = self.turn_speed or (math.inf if self.max_acceleration is None else 1.0)
        speeds = (0.0, 0.0) if halting else (self.speed, turn_speed)
        return Limits(*speeds, self.max_acceleration or 1e6, self.max_jerk)

    def _leg_seconds(self, start: Pose, goal: Pose) -> float:
        """Return how long it takes from rest at one pose to another. With no speed, that is infinite."""
        return Leg(start, goal, self._limits(), pm.NO_TWIST, math.inf, pm.NO_TWIST).duration

    def _timetable(self, count: int) -> list[Visit] | None:
        """Return its next visits, as its forecast has them, or None while it is paused."""
        if self._paused or not self.speed:
            return None
        twin, dt = self._stand_in(), self.body.world.time_step
        visits: list[Visit] = []
        reached: list[int] = []
        twin.stop_reached.connect(reached.append)
        stop, since, time = self.current_stop, 0.0, 0.0
        for _ in range(8 * count):  # a visit takes a leg and a dwell, unless one is longer than a day
            reached.clear()
            before, played = twin._handle.pose(), twin._play(dt, round(MAX_FORECAST / dt))
            if stop is not None and (not played or twin._handle.pose() != before):
                visits.append(Visit(stop, since, time if played else math.inf))
                stop = None
            time += played * dt
            if not played or len(visits) == count:
                break
            if stop is None and reached:
                stop, since = reached[0], time
        return visits

    def _route(self) -> list[list[Vec]]:
        return [self._itinerary.route()]

    def _check_limits(self) -> None:
        if self.max_acceleration is None and self.max_jerk is not None:
            raise ValueError(
                "max_jerk needs a max_acceleration: the classic platform starts and stops at once"
            )

    def _crushed(self, body_id: int) -> None:
        itinerary, now = self._itinerary, self.body._subsystems.clock.ticks
        if not itinerary.calls or self._dwelt is not None or self._crushed_at == now:
            return  # it has just landed, or this is another body of the same pinch
        self._task.interrupt()
        self._halt()
        self._crushed_at = now
        if self.on_crush == "stop" or itinerary.retreating:  # blocked both ways, it can only wait
            self._paused = True
        else:
            itinerary.retreating = True

    def _watch_for_crushes(self) -> None:
        if self._guard is not None:
            self._guard.connected = self.on_crush is not None
        elif self.on_crush is not None:
            self._guard = self.body.crushed.connect(self._crushed)

    def _option_changed(self, name: str) -> None:
        self._loaded()
        self._replan = True

    def _load(self, state: State) -> None:
        if self._guard is not None:
            self._guard.disconnect()
        super()._load(state)
        self._watch_for_crushes()

    def _parts(self) -> tuple[object, ...]:
        return *super()._parts(), self._itinerary

    def _loaded(self) -> None:
        self._check_limits()
        self._itinerary.check()
        self._watch_for_crushes()

    def _finish(self) -> None:
        super()._finish()
        if self._guard is not None:
            self._guard.disconnect()
