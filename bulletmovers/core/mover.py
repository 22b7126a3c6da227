"""The Mover protocol, and Pivot: a pose that can be moved without a body."""

from typing import Protocol, runtime_checkable

from bulletmovers.core import checks
from bulletmovers.core.cframe import CFrame
from bulletmovers.core.checks import Array
from bulletmovers.core.paths import PathLike
from bulletmovers.core.signal import Signal


@runtime_checkable
class Mover(Protocol):
    """Anything that follows paths. Every path ends in exactly one `arrived`."""

    arrived: Signal
    """`(reached: bool)`: True at the last step; False if the path was replaced, stopped, stuck or empty."""
    step_reached: Signal
    """`(index: int, step: Waypoint)`."""

    def follow(self, path: PathLike) -> None:
        """End the present path with `arrived(False)`, and start this one."""

    def stop(self) -> None:
        """Halt, braking if there is a limit. A path under way ends with `arrived(False)`."""

    def get_position(self) -> Array:
        """Where it is (m)."""

    def get_pivot(self) -> CFrame:
        """Where it is and how it is turned."""

    def get_speed(self) -> float:
        """The speed that was set (m/s), not the present one."""

    def set_speed(self, speed: float) -> None:
        """Set the speed (m/s), for the path under way too."""

    def is_moving(self) -> bool:
        """Whether a path is under way."""

    def destroy(self) -> None:
        """Stop, drop the signals' handlers and leave the body. May be repeated."""


@runtime_checkable
class Movable(Protocol):
    """What a CFrameMover can move."""

    def get_pivot(self) -> CFrame: ...

    def pivot_to(self, cframe: CFrame) -> None: ...


class Pivot:
    """A pose with no body, for a CFrameMover to move: a camera, a marker, a lead to follow."""

    def __init__(self, cframe: CFrame = CFrame()) -> None:  # noqa: B008 (CFrame is immutable)
        self.pivot_to(cframe)

    def get_pivot(self) -> CFrame:
        """Its pose."""
        return self._cframe

    def pivot_to(self, cframe: CFrame) -> None:
        """Move it there at once."""
        self._cframe = checks.instance("cframe", cframe, CFrame)
