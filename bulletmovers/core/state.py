"""Saving an object's attributes for a snapshot, and loading them again.

The library's classes declare their state in `__slots__`. A declared attribute holds an immutable value,
a reference, or a flat list, dict or set of those, so a shallow copy saves it. One that has state of its own
is also named in the class's `_PARTS`. The attributes that a user has added are copied deeply, by a
`CopyRule`.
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
from typing import Any, ClassVar, NamedTuple, TypeAlias

import numpy as np

from bulletmovers.core.cframe import CFrame
from bulletmovers.core.errors import BulletMoversError
from bulletmovers.core.mover import Pivot
from bulletmovers.core.signal import Connection, next_serial

State: TypeAlias = dict[str, Any]

RESERVED = "_Controller__"
"""The prefix of the names that Controller keeps for itself. Attributes with such names are not saved."""
REFERENCES = f"{RESERVED}held"
"""The key under which a state has its `References`."""
GENERATORS = (random.Random, np.random.Generator, np.random.RandomState)


class Stateful:
    """A part of the library that takes part in snapshots.

    It cannot have an attribute that is not declared.
    """

    __slots__ = ()
    _PARTS: ClassVar[tuple[str, ...]] = ()

    def save(self) -> State:
        """Return its state. The same value may be loaded many times, so do not change it."""
        return save_attributes(self)

    def load(self, state: State) -> None:
        """Go back to a state from `save`."""
        load_attributes(self, state)


class CopyRule(NamedTuple):
    """How the attributes that a user has given an object are saved."""

    is_shared: Callable[[object], bool]
    """Says which objects are kept by reference. The deep copy stops at them."""
    thorough: bool
    """Whether loading also restores the shared Pivots and connections, and deletes newer attributes."""


def save_attributes(owner: object, rule: CopyRule | None = None) -> State:
    """Return the declared attributes of `owner`, and with a `rule` those that a user has added too."""
    names, parts = _declared(owner)
    values = ((name, getattr(owner, name)) for name in names)
    state = {name: value.save() if name in parts else _shallow_copy(value) for name, value in values}
    if rule is not None:
        added = undeclared(owner, attributes_of(owner))
        state |= _deep_copy(owner, added, rule)
        if rule.thorough:
            state[REFERENCES] = References.within(added.values(), rule)
    return state


def load_attributes(owner: object, state: State, rule: CopyRule | None = None) -> None:
    """Give `owner` a state from `save_attributes`, which stays unchanged and can be loaded again."""
    names, parts = _declared(owner)
    for name in names:
        if name in parts:
            getattr(owner, name).load(state[name])
        else:
            setattr(owner, name, _shallow_copy(state[name]))
    if rule is None:
        return
    saved = undeclared(owner, state)
    if rule.thorough:
        present = undeclared(owner, attributes_of(owner))
        state[REFERENCES].restore(References.within(present.values(), rule))
        for name in present.keys() - saved.keys():
            object.__delattr__(owner, name)
    for name, value in _deep_copy(owner, saved, rule).items():
        object.__setattr__(owner, name, value)


class References(NamedTuple):
    """The state of the Pivots and connections that a user's attributes refer to. Those are never copied."""

    pivots: tuple[tuple[Pivot, CFrame], ...]
    connections: tuple[tuple[Connection, bool], ...]
    serial: int
    """Connections with a higher number were made later."""

    @classmethod
    def within(cls, values: Iterable[Any], rule: CopyRule) -> References:
        """Find those that the values refer to, however indirectly."""
        shared = walk(values, rule.is_shared)[0].values()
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
    return {name: getattr(owner, name) for name in _slots(kind) if hasattr(owner, name)} | vars(owner)


def library_class(kind: type) -> type | None:
    """Return the class if it is the library's, or else its nearest base that is."""
    for base in kind.__mro__:
        if str(base.__module__).startswith("bulletmovers."):
            return base
    return None


def walk(roots: Iterable[Any], stops: Callable[[object], bool]) -> tuple[dict[int, Any], dict[int, Any]]:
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
        elif not isinstance(item, GENERATORS):
            pending.extend(gc.get_referents(item))
    return ends, inside


@functools.lru_cache(maxsize=1024)
def _slots(kind: type) -> tuple[str, ...]:
    members = (item for base in kind.__mro__ for item in vars(base).items())
    slots = (name for name, member in members if isinstance(member, types.MemberDescriptorType))
    return tuple(name for name in slots if not name.startswith(RESERVED))


def _declared(owner: object) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Return the slots and the `_PARTS` that the library's own classes declare for an object."""
    own = library_class(type(owner))
    return _slots(own), getattr(own, "_PARTS", ())


def undeclared(owner: object, values: Mapping[str, Any]) -> dict[str, Any]:
    """Return those of an object's attributes that the library has not declared."""
    declared = _declared(owner)[0]
    return {
        name: value for name, value in values.items() if not (name in declared or name.startswith(RESERVED))
    }


def _shallow_copy(value: Any) -> Any:
    return value.copy() if type(value) in (list, dict, set) else value


def _deep_copy(owner: object, values: Mapping[str, Any], rule: CopyRule) -> dict[str, Any]:
    """Copy some attributes together, so that what they share with one another stays shared."""
    shared, inside = walk(values.values(), rule.is_shared)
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
            if moved and (left := moved & walk([result[name]], rule.is_shared)[0].keys()):
                raise TypeError(f"it holds the built-in method {methods[left.pop()].__qualname__}")
        except Exception as error:
            raise BulletMoversError(
                f"cannot copy {type(owner).__name__}.{name} for a snapshot ({error}); "
                "define save_state and load_state, and leave it out"
            ) from error
    return result
