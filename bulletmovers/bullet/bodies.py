"""Reading and writing one body: identity, frames, velocity, mass and sleep."""

import uuid
from collections import deque
from collections.abc import Iterable, Sequence
from itertools import product, repeat, starmap
from typing import Any, NamedTuple, TypeAlias

import pybullet as p

from bulletmovers.bullet.quiet import STDOUT, silenced
from bulletmovers.core import checks
from bulletmovers.core import pose as pm
from bulletmovers.core.errors import StaleBodyError
from bulletmovers.core.pose import Pose, Twist, Vec

BASE = -1
DEFAULT_DAMPING = 0.03999999910593033
"""The engine's 0.04, which it has in single precision."""

_TOKEN_KEY = "bulletmovers"
# The body types in getDynamicsInfo. For the first and the last, most of its other fields are left unset.
_MAXIMAL, _MULTIBODY, _SOFT = 1, 2, 3


Query: TypeAlias = tuple[int, int]
"""The arguments that ask the engine for a token."""


class Token(NamedTuple):
    """A body's identity. The engine reuses ids, but this user data is deleted with its body."""

    body_id: int
    data_id: int
    data: bytes


class StoredBody:
    """A body in a record. Its data is its id, but its token tells it from a later one with that id."""

    def __init__(self, identity: Token) -> None:
        self.token = identity

    def _to_data(self) -> int:
        return self.token.body_id


class Mass(NamedTuple):
    kg: float
    inertia: Vec


class LinkState(NamedTuple):
    centre: Pose
    twist: Twist


NO_MASS = Mass(0.0, pm.ZERO)


def all_ids(client: int) -> list[int]:
    return sorted(map(p.getBodyUniqueId, range(p.getNumBodies(client)), repeat(client)))


def exists(client: int, body_id: int) -> bool:
    try:
        p.getBodyInfo(body_id, client)
    except p.error:
        return False
    return True


def checked_id(client: int, name: str, value: Any) -> int:
    body_id = checks.integer(name, value)
    if not exists(client, body_id):
        raise ValueError(f"{name} is {body_id}, but client {client} has no such body")
    return body_id


def token(client: int, body_id: int) -> Token:
    """Return a body's token. The first call gives it one."""
    data_id = p.getUserDataId(body_id, _TOKEN_KEY, physicsClientId=client)
    if data_id < 0:
        data_id = p.addUserData(body_id, _TOKEN_KEY, uuid.uuid4().hex, physicsClientId=client)
    return Token(body_id, data_id, p.getUserData(data_id, client))


def alive(client: int, identity: Token) -> bool:
    """Return whether the body with this token is still in the engine."""
    try:
        answer: bytes | None = p.getUserData(identity[1], client)  # by index, which is quicker than by name
        return answer == identity[2]
    except p.error:  # disconnected
        return False


def query(client: int, identity: Token) -> Query:
    return identity.data_id, client


def answers(queries: list[Query]) -> list[bytes | None]:
    """Ask for many tokens at once. Each answer equals the token's `data` while its body lives."""
    return list(starmap(p.getUserData, queries))


class BodyList(NamedTuple):
    """The bodies that a client had at one moment."""

    client: int
    ids: list[int]
    queries: list[Query]
    data: list[bytes]

    @classmethod
    def of(cls, client: int) -> "BodyList":
        ids = all_ids(client)
        tokens = [token(client, body_id) for body_id in ids]
        return cls(client, ids, [query(client, each) for each in tokens], [each.data for each in tokens])

    def is_current(self) -> bool:
        """Return whether no body has been added, removed or replaced since."""
        as_many = p.getNumBodies(self.client) == len(self.ids)
        return bool(as_many and answers(self.queries) == self.data)


def stale(body_id: int) -> StaleBodyError:
    """Return the error for a body that was removed while in use."""
    return StaleBodyError(
        f"body {body_id} was removed from the engine while in use; destroy() its controller before "
        "removeBody, or call world.clear_controllers() around resetSimulation"
    )


def links(client: int, body_id: int) -> range:
    """Return the indices of a body's links, with the base's first."""
    return range(BASE, p.getNumJoints(body_id, client))


def is_maximal(client: int, body_id: int) -> bool:
    return bool(p.getDynamicsInfo(body_id, BASE, client)[10] == _MAXIMAL)


def is_soft(client: int, body_id: int) -> bool:
    return bool(p.getDynamicsInfo(body_id, BASE, client)[10] == _SOFT)


def shapes(client: int, body_id: int, link: int = BASE) -> tuple[tuple[Any, ...], ...]:
    """Return the rows of getCollisionShapeData. The engine has none for a maximal-coordinate or soft body.

    That call kills the process for an MJCF capsule with `fromto`, and complains of a heightfield. A link that
    may have either is given its visual rows, which have the same kinds and sizes.
    """
    if p.getDynamicsInfo(body_id, link, client)[10] != _MULTIBODY or not is_solid(client, body_id, link):
        return ()
    looks = tuple(row for row in p.getVisualShapeData(body_id, 0, client) if row[1] == link)
    if any(row[2] in (p.GEOM_CAPSULE, p.GEOM_HEIGHTFIELD) for row in looks):
        return looks
    return tuple(p.getCollisionShapeData(body_id, link, client))


def is_solid(client: int, body_id: int, link: int) -> bool:
    """Return whether a link has a collision shape. The box of one that has none is a point."""
    low, high = p.getAABB(body_id, link, client)
    return bool(low[0] < high[0])


def _base_kinds(client: int, body_id: int) -> list[int]:
    """Return the geometry types of a base's collision shapes, or of a maximal body's visual ones."""
    rows = (
        p.getVisualShapeData(body_id, 0, client) if is_maximal(client, body_id) else shapes(client, body_id)
    )
    return [row[2] for row in rows]


def solid_links(client: int, body_id: int) -> list[int]:
    """Return the links that have a collision shape, or the base if none has."""
    return [link for link in links(client, body_id) if is_solid(client, body_id, link)] or [BASE]


def has_triangles(client: int, body_id: int) -> bool:
    """Return whether a body has a heightfield or a mesh, which may be a convex one."""
    with silenced(STDOUT):  # the engine complains of a heightfield
        kinds = {shape[2] for link in links(client, body_id) for shape in shapes(client, body_id, link)}
    return not kinds or not kinds <= {p.GEOM_BOX, p.GEOM_SPHERE, p.GEOM_CYLINDER, p.GEOM_CAPSULE}


def is_box(client: int, body_id: int) -> bool:
    return _base_kinds(client, body_id) == [p.GEOM_BOX]


def is_plain_box(client: int, body_id: int) -> bool:
    return not p.getNumJoints(body_id, client) and is_box(client, body_id)


def box_corners(client: int, body_id: int) -> list[Vec]:
    """Return the eight corners, in the world, of a body that is known to be a single box. Or else none."""
    rows = () if p.getNumJoints(body_id, client) else shapes(client, body_id)
    if [row[2] for row in rows] != [p.GEOM_BOX]:
        return []
    frame = pm.compose(centre(client, body_id), rows[0][5:7])
    return [
        pm.apply(frame, (x, y, z)) for x, y, z in product(*((-0.5 * side, 0.5 * side) for side in rows[0][3]))
    ]


def is_round(client: int, body_id: int) -> bool:
    """Return whether a body is a single sphere or capsule."""
    if p.getNumJoints(body_id, client):
        return False
    return _base_kinds(client, body_id) in ([p.GEOM_SPHERE], [p.GEOM_CAPSULE])


def mass(client: int, body_id: int, link: int = BASE) -> Mass:
    """Return a link's mass and inertia. A soft body's cannot be read, so it counts as having none."""
    info = p.getDynamicsInfo(body_id, link, client)
    return NO_MASS if info[10] == _SOFT else Mass(info[0], info[2])


def total_mass(client: int, body_id: int) -> float:
    return sum(mass(client, body_id, link).kg for link in links(client, body_id))


def centre_of_mass(client: int, body_id: int) -> Vec:
    """Return the centre of mass of all a body's links together, in the world."""
    total, result = total_mass(client, body_id), pm.ZERO
    for link in links(client, body_id):
        result = pm.add_scaled(
            result, centre(client, body_id, link)[0], mass(client, body_id, link).kg / total
        )
    return result


def friction(client: int, body_id: int, link: int) -> float:
    return float(p.getDynamicsInfo(body_id, link, client)[1])


def frictions(client: int, body_id: int, link: int) -> Vec:
    """Return a link's friction against sliding, rolling and spinning."""
    info = p.getDynamicsInfo(body_id, link, client)
    return info[1], info[6], info[7]


def set_friction(client: int, body_id: int, link: int, value: float) -> None:
    p.changeDynamics(body_id, link, lateralFriction=value, physicsClientId=client)


def set_contact_spring(client: int, body_id: int, stiffness: float, damping: float) -> None:
    """Make each point at which something touches a body's base give way, by a spring (N/m and N·s/m)."""
    p.changeDynamics(
        body_id, BASE, contactStiffness=stiffness, contactDamping=damping, physicsClientId=client
    )


def set_linear_damping(client: int, body_id: int, value: float) -> None:
    """Set the drag of all a body's links against the world. It cannot be read back."""
    p.changeDynamics(body_id, BASE, linearDamping=value, physicsClientId=client)


def set_angular_damping(client: int, body_id: int, value: float) -> None:
    p.changeDynamics(body_id, BASE, angularDamping=value, physicsClientId=client)


def set_anchors(client: int, body_id: int, on_links: Iterable[int], on: bool) -> None:
    """Switch friction anchors, which cannot be read back. Existing contacts do not get new anchors."""
    for link in on_links:
        p.changeDynamics(body_id, link, frictionAnchor=int(on), physicsClientId=client)


def set_mass(client: int, body_id: int, value: Mass, link: int = BASE) -> None:
    # A new mass makes the engine derive an inertia from the shape, so the real one goes second.
    p.changeDynamics(body_id, link, mass=value.kg, physicsClientId=client)
    p.changeDynamics(body_id, link, localInertiaDiagonal=value.inertia, physicsClientId=client)


def set_inertia_from_shape(client: int, body_id: int, link: int) -> None:
    p.changeDynamics(body_id, link, mass=mass(client, body_id, link).kg, physicsClientId=client)


def set_margin(client: int, body_id: int, link: int, metres: float) -> None:
    """Set the radius by which the engine rounds the edges of a link's collision shape."""
    p.changeDynamics(body_id, link, collisionMargin=metres, physicsClientId=client)


def inertial_offset(client: int, body_id: int, link: int = BASE) -> Pose:
    """Return a link's centre-of-mass frame, in the axes of its link frame.

    The engine knows no link frame for a maximal-coordinate or soft body, so there the two count as one.
    """
    info = p.getDynamicsInfo(body_id, link, client)
    return (info[3], info[4]) if info[10] == _MULTIBODY else pm.IDENTITY


def centre(client: int, body_id: int, link: int = BASE) -> Pose:
    """Return a link's centre-of-mass frame in the world. The engine's pose calls use this frame."""
    if link == BASE:
        position, orientation = p.getBasePositionAndOrientation(body_id, client)
    else:
        position, orientation = p.getLinkState(body_id, link, 0, 1, client)[:2]
    return position, orientation


def pivot(client: int, body_id: int, link: int = BASE) -> Pose:
    """Return a link's own frame in the world, at full precision. The engine's value is only float32."""
    frame, offset = centre(client, body_id, link), inertial_offset(client, body_id, link)
    return frame if offset == pm.IDENTITY else pm.compose(frame, pm.invert(offset))


def place(client: int, body_id: int, frame: Pose) -> None:
    """Put the base's centre-of-mass frame at `frame`. This zeroes its velocity."""
    p.resetBasePositionAndOrientation(body_id, frame[0], frame[1], client)


def place_pivot(client: int, body_id: int, pose: Pose) -> None:
    place(client, body_id, pm.compose(pose, inertial_offset(client, body_id)))


def velocity(client: int, body_id: int) -> Twist:
    linear, angular = p.getBaseVelocity(body_id, client)
    return linear, angular


def motion(client: int, body_id: int, link: int) -> tuple[Pose, Vec, Vec]:
    """Return a link's centre-of-mass frame, and its linear and angular velocity."""
    frame, linear, angular = rigid_motion(client, body_id, link)
    if link == BASE and (linear, angular) != pm.NO_TWIST and is_soft(client, body_id):
        return frame, *pm.NO_TWIST  # the engine leaves a soft body's unset
    return frame, linear, angular


def rigid_motion(client: int, body_id: int, link: int) -> tuple[Pose, Vec, Vec]:
    """Return what `motion` does, for a body that is known not to be soft."""
    if link == BASE:
        linear, angular = p.getBaseVelocity(body_id, client)
        return p.getBasePositionAndOrientation(body_id, client), linear, angular
    state = p.getLinkState(body_id, link, 1, 1, client)
    return (state[0], state[1]), state[6], state[7]


def link_states(client: int, body_id: int, numbers: Sequence[int]) -> tuple[LinkState, ...]:
    """Return the frames and twists of some links. The base cannot be one of them."""
    rows = p.getLinkStates(body_id, numbers, 1, 1, client)
    return tuple([LinkState(row[:2], row[6:]) for row in rows])


def push(client: int, body_id: int, link: int, force: Vec, at: Vec, torque: Vec = pm.ZERO) -> None:
    """Apply a force and a torque, in world axes, during the next stepSimulation."""
    p.applyExternalForce(body_id, link, force, at, p.WORLD_FRAME, client)
    if torque != pm.ZERO:
        p.applyExternalTorque(body_id, link, torque, p.WORLD_FRAME, client)


def set_velocity(client: int, body_id: int, linear: Vec, angular: Vec) -> None:
    p.resetBaseVelocity(body_id, linear, angular, client)


def place_moving(client: int, body_id: int, frame: Pose, twist: Twist) -> None:
    """Put the base's centre-of-mass frame at `frame`, and give it this twist."""
    p.resetBasePositionAndOrientation(body_id, frame[0], frame[1], client)  # first, as it zeroes the velocity
    p.resetBaseVelocity(body_id, twist[0], twist[1], client)


def place_many_moving(client: int, body_ids: list[int], rows: checks.Array, given: Sequence[bool]) -> None:
    """Do what `place_moving` does for many bodies, with no Python loop.

    A position, a quaternion and a twist are 13 numbers. A row has those that are `given`, and the rest are 0.
    """
    numbers, zeros, clients = iter(rows.ravel().data), repeat(0.0), repeat(client)
    x, y, z, qx, qy, qz, qw, vx, vy, vz, wx, wy, wz = [numbers if present else zeros for present in given]
    # Each call takes its numbers in turn. With `strict=` on these zips, a tick of 100 decks is slower.
    poses = map(p.resetBasePositionAndOrientation, body_ids, zip(x, y, z), zip(qx, qy, qz, qw), clients)  # noqa: B905
    twists = map(p.resetBaseVelocity, body_ids, zip(vx, vy, vz), zip(wx, wy, wz), clients)  # noqa: B905
    deque(zip(poses, twists), 0)  # noqa: B905


def wake(client: int, body_id: int, maximal: bool | None = None) -> None:
    """Wake a sleeping body. Nothing else does: neither a moving floor nor a new pose or velocity."""
    if is_maximal(client, body_id) if maximal is None else maximal:
        keep_awake(client, body_id)  # for these, WAKE_UP would also switch sleeping on
    else:
        p.changeDynamics(body_id, BASE, activationState=p.ACTIVATION_STATE_WAKE_UP, physicsClientId=client)


def keep_awake(client: int, body_id: int) -> None:
    for state in (p.ACTIVATION_STATE_WAKE_UP, p.ACTIVATION_STATE_DISABLE_SLEEPING):
        p.changeDynamics(body_id, BASE, activationState=state, physicsClientId=client)


def drop_contacts(client: int, body_id: int) -> None:
    """Make the engine find the body's boxes and contacts anew, by filtering it against itself."""
    p.setCollisionFilterPair(body_id, body_id, BASE, BASE, 0, client)


def bounds(client: int, body_id: int, of_links: Sequence[int] = ()) -> tuple[Vec, Vec]:
    """Return the corners of the axis-aligned box round some links, or all that have a collision shape."""
    boxes = [p.getAABB(body_id, link, client) for link in of_links or solid_links(client, body_id)]
    x0, y0, z0 = map(min, zip(*(box[0] for box in boxes), strict=True))
    x1, y1, z1 = map(max, zip(*(box[1] for box in boxes), strict=True))
    return (x0, y0, z0), (x1, y1, z1)
