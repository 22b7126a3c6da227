"""A constructor's options as attributes. Setting one takes effect, or says what to do instead."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

import numpy as np

_T = TypeVar("_T")

_SEQUENCES = (list, tuple, np.ndarray)


class _Attribute(Generic[_T]):
    """The option `name`, whose value is kept in `_name`."""

    def __init__(self, show: Callable[[Any], _T] | None, doc: str) -> None:
        self._show, self.__doc__ = show, doc

    def __set_name__(self, kind: type, name: str) -> None:
        self._name, self._slot = name, f"_{name}"

    def __get__(self, owner: Any, kind: type | None = None) -> _T:
        if owner is None:
            return self  # type: ignore[return-value]
        value: _T = getattr(owner, self._slot)
        return value if self._show is None or value is None else self._show(value)


class Option(_Attribute[_T]):
    """A built-in controller's option that can be set. `show` turns the stored value into what is read."""

    def __init__(self, check: Callable[[str, Any], Any], show: Callable[[Any], _T] | None = None) -> None:
        super().__init__(show, "The constructor's option. It can be set.")
        self._check = check

    def __set__(self, owner: Any, value: Any) -> None:
        owner._set_option(self._name, self._check(self._name, value))  # noqa: SLF001 (it is part of its owner)


class Fixed(_Attribute[_T]):
    """An option that only the constructor sets. To set it to the value that it has is no error."""

    def __init__(
        self, advice: str = "destroy() it, and make another", show: Callable[[Any], _T] | None = None
    ) -> None:
        super().__init__(show, "The constructor's option. It cannot be changed.")
        self._advice = advice

    def __set__(self, owner: Any, value: Any) -> None:
        if not hasattr(owner, self._slot):  # a subclass notes it, before it calls the constructor
            setattr(owner, self._slot, value)
        elif not _same(value, getattr(owner, self._name)):
            raise AttributeError(
                f"{self._name} of a {type(owner).__name__} cannot be changed; {self._advice}"
            )


def _same(a: Any, b: Any) -> bool:
    if isinstance(a, _SEQUENCES) and isinstance(b, _SEQUENCES):
        return len(a) == len(b) and all(map(_same, a, b))
    return not isinstance(a, _SEQUENCES) and not isinstance(b, _SEQUENCES) and bool(a == b)
