"""Finding where a carrier's deck meets a floor at its stops."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from bulletmovers.bullet import bodies, rays
from bulletmovers.core import pose as pm
from bulletmovers.core.cframe import from_pose
from bulletmovers.core.checks import Array
from bulletmovers.core.errors import BulletMoversError
from bulletmovers.core.pose import Pose, Vec
from bulletmovers.navigation.frame import SiteFrame
from bulletmovers.navmesh.bake import bake_navmesh
from bulletmovers.navmesh.carving import Prism, carved
from bulletmovers.navmesh.mesh import flat_surface
from bulletmovers.navmesh.surface import Fit, Surface
from bulletmovers.world.kinematic_body import KinematicBody

WIDEST_GAP = 0.1  # m
_FORECOURT = 6.0  # m of floor round a deck, from which it is boarded
_SPACING, _PROBE = 0.1, 0.01  # m between the crossings that are tried, and between the rays along one
_CELL, _CELLS = 0.05, 40_000  # of a deck's own mesh: m at least, and how many at most
_OVERLAP = 0.03  # m by which an apron is widened, so that it joins both sides
_BEYOND = 0.5  # m of floor beyond an apron, to which riders get off; that is past a landing door


class Level(NamedTuple):
    """The ids of the bodies that can be stood on, and of those that may be in the way."""

    floors: set[int]
    walls: set[int]


class Shaft(NamedTuple):
    """A carrier's deck and where it goes."""

    body: KinematicBody
    frame: SiteFrame
    stops: Sequence[Pose]
    open_doors: Sequence[Sequence[Prism]]
    """For each stop, the space that its doors take up when they are open."""
    cabin_doors: Sequence[Prism]
    """The space that the deck's own doors take up when they are shut, in its axes."""


class Landing(NamedTuple):
    stop: int
    entry: Vec
    exits: Any
    """The shapely polygon to which riders get off."""
    surface: Surface
    """The deck at that stop, the floor round it, and the way between them."""


class Berths(NamedTuple):
    """A carrier, as those see it who use one navmesh."""

    deck: Any
    """The shapely polygon on which they can ride, in the deck's axes."""
    z: float
    landings: tuple[Landing, ...]


def berths_of(shaft: Shaft, surface: Surface, level: Level) -> Berths | None:
    """Return a carrier's lowest floor that has landings at two stops or more, or None if none has."""
    for deck, z in _deck_floors(shaft, surface.fit):
        stops = range(len(shaft.stops))
        landings = [landing for stop in stops for landing in _landings(shaft, stop, deck, z, surface, level)]
        for door in shaft.cabin_doors:
            deck = deck.difference(door.outline.buffer(surface.fit.radius + _OVERLAP, join_style="mitre"))
        if len({landing.stop for landing in landings}) > 1 and deck.area:
            return Berths(deck, z, tuple(landings))
    return None


def _deck_floors(shaft: Shaft, fit: Fit) -> list[tuple[Any, float]]:
    import shapely

    world, body_id = shaft.body.world, shaft.body.id
    (x0, y0, _), (x1, y1, _) = bodies.bounds(world.client, body_id)
    cell = max(_CELL, math.sqrt((x1 - x0) * (y1 - y0) / _CELLS), fit.radius / 40)
    try:
        mesh = bake_navmesh(
            world,
            [body_id],
            agent_radius=fit.radius,
            agent_height=fit.height,
            step_height=fit.step,
            cell_size=cell,
        )
    except BulletMoversError:  # it has no room for them
        return []
    surface = mesh._surface
    corners = moved(pm.invert(bodies.pivot(world.client, body_id)), surface.vertices)[surface.triangles]
    island = np.array(surface.island)
    floors = sorted(
        (corners[island == number] for number in np.unique(island)), key=lambda floor: floor[:, :, 2].mean()
    )
    return [
        (
            shapely.union_all(shapely.polygons(floor[:, :, :2])).simplify(0.5 * cell),
            float(floor[:, :, 2].mean()),
        )
        for floor in floors
    ]


def _landings(
    shaft: Shaft, stop: int, deck: Any, z: float, surface: Surface, level: Level
) -> Iterator[Landing]:
    import shapely

    pose, fit = shaft.stops[stop], surface.fit
    placed = shapely.transform(
        deck, lambda xy: moved(pose, np.column_stack([xy, np.full(len(xy), z)]))[:, :2]
    )
    height = pm.apply(pose, (deck.centroid.x, deck.centroid.y, z))[2]
    round_it = placed.buffer(_FORECOURT, quad_segs=2)
    corners = surface.vertices[surface.triangles[surface.triangles_meeting(round_it)]]
    corners = corners[(np.abs(corners[:, :, 2] - height) < 2.0 * fit.step + 0.1).all(axis=1)]
    floor = shapely.union_all(shapely.polygons(corners[:, :, :2])).intersection(round_it)
    for apron in _aprons(shaft, pose, placed, floor, height, fit, level) if floor.area else ():
        near = floor.intersection(apron.buffer(_BEYOND + 0.2)).buffer(-0.02)
        if apron.intersects(placed) and near.area:
            x, y = shapely.get_coordinates(shapely.shortest_line(near, apron.centroid))[0].tolist()
            whole = shapely.get_parts(shapely.union_all([placed, apron, floor]).simplify(1e-4))
            way = flat_surface(whole[shapely.intersects(whole, apron)][0], height, fit)
            exits = near.difference(apron.buffer(_BEYOND)) or near
            yield Landing(stop, (x, y, height), exits, carved(way, shaft.open_doors[stop]) or way)


def _aprons(
    shaft: Shaft, pose: Pose, deck: Any, floor: Any, z: float, fit: Fit, level: Level
) -> Iterator[Any]:
    """Yield the polygons that lead from a deck at this pose to a floor, for each of its sides."""
    import shapely

    rim = shapely.points(shapely.get_coordinates(deck.boundary.segmentize(_SPACING)))
    lines = shapely.shortest_line(rim, floor)
    sides: dict[int, list[Any]] = {}
    for line in lines[shapely.length(lines) < 2.0 * fit.radius + WIDEST_GAP + 2.0 * fit.slack + 2.0 * _CELL]:
        if _can_cross(shaft, pose, ends := shapely.get_coordinates(line), z, fit, level):
            x, y = ends[1] - ends[0]
            sides.setdefault(round((math.atan2(y, x) - pm.yaw_of(pose[1])) / (0.5 * math.pi)) % 4, []).append(
                line
            )
    for crossings in sides.values():
        strips = shapely.union_all(shapely.buffer(crossings, _SPACING, quad_segs=2))
        yield from shapely.get_parts(strips.buffer(_OVERLAP - _SPACING, quad_segs=2))


def _can_cross(shaft: Shaft, pose: Pose, ends: Array, z: float, fit: Fit, level: Level) -> bool:
    """Return whether a line has floor under it and no wall across it, with the deck at this pose."""
    client, deck = shaft.frame.client, shaft.body.id
    to_deck = pm.compose(bodies.pivot(client, deck), pm.invert(pose))  # its rays are cast where it is now

    def hits(starts: Array, stops: Array, others: set[int]) -> np.ndarray:
        own, rest = (
            rays.cast_many(client, moved(move, starts), moved(move, stops), ids).found
            for move, ids in ((to_deck, {deck}), (shaft.frame.pose(), others))
        )
        return np.asarray(own | rest)

    (a, b), length = np.column_stack([ends, (z, z)]), max(math.dist(*ends), 1e-6)
    aside, heights = np.cross(b - a, pm.UP) / length * fit.radius, (fit.step + 0.03, 0.95 * fit.height)
    offsets = np.array(
        [aside * share + (0, 0, up) for share in np.linspace(-0.95, 0.95, 5) for up in heights]
    )
    if hits(a + offsets, b + offsets, level.walls).any():
        return False
    line, reach = np.linspace(a, b, math.ceil(length / _PROBE) + 1), (0.0, 0.0, fit.step + 0.01)
    return bool((~hits(line + reach, line - reach, level.floors)).sum() * _PROBE < WIDEST_GAP + 2.5 * _PROBE)


def moved(pose: Pose, points: Array) -> Array:
    """Return where a move takes many points."""
    return np.asarray(points @ from_pose(pose).to_matrix()[:3, :3].T + pose[0])
