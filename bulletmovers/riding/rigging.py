"""Rigging: a world's ropes, their tensions, and how stiff each may be.

A rope is a spring and a damper that only pull, and their force is applied before each step. Such a spring
explodes if it is too stiff for the tick. So each rope has a *share*, which is k·h²/m for its stiffness k, a
tick of h seconds, and the least mass m that its ends can have for a pull from any direction. A body is stable
while the shares of its ropes add up to less than 4/3, however the ropes lie. They are allowed 1.
"""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from bulletmovers.bullet import bodies, joints
from bulletmovers.bullet.bodies import BASE, Mass, Token
from bulletmovers.core import checks
from bulletmovers.core import pose as pm
from bulletmovers.core.cframe import from_pose
from bulletmovers.core.pose import Vec
from bulletmovers.core.records import Accessor, Fields
from bulletmovers.core.state import Stateful
from bulletmovers.kinematics.clock import Clock
from bulletmovers.kinematics.pose_table import PoseTable

_DAMPING_RATIO = 0.3  # at least; a rope with less would bounce its load for a long time
_RESERVE = 0.05  # the share that is kept for those of a body's ropes that were given no stiffness
_SLACK_RATE = 20.0  # m/s²; times the tick, how far a rope's mean rate can be from its rate at the end
_ROUNDING = 1e-9


class End(NamedTuple):
    """Where a rope is tied."""

    token: Token
    link: int
    point: Vec
    """In the axes of the link's centre of mass."""

    def place(self, client: int) -> Vec:
        """Return where the engine has it now."""
        return pm.apply(bodies.centre(client, self.token.body_id, self.link), self.point)


class Line(Stateful):
    """The state of one rope."""

    __slots__ = (
        "distance", "ends", "inverse_masses", "length", "masses", "snapped", "stiffness", "strength",
        "tension", "tick",
    )  # fmt: skip

    def __init__(
        self, ends: tuple[End, End], length: float, stiffness: float | None, strength: float | None
    ) -> None:
        self.ends, self.length, self.strength = ends, length, strength
        self.stiffness = stiffness
        """As it was given (N/m). None takes what the body's other ropes leave."""
        self.tension = 0.0
        """In the last tick (N)."""
        self.snapped = False
        self.distance, self.tick = 0.0, -2
        """The distance between its ends at the start of the last tick in which it acted, and that tick."""
        self.inverse_masses = (0.0, 0.0)
        """The most that a pull of 1 N can accelerate each end (1/kg). It is 0 for one that cannot move."""
        self.masses: tuple[Mass, ...] = ()
        """The masses of both bodies' links, from which those were worked out."""

    def movable(self) -> list[Token]:
        """Return the bodies that it can move."""
        return [end.token for end, inverse in zip(self.ends, self.inverse_masses, strict=True) if inverse]

    def share(self, stiffness: float, dt: float) -> float:
        return stiffness * sum(self.inverse_masses) * dt * dt


class Rigging(Stateful):
    """Knows which ropes are tied to which bodies, shares out their stiffness, and applies their forces."""

    __slots__ = ("_client", "_clock", "_lines", "_on_body", "_poses")

    def __init__(self, client: int, clock: Clock, poses: PoseTable) -> None:
        self._client, self._clock, self._poses = client, clock, poses
        self._lines: dict[Line, None] = {}
        self._on_body: dict[Token, tuple[Line, ...]] = {}

    def add(self, line: Line) -> None:
        self._lines[line] = None
        for token in {end.token for end in line.ends}:
            self._on_body[token] = (*self.lines_on(token), line)

    def remove(self, line: Line) -> None:
        del self._lines[line]
        for token in {end.token for end in line.ends}:
            if others := tuple(other for other in self._on_body.pop(token) if other is not line):
                self._on_body[token] = others

    def has(self, line: Line) -> bool:
        return line in self._lines

    def fields(self, line: Line) -> Fields:
        """Return what a world state holds of a rope, besides its options."""

        def load_span(distance: float | None) -> None:
            line.distance, line.tick = (0.0, -2) if distance is None else (distance, self._clock.ticks)

        span = Accessor(lambda: line.distance if line.tick == self._clock.ticks else None, load_span)
        return {
            "stiffness": (line, "stiffness", checks.optional(checks.positive)),
            "tension": (line, "tension", checks.non_negative),
            "snapped": (line, "snapped", checks.flag),
            "last_span": span.field(checks.optional(checks.non_negative)),
        }

    def lines(self) -> list[Line]:
        """Return the ropes whose bodies are both still there."""
        return [line for line in self._lines if self.stands(line)]

    def lines_on(self, body: Token) -> tuple[Line, ...]:
        return self._on_body.get(body, ())

    def stands(self, line: Line) -> bool:
        """Return whether a rope is in use, and both its bodies are still there."""
        return line in self._lines and all(bodies.alive(self._client, end.token) for end in line.ends)

    def tied_to(self, body_id: int) -> dict[int, int]:
        """Return the bodies at the far ends of this one's ropes, and the link of this one that holds each."""
        lines = self.lines_on(bodies.token(self._client, body_id)) if self._lines else ()
        pairs = (pair for line in lines if self.stands(line) for pair in (line.ends, line.ends[::-1]))
        return {far.token.body_id: near.link for near, far in pairs if near.token.body_id == body_id}

    def weigh(self, line: Line) -> None:
        """Work out the masses at a rope's ends, if they are new or have changed."""
        client, ids = self._client, [end.token.body_id for end in line.ends]
        masses = tuple([bodies.mass(client, i, link) for i in ids for link in bodies.links(client, i)])
        if masses != line.masses:
            first, second = (_inverse_mass(client, end) for end in line.ends)
            line.masses, line.inverse_masses = masses, (first, second)

    def stiffness(self, line: Line, dt: float) -> float:
        """Return the stiffness that a rope has in a tick of `dt` seconds (N/m). It is never unstable."""
        most = math.inf if line.stiffness is None else line.stiffness
        for token in line.movable():
            given, sharing = self._shares(self._with(token, line), dt)
            allowed = 1.0 - _RESERVE * bool(sharing)
            if line.stiffness is None:
                most = min(most, (1.0 - min(given, allowed)) / sharing / line.share(1.0, dt))
            else:
                most = min(most, line.stiffness * allowed / given)
        return most

    def why_unstable(self, line: Line, dt: float) -> str | None:
        """Return why the stiffnesses that were given are too much with this rope, and what would work."""
        problems = []
        for token in line.movable():
            lines = self._with(token, line)
            given, sharing = self._shares(lines, dt)
            if (excess := given - (1.0 - _RESERVE * bool(sharing))) > _ROUNDING:
                left = line.share(line.stiffness or 0.0, dt) - excess
                problems.append((left, token.body_id, lines))
        if not problems:
            return None
        left, body_id, lines = min(problems)
        problem = f"on body {body_id} in a tick of {dt:.3g} s"
        if left > _RESERVE:
            most = _rounded_down(left / line.share(1.0, dt))
            return f"the rope would be unstable {problem}; the largest stiffness that works is {most} N/m"
        each = _rounded_down(1.0 / sum(other.share(1.0, dt) for other in lines))
        return (
            f"{len(lines)} ropes this stiff would be unstable {problem}; "
            f"the largest stiffness that works for each is {each} N/m"
        )

    def pull(self, line: Line) -> None:
        """Work out a rope's tension for the present tick, and apply it. Call it after the decks' writes."""
        client, clock = self._client, self._clock
        start, end = (each.place(client) for each in line.ends)
        way, distance = pm.unit(pm.sub(end, start)), math.dist(start, end)
        tension = self._tension(line, distance, self._rate(line, start, end, way))
        line.snapped = line.strength is not None and tension > line.strength
        line.tension = min(tension, line.strength or math.inf)
        line.distance, line.tick = distance, clock.ticks
        force = line.tension
        for (token, link, _), inverse, at, side in zip(
            line.ends, line.inverse_masses, (start, end), (1.0, -1.0), strict=True
        ):
            if inverse and force:
                bodies.wake(client, token.body_id)
                bodies.push(client, token.body_id, link, pm.scale(way, side * force), at)

    def _tension(self, line: Line, distance: float, rate: float) -> float:
        """Return the force of the spring and the damper.

        The spring goes by the stretch that the tick would end with. So it catches a load before that is past
        the rope's length, and never gives back more energy than it took.
        """
        dt = self._clock.dt
        stretch = distance + dt * rate - line.length
        if stretch <= 0.0 or (stiffness := self.stiffness(line, dt)) == math.inf:
            return 0.0
        # Looking ahead by a tick already damps as stiffness * dt does. A soft rope needs more.
        shares = (self._shares(self._with(token, line), dt) for token in line.movable())
        in_use = max((1.0 if sharing else given for given, sharing in shares), default=1.0)
        more = max(0.0, 2.0 * _DAMPING_RATIO / math.sqrt(in_use) - 1.0)
        return max(0.0, stiffness * (stretch + more * dt * rate))

    def _rate(self, line: Line, start: Vec, end: Vec, way: Vec) -> float:
        """Return how fast a rope's ends are parting (m/s).

        The mean over the last tick is best: it is 0 for a load that rides or hangs, also on a turn and in a
        tick of several steps. But it is wrong after a reset, and with substeps it lags enough to be unstable.
        """
        clock = self._clock
        now = pm.dot(way, pm.sub(self._velocity(line.ends[1], end), self._velocity(line.ends[0], start)))
        if clock.substeps > 1 or line.tick != clock.ticks - 1:
            return now
        mean, most = (math.dist(start, end) - line.distance) / clock.dt, _SLACK_RATE * clock.dt
        return min(max(mean, now - most), now + most)

    def _velocity(self, end: End, place: Vec) -> Vec:
        deck = self._poses.of(end.token)
        if deck is not None and not self._poses.free_links.has(deck, end.link):
            return deck.motion(end.link).velocity_at(place)  # the engine's includes a belt's surface
        centre, linear, angular = bodies.motion(self._client, end.token.body_id, end.link)
        return pm.add(linear, pm.cross(angular, pm.sub(place, centre[0])))

    def _with(self, body: Token, line: Line) -> list[Line]:
        """Return the ropes that can move a body, with this one among them even if it is not added yet."""
        return [each for each in dict.fromkeys((*self.lines_on(body), line)) if body in each.movable()]

    @staticmethod
    def _shares(lines: Iterable[Line], dt: float) -> tuple[float, int]:
        """Return the share that the ropes with a given stiffness take, and the number of the others."""
        given = [line.share(line.stiffness, dt) for line in lines if line.stiffness is not None]
        return sum(given), sum(line.stiffness is None for line in lines)


def _inverse_mass(client: int, end: End) -> float:
    """Return the most that a pull of 1 N can accelerate a rope's end (1/kg), in any direction and pose.

    The links that are fixed to the end's link count as one free body. Joints and motors can only add to that.
    """
    body_id, place = end.token.body_id, end.place(client)
    groups = joints.rigid_groups(client, body_id)
    own = next(group for group in groups if end.link in group)
    if BASE in own and not bodies.mass(client, body_id).kg:
        return 0.0
    # A link with no mass moves some other link that has one, so suppose that it is the lightest.
    return _inverse_mass_of(client, body_id, own, place) or max(
        _inverse_mass_of(client, body_id, group, place) for group in groups
    )


def _inverse_mass_of(client: int, body_id: int, links: list[int], place: Vec) -> float:
    """Return the largest of 1/m + (r x n)·I⁻¹(r x n) over all directions n. With no mass, it is 0."""
    masses = [bodies.mass(client, body_id, link) for link in links]
    if not (total := sum(mass.kg for mass in masses)):
        return 0.0
    frames = [from_pose(bodies.centre(client, body_id, link)).to_matrix() for link in links]
    centre = np.average([frame[:3, 3] for frame in frames], axis=0, weights=[mass.kg for mass in masses])
    inertia = np.zeros((3, 3))
    for mass, frame in zip(masses, frames, strict=True):
        axes, offset = frame[:3, :3], np.cross(np.eye(3), frame[:3, 3] - centre)
        inertia += axes @ np.diag(mass.inertia) @ axes.T + mass.kg * offset.T @ offset
    arm = np.cross(np.eye(3), np.subtract(place, centre))
    return 1.0 / total + float(np.linalg.eigvalsh(arm.T @ np.linalg.pinv(inertia) @ arm)[-1])


def _rounded_down(value: float) -> str:
    """Return a number to three digits, and never more than it is."""
    step = 10.0 ** (math.floor(math.log10(value)) - 2)
    return np.format_float_positional(math.floor(value / step) * step, 3, fractional=False, trim="-")
