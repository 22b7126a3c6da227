"""Records: the library's values as plain data for JSON, and the checks that turn such data back.

What an object stores in a world state is declared as `Fields`. Reading them gives values, which `plain`
turns into data. `checked_values` does the reverse, and changes nothing, so bad data is refused in time.
"""

from __future__ import annotations

import enum
import functools
import json
import math
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias, TypeVar

import numpy as np

from bulletmovers.core import checks
from bulletmovers.core.pose import Pose, Quat, Twist

_T = TypeVar("_T")
Check: TypeAlias = Callable[[str, Any], _T]
Field: TypeAlias = tuple[object, str, Check[Any]]
"""An object, the name of one of its attributes, and the check that makes data a value for that."""
Fields: TypeAlias = dict[str, Field]
"""Fields by their stored names, in the order in which they are set. The names are part of the format."""

_UNIT = 1e-5  # by which a quaternion's length may be off 1, as after a trip through single precision
_ATOMS = frozenset([type(None), bool, int, str])


class Accessor:
    """Stands for an attribute whose value has to be worked out, or takes more than an assignment to set.

    Args:
        get: returns the value.
        put: sets it.
        let_go: takes a value that is about to be set, or None, and ends any hold that the value does not
            keep. It is called for all fields before any is set, so that one may take what another had.
        last: set it only after all bodies and controllers have their states. It must not fail.
    """

    __slots__ = ("_get", "_put", "last", "let_go")

    def __init__(
        self,
        get: Callable[[], Any],
        put: Callable[[Any], object],
        let_go: Callable[[Any], None] | None = None,
        *,
        last: bool = False,
    ) -> None:
        self._get, self._put, self.let_go, self.last = get, put, let_go, last

    @property
    def value(self) -> Any:
        return self._get()

    @value.setter
    def value(self, value: Any) -> None:
        self._put(value)

    def field(self, check: Check[Any]) -> Field:
        return self, "value", check


def values_of(fields: Fields) -> dict[str, Any]:
    return {key: getattr(owner, attribute) for key, (owner, attribute, _) in fields.items()}


def checked_values(name: str, data: Any, fields: Fields) -> dict[str, Any]:
    return checked_keys(name, data, {key: field[2] for key, field in fields.items()})


def plain(value: Any) -> Any:
    """Return a value as data. A named tuple is a dict, and infinity is None.

    An object that was worked out from something simpler gives that from its method `as_record`.
    """
    kind = type(value)
    if kind is float:
        return None if value == math.inf else value
    if kind in _ATOMS:
        return value
    if kind is tuple or kind is list:
        return [item if type(item) is float and item != math.inf else plain(item) for item in value]
    if kind is dict:
        return {key: plain(item) for key, item in value.items()}
    if hasattr(value, "as_record"):
        return plain(value.as_record())
    if isinstance(value, (np.ndarray, np.generic)):
        return plain(value.tolist())
    return value.name.lower() if isinstance(value, enum.Enum) else plain(value._asdict())


def record(make: Callable[..., _T], **keys: Check[Any]) -> Check[_T]:
    """Return a check for a dict with these keys. It passes their values to `make`, by name."""

    def check(name: str, data: Any) -> _T:
        values = checked_keys(name, data, keys)
        try:
            return make(**values)
        except (ArithmeticError, ValueError, RuntimeError) as error:
            raise ValueError(f"{name} is not possible: {error}") from error

    return check


def mapping(**keys: Check[Any]) -> Check[dict[str, Any]]:
    """Return a check for a dict with these keys. It gives their values, in this order."""
    return functools.partial(checked_keys, keys=keys)


def each(check: Check[_T], count: int | None = None) -> Check[tuple[_T, ...]]:
    """Return a check for a list, of `count` items if that is given. It gives a tuple."""

    def check_each(name: str, data: Any) -> tuple[_T, ...]:
        _check_list(name, data, count)
        return tuple([check(f"{name}[{index}]", item) for index, item in enumerate(data)])

    return check_each


def pair(first: Check[Any], second: Check[Any]) -> Check[Any]:
    """Return a check for a list of two items of different kinds."""

    def check(name: str, data: Any) -> tuple[Any, Any]:
        _check_list(name, data, 2)
        return first(f"{name}[0]", data[0]), second(f"{name}[1]", data[1])

    return check


def member(kind: type[enum.Enum]) -> Check[Any]:
    """Return a check for the name of a member of an Enum."""
    return lambda name, data: kind[checks.choice(name, data, [plain(item) for item in kind]).upper()]


def or_infinite(name: str, data: Any) -> float:
    """Check a number that is not negative, for which None is infinity."""
    return math.inf if data is None else checks.non_negative(name, data)


def quaternion(name: str, data: Any) -> Quat:
    x, y, z, w = checks.floats(name, data, 4)
    if abs(math.hypot(x, y, z, w) - 1.0) > _UNIT:
        raise ValueError(f"{name} must be a unit quaternion, got {checks.show(data)}")
    return x, y, z, w


pose: Check[Pose] = pair(checks.vector, quaternion)
twist: Check[Twist] = pair(checks.vector, checks.vector)


def users_data(name: str, data: Any) -> Any:
    """Check anything that JSON can hold, and return a copy as it would come back from JSON."""
    if data is None:
        return None
    try:
        return json.loads(json.dumps(data, allow_nan=False))
    except (TypeError, ValueError, RecursionError) as error:
        raise ValueError(f"{name} must be data for JSON, got {checks.show(data)} ({error})") from None


def _check_list(name: str, data: Any, count: int | None) -> None:
    if not isinstance(data, (list, tuple)):
        raise TypeError(f"{name} must be a list, got {checks.show(data)}")
    if count is not None and len(data) != count:
        raise ValueError(f"{name} must have {count} items, got {len(data)}")


def checked_keys(name: str, data: Any, keys: Mapping[str, Check[Any]]) -> dict[str, Any]:
    """Check a dict that must have these keys, and return their values. Other keys are ignored."""
    if type(data) is not dict and not isinstance(data, Mapping):
        raise TypeError(f"{name} must be a dict, got {checks.show(data)}")
    if not keys.keys() <= data.keys():
        raise ValueError(f"{name} lacks {', '.join(sorted(keys.keys() - data.keys()))}")
    return {key: check(f"{name}[{key!r}]", data[key]) for key, check in keys.items()}
