"""Trip: one journey as its sender sees it, and the navigator's own record of it."""

from collections.abc import Callable
from typing import NamedTuple

from bulletmovers.core.pose import Vec
from bulletmovers.core.signal import Signal
from bulletmovers.core.state import Stateful
from bulletmovers.navmesh.surface import Surface

STATES = ("moving", "waiting", "riding", "arrived", "failed")
_LONG_WAIT = 10.0  # s, after which a reason also gives the cure


class Wait(NamedTuple):
    """Why a traveller waits, and what its user can do if that lasts."""

    cause: str
    cure: str


class Stranded(Exception):
    """A trip cannot go on. The argument is the reason."""


class Journey(Stateful):
    """The navigator's record of a trip.

    Args:
        number: counts the navigator's trips.
        body_id: the traveller's.
        goal: as it was given.
        mesh: the floors that the traveller may use.
        deadline: the world's time at which it fails.
    """

    def __init__(self, number: int, body_id: int, goal: Vec, mesh: Surface, deadline: float) -> None:
        self.number, self.goal, self.mesh, self.deadline = number, goal, mesh, deadline
        self.body_id, self.arrived = body_id, Signal()
        self.begin(None, -1)

    def begin(self, path: int | None, tick: int) -> None:
        """Start it in this tick, as the path that has this number with the mover."""
        self.path, self.tick = path, tick
        self.missed: tuple[int, ...] = ()
        """The numbers of the links that it has tried, and that did not take it to their far ends."""
        self.report("moving")

    def is_over(self) -> bool:
        return self.state in ("arrived", "failed")

    def report(self, state: str, reason: str | None = None) -> None:
        self.state, self.reason = state, reason
        self.since: float | None = None
        """When it began to wait."""

    def wait(self, wait: Wait, now: float) -> None:
        self.state, self.since = "waiting", now if self.since is None else self.since
        self.reason = wait.cause if now - self.since < _LONG_WAIT else f"{wait.cause}; {wait.cure}"


class Trip:
    """One traveller's way to its goal. Get one from `Navigator.send`."""

    def __init__(self, order: Journey, cancel: Callable[[], None]) -> None:
        self._journey, self._cancel = order, cancel
        self.arrived = order.arrived
        """`(reached: bool)`: the trip has ended. It fires exactly once."""

    @property
    def state(self) -> str:
        """One of "moving", "waiting", "riding", "arrived" and "failed"."""
        return self._journey.state

    @property
    def reason(self) -> str | None:
        """Why it is waiting or has failed, and otherwise None.

        After a wait of 10 s it also gives the cure.
        """
        return self._journey.reason

    def cancel(self) -> None:
        """End it with `arrived(False)`. A traveller that is crossing a gap first gets clear of that."""
        self._cancel()

    def __repr__(self) -> str:
        return f"<Trip to {self._journey.goal}: {self.state}{f', as {self.reason}' if self.reason else ''}>"
