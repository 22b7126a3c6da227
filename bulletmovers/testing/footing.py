"""Footing: how one body stands on what is under it, compared with how it stood at first."""

import math
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from bulletmovers.bullet import bodies, contacts
from bulletmovers.bullet.contacts import FORCE, GAP, NORMAL, POINT, POINT_ON_B, B, Contact
from bulletmovers.core import pose as pm
from bulletmovers.core import turns
from bulletmovers.core.cframe import CFrame
from bulletmovers.core.checks import Array
from bulletmovers.core.pose import Pose, Vec
from bulletmovers.kinematics import support
from bulletmovers.kinematics.tracker import FloatingRider
from bulletmovers.testing.log import TickLog

DROP = 2.0
"""From how high a rider may be let fall on its carrier (m)."""
_NEAR = 0.5  # m within which a gap is asked of the engine, which would list every triangle of a mesh
_MOVING = 1e-5  # m between two looks, below which a body rests
_REST = 120  # ticks between two looks at one that does, and is near nothing but its supports
_UPRIGHT = 0.01  # rad within which a body's contacts still outline its base
_ROLL_TEST = 0.02, 0.5  # rad; the least and the most turn over which rolling is told from tipping
_WAYS = np.exp(1j * np.linspace(0.0, math.tau, 72, endpoint=False))


class Readings(NamedTuple):
    """A body against its start, with a row for each tick. A RideReport says what all but `lifts` are."""

    slips: Array
    slides: Array
    tilts: Array
    lifts: Array
    """How far its lowest point is clear of what it stood on (m)."""
    track: Array


class Footing:
    """Follows one body in the frame of what it stands on.

    Args:
        client: the body's client.
        body_id: the body.
        frame: that frame, as it is now.
        under: the bodies from which its lift is measured.
        agent: its agent, if it is one's body. That stays upright on a deck that tilts, so its feet count.
    """

    def __init__(
        self, client: int, body_id: int, frame: Pose, under: Collection[int], agent: FloatingRider | None
    ) -> None:
        self.body_id, self.token = body_id, bodies.token(client, body_id)
        self._client, self._agent = client, agent
        self._under = [bodies.token(client, other) for other in under]
        pose = bodies.centre(client, body_id)
        centre = bodies.centre_of_mass(client, body_id) if agent is None else agent.feet()
        self._on_body = None if centre == pose[0] else pm.unapply(pose, centre)
        self._stood = pm.compose(pm.invert(frame), pose)[1]
        self.start = pm.unapply(frame, centre)
        self.normal = pm.rotate(pm.conjugate(frame[1]), pm.UP)
        """That of the surface under it, in the frame's axes. It is the vertical until a contact shows it."""
        self.height = 0.0 if agent else centre[2] - bodies.bounds(client, body_id)[0][2]
        """How far its centre is above its foot (m)."""
        gap = self._gap(frame, DROP) or 0.0
        self.depth = self.height + gap
        """How far the surface is below `start` (m). It is more than `height` if the body has yet to land."""
        self.friction: float | None = None
        """That of its first contact."""
        self.tips_at: float | None = None
        """The least ratio of sideways to normal load that tips it, or less: contacts show part of a base."""
        self.supports: set[int] = set()
        self.pusher: int | None = None
        """A body that pushed it along from the side in the last tick."""
        self.walls: list[Contact] = []
        """The contacts that pressed on it from the side in the last tick."""
        self.rise = 0.0
        """How far its centre is above `start`, along the normal (m)."""
        self._is_ball = bodies.is_round(client, body_id)
        self._lift, self._place = gap, self.start  # at the last look
        self._frame, self._due = frame, centre  # the last frame, and that place in the world
        self._rests = 0  # ticks for which it needs no other, unless it moves
        self._log = TickLog(18, self._work_out)
        self._log.add((*frame[0], *frame[1], *centre, *pose[1], *pm.ZERO, gap))

    def follow(self, frame: Pose, creep: Vec = pm.ZERO) -> bool:
        """Read the body at the end of a tick, at which the frame has this pose.

        `creep` is how far the integrator's error has moved a body that grips, in the frame's axes. As much of
        that as the body has moved is left out. Returns whether it looked at the contacts anew: that is the
        dear part, so it is done only now and then for a body that rests.
        """
        pose = bodies.centre(self._client, self.body_id)
        centre = pose[0] if self._on_body is None else pm.apply(pose, self._on_body)
        self._rests -= 1
        if frame is not self._frame:
            self._frame, self._due = frame, pm.apply(frame, self._place)
        if looks := self._rests < 0 or math.dist(centre, self._due) > _MOVING:
            self._look(frame, (centre, pose[1]))
        self._log.add((*frame[0], *frame[1], *centre, *pose[1], *creep, self._lift))
        return looks

    def _look(self, frame: Pose, pose: Pose) -> None:
        """Find what bears, presses and pushes a body whose centre of mass has this pose."""
        touching = contacts.of_last_step(self._client, self.body_id)
        self._note_stance(frame, pose, self._find_supports(frame, pose[0], touching))
        before, self._place, self._due = self._place, pm.unapply(frame, pose[0]), pose[0]
        step = pm.sub(self._place, before)
        self.rise = pm.dot(pm.sub(self._place, self.start), self.normal)
        self._lift = 0.0 if self.supports else self._lift_now(frame, pm.dot(step, self.normal))
        self.pusher = self._find_pusher(frame, step) if self.walls else None
        is_alone = not self.walls and {point[B] for point in touching} == self.supports
        self._rests = _REST if self.supports and is_alone and self.tips_at is not None else 0

    def series(self, count: int) -> Readings:
        """Return so many rows, from its start on. If it was followed for fewer, the last repeats."""
        rows = self._log.rows()
        if len(rows) < count:
            rows = np.pad(rows, ((0, count - len(rows)), (0, 0)), "edge")
        slips, slides, tilts, lifts = rows.T[:4]
        return Readings(slips, slides, tilts, lifts, rows[:, 4:])

    def is_round(self, series: Readings) -> bool:
        """Return whether it is a ball or a capsule, or turned with its centre level, as a drum rolls."""
        borne = 1 + np.flatnonzero(series.lifts[1:] == 0.0)
        borne = borne[: 1 + np.maximum.accumulate(series.tilts[borne]).searchsorted(_ROLL_TEST[1])]
        levels, tilt = series.track[borne] @ self.normal, float(series.tilts[borne].max(initial=0.0))
        rise = np.abs(levels - levels[:1]).max(initial=0.0)
        keeps_height = rise < self.height * max(0.1 * (1.0 - math.cos(tilt)), 0.01 * tilt)
        return self._is_ball or bool(tilt > _ROLL_TEST[0] and keeps_height)

    def _work_out(self, raw: Array) -> Array:
        """Return rows of a Readings, from those of the frame's pose, the body's, the creep and the lift."""
        origins, frame_turns, centres, own_turns, creeps, lifts = np.split(raw, [3, 7, 10, 14, 17], axis=1)
        normal, back = np.array(self.normal), turns.inverse(frame_turns)
        moved = turns.rotated(back, centres - origins) - self.start
        if creeps.any():
            creeps = creeps - np.outer(creeps @ normal, normal)
            shares = (moved * creeps).sum(axis=1) / np.square(creeps).sum(axis=1).clip(1e-300)
            moved -= creeps * shares.clip(0.0, 1.0)[:, None]
        own_up = np.array(pm.rotate(pm.conjugate(self._stood), self.normal))
        ups = turns.rotated(back, turns.rotated(own_turns, own_up))
        slips, slides, sines = (along(each, normal) for each in (moved, moved - self.height * ups, ups))
        tilts = np.arctan2(sines, ups @ normal) * (self._agent is None)
        return np.column_stack([slips, slides, tilts, lifts, moved + self.start])

    def _find_supports(self, frame: Pose, centre: Vec, touching: Sequence[Contact]) -> list[Contact]:
        """Set `supports`, and return their contacts. The first also gives the normal and the friction."""
        up = pm.rotate(frame[1], self.normal)
        self.walls = [
            point
            for point in touching
            if point[FORCE] > 0.0
            and abs(pm.dot(point[NORMAL], up)) < support.SUPPORT
            and point[B] != self.body_id
        ]
        if self._agent is not None:
            self.supports = set() if self._agent.ground is None else {self._agent.ground}
            return []
        points = support.under(self._client, self.body_id, touching)
        if points and self.friction is None:
            # An anchored contact keeps the normal that it began with, so ask for the one that holds now.
            touch = (support.bearing(self._client, self.body_id, [points[0][B]]) or points)[0]
            self.normal = pm.rotate(pm.conjugate(frame[1]), touch[NORMAL])
            self.height = pm.dot(pm.sub(centre, touch[POINT]), touch[NORMAL])
            self.depth = pm.dot(pm.sub(self.start, pm.unapply(frame, touch[POINT_ON_B])), self.normal)
            self.friction = min(contacts.friction(self._client, point) for point in points)
        self.supports = {point[B] for point in points}
        return points

    def _lift_now(self, frame: Pose, climb: float) -> float:
        """Return the gap under a body that nothing bears. With nothing near, it follows the body's climb."""
        gap = self._gap(frame, _NEAR)
        return max(0.0, self._lift + climb) if gap is None else gap

    def _gap(self, frame: Pose, within: float) -> float | None:
        """Return how far it is above the bodies under it, if one of them is within that distance."""
        client, up = self._client, pm.rotate(frame[1], self.normal)
        gaps = [
            max(0.0, point[GAP] * facing)
            for other in self._under
            if self._agent is None and bodies.alive(client, other)
            for point in contacts.closest(client, self.body_id, other.body_id, within)
            if (facing := pm.dot(point[NORMAL], up)) > support.SUPPORT
        ]
        return min(gaps, default=None)

    def _find_pusher(self, frame: Pose, step: Vec) -> int | None:
        if math.hypot(*pm.cross(step, self.normal)) <= _MOVING:
            return None
        way = pm.rotate(frame[1], pm.unit(step))
        behind = (point[B] for point in self.walls if pm.dot(point[NORMAL], way) > support.SUPPORT)
        return next((int(body_id) for body_id in behind if body_id not in self.supports), None)

    def _note_stance(self, frame: Pose, pose: Pose, points: Sequence[Contact]) -> None:
        """Find the load at which it tips, when it first stands upright on an area."""
        if self.tips_at is not None or len(points) < 4 or self.height <= 0.0:
            return
        place, turn = pm.compose(pm.invert(frame), pose)
        up = pm.rotate(pm.multiply(turn, pm.conjugate(self._stood)), self.normal)
        if pm.dot(up, self.normal) > math.cos(_UPRIGHT):
            floor = CFrame.from_rotation_between(pm.UP, self.normal).to_matrix()[:3, :2]
            corners = np.array([pm.sub(pm.unapply(frame, point[POINT]), place) for point in points]) @ floor
            reaches = (corners @ (_WAYS.real, _WAYS.imag)).max(axis=0)
            self.tips_at = float(reaches.min()) / self.height


def along(vectors: Array, normal: Array | Vec) -> Array:
    """Return the length of each vector's part that lies along a surface."""
    return np.asarray(np.linalg.norm(vectors @ np.cross(np.eye(3), normal), axis=1))
