"""Touches: what an agent has just run into."""

from bulletmovers.bullet import contacts
from bulletmovers.bullet.contacts import FORCE, NORMAL, B
from bulletmovers.core.state import Stateful
from bulletmovers.sim.clock import Clock
from bulletmovers.sim.parts import Part

_PATIENCE = 0.25  # s without a push, after which it may run into the same body anew


class Touches(Stateful):
    __slots__ = ("_body", "_clock", "_felt")

    def __init__(self, body: Part, clock: Clock) -> None:
        self._body, self._clock = body, clock
        self._felt: dict[int, float] = {}  # when each body last pushed it

    def pushing(self, min_up: float) -> set[int]:
        """Those that pushed it in the last step, other than from below. The engine scans all pairs."""
        points = contacts.of_last_step(self._body.client, self._body.id)
        return {c[B] for c in points if c[FORCE] > 0.0 and c[NORMAL][2] < min_up} - {self._body.id}

    def new_among(self, body_ids: set[int]) -> list[int]:
        clock = self._clock
        recent = {i: time for i, time in self._felt.items() if clock.time - time < _PATIENCE + clock.dt}
        self._felt = recent | dict.fromkeys(body_ids, clock.time)
        return sorted(body_ids - recent.keys())
