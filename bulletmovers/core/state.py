"""Saving objects' attributes for a snapshot, and loading them again.

The library's own attributes hold immutable values, `Stateful` objects, or lists, dicts and sets of those, so
nothing has to be declared to save them. The attributes that a user has given a controller are copied deeply.
"""

from __future__ import annotations

import contextlib
import copy
import functools
import gc
import inspect
import random
import types
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple, TypeAlias, TypeVar, cast

import numpy as np

from bulletmovers.core.cframe import CFrame
from bulletmovers.core.errors import BulletMoversError
from bulletmovers.core.mover import Pivot
from bulletmovers.core.signal import Connection, next_serial
from bulletmovers.core.stored import dict_of, first_values

_T = TypeVar("_T")
_Stateful = TypeVar("_Stateful", bound="Stateful")
State: TypeAlias = dict[str, Any]
IsShared: TypeAlias = Callable[[object], bool]
"""Says which objects are kept by reference. A deep copy stops at them."""

RESERVED = "_Controller__"
"""The prefix of the names that Controller keeps for itself. Attributes with such names are not saved."""
_GENERATORS = (random.Random, np.random.Generator, np.random.RandomState)


_CONTAINERS = frozenset([list, dict, set])


class Stateful:
    """An object of the library's whose attributes change, and are part of a snapshot."""

    _serial: int

    def __new__(cls: type[_Stateful], *arguments: Any, **options: Any) -> _Stateful:
        kind: type = cls
        instance = super().__new__(cls)
        for name, value in {"_serial": next_serial(), **first_values(kind)}.items():
            setattr(instance, name, value)
        return instance

    def _copy(self: _Stateful) -> _Stateful:
        """Return a shallow copy, several times more quickly than `copy.copy`."""
        twin: _Stateful = object.__new__(type(self))
        twin.__dict__ = dict_of(self).copy()
        return twin

    def _save(self) -> State:
        """Return its attributes. The same value may be loaded many times, so do not change it."""
        return copied(dict_of(self))

    def _load(self, state: State) -> None:
        """Go back to a state from `_save`."""
        vars(self).update(copied(state))


def save_all(values: Iterable[Any], since: int = -1) -> dict[Stateful, State]:
    """Return the states of all the Stateful objects that some values lead to.

    Args:
        values: where to start.
        since: the serial number of their owner. An older object is one that it was given, and is left out.
    """
    states: dict[Stateful, State] = {}
    pending = [values]
    for items in pending:
        for item in items:
            if type(item) in _CONTAINERS:
                pending += (item, item.values()) if type(item) is dict else (item,)
            elif isinstance(item, Stateful) and item._serial > since and item not in states:
                states[item] = state = item._save()
                pending.append(state.values())
    return states


def load_all(states: Mapping[Stateful, State]) -> None:
    """Go back to a result of `save_all`. Each object is loaded before those that it leads to."""
    for owner, state in states.items():
        owner._load(state)


def copied(value: _T) -> _T:
    """Return a copy of a list, a set or a dict, and of any that are values of that dict."""
    result: Any = value
    if type(result) in _CONTAINERS:
        result = result.copy()
        if type(result) is dict and not _CONTAINERS.isdisjoint(map(type, result.values())):
            result.update({key: copied(item) for key, item in result.items() if type(item) in _CONTAINERS})
    return cast(_T, result)


class References(NamedTuple):
    """The state of the Pivots and connections that a user's attributes refer to. Those are never copied."""

    pivots: tuple[tuple[Pivot, CFrame], ...]
    connections: tuple[tuple[Connection, bool], ...]
    serial: int
    """Connections with a higher number were made later."""

    @classmethod
    def within(cls, values: Iterable[Any], is_shared: IsShared) -> References:
        """Find those that the values refer to, however indirectly."""
        shared = walk(values, is_shared)[0].values()
        return cls(
            tuple((item, item.get_pivot()) for item in shared if isinstance(item, Pivot)),
            tuple((item, item.connected) for item in shared if isinstance(item, Connection)),
            next_serial(),
        )

    def restore(self, present: References) -> None:
        """Put them back as they were, and disconnect those of the `present` connections that are newer."""
        for connection, _ in present.connections:
            if connection.serial > self.serial:
                connection.disconnect()
        for connection, connected in self.connections:
            connection.connected = connected
        for pivot, cframe in self.pivots:
            pivot.pivot_to(cframe)


def attributes_of(owner: object) -> dict[str, Any]:
    """Return all the attributes of an object, whether they are in slots or in its `__dict__`."""
    kind: type = type(owner)
    return {name: getattr(owner, name) for name in _slots_of(kind) if hasattr(owner, name)} | vars(owner)


def library_class(kind: type) -> type | None:
    """Return the class if it is the library's, or else its nearest base that is."""
    for base in kind.__mro__:
        if str(base.__module__).startswith("bulletmovers."):
            return base
    return None


def is_users(owner: object) -> bool:
    """Return whether an object's class is a user's, which may derive from one of the library's."""
    return library_class(type(owner)) is not type(owner)


def walk(roots: Iterable[Any], stops: IsShared) -> tuple[dict[int, Any], dict[int, Any]]:
    """Return all that the roots refer to, by id: the objects at which the walk `stops`, and the rest."""
    ends: dict[int, Any] = {}
    inside: dict[int, Any] = {}
    pending = list(roots)
    while pending:
        item = pending.pop()
        if type(item) in (int, float, str, bool) or item is None or id(item) in ends or id(item) in inside:
            continue
        if stops(item):
            ends[id(item)] = item
            continue
        inside[id(item)] = item
        if isinstance(item, np.ndarray):
            pending.extend(item.flat if item.dtype == object else ())
        elif not isinstance(item, _GENERATORS):
            pending.extend(gc.get_referents(item))
    return ends, inside


@functools.lru_cache(maxsize=1024)
def _slots_of(kind: type) -> tuple[str, ...]:
    members = (item for base in kind.__mro__ for item in vars(base).items())
    slots = (name for name, member in members if isinstance(member, types.MemberDescriptorType))
    return tuple(name for name in slots if not name.startswith(RESERVED))


def deep_copy(owner: object, values: Mapping[str, Any], is_shared: IsShared) -> dict[str, Any]:
    """Copy some attributes together, so that what they share with one another stays shared."""
    shared, inside = walk(values.values(), is_shared)
    memo, result = dict(shared), {}
    # A method of something that is copied must go with the copy, as `self.draw = self.random.gauss` does.
    methods: dict[int, Any] = {
        key: item
        for key, item in shared.items()
        if inspect.isroutine(item) and id(getattr(item, "__self__", None)) in inside
    }
    for key, method in methods.items():
        with contextlib.suppress(Exception):  # it fails again below, under its attribute's name
            memo[key] = getattr(copy.deepcopy(method.__self__, memo), method.__name__)
    moved = {key for key, method in methods.items() if memo[key] != method}
    for name, value in values.items():
        try:
            # From Python 3.14, deepcopy keeps a built-in method as it is, whatever the memo says.
            result[name] = memo[id(value)] if id(value) in moved else copy.deepcopy(value, memo)
            if moved and (left := moved & walk([result[name]], is_shared)[0].keys()):
                raise TypeError(f"it holds the built-in method {methods[left.pop()].__qualname__}")
        except Exception as error:
            raise BulletMoversError(
                f"cannot copy {type(owner).__name__}.{name} for a snapshot ({error}); "
                "define save_state and load_state, and leave it out"
            ) from error
    return result
