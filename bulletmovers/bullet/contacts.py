"""Asking the engine what touches what: contacts, closest points, overlaps, and probes with no body."""

from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from itertools import repeat
from typing import Any, NamedTuple, TypeAlias

import pybullet as p

from bulletmovers.bullet import bodies
from bulletmovers.core import pose as pm
from bulletmovers.core.pose import Pose, Vec

Contact: TypeAlias = tuple[Any, ...]
"""A row of getContactPoints. Its normal is the direction in which B pushes A."""
A, B, LINK_A, LINK_B, POINT, POINT_ON_B, NORMAL, GAP, FORCE = 1, 2, 3, 4, 5, 6, 7, 8, 9

Overlaps: TypeAlias = tuple[tuple[int, int], ...] | None
"""Pairs of a body and a link."""

MOST_FRICTION = 10.0
"""The engine gives no contact more."""


def of_last_step(
    client: int, body_id: int = -1, on_unnamed: Callable[[int], None] | None = None
) -> Sequence[Contact]:
    """Return the contacts of the whole world, or those of one body, which is then A.

    Either way the engine scans all pairs. The contacts are sorted, because the engine's order depends on its
    broadphase, which no restore resets. Contacts with the unnamed links of a model in maximal coordinates are
    left out, and `on_unnamed` is told the other body of each.
    """
    points = p.getContactPoints(body_id, physicsClientId=client)
    named = sorted([point for point in points if point[A] >= 0 and point[B] >= 0])
    if on_unnamed is not None and len(named) < len(points):
        for other in {max(point[A], point[B]) for point in points if min(point[A], point[B]) < 0}:
            on_unnamed(other)
    return named


def closest(client: int, a: int, b: int, within: float) -> Sequence[Contact]:
    """Return the points at which two bodies are within this distance (m), as they stand now."""
    points: Sequence[Contact] = p.getClosestPoints(a, b, within, physicsClientId=client)
    return points


def detect(client: int) -> None:
    """Have the engine look for contacts, as it does in a step, and add them to those that it has."""
    p.performCollisionDetection(client)


def bodies_in_box(client: int, low: Vec, high: Vec) -> set[int]:
    """Return the bodies whose bounding boxes overlap this one. Those date from the last step's start."""
    return {body_id for body_id, _ in p.getOverlappingObjects(low, high, client) or ()}


def overlaps(client: int, lows: Sequence[Vec], highs: Sequence[Vec]) -> list[Overlaps]:
    """Do what `bodies_in_box` does for many boxes, and leave the answers as the engine gives them."""
    return list(map(p.getOverlappingObjects, lows, highs, repeat(client)))


def friction(client: int, contact: Contact) -> float:
    """Return a contact's friction, which is the product of its two links' values, up to the engine's cap."""
    of_a = bodies.friction(client, contact[A], contact[LINK_A])
    return min(MOST_FRICTION, of_a * bodies.friction(client, contact[B], contact[LINK_B]))


def force_on_a(points: Iterable[Contact]) -> Vec:
    """Return the sum of some contacts' forces on A: of each, the normal force and the two of friction."""
    x = y = z = 0.0
    for point in points:  # written out, as it runs for every rider in a scan
        (nx, ny, nz), _, normal, first, (ax, ay, az), second, (bx, by, bz) = point[NORMAL:]
        x += normal * nx + first * ax + second * bx
        y += normal * ny + first * ay + second * by
        z += normal * nz + first * az + second * bz
    return x, y, z


def forces_on(client: int, body_ids: Container[int], substeps: int) -> Iterator[tuple[int, Contact, Vec]]:
    """Yield each of these bodies with each of its contacts in the last step, and that one's force on it.

    With substeps, the engine's forces read that many times too low. Asked for one body's contacts, it may
    swap their ends without turning their friction round, so this goes through those of the whole world.
    """
    for contact in of_last_step(client):
        for body_id, side in ((contact[A], substeps), (contact[B], -substeps)):
            if body_id in body_ids:
                yield body_id, contact, pm.scale(force_on_a([contact]), side)


class Probe(NamedTuple):
    """A collision shape with no body, for asking what would be in the way somewhere.

    The engine keeps the shape until `resetSimulation`.
    """

    client: int
    shape: int

    def closest(self, pose: Pose, body_id: int, within: float) -> Sequence[Contact]:
        """Return its closest points to a body, with the probe as A and its centre at `pose`.

        Collision filters are ignored, so this also finds a body that collides with nothing.
        """
        points: Sequence[Contact] = p.getClosestPoints(
            -1,
            body_id,
            within,
            collisionShapeA=self.shape,
            collisionShapePositionA=pose[0],
            collisionShapeOrientationA=pose[1],
            physicsClientId=self.client,
        )
        return points


def cylinder_probe(client: int, radius: float, height: float) -> Probe:
    return Probe(
        client, p.createCollisionShape(p.GEOM_CYLINDER, radius, height=height, physicsClientId=client)
    )


def point_probe(client: int) -> Probe:
    return Probe(client, p.createCollisionShape(p.GEOM_SPHERE, 1e-4, physicsClientId=client))


def box_probe(client: int, size: Vec) -> Probe:
    half = pm.scale(size, 0.5)
    return Probe(client, p.createCollisionShape(p.GEOM_BOX, halfExtents=half, physicsClientId=client))
