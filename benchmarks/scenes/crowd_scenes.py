"""Crowd scenes, for test_crowds.py and benchmarks/crowds.py. A scene is a floor, and its starts and goals."""

import math
from typing import NamedTuple

import numpy as np

import bulletmovers as bm
from scenes import bodies, readings


class Scene(NamedTuple):
    floors: list
    """Rectangles (x0, y0, x1, y1), with a drop all round."""
    walls: list
    trips: list


def block(random, count, x, y, spacing=0.8):
    columns = math.ceil(math.sqrt(count))
    grid = [(x + spacing * (i // columns), y + spacing * (i % columns)) for i in range(count)]
    return list(random.permutation(grid + random.uniform(-0.1, 0.1, (count, 2))))


def both_ways(random, count, x):
    west, east = (block(random, count, start, -1.2) for start in (-x - 2.4, x))
    far_west, far_east = (block(random, count, start, -1.2) for start in (-x - 2.4, x))
    return [*zip(west, far_east, strict=True), *zip(east, far_west, strict=True)]


def door(random):
    """15 each way through 1.2 m."""
    return Scene([(-8, -5, 8, 5)], [(-0.1, -5, 0.1, -0.6), (-0.1, 0.6, 0.1, 5)], both_ways(random, 15, 3))


def circle(random):
    """40 across a radius of 8 m."""
    angles = np.arange(40) * math.tau / 40
    places = 8 * np.column_stack([np.cos(angles), np.sin(angles)])
    return Scene([(-10, -10, 10, 10)], [], [(at + random.uniform(-0.05, 0.05, 2), -at) for at in places])


def corridor(random):
    """6 each way through 5 m that are one wide."""
    return Scene([(-9, -4, 9, 4)], [(-2.5, -4, 2.5, -0.42), (-2.5, 0.42, 2.5, 4)], both_ways(random, 6, 5))


def bridge(random):
    """The same with no walls, and a bend."""
    floors = [
        (-9, -4, -2.5, 4),
        (2.5, -4, 9, 4),
        (-2.5, -0.45, 0.45, 0.45),
        (-0.45, 0, 0.45, 2),
        (-0.45, 2, 2.5, 2.9),
    ]
    return Scene(floors, [], both_ways(random, 6, 5))


def streams(random):
    """Two of 16 that cross."""
    trips = [(at, at + (10, 0)) for at in block(random, 16, -6.2, -1.2)]
    return Scene([(-8, -8, 8, 8)], [], trips + [(at, at + (0, 10)) for at in block(random, 16, -1.2, -6.2)])


def huddle(random):
    """16 to goals that are 0.6 m apart, and 8 to one and the same."""
    goals = [(0.6 * (i // 4), 0.6 * (i % 4)) for i in range(16)] + [(1, -4)] * 8
    return Scene([(-9, -7, 5, 5)], [], list(zip(block(random, 24, -8, -2), goals, strict=True)))


def cul_de_sac(random):
    """Three want out of a passage that is one wide, and three want in."""
    inside, outside = [np.array((x, 0)) for x in (1, 2.2, 3.4)], block(random, 3, -4, -1)
    walls = [(0, -4, 4.2, -0.42), (0, 0.42, 4.2, 4)]
    return Scene(
        [(-6, -4, 4, 4)],
        walls,
        [*zip(inside, block(random, 3, -5, 1), strict=True), *zip(outside, inside, strict=True)],
    )


SCENES = {scene.__name__: scene for scene in (door, circle, corridor, bridge, streams, huddle, cul_de_sac)}


class Outcome(NamedTuple):
    seconds: float
    arrived: float
    """The share."""
    closest: float
    """m between any two centres."""
    jitter: float
    """The most times that anyone has reversed its direction within a fifth of a second, at over 0.2 m/s."""
    lowest: float


def build(world, scene):
    for rectangles, low, high in ((scene.floors, -1, 0), (scene.walls, 0, 2)):
        for x0, y0, x1, y1 in rectangles:
            bodies.box(
                world, (x1 - x0, y1 - y0, high - low), ((x0 + x1) / 2, (y0 + y1) / 2, (low + high) / 2)
            )
    navigator = bm.Navigator(world, bm.bake_navmesh(world))
    walkers = [bm.AgentMover(bm.MovementAgent(world, (*start, 0))) for start, _ in scene.trips]
    return walkers, [
        navigator.send(walker, (*goal, 0)) for walker, (_, goal) in zip(walkers, scene.trips, strict=True)
    ]


class NoScatter:
    """A random generator that only shuffles, so that everyone stands exactly on a grid or a circle."""

    def __init__(self, seed):
        self.permutation = np.random.default_rng(seed).permutation

    def uniform(self, low, high, shape):
        return np.zeros(shape)


def run(name, seed, limit=120, track=None, scatter=True):
    with bm.World() as world:
        walkers, trips = build(world, SCENES[name]((np.random.default_rng if scatter else NoScatter)(seed)))
        track = [] if track is None else track
        while world.time < limit and any(trip.state not in ("arrived", "failed") for trip in trips):
            world.run(0.1)
            track.append([readings.position(world, walker.agent.body_id) for walker in walkers])
        return outcome(world.time, np.mean([trip.state == "arrived" for trip in trips]), np.array(track))


def outcome(seconds, arrived, track):
    """From positions at 10 Hz."""
    apart = np.linalg.norm(track[:, :, None] - track[:, None], axis=3) + 9 * np.eye(track.shape[1])
    steps = np.diff(track[:, :, :2], axis=0) * 10
    brisk = np.linalg.norm(steps, axis=2) > 0.2
    reversals = ((steps[2:] * steps[:-2]).sum(axis=2) < 0) & brisk[2:] & brisk[:-2]
    return Outcome(seconds, arrived, apart.min(), reversals.sum(axis=0).max(), track[:, :, -1].min())
