"""Chart: one navmesh as it is now, with the carriers' ways and the obstacles cut out."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence

from bulletmovers.core.errors import BulletMoversError
from bulletmovers.navigation.carrier import Carrier
from bulletmovers.navigation.landings import Berths, Landing, Level, berths_of
from bulletmovers.navigation.way import search
from bulletmovers.navmesh.carving import Prism, carved
from bulletmovers.navmesh.surface import Spot, Surface, nearest_spot


class Network:
    """A surface, and the lengths of the walks on it. Immutable."""

    def __init__(self, surface: Surface) -> None:
        self.surface = surface
        self.spot_of: Callable[[Landing], Spot] = functools.cache(lambda at: nearest_spot(surface, at.entry))
        self.length = functools.lru_cache(1024)(self._length)

    def _length(self, start: Spot, goal: Spot) -> float:
        found = search(self.surface, start, goal)
        return math.inf if found is None else found.cost


class Chart:
    """Immutable."""

    def __init__(self, bare: Network, berths: dict[Carrier, Berths], prisms: tuple[Prism, ...] = ()) -> None:
        self.bare, self.berths, self.prisms = bare, berths, prisms
        """`bare` has no obstacles."""

    @staticmethod
    def of(surface: Surface, carriers: Sequence[Carrier], level: Level) -> Chart:
        bare = carved(surface, [prism for carrier in carriers for prism in carrier.sweep])
        if bare is None:
            raise BulletMoversError("the whole navmesh lies in the way of its carriers")
        found = {carrier: berths_of(carrier, bare, level) for carrier in carriers if carrier.has_body()}
        return Chart(Network(bare), {carrier: berths for carrier, berths in found.items() if berths})

    def among(self, prisms: tuple[Prism, ...]) -> Chart:
        return self if prisms == self.prisms else Chart(self.bare, self.berths, prisms)

    @functools.cached_property
    def open(self) -> Network:
        """Without the floor that obstacles take up."""
        surface = self.clear_part(self.bare.surface)
        return self.bare if surface is self.bare.surface else Network(surface)

    def clear_part(self, surface: Surface) -> Surface:
        """Where obstacles cover it all, they can only be felt."""
        return carved(surface, self.prisms) or surface
