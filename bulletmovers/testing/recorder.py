"""Recorder: watches one rider on any carrier, and changes nothing in the run."""

from __future__ import annotations

import itertools
import math
from array import array
from collections.abc import Callable, Sequence

import numpy as np

from bulletmovers.bullet import bodies
from bulletmovers.bullet.bodies import BASE, Token
from bulletmovers.bullet.contacts import B
from bulletmovers.core import checks, turns
from bulletmovers.core import pose as pm
from bulletmovers.core.checks import Array
from bulletmovers.core.errors import StaleBodyError
from bulletmovers.core.pose import Pose, Vec
from bulletmovers.core.progress import progress
from bulletmovers.kinematics import support
from bulletmovers.kinematics.deck import Deck
from bulletmovers.kinematics.rigging import Line, Rigging
from bulletmovers.motion_files.accelerogram import Accelerogram
from bulletmovers.motion_files.noise import Noise
from bulletmovers.motion_files.recorded import guesses_in, noise_of
from bulletmovers.movers.playback import Playback
from bulletmovers.testing.footing import DROP, Footing, along
from bulletmovers.testing.log import TickLog
from bulletmovers.testing.report import RideReport, with_evidence
from bulletmovers.testing.verdict import JOLT, Evidence, Layer
from bulletmovers.world.carrier import Carrier
from bulletmovers.world.kinematic_body import KinematicBody
from bulletmovers.world.parts import BodyLike, Part, PartLike
from bulletmovers.world.world import World, subsystems_of

MAX_TICKS = 20_000_000
"""The longest ride: 23 hours at 240 Hz, and 2.4 GB of time series."""
_SHOWN_EVERY = 240  # ticks
_JUMP = 0.05  # m by which a carrier may miss where its velocity takes it. If by more, it was reset.
_WEIGHTLESS = 0.5  # m/s²; a measured load that is smaller has no direction that can be trusted
_BY_RESETS = (
    "body {0} was moved by resets alone, which friction does not feel; move it with world.kinematic({0})"
)


def run_recorders(world: World, recorders: Sequence[Recorder], seconds: float) -> list[RideReport]:
    """Step the recorders' world for `seconds`, and return their reports."""
    check_length(world, checks.positive("seconds", seconds), len(recorders))
    exposed = [recorder for recorder in recorders if recorder.may_lose_bodies]
    connections = [world.stepped.connect(recorder.sample) for recorder in recorders]
    try:
        run_with_progress(world, seconds, lambda: exposed and any(recorder.removed for recorder in exposed))
    finally:
        for connection in connections:
            connection.disconnect()
    for recorder in recorders:
        if recorder.removed:
            raise StaleBodyError(f"{recorder.removed}; watch_ride reports on a ride that ends in that way")
    return [recorder.report() for recorder in recorders]


def check_length(world: World, seconds: float, riders: int = 1) -> None:
    if seconds / world.time_step * riders > MAX_TICKS:
        raise ValueError(
            f"seconds is {seconds:g}, which is more than the limit of {MAX_TICKS // riders:,} ticks"
        )


def run_with_progress(world: World, seconds: float, is_over: Callable[[], object]) -> None:
    """Step a world for `seconds`, or until a ride is over. If that takes long, a bar shows."""
    start, stretch = world.time, _SHOWN_EVERY * world.time_step
    with progress("Riding") as show:
        for _ in range(math.ceil(seconds / stretch)):
            if world.run_until(is_over, min(stretch, max(0.0, start + seconds - world.time))):
                return
            show((world.time - start) / seconds)
        world.run_until(is_over, max(0.0, start + seconds - world.time))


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
        self.may_lose_bodies = motion is None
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
        velocity = self._surface.start_at(self._footing.start, under_way=motion is not None)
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
        first = (0.0, 0.0, *self._surface.frame[1], *velocity, *pm.ZERO)
        self._log, self._before = TickLog(len(first), self._work_out), np.array([first])
        self._log.add(first)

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
        if self.ticks >= MAX_TICKS or (self.may_lose_bodies and (self.removed or self._was_removed())):
            return
        clock, restored = self._clock, self._clock.ticks != self._last_tick + 1
        if restored:
            self._began = clock.time - dt - self._now
        self._now, self._last_tick, self._step = clock.time - self._began, clock.ticks, dt / clock.substeps
        self.ticks += 1
        surface = self._surface
        (velocity, jumped), frame = surface.advance(dt, clock.substeps, restored), surface.frame
        if self._fell_at is None and (self._footing.follow(frame, surface.creep) or self._layers):
            self._note_contacts(dt)
        self._ropes.sample(self._now)
        self._log.add((self._now, 0.0 if jumped else 1.0 / dt, *frame[1], *velocity, *clock.gravity))

    def _was_removed(self) -> bool:
        if self._fell_at is None and not bodies.alive(self._client, self._footing.token):
            self.removed = f"the rider, body {self.rider}, was removed at t = {self._now:.2f} s"
        elif not bodies.alive(self._client, self.part.token):
            self.removed = f"the carrier, body {self.carrier}, was removed at t = {self._now:.2f} s"
        return self.removed is not None

    def _work_out(self, raw: Array) -> Array:
        """Return the time, the deck's tilt, its acceleration and its load, from what `sample` logged.

        The load is what the carrier must exert on each kilogram. That and the acceleration are in its axes.
        """
        times, rates, after, velocities, gravities = np.split(raw, [1, 2, 6, 9], axis=1)
        earlier, self._before = np.vstack([self._before, raw[:-1]]), raw[-1:].copy()
        before, accelerations = earlier[:, 2:6], np.nan_to_num((velocities - earlier[:, 6:9]) * rates)
        loads = accelerations - gravities
        if self._true_gravity is not None:
            accelerations = (loads + self._true_gravity) * (times > 0.0)
        x, y, z = turns.rotated(after, np.array(self._footing.normal)).T
        in_its_axes = turns.rotated(turns.inverse(before), np.array([accelerations, loads]))
        return np.column_stack([times, np.arctan2(np.hypot(x, y), z), *in_its_axes])

    def _note_contacts(self, dt: float) -> None:
        """Take in what the rider's footing has just seen, and follow the bodies under it."""
        client, footing = self._client, self._footing
        frame, creep = self._surface.frame, self._surface.creep
        self._note_sides(footing)
        for layer in reversed(self._layers):
            if bodies.alive(client, layer.token):
                layer.follow(frame, creep)
                self._note_sides(layer)
                frame, creep = bodies.centre(client, layer.body_id), pm.ZERO
        if not (supports := footing.supports):
            self._airborne += dt
        elif self._landed is None:
            self._landed = self.ticks
        if on_deck := not supports.isdisjoint(self._family):
            self._not_aboard = None
        aground = supports and not on_deck and not any(bodies.mass(client, i).kg for i in supports)
        if aground or (self._has_sunk() and not (self._is_agent and supports)):
            self._fell_at = self._now

    def _note_sides(self, footing: Footing) -> None:
        for wall in footing.walls:
            self._walls[wall[B]] = self._now
        if footing.pusher is not None and footing.pusher not in self._family:
            self._pushes.setdefault(footing.pusher, self._now)

    def _has_sunk(self) -> bool:
        """Return whether the rider's centre is below the surface on which it, or its stack, stood."""
        footing, depth = self._footing, self._footing.depth
        if self._layers:
            bottom = self._layers[-1]
            depth = bottom.depth + pm.dot(pm.sub(footing.start, bottom.start), bottom.normal)
        return footing.rise < -depth - support.TOUCH

    def report(self) -> RideReport:
        """Return the report on the ticks so far. This asks nothing of the engine."""
        rows, footing = self._log.rows(), self._footing
        times, deck_tilts, accelerations, loads = (
            rows[:, 0].copy(),
            rows[:, 1].copy(),
            rows[:, 2:5],
            rows[:, 5:],
        )
        seen, layers = footing.series(len(rows)), [layer.series(len(rows)) for layer in self._layers]
        lifts = np.sum([each.lifts for each in layers or [seen]], axis=0)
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
            strengths=tuple(line.strength for line in self.ropes()),
            layers=tuple(
                Layer(
                    own.body_id,
                    own.friction,
                    own.is_round(each),
                    each.slides,
                    each.tilts * (depth + own.height),
                )
                for own, each, depth in zip(self._layers, layers, self._depths, strict=False)
            ),
            pushes=tuple(self._pushes.items()),
            jolts=jolts,
            step=self._step,
            tips_at=footing.tips_at,
            height=footing.height,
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
            times, seen.slips, seen.slides, seen.tilts, seen.track, np.linalg.norm(accelerations, axis=1),
            needed, self._airborne, self._fell_at, footing.friction, footing.is_round(seen), deck_tilts, None,
            evidence,
        )  # fmt: skip
        return with_evidence(report)

    def ropes(self) -> list[Line]:
        """Return the ropes of its report's columns."""
        return list(self._ropes.columns)

    def _why_cut_short(self) -> str | None:
        if self.ticks >= MAX_TICKS:
            return f"only the ride's first {MAX_TICKS:,} ticks were watched, which is the limit"
        return self.removed and f"{self.removed}, so this is only the ride until then"


class _CarrierSurface:
    """Follows the surface of a carrier: its frame, and the acceleration of one point on it.

    A scripted part's motion is known exactly. Any other's is read from the engine. A belt's surface is a
    frame that travels over its deck.
    """

    def __init__(self, part: Part, scripted: bool) -> None:
        self.part, self.scripted = part, scripted
        self.moved_by_resets = False
        self._link = BASE if scripted and part.deck and part.deck.joints is None else part.link
        self._point, self._felt, self._travel = pm.ZERO, pm.ZERO, pm.IDENTITY
        self.creep = pm.ZERO
        """How far the integrator's error has moved a load that grips at the point, in the frame's axes."""
        self._plain: Deck | None = None  # a deck that was never a belt. That is usual, and has a quick way.
        self._place = pm.ZERO  # of the point on that, in the world
        self.frame = self._frame_now(self._deck())

    def start_at(self, point: Vec, under_way: bool) -> Vec:
        """Choose the point, in the frame's axes, and return its velocity.

        With `under_way` that is not a number, and so the first tick has no acceleration.
        """
        self._point, deck = point, self._deck()
        if deck is None:
            self._felt = self._engine_velocity()
        return (
            (math.nan, math.nan, math.nan) if under_way else self._felt if deck is None else self._carry(deck)
        )

    def advance(self, dt: float, substeps: int, jumped: bool) -> tuple[Vec, bool]:
        """Move on to the end of a tick. Returns the point's mean velocity in it, and whether it jumped."""
        if (deck := self._plain) is not None and not (jumped or deck.removed or deck.belt or deck.joints):
            if deck.at_rest and deck.pivots.current is self.frame:
                return pm.ZERO, False
            if deck.since_jump > 1:
                (x, y, z), self.frame = self._place, deck.pivots.current
                a, b, c = self._place = pm.apply(self.frame, self._point)
                return ((a - x) / dt, (b - y) / dt, (c - z) / dt), False
        self._plain = None
        if (deck := self._deck()) is None:
            return self._read_engine(dt, substeps, jumped)
        velocity = self._carry(deck)
        if deck.belt is not None:
            self._travel = pm.compose(deck.belt_run(dt), self._travel)
        self.frame = self._frame_now(deck)
        if self._travel is pm.IDENTITY:
            self._plain, self._place = deck, pm.apply(self.frame, self._point)
        return velocity, jumped

    def _read_engine(self, dt: float, substeps: int, jumped: bool) -> tuple[Vec, bool]:
        """Move on with a part that is not scripted. Returns the point's velocity, and whether it jumped."""
        start, self.frame = pm.apply(self.frame, self._point), self._frame_now(None)
        velocity = pm.scale(pm.sub(pm.apply(self.frame, self._point), start), 1.0 / dt)
        felt = self._engine_velocity()
        if jumped := jumped or math.dist(velocity, felt) * dt > _JUMP:
            velocity = felt
        elif felt == pm.ZERO and math.hypot(*velocity) > 1e-6 and not self.part.is_dynamic():
            self.moved_by_resets = True
        else:
            self._add_creep(velocity, pm.sub(felt, self._felt), dt, substeps)
        self._felt = felt
        return velocity, jumped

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
        return frame if self._travel is pm.IDENTITY else pm.compose(frame, self._travel)

    def _carry(self, deck: Deck) -> Vec:
        span = deck.span(self._link)
        return deck.carry_over(span, pm.apply(span[0], pm.apply(self._travel, self._point)))

    def _engine_velocity(self) -> Vec:
        centre, linear, angular = bodies.motion(self.part.client, self.part.id, self._link)
        return pm.add(linear, pm.cross(angular, pm.sub(pm.apply(self.frame, self._point), centre[0])))


class _RopeLog:
    """The tensions of the ropes that are on a body, or that come onto it."""

    def __init__(self, rigging: Rigging, body: Token) -> None:
        self._rigging, self._body, self._rows = rigging, body, 1
        self.columns = {line: array("d", [line.tension]) for line in rigging.lines_on(body)}
        self._parted: set[Line] = set()
        self.snaps: list[tuple[int, float]] = []
        """The column of each rope that snapped, and when it did."""
        self.stretch = 0.0
        """The most that any stretched whose stiffness was not given (m)."""

    def sample(self, now: float) -> None:
        if not (lines := self._rigging.lines_on(self._body)) and not self.columns:
            self._rows += 1
            return
        for line in lines:
            if line not in self.columns:
                self.columns[line] = array("d", [0.0]) * self._rows
        self._rows += 1
        for number, (line, column) in enumerate(self.columns.items()):
            if snaps := line.snapped and line not in self._parted:
                self._parted.add(line)
                self.snaps.append((number, now))
            column.append(line.tension if snaps or self._rigging.stands(line) else 0.0)
            if column[-1] and line.stiffness is None:
                self.stretch = max(self.stretch, line.distance - line.length)

    def tensions(self) -> Array:
        return np.array(list(self.columns.values())).reshape(-1, self._rows).T


def _ratios(loads: Array, normal: Vec) -> Array:
    """Return the ratio of each load's sideways part to its normal one. It is infinite if that one pulls."""
    pressing, sideways = loads @ normal, along(loads, normal)
    unborne = np.where((sideways != 0.0) | (pressing != 0.0), np.inf, 0.0)
    return np.asarray(np.divide(sideways, pressing, out=unborne, where=pressing > 0.0))


def _sure_load(times: Array, loads: Array, normal: Vec, noise: Noise) -> float:
    """Return the ratio of sideways to normal load that a ride reached, whatever its noise added."""
    sure = 0.0
    for width in (2 * JOLT, 8 * JOLT):
        means, error = _smoothed(times, loads, width), 2 * noise.speed / width
        sideways = along(means, normal) - error
        sure = max(sure, float((sideways.clip(0.0) / (means @ normal + error).clip(_WEIGHTLESS)).max()))
    return sure


def _smoothed(times: Array, values: Array, seconds: float = JOLT) -> Array:
    """Return the mean of each row's values over so many seconds round its tick. Row 0 stays as it is."""
    spans, width = np.diff(times), min(seconds, times[-1])
    sums = np.vstack([np.zeros(3), np.cumsum(values[1:] * spans[:, None], axis=0)])
    starts = np.clip(times[1:] - 0.5 * (spans + width), 0.0, times[-1] - width)
    means = [np.interp(starts + width, times, each) - np.interp(starts, times, each) for each in sums.T]
    return np.vstack([values[:1], np.transpose(means) / (width or 1.0)])
