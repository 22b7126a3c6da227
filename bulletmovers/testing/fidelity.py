"""What a ride needs to agree with the textbook: a fine enough step, and a true model of its load."""

import itertools
import math
import os
from collections.abc import Callable

import numpy as np

from bulletmovers.bullet import bodies, loading
from bulletmovers.core import pose as pm
from bulletmovers.core.checks import Array
from bulletmovers.motion_files.samples import GRAVITY
from bulletmovers.world.world import World, subsystems_of

USUAL_STEP = 1 / 240  # s
PROBE = 1 / 3000
"""The seconds between the two readings of a deck's force that show how fast it changes."""

_MOST_HALVINGS = 5  # of the usual step, which is enough for 100 Hz
_STRETCH, _PROBES = 0.5, 5  # s of a ride, and how often it is probed
_CHANGE = 0.06  # the share by which the force may change in a step. That makes 75 steps a cycle.
_NEAR = 0.5  # the share of its grip from which a vibration may move a load
_FAINT = 0.1  # m/s²
_SMALL = 0.1  # m across, below which the engine's usual tolerances make a load tip early
_MARGIN, _TOLERANCE, _SMALL_STEP = 1e-5, 1e-7, USUAL_STEP / 8  # m, m/s and s, for such a load
_DENSEST = 22_600.0  # kg/m³


def step_for(forces_at: Callable[[Array], Array], seconds: float, grip: float, finest: float) -> float:
    """Return the longest step that follows each lasting vibration which comes near to moving a load.

    Args:
        forces_at: returns the specific force in the deck's axes, at some ascending times and PROBE later.
        seconds: how long the ride is.
        grip: the ratio of sideways to normal force at which the load slides or tips.
        finest: the shortest step that so long a ride allows.
    """
    count = _PROBES * math.ceil(seconds / _STRETCH)
    probes = np.arange(count)
    shares = (probes + probes**2 * math.sqrt(2) % 1) / count  # in step with no vibration
    forces = forces_at(shares * max(0.0, seconds - 3 * PROBE)).swapaxes(0, 1)
    x, y, z = (forces[:, 0] - (0.0, 0.0, GRAVITY)).T.reshape(3, -1, _PROBES)
    jerks = np.linalg.norm(forces[:, 1] - forces[:, 0], axis=1).reshape(-1, _PROBES) / PROBE
    is_near = (np.hypot(x, y) + grip * np.abs(z)).max(axis=1) >= _NEAR * grip * GRAVITY
    sizes = np.sqrt(x * x + y * y + z * z).max(axis=1).clip(max(grip * GRAVITY, _FAINT))
    change = USUAL_STEP * (np.median(jerks, axis=1) / sizes)[is_near].max(initial=0.0)
    halvings = min(
        math.ceil(math.log2(max(1.0, change / _CHANGE))), math.floor(math.log2(USUAL_STEP / finest))
    )
    return USUAL_STEP / 2.0 ** min(max(halvings, 0), _MOST_HALVINGS)


def load_true_model(world: World, urdf: str | os.PathLike[str]) -> int:
    """Load a URDF with its own inertia where a link could have it."""
    client, body_id = world.client, world.load_urdf(urdf, flags=loading.OWN_INERTIA)
    low, high = bodies.bounds(client, body_id)
    for link in bodies.links(client, body_id):
        is_solid = bodies.is_solid(client, body_id, link)
        box = bodies.bounds(client, body_id, [link]) if is_solid else (low, high)
        if not _is_possible(bodies.mass(client, body_id, link), bodies.centre(client, body_id, link), box):
            bodies.set_inertia_from_shape(client, body_id, link)
    return body_id


def sharpen(world: World, body_id: int) -> float:
    """Give a small load sharp edges and a tight solver, unless it is a box. Returns the step it needs."""
    client = world.client
    (low, high), links = bodies.bounds(client, body_id), bodies.solid_links(client, body_id)
    if min(pm.sub(high, low)[:2]) >= _SMALL or bodies.is_plain_box(client, body_id):
        return USUAL_STEP
    for link in links:
        bodies.set_margin(client, body_id, link, _MARGIN)
    subsystems_of(world).client.set_residual(_TOLERANCE**2)
    return _SMALL_STEP


def _is_possible(mass: bodies.Mass, centre: pm.Pose, box: tuple[pm.Vec, pm.Vec]) -> bool:
    """Return whether a body within a box could have this mass and inertia. Many models have placeholders."""
    kg, inertia = mass.kg, np.array(mass.inertia)
    squares = np.square(
        [pm.unapply(centre, (x, y, z)) for x, y, z in itertools.product(*zip(*box, strict=True))]
    )
    most = kg * (squares.sum(axis=1, keepdims=True) - squares).max(axis=0)  # with all its mass in the corners
    least = 0.4 * kg * (kg / _DENSEST * 3 / (4 * math.pi)) ** (2 / 3)  # as a ball of the densest metal
    is_shape = inertia.min() > 0 and inertia.max() <= 0.505 * inertia.sum()
    return not kg or bool(is_shape and (inertia <= 1.01 * most).all() and inertia.mean() >= least)
