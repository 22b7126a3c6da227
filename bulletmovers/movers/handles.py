"""A mover's handle on what it moves: it commands poses, times a motion, and tells if someone else meddled."""

import math

from bulletmovers.core.cframe import from_pose, pose_of
from bulletmovers.core.mover import Movable
from bulletmovers.core.pose import Pose
from bulletmovers.core.state import State, Stateful
from bulletmovers.kinematics.batch import Offer
from bulletmovers.kinematics.linkage import Positions
from bulletmovers.motion.primitives import Motion
from bulletmovers.sim.kinematic_body import KinematicBody, deck_of
from bulletmovers.sim.world import subsystems_of


class BodyHandle(Stateful):
    __slots__ = ("_batched_ticks", "_dt", "_elapsed", "_poses", "_revision", "deck", "subsystems")

    def __init__(self, body: KinematicBody) -> None:
        self.deck = deck_of("body", body)
        self.subsystems = subsystems_of(body.world)
        self._poses = self.subsystems.poses
        self._revision = self.deck.revision  # as this mover's last command left it
        self._dt = 0.0
        self.restart()

    def pose(self) -> Pose:
        return self.deck.target

    def elapsed(self) -> float:
        """The time of the present motion, with the ticks that the batch has played."""
        return self._elapsed + (self.deck.batched_ticks - self._batched_ticks) * self._dt

    def restart(self, elapsed: float = 0.0) -> None:
        self._elapsed, self._batched_ticks = elapsed, self.deck.batched_ticks

    def advance(self, dt: float) -> float:
        """Let a tick pass, and return the motion's time."""
        if self._batched_ticks != self.deck.batched_ticks:
            self.restart(self.elapsed())
        self._elapsed, self._dt = self._elapsed + dt, dt
        return self._elapsed

    def command(self, pose: Pose) -> None:
        self._poses.command(self.deck, pose)
        self._revision = self.deck.revision

    def play(self, motion: Motion, until: float = math.inf) -> Pose:
        """Command the motion's pose. If nothing disturbs it, the mover may get no ticks before `until`."""
        pose, poses = motion.pose_at(self._elapsed), self._poses
        poses.command(self.deck, pose)
        self._revision = self.deck.revision
        if poses.batch.in_tick and poses.batch.wants(self.deck, until - self._elapsed):
            seat = self.subsystems.schedule.owner(self.deck)
            if seat is not None and seat.may_park():
                poses.batch.offer(self.deck, Offer(seat, motion, self._elapsed, until))
        return pose

    def teleport(
        self, pose: Pose, positions: Positions | None = None, *, keep_momentum: bool = False
    ) -> None:
        self.check()
        self.subsystems.teleporter.teleport(
            self.deck, pose, positions, carry=True, keep_momentum=keep_momentum
        )

    def was_moved(self) -> bool:
        """By anything but a command of this mover's, since its last."""
        return self.deck.revision != self._revision

    def was_teleported(self) -> bool:
        return self.deck.teleport_revision > self._revision

    def check(self) -> None:
        self.subsystems.check_deck(self.deck)


class _Timed(Stateful):
    """The part of a handle that needs no deck."""

    __slots__ = ("_elapsed",)

    def elapsed(self) -> float:
        return self._elapsed

    def restart(self, elapsed: float = 0.0) -> None:
        self._elapsed = elapsed

    def advance(self, dt: float) -> float:
        self._elapsed += dt
        return self._elapsed

    def play(self, motion: Motion, until: float = math.inf) -> Pose:
        self.command(pose := motion.pose_at(self._elapsed))
        return pose

    def command(self, pose: Pose) -> None:
        raise NotImplementedError


class GhostHandle(_Timed):
    """Stands in for a BodyHandle while a forecast plays a mover on."""

    __slots__ = ("_moved", "_pose", "_teleported")

    def __init__(self, real: BodyHandle) -> None:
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


class PlainHandle(_Timed):
    """For a Pivot, or anything else that has `get_pivot` and `pivot_to`."""

    __slots__ = ("_commanded", "_target")

    def __init__(self, target: Movable) -> None:
        self._target, self._elapsed = target, 0.0
        self._commanded: Pose | None = None

    def pose(self) -> Pose:
        return pose_of("get_pivot()", self._target.get_pivot())

    def command(self, pose: Pose) -> None:
        self._commanded = pose
        self._target.pivot_to(from_pose(pose))

    def teleport(self, pose: Pose) -> None:
        self._target.pivot_to(from_pose(pose))

    def was_moved(self) -> bool:
        return self.pose() != self._commanded

    def was_teleported(self) -> bool:
        return False

    def check(self) -> None:
        """It has no body to lose."""

    def save(self) -> State:
        return {"handle": super().save(), "pose": self.pose()}

    def load(self, state: State) -> None:
        super().load(state["handle"])
        if self.pose() != state["pose"]:
            self._target.pivot_to(from_pose(state["pose"]))
