"""BuiltinController: what the library's own controllers share."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, ClassVar, NamedTuple

from bulletmovers.core import checks
from bulletmovers.core.pose import Vec
from bulletmovers.core.signal import Connection
from bulletmovers.core.state import State, load_attributes, save_attributes, slots_of
from bulletmovers.sim.attributes import RESERVED, attributes_of, copied, is_not_plain_data, library_class
from bulletmovers.sim.controller import Controller, is_seated, seat_of, take_seat
from bulletmovers.sim.kinematic_body import KinematicBody
from bulletmovers.sim.schedule import Schedule
from bulletmovers.sim.world import World, subsystems_of


class _Saved(NamedTuple):
    declared: State
    connections: dict[Connection, bool]
    users: State


class Ahead(NamedTuple):
    """Where a mover is going, for a picture."""

    mover: object
    points: Sequence[Vec]
    goal: Vec


class BuiltinController(Controller):
    """Its state is declared, as a Stateful's is: in `__slots__`, with any Stateful parts in `_PARTS`.

    A subclass checks its arguments first, and then calls `__init__`. It uses `_wake` and `_sleep`, and reads
    its options from their slots, because a user's subclass may have its own use for the public names.
    """

    __slots__ = ("_client", "_seat")
    _PARTS: ClassVar[tuple[str, ...]] = ()

    def __init__(
        self, world: World | None, body: KinematicBody | None = None, *, phase: str = "move"
    ) -> None:
        if world is None:  # a manual mover, in a schedule that nobody runs
            take_seat(self, Schedule(), phase)
        else:
            super().__init__(world, body, phase=phase)
        self._client = None if world is None else subsystems_of(world).client
        self._seat = seat_of(self)

    def wake(self) -> None:
        self._wake()

    def destroy(self) -> None:
        if not self._seat.destroyed:
            self._seat.schedule.leave(self._seat)
            for connection in self._connections():
                connection.disconnect()
            try:
                self._finish()
            finally:
                super().destroy()

    def save_state(self) -> Any:
        """Its own state, and a user's attributes: their plain data copied, and all else by reference."""
        declared = save_attributes(self, _declared_by(type(self)), self._PARTS)
        users = {name: value for name, value in attributes_of(self).items() if name not in declared}
        connections = {connection: connection.connected for connection in self._connections()}
        return _Saved(declared, connections, copied(self, users, is_not_plain_data))

    def load_state(self, state: Any) -> None:
        if not isinstance(state, _Saved):
            raise TypeError(f"state must be from save_state(), got {checks.show(state)}")
        for connection in self._connections():
            connection.connected = False
        load_attributes(self, state.declared, self._PARTS)
        for connection, connected in state.connections.items():
            connection.connected = connected
        for name, value in copied(self, state.users, is_not_plain_data).items():
            setattr(self, name, value)

    def _connections(self) -> tuple[Connection, ...]:
        """Its handlers on other objects' signals, which end with it."""
        return ()

    def _finish(self) -> None:
        """It is being destroyed. Its body, or the whole client, may be gone."""

    def _ahead(self) -> list[Ahead]:
        """The ways of the movers that it steers."""
        return []

    def _option_changed(self, name: str) -> None:
        """Make the option's new value take effect, if it would not by itself."""

    def _set_option(self, name: str, value: Any) -> None:
        if not is_seated(self):  # a subclass notes it, before it calls the constructor
            setattr(self, f"_{name}", value)
            return
        self._check_open()
        if value != getattr(self, f"_{name}"):
            self._attend()
            setattr(self, f"_{name}", value)
            if not self._seat.destroyed:
                self._option_changed(name)

    def _check_open(self) -> None:
        if self._client is not None:
            self._client.check_open()

    def _attend(self) -> None:
        """Call this when an order changes what its ticks would do. `_wake` and `_sleep` do."""
        self._seat.schedule.attend(self._seat)

    def _is_awake(self) -> bool:
        return self._seat.schedule.is_awake(self._seat)

    def _wake(self) -> None:
        self._seat.schedule.wake(self._seat)

    def _sleep(self) -> None:
        self._seat.schedule.sleep(self._seat)


def ways_ahead(controllers: Iterable[object]) -> list[Ahead]:
    """One for each mover that is under way. What drives a mover knows better than the mover."""
    ways: dict[int, Ahead] = {}
    for controller in controllers:
        for way in controller._ahead() if isinstance(controller, BuiltinController) else ():  # noqa: SLF001 (for replays)
            if way.mover is not controller or id(way.mover) not in ways:
                ways[id(way.mover)] = way
    return list(ways.values())


def _declared_by(kind: type) -> tuple[str, ...]:
    return tuple(name for name in slots_of(library_class(kind) or kind) if not name.startswith(RESERVED))
