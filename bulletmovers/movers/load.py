"""Load: something that a planned motion must keep aboard, either described or measured in the engine."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from bulletmovers.bullet import bodies, contacts, unusual
from bulletmovers.bullet.contacts import POINT, B, Contact
from bulletmovers.core import checks
from bulletmovers.core import pose as pm
from bulletmovers.core.checks import Array, VectorLike
from bulletmovers.core.errors import BulletMoversError, require
from bulletmovers.core.pose import Pose, Vec
from bulletmovers.motion.constraints import Cargo
from bulletmovers.riding import support
from bulletmovers.riding.footprint import footprint
from bulletmovers.sim.kinematic_body import KinematicBody, deck_of
from bulletmovers.sim.parts import BodyLike, id_of
from bulletmovers.sim.subsystems import Subsystems
from bulletmovers.sim.world import subsystems_of

GRAVITY = 9.81  # m/s²

_LEVEL = 1e-3  # rad
_SURE_FOOTED = 10.0  # the friction that stands for an agent's hold on its ground
_SPECK = 1e-3  # m; the size that is shown for what has none, and the detail that a footprint loses


class Load:
    """Something that a planned motion must keep aboard. It is immutable, and can be pickled.

    This constructor describes a uniform box that stands square to the deck, under Earth's gravity. `Load.of`
    measures a real body.

    Args:
        size: the box's full length, width and height (m).
        at: the middle of its underside, in the deck's axes (m).
        friction: that of its contact with the deck. In PyBullet, this is the product of the two bodies'
            values.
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
    def of(deck: KinematicBody, body_id: BodyLike) -> Load:
        """Measure a body that rests on a level deck: its place, footprint, centre of mass and friction.

        Whatever is stacked on it or welded to it counts as part of it. The gravity is that of its world. It
        needs the extra `full`.

        Raises:
            ValueError: the deck is tilted, or the body does not rest on it.
            BulletMoversError: gravity does not point down the Z axis, or no ray can hit the body or its deck.
        """
        require("Load.of", "shapely")
        measured = _measure(deck, body_id)
        load = Load(measured.size, at=measured.at)
        load._cargo, load._body_id = measured.cargo, measured.body_id
        return load

    @property
    def size(self) -> Array:
        """Its size (m). For a measured one: its footprint's extent, and twice its centre of mass's height."""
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
    """Check an argument that must be a Load. Returns a name for it in errors, and its Cargo."""
    load = checks.instance(name, value, Load)
    body_id, cargo = load._body_id, load._cargo  # noqa: SLF001 (the one way behind a Load's public face)
    return name if body_id is None else f"{name} (body {body_id})", cargo


class _Measurement(NamedTuple):
    body_id: int
    size: Vec
    at: Vec
    cargo: Cargo


def _measure(body: KinematicBody, rider: BodyLike) -> _Measurement:
    deck, subsystems = deck_of("deck", body), subsystems_of(body.world)
    subsystems.decks.check(deck)
    body_id, client = id_of(subsystems, "body_id", rider), subsystems.client.id
    frame, aboard = bodies.pivot(client, deck.id), subsystems.riders.links_under(deck).keys() - {deck.id}
    gravity = _checked_gravity(frame, subsystems.client.settings().gravity)
    if body_id not in aboard:
        raise ValueError(
            f"body {body_id} does not rest on body {deck.id}; it must be among the deck's riders()"
        )
    if agent := subsystems.riders.find_floating(body_id):
        at = pm.unapply(frame, agent.feet())
        return _Measurement(body_id, (_SPECK,) * 3, at, Cargo(at[:2], 0.0, (), 0.0, _SURE_FOOTED, gravity))
    bearing = _bearing(client, body_id, {deck.id, *aboard})
    for measured in (body_id, *sorted({contact[B] for contact in bearing})):
        if reason := unusual.why_rays_miss(client, measured):
            raise BulletMoversError(f"the footprint of body {body_id} cannot be measured, because {reason}")
    centre, gyration = _mass_of(subsystems, body_id, {deck.id, *aboard})
    floor = min(contact[POINT][2] for contact in bearing)
    corners = _corners(footprint(client, body_id, bearing), centre, frame)
    x, y, _ = pm.unapply(frame, centre)
    reach = max(_SPECK, float(np.linalg.norm(corners, axis=1).mean()))
    friction = min(contacts.friction(client, contact) for contact in bearing)
    cargo = Cargo((x, y), centre[2] - floor, _edges(corners), gyration / reach, friction, gravity)
    (x0, y0), (x1, y1) = corners.min(axis=0).tolist(), corners.max(axis=0).tolist()
    size = max(_SPECK, x1 - x0), max(_SPECK, y1 - y0), max(_SPECK, 2.0 * cargo.height)
    return _Measurement(body_id, size, (x + 0.5 * (x0 + x1), y + 0.5 * (y0 + y1), floor - frame[0][2]), cargo)


def _checked_gravity(frame: Pose, gravity: Vec) -> float:
    if math.dist(pm.unit(gravity), (0.0, 0.0, -1.0)) > _LEVEL:
        raise BulletMoversError(f"planning needs gravity that points down the Z axis, got {gravity}")
    if (tilt := math.dist(pm.rotate(frame[1], pm.UP), pm.UP)) > _LEVEL:
        raise ValueError(
            f"deck must be level, as a plan keeps it, but is tilted by {2 * math.asin(tilt / 2):.3g} rad"
        )
    return -gravity[2]


def _bearing(client: int, body_id: int, others: set[int]) -> list[Contact]:
    return [
        point for lower in sorted(others - {body_id}) for point in support.bearing(client, body_id, lower)
    ]


def _mass_of(subsystems: Subsystems, body_id: int, others: set[int]) -> tuple[Vec, float]:
    """Return the centre of mass of a body with all that it carries, and their inertia about Z per kg."""
    client = subsystems.client.id

    def carried(lower: int) -> list[int]:
        touching = support.near(client, lower, 2.0 * support.TOUCH)
        return [*subsystems.assemblies.children_of(lower), *support.on_top(client, lower, touching)]

    stack, own_centre = support.reachable([body_id], carried), bodies.centre_of_mass(client, body_id)
    masses, places, inertia = [], [], 0.0
    for member in stack:
        shared = member != body_id and _bearing(client, member, others - stack.keys())
        for link in bodies.links(client, member):
            mass, (place, turn) = bodies.mass(client, member, link), bodies.centre(client, member, link)
            masses.append(mass.kg)
            places.append((*own_centre[:2], place[2]) if shared else place)  # it may bear all of a bridge
            inertia += float(np.square(pm.rotate(pm.conjugate(turn), pm.UP)) @ mass.inertia)
    centre = np.average(places, axis=0, weights=masses)
    inertia += float(np.square(places - centre)[:, :2].sum(axis=1) @ masses)
    x, y, z = centre.tolist()
    return (x, y, z), inertia / sum(masses)


def _corners(patch: Any, centre: Vec, frame: Pose) -> Array:
    """Return a footprint's corners, anticlockwise, from the centre of mass and in the deck's axes.

    A load that would roll has one corner, under its centre.
    """
    import shapely

    if patch.is_empty:
        return np.zeros((1, 2))
    ring = shapely.get_coordinates(shapely.orient_polygons(patch.simplify(0.5 * _SPECK)))[:-1] - centre[:2]
    cos, sin = math.cos(pm.yaw_of(frame[1])), math.sin(pm.yaw_of(frame[1]))
    return np.asarray(ring @ np.array([[cos, -sin], [sin, cos]]))


def _edges(corners: Array) -> tuple[tuple[float, float, float], ...]:
    if len(corners) == 1:
        return (1.0, 0.0, 0.0), (0.0, 1.0, 0.0), (-1.0, 0.0, 0.0), (0.0, -1.0, 0.0)
    along = np.roll(corners, -1, axis=0) - corners
    normals = along[:, ::-1] * (1.0, -1.0) / np.linalg.norm(along, axis=1, keepdims=True)
    return tuple(
        (x, y, gap) for x, y, gap in np.column_stack([normals, (normals * corners).sum(axis=1)]).tolist()
    )
