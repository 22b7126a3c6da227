"""Load: something that a planned motion must keep aboard."""

from __future__ import annotations

import math

import numpy as np

from bulletmovers.core import checks
from bulletmovers.core.checks import Array, VectorLike
from bulletmovers.core.errors import require
from bulletmovers.motion.constraints import Cargo
from bulletmovers.movers.survey import survey
from bulletmovers.sim.kinematic_body import KinematicBody

GRAVITY = 9.81  # m/s²


class Load:
    """A uniform box of this full `size` (m), square to the deck, under Earth's gravity. Immutable.

    `at` is the middle of its underside in the deck's axes. `friction` is the contact's: in PyBullet, the
    product of the box's and the deck's.
    """

    def __init__(self, size: VectorLike, *, at: VectorLike = (0, 0, 0), friction: float = 0.5) -> None:
        self._size = x, y, z = checks.vector("size", size)
        checks.positive("size", min(self._size))
        self._at = checks.vector("at", at)
        self._body_id: int | None = None
        edges = (1.0, 0.0, 0.5 * x), (0.0, 1.0, 0.5 * y), (-1.0, 0.0, 0.5 * x), (0.0, -1.0, 0.5 * y)
        twist_arm = math.hypot(x, y) / 6.0  # its inertia over its mass, divided by the reach of its corners
        friction = checks.non_negative("friction", friction)
        self._cargo = Cargo(self._at[:2], 0.5 * z, edges, twist_arm, friction, GRAVITY)

    @staticmethod
    def of(deck: KinematicBody, body_id: int) -> Load:
        """Measure a body that rests on a level deck: its place, footprint, centre of mass and friction.

        What is stacked on it or welded to it counts as part of it. The gravity is its world's.
        """
        require("Load.of", "shapely")
        measured = survey(deck, body_id)
        load = Load(measured.size, at=measured.at)
        load._cargo, load._body_id = measured.cargo, int(body_id)
        return load

    @property
    def size(self) -> Array:
        """For a measured one: the extent of its footprint, and twice the height of its centre of mass."""
        return np.array(self._size)

    @property
    def at(self) -> Array:
        """The middle of its underside, in the deck's axes (m)."""
        return np.array(self._at)

    @property
    def friction(self) -> float:
        """The friction of its contact with the deck."""
        return self._cargo.friction

    def __repr__(self) -> str:
        size, at = (
            ", ".join(f"{round(value, 4) + 0.0:g}" for value in point) for point in (self._size, self._at)
        )
        return f"Load(({size}), at=({at}), friction={self.friction:g})"


def named_cargo(name: str, value: object) -> tuple[str, Cargo]:
    """Of an argument that must be a Load. The name of a measured one tells its body too."""
    load = checks.instance(name, value, Load)
    body_id, cargo = load._body_id, load._cargo  # noqa: SLF001 (the one way behind a Load's public face)
    return name if body_id is None else f"{name} (body {body_id})", cargo
