"""Way: a path over one surface, with the narrow places on it."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator
from typing import NamedTuple, TypeAlias

from bulletmovers.core import pose as pm
from bulletmovers.core.paths import flat_direction
from bulletmovers.core.pose import Vec
from bulletmovers.navmesh.search import Root, Search
from bulletmovers.navmesh.surface import Spot, Surface, look, nearest_spot

Cell: TypeAlias = tuple[int, int, int]

_ELBOW = 0.4  # of its radius, that it keeps from corners where there is room
_PASSING = 0.5  # m that two need to spare, to pass each other
_SAMPLE = 0.2  # m between the points at which the width is measured
_BREATHER = 2.0  # m; narrow places that are closer count as one
_CELL, _STOREY = 0.5, 1.0  # m
_AXES = [(math.cos(angle), math.sin(angle)) for angle in (0.0, 0.25 * math.pi, 0.5 * math.pi, 0.75 * math.pi)]


class Narrows(NamedTuple):
    """A stretch with no room to pass. Its ends are in metres before the end of the way."""

    start: float
    end: float
    cells: tuple[tuple[Cell, Vec], ...]
    """Along its middle, each with the direction of travel."""


class Way(NamedTuple):
    corners: tuple[Spot, ...]
    left: tuple[float, ...]
    """The length that is left, at each corner."""
    narrows: tuple[Narrows, ...]


def search(surface: Surface, start: Spot, goal: Spot) -> Root | None:
    return Search(surface, start.point, [start.triangle], goal.point, [goal.triangle]).run()


def way_between(surface: Surface, start: Spot, goal: Spot, radius: float) -> Way | None:
    root = search(surface, start, goal)
    if root is None:
        return None
    points = [root.point]
    while (root := root.parent) is not None:
        points.append(root.point)
    points.reverse()
    bends = (
        _eased(surface, points[i - 1], points[i], points[i + 1], _ELBOW * radius)
        for i in range(1, len(points) - 1)
    )
    corners = (start, *bends, goal)
    lengths = [pm.flat_distance(a.point, b.point) for a, b in itertools.pairwise(corners)]
    left = tuple(itertools.accumulate(reversed(lengths), initial=0.0))[::-1]
    return Way(corners, left, _joined(_narrow_places(surface, corners, left, 2.0 * radius + _PASSING)))


def _eased(surface: Surface, before: Vec, corner: Vec, after: Vec, elbow: float) -> Spot:
    """The corner, moved away from the wall that it bends round: at most half the way to the next."""
    outward = flat_direction(pm.ZERO, pm.add(flat_direction(before, corner), flat_direction(after, corner)))
    spot = nearest_spot(surface, pm.add_scaled(corner, outward, 1e-3))
    room = pm.flat_distance(
        look(surface, spot, *pm.add_scaled(corner, outward, 2 * elbow)[:2])[0].point, corner
    )
    return look(surface, spot, *pm.add_scaled(corner, outward, 0.5 * room)[:2])[0]


def _narrow_places(
    surface: Surface, corners: tuple[Spot, ...], left: tuple[float, ...], width: float
) -> Iterator[Narrows]:
    for index, (spot, end) in enumerate(itertools.pairwise(corners)):
        heading, length = flat_direction(spot.point, end.point), left[index] - left[index + 1]
        distances = [i * _SAMPLE for i in range(math.ceil(length / _SAMPLE))]
        points = [pm.add_scaled(spot.point, heading, distance)[:2] for distance in distances]
        for i in surface.near_a_border(points, 0.5 * width):
            spot = look(surface, spot, *points[i])[0]
            if (middle := _middle_if_narrow(surface, spot, width)) is not None:
                cell = round(middle[0] / _CELL), round(middle[1] / _CELL), round(middle[2] / _STOREY)
                yield Narrows(left[index] - distances[i], left[index] - distances[i], ((cell, heading),))


def _middle_if_narrow(surface: Surface, spot: Spot, width: float) -> Vec | None:
    """Of the shortest line across the surface through a spot."""
    (x, y, _), middle = spot.point, None
    for dx, dy in _AXES:
        one, wall = look(surface, spot, x + width * dx, y + width * dy)
        if wall is not None:
            rest = width - pm.flat_distance(one.point, spot.point)
            other, wall = look(surface, spot, x - rest * dx, y - rest * dy)
            if wall is not None:
                width = pm.flat_distance(one.point, other.point)
                middle = pm.scale(pm.add(one.point, other.point), 0.5)
    return middle


def _joined(places: Iterator[Narrows]) -> tuple[Narrows, ...]:
    runs: list[list[Narrows]] = []
    for place in places:
        if not runs or runs[-1][-1].end - place.start > _BREATHER:
            runs.append([])
        runs[-1].append(place)
    return tuple(
        Narrows(run[0].start, run[-1].end, tuple(dict(p.cells[0] for p in run).items())) for run in runs
    )
