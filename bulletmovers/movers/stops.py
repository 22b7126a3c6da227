"""A platform's stops, and the order in which it serves them."""

import re
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from bulletmovers.core import checks
from bulletmovers.core.cframe import CFrame, as_pose, from_pose
from bulletmovers.core.checks import Array, VectorLike
from bulletmovers.core.pose import Pose, Quat, Vec
from bulletmovers.core.state import Stateful

_AT_STOP = 1e-6  # m and rad
StopsLike: TypeAlias = Iterable[CFrame | VectorLike] | Mapping[str, CFrame | VectorLike]


class Stop(NamedTuple):
    point: Vec
    orientation: Quat | None  # None keeps the one that the platform has

    def pose_for(self, present: Pose) -> Pose:
        return self.point, self.orientation or present[1]


def stops_of(stops: StopsLike) -> tuple[Stop, ...]:
    named: Iterable[tuple[Any, Any]]
    if isinstance(stops, Mapping):
        named = sorted(stops.items(), key=lambda item: _number_in(item[0]))
    else:
        named = enumerate(checks.items("stops", stops))
    result = tuple(
        Stop(*as_pose(stop))
        if isinstance(stop, CFrame)
        else Stop(checks.vector(f"stops[{key!r}]", stop), None)
        for key, stop in named
    )
    if not result:
        raise ValueError("stops is empty")
    return result


def _number_in(name: object) -> int:
    digits = re.search(r"\d+", str(name))
    return int(digits.group()) if digits else 1


def as_given(stops: tuple[Stop, ...]) -> list[CFrame | Array]:
    return [np.array(point) if turn is None else from_pose((point, turn)) for point, turn in stops]


class Itinerary(Stateful):
    """Where a platform goes next."""

    __slots__ = ("_direction", "_mode", "_origin", "_origin_index", "_stops", "calls", "retreating")

    def __init__(self, stops: tuple[Stop, ...], mode: str, start: Pose) -> None:
        self._stops, self._mode = stops, mode
        self.calls: tuple[int, ...] = () if mode == "call" else (0,)
        """The stops to go to, the present goal first."""
        self.retreating = False
        """Whether it is going back to where this trip began."""
        self._origin = start
        self._origin_index: int | None = None
        self._direction = 1

    def call(self, index: int) -> None:
        self.calls += (index,)

    def goal(self, present: Pose) -> Pose:
        return self._origin if self.retreating else self._stops[self.calls[0]].pose_for(present)

    def arrive(self, pose: Pose) -> int | None:
        """The goal is reached. Returns its index, unless it is a start that was no stop."""
        self._origin = pose
        if self.retreating:
            self.retreating = False
            if self._mode in ("once", "call"):
                self.calls = self.calls[1:]
        else:
            self._origin_index = self.calls[0]
            self.calls = self.calls[1:] + self._after(self.calls[0])
        return self._origin_index

    def stop_at(self, pose: Pose) -> int | None:
        """The stop that is there. Of several, the last one reached, or else the first."""
        last: tuple[int, ...] = () if self._origin_index is None else (self._origin_index,)
        for index in (*last, *range(len(self._stops))):
            if from_pose(pose).is_close(from_pose(self._stops[index].pose_for(pose)), _AT_STOP):
                return index
        return None

    def _after(self, index: int) -> tuple[int, ...]:
        """The stop that the mode goes on to, if any."""
        if len(self._stops) == 1 or self._mode == "call":
            return ()
        if not 0 <= index + self._direction < len(self._stops):
            if self._mode != "ping_pong":
                return (0,) if self._mode == "loop" else ()
            self._direction = -self._direction
        return (index + self._direction,)
