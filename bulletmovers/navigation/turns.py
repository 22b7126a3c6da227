"""Taking turns at narrow places: all who go one way may be in one together."""

import itertools
from collections.abc import Hashable, Iterable
from typing import NamedTuple

from bulletmovers.core import pose as pm
from bulletmovers.core.pose import Vec
from bulletmovers.navigation.way import Cell, Narrows

_PATIENCE = 15.0  # s of waiting, after which nobody new is let in from the other side
_OPPOSED = -0.1  # the cosine between two directions
_AROUND = list(itertools.product((-1, 0, 1), repeat=3))


class Request(NamedTuple):
    who: Hashable
    narrows: Narrows
    since: float
    holds: bool
    """Whether it has its turn already."""
    inside: bool


def granted(requests: Iterable[Request], now: float) -> set[Hashable]:
    """Those who have their turn keep it. Next come those who stand inside, and then those who came first."""
    taken: dict[Cell, set[Vec]] = {}
    result = set()
    for request in sorted(
        requests, key=lambda request: (not request.holds, not request.inside, request.since)
    ):
        free = request.holds or not _is_opposed(request.narrows, taken)
        if free:
            result.add(request.who)
        if free or now - request.since > _PATIENCE:
            for cell, heading in request.narrows.cells:
                taken.setdefault(cell, set()).add(heading)
    return result


def _is_opposed(narrows: Narrows, taken: dict[Cell, set[Vec]]) -> bool:
    return any(
        pm.dot(heading, other) < _OPPOSED
        for (x, y, z), heading in narrows.cells
        for i, j, k in _AROUND
        for other in taken.get((x + i, y + j, z + k), ())
    )
