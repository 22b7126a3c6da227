"""Trip: one journey, as its sender sees it."""

from collections.abc import Callable

from bulletmovers.core.pose import Vec
from bulletmovers.core.signal import Signal
from bulletmovers.core.state import Stateful


class Order(Stateful):
    """The navigator's record of a trip."""

    __slots__ = ("arrived", "deadline", "goal", "path", "reason", "state", "tick")

    def __init__(self, goal: Vec, deadline: float, tick: int) -> None:
        self.goal, self.deadline, self.tick = goal, deadline, tick
        self.path: int | None = None
        """The mover's number for it."""
        self.state = "moving"
        self.reason: str | None = None
        self.arrived = Signal()

    def is_over(self) -> bool:
        return self.state in ("arrived", "failed")


class Trip:
    """What `Navigator.send` returns."""

    def __init__(self, order: Order, cancel: Callable[[], None]) -> None:
        self._order, self._cancel = order, cancel
        self.arrived = order.arrived
        """`(reached: bool)`: exactly once, when it ends."""

    @property
    def state(self) -> str:
        """One of "moving", "waiting", "riding", "arrived" and "failed"."""
        return self._order.state

    @property
    def reason(self) -> str | None:
        """Why it is waiting, or has failed. Otherwise None."""
        return self._order.reason

    def cancel(self) -> None:
        """End it with `arrived(False)`. One who is between a floor and a deck first steps clear."""
        self._cancel()

    def __repr__(self) -> str:
        return f"<Trip to {self._order.goal}: {self.state}{f', as {self.reason}' if self.reason else ''}>"
