"""Declaring a class's options and its progress, each in one line.

    @declared
    class Fan(BuiltIn):
        body: KinematicBody = fixed()
        _: KW_ONLY
        speed: float = option(checks.non_negative, default=1.0)
        _angle: Number = stored(0.0)

An option is an argument of the constructor, an attribute that is checked when it is set, and a key of a world
state. What is `stored` is an attribute and a key. Where an option is given as one type and read as another,
its annotation is `Option[given, read]`.
"""

from __future__ import annotations

import dataclasses
import functools
import typing
from collections.abc import Callable
from dataclasses import MISSING
from operator import attrgetter
from typing import TYPE_CHECKING, Any, Generic, Literal, TypeVar

from bulletmovers.core.checks import Check
from bulletmovers.core.signal import Signal
from bulletmovers.core.state import RESERVED, copied, library_class
from bulletmovers.core.stored import OPTIONS, STORED, checked_by, dict_of, stored

if TYPE_CHECKING:
    from typing_extensions import dataclass_transform
else:  # it is for type checkers alone, and Python 3.10 lacks it

    def dataclass_transform(**settings: Any) -> Any:
        return lambda function: function


_Given = TypeVar("_Given")
_Read = TypeVar("_Read")
_Class = TypeVar("_Class", bound=type)
_OWN = f"{RESERVED}own"


class Declared:
    """The base of a `declared` class, whose constructor checks and keeps the options and calls `_build`."""

    def __init_subclass__(cls, **settings: Any) -> None:
        super().__init_subclass__(**settings)
        base = library_class(cls)
        for name in vars(cls) if base is not cls else ():
            if isinstance(getattr(base, name, None), Option):
                raise TypeError(f"{cls.__name__}.{name} would hide the option of that name; rename it")

    def __post_init__(self) -> None:
        attributes, kind = dict_of(self), library_class(type(self))
        users = attributes.keys() - _fields_of(kind).keys()
        self._build()
        for option in _options_of(kind):
            if option.at is not None and option.name in attributes:
                option.store(self, attributes.pop(option.name))
        attributes[_OWN] = frozenset(attributes.keys() - users)

    def _build(self) -> None:
        """Finish the object. An option that is assigned here is checked and kept, and has no other effect."""

    def _change_option(self, option: Option[Any, Any], value: Any) -> None:
        """Give the finished object a checked value."""
        option.store(self, value)


def own_attributes(owner: object) -> frozenset[str]:
    """Return the names of the attributes that the library's constructor has given an object."""
    return getattr(owner, _OWN, frozenset())


def kept(owner: Declared, name: str) -> Any:
    """Return an option's value as its check gave it, such as a tuple for one that is read as an array."""
    return vars(owner)[name]


class Option(Generic[_Given, _Read]):
    """An option, as an attribute. Setting it takes effect at once, or says what to do instead.

    It has no `__get__`, so reading it is as quick as reading any attribute.
    """

    name: str

    def __init__(
        self,
        check: Check | None,
        *,
        is_fixed: bool = False,
        saved: bool = False,
        show: Callable[[Any], Any] | None = None,
        at: str | None = None,
        may_be_found: bool = False,
    ) -> None:
        self.check, self.is_fixed, self.show, self.at = check, is_fixed, show, at
        self._read, self._may_be_found = attrgetter(at or ""), may_be_found
        self.saved = saved and at is None
        self.__doc__ = f"The constructor's option. It {'cannot be changed' if is_fixed else 'can be set'}."

    def __set_name__(self, kind: type, name: str) -> None:
        self.name = name

    if TYPE_CHECKING:

        def __get__(self, owner: object, kind: type | None = None) -> _Read: ...

    def __set__(self, owner: Declared, value: _Given) -> None:
        is_built = hasattr(owner, _OWN)
        if is_built and self.is_fixed:
            if value is not getattr(owner, self.name):
                advice = "destroy() it, and make another" if hasattr(owner, "destroy") else "make another"
                raise AttributeError(f"{self.name} of a {type(owner).__name__} cannot be changed; {advice}")
            return
        is_left_open = value is None and self._may_be_found and not is_built
        checked = value if self.check is None or is_left_open else self.check(self.name, value)
        if is_built:
            owner._change_option(self, checked)
        else:
            vars(owner)[self.name] = checked

    def kept(self, owner: object) -> Any:
        """Return its value as the check gave it."""
        return vars(owner)[self.name] if self.name in vars(owner) else self._read(owner)

    def store(self, owner: object, value: Any) -> None:
        """Keep a value that is already checked, and tell no one."""
        if self.at is None:
            vars(owner)[self.name] = value
        else:
            holder, _, attribute = self.at.rpartition(".")
            setattr(attrgetter(holder)(owner) if holder else owner, attribute, value)


class View(Option[_Given, _Read]):
    """An option that is kept `at` another attribute, or is read through `show`."""

    def __get__(self, owner: object, kind: type | None = None) -> Any:
        if owner is None:
            return self
        value = self.kept(owner)
        return value if self.show is None or value is None else self.show(value)


def option(
    check: Check,
    *,
    default: Any = MISSING,
    show: Callable[[Any], Any] | None = None,
    at: str | None = None,
    saved: bool = True,
) -> Any:
    """Declare an option that can be set at any time.

    Args:
        check: takes the option's name and a value, and returns the value to keep.
        default: its value if the constructor is given none. A default of None is not checked, so that
            `_build` can find the value.
        show: turns the value that is kept into the one that is read.
        at: the dotted path of the attribute that keeps it, if the value has another owner, which stores it.
        saved: whether a world state holds it.
    """
    kind: type[Option[Any, Any]] = View if show or at else Option
    made = kind(check, saved=saved, show=show, at=at, may_be_found=default is None)
    return dataclasses.field(default=default, metadata={Option: made})


def fixed(
    check: Check | None = None, *, default: Any = MISSING, show: Callable[[Any], Any] | None = None
) -> Any:
    """Declare an option that only the constructor sets. The arguments are as for `option`."""
    kind = View if show else Option
    return dataclasses.field(default=default, metadata={Option: kind(check, is_fixed=True, show=show)})


def signal(*, init: Literal[False] = False) -> Any:
    """Declare a Signal."""
    return dataclasses.field(default_factory=Signal, init=init)


@dataclass_transform(eq_default=False, field_specifiers=(option, fixed, stored, signal))
def declared(kind: _Class) -> _Class:
    """Give a class the constructor and the attributes that its declarations stand for."""
    for name, each in STORED.get(kind, {}).items():
        setattr(
            kind, name, dataclasses.field(default_factory=functools.partial(copied, each.first), init=False)
        )
    dataclasses.dataclass(kind, eq=False, repr=False, match_args=False)
    hints = vars(kind)["__init__"].__annotations__
    for name, field in _fields_of(kind).items():
        if (attribute := field.metadata.get(Option)) is not None:
            attribute.name = name
            setattr(kind, name, attribute)
            given, read = (
                typing.get_args(field.type) if typing.get_origin(field.type) is Option else [field.type] * 2
            )
            hints[name], kind.__annotations__[name] = given, read  # for the API reference
            if attribute.saved:
                OPTIONS[kind][name] = checked_by(functools.partial(attribute.check, "it"))
    return kind


@functools.cache
def _fields_of(kind: Any) -> dict[str, dataclasses.Field[Any]]:
    return {field.name: field for field in dataclasses.fields(kind)}


@functools.cache
def _options_of(kind: type) -> list[Option[Any, Any]]:
    return [field.metadata[Option] for field in _fields_of(kind).values() if Option in field.metadata]
