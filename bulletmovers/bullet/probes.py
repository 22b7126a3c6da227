"""Probes: collision shapes with no body, for asking what would be in the way somewhere."""

from collections.abc import Sequence
from typing import NamedTuple

import pybullet as p

from bulletmovers.bullet.contacts import Contact
from bulletmovers.core import pose as pm
from bulletmovers.core.pose import Pose, Vec


class Probe(NamedTuple):
    """The engine keeps its shape until `resetSimulation`."""

    client: int
    shape: int

    def closest(self, pose: Pose, body_id: int, within: float) -> Sequence[Contact]:
        """As A, with its centre at `pose`. This sees a body whose collisions are switched off, too."""
        points: Sequence[Contact] = p.getClosestPoints(
            -1,
            body_id,
            within,
            collisionShapeA=self.shape,
            collisionShapePositionA=pose[0],
            collisionShapeOrientationA=pose[1],
            physicsClientId=self.client,
        )
        return points


def cylinder(client: int, radius: float, height: float) -> Probe:
    return Probe(
        client, p.createCollisionShape(p.GEOM_CYLINDER, radius, height=height, physicsClientId=client)
    )


def box(client: int, size: Vec) -> Probe:
    half = pm.scale(size, 0.5)
    return Probe(client, p.createCollisionShape(p.GEOM_BOX, halfExtents=half, physicsClientId=client))
