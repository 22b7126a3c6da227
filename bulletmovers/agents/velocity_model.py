"""The velocity law: how input, impulses and friction change an agent's walk."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Annotated, TypeAlias

from msgspec import Meta

from bulletmovers.core import pose as pm
from bulletmovers.core.state import Stateful
from bulletmovers.core.stored import LARGEST, Number, Share, stored

Pair: TypeAlias = tuple[Number, Number]
Steer: TypeAlias = Callable[[Pair, Pair], Pair]
"""A function that takes a velocity and an input, and returns the next velocity."""
STILL: Pair = (0.0, 0.0)

INPUT_ACCELERATION = 400.0  # m/s² that the default callback adds for a unit input
PUSH_ACCELERATION = 30.0  # m/s² while something pushes back; with no limit it would shove a tonne about
_PUSH_MEMORY = 0.1  # s for which that limit outlasts the contact, or it would hammer at a crate
_MAX_SPEED = 99.0  # m/s; the engine clamps at 100, which would read as a push


class VelocityModel(Stateful):
    """An agent's horizontal velocity over its ground, updated at a fixed rate whatever the physics rate."""

    friction: Share = stored(0.5)
    air_friction: Share | None = stored(None)
    air_control: Share = stored(1.0)
    input: Pair = stored(STILL)
    impulse: pm.Vec = stored(pm.ZERO)
    acceleration: pm.Vec = stored(pm.ZERO)
    velocity: Pair = stored(STILL)
    wish: Pair = stored(STILL)  # what the last update asked for; `velocity` lags it while pushed
    due: Annotated[float, Meta(ge=-1e-6, le=LARGEST)] = stored(0.0)  # s until the next update
    pushed: Number = stored(0.0)  # s for which it still counts as pushed
    ballistic: bool = stored(False)  # whether it flies with no friction and no control, until it lands

    def __init__(self, rate: float) -> None:
        self.period = 1.0 / rate

    def decay(self, airborne: bool) -> float:
        """Return the share of its velocity that it keeps in one update."""
        friction = self.air_friction if airborne and self.air_friction is not None else self.friction
        return float((1.0 - friction) ** (60.0 * self.period))

    def turn(self, angle: float) -> None:
        turn = pm.from_yaw(angle)
        self.velocity, self.wish = (pm.rotate(turn, (*pair, 0.0))[:2] for pair in (self.velocity, self.wish))

    def push(self, x: float, y: float) -> None:
        """Note that something has changed the velocity by this much."""
        self.velocity = self.velocity[0] + x, self.velocity[1] + y
        self.wish = self.wish[0] + x, self.wish[1] + y
        self.pushed = _PUSH_MEMORY

    def block(self, x: float, y: float) -> None:
        """Drop the part of the velocity that goes against (x, y), the way in which the body was put back."""
        against = -(self.velocity[0] * x + self.velocity[1] * y)
        if against > 0.0:
            k = against / (x * x + y * y)
            self.velocity = self.wish = self.velocity[0] + k * x, self.velocity[1] + k * y

    def advance(
        self, dt: float, callback: Steer | None, airborne: bool, rising: bool
    ) -> tuple[float, float, float]:
        """Run the updates that fall in this tick. Returns the tick's mean velocity, and any vertical kick.

        `rising` says whether the vertical `acceleration` counts; standing, the ground cancels it.
        """
        x = y = kick = elapsed = 0.0
        while self.due < dt - 1e-9:
            share, elapsed = self.due - elapsed, self.due
            x, y = x + self.wish[0] * share, y + self.wish[1] * share
            self.due += self.period
            kick += self.impulse[2] + (self.acceleration[2] * self.period if rising else 0.0)
            self._update(callback, airborne)
        self.due -= dt
        wish_x, wish_y = self.wish
        if self.pushed <= 0.0:
            self.velocity = self.wish
            rest = dt - elapsed
            return (x + wish_x * rest) / dt, (y + wish_y * rest) / dt, kick
        self.pushed -= dt
        x, y = self.velocity
        gap, most = math.hypot(wish_x - x, wish_y - y), PUSH_ACCELERATION * dt
        k = most / gap if gap > most else 1.0
        self.velocity = x, y = x + (wish_x - x) * k, y + (wish_y - y) * k
        return x, y, kick

    def _update(self, callback: Steer | None, airborne: bool) -> None:
        (x, y), (kick_x, kick_y, _), self.impulse = self.velocity, self.impulse, pm.ZERO
        decay, dt = self.decay(airborne), self.period
        share = self.air_control if airborne else 1.0
        if self.ballistic:
            decay, share, callback = 1.0, 0.0, None
        given = self.input[0] * share, self.input[1] * share
        self.velocity = x + kick_x, y + kick_y  # an impulse is not held back by a push
        x = x * decay + kick_x + self.acceleration[0] * dt
        y = y * decay + kick_y + self.acceleration[1] * dt
        if callback is None:
            x, y = x + given[0] * INPUT_ACCELERATION * dt, y + given[1] * INPUT_ACCELERATION * dt
        else:
            x, y = callback((x, y), given)
        speed = math.hypot(x, y)
        self.wish = (x, y) if speed <= _MAX_SPEED else (x * _MAX_SPEED / speed, y * _MAX_SPEED / speed)
        if self.pushed <= 0.0:
            self.velocity = self.wish
