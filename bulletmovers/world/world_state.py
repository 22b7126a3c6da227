"""WorldState: a world's bodies and the records of its controllers, as values that any like world can take.

docs/saving.md describes the data that they are stored as.
"""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import gc
import itertools
import math
from collections.abc import Container, Iterable, Iterator, Sequence
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import astuple, replace

from bulletmovers.bullet import bodies
from bulletmovers.bullet.bodies import StoredBody, Token
from bulletmovers.bullet.states import BodyState, RigidBody, has_moved
from bulletmovers.core import checks
from bulletmovers.core import pose as pm
from bulletmovers.core.errors import BulletMoversError
from bulletmovers.core.migrations import WORLD_STATE_VERSION, from_world_state_1
from bulletmovers.core.pose import Vec
from bulletmovers.core.state import is_users, library_class
from bulletmovers.core.stored import (
    Count,
    Record,
    UsersData,
    as_data,
    converted,
    json_copy,
    load_record,
    record_of,
    record_type,
)
from bulletmovers.kinematics.deck import MAX_BELT_SPEED, Deck, DeckMotion
from bulletmovers.kinematics.linkage import Linkage
from bulletmovers.world.schedule import PORTABLE, Task
from bulletmovers.world.subsystems import Subsystems

_USERS = "state"  # the key of what a user's class has added to a controller
_FAR = 1e4  # m; clear of any scene


class DeckState(DeckMotion, frozen=True):
    """What a kinematic body has besides its state in the engine."""

    surface_velocity: Vec
    surface_angular_velocity: Vec
    anchor: bool
    one_way: bool
    riders_seen: tuple[Count, ...]
    riders: tuple[Count, ...]


class Body(BodyState, frozen=True):
    kinematic: DeckState | None


class _Controller(Struct):
    """What tells one controller from another."""

    kind: str
    bodies: tuple[Count, ...]

    def __str__(self) -> str:
        ids = f" of the bodies {checks.show(list(self.bodies))}" if self.bodies else ""
        return f"the {checks.show(self.kind)[1:-1]}{ids}"


class _Contents(Struct):
    bodies: tuple[Body, ...]
    controllers: tuple[_Controller, ...]


class _Version(Struct):
    version: Count


@dataclasses.dataclass(frozen=True)
class WorldState:
    """A moment of a world, or some part of one. It can be loaded after bodies have come or gone."""

    subsystems: Subsystems
    settings: Record
    """The world's own record."""
    bodies: dict[Token, Body]
    controllers: dict[Task, Record]
    """Each has its `turn` among the controllers that are awake, which is None if it sleeps."""
    roster: dict[Token, RigidBody] = dataclasses.field(default_factory=dict)
    """All the bodies that the world had at that moment."""
    name: str = "state"

    @classmethod
    def of(cls, subsystems: Subsystems, *, with_bodies: bool = True) -> WorldState:
        """Read a world. This leaves out the state that users have given to controllers."""
        tasks, roster = filter(_is_listed, subsystems.schedule.tasks()), subsystems.roster.rigid()
        listed = {token: _read_body(subsystems, body) for token, body in roster.items() if with_bodies}
        return cls(subsystems, record_of(*subsystems.parts()), listed, _records(subsystems, tasks), roster)

    def as_data(self) -> Record:
        """Return it as data for JSON, with the state that users' controllers have now."""
        listed = [msgspec.structs.asdict(_identity(task)) | each for task, each in self.controllers.items()]
        contents = {"bodies": list(self.bodies.values()), "controllers": listed}
        data: Record = as_data({"version": WORLD_STATE_VERSION} | self.settings | contents)
        for task, record in zip(self.controllers, data["controllers"], strict=True):
            record |= _users_record(task)
        return data

    def with_data(self, name: str, state: Any) -> WorldState:
        """Check the argument `name`, which must fit these bodies and controllers, and return its state."""
        data = _up_to_date(name, converted(name, state, Record))
        contents, readers = converted(name, data, _Contents), {StoredBody: self._body, Deck: self._deck}
        _check_ids(name, [body.id for body in contents.bodies], self.roster)
        _check_controllers(name, contents.controllers, self.controllers)
        for index, (body, (token, own)) in enumerate(zip(contents.bodies, self.roster.items(), strict=True)):
            try:
                own.check(body)
                _check_deck(self.subsystems, token, body)
            except ValueError as error:
                raise ValueError(f"{name}['bodies'][{index}] is refused: {error}") from None
        controllers = {}
        for index, (task, record) in enumerate(zip(self.controllers, data["controllers"], strict=True)):
            _check_portable(task.controller)
            kind = _record_type(*map(type, (task.controller, *task.hooks._parts()[1:])))
            controllers[task] = converted(f"{name}['controllers'][{index}]", record, kind, readers)
        settings = converted(name, data, record_type(*map(type, self.subsystems.parts())), readers)
        listed = dict(zip(self.roster, contents.bodies, strict=True))
        return WorldState(self.subsystems, settings, listed, controllers, self.roster, name)

    def _body(self, data: Any) -> StoredBody:
        """Return the body that had an id at this moment. If none had, it is like one that was removed."""
        body_id = msgspec.convert(data, Count)
        return StoredBody(self._tokens.get(body_id) or Token(body_id, -1, b"removed"))

    @functools.cached_property
    def _tokens(self) -> dict[int, Token]:
        return {token.body_id: token for token in self.roster}

    def _deck(self, data: Any) -> Deck:
        """Return the deck with an id. One that has been released or removed gets a row outside the table."""
        token = self._body(data).token
        return self.subsystems.poses.of(token) or Deck(self.subsystems.client.id, token, adopted=False)

    def part(self, members: Container[Token | Task]) -> WorldState:
        """Return the state of some bodies and controllers alone."""
        return WorldState(
            self.subsystems,
            {},
            {token: body for token, body in self.bodies.items() if token in members},
            {task: record for task, record in self.controllers.items() if task in members},
            {token: body for token, body in self.roster.items() if token in members},
        )

    def put_aside(self) -> None:
        """Make its controllers let go and sleep, and take its bodies far away, until they are loaded."""
        for task in self.controllers:
            task.sleep()
            task.hooks._let_go(None)
        far = {
            token: replace(
                body,
                pose=(pm.add_scaled(body.pose[0], pm.UP, _FAR), body.pose[1]),
                kinematic=body.kinematic and replace(body.kinematic, past=None, next=None),
            )
            for token, body in self.bodies.items()
        }
        WorldState(self.subsystems, {}, far, {}).load()

    def load(self, present: WorldState | None = None) -> None:
        """Give it to its world, as far as its bodies and controllers are still there. No signal fires.

        If a controller refuses its part, nothing has changed. The world's `present` state saves reading it.
        """
        subsystems = self.subsystems
        wanted = {task: record for task, record in self.controllers.items() if present or _is_listed(task)}
        before = _records(subsystems, wanted) if present is None else present.controllers
        users = {task: _users_record(task) for task, record in wanted.items() if _USERS in record}
        try:
            _load_controllers(self.name, wanted)
        except Exception:
            _load_controllers(self.name, {task: before[task] | users.get(task, {}) for task in wanted})
            raise
        rigid, dt = subsystems.roster.rigid(), self.settings.get("tick", subsystems.clock.dt)
        for token, body in self.bodies.items():
            if token in rigid:
                _load_body(subsystems, rigid[token], body, dt)
        load_record(self.settings, *subsystems.parts())
        for task, record in wanted.items():
            task.hooks._loaded_last(record)


@contextlib.contextmanager
def no_collections() -> Iterator[None]:
    """Hold the garbage collector back. On a large state it would double the time of a load."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _up_to_date(name: str, data: Record) -> Record:
    if (version := converted(name, data, _Version).version) == 1:
        return from_world_state_1(data)
    if version != WORLD_STATE_VERSION:
        raise ValueError(
            f"{name} has version {version}, and this release reads world states up to version "
            f"{WORLD_STATE_VERSION}"
        )
    return data


def _read_body(subsystems: Subsystems, body: RigidBody) -> Body:
    if (deck := subsystems.poses.of(body.token)) is None:
        return Body(body.token.body_id, body.model, body.pivot(), *body.motion(), None)
    rules = deck.belt or pm.ZERO, deck.belt_spin, deck.anchor, subsystems.collisions.is_one_way(body.token)
    values: tuple[Any, ...] = astuple(deck.recent_motion()) + rules + subsystems.riders.known_riders(deck)
    return Body(deck.id, body.model, deck.pivots.current, *body.motion(), DeckState(*values))


def _load_body(subsystems: Subsystems, rigid: RigidBody, body: Body, dt: float) -> None:
    """Load a body, unless it is in that state already, and so can keep its contacts and its sleep."""
    if not (moved := has_moved(rigid.pivot(), body.pose)) and _read_body(subsystems, rigid) == body:
        return
    if (deck := subsystems.poses.of(rigid.token)) is not None:
        saved = body.kinematic or DeckState(None, None, 0, None, pm.ZERO, pm.ZERO, deck.anchor, False, (), ())
        if saved.scripted is not None and deck.joints is None:
            subsystems.decks.script(deck, Linkage(deck.client, deck.id))
        subsystems.poses.load_motion(deck, body.pose, saved, dt)
        subsystems.poses.set_belt(deck, saved.surface_velocity, saved.surface_angular_velocity)
        subsystems.poses.set_anchor(deck, saved.anchor)
        subsystems.collisions.set_one_way(rigid.token, saved.one_way)
        subsystems.riders.set_riders(deck, saved.riders_seen, saved.riders)
    rigid.write(body, moved=moved)
    if deck is not None:
        subsystems.poses.free_links.restart(deck)


def _check_ids(name: str, ids: list[int], tokens: Iterable[Token]) -> None:
    own = [token.body_id for token in tokens]
    if lacking := sorted(set(own) - set(ids)):
        raise ValueError(f"the world has the bodies {checks.show(lacking)}, and {name} does not")
    if extra := sorted(set(ids) - set(own)):
        raise ValueError(f"{name} has the bodies {checks.show(extra)}, and the world does not")
    if ids != own:
        raise ValueError(f"{name} must list each body once, in the order of their ids")


def _check_deck(subsystems: Subsystems, token: Token, body: Body) -> None:
    """Raise ValueError unless a body's state is kinematic in the way that the body is."""
    saved, deck, client = body.kinematic, subsystems.poses.of(token), subsystems.client.id
    for name in ("surface_velocity", "surface_angular_velocity") if saved is not None else ():
        if math.hypot(*getattr(saved, name)) > MAX_BELT_SPEED:
            raise ValueError(f"its {name} must be at most {MAX_BELT_SPEED:g}")
    if saved is not None and saved.scripted and any(len(row) != len(body.joints) for row in saved.scripted):
        raise ValueError(f"it scripts other joints than body {body.id} has")
    if deck is None or not deck.adopted:
        if saved is not None and bodies.alive(client, token) and not subsystems.schedule.is_used(token):
            raise ValueError(f"it is kinematic, and body {body.id} is not")
    elif saved is None:
        raise ValueError(f"it is not kinematic, and body {body.id} is")
    elif saved.scripted is None and deck.joints is not None:
        raise ValueError(
            f"it is from before the joints of body {body.id} were first scripted; "
            "call its set_joints({}) when you build the world"
        )
    elif saved.scripted is not None and deck.joints is None:
        Linkage(client, deck.id).check_scriptable()


def _is_listed(task: Task) -> bool:
    """Return whether a controller has a part in a state. One whose body is gone is as good as destroyed."""
    return not (task.destroyed or task.is_helper) and task.has_its_bodies()


def _identity(task: Task) -> _Controller:
    return _Controller(type(task.controller).__name__, tuple([token.body_id for token in task.bodies]))


def _records(subsystems: Subsystems, tasks: Iterable[Task]) -> dict[Task, Record]:
    records = {task: record_of(*task.hooks._parts()) | {"turn": None} for task in tasks}
    for turn, task in enumerate(filter(records.__contains__, subsystems.schedule.awake())):
        records[task]["turn"] = turn
    return records


def _check_portable(controller: object) -> None:
    """Refuse a controller of a user's class, unless that has opted in."""
    if is_users(controller) and not getattr(type(controller), PORTABLE, False):
        raise BulletMoversError(
            f"a {type(controller).__name__} cannot be part of a world state; give its class portable=True, "
            "and the methods get_state and set_state"
        )


def _users_record(task: Task) -> Record:
    """Return the key for what a user's class has added to a controller, if it is of such a class."""
    _check_portable(controller := task.controller)
    if not is_users(controller):
        return {}
    return {
        _USERS: json_copy(f"the result of {type(controller).__name__}.get_state()", controller.get_state())
    }


@functools.lru_cache(maxsize=256)
def _record_type(*parts: type) -> Any:
    """Return the type of a controller's record, given its own class and those of its other parts."""
    users = {} if library_class(parts[0]) is parts[0] else {_USERS: UsersData}
    return record_type(*map(library_class, parts), turn=Count | None, **users)


def _check_controllers(name: str, given: Sequence[_Controller], tasks: Iterable[Task]) -> None:
    """Refuse data that is not for these controllers, in this order."""
    for index, (saved, present) in enumerate(itertools.zip_longest(given, map(_identity, tasks))):
        if saved != present:
            raise ValueError(
                f"{name}['controllers'][{index}] is {saved or 'missing'} in {name}, and "
                f"{present or 'missing'} in the world; it needs the same controllers, made in the same order"
            )


def _load_controllers(name: str, wanted: dict[Task, Record]) -> None:
    """Give controllers their records and turns. Users' states come first, as they may give others orders."""
    for task, record in wanted.items():
        if _USERS in record:
            task.controller.set_state(record[_USERS])
    for task, record in wanted.items():
        task.interrupt()
        task.hooks._let_go(record)
    for index, (task, record) in enumerate(wanted.items()):
        try:
            load_record(record, *task.hooks._parts())
            task.hooks._loaded()
        except ValueError as error:
            raise ValueError(f"{name}['controllers'][{index}] is refused: {error}") from None
    for task in wanted:
        task.sleep()
    turns = {task: record["turn"] for task, record in wanted.items() if record["turn"] is not None}
    for task in sorted(turns, key=turns.__getitem__):
        task.wake()
