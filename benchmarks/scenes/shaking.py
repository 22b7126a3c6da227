"""Random shaking, and how far Coulomb's law says that it makes a load slide."""

import numpy as np
import pybullet as p

import bulletmovers as bm
from bulletmovers.testing import RideCase, run_ride
from scenes import bodies, readings

TIMES = np.arange(0, 6, 1 / 240)
FRICTION = 0.2


def accelerations(seed):
    """Twelve sines of 0.6 to 5 Hz, which peak at about three times what the friction holds (m/s²)."""
    random = np.random.default_rng(seed)
    waves = np.sin(np.outer(TIMES, random.uniform(4, 30, 12)) + random.uniform(0, 6.28, 12)).sum(axis=1)
    return 0.7 * waves * np.minimum(1, TIMES)


def coulomb(seed, step=1e-4):
    """The furthest that a point mass gets from its place (m)."""
    speed = place = furthest = 0.0
    grip = FRICTION * readings.G * step
    for change in np.interp(np.arange(0, TIMES[-1], step), TIMES, accelerations(seed)) * step:
        speed -= change
        speed -= max(-grip, min(grip, speed))
        place += speed * step
        furthest = max(furthest, abs(place))
    return furthest


def in_a_ride_case(seed):
    rows = np.outer(accelerations(seed), (1, 0, 0))
    return run_ride(
        RideCase(bm.Accelerogram(TIMES, rows, includes_gravity=False), friction=FRICTION)
    ).max_slip


def on_a_shaken_deck(seed, drum=False, substeps=0, heading=0.0):
    with bm.World() as world:
        p.setPhysicsEngineParameter(numSubSteps=substeps, physicsClientId=world.client)
        deck = bodies.deck(world)
        if drum:
            shape = p.createCollisionShape(p.GEOM_CYLINDER, 0.2, height=0.3, physicsClientId=world.client)
            load = bodies.body(world, shape, (0, 0, 0.15), 5, FRICTION)
        else:
            load = bodies.crate(world, (0, 0, 0.2), 5, FRICTION)
        world.run(1)
        way = np.array([np.cos(heading), np.sin(heading), 0])
        travel, home = np.cumsum(np.cumsum(accelerations(seed))) / 240**2, deck.get_pivot()
        bm.Playback(deck, lambda t: home + way * np.interp(t, TIMES + TIMES[1], travel))
        return readings.max_slip(deck, [load], TIMES[-1], every=1)
