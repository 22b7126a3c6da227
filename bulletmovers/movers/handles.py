"""A mover's handle on what it moves.

It commands poses, times a motion, and tells if someone else has meddled.
"""

import math
from functools import partial
from typing import Any

from bulletmovers.core import checks, records
from bulletmovers.core import pose as pm
from bulletmovers.core.cframe import from_pose, pose_of
from bulletmovers.core.errors import BulletMoversError
from bulletmovers.core.mover import Movable
from bulletmovers.core.pose import Pose
from bulletmovers.core.records import Accessor, Fields
from bulletmovers.core.state import State, Stateful, library_class
from bulletmovers.kinematics.deck import Deck, Mount
from bulletmovers.kinematics.linkage import Positions
from bulletmovers.kinematics.pose_table import PoseTable
from bulletmovers.motion.primitives import Motion
from bulletmovers.riding.teleporter import Teleporter
from bulletmovers.sim.decks import Decks
from bulletmovers.sim.kinematic_body import KinematicBody, deck_among, deck_of
from bulletmovers.sim.schedule import Schedule, Task
from bulletmovers.sim.world import subsystems_of

_DISTURBANCES = (None, "moved", "teleported")


class Handle(Stateful):
    """What a mover can do with the thing that it moves, whatever that is."""

    def elapsed(self) -> float:
        """Return the time that the present motion has reached (s)."""
        return self._elapsed

    def restart(self, elapsed: float = 0.0) -> None:
        """Begin to time a new motion."""
        self._elapsed = elapsed

    def advance(self, dt: float) -> float:
        """Let a tick pass, and return the motion's time."""
        self._elapsed += dt
        return self._elapsed

    def play(self, motion: Motion, until: float = math.inf) -> Pose:
        """Command the motion's pose at its present time, and return that pose.

        The mover promises that before the time `until`, its ticks would do nothing but play this motion.
        Unless something disturbs it, it may then be spared those ticks.
        """
        self.command(pose := motion.pose_at(self._elapsed))
        return pose

    def pose(self) -> Pose:
        """Return the pose as it was last commanded, by anyone."""
        raise NotImplementedError

    def command(self, pose: Pose) -> None:
        """Move there over the coming tick."""
        raise NotImplementedError

    def teleport(self, pose: Pose, *, keep_momentum: bool = False) -> None:
        """Jump there at once, with any riders. Unless they `keep_momentum`, they halt if the deck does."""
        raise NotImplementedError

    def was_moved(self) -> bool:
        """Return whether anything has moved it since this mover's last command."""
        raise NotImplementedError

    def was_teleported(self) -> bool:
        """Return whether it has jumped since this mover's last command."""
        return False

    def check(self) -> None:
        """Raise an error if it can no longer be moved."""

    def frame(self) -> Pose:
        """Return the pose, in the world, of the frame in which its other methods take and give poses."""
        return pm.IDENTITY

    def checked_parent(self, relative_to: KinematicBody | None) -> Deck | None:
        """Check an argument `relative_to`, and return its deck."""
        if relative_to is not None:
            raise BulletMoversError("relative_to needs a target that is a KinematicBody")
        return None

    def move_with(self, parent: Deck | None) -> None:
        """Make its frame move with a deck from now on, or with None be the world's.

        A new frame starts as the world's. One that already moves with that deck stays as it is.
        """

    def fields(self) -> Fields:
        """Return what a world state holds of it."""
        disturbed = Accessor(lambda: _DISTURBANCES[self.was_moved() + self.was_teleported()], self._disturb)
        return {
            "seconds": Accessor(self.elapsed, self.restart).field(checks.non_negative),
            "disturbed": disturbed.field(partial(checks.choice, choices=_DISTURBANCES)),
        }

    def _disturb(self, how: str | None) -> None:
        """Make `was_moved` and `was_teleported` say that this has happened."""
        raise NotImplementedError


class DeckHandle(Handle):
    """The handle on a KinematicBody.

    It is also the Player that stands by while the batch plays its motion.
    """

    def __init__(
        self, deck: Deck, decks: Decks, poses: PoseTable, teleporter: Teleporter, schedule: Schedule
    ) -> None:
        self.deck, self.decks = deck, decks
        self._poses, self._teleporter, self._schedule = poses, teleporter, schedule
        self._revision = deck.revision  # as this mover's last command left it
        self._elapsed = 0.0

    def elapsed(self) -> float:
        return self._elapsed + self._poses.seconds_played(self.deck)

    def play(self, motion: Motion, until: float = math.inf) -> Pose:
        if self.deck.mount is not None:
            return super().play(motion, until)
        pose = self._poses.play(self.deck, self, motion, self._elapsed, until)
        self._revision = self.deck.revision
        return pose

    def pose(self) -> Pose:
        mount = self.deck.mount
        return self.deck.pivots.target if mount is None else mount.pivot

    def frame(self) -> Pose:
        return pm.IDENTITY if self.deck.mount is None else self.deck.mount.frame()

    def checked_parent(self, relative_to: KinematicBody | None) -> Deck | None:
        if relative_to is None:
            return None
        self.decks.check_mount(self.deck, parent := deck_among(self.decks, "relative_to", relative_to))
        return parent

    def move_with(self, parent: Deck | None) -> None:
        deck = self.deck
        if parent is None:
            if deck.mount is not None:
                self.decks.set_mount(deck, None)
        elif deck.mount is None or deck.mount.parent is not parent:
            self.decks.set_mount(deck, Mount(parent, pm.invert(parent.pivots.target), deck.pivots.target))

    def command(self, pose: Pose) -> None:
        (self._poses.command if self.deck.mount is None else self._poses.command_relative)(self.deck, pose)
        self._revision = self.deck.revision

    def teleport(
        self, pose: Pose, positions: Positions | None = None, *, keep_momentum: bool = False
    ) -> None:
        self.check()
        mount = self.deck.mount
        in_world = pose if mount is None else pm.compose(mount.frame(), pose)
        self._teleporter.teleport(self.deck, in_world, positions, carry=True, keep_momentum=keep_momentum)
        if mount is not None:
            self._poses.set_mount(self.deck, mount._replace(pivot=pose))  # without the rounding

    def launch(self, earlier: Pose, positions: Positions | None, dt: float) -> None:
        """After a teleport, say where it was `dt` seconds before, so that it and its riders are under way."""
        if (mount := self.deck.mount) is not None:
            earlier = pm.compose(mount.frame(), earlier)
            if (parent := mount.parent) is not None:
                before, now = parent.pivots.previous, parent.pivots.current
                earlier = pm.compose(pm.compose(before, pm.invert(now)), earlier)
        self._teleporter.launch(self.deck, earlier, positions, dt)

    def was_moved(self) -> bool:
        return self.deck.revision != self._revision

    def was_teleported(self) -> bool:
        return self.deck.teleport_revision > self._revision

    def check(self) -> None:
        self.decks.check(self.deck)

    def fields(self) -> Fields:
        return self.mount_fields() | super().fields()

    def mount_fields(self) -> Fields:
        mount = Accessor(self._mount, self._set_mount, self._leave_mount)
        return {"relative_to": mount.field(self._checked_mount)}

    def _disturb(self, how: str | None) -> None:
        self._poses.renumber(self.deck)
        self._revision = self.deck.revision - _DISTURBANCES.index(how)

    def _mount(self) -> Mount | None:
        mount = self.deck.mount
        if mount is None or self.decks.stands(mount.parent):
            return mount
        return Mount(None, mount.frame(), mount.pivot)

    def _checked_mount(self, name: str, data: Any) -> Mount | None:
        check = records.mapping(body=self.decks.with_id, frame=records.pose, pivot=records.pose)
        return None if data is None else Mount(*check(name, data).values())

    def _leave_mount(self, wanted: Mount | None) -> None:
        if self.deck.mount is not None and (wanted is None or wanted.parent is not self.deck.mount.parent):
            self.decks.set_mount(self.deck, None)

    def _set_mount(self, mount: Mount | None) -> None:
        if mount is None or mount == self.deck.mount:
            return
        if mount.parent is not None and self.decks.stands(mount.parent):
            self.decks.check_mount(self.deck, mount.parent)
            self.decks.set_mount(self.deck, mount)
        else:
            self.decks.set_mount(self.deck, Mount(None, mount.frame(), mount.pivot))

    def stand_by(self) -> bool:
        task = self._schedule.owner(self.deck)
        if task is None or task.phase != "move" or not self._schedule.is_awake(task):
            return False
        kind = type(task.controller)
        if kind.tick is not getattr(library_class(kind), "tick", None):
            return False  # a user's subclass does more in its ticks
        self._schedule.suspend(task, partial(self._poses.hand_back, self.deck))
        return True

    def take_over(self, seconds: float) -> None:
        self._elapsed += seconds
        self._schedule.resume(self._task())

    def has_had_turn(self) -> bool:
        return self._schedule.has_had_turn(self._task())

    def _task(self) -> Task:
        task = self._schedule.owner(self.deck)
        assert task is not None  # a task is resumed before it gives up its claim
        return task


def handle_for(body: KinematicBody) -> DeckHandle:
    """Check the argument `body`, and return a new handle on it."""
    deck, subsystems = deck_of("body", body), subsystems_of(body.world)
    return DeckHandle(deck, subsystems.decks, subsystems.poses, subsystems.teleporter, subsystems.schedule)


class ForecastHandle(Handle):
    """Stands in for a real handle while a forecast runs a mover ahead. It moves nothing."""

    def __init__(self, real: Handle) -> None:
        self._pose, self._elapsed = real.pose(), real.elapsed()
        self._moved, self._teleported = real.was_moved(), real.was_teleported()

    def pose(self) -> Pose:
        return self._pose

    def command(self, pose: Pose) -> None:
        self._pose, self._moved, self._teleported = pose, False, False

    def teleport(self, pose: Pose, *, keep_momentum: bool = False) -> None:
        self._pose, self._moved, self._teleported = pose, True, True

    def was_moved(self) -> bool:
        return self._moved

    def was_teleported(self) -> bool:
        return self._teleported


class PivotHandle(Handle):
    """The handle on a Pivot, or on anything else that has `get_pivot` and `pivot_to`.

    It saves that pose too.
    """

    def __init__(self, target: Movable) -> None:
        self._target, self._elapsed = target, 0.0
        self._commanded: Pose | None = None

    def pose(self) -> Pose:
        return pose_of("get_pivot()", self._target.get_pivot())

    def command(self, pose: Pose) -> None:
        self._commanded = pose
        self._target.pivot_to(from_pose(pose))

    def teleport(self, pose: Pose, *, keep_momentum: bool = False) -> None:
        self._target.pivot_to(from_pose(pose))

    def was_moved(self) -> bool:
        return self.pose() != self._commanded

    def fields(self) -> Fields:
        return {"pose": Accessor(self.pose, self.teleport).field(records.pose)} | super().fields()

    def _disturb(self, how: str | None) -> None:
        self._commanded = None if how else self.pose()

    def _save(self) -> State:
        return super()._save() | {"target's pose": self.pose()}

    def _load(self, state: State) -> None:
        super()._load(state)
        if (pose := vars(self).pop("target's pose")) != self.pose():
            self._target.pivot_to(from_pose(pose))
