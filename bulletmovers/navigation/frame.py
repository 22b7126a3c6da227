"""Frame: the coordinates in which a navigator works, which may move with a deck."""

from __future__ import annotations

from typing import NamedTuple

from bulletmovers.bullet import bodies
from bulletmovers.core import pose as pm
from bulletmovers.core.cframe import CFrame, as_pose
from bulletmovers.core.pose import Pose, Vec
from bulletmovers.kinematics.deck import Deck
from bulletmovers.movers.platform import MovingPlatform
from bulletmovers.sim.kinematic_body import KinematicBody, deck_of


class Frame(NamedTuple):
    """Those of a navigator's navmesh. All else in this folder is in them, unless it says "world"."""

    client: int
    body: KinematicBody | None = None
    """The one that the navmesh is attached to, if any."""
    origin: Pose = pm.IDENTITY
    """The frame, in that body's axes."""

    @property
    def deck(self) -> Deck | None:
        return None if self.body is None else deck_of("body", self.body)

    def pose(self) -> Pose:
        """Return its pose in the world, at the end of the last tick."""
        return pm.IDENTITY if (deck := self.deck) is None else pm.compose(deck.pivots.current, self.origin)

    def pose_after(self, seconds: float) -> Pose:
        if self.body is None or (deck := self.deck) is None or deck.removed:
            return self.pose()
        return pm.compose(as_pose(self.body.forecast(seconds)), self.origin)

    def from_world(self, point: Vec) -> Vec:
        return point if self.body is None else pm.unapply(self.pose(), point)

    def to_world(self, point: Vec) -> Vec:
        return point if self.body is None else pm.apply(self.pose(), point)

    def pose_from_world(self, pose: Pose) -> Pose:
        return pose if self.body is None else pm.compose(pm.invert(self.pose()), pose)

    def pose_of(self, body_id: int) -> Pose:
        """Return a body's pivot."""
        return self.pose_from_world(bodies.pivot(self.client, body_id))

    def velocity_to_world(self, velocity: Vec, at: Vec) -> Vec:
        """Return the world velocity of something that has this velocity, at this point."""
        if (deck := self.deck) is None:
            return velocity
        carry = pm.sub(deck.carry_at(self.to_world(at)), deck.belt_velocity())
        return pm.add(pm.rotate(self.pose()[1], velocity), carry)

    def velocity_from_world(self, velocity: Vec, at: Vec) -> Vec:
        if self.body is None:
            return velocity
        return pm.rotate(pm.conjugate(self.pose()[1]), pm.sub(velocity, self.velocity_to_world(pm.ZERO, at)))

    def stops_of(self, name: str, platform: MovingPlatform, also_on: Deck | None = None) -> list[Pose]:
        """Return the poses of a platform's stops. It must move with this frame, or else with `also_on`."""
        deck = deck_of(name, platform.body)
        mount, parent = deck.mount, deck.mount and deck.mount.parent
        if parent is not self.deck and (parent is None or parent is not also_on):
            wanted = "no relative_to" if self.body is None else f"relative_to body {self.body.id}"
            raise ValueError(f"{name} must move with the navmesh, so its MovingPlatform needs {wanted}")
        frame, turn = (
            (pm.IDENTITY, deck.pivots.target[1]) if mount is None else (mount.frame(), mount.pivot[1])
        )
        stops = []
        for stop in platform.stops:
            pose = as_pose(stop) if isinstance(stop, CFrame) else (tuple(stop.tolist()), turn)
            stops.append(self.pose_from_world(pm.compose(frame, pose)))
            turn = pose[1]
        return stops

    def describe(self, point: Vec) -> str:
        """Return a point in world coordinates, for a message."""
        return "({:g}, {:g}, {:g})".format(*(round(value, 1) + 0.0 for value in self.to_world(point)))
