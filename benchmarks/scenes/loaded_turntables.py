"""Six riders on a turntable, for test_creep.py, benchmarks/creep.py and benchmarks/triangles.py."""

import contextlib
import math

import numpy as np
import pybullet as p

import bulletmovers as bm
from scenes import bodies, motions, readings

RADIUS = 1.5  # m


def heights(cell, bumpy):
    """On a grid of 6 x 6 m. The bumps are 2 cm high, and 3 m apart."""
    x, y = np.meshgrid(*[np.linspace(-3, 3, round(6 / cell) + 1)] * 2)
    return x, y, bumpy * 0.01 * np.sin(2.3 * x + 1) * np.cos(1.9 * y)


def mesh(client, cell, bumpy):
    grid = np.stack(heights(cell, bumpy), axis=-1)
    n = len(grid)
    corners = (n * row + column for row in range(n - 1) for column in range(n - 1))
    indices = [i + step for i in corners for step in (0, 1, n + 1, 0, n + 1, n)]
    return primitive(client, p.GEOM_MESH, vertices=grid.reshape(-1, 3).tolist(), indices=indices)


def heightfield(client, cell, bumpy):
    z = heights(cell, bumpy)[2]
    size = {"numHeightfieldRows": len(z), "numHeightfieldColumns": len(z), "meshScale": (cell, cell, 1)}
    return primitive(client, p.GEOM_HEIGHTFIELD, heightfieldData=z.ravel().tolist(), **size)


def primitive(client, kind, **size):
    return p.createCollisionShape(kind, **size, physicsClientId=client)


def hull(client):
    ring = [(math.cos(a), math.sin(a)) for a in np.arange(5) * math.tau / 5]
    points = [(r * x, r * y, z) for r, z in [(0.2, -0.15), (0.12, 0.15)] for x, y in ring]
    return p.createCollisionShape(p.GEOM_MESH, vertices=points, physicsClientId=client)


DECKS = {  # the shape, and the height of its top
    "box": lambda client, cell: (primitive(client, p.GEOM_BOX, halfExtents=(3, 3, 0.1)), 0.1),
    "cylinder": lambda client, cell: (primitive(client, p.GEOM_CYLINDER, radius=3, height=0.2), 0.1),
    "flat mesh": lambda client, cell: (mesh(client, cell, False), 0),
    "flat heightfield": lambda client, cell: (heightfield(client, cell, False), 0),
    "bumpy mesh": lambda client, cell: (mesh(client, cell, True), 0.01),
    "bumpy heightfield": lambda client, cell: (heightfield(client, cell, True), 0.01),
}
RIDERS = {  # the shape, and how many are stacked
    "boxes": lambda client: (primitive(client, p.GEOM_BOX, halfExtents=(0.15, 0.15, 0.15)), 1),
    "drums": lambda client: (primitive(client, p.GEOM_CYLINDER, radius=0.2, height=0.3), 1),
    "hulls": lambda client: (hull(client), 1),
    "stacks": lambda client: (primitive(client, p.GEOM_BOX, halfExtents=(0.2, 0.2, 0.15)), 2),
}


@contextlib.contextmanager
def turntable(
    deck_kind="box", rider_kind="boxes", share=0.45, hertz=240, substeps=0, cell=1.0, still=False, first=0.2
):
    """A deck whose turn will take this share of its riders' friction, and those riders, by stack.

    A `still` deck gives the same sideways load by tilting gravity: what the engine does with no turn at all.
    """
    with bm.World(time_step=1 / hertz) as world:
        p.setPhysicsEngineParameter(numSubSteps=substeps, physicsClientId=world.client)
        shape, top = DECKS[deck_kind](world.client, cell)
        deck = world.kinematic(bodies.body(world, shape, (0, 0, -top), 0, 1.0))
        shape, levels = RIDERS[rider_kind](world.client)
        frictions = [RADIUS / readings.G / share, 1.0][:levels]
        places = [RADIUS * np.array([math.cos(a), math.sin(a)]) for a in first + np.arange(6) * math.tau / 6]
        stacks = [
            [bodies.body(world, shape, (x, y, 0.151 + 0.3 * i), 1, each) for i, each in enumerate(frictions)]
            for x, y in places
        ]
        world.run(2)
        if still:
            world.gravity = (RADIUS, 0, -readings.G)
        else:
            motions.play(deck, lambda t: bm.CFrame.angles(0, 0, spin_up(t)))
        yield deck, stacks


def slip(deck_kind="box", rider_kind="boxes", seconds=60, hertz=240, **options):
    """The furthest that any rider's centre moves on the deck (m)."""
    with turntable(deck_kind, rider_kind, hertz=hertz, **options) as (deck, stacks):
        return readings.max_slip(
            deck, [rider for stack in stacks for rider in stack], seconds, every=hertz // 4
        )


def foot_slips(deck_kind, rider_kind, seconds=60, **options):
    """How far the middle of each underside moves along the deck (m). Rocking on a ridge does not move it."""
    with turntable(deck_kind, rider_kind, **options) as (deck, stacks):
        world, feet = deck.world, []
        for _ in range(4 * seconds + 1):
            to_deck = readings.pose(world, deck.id).inverse()
            feet.append([(to_deck * readings.pose(world, stack[0]) * (0, 0, -0.15))[:2] for stack in stacks])
            world.run(0.25)
        return np.linalg.norm(np.subtract(feet, feet[0]), axis=2).max(axis=0)


def spin_up(t, rise=6.0):
    """The angle of a turn that eases up to 1 rad/s, so gently that its start takes no more friction."""
    return t - rise / 2 if t > rise else 0.5 * (t - rise / math.pi * math.sin(math.pi * t / rise))
