"""The tensions of ropes that share bodies, found together for one tick.

Each rope is a spring and a damper that only pull. Its force goes by the stretch that the tick would end with,
so it catches a load in time, and never gives back more energy than it took. Ropes that are too stiff for that
alone also allow for what their own pull does in the tick, by as much as keeps them stable (the θ-method).
With stiffnesses k, stretches C, their rates v, a tick of h and a damping time τ, the tensions T ≥ 0 solve

    T / (k·τ) + θ·h·A·T = C / τ + v + θ·h·a

where A = J·M⁻¹·Jᵀ, and a is how other forces would part the ends. Taking a from the last step's motion would
be more exact, but makes a pallet bounce for ever under cargo that the ropes do not know of.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bulletmovers.core.checks import Array

_DAMPING_RATIO = 0.3  # at least; a rope with less would bounce its load for a long time
_RIGID = 1e8  # k·h²/m beyond which stiffer ropes would differ only by rounding
MOST_SWING = 2.0
"""The h²·T/(L·m) at which a body of mass m would swing on ropes of length L faster than a tick can follow."""


class Rig(NamedTuple):
    """Some ropes, and the rigid bodies that they move. Each body's axes are its principal ones."""

    stiffnesses: Array
    strengths: Array
    distances: Array
    stretches: Array
    rates: Array
    partings: Array
    """How fast other forces would make each rope's ends part (m/s²)."""
    jacobian: Array
    """For each rope and body, the rate of stretch for each of the body's six velocities."""
    arms: Array
    """For each rope and body, how far the rope's end is from the centre of mass, or NaN if it has none."""
    inverse_masses: Array
    """For each body, three of its mass and three of its inertia."""


class Pull(NamedTuple):
    """What some ropes do in a tick."""

    tensions: Array
    snapped: NDArray[np.bool_]
    wrenches: Array
    """The force and the torque on each body."""


def solve(rig: Rig, dt: float) -> Pull:
    """Return the ropes' pull for a tick of `dt` seconds.

    Taut ropes turn a light hook back to straight faster than a tick can follow. Such a hook is turned as if
    it had just enough inertia, which changes nothing at rest.
    """
    pull = _solve(rig, rig.inverse_masses, dt)
    levers = np.nan_to_num(rig.arms * (1.0 + 2.0 * rig.arms / rig.distances[:, None]))
    least_inertias = dt * dt * (pull.tensions @ levers)
    excess = np.ones_like(rig.inverse_masses)
    excess[:, 3:] = np.maximum(1.0, least_inertias[:, None] * rig.inverse_masses[:, 3:])
    if excess.max() > 1.0:
        pull = _solve(rig, rig.inverse_masses / excess, dt)
        pull = pull._replace(wrenches=pull.wrenches / excess)
    swings = dt * dt * ((pull.tensions / rig.distances) @ ~np.isnan(rig.arms)) * rig.inverse_masses[:, 0]
    if (over := swings.max() / MOST_SWING) > 1.0:  # only in a snatch, in which the ropes then give a little
        return Pull(pull.tensions / over, pull.snapped, pull.wrenches / over)
    return pull


def _solve(rig: Rig, inverse_masses: Array, dt: float) -> Pull:
    rows = rig.jacobian.reshape(len(rig.rates), -1)
    coupling = rows * inverse_masses.ravel() @ rows.T
    stiffnesses = np.minimum(rig.stiffnesses, _RIGID / (dt * dt * coupling.diagonal()))
    roots = np.sqrt(stiffnesses)
    frequency = math.sqrt(np.linalg.eigvalsh(coupling * np.outer(roots, roots))[-1])  # the highest, in rad/s
    theta = max(0.0, 1.0 - 1.0 / (frequency * dt) ** 2)
    # Looking ahead by a tick damps a stiff rope enough. A soft one needs more, once it is taut.
    taut = rig.stretches + dt * rig.rates > 0.0
    times = np.where(taut, max(dt, 2.0 * _DAMPING_RATIO / frequency), dt)
    matrix = np.diag(1.0 / (stiffnesses * times)) + theta * dt * coupling
    wanted = rig.stretches / times + rig.rates + theta * dt * rig.partings

    snapped = np.zeros(len(wanted), dtype=bool)
    while True:  # a rope that snaps pulls with its strength for this tick, and the others take that in
        tensions = np.where(snapped, rig.strengths, 0.0)
        tensions += _non_negative(matrix, wanted - matrix @ tensions, ~snapped)
        if (loads := tensions / rig.strengths).max() <= 1.0:
            return Pull(tensions, snapped, -(tensions @ rows).reshape(-1, 6))
        snapped[loads.argmax()] = True


def _non_negative(matrix: Array, wanted: Array, allowed: NDArray[np.bool_]) -> Array:
    """Return the x ≥ 0 for which `matrix @ x` is `wanted` wherever x > 0, and elsewhere is no less.

    This is Murty's method, which ends for any positive definite matrix. Only the `allowed` x may be above 0.
    """
    active, tried = allowed & (wanted > 0.0), set()
    while True:
        x = np.zeros(len(wanted))
        x[active] = np.linalg.solve(matrix[active][:, active], wanted[active])
        wrong = allowed & np.where(active, x < 0.0, matrix @ x < wanted)
        if not wrong.any() or active.tobytes() in tried:  # rounding can make it go round
            return np.maximum(x, 0.0)
        tried.add(active.tobytes())
        active[wrong.argmax()] ^= True
