"""Journal: the orders that a game gives between two ticks, kept so that a replay can give them again."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Iterator
from typing import Any, TypeAlias, TypeVar, cast

import numpy as np

from bulletmovers.core.paths import MAX_STEPS

Order: TypeAlias = Callable[[], object]
_F = TypeVar("_F", bound=Callable[..., Any])


class Journal:
    """Notes a world's orders, from when a Predictor gives it a `log` until the next tick."""

    def __init__(self) -> None:
        self.log: list[Order] | None = None
        self.replaying = False
        """Whether the ticks now running have run before."""

    def carry_out(self, function: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
        """Make a call and note it.

        The orders that it leads to are left out, as a replay leads to them too.
        """
        order = functools.partial(function, *map(_frozen, arguments), **_frozen(options))
        log, self.log = self.log, None
        try:
            return order()
        finally:
            self.log = log
            if log is not None:
                log.append(order)


def orders_in(journal_of: Callable[[Any], Journal | None]) -> Callable[[_F], _F]:
    """Return a decorator for methods that are orders, given the way from their object to its journal."""

    def decorate(method: _F) -> _F:
        @functools.wraps(method)
        def order(self: Any, *arguments: Any, **options: Any) -> Any:
            journal = journal_of(self)
            if journal is None or journal.log is None:
                return method(self, *arguments, **options)
            return journal.carry_out(method, self, *arguments, **options)

        return cast(_F, order)

    return decorate


def _frozen(value: Any) -> Any:
    """Return an argument as it is now.

    The caller may reuse its lists and arrays, and an iterator runs out.
    """
    if isinstance(value, Iterator):
        value = list(itertools.islice(value, MAX_STEPS + 1))
    if type(value) in (list, tuple):
        return type(value)(map(_frozen, value))
    if type(value) is dict:
        return {key: _frozen(item) for key, item in value.items()}
    return value.copy() if isinstance(value, np.ndarray) else value
