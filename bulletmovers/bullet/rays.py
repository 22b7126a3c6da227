"""Ray casts."""

import itertools
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
import pybullet as p

from bulletmovers.core.checks import Array
from bulletmovers.core.pose import ZERO, Vec

Hit: TypeAlias = tuple[int, int, float, Vec, Vec]
"""Body id (-1 for a miss), link, fraction of the ray, point and normal."""

_MISS: Hit = (-1, -1, 1.0, ZERO, ZERO)
_BATCH = 128  # rays a call: so few that their results die before the garbage collector gets to them


class Hits(NamedTuple):
    found: np.ndarray
    points: Array
    normals: Array


def cast(
    client: int, starts: Sequence[Vec], ends: Sequence[Vec], through: Collection[int] = ()
) -> Sequence[Hit]:
    """Return the first hit of each ray. A ray that starts inside a convex shape does not hit it.

    The engine now and then reports such a shape all the same, at no distance. Which of two it reports depends
    on its broadphase, so a replay could differ. Such a hit therefore counts as a miss. The rays pass
    `through` the bodies with those ids.
    """
    hits = [hit if hit[2] else _MISS for hit in p.rayTestBatch(starts, ends, 1, physicsClientId=client)]
    for i, hit in enumerate(hits) if through else ():
        if hit[0] in through:
            beyond = (
                each for each in _all_hits(client, starts[i], ends[i]) if each[2] and each[0] not in through
            )
            hits[i] = min(beyond, key=lambda each: (each[2], each[0]), default=_MISS)
    return hits


def cast_many(client: int, starts: Array, ends: Array, wanted: Collection[int]) -> Hits:
    """Return each ray's first hit on one of the `wanted` bodies. The rays pass through all others."""
    result = Hits(np.zeros(len(starts), bool), np.zeros_like(starts), np.zeros_like(starts))
    for first in range(0, len(starts), _BATCH):
        begin, end = (
            list(zip(*rays[first : first + _BATCH].T.tolist(), strict=True)) for rays in (starts, ends)
        )
        hits = p.rayTestBatch(begin, end, 1, physicsClientId=client)
        found = {i: hit for i, hit in enumerate(hits) if hit[0] >= 0}
        hidden = [i for i, hit in found.items() if hit[0] not in wanted]
        for i in hidden:
            del found[i]
        number = 0
        while hidden:  # go through all of these rays' hits, which the engine numbers in no order
            again = [begin[i] for i in hidden], [end[i] for i in hidden]
            hits = p.rayTestBatch(*again, 1, reportHitNumber=number, physicsClientId=client)
            for i, hit in zip(hidden, hits, strict=True):
                if hit[0] in wanted and (i not in found or hit[2] < found[i][2]):
                    found[i] = hit
            hidden, number = [i for i, hit in zip(hidden, hits, strict=True) if hit[0] >= 0], number + 1
        if found:
            rows = first + np.fromiter(found, int)
            result.found[rows] = True
            values = np.array([hit[3] + hit[4] for hit in found.values()])
            result.points[rows], result.normals[rows] = values[:, :3], values[:, 3:]
    return result


def meets_another(client: int, start: Vec, end: Vec, body_id: int) -> bool:
    """Return whether a ray meets any body but this one."""
    return any(hit[0] != body_id for hit in _all_hits(client, start, end))


def _all_hits(client: int, start: Vec, end: Vec) -> Iterator[Hit]:
    """Yield every hit of one ray, in no order."""
    for number in itertools.count():
        hit = p.rayTestBatch([start], [end], 1, reportHitNumber=number, physicsClientId=client)[0]
        if hit[0] < 0:
            return
        yield hit
