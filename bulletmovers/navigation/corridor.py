"""PathCorridor: a traveller's path over one surface, the narrow places and doors on it, and its progress."""

from __future__ import annotations

import itertools
import math
from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import Annotated, NamedTuple, TypeAlias

from msgspec import Meta

from bulletmovers.core import pose as pm
from bulletmovers.core.paths import flat_direction
from bulletmovers.core.pose import Vec
from bulletmovers.core.state import Stateful
from bulletmovers.core.stored import Number, Size, Unbounded, stored
from bulletmovers.navigation.areas import Tariff
from bulletmovers.navmesh.carving import Prism
from bulletmovers.navmesh.surface import Spot, Surface, is_in_sight, look, nearest_spot, slide

Cell: TypeAlias = tuple[int, int, int]

_ELBOW = 0.4  # of its radius, that it keeps from corners where there is room
_PASSING = 0.5  # m that two need to spare, to pass each other
_SAMPLE = 0.2  # m between the points at which the width is measured
_BREATHER = 2.0  # m; narrow places that are closer count as one
_CLEARED = 0.6  # m after a bottleneck, at which a traveller is out of it
_CELL, _STOREY = 0.5, 1.0  # m
_PROGRESS, _SETBACK = 0.1, 1.0  # m that count as getting on, and as being pushed back
_ASTRAY = 0.3  # m from its spot, at which a traveller is looked for on the whole surface
_AXES = [(math.cos(angle), math.sin(angle)) for angle in (0.0, 0.25 * math.pi, 0.5 * math.pi, 0.75 * math.pi)]


class Bottleneck(NamedTuple):
    """A stretch with no room to pass. Its ends are in metres before the end of the path."""

    start: float
    end: float
    cells: tuple[tuple[Cell, Vec], ...]
    """Places along its middle, each with the direction of travel."""


class Doorway(NamedTuple):
    """The stretch on which a traveller would touch a door that is shut, measured as a Bottleneck is."""

    start: float
    end: float
    door: Hashable


class Path(NamedTuple):
    surface: Surface
    corners: tuple[Spot, ...]
    left: tuple[float, ...]
    """The length that is left, at each corner."""
    bottlenecks: tuple[Bottleneck, ...]
    doorways: tuple[Doorway, ...]
    tariff: Tariff | None

    @staticmethod
    def through(
        surface: Surface,
        corners: Sequence[Spot],
        radius: float,
        doors: Mapping[Hashable, Prism],
        tariff: Tariff | None,
    ) -> Path:
        """Return the path of a traveller with this radius, where these doors may be shut."""
        lengths = [pm.flat_distance(a.point, b.point) for a, b in itertools.pairwise(corners)]
        left = tuple(itertools.accumulate(reversed(lengths), initial=0.0))[::-1]
        narrow = _joined(_narrow_places(surface, corners, left, radius))
        doorways = [
            way for door, prism in doors.items() for way in _doorways(corners, left, radius, door, prism)
        ]
        return Path(
            surface, tuple(corners), left, narrow, tuple(sorted(doorways, key=lambda way: -way.start)), tariff
        )


class PathCorridor(Stateful):
    """Follows a Path.

    It aims at the furthest corner in sight, so a traveller may be pushed about on the way.
    """

    corner: Annotated[int, Meta(ge=1, lt=2**31)] = stored(1)
    left: Unbounded = stored(math.inf)
    best: Unbounded = stored(math.inf)
    hidden: Size = stored(0.0)
    """The seconds for which its next corner has been out of sight."""
    stalled: Size = stored(0.0)
    """The seconds since it last got on."""
    asked: Number | None = stored(None)
    """When it asked for its turn at the next bottleneck."""
    has_turn: bool = stored(False)

    def __init__(self) -> None:
        self.surface: Surface | None = None
        """The one that the traveller keeps to, with or without a path. None while a link carries it."""
        self.spot = Spot(-1, pm.ZERO)
        """The point of that which is nearest to the traveller."""
        self.clear()

    def keep_to(self, surface: Surface, position: Vec) -> None:
        if surface is not self.surface:
            self.surface, self.spot = surface, nearest_spot(surface, position)

    def leave(self) -> None:
        """Have no path, and keep to no surface."""
        self.clear()
        self.surface = None

    def track(self, position: Vec) -> float:
        """Move its spot along with the traveller. Returns how far apart the two were left by that (m)."""
        assert self.surface is not None
        self.spot = slide(self.surface, self.spot, position[0], position[1])
        miss = math.dist(self.spot.point, position)
        if miss > _ASTRAY and (
            self.off(position) > _ASTRAY or abs(self.spot.point[2] - position[2]) > 0.7 * _STOREY
        ):
            self.spot = nearest_spot(self.surface, position)
        return miss

    def off(self, position: Vec) -> float:
        """Return how far the traveller is from its surface, as seen from above."""
        return pm.flat_distance(self.spot.point, position)

    def clear(self) -> None:
        """Have no path."""
        self.path: Path | None = None
        self.corner, self.left, self.best, self.hidden, self.stalled = 1, math.inf, math.inf, 0.0, 0.0
        self.asked, self.has_turn = None, False

    @property
    def _stored_corners(self) -> tuple[Vec, ...] | None:
        return None if self.path is None else tuple(corner.point for corner in self.path.corners)

    def follow(self, path: Path) -> None:
        """Start on another path. It keeps its turn at a bottleneck that it still has to pass the same way."""
        old, kept = self.bottleneck(), (self.asked, self.has_turn)
        self.clear()
        self.path, self.left, self.best = path, path.left[0], path.left[0]
        self.surface, self.spot = path.surface, path.corners[0]
        if old is not None and (new := self.bottleneck()) is not None:
            cells = dict(old.cells)
            if any(pm.dot(cells.get(cell, pm.ZERO), heading) > 0.5 for cell, heading in new.cells):
                self.asked, self.has_turn = kept

    def advance(self, position: Vec, radius: float, dt: float) -> None:
        """Take in where the traveller is now."""
        if (path := self.path) is None:
            return
        before, corners, spot = self.bottleneck(), path.corners, self.spot
        while self.corner + 1 < len(corners) and self._may_cut(path, spot, position, radius):
            self.corner += 1
        aim = corners[self.corner].point
        self.hidden = 0.0 if is_in_sight(path.surface, spot, aim) else self.hidden + dt
        self.left = path.left[self.corner] + pm.flat_distance(position, aim)
        if before is not None and self.bottleneck() is not before:
            self.asked, self.has_turn = None, False
        if self.left <= self.best - _PROGRESS:
            self.best, self.stalled = self.left, 0.0
        self.best, self.stalled = (
            self.left if self.left > self.best + _SETBACK else self.best,
            self.stalled + dt,
        )

    def _may_cut(self, path: Path, spot: Spot, position: Vec, radius: float) -> bool:
        corner, following = (each.point for each in path.corners[self.corner : self.corner + 2])
        if pm.flat_distance(position, corner) < 0.3 * radius:
            return True
        if not is_in_sight(path.surface, spot, following):
            return False
        tariff = path.tariff
        return tariff is None or tariff.along((spot.point, following)) <= tariff.along(
            (spot.point, corner, following)
        )

    def ahead(self) -> list[Vec]:
        """Return the corners that are left."""
        return [] if self.path is None else [corner.point for corner in self.path.corners[self.corner :]]

    def aim(self) -> Vec:
        assert self.path is not None
        return self.path.corners[self.corner].point

    def bottleneck(self) -> Bottleneck | None:
        """Return the bottleneck that it is in, or else the next."""
        for bottleneck in () if self.path is None else self.path.bottlenecks:
            if self.left > bottleneck.end - _CLEARED:
                return bottleneck
        return None

    def doorways(self, within: float) -> list[Doorway]:
        """Return the doorways that it is in, and those that start within this distance."""
        ways = () if self.path is None else self.path.doorways
        return [way for way in ways if way.end < self.left < way.start + within]


def eased(surface: Surface, start: Spot, points: Sequence[Vec], goal: Spot, radius: float) -> list[Spot]:
    """Return the corners of a shortest way, each moved a little away from what it bends round."""
    bends = zip(points, points[1:], points[2:], strict=False)
    return [start, *(_eased(surface, *bend, _ELBOW * radius) for bend in bends), goal]


def _eased(surface: Surface, before: Vec, corner: Vec, after: Vec, elbow: float) -> Spot:
    outward = flat_direction(pm.ZERO, pm.add(flat_direction(before, corner), flat_direction(after, corner)))
    spot = nearest_spot(surface, pm.add_scaled(corner, outward, 1e-3))
    far_side = look(surface, spot, *pm.add_scaled(corner, outward, 2 * elbow)[:2])[0]
    return look(
        surface, spot, *pm.add_scaled(corner, outward, 0.5 * pm.flat_distance(far_side.point, corner))[:2]
    )[0]


def _doorways(
    corners: Sequence[Spot], left: Sequence[float], radius: float, door: Hashable, prism: Prism
) -> Iterator[Doorway]:
    import shapely

    outline = prism.outline.buffer(radius, quad_segs=2)
    for index, (a, b) in enumerate(itertools.pairwise(corner.point for corner in corners)):
        if min(a[2], b[2]) < prism.high and max(a[2], b[2]) > prism.low - _STOREY:
            inside = shapely.get_coordinates(
                outline.intersection(shapely.LineString([a[:2], b[:2]]))
            ).tolist()
            if places := [left[index] - math.dist(a[:2], point) for point in inside]:
                yield Doorway(max(places), min(places), door)


def _narrow_places(
    surface: Surface, corners: Sequence[Spot], left: Sequence[float], radius: float
) -> Iterator[Bottleneck]:
    for index, (spot, end) in enumerate(itertools.pairwise(corners)):
        heading, length = flat_direction(spot.point, end.point), left[index] - left[index + 1]
        distances = [i * _SAMPLE for i in range(math.ceil(length / _SAMPLE))]
        points = [pm.add_scaled(spot.point, heading, distance)[:2] for distance in distances]
        for i in surface.near_a_border(points, radius + 0.5 * _PASSING):
            spot = look(surface, spot, *points[i])[0]
            if (middle := middle_if_narrow(surface, spot, radius)) is not None:
                cell = round(middle[0] / _CELL), round(middle[1] / _CELL), round(middle[2] / _STOREY)
                yield Bottleneck(left[index] - distances[i], left[index] - distances[i], ((cell, heading),))


def middle_if_narrow(surface: Surface, spot: Spot, radius: float) -> Vec | None:
    """Return the middle of the shortest line across a surface through a spot, if two could not pass there."""
    (x, y, _), middle, width = spot.point, None, 2.0 * radius + _PASSING
    for dx, dy in _AXES:
        one, wall = look(surface, spot, x + width * dx, y + width * dy)
        if wall is not None:
            rest = width - pm.flat_distance(one.point, spot.point)
            other, wall = look(surface, spot, x - rest * dx, y - rest * dy)
            if wall is not None:
                width = pm.flat_distance(one.point, other.point)
                middle = pm.scale(pm.add(one.point, other.point), 0.5)
    return middle


def _joined(places: Iterator[Bottleneck]) -> tuple[Bottleneck, ...]:
    runs: list[list[Bottleneck]] = []
    for place in places:
        if not runs or runs[-1][-1].end - place.start > _BREATHER:
            runs.append([])
        runs[-1].append(place)
    return tuple(
        Bottleneck(run[0].start, run[-1].end, tuple(dict(p.cells[0] for p in run).items())) for run in runs
    )
