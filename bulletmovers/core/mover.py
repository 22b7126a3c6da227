"""The Mover protocol, and Pivot: a pose that can be moved without a body."""

from typing import Protocol, runtime_checkable

from bulletmovers.core import checks
from bulletmovers.core.cframe import CFrame
from bulletmovers.core.checks import Array
from bulletmovers.core.paths import PathLike
from bulletmovers.core.signal import Signal


@runtime_checkable
class Mover(Protocol):
    """Anything that follows paths: a CFrameMover, an AgentMover, a Vehicle, or a class of your own.

    Every path that it is given ends in exactly one `arrived`. The library's movers fire no signal about a new
    path before a later tick. If an `arrived` handler calls `follow` while a path is being replaced, that call
    is ignored, and gets `arrived(False)` on the next tick. One that is pushed back by over 0.5 m measures its
    progress from its new place, and so does not count as stuck.
    """

    arrived: Signal
    """`(reached: bool)`: a path has ended. False means that it was replaced, stopped, stuck or empty."""
    step_reached: Signal
    """`(index: int, step: Waypoint)`: the mover has reached that step of its path."""

    def follow(self, path: PathLike) -> None:
        """Start on a path of Waypoints or points. Any present path ends with `arrived(False)`."""

    def stop(self) -> None:
        """Halt, braking if there is a limit. A path under way ends with `arrived(False)`."""

    def get_position(self) -> Array:
        """Return where it is (m)."""

    def get_pivot(self) -> CFrame:
        """Return where it is and how it is turned."""

    def get_speed(self) -> float:
        """Return the speed that was set (m/s), which may differ from its present speed."""

    def set_speed(self, speed: float) -> None:
        """Set the speed (m/s). It also applies to the path that is under way."""

    def is_moving(self) -> bool:
        """Return whether a path is under way."""

    def destroy(self) -> None:
        """Stop, drop the signals' handlers and leave the body. May be repeated."""


@runtime_checkable
class Movable(Protocol):
    """What a CFrameMover can move."""

    def get_pivot(self) -> CFrame: ...

    def pivot_to(self, cframe: CFrame) -> None: ...


class Pivot:
    """A pose with no body, for a CFrameMover to move: a camera, a marker, or a lead to follow.

    Args:
        cframe: the pose that it starts with.
    """

    def __init__(self, cframe: CFrame = CFrame()) -> None:  # noqa: B008 (CFrame is immutable)
        self.pivot_to(cframe)

    def get_pivot(self) -> CFrame:
        """Return its pose."""
        return self._cframe

    def pivot_to(self, cframe: CFrame) -> None:
        """Give it this pose at once."""
        self._cframe = checks.instance("cframe", cframe, CFrame)
