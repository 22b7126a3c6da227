"""Which of the faces near a falling, frictionless body will hold it: one that is walkable, or a wedge."""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from bulletmovers.bullet.contacts import GAP, NORMAL, Contact
from bulletmovers.core import pose as pm
from bulletmovers.core.pose import Vec

CLEARANCE = 0.002  # m that it keeps from steep faces, so that the seams in a wall are no ledges
_MOST_FACES = 6  # steep ones that are tried together, the nearest first
_SAME_FACE = math.cos(0.1)
_SQUEEZE = 10.0  # times its weight, at most, on all faces together; a narrower V is a pair of walls


class Hold(NamedTuple):
    drop: float
    """How far it falls first (m)."""
    normal: Vec
    """Of the ground that the faces make together."""
    points: tuple[Contact, ...]
    """The one that bears most is first."""


def first_hold(points: Sequence[Contact], min_up: float) -> Hold | None:
    """Each point stands for the plane through it. A convex body lies behind that, so no drop is too long."""
    holds = [Hold(c[GAP] / c[NORMAL][2], c[NORMAL], (c,)) for c in points if c[NORMAL][2] >= min_up]
    holds += (hold for hold in _wedges(_steep(points, min_up)) if hold.normal[2] >= min_up)
    return min(holds, key=lambda hold: hold.drop, default=None)


def slide(points: Sequence[Contact], drop: float, min_up: float) -> Vec:
    """Its move in falling that far, with what the steep faces push it aside."""
    move, steep = (0.0, 0.0, -drop), _steep(points, min_up)
    for point in steep * 4:
        x, y, _ = normal = point[NORMAL]
        if (depth := CLEARANCE - point[GAP] - pm.dot(normal, move)) > 0.0:
            move = pm.add_scaled(move, (x, y, 0.0), depth / (x * x + y * y))
    return move


def _steep(points: Sequence[Contact], min_up: float) -> list[Contact]:
    faces: list[Contact] = []
    for point in sorted((c for c in points if -0.5 < c[NORMAL][2] < min_up), key=lambda c: c[GAP]):
        if all(pm.dot(point[NORMAL], face[NORMAL]) < _SAME_FACE for face in faces):
            faces.append(point)
    return faces[:_MOST_FACES]


def _wedges(faces: list[Contact]) -> Iterator[Hold]:
    """For each two or three, the pushes that come nearest to bearing its weight, if none of them pulls."""
    for group in (*itertools.combinations(faces, 2), *itertools.combinations(faces, 3)):
        normals = np.array([face[NORMAL] for face in group])
        pushes = np.linalg.lstsq(normals.T, pm.UP, rcond=1e-3)[0]
        x, y, z = (pushes @ normals).tolist()
        if pushes.min() > 0.0 and pushes.sum() < _SQUEEZE * z:
            drop = float(pushes @ [face[GAP] - CLEARANCE for face in group]) / z
            yield Hold(drop, pm.unit((x, y, z)), tuple(group[i] for i in np.argsort(-pushes)))
