"""CarvedNavmesh: one navmesh as it is now, with the carriers' ways and the obstacles cut out."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Hashable, Mapping, Sequence

from msgspec import Struct
from msgspec.structs import astuple

from bulletmovers.core.pose import Vec
from bulletmovers.navigation.areas import Area, Tariff, WeightedGraph
from bulletmovers.navigation.corridor import Path, eased
from bulletmovers.navigation.landings import Berths
from bulletmovers.navigation.trip import Wait
from bulletmovers.navmesh.carving import Prism, carved
from bulletmovers.navmesh.search import Search
from bulletmovers.navmesh.surface import Fit, Spot, Surface, nearest_spot, triangles_at


class Blockage(Struct, frozen=True):
    """An obstacle or a forbidden area, and what to say of it to those whom it stops."""

    prism: Prism
    wait: Wait
    is_solid: bool


class Conditions(Struct, frozen=True):
    """All that can change in a level, and makes travellers plan again if it does."""

    blockages: tuple[Blockage, ...]
    areas: tuple[Area, ...]
    enabled: tuple[bool, ...]
    """For each link."""


class Network:
    """A surface with its areas and doors, and the cheapest walks on it. It never changes."""

    def __init__(self, surface: Surface, doors: Mapping[Hashable, Prism], areas: Sequence[Area] = ()) -> None:
        self.surface, self._doors, self._tariff = surface, doors, Tariff(areas) if areas else None
        self.spot_at: Callable[[Vec], Spot] = functools.lru_cache(1024)(
            functools.partial(nearest_spot, surface)
        )
        self._walk = functools.lru_cache(1024)(self._cheapest)

    def cost(self, start: Spot, goal: Spot) -> float:
        """Return the cost of a walk, in metres of plain floor. It is infinite if there is no way."""
        return self._walk(start, goal)[0]

    def path(self, start: Spot, goal: Spot, radius: float) -> Path | None:
        points = self._walk(start, goal)[1]
        return self.path_through(eased(self.surface, start, points, goal, radius), radius) if points else None

    def path_through(self, corners: Sequence[Spot], radius: float) -> Path:
        return Path.through(self.surface, corners, radius, self._doors, self._tariff)

    def _cheapest(self, start: Spot, goal: Spot) -> tuple[float, list[Vec]]:
        surface, tariff = self.surface, self._tariff
        root = Search(
            surface, start.point, triangles_at(surface, start), goal.point, triangles_at(surface, goal)
        ).run()
        if root is None:
            return math.inf, []
        length, points = root.cost, [root.point]
        while (root := root.parent) is not None:
            points.insert(0, root.point)
        if tariff is None or (cost := tariff.along(points)) < length + 1e-6:
            return length, points
        detour = self._graph.cheapest(start, goal) or points
        return min((cost, points), (tariff.along(detour), detour))

    @functools.cached_property
    def _graph(self) -> WeightedGraph:
        assert self._tariff is not None
        return WeightedGraph(self.surface, self._tariff)


class CarvedNavmesh:
    """What the travellers who share a navmesh plan on. It never changes, so a new one means new plans.

    Args:
        bare: returns the navmesh without the space that carriers and doors take up.
        fit: the navmesh's.
        berths: where each carrier meets that.
        doors: the space that each door on it takes up when it is shut.
        conditions: how the level is now.
    """

    def __init__(
        self,
        bare: Callable[[], Network],
        fit: Fit,
        berths: Mapping[Hashable, Berths],
        doors: Mapping[Hashable, Prism],
        conditions: Conditions,
    ) -> None:
        self._bare, self.fit, self.berths, self.conditions, self._doors = bare, fit, berths, conditions, doors
        self.clear_part: Callable[[Surface], Network] = functools.cache(self._clear_part)
        """Returns a surface without the floor that is blocked. If all is, it can only be felt for."""

    def under(self, conditions: Conditions) -> CarvedNavmesh:
        return (
            self
            if conditions == self.conditions
            else CarvedNavmesh(self._bare, self.fit, self.berths, self._doors, conditions)
        )

    @functools.cached_property
    def bare(self) -> Network:
        return self._bare()

    @functools.cached_property
    def open(self) -> Network:
        """The floor that can be walked on now."""
        return self.clear_part(self.bare.surface)

    def _clear_part(self, surface: Surface) -> Network:
        # To `carved`, a prism blocks the floors on which a body would meet it. An area blocks those within
        # it.
        prisms = [
            prism
            if is_solid
            else Prism(prism.outline, prism.low + self.fit.height, prism.high + self.fit.step)
            for prism, _, is_solid in map(astuple, self.conditions.blockages)
        ]
        return Network(carved(surface, prisms) or surface, self._doors, self.conditions.areas)
