"""MovingPlatform: takes a deck round its stops, gently enough to keep its load."""

from __future__ import annotations

import math
from math import cos, sin

from bulletmovers.core import checks
from bulletmovers.core import pose as pm
from bulletmovers.core.errors import BulletMoversError
from bulletmovers.core.pose import Pose
from bulletmovers.core.signal import Signal
from bulletmovers.engine.controller import Controller
from bulletmovers.engine.kinematic import KinematicBody
from bulletmovers.motion.profile import braking_speed
from bulletmovers.movers.gait import TINY
from bulletmovers.movers.stops import MODES, Stop, StopsLike, next_stop, stops_of


class MovingPlatform(Controller):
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
        self._body = checks.instance("body", body, KinematicBody)
        self._stops = stops_of(stops)
        self._speed = checks.non_negative("speed", speed)
        self._limit = (
            None if max_acceleration is None else checks.positive("max_acceleration", max_acceleration)
        )
        self._turn_speed = checks.positive("turn_speed", turn_speed)
        self._dwell = checks.non_negative("dwell", dwell)
        self._mode = checks.choice("mode", mode, MODES)
        self._threshold = checks.non_negative("reach_threshold", reach_threshold)
        self._on_crush = checks.choice("on_crush", on_crush, (None, "stop", "reverse"))
        self.stop_reached = Signal()
        """`(index)`: it has landed on that stop."""
        self._calls = [] if mode == "call" else [0]  # the stops to go to, the present goal first
        self._direction = 1
        self._origin: tuple[Stop, int | None] = Stop(*body._pose), None  # the last stop, or the start
        self._retreating = False
        self._crushed_at = -1
        self._paused = False
        self._waiting: float | None = None  # s of dwell that are left
        # A leg is measured in metres or in radians, whichever it has more of.
        self._commanded: Pose | None = None  # the last pose of the leg; anything else means "plan anew"
        self._goal = body._pose
        self._line = (0.0,) * 6  # the goal, and the travel per unit
        # Half the turn per unit, and two quaternions that span the slerp: z and w, and x and y if it tilts.
        self._arc: tuple[float, float, float, float, float, tuple[float, ...] | None] | None = None
        self._left = self._rate = self._top_rate = 0.0
        super().__init__(body.world, body)
        self._guard = None if on_crush is None else body.crushed.connect(self._crushed)
        self._wake()

    def go_to(self, index: int) -> None:
        """Call a `mode="call"` lift to a stop. Calls are served in order."""
        index = checks.integer("index", index, most=len(self._stops) - 1)
        self._check_open()
        if self._mode != "call":
            raise BulletMoversError(f"go_to needs mode='call', and this platform has mode={self._mode!r}")
        self._calls.append(index)
        self._wake()

    def pause(self) -> None:
        """Brake within the limit, and wait for `resume`."""
        self._check_open()
        self._paused = True
        self._set_top_rate()

    def resume(self) -> None:
        self._check_open()
        self._paused = False
        self._body.world._crushes.rearm(self._body)  # if the body is still in the way, halt again
        self._set_top_rate()
        self._wake()

    def get_speed(self) -> float:
        """The speed that was set (m/s)."""
        return self._speed

    def set_speed(self, speed: float) -> None:
        speed = checks.non_negative("speed", speed)
        self._check_open()
        self._speed = speed
        self._set_top_rate()

    def is_moving(self) -> bool:
        """Whether it is on its way to a stop: not dwelling, halted by `pause`, or out of calls."""
        halted = self._paused and not self._rate
        return bool(self._calls) and not (self._destroyed or halted or self._waiting)

    def _tick(self, dt: float) -> None:
        body, limit = self._body, self._limit
        if self._commanded is not body._pose or limit is None:
            self._tick_off_leg(dt)
            return
        left, rate, top, change = self._left, self._rate, self._top_rate, limit * dt
        if rate != top:
            rate = rate + change if rate + change < top else rate - change if rate - change > top else top
        next_rate = rate + change
        if next_rate * next_rate > 2.0 * limit * left:  # near enough to think of braking
            brake = braking_speed(left, limit, dt)
            if brake < rate:
                rate = brake
        left -= rate * dt
        if left < 1e-12 or not rate:
            self._land(left)
            return
        x, y, z, ux, uy, uz = self._line
        if self._arc is None:
            orientation = body._pose[1]
        else:
            half, az, aw, bz, bw, tilted = self._arc
            half *= left
            c, s = cos(half), sin(half)
            if tilted is None:
                orientation = 0.0, 0.0, az * c + bz * s, aw * c + bw * s
            else:
                ax, ay, bx, by = tilted
                orientation = ax * c + bx * s, ay * c + by * s, az * c + bz * s, aw * c + bw * s
        self._commanded = body._pose = (x - ux * left, y - uy * left, z - uz * left), orientation
        self._left, self._rate = left, rate

    def _land(self, left: float) -> None:
        self._commanded, self._rate = None, 0.0
        if left < 1e-12:
            self._body._command(self._goal)
            self._arrive()

    def _tick_off_leg(self, dt: float) -> None:
        """A tick that is not in the middle of a limited leg."""
        if self._destroyed:
            return
        self._commanded, self._rate = None, 0.0
        if self._paused or (not self._calls and self._waiting is None):
            self._sleep()
        elif self._waiting is not None:
            self._waiting = self._waiting - dt if self._waiting - dt > TINY else None
        elif self._limit is None:
            self._tick_classic(self._heading_for(), dt)
        else:
            self._plan(self._heading_for())
            if self._top_rate or not self._left:
                self._body._start()
                self._commanded = self._body._pose
                self._tick(dt)

    def _heading_for(self) -> Stop:
        return self._origin[0] if self._retreating else self._stops[self._calls[0]]

    def _plan(self, stop: Stop) -> None:
        position, orientation = self._body._pose
        travel = pm.sub(stop.point, position)
        turn = pm.ZERO if stop.orientation is None else pm.turn_between(orientation, stop.orientation)
        angle = math.hypot(*turn)
        self._goal = stop.point, orientation if stop.orientation is None or angle < TINY else stop.orientation
        self._left = span = max(math.hypot(*travel), angle)
        self._line = (*stop.point, *pm.scale(travel, 1.0 / span if span else 0.0))
        self._arc = None
        if angle >= TINY:
            back = pm.multiply((*pm.scale(turn, -1.0 / angle), 0.0), self._goal[1])
            (ax, ay, az, aw), (bx, by, bz, bw) = self._goal[1], back
            self._arc = 0.5 * angle / span, az, aw, bz, bw, (ax, ay, bx, by) if ax or ay or bx or by else None
        self._set_top_rate()

    def _set_top_rate(self) -> None:
        metres = math.hypot(*self._line[3:])
        rate = self._speed / metres if metres > TINY else math.inf
        if self._arc is not None:
            rate = min(rate, self._turn_speed / (2.0 * self._arc[0]))
        self._top_rate = 0.0 if self._paused else rate

    def _tick_classic(self, stop: Stop, dt: float) -> None:
        position, orientation = self._body._pose
        reach, distance = self._speed * dt, math.dist(position, stop.point)
        if distance <= reach or distance <= self._threshold:
            self._body._check()
            # As a move, the snap would be a burst of speed. The riders keep theirs, as on any sudden stop.
            pose = stop.point, stop.orientation or orientation
            self._body.world._jumps.jump(self._body, pose, carry=True, keep_momentum=True)
            self._arrive()
            return
        if stop.orientation is not None and stop.orientation != orientation:
            orientation = pm.slerp(orientation, stop.orientation, min(1.0, reach))
        self._body._command(
            (pm.add_scaled(position, pm.sub(stop.point, position), reach / distance), orientation)
        )

    def _arrive(self) -> None:
        if self._retreating:
            self._retreating, index = False, self._origin[1]
            if self._mode in ("once", "call"):
                self._calls.pop(0)
        else:
            index = self._calls.pop(0)
            following, self._direction = next_stop(self._mode, len(self._stops), index, self._direction)
            if following is not None:
                self._calls.append(following)
        self._origin = Stop(*self._body._pose), index
        if self._dwell or self._limit is not None:
            self._waiting = self._dwell  # even a dwell of 0 rests for a tick
        if index is not None:
            self.stop_reached.fire(index)

    def _crushed(self, body_id: int) -> None:
        now = self._body.world._schedule.ticks
        if not self._calls or self._waiting is not None or self._crushed_at == now:
            return  # it has just landed, or this is another body of the same pinch
        self._commanded, self._rate, self._crushed_at = None, 0.0, now
        if self._on_crush == "stop" or self._retreating:  # with both ways blocked, it can only wait
            self._paused = True
        else:
            self._retreating = True

    def _finish(self) -> None:
        self._commanded = None
        if self._guard is not None:
            self._guard.disconnect()
