"""Finding where a carrier's deck meets a floor at its stops."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from bulletmovers.bullet import bodies, rays
from bulletmovers.core import pose as pm
from bulletmovers.core.cframe import from_pose
from bulletmovers.core.checks import Array
from bulletmovers.core.errors import BulletMoversError
from bulletmovers.core.pose import Pose, Vec
from bulletmovers.navigation.carrier import Carrier
from bulletmovers.navmesh.bake import bake_navmesh
from bulletmovers.navmesh.mesh import flat_surface, placed_surface
from bulletmovers.navmesh.surface import Fit, Surface

WIDEST_GAP = 0.1  # m
_FORECOURT = 6.0  # m of floor round a deck, from which it is boarded
_SPACING, _PROBE = 0.1, 0.01  # m between the crossings that are tried, and between the rays along one
_CELL, _CELLS = 0.05, 40_000  # of a deck's own mesh: m at least, and how many at most
_OVERLAP = 0.03  # m by which an apron is widened, so that it joins both sides


class Level(NamedTuple):
    """Body ids."""

    floors: set[int]
    walls: set[int]


class Landing:
    """Immutable. The polygons are shapely's, in world coordinates."""

    def __init__(self, stop: int, z: float, deck: Any, apron: Any, floor: Any, fit: Fit) -> None:
        import shapely

        self.stop = stop
        self.exits = floor.intersection(apron.buffer(0.3)).buffer(-0.02)
        """The floor just beyond the gap."""
        x, y = shapely.get_coordinates(shapely.shortest_line(self.exits, apron.centroid))[0].tolist()
        self.entry: Vec = x, y, z
        whole = shapely.get_parts(shapely.union_all([deck, apron, floor]).simplify(1e-4))
        self.surface = flat_surface(whole[shapely.intersects(whole, apron)][0], z, fit)
        """Of the deck at that stop, the floor round it, and the way between them."""


class Berths(NamedTuple):
    """A carrier, as those see it who use one navmesh."""

    deck: Any
    """The polygon on which they can stand, in the deck's axes."""
    z: float
    landings: tuple[Landing, ...]


def berths_of(carrier: Carrier, surface: Surface, level: Level) -> Berths | None:
    """None if it has landings at fewer than two stops. Of several floors on it, the lowest that has."""
    for deck, z in _deck_floors(carrier, surface.fit):
        landings = [
            landing
            for stop in range(len(carrier.stops))
            for landing in _landings(carrier, stop, deck, z, surface, level)
        ]
        if len({landing.stop for landing in landings}) > 1:
            return Berths(deck, z, tuple(landings))
    return None


def _deck_floors(carrier: Carrier, fit: Fit) -> list[tuple[Any, float]]:
    import shapely

    world = carrier.platform.body.world
    (x0, y0, _), (x1, y1, _) = bodies.bounds(world.client, carrier.deck.id)
    cell = max(_CELL, math.sqrt((x1 - x0) * (y1 - y0) / _CELLS), fit.radius / 40)
    try:
        surface = placed_surface(
            bake_navmesh(
                world,
                [carrier.deck.id],
                agent_radius=fit.radius,
                agent_height=fit.height,
                step_height=fit.step,
                cell_size=cell,
            )
        )[0]
    except BulletMoversError:  # it has no room for them
        return []
    corners = _moved(pm.invert(carrier.pose()), surface.vertices)[surface.triangles]
    island = np.array(surface.island)
    floors = [corners[island == number] for number in np.unique(island)]
    return [
        (
            shapely.union_all(shapely.polygons(floor[:, :, :2])).simplify(0.5 * cell),
            float(floor[:, :, 2].mean()),
        )
        for floor in sorted(floors, key=lambda floor: floor[:, :, 2].mean())
    ]


def _landings(
    carrier: Carrier, stop: int, deck: Any, z: float, surface: Surface, level: Level
) -> Iterator[Landing]:
    import shapely

    pose, fit = carrier.stops[stop], surface.fit
    placed = shapely.transform(
        deck, lambda xy: _moved(pose, np.column_stack([xy, np.full(len(xy), z)]))[:, :2]
    )
    height = pm.apply(pose, (deck.centroid.x, deck.centroid.y, z))[2]
    round_it = placed.buffer(_FORECOURT, quad_segs=2)
    corners = surface.vertices[surface.triangles[surface.triangles_meeting(round_it)]]
    corners = corners[(np.abs(corners[:, :, 2] - height) < 2.0 * fit.step + 0.1).all(axis=1)]
    floor = shapely.union_all(shapely.polygons(corners[:, :, :2])).intersection(round_it)
    if not floor.area:
        return
    rim = shapely.points(shapely.get_coordinates(placed.boundary.segmentize(_SPACING)))
    lines = shapely.shortest_line(rim, floor)
    near = lines[shapely.length(lines) < 2.0 * fit.radius + WIDEST_GAP + 2.0 * fit.slack + 2.0 * _CELL]
    to_present = pm.compose(carrier.pose(), pm.invert(pose))
    sides: dict[int, list[Any]] = {}
    for line in near:
        if _can_cross(carrier, to_present, ends := shapely.get_coordinates(line), height, fit, level):
            x, y = ends[1] - ends[0]
            sides.setdefault(round((math.atan2(y, x) - pm.yaw_of(pose[1])) / (0.5 * math.pi)) % 4, []).append(
                line
            )
    for crossings in sides.values():
        strips = shapely.union_all(shapely.buffer(crossings, _SPACING, quad_segs=2)).buffer(
            _OVERLAP - _SPACING, quad_segs=2
        )
        for apron in shapely.get_parts(strips):
            if apron.intersects(placed) and floor.intersection(apron.buffer(0.3)).buffer(-0.02).area:
                yield Landing(stop, height, placed, apron, floor, fit)


def _can_cross(carrier: Carrier, to_present: Pose, ends: Array, z: float, fit: Fit, level: Level) -> bool:
    """Rays for the deck are cast where that is now."""
    client, deck = carrier.platform.body.world.client, {carrier.deck.id}

    def hits(starts: Array, stops: Array, others: set[int]) -> np.ndarray:
        own = rays.cast_many(client, _moved(to_present, starts), _moved(to_present, stops), deck)
        return np.asarray(own.found | rays.cast_many(client, starts, stops, others).found)

    (a, b), length = np.column_stack([ends, (z, z)]), max(math.dist(*ends), 1e-6)
    aside = np.cross(b - a, pm.UP) / length * fit.radius
    offsets = np.array(
        [
            aside * share + (0, 0, up)
            for share in np.linspace(-0.95, 0.95, 5)
            for up in (fit.step + 0.03, 0.95 * fit.height)
        ]
    )
    if hits(a + offsets, b + offsets, level.walls).any():
        return False
    line, reach = np.linspace(a, b, math.ceil(length / _PROBE) + 1), (0.0, 0.0, fit.step + 0.01)
    return bool((~hits(line + reach, line - reach, level.floors)).sum() * _PROBE < WIDEST_GAP + 2.5 * _PROBE)


def _moved(pose: Pose, points: Array) -> Array:
    return np.asarray(points @ from_pose(pose).to_matrix()[:3, :3].T + pose[0])
