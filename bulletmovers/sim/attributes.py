"""Copying a user's attributes for a snapshot."""

import collections
import contextlib
import copy
import gc
import inspect
import random
import types
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from bulletmovers.bullet.client import is_bullet_client
from bulletmovers.core.cframe import CFrame
from bulletmovers.core.errors import BulletMoversError
from bulletmovers.core.mover import Pivot
from bulletmovers.core.signal import Connection, next_serial
from bulletmovers.core.state import slots_of

RESERVED = "_Controller__"
"""How the names begin that Controller keeps for itself."""

_GENERATORS = (random.Random, np.random.Generator, np.random.RandomState)
_DATA = (list, tuple, dict, set, bytearray, collections.deque, np.ndarray, *_GENERATORS)


def attributes_of(owner: object) -> dict[str, Any]:
    found = {name: getattr(owner, name) for name in slots_of(type(owner)) if hasattr(owner, name)}
    return {name: value for name, value in (found | vars(owner)).items() if not name.startswith(RESERVED)}


def is_shared(value: object) -> bool:
    """Whether a snapshot keeps it by reference. A dropped copy of a BulletClient would disconnect it."""
    return (
        isinstance(value, (type, types.ModuleType))
        or inspect.isroutine(value)
        or is_bullet_client(value)
        or library_class(type(value)) is not None
    )


def is_not_plain_data(value: object) -> bool:
    return not isinstance(value, _DATA)


def copied(owner: object, values: Mapping[str, Any], shared: Callable[[object], bool]) -> dict[str, Any]:
    """A deep copy of some of `owner`'s attributes, which stops wherever `shared` says so."""
    kept, inside = _walk(values.values(), shared)
    # A method of something that is copied must go with the copy, as `self.draw = self.random.gauss` does.
    methods: list[Any] = [
        item for item in kept.values() if inspect.isroutine(item) and id(_bound_to(item)) in inside
    ]
    memo, result = dict(kept), {}
    for method in methods:
        with contextlib.suppress(Exception):  # it fails again below, under its attribute's name
            memo[id(method)] = getattr(copy.deepcopy(method.__self__, memo), method.__name__)
    for name, value in values.items():
        try:
            result[name] = copy.deepcopy(value, memo)
        except Exception as error:
            raise BulletMoversError(
                f"cannot copy {type(owner).__name__}.{name} for a snapshot ({error}); "
                "define save_state and load_state, and leave it out"
            ) from error
    return result


class Held(NamedTuple):
    """The state of the Pivots and connections that some attributes hold, which are kept by reference."""

    pivots: tuple[tuple[Pivot, CFrame], ...]
    connections: tuple[tuple[Connection, bool], ...]
    serial: int

    @classmethod
    def by(cls, values: Iterable[Any]) -> "Held":
        kept = _walk(values, is_shared)[0].values()
        return cls(
            tuple((item, item.get_pivot()) for item in kept if isinstance(item, Pivot)),
            tuple((item, item.connected) for item in kept if isinstance(item, Connection)),
            next_serial(),
        )

    def restore(self, present_values: Iterable[Any]) -> None:
        for connection, _ in Held.by(present_values).connections:
            if connection.serial > self.serial:
                connection.disconnect()
        for connection, connected in self.connections:
            connection.connected = connected
        for pivot, cframe in self.pivots:
            pivot.pivot_to(cframe)


def _walk(roots: Iterable[Any], shared: Callable[[object], bool]) -> tuple[dict[int, Any], dict[int, Any]]:
    """All that the roots refer to, by id: the shared objects at which it stops, and the others."""
    kept: dict[int, Any] = {}
    inside: dict[int, Any] = {}
    pending = list(roots)
    while pending:
        item = pending.pop()
        if type(item) in (int, float, str, bool) or item is None or id(item) in kept or id(item) in inside:
            continue
        if shared(item):
            kept[id(item)] = item
            continue
        inside[id(item)] = item
        if isinstance(item, np.ndarray):
            pending.extend(item.flat if item.dtype == object else ())
        elif not isinstance(item, _GENERATORS):
            pending.extend(gc.get_referents(item))
    return kept, inside


def _bound_to(routine: object) -> object:
    return getattr(routine, "__self__", None)


def library_class(kind: type) -> type | None:
    """The class itself or its nearest base, whichever is the library's."""
    return next((base for base in kind.__mro__ if str(base.__module__).startswith("bulletmovers.")), None)
