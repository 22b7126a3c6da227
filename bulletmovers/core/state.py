"""Declared state: a class lists its attributes in `__slots__`, and a snapshot saves exactly those."""

from __future__ import annotations

import functools
import types
from collections.abc import Collection, Iterable
from typing import Any, ClassVar, TypeAlias

State: TypeAlias = dict[str, Any]


class Stateful:
    """A part of the library that takes part in snapshots.

    Its attributes hold immutable values, other objects by reference, or flat lists, dicts and sets of those,
    which nobody else refers to. It has no `__dict__`, so an attribute that is not declared cannot be set.
    """

    __slots__ = ()
    PARTS: ClassVar[tuple[str, ...]] = ()
    """The attributes that hold a Stateful of its own, which is saved with it."""

    def save(self) -> State:
        return save_attributes(self, slots_of(type(self)), self.PARTS)

    def load(self, state: State) -> None:
        load_attributes(self, state, self.PARTS)


def slots_of(kind: type) -> tuple[str, ...]:
    """The attributes that a class and its bases declare."""
    return _slots_of(kind)


@functools.lru_cache(maxsize=1024)
def _slots_of(kind: type) -> tuple[str, ...]:
    members = (item for base in kind.__mro__ for item in vars(base).items())
    return tuple(name for name, member in members if isinstance(member, types.MemberDescriptorType))


def save_attributes(owner: object, names: Iterable[str], parts: Collection[str]) -> State:
    values = ((name, getattr(owner, name)) for name in names)
    return {name: value.save() if name in parts else _copied(value) for name, value in values}


def load_attributes(owner: object, state: State, parts: Collection[str]) -> None:
    for name, value in state.items():
        if name in parts:
            getattr(owner, name).load(value)
        else:
            setattr(owner, name, _copied(value))


def _copied(value: Any) -> Any:
    return value.copy() if type(value) in (list, dict, set) else value
