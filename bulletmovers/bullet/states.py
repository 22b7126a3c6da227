"""Saving and restoring the engine's own state, and making the replay after a restore exact."""

from __future__ import annotations

import contextlib
import itertools
import math
import weakref
from collections.abc import Callable
from typing import Any, NamedTuple

import pybullet as p

from bulletmovers.bullet import bodies, constraints, joints, unusual
from bulletmovers.bullet.bodies import BASE, Token
from bulletmovers.bullet.client import Client
from bulletmovers.bullet.quiet import STDOUT, silenced
from bulletmovers.core import checks, records
from bulletmovers.core import pose as pm
from bulletmovers.core.pose import NO_TWIST, Pose, Twist

_SAME = 1e-9  # by which a restore may round a body's coordinates
_FAR = 1e4  # m; clear of any scene


class StateSlots:
    """Records who has each of a client's state ids, which the engine reuses after resetSimulation."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._leases: dict[int, int] = {}
        self._count = 0

    def save(self) -> tuple[int, int]:
        """Save the engine's state.

        Returns its id, and a number that tells it from later ones with that id.
        """
        state_id = int(p.saveState(self._client.id))
        self._leases[state_id] = self._count = self._count + 1
        return state_id, self._count

    def holds(self, state_id: int, lease: int) -> bool:
        return self._leases.get(state_id) == lease

    def free(self, state_id: int, lease: int) -> None:
        if self.holds(state_id, lease):
            del self._leases[state_id]
            if self._client.is_open():
                p.removeState(state_id, self._client.id)


class EngineState:
    """The poses, velocities and contacts of one moment. They are freed when this object is dropped."""

    def __init__(self, client: int, slots: StateSlots, body_ids: list[int]) -> None:
        self._client, self._slots = client, slots
        self._body_ids = [body_id for body_id in body_ids if _is_restorable(client, body_id)]
        self._maximal = {
            body_id: (bodies.centre(client, body_id), bodies.velocity(client, body_id))
            for body_id in self._body_ids
            if bodies.is_maximal(client, body_id)
        }
        self._slot = slots.save()
        weakref.finalize(self, slots.free, *self._slot).atexit = False

    def exists(self) -> bool:
        return self._slots.holds(*self._slot)

    def restore_with_contacts(self) -> None:
        """Restore it with its anchors' grip.

        What follows may differ from the first run in the last digits.
        """
        resting = {body_id: _coordinates(self._client, body_id) for body_id in self._resting()}
        self._restore()
        # The engine does not restore sleep, so a body that has fallen asleep since would hang in the air.
        moved = [
            i for i, before in resting.items() if math.dist(_coordinates(self._client, i), before) > _SAME
        ]
        if moved:
            self._wake(moved)
            p.stepSimulation(self._client)
            self._restore()
        p.performCollisionDetection(self._client)  # or rays and overlap queries would use the old boxes
        self._restore()  # that has changed the contacts

    def restore_exactly(self) -> None:
        """Restore it so that what follows is the same to the bit each time. Contacts are found anew."""
        self._prepare()
        self._restore()
        # Dropping a body's contacts, as anchors and welds do, renumbers it in the broadphase, and the solver
        # goes by those numbers. Dropping all, in order, is repeatable. It also brings the boxes up to date.
        for body_id in self._body_ids:
            bodies.drop_contacts(self._client, body_id)

    def _restore(self) -> None:
        if not self._maximal:
            p.restoreState(self._slot[0], physicsClientId=self._client)
            return
        # The engine looks for these by their broadphase numbers. It complains, but restores all else.
        with silenced(STDOUT), contextlib.suppress(p.error):
            p.restoreState(self._slot[0], physicsClientId=self._client)
        for body_id, (frame, twist) in self._maximal.items():
            bodies.place_moving(self._client, body_id, frame, twist)

    def _prepare(self) -> None:
        """Reset what the saved state leaves out, by a step that the restore then undoes."""
        client = self._client
        self._wake(sleepers := self._resting())
        for number, (body_id, (frame, _)) in enumerate(self._maximal.items(), 1):
            # Only a step turns such a body's inertia tensor, so it takes one alone, turned as it was saved.
            bodies.place(client, body_id, ((0.0, 0.0, number * _FAR), frame[1]))
            bodies.drop_contacts(client, body_id)  # one straight above it would last, as a deep overlap
            bodies.wake(client, body_id)
        if sleepers or self._maximal:
            p.stepSimulation(client)
        self._wake(self._body_ids)  # restarts their countdowns to sleep

    def _resting(self) -> list[int]:
        """Return the bodies that may be asleep. The engine does not say which are."""
        client = self._client
        return [
            i
            for i in self._body_ids
            if bodies.velocity(client, i) == NO_TWIST and bodies.total_mass(client, i)
        ]

    def _wake(self, body_ids: list[int]) -> None:
        """Wake some bodies. One that was asleep still sits out the next step."""
        for body_id in body_ids:
            bodies.wake(self._client, body_id)


class BodyState(NamedTuple):
    """One body's coordinates, in a form that another client can take."""

    model: str
    """The name in the file that it was loaded from, if any."""
    pose: Pose
    """That of its pivot."""
    velocity: Twist
    """That of its base's centre of mass."""
    joints: tuple[tuple[tuple[float, ...], tuple[float, ...]], ...]
    """The positions and the velocities of each joint. A fixed one has none, and a spherical one several."""


def rigid_bodies(client: int) -> list[Token]:
    """Return the bodies that have a BodyState, and warn of whatever has none."""
    return [bodies.token(client, i) for i in bodies.all_ids(client) if _is_restorable(client, i)]


def read_body(client: int, body_id: int) -> BodyState:
    numbers = range(p.getNumJoints(body_id, client))
    rows = p.getJointStatesMultiDof(body_id, numbers, client) if numbers else ()
    return BodyState(
        p.getBodyInfo(body_id, client)[1].decode(errors="replace"),
        bodies.pivot(client, body_id),
        bodies.velocity(client, body_id),
        tuple([row[:2] for row in rows]),
    )


def checked_body(name: str, data: Any, like: BodyState) -> BodyState:
    """Check the data of a BodyState, for a body that has joints like these."""
    values = _BODY(name, data)
    if (model := values["model"]) != like.model:
        raise ValueError(f"{name} is of the model {checks.show(model)}, and that body is {like.model!r}")
    if len(values["joints"]) != len(like.joints):
        raise ValueError(f"{name} has {len(values['joints'])} joints, and that body has {len(like.joints)}")
    for number, (joint, own) in enumerate(zip(values["joints"], like.joints, strict=True)):
        if list(map(len, joint)) != list(map(len, own)):
            raise ValueError(f"{name}['joints'][{number}] is for another kind of joint")
        if len(joint[0]) == 4:
            records.quaternion(f"{name}['joints'][{number}][0]", joint[0])
    return BodyState(**values)


_BODY = records.mapping(
    model=lambda name, data: data,
    pose=records.pose,
    velocity=records.twist,
    joints=records.each(records.each(records.each(checks.number), 2)),
)


def has_moved(before: BodyState, after: BodyState) -> bool:
    """Return whether two states have poses that differ by more than rounding."""
    (a, turn), (b, other) = before.pose, after.pose
    return math.dist(a, b) > _SAME or math.hypot(*pm.turn_between(turn, other)) > _SAME


def write_body(client: int, body_id: int, state: BodyState, *, moved: bool) -> None:
    """Give a body a state, and wake it. `moved` says whether that has another pose than the body."""
    if movable := [number for number, (positions, _) in enumerate(state.joints) if positions]:
        positions, velocities = ([state.joints[number][part] for number in movable] for part in (0, 1))
        p.resetJointStatesMultiDof(body_id, movable, positions, velocities, client)  # tuples would crash it
    offset = bodies.inertial_offset(client, body_id)
    centre = state.pose if offset == pm.IDENTITY else pm.compose(state.pose, offset)
    bodies.place_moving(client, body_id, centre, state.velocity)
    if moved:
        bodies.drop_contacts(client, body_id)  # an old one could last, as an anchor or as a deep overlap
    bodies.wake(client, body_id)


def _coordinates(client: int, body_id: int) -> list[float]:
    """Return the numbers of a body's pose, velocity and joints."""
    parts = (
        *bodies.centre(client, body_id),
        *bodies.velocity(client, body_id),
        joints.positions(client, body_id),
    )
    return list(itertools.chain(*parts))


def _is_restorable(client: int, body_id: int) -> bool:
    """Return whether a restore puts a body back, and warn of whatever it will leave behind."""
    if bodies.is_soft(client, body_id):
        unusual.warn(unusual.soft(body_id), "a restore will leave part of the world as it then is")
        return False
    if unusual.has_unnamed_links(client, body_id):
        unusual.warn(unusual.UNNAMED_LINKS, f"a restore will not put the links of body {body_id} back")
    return True


class _End(NamedTuple):
    """One end of a tie."""

    body: Token
    link: int
    """A link of the body that can move."""


_Pair = tuple[_End, _End]


class Ties:
    """Constraints of no force, which keep the order of the solver's rows the same in every replay.

    The solver takes its rows island by island. An island's number depends on the order in which the
    broadphase found its pairs, and no restore resets that. The order of the islands matters for two reasons:

    - All motors, limits and constraints are sorted by island, with a sort that is not stable. So a new number
      for one robot reorders the motors of another.
    - A contact between two parts that cannot move, such as a scripted link and a wall, has a residual of NaN,
      which wipes out those of the rows before it. So the rows after it decide when the solver stops.

    Bodies that are tied are one island, within which the order is fixed. There are no ties before the first
    call of `tie`. The engine crashes on the constraint of a maximal-coordinate body that was removed, so such
    a body is tied only from `before_step` to `after_step`.
    """

    def __init__(self, client: int) -> None:
        self._client = client
        self._known: list[int] | None = None  # the ids of all constraints, when the ties were made
        self._lasting: dict[int, _Pair] = {}  # by constraint id
        self._brief: dict[int, _Pair] = {}
        self._maximal: list[_Pair] = []  # those that get the brief ones

    def tie(self) -> None:
        """Make all the ties anew, so that they come last among the engine's constraints."""
        self.untie()
        ends = _ends_to_tie(self._client)
        chain = [end for end in ends if not bodies.is_maximal(self._client, end.body.body_id)]
        self._lasting = self._create(constraints.create_idle_gear, list(itertools.pairwise(chain)))
        self._maximal = list(itertools.product(chain[:1], sorted(set(ends) - set(chain))))
        self._known = constraints.all_ids(self._client)

    def untie(self) -> None:
        self._remove(self._lasting)
        self._known, self._lasting, self._maximal = None, {}, []

    def before_step(self) -> None:
        """Tie anew if a constraint has come or gone, be it a weld's or the user's."""
        if self._known is None:
            return
        if self._known != constraints.all_ids(self._client) or not all(map(self._stands, self._maximal)):
            self.tie()
        self._brief = self._create(constraints.create_idle_pin, self._maximal)

    def after_step(self) -> None:
        if self._brief:
            self._remove(self._brief)
            self._brief = {}

    def _create(self, create: Callable[..., int], pairs: list[_Pair]) -> dict[int, _Pair]:
        return {
            create(self._client, (a.body.body_id, a.link), (b.body.body_id, b.link)): (a, b) for a, b in pairs
        }

    def _remove(self, ties: dict[int, _Pair]) -> None:
        """Remove the ties that still exist. After a `resetSimulation`, an id may be another constraint's."""
        present = set(constraints.all_ids(self._client))
        for constraint, (parent, _) in ties.items():
            if constraint in present and bodies.alive(self._client, parent.body):
                constraints.remove(self._client, constraint)

    def _stands(self, pair: _Pair) -> bool:
        return all(bodies.alive(self._client, end.body) for end in pair)


def _ends_to_tie(client: int) -> list[_End]:
    """Return an end for each body with motors or a constraint.

    If a body with a fixed base has joints, every body that can move gets one.
    """
    ids = [body_id for body_id in bodies.all_ids(client) if not bodies.is_soft(client, body_id)]
    free = {body_id for body_id in ids if bodies.mass(client, body_id).kg}
    links = {body_id: link for body_id in ids if (link := joints.first_movable(client, body_id)) is not None}
    if links.keys() <= free:
        pairs = (constraints.bodies_of(client, constraint) for constraint in constraints.all_ids(client))
        free &= {parent if parent in free else child for parent, child in pairs}
    links = dict.fromkeys(free, BASE) | links
    return [_End(bodies.token(client, body_id), link) for body_id, link in sorted(links.items())]
