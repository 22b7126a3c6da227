"""Reading the engine's contacts."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import pybullet as p

from bulletmovers.bullet import bodies
from bulletmovers.core import pose as pm
from bulletmovers.core.pose import Vec

Contact: TypeAlias = tuple[Any, ...]
"""A row of getContactPoints. Its normal is the direction in which B pushes A."""
A, B, LINK_A, LINK_B, POINT, POINT_ON_B, NORMAL, GAP, FORCE = 1, 2, 3, 4, 5, 6, 7, 8, 9


def of_last_step(client: int, body_id: int = -1) -> Sequence[Contact]:
    """Those of the whole world, or of one body, as A. Either way the engine scans all pairs.

    They are sorted, because the engine's order depends on its broadphase, which no restore resets.
    """
    return sorted(p.getContactPoints(body_id, physicsClientId=client))


def closest(client: int, a: int, b: int, within: float) -> Sequence[Contact]:
    """The points at which two bodies are within this distance (m), from where they are now."""
    points: Sequence[Contact] = p.getClosestPoints(a, b, within, physicsClientId=client)
    return points


def bodies_in_box(client: int, low: Vec, high: Vec) -> set[int]:
    """By their boxes, which date from the start of the last step."""
    return {body_id for body_id, _ in p.getOverlappingObjects(low, high, client) or ()}


def friction(client: int, contact: Contact) -> float:
    """A contact's friction is the product of its two links' values."""
    of_a = bodies.friction(client, contact[A], contact[LINK_A])
    return of_a * bodies.friction(client, contact[B], contact[LINK_B])


def force_on_a(contact: Contact) -> Vec:
    """The normal force and the two of friction, summed."""
    normal = pm.scale(contact[NORMAL], contact[FORCE])
    return pm.add_scaled(pm.add_scaled(normal, contact[11], contact[10]), contact[13], contact[12])
