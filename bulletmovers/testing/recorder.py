"""Recorder: watches one rider on any carrier, and changes nothing in the run."""

from __future__ import annotations

import itertools
import math
from array import array
from collections.abc import Sequence

import numpy as np

from bulletmovers.bullet import bodies
from bulletmovers.bullet.bodies import BASE, Token
from bulletmovers.bullet.contacts import B
from bulletmovers.core import checks
from bulletmovers.core import pose as pm
from bulletmovers.core.checks import Array
from bulletmovers.core.errors import StaleBodyError
from bulletmovers.core.pose import Pose, Vec
from bulletmovers.kinematics import support
from bulletmovers.kinematics.deck import Deck
from bulletmovers.kinematics.rigging import Line, Rigging
from bulletmovers.motion_files.accelerogram import Accelerogram
from bulletmovers.motion_files.noise import Noise
from bulletmovers.motion_files.recorded import guesses_in, noise_of
from bulletmovers.movers.playback import Playback
from bulletmovers.testing.footing import DROP, Footing
from bulletmovers.testing.report import RideReport, with_evidence
from bulletmovers.testing.verdict import JOLT, Evidence, Layer
from bulletmovers.world.carrier import Carrier
from bulletmovers.world.kinematic_body import KinematicBody
from bulletmovers.world.parts import BodyLike, Part, PartLike
from bulletmovers.world.world import World, subsystems_of

MAX_TICKS = 20_000_000
"""The longest ride: 23 hours at 240 Hz, and 2.4 GB of time series."""
_JUMP = 0.05  # m by which a carrier may miss where its velocity takes it. If by more, it was reset.
_WEIGHTLESS = 0.5  # m/s²; a measured load that is smaller has no direction that can be trusted
_BY_RESETS = (
    "body {0} was moved by resets alone, which friction does not feel; move it with world.kinematic({0})"
)


def run_recorders(world: World, recorders: Sequence[Recorder], seconds: float) -> list[RideReport]:
    """Step the recorders' world for `seconds`, and return their reports."""
    if checks.positive("seconds", seconds) / world.time_step * len(recorders) > MAX_TICKS:
        raise ValueError(
            f"seconds is {seconds:g}, which is more than the limit of {MAX_TICKS // len(recorders):,} ticks"
        )
    connections = [world.stepped.connect(recorder.sample) for recorder in recorders]
    try:
        world.run_until(lambda: any(recorder.removed for recorder in recorders), seconds)
    finally:
        for connection in connections:
            connection.disconnect()
    for recorder in recorders:
        if recorder.removed:
            raise StaleBodyError(f"{recorder.removed}; watch_ride reports on a ride that ends in that way")
    return [recorder.report() for recorder in recorders]


class Recorder:
    """Samples one rider on every tick, in the axes of the part that carries it.

    Args:
        world: their world.
        deck: the carrier, as the caller gave it.
        rider: the rider, likewise.
        strict: refuse a rider that is not aboard. Without it, one that is given with a KinematicBody may
            board later, and the report says so if it never does.
        motion: the one that the carrier starts on now, for a ride of the library's own. Its first velocity
            counts as one that it had already. Under an Accelerogram, changes of gravity are its acceleration.
    """

    def __init__(
        self,
        world: World,
        deck: PartLike,
        rider: BodyLike,
        *,
        strict: bool = False,
        motion: object = None,
    ) -> None:
        subsystems, carrier = subsystems_of(world), Carrier(world, deck)
        self._client = client = world.client
        self._clock, self._family = subsystems.clock, carrier.family
        self._true_gravity = self._clock.gravity if isinstance(motion, Accelerogram) else None
        self.carrier, self.rider = carrier.part.id, carrier.rider_id("rider", rider)
        if not bodies.mass(client, self.rider).kg:
            raise ValueError(f"rider, body {self.rider}, has a fixed base (mass 0), so it cannot ride")
        stack = carrier.stack_under(self.rider, DROP)
        self._not_aboard = None if stack else carrier.why_not_aboard(self.rider, DROP)
        if self._not_aboard and (strict or not isinstance(deck, KinematicBody)):
            raise ValueError(f"rider is not on deck: {self._not_aboard}")

        self.began_aboard = stack is not None
        self.part = part = carrier.frame_part(stack)
        """The part in whose axes it samples."""
        self._surface = _CarrierSurface(part, carrier.is_scripted(part))
        self._footing, self._layers = self._footings(world, stack.bodies if stack else [self.rider])
        self._surface.start_at(self._footing.start, under_way=motion is not None)
        self._ropes = _RopeLog(subsystems.rigging, self._footing.token)
        self._is_agent = subsystems.riders.find_floating(self.rider) is not None
        self._is_loaded = bool(subsystems.riders.on_top(self.rider))
        task = None if part.deck is None else subsystems.schedule.owner(part.deck)
        played = 0.0
        if motion is None and task and isinstance(task.controller, Playback):
            motion, played = task.controller.motion, task.controller._handle.elapsed()
        self._noise = noise_of(motion)
        self._guesses = tuple(each.later(-played) for each in guesses_in(motion))

        self.removed: str | None = None
        """Says which body was removed and when, if that has ended the ride."""
        self.ticks = 0
        self._began, self._last_tick, self._now = self._clock.time, self._clock.ticks, 0.0
        self._step = self._airborne = 0.0
        self._fell_at: float | None = None
        self._landed: int | None = None  # the row in which something first bore it
        self._pushes: dict[int, float] = {}
        self._walls: dict[int, float] = {}
        self._rows, self._layer_rows = array("d"), array("d")
        self._add_row(pm.ZERO, pm.ZERO)

    def _footings(self, world: World, stack: list[int]) -> tuple[Footing, list[Footing]]:
        """Return the rider's footing on the carrier. For a stack, also each body's on the one under it."""
        client, find_agent = self._client, subsystems_of(world).riders.find_floating

        def on_carrier(body_id: int) -> Footing:
            return Footing(client, body_id, self._surface.frame, self._family, find_agent(body_id))

        layers = [
            Footing(client, upper, bodies.centre(client, lower), [lower], find_agent(upper))
            for upper, lower in itertools.pairwise(stack)
        ]
        centres = [bodies.centre(client, body_id)[0] for body_id in stack]
        self._depths = [math.dist(centres[0], centre) for centre in centres]
        return on_carrier(stack[0]), [*layers, on_carrier(stack[-1])] if layers else []

    def sample(self, dt: float) -> None:
        """Add the tick that has just ended."""
        if self.removed or self.ticks >= MAX_TICKS or self._was_removed():
            return
        clock, restored = self._clock, self._clock.ticks != self._last_tick + 1
        if restored:
            self._began = clock.time - dt - self._now
        self._now, self._last_tick, self._step = clock.time - self._began, clock.ticks, dt / clock.substeps
        self.ticks += 1
        before = pm.conjugate(self._surface.frame[1])
        acceleration = self._surface.advance(dt, clock.substeps, restored)
        if self._fell_at is None:
            self._follow_rider(dt)
        self._ropes.sample(self._now)
        load = pm.sub(acceleration, clock.gravity)
        if self._true_gravity is not None:
            acceleration = pm.add(load, self._true_gravity)
        self._add_row(pm.rotate(before, acceleration), pm.rotate(before, load))

    def _was_removed(self) -> bool:
        watched = {"carrier": self._surface.part.token}
        if self._fell_at is None:
            watched["rider"] = self._footing.token
        for name, token in watched.items():
            if not bodies.alive(self._client, token):
                self.removed = f"the {name}, body {token.body_id}, was removed at t = {self._now:.2f} s"
        return self.removed is not None

    def _add_row(self, acceleration: Vec, load: Vec) -> None:
        """Add a row. The load is what the carrier must exert on each kilogram. Both are in its axes."""
        slip, slide, tilt, lift, place = self._footing.reading
        x, y, z = pm.rotate(self._surface.frame[1], self._footing.normal)
        if self._layers:
            lift = sum(layer.reading.lift for layer in self._layers)
            self._layer_rows.extend(value for layer in self._layers for value in layer.reading[1:3])
        deck_tilt = math.atan2(math.hypot(x, y), z)
        self._rows.extend((self._now, deck_tilt, slip, slide, tilt, lift, *place, *acceleration, *load))

    def _follow_rider(self, dt: float) -> None:
        client, footing, creep = self._client, self._footing, self._surface.creep
        place, supports = footing.follow(self._surface.frame, creep).place, footing.supports
        frame = self._surface.frame
        for layer in reversed(self._layers):
            if bodies.alive(client, layer.token):
                layer.follow(frame, creep)
                frame, creep = bodies.centre(client, layer.body_id), pm.ZERO
        self._airborne += 0.0 if supports else dt
        if supports and self._landed is None:
            self._landed = self.ticks
        if not supports.isdisjoint(self._family):
            self._not_aboard = None
        for each in (footing, *self._layers):
            for wall in each.walls:
                self._walls[wall[B]] = self._now
            if each.pusher is not None and each.pusher not in self._family:
                self._pushes.setdefault(each.pusher, self._now)
        bottom = self._layers[-1] if self._layers else footing
        aground = supports and all(i not in self._family and not bodies.mass(client, i).kg for i in supports)
        sunk = pm.dot(pm.sub(place, bottom.start), bottom.normal) < -bottom.depth - support.TOUCH
        if aground or (sunk and not (self._is_agent and supports)):
            self._fell_at = self._now

    def report(self) -> RideReport:
        """Return the report on the ticks so far. This asks nothing of the engine."""
        rows, footing = np.array(self._rows).reshape(-1, 15), self._footing
        times, deck_tilts, slips, slides, tilts, lifts = rows.T[:6]
        track, accelerations, loads = rows[:, 6:9], rows[:, 9:12], rows[:, 12:]
        lifts[: self._landed or 0] = 0.0  # it was let fall on the deck
        needed, jolts = _ratios(loads, footing.normal), None
        sure_load = _sure_load(times, loads, footing.normal, self._noise) if self._noise else 0.0
        if not self._surface.scripted:
            jolts, loads = needed, _smoothed(times, loads)
            weighs = np.linalg.norm(loads, axis=1) > _WEIGHTLESS
            accelerations, needed = (
                _smoothed(times, accelerations),
                _ratios(loads * weighs[:, None], footing.normal),
            )
        evidence = Evidence(
            lifts=lifts,
            tensions=self._ropes.tensions(),
            snaps=tuple(self._ropes.snaps),
            stretch=self._ropes.stretch,
            layers=self._layers_seen(),
            pushes=tuple(self._pushes.items()),
            jolts=jolts,
            step=self._step,
            tips_at=footing.tips_at,
            can_lift=not self._is_agent,
            is_loaded=self._is_loaded,
            not_aboard=self._not_aboard,
            doubts=(_BY_RESETS.format(self.carrier),) * self._surface.moved_by_resets,
            walls=tuple(self._walls.items()),
            noise=self._noise,
            sure_load=sure_load,
            guesses=self._guesses,
            cut_short=self._why_cut_short(),
        )
        report = RideReport(
            times, slips, slides, tilts, track, np.linalg.norm(accelerations, axis=1), needed,
            self._airborne, self._fell_at, footing.friction, footing.is_round, deck_tilts, None, evidence,
        )  # fmt: skip
        return with_evidence(report)

    def _why_cut_short(self) -> str | None:
        if self.ticks >= MAX_TICKS:
            return f"only the ride's first {MAX_TICKS:,} ticks were watched, which is the limit"
        return self.removed and f"{self.removed}, so this is only the ride until then"

    def _layers_seen(self) -> tuple[Layer, ...]:
        rows = (
            np.array(self._layer_rows).reshape(self.ticks + 1, -1, 2) if self._layers else np.zeros((0, 0, 2))
        )
        return tuple(
            Layer(each.body_id, each.friction, each.is_round, slides, tilts * (depth + each.height))
            for each, depth, (slides, tilts) in zip(
                self._layers, self._depths, rows.transpose(1, 2, 0), strict=False
            )
        )


class _CarrierSurface:
    """Follows the surface of a carrier: its frame, and the acceleration of one point on it.

    A scripted part's motion is known exactly. Any other's is read from the engine. A belt's surface is a
    frame that travels over its deck.
    """

    def __init__(self, part: Part, scripted: bool) -> None:
        self.part, self.scripted = part, scripted
        self.moved_by_resets = False
        self._link = BASE if scripted and part.deck and part.deck.joints is None else part.link
        self._point = self._travel = self._felt = pm.ZERO
        self.creep = pm.ZERO
        """How far the integrator's error has moved a load that grips at the point, in the frame's axes."""
        self._velocity: Vec | None = None
        self.frame = self._frame_now(self._deck())

    def start_at(self, point: Vec, under_way: bool) -> None:
        """Choose the point, in the frame's axes. With `under_way`, the first tick has no acceleration."""
        self._point, deck = point, self._deck()
        if deck is None:
            self._felt = self._engine_velocity()
        if not under_way:
            self._velocity = self._felt if deck is None else self._carry(deck)

    def advance(self, dt: float, substeps: int, jumped: bool) -> Vec:
        """Move on to the end of a tick, and return the point's acceleration in it, in the world's axes."""
        deck, start, before = self._deck(), pm.apply(self.frame, self._point), self._velocity
        if deck is not None:
            self._velocity = self._carry(deck)
            self._travel = pm.add_scaled(self._travel, deck.belt or pm.ZERO, dt)
        self.frame = self._frame_now(deck)
        if deck is None:
            self._velocity = pm.scale(pm.sub(pm.apply(self.frame, self._point), start), 1.0 / dt)
            felt = self._engine_velocity()
            if jumped := jumped or math.dist(self._velocity, felt) * dt > _JUMP:
                self._velocity = felt
            elif felt == pm.ZERO and math.hypot(*self._velocity) > 1e-6 and not self.part.is_dynamic():
                self.moved_by_resets = True
            else:
                self._add_creep(self._velocity, pm.sub(felt, self._felt), dt, substeps)
            self._felt = felt
        assert self._velocity is not None
        return pm.ZERO if jumped or before is None else pm.scale(pm.sub(self._velocity, before), 1.0 / dt)

    def _add_creep(self, velocity: Vec, change: Vec, dt: float, substeps: int) -> None:
        """Add a tick in which the point moved at `velocity`, and the engine's velocity for it changed.

        The engine steps a load along the tangent, and the point round the arc. They part at half a step times
        the acceleration towards the axis. Any more than that is no error of the integrator's.
        """
        lead = pm.sub(velocity, pm.add_scaled(self._felt, change, 0.5 + 0.5 / substeps))
        share = min(1.0, 0.75 * math.hypot(*change) / substeps / (math.hypot(*lead) or 1.0))
        self.creep = pm.add_scaled(self.creep, pm.rotate(pm.conjugate(self.frame[1]), lead), share * dt)

    def _deck(self) -> Deck | None:
        return self.part.deck if self.scripted else None

    def _frame_now(self, deck: Deck | None) -> Pose:
        part = self.part
        frame = bodies.pivot(part.client, part.id, self._link) if deck is None else deck.span(self._link)[1]
        return frame if self._travel == pm.ZERO else (pm.apply(frame, self._travel), frame[1])

    def _carry(self, deck: Deck) -> Vec:
        span = deck.span(self._link)
        return deck.carry_over(span, pm.apply(span[0], pm.add(self._point, self._travel)))

    def _engine_velocity(self) -> Vec:
        centre, linear, angular = bodies.motion(self.part.client, self.part.id, self._link)
        return pm.add(linear, pm.cross(angular, pm.sub(pm.apply(self.frame, self._point), centre[0])))


class _RopeLog:
    """The tensions of the ropes that are on a body, or that come onto it."""

    def __init__(self, rigging: Rigging, body: Token) -> None:
        self._rigging, self._body, self._rows = rigging, body, 1
        self._columns = {line: array("d", [line.tension]) for line in rigging.lines_on(body)}
        self._parted: set[Line] = set()
        self.snaps: list[tuple[int, float]] = []
        """The column of each rope that snapped, and when it did."""
        self.stretch = 0.0
        """The most that any stretched whose stiffness was not given (m)."""

    def sample(self, now: float) -> None:
        for line in self._rigging.lines_on(self._body):
            if line not in self._columns:
                self._columns[line] = array("d", [0.0]) * self._rows
        self._rows += 1
        for number, (line, column) in enumerate(self._columns.items()):
            if snaps := line.snapped and line not in self._parted:
                self._parted.add(line)
                self.snaps.append((number, now))
            column.append(line.tension if snaps or self._rigging.stands(line) else 0.0)
            if column[-1] and line.stiffness is None:
                self.stretch = max(self.stretch, line.distance - line.length)

    def tensions(self) -> Array:
        return np.array(list(self._columns.values())).reshape(-1, self._rows).T


def _ratios(loads: Array, normal: Vec) -> Array:
    """Return the ratio of each load's sideways part to its normal one. It is infinite if that one pulls."""
    pressing, sideways = loads @ normal, np.linalg.norm(np.cross(loads, normal), axis=1)
    unborne = np.where((sideways != 0.0) | (pressing != 0.0), np.inf, 0.0)
    return np.asarray(np.divide(sideways, pressing, out=unborne, where=pressing > 0.0))


def _sure_load(times: Array, loads: Array, normal: Vec, noise: Noise) -> float:
    """Return the ratio of sideways to normal load that a ride reached, whatever its noise added."""
    sure = 0.0
    for width in (2 * JOLT, 8 * JOLT):
        means, error = _smoothed(times, loads, width), 2 * noise.speed / width
        sideways = np.linalg.norm(np.cross(means, normal), axis=1) - error
        sure = max(sure, float((sideways.clip(0.0) / (means @ normal + error).clip(_WEIGHTLESS)).max()))
    return sure


def _smoothed(times: Array, values: Array, seconds: float = JOLT) -> Array:
    """Return the mean of each row's values over so many seconds round its tick. Row 0 stays as it is."""
    spans, width = np.diff(times), min(seconds, times[-1])
    sums = np.vstack([np.zeros(3), np.cumsum(values[1:] * spans[:, None], axis=0)])
    starts = np.clip(times[1:] - 0.5 * (spans + width), 0.0, times[-1] - width)
    means = [np.interp(starts + width, times, each) - np.interp(starts, times, each) for each in sums.T]
    return np.vstack([values[:1], np.transpose(means) / (width or 1.0)])
