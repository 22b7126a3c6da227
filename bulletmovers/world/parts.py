"""Part: a body or one of its links, and the checks of the arguments that name one."""

from __future__ import annotations

from typing import Any, Protocol, TypeAlias

from bulletmovers.bullet import bodies, joints, unusual
from bulletmovers.bullet.bodies import BASE
from bulletmovers.bullet.changes import LENT_MASS, Changes
from bulletmovers.bullet.client import Client
from bulletmovers.core import checks
from bulletmovers.core import pose as pm
from bulletmovers.core.errors import BulletMoversError
from bulletmovers.core.pose import Pose
from bulletmovers.kinematics.deck import Deck
from bulletmovers.kinematics.pose_table import PoseTable
from bulletmovers.world.kinematic_body import KinematicBody, deck_among
from bulletmovers.world.schedule import TASK, Task
from bulletmovers.world.subsystems import Subsystems


class Steered(Protocol):
    """An agent or a vehicle."""

    @property
    def body_id(self) -> int: ...


BodyLike: TypeAlias = int | KinematicBody | Steered
"""A body id, or a KinematicBody, an agent or a vehicle, each of which stands for its body."""
PartLike: TypeAlias = BodyLike | tuple[BodyLike, int]


class Part:
    """One link of one body. It is never mistaken for a later body that gets the same id."""

    def __init__(self, client: Client, poses: PoseTable, body_id: int, link: int = BASE) -> None:
        self._connection, self._poses = client, poses
        self.client, self.id, self.link = client.id, body_id, link
        self.token = bodies.token(client.id, body_id)

    @property
    def deck(self) -> Deck | None:
        """Its body's row in the pose table, if that body is kinematic."""
        return self._poses.of(self.token)

    def world_is_open(self) -> bool:
        return self._connection.is_open()

    def exists(self) -> bool:
        return bodies.alive(self.client, self.token)

    def check(self) -> None:
        """Raise an error if its body was removed, or its world is closed."""
        self._connection.check_open()
        if not self.exists():
            raise bodies.stale(self.id)

    def moves_base(self) -> bool:
        """Return whether it is its body's base, or is rigidly fixed to that."""
        return joints.fixed_to_base(self.client, self.id, self.link)

    def is_dynamic(self) -> bool:
        """Return whether forces can move it."""
        scripted = self.deck is not None and self.deck.joints is not None
        return bool(bodies.mass(self.client, self.id).kg) or not (scripted or self.moves_base())

    def pose(self) -> Pose:
        """Return its link frame: as commanded if its body is kinematic, and else where the engine has it."""
        deck = self.deck
        if deck is None:
            return bodies.pivot(self.client, self.id, self.link)
        return deck.pivots.target if self.link == BASE else pm.compose(deck.pivots.target, self._on_base())

    def base_for(self, pose: Pose) -> Pose:
        """Return the pivot that its body must have for it to be at `pose`."""
        return pose if self.link == BASE else pm.compose(pose, pm.invert(self._on_base()))

    def from_centre(self, frame: Pose) -> Pose:
        """Convert a frame from the axes of its link frame to those of its centre of mass."""
        return pm.compose(pm.invert(bodies.inertial_offset(self.client, self.id, self.link)), frame)

    def _on_base(self) -> Pose:
        scripted = None if self.deck is None else self.deck.joints
        if scripted is not None:
            return scripted.linkage.frame(pm.IDENTITY, scripted.target, self.link)
        base = bodies.pivot(self.client, self.id)
        return pm.compose(pm.invert(base), bodies.pivot(self.client, self.id, self.link))


def id_of(subsystems: Subsystems, name: str, value: Any) -> int:
    """Check an argument that is a BodyLike of this world and is rigid, and return the body's id."""
    body_id = any_id_of(subsystems, name, value)
    if bodies.is_soft(subsystems.client.id, body_id):
        raise ValueError(f"{name} must be a rigid body, but {unusual.soft(body_id)}")
    return body_id


def any_id_of(subsystems: Subsystems, name: str, value: Any) -> int:
    """Check an argument that is a BodyLike of this world, be it rigid or soft, and return the body's id."""
    client, task = subsystems.client, getattr(value, TASK, None)
    client.check_open()
    if isinstance(value, KinematicBody):
        return deck_among(subsystems.decks, name, value).id
    if not isinstance(task, Task) or task.steered_body is None:
        return bodies.checked_id(client.id, name, value)
    if task.client is not client:
        raise ValueError(f"{name} belongs to another world")
    if not bodies.alive(client.id, task.steered_body):
        raise bodies.stale(task.steered_body.body_id)
    return task.steered_body.body_id


def part_of(subsystems: Subsystems, name: str, value: Any) -> Part:
    """Check an argument that names a body, or is a pair of a body and a link's index."""
    if isinstance(value, (tuple, list)) and len(value) != 2:
        raise ValueError(f"{name} must be a body, an id or (id, link_index), got {checks.show(value)}")
    body, link = value if isinstance(value, (tuple, list)) else (value, BASE)
    body_id = id_of(subsystems, name, body)
    last = bodies.links(subsystems.client.id, body_id)[-1]
    link = checks.integer(f"the link index of {name}", link, least=BASE, most=last)
    return Part(subsystems.client, subsystems.poses, body_id, link)


def steerable_body(subsystems: Subsystems, value: Any) -> Part:
    """Check an argument `body_id`, which must be a dynamic multibody that nothing steers yet."""
    client, body_id = subsystems.client.id, id_of(subsystems, "body_id", value)
    subsystems.decks.check_free(body_id)
    if bodies.is_maximal(client, body_id):
        raise BulletMoversError(f"body {body_id} was made with useMaximalCoordinates=True; make it without")
    if not bodies.mass(client, body_id).kg or subsystems.changes.has((body_id, LENT_MASS)):
        raise BulletMoversError(f"body {body_id} has a fixed base (mass 0), so it cannot be steered")
    return Part(subsystems.client, subsystems.poses, body_id)


def take_control(task: Task, body: Part, changes: Changes) -> None:
    """Make a controller the one that steers a dynamic body. The body's damping and speed limit go."""
    task.schedule.claim(task, body.token)
    task.steered_body, task.bodies = body.token, (body.token,)
    changes.undamp(body.token)
    changes.lift_speed_limit(body.token)
