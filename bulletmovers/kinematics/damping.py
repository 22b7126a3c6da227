"""Taking the engine's linear damping from riders, and giving it back.

That damping is a force of -k·m·v·(1 + |v|) on each link, against the world, as if no deck had walls or a
slipstream. At the default k of 0.04 it is 4.4 m/s² at 10 m/s. The engine cannot report k, so it is measured
by a balance of momentum over one step. A second step, with the damping off, shows whether the balance closes.
"""

import math
from collections.abc import Iterable
from functools import partial
from typing import NamedTuple

from bulletmovers.bullet import bodies, contacts
from bulletmovers.bullet.bodies import StoredBody, Token
from bulletmovers.bullet.changes import Change, Changes, drag_key
from bulletmovers.core import pose as pm
from bulletmovers.core.pose import Vec
from bulletmovers.core.state import Stateful
from bulletmovers.core.stored import Size
from bulletmovers.kinematics.clock import Clock

CARRIED = 0.3
"""The speed at which a deck must carry a rider before that loses its damping (m/s)."""

_ROUNDING = 1e-10  # of a measured k
_TRUSTED = 0.25  # the error of a measured k, as a share of it, beyond which it counts as unknown


class _BeforeStep(NamedTuple):
    """A body's motion before a step."""

    kg: float
    momentum: Vec
    drag: Vec
    """The force that a damping of 1 would make."""

    @classmethod
    def of(cls, client: int, body_id: int) -> "_BeforeStep":
        total, momentum, drag, squares = 0.0, pm.ZERO, pm.ZERO, not bodies.is_maximal(client, body_id)
        for link in bodies.links(client, body_id):
            kg, velocity = bodies.mass(client, body_id, link).kg, bodies.motion(client, body_id, link)[1]
            total, momentum = total + kg, pm.add_scaled(momentum, velocity, kg)
            drag = pm.add_scaled(drag, velocity, -kg * (1.0 + squares * math.hypot(*velocity)))
        return cls(total, momentum, drag)


class _Undamped(NamedTuple):
    damping: float | None
    """What a body had, or None if that is not known."""
    change: Change


class Damping(Stateful):
    """Keeps the bodies that decks carry free of linear damping."""

    def __init__(self, client: int, clock: Clock, changes: Changes) -> None:
        self._client, self._clock, self._changes = client, clock, changes
        self._undamped: dict[Token, _Undamped] = {}
        self.measuring: dict[Token, tuple[float, float] | None] = {}  # the first step's k and its error
        self.before: dict[Token, _BeforeStep] = {}

    def has(self, body: Token) -> bool:
        return body in self._undamped or body in self.measuring

    def take(self, body: Token) -> None:
        """Take a body's damping after the next step."""
        if not self.has(body):
            self.measuring[body] = None

    def keep_only(self, aboard: set[Token]) -> None:
        """Give all other bodies their damping back, where it is known."""
        for body in sorted((self._undamped.keys() | self.measuring.keys()) - aboard):
            self.measuring.pop(body, None)
            if body in self._undamped:
                self._changes.undo(self._undamped.pop(body).change)

    def before_step(self, applied: dict[int, Vec]) -> None:
        """Note the momenta. `applied` has the accelerations that the library gives bodies in this step."""
        for body in self.measuring:
            if bodies.alive(self._client, body):
                before = _BeforeStep.of(self._client, body.body_id)
                known = pm.add(self._clock.gravity, applied.get(body.body_id, pm.ZERO))
                momentum = pm.add_scaled(before.momentum, known, before.kg * self._clock.dt)
                self.before[body] = before._replace(momentum=momentum)

    def after_step(self) -> None:
        measured, self.before = self.before, {}
        forces = {body.body_id: pm.ZERO for body in measured}
        for body_id, _, force in contacts.forces_on(self._client, forces, self._clock.substeps):
            forces[body_id] = pm.add(forces[body_id], force)
        for body, before in measured.items():
            if body in self.measuring and bodies.alive(self._client, body):
                gained = pm.sub(_BeforeStep.of(self._client, body.body_id).momentum, before.momentum)
                unexplained = pm.sub(pm.scale(gained, 1.0 / self._clock.dt), forces[body.body_id])
                self._take_reading(body, unexplained, before.drag)

    def _take_reading(self, body: Token, force: Vec, drag: Vec) -> None:
        """Use the force that one step left unexplained, beside the `drag` that a damping of 1 would give."""
        size = max(math.hypot(*drag), _ROUNDING)
        if (first := self.measuring.pop(body)) is None:
            damping, error = pm.dot(force, drag) / size**2, math.hypot(*pm.cross(force, drag)) / size**2
            self.measuring[body] = damping, error
        else:
            damping, error = first[0], max(first[1], math.hypot(*force) / size)
        if bodies.is_maximal(self._client, body.body_id):  # which keeps 1 - k of its velocity in a second
            step = self._clock.dt / self._clock.substeps
            damping = 1.0 - max(0.0, 1.0 - abs(damping) * step) ** (1.0 / step)
        self._switch_off(body, _simplest(damping, 2.0 * error + _ROUNDING))

    def _switch_off(self, body: Token, damping: float | None) -> None:
        switch = partial(bodies.set_linear_damping, self._client, body.body_id)
        change = Change(
            drag_key(body), body, partial(switch, 0.0), partial(switch, damping) if damping else bool
        )
        self._undamped[body] = _Undamped(damping, self._changes.make(change))

    @property
    def _stored_undamped(self) -> list[tuple[StoredBody, Size | None]]:
        """Each body that has lost its damping, and what that was."""
        alive = (body for body in sorted(self._undamped) if bodies.alive(self._client, body))
        return [(StoredBody(body), self._undamped[body].damping) for body in alive]

    @_stored_undamped.setter
    def _stored_undamped(self, listed: Iterable[tuple[StoredBody, float | None]]) -> None:
        wanted = {body.token: damping for body, damping in listed}
        self.keep_only(set(wanted))
        for body, damping in wanted.items():
            if body not in self._undamped and bodies.alive(self._client, body):
                self.measuring.pop(body, None)
                self._switch_off(body, damping)


def _simplest(measured: float, error: float) -> float | None:
    """Return the roundest damping within the error of a measured one, so that it is given back to the bit."""
    if error > _TRUSTED * max(measured, bodies.DEFAULT_DAMPING):
        return None
    candidates = (0.0, bodies.DEFAULT_DAMPING, *(round(measured, digits) for digits in range(1, 12)))
    return next((each for each in candidates if each >= 0.0 and abs(each - measured) <= error), None)
