"""Narrow, broken and steep things to stand on, for test_footing.py and benchmarks/footing.py.

Each is one body, with its top at z = 0. Its outline is that top, seen from above.
"""

import math

import numpy as np
import pybullet as p
import shapely

import bulletmovers as bm
from bulletmovers import CFrame
from scenes import bodies, motions, readings

RADIUS = 0.25


def compound(world, parts):
    """Of (size, CFrame) boxes."""
    shape = p.createCollisionShapeArray(
        [p.GEOM_BOX] * len(parts),
        halfExtents=[np.divide(size, 2).tolist() for size, _ in parts],
        collisionFramePositions=[frame.position.tolist() for _, frame in parts],
        collisionFrameOrientations=[frame.quaternion.tolist() for _, frame in parts],
        physicsClientId=world.client,
    )
    return bodies.body(world, shape, (0, 0, 0), 0, 1)


def blocks(world, rectangles):
    """Of (x, y, length, width)."""
    outline = shapely.union_all(
        [shapely.box(x - a / 2, y - b / 2, x + a / 2, y + b / 2) for x, y, a, b in rectangles]
    )
    return compound(world, [((a, b, 0.1), CFrame((x, y, -0.05))) for x, y, a, b in rectangles]), outline


def beam(world, random):
    return blocks(world, [(0, 0, 2, random.uniform(0.01, 0.15))])


def slats(world, random):
    pitch = random.uniform(0.2, 0.6)
    return blocks(world, [(pitch * i, 0, 0.03, 2) for i in range(-2, 3)])


def posts(world, random):
    return blocks(world, [(*random.uniform(-0.8, 0.8, 2), 0.02, 0.02) for _ in range(8)])


def corner(world, random):
    return blocks(world, [(-0.5, -0.5, 1, 1)])


def ridge(world, random):
    """A roof, too steep to stand on."""
    half = math.tan(math.radians(random.uniform(10, 35)))
    points = [(x, y, z) for x in (-1, 1) for y, z in ((0, 0), (-half, -1), (half, -1))]
    shape = p.createCollisionShape(p.GEOM_MESH, vertices=points, physicsClientId=world.client)
    return bodies.body(world, shape, (0, 0, 0), 0, 1), shapely.LineString([(-1, 0), (1, 0)])


def grating(world, random):
    """A concave mesh of strips."""
    strips = [(x, x + 0.04) for x in np.arange(-2, 3) * random.uniform(0.2, 0.5)]
    vertices = [(x, y, 0) for strip in strips for x in strip for y in (-1, 1)]
    indices = [4 * strip + i for strip in range(5) for i in (0, 2, 1, 1, 2, 3)]
    shape = p.createCollisionShape(
        p.GEOM_MESH, vertices=vertices, indices=indices, physicsClientId=world.client
    )
    return bodies.body(world, shape, (0, 0, 0), 0, 1), shapely.union_all(
        [shapely.box(a, -1, b, 1) for a, b in strips]
    )


SUPPORTS = {make.__name__: make for make in (beam, slats, posts, corner, ridge, grating)}


def groove(world, left, right):
    """Two faces of these slopes (degrees) that meet along the X axis."""
    faces = [CFrame.angles(math.radians(side * slope), 0, 0) for side, slope in ((1, left), (-1, right))]
    return compound(
        world,
        [
            ((4, 3, 0.2), face * CFrame((0, side * 1.5, -0.1)))
            for face, side in zip(faces, (1, -1), strict=True)
        ],
    )


def travel(t):
    return CFrame.angles(0, 0, 0.5 * motions.ramp(t, 0.5)) + np.multiply((1, 0.3, 0.4), motions.ramp(t, 0.5))


def faults(kind, seed, moving, spots=12):
    """What goes wrong for agents that are dropped on one support. They cannot touch one another."""
    random, found = np.random.default_rng(seed), []
    for _ in range(spots):
        with bm.World() as world:
            body_id, outline = SUPPORTS[kind](world, np.random.default_rng(seed))
            inner, outer = outline.buffer(RADIUS - 0.005), outline.buffer(RADIUS + 0.005)
            spot = shapely.Point(9, 9)
            while not outline.buffer(RADIUS + 0.05).contains(spot) or (outer - inner).contains(spot):
                spot = shapely.Point(random.uniform(-1.5, 1.5, 2))
            agent, deck = bm.MovementAgent(world, (spot.x, spot.y, 0.05)), world.kinematic(body_id)
            world.run(0.3)
            if moving:
                motions.play(deck, travel)
            world.run(0.7)
            place = readings.pose(world, body_id).point_to_object_space(agent.position)
            stands = agent.ground == body_id and math.dist(place, (spot.x, spot.y, 0)) < 0.003
            if stands != inner.contains(spot) or stands != (agent.body_id in deck.riders()):
                found.append((kind, seed, moving, spot.wkt, agent.ground, place))
    return found
