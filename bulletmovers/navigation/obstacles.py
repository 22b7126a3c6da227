"""Obstacles: the bodies and zones that are not in the mesh, each as the prism that it takes up now."""

import functools
import itertools
import math
from collections.abc import Collection, Iterable, Sequence

from msgspec import Struct

from bulletmovers.bullet import bodies, contacts, joints
from bulletmovers.bullet.bodies import Token
from bulletmovers.bullet.contacts import NORMAL, POINT_ON_B
from bulletmovers.core import pose as pm
from bulletmovers.core.pose import Pose, Vec
from bulletmovers.core.state import Stateful
from bulletmovers.core.stored import Number
from bulletmovers.kinematics import support
from bulletmovers.navigation.areas import Area
from bulletmovers.navigation.carved_navmesh import Blockage
from bulletmovers.navigation.frame import SiteFrame
from bulletmovers.navigation.trip import Wait
from bulletmovers.navmesh.carving import Prism
from bulletmovers.world.schedule import task_of
from bulletmovers.world.zone import Zone

_WAYS = [(math.cos(angle), math.sin(angle), 0.0) for angle in ((n + 0.3) * math.tau / 24 for n in range(24))]
"""The directions from which a body's outline is felt."""
_FAR = 100.0  # sizes away, from where its nearest point is its outermost
_MOVED = 0.05  # m, from which it is measured anew
_AGAINST = 0.05  # m from a traveller, within which a body may be what stops it
_BELOW, _ABOVE = 0.3, 0.1  # m by which a floor may be under or over a zone, and still count as in it


class Measured(Struct, frozen=True):
    prism: Prism
    place: tuple[Number, ...]
    """Numbers that change by about as many metres as the thing moves."""

    def is_near(self, place: tuple[float, ...]) -> bool:
        return len(place) == len(self.place) and math.dist(self.place, place) <= _MOVED


class Obstacles(Stateful):
    def __init__(self, frame: SiteFrame) -> None:
        self._frame = frame
        self._speck = functools.cache(functools.partial(contacts.box_probe, frame.client, (0.01, 0.01, 0.01)))
        self._bodies: dict[Token, Measured] = {}
        self._stuck: dict[Token, Measured] = {}  # doors, which count only while they cannot move
        self._areas: dict[Zone, float] = {}
        self._zones: dict[Zone, Measured] = {}

    def tokens(self) -> list[Token]:
        return [token for token in self._bodies if bodies.alive(self._frame.client, token)]

    def measurements(self) -> list[Measured | None]:
        """Return what it last measured of each of its `tokens`, and then of each area."""
        return [*map(self._bodies.get, self.tokens()), *map(self._zones.get, self._areas)]

    def set_measurements(self, tokens: Sequence[Token], measurements: Sequence[Measured | None]) -> None:
        """Take on these bodies, and what `measurements` returned for them."""
        given = zip(tokens, measurements, strict=False)
        known = {token: each for token, each in given if each and bodies.alive(self._frame.client, token)}
        self._bodies = {token: known.get(token, each) for token, each in self._measure(tokens, known).items()}
        zones = zip(self._areas, measurements[len(tokens) :], strict=False)
        self._zones = {zone: each for zone, each in zones if each}

    def add(self, body_id: int) -> None:
        self._bodies = self._measure([*self._bodies, bodies.token(self._frame.client, body_id)], self._bodies)

    def add_area(self, zone: Zone, cost: float) -> None:
        self._areas[zone] = cost

    def survey(self, stuck_doors: Iterable[Token]) -> tuple[list[Blockage], list[Area]]:
        """Measure what has moved. Returns all that blocks the floor, and the areas that only make it dear."""
        self._bodies, self._stuck = (
            self._measure(self._bodies, self._bodies),
            self._measure(stuck_doors, self._stuck),
        )
        blockages = [
            Blockage(each.prism, Wait("an obstacle shuts the way", cure.format(token.body_id)), True)
            for measured, cure in (
                (self._bodies, "move body {}"),
                (self._stuck, "let the door (body {}) move again"),
            )
            for token, each in measured.items()
        ]
        areas = [
            Area(self._zone_prism(zone), cost)
            for zone, cost in self._areas.items()
            if not task_of(zone).destroyed
        ]
        wait = Wait("a forbidden area shuts the way", "move or destroy its Zone, or give it a finite cost")
        blockages += [Blockage(area.prism, wait, False) for area in areas if area.cost == math.inf]
        return blockages, [area for area in areas if 1.0 < area.cost < math.inf]

    def discover(self, body_id: int, way: Vec, known: Collection[int]) -> None:
        """Add what stands against a traveller that is stuck.

        A fixed mesh may be the whole level, and is not.
        """
        client, way = self._frame.client, pm.rotate(self._frame.pose()[1], way)
        added = {token.body_id for token in self.tokens()}
        for other in sorted(set(support.near(client, body_id, _AGAINST)).difference(known, added)):
            normals = (point[NORMAL] for point in contacts.closest(client, body_id, other, _AGAINST))
            opposes = any(pm.dot(normal, way) < -0.5 for normal in normals)
            if opposes and (bodies.mass(client, other).kg or bodies.is_box(client, other)):
                self.add(other)

    def prism_of(self, body_id: int) -> Prism:
        """Return the space that a body takes up, with its convex outline as seen from above."""
        frame, (low, high) = self._frame, bodies.bounds(self._frame.client, body_id)
        middle, far, points = pm.scale(pm.add(low, high), 0.5), _FAR * math.dist(low, high), []
        for way in (*_WAYS, pm.UP, pm.scale(pm.UP, -1.0)):
            place = pm.add_scaled(middle, pm.rotate(frame.pose()[1], way), far)
            points += [
                point[POINT_ON_B] for point in self._speck().closest((place, pm.NO_TURN), body_id, 2.0 * far)
            ]
        return hull_of([frame.from_world(point) for point in points or [middle]])

    def _measure(self, tokens: Iterable[Token], known: dict[Token, Measured]) -> dict[Token, Measured]:
        client, result = self._frame.client, {}
        for token in tokens:
            if bodies.alive(client, token):
                old, place = known.get(token), _place(self._frame.pose_of(token.body_id))
                place += joints.positions(client, token.body_id)
                stayed = old is not None and old.is_near(place)
                result[token] = (
                    old if old is not None and stayed else Measured(self.prism_of(token.body_id), place)
                )
        return result

    def _zone_prism(self, zone: Zone) -> Prism:
        pose, old = self._frame.pose_from_world(zone._place()), self._zones.get(zone)
        if old is None or not old.is_near(_place(pose)):
            corners = itertools.product(*((-0.5 * side, 0.5 * side) for side in zone._size))
            box = hull_of([pm.apply(pose, (x, y, z)) for x, y, z in corners])
            self._zones[zone] = Measured(
                Prism(box.outline, box.low - _BELOW, box.high + _ABOVE), _place(pose)
            )
        return self._zones[zone].prism


def _place(pose: Pose) -> tuple[float, ...]:
    return *pm.apply(pose, (1.0, 0.0, 0.0)), *pm.apply(pose, (0.0, 1.0, 0.0)), *pose[0]


def hull_of(points: Sequence[Vec]) -> Prism:
    """Return the convex prism round some points."""
    import shapely

    outline = shapely.MultiPoint([point[:2] for point in points]).convex_hull.buffer(
        0.002, join_style="mitre"
    )
    heights = [point[2] for point in points]
    return Prism(outline.simplify(0.002), min(heights), max(heights))


def swept(prism: Prism, moves: Iterable[Pose]) -> Prism:
    """Return the convex prism round all the places to which these moves take a prism."""
    corners = [(x, y, z) for x, y in prism.outline.exterior.coords for z in (prism.low, prism.high)]
    return hull_of([pm.apply(move, corner) for move in moves for corner in corners])
