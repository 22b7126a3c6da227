"""Crowd: a navigator's travellers, and one round of their decisions."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from msgspec import Struct

from bulletmovers.agents.agent_mover import AgentMover
from bulletmovers.bullet.bodies import StoredBody
from bulletmovers.core import pose as pm
from bulletmovers.core.paths import PathAhead
from bulletmovers.core.signal import FirstError, Signal
from bulletmovers.core.state import State, Stateful
from bulletmovers.core.stored import Count, Number, Record, load_record, record_of, record_type
from bulletmovers.kinematics.clock import Clock
from bulletmovers.navigation import avoidance, priority
from bulletmovers.navigation.carved_navmesh import Conditions
from bulletmovers.navigation.crowd_agent import CrowdAgent
from bulletmovers.navigation.links import Link, Neighbour, Round, Traveller
from bulletmovers.navigation.locomotion import locomotion_of
from bulletmovers.navigation.obstacles import Measured
from bulletmovers.navigation.queueing import Admitted, in_the_way
from bulletmovers.navigation.site_map import SiteMap, StoredMesh
from bulletmovers.navigation.trip import Stranded, Trip
from bulletmovers.navmesh.surface import Surface
from bulletmovers.vehicles.vehicle import Vehicle

_SURVEY = 0.3  # s between looks at the obstacles
_BLOCKED = 1.0  # s without getting on, after which a traveller feels for what is in its way
UNDONE = "the world was restored to before it began"

_StoredTrip = record_type(Trip, navmesh=Count, has_its_mover=bool)
_StoredTraveller: Any = record_type(CrowdAgent, body=Count, navmesh=Count, trip=_StoredTrip | None)


class StoredCrowd(Struct):
    """A navigator's travellers and what it knows of its level, as a world state holds them."""

    navmeshes: tuple[StoredMesh, ...]
    """Those that are in use. Their numbers start at 1, after the navigator's own."""
    links: tuple[Record, ...]
    obstacles: tuple[StoredBody, ...]
    measured: tuple[Measured | None, ...]
    conditions: Conditions | None
    surveyed: Number
    travellers: tuple[_StoredTraveller, ...]

    def __post_init__(self) -> None:
        for each in self.travellers:
            if max(each["navmesh"], (each["trip"] or each)["navmesh"]) > len(self.navmeshes):
                raise ValueError(f"body {each['body']} is on a navmesh that it lacks")
            if each["crossing"] is not None and each["crossing"].link >= len(self.links):
                raise ValueError(f"body {each['body']} crosses a link that it lacks")


class Crowd(Stateful):
    """All who were ever sent, as long as their movers last.

    Args:
        site: the level.
        clock: the world's.
        ended: is fired with `(trip, reached)`.
    """

    def __init__(self, site: SiteMap, clock: Clock, ended: Signal) -> None:
        self._site, self._clock, self._ended = site, clock, ended
        self.agents: dict[int, CrowdAgent] = {}
        """By the id() of their movers, which need not be hashable."""
        self.surveyed = -_SURVEY

    def _load(self, state: State) -> None:
        self.abandon_trips()  # those of the snapshot are loaded after this
        super()._load(state)

    def abandon_trips(self) -> None:
        """Have all trips fail, without a signal."""
        for agent in self.agents.values():
            if agent.trip is not None:
                agent.trip._report("failed", UNDONE)

    def stored(self, own_mesh: Surface) -> StoredCrowd:
        """Return what a world state holds of it and its level."""
        site, agents = self._site, [agent for agent in self.agents.values() if agent.body.exists()]
        used = (
            mesh
            for agent in agents
            for mesh in (agent.mesh, agent.journey._mesh if agent.journey else own_mesh)
        )
        meshes = list(dict.fromkeys([own_mesh, *used]))
        return StoredCrowd(
            tuple(map(StoredMesh.of, meshes[1:])),
            tuple(map(record_of, site.links)),
            tuple(map(StoredBody, site.obstacles.tokens())),
            tuple(site.obstacles.measurements()),
            site.conditions,
            self.surveyed,
            tuple(_stored_traveller(agent, meshes) for agent in agents),
        )

    def resume(
        self,
        stored: StoredCrowd,
        own_mesh: Surface,
        movers: Mapping[int, AgentMover | Vehicle],
        trip_for: Callable[[int, int, Surface], Trip],
    ) -> None:
        """Take on the travellers of a world state, without a signal.

        Args:
            stored: that state's crowd.
            own_mesh: the navigator's.
            movers: all in the world, by the ids of their bodies.
            trip_for: takes a trip's number, its body's id and its mesh, and returns the Trip to load it into.
        """
        site = self._site
        site.obstacles.set_measurements([body.token for body in stored.obstacles], stored.measured)
        if stored.conditions is None:
            site.survey()
        else:  # the level may have changed since, and the travellers must learn of that when they would have
            site.take(stored.conditions)
        self.abandon_trips()
        self.agents, self.surveyed = {}, stored.surveyed
        meshes = [own_mesh, *(mesh.among(site.charts) for mesh in stored.navmeshes)]
        records = {each["body"]: each for each in stored.travellers if each["body"] in movers}
        agents = {
            body: self.agent_for(movers[body], meshes[each["navmesh"]]) for body, each in records.items()
        }
        for body, record in records.items():
            agent = agents[body]
            if (sent := record["trip"]) is not None:
                site.use(mesh := meshes[sent["navmesh"]])
                agent.journey = trip = trip_for(sent["number"], body, mesh)
                trip._mesh = mesh
                trip._begin(agent.body.path if sent["has_its_mover"] else None, -1)
                load_record(sent, trip)
            agent.resume(record, site.links, agents)

    def agent_for(self, mover: AgentMover | Vehicle, mesh: Surface) -> CrowdAgent:
        """Return a mover's traveller, which joins the crowd if it is new."""
        chart = self._site.use(mesh)
        if id(mover) not in self.agents:
            self.agents[id(mover)] = CrowdAgent(locomotion_of(mover, self._site.frame), mesh, chart)
        return self.agents[id(mover)]

    def start(self, agent: CrowdAgent, trip: Trip, errors: FirstError) -> None:
        """Send a traveller off. Handlers of its last path and trip may give orders that replace this one."""
        path = None
        try:
            path = agent.body.take_path(trip._goal)
        except Exception as error:  # a handler's
            errors.keep(error)
            path = agent.body.path
        old = agent.trip
        trip._begin(path, self._clock.ticks)
        agent.begin(trip)
        self.surveyed = -_SURVEY
        if old is not None and old is not trip:
            old._report("failed", "it was replaced by another trip")
            errors.call(self._ended.fire, old, False)

    def cancel(self, trip: Trip, errors: FirstError) -> None:
        for agent in [each for each in self.agents.values() if each.trip is trip]:
            self._end(agent, trip, "it was cancelled", errors)

    def paths_ahead(self) -> list[PathAhead]:
        return [path for agent in self.agents.values() if agent.body.exists() and (path := agent.ahead())]

    def disband(self, errors: FirstError) -> None:
        agents, self.agents = self.agents, {}
        for agent in agents.values():
            if agent.trip is not None:
                self._end(agent, agent.trip, "its Navigator was destroyed", errors)
            elif agent.body.path is None:
                agent.body.mover._guide(None)

    def update(self, dt: float, errors: FirstError) -> bool:
        """Run a round. Returns whether a trip was sent in this very tick, and so has yet to start."""
        calls: list[Callable[[], object]] = []  # handlers may do anything, so they come last
        clock, site = self._clock, self._site

        def end(agent: CrowdAgent, reason: str | None) -> None:
            if agent.trip is not None:
                calls.append(functools.partial(self._end, agent, agent.trip, reason, errors))

        for key, agent in list(self.agents.items()):
            if not agent.body.exists():
                end(self.agents.pop(key), "its mover was destroyed, or its body removed")
        if clock.time - self.surveyed >= _SURVEY - 0.5 * dt:
            self.surveyed = clock.time
            site.survey()
        agents = [
            each for each in self.agents.values() if each.journey is None or each.journey._tick != clock.ticks
        ]
        self._decide(agents, Round(clock.time, dt, clock.gravity, site.links, agents, calls.append), end)
        for call in calls:
            errors.call(call)
        return len(agents) < len(self.agents)

    def _decide(
        self, agents: list[CrowdAgent], round: Round, end: Callable[[CrowdAgent, str | None], None]
    ) -> None:
        for agent in agents:
            agent.sense(self._site.charts, round)
        for agent in agents:
            try:
                agent.keep_to_plan(round)
            except Stranded as stranded:
                end(agent, str(stranded))
        turns = priority.granted(filter(None, [agent.request(round.now) for agent in agents]), round.now)
        for agent in agents:
            agent.note_turn(agent in turns)
        admitted, near = self._work_links(agents, round), avoidance.neighbours_of(agents) if agents else []
        for agent, neighbours in zip(agents, near, strict=True):
            try:
                if agent.act(admitted, neighbours, round):
                    end(agent, None)
            except Stranded as stranded:
                end(agent, str(stranded))
        for agent, neighbours in zip(agents, near, strict=True):
            agent.ask(neighbours, round)
            self._feel_ahead(agent, neighbours)
        for agent, stride in zip(agents, avoidance.strides(agents, near, round.dt), strict=True):
            agent.move(stride, round.dt)

    def _work_links(self, agents: Sequence[CrowdAgent], round: Round) -> Admitted:
        users: dict[Link, list[Traveller]] = {link: [] for link in round.links}
        for agent in agents if users else ():
            for link in dict.fromkeys(agent.links()):
                users[link].append(agent)
        return {
            (link, user): step
            for link, each in users.items()
            for user, step in link.admit(each, round).items()
        }

    def _feel_ahead(self, agent: CrowdAgent, near: Sequence[Neighbour]) -> None:
        """Take what a traveller is stuck against for an obstacle, unless it is stuck behind another."""
        if agent.corridor.stalled > _BLOCKED and math.hypot(*agent.wish) and not in_the_way(agent, near):
            known = self._site.no_obstacles([each.body.part.id for each in self.agents.values()])
            self._site.obstacles.discover(agent.body.part.id, pm.unit((*agent.wish, 0.0)), known)

    def _end(self, agent: CrowdAgent, trip: Trip, reason: str | None, errors: FirstError) -> None:
        if trip._is_over():
            return
        trip._report("arrived" if reason is None else "failed", reason)
        agent.end()
        agent.halt()
        if agent.body.path is trip._path and agent.body.part.world_is_open():
            errors.call(agent.body.mover._conclude, reason is None)
        errors.call(self._ended.fire, trip, reason is None)


def _stored_traveller(agent: CrowdAgent, meshes: list[Surface]) -> Record:
    record = record_of(agent) | {
        "body": agent.body.part.id,
        "navmesh": meshes.index(agent.mesh),
        "trip": None,
    }
    if (trip := agent.journey) is not None:
        has_its_mover = trip._path is not None and trip._path is agent.body.path
        record["trip"] = record_of(trip) | {
            "navmesh": meshes.index(trip._mesh),
            "has_its_mover": has_its_mover,
        }
    return record
