"""Rigging: a world's ropes, the bodies that they move, and how stiff they are by default."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from bulletmovers.bullet import bodies, contacts, joints
from bulletmovers.bullet.bodies import BASE, Mass, Token
from bulletmovers.bullet.client import Settings
from bulletmovers.bullet.contacts import FORCE, B
from bulletmovers.core import pose as pm
from bulletmovers.core.cframe import from_pose
from bulletmovers.core.checks import Array
from bulletmovers.core.errors import BulletMoversError
from bulletmovers.core.pose import Vec
from bulletmovers.core.signal import FirstError
from bulletmovers.core.state import Stateful
from bulletmovers.core.stored import Number, Positive, Size, stored
from bulletmovers.kinematics import tensions
from bulletmovers.kinematics.clock import Clock
from bulletmovers.kinematics.pose_table import PoseTable
from bulletmovers.kinematics.support import reachable
from bulletmovers.kinematics.twists import RigidMotion, substep_lag

_SLACK_RATE = 20.0  # m/s²; times the tick, how far a rope's mean rate can be from its rate at the end
_SHORTEST = 1e-9  # m between a rope's ends, by which it is safe to divide
_STILL = 0.001  # m/s of stretch, below which the ends of a rope are at rest
_RESTING_SWING = 0.25 * tensions.MOST_SWING  # which leaves room for a snatch
_HOOK_TICK = 1 / 240  # s; a longer tick does not make the ropes of a hook softer


class End(NamedTuple):
    """Where a rope is tied."""

    token: Token
    link: int
    point: Vec
    """In the axes of the link's centre of mass."""

    def place(self, client: int) -> Vec:
        """Return where the engine has it now."""
        return pm.apply(bodies.centre(client, self.token.body_id, self.link), self.point)


class Weight(NamedTuple):
    """The links that are fixed to a rope's end, as one free body. Joints and motors can only add to that."""

    link: int
    """One of those links, in whose centre-of-mass axes the rest is given."""
    kg: float
    centre: Vec
    axes: Array
    """Its principal axes, as rows."""
    inverse_inertia: Array

    def least_mass(self, client: int, end: End) -> float:
        """Return the least mass that a pull on that end can feel, from any direction."""
        point = pm.unapply(bodies.centre(client, end.token.body_id, self.link), end.place(client))
        arm = np.cross(np.eye(3), self.axes @ pm.sub(point, self.centre))
        return 1.0 / (1.0 / self.kg + float(np.linalg.eigvalsh(arm * self.inverse_inertia @ arm.T)[-1]))


class Line(Stateful):
    """The state of one rope."""

    length: Positive = stored(1.0)
    strength: Positive | None = stored(None)
    stiffness: Positive | None = stored(None)
    """As it was given (N/m), or None for the default."""
    tension: Size = stored(0.0)
    """In the last tick (N)."""
    snapped: bool = stored(False)
    borne: Number = stored(0.0)
    """How fast a floor would part its ends, as that was found when they last stood on one (m/s²)."""

    def __init__(self, ends: tuple[End, End], on_snap: Callable[[], None]) -> None:
        self.ends, self.on_snap = ends, on_snap
        self.distance, self.tick = 0.0, -2
        """The distance between its ends at the start of the last tick in which it acted, and that tick."""
        self.weights: dict[End, Weight] = {}
        """Those of the ends that can move."""
        self.least_masses: dict[Token, float] = {}
        """The least mass that it can feel on each body that it moves."""
        self.masses: tuple[Mass, ...] = ()
        """The masses of both bodies' links, from which those were worked out."""


class _Group:
    """Ropes that move the same bodies, or are joined by other ropes that do."""

    def __init__(self, lines: Sequence[Line]) -> None:
        self.lines = lines
        self._on_body = _by_body(lines)
        kgs = {end.token: weight.kg for line in lines for end, weight in line.weights.items()}
        fixed = [math.inf] * any(len(line.weights) < 2 for line in lines)
        *_, self._load, _ = 0.0, 0.0, *sorted(kgs.values()), *fixed  # the heaviest end is what it hangs from
        self._hooks = {body: kg for body, kg in kgs.items() if kg < self._load and len(self._spans(body)) > 1}

    def stiffness(self, line: Line, dt: float) -> float:
        """Return the stiffness that a rope was given, or else the default for a tick of `dt` seconds.

        That is the same for all the ropes of a body, and stiff enough to stop it in about a tick. But where a
        load hangs from a lighter hook, it is the load that counts.
        """
        if line.stiffness is not None:
            return line.stiffness
        if self._hooks:
            return self._load / min(dt, _HOOK_TICK) ** 2
        shares = [
            [other.least_masses[body] for other in self._on_body[body] if other.stiffness is None]
            for body in line.least_masses
        ]
        return min((max(masses) / len(masses) for masses in shares), default=math.inf) / dt**2

    def why_unstable(self, gravity: Vec, dt: float) -> str | None:
        """Return why a hook would swing on its ropes faster than a tick can follow, if one would."""
        for body, kg in self._hooks.items():
            stiffness = self._load * math.hypot(*gravity) * sum(1.0 / span for span in self._spans(body))
            least = stiffness * dt**2 / _RESTING_SWING
            if kg < least:
                return (
                    f"body {body.body_id}, of {kg:.3g} kg, is too light to be stable between its ropes under "
                    f"{self._load:.6g} kg; give it at least {1.01 * least:.3g} kg, or use longer ropes, or a "
                    f"time step of at most {0.99 * dt * math.sqrt(kg / least):.3g} s"
                )
        return None

    def _spans(self, body: Token) -> list[float]:
        """Return the length of a body's shortest rope to each other body."""
        lines = sorted(self._on_body[body], key=lambda line: -line.length)
        spans = {end.token: line.length for line in lines for end in line.ends if end.token != body}
        return list(spans.values())


class Rigging(Stateful):
    """Knows which ropes are tied to which bodies, and applies their forces."""

    def __init__(self, client: int, clock: Clock, poses: PoseTable) -> None:
        self._client, self._clock, self._poses = client, clock, poses
        self._lines: dict[Line, None] = {}
        self._on_body: dict[Token, tuple[Line, ...]] = {}
        self.pulling: dict[Line, None] = {}  # in the present tick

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
            line.masses = masses
            line.weights = {end: weight for end in line.ends if (weight := _weight(client, end))}
            least = [(weight.least_mass(client, end), end.token) for end, weight in line.weights.items()]
            line.least_masses = {token: kg for kg, token in sorted(least, reverse=True)}

    def stiffness(self, line: Line, dt: float) -> float:
        """Return the stiffness that a rope has in a tick of `dt` seconds (N/m)."""
        return self._group_of(line).stiffness(line, dt)

    def why_unstable(self, line: Line, settings: Settings) -> str | None:
        """Return why the masses cannot be stable with this rope, and what would work. Or else None."""
        return self._group_of(line).why_unstable(settings.gravity, settings.time_step)

    def enlist(self, line: Line) -> None:
        """Have a rope pull in the present tick."""
        self.weigh(line)
        self.pulling[line] = None

    def pull(self, errors: FirstError) -> None:
        """Find the enlisted ropes' tensions, and apply them. Call it after the decks' writes."""
        lines, self.pulling = list(filter(self.stands, self.pulling)), {}
        for group in _groups(lines):
            self._pull(group)
            if problem := group.why_unstable(self._clock.gravity, self._clock.dt):
                errors.keep(BulletMoversError(problem))
        for line in lines:
            if line.snapped:
                errors.call(line.on_snap)

    def _group_of(self, line: Line) -> _Group:
        """Return a rope's group, with that rope in it even if it is not added yet."""

        def sharing(one: Line) -> Iterable[Line]:
            return filter(self.stands, (other for body in one.least_masses for other in self.lines_on(body)))

        return _Group(list(reachable([line], sharing)))

    def _pull(self, group: _Group) -> None:
        client, clock, lines = self._client, self._clock, group.lines
        # A force lasts through all substeps. Found for the tick's start, it would lag, and pump up any swing.
        lead = substep_lag(clock.substeps) * clock.dt
        places = [(self._place(line.ends[0], lead), self._place(line.ends[1], lead)) for line in lines]
        distances = np.array([max(math.dist(*ends), _SHORTEST) for ends in places])
        rates = np.array([self._rate(line, *ends) for line, ends in zip(lines, places, strict=True)])
        blocks = _Blocks(client, lines, places, lead)
        falling = blocks.jacobian[:, :, :3].sum(axis=1) @ clock.gravity
        # What a floor bears cannot be foreseen. If nothing moved, it bore all that ropes and gravity left.
        if np.abs(rates).max() < _STILL and self._is_borne(lines):
            for line, borne in zip(
                lines, blocks.closings([line.tension for line in lines]) - falling, strict=True
            ):
                line.borne = float(borne)
        for line, distance in zip(lines, distances.tolist(), strict=True):
            line.tension, line.distance, line.tick = 0.0, distance, clock.ticks
        if not blocks.frames:
            return
        rig = tensions.Rig(
            np.array([group.stiffness(line, clock.dt) for line in lines]),
            np.array([line.strength or math.inf for line in lines]),
            distances,
            distances - [line.length for line in lines],
            rates,
            falling + [line.borne for line in lines],
            blocks.jacobian,
            blocks.arms,
            blocks.inverse_masses,
        )
        pull = tensions.solve(rig, clock.dt)
        blocks.push(pull.wrenches)
        for line, tension, snapped in zip(lines, pull.tensions.tolist(), pull.snapped.tolist(), strict=True):
            line.tension, line.snapped = tension, snapped

    def _is_borne(self, lines: Sequence[Line]) -> bool:
        """Return whether a body that the ropes move presses on a fixed one, or on one of theirs."""
        client, tied = self._client, {end.token.body_id for line in lines for end in line.ends}
        return any(
            contact[FORCE] > 0.0 and (contact[B] in tied or not bodies.mass(client, contact[B]).kg)
            for body in _by_body(lines)
            for contact in contacts.of_last_step(client, body.body_id)
            if contact[B] != body.body_id
        )

    def _rate(self, line: Line, start: Vec, end: Vec) -> float:
        """Return how fast a rope's ends are parting (m/s).

        The mean over the last tick is best: it is 0 for a load that rides or hangs, also on a turn. But it is
        wrong after a reset.
        """
        clock, way = self._clock, pm.unit(pm.sub(end, start))
        now = pm.dot(way, pm.sub(self._velocity(line.ends[1], end), self._velocity(line.ends[0], start)))
        if line.tick != clock.ticks - 1:
            return now
        mean, most = (math.dist(start, end) - line.distance) / clock.dt, _SLACK_RATE * clock.dt
        return min(max(mean, now - most), now + most)

    def _place(self, end: End, lead: float) -> Vec:
        """Return where an end will be in `lead` seconds."""
        place = end.place(self._client)
        return pm.add_scaled(place, self._velocity(end, place), lead) if lead else place

    def _velocity(self, end: End, place: Vec) -> Vec:
        deck = self._poses.of(end.token)
        if deck is not None and not self._poses.free_links.has(deck, end.link):
            return deck.motion(end.link).velocity_at(place)  # the engine's includes a belt's surface
        centre, linear, angular = bodies.motion(self._client, end.token.body_id, end.link)
        return RigidMotion(centre[0], linear, angular).velocity_at(place)


class _Blocks:
    """The rigid bodies that some ropes move, and how each rope acts on each.

    The ends' `places` are those of `lead` seconds from now.
    """

    def __init__(
        self, client: int, lines: Sequence[Line], places: Sequence[tuple[Vec, Vec]], lead: float
    ) -> None:
        self._client, ahead = client, {}
        weights = {
            (end.token.body_id, each.link): each for line in lines for end, each in line.weights.items()
        }
        self.frames: dict[tuple[int, int], tuple[Vec, Array]] = {}
        """The centre of mass and the principal axes of each, by a body and a link."""
        for key, weight in weights.items():
            frame, *twist = bodies.rigid_motion(client, *key)
            centre, turn = pm.apply(frame, weight.centre), from_pose(frame).to_matrix()[:3, :3]
            self.frames[key] = centre, weight.axes @ turn.T
            ahead[key] = pm.add_scaled(centre, RigidMotion(frame[0], *twist).velocity_at(centre), lead)
        self.inverse_masses = np.array(
            [[*[1.0 / each.kg] * 3, *each.inverse_inertia] for each in weights.values()]
        )
        self.jacobian = np.zeros((len(lines), len(weights), 6))
        self.arms = np.full((len(lines), len(weights)), np.nan)
        columns = {key: number for number, key in enumerate(weights)}
        for row, (line, ends) in enumerate(zip(lines, places, strict=True)):
            way = pm.unit(pm.sub(ends[1], ends[0]))
            for end, place, side in zip(line.ends, ends, (-1.0, 1.0), strict=True):
                if end in line.weights:
                    key = end.token.body_id, line.weights[end].link
                    arm, outward, axes = pm.sub(place, ahead[key]), pm.scale(way, side), self.frames[key][1]
                    self.jacobian[row, columns[key]] += *outward, *axes @ pm.cross(arm, outward)
                    self.arms[row, columns[key]] = math.hypot(*arm)

    def closings(self, pulls: Sequence[float]) -> Array:
        """Return how fast these tensions alone would bring each rope's ends together (m/s²)."""
        accelerations = np.tensordot(pulls, self.jacobian, 1) * self.inverse_masses
        return np.tensordot(self.jacobian, accelerations, 2)

    def push(self, wrenches: Array) -> None:
        for ((body_id, link), (centre, axes)), wrench in zip(self.frames.items(), wrenches, strict=True):
            if wrench.any():
                bodies.wake(self._client, body_id)
                force, torque = tuple(wrench[:3].tolist()), tuple((wrench[3:] @ axes).tolist())
                bodies.push(self._client, body_id, link, force, centre, torque)


def _by_body(lines: Iterable[Line]) -> dict[Token, list[Line]]:
    """Return the ropes that can move each body."""
    found: dict[Token, list[Line]] = {}
    for line in lines:
        for body in line.least_masses:
            found.setdefault(body, []).append(line)
    return found


def _groups(lines: Sequence[Line]) -> Iterable[_Group]:
    on_body, done = _by_body(lines), set[Line]()
    for first in lines:
        if first not in done:
            group = reachable([first], lambda line: (i for body in line.least_masses for i in on_body[body]))
            done.update(group)
            yield _Group(list(group))


def _weight(client: int, end: End) -> Weight | None:
    """Return what a pull on a rope's end moves, or None if that is nothing."""
    body_id = end.token.body_id
    groups = joints.rigid_groups(client, body_id)
    own = next(group for group in groups if end.link in group)
    if BASE in own and not bodies.mass(client, body_id).kg:
        return None
    # A link with no mass moves some other link that has one, so suppose that it is the lightest.
    others = filter(None, (_weight_of(client, body_id, group, own[0]) for group in groups))
    return _weight_of(client, body_id, own, own[0]) or min(
        others, key=lambda weight: weight.least_mass(client, end), default=None
    )


def _weight_of(client: int, body_id: int, links: list[int], frame_link: int) -> Weight | None:
    masses = [bodies.mass(client, body_id, link) for link in links]
    if not (total := sum(mass.kg for mass in masses)):
        return None
    inward = pm.invert(bodies.centre(client, body_id, frame_link))
    frames = [from_pose(pm.compose(inward, bodies.centre(client, body_id, i))).to_matrix() for i in links]
    centre = np.average([frame[:3, 3] for frame in frames], axis=0, weights=[mass.kg for mass in masses])
    inertia = np.zeros((3, 3))
    for mass, frame in zip(masses, frames, strict=True):
        axes, offset = frame[:3, :3], np.cross(np.eye(3), frame[:3, 3] - centre)
        inertia += axes @ np.diag(mass.inertia) @ axes.T + mass.kg * offset.T @ offset
    moments, axes = np.linalg.eigh(inertia)
    return Weight(
        frame_link, total, tuple(centre.tolist()), axes.T, np.linalg.pinv(np.diag(moments)).diagonal()
    )
