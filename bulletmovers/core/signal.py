"""Signal: a list of handlers that all run, even when one raises."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from typing import Any

from bulletmovers.core import checks

next_serial = itertools.count().__next__
"""Returns a higher number on each call, so that things can be ordered by when they were made."""


class FirstError:
    """Runs calls that must all happen, and keeps the first exception for afterwards.

    An interrupt or an exit goes before any error. As a context manager it raises what it kept when the block
    ends.
    """

    _error: BaseException | None = None

    def keep(self, error: BaseException) -> None:
        if self._error is None or not isinstance(error, Exception):
            self._error = error

    def call(self, fn: Callable[..., object], *args: Any) -> None:
        try:
            fn(*args)
        except BaseException as error:
            self.keep(error)

    def raise_first(self) -> None:
        if self._error is not None:
            raise self._error

    def __enter__(self) -> FirstError:
        return self

    def __exit__(self, kind: object, raised: BaseException | None, traceback: object) -> None:
        if raised is None:
            self.raise_first()


class Connection:
    """One handler's place on a Signal. `Signal.connect` returns it."""

    def __init__(self, signal: Signal, fn: Callable[..., object]) -> None:
        self.serial = next_serial()
        self._signal, self._fn = signal, fn
        signal._handlers[self] = fn

    @property
    def connected(self) -> bool:
        """Whether the handler is called."""
        return self in self._signal._handlers

    @connected.setter
    def connected(self, value: bool) -> None:
        if not value:
            self._signal._handlers.pop(self, None)
            self._signal._dropped.pop(self, None)
        elif not self.connected:
            self._signal._insert({self: self._fn})

    def disconnect(self) -> None:
        """Stop calling the handler, even in a `fire` that is under way. May be repeated."""
        self.connected = False


class Signal:
    """An event that functions can be connected to. They run in the order in which they were connected.

    A handler may connect and disconnect others. If one raises, the rest still run.
    """

    def __init__(self) -> None:
        self._serial = next_serial()
        self._handlers: dict[Connection, Callable[..., object]] = {}
        self._dropped: dict[Connection, Callable[..., object]] = {}  # which a restore can bring back

    def connect(self, fn: Callable[..., object]) -> Connection:
        """Call `fn` on every later `fire`. Returns a connection, whose `disconnect()` ends that."""
        return Connection(self, checks.function("fn", fn))

    def once(self, fn: Callable[..., object]) -> Connection:
        """Call `fn` on the next `fire` only. Returns a connection, as `connect` does."""
        checks.function("fn", fn)

        def first_time(*args: Any) -> None:
            connection.disconnect()
            fn(*args)

        connection = self.connect(first_time)
        return connection

    def fire(self, *args: Any) -> None:
        """Run every handler with `args`, then raise the first exception, if there was one."""
        if not self._handlers:
            return
        with FirstError() as errors:
            self._fire_into(errors, *args)

    def _fire_into(self, errors: FirstError, *args: Any) -> None:
        """Run every handler, and leave the first exception to the caller."""
        for connection, fn in tuple(self._handlers.items()):
            if connection in self._handlers:
                try:
                    fn(*args)
                except BaseException as error:
                    errors.keep(error)

    def _insert(self, handlers: dict[Connection, Callable[..., object]]) -> None:
        """Connect these handlers again, each in the place that it had."""
        self._handlers.update(handlers)  # in place, as a live view connects from its server's thread
        for connection in sorted(self._handlers.copy(), key=lambda each: each.serial):
            self._handlers[connection] = self._handlers.pop(connection)

    def _drop_all(self) -> None:
        self._dropped, self._handlers = self._dropped | self._handlers, {}

    def _bring_back(self) -> None:
        self._insert(self._dropped)
        self._dropped = {}
