"""TickLog: the quick way to keep a series that has a row for each tick."""

import struct
from collections.abc import Callable, Sequence

import numpy as np

from bulletmovers.core.checks import Array

_AT_ONCE = 2048  # ticks


class TickLog:
    """Gathers raw numbers on each tick, and works them out in bulk, which is ten times quicker.

    Args:
        width: how many raw numbers a tick has.
        work_out: takes a row of those for each of some ticks, and returns the rows to keep.
    """

    def __init__(self, width: int, work_out: Callable[[Array], Array] = np.array) -> None:
        self._width, self._work_out, self._full = width, work_out, _AT_ONCE * width
        self._raw: list[float] = []
        self._blocks: list[Array] = []

    def add(self, numbers: Sequence[float]) -> None:
        self._raw += numbers
        if len(self._raw) >= self._full:
            self._digest()

    def rows(self) -> Array:
        """Return all the rows so far."""
        if self._raw:
            self._digest()
        self._blocks = [np.concatenate(self._blocks)]
        return self._blocks[0]

    def _digest(self) -> None:
        raw, self._raw = np.frombuffer(struct.pack(f"{len(self._raw)}d", *self._raw)), []
        self._blocks.append(self._work_out(raw.reshape(-1, self._width)))
