"""Deck: one kinematic body's row in the pose table."""

from bulletmovers.bullet import bodies
from bulletmovers.bullet.bodies import Token
from bulletmovers.core import pose as pm
from bulletmovers.core.pose import Pose, Vec
from bulletmovers.core.signal import Signal
from bulletmovers.core.state import Stateful


class Deck(Stateful):
    """Anyone may read a row. Only the PoseTable changes one."""

    __slots__ = (
        "anchor", "at_rest", "belt", "boarded", "crushed", "current", "drift", "dt", "id", "inertial", "left",
        "previous", "revision", "target", "teleport_revision", "token",
    )  # fmt: skip

    def __init__(self, client: int, token: Token, anchor: bool) -> None:
        self.id, self.token = token.body_id, token
        self.anchor = anchor
        """Whether its riders get friction anchors."""
        offset = bodies.inertial_offset(client, self.id)
        self.inertial = None if offset == pm.IDENTITY else offset
        """Its centre-of-mass frame in its pivot's axes, if they differ."""
        self.target: Pose = bodies.pivot(client, self.id)
        """Its pivot as commanded, for the end of the coming tick."""
        self.current = self.target
        """Its pivot at the end of the last written tick."""
        self.previous = self.target
        """Its pivot at the start of that tick."""
        self.dt = 1.0
        """The length of that tick (s)."""
        self.at_rest = True
        """Whether it stayed where it was in that tick."""
        self.revision = 0
        """Counts commands and teleports, so that a controller can tell when someone else has moved it."""
        self.teleport_revision = 0
        """The revision that its last teleport made."""
        self.belt: Vec | None = None
        """The velocity of its surface alone, in its own axes."""
        self.drift: Vec | None = None
        """More of that, which cancels its riders' creep."""
        self.boarded, self.left, self.crushed = Signal(), Signal(), Signal()

    @property
    def turning(self) -> bool:
        return self.previous[1] != self.current[1]

    @property
    def level(self) -> bool:
        x, y, _, _ = self.current[1]
        return x == y == 0.0

    def centre(self, pivot: Pose) -> Pose:
        """The frame that the engine's pose calls use, for this pivot."""
        return pivot if self.inertial is None else pm.compose(pivot, self.inertial)

    def velocity_at(self, point: Vec) -> Vec:
        """The mean velocity, over the last written tick, of its surface at a world point."""
        previous, current = self.previous, self.current
        if self.belt is None and not self.turning:
            return pm.scale(pm.sub(current[0], previous[0]), 1.0 / self.dt)
        local = pm.unapply(previous, point)
        if self.belt is not None:
            local = pm.add_scaled(local, self.belt, self.dt)
        return pm.scale(pm.sub(pm.apply(current, local), point), 1.0 / self.dt)

    def angular_velocity(self) -> Vec:
        return pm.scale(pm.turn_between(self.previous[1], self.current[1]), 1.0 / self.dt)
