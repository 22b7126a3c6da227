"""Random curves and loads, and what the engine makes of the plans for them."""

from typing import NamedTuple

import numpy as np

import bulletmovers as bm
from scenes import bodies, readings

PLACES = [(x, y) for x in (-0.9, 0, 0.9) for y in (-0.9, 0, 0.9)]


class Haul(NamedTuple):
    curve: bm.Curve
    loads: list
    speed: float
    facing: object


def draw(seed, closed=False):
    """Legs of 2 to 5 m that turn by up to 115° and climb or fall by up to 35°, and one to three boxes."""
    random = np.random.default_rng(seed)
    legs = random.integers(2, 5)
    yaws, slopes = np.cumsum(random.uniform(-2, 2, legs)), random.uniform(-0.7, 0.7, legs) * (seed % 3 > 0)
    steps = np.column_stack([np.cos(yaws), np.sin(yaws), slopes]) * random.uniform(2, 5, (legs, 1))
    points = np.cumsum([(0, 0, 0), *steps], axis=0)
    if closed:
        angles = (np.arange(4) + random.uniform(-0.25, 0.25, 4)) * np.pi / 2
        points = np.column_stack([np.cos(angles), np.sin(angles), random.uniform(-0.2, 0.2, 4)]) * 3
    curve = bm.Curve(points, closed=closed, blend_radius=random.uniform(0.5, 2) if seed % 2 else None)
    loads = [
        bm.Load(
            (*random.uniform(0.25, 0.6, 2), random.uniform(0.2, 1.4)),
            at=(*PLACES[place], 0),
            friction=random.uniform(0.15, 0.9),
        )
        for place in random.choice(len(PLACES), random.integers(1, 4), replace=False)
    ]
    return Haul(curve, loads, random.uniform(1.5, 5), "path" if seed % 4 else random.uniform(-3, 3))


def loaded_deck(world, loads):
    """A deck whose pivot is 0.1 m under its top, and a settled box for each load."""
    deck = bodies.deck(world, (3, 3, 0.2))
    boxes = [
        bodies.box(world, load.size, load.at + (0, 0, load.size[2] / 2), 5, load.friction) for load in loads
    ]
    world.run(0.2)
    return deck, boxes


def slip(motion, loads, faster=1.0):
    """The furthest that a box's centre gets from its place (m), with the motion played this much faster."""
    with bm.World() as world:
        deck, boxes = loaded_deck(world, loads)
        bm.Playback(deck, motion if faster == 1 else lambda t: motion(faster * t))
        return readings.max_slip(deck, boxes, motion.duration / faster + 0.5)


def plan(haul):
    return bm.plan_motion(haul.curve, speed=haul.speed, loads=haul.loads, facing=haul.facing)


def paced_by_loads(haul, motion):
    """The share of its time in which it is below its top speed."""
    speeds = [np.linalg.norm(motion.velocity(t)) for t in np.linspace(0, motion.duration, 200)]
    return np.mean(np.less(speeds, 0.999 * haul.speed))


def circle(radius, points=32):
    angles = np.arange(points) * 2 * np.pi / points
    return bm.Curve(radius * np.column_stack([np.cos(angles), np.sin(angles), 0 * angles]), closed=True)
