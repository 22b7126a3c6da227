"""A mover's handle on what it moves: it commands poses, and tells when someone else has."""

from bulletmovers.core.cframe import from_pose, pose_of
from bulletmovers.core.mover import Movable
from bulletmovers.core.pose import Pose
from bulletmovers.core.state import State, Stateful
from bulletmovers.kinematics.linkage import Positions
from bulletmovers.sim.kinematic_body import KinematicBody, deck_of
from bulletmovers.sim.world import subsystems_of


class BodyHandle(Stateful):
    __slots__ = ("_poses", "_revision", "deck", "subsystems")

    def __init__(self, body: KinematicBody) -> None:
        self.deck = deck_of("body", body)
        self.subsystems = subsystems_of(body.world)
        self._poses = self.subsystems.poses
        self._revision = self.deck.revision  # as this mover's last command left it

    def pose(self) -> Pose:
        return self.deck.target

    def command(self, pose: Pose) -> None:
        self._poses.command(self.deck, pose)
        self._revision = self.deck.revision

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


class PlainHandle(Stateful):
    """The same, for a Pivot or anything else that has `get_pivot` and `pivot_to`."""

    __slots__ = ("_commanded", "_target")

    def __init__(self, target: Movable) -> None:
        self._target = target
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
