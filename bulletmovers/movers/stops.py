"""A platform's stops, and the order in which it serves them."""

import re
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple, TypeAlias

from bulletmovers.core import checks
from bulletmovers.core.cframe import CFrame
from bulletmovers.core.checks import VectorLike
from bulletmovers.core.pose import Quat, Vec

MODES = ("loop", "ping_pong", "once", "call")
StopsLike: TypeAlias = Iterable[CFrame | VectorLike] | Mapping[str, CFrame | VectorLike]


class Stop(NamedTuple):
    point: Vec
    orientation: Quat | None  # None keeps the one that the platform has


def stops_of(stops: StopsLike) -> tuple[Stop, ...]:
    named: Iterable[tuple[Any, Any]]
    if isinstance(stops, Mapping):
        named = sorted(stops.items(), key=lambda item: _number_in(item[0]))
    else:
        named = enumerate(checks.items("stops", stops))
    result = tuple(
        Stop(*stop._pose) if isinstance(stop, CFrame) else Stop(checks.vector(f"stops[{key!r}]", stop), None)
        for key, stop in named
    )
    if not result:
        raise ValueError("stops is empty")
    return result


def _number_in(name: object) -> int:
    digits = re.search(r"\d+", str(name))
    return int(digits.group()) if digits else 1


def next_stop(mode: str, count: int, index: int, direction: int) -> tuple[int | None, int]:
    """The stop after `index`, or None at the end, and the direction (1 or -1) of travel to it."""
    if count == 1 or mode == "call":
        return None, direction
    if 0 <= index + direction < count:
        return index + direction, direction
    if mode == "ping_pong":
        return index - direction, -direction
    return (0 if mode == "loop" else None), direction
