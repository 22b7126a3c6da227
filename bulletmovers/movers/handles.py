"""A mover's handle on what it moves: it commands poses, times a motion, and tells of disturbances."""

import math
from functools import partial

from msgspec.structs import replace

from bulletmovers.core import pose as pm
from bulletmovers.core.cframe import from_pose, pose_of
from bulletmovers.core.errors import BulletMoversError
from bulletmovers.core.mover import Movable
from bulletmovers.core.pose import Pose
from bulletmovers.core.state import State, Stateful, library_class
from bulletmovers.core.stored import Size
from bulletmovers.kinematics.deck import Deck, Disturbance, Frame, Mount
from bulletmovers.kinematics.linkage import Positions
from bulletmovers.kinematics.motion import Motion
from bulletmovers.world.kinematic_body import KinematicBody, deck_among, deck_of
from bulletmovers.world.schedule import Task


class Handle(Stateful):
    """What a mover can do with the thing that it moves.

    This class moves nothing but a pose of its own, which serves a forecast.
    """

    _elapsed = 0.0
    _disturbed: Disturbance = None
    _pose = pm.IDENTITY

    def stand_in(self) -> "Handle":
        """Return a handle that is in the same state, and moves nothing."""
        twin: Handle = object.__new__(Handle)
        twin._pose, twin._elapsed, twin._disturbed = self.pose(), self.elapsed(), self.disturbed()
        return twin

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
        self.command(pose := motion._pose_at(self._elapsed))
        return pose

    def pose(self) -> Pose:
        """Return the pose as it was last commanded, by anyone."""
        return self._pose

    def command(self, pose: Pose) -> None:
        """Move there over the coming tick."""
        self._pose, self._disturbed = pose, None

    def teleport(self, pose: Pose, *, keep_momentum: bool = False) -> None:
        """Jump there at once, with any riders. Unless they `keep_momentum`, they halt if the deck does."""
        self._pose, self._disturbed = pose, "teleported"

    def disturbed(self) -> Disturbance:
        """Return what has happened to it since this mover's last command."""
        return self._disturbed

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

    @property
    def _stored_seconds(self) -> Size:
        return self.elapsed()

    @_stored_seconds.setter
    def _stored_seconds(self, seconds: float) -> None:
        self._elapsed = seconds


class DeckHandle(Handle):
    """The handle on a KinematicBody. It is the Player that stands by while the batch plays its motion."""

    def __init__(self, body: KinematicBody) -> None:
        self.deck, self._elapsed = deck_of("body", body), 0.0
        self._subsystems = body._subsystems
        self._poses, self.decks = self._subsystems.poses, self._subsystems.decks

    def elapsed(self) -> float:
        return self._elapsed + self._poses.seconds_played(self.deck)

    def play(self, motion: Motion, until: float = math.inf) -> Pose:
        if self.deck.mount is not None:
            return super().play(motion, until)
        return self._poses.play(self.deck, self, motion, self._elapsed, until)

    def pose(self) -> Pose:
        mount = self.deck.mount
        return self.deck.pivots.target if mount is None else mount.pivot

    def frame(self) -> Pose:
        return pm.IDENTITY if self.deck.mount is None else self.deck.mount.commanded()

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
        elif deck.mount is None or deck.mount.deck is not parent:
            self.decks.set_mount(deck, Mount(parent, Frame.on(parent).origin, deck.pivots.target))

    def command(self, pose: Pose) -> None:
        if self.deck.mount is None:
            self._poses.command(self.deck, pose, by_mover=True)
        else:
            self._poses.command_relative(self.deck, pose)

    def teleport(
        self, pose: Pose, positions: Positions | None = None, *, keep_momentum: bool = False
    ) -> None:
        self.check()
        mount, teleporter = self.deck.mount, self._subsystems.teleporter
        in_world = pose if mount is None else pm.compose(mount.commanded(), pose)
        teleporter.teleport(self.deck, in_world, positions, carry=True, keep_momentum=keep_momentum)
        if mount is not None:
            self._poses.set_mount(self.deck, replace(mount, pivot=pose))  # without the rounding

    def launch(self, earlier: Pose, positions: Positions | None, dt: float) -> None:
        """After a teleport, say where it was `dt` seconds before, so that it and its riders are under way."""
        if (mount := self.deck.mount) is not None:
            earlier = pm.compose(mount.commanded(), earlier)
            if (parent := mount.deck) is not None:
                before, now = parent.pivots.previous, parent.pivots.current
                earlier = pm.compose(pm.compose(before, pm.invert(now)), earlier)
        self._subsystems.teleporter.launch(self.deck, earlier, positions, dt)

    def disturbed(self) -> Disturbance:
        return self.deck.disturbed

    def check(self) -> None:
        self.decks.check(self.deck)

    @property
    def _stored_disturbed(self) -> Disturbance:
        return self.deck.disturbed

    @_stored_disturbed.setter
    def _stored_disturbed(self, how: Disturbance) -> None:
        self.deck.disturbed = how

    @property
    def _stored_relative_to(self) -> Mount | None:
        return self._standing(self.deck.mount)

    @_stored_relative_to.setter
    def _stored_relative_to(self, mount: Mount | None) -> None:
        if (mount := self._standing(mount)) is not None:
            if mount.deck is not None:
                self.decks.check_mount(self.deck, mount.deck)
            self.decks.set_mount(self.deck, mount)

    def _standing(self, mount: Mount | None) -> Mount | None:
        return mount if mount is None or self.decks.stands(mount.deck) else mount.left_behind()

    def stand_by(self) -> bool:
        schedule = self._subsystems.schedule
        task = schedule.owner(self.deck)
        if task is None or task.phase != "move" or not task.is_awake:
            return False
        kind = type(task.controller)
        if kind.tick is not getattr(library_class(kind), "tick", None):
            return False  # a user's subclass does more in its ticks
        schedule.suspend(task, partial(self._poses.hand_back, self.deck))
        return True

    def take_over(self, seconds: float) -> None:
        self._elapsed += seconds
        self._subsystems.schedule.resume(self._task())

    def has_had_turn(self) -> bool:
        return self._subsystems.schedule.has_had_turn(self._task())

    def _task(self) -> Task:
        task = self._subsystems.schedule.owner(self.deck)
        assert task is not None  # a task is resumed before it gives up its claim
        return task


class PivotHandle(Handle):
    """The handle on a Pivot, or on anything with `get_pivot` and `pivot_to`. It saves that pose too."""

    def __init__(self, target: Movable) -> None:
        self._target, self._elapsed = target, 0.0
        self._commanded: Pose | None = None

    def pose(self) -> Pose:
        return pose_of("get_pivot()", self._target.get_pivot())

    def command(self, pose: Pose) -> None:
        self._commanded = pose
        self.teleport(pose)

    def teleport(self, pose: Pose, *, keep_momentum: bool = False) -> None:
        self._target.pivot_to(from_pose(pose))

    def disturbed(self) -> Disturbance:
        return None if self.pose() == self._commanded else "moved"

    @property
    def _stored_pose(self) -> Pose:
        return self.pose()

    @_stored_pose.setter
    def _stored_pose(self, pose: Pose) -> None:
        if pose != self.pose():
            self.teleport(pose)

    @property
    def _stored_disturbed(self) -> Disturbance:
        return self.disturbed()

    @_stored_disturbed.setter
    def _stored_disturbed(self, how: Disturbance) -> None:
        self._commanded = None if how else self.pose()

    def _save(self) -> State:
        return super()._save() | {"_pose": self.pose()}

    def _load(self, state: State) -> None:
        super()._load(state)
        self._stored_pose = self._pose
