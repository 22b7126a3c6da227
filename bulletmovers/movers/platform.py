"""MovingPlatform: takes a deck round its stops, gently enough to keep its load."""

from __future__ import annotations

import math
from functools import partial

from bulletmovers.core import checks
from bulletmovers.core import pose as pm
from bulletmovers.core.errors import BulletMoversError
from bulletmovers.core.signal import Connection, Signal
from bulletmovers.motion.leg import Leg
from bulletmovers.motion.profile import TINY, Limits
from bulletmovers.movers.handles import BodyHandle
from bulletmovers.movers.stops import Itinerary, StopsLike, as_given, stops_of
from bulletmovers.sim.builtin import BuiltinController
from bulletmovers.sim.kinematic_body import KinematicBody
from bulletmovers.sim.options import Fixed, Option

MODES = ("loop", "ping_pong", "once", "call")
_crush_response = partial(checks.choice, choices=(None, "stop", "reverse"))


class MovingPlatform(BuiltinController):
    """Goes from where it is to the first stop, then round them, and rests exactly on each.

    Args:
        body: the deck.
        stops: CFrames, or points (which keep the orientation). A mapping is ordered by the number in each
            name; a name with none counts as 1.
        speed: m/s.
        max_acceleration: m/s², and rad/s² for turning. A load slides if this nears friction times g.
            None is the classic platform, which starts and stops at once.
        turn_speed: rad/s. It turns in step with its travel, so a tight limit slows the whole leg.
        dwell: s to wait at each stop.
        mode: "loop", "ping_pong", "once", or "call": a lift that waits for `go_to`.
        reach_threshold: m from which the classic platform snaps onto a stop.
        on_crush: what to do on pinching a body. "stop" halts at once until `resume`. "reverse" goes back to
            where the leg began; then a loop or ping-pong tries again, and the other modes drop that trip.
    """

    __slots__ = (
        "_body", "_crushed_at", "_dwell", "_elapsed", "_guard", "_handle", "_itinerary", "_leg",
        "_max_acceleration", "_mode", "_on_crush", "_orders_changed", "_paused", "_reach_threshold",
        "_rested", "_speed", "_stops", "_turn_speed", "stop_reached",
    )  # fmt: skip
    _PARTS = ("_handle", "_itinerary")

    body = Fixed[KinematicBody]()
    stops = Fixed(show=as_given)
    speed = Option[float](checks.non_negative)
    max_acceleration = Option[float | None](checks.optional(checks.positive))
    turn_speed = Option[float](checks.positive)
    dwell = Option[float](checks.non_negative)
    mode = Fixed[str]()
    reach_threshold = Option[float](checks.non_negative)
    on_crush = Option[str | None](_crush_response)

    def __init__(
        self,
        body: KinematicBody,
        stops: StopsLike,
        *,
        speed: float = 5.0,
        max_acceleration: float | None = 1.0,
        turn_speed: float = 1.0,
        dwell: float = 0.0,
        mode: str = "loop",
        reach_threshold: float = 0.05,
        on_crush: str | None = None,
    ) -> None:
        self._body, self._handle = body, BodyHandle(body)
        self._stops = stops_of(stops)
        self._speed = checks.non_negative("speed", speed)
        self._max_acceleration = checks.optional(checks.positive)("max_acceleration", max_acceleration)
        self._turn_speed = checks.positive("turn_speed", turn_speed)
        self._dwell = checks.non_negative("dwell", dwell)
        self._mode = checks.choice("mode", mode, MODES)
        self._reach_threshold = checks.non_negative("reach_threshold", reach_threshold)
        self._on_crush = _crush_response("on_crush", on_crush)
        self.stop_reached = Signal()
        """`(index)`: it has landed on that stop."""
        self._itinerary = Itinerary(self._stops, self._mode, self._handle.pose())
        self._leg: Leg | None = None  # the motion that is under way
        self._elapsed = 0.0  # s of that motion
        self._orders_changed = False  # since it was planned
        self._rested: float | None = None  # s for which it has dwelt at a stop; None when it may leave
        self._paused = False
        self._crushed_at = -1  # the tick of the last pinch
        self._guard: Connection | None = None
        super().__init__(body.world, body)
        self._watch_for_crushes()

    @property
    def calls(self) -> list[int]:
        """The stops that it has yet to reach, in order. In the other modes than "call", only the next."""
        return [] if self._seat.destroyed else list(self._itinerary.calls)

    @property
    def current_stop(self) -> int | None:
        """The index of the stop at which it stands; None between stops."""
        arrived = self._handle.was_teleported() or self._rested is not None or self._handle.deck.at_rest
        return self._itinerary.stop_at(self._handle.pose()) if arrived else None

    def go_to(self, index: int) -> None:
        """Call a `mode="call"` lift to a stop. Calls are served in order."""
        index = checks.integer("index", index, most=len(self._stops) - 1)
        self._check_open()
        if self._mode != "call":
            raise BulletMoversError(f"go_to needs mode='call', and this platform has mode={self._mode!r}")
        self._itinerary.call(index)
        self._wake()

    def pause(self) -> None:
        """Brake within the limit, and wait for `resume`."""
        self._check_open()
        self._paused = self._orders_changed = True

    def resume(self) -> None:
        self._check_open()
        self._paused, self._orders_changed = False, True
        self._handle.subsystems.crushes.rearm(self._handle.deck)  # if the body is still there, halt again
        self._wake()

    def get_speed(self) -> float:
        """The speed that was set (m/s)."""
        return self._speed

    def set_speed(self, speed: float) -> None:
        self._set_option("speed", checks.non_negative("speed", speed))

    def is_moving(self) -> bool:
        """Whether it is on its way to a stop: not dwelling, halted by `pause`, or out of calls."""
        dwelling = self._rested is not None and self._dwell > 0.0
        return bool(self._itinerary.calls) and not (self._seat.destroyed or self._is_halted() or dwelling)

    def tick(self, dt: float) -> None:
        if self._is_halted():
            self._leg = None
            self._sleep()
        elif self._rested is not None:  # even a dwell of 0 rests for a tick
            self._rested = self._rested + dt if self._rested + dt < self._dwell - TINY else None
        elif not self._itinerary.calls:
            self._sleep()
        elif self._max_acceleration is None:
            self._move_at_constant_speed(dt)
        else:
            self._move_along_leg(self._max_acceleration, dt)

    def _is_halted(self) -> bool:
        return self._paused and self._twist() == pm.NO_TWIST

    def _twist(self) -> pm.Twist:
        if self._leg is None or self._max_acceleration is None or self._handle.was_teleported():
            return pm.NO_TWIST
        return self._leg.twist_at(self._elapsed)

    def _move_along_leg(self, acceleration: float, dt: float) -> None:
        if self._leg is None or self._orders_changed or self._handle.was_moved():
            self._leg, self._elapsed, self._orders_changed = self._plan(acceleration), 0.0, False
        self._elapsed += dt
        if self._elapsed < self._leg.duration - TINY:
            self._handle.command(self._leg.pose_at(self._elapsed))
        else:
            self._handle.command(self._leg.goal)
            self._arrive()

    def _plan(self, acceleration: float) -> Leg:
        """From where the deck is now, and at the speed that it has."""
        start = self._handle.pose()
        speeds = (0.0, 0.0) if self._paused else (self._speed, self._turn_speed)
        # If the limit was lowered too late to stop within it, braking harder is gentler than a jump in speed.
        braking = acceleration if self._handle.was_moved() else math.inf
        return Leg(start, self._itinerary.goal(start), Limits(*speeds, acceleration), self._twist(), braking)

    def _move_at_constant_speed(self, dt: float) -> None:
        """The classic platform."""
        self._leg = None
        position, orientation = pose = self._handle.pose()
        goal = self._itinerary.goal(pose)
        reach, distance = self._speed * dt, math.dist(position, goal[0])
        if distance <= max(reach, self._reach_threshold):
            # As a move, the snap would be a burst of speed. The riders keep theirs, as on any sudden stop.
            self._handle.teleport(goal, keep_momentum=True)
            self._arrive()
            return
        if goal[1] != orientation:
            orientation = pm.slerp(orientation, goal[1], min(1.0, reach))
        self._handle.command(
            (pm.add_scaled(position, pm.sub(goal[0], position), reach / distance), orientation)
        )

    def _arrive(self) -> None:
        self._leg = None
        if self._dwell or self._max_acceleration is not None:
            self._rested = 0.0
        index = self._itinerary.arrive(self._handle.pose())
        if index is not None:
            self.stop_reached.fire(index)

    def _crushed(self, body_id: int) -> None:
        now = self._handle.subsystems.clock.ticks
        if not self._itinerary.calls or self._rested is not None or self._crushed_at == now:
            return  # it has just landed, or this is another body of the same pinch
        self._leg, self._crushed_at = None, now
        if self._on_crush == "stop" or self._itinerary.retreating:  # blocked both ways, it can only wait
            self._paused = True
        else:
            self._itinerary.retreating = True

    def _watch_for_crushes(self) -> None:
        if self._guard is not None:
            self._guard.connected = self._on_crush is not None
        elif self._on_crush is not None:
            self._guard = self._body.crushed.connect(self._crushed)

    def _option_changed(self, name: str) -> None:
        self._orders_changed = True
        self._watch_for_crushes()

    def _connections(self) -> tuple[Connection, ...]:
        return () if self._guard is None else (self._guard,)
