"""Saving an object's attributes for a snapshot."""

from __future__ import annotations

from typing import Any


class Stateful:
    """An object whose attributes a snapshot copies.

    The copy is one level deep. So state lives in immutable values, or in plain lists, dicts and sets of
    them, and nobody else keeps a reference to those containers. Signals keep their present handlers.
    """

    def _parts(self) -> tuple[Stateful, ...]:
        """The objects that hold more of its state."""
        return ()

    def _save(self) -> dict[str, Any]:
        return _copied(vars(self))

    def _load(self, state: dict[str, Any]) -> None:
        for name, value in _copied(state).items():
            setattr(self, name, value)


def _copied(state: dict[str, Any]) -> dict[str, Any]:
    return {
        name: value.copy() if type(value) in (list, dict, set) else value for name, value in state.items()
    }
