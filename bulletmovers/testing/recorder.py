"""Watching a rider on a deck."""

from __future__ import annotations

import math
from array import array
from collections.abc import Sequence

import numpy as np

from bulletmovers.bullet import bodies, contacts
from bulletmovers.bullet.contacts import GAP, LINK_B, NORMAL, POINT, B
from bulletmovers.core import checks
from bulletmovers.core import pose as pm
from bulletmovers.core.pose import Pose, Vec
from bulletmovers.kinematics.deck import Deck
from bulletmovers.motion.trajectory import doubt_about
from bulletmovers.movers.playback import Playback
from bulletmovers.riding import support
from bulletmovers.sim.kinematic_body import KinematicBody, deck_of
from bulletmovers.sim.parts import BodyLike, id_of
from bulletmovers.sim.subsystems import Subsystems
from bulletmovers.sim.world import subsystems_of
from bulletmovers.testing.report import RideReport

MAX_TICKS = 20_000_000
"""The longest ride: 23 hours at 240 Hz, and 1.5 GB of time series."""
_DROP = 2.0  # m from which a rider may be let fall on its deck


def run_recorders(recorders: Sequence[Recorder], seconds: float) -> list[RideReport]:
    """Step the recorders' one world for `seconds`, and return their reports."""
    world = recorders[0].world
    if checks.positive("seconds", seconds) / world.time_step * len(recorders) > MAX_TICKS:
        raise ValueError(
            f"seconds is {seconds:g}, which is more than the limit of {MAX_TICKS // len(recorders):,} ticks"
        )
    connections = [world.stepped.connect(recorder.sample) for recorder in recorders]
    try:
        world.run(seconds)
    finally:
        for connection in connections:
            connection.disconnect()
    return [recorder.report() for recorder in recorders]


class Recorder:
    """Samples one rider on every tick, in the axes of the deck or of the scripted link that bears it."""

    def __init__(self, deck: KinematicBody, rider: BodyLike, *, under_way: bool = False) -> None:
        """Start to watch. With `under_way`, the deck's first velocity counts as one that it had already."""
        self._deck = deck_of("deck", deck)
        self.world, self._client = deck.world, deck.world.client
        subsystems = subsystems_of(deck.world)
        subsystems.decks.check(self._deck)
        self._clock = subsystems.clock
        self.rider = id_of(subsystems, "rider", rider)
        if not bodies.mass(self._client, self.rider).kg:
            raise ValueError(f"rider, body {self.rider}, has a fixed base (mass 0), so it cannot ride")
        self._token = bodies.token(self._client, self.rider)
        self._floating = subsystems.riders.find_floating(self.rider)
        self._family = subsystems.assemblies.hanging_from(deck.id)
        self._link = _link_for(subsystems, self._deck, self.rider)

        centre = bodies.centre_of_mass(self._client, self.rider)
        if self._floating is not None:  # it stays upright on a deck that tilts, so go by its feet
            centre = self._floating.feet()
        self._on_rider = pm.unapply(bodies.centre(self._client, self.rider), centre)
        self._start, self._stood = pm.unapply(self._frames()[1], centre), self._rider_pose()
        # Until a contact shows them: the deck's normal, and how far the centre is above the deck.
        self._normal = pm.rotate(pm.conjugate(self._frames()[1][1]), pm.UP)
        self._height = centre[2] - bodies.bounds(self._client, self.rider)[0][2]
        if self._floating is not None:
            self._height = 0.0
        self._friction: float | None = None
        self._velocity = None if under_way else self._deck_velocity()
        self._began, self._airborne = self.world.time, 0.0
        self._fell_at: float | None = None
        self._last = (0.0, 0.0, 0.0, *self._start)  # slip, slide, tilt and place
        self._rows = array("d", (0.0, 0.0, 0.0, self._deck_tilt(), *self._last))
        self._is_round = bodies.is_round(self._client, self.rider)
        task = subsystems.schedule.owner(self._deck)
        played = task.controller.motion if task and isinstance(task.controller, Playback) else None
        self._doubt = doubt_about(played)

    def report(self) -> RideReport:
        rows = np.frombuffer(self._rows).reshape(-1, 10)
        times, accelerations, needed, deck_tilts, slips, slides, tilts = rows.T[:7]
        return RideReport(
            times, slips, slides, tilts, rows[:, 7:], accelerations, needed,
            self._airborne, self._fell_at, self._friction, self._is_round, deck_tilts, self._doubt,
        )  # fmt: skip

    def _frames(self) -> tuple[Pose, Pose]:
        return self._deck.span(self._link)

    def _rider_pose(self) -> Pose:
        return pm.compose(pm.invert(self._frames()[1]), bodies.centre(self._client, self.rider))

    def _deck_velocity(self) -> Vec:
        return self._deck.carry_at(pm.apply(self._frames()[0], self._start), self._link)

    def sample(self, dt: float) -> None:
        now = self.world.time - self._began
        if self._fell_at is None:
            if not bodies.alive(self._client, self._token):
                raise bodies.stale(self.rider)
            self._follow_rider(now, dt)
        before, self._velocity = self._velocity, self._deck_velocity()
        acceleration = pm.scale(pm.sub(self._velocity, before or self._velocity), 1.0 / dt)
        # What the deck must exert on each kilogram, split along its normal.
        load = pm.rotate(pm.conjugate(self._frames()[0][1]), pm.sub(acceleration, self._clock.gravity))
        normal, sideways = pm.dot(load, self._normal), self._along_deck(load)
        needed = sideways / normal if normal > 0.0 else math.inf if sideways or normal else 0.0
        self._rows.extend((now, math.hypot(*acceleration), needed, self._deck_tilt(), *self._last))

    def _deck_tilt(self) -> float:
        x, y, z = pm.rotate(self._frames()[1][1], self._normal)
        return math.atan2(math.hypot(x, y), z)

    def _along_deck(self, vector: Vec) -> float:
        return math.hypot(*pm.cross(vector, self._normal))

    def _follow_rider(self, now: float, dt: float) -> None:
        supports = self._supports()
        self._airborne += 0.0 if supports else dt
        pose = self._rider_pose()
        place = pm.apply(pose, self._on_rider)
        moved = pm.sub(place, self._start)
        up = pm.rotate(pm.multiply(pose[1], pm.conjugate(self._stood[1])), self._normal)
        tilt = 0.0 if self._floating else math.atan2(self._along_deck(up), pm.dot(up, self._normal))
        self._last = (
            self._along_deck(moved),
            self._along_deck(pm.add_scaled(moved, up, -self._height)),
            tilt,
            *place,
        )
        aground = supports and all(
            i not in self._family and not bodies.mass(self._client, i).kg for i in supports
        )
        sunk = pm.dot(moved, self._normal) < -self._height - support.TOUCH
        if aground or (sunk and not (self._floating and supports)):
            self._fell_at = now

    def _supports(self) -> set[int]:
        """Return the bodies that bear the rider. The first contact also gives the normal and the friction."""
        if self._floating is not None:
            return set() if self._floating.ground is None else {self._floating.ground}
        points = support.under(self._client, self.rider)
        if points and self._friction is None:
            # An anchored contact keeps the normal that it began with, so ask for the one that holds now.
            touch = (support.bearing(self._client, self.rider, points[0][B]) or points)[0]
            frame = self._frames()[1]
            self._normal = pm.rotate(pm.conjugate(frame[1]), touch[NORMAL])
            self._height = pm.dot(pm.sub(self._start, pm.unapply(frame, touch[POINT])), self._normal)
            self._friction = min(contacts.friction(self._client, point) for point in points)
        return {point[B] for point in points}


def _link_for(subsystems: Subsystems, deck: Deck, rider: int) -> int:
    """Return the link that bears a rider, or else the one that it is about to land on."""
    link = subsystems.riders.links_under(deck).get(rider)
    if link is not None:
        return link
    points = contacts.closest(subsystems.client.id, rider, deck.id, _DROP)
    below = [point for point in points if point[NORMAL][2] > support.SUPPORT]
    return int(min(below, key=lambda point: point[GAP])[LINK_B]) if below else bodies.BASE
