"""Signal: a list of handlers that all run, even when one raises."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from bulletmovers.core import checks


class FirstError:
    """Runs calls that must all happen, and keeps the first exception for afterwards.

    As a context manager it raises that exception when the block ends.
    """

    def __init__(self) -> None:
        self._error: Exception | None = None

    def keep(self, error: Exception) -> None:
        if self._error is None:
            self._error = error

    def call(self, fn: Callable[..., object], *args: Any) -> None:
        try:
            fn(*args)
        except Exception as error:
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
    """One handler's place on a Signal."""

    def __init__(self, signal: Signal) -> None:
        self._signal = signal

    def disconnect(self) -> None:
        """Stop calling the handler, even in a `fire` that is under way. May be repeated."""
        self._signal._handlers.pop(self, None)


class Signal:
    """An event. Handlers run in the order in which they were connected."""

    def __init__(self) -> None:
        self._handlers: dict[Connection, Callable[..., object]] = {}

    def connect(self, fn: Callable[..., object]) -> Connection:
        """Call `fn` on every later `fire`."""
        connection = Connection(self)
        self._handlers[connection] = checks.function("fn", fn)
        return connection

    def once(self, fn: Callable[..., object]) -> Connection:
        """Call `fn` on the next `fire` only."""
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
            for connection, fn in tuple(self._handlers.items()):
                if connection in self._handlers:
                    errors.call(fn, *args)
