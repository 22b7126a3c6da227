"""The constraints that a planned motion must keep within.

Each is a set of linear bounds on the deck's seven *terms*: the acceleration of its pivot in its own axes
(three), its angular acceleration, its yaw rate squared, and the pivot's acceleration along the path and
across it. A deck at the distance s along a path, with the speed v and gaining speed at the rate u, has the
terms a(s)·u + b(s)·v². That is the form which the solver needs.
"""

import math
from typing import NamedTuple

import numpy as np

from bulletmovers.core.checks import Array
from bulletmovers.motion.path import GeometricPath

_X, _Y, _Z, _ANGULAR, _SPIN_SQUARED, _ALONG, _ACROSS = np.eye(7)

# A round limit is replaced by the polygon inside it. With 24 sides, that gives up at most 0.9%.
_SIDES = 24
_ANGLES = (np.arange(_SIDES) + 0.5) * math.tau / _SIDES
_NORMALS = np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)]) / math.cos(math.pi / _SIDES)

_HARDEST = 98.1  # m/s², when there is no `max_acceleration`. No load limits a start straight upward.


def terms_along(path: GeometricPath, distances: Array) -> tuple[Array, Array]:
    """Return a(s) and b(s), each with a row of seven terms for each of the distances."""
    yaw, first, second = path.at(distances)[:, 3], path.at(distances, 1), path.at(distances, 2)
    cos, sin, none = np.cos(yaw), np.sin(yaw), np.zeros_like(yaw)

    def in_deck_axes(rates: Array) -> list[Array]:
        x, y, z, turn = rates.T
        return [cos * x + sin * y, cos * y - sin * x, z, turn]

    curvature = np.linalg.norm(second[:, :3], axis=1)
    a = np.column_stack([*in_deck_axes(first), none, none + 1.0, none])
    return a, np.column_stack([*in_deck_axes(second), first[:, 3] ** 2, none, curvature])


class Constraint:
    """Some bounds of the form `demand · terms ≤ usable · (capacity + gain · terms)`.

    Args:
        name: how errors and plots name it, such as "loads[0] slides".
        demand: a row of factors of the terms for each bound.
        capacity: what each bound can take while the deck is at rest.
        gain: rows like those of `demand`, for a capacity that changes with the motion.
        usable: the share of the capacity that a plan may use.
    """

    why_not_at_rest = "it is past its limit"
    """The reason that an error gives if a capacity is negative."""
    why_no_capacity = "its limit is zero"
    """The reason that an error gives if a capacity is zero, and the path makes a demand on it."""

    def __init__(
        self, name: str, demand: Array, capacity: Array, gain: Array | None = None, usable: float = 1.0
    ) -> None:
        self.name, self.usable = name, usable
        self._demand, self._capacity = demand, capacity
        self._gain = np.zeros_like(demand) if gain is None else gain

    def inequalities(self) -> tuple[Array, Array]:
        """Return F and g, such that the constraint is F · terms ≤ g."""
        return self._demand - self.usable * self._gain, self.usable * self._capacity

    def share(self, terms: Array) -> Array:
        """Return the share of the whole capacity that is in use, for each row of `terms`."""
        capacity = np.maximum(self._capacity + terms @ self._gain.T, 1e-6)
        return np.asarray((terms @ self._demand.T / capacity).max(axis=1, initial=0.0))


class AccelerationLimit(Constraint):
    """Bounds the size of the pivot's acceleration (m/s²). With None, the bound is 10 g."""

    def __init__(self, most: float | None) -> None:
        demand = _NORMALS[: _SIDES // 2] @ np.array([_ALONG, _ACROSS])  # the part across is never negative
        name = "max_acceleration" if most else "the cap of 10 g"
        super().__init__(name, demand, np.full(len(demand), most or _HARDEST))


class Cargo(NamedTuple):
    """What the constraints need to know of a load, in the deck's axes."""

    centre: tuple[float, float]
    """Its centre of mass, seen from above (m)."""
    height: float
    """The height of its centre of mass above its footprint (m)."""
    edges: tuple[tuple[float, float, float], ...]
    """For each edge of its footprint: the outward normal, and the distance from the centre (m)."""
    twist_arm: float
    """Turning the load at 1 rad/s² takes as much friction as accelerating it by this many m/s²."""
    friction: float
    gravity: float

    def sideways(self) -> Array:
        """Return the horizontal acceleration of its centre of mass, as two rows of factors of the terms."""
        x, y = self.centre
        return np.array([_X - y * _ANGULAR - x * _SPIN_SQUARED, _Y + x * _ANGULAR - y * _SPIN_SQUARED])


class NoSliding(Constraint):
    """Friction must be able to give a load its acceleration, and to turn it with the deck."""

    why_no_capacity = "it has no friction"

    def __init__(self, name: str, cargo: Cargo, usable: float) -> None:
        push, twist = _NORMALS @ cargo.sideways(), cargo.twist_arm * _ANGULAR
        demand = np.vstack([push + twist, push - twist])
        grip = np.full(len(demand), cargo.friction)
        super().__init__(f"{name} slides", demand, grip * cargo.gravity, np.outer(grip, _Z), usable)


class NoTipping(Constraint):
    """A load's weight, as the deck's acceleration tilts it, must point inside each edge of its footprint."""

    why_not_at_rest = "its centre of mass is not above its footprint"
    why_no_capacity = "it stands on a point or a line"

    def __init__(self, name: str, cargo: Cargo, usable: float) -> None:
        edges = np.array(cargo.edges).reshape(-1, 3)
        demand, arms = -cargo.height * edges[:, :2] @ cargo.sideways(), edges[:, 2]
        super().__init__(f"{name} tips", demand, arms * cargo.gravity, np.outer(arms, _Z), usable)


class NoLiftOff(Constraint):
    """The deck must not drop faster than gravity takes a load down."""

    def __init__(self, name: str, cargo: Cargo, usable: float) -> None:
        super().__init__(f"{name} lifts off", -_Z[None], np.array([cargo.gravity]), usable=usable)


def load_constraints(name: str, cargo: Cargo, margin: float) -> list[Constraint]:
    """Return all the constraints that keep one load aboard, each with the share `margin` left unused."""
    return [kind(name, cargo, 1.0 - margin) for kind in (NoSliding, NoTipping, NoLiftOff)]
