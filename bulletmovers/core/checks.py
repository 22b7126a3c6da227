"""Argument checks. Each returns a plain value, or raises an error that names the argument."""

import math
import numbers
import reprlib
from collections.abc import Callable, Mapping, Sequence
from types import NoneType
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from bulletmovers.core.pose import Vec
from bulletmovers.core.stored import LARGEST, SMALLEST

Array: TypeAlias = NDArray[np.float64]
VectorLike: TypeAlias = Sequence[float] | NDArray[Any]
Check: TypeAlias = Callable[[str, Any], Any]
"""Takes an argument's name and its value, and returns the value to keep."""

_PLAIN = frozenset([float, int, np.float64])  # the types of number that need no slow abstract class
_SHORT = reprlib.Repr()
_SHORT.maxstring = _SHORT.maxother = 70
_T = TypeVar("_T")
_F = TypeVar("_F", bound=Callable[..., Any])


def show(value: object) -> str:
    """Return a repr that is short enough for a one-line message."""
    return " ".join(_SHORT.repr(value).split())


def number(name: str, value: Any) -> float:
    if type(value) not in _PLAIN and (isinstance(value, bool) or not isinstance(value, numbers.Real)):
        raise TypeError(f"{name} must be a number, got {show(value)}")
    if not abs(value) <= LARGEST:
        raise ValueError(f"{name} must be finite and within ±{LARGEST:g}, got {show(value)}")
    return float(value)


def non_negative(name: str, value: Any, *, at_most: float = math.inf) -> float:
    result = number(name, value)
    if result < 0:
        raise ValueError(f"{name} must not be negative, got {result:g}")
    if result > at_most:
        raise ValueError(f"{name} must be at most {at_most:g}, got {result:g}")
    return result


def positive(name: str, value: Any, *, at_most: float = math.inf) -> float:
    if number(name, value) < SMALLEST:
        raise ValueError(f"{name} must be positive, got {value}")
    return non_negative(name, value, at_most=at_most)


def integer(name: str, value: Any, *, least: int = 0, most: int = 2**31 - 1) -> int:
    if type(value) is int and least <= value <= most:  # the usual case, without the slow abstract classes
        return value
    if isinstance(value, float) and not math.isfinite(value):
        raise ValueError(f"{name} must be a finite whole number, got {value}")
    if isinstance(value, bool) or not isinstance(value, numbers.Integral):
        raise TypeError(f"{name} must be a whole number, got {show(value)}")
    if not least <= int(value) <= most:
        raise ValueError(f"{name} must be from {least} to {most}, got {show(value)}")
    return int(value)


def flag(name: str, value: Any) -> bool:
    if not isinstance(value, (int, np.bool_)) or value not in (0, 1):
        raise TypeError(f"{name} must be True or False, got {show(value)}")
    return bool(value)


def floats(name: str, value: Any, size: int) -> tuple[float, ...]:
    if type(value) is not tuple and isinstance(value, (NoneType, str, bytes, Mapping, set, frozenset)):
        raise TypeError(f"{name} must be a sequence of {size} numbers, got {show(value)}")
    try:
        fits = len(value) == size and getattr(value, "ndim", 1) == 1
    except TypeError:
        error = ValueError if isinstance(value, (numbers.Real, np.ndarray)) else TypeError
        raise error(f"{name} must be a sequence of {size} numbers, got {show(value)}") from None
    if not fits or isinstance(value[0], (list, tuple)):
        raise ValueError(f"{name} must be a sequence of {size} numbers, got {show(value)}")
    return tuple([number(name, item) for item in value])


def vector(name: str, value: Any) -> Vec:
    if type(value) is tuple and len(value) == 3:  # the usual case, which comes on every tick from `pivot_to`
        x, y, z = value
        if type(x) is type(y) is type(z) is float:
            if math.hypot(x, y, z) <= LARGEST:
                return value
        elif {type(x), type(y), type(z)} <= _PLAIN and abs(x) + abs(y) + abs(z) <= LARGEST:
            return float(x), float(y), float(z)
    x, y, z = floats(name, value, 3)
    return x, y, z


def direction(name: str, value: Any) -> Vec:
    """Check a vector that must not be zero, and return the unit vector along it."""
    x, y, z = vector(name, value)
    length = math.hypot(x, y, z)
    if length < SMALLEST:
        raise ValueError(f"{name} must not be the zero vector")
    return x / length, y / length, z / length


def table(name: str, value: Any, columns: int) -> Array:
    """Check rows of `columns` finite numbers, and return them as a new array."""
    try:
        result = np.array(value, dtype=float)
    except (TypeError, ValueError, OverflowError):
        raise ValueError(f"{name} must be rows of {columns} numbers, got {show(value)}") from None
    if result.size == 0:
        raise ValueError(f"{name} is empty")
    if result.ndim != 2 or result.shape[1] != columns:
        raise ValueError(f"{name} must be rows of {columns} numbers, got shape {result.shape}")
    bad = np.flatnonzero(~(np.abs(result) <= LARGEST).all(axis=1))
    if bad.size:
        raise ValueError(f"{name}[{bad[0]}] must be finite and within ±{LARGEST:g}, got {result[bad[0]]}")
    return result


def items(name: str, value: Any, *, most: int = 1_000_000) -> list[Any]:
    """Return the items of an iterable. More than `most` are refused before they can fill the memory."""
    if isinstance(value, (str, bytes, Mapping)) or not bool(np.iterable(value)):
        raise TypeError(f"{name} must be a sequence, got {show(value)}")
    too_long = ValueError(f"{name} has more than the limit of {most:,} items")
    if hasattr(value, "__len__") and len(value) > most:
        raise too_long
    result = [item for _, item in zip(range(most + 1), value, strict=False)]
    if len(result) > most:
        raise too_long
    return result


def instance(name: str, value: Any, kind: type[_T]) -> _T:
    if not isinstance(value, kind):
        raise TypeError(f"{name} must be a {kind.__name__}, got {show(value)}")
    return value


def function(name: str, value: _F) -> _F:
    if not callable(value):
        raise TypeError(f"{name} must be callable, got {show(value)}")
    return value


def optional(check: Callable[[str, Any], _T]) -> Callable[[str, Any], _T | None]:
    """Return a check that lets None through, and applies `check` to anything else."""
    return lambda name, value: None if value is None else check(name, value)


def choice(name: str, value: Any, choices: Sequence[_T]) -> _T:
    for option in choices:
        if isinstance(value, type(option)) and value == option:
            return option
    raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}; got {show(value)}")
