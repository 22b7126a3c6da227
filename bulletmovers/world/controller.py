"""Controller, the base class of all that acts in a tick, and BuiltIn, that of the library's own."""

from __future__ import annotations

import inspect
import types
from typing import Any

from bulletmovers.bullet.client import Client, is_bullet_client
from bulletmovers.core import checks
from bulletmovers.core.signal import next_serial
from bulletmovers.core.state import (
    RESERVED,
    References,
    State,
    attributes_of,
    copied,
    deep_copy,
    is_users,
    library_class,
    load_all,
    save_all,
    walk,
)
from bulletmovers.world.journal import orders_in
from bulletmovers.world.kinematic_body import KinematicBody, deck_of
from bulletmovers.world.options import Declared, Option, own_attributes
from bulletmovers.world.schedule import PHASES, PORTABLE, TASK, Hooks, Schedule, Task, task_of
from bulletmovers.world.world import World, subsystems_of

_SERIAL = f"{RESERVED}serial"
# The keys of a saved state that are no attributes
_ORIGIN, _REFERENCES, _LIBRARYS, _PARTS = (f"{RESERVED}{key}" for key in ("origin", "held", "own", "parts"))

order = orders_in(lambda controller: (task := getattr(controller, TASK, None)) and task.schedule.journal)
"""Marks a controller's method as an order, which a Predictor's replay repeats."""


class _Numbered:
    """Gives each controller a serial number, so that `destroy` can tell which Signals it made."""

    __slots__ = (_SERIAL, TASK, "__dict__", "__weakref__")

    def __init_subclass__(cls, *, portable: bool | None = None, **options: Any) -> None:
        super().__init_subclass__(**options)
        if portable is not None:
            setattr(cls, PORTABLE, checks.flag("portable", portable))
        if portable and not all(callable(getattr(cls, name, None)) for name in ("get_state", "set_state")):
            raise TypeError(f"{cls.__name__} has portable=True, so it must define get_state and set_state")

    def __new__(cls, *arguments: Any, **options: Any) -> Any:
        instance = super().__new__(cls)
        object.__setattr__(instance, _SERIAL, next_serial())
        return instance


class Controller(_Numbered):
    """Something that acts on every tick, and takes part in snapshots. Subclass it, and define `tick`.

    It joins the tick at once, so check your own arguments before you call this constructor. To take part in
    `world.get_state()`, write `class Door(Controller, portable=True)`, and define `get_state()`, which
    returns data for JSON, and `set_state(state)`.

    Args:
        world: the world whose tick it joins.
        body: a KinematicBody, of which it becomes the one controller. It is destroyed with that body.
        phase: when in the tick it runs. "drive" gives movers their orders. "move" commands poses. "follow"
            commands poses that depend on others. "act" sets velocities, forces and motors, once the
            kinematic bodies are written. "settle" sees or corrects the result of the engine's step.

    Raises:
        BulletMoversError: the body already has a controller, or the world is closed.
    """

    __slots__ = ()

    def __init__(self, world: World, body: KinematicBody | None = None, *, phase: str = "move") -> None:
        _start_task(self, checks.instance("world", world, World), body, checks.choice("phase", phase, PHASES))

    def tick(self, dt: float) -> None:
        """Act for the `dt` seconds of this tick. The world calls this while the controller is awake."""

    @order
    def sleep(self) -> None:
        """Get no ticks until `wake`. A sleeping controller costs nothing."""
        task_of(self).sleep()

    @order
    def wake(self) -> None:
        """Get ticks again, unless it is destroyed."""
        task_of(self).wake()

    @order
    def destroy(self) -> None:
        """Stop for good, drop the handlers of the Signals that it made, and leave the body.

        May be repeated.
        """
        task_of(self).end()

    def save_state(self) -> Any:
        """Return this controller's state for a snapshot.

        The same value may be loaded many times, so do not change it. By default it is a dict of deep copies
        of the attributes. The library's objects, functions, modules and BulletClients are kept by reference.

        Raises:
            BulletMoversError: an attribute cannot be copied. Define this method and `load_state` to leave
                it out.
        """
        users = _users_part(self, attributes_of(self))
        marks = {_ORIGIN: task_of(self).identity, _REFERENCES: References.within(users.values(), _is_shared)}
        return deep_copy(self, users, _is_shared) | marks

    def load_state(self, state: Any) -> None:
        """Go back to a state from `save_state`. `world.restore` calls this, once the world is restored.

        Raises:
            ValueError: the state refers to another world, or to a pickled copy of this one.
        """
        if checks.instance("state", state, dict).get(_ORIGIN) is not task_of(self).identity:
            _check_foreign_state(self, state)
        saved, present = _users_part(self, state), _users_part(self, attributes_of(self))
        state[_REFERENCES].restore(References.within(present.values(), _is_shared))
        for name in present.keys() - saved.keys():
            object.__delattr__(self, name)
        for name, value in deep_copy(self, saved, _is_shared).items():
            object.__setattr__(self, name, value)


class BuiltIn(Controller, Declared, Hooks):
    """One of the library's own controllers: its `declared` options and progress, and its methods.

    Its `_build` calls `_join`. All the attributes that it sets there are part of a snapshot. It overrides the
    methods of `Hooks` that it needs.
    """

    def _join(self, world: World | None, body: KinematicBody | None = None, *, phase: str = "move") -> None:
        """Join a world's tick, as the one controller of any `body`. With no world, nobody ticks it."""
        self._task = _start_task(self, world, body, phase)

    def save_state(self) -> Any:
        return super().save_state() | {_LIBRARYS: self._save()}

    def load_state(self, state: Any) -> None:
        if checks.instance("state", state, dict).get(_ORIGIN) is not self._task.identity:
            kind = type(self).__name__
            raise ValueError(f"state must be from save_state() of this very {kind}, and not a copy of one")
        self._load(state[_LIBRARYS])
        super().load_state(state)

    def _save(self) -> State:
        attributes = copied({name: vars(self)[name] for name in own_attributes(self)})
        return attributes | {_PARTS: save_all(attributes.values(), since=getattr(self, _SERIAL))}

    def _load(self, state: State) -> None:
        vars(self).update(copied({name: state[name] for name in own_attributes(self)}))
        load_all(state[_PARTS])

    def _change_option(self, option: Option[Any, Any], value: Any) -> None:
        task = self._task
        if task.schedule.journal.log is not None:
            task.schedule.journal.carry_out(self._change_option, option, value)
            return
        task.check_open()
        if (old := option.kept(self)) is value or (option.at is None and value == old):
            return
        task.interrupt()
        option.store(self, value)
        try:
            if not task.destroyed:
                self._option_changed(option.name)
        except ValueError:
            option.store(self, old)
            raise


def _start_task(controller: Controller, world: World | None, body: KinematicBody | None, phase: str) -> Task:
    """Put a controller in a world's schedule, or with no world in a schedule that nobody runs."""
    deck = None if body is None else deck_of("body", body)
    if world is None:
        schedule, client = Schedule(), None
    else:
        subsystems = subsystems_of(world)
        schedule, client = subsystems.schedule, subsystems.client
        client.check_open()
        if body is not None and deck is not None:
            if body.world is not world:
                raise ValueError("body belongs to another world")
            subsystems.decks.check_unclaimed(deck)
    task = Task(controller, schedule, client, phase, getattr(controller, _SERIAL))
    object.__setattr__(controller, TASK, task)
    task.bodies = () if deck is None else (deck.token,)
    schedule.join(task)
    schedule.claim(task, deck)
    return task


def users_state(controller: Controller) -> Any:
    """Return the part of `save_state()` that a user's class has added, or None if it is the library's own."""
    if not is_users(controller):
        return None
    state = controller.save_state()
    return _users_part(controller, state) if isinstance(state, dict) else state


def load_users_state(controller: Controller, state: Any) -> None:
    """Load a result of `users_state`, or some of its keys, and leave the rest as it is."""
    present = controller.save_state() if isinstance(state, dict) else None
    controller.load_state(present | state if isinstance(present, dict) else state)


def _is_code(value: object) -> bool:
    return isinstance(value, (type, types.ModuleType)) or inspect.isroutine(value)


def _is_shared(value: object) -> bool:
    """A BulletClient is never copied, because dropping the copy would disconnect it."""
    return _is_code(value) or is_bullet_client(value) or library_class(type(value)) is not None


def _users_part(controller: Controller, values: State) -> State:
    """Return those of a controller's attributes that are not the library's."""
    own = own_attributes(controller)
    return {name: value for name, value in values.items() if not (name in own or name.startswith(RESERVED))}


def _check_foreign_state(controller: Controller, state: State) -> None:
    """Refuse a state that is a copy, or another controller's, unless it is bound to nothing that differs."""
    kind = type(controller).__name__
    if _REFERENCES not in state:
        raise ValueError("state is not from Controller.save_state; define load_state with save_state")

    def stops(value: object) -> bool:
        return isinstance(value, Client) or (_is_code(value) and not inspect.ismethod(value))

    clients = (item for item in walk(state.values(), stops)[0].values() if isinstance(item, Client))
    if any(client is not task_of(controller).client for client in clients):
        raise ValueError(
            f"state refers to another world than that of this {kind}, or to a copy of it; "
            "define save_state and load_state, and keep only plain values in the state"
        )
