"""Weld: holds one part at a fixed offset from another."""

from __future__ import annotations

from typing import TypeVar

from bulletmovers.bullet import bodies
from bulletmovers.core import checks
from bulletmovers.core import pose as pm
from bulletmovers.core.cframe import CFrame, from_pose, pose_of
from bulletmovers.core.errors import BulletMoversError
from bulletmovers.core.pose import Pose
from bulletmovers.motion.profile import TINY
from bulletmovers.sim.controller import FIXED, Controller, Option
from bulletmovers.sim.parts import PartLike, part_of
from bulletmovers.sim.schedule import task_of
from bulletmovers.sim.world import World, subsystems_of
from bulletmovers.welds.attachment import Attachment, attached_part
from bulletmovers.welds.engine_weld import EngineWeld

_W = TypeVar("_W", bound="Weld")


class Weld(Controller):
    """Keeps `part1 * c1 == part0 * c0`. A part is a KinematicBody, a body id or `(body_id, link_index)`.

    With neither offset the parts stay as they are; otherwise a missing one is the identity, and part1 jumps
    into place. A kinematic part1 follows exactly, with the weld as its one controller. So does one with a
    fixed base, unless part0 is dynamic. Any other is held by a constraint. Its links feel the acceleration.
    """

    __slots__ = (
        "_assemblies", "_c0", "_c1", "_changes", "_child", "_decks", "_engine", "_offset", "_parent",
        "_part0", "_part1", "_pin", "_poses", "_task", "_teleporter", "_transform", "_world",
    )  # fmt: skip

    world = Option[World](FIXED)
    part0 = Option[PartLike](FIXED)
    part1 = Option[PartLike](FIXED)
    c0 = Option[CFrame](pose_of, from_pose)
    """The joint in part0's axes. A change takes effect over the coming tick."""
    c1 = Option[CFrame](pose_of, from_pose)
    """The joint in part1's axes."""

    def __init__(
        self,
        world: World,
        part0: PartLike,
        part1: PartLike,
        *,
        c0: CFrame | None = None,
        c1: CFrame | None = None,
    ) -> None:
        subsystems = subsystems_of(world)
        self._parent, self._child = part_of(subsystems, "part0", part0), part_of(subsystems, "part1", part1)
        self._world, self._part0, self._part1 = world, part0, part1
        self._decks, self._poses, self._changes = subsystems.decks, subsystems.poses, subsystems.changes
        self._assemblies, self._teleporter = subsystems.assemblies, subsystems.teleporter
        self._c0 = pm.IDENTITY if c0 is None else pose_of("c0", c0)
        self._c1 = pm.IDENTITY if c1 is None else pose_of("c1", c1)
        if c0 is None and c1 is None:
            self._c0 = pm.compose(pm.invert(self._parent.pose()), self._child.pose())
        self._transform = pm.IDENTITY
        self._engine: EngineWeld | None = None  # None while it is disabled
        self._pin = self._c0  # where the constraint is on part0, which is fixed once it is made
        self._offset: Pose | None = None  # part1 in part0's axes; None after a change
        self._check_joinable()
        super().__init__(world, phase="follow")
        self._task = task = task_of(self)
        task.forecast, task.on_option, task.on_destroy = self._pivot_after, self._option_changed, self._finish
        self._engage()

    @classmethod
    def between(cls: type[_W], attachment0: Attachment, attachment1: Attachment) -> _W:
        """Put the second attachment on the first, and keep it there."""
        world, a = attached_part("attachment0", attachment0)
        other_world, b = attached_part("attachment1", attachment1)
        if world is not other_world:
            raise ValueError("attachment0 and attachment1 are in different worlds")
        a.check()
        b.check()
        return cls(world, (a.id, a.link), (b.id, b.link), c0=attachment0.cframe, c1=attachment1.cframe)

    @property
    def enabled(self) -> bool:
        """Disabled, it holds nothing and leaves part1 free for another controller."""
        return self._engine is not None

    @enabled.setter
    def enabled(self, value: bool) -> None:
        self._task.check_open()
        if not checks.flag("enabled", value):
            self._finish()
        elif self._engine is None and not self._task.destroyed:
            self._check_joinable()
            self._engage()

    def c0_for(self, world_cframe: CFrame, *, keep_position: bool = False) -> CFrame:
        """The `c0` that puts part1 at `world_cframe`. With `keep_position` it only turns the joint."""
        goal = pose_of("world_cframe", world_cframe)
        self._parent.check()
        joint = pm.compose(pm.compose(goal, self._c1), pm.invert(self._transform))
        position, orientation = pm.compose(pm.invert(self._parent.pose()), joint)
        return from_pose(
            (self._c0[0] if checks.flag("keep_position", keep_position) else position, orientation)
        )

    def c1_for(self, world_cframe: CFrame) -> CFrame:
        """The `c1` that puts part1 at `world_cframe`."""
        goal = pose_of("world_cframe", world_cframe)
        self._parent.check()
        joint = pm.compose(self._parent.pose(), pm.compose(self._c0, self._transform))
        return from_pose(pm.compose(pm.invert(goal), joint))

    def tick(self, dt: float) -> None:
        if self._engine is None:
            return
        for part in (self._parent, self._child):
            self._task.check_body(part.client, part.token)
        deck = self._child.deck
        if deck is not None:
            self._poses.command(deck, self._child.base_for(self._goal()))
        elif self._offset is None:
            self._constrain(self._engine)

    def _pivot_after(self, seconds: float) -> Pose:
        parent = self._parent
        assert self._child.deck is not None
        if not parent.exists() or parent.is_dynamic():
            return self._decks.extrapolate(self._child.deck, seconds)
        deck, pose = parent.deck, parent.pose()
        if deck is not None and deck.joints is not None:
            pose = self._decks.link_forecast(deck, parent.link, seconds)
        elif deck is not None:
            on_deck = pm.compose(pm.invert(deck.pivots.target), pose)
            pose = pm.compose(self._decks.forecast(deck, seconds), on_deck)
        return self._child.base_for(pm.compose(pose, self._offset_with(self._transform_after(seconds))))

    def _transform_after(self, seconds: float) -> Pose:
        return self._transform

    def _check_joinable(self) -> None:
        parent, child, assemblies = self._parent, self._child, self._assemblies
        parent.check()
        child.check()
        if assemblies.would_make_a_cycle(parent.token, child.token):
            raise BulletMoversError(
                f"welding body {child.id} to body {parent.id} would make a cycle of welds"
            )
        if child.deck is not None:
            self._decks.check_unclaimed(child.deck)
        elif assemblies.is_child(child.token):
            raise BulletMoversError(
                f"body {child.id} is already the part1 of a weld; make it part0 of this one"
            )
        elif bodies.is_maximal(self._world.client, parent.id):
            raise BulletMoversError(
                f"part0, body {parent.id}, was made with useMaximalCoordinates=True, and the engine fixes "
                "nothing to such a body; make it without"
            )

    def _engage(self) -> None:
        self._pin, self._offset = self._c0, None
        self._jump_into_place()
        self._engine = EngineWeld(self._parent, self._child, self._decks, self._changes, self._assemblies)
        self._task.schedule.claim(self._task, self._child.deck)
        if self._child.deck is None:
            self._constrain(self._engine)
        Weld.wake(self)

    def _jump_into_place(self) -> None:
        child, goal, teleporter = self._child, self._goal(), self._teleporter
        if from_pose(goal).is_close(from_pose(child.pose()), TINY):
            return
        if child.deck is not None:
            teleporter.teleport(child.deck, child.base_for(goal), carry=True)
        elif child.moves_base():  # a constraint would fling it there
            pivot = child.base_for(goal)
            teleporter.move_welded(child.id, pm.compose(goal, pm.invert(child.pose())), pm.ZERO)
            bodies.place_pivot(self._world.client, child.id, pivot)

    def wake(self) -> None:
        """Get ticks again, unless it is destroyed. The welds that hang from it get theirs after its own."""
        schedule = self._task.schedule
        self._task.wake()
        if not self._assemblies.children_of(self._child.id):
            return
        above = schedule.owner(self._parent.deck)
        if above is None or above.phase != "follow":
            schedule.put_first(self._task)  # which is quicker than to move all of them
            return
        for body_id in list(self._assemblies.hanging_from(self._child.id))[1:]:
            task = schedule.owner(self._poses.find(body_id))
            if task is not None and schedule.is_awake(task):
                task.sleep()
                task.wake()

    def _current_offset(self) -> Pose:
        if self._offset is None:
            self._offset = self._offset_with(self._transform)
        return self._offset

    def _offset_with(self, transform: Pose) -> Pose:
        return pm.compose(pm.compose(self._c0, transform), pm.invert(self._c1))

    def _goal(self) -> Pose:
        return pm.compose(self._parent.pose(), self._current_offset())

    def _constrain(self, engine: EngineWeld) -> None:
        engine.constrain(self._pin, pm.compose(pm.invert(self._current_offset()), self._pin))

    def _option_changed(self, name: str) -> None:
        self._offset = None

    def _finish(self) -> None:
        engine, self._engine = self._engine, None
        if engine is not None:
            self._task.sleep()
            if not self._task.destroyed:
                self._task.schedule.claim(self._task, None)
            engine.undo()
