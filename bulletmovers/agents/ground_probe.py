"""GroundProbe: how an agent finds the ground under its footprint, and the walls ahead."""

import functools
import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from bulletmovers.bullet import contacts, rays, unusual
from bulletmovers.bullet.contacts import GAP, LINK_B, NORMAL, POINT_ON_B, B, Contact
from bulletmovers.bullet.rays import Hit
from bulletmovers.core import pose as pm
from bulletmovers.core.pose import Vec
from bulletmovers.kinematics.assemblies import Assemblies
from bulletmovers.kinematics.collisions import Collisions
from bulletmovers.world.parts import Part

WALL = 0.1  # a normal with a smaller Z is a wall's, and not a slope's
SAME_LEVEL = 0.005  # m
LEAD = 0.05  # m ahead of a low-hovering body at which it looks for steps; and the least that it steps down
PUSH = 1e-4  # m/s; a smaller change of velocity is rounding

CLEARANCE = 0.002  # m that it keeps from steep faces, so that the seams in a wall are no ledges
_MOST_FACES = 6  # steep ones that are tried together, the nearest first
_SAME_FACE = math.cos(0.1)
_SQUEEZE = 10.0  # times its weight, at most, on all faces together; a narrower V is a pair of walls

_RIM = 0.92  # share of the radius at which the leading ray looks down
_WIDER = 0.001  # m by which the probe overhangs the body, so that the body never catches on a ledge
_STALE = 0.05  # m that a body may have gone since the engine found its box
_TRIES = 8  # drops of the probe; a flat face takes two
_AT_REST = 2e-4  # m
_NEAR = 0.003  # m from the probe's contact at which rays look for its face
_SURVEY_TICKS = 30  # between two looks round for bodies that rays cannot find
_AROUND = (0.0, 0.0), (_NEAR, 0.0), (-_NEAR, 0.0), (0.0, _NEAR), (0.0, -_NEAR)


class AgentShape(NamedTuple):
    """An agent's measures (m). Heights are above its feet."""

    radius: float
    span: float
    """The furthest that the body reaches from its axis."""
    bottom: float
    centre: float
    top: float
    step: float
    min_up: float
    """The Z of the steepest walkable normal."""


class Hold(NamedTuple):
    """What stops a falling, frictionless body: one walkable face, or a wedge of steep ones."""

    drop: float
    """How far the body falls first (m)."""
    normal: Vec
    """The normal of the ground that the faces make together."""
    points: tuple[Contact, ...]
    """A point of each face. The one that bears most is first."""


def _first_hold(points: Sequence[Contact], min_up: float) -> Hold | None:
    """Return the hold that a falling body meets first, among the faces at these points.

    Each point stands for the plane through it. A convex body lies behind that plane, so no drop is too long.
    """
    holds = [Hold(c[GAP] / c[NORMAL][2], c[NORMAL], (c,)) for c in points if c[NORMAL][2] >= min_up]
    holds += (hold for hold in _wedges(_steep(points, min_up)) if hold.normal[2] >= min_up)
    return min(holds, key=lambda hold: hold.drop, default=None)


def _slide(points: Sequence[Contact], drop: float, min_up: float) -> Vec:
    """Return a body's move in falling by `drop`, with what the steep faces push it aside."""
    move, steep = (0.0, 0.0, -drop), _steep(points, min_up)
    for point in steep * 4:
        x, y, _ = normal = point[NORMAL]
        if (depth := CLEARANCE - point[GAP] - pm.dot(normal, move)) > 0.0:
            move = pm.add_scaled(move, (x, y, 0.0), depth / (x * x + y * y))
    return move


def _steep(points: Sequence[Contact], min_up: float) -> list[Contact]:
    faces: list[Contact] = []
    for point in sorted((c for c in points if -0.5 < c[NORMAL][2] < min_up), key=lambda c: c[GAP]):
        if all(pm.dot(point[NORMAL], face[NORMAL]) < _SAME_FACE for face in faces):
            faces.append(point)
    return faces[:_MOST_FACES]


def _wedges(faces: list[Contact]) -> Iterator[Hold]:
    """Yield a hold for each two or three faces whose pushes can bear a weight, with none of them pulling."""
    for group in (*itertools.combinations(faces, 2), *itertools.combinations(faces, 3)):
        normals = np.array([face[NORMAL] for face in group])
        pushes = np.linalg.lstsq(normals.T, pm.UP, rcond=1e-3)[0]
        x, y, z = (pushes @ normals).tolist()
        if pushes.min() > 0.0 and pushes.sum() < _SQUEEZE * z:
            drop = float(pushes @ [face[GAP] - CLEARANCE for face in group]) / z
            yield Hold(drop, pm.unit((x, y, z)), tuple(group[i] for i in np.argsort(-pushes)))


class Support(NamedTuple):
    """The ground that an agent can stand on."""

    height: float
    """The height of its feet when they stand there."""
    body_id: int
    link: int
    point: Vec
    normal: Vec


class GroundProbe:
    """Finds an agent's ground. A ray finds plain floor, and else a shape as wide as the body is dropped."""

    def __init__(self, body: Part, shape: AgentShape, assemblies: Assemblies, collisions: Collisions) -> None:
        self._collisions = collisions
        self._through: frozenset[int] = frozenset()  # the bodies that the present look passes through
        self._client, self._id, self._assemblies = body.client, body.id, assemblies
        self._start = max(shape.bottom, shape.step + SAME_LEVEL)
        self._size = shape.radius + _WIDER, max(shape.top - self._start, LEAD)
        # These three only decide when to warn, so no snapshot saves them.
        self._looks = 0
        self._surveyed: set[int] = set()
        self._unseen: set[int] = set()

    @functools.cached_property
    def _probe(self) -> contacts.Probe:
        return contacts.cylinder_probe(self._client, *self._size)

    def look(
        self,
        shape: AgentShape,
        feet: Vec,
        heading: tuple[float, float],
        depth: float,
        travel: float,
        bears: Callable[[Support], bool],
    ) -> tuple[Support | None, Sequence[Hit]]:
        """Return the highest ground down to `depth` below the feet, and the hits ahead for this `travel`.

        A one-way deck is no wall, and is a ground only if it `bears` the agent.
        """
        self._through, one_ways = self._collisions.passable_for(self._id)
        support, ahead = self._look(shape, feet, heading, depth, travel)
        if not one_ways:
            return support, ahead
        while support is not None and support.body_id in one_ways and not bears(support):
            self._through |= {support.body_id}
            support, ahead = self._look(shape, feet, heading, depth, travel)
        if any(hit[0] in one_ways for hit in ahead):
            self._through |= one_ways
            ahead = self._look(shape, feet, heading, depth, travel)[1]
        return support, ahead

    def passes(self, body_id: int) -> bool:
        """Return whether the agent's body passes through another, be that a one-way deck or not."""
        return any(body_id in ids for ids in self._collisions.passable_for(self._id))

    def _look(
        self, shape: AgentShape, feet: Vec, heading: tuple[float, float], depth: float, travel: float
    ) -> tuple[Support | None, Sequence[Hit]]:
        if self._looks % _SURVEY_TICKS == 0:
            self._survey(shape, feet, depth, _SURVEY_TICKS * travel)
        self._looks += 1
        (x, y, z), (hx, hy) = feet, heading
        high, low = z + shape.bottom + 0.02, z - depth  # from inside the body, which its rays do not hit
        starts, ends, down = [(x, y, high)], [(x, y, low)], 1
        if travel:
            rx, ry = x + hx * shape.radius * _RIM, y + hy * shape.radius * _RIM
            starts.append((rx, ry, high))
            ends.append((rx, ry, low))
            if shape.bottom < shape.step:
                ax, ay = x + hx * (shape.radius + LEAD), y + hy * (shape.radius + LEAD)
                starts.append((ax, ay, z + shape.step + SAME_LEVEL))
                ends.append((ax, ay, z))
            down, reach, knee = len(starts), 4.0 * shape.radius + travel, z + self._start + 0.002
            for height in (knee, z + shape.top - 0.002) if travel > 0.3 * shape.radius else (knee,):
                starts.append((x, y, height))
                ends.append((x + hx * reach, y + hy * reach, height))
        hits = rays.cast(self._client, starts, ends, self._through)
        support = self._highest(shape, feet, hits[:down], None)
        if support is None or support.height < z - 2 * SAME_LEVEL:
            support = self._highest(shape, feet, self._under_footprint(shape, feet, depth), support)
        return support, hits[down:]

    def _others_near(self, shape: AgentShape, feet: Vec, depth: float, margin: float) -> set[int]:
        """Return the bodies whose boxes are within `margin` of the agent's, and are not welded to it."""
        reach = shape.span + margin
        low, high = pm.sub(feet, (reach, reach, depth + _STALE)), pm.add(feet, (reach, reach, shape.top))
        others = contacts.bodies_in_box(self._client, low, high) - {self._id} - self._through
        return others and others - self._assemblies.hanging_from(self._id).keys()

    def _survey(self, shape: AgentShape, feet: Vec, depth: float, margin: float) -> None:
        for other in sorted(self._others_near(shape, feet, depth, _STALE + margin) - self._surveyed):
            self._surveyed.add(other)
            self._warn_if_missed(other)

    def _warn_if_missed(self, body_id: int) -> None:
        if reason := unusual.why_rays_miss(self._client, body_id):
            unusual.warn(reason, "an agent cannot stand on something near it")

    def _highest(
        self, shape: AgentShape, feet: Vec, hits: Iterable[Hit], best: Support | None
    ) -> Support | None:
        for body_id, link, _, point, normal in hits:
            (px, py, height), (nx, ny, nz) = point, normal
            if body_id < 0 or nz < shape.min_up or body_id == self._id:
                continue
            if nz < 0.999999:  # follow an uphill hit back to the feet, but keep the body's rim clear
                height += min(0.0, (nx * (px - feet[0]) + ny * (py - feet[1])) / nz)
                height += max(0.0, shape.radius * math.hypot(nx, ny) / nz - 0.9 * shape.bottom)
            if best is None or height > best.height + SAME_LEVEL:
                best = Support(height, body_id, link, point, normal)
        return best

    def _under_footprint(self, shape: AgentShape, feet: Vec, depth: float) -> list[Hit]:
        others = self._others_near(shape, feet, depth, _STALE)
        hits = self._under_own_body(shape, others, depth) if shape.span > shape.radius else []
        while others and (found := self._drop(feet, depth, sorted(others), shape.min_up)):
            hold, bottom = found
            faces = [self._faces_near(point) for point in hold.points]
            if all(faces):
                return [*hits, _as_hit(hold, bottom, faces[0], shape.min_up)]
            unseen = hold.points[faces.index([])][B]  # its collisions may be off, so it is not stood on
            others.remove(unseen)
            if unseen not in self._unseen:  # its mask may have changed since the survey
                self._unseen.add(unseen)
                self._warn_if_missed(unseen)
        return hits

    def _under_own_body(self, shape: AgentShape, others: set[int], depth: float) -> list[Hit]:
        """Return the ground under the body itself. An adopted box reaches beyond the probe at its corners."""
        return [
            (other, point[LINK_B], 0.0, point[POINT_ON_B], pm.UP)
            for other in sorted(others)
            for point in contacts.closest(self._client, self._id, other, shape.bottom + depth)
            if point[NORMAL][2] > 0.999 and self._faces_near(point)
        ]

    def _drop(self, feet: Vec, depth: float, others: list[int], min_up: float) -> tuple[Hold, Vec] | None:
        """Let the probe fall until it is held. Returns that hold, and the middle of the probe's underside."""
        bottom, lowest = pm.add_scaled(feet, pm.UP, self._start), feet[2] - depth
        for _ in range(_TRIES):
            pose, room = (pm.add_scaled(bottom, pm.UP, 0.5 * self._size[1]), pm.NO_TURN), bottom[2] - lowest
            points = [point for other in others for point in self._probe.closest(pose, other, room + _STALE)]
            hold = _first_hold(points, min_up)
            if hold is None or hold.drop > room or bottom[2] - hold.drop > feet[2] + self._start + LEAD:
                return None
            move = _slide(points, hold.drop, min_up)
            bottom = pm.add(bottom, move)
            if math.hypot(*move) < _AT_REST:
                break
        return (hold, bottom) if hold is not None and abs(hold.drop) < SAME_LEVEL else None

    def _faces_near(self, contact: Contact) -> list[Hit]:
        """Return what rays find round a contact. At an edge, the contact's own normal is that of no face."""
        point, normal = contact[POINT_ON_B], contact[NORMAL]
        targets = [(pm.add(point, (x, y, 0.0)), pm.UP) for x, y in _AROUND] + [(point, normal)]
        starts = [pm.add_scaled(at, way, 2.0 * SAME_LEVEL) for at, way in targets]
        ends = [pm.add_scaled(at, way, -4.0 * SAME_LEVEL) for at, way in targets]
        return [
            hit
            for hit in rays.cast(self._client, starts, ends, self._through)
            if hit[0] not in (-1, self._id)
        ]


def _as_hit(hold: Hold, bottom: Vec, faces: list[Hit], min_up: float) -> Hit:
    first = hold.points[0]
    if len(hold.points) > 1:
        return first[B], first[LINK_B], 0.0, bottom, hold.normal
    x, y, _ = first[POINT_ON_B]
    walkable = (hit for hit in faces if hit[4][2] >= min_up and abs(hit[3][2] - bottom[2]) < SAME_LEVEL)
    face = max(walkable, key=lambda hit: hit[4][2], default=None)
    if face is None or hold.normal[2] > face[4][2]:  # a ridge or a tip, or the top of something round
        return first[B], first[LINK_B], 0.0, (x, y, bottom[2]), hold.normal
    return face
