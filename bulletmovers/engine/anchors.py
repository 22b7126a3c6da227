"""Friction anchors: on for riders that stand, off for those that roll."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import pybullet as p

from bulletmovers.bullet import bodies
from bulletmovers.core import pose as pm
from bulletmovers.core.state import Stateful
from bulletmovers.engine.contacts import (
    LINK_A,
    LINK_B,
    NORMAL,
    A,
    B,
    Contact,
    bearing,
    footprint_width,
    force_on_a,
    friction,
)

if TYPE_CHECKING:
    from bulletmovers.engine.kinematic import KinematicBody

_LINE = 0.002  # m; a narrower footprint is a line, on which a body rolls
_ROLLING = 0.05  # rad/s against the deck, above which a body is not standing
_LEVEL = math.cos(0.002)  # normals closer than this are the same
_NEAR_SLIDING = 0.8  # share of the friction in use
_PATIENCE = 3  # scans without a footprint before anchors go: a mesh finds its contacts one per tick


class Anchors(Stateful):
    """Without an anchor a resting contact creeps; with one, a ball rolls wrongly and a belt slips."""

    def __init__(self, client: int) -> None:
        self._client = client
        self.links: dict[int, frozenset[int]] = {}  # the engine cannot tell which are anchored
        self._points: dict[int, int] = {}  # how many points a rider stood on when last judged
        self._unsteady: dict[int, int] = {}

    def judge(self, rider: int, contacts: list[Contact], deck: KinematicBody) -> None:
        """Anchor or free a rider, by the contacts that bear it."""
        if self._points.get(rider) == len(contacts):
            x, y, _, _ = deck._placed[1]
            if (x or y or abs(contacts[0][NORMAL][2]) < _LEVEL) and self._held_by_mistake(rider, contacts):
                for link in sorted(self.links[rider]):
                    bodies.drop_contacts(self._client, rider, link)
            return
        client, width = self._client, footprint_width(contacts)
        self._points.pop(rider, None)
        if width < _LINE or bodies.is_round(client, rider):
            if rider in self.links:
                self._unsteady[rider] = self._unsteady.get(rider, 0) + 1
                if self._unsteady[rider] >= _PATIENCE:
                    self.free(rider)
            return
        if math.dist(bodies.velocity(client, rider)[1], deck._angular_velocity()) > _ROLLING:
            self.free(rider)  # the points that a rolling cylinder has just left also span an area
            return
        standing = {c[LINK_A] if c[A] == rider else c[LINK_B] for c in contacts}
        anchored = self.links.get(rider, frozenset())
        for link in sorted(standing - anchored):
            self._set(rider, link, True)
            # An anchor misses the contacts that exist, and a sleeper would find no new ones.
            bodies.drop_contacts(client, rider, link)
            bodies.wake(client, rider)
        self.links[rider] = anchored | standing
        self._points[rider] = len(contacts)
        self._unsteady.pop(rider, None)

    def _held_by_mistake(self, rider: int, contacts: list[Contact]) -> bool:
        """Whether the rider is near sliding, on a surface that has tilted since its contacts were found.

        An anchored contact keeps its first normal, so to the engine a deck that tilts stays level and holds
        any load. Finding the contacts anew costs a little creep, so that waits until it matters.
        """
        first = contacts[0]
        other, side = (first[B], 1.0) if first[A] == rider else (first[A], -1.0)
        fresh = bearing(self._client, rider, other)
        if not fresh:
            return True  # too steep to count as support any more
        normal = fresh[0][NORMAL]
        if all(abs(pm.dot(contact[NORMAL], normal)) > _LEVEL for contact in contacts):
            return False
        force = pm.ZERO
        for contact in contacts:
            if (contact[A], contact[B]) == (first[A], first[B]):
                force = pm.add_scaled(force, force_on_a(contact), side)
        grip = friction(self._client, first)
        return math.hypot(*pm.cross(force, normal)) > _NEAR_SLIDING * grip * pm.dot(force, normal)

    def free(self, rider: int) -> None:
        for link in self.links.get(rider, ()):
            self._set(rider, link, False)
        self.forget(rider)

    def forget(self, rider: int) -> None:
        """Drop the record of a body that no longer exists."""
        for record in (self.links, self._points, self._unsteady):
            record.pop(rider, None)

    def _set(self, rider: int, link: int, on: bool) -> None:
        p.changeDynamics(rider, link, frictionAnchor=int(on), physicsClientId=self._client)

    def _load(self, state: dict[str, Any]) -> None:
        for rider in tuple(self.links):
            self.free(rider)
        super()._load(state)
        for rider, links in self.links.items():
            for link in links:
                self._set(rider, link, True)
