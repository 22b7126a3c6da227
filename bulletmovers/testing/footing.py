"""Footing: how one body stands on what is under it, compared with how it stood at first."""

import math
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from bulletmovers.bullet import bodies, contacts
from bulletmovers.bullet.contacts import FORCE, GAP, NORMAL, POINT, POINT_ON_B, B, Contact
from bulletmovers.core import pose as pm
from bulletmovers.core.cframe import CFrame
from bulletmovers.core.pose import Pose, Vec
from bulletmovers.kinematics import support
from bulletmovers.kinematics.tracker import FloatingRider

DROP = 2.0
"""From how high a rider may be let fall on its carrier (m)."""
_NEAR = 0.5  # m within which a gap is asked of the engine, which would list every triangle of a mesh
_MOVING = 1e-5  # m a tick, below which nothing is looked for that pushes the body
_UPRIGHT = 0.01  # rad within which a body's contacts still outline its base
_ROLL_TEST = 0.02, 0.5  # rad; the least and the most turn over which rolling is told from tipping
_WAYS = np.exp(1j * np.linspace(0.0, math.tau, 72, endpoint=False))


class Reading(NamedTuple):
    """A body against its start. The series of a RideReport say what the first three are."""

    slip: float
    slide: float
    tilt: float
    lift: float
    """How far its lowest point is clear of what it stood on (m)."""
    place: Vec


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
        self._on_body, self._stood = pm.unapply(pose, centre), pm.compose(pm.invert(frame), pose)[1]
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
        self.reading = Reading(0.0, 0.0, 0.0, gap, self.start)
        self._is_ball = bodies.is_round(client, body_id)
        self._level: float | None = None  # of its centre, when it first stood
        self._most_rise = self._most_tilt = 0.0

    @property
    def is_round(self) -> bool:
        """Whether it is a ball or a capsule, or has turned with its centre at one height, as a drum rolls."""
        tilt = self._most_tilt
        keeps_height = self._most_rise < self.height * max(0.1 * (1.0 - math.cos(tilt)), 0.01 * tilt)
        return self._is_ball or (tilt > _ROLL_TEST[0] and keeps_height)

    def follow(self, frame: Pose, creep: Vec = pm.ZERO) -> Reading:
        """Read the body at the end of a tick, at which the frame has this pose.

        `creep` is how far the integrator's error has moved a body that grips, in the frame's axes. As much of
        that as the body has moved is left out.
        """
        points = self._find_supports(frame)
        pose = pm.compose(pm.invert(frame), bodies.centre(self._client, self.body_id))
        place, normal = pm.apply(pose, self._on_body), self.normal
        if creep != pm.ZERO:
            creep = pm.add_scaled(creep, normal, -pm.dot(creep, normal))
            share = pm.dot(pm.sub(place, self.start), creep) / (pm.dot(creep, creep) or 1.0)
            place = pm.add_scaled(place, creep, -min(max(share, 0.0), 1.0))
        moved = pm.sub(place, self.start)
        up = pm.rotate(pm.multiply(pose[1], pm.conjugate(self._stood)), normal)
        tilt = 0.0 if self._agent else math.atan2(self._along(up), pm.dot(up, normal))
        lift = 0.0 if self.supports else self._lift(frame, place)
        step = pm.sub(place, self.reading.place)
        self.pusher = self._find_pusher(frame, step) if self._along(step) > _MOVING else None
        if points and self._most_tilt < _ROLL_TEST[1]:
            self._note_stance(frame, place, tilt, points)
        slide = self._along(pm.add_scaled(moved, up, -self.height))
        self.reading = Reading(self._along(moved), slide, tilt, lift, place)
        return self.reading

    def _along(self, vector: Vec) -> float:
        """Return the length of a vector's part that lies along the surface."""
        return math.hypot(*pm.cross(vector, self.normal))

    def _find_supports(self, frame: Pose) -> list[Contact]:
        """Set `supports`, and return their contacts. The first also gives the normal and the friction."""
        touching, up = contacts.of_last_step(self._client, self.body_id), pm.rotate(frame[1], self.normal)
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
            centre = pm.apply(bodies.centre(self._client, self.body_id), self._on_body)
            self.height = pm.dot(pm.sub(centre, touch[POINT]), touch[NORMAL])
            self.depth = pm.dot(pm.sub(self.start, pm.unapply(frame, touch[POINT_ON_B])), self.normal)
            self.friction = min(contacts.friction(self._client, point) for point in points)
        self.supports = {point[B] for point in points}
        return points

    def _lift(self, frame: Pose, place: Vec) -> float:
        """Return the gap under a body that nothing bears. With nothing near, it follows the body's rise."""
        if (gap := self._gap(frame, _NEAR)) is not None:
            return gap
        return max(0.0, self.reading.lift + pm.dot(pm.sub(place, self.reading.place), self.normal))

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
        way = pm.rotate(frame[1], pm.unit(step))
        along = (point[B] for point in self.walls if pm.dot(point[NORMAL], way) > support.SUPPORT)
        return next((int(body_id) for body_id in along if body_id not in self.supports), None)

    def _note_stance(self, frame: Pose, place: Vec, tilt: float, points: Sequence[Contact]) -> None:
        """Gather what tells tipping from rolling, and the load at which it tips."""
        level = pm.dot(place, self.normal)
        if self._level is None:
            self._level = level
        self._most_rise = max(self._most_rise, abs(level - self._level))
        self._most_tilt = max(self._most_tilt, tilt)
        if self.tips_at is None and len(points) > 3 and tilt < _UPRIGHT and self.height > 0.0:
            floor = CFrame.from_rotation_between(pm.UP, self.normal).to_matrix()[:3, :2]
            corners = np.array([pm.sub(pm.unapply(frame, point[POINT]), place) for point in points]) @ floor
            reaches = (corners @ (_WAYS.real, _WAYS.imag)).max(axis=0)
            self.tips_at = float(reaches.min()) / self.height
