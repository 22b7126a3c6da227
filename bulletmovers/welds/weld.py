"""Weld: holds one part at a fixed offset from another."""

from __future__ import annotations

from typing import Any, TypeVar

from bulletmovers.bullet import bodies
from bulletmovers.core import checks
from bulletmovers.core import pose as pm
from bulletmovers.core.cframe import CFrame, from_pose, pose_of
from bulletmovers.core.errors import BulletMoversError
from bulletmovers.core.pose import Pose
from bulletmovers.core.signal import FirstError
from bulletmovers.engine.controller import Controller, Phase
from bulletmovers.engine.jumps import assembly
from bulletmovers.engine.world import World
from bulletmovers.welds.attachment import Attachment
from bulletmovers.welds.bond import Bond
from bulletmovers.welds.part import Part, PartLike

_W = TypeVar("_W", bound="Weld")


class Weld(Controller):
    """Keeps `part1 * c1 == part0 * c0`. A part is a KinematicBody, a body id or `(body_id, link_index)`.

    With neither offset the parts stay as they are; otherwise a missing one is the identity, and part1 jumps
    into place. A kinematic part1 follows exactly, with the weld as its one controller. Any other is held by
    a constraint, so that its links feel the acceleration.
    """

    _PHASE = Phase.FOLLOW

    def __init__(
        self,
        world: World,
        part0: PartLike,
        part1: PartLike,
        *,
        c0: CFrame | None = None,
        c1: CFrame | None = None,
    ) -> None:
        self._part0, self._part1 = Part(world, "part0", part0), Part(world, "part1", part1)
        self._c0 = pm.IDENTITY if c0 is None else pose_of("c0", c0)
        self._c1 = pm.IDENTITY if c1 is None else pose_of("c1", c1)
        if c0 is None and c1 is None:
            self._c0 = pm.compose(pm.invert(self._part0.pose()), self._part1.pose())
        self._transform = pm.IDENTITY
        self._host = world
        self._enabled = False
        self._bond = Bond(self._part0, self._part1)
        self._pin = self._c0  # where the constraint is on part0, which is fixed once it is made
        self._offset: Pose | None = None  # part1 in part0's axes; None after a change
        self._followed: tuple[Pose, Pose] | None = None  # part0's pose, and part1's body's pose for it
        self._done_at = -1
        self._check_joinable()
        super().__init__(world)
        self._engage()

    @classmethod
    def between(cls: type[_W], attachment0: Attachment, attachment1: Attachment) -> _W:
        """Put the second attachment on the first, and keep it there."""
        a = checks.instance("attachment0", attachment0, Attachment)._part
        b = checks.instance("attachment1", attachment1, Attachment)._part
        if a.world is not b.world:
            raise ValueError("attachment0 and attachment1 are in different worlds")
        a.check()
        b.check()
        return cls(a.world, (a.id, a.link), (b.id, b.link), c0=attachment0.cframe, c1=attachment1.cframe)

    @property
    def c0(self) -> CFrame:
        """The joint in part0's axes. A change takes effect over the coming tick."""
        return from_pose(self._c0)

    @c0.setter
    def c0(self, value: CFrame) -> None:
        self._check_open()
        self._c0, self._offset = pose_of("c0", value), None

    @property
    def c1(self) -> CFrame:
        """The joint in part1's axes."""
        return from_pose(self._c1)

    @c1.setter
    def c1(self, value: CFrame) -> None:
        self._check_open()
        self._c1, self._offset = pose_of("c1", value), None

    @property
    def enabled(self) -> bool:
        """Disabled, it holds nothing and leaves part1 free for another controller."""
        return self._enabled

    @enabled.setter
    def enabled(self, value: bool) -> None:
        self._check_open()
        if not checks.flag("enabled", value):
            self._finish()
        elif not self._enabled and not self._destroyed:
            self._check_joinable()
            self._engage()

    def c0_for(self, world_cframe: CFrame, *, keep_position: bool = False) -> CFrame:
        """The `c0` that puts part1 at `world_cframe`. With `keep_position` it only turns the joint."""
        goal = pose_of("world_cframe", world_cframe)
        self._part0.check()
        joint = pm.compose(pm.compose(goal, self._c1), pm.invert(self._transform))
        position, orientation = pm.compose(pm.invert(self._part0.pose()), joint)
        return from_pose(
            (self._c0[0] if checks.flag("keep_position", keep_position) else position, orientation)
        )

    def c1_for(self, world_cframe: CFrame) -> CFrame:
        """The `c1` that puts part1 at `world_cframe`."""
        goal = pose_of("world_cframe", world_cframe)
        self._part0.check()
        joint = pm.compose(self._part0.pose(), pm.compose(self._c0, self._transform))
        return from_pose(pm.compose(pm.invert(goal), joint))

    def _joined(self) -> tuple[int, int] | None:
        return (self._part0.id, self._part1.id) if self._part0.alive() and self._part1.alive() else None

    def _check_joinable(self) -> None:
        part0, part1, welded = self._part0, self._part1, self._host._jumps.welded()
        part0.check()
        part1.check()
        if part0.id in assembly(part1.id, welded):
            raise BulletMoversError(f"welding body {part1.id} to body {part0.id} would make a cycle of welds")
        if part1.deck is not None:
            part1.deck._check_unclaimed()
        elif any(part1.id in children for children in welded.values()):
            raise BulletMoversError(
                f"body {part1.id} is already the part1 of a weld; make it part0 of this one"
            )
        elif bodies.is_maximal(self._host.client, part0.id):
            raise BulletMoversError(
                f"part0, body {part0.id}, was made with useMaximalCoordinates=True, and the engine fixes "
                "nothing to such a body; make it without"
            )

    def _engage(self) -> None:
        part1, client = self._part1, self._host.client
        self._pin, self._offset, self._enabled = self._c0, None, True
        self._claimed = deck = part1.deck
        goal = pm.compose(self._part0.pose(), self._current_offset())
        if not from_pose(goal).is_close(from_pose(part1.pose()), 1e-9):
            if deck is not None:
                deck.teleport(from_pose(part1.base_for(goal)))
            elif self._bond.moves_base():  # a constraint would fling it there
                bodies.place_pivot(client, part1.id, part1.base_for(goal))
        if deck is not None:
            deck._claim(self)
        self._bond.make()
        self._hold()
        self._host._jumps.links[self] = None
        self._wake()

    def _current_offset(self) -> Pose:
        if self._offset is None:
            self._offset = pm.compose(pm.compose(self._c0, self._transform), pm.invert(self._c1))
            self._followed = None
        return self._offset

    def _hold(self) -> None:
        if self._claimed is None:
            self._bond.hold(self._pin, pm.compose(pm.invert(self._current_offset()), self._pin))

    def _tick(self, dt: float) -> None:
        chain, now = [], self._host._schedule.ticks
        weld: object = self
        while isinstance(weld, Weld) and weld._done_at != now:  # parents first, however they were made
            weld._done_at = now
            chain.append(weld)
            deck = weld._part0.deck
            weld = deck and deck._controller
        with FirstError() as errors:
            for link in reversed(chain):
                errors.call(link._update, dt)

    def _update(self, dt: float) -> None:
        if not self._enabled:
            return
        for part in (self._part0, self._part1):
            if not part.alive():
                self.destroy()
                raise bodies.stale(part.id)
        deck = self._claimed
        if deck is None:
            if self._offset is None:
                self._hold()
            return
        offset, parent, last = self._current_offset(), self._part0.pose(), self._followed
        if last is None or last[0] != parent or last[1] is not deck._pose or self._part1.link != bodies.BASE:
            deck._command(self._part1.base_for(pm.compose(parent, offset)))
            self._followed = parent, deck._pose

    def _finish(self) -> None:
        if self._enabled:
            self._enabled = False
            self._sleep()
            self._host._jumps.links.pop(self, None)
            if self._claimed is not None and self._claimed._controller is self:
                self._claimed._controller = None
            self._bond.undo()

    def _unload(self) -> None:
        self._bond.let_go()  # all are made anew in one order, which is the order that the solver takes

    def _load(self, state: dict[str, Any]) -> None:
        super()._load(state)
        if self._enabled != self._bond.made:
            self._bond.make() if self._enabled else self._bond.undo()
        if self._enabled and self._joined():
            self._hold()
