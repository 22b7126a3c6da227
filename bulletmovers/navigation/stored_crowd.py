"""StoredCrowd: a navigator's travellers and trips, as a world state holds them."""

from __future__ import annotations

from collections.abc import Mapping, MutableMapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from bulletmovers.agents.agent_mover import AgentMover
from bulletmovers.bullet import bodies
from bulletmovers.core import checks, records
from bulletmovers.core.checks import optional
from bulletmovers.core.records import Accessor, Check, Field, each, mapping, record
from bulletmovers.navigation.areas import Area
from bulletmovers.navigation.carved_navmesh import Blockage, Conditions
from bulletmovers.navigation.crowd import Crowd
from bulletmovers.navigation.crowd_agent import CrowdAgent
from bulletmovers.navigation.links import Crossing, Passage, Phase
from bulletmovers.navigation.locomotion import Arc
from bulletmovers.navigation.obstacles import Measured
from bulletmovers.navigation.priority import Rank, State
from bulletmovers.navigation.site_map import SiteMap
from bulletmovers.navigation.trip import STATES, Journey, Wait
from bulletmovers.navigation.yielding import Yielding
from bulletmovers.navmesh.carving import Prism
from bulletmovers.navmesh.surface import Fit, Surface
from bulletmovers.sim.schedule import Task
from bulletmovers.vehicles.vehicle import Vehicle

_TEXT: Check[str] = partial(checks.instance, kind=str)
_RANK = record(Rank, doing=checks.number, distance=checks.number, removes=checks.integer)
_WAIT = record(Wait, cause=_TEXT, cure=_TEXT)
_PRISM = record(
    Prism.through, outline=each(partial(checks.floats, size=2)), low=checks.number, high=checks.number
)
_CONDITIONS = record(
    Conditions,
    blockages=each(record(Blockage, prism=_PRISM, wait=_WAIT, is_solid=checks.flag)),
    areas=each(record(Area, prism=_PRISM, cost=checks.positive)),
    enabled=each(checks.flag),
)
_TRAVELLER: dict[str, Check[Any]] = {
    "state": records.member(State),
    "goal": checks.vector,
    "home": optional(checks.vector),
    "needs_a_plan": checks.flag,
    "decided": checks.number,
    "sought": checks.number,
    "blocked": optional(_WAIT),
    "arc": optional(record(Arc, sign=partial(checks.choice, choices=(1.0, -1.0)), curvature=checks.number)),
    "passage": optional(
        record(Passage, phase=records.member(Phase), place=checks.vector, since=checks.number)
    ),
    "ticket": optional(checks.number),
    "far_end": optional(checks.vector),
    "rank": _RANK,
    "velocity": partial(checks.floats, size=2),
    "swerve": checks.number,
    "pressure": checks.non_negative,
}
"""The attributes of a CrowdAgent that are stored as they are. Those of its corridor and its trip follow."""
_CORRIDOR: dict[str, Check[Any]] = {
    "corner": partial(checks.integer, least=1),
    "left": records.or_infinite,
    "best": records.or_infinite,
    "hidden": checks.non_negative,
    "stalled": checks.non_negative,
    "asked": optional(checks.number),
    "has_turn": checks.flag,
}
_TRIP: dict[str, Check[Any]] = {
    "number": checks.integer,
    "goal": checks.vector,
    "deadline": records.or_infinite,
    "state": partial(checks.choice, choices=STATES),
    "reason": optional(_TEXT),
    "since": optional(checks.number),
    "missed": each(checks.integer),
}


class _GivenMesh(NamedTuple):
    """A navmesh that was given to `send`. The world that loads the state may never have seen it."""

    surface: Surface

    def as_record(self) -> dict[str, Any]:
        return {
            "vertices": self.surface.vertices,
            "triangles": self.surface.triangles,
            "fit": self.surface.fit,
        }


class StoredCrowd(NamedTuple):
    crowd: Crowd
    site: SiteMap
    own_mesh: Surface
    journeys: MutableMapping[int, Journey]
    """Those that someone still holds, by their numbers. A loaded trip with such a number is that one."""
    task: Task

    def field(self) -> Field:
        return Accessor(self._read, self._load, last=True).field(self._checked)

    def _read(self) -> dict[str, Any]:
        agents = [agent for agent in self.crowd.agents.values() if agent.body.exists()]
        used = (mesh for agent in agents for mesh in (agent.mesh, (agent.journey or agent).mesh))
        meshes = list(dict.fromkeys([self.own_mesh, *used]))
        return {
            "navmeshes": [_GivenMesh(mesh) for mesh in meshes[1:]],
            "links": [records.values_of(link.fields()) for link in self.site.links],
            "obstacles": self.site.obstacles.tokens(),
            "measured": self.site.obstacles.measurements(),
            "conditions": self.site.conditions,
            "surveyed": self.crowd.surveyed,
            "travellers": [_read_traveller(agent, meshes) for agent in agents],
        }

    def _checked(self, name: str, data: Any) -> dict[str, Any]:
        links, fit = self.site.links, record(Fit, **dict.fromkeys(Fit._fields, checks.non_negative))
        mesh = record(
            self._mesh_like, vertices=each(checks.vector), triangles=each(each(checks.integer, 3)), fit=fit
        )
        values = mapping(
            navmeshes=each(mesh),
            links=each(lambda label, item: (label, item), len(links)),
            obstacles=each(partial(bodies.checked_token, self.site.frame.client)),
            measured=each(optional(record(Measured, prism=_PRISM, place=each(checks.number)))),
            conditions=optional(_CONDITIONS),
            surveyed=checks.number,
        )(name, data)
        given = zip(values["links"], links, strict=True)
        values["links"] = [
            records.checked_values(label, item, link.fields()) for (label, item), link in given
        ]
        return values | mapping(travellers=each(_traveller_check(len(values["navmeshes"]), len(links))))(
            name, data
        )

    def _mesh_like(self, vertices: Any, triangles: Any, fit: Fit) -> _GivenMesh:
        for known in self.site.charts:
            if (
                known.fit == fit
                and np.array_equal(known.vertices, vertices)
                and np.array_equal(known.triangles, triangles)
            ):
                return _GivenMesh(known)
        if not triangles or np.max(triangles) >= len(vertices):
            raise ValueError("its triangles do not fit its vertices")
        return _GivenMesh(Surface(np.array(vertices), np.array(triangles), fit))

    def _load(self, values: Mapping[str, Any]) -> None:
        crowd, site = self.crowd, self.site
        for link, stored in zip(site.links, values["links"], strict=False):
            for key, (owner, attribute, _) in link.fields().items():
                setattr(owner, attribute, stored[key])
        site.obstacles.set_measurements(values["obstacles"], values["measured"])
        if values["conditions"] is None:
            site.survey()
        else:  # the level may have changed since, and the travellers must learn of that when they would have
            site.take(values["conditions"])
        movers = {
            task.bodies[0].body_id: task.controller
            for task in self.task.schedule.tasks()
            if isinstance(task.controller, (AgentMover, Vehicle)) and task.has_its_bodies()
        }
        meshes = [self.own_mesh, *(mesh.surface for mesh in values["navmeshes"])]
        listed = {each["body"]: each for each in values["travellers"] if each["body"] in movers}
        crowd.start_anew(values["surveyed"])
        agents = {
            body: crowd.agent_for(movers[body], meshes[each["navmesh"]]) for body, each in listed.items()
        }
        for body, stored in listed.items():
            journey = stored["trip"] and self._journey(stored["trip"], meshes, agents[body])
            self._load_traveller(agents[body], stored, journey, agents)

    def _journey(self, stored: Mapping[str, Any], meshes: list[Surface], agent: CrowdAgent) -> Journey:
        mesh, known = meshes[stored["navmesh"]], self.journeys.get(stored["number"])
        self.site.use(mesh)
        if known is None or known.body_id != agent.body.part.id:
            known = self.journeys[stored["number"]] = Journey(
                0, agent.body.part.id, stored["goal"], mesh, 0.0
            )
        path = agent.body.orders.path if stored["has_its_mover"] else None
        vars(known).update({key: stored[key] for key in _TRIP} | {"mesh": mesh, "path": path, "tick": -1})
        return known

    def _load_traveller(
        self,
        agent: CrowdAgent,
        stored: Mapping[str, Any],
        journey: Journey | None,
        agents: Mapping[int, CrowdAgent],
    ) -> None:
        """If what is stored cannot be so in this world, the traveller plans anew from where it is."""
        crossing, yielding, progress = stored["crossing"], stored["yielding"], dict(stored["corridor"])
        if crossing is not None:
            crossing = Crossing(self.site.links[crossing["link"]], crossing["on"], crossing["off"])
        if yielding is not None:
            askers = tuple(agents[body] for body in yielding["askers"] if body in agents)
            yielding = Yielding(**yielding | {"askers": askers}) if askers else None
        values = {key: stored[key] for key in _TRAVELLER} | {"crossing": crossing, "yielding": yielding}
        corners = progress.pop("corners") or ()
        if _is_consistent(values, len(corners), progress["corner"], agent):
            agent.resume(values | {"journey": journey}, corners, progress)
        else:
            agent.resume({"journey": journey, "needs_a_plan": True}, (), {})


def _is_consistent(values: Mapping[str, Any], corners: int, corner: int, agent: CrowdAgent) -> bool:
    state, crossing, passage = values["state"], values["crossing"], values["passage"]
    if crossing is not None and any((end or 0) >= len(crossing.link.ends(agent)) for end in crossing[1:]):
        return False
    walks = (
        passage.phase in (Phase.ENTERING, Phase.LEAVING) if passage else state in (State.FOLLOW, State.QUEUE)
    )
    return (
        (state is State.CROSS) == (passage is not None)
        and (passage is None or crossing is not None)
        and (state is State.YIELD) == (values["yielding"] is not None)
        and (corner < corners if corners else not walks or values["arc"] is not None)
    )


def _read_traveller(agent: CrowdAgent, meshes: list[Surface]) -> dict[str, Any]:
    journey, crossing, yielding, path = agent.journey, agent.crossing, agent.yielding, agent.corridor.path
    corners = None if path is None else [corner.point for corner in path.corners]
    trip = journey and {key: getattr(journey, key) for key in _TRIP} | {
        "navmesh": meshes.index(journey.mesh),
        "has_its_mover": journey.path is not None and journey.path == agent.body.orders.path,
    }
    return {key: getattr(agent, key) for key in _TRAVELLER} | {
        "body": agent.body.part.id,
        "navmesh": meshes.index(agent.mesh),
        "trip": trip,
        "corridor": {key: getattr(agent.corridor, key) for key in _CORRIDOR} | {"corners": corners},
        "crossing": crossing and crossing._asdict() | {"link": crossing.link.number},
        "yielding": yielding
        and yielding._asdict() | {"askers": [each.body.part.id for each in yielding.askers]},
    }


def _traveller_check(meshes: int, links: int) -> Check[dict[str, Any]]:
    """Return the check for one traveller, given the numbers of stored navmeshes and of links."""
    mesh, end = partial(checks.integer, most=meshes), optional(checks.integer)
    return mapping(
        body=checks.integer,
        navmesh=mesh,
        trip=optional(mapping(navmesh=mesh, has_its_mover=checks.flag, **_TRIP)),
        corridor=mapping(corners=optional(each(checks.vector)), **_CORRIDOR),
        crossing=optional(mapping(link=partial(checks.integer, most=links - 1), on=end, off=end)),
        yielding=optional(
            mapping(askers=each(checks.integer), rank=_RANK, origin=checks.vector, is_trapped=checks.flag)
        ),
        **_TRAVELLER,
    )
