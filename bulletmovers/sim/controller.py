"""Controller: the base of all that acts in a world's tick."""

from __future__ import annotations

from typing import Any

from bulletmovers.core import checks
from bulletmovers.core.errors import BulletMoversError
from bulletmovers.core.signal import next_serial
from bulletmovers.sim.attributes import RESERVED, Held, attributes_of, copied, is_shared
from bulletmovers.sim.kinematic_body import KinematicBody, deck_of
from bulletmovers.sim.schedule import PHASES, Schedule, Seat
from bulletmovers.sim.world import World, subsystems_of

_SERIAL, _SEAT, _HELD = f"{RESERVED}serial", f"{RESERVED}seat", f"{RESERVED}held"


class _Numbered:
    """Notes when it was made, which is before its `__init__` makes any Signal."""

    __slots__ = (_SERIAL, _SEAT, "__dict__", "__weakref__")

    def __new__(cls, *arguments: Any, **options: Any) -> Any:
        instance = super().__new__(cls)
        object.__setattr__(instance, _SERIAL, next_serial())
        return instance


class Controller(_Numbered):
    """Subclass it, and define `tick`. It runs on every tick from now on, and takes part in snapshots.

    Args:
        world: the world whose tick it joins.
        body: a KinematicBody, of which it becomes the one controller. It is destroyed with that body.
        phase: when in the tick it runs. "drive" gives movers their orders. "move" commands poses. "follow"
            commands poses that depend on others. "act" sets velocities, forces and motors, once the
            kinematic bodies are written. "settle" sees or corrects the result of the engine's step.
    """

    __slots__ = ()

    def __init__(self, world: World, body: KinematicBody | None = None, *, phase: str = "move") -> None:
        subsystems, phase = subsystems_of(world), checks.choice("phase", phase, PHASES)
        deck = None if body is None else deck_of("body", body)
        subsystems.client.check_open()
        if body is not None and deck is not None:
            if body.world is not world:
                raise ValueError("body belongs to another world")
            subsystems.check_unclaimed(deck)
        subsystems.schedule.claim(take_seat(self, subsystems.schedule, phase), deck)

    def tick(self, dt: float) -> None:
        """Act for the `dt` seconds of this tick. The world calls it, while it is awake."""

    def sleep(self) -> None:
        """Get no ticks until `wake`."""
        seat = seat_of(self)
        seat.schedule.sleep(seat)

    def wake(self) -> None:
        """Get ticks again, unless it is destroyed."""
        seat = seat_of(self)
        seat.schedule.wake(seat)

    def destroy(self) -> None:
        """Stop, drop its signals' handlers and leave the body. May be repeated."""
        seat = seat_of(self)
        seat.schedule.leave(seat)
        seat.drop_handlers()

    def save_state(self) -> Any:
        """What a snapshot holds of it. That may be loaded many times, and must not change.

        By default, a dict of deep copies of its attributes. The library's objects, functions, modules and
        BulletClients are kept by reference.
        """
        attributes = attributes_of(self)
        return copied(self, attributes, is_shared) | {_HELD: Held.by(attributes.values())}

    def load_state(self, state: Any) -> None:
        """Go back to what `save_state` returned. `restore` calls it, once the world is restored."""
        saved, present = dict(checks.instance("state", state, dict)), attributes_of(self)
        if _HELD not in saved:
            raise ValueError("state is not from Controller.save_state; define load_state with save_state")
        saved.pop(_HELD).restore(present.values())
        for name in present.keys() - saved.keys():
            object.__delattr__(self, name)
        for name, value in copied(self, saved, is_shared).items():
            object.__setattr__(self, name, value)


def take_seat(controller: Controller, schedule: Schedule, phase: str) -> Seat:
    seat = Seat(schedule, controller, phase, getattr(controller, _SERIAL))
    object.__setattr__(controller, _SEAT, seat)
    schedule.join(seat)
    return seat


def is_seated(controller: Controller) -> bool:
    return hasattr(controller, _SEAT)


def seat_of(controller: Controller) -> Seat:
    if not is_seated(controller):
        raise BulletMoversError(
            f"{type(controller).__name__}.__init__ must call super().__init__(world) first"
        )
    seat: Seat = getattr(controller, _SEAT)
    return seat
