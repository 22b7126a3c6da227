"""Stored states: declaring what they hold, writing that as data for JSON, and checking it with msgspec.

    class Fan(Stateful):
        _angle: Number = stored(0.0)

        @property
        def _stored_mode(self) -> Literal["off", "on"]: ...

That declares the keys "angle" and "mode", and their annotations are their checks. A property stands for a key
that has to be worked out, and its setter loads that. An object's *record* is the dict of its keys' values,
which are immutable. Keys are part of a format, so to add or rename one takes a migration.

Annotate with the types of this module, as a bare `float` lets NaN through. A value with named parts is a
`Struct` with no defaults, as those would let a key be missing. A value of any other class gives its data from
`_to_data()`, and is made by `_from_data(data)`.
"""

import functools
import inspect
import json
import math
import re
from collections import defaultdict
from collections.abc import Callable, Mapping
from operator import getitem
from typing import TYPE_CHECKING, Annotated, Any, Literal, NamedTuple, TypeAlias, TypedDict, TypeVar

import msgspec
from msgspec import Meta

LARGEST = 1e12
"""No number may be larger. Far beyond any scene, and small enough that products cannot overflow."""
SMALLEST = 1e-12
"""No positive quantity may be smaller, so that quotients cannot overflow."""

Number: TypeAlias = Annotated[float, Meta(ge=-LARGEST, le=LARGEST)]
Size: TypeAlias = Annotated[float, Meta(ge=0.0, le=LARGEST)]
Positive: TypeAlias = Annotated[float, Meta(ge=SMALLEST, le=LARGEST)]
Share: TypeAlias = Annotated[float, Meta(ge=0.0, le=1.0)]
Count: TypeAlias = Annotated[int, Meta(ge=0, lt=2**31)]
LinkIndex: TypeAlias = Annotated[int, Meta(ge=-1, lt=2**31)]
Record: TypeAlias = dict[str, Any]
Readers: TypeAlias = Mapping[type, Callable[[Any], Any]]
"""For each class whose objects must be looked up in a world, the function that finds one by its data."""

_T = TypeVar("_T")
_PROPERTY = "_stored_"
_UNIT = 1e-5  # by which a quaternion's length may be off 1, as after a trip through single precision


class _StandIn(type):
    def __instancecheck__(cls, value: object) -> bool:
        return True


def checked_by(read: Callable[[Any], Any]) -> Any:
    """Return a type for annotations, whose data `read` checks and turns into a value of any class."""
    return _StandIn("Checked", (), {"_from_data": staticmethod(read)})


def json_copy(name: str, value: Any) -> Any:
    """Check a user's value that must be data for JSON, and return it as it would come back from there."""
    try:
        return None if value is None else json.loads(json.dumps(value, allow_nan=False))
    except (TypeError, ValueError, RecursionError) as error:
        raise ValueError(f"{name} must be data for JSON ({error})") from None


def unit_quaternion(data: Any) -> tuple[float, ...]:
    """Check four numbers that must be a quaternion of unit length."""
    x, y, z, w = data
    if not abs(math.hypot(x, y, z, w) - 1.0) <= _UNIT or bool in (type(x), type(y), type(z), type(w)):
        raise ValueError(f"Expected a unit quaternion, got {data}")
    return float(x), float(y), float(z), float(w)


if TYPE_CHECKING:
    Quaternion: TypeAlias = tuple[float, float, float, float]
    Unbounded: TypeAlias = float
    """A Size that may be infinite, which JSON has as null."""
    UsersData: TypeAlias = Any
else:
    Quaternion = checked_by(unit_quaternion)
    Unbounded = checked_by(lambda data: math.inf if data is None else msgspec.convert(data, Size))
    UsersData = checked_by(functools.partial(json_copy, "it"))


class _Keys(NamedTuple):
    """The keys of one class's record: their types, and the attribute or the property behind each."""

    types: dict[str, Any]
    attributes: dict[str, str]
    properties: dict[str, Any]


class _Stored(NamedTuple):
    first: Any
    key: str | None

    def __set_name__(self, kind: type, name: str) -> None:
        STORED[kind][name] = self
        delattr(kind, name)


STORED: defaultdict[type, dict[str, _Stored]] = defaultdict(dict)
"""The attributes that each class has declared as `stored`."""
OPTIONS: defaultdict[type, dict[str, Any]] = defaultdict(dict)
"""Those of each class's options that are keys too, with their types."""


def stored(first: Any, key: str | None = None, *, init: Literal[False] = False) -> Any:
    """Declare an attribute that is a key of its object's record.

    Args:
        first: its first value, which must be immutable.
        key: its name in the record. None is its own, less the underscore.
        init: tells type checkers that it is no argument of the constructor.
    """
    return _Stored(first, key)


@functools.cache
def first_values(kind: type) -> dict[str, Any]:
    """Return the first value of each attribute that a class or its bases have declared as `stored`."""
    return {name: each.first for base in kind.__mro__[::-1] for name, each in STORED.get(base, {}).items()}


def dict_of(owner: object) -> dict[str, Any]:
    """Return `vars(owner)`. The dict that Python 3.11 makes for that would slow later ticks by a quarter."""
    owner.__dict__ = attributes = {**vars(owner)}
    return attributes


def record_of(*owners: Any) -> Record:
    """Return the record of some objects together."""
    record: Record = {}
    for owner in owners:
        (_, attributes, properties), values = _keys_of(type(owner)), dict_of(owner)
        record |= {key: values[name] for key, name in attributes.items()}
        record |= {key: each.fget(owner) for key, each in properties.items()}
    return record


def load_record(record: Mapping[str, Any], *owners: Any) -> None:
    """Give some objects the values that a record has for them. Each one's properties are set last."""
    for owner in owners:
        _, attributes, properties = _keys_of(type(owner))
        dict_of(owner).update({name: record[key] for key, name in attributes.items() if key in record})
        for key, each in properties.items():
            if each.fset is not None and key in record:
                each.fset(owner, record[key])


@functools.cache
def record_type(*kinds: type, without: frozenset[str] = frozenset(), **others: Any) -> Any:
    """Return the type of the record of some classes together, less some keys, and with some others."""
    keys = {key: each for kind in kinds for key, each in _keys_of(kind).types.items()}
    return TypedDict("Record", {name: keys[name] for name in keys if name not in without} | others)  # type: ignore[operator]


def _declared_keys(kind: type) -> _Keys:
    types, attributes, properties = keys = _Keys({}, {}, {})
    for base in (base for base in kind.__mro__[::-1] if str(base.__module__).startswith("bulletmovers.")):
        for name, annotation in OPTIONS.get(base, {}).items():
            types[name], attributes[name] = annotation, name
        for name, each in STORED.get(base, {}).items():
            key = each.key or name.lstrip("_")
            types[key], attributes[key] = inspect.get_annotations(base, eval_str=True)[name], name
        for name, member in vars(base).items():
            if (key := name.removeprefix(_PROPERTY)) != name:
                types[key], properties[key] = (
                    inspect.get_annotations(member.fget, eval_str=True)["return"],
                    member,
                )
    return keys


_keys_of: Callable[[type], _Keys] = functools.lru_cache(maxsize=1024)(_declared_keys)


def as_data(value: Any) -> Any:
    """Return a record, or any value in one, as it would come back from JSON. Infinity is None."""
    return msgspec.json.decode(msgspec.json.encode(value, enc_hook=_to_data))


def _to_data(value: Any) -> Any:
    if hasattr(value, "_to_data"):
        return value._to_data()
    return list(value.exterior.coords) if hasattr(value, "exterior") else _numbers(value)  # shapely's


def _numbers(value: Any) -> Any:
    if not hasattr(value, "tolist"):
        raise TypeError(f"it holds an object of the class {type(value).__name__}")
    return value.tolist()


def without_numpy(name: str, state: Any) -> Record:
    """Check an argument that must be a dict of data, and return a copy with numpy's numbers as Python's."""
    try:
        return converted(name, msgspec.to_builtins(state, enc_hook=_numbers), Record)
    except (TypeError, RecursionError) as error:
        raise ValueError(f"{name} is refused: {error}") from None


def converted(name: str, data: Any, kind: type[_T], readers: Readers | None = None) -> _T:
    """Check data, and return it as a value of that type. Every key is required, and others are ignored.

    Raises:
        ValueError: it does not fit. The message begins with the path of the fault, from `name`.
    """

    def read(custom: Any, item: Any) -> Any:
        try:
            return (getattr(custom, "_from_data", None) or (readers or {})[custom])(item)
        except msgspec.ValidationError as error:
            raise ValueError(error) from None  # to which msgspec adds the outer part of the path

    try:
        return msgspec.convert(data, kind, dec_hook=read)
    except (msgspec.ValidationError, ArithmeticError, RuntimeError) as error:  # a motion is planned again
        raise ValueError(_explained(name, data, str(error))) from None


def _explained(name: str, data: Any, message: str) -> str:
    """Return msgspec's message with its path first, and with any number that it is about."""
    problem, *paths = re.split(r" - at `\$(.*?)`", message)
    keys = [key or int(index) for key, index in re.findall(r"\.(\w+)|\[(\d+)\]", "".join(reversed(paths)))]
    value = functools.reduce(getitem, keys, data)
    got = f", got {value:g}" if isinstance(value, float) and ", got " not in problem else ""
    return f"{name}{''.join(f'[{key!r}]' for key in keys)} is refused: {problem}{got}"
