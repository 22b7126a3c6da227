"""SiteMap: a navigator's links, doors and obstacles, and the carved navmeshes that follow from them."""

from __future__ import annotations

import functools
from collections.abc import Hashable, Iterable, Sequence
from typing import Any

import numpy as np
from msgspec import Struct

from bulletmovers.bullet import bodies
from bulletmovers.core.errors import BulletMoversError
from bulletmovers.core.pose import Vec
from bulletmovers.core.state import Stateful
from bulletmovers.core.stored import Count, Size, record_type
from bulletmovers.kinematics.assemblies import Assemblies
from bulletmovers.kinematics.pose_table import PoseTable
from bulletmovers.navigation.carrier import CarrierLink
from bulletmovers.navigation.carved_navmesh import CarvedNavmesh, Conditions, Network
from bulletmovers.navigation.doors import Door
from bulletmovers.navigation.frame import SiteFrame
from bulletmovers.navigation.landings import Berths, Level
from bulletmovers.navigation.links import Link
from bulletmovers.navigation.obstacles import Obstacles
from bulletmovers.navmesh.carving import Prism, carved
from bulletmovers.navmesh.surface import Fit, Surface

_StoredFit: Any = record_type(**dict.fromkeys(Fit._fields, Size))


class StoredMesh(Struct):
    """A navmesh that was given to `send`. The world that loads a state may never have seen it."""

    vertices: Sequence[Vec]
    triangles: Sequence[tuple[Count, Count, Count]]
    fit: _StoredFit

    def __post_init__(self) -> None:
        if not len(self.triangles) or np.max(self.triangles) >= len(self.vertices):
            raise ValueError("its triangles do not fit its vertices")

    @staticmethod
    def of(mesh: Any) -> StoredMesh:
        return StoredMesh(mesh.vertices, mesh.triangles, mesh.fit._asdict())

    def among(self, known: Iterable[Surface]) -> Surface:
        """Return the known surface that is the same as this, or else a new one."""
        vertices, triangles, fit = np.array(self.vertices), np.array(self.triangles), Fit(**self.fit)
        for mesh in known:
            if (
                mesh.fit == fit
                and np.array_equal(mesh.vertices, vertices)
                and np.array_equal(mesh.triangles, triangles)
            ):
                return mesh
        return Surface(vertices, triangles, fit)


class SiteMap(Stateful):
    """All that a navigator knows of its level."""

    def __init__(self, frame: SiteFrame, poses: PoseTable, assemblies: Assemblies) -> None:
        self.frame, self._poses, self._assemblies, self.obstacles = frame, poses, assemblies, Obstacles(frame)
        self.links: list[Link] = []
        self.charts: dict[Surface, CarvedNavmesh] = {}
        """For each navmesh that is in use."""
        self.conditions = Conditions((), (), ())
        """As the last survey found them."""

    def use(self, mesh: Surface) -> CarvedNavmesh:
        if mesh not in self.charts:
            self.charts[mesh] = self._chart(mesh, self.links)
        return self.charts[mesh]

    def add(self, link: Link, mesh: Surface) -> bool:
        """Add a link, unless it is a carrier with no landings on this mesh. Returns whether it did."""
        links = [*self.links, link]
        if isinstance(link, (CarrierLink, Door)):
            self._check_new(link)
            charts = {surface: self._chart(surface, links) for surface in dict.fromkeys((mesh, *self.charts))}
            if isinstance(link, CarrierLink) and link not in charts[mesh].berths:
                return False
            self.charts = charts
        self.links = links
        return True

    def survey(self) -> None:
        """Take in what has moved or been switched."""
        doors = [link for link in self.links if isinstance(link, Door)]
        blockages, areas = self.obstacles.survey([door.deck.token for door in doors if door.is_stuck()])
        areas += filter(None, (door.area() for door in doors))
        self.take(Conditions(tuple(blockages), tuple(areas), tuple(link.enabled for link in self.links)))

    def take(self, conditions: Conditions) -> None:
        self.conditions = conditions
        self.charts = {mesh: chart.under(conditions) for mesh, chart in self.charts.items()}

    def no_obstacles(self, body_ids: Sequence[int]) -> set[int]:
        """Return these bodies, the carriers and the doors, with all that is fixed to them."""
        roots = [*body_ids, *_machines(self.links)]
        known = {part for root in roots for part in self._assemblies.hanging_from(root)}
        return known if self.frame.deck is None else known | {self.frame.deck.id}

    def _check_new(self, link: CarrierLink | Door) -> None:
        ids, taken = (
            _machines([link]),
            _machines(
                [each for each in self.links if not (isinstance(each, CarrierLink) and each.is_gone())]
            ),
        )
        if twice := [i for i in ids if i in taken or ids.count(i) > 1]:
            raise BulletMoversError(f"body {twice[0]} is a carrier or a door already")

    def _chart(self, mesh: Surface, links: Sequence[Link]) -> CarvedNavmesh:
        carriers = [link for link in links if isinstance(link, CarrierLink)]
        doors = [link for link in links if isinstance(link, Door)]
        floor = _without(mesh, [prism for carrier in carriers for prism in carrier.sweep()])
        berths = {}
        if carriers:
            level = self._level(links)
            berths = {each: each.berths_on(floor, level) for each in carriers if each.has_body()}
        halls = [door for carrier in carriers for door in carrier.doors() if not door.rides]
        cuts = [*(door.shut for door in halls), *(door.open for door in (*halls, *doors))]
        _without(floor, cuts[-1:])  # which refuses a new door that leaves no floor
        shut: dict[Hashable, Prism] = {door: door.shut for door in doors}
        # The cutting is put off, as more doors may come.
        bare = functools.cache(lambda: Network(_without(floor, cuts), shut))
        landed: dict[Hashable, Berths] = {key: each for key, each in berths.items() if each}
        return CarvedNavmesh(bare, mesh.fit, landed, shut, self.conditions)

    def _level(self, links: Sequence[Link]) -> Level:
        client, deck = self.frame.client, self.frame.deck
        floors = {i for i in bodies.all_ids(client) if not bodies.mass(client, i).kg} - set(_machines(links))
        still = {
            i
            for i in floors
            if (own := self._poses.find(i)) is None
            or (deck is not None and self._assemblies.root_of(own.token) == deck.id)
        }
        return Level(floors, still - {token.body_id for token in self.obstacles.tokens()})


def _machines(links: Sequence[Link]) -> list[int]:
    """Return the ids of the carriers' decks and the doors that are still there."""
    carriers = [link for link in links if isinstance(link, CarrierLink)]
    doors = [
        *(link for link in links if isinstance(link, Door)),
        *(door for each in carriers for door in each.doors()),
    ]
    return [each.deck.id for each in carriers if each.has_body()] + [
        each.deck.id for each in doors if each.has_body()
    ]


def _without(surface: Surface, prisms: Sequence[Prism]) -> Surface:
    if (rest := carved(surface, prisms)) is None:
        raise BulletMoversError("the whole navmesh lies in the way of its carriers and doors")
    return rest
