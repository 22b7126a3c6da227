"""Conveyor: a belt with bends and slopes, made of kinematic bodies whose surfaces run."""

from __future__ import annotations

import bisect
import itertools
import math
from collections.abc import Iterable, Sequence
from dataclasses import KW_ONLY
from functools import partial
from typing import NamedTuple

import numpy as np

from bulletmovers.bullet import bodies, loading, view
from bulletmovers.bullet.bodies import StoredBody, Token
from bulletmovers.core import checks
from bulletmovers.core import pose as pm
from bulletmovers.core.cframe import CFrame, from_pose
from bulletmovers.core.checks import Array, VectorLike
from bulletmovers.core.paths import Sketch
from bulletmovers.core.pose import Pose, Twist, Vec
from bulletmovers.core.signal import FirstError, Signal
from bulletmovers.core.stored import Number, stored
from bulletmovers.kinematics.deck import MAX_BELT_SPEED, Frame, Mount
from bulletmovers.world.controller import BuiltIn
from bulletmovers.world.kinematic_body import KinematicBody, deck_among
from bulletmovers.world.options import Option, declared, fixed, kept, option, signal
from bulletmovers.world.world import World, subsystems_of

_MOST_POINTS = 500
_SHORTEST = 0.001  # m, of a leg or a piece
_STRAIGHT = 0.001  # rad, below which there is no bend and no slope
_FACET, _MOST_FACETS = math.radians(12), 15  # of the boxes that make up a bend
_PROUD = 3e-6
"""How far a bend stands above its straights (m), which is less than a part sinks in.

Flush, the engine gives a straight too much of a part that spans the seam, which turns up to 9° too little.
"""
_THICKEST = 0.1  # m
_RUBBER = 0.25, 0.27, 0.3
_LIFT = 0.002  # m by which the arrows clear the belt


class Piece(NamedTuple):
    """A straight or a bend. Its own frame is that of its body."""

    frame: Pose
    length: float
    """That of its middle line."""
    entry: Pose
    """The start of that line, in its own frame."""
    curvature: float = 0.0
    """Positive to the left. A bend's frame is at its centre."""

    def run(self, distance: float) -> Pose:
        """Return how its surface moves while the middle line runs so far, in its own frame."""
        return (
            (pm.ZERO, pm.from_yaw(distance * self.curvature))
            if self.curvature
            else ((distance, 0.0, 0.0), pm.NO_TURN)
        )

    def pose_at(self, distance: float) -> Pose:
        return pm.compose(self.run(distance), self.entry)

    def surface_twist(self, speed: float) -> Twist:
        return (
            (pm.ZERO, (0.0, 0.0, speed * self.curvature)) if self.curvature else ((speed, 0.0, 0.0), pm.ZERO)
        )


@declared
class Conveyor(BuiltIn):
    """Builds and runs a belt with level bends and straight slopes. It starts from rest.

    Args:
        world: its world.
        points: those through which the middle line of its top goes (m). A bend cuts each corner.
        width: that of the belt (m).
        speed: that of its middle line (m/s). A negative one runs it backward.
        radius: that of the middle line in a bend (m), which must be at least half the width. None is the
            width.
        friction: that of its surface. A contact has the product of its two bodies' values.
        max_acceleration: how fast its speed changes (m/s²). With None it changes at once.
        relative_to: a KinematicBody. The points are as the world is now, and move with it from then on.

    Raises:
        ValueError: a point leaves no room for its bend, has a bend on a slope, or is straight above the last.
            The message gives its index.
    """

    world: World = fixed()
    points: Option[Sequence[VectorLike] | Array, Array] = fixed(show=np.array)
    _: KW_ONLY
    width: float = fixed(checks.positive)
    speed: float = option(checks.number)
    radius: Option[float | None, float] = fixed(checks.optional(checks.positive), default=None)
    friction: float = fixed(checks.non_negative, default=1.0)
    max_acceleration: float | None = option(checks.optional(checks.positive), default=1.0)
    relative_to: KinematicBody | None = fixed(default=None)

    _pace: Number = stored(0.0)  # its present speed
    _travel: Number = stored(0.0)  # how far it has run

    boarded: Signal = signal()
    """`(body_id)`: a body has come to rest on the belt. It fires once for all its bodies."""
    left: Signal = signal()
    """`(body_id)`: a rider has gone."""

    def _build(self) -> None:
        subsystems = subsystems_of(self.world)
        subsystems.client.check_open()
        given = checks.items("points", kept(self, "points"), most=_MOST_POINTS)
        self.points = points = tuple(checks.vector(f"points[{i}]", each) for i, each in enumerate(given))
        self.radius = self.radius or self.width
        if self.radius < self.width / 2:
            raise ValueError(
                f"radius is {self.radius:g}, which is less than half of the width, {self.width:g}"
            )
        self._thickness = min(_THICKEST, self.width / 5)
        self._pieces = tuple(_lay_out(points, self.radius, self._thickness))
        self._starts = (0.0, *itertools.accumulate(piece.length for piece in self._pieces))
        self._loaded()
        parent = (
            None
            if self.relative_to is None
            else deck_among(subsystems.decks, "relative_to", self.relative_to)
        )
        self._bodies = tuple(map(self._add_body, self._pieces))
        for body in self._bodies if parent else ():
            assert parent is not None
            subsystems.decks.set_mount(
                body._deck, Mount(parent, Frame.on(parent).origin, body._deck.pivots.target)
            )
        self._aboard: frozenset[Token] = frozenset()
        self._arrows = tuple(
            Sketch("belt", partial(self._arrows_on, piece), partial(self._arrows_frame, piece, body))
            for piece, body in zip(self._pieces, self._bodies, strict=True)
        )
        self._join(self.world)
        self._task.bodies = tuple(body._deck.token for body in self._bodies)

    def _add_body(self, piece: Piece) -> KinematicBody:
        world, size = self.world, (piece.length, self.width, self._thickness)
        if piece.curvature:
            body_id = loading.add_boxes(world.client, _facets(piece, size), piece.frame, self.friction)
        else:
            body_id = world.add_box(size, from_pose(piece.frame), mass=0, friction=self.friction)
        view.paint(world.client, body_id, _RUBBER)
        return world.kinematic(body_id)

    @property
    def bodies(self) -> list[KinematicBody]:
        """Its straights and bends, in order. Each has its pivot at its middle, or a bend's centre."""
        return list(self._bodies)

    @property
    def length(self) -> float:
        """That of its middle line (m)."""
        return self._starts[-1]

    def pose_at(self, s: float) -> CFrame:
        """Return the pose of its middle line `s` metres from the start, as it is now. X is along the belt."""
        s = checks.non_negative("s", s, at_most=self.length)
        i = min(bisect.bisect(self._starts, s), len(self._pieces)) - 1
        return self._bodies[i].get_pivot() * from_pose(self._pieces[i].pose_at(s - self._starts[i]))

    def riders(self) -> list[int]:
        """Return the ids of the bodies that rest on it now, stacks included, in ascending order."""
        return sorted({rider for body in self._bodies for rider in body.riders()})

    def tick(self, dt: float) -> None:
        subsystems = subsystems_of(self.world)
        if self._pace != self.speed:
            most = math.inf if self.max_acceleration is None else self.max_acceleration * dt
            self._run_at(min(max(self.speed, self._pace - most), self._pace + most))
        self._travel += self._pace * dt
        if subsystems.riders.has_just_scanned:
            for token in self._task.bodies:
                self._task.check_body(self.world.client, token)
            self._count_riders()

    def _run_at(self, pace: float) -> None:
        self._pace = pace
        for piece, body in zip(self._pieces, self._bodies, strict=True):
            if subsystems_of(self.world).decks.stands(body._deck):
                body._run_surface(*piece.surface_twist(pace))

    def _count_riders(self) -> None:
        """Fire for those who have boarded its first piece, and for those who are seen on none any more."""
        client, tracker = self.world.client, subsystems_of(self.world).riders
        seen, aboard = (
            {bodies.token(client, rider) for riders in each for rider in riders}
            for each in zip(*(tracker.known_riders(body._deck) for body in self._bodies), strict=True)
        )
        before, self._aboard = self._aboard, frozenset(aboard | (self._aboard & seen))
        with FirstError() as errors:
            for event, tokens in ((self.left, before - self._aboard), (self.boarded, self._aboard - before)):
                for token in sorted(tokens):
                    errors.call(event.fire, token.body_id)

    @property
    def _stored_aboard(self) -> tuple[StoredBody, ...]:
        return tuple(map(StoredBody, sorted(self._aboard)))

    @_stored_aboard.setter
    def _stored_aboard(self, riders: Iterable[StoredBody]) -> None:
        self._aboard = frozenset(body.token for body in riders)

    def _loaded(self) -> None:
        most = MAX_BELT_SPEED / max(1.0, *(abs(piece.curvature) for piece in self._pieces))
        if max(abs(self.speed), abs(self._pace)) > most:
            raise ValueError(
                f"speed must be between {-most:g} and {most:g} for this belt, got {self.speed:g}"
            )

    def _option_changed(self, name: str) -> None:
        self._loaded()

    def _finish(self) -> None:
        if not subsystems_of(self.world).client.closed:
            self._run_at(0.0)

    def _sketches(self) -> Sequence[Sketch]:
        return self._arrows

    def _pitch(self, piece: Piece) -> float:
        """Return the distance between two of the arrows that show a piece running."""
        return piece.length / math.ceil(piece.length / max(self.width, 0.3))

    def _arrows_on(self, piece: Piece) -> list[list[Vec]]:
        side, pitch = 0.35 * self.width, self._pitch(piece)
        arrow = [(-0.3 * side, side, _LIFT), (0.0, 0.0, _LIFT), (-0.3 * side, -side, _LIFT)]
        return [
            [pm.apply(piece.pose_at(k * pitch), point) for point in arrow]
            for k in range(round(piece.length / pitch))
        ]

    def _arrows_frame(self, piece: Piece, body: KinematicBody) -> Pose:
        return pm.compose(body._deck.pivots.current, piece.run(self._travel % self._pitch(piece)))


def _lay_out(points: Sequence[Vec], radius: float, thickness: float) -> Iterable[Piece]:
    """Yield the pieces of a belt through some points."""
    if len(points) < 2:
        raise ValueError(f"points must have at least two, got {len(points)}")
    legs = [pm.sub(end, start) for start, end in itertools.pairwise(points)]
    for i, (x, y, _) in enumerate(legs, 1):
        if math.hypot(x, y) < _SHORTEST:
            raise ValueError(f"points[{i}] is at the one before it, or straight above or below")
    yaws, slopes = (
        [math.atan2(y, x) for x, y, _ in legs],
        [math.atan2(z, math.hypot(x, y)) for x, y, z in legs],
    )
    turns = [0.0, *(pm.wrap(after - before) for before, after in itertools.pairwise(yaws)), 0.0]
    for i, turn in enumerate(turns):
        if abs(turn) < _STRAIGHT:
            turns[i] = 0.0
        elif max(abs(slopes[i - 1]), abs(slopes[i])) > _STRAIGHT:
            raise ValueError(f"points[{i}] is a bend on a slope; make the belt level on both sides of it")
    cuts = [radius * math.tan(abs(turn) / 2) for turn in turns]
    for i, leg in enumerate(legs):
        if (length := math.hypot(*leg) - cuts[i] - cuts[i + 1]) < -_SHORTEST:
            raise ValueError(
                f"points[{i + (cuts[i + 1] >= cuts[i])}] leaves no room for a bend of radius {radius:g} m; "
                f"the leg from points[{i}] is {-length:.3g} m too short"
            )
        attitude = pm.multiply(pm.from_yaw(yaws[i]), pm.from_rotation_vector((0.0, -slopes[i], 0.0)))
        start = pm.add_scaled(points[i], pm.unit(leg), cuts[i]), attitude
        if length >= _SHORTEST / 2:
            entry = (-length / 2, 0.0, thickness / 2), pm.NO_TURN
            yield Piece(pm.compose(start, pm.invert(entry)), length, entry)
        if turn := turns[i + 1]:
            entry = (0.0, -math.copysign(radius, turn), thickness / 2), pm.NO_TURN
            end = pm.apply(start, (length, 0.0, 0.0)), pm.from_yaw(yaws[i])
            yield Piece(
                pm.compose(end, pm.invert(entry)), radius * abs(turn), entry, math.copysign(1 / radius, turn)
            )


def _facets(bend: Piece, size: Vec) -> list[tuple[Vec, Pose]]:
    """Return overlapping boxes that cover a bend. The first and last are halves, for flush ends."""
    (_, width, thickness), angle = size, bend.length * abs(bend.curvature)
    count = min(_MOST_FACETS, math.ceil(angle / _FACET))
    half = (1 / abs(bend.curvature) + width / 2) * math.tan(angle / count / 2)
    spans = [(0.0, half), *[(-half, half)] * (count - 1), (-half, 0.0)]
    return [
        (
            (ahead - behind, width, thickness),
            pm.compose(
                bend.pose_at(bend.length * k / count),
                (((ahead + behind) / 2, 0.0, _PROUD - thickness / 2), pm.NO_TURN),
            ),
        )
        for k, (behind, ahead) in enumerate(spans)
    ]
