"""Cells: a course cut so finely that bounds which hold at three places in a cell hold throughout it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bulletmovers.core.checks import Array
from bulletmovers.motion.course import Course
from bulletmovers.motion.limits import Limit, terms_along

_FEWEST, _MOST = 64, 20_000  # cells along a straight course; turns add to them
_LONGEST = 0.25  # m, unless that makes too many
_MOST_TURN = 0.03  # rad of yaw
_PLACES = np.array([1e-6, 0.5, 1.0 - 1e-6])  # just inside, as the angular acceleration may jump at an edge
_NOTHING = 1e-7  # a capacity or a demand that is only rounding


class Cells(NamedTuple):
    edges: Array
    """Distances in the direction of travel."""
    a: Array
    """The terms' factors of the acceleration, for each cell and each of its three places."""
    b: Array
    """Their factors of the speed squared."""
    rows: Array
    """Each of these, times the terms, may be at most 1."""

    @staticmethod
    def of(course: Course, limits: Sequence[Limit]) -> Cells:
        edges = _edges(course)
        places = edges[:-1, None] + np.diff(edges)[:, None] * _PLACES
        a, b = (terms.reshape(*places.shape, -1) for terms in terms_along(course, places.ravel()))
        cells = Cells(edges, a, b, np.empty(0))
        return cells._replace(rows=np.vstack([_rows(limit, cells, course) for limit in limits]))

    def backward(self) -> Cells:
        """For backing along the course from its end."""
        return Cells(self.edges[-1] - self.edges[::-1], -self.a[::-1, ::-1], self.b[::-1, ::-1], self.rows)

    def part(self, start: int, end: int) -> Cells:
        return Cells(self.edges[start : end + 1], self.a[start:end], self.b[start:end], self.rows)

    def a_from_start(self) -> Array:
        """`a`, for use with the speed at a cell's start. Its square grows by 2 · way · acceleration."""
        return np.asarray(self.a + 2.0 * (np.diff(self.edges)[:, None] * _PLACES)[:, :, None] * self.b)

    def steady(self) -> Array:
        """For each cell, the highest speed squared that can be held through it."""
        chunks = np.array_split(self.b, len(self.b) // 512 + 1)  # to spare memory
        demand = np.concatenate([(b @ self.rows.T).max(axis=(1, 2)) for b in chunks])
        return np.asarray(1.0 / np.maximum(demand, 1e-30))


def _edges(course: Course) -> Array:
    nodes = course.distances
    spans, turns = np.diff(nodes), np.abs(np.diff(course.at(nodes)[:, 3]))
    longest = min(course.length / _FEWEST, max(_LONGEST, course.length / _MOST))
    counts = np.ceil(np.maximum(spans / longest, turns / _MOST_TURN)).astype(int)
    return np.interp(np.arange(counts.sum() + 1), np.append(0, np.cumsum(counts)), nodes)


def _rows(limit: Limit, cells: Cells, course: Course) -> Array:
    """A row with no capacity, as of a load with no friction, must have no demand on it anywhere."""
    rows, most = limit.rows()
    if (most < -_NOTHING).any():
        raise _impossible(
            limit, course, 0.0, "even at rest, as its centre of mass is not above its footprint"
        )
    empty = most <= _NOTHING
    if empty.any():
        demand = np.abs(np.concatenate([cells.a, cells.b], axis=1) @ rows[empty].T).max(axis=(1, 2))
        if (demand > _NOTHING).any():
            lack = "it has no friction" if limit.failure == "slides" else "it stands on a point or a line"
            raise _impossible(
                limit, course, cells.edges[(demand > _NOTHING).argmax()], f"at any speed, as {lack}"
            )
    return np.asarray(rows[~empty] / most[~empty, None])


def _impossible(limit: Limit, course: Course, distance: float, reason: str) -> ValueError:
    x, y, z, _ = course.at(distance).round(3) + 0.0
    return ValueError(
        f"no motion can work: {distance:.2f} m along the curve, at ({x:g}, {y:g}, {z:g}), "
        f"{limit.subject} {limit.failure} {reason}"
    )
