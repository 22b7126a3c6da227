"""Weld and Motor6D: holding one part at an offset from another."""

from dataclasses import KW_ONLY
from functools import partial
from typing import TypeVar

from bulletmovers.bullet import bodies
from bulletmovers.bullet.changes import LENT_MASS, Change, switch_mass
from bulletmovers.bullet.constraints import WeldConstraint
from bulletmovers.core import checks
from bulletmovers.core import pose as pm
from bulletmovers.core.cframe import CFrame, from_pose, pose_of
from bulletmovers.core.errors import BulletMoversError
from bulletmovers.core.pose import Pose
from bulletmovers.core.stored import Number, Record, stored
from bulletmovers.kinematics.deck import Deck
from bulletmovers.movers.profile import TINY, move_toward
from bulletmovers.welds.attachment import Attachment, world_of
from bulletmovers.world.controller import BuiltIn, order
from bulletmovers.world.options import Option, View, declared, fixed, option
from bulletmovers.world.parts import Part, PartLike, part_of
from bulletmovers.world.world import World, subsystems_of

_LEAST_MASS = 1.0  # kg
_GYRATION = 0.1  # m² of inertia for each kg of a lent mass

_W = TypeVar("_W", bound="Weld")


@declared
class Weld(BuiltIn):
    """Holds one part at a fixed offset from another, so that `part1 * c1 == part0 * c0`.

    A kinematic part1 follows exactly, with the weld as its one controller. So does one with a fixed base,
    unless part0 is dynamic. Any other is held by a constraint. Part1's links feel the acceleration, and the
    two bodies do not collide with each other.

    Args:
        world: the parts' world.
        part0: the part that leads: a body, or a pair of a body and a link's index.
        part1: the part that follows.
        c0: the joint's frame in part0's axes.
        c1: the joint's frame in part1's axes. If neither is given, the parts stay as they are. Otherwise a
            missing one is the identity, and part1 jumps into place.

    Raises:
        BulletMoversError: part1 already has a weld or a controller, the welds would make a cycle, or part0 is
            in maximal coordinates.
    """

    world: World = fixed()
    part0: PartLike = fixed()
    part1: PartLike = fixed()
    _: KW_ONLY
    c0: Option[CFrame | None, CFrame] = option(pose_of, default=None, show=from_pose, at="_c0")
    """The joint in part0's axes. A change takes effect over the coming tick."""
    c1: Option[CFrame | None, CFrame] = option(pose_of, default=None, show=from_pose, at="_c1")
    """The joint in part1's axes."""

    _c0: Pose = stored(pm.IDENTITY)
    _c1: Pose = stored(pm.IDENTITY)
    _transform: Pose = stored(pm.IDENTITY)

    def _build(self) -> None:
        subsystems, c0, c1 = subsystems_of(self.world), vars(self).pop("c0"), vars(self).pop("c1")
        self._parent = part_of(subsystems, "part0", self.part0)
        self._child = part_of(subsystems, "part1", self.part1)
        self._subsystems = subsystems
        self._c0, self._c1 = c0 or pm.IDENTITY, c1 or pm.IDENTITY
        if c0 is None and c1 is None:
            self._c0 = pm.compose(pm.invert(self._parent.pose()), self._child.pose())
        self._enabled = False
        self._lent: Change | None = None  # the mass that it gives a fixed part1
        self._own_deck: Deck | None = None  # or else the deck that it makes of that
        self._pin = self._c0  # where the constraint is on part0, which is fixed once it is made
        self._offset: Pose | None = None  # part1 in part0's axes; None after a change
        self._check_joinable()
        self._join(self.world, phase="follow")
        self._task.bodies = self._parent.token, self._child.token
        self._engage()

    @classmethod
    def between(cls: type[_W], attachment0: Attachment, attachment1: Attachment) -> _W:
        """Return a weld that puts the second attachment on the first, and keeps it there."""
        world, a, b = (
            world_of(attachment0=attachment0, attachment1=attachment1),
            attachment0._part,
            attachment1._part,
        )
        a.check()
        b.check()
        return cls(world, (a.id, a.link), (b.id, b.link), c0=attachment0.cframe, c1=attachment1.cframe)

    @property
    def enabled(self) -> bool:
        """Whether it holds. Set it to False to leave part1 free, for example for another controller."""
        return self._enabled

    @enabled.setter
    @order
    def enabled(self, value: bool) -> None:
        self._task.check_open()
        if not checks.flag("enabled", value):
            self._finish()
        elif not self._enabled and not self._task.destroyed:
            self._check_joinable()
            self._engage()

    def c0_for(self, world_cframe: CFrame, *, keep_position: bool = False) -> CFrame:
        """Return the `c0` that puts part1 at `world_cframe`. With `keep_position`, only the joint turns."""
        goal = pose_of("world_cframe", world_cframe)
        self._parent.check()
        joint = pm.compose(pm.compose(goal, self._c1), pm.invert(self._transform))
        position, orientation = pm.compose(pm.invert(self._parent.pose()), joint)
        return from_pose(
            (self._c0[0] if checks.flag("keep_position", keep_position) else position, orientation)
        )

    def c1_for(self, world_cframe: CFrame) -> CFrame:
        """Return the `c1` that puts part1 at `world_cframe`."""
        goal = pose_of("world_cframe", world_cframe)
        self._parent.check()
        joint = pm.compose(self._parent.pose(), pm.compose(self._c0, self._transform))
        return from_pose(pm.compose(pm.invert(goal), joint))

    def tick(self, dt: float) -> None:
        if not self._enabled:
            return
        for part in (self._parent, self._child):
            self._task.check_body(part.client, part.token)
        deck = self._child.deck
        if deck is not None:
            self._subsystems.poses.command(deck, self._child.base_for(self._goal()))
        elif self._offset is None:
            self._constrain()

    def _let_go(self, coming: Record | None) -> None:
        if coming is None or not coming["enabled"]:
            self._finish()

    @property
    def _stored_enabled(self) -> bool:
        return self._enabled

    @_stored_enabled.setter
    def _stored_enabled(self, enabled: bool) -> None:
        self._offset = None
        if enabled and not self._enabled:
            self._check_joinable()
            self._engage(jump=False)  # the state has part1's pose

    def _forecast(self, seconds: float) -> Pose:
        parent = self._parent
        assert self._child.deck is not None
        if not self._task.is_awake:
            return self._child.deck.pivots.target
        if not parent.exists() or parent.is_dynamic():
            return self._subsystems.decks.extrapolate(self._child.deck, seconds)
        deck, pose = parent.deck, parent.pose()
        if deck is not None and deck.joints is not None:
            pose = self._subsystems.decks.link_forecast(deck, parent.link, seconds)
        elif deck is not None:
            on_deck = pm.compose(pm.invert(deck.pivots.target), pose)
            pose = pm.compose(self._subsystems.decks.forecast(deck, seconds), on_deck)
        return self._child.base_for(pm.compose(pose, self._offset_with(self._transform_after(seconds))))

    def _transform_after(self, seconds: float) -> Pose:
        return self._transform

    def _check_joinable(self) -> None:
        parent, child, assemblies = self._parent, self._child, self._subsystems.assemblies
        parent.check()
        child.check()
        if assemblies.would_make_a_cycle(parent.token, child.token):
            raise BulletMoversError(
                f"welding body {child.id} to body {parent.id} would make a cycle of welds"
            )
        if child.deck is not None:
            self._subsystems.decks.check_unclaimed(child.deck)
        elif assemblies.is_child(child.token):
            raise BulletMoversError(
                f"body {child.id} is already the part1 of a weld; make it part0 of this one"
            )
        elif bodies.is_maximal(self.world.client, parent.id):
            raise BulletMoversError(
                f"part0, body {parent.id}, was made with useMaximalCoordinates=True, and the engine fixes "
                "nothing to such a body; make it without"
            )

    def _engage(self, jump: bool = True) -> None:
        self._pin, self._offset = self._c0, None
        if jump:
            self._jump_into_place()
        parent, child, subsystems = self._parent, self._child, self._subsystems
        if child.deck is None and not child.is_dynamic():
            if parent.is_dynamic() or bodies.is_maximal(child.client, child.id):
                self._lent = subsystems.changes.make(_lent_mass(child))
            else:  # it stays a fixed base, as the engine's kinematics and dynamics expect
                self._own_deck = subsystems.decks.add(child.token, adopted=False)
        if any(bodies.total_mass(part.client, part.id) for part in (parent, child)):  # else they never touch
            subsystems.collisions.set_welded(parent.token, child.token, True)
        bodies.wake(child.client, child.id)
        subsystems.assemblies.join(parent.token, parent.link, child.token)
        self._enabled = True
        self._task.schedule.claim(self._task, self._child.deck)
        if self._child.deck is None:
            self._constrain()
        self._take_turn()

    def _jump_into_place(self) -> None:
        child, goal, teleporter = self._child, self._goal(), self._subsystems.teleporter
        if from_pose(goal).is_close(from_pose(child.pose()), TINY):
            return
        if child.deck is not None:
            teleporter.teleport(child.deck, child.base_for(goal), carry=True)
        elif child.moves_base():  # a constraint would fling it there
            pivot = child.base_for(goal)
            teleporter.move_welded(child.id, pm.compose(goal, pm.invert(child.pose())), pm.ZERO)
            bodies.place_pivot(self.world.client, child.id, pivot)

    @order
    def wake(self) -> None:
        """Get ticks again, unless it is destroyed. The welds that hang from it get theirs after its own."""
        self._take_turn()

    def _take_turn(self) -> None:
        schedule = self._task.schedule
        self._task.wake()
        if not self._subsystems.assemblies.children_of(self._child.id):
            return
        above = schedule.owner(self._parent.deck)
        if not self._subsystems.assemblies.is_child(self._parent.token) and (
            above is None or above.phase != "follow"
        ):
            schedule.put_first(self._task)  # which is quicker than to move all of them
        else:
            self._subsystems.decks.requeue_welds_below(self._child.id)

    def _current_offset(self) -> Pose:
        if self._offset is None:
            self._offset = self._offset_with(self._transform)
        return self._offset

    def _offset_with(self, transform: Pose) -> Pose:
        return pm.compose(pm.compose(self._c0, transform), pm.invert(self._c1))

    def _goal(self) -> Pose:
        return pm.compose(self._parent.pose(), self._current_offset())

    def _constrain(self) -> None:
        """Have the engine hold the parts together. Those that hang from a rigid weld are held past it."""
        parent, child, on_child = (
            self._parent,
            self._child,
            pm.compose(pm.invert(self._current_offset()), self._pin),
        )
        ends = (parent.id, parent.link), (child.id, child.link)
        weld = WeldConstraint(*ends, parent.from_centre(self._pin), child.from_centre(on_child))
        self._subsystems.assemblies.constrain(child.token, weld, rigid=not isinstance(self, Motor6D))

    def _option_changed(self, name: str) -> None:
        self._offset = None

    def _finish(self) -> None:
        """Let part1 go, and undo all that `_engage` has changed in the engine."""
        if not self._enabled:
            return
        child, subsystems, lent, own_deck = self._child, self._subsystems, self._lent, self._own_deck
        self._enabled, self._lent, self._own_deck = False, None, None
        self._task.sleep()
        if not self._task.destroyed:
            self._task.schedule.claim(self._task, None)
        subsystems.assemblies.separate(child.token)
        subsystems.collisions.set_welded(self._parent.token, child.token, False)
        if own_deck is not None:
            subsystems.decks.retire(own_deck)
        if lent is not None:
            subsystems.changes.undo(lent)
        if child.exists():
            bodies.wake(child.client, child.id)


def _lent_mass(part: Part) -> Change:
    """Return the change that gives a fixed body a mass, because a base of mass 0 ignores constraints."""
    client, kg = part.client, max(_LEAST_MASS, bodies.total_mass(part.client, part.id))
    mass = bodies.Mass(kg, (kg * _GYRATION, kg * _GYRATION, kg * _GYRATION))

    def take_back() -> None:
        switch_mass(client, part.id, bodies.NO_MASS)
        bodies.set_velocity(client, part.id, *pm.NO_TWIST)

    return Change((part.id, LENT_MASS), part.token, partial(switch_mass, client, part.id, mass), take_back)


@declared
class Motor6D(Weld):
    """A Weld with a joint in it, which keeps `part1 * c1 == part0 * c0 * transform`.

    Set `transform` to pose the joint, or let the motor turn it about its Z axis.

    Args:
        world: the parts' world.
        part0: the part that leads: a body, or a pair of a body and a link's index.
        part1: the part that follows.
        c0: the joint's frame in part0's axes, as for a Weld.
        c1: the joint's frame in part1's axes.
        desired_angle: the angle that the motor turns to (rad). It is not wrapped, so it can be several turns.
        max_velocity: how fast the motor turns (rad/s).
    """

    _: KW_ONLY
    desired_angle: float = option(checks.number, default=0.0)
    max_velocity: float = option(checks.non_negative, default=1.0)

    _angle: Number = stored(0.0, "current_angle")

    transform = View[CFrame, CFrame](pose_of, show=from_pose, at="_transform")
    """The joint's displacement, the motor's turning included."""

    @property
    def current_angle(self) -> float:
        """How far the motor has turned (rad)."""
        return self._angle

    def tick(self, dt: float) -> None:
        if (angle := self._angle_after(dt)) != self._angle and self._enabled:
            self._transform, self._angle, self._offset = self._transform_after(dt), angle, None
        super().tick(dt)

    def _angle_after(self, seconds: float) -> float:
        return move_toward(self._angle, self.desired_angle, self.max_velocity * seconds)

    def _transform_after(self, seconds: float) -> Pose:
        return pm.compose(self._transform, (pm.ZERO, pm.from_yaw(self._angle_after(seconds) - self._angle)))
