"""Take: the poses of a run, gathered as it goes and drawn afterwards."""

from collections.abc import Iterable, Sequence
from typing import Any

from bulletmovers.agents.agent import MovementAgent
from bulletmovers.bullet import bodies, visuals
from bulletmovers.core.paths import PathAhead
from bulletmovers.navmesh.mesh import Navmesh
from bulletmovers.replay import aids
from bulletmovers.replay.actors import Actor
from bulletmovers.replay.looks import Looks
from bulletmovers.sim.schedule import Task
from bulletmovers.sim.world import World, subsystems_of

MOST_POSES = 1_000_000
"""56 MB of numbers. At this many, every other frame is dropped, and the rest come half as often."""
_FRAME_COST, _ACTOR_COST = 4, 20  # the memory that each takes, in poses
_LOOK_INTERVAL = 0.09  # s between looks for a change of colour, which cost as much as a frame


def _paths_ahead(tasks: Iterable[Task]) -> list[PathAhead]:
    """Return a path for each mover that is under way. Whatever drives a mover knows better than the mover."""
    paths: dict[int, PathAhead] = {}
    for task in tasks:
        for path in () if task.paths_ahead is None else task.paths_ahead():
            if path.mover is not task.controller or id(path.mover) not in paths:
                paths[id(path.mover)] = path
    return list(paths.values())


class Take:
    def __init__(
        self, world: World, fps: float, navmeshes: Sequence[Navmesh] = (), *, ways: bool = False
    ) -> None:
        self.times: list[float] = []
        """s since it began, for each frame. A restore does not turn them back."""
        self.actors: list[Actor] = []
        self.ways: list[list[PathAhead]] = []
        """For each frame, where the movers were going."""
        self._subsystems, self._client = subsystems_of(world), world.client
        self._interval, self._elapsed, self._size, self._with_ways = 1 / fps, 0.0, 0, ways
        self._due = self._next_look = 0.0
        self._census = bodies.Census.of(self._client)
        self._looks = Looks(self._client)
        self._signatures: dict[int, Any] = {}
        self._bodies: dict[int, Actor] = {}
        self._visors: dict[MovementAgent, Actor] = {}
        self._navmeshes = [self._enter(aids.walkable(mesh)) for mesh in navmeshes]
        self._find_bodies()
        self._mark_riders()

    def mark(self, deck_id: int, rider: int, link: int = bodies.BASE) -> None:
        """Show, on the deck, where the rider is now. It lasts until the deck changes its looks."""
        deck, load = self._bodies[deck_id], self._bodies[rider]
        if load.parts and link in deck.links:
            deck.parts += aids.mark(deck, deck.links.index(link), load)

    def advance(self, dt: float) -> None:
        """Let time pass, and take a frame if one is due."""
        self._elapsed += dt
        if self._elapsed + 0.5 * dt >= self._due:
            self.shoot()

    def finish(self) -> None:
        """Take a last frame, if the world is still there and has run since the one before."""
        if self._elapsed > self.times[-1] and not self._subsystems.client.closed:
            self._next_look = 0.0
            self.shoot()

    def shoot(self) -> None:
        tasks = self._subsystems.schedule.tasks()
        if self._elapsed >= self._next_look or not self._census.is_current():
            self._find_bodies()
        self._find_agents([task.controller for task in tasks])
        size = _FRAME_COST
        for actor in (*self._navmeshes, *self._visors.values(), *self._bodies.values()):
            actor.numbers.fromlist(actor.read())
            size += len(actor.links)
        self.times.append(self._elapsed)
        self.ways.append(_paths_ahead(tasks) if self._with_ways else [])
        self._size += size + sum(len(way.points) for way in self.ways[-1])
        if self._size > MOST_POSES and len(self.times) > 2 and len(self.times) % 2:
            self._thin()
        self._due = (round(self._elapsed / self._interval) + 1) * self._interval

    def _find_agents(self, controllers: Sequence[object]) -> None:
        agents = [
            agent
            for agent in controllers
            if isinstance(agent, MovementAgent) and agent.body_id in self._bodies
        ]
        self._visors = {agent: self._visors.get(agent) or self._enter(aids.visor(agent)) for agent in agents}

    def _find_bodies(self) -> None:
        """Those that came, went or changed their looks."""
        if not self._census.is_current():
            before, self._census = self._census, bodies.Census.of(self._client)
            present = set(self._census.data)
            for body_id, data in zip(before.ids, before.data, strict=True):
                if data not in present:
                    self._looks.forget(body_id)
                    del self._bodies[body_id], self._signatures[body_id]
        ids, known = self._census.ids, self._signatures
        self._signatures = dict(zip(ids, visuals.signatures(self._client, ids), strict=True))
        self._next_look = self._elapsed + _LOOK_INTERVAL
        for body_id, signature in self._signatures.items():
            if known.get(body_id) != signature:
                is_deck = self._subsystems.poses.find(body_id) is not None
                self._bodies[body_id] = self._enter(self._looks.actor(body_id, is_deck=is_deck))

    def _mark_riders(self) -> None:
        """Loads only: an agent is meant to move."""
        riders = self._subsystems.riders
        for deck in self._subsystems.poses.decks():
            aboard = riders.on_top(deck.id) if bodies.alive(self._client, deck.token) else {}
            for rider, link in aboard.items():
                if riders.find_floating(rider) is None:
                    self.mark(deck.id, rider, link)

    def _enter(self, actor: Actor) -> Actor:
        actor.first = len(self.times)
        self.actors.append(actor)
        self._size += _ACTOR_COST
        return actor

    def _thin(self) -> None:
        """With an odd number of frames, so that the last one stays, and with it all who are present."""
        self.times, self.ways, self._interval = self.times[::2], self.ways[::2], 2 * self._interval
        for actor in self.actors:
            actor.thin()
        self.actors = [actor for actor in self.actors if actor.frames]
        self._size = sum(_ACTOR_COST + len(actor.links) * len(actor.frames) for actor in self.actors)
        self._size += sum(_FRAME_COST + sum(len(way.points) for way in ways) for ways in self.ways)
