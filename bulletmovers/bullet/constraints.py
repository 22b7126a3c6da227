"""Constraints, and switching collisions between two bodies."""

import itertools
from typing import NamedTuple

import pybullet as p

from bulletmovers.bullet import bodies
from bulletmovers.core.errors import BulletMoversError
from bulletmovers.core.pose import ZERO, Pose

_UNBREAKABLE = 1e9  # N; the engine's default gives way under a robot arm


class WeldConstraint(NamedTuple):
    """Two frames to hold together. Each is given in the centre-of-mass frame of its (body, link)."""

    parent: tuple[int, int]
    child: tuple[int, int]
    on_parent: Pose
    on_child: Pose


def create(client: int, weld: WeldConstraint) -> int:
    parent, child, on_parent, on_child = weld
    frames = on_parent[0], on_child[0], on_parent[1], on_child[1]
    try:
        constraint = int(p.createConstraint(*parent, *child, p.JOINT_FIXED, ZERO, *frames, client))
    except p.error as error:
        raise BulletMoversError(f"the engine cannot join bodies {parent[0]} and {child[0]}") from error
    p.changeConstraint(constraint, maxForce=_UNBREAKABLE, physicsClientId=client)
    return constraint


def create_idle_gear(client: int, a: tuple[int, int], b: tuple[int, int]) -> int:
    """Join the islands of two (body, link), by a gear with no force. It gives the solver no row."""
    return _create_idle(client, a, b, p.JOINT_GEAR)


def create_idle_pin(client: int, a: tuple[int, int], b: tuple[int, int]) -> int:
    """Join two islands where `b` is in maximal coordinates, and so takes no gear. It adds idle rows."""
    return _create_idle(client, a, b, p.JOINT_POINT2POINT)


def _create_idle(client: int, a: tuple[int, int], b: tuple[int, int], kind: int) -> int:
    constraint = int(p.createConstraint(*a, *b, kind, ZERO, ZERO, ZERO, physicsClientId=client))
    p.changeConstraint(constraint, maxForce=0, physicsClientId=client)
    return constraint


def all_ids(client: int) -> list[int]:
    return list(map(p.getConstraintUniqueId, range(p.getNumConstraints(client)), itertools.repeat(client)))


def bodies_of(client: int, constraint: int) -> tuple[int, int]:
    """Return a constraint's parent and its child. The child is -1 if it is the world."""
    info = p.getConstraintInfo(constraint, client)
    return info[0], info[2]


def refit(client: int, constraint: int, on_child: Pose) -> None:
    """Move a constraint's frame on its child. The frame on its parent cannot be changed."""
    p.changeConstraint(constraint, *on_child, maxForce=_UNBREAKABLE, physicsClientId=client)


def remove(client: int, constraint: int) -> None:
    p.removeConstraint(constraint, client)


def link_pairs(client: int, a: int, b: int) -> tuple[tuple[int, int], ...]:
    return tuple(itertools.product(bodies.solid_links(client, a), bodies.solid_links(client, b)))


def set_collisions(client: int, a: int, b: int, pairs: tuple[tuple[int, int], ...], on: bool) -> None:
    for link_a, link_b in pairs:
        p.setCollisionFilterPair(a, b, link_a, link_b, int(on), client)
