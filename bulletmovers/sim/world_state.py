"""WorldState: a world's bodies and the progress of its controllers, as values that any like world can take.

docs/saving.md describes the data that they are stored as.
"""

from __future__ import annotations

import dataclasses
import itertools
from collections.abc import Container, Iterable, Mapping
from functools import partial
from typing import Any, NamedTuple

from bulletmovers.bullet import bodies, states
from bulletmovers.bullet.bodies import Token
from bulletmovers.bullet.states import BodyState
from bulletmovers.core import checks, records
from bulletmovers.core import pose as pm
from bulletmovers.core.errors import BulletMoversError
from bulletmovers.core.migrations import WORLD_STATE_VERSION, from_world_state_1
from bulletmovers.core.pose import Vec
from bulletmovers.core.records import Accessor, Check, Fields, each, mapping, record
from bulletmovers.core.state import is_users
from bulletmovers.kinematics.deck import MAX_BELT_SPEED, Deck, DeckMotion
from bulletmovers.kinematics.linkage import Linkage
from bulletmovers.sim.schedule import PORTABLE, Task
from bulletmovers.sim.subsystems import Subsystems

_USERS = "state"  # the key of what a user's class has added to a controller
_FAR = 1e4  # m; clear of any scene
_IDS = each(checks.integer)
_TEXT: Check[str] = partial(checks.instance, kind=str)
_NAMED_ITEMS = each(lambda name, item: (name, item))


class DeckState(NamedTuple):
    """What a kinematic body has besides its state in the engine."""

    motion: DeckMotion
    surface_velocity: Vec
    anchor: bool
    one_way: bool
    riders_seen: tuple[int, ...]
    riders: tuple[int, ...]

    def as_record(self) -> dict[str, Any]:
        rest = {name: getattr(self, name) for name in self._fields[1:]}
        return self.motion._asdict() | rest


class Body(NamedTuple):
    state: BodyState
    deck: DeckState | None


class Progress(NamedTuple):
    """One controller's part of a state."""

    fields: Fields
    values: dict[str, Any]
    turn: int | None
    """Its place among the controllers that are awake, or None if it sleeps."""


@dataclasses.dataclass(frozen=True)
class WorldState:
    """A moment of a world, or some part of one. It can be loaded after bodies have come or gone."""

    subsystems: Subsystems
    settings: dict[str, Any]
    """The values of the world's own fields."""
    bodies: dict[Token, Body]
    controllers: dict[Task, Progress]

    @classmethod
    def of(cls, subsystems: Subsystems) -> WorldState:
        """Read a world. This leaves out the state that users have given to controllers."""
        schedule = subsystems.schedule
        turns = {task: turn for turn, task in enumerate(filter(_is_listed, schedule.awake()))}
        tasks = [task for task in schedule.tasks() if _is_listed(task)]
        return cls(
            subsystems,
            records.values_of(_world_fields(subsystems)),
            {token: _read_body(subsystems, token) for token in states.rigid_bodies(subsystems.client.id)},
            {task: _read_progress(task, turns.get(task)) for task in tasks},
        )

    def as_data(self) -> dict[str, Any]:
        """Return it as data for JSON, with the state that users' controllers have now."""
        controllers = [
            {"kind": _kind(task), "bodies": list(_ids(task)), "turn": turn}
            | records.plain(values | records.values_of(_users_fields(task)))
            for task, (_, values, turn) in self.controllers.items()
        ]
        listed = [
            {"id": token.body_id} | records.plain(state._asdict() | {"kinematic": deck})
            for token, (state, deck) in self.bodies.items()
        ]
        return {
            "version": WORLD_STATE_VERSION,
            **records.plain(self.settings),
            "bodies": listed,
            "controllers": controllers,
        }

    def with_data(self, name: str, data: Any) -> WorldState:
        """Check the argument `name`, which must fit these bodies and controllers, and return its state."""
        if not isinstance(data, Mapping):
            raise TypeError(f"{name} must be a dict from world.get_state(), got {checks.show(data)}")
        if (version := _key(name, data, "version", checks.integer)) == 1:
            data = from_world_state_1(data)
        elif version != WORLD_STATE_VERSION:
            raise ValueError(
                f"{name} has version {version}, and this release reads world states up to version "
                f"{WORLD_STATE_VERSION}"
            )
        listed, given = mapping(bodies=_NAMED_ITEMS, controllers=_NAMED_ITEMS)(name, data).values()
        _check_ids(name, [_key(label, item, "id", checks.integer) for label, item in listed], self.bodies)
        _check_controllers(name, given, list(self.controllers))
        return WorldState(
            self.subsystems,
            records.checked_values(name, data, _world_fields(self.subsystems)),
            {
                token: _checked_body(label, item, token, body, self.subsystems)
                for (label, item), (token, body) in zip(listed, self.bodies.items(), strict=True)
            },
            {
                task: _checked_progress(label, item, _users_fields(task) | progress.fields)
                for (label, item), (task, progress) in zip(given, self.controllers.items(), strict=True)
            },
        )

    def part(self, members: Container[Token | Task]) -> WorldState:
        """Return the state of some bodies and controllers alone."""
        return WorldState(
            self.subsystems,
            {},
            {token: body for token, body in self.bodies.items() if token in members},
            {task: progress for task, progress in self.controllers.items() if task in members},
        )

    def put_aside(self) -> None:
        """Make its controllers let go and sleep, and take its bodies far away, until they are loaded."""
        for task, (fields, _, _) in self.controllers.items():
            task.sleep()
            _let_go(fields, dict.fromkeys(fields))
        for token, (state, deck) in self.bodies.items():
            far = pm.add_scaled(state.pose[0], pm.UP, _FAR), state.pose[1]
            still = deck and deck._replace(motion=deck.motion._replace(past=None, next=None))
            _load_body(
                self.subsystems, token, Body(state._replace(pose=far), still), self.subsystems.clock.dt
            )

    def load(self, present: WorldState | None = None) -> None:
        """Give it to its world, as far as its bodies and controllers are still there. No signal fires.

        If a controller refuses its part, nothing has changed. The world's `present` state saves reading it.
        """
        subsystems, client = self.subsystems, self.subsystems.client.id
        wanted = {task: progress for task, progress in self.controllers.items() if _is_listed(task)}
        turns = {task: turn for turn, task in enumerate(subsystems.schedule.awake())}
        before = {
            task: Progress(fields, records.values_of(fields), turns.get(task))
            for task, (fields, _, _) in wanted.items()
        }
        try:
            _load_controllers(wanted)
        except Exception:
            _load_controllers(before)
            raise
        fields, dt = _world_fields(subsystems), self.settings.get("tick", subsystems.clock.dt)
        for token, body in self.bodies.items():
            known = None if present is None or body.deck else present.bodies[token].state
            if known is not None and states.has_moved(known, body.state) and not subsystems.poses.of(token):
                states.write_body(client, token.body_id, body.state, moved=True)
            elif bodies.alive(client, token):
                _load_body(subsystems, token, body, dt)
        for key, value in self.settings.items():
            setattr(*fields[key][:2], value)
        for fields, values, _ in wanted.values():
            for key, (owner, attribute, _) in fields.items():
                if _comes_last(owner):
                    setattr(owner, attribute, values[key])


def _world_fields(subsystems: Subsystems) -> Fields:
    client, clock = subsystems.client, subsystems.clock
    return {
        "time": Accessor(lambda: clock.time, clock.set_time).field(checks.non_negative),
        "tick": (clock, "dt", checks.positive),
        "gravity": Accessor(lambda: client.settings().gravity, client.set_gravity).field(checks.vector),
        "no_collisions": subsystems.collisions.field(),
        "jumped_riders": subsystems.teleporter.field(),
        **subsystems.riders.fields(),
        **subsystems.crushes.fields(),
    }


def _key(name: str, data: Any, key: str, check: Check[Any]) -> Any:
    """Check one key of a dict, and return its value."""
    return records.checked_keys(name, data, {key: check})[key]


def _read_body(subsystems: Subsystems, token: Token) -> Body:
    return _with_deck(subsystems, token, states.read_body(subsystems.client.id, token.body_id))


def _with_deck(subsystems: Subsystems, token: Token, state: BodyState) -> Body:
    if (deck := subsystems.poses.of(token)) is None:
        return Body(state, None)
    one_way, riders = subsystems.collisions.is_one_way(token), subsystems.riders.known_riders(deck)
    return Body(
        state._replace(pose=deck.pivots.current),
        DeckState(deck.recent_motion(), deck.belt or pm.ZERO, deck.anchor, one_way, *riders),
    )


def _check_ids(name: str, ids: list[int], tokens: Iterable[Token]) -> None:
    own = [token.body_id for token in tokens]
    if lacking := sorted(set(own) - set(ids)):
        raise ValueError(f"the world has the bodies {checks.show(lacking)}, and {name} does not")
    if extra := sorted(set(ids) - set(own)):
        raise ValueError(f"{name} has the bodies {checks.show(extra)}, and the world does not")
    if ids != own:
        raise ValueError(f"{name} must list each body once, in the order of their ids")


def _checked_body(name: str, data: Any, token: Token, present: Body, subsystems: Subsystems) -> Body:
    """Check a body's data against the body that is to take it."""
    body_id, state, client = token.body_id, present.state, subsystems.client.id
    saved, deck = states.checked_body(name, data, state), _KINEMATIC(name, data)["kinematic"]
    if deck is not None and any(len(row) != len(state.joints) for row in deck.motion.scripted or ()):
        raise ValueError(f"{name} scripts other joints than body {body_id} has")
    own = subsystems.poses.of(token)
    if own is not None and own.adopted:
        _check_fits_deck(name, deck, own, client)
    elif deck is not None and bodies.alive(client, token) and not subsystems.schedule.is_used(token):
        raise ValueError(f"{name} is kinematic, and body {body_id} is not")
    return Body(saved, deck)


def _check_fits_deck(name: str, saved: DeckState | None, deck: Deck, client: int) -> None:
    if saved is None:
        raise ValueError(f"{name} is not kinematic, and body {deck.id} is")
    if saved.motion.scripted is None and deck.joints is not None:
        raise ValueError(
            f"{name} is from before the joints of body {deck.id} were first scripted; "
            "call its set_joints({}) when you build the world"
        )
    if saved.motion.scripted is not None and deck.joints is None:
        Linkage(client, deck.id).check_scriptable()


def _belt(name: str, data: Any) -> Vec:
    velocity = checks.vector(name, data)
    checks.non_negative(name, pm.dot(velocity, velocity) ** 0.5, at_most=MAX_BELT_SPEED)
    return velocity


_MOTION = record(
    DeckMotion,
    past=checks.optional(each(records.pose, 2)),
    next=checks.optional(records.pose),
    since_jump=partial(checks.integer, most=2),
    scripted=checks.optional(each(each(checks.number), 4)),
)
_DECK = mapping(
    surface_velocity=_belt, anchor=checks.flag, one_way=checks.flag, riders_seen=_IDS, riders=_IDS
)
_KINEMATIC = mapping(
    kinematic=checks.optional(lambda name, data: DeckState(_MOTION(name, data), **_DECK(name, data)))
)


def _load_body(subsystems: Subsystems, token: Token, body: Body, dt: float) -> None:
    """Load a body, unless it is in that state already, and so can keep its contacts and its sleep."""
    present, deck = states.read_body(subsystems.client.id, token.body_id), subsystems.poses.of(token)
    if (
        not (moved := states.has_moved(present, body.state))
        and _with_deck(subsystems, token, present) == body
    ):
        return
    if deck is not None:
        saved = body.deck or DeckState(DeckMotion(None, None, 0, None), pm.ZERO, deck.anchor, False, (), ())
        if saved.motion.scripted is not None and deck.joints is None:
            subsystems.decks.script(deck, Linkage(subsystems.client.id, deck.id))
        subsystems.poses.load_motion(deck, body.state.pose, saved.motion, dt)
        subsystems.poses.set_belt(deck, None if saved.surface_velocity == pm.ZERO else saved.surface_velocity)
        subsystems.poses.set_anchor(deck, saved.anchor)
        subsystems.collisions.set_one_way(token, saved.one_way)
        subsystems.riders.set_riders(deck, saved.riders_seen, saved.riders)
    states.write_body(subsystems.client.id, token.body_id, body.state, moved=moved)
    if deck is not None:
        subsystems.poses.free_links.restart(deck)


def _is_listed(task: Task) -> bool:
    """Return whether a controller has a part in a state. One whose body is gone is as good as destroyed."""
    return not (task.destroyed or task.is_helper) and task.has_its_bodies()


def _kind(task: Task) -> str:
    return type(task.controller).__name__


def _ids(task: Task) -> tuple[int, ...]:
    return tuple(token.body_id for token in task.bodies)


def _read_progress(task: Task, turn: int | None) -> Progress:
    fields = task.hooks._fields()
    return Progress(fields, records.values_of(fields), turn)


def _users_fields(task: Task) -> Fields:
    """Return the field for what a user's class has added to a controller, if it is of such a class."""
    controller, kind = task.controller, type(task.controller)
    if not is_users(controller):
        return {}
    if not getattr(kind, PORTABLE, False):
        raise BulletMoversError(
            f"a {kind.__name__} cannot be part of a world state; give its class portable=True, and the "
            "methods get_state and set_state"
        )

    def get() -> Any:
        return records.users_data(f"the result of {kind.__name__}.get_state()", controller.get_state())

    return {_USERS: Accessor(get, controller.set_state).field(records.users_data)}


def _check_controllers(name: str, given: Iterable[tuple[str, Any]], tasks: list[Task]) -> None:
    """Refuse data that is not for these controllers, in this order."""
    check = mapping(kind=_TEXT, bodies=_IDS)
    theirs = [tuple(check(label, item).values()) for label, item in given]
    ours = [(_kind(task), _ids(task)) for task in tasks]
    for index, (saved, present) in enumerate(itertools.zip_longest(theirs, ours)):
        if saved != present:
            raise ValueError(
                f"controller {index} is {_describe(saved)} in {name}, and {_describe(present)} in the world; "
                "a state needs the same controllers, made in the same order"
            )


def _describe(controller: tuple[Any, ...] | None) -> str:
    if controller is None:
        return "missing"
    kind, ids = controller
    return f"the {checks.show(kind)[1:-1]}" + f" of the bodies {checks.show(list(ids))}" * bool(ids)


def _checked_progress(name: str, data: Any, fields: Fields) -> Progress:
    turn = _key(name, data, "turn", checks.optional(checks.integer))
    return Progress(fields, records.checked_values(name, data, fields), turn)


def _comes_last(owner: object) -> bool:
    return type(owner) is Accessor and owner.last


def _let_go(fields: Fields, values: Mapping[str, Any]) -> None:
    for key, (owner, _, _) in fields.items():
        if isinstance(owner, Accessor) and owner.let_go is not None:
            owner.let_go(values[key])


def _load_controllers(wanted: dict[Task, Progress]) -> None:
    """Set the controllers' fields, and their turns. Users' come first, as they may give others orders."""
    for fields, values, _ in wanted.values():
        if _USERS in fields:
            setattr(*fields[_USERS][:2], values[_USERS])
    for task, (fields, values, _) in wanted.items():
        task.interrupt()
        _let_go(fields, values)
    for task, (fields, values, _) in wanted.items():
        for key, (owner, attribute, _) in fields.items():
            if key != _USERS and not _comes_last(owner):
                setattr(owner, attribute, values[key])
        task.hooks._loaded()
    for task in wanted:
        task.sleep()
    turns = {task: progress.turn for task, progress in wanted.items() if progress.turn is not None}
    for task in sorted(turns, key=turns.__getitem__):
        task.wake()
