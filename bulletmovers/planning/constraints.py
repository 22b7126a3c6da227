"""The constraints that a planned motion must keep within.

Each is a set of linear bounds on the deck's *terms*, which are in its own axes: its pivot's acceleration, its
angular acceleration, the products of its angular velocity's parts, and the direction of up. After those come
the pivot's acceleration along the path and across it, and for an arm each joint's acceleration and the square
of its speed. A deck at the distance s along a path, with the speed v and gaining speed at the rate u, has the
terms a(s)·u + b(s)·v² + c(s). That is the form which the solver needs.
"""

import math
from typing import NamedTuple

import numpy as np

from bulletmovers.core import pose as pm
from bulletmovers.core.cframe import from_pose
from bulletmovers.core.checks import Array
from bulletmovers.core.pose import Quat, Vec
from bulletmovers.kinematics.chain import rates_of
from bulletmovers.planning.path import GeometricPath

_PAIRS = np.triu_indices(3)
_WIDTH = 17  # terms, without those of joints
_LINEAR, _ANGULAR, _SPINS, _UP, (_ALONG, _ACROSS) = np.split(np.eye(_WIDTH), [3, 6, 12, 15])
_OUTER = np.zeros((3, 3, _WIDTH))  # the angular velocity times its transpose
_OUTER[_PAIRS] = _OUTER[_PAIRS[::-1]] = _SPINS

# A round limit is replaced by the polygon inside it. With 24 sides, that gives up at most 0.9%.
_SIDES = 24
_ANGLES = (np.arange(_SIDES) + 0.5) * math.tau / _SIDES
_NORMALS = np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)]) / math.cos(math.pi / _SIDES)

_HARDEST = 98.1  # m/s², when there is no `max_acceleration`. No load limits a start straight upward.
_LEVI_CIVITA = np.cross(np.eye(3)[:, None], np.eye(3))


def terms_along(path: GeometricPath, distances: Array) -> Array:
    """Return a(s), b(s) and c(s), each with a row of terms for each of the distances."""
    positions, first, second = (path.at(distances, derivative) for derivative in range(3))
    rates, joints = rates_of(path.chain, positions, first, second), len(path.joint_names)
    a, b, c = terms = np.zeros((3, _WIDTH + 2 * joints, len(distances)))
    a[:3], a[3:6], a[15] = rates.velocity, rates.spin, 1.0
    b[:3], b[3:6], b[6:12] = (
        rates.acceleration,
        rates.spin_rate,
        rates.spin[_PAIRS[0]] * rates.spin[_PAIRS[1]],
    )
    b[16], c[12:15] = np.linalg.norm(rates.acceleration, axis=0), rates.up
    if joints:
        a[_WIDTH:-joints], b[_WIDTH:-joints], b[-joints:] = first.T, second.T, first.T**2
    return terms.swapaxes(1, 2)


class Constraint:
    """Some bounds of the form `demand · terms ≤ usable · (capacity + gain · terms)`.

    Args:
        name: how errors and plots name it, such as "loads[0] slides".
        demand: a row of factors of the terms for each bound. Any that it leaves out at the end are 0.
        capacity: what each bound can take, however the deck moves.
        gain: rows like those of `demand`, for a capacity that depends on the terms.
        usable: the share of the capacity that a plan may use.
    """

    why_not_at_rest = "it is past its limit"
    """The reason that an error gives if a level deck at rest breaks it."""
    why_no_capacity = "its limit is zero"
    """The reason that an error gives if a capacity is zero, and the path makes a demand on it."""

    def __init__(
        self,
        name: str,
        demand: Array,
        capacity: Array | float = 0.0,
        gain: Array | None = None,
        usable: float = 1.0,
    ) -> None:
        self.name, self.usable = name, usable
        self._demand, self._capacity = demand, np.broadcast_to(capacity, len(demand))
        self._gain = np.zeros_like(demand) if gain is None else gain

    def inequalities(self, width: int) -> tuple[Array, Array]:
        """Return F and g, such that the constraint is F · terms ≤ g, for this many terms."""
        rows = np.zeros((len(self._demand), width))
        rows[:, : self._demand.shape[1]] = self._demand - self.usable * self._gain
        return rows, self.usable * self._capacity

    def share(self, terms: Array) -> Array:
        """Return the share of the whole capacity that is in use, for each row of `terms`."""
        terms = terms[:, : self._demand.shape[1]]
        capacity = np.maximum(self._capacity + terms @ self._gain.T, 1e-6)
        return np.asarray((terms @ self._demand.T / capacity).max(axis=1, initial=0.0))

    def why_broken_at_rest(self, terms: Array) -> str:
        """Return why a deck that stands still, with these terms, breaks it."""
        return self.why_not_at_rest


class AccelerationLimit(Constraint):
    """Bounds the size of the pivot's acceleration (m/s²). With None, the bound is 10 g."""

    def __init__(self, most: float | None) -> None:
        demand = _NORMALS[: _SIDES // 2] @ np.array([_ALONG, _ACROSS])  # the part across is never negative
        super().__init__("max_acceleration" if most else "the cap of 10 g", demand, most or _HARDEST)


class TurnRateLimit(Constraint):
    """Bounds the size of the deck's angular velocity (rad/s)."""

    def __init__(self, most: float) -> None:
        super().__init__("max_turn_rate", np.trace(_OUTER)[None], most * most)

    def share(self, terms: Array) -> Array:
        return np.sqrt(super().share(terms))


class JointLimits(Constraint):
    """Bounds the acceleration and the speed of each joint. A limit may be infinite."""

    def __init__(self, accelerations: Array, speeds: Array) -> None:
        gains, squares = np.split(np.eye(_WIDTH + 2 * len(speeds))[_WIDTH:], 2)
        rows = np.vstack([gains, -gains, squares]) / np.r_[accelerations, accelerations, speeds**2][:, None]
        super().__init__("the joints' limits", rows, 1.0)


class Cargo(NamedTuple):
    """What the constraints need to know of a load. It is in the axes of its `stance`, whose Z is its up."""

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
    floor: float = 0.0
    """The height of its footprint above the deck's pivot (m)."""
    inertia: tuple[Vec, ...] = (pm.ZERO,) * 3
    """Its inertia tensor about its centre of mass, for each kilogram (m²)."""
    stance: Quat = pm.NO_TURN
    """Those axes in the deck's. They differ if the deck's Z is not up, as on an arm's hand."""

    def wrench(self) -> tuple[Array, Array]:
        """Return the force and the moment about its centre that the deck must give each kilogram of it.

        Those are Newton's and Euler's equations. Each is three rows of factors of the terms.
        """
        axes = from_pose((pm.ZERO, self.stance)).to_matrix()[:3, :3]
        arm, inertia = axes @ (*self.centre, self.floor + self.height), axes @ np.array(self.inertia) @ axes.T
        swing = np.cross(np.eye(3), arm).T @ _ANGULAR + arm @ _OUTER - np.outer(arm, np.trace(_OUTER))
        gyroscopic = np.einsum("jki,kl,jlt->it", _LEVI_CIVITA, inertia, _OUTER)
        return axes.T @ (_LINEAR + self.gravity * _UP + swing), axes.T @ (inertia @ _ANGULAR + gyroscopic)


class LoadConstraint(Constraint):
    """One way in which a load must not leave its place.

    What it can take grows with the force that bears it.
    """

    def __init__(
        self, name: str, demand: Array, grip: Array, cargo: Cargo, bearing: Array, usable: float
    ) -> None:
        super().__init__(name, demand, gain=np.outer(grip, bearing), usable=usable)
        self._upright = bearing / cargo.gravity

    def why_broken_at_rest(self, terms: Array) -> str:
        slope = math.degrees(math.acos(max(-1.0, min(1.0, float(terms[:_WIDTH] @ self._upright)))))
        if slope < 0.01:
            return self.why_not_at_rest
        within = self.share(terms[None])[0] < 1.0
        return f"the deck slopes by {slope:.1f} degrees" + " and that is within the margin" * int(within)


class NoSliding(LoadConstraint):
    """Friction must be able to give a load its acceleration, and to turn it with the deck."""

    why_no_capacity = "it has no friction"

    def __init__(self, name: str, cargo: Cargo, force: Array, moment: Array, usable: float) -> None:
        push, twist = _NORMALS @ force[:2], moment[2] * cargo.twist_arm / (cargo.inertia[2][2] or 1.0)
        demand = np.vstack([push + twist, push - twist])
        super().__init__(
            f"{name} slides", demand, np.full(len(demand), cargo.friction), cargo, force[2], usable
        )


class NoTipping(LoadConstraint):
    """The point at which the deck must bear a load has to lie inside each edge of its footprint."""

    why_not_at_rest = "its centre of mass is not above its footprint"
    why_no_capacity = "it stands on a point or a line"

    def __init__(self, name: str, cargo: Cargo, force: Array, moment: Array, usable: float) -> None:
        edges = np.array(cargo.edges).reshape(-1, 3)
        demand = edges[:, :2] @ (np.array([-moment[1], moment[0]]) - cargo.height * force[:2])
        super().__init__(f"{name} tips", demand, edges[:, 2], cargo, force[2], usable)


class NoLiftOff(LoadConstraint):
    """The deck must not drop faster than gravity takes a load down."""

    def __init__(self, name: str, cargo: Cargo, force: Array, moment: Array, usable: float) -> None:
        weight = force[2] * _UP.sum(axis=0)
        super().__init__(f"{name} lifts off", (weight - force[2])[None], np.ones(1), cargo, weight, usable)


def load_constraints(name: str, cargo: Cargo, margin: float) -> list[Constraint]:
    """Return all the constraints that keep one load aboard, each with the share `margin` left unused."""
    force, moment = cargo.wrench()
    return [kind(name, cargo, force, moment, 1.0 - margin) for kind in (NoSliding, NoTipping, NoLiftOff)]
