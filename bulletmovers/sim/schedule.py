"""Schedule: a world's controllers, which of them are awake, and what each has claimed."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Hashable
from typing import Any, Protocol

from bulletmovers.core.signal import FirstError, Handlers, Signal, handlers_of
from bulletmovers.core.state import State, Stateful
from bulletmovers.kinematics.deck import Deck
from bulletmovers.sim.attributes import attributes_of, library_class

PHASES = ("drive", "move", "follow", "act", "settle")


class Scheduled(Protocol):
    def tick(self, dt: float) -> None: ...
    def destroy(self) -> None: ...
    def save_state(self) -> Any: ...
    def load_state(self, state: Any) -> None: ...


class Seat:
    """A controller's place in a schedule. The books go by seat, as a user's class may not be hashable."""

    def __init__(self, schedule: Schedule, controller: Scheduled, phase: str, serial: int) -> None:
        self.schedule, self.controller, self.phase = schedule, controller, phase
        self._serial = serial
        self._dropped: list[Handlers] = []

    @property
    def destroyed(self) -> bool:
        return not self.schedule.has(self)

    def may_park(self) -> bool:
        """Whether the batch may stand in for its ticks: not if a user's subclass does more in them."""
        kind = type(self.controller)
        return self.schedule.is_awake(self) and kind.tick is getattr(library_class(kind), "tick", None)

    def park(self) -> None:
        self.schedule.park(self)

    def unpark(self) -> None:
        self.schedule.unpark(self)

    def has_had_turn(self) -> bool:
        return self.schedule.has_had_turn(self)

    def drop_handlers(self) -> None:
        """Of the Signals that the controller has made. One that it was handed is older than it is."""
        for value in attributes_of(self.controller).values():
            if isinstance(value, Signal) and (handlers := handlers_of(value)).serial > self._serial:
                handlers.drop_all()
                self._dropped.append(handlers)

    def bring_back_handlers(self) -> None:
        while self._dropped:
            self._dropped.pop().bring_back()


class Schedule(Stateful):
    """Only controllers that are awake cost anything. Within a phase they run in the order of their waking."""

    __slots__ = ("_awake", "_claims", "_owners", "_parked", "_turn", "_unbatch", "_wakings")

    def __init__(self, unbatch: Callable[[Deck], None] = lambda deck: None) -> None:
        self._unbatch = unbatch
        self._claims: dict[Seat, Hashable | None] = {}  # every seat, and what it alone may control
        self._owners: dict[Hashable, Seat] = {}
        self._awake: dict[str, dict[Seat, int]] = {phase: {} for phase in PHASES}  # numbered in their order
        self._wakings = 0
        self._parked: set[Seat] = set()  # awake, but the batch plays their motions
        self._turn = -1.0  # the number of the mover that is ticking; infinite once all have

    def seats(self) -> tuple[Seat, ...]:
        return tuple(self._claims)

    def has(self, seat: Seat) -> bool:
        return seat in self._claims

    def join(self, seat: Seat) -> None:
        self._claims[seat] = None
        self.wake(seat)

    def leave(self, seat: Seat) -> None:
        if self.has(seat):
            self.sleep(seat)
            self.claim(seat, None)
            del self._claims[seat]

    def dismiss(self, seat: Seat | None) -> None:
        """Destroy its controller, by the method that a user may have extended."""
        if seat is not None and self.has(seat):
            try:
                seat.controller.destroy()
            finally:
                self.leave(seat)

    def claim(self, seat: Seat, thing: Hashable | None) -> None:
        """Make it the one controller of `thing`, in place of what it had."""
        self._owners.pop(self._claims[seat], None)
        self._claims[seat] = thing
        if thing is not None:
            self._owners[thing] = seat

    def owner(self, thing: Hashable) -> Seat | None:
        return self._owners.get(thing)

    def is_awake(self, seat: Seat) -> bool:
        return seat in self._awake[seat.phase]

    def wake(self, seat: Seat) -> None:
        self.attend(seat)
        if self.has(seat) and not self.is_awake(seat):
            self._awake[seat.phase][seat] = self._wakings = self._wakings + 1

    def sleep(self, seat: Seat) -> None:
        self.attend(seat)
        self._awake[seat.phase].pop(seat, None)

    def put_first(self, seat: Seat) -> None:
        """In its phase, if it is awake."""
        awake = self._awake[seat.phase]
        if seat in awake:
            reordered = {seat: awake[seat]} | awake
            awake.clear()
            awake.update(reordered)

    def attend(self, seat: Seat) -> None:
        """Something has changed for it, so the batch must not play on for it."""
        claim = self._claims.get(seat)
        if isinstance(claim, Deck):
            self._unbatch(claim)

    def park(self, seat: Seat) -> None:
        self._parked.add(seat)

    def unpark(self, seat: Seat) -> None:
        self._parked.remove(seat)

    def has_had_turn(self, seat: Seat) -> bool:
        return self._awake[seat.phase][seat] < self._turn

    def begin_tick(self) -> None:
        self._turn = -1.0

    def run(self, phase: str, dt: float, errors: FirstError) -> None:
        awake = self._awake[phase]
        if not awake:
            return
        if phase == "move" and len(awake) == len(self._parked):
            self._turn = math.inf
            return
        # A controller may put a later one to sleep, or unpark it, so each is looked up as its turn comes.
        for seat in itertools.filterfalse(self._parked.__contains__, tuple(awake)):
            if seat in awake:
                if phase == "move":
                    self._turn = awake[seat]
                try:
                    seat.controller.tick(dt)
                except Exception as error:
                    errors.keep(error)
        if phase == "move":
            self._turn = math.inf

    def save(self) -> State:
        return super().save() | {"_awake": {phase: seats.copy() for phase, seats in self._awake.items()}}

    def load(self, state: State) -> None:
        super().load(state | {"_awake": {phase: seats.copy() for phase, seats in state["_awake"].items()}})
