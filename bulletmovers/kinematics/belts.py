"""Belts: what a step needs, so that a surface which runs, on a body which does not, carries parts truly.

A belt is put back after each step, and that spoils the contact points which the engine has kept. So they are
dropped, and found anew before each step.
"""

import math
from collections.abc import Sequence

from bulletmovers.bullet import bodies, contacts
from bulletmovers.bullet.contacts import GAP, NORMAL, Contact
from bulletmovers.core import pose as pm
from bulletmovers.kinematics import support
from bulletmovers.kinematics.clock import Clock
from bulletmovers.kinematics.deck import Deck
from bulletmovers.kinematics.pose_table import PoseTable
from bulletmovers.kinematics.tracker import RiderTracker

_TILT = 0.005  # rad; more than a resting body leans, and less than the 0.02 at which its points would break
_TILTS = [
    pm.from_rotation_vector((_TILT * math.cos(angle), _TILT * math.sin(angle), 0.0))
    for angle in (0.4, 0.4 + math.tau / 3, 0.4 - math.tau / 3)  # none is along the edge of a square-set box
]


def prepare_belts(
    client: int, belts: list[Deck], clock: Clock, poses: PoseTable, riders: RiderTracker
) -> None:
    """Make the belts that were written in this tick ready for its step."""
    piles: dict[int, int] = {}  # each body to tilt, and the one at the bottom of its pile
    for belt in belts:
        travel = pm.scale(belt.belt_velocity(), clock.dt)
        reach, overrun = support.TOUCH + math.hypot(*travel), 0.0
        others = [
            i for i in support.near(client, belt.id, reach + support.REACH) if bodies.total_mass(client, i)
        ]
        touching = {i: points for i in others if (points := contacts.closest(client, i, belt.id, reach))}
        is_box = bool(touching) and bodies.is_plain_box(client, belt.id)
        for body_id, points in touching.items():
            boxes = is_box and bodies.is_plain_box(client, body_id)
            if not any(point[NORMAL][2] > support.SUPPORT for point in points):
                # Two boxes meet only once they overlap, so the last substep's travel does not count for them.
                overrun = max(overrun, _overrun(points, travel) - boxes / clock.substeps)
            elif not boxes and bodies.mass(client, body_id).kg:
                piles |= dict.fromkeys(riders.pile_on(body_id), body_id)
        bodies.drop_contacts(client, belt.id)
        if overrun > 0.0:
            poses.set_back(belt, pm.scale(travel, overrun))
    if piles:
        _find_footprints(client, piles)


def _overrun(points: Sequence[Contact], travel: pm.Vec) -> float:
    """Return the share of a tick's travel by which a belt's end would run into a body beside it."""
    closing = ((pm.dot(point[NORMAL], travel), max(0.0, point[GAP] - support.PRESS)) for point in points)
    return max((1.0 - gap / approach for approach, gap in closing if approach > gap), default=0.0)


def _find_footprints(client: int, piles: dict[int, int]) -> None:
    """Have the engine find three points under each pile, by looking at it tilted in three directions.

    Except between two boxes, the engine finds only one point in a step, on which a can would wobble and spin.
    The bodies are then put back exactly as they were.
    """
    states = {
        body_id: (bodies.centre(client, body_id), bodies.velocity(client, body_id)) for body_id in piles
    }
    for tilt in _TILTS:
        for body_id, ((position, turn), _) in states.items():
            axis = states[piles[body_id]][0][0]
            bodies.place(client, body_id, pm.compose((axis, tilt), (pm.sub(position, axis), turn)))
        contacts.detect(client)
    for body_id, (frame, twist) in states.items():
        bodies.place_moving(client, body_id, frame, twist)
