"""What is shown besides the bodies: facings, navmeshes, and where loads began."""

import numpy as np

from bulletmovers.agents.agent import MovementAgent
from bulletmovers.core import pose as pm
from bulletmovers.core.cframe import from_pose
from bulletmovers.core.pose import Pose
from bulletmovers.navmesh.mesh import Navmesh, placed_surface
from bulletmovers.replay import meshes
from bulletmovers.replay.actors import Actor, Part, corners_at
from bulletmovers.replay.meshes import Mesh

_VISOR, _MARK, _WALKABLE = (0.12, 0.13, 0.17, 1.0), (0.9, 0.1, 0.1, 1.0), (0.45, 0.8, 0.6, 1.0)
_LIFT = 0.012  # m by which a navmesh clears its floor


def visor(agent: MovementAgent) -> Actor:
    """Shows which way an agent faces."""
    radius, height = agent.radius, agent.height
    size = (0.7 * radius, 1.1 * radius, min(0.12 * height, radius))
    part = Part(0, meshes.BOX, size, ((0.8 * radius, 0.0, 0.85 * height), pm.NO_TURN), _VISOR)
    return Actor("facing", [part], lambda: [*agent.position.tolist(), *pm.from_yaw(agent.yaw)])


def walkable(navmesh: Navmesh) -> Actor:
    surface = placed_surface(navmesh)[0]
    mesh = Mesh(surface.vertices, surface.triangles, closed=False)

    def read() -> list[float]:
        position, turn = placed_surface(navmesh)[1] or pm.IDENTITY
        return [*position, *turn]

    return Actor(
        "navmesh", [Part(0, mesh, (1.0, 1.0, 1.0), ((0.0, 0.0, _LIFT), pm.NO_TURN), _WALKABLE)], read
    )


def mark(deck: Actor, track: int, rider: Actor) -> list[Part]:
    """A frame on that track of the deck, round the place where the rider is now."""
    position, turn = _pose(rider, 0)
    level = (position, pm.from_yaw(pm.yaw_of(turn)))
    matrix = from_pose(level).to_matrix()
    corners = corners_at(rider.parts, np.reshape(rider.read(), (1, -1, 7)))[0]
    points = (corners - matrix[:3, 3]) @ matrix[:3, :3]
    low, high = points.min(axis=0), points.max(axis=0)
    (x, y, _), (length, width, _) = ((low + high) / 2).tolist(), (high - low).tolist()
    line = 0.1 * min(max(length, width), 0.6)
    on_deck = pm.compose(pm.invert(_pose(deck, track)), level)
    bars = [((x + side * (length + line) / 2, y), (line, width + 2 * line)) for side in (-1, 1)]
    bars += [((x, y + side * (width + line) / 2), (length, line)) for side in (-1, 1)]
    return [
        Part(track, meshes.BOX, (*size, 0.25 * line), pm.compose(on_deck, ((*at, low[2]), pm.NO_TURN)), _MARK)
        for at, size in bars
    ]


def _pose(actor: Actor, track: int) -> Pose:
    x, y, z, a, b, c, d = actor.read()[7 * track : 7 * track + 7]
    return (x, y, z), (a, b, c, d)
