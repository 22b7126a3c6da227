"""Trip: one traveller's way to its goal, and the reasons for which it waits or fails."""

import math
from collections.abc import Callable
from typing import Literal, TypeAlias

from msgspec import Struct

from bulletmovers.core import pose as pm
from bulletmovers.core.pose import Vec
from bulletmovers.core.signal import Signal
from bulletmovers.core.state import Stateful
from bulletmovers.core.stored import Count, Number, Unbounded, stored
from bulletmovers.navmesh.surface import Surface

TripState: TypeAlias = Literal["moving", "waiting", "riding", "arrived", "failed"]
_LONG_WAIT = 10.0  # s, after which a reason also gives the cure


class Wait(Struct, frozen=True):
    """Why a traveller waits, and what its user can do if that lasts."""

    cause: str
    cure: str


class Stranded(Exception):
    """A trip cannot go on. The argument is the reason."""


class Trip(Stateful):
    """One traveller's way to its goal. Get one from `Navigator.send`."""

    _number: Count = stored(0)
    """Counts the navigator's trips."""
    _goal: Vec = stored(pm.ZERO)
    _deadline: Unbounded = stored(math.inf)
    """The world's time at which it fails."""
    _state: TripState = stored("moving")
    _reason: str | None = stored(None)
    _since: Number | None = stored(None)
    """When it began to wait."""
    _missed: tuple[Count, ...] = stored(())
    """The numbers of the links that it has tried, and that did not take it to their far ends."""

    def __init__(self, body_id: int, mesh: Surface, cancel: Callable[["Trip"], None]) -> None:
        self._body_id, self._mesh, self._cancel = body_id, mesh, cancel
        self._path: object | None = None  # the mover's token for the one path that is the whole trip
        self._tick = -1  # in which it began
        self.arrived = Signal()
        """`(reached: bool)`: the trip has ended. It fires exactly once."""

    @property
    def state(self) -> str:
        """One of "moving", "waiting", "riding", "arrived" and "failed"."""
        return self._state

    @property
    def reason(self) -> str | None:
        """Why it is waiting or has failed, and otherwise None.

        After a wait of 10 s it also gives the cure.
        """
        return self._reason

    def cancel(self) -> None:
        """End it with `arrived(False)`. A traveller that is crossing a gap first gets clear of that."""
        self._cancel(self)

    def _begin(self, path: object | None, tick: int) -> None:
        self._path, self._tick, self._missed = path, tick, ()
        self._report("moving")

    def _is_over(self) -> bool:
        return self._state in ("arrived", "failed")

    def _report(self, state: TripState, reason: str | None = None) -> None:
        self._state, self._reason, self._since = state, reason, None

    def _wait(self, wait: Wait, now: float) -> None:
        self._state, self._since = "waiting", now if self._since is None else self._since
        self._reason = wait.cause if now - self._since < _LONG_WAIT else f"{wait.cause}; {wait.cure}"

    def __repr__(self) -> str:
        return f"<Trip to {self._goal}: {self.state}{f', as {self.reason}' if self.reason else ''}>"
