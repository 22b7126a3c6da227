"""Load: something that a planned motion must keep aboard, either described or measured in the engine."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from bulletmovers.bullet import bodies, contacts, unusual
from bulletmovers.bullet.contacts import NORMAL, POINT, B, Contact
from bulletmovers.core import checks, migrations
from bulletmovers.core import pose as pm
from bulletmovers.core.cframe import CFrame, from_pose
from bulletmovers.core.checks import Array, VectorLike
from bulletmovers.core.errors import BulletMoversError, require
from bulletmovers.core.pose import Pose, Quat, Vec
from bulletmovers.kinematics import support
from bulletmovers.planning.constraints import Cargo
from bulletmovers.planning.footprint import footprint
from bulletmovers.world.carrier import Carrier, world_for
from bulletmovers.world.parts import BodyLike, PartLike
from bulletmovers.world.subsystems import Subsystems
from bulletmovers.world.world import World, subsystems_of

GRAVITY = 9.81  # m/s²

_PLUMB = 1e-3  # rad by which gravity may be off the Z axis
_LEVEL = 0.05  # rad by which a deck may lean; a robot on its wheels or an arm under load leans a little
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
        self._cargo = Cargo(
            self._at[:2], 0.5 * z, edges, twist_arm, friction, GRAVITY, self._at[2], _box_inertia(self._size)
        )

    __setstate__ = migrations.open_load

    @staticmethod
    def of(deck: PartLike, body_id: BodyLike, *, world: World | None = None) -> Load:
        """Measure a body that rests on a level deck: its place, footprint, centre of mass and friction.

        Whatever is stacked on it or welded to it counts as part of it. The gravity is that of its world. It
        needs the extra `full`.

        Args:
            deck: any part, kinematic or not. `at` is given in its axes. The body may also rest on something
                that is welded to it.
            body_id: the body.
            world: their world. It is needed only if both are plain ids.

        Raises:
            ValueError: the deck is tilted, or the body does not rest on it.
            BulletMoversError: gravity does not point down the Z axis, or no ray can hit the body or its deck.
        """
        require("Load.of", "shapely")
        measured = _measure(world_for(world, deck, body_id), deck, body_id)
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
    body_id, cargo = load._body_id, load._cargo
    return name if body_id is None else f"{name} (body {body_id})", cargo


def _box_inertia(size: Vec) -> tuple[Vec, ...]:
    x, y, z = (side * side / 12.0 for side in size)
    return (y + z, 0.0, 0.0), (0.0, x + z, 0.0), (0.0, 0.0, x + y)


class _Measurement(NamedTuple):
    body_id: int
    size: Vec
    at: Vec
    cargo: Cargo


def _measure(world: World, deck: PartLike, rider: BodyLike) -> _Measurement:
    subsystems, client, carrier = subsystems_of(world), world.client, Carrier(world, deck)
    body_id, gravity = carrier.rider_id("body_id", rider), _checked_gravity(world)
    if carrier.stack_under(body_id) is None:
        raise ValueError(carrier.why_not_aboard(body_id))
    aboard = set(support.reachable(carrier.family, subsystems.riders.on_top))
    pivot, bearing = (
        bodies.pivot(client, carrier.part.id, carrier.part.link),
        support.bearing(client, body_id, sorted(aboard - {body_id})),
    )
    stance = _stance_on(pivot, bearing)
    frame = pm.compose(pivot, (pm.ZERO, stance))
    if agent := subsystems.riders.find_floating(body_id):
        x, y, z = pm.unapply(frame, agent.feet())
        cargo = Cargo((x, y), 0.0, (), 0.0, _SURE_FOOTED, gravity, z, stance=stance)
        return _Measurement(body_id, (_SPECK,) * 3, pm.unapply(pivot, agent.feet()), cargo)
    _check_footprint(client, body_id, bearing)
    centre, inertia = _mass_of(subsystems, body_id, aboard)
    axes = from_pose(frame).to_matrix()[:3, :3]
    tensor = tuple((x, y, z) for x, y, z in (axes.T @ inertia @ axes).tolist())
    x, y, z = pm.unapply(frame, centre)
    floor = min(pm.unapply(frame, contact[POINT])[2] for contact in bearing)
    corners = _corners(footprint(client, body_id, bearing, pm.compose(frame, ((x, y, floor), pm.NO_TURN))))
    reach = max(_SPECK, float(np.linalg.norm(corners, axis=1).mean()))
    friction = min(contacts.friction(client, contact) for contact in bearing)
    cargo = Cargo(
        (x, y), z - floor, _edges(corners), tensor[2][2] / reach, friction, gravity, floor, tensor, stance
    )
    (x0, y0), (x1, y1) = corners.min(axis=0).tolist(), corners.max(axis=0).tolist()
    size = max(_SPECK, x1 - x0), max(_SPECK, y1 - y0), max(_SPECK, 2.0 * cargo.height)
    at = pm.rotate(stance, (x + 0.5 * (x0 + x1), y + 0.5 * (y0 + y1), floor))
    return _Measurement(body_id, size, at, cargo)


def _checked_gravity(world: World) -> float:
    x, y, z = world.gravity.tolist()
    if math.dist(pm.unit((x, y, z)), (0.0, 0.0, -1.0)) > _PLUMB:
        raise BulletMoversError(f"planning needs gravity that points down the Z axis, got {(x, y, z)}")
    return float(-z)


def _stance_on(pivot: Pose, bearing: list[Contact]) -> Quat:
    """Return the turn from a part's axes to those whose Z is the normal of the surface under a load.

    It is the least turn, after half a turn about X if the part's Z points down.
    """
    if math.dist(pm.rotate(pivot[1], pm.UP), pm.UP) <= _LEVEL:
        return pm.NO_TURN
    normal = max((contact[NORMAL] for contact in bearing), key=lambda normal: normal[2], default=pm.UP)
    if normal[2] < math.cos(_LEVEL):
        raise ValueError(f"deck must be level, but is tilted by {math.acos(normal[2]):.3g} rad")
    up = pm.rotate(pm.conjugate(pivot[1]), normal)
    flip = CFrame.angles(math.pi if up[2] < -_LEVEL else 0.0, 0, 0)
    return (CFrame.from_rotation_between(flip.up_vector, up) * flip)._pose[1]


def _check_footprint(client: int, body_id: int, bearing: list[Contact]) -> None:
    if not bearing:
        raise ValueError(f"body {body_id} is held by a Weld, and stands on nothing")
    for measured in (body_id, *sorted({contact[B] for contact in bearing})):
        if reason := unusual.why_rays_miss(client, measured):
            raise BulletMoversError(f"the footprint of body {body_id} cannot be measured, because {reason}")


def _mass_of(subsystems: Subsystems, body_id: int, others: set[int]) -> tuple[Vec, Array]:
    """Return the centre of mass of a body with all that it carries, and their inertia tensor for each kg."""
    client = subsystems.client.id

    def carried(lower: int) -> list[int]:
        return [*subsystems.assemblies.children_of(lower), *subsystems.riders.on_top(lower)]

    stack, own_centre = support.reachable([body_id], carried), bodies.centre_of_mass(client, body_id)
    masses, places, inertia = [], [], np.zeros((3, 3))
    for member in stack:
        shared = member != body_id and support.bearing(client, member, sorted(others - stack.keys()))
        for link in bodies.links(client, member):
            mass, (place, turn) = bodies.mass(client, member, link), bodies.centre(client, member, link)
            masses.append(mass.kg)
            places.append((*own_centre[:2], place[2]) if shared else place)  # it may bear all of a bridge
            axes = from_pose((place, turn)).to_matrix()[:3, :3]
            inertia += axes @ np.diag(mass.inertia) @ axes.T
    centre = np.average(places, axis=0, weights=masses)
    spread = (places - centre).T * masses @ (places - centre)
    inertia += np.trace(spread) * np.eye(3) - spread
    x, y, z = centre.tolist()
    return (x, y, z), inertia / sum(masses)


def _corners(patch: Any) -> Array:
    """Return a footprint's corners, anticlockwise. A load that would roll has one, under its centre."""
    import shapely

    if patch.is_empty:
        return np.zeros((1, 2))
    detail = min(0.5 * _SPECK, 0.005 * patch.area / patch.length)
    return shapely.get_coordinates(shapely.orient_polygons(patch.simplify(detail)))[:-1]


def _edges(corners: Array) -> tuple[tuple[float, float, float], ...]:
    if len(corners) == 1:
        return (1.0, 0.0, 0.0), (0.0, 1.0, 0.0), (-1.0, 0.0, 0.0), (0.0, -1.0, 0.0)
    along = np.roll(corners, -1, axis=0) - corners
    normals = along[:, ::-1] * (1.0, -1.0) / np.linalg.norm(along, axis=1, keepdims=True)
    return tuple(
        (x, y, gap) for x, y, gap in np.column_stack([normals, (normals * corners).sum(axis=1)]).tolist()
    )
