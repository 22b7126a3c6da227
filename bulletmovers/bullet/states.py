"""Saving and restoring the engine's own state, and making the replay after a restore exact."""

from __future__ import annotations

import contextlib
import itertools
import math
import weakref
from collections.abc import Callable, Collection
from typing import NamedTuple, TypeAlias

import pybullet as p
from msgspec import Struct

from bulletmovers.bullet import bodies, constraints, joints, unusual
from bulletmovers.bullet.bodies import BASE, Token
from bulletmovers.bullet.client import Client
from bulletmovers.bullet.quiet import STDOUT, silenced
from bulletmovers.core import checks
from bulletmovers.core import pose as pm
from bulletmovers.core.pose import NO_TWIST, Pose, Twist
from bulletmovers.core.stored import Count, Number, unit_quaternion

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

    def __init__(self, client: int, slots: StateSlots, rigid: Collection[RigidBody]) -> None:
        self._client, self._slots = client, slots
        self._body_ids = [body.token.body_id for body in rigid]
        maximal = (body.token.body_id for body in rigid if body.is_maximal)
        self._maximal = {i: (bodies.centre(client, i), bodies.velocity(client, i)) for i in maximal}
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


Joints: TypeAlias = tuple[tuple[tuple[Number, ...], tuple[Number, ...]], ...]
"""The positions and the velocities of each joint. A fixed one has none, and a spherical one several."""


class BodyState(Struct, frozen=True):
    """One body's coordinates, in a form that another client can take."""

    id: Count
    model: str
    """The name in the file that it was loaded from, if any."""
    pose: Pose
    """That of its pivot."""
    velocity: Twist
    """That of its base's centre of mass."""
    joints: Joints


class RigidBody(NamedTuple):
    """What never changes about a body, so that its state can be read with few calls."""

    client: int
    token: Token
    model: str
    joints: tuple[tuple[int, int], ...]
    """How many positions and velocities each joint has."""
    offset: Pose
    """Its base's centre-of-mass frame, in the axes of its pivot."""
    is_maximal: bool

    @staticmethod
    def of(client: int, body_id: int) -> RigidBody:
        model = p.getBodyInfo(body_id, client)[1].decode(errors="replace")
        sizes = _sizes(_joint_states(client, body_id, p.getNumJoints(body_id, client)))
        frames = bodies.inertial_offset(client, body_id), bodies.is_maximal(client, body_id)
        return RigidBody(client, bodies.token(client, body_id), model, sizes, *frames)

    def check(self, state: BodyState) -> None:
        """Raise ValueError unless it could have this state."""
        if state.model != self.model:
            raise ValueError(
                f"it is of the model {checks.show(state.model)}, and that body is {self.model!r}"
            )
        if len(state.joints) != len(self.joints):
            raise ValueError(f"it has {len(state.joints)} joints, and that body has {len(self.joints)}")
        if self.joints and _sizes(state.joints) != self.joints:
            raise ValueError("its joints are of other kinds than that body's")
        for positions, _ in state.joints:
            if len(positions) == 4:
                unit_quaternion(positions)

    def pivot(self) -> Pose:
        centre: Pose = p.getBasePositionAndOrientation(self.token.body_id, self.client)
        return centre if self.offset == pm.IDENTITY else pm.compose(centre, pm.invert(self.offset))

    def motion(self) -> tuple[Twist, Joints]:
        """Return its base's velocity, and the state of its joints."""
        client, body_id = self.client, self.token.body_id
        return p.getBaseVelocity(body_id, client), _joint_states(client, body_id, len(self.joints))

    def write(self, state: BodyState, *, moved: bool) -> None:
        """Give it a state, and wake it. `moved` says whether that has another pose than it has."""
        client, body_id = self.client, state.id
        if movable := [number for number, (positions, _) in enumerate(state.joints) if positions]:
            positions, velocities = ([state.joints[number][part] for number in movable] for part in (0, 1))
            p.resetJointStatesMultiDof(
                body_id, movable, positions, velocities, client
            )  # tuples would crash it
        centre = state.pose if self.offset == pm.IDENTITY else pm.compose(state.pose, self.offset)
        bodies.place_moving(client, body_id, centre, state.velocity)
        if moved:
            bodies.drop_contacts(client, body_id)  # an old one could last, as an anchor or as a deep overlap
        bodies.wake(client, body_id, self.is_maximal)


class Roster:
    """The bodies of a client. They are looked at anew only when one has come or gone."""

    def __init__(self, client: int) -> None:
        self._list = bodies.BodyList(client, [], [], [])
        self._rigid: dict[Token, RigidBody] = {}
        self._unusual: list[int] = []

    def tokens(self) -> dict[int, bytes]:
        """Return the ids of all bodies, each with what tells it from other bodies that have had that id."""
        self._renew()
        return dict(zip(self._list.ids, self._list.data, strict=True))

    def rigid(self) -> dict[Token, RigidBody]:
        """Return those that a restore puts back, and warn of whatever it will leave behind."""
        self._renew()
        for body_id in self._unusual:
            if bodies.is_soft(self._list.client, body_id):
                unusual.warn(unusual.soft(body_id), "a restore will leave part of the world as it then is")
            else:
                unusual.warn(
                    unusual.UNNAMED_LINKS, f"a restore will not put the links of body {body_id} back"
                )
        return self._rigid

    def _renew(self) -> None:
        if not self._list.is_current():
            client, ids, _, _ = self._list = bodies.BodyList.of(self._list.client)
            found = [RigidBody.of(client, i) for i in ids if not bodies.is_soft(client, i)]
            self._rigid = {body.token: body for body in found}
            self._unusual = [
                i for i in ids if bodies.is_soft(client, i) or unusual.has_unnamed_links(client, i)
            ]


def _joint_states(client: int, body_id: int, count: int) -> Joints:
    return (
        tuple([row[:2] for row in p.getJointStatesMultiDof(body_id, range(count), client)]) if count else ()
    )


def _sizes(joints: Joints) -> tuple[tuple[int, int], ...]:
    return tuple((len(positions), len(velocities)) for positions, velocities in joints)


def has_moved(before: Pose, after: Pose) -> bool:
    """Return whether two poses differ by more than rounding."""
    return math.dist(before[0], after[0]) > _SAME or math.hypot(*pm.turn_between(before[1], after[1])) > _SAME


def _coordinates(client: int, body_id: int) -> list[float]:
    """Return the numbers of a body's pose, velocity and joints."""
    parts = (
        *bodies.centre(client, body_id),
        *bodies.velocity(client, body_id),
        joints.positions(client, body_id),
    )
    return list(itertools.chain(*parts))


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
        self.known: list[int] | None = None  # the ids of all constraints, when the ties were made
        self._lasting: dict[int, _Pair] = {}  # by constraint id
        self.brief: dict[int, _Pair] = {}
        self._maximal: list[_Pair] = []  # those that get the brief ones

    def tie(self) -> None:
        """Make all the ties anew, so that they come last among the engine's constraints."""
        self.untie()
        ends = _ends_to_tie(self._client)
        chain = [end for end in ends if not bodies.is_maximal(self._client, end.body.body_id)]
        self._lasting = self._create(constraints.create_idle_gear, list(itertools.pairwise(chain)))
        self._maximal = list(itertools.product(chain[:1], sorted(set(ends) - set(chain))))
        self.known = constraints.all_ids(self._client)

    def untie(self) -> None:
        self._remove(self._lasting)
        self.known, self._lasting, self._maximal = None, {}, []

    def before_step(self) -> None:
        """Tie anew if a constraint has come or gone, be it a weld's or the user's."""
        if self.known != constraints.all_ids(self._client) or not all(map(self._stands, self._maximal)):
            self.tie()
        self.brief = self._create(constraints.create_idle_pin, self._maximal)

    def after_step(self) -> None:
        self._remove(self.brief)
        self.brief = {}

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
