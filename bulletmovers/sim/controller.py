"""Controller, the base class of all that acts in a tick, and Option, for the library's own controllers."""

from __future__ import annotations

import collections
import contextlib
import inspect
import types
from collections.abc import Callable
from operator import attrgetter
from typing import Any, Generic, TypeVar, overload

import numpy as np

from bulletmovers.bullet.client import Client, is_bullet_client
from bulletmovers.core import checks
from bulletmovers.core.records import Field, Fields
from bulletmovers.core.signal import next_serial
from bulletmovers.core.state import (
    GENERATORS,
    REFERENCES,
    RESERVED,
    CopyRule,
    State,
    library_class,
    load_attributes,
    save_attributes,
    undeclared,
    walk,
)
from bulletmovers.sim.journal import orders_in
from bulletmovers.sim.kinematic_body import KinematicBody, deck_of
from bulletmovers.sim.schedule import PHASES, PORTABLE, TASK, Schedule, Task, task_of
from bulletmovers.sim.world import World, subsystems_of

_T = TypeVar("_T")

FIXED = None
"""Given to an Option in place of a check, to say that only the constructor sets it."""
_SERIAL, _ORIGIN = f"{RESERVED}serial", f"{RESERVED}origin"
_SEQUENCES = (list, tuple, np.ndarray)
_PLAIN_DATA = (*_SEQUENCES, dict, set, bytearray, collections.deque, *GENERATORS)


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
        start_task(self, checks.instance("world", world, World), body, checks.choice("phase", phase, PHASES))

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
        return save_attributes(self, _rule_for(self)) | {_ORIGIN: task_of(self).identity}

    def load_state(self, state: Any) -> None:
        """Go back to a state from `save_state`. `world.restore` calls this, once the world is restored.

        Raises:
            ValueError: the state refers to another world, or to a pickled copy of this one.
        """
        if checks.instance("state", state, dict).get(_ORIGIN) is not task_of(self).identity:
            _check_foreign_state(self, state)
        load_attributes(self, state, _rule_for(self))


def start_task(controller: Controller, world: World | None, body: KinematicBody | None, phase: str) -> None:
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


def users_state(controller: Controller) -> Any:
    """Return the part of `save_state()` that a user's class has added, or None if it is the library's own."""
    if library_class(type(controller)) is type(controller):
        return None
    state = controller.save_state()
    return undeclared(controller, state) if isinstance(state, dict) else state


def load_users_state(controller: Controller, state: Any) -> None:
    """Load a result of `users_state`, or some of its keys, and leave the rest as it is."""
    present = controller.save_state() if isinstance(state, dict) else None
    controller.load_state(present | state if isinstance(present, dict) else state)


def _is_code(value: object) -> bool:
    return isinstance(value, (type, types.ModuleType)) or inspect.isroutine(value)


def _is_shared(value: object) -> bool:
    """A BulletClient is never copied, because dropping the copy would disconnect it."""
    return _is_code(value) or is_bullet_client(value) or library_class(type(value)) is not None


# The manual gives both rules: for a subclass of Controller, and for one of the library's own controllers.
_COPY_ALL = CopyRule(_is_shared, thorough=True)
_COPY_DATA = CopyRule(lambda value: not isinstance(value, _PLAIN_DATA), thorough=False)


def _rule_for(controller: Controller) -> CopyRule:
    return _COPY_ALL if library_class(type(controller)) is Controller else _COPY_DATA


def _check_foreign_state(controller: Controller, state: State) -> None:
    """Refuse a state that is a copy, or another controller's, unless it is bound to nothing that differs."""
    kind = type(controller).__name__
    if _rule_for(controller) is _COPY_DATA:
        raise ValueError(f"state must be from save_state() of this very {kind}, and not a copy of one")
    if REFERENCES not in state:
        raise ValueError("state is not from Controller.save_state; define load_state with save_state")

    def stops(value: object) -> bool:
        return isinstance(value, Client) or (_is_code(value) and not inspect.ismethod(value))

    clients = (item for item in walk(state.values(), stops)[0].values() if isinstance(item, Client))
    if any(client is not task_of(controller).client for client in clients):
        raise ValueError(
            f"state refers to another world than that of this {kind}, or to a copy of it; "
            "define save_state and load_state, and keep only plain values in the state"
        )


class Option(Generic[_T]):
    """A constructor's option, as an attribute. Setting it takes effect at once, or says what to do instead.

    Args:
        check: takes the option's name and a new value, and returns the value to store. Or `FIXED`.
        show: turns the stored value into the one that is read.
        stored_at: the dotted path to the stored value. By default it is the option's name after an
            underscore.
    """

    def __init__(
        self,
        check: Callable[[str, Any], Any] | None,
        show: Callable[[Any], _T] | None = None,
        *,
        stored_at: str | None = None,
    ) -> None:
        self._check, self._show, self._stored_at = check, show, stored_at
        self.is_fixed = check is FIXED
        self.__doc__ = (
            f"The constructor's option. It {'cannot be changed' if self.is_fixed else 'can be set'}."
        )

    def __set_name__(self, kind: type, name: str) -> None:
        path = self._stored_at or f"_{name}"
        holder, _, self._slot = path.rpartition(".")
        self.name, self._read = name, attrgetter(path)
        self._holder: Callable[[Any], Any] = attrgetter(holder) if holder else lambda owner: owner

    @overload
    def __get__(self, owner: None, kind: type) -> Option[_T]: ...
    @overload
    def __get__(self, owner: object, kind: type | None = None) -> _T: ...
    def __get__(self, owner: object, kind: type | None = None) -> Any:
        if owner is None:
            return self
        value = self._read(owner)
        return value if self._show is None or value is None else self._show(value)

    def checked(self, value: Any) -> Any:
        """Return a value as it would be stored, or raise an error that names the option."""
        return value if self._check is None else self._check(self.name, value)

    def field(self, owner: object) -> Field:
        """Return it as a field of a world state. Its check must take its stored value."""
        assert self._check is not None
        return self._holder(owner), self._slot, self._check

    def store(self, owner: object, value: Any) -> None:
        """Store a value that is already checked, and tell no one."""
        setattr(self._holder(owner), self._slot, value)

    def assign(self, owner: object, value: Any) -> None:
        """Set the option, even on a user's subclass that uses its name for something else."""
        if self._check is not None:
            value = self._check(self.name, value)
            if (task := getattr(owner, TASK, None)) is not None:
                if task.schedule.journal.log is None:
                    self._change(owner, task, value)
                else:
                    task.schedule.journal.carry_out(self._change, owner, task, value)
                return
        elif hasattr(owner, self._slot):
            self._check_same(owner, value)
            return
        with contextlib.suppress(AttributeError):  # a subclass notes it, before it calls the constructor
            self.store(owner, value)

    def __set__(self, owner: object, value: Any) -> None:
        self.assign(owner, value)

    def _check_same(self, owner: object, value: Any) -> None:
        if not _same(value, getattr(owner, self.name)):
            advice = "destroy() it, and make another" if isinstance(owner, Controller) else "make another"
            raise AttributeError(f"{self.name} of a {type(owner).__name__} cannot be changed; {advice}")

    def _change(self, owner: object, task: Task, value: Any) -> None:
        old = self._read(owner)
        task.check_open()
        if value == old:
            return
        task.interrupt()
        self.store(owner, value)
        if task.on_option is not None and not task.destroyed:
            try:
                task.on_option(self.name)
            except ValueError:
                self.store(owner, old)
                raise


def option_fields(owner: object, kind: type, names: str) -> Fields:
    """Return some options of a class as fields of a world state. Their `names` have spaces between."""
    return {name: getattr(kind, name).field(owner) for name in names.split()}


def _same(a: Any, b: Any) -> bool:
    if isinstance(a, _SEQUENCES) and isinstance(b, _SEQUENCES):
        return len(a) == len(b) and all(map(_same, a, b))
    return not isinstance(a, _SEQUENCES) and not isinstance(b, _SEQUENCES) and bool(a == b)
