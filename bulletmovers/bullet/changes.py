"""The changes that the library makes in the engine, and that the engine's saved state leaves out."""

from collections.abc import Callable, Hashable
from functools import partial
from typing import NamedTuple

from bulletmovers.bullet import bodies
from bulletmovers.bullet.bodies import Token
from bulletmovers.bullet.client import Client
from bulletmovers.core.state import State, Stateful


class Change(NamedTuple):
    key: Hashable
    """What it changes. A later change with the same key takes its place."""
    body: Token | None
    """The body with which it vanishes; None if it outlives its bodies."""
    make: Callable[[], object]
    undo: Callable[[], object]


class Changes(Stateful):
    """Masses, anchors, filters, damping and motors. A restore undoes and redoes those that differ."""

    __slots__ = ("_client", "_made")

    def __init__(self, client: Client) -> None:
        self._client = client
        self._made: dict[Hashable, Change] = {}

    def make(self, change: Change) -> Change:
        self._made.pop(change.key, None)  # keeps them in the order of their making
        self._made[change.key] = change
        change.make()
        return change

    def undo(self, change: Change) -> None:
        """Does nothing if another has taken its place."""
        if self._made.get(change.key) == change:
            del self._made[change.key]
            self._run(change, change.undo)

    def undamp(self, body: Token) -> None:
        """For good. Damping cannot be read, so a restore to before this brings the engine's default."""
        key, client = (body.body_id, "damping"), self._client.id
        undamp = partial(bodies.undamp, client, body.body_id)
        if key in self._made and self._made[key].body == body:
            undamp()
        else:
            self.make(Change(key, body, undamp, partial(bodies.reset_damping, client, body.body_id)))

    def load(self, state: State) -> None:
        present = self._made
        super().load(state)
        for key, change in reversed(present.items()):
            if self._made.get(key) != change:
                self._run(change, change.undo)
        for key, change in self._made.items():
            if present.get(key) != change:
                self._run(change, change.make)

    def _run(self, change: Change, action: Callable[[], object]) -> None:
        if self._client.is_open() and (change.body is None or bodies.alive(self._client.id, change.body)):
            action()
