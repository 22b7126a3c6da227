"""Itinerary: a platform's stops, and the order in which it serves them."""

import re
from collections.abc import Iterable, Mapping
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from bulletmovers.core import checks
from bulletmovers.core import pose as pm
from bulletmovers.core.cframe import CFrame, from_pose
from bulletmovers.core.checks import Array, VectorLike
from bulletmovers.core.pose import Pose, Quat, Vec
from bulletmovers.core.state import Stateful
from bulletmovers.core.stored import Count, stored

_AT_STOP = 1e-6  # m and rad
StopsLike: TypeAlias = Iterable[CFrame | VectorLike] | Mapping[str, CFrame | VectorLike]


class Stop(NamedTuple):
    point: Vec
    orientation: Quat | None  # None keeps the one that the platform has

    def pose_for(self, present: Pose) -> Pose:
        return self.point, self.orientation or present[1]


def stops_of(name: str, stops: StopsLike) -> tuple[Stop, ...]:
    """Check the argument `stops`, and return them in order."""
    named: Iterable[tuple[Any, Any]]
    if isinstance(stops, Mapping):
        named = sorted(stops.items(), key=lambda item: _number_in(item[0]))
    else:
        named = enumerate(checks.items(name, stops))
    result = tuple(
        Stop(*stop._pose) if isinstance(stop, CFrame) else Stop(checks.vector(f"{name}[{key!r}]", stop), None)
        for key, stop in named
    )
    if not result:
        raise ValueError(f"{name} is empty")
    return result


def _number_in(name: object) -> int:
    digits = re.search(r"\d+", str(name))
    return int(digits.group()) if digits else 1


def as_given(stops: tuple[Stop, ...]) -> list[CFrame | Array]:
    """Return stops as the user gave them: CFrames or points."""
    return [np.array(point) if turn is None else from_pose((point, turn)) for point, turn in stops]


class Itinerary(Stateful):
    """Where a platform goes next."""

    calls: tuple[Count, ...] = stored(())
    """The stops to go to, the present goal first."""
    retreating: bool = stored(False)
    """Whether it is going back to where this trip began."""
    _origin: Pose = stored(pm.IDENTITY, "last_rest")
    _origin_index: Count | None = stored(None, "last_stop")
    _direction: Literal[1, -1] = stored(1)

    def __init__(self, stops: tuple[Stop, ...], mode: str, start: Pose) -> None:
        self._stops, self._mode, self._origin = stops, mode, start
        self.calls = () if mode == "call" else (0,)

    def check(self) -> None:
        """Raise ValueError if it has loaded a stop that it does not have."""
        if (index := max(self._origin_index or 0, 0, *self.calls)) >= len(self._stops):
            raise ValueError(f"a stop must be from 0 to {len(self._stops) - 1}, got {index}")

    def route(self) -> list[Vec]:
        """Return the points of its stops in order, after its start if it has not yet been to one."""
        points = [stop.point for stop in self._stops]
        approach = [self._origin[0]] if self._origin_index is None else []
        return approach + points + (points[:1] if self._mode == "loop" else [])

    def goal(self, present: Pose) -> Pose:
        return self._origin if self.retreating else self._stops[self.calls[0]].pose_for(present)

    def arrive(self, pose: Pose) -> int | None:
        """Note that the goal is reached. Returns its stop's index, or None if it was no stop."""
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
        """Return the stop that is at this pose. Of several, it is the last reached, or else the first."""
        last: tuple[int, ...] = () if self._origin_index is None else (self._origin_index,)
        for index in (*last, *range(len(self._stops))):
            if from_pose(pose).is_close(from_pose(self._stops[index].pose_for(pose)), _AT_STOP):
                return index
        return None

    def _after(self, index: int) -> tuple[int, ...]:
        """Return the stop that the mode goes on to from this one, if there is one."""
        if len(self._stops) == 1 or self._mode == "call":
            return ()
        if not 0 <= index + self._direction < len(self._stops):
            if self._mode != "ping_pong":
                return (0,) if self._mode == "loop" else ()
            self._direction = -1 if self._direction > 0 else 1
        return (index + self._direction,)
