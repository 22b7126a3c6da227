"""GroundProbe: how an agent finds the ground under its footprint, and the walls ahead."""

import functools
import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from bulletmovers.agents import wedges
from bulletmovers.agents.shape import LEAD, SAME_LEVEL, Shape
from bulletmovers.bullet import contacts, probes, rays
from bulletmovers.bullet.contacts import LINK_B, NORMAL, POINT_ON_B, B, Contact
from bulletmovers.bullet.rays import Hit
from bulletmovers.core import pose as pm
from bulletmovers.core.pose import Vec
from bulletmovers.riding.assemblies import Assemblies
from bulletmovers.sim.parts import Part

_RIM = 0.92  # share of the radius at which the leading ray looks down
_WIDER = 0.001  # m by which the probe overhangs the body, so that the body never catches on a ledge
_STALE = 0.05  # m that a body may have gone since the engine found its box
_TRIES = 8  # drops of the probe; a flat face takes two
_AT_REST = 2e-4  # m
_NEAR = 0.003  # m from the probe's contact at which rays look for its face
_AROUND = (0.0, 0.0), (_NEAR, 0.0), (-_NEAR, 0.0), (0.0, _NEAR), (0.0, -_NEAR)


class Support(NamedTuple):
    height: float
    """Of the feet, when they stand on it."""
    body_id: int
    link: int
    point: Vec
    normal: Vec


class GroundProbe:
    """A ray finds plain floor. Where it finds none, a probe as wide as the body is dropped."""

    def __init__(self, body: Part, shape: Shape, assemblies: Assemblies) -> None:
        self._client, self._id, self._assemblies = body.client, body.id, assemblies
        self._start = max(shape.bottom, shape.step + SAME_LEVEL)
        self._size = shape.radius + _WIDER, max(shape.top - self._start, LEAD)

    @functools.cached_property
    def _probe(self) -> probes.Probe:
        return probes.cylinder(self._client, *self._size)

    def look(
        self, shape: Shape, feet: Vec, heading: tuple[float, float], depth: float, travel: float
    ) -> tuple[Support | None, Sequence[Hit]]:
        """The highest ground, down to `depth` below the feet, and what lies ahead for a tick's `travel`."""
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
        hits = rays.cast(self._client, starts, ends)
        support = self._highest(shape, feet, hits[:down], None)
        if support is None or support.height < z - 2 * SAME_LEVEL:
            support = self._highest(shape, feet, self._under_footprint(shape, feet, depth), support)
        return support, hits[down:]

    def _highest(self, shape: Shape, feet: Vec, hits: Iterable[Hit], best: Support | None) -> Support | None:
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

    def _under_footprint(self, shape: Shape, feet: Vec, depth: float) -> list[Hit]:
        reach = shape.span + _STALE
        low, high = pm.sub(feet, (reach, reach, depth + _STALE)), pm.add(feet, (reach, reach, shape.top))
        others = contacts.bodies_in_box(self._client, low, high) - {self._id}
        if others:
            others -= self._assemblies.hanging_from(self._id).keys()
        hits = self._under_own_body(shape, others, depth) if shape.span > shape.radius else []
        while others and (found := self._drop(feet, depth, sorted(others), shape.min_up)):
            hold, bottom = found
            faces = [self._faces_near(point) for point in hold.points]
            if all(faces):
                return [*hits, _as_hit(hold, bottom, faces[0], shape.min_up)]
            others.remove(hold.points[faces.index([])][B])  # no ray sees it: its collisions are off
        return hits

    def _under_own_body(self, shape: Shape, others: set[int], depth: float) -> list[Hit]:
        """An adopted body may reach beyond the probe, as a box does with its corners."""
        return [
            (other, point[LINK_B], 0.0, point[POINT_ON_B], pm.UP)
            for other in sorted(others)
            for point in contacts.closest(self._client, self._id, other, shape.bottom + depth)
            if point[NORMAL][2] > 0.999 and self._faces_near(point)
        ]

    def _drop(
        self, feet: Vec, depth: float, others: list[int], min_up: float
    ) -> tuple[wedges.Hold, Vec] | None:
        """Let the probe fall until it is held. Returns that, and the middle of its underside."""
        bottom, lowest = pm.add_scaled(feet, pm.UP, self._start), feet[2] - depth
        for _ in range(_TRIES):
            pose, room = (pm.add_scaled(bottom, pm.UP, 0.5 * self._size[1]), pm.NO_TURN), bottom[2] - lowest
            points = [point for other in others for point in self._probe.closest(pose, other, room + _STALE)]
            hold = wedges.first_hold(points, min_up)
            if hold is None or hold.drop > room or bottom[2] - hold.drop > feet[2] + self._start + LEAD:
                return None
            move = wedges.slide(points, hold.drop, min_up)
            bottom = pm.add(bottom, move)
            if math.hypot(*move) < _AT_REST:
                break
        return (hold, bottom) if hold is not None and abs(hold.drop) < SAME_LEVEL else None

    def _faces_near(self, contact: Contact) -> list[Hit]:
        """What rays find round a contact. At an edge, the contact's own normal is that of no face."""
        point, normal = contact[POINT_ON_B], contact[NORMAL]
        targets = [(pm.add(point, (x, y, 0.0)), pm.UP) for x, y in _AROUND] + [(point, normal)]
        starts = [pm.add_scaled(at, way, 2.0 * SAME_LEVEL) for at, way in targets]
        ends = [pm.add_scaled(at, way, -4.0 * SAME_LEVEL) for at, way in targets]
        return [hit for hit in rays.cast(self._client, starts, ends) if hit[0] not in (-1, self._id)]


def _as_hit(hold: wedges.Hold, bottom: Vec, faces: list[Hit], min_up: float) -> Hit:
    first = hold.points[0]
    if len(hold.points) > 1:
        return first[B], first[LINK_B], 0.0, bottom, hold.normal
    x, y, _ = first[POINT_ON_B]
    walkable = (hit for hit in faces if hit[4][2] >= min_up and abs(hit[3][2] - bottom[2]) < SAME_LEVEL)
    face = max(walkable, key=lambda hit: hit[4][2], default=None)
    if face is None or hold.normal[2] > face[4][2]:  # a ridge or a tip, or the top of something round
        return first[B], first[LINK_B], 0.0, (x, y, bottom[2]), hold.normal
    return face
