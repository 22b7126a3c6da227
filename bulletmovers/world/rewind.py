"""Taking a world back by a few inputs and forward again, without undoing what the game did between them.

A `Mark` is taken after each input. What the game does before the next is an `Interlude`: its orders, from the
journal, and whatever else it has changed, from a comparison. A `Rewind` goes back to a mark, and then repeats
each interlude when its moment comes.
"""

from __future__ import annotations

import contextlib
import dataclasses
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from bulletmovers.bullet.bodies import Token
from bulletmovers.core.signal import FirstError
from bulletmovers.world.controller import load_users_state, users_state
from bulletmovers.world.journal import Order
from bulletmovers.world.schedule import Task
from bulletmovers.world.snapshot import Snapshot
from bulletmovers.world.subsystems import Subsystems
from bulletmovers.world.world_state import WorldState


class Mark(NamedTuple):
    """A moment to go back to. The snapshot is the more exact, but only the rest survives new bodies."""

    snapshot: Snapshot
    state: WorldState
    users: dict[Task, Any]
    """What users' classes have added to controllers."""

    @staticmethod
    def of(subsystems: Subsystems) -> Mark:
        return Mark(Snapshot(subsystems, exact=False), WorldState.of(subsystems), _users(subsystems))


class Interlude(NamedTuple):
    """What a game did between two inputs."""

    orders: Sequence[Order]
    changes: WorldState
    """The new bodies and controllers, and the bodies that it has moved."""
    users: dict[Task, Any]
    """The attributes that it has changed in its own controllers."""

    @staticmethod
    def since(mark: Mark, orders: Sequence[Order]) -> Interlude:
        """Return what was done from a mark until now, given the orders."""
        subsystems, before = mark.state.subsystems, mark.state
        now = WorldState.of(subsystems)
        moved = {token for token in now.bodies if _needs_loading(token, before, now)}
        users = {
            task: changed
            for task, state in _users(subsystems).items()
            if (changed := _difference(mark.users.get(task), state)) is not None
        }
        return Interlude(
            orders, now.part(moved | (now.controllers.keys() - before.controllers.keys())), users
        )

    def repeat(self, errors: FirstError) -> None:
        for order in self.orders:
            with contextlib.suppress(Exception):  # its body may be gone, or it has raised before
                order()
        errors.call(self.changes.load)
        _load_users(self.users, errors)


class Rewind:
    """Takes a world back to a mark, and looks after what has come since, while the inputs are replayed.

    A controller that the game has made since is put aside until its interlude. So is a new body, which then
    retraces its steps, and so ends where it was.

    Args:
        mark: where to go back to.
        interludes: all that have followed it.
    """

    def __init__(self, mark: Mark, interludes: Sequence[Interlude], errors: FirstError) -> None:
        subsystems, now = mark.state.subsystems, WorldState.of(mark.state.subsystems)
        made = {task for interlude in interludes for task in interlude.changes.controllers}
        added = now.bodies.keys() - mark.state.bodies.keys()
        theirs = {task for task in now.controllers if task.bodies and added.issuperset(task.bodies)}
        self._added: set[Token | Task] = added | theirs
        self._to_come = self._added | made
        if not made and mark.snapshot._fits():
            errors.call(mark.snapshot._restore)
            return
        for task in now.controllers.keys() - mark.state.controllers.keys() - self._to_come:
            task.drop_handlers()  # a handler made it, and will again
            errors.call(subsystems.schedule.dismiss, task)
        now.part(self._to_come).put_aside()
        _load_users(mark.users, errors)
        errors.call(mark.state.load)

    def catch_up(self, first_run: Mark) -> Mark:
        """Call this after a replayed input, with the mark of its last run. Returns the mark of this one."""
        first_run.state.part(self._added).load()
        self._to_come -= {*first_run.state.bodies, *first_run.state.controllers}
        mark = Mark.of(first_run.state.subsystems)
        there = (mark.state.bodies.keys() | mark.state.controllers.keys()) - self._to_come
        state = dataclasses.replace(mark.state.part(there), settings=mark.state.settings)
        return mark._replace(state=state)


def _needs_loading(token: Token, before: WorldState, now: WorldState) -> bool:
    """Return whether a body is new, or was changed in a way that the game's orders may not repeat."""
    old, new, subsystems = before.bodies.get(token), now.bodies[token], now.subsystems
    if old is None:
        return True
    if (old.pose, old.velocity, old.joints) == (new.pose, new.velocity, new.joints):
        return False
    # An agent's calls are all orders, and it must keep its correction.
    return subsystems.riders.find_floating(token.body_id) is None


def _users(subsystems: Subsystems) -> dict[Task, Any]:
    states = ((task, users_state(task.controller)) for task in subsystems.schedule.tasks())
    return {task: state for task, state in states if state is not None}


def _load_users(states: dict[Task, Any], errors: FirstError) -> None:
    for task, state in states.items():
        if not task.destroyed:
            errors.call(load_users_state, task.controller, state)


def _difference(old: Any, new: Any) -> Any:
    """Return a user's state, or for a dict those of its keys, that may have changed. None if nothing has."""
    if isinstance(old, dict) and isinstance(new, dict):
        return {
            key: value for key, value in new.items() if not (key in old and _same(old[key], value))
        } or None
    return None if _same(old, new) else new


def _same(a: Any, b: Any) -> bool:
    try:
        return bool(np.array_equal(a, b) if isinstance(a, np.ndarray) else a == b)
    except Exception:  # as for a list of arrays
        return False
