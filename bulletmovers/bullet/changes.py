"""The changes that the library makes in the engine, and that the engine's saved state leaves out."""

from collections.abc import Callable, Hashable
from functools import partial
from typing import NamedTuple, TypeAlias

from bulletmovers.bullet import bodies, joints, unusual
from bulletmovers.bullet.bodies import Token
from bulletmovers.bullet.client import Client
from bulletmovers.core.state import State, Stateful

LENT_MASS = "lent mass"
"""Paired with a body's id, this is the key of the mass that a weld lends that body."""
_Setter: TypeAlias = Callable[[int, int], None]


def switch_mass(client: int, body_id: int, mass: bodies.Mass, link: int = bodies.BASE) -> None:
    """Set a link's mass to or from 0. That resets its collision filter, so warn if it had one of its own."""
    resets = bool(mass.kg) != bool(bodies.mass(client, body_id, link).kg)
    loses_filter = resets and unusual.has_own_filter(client, body_id, link)
    bodies.set_mass(client, body_id, mass, link)
    if loses_filter:
        unusual.warn(
            "its mass went to or from 0 (call setCollisionFilterGroupMask again)",
            f"the engine has reset the collision group and mask of body {body_id}",
        )


class Change(NamedTuple):
    """One setting in the engine, with the calls that make it and undo it."""

    key: Hashable
    """Names the setting. A later change with the same key takes this one's place."""
    body: Token | None
    """The body whose removal also removes the setting, or None if the setting outlives its bodies."""
    make: Callable[[], object]
    undo: Callable[[], object]


class Changes(Stateful):
    """The library's changes to masses, anchors, filters, damping and motors.

    Loading a state undoes and redoes the changes that differ from it.
    """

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
        """Undo a change, unless another has taken its place."""
        if self._made.get(change.key) == change:
            del self._made[change.key]
            self._run(change, change.undo)

    def has(self, key: Hashable) -> bool:
        change = self._made.get(key)
        return change is not None and self._applies(change)

    def undamp(self, body: Token) -> None:
        self._make_for_good(body, bodies.undamp, bodies.reset_damping)

    def lift_speed_limit(self, body: Token) -> None:
        """Raise the limit to which the engine silently clamps all of a body's velocities."""
        self._make_for_good(body, joints.allow_speed, joints.reset_speed_limit)

    def take_mass(self, body: Token, link: int) -> Change:
        """Set a link's mass to 0. Nothing can move such a base, or a joint with no mass beyond it."""
        switch = partial(switch_mass, self._client.id, body.body_id, link=link)
        give_back = partial(switch, bodies.mass(self._client.id, body.body_id, link))
        return self.make(
            Change((body.body_id, link, "mass"), body, partial(switch, bodies.NO_MASS), give_back)
        )

    def _make_for_good(self, body: Token, make: _Setter, reset: _Setter) -> None:
        """Change a setting that cannot be read. A restore to before this brings the engine's default."""
        key, arguments = (body.body_id, make), (self._client.id, body.body_id)
        if key in self._made and self._made[key].body == body:
            make(*arguments)
        else:
            self.make(Change(key, body, partial(make, *arguments), partial(reset, *arguments)))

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
        if self._applies(change):
            action()

    def _applies(self, change: Change) -> bool:
        return self._client.is_open() and (change.body is None or bodies.alive(self._client.id, change.body))
