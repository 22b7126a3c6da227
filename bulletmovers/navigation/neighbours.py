"""Who is near whom."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bulletmovers.navigation.member import Member

MOST = 8
_SIGHT = 2.5  # m between two bodies, within which they heed each other


class Neighbour(NamedTuple):
    member: Member
    x: float
    y: float
    distance: float
    reach: float
    """The distance at which the two touch."""


def neighbours_of(members: Sequence[Member]) -> list[list[Neighbour]]:
    """For each, the nearest first."""
    from scipy.spatial import KDTree

    places = np.array([member.position for member in members]) * (1.0, 1.0, 2.0)  # other floors are far
    furthest = _SIGHT + 2.0 * max(member.radius for member in members)
    rows = KDTree(places).query(places, MOST + 1, distance_upper_bound=furthest)[1]
    result = []
    for member, row in zip(members, np.asarray(rows)[:, 1:].tolist(), strict=True):
        (x, y, z), near = member.position, []
        for other in [members[index] for index in row if index < len(members)]:
            dx, dy, dz = other.position[0] - x, other.position[1] - y, other.position[2] - z
            distance, reach = math.hypot(dx, dy), member.radius + other.radius
            if 0.0 < distance < _SIGHT + reach and -other.height < dz < member.height:
                near.append(Neighbour(other, dx, dy, distance, reach))
        result.append(near)
    return result
