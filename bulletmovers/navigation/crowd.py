"""Crowd: a navigator's travellers, and one round of their decisions."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence

from bulletmovers.agents.agent_mover import AgentMover
from bulletmovers.core import pose as pm
from bulletmovers.core.paths import PathAhead
from bulletmovers.core.signal import FirstError, Signal
from bulletmovers.core.state import State, Stateful
from bulletmovers.kinematics.clock import Clock
from bulletmovers.navigation import avoidance, priority
from bulletmovers.navigation.crowd_agent import CrowdAgent
from bulletmovers.navigation.links import Link, Neighbour, Round, Traveller
from bulletmovers.navigation.locomotion import locomotion_of
from bulletmovers.navigation.queueing import Admitted, in_the_way
from bulletmovers.navigation.site_map import SiteMap
from bulletmovers.navigation.trip import Journey, Stranded
from bulletmovers.navmesh.surface import Surface
from bulletmovers.vehicles.vehicle import Vehicle

_SURVEY = 0.3  # s between looks at the obstacles
_BLOCKED = 1.0  # s without getting on, after which a traveller feels for what is in its way
UNDONE = "the world was restored to before it began"


class Crowd(Stateful):
    """All who were ever sent, as long as their movers last.

    Args:
        site: the level.
        clock: the world's.
        ended: is fired with `(journey, reached)`.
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
                agent.trip.report("failed", UNDONE)

    def start_anew(self, surveyed: float) -> None:
        """Forget all travellers, without a signal, before those of a world state are loaded."""
        self.abandon_trips()
        self.agents, self.surveyed = {}, surveyed

    def agent_for(self, mover: AgentMover | Vehicle, mesh: Surface) -> CrowdAgent:
        """Return a mover's traveller, which joins the crowd if it is new."""
        chart = self._site.use(mesh)
        if id(mover) not in self.agents:
            self.agents[id(mover)] = CrowdAgent(locomotion_of(mover, self._site.frame), mesh, chart)
        return self.agents[id(mover)]

    def start(self, agent: CrowdAgent, journey: Journey, errors: FirstError) -> None:
        """Send a traveller off. Handlers of its last path and trip may give orders that replace this one."""
        path = None
        try:
            path = agent.body.take_path(journey.goal)
        except Exception as error:  # a handler's
            errors.keep(error)
            path = agent.body.orders.path
        old = agent.trip
        journey.begin(path, self._clock.ticks)
        agent.begin(journey)
        self.surveyed = -_SURVEY
        if old is not None and old is not journey:
            old.report("failed", "it was replaced by another trip")
            errors.call(self._ended.fire, old, False)

    def cancel(self, journey: Journey, errors: FirstError) -> None:
        for agent in [each for each in self.agents.values() if each.trip is journey]:
            self._end(agent, journey, "it was cancelled", errors)

    def paths_ahead(self) -> list[PathAhead]:
        return [path for agent in self.agents.values() if agent.body.exists() and (path := agent.ahead())]

    def disband(self, errors: FirstError) -> None:
        agents, self.agents = self.agents, {}
        for agent in agents.values():
            if agent.trip is not None:
                self._end(agent, agent.trip, "its Navigator was destroyed", errors)
            elif agent.body.orders.path is None:
                agent.body.release()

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
            each for each in self.agents.values() if each.journey is None or each.journey.tick != clock.ticks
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

    def _end(self, agent: CrowdAgent, journey: Journey, reason: str | None, errors: FirstError) -> None:
        if journey.is_over():
            return
        journey.report("arrived" if reason is None else "failed", reason)
        agent.end()
        agent.halt()
        if agent.body.orders.path == journey.path and agent.body.part.world_is_open():
            errors.call(agent.body.mover._conclude, reason is None)
        errors.call(self._ended.fire, journey, reason is None)
