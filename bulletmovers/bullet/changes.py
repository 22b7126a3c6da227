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
FINE, FINEST = 1e-9, 1e-11
"""Errors at which the engine's solver stops, in (m/s)²."""
_DEFAULT_RESIDUAL = 1e-7
_Action: TypeAlias = Callable[[], object]


def drag_key(body: Token) -> Hashable:
    """Return the key of the change by which a deck takes a rider's linear damping."""
    return body.body_id, "drag"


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
    make: _Action
    undo: _Action


class Changes(Stateful):
    """The library's changes to masses, anchors, filters, damping and motors.

    Loading a state undoes and redoes the changes that differ from it.
    """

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

    def undamp(self, body: Token, *, angular: bool = True) -> None:
        """Remove a body's linear damping, and by default its angular damping too."""
        self._made.pop(drag_key(body), None)  # a deck that it leaves must not give it any back
        for setter in (bodies.set_linear_damping, bodies.set_angular_damping)[: 1 + angular]:
            switch = partial(setter, self._client.id, body.body_id)
            self._make_for_good(setter, body, partial(switch, 0.0), partial(switch, bodies.DEFAULT_DAMPING))

    def lift_speed_limit(self, body: Token) -> None:
        """Raise the limit to which the engine silently clamps all of a body's velocities."""
        make, reset = (
            partial(each, self._client.id, body.body_id)
            for each in (joints.allow_speed, joints.reset_speed_limit)
        )
        self._make_for_good(joints.allow_speed, body, make, reset)

    def solve_finely(self, residual: float) -> None:
        """Lower the error at which the engine's solver stops, unless it is as low already.

        A contact whose anchor is off, or does not last, creeps at that rate, which is 0.3 mm/s by default.
        """
        present = next((each for each in (FINEST, FINE) if self.has(("residual", each))), _DEFAULT_RESIDUAL)
        if residual < present:
            switch = self._client.set_residual
            self.make(
                Change(("residual", residual), None, partial(switch, residual), partial(switch, present))
            )

    def take_mass(self, body: Token, link: int) -> Change:
        """Set a link's mass to 0. Nothing can move such a base, or a joint with no mass beyond it."""
        switch = partial(switch_mass, self._client.id, body.body_id, link=link)
        give_back = partial(switch, bodies.mass(self._client.id, body.body_id, link))
        return self.make(
            Change((body.body_id, link, "mass"), body, partial(switch, bodies.NO_MASS), give_back)
        )

    def _make_for_good(self, setting: Hashable, body: Token, make: _Action, reset: _Action) -> None:
        """Change a setting that cannot be read. A restore to before this brings the engine's default."""
        key = body.body_id, setting
        if key in self._made and self._made[key].body == body:
            make()
        else:
            self.make(Change(key, body, make, reset))

    def _load(self, state: State) -> None:
        present = self._made
        super()._load(state)
        for key, change in reversed(present.items()):
            if self._made.get(key) != change:
                self._run(change, change.undo)
        for key, change in self._made.items():
            if present.get(key) != change:
                self._run(change, change.make)

    def _run(self, change: Change, action: _Action) -> None:
        if self._applies(change):
            action()

    def _applies(self, change: Change) -> bool:
        return self._client.is_open() and (change.body is None or bodies.alive(self._client.id, change.body))
