"""Bodies that the engine tells too little about: how to recognise them, and the words that name them.

A host's scene may hold three kinds:

- A body whose collision mask lacks the bit 1. No ray can hit it, and neither its group nor its mask can be
  read.
- A model with joints in maximal coordinates. Its links are rigid bodies with no ids.
- A soft body. It has no mass, velocity or shape that can be read, and no saved state.

A feature that would go wrong on one warns or raises, with a reason from here.
"""

import itertools
import math
import warnings
from collections.abc import Iterator

import numpy as np
import pybullet as p

from bulletmovers.bullet import bodies, contacts
from bulletmovers.bullet.contacts import GAP, LINK_B, NORMAL, POINT_ON_B, Contact
from bulletmovers.core import pose as pm
from bulletmovers.core.pose import Vec
from bulletmovers.core.stored import LARGEST

UNNAMED_LINKS = (
    "a model with joints was loaded with useMaximalCoordinates=True, so the engine gives its links no ids "
    "(load it without)"
)

_DEFAULT_GROUPS = 0b11  # the engine puts a body that can move in group 1, and a fixed one in group 2
_PLANE_REACH = (100.0, 100.0, 100.0)  # m from a plane's origin within which rays look for it
_NEAR = 0.003  # m round a point of a surface at which rays are aimed, as the point may be on an edge
_CLEAR = 0.05  # m from a surface or a box at which rays start
_TRIED = 24  # points of a surface at which rays are aimed
_AXES: tuple[Vec, ...] = (0.0, 0.0, 1.0), (1.0, 0.0, 0.0), (0.0, 1.0, 0.0)
_GRID = 8  # rays along each edge of the box in which unnamed links are looked for

_Ray = tuple[Vec, Vec]


def warn(reason: str, consequence: str) -> None:
    warnings.warn(f"{consequence}, because {reason}", stacklevel=2)


def soft(body_id: int) -> str:
    """Return the reason to give for a soft body."""
    return f"body {body_id} is a soft body"


def why_rays_miss(client: int, body_id: int) -> str | None:
    """Return why rays cannot find all of a rigid body, and the cure. None if they can."""
    if has_unnamed_links(client, body_id):
        return UNNAMED_LINKS
    if any(_is_hidden(client, body_id, link) for link in bodies.solid_links(client, body_id)):
        return (
            f"no ray can hit body {body_id}: its collision mask lacks the bit 1 (unless it is meant to "
            "collide with nothing, add 1 to the mask in setCollisionFilterGroupMask)"
        )
    return None


def has_own_filter(client: int, body_id: int, link: int) -> bool:
    """Return whether a link's collision group or mask is surely not the default. Not every change shows."""
    ray = _ray_onto(client, body_id, link)
    if ray is None:
        return bool(_surface_points(client, body_id, link))
    return _hits(client, ray, body_id, link, ~_DEFAULT_GROUPS)


def has_unnamed_links(client: int, body_id: int) -> bool:
    """Return whether a body is the base of a jointed model in maximal coordinates.

    The engine lists all of such a model's visual shapes as the base's, and rays find its links with the id
    -1.
    """
    if not bodies.is_maximal(client, body_id) or len(p.getVisualShapeData(body_id, 0, client)) < 2:
        return False
    low, high = _box_of(client, body_id, bodies.BASE)
    reach = np.subtract(high, low).max()
    lines = np.linspace(np.subtract(low, reach), np.add(high, reach), _GRID).T
    points = np.stack(np.meshgrid(*lines, indexing="ij"), axis=-1)
    starts, ends = (
        np.concatenate([points.take(side, axis).reshape(-1, 3) for axis in range(3)]).tolist()
        for side in (0, -1)
    )
    hits = p.rayTestBatch(starts + ends, ends + starts, 1, physicsClientId=client)
    return any(hit[0] < 0 and hit[2] < 1.0 for hit in hits)


def _is_hidden(client: int, body_id: int, link: int) -> bool:
    """Return whether a link has a collision shape that no ray hits."""
    return _ray_onto(client, body_id, link) is None and bool(_surface_points(client, body_id, link))


def _ray_onto(client: int, body_id: int, link: int) -> _Ray | None:
    """Return a ray that hits a link. For most shapes, one through the middle of its box will do."""

    def candidates() -> Iterator[_Ray]:
        yield from _rays_through(client, body_id, link)
        for point, axis, side in itertools.product(_surface_points(client, body_id, link), _AXES, (1, -1)):
            at, normal = pm.add_scaled(point[POINT_ON_B], axis, side * _NEAR), point[NORMAL]
            yield pm.add_scaled(at, normal, _CLEAR), pm.add_scaled(at, normal, -_CLEAR)

    return next((ray for ray in candidates() if _hits(client, ray, body_id, link)), None)


def _rays_through(client: int, body_id: int, link: int) -> list[_Ray]:
    """Return a ray along each axis, through the middle of a link's box."""
    low, high = _box_of(client, body_id, link)
    middle = pm.scale(pm.add(low, high), 0.5)
    halves = (pm.scale(axis, 0.5 * pm.dot(pm.sub(high, low), axis) + _CLEAR) for axis in _AXES)
    return [(pm.add(middle, half), pm.sub(middle, half)) for half in halves]


def _surface_points(client: int, body_id: int, link: int) -> list[Contact]:
    """Return points of a link's collision shape, if it has one. Unlike rays, a probe ignores all filters."""
    places = [end for ray in _rays_through(client, body_id, link) for end in ray]
    reach, probe = math.dist(*_box_of(client, body_id, link)) + 1.0, contacts.box_probe(client, (_NEAR,) * 3)
    points = [point for place in places for point in probe.closest((place, pm.NO_TURN), body_id, reach)]
    return sorted((point for point in points if point[LINK_B] == link), key=lambda point: point[GAP])[:_TRIED]


def _box_of(client: int, body_id: int, link: int) -> tuple[Vec, Vec]:
    low, high = p.getAABB(body_id, link, client)
    if math.dist(low, high) < LARGEST:
        return low, high
    centre = bodies.centre(client, body_id, link)[0]  # a plane's box has no end
    return pm.sub(centre, _PLANE_REACH), pm.add(centre, _PLANE_REACH)


def _hits(client: int, ray: _Ray, body_id: int, link: int, groups: int = -1) -> bool:
    """Return whether a ray that sees only these collision groups meets a link, behind any others."""
    for number in itertools.count():
        ((found, found_link, fraction, _, _),) = p.rayTestBatch(
            [ray[0]], [ray[1]], 1, reportHitNumber=number, collisionFilterMask=groups, physicsClientId=client
        )
        if (found, found_link) == (body_id, link) or (found < 0 and fraction == 1.0):
            break
    return bool(found >= 0)
