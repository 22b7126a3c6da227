"""SiteFrame: the coordinates in which a navigator works, which may move with a deck."""

from __future__ import annotations

from bulletmovers.bullet import bodies
from bulletmovers.core import pose as pm
from bulletmovers.core.cframe import CFrame
from bulletmovers.core.pose import Pose, Vec
from bulletmovers.kinematics.deck import Deck, Frame
from bulletmovers.movers.platform import MovingPlatform
from bulletmovers.world.kinematic_body import deck_of
from bulletmovers.world.world import World


class SiteFrame(Frame, frozen=True):
    """Those of a navigator's navmesh. All else in this folder is in them, unless it says "world"."""

    world: World

    @property
    def client(self) -> int:
        return self.world.client

    def pose_after(self, seconds: float) -> Pose:
        if self.deck is None or self.deck.removed:
            return self.pose()
        return pm.compose(self.world._bodies[self.deck.id].forecast(seconds)._pose, self.origin)

    def from_world(self, point: Vec) -> Vec:
        return point if self.deck is None else pm.unapply(self.pose(), point)

    def to_world(self, point: Vec) -> Vec:
        return point if self.deck is None else pm.apply(self.pose(), point)

    def pose_from_world(self, pose: Pose) -> Pose:
        return pose if self.deck is None else pm.compose(pm.invert(self.pose()), pose)

    def pose_of(self, body_id: int) -> Pose:
        """Return a body's pivot."""
        return self.pose_from_world(bodies.pivot(self.client, body_id))

    def velocity_to_world(self, velocity: Vec, at: Vec) -> Vec:
        """Return the world velocity of something that has this velocity, at this point."""
        if self.deck is None:
            return velocity
        return pm.add(pm.rotate(self.pose()[1], velocity), self.twist_at(self.to_world(at))[0])

    def velocity_from_world(self, velocity: Vec, at: Vec) -> Vec:
        if self.deck is None:
            return velocity
        return pm.rotate(pm.conjugate(self.pose()[1]), pm.sub(velocity, self.velocity_to_world(pm.ZERO, at)))

    def stops_of(self, name: str, platform: MovingPlatform, also_on: Deck | None = None) -> list[Pose]:
        """Return the poses of a platform's stops. It must move with this frame, or else with `also_on`."""
        deck = deck_of(name, platform.body)
        mount, parent = deck.mount, deck.mount and deck.mount.deck
        if parent is not self.deck and (parent is None or parent is not also_on):
            wanted = "no relative_to" if self.deck is None else f"relative_to body {self.deck.id}"
            raise ValueError(f"{name} must move with the navmesh, so its MovingPlatform needs {wanted}")
        frame, turn = (
            (pm.IDENTITY, deck.pivots.target[1]) if mount is None else (mount.commanded(), mount.pivot[1])
        )
        stops = []
        for stop in platform.stops:
            pose = stop._pose if isinstance(stop, CFrame) else (tuple(stop.tolist()), turn)
            stops.append(self.pose_from_world(pm.compose(frame, pose)))
            turn = pose[1]
        return stops

    def describe(self, point: Vec) -> str:
        """Return a point in world coordinates, for a message."""
        return "({:g}, {:g}, {:g})".format(*(round(value, 1) + 0.0 for value in self.to_world(point)))
