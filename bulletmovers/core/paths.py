"""Waypoints, and paths made of them."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Literal, NamedTuple, TypeAlias

import msgspec
import numpy as np
from msgspec import Struct

from bulletmovers.core import checks
from bulletmovers.core import pose as pm
from bulletmovers.core.checks import Array, VectorLike
from bulletmovers.core.pose import Pose, Vec
from bulletmovers.core.stored import Size, json_copy

MAX_STEPS = 1_000_000
"""The longest path, about 250 MB of Waypoints."""
SHARP = -0.2
"""A corner whose legs' directions have a lower cosine is too sharp to be cut."""


class _StoredStep(Struct):
    position: Vec
    time: Size | None
    label: Any
    within: Size | None


class Waypoint:
    """One step of a path. It is immutable.

    Args:
        position: the point (m).
        time: when to be there, in seconds from the path's start, or None for any time. Only a Vehicle keeps
            to times.
        label: anything that you want to get back when the step is reached.
    """

    __slots__ = ("_label", "_point", "_time")

    def __init__(self, position: VectorLike, time: float | None = None, label: Any = None) -> None:
        self._point = checks.vector("position", position)
        self._time = None if time is None else checks.non_negative("time", time)
        self._label = label

    @property
    def position(self) -> Array:
        """The point (m)."""
        return np.array(self._point)

    @property
    def time(self) -> float | None:
        """When to be there, in seconds from the path's start. None is any time."""
        return self._time

    @property
    def label(self) -> Any:
        """The label that it was given."""
        return self._label

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Waypoint):
            return NotImplemented
        return (self._point, self._time, self._label) == (other._point, other.time, other.label)

    def __hash__(self) -> int:
        return hash((self._point, self._time))

    def __repr__(self) -> str:
        return f"Waypoint({self._point}, time={self._time}, label={self._label!r})"

    def _to_data(self) -> _StoredStep:
        label = json_copy("the label of a Waypoint", self._label)
        return _StoredStep(self._point, self._time, label, self.radius if isinstance(self, Gate) else None)

    @staticmethod
    def _from_data(data: Any) -> Waypoint:
        given = msgspec.convert(data, _StoredStep)
        step = Waypoint(given.position, given.time, json_copy("its label", given.label))
        return step if given.within is None else Gate(step, given.within)


class Gate(Waypoint):
    """A step that is never skipped or cut, and has to be passed within `radius` (m)."""

    __slots__ = ("radius",)

    def __init__(self, step: Waypoint, radius: float) -> None:
        super().__init__(step.position, step.time, step.label)
        self.radius = radius


class PathAhead(NamedTuple):
    """Where a mover is going, for a picture: from where it is, by way of `points`, to `goal`."""

    mover: object
    points: Sequence[Vec]
    goal: Vec


ROUTE_POINTS = 1000
"""How many points of a curved route a Sketch has."""


class Sketch(NamedTuple):
    """Lines that show something which has no body, for a picture. Equal sketches show the same thing."""

    kind: Literal["route", "link", "zone", "belt"]
    lines: Callable[[], Iterable[Sequence[Vec] | checks.Array]]
    """Returns the points of each line, in the frame. It is called once."""
    frame: Callable[[], Pose]
    """Returns the frame's pose in the world."""


def is_past(position: Vec, before: Vec, step: Vec, after: Vec) -> bool:
    """Return whether a mover at `position` has passed `step`, on its way from `before` to `after`.

    It has once it is beyond the line that halves the corner, and at a sharp corner beyond the tip as well.
    """
    x, y, _ = pm.sub(position, step)
    into, out = flat_direction(before, step), flat_direction(step, after)
    along = x * into[0] + y * into[1]
    return along + x * out[0] + y * out[1] > 0.0 and (along >= 0.0 or pm.dot(into, out) >= SHARP)


def flat_direction(start: Vec, end: Vec) -> Vec:
    """Return the unit vector from `start` to `end` as seen from above, or zero if there is none."""
    x, y = end[0] - start[0], end[1] - start[1]
    length = math.hypot(x, y)
    return (x / length, y / length, 0.0) if length > 1e-9 else pm.ZERO


PathLike: TypeAlias = Iterable[Waypoint | VectorLike]


def steps_of(path: PathLike, name: str = "path") -> list[Waypoint]:
    """Check a path, and return a copy in which each bare point is a Waypoint."""
    return [
        step if isinstance(step, Waypoint) else Waypoint(checks.vector(f"{name}[{index}]", step))
        for index, step in enumerate(checks.items(name, path, most=MAX_STEPS))
    ]


def straight_line_path(
    start: VectorLike, target: VectorLike, speed: float, *, max_step_distance: float = 5.0, overshoot: int = 0
) -> list[Waypoint]:
    """Return evenly spaced Waypoints on a straight line, each with the time at which it is due.

    Args:
        start: the first step's point (m).
        target: the point to go to (m).
        speed: the speed from which the times are worked out (m/s).
        max_step_distance: the greatest distance between two steps (m).
        overshoot: how many more steps go on past the target.

    Raises:
        ValueError: that would make more than a million steps.
    """
    origin, end = checks.vector("start", start), checks.vector("target", target)
    speed = checks.positive("speed", speed)
    spacing = checks.positive("max_step_distance", max_step_distance)
    overshoot = checks.integer("overshoot", overshoot)
    distance = math.dist(origin, end)
    if distance == 0.0:
        return [Waypoint(end, 0.0)]
    n = max(1, math.ceil(distance / spacing))
    if n + overshoot >= MAX_STEPS:
        raise ValueError(
            f"this max_step_distance and overshoot make {n + overshoot + 1:,} steps; "
            f"the limit is {MAX_STEPS:,}"
        )
    line = pm.sub(end, origin)
    return [
        Waypoint(end if i == n else pm.add_scaled(origin, line, i / n), distance * i / n / speed)
        for i in range(n + overshoot + 1)
    ]
