"""Stowage: the deck of a RideCase in a world, with its load, walls and lashings."""

from __future__ import annotations

import itertools
import math
import os
from dataclasses import replace
from operator import itemgetter

import numpy as np

from bulletmovers.bullet import bodies, contacts, joints, loading
from bulletmovers.bullet.changes import FINEST
from bulletmovers.bullet.contacts import FORCE, GAP, MOST_FRICTION, POINT_ON_B
from bulletmovers.core import checks
from bulletmovers.core import pose as pm
from bulletmovers.core.cframe import CFrame
from bulletmovers.core.pose import Vec
from bulletmovers.motion_files.samples import GRAVITY
from bulletmovers.testing.cases import (
    SIDES,
    USUAL_MASS,
    Lashing,
    RideCase,
    deck_size_of,
    lashings_of,
    place_of,
    solid_of,
    wall_heights,
)
from bulletmovers.testing.fidelity import USUAL_STEP, load_true_model, sharpen
from bulletmovers.testing.solids import Solid
from bulletmovers.welds.attachment import Attachment
from bulletmovers.welds.rope import Rope
from bulletmovers.welds.weld import Weld
from bulletmovers.world.world import World, subsystems_of

THICKNESS = 0.2  # m, of the deck
_USUAL_FRICTION = 0.5
_GAP = 1e-4  # m between the boxes of a stack, so that none begins by pressing on another
_TOUCHING = 4e-5  # m from a wall. With none it would feel the load's jitter, and more is a run-up.
_WALL_GIVE = 0.005  # m at one point, under the load's weight. A rigid wall would share a load arbitrarily.
_WALL_SHARE = 0.08  # of the load's largest side, which is how thick a wall is
_SHORTEST_LASHING = 0.001  # m
_LASHING_GIVE = 0.001  # m by which a lashing stretches under the load's weight
_STRAP_GIVE = 0.01  # m by which each side of a strap stretches under its pretension
_LASHED_STEP = USUAL_STEP / 2  # the longest that follows so stiff a rope
_TOPPLED = 0.25  # rad by which a load may turn as it settles
_SETTLE = 1.0  # s on a level deck before the ride
_RATCHETS, _PAUSE = 4, 0.1  # how often lashings are tightened, and the seconds after each time
_SLACK = 0.05  # the share of its pretension that a lashing may lose


class Stowage:
    """A case's bodies, on a level deck whose top has its middle at the origin."""

    def __init__(self, world: World, case: RideCase) -> None:
        self._world, self._client, self._case = world, world.client, case
        solid, friction = solid_of(case), _USUAL_FRICTION if case.friction is None else case.friction
        self.grip = 1.0 if solid is None and case.friction is None else friction
        """The deck's own friction. A contact has the product of two bodies' values."""
        if case.stack != (1, 1, 1):
            self.grip = math.sqrt(friction)
        if case.stack != (1, 1, 1) or case.walls:  # a load that creeps would press ever harder on a wall
            subsystems_of(world).changes.solve_finely(FINEST)
        size = (*deck_size_of(case), THICKNESS)
        self.deck = world.kinematic(world.add_box(size, (0, 0, -THICKNESS / 2), mass=0, friction=self.grip))
        self._pivot = pm.ZERO  # that of the case's points on the load, in its body's axes
        self.names = {self._add_model(): "the load"} if solid is None else self._add_solids(solid)
        """The name of each body but the deck, by id."""
        self.load = list(self.names)
        """The bodies that ride. The last is at the top."""
        self.longest_step = min(sharpen(world, self.load[0]), _LASHED_STEP if case.lashings else USUAL_STEP)
        self._kg = sum(bodies.total_mass(self._client, body_id) for body_id in self.load)
        corners = np.array([bodies.bounds(self._client, body_id) for body_id in self.load])
        self._low, self._high = corners[:, 0].min(axis=0), corners[:, 1].max(axis=0)
        self.walls = {side: self._add_wall(side, height) for side, height in wall_heights(case).items()}
        self.names |= {wall: f"the {side} wall" for side, wall in self.walls.items()}

    def _add_model(self) -> int:
        client, case = self._client, self._case
        assert case.rider is not None
        rider = load_true_model(self._world, case.rider)
        if not bodies.mass(client, rider).kg:
            raise ValueError(f"rider {os.fspath(case.rider)} has a fixed base (mass 0), so it cannot ride")
        x, y, _ = place_of(case)
        bodies.place_pivot(client, rider, ((x, y, -bodies.bounds(client, rider)[0][2]), pm.NO_TURN))
        bodies.set_angular_damping(client, rider, 0.0)
        share = None if case.mass is None else case.mass / bodies.total_mass(client, rider)
        for link in bodies.links(client, rider):
            if share is not None and (own := bodies.mass(client, rider, link)).kg:
                bodies.set_mass(
                    client, rider, bodies.Mass(share * own.kg, pm.scale(own.inertia, share)), link
                )
            if case.friction is not None:
                bodies.set_friction(client, rider, link, 1.0)
        joints.lock_all(client, rider)
        return rider

    def _add_solids(self, solid: Solid) -> dict[int, str]:
        """Add the box, the mesh or the stack, with the middle of its footprint at the case's place."""
        case, names = self._case, {}
        kg, counts = case.mass or USUAL_MASS, np.array(case.stack)
        mass, friction = (
            bodies.Mass(kg, pm.scale(solid.gyration, kg)),
            self.grip if counts.prod() > 1 else 1.0,
        )
        pitch, middle = np.add(solid.size, (_GAP, _GAP, 0.0)), np.add(solid.low, solid.high) / 2
        first = place_of(case) - middle - pitch * (counts - 1) / 2
        first[2] = -solid.low[2]
        for k, j, i in itertools.product(*map(range, counts[::-1])):
            pivot = checks.vector("at", first + pitch * (i, j, k))
            if solid.vertices is None:
                body_id = loading.add_box(
                    self._client, solid.size, (pivot, pm.NO_TURN), kg, friction, solid.centre
                )
            else:
                self._pivot, centre = pm.scale(solid.centre, -1.0), pm.add(pivot, solid.centre)
                body_id = loading.add_hull(self._client, solid.vertices - solid.centre, centre, kg, friction)
            if solid.vertices is not None or solid.centre != pm.ZERO:
                bodies.set_mass(self._client, body_id, mass)
            subsystems_of(self._world).changes.undamp(bodies.token(self._client, body_id))
            names[body_id] = f"box ({i}, {j}, {k})"
        return names

    def _add_wall(self, side: str, height: float | None) -> int:
        """Add a wall outside the load's bounds, and push it up to the load.

        It is smooth, so that it takes none of the weight. But one below the centre of mass is a chock, which
        bites, so that the load pivots on its edge. Either is the worse case, and the textbook's.
        """
        client, (axis, way) = self._client, SIDES[side]
        thickness = _WALL_SHARE * float((self._high - self._low).max())
        size, centre = self._high - self._low + 2 * thickness, (self._low + self._high) / 2
        centre[axis] += way * (size[axis] - thickness + 2 * _GAP) / 2
        size[axis], size[2] = thickness, height or self._high[2]
        centre[2] = size[2] / 2
        is_chock = size[2] < bodies.centre_of_mass(client, self.load[0])[2]
        wall = self._world.add_box(size, centre, mass=0, friction=MOST_FRICTION if is_chock else 0.0)
        for _ in range(50):
            gap = min(point[GAP] for i in self.load for point in contacts.closest(client, wall, i, 1e3))
            if gap < _TOUCHING:
                break
            centre[axis] -= way * (gap - 0.5 * _TOUCHING)
            bodies.place(client, wall, (checks.vector("at", centre), pm.NO_TURN))
        stiffness = self._kg * GRAVITY / _WALL_GIVE
        bodies.set_contact_spring(client, wall, stiffness, 0.5 * math.sqrt(stiffness * self._kg))
        Weld(self._world, self.deck, wall)
        return wall

    def wall_forces(self) -> list[float]:
        """Return the force with which the load pressed on each wall, in the last tick."""
        walls = self.walls.values()
        return [
            math.fsum(point[FORCE] for point in contacts.of_last_step(self._client, wall)) for wall in walls
        ]

    def settle(self) -> bool:
        """Let the load come to rest. If it falls over instead, stand it up again and return False."""
        client = self._client
        stood = {body_id: bodies.centre(client, body_id) for body_id in self.load}
        self._world.run(_SETTLE)
        turns = (pm.multiply(bodies.centre(client, i)[1], pm.conjugate(pose[1])) for i, pose in stood.items())
        if all(pm.rotate(turn, pm.UP)[2] >= math.cos(_TOPPLED) for turn in turns):
            return True
        for body_id, pose in stood.items():
            bodies.place_moving(client, body_id, pose, pm.NO_TWIST)
            bodies.drop_contacts(client, body_id)
        return False

    def hooks(self) -> list[Vec]:
        """Return where each lashing is tied to the load, in its body's axes."""
        return [
            pm.add(checks.vector("load_point", each.load_point), self._pivot)
            for each in lashings_of(self._case)
        ]

    def lash(self) -> None:
        """Tie the load down, and tighten the lashings that have a pretension."""
        world, lashings, ropes = self._world, lashings_of(self._case), []
        usual = self._kg * GRAVITY / _LASHING_GIVE if world.time_step <= _LASHED_STEP else None
        for number, (each, point) in enumerate(zip(lashings, self.hooks(), strict=True)):
            ring = Attachment(world, self.deck, CFrame(each.deck_point) + (0, 0, THICKNESS / 2))
            hook = Attachment(world, self.load[0], point)
            if math.dist(ring.world_cframe.position, hook.world_cframe.position) < _SHORTEST_LASHING:
                raise ValueError(f"lashings[{number}] has both its ends in the same place")
            ropes.append(Rope(ring, hook, stiffness=each.stiffness or usual))
        tight = {i: each.pretension for i, each in enumerate(lashings) if each.pretension}
        for _ in range(_RATCHETS if tight else 0):
            for i, pretension in tight.items():
                if (length := ropes[i].length - (pretension - ropes[i].tension) / ropes[i].stiffness) <= 0.0:
                    raise ValueError(f"lashings[{i}] has too little stiffness for its pretension")
                ropes[i].length = length
            world.run(_PAUSE)
        for i, pretension in tight.items():
            if ropes[i].tension < (1.0 - _SLACK) * pretension:
                raise ValueError(
                    f"lashings[{i}] cannot keep its pretension of {pretension:g} N, which drags the load; "
                    "balance it with a lashing or a wall"
                )
        for rope, each in zip(ropes, lashings, strict=True):
            rope.strength = each.strength or self._case.lashing_strength


def lashed(case: RideCase, angle: float, pretension: float = 0.0) -> RideCase:
    """Return a case whose load is also tied from its top corners, diagonally outward.

    The angle is to the deck, in rad. A corner is the load's nearest point to that of its bounding box.
    """
    (low, high, (x0, y0)), lashings = _outline(case), list(case.lashings)
    ways = list(itertools.product((1, -1), repeat=2))
    corners = [((high if i > 0 else low)[0], (high if j > 0 else low)[1], high[2]) for i, j in ways]
    for (i, j), (x, y, z) in zip(ways, _on_load(case, corners), strict=True):
        out = (z - low[2]) / math.tan(angle) / math.sqrt(2.0)
        lashings.append(Lashing((x0 + x + i * out, y0 + y + j * out, 0.0), (x, y, z), pretension=pretension))
    return replace(case, lashings=lashings)


def strapped(case: RideCase, count: int, pretension: float) -> RideCase:
    """Return a case whose load also has straps over its top, from side to side, and evenly along it.

    Each is two upright lashings with that pretension, which stretch as webbing does.
    """
    (low, high, (x0, y0)), lashings = _outline(case), list(case.lashings)
    places = (low[0] + (k + 0.5) / count * (high[0] - low[0]) for k in range(count))
    for x, y, z in _on_load(case, [(x, y, high[2]) for x in places for y in (high[1], low[1])]):
        ends = (x0 + x, y0 + y, 0.0), (x, y, z)
        lashings.append(Lashing(*ends, pretension=pretension, stiffness=pretension / _STRAP_GIVE))
    return replace(case, lashings=lashings)


def _on_load(case: RideCase, points: list[Vec]) -> list[Vec]:
    """Return the nearest points of a load's surface to some on its bounding box, all from its pivot."""
    if case.rider is None:
        return points
    with World() as world:
        client, solid = world.client, solid_of(case)
        if solid is None or solid.vertices is None:
            load = world.load_urdf(case.rider)
        else:
            load = loading.add_hull(client, solid.vertices, pm.ZERO, 1.0, 1.0)
        probe = contacts.point_probe(client)
        near = (probe.closest((point, pm.NO_TURN), load, 1e3) for point in points)
        return [min(each, key=itemgetter(GAP))[POINT_ON_B] for each in near]


def _outline(case: RideCase) -> tuple[Vec, Vec, tuple[float, float]]:
    """Return the corners of a load's bounding box from its pivot, and where that is on the deck."""
    x, y, _ = place_of(case)
    if solid := solid_of(case):
        middle = pm.scale(pm.add(solid.low, solid.high), 0.5)
        return solid.low, solid.high, (x - middle[0], y - middle[1])
    assert case.rider is not None
    with World() as world:
        return *bodies.bounds(world.client, world.load_urdf(case.rider)), (x, y)
