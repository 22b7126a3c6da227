"""The private protocol between the World and whatever acts in its tick."""

from __future__ import annotations

import enum
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, ClassVar

from bulletmovers.core.signal import FirstError, Signal
from bulletmovers.core.state import Stateful

if TYPE_CHECKING:
    from bulletmovers.bullet.bodies import Token
    from bulletmovers.engine.kinematic import KinematicBody
    from bulletmovers.engine.world import World


class Phase(enum.IntEnum):
    """When in a tick a controller runs."""

    DRIVE = 0  # gives movers their orders
    MOVE = 1  # commands poses
    FOLLOW = 2  # commands poses that depend on other poses
    ACT = 3  # sets velocities and motors, once the kinematic bodies are written
    SETTLE = 4  # corrects the result of the engine's step


class Schedule(Stateful):
    """A world's controllers. Only those that are awake cost anything."""

    def __init__(self) -> None:
        self.controllers: dict[Controller, None] = {}
        self.awake: list[dict[Controller, Callable[[float], None]]] = [{} for _ in Phase]
        self.claims: dict[Token, Controller] = {}  # the dynamic bodies that a controller steers
        self.ticks = 0  # counts up as each tick begins

    def run(self, phases: tuple[Phase, ...], dt: float, errors: FirstError) -> None:
        """Tick the controllers of these phases. One may be ticked just after a handler put it to sleep."""
        if not any(self.awake):
            return
        for phase in phases:
            for tick in tuple(self.awake[phase].values()):
                try:
                    tick(dt)
                except Exception as error:
                    errors.keep(error)

    def _save(self) -> dict[str, Any]:
        return {**super()._save(), "awake": [phase.copy() for phase in self.awake]}

    def _load(self, state: dict[str, Any]) -> None:
        super()._load({**state, "awake": [phase.copy() for phase in state["awake"]]})


class Controller(Stateful):
    """Base of all that acts in a tick. Subclasses check their arguments first, then call `__init__`."""

    _PHASE: ClassVar[Phase] = Phase.MOVE

    def __init__(self, world: World | None, body: KinematicBody | None = None) -> None:
        """Join `world`'s tick, asleep, as the one controller of `body`."""
        if world is not None:
            world._check_open()
        if body is not None:
            body._claim(self)
        self._world = world
        self._claimed = body
        self._destroyed = False
        if world is not None:
            world._schedule.controllers[self] = None

    def destroy(self) -> None:
        """Stop, drop the signals' handlers and leave the body. May be repeated."""
        if self._destroyed:
            return
        self._destroyed = True
        if self._world is not None:
            del self._world._schedule.controllers[self]
            for phase in self._world._schedule.awake:
                phase.pop(self, None)
        if self._claimed is not None and self._claimed._controller is self:
            self._claimed._controller = None
        try:
            self._finish()
        finally:
            for value in vars(self).values():
                if isinstance(value, Signal):
                    value._handlers.clear()

    def _tick(self, dt: float) -> None:
        raise NotImplementedError

    def _finish(self) -> None:
        """Undo what the controller did to the engine. Its body, or the whole client, may be gone."""

    def _unload(self) -> None:
        """Take out of the engine what `_load` will put back."""

    def _check_open(self) -> None:
        if self._world is not None:
            self._world._check_open()

    def _wake(self) -> None:
        if self._world is not None and not self._destroyed:
            self._world._schedule.awake[self._PHASE][self] = self._tick

    def _sleep(self) -> None:
        if self._world is not None:
            self._world._schedule.awake[self._PHASE].pop(self, None)
