"""What a planned motion must keep within, as linear bounds on the deck's accelerations.

A deck at the distance s along a course has the speed v and gains speed at the rate u. Each of its seven
`terms` is then a(s)·u + b(s)·v²: the acceleration of its pivot in its own axes (three), its angular
acceleration, its yaw rate squared, and the pivot's acceleration along the course and across it.
"""

import math
from typing import NamedTuple

import numpy as np

from bulletmovers.core.checks import Array
from bulletmovers.motion.course import Course

TERMS = 7
_X, _Y, _Z, _ANGULAR, _SPIN_SQUARED, _ALONG, _ACROSS = np.eye(TERMS)
_SIDES = 24  # of the polygon that stands for a circle, inside it: that gives up at most 0.9%
HARDEST = 98.1
"""m/s², when there is no `max_acceleration`. No load limits a start straight upward."""


class Cargo(NamedTuple):
    """A load as numbers, in the deck's axes."""

    centre: tuple[float, float]
    """Of mass, seen from above."""
    height: float
    """Of that, above its footprint."""
    edges: tuple[tuple[float, float, float], ...]
    """Of its footprint: the outward normal of each, and its distance from the centre."""
    twist_arm: float
    """m: turning it at 1 rad/s² takes as much friction as accelerating it by this many m/s²."""
    friction: float
    gravity: float


class Limit(NamedTuple):
    """Each row of `demand` times the terms may be at most `usable` times the capacity."""

    subject: str
    failure: str
    """What the subject does past the limit: a verb, or nothing."""
    demand: Array
    capacity: Array
    """For each row, at rest."""
    gravity: float
    """The capacity grows with 1 + the upward acceleration / this."""
    usable: float

    def rows(self) -> tuple[Array, Array]:
        """F and g, such that F · terms ≤ g."""
        most = self.usable * self.capacity
        return self.demand - np.outer(most / self.gravity, _Z), most

    def share(self, terms: Array) -> Array:
        """How much of it is in use, for each row of terms."""
        weight = np.maximum(1.0 + terms @ _Z / self.gravity, 1e-9)
        shares = (terms @ self.demand.T / np.maximum(self.capacity, 1e-6)).max(axis=1, initial=0.0)
        return np.asarray(shares / weight)


def terms_along(course: Course, distances: Array) -> tuple[Array, Array]:
    """a(s) and b(s), as rows."""
    yaw, first, second = course.at(distances)[:, 3], course.at(distances, 1), course.at(distances, 2)
    cos, sin, none = np.cos(yaw), np.sin(yaw), np.zeros_like(yaw)

    def in_deck_axes(rates: Array) -> list[Array]:
        x, y, z, turn = rates.T
        return [cos * x + sin * y, cos * y - sin * x, z, turn]

    curvature = np.linalg.norm(second[:, :3], axis=1)
    a = np.column_stack([*in_deck_axes(first), none, none + 1.0, none])
    return a, np.column_stack([*in_deck_axes(second), first[:, 3] ** 2, none, curvature])


def acceleration_limit(most: float | None) -> Limit:
    """On the size of the pivot's acceleration. All of it can be used along the course, or across it."""
    angles = (np.arange(_SIDES // 2) + 0.5) * math.tau / _SIDES
    demand = (np.outer(np.cos(angles), _ALONG) + np.outer(np.sin(angles), _ACROSS)) / math.cos(
        math.pi / _SIDES
    )
    name = "max_acceleration" if most else "the cap of 10 g"
    return Limit(name, "", demand, np.full(len(demand), most or HARDEST), math.inf, 1.0)


def load_limits(name: str, cargo: Cargo, margin: float) -> list[Limit]:
    """It slides if friction cannot give its acceleration, and tips if that tilts its weight past an edge."""
    (x, y), gravity, usable = cargo.centre, cargo.gravity, 1.0 - margin
    at_load = np.array([_X - y * _ANGULAR - x * _SPIN_SQUARED, _Y + x * _ANGULAR - y * _SPIN_SQUARED])
    angles = (np.arange(_SIDES) + 0.5) * math.tau / _SIDES
    push = np.column_stack([np.cos(angles), np.sin(angles)]) @ at_load / math.cos(math.pi / _SIDES)
    sliding = np.vstack([push + cargo.twist_arm * _ANGULAR, push - cargo.twist_arm * _ANGULAR])
    edges = np.array(cargo.edges).reshape(-1, 3)
    return [
        Limit(name, "slides", sliding, np.full(len(sliding), cargo.friction * gravity), gravity, usable),
        Limit(name, "tips", -cargo.height * edges[:, :2] @ at_load, edges[:, 2] * gravity, gravity, usable),
        Limit(name, "lifts off", -_Z[None], np.array([gravity]), math.inf, usable),
    ]
