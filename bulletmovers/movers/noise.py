"""MoverNoise: footsteps, for whatever listens to a walking mover."""

from collections.abc import Callable
from dataclasses import dataclass

from bulletmovers.core import checks
from bulletmovers.core.signal import Signal


@dataclass(frozen=True)
class MoverNoise:
    """Fires `signal(position, loudness, target)` once each `interval` seconds while the mover walks.

    `loudness` is a number, or a function of the mover's speed.
    """

    signal: Signal
    interval: float = 0.5
    loudness: float | Callable[[float], float] = 1.0

    def __post_init__(self) -> None:
        if not callable(getattr(self.signal, "fire", None)):
            raise TypeError(f"signal must have a fire method, got {checks.show(self.signal)}")
        checks.positive("interval", self.interval)
        if not callable(self.loudness):
            checks.non_negative("loudness", self.loudness)
