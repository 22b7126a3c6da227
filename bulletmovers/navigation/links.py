"""Link: the one interface to all that takes travellers across a gap in the navmesh, or lets them through.

Carriers, doors, jumps and ladders implement it. A link reads its travellers, and never changes them: it tells
each what to do next, as a `LinkStep`.
"""

from __future__ import annotations

import enum
from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

from msgspec import Struct

from bulletmovers.agents.velocity_model import Pair
from bulletmovers.core import pose as pm
from bulletmovers.core.pose import Vec
from bulletmovers.core.state import Stateful
from bulletmovers.core.stored import Number
from bulletmovers.navigation.carved_navmesh import CarvedNavmesh, Network
from bulletmovers.navigation.corridor import Path, PathCorridor
from bulletmovers.navigation.locomotion import Locomotion
from bulletmovers.navigation.priority import Rank, State
from bulletmovers.navigation.trip import Trip, Wait
from bulletmovers.navmesh.surface import nearest_spot

NEVER = 1e5  # s; the wait for a link that is of no use now, so that any other way is better
OFF_THE_MESH = 1.0  # m from which a point is not moved onto the mesh
NEAR_THE_GOAL = 0.3  # m
CLEARANCE = 0.03  # m between a traveller and a place that another needs
STUCK = 6.0  # s without getting on, after which a traveller gives up entering or leaving a link


class Phase(enum.Enum):
    ENTERING = "entering"
    """It walks a path to its place."""
    ABOARD = "aboard"
    """It stands at its place on a deck."""
    CARRIED = "carried"
    """The link moves it."""
    LEAVING = "leaving"
    """It walks a path back to the floor."""


class Passage(Struct, frozen=True):
    """How far a traveller has got across a link."""

    phase: Phase
    place: Vec
    """Its place in a carrier's axes, or where it took off."""
    since: Number


class LinkStep(NamedTuple):
    """What a traveller that is crossing a link should do now."""

    passage: Passage | None
    """None if the crossing is over."""
    path: Path | None = None
    """The path to walk, if a phase begins that has one."""
    at: Vec | None = None
    """Aboard, where it should stand. Otherwise a place that it needs others to keep clear of."""
    wait: Wait | None = None
    missed: bool = False
    """Whether the crossing has ended somewhere other than it should."""


class Crossing(NamedTuple):
    """One use of a link, from one of its ends to another."""

    link: Link
    on: int | None
    """None for a traveller that was found aboard."""
    off: int | None
    """None for one that is going nowhere."""


class Traveller(Protocol):
    """What links and other travellers may know of a traveller. `CrowdAgent` says what each means."""

    body: Locomotion
    chart: CarvedNavmesh
    corridor: PathCorridor
    state: State
    rank: Rank
    place: Vec
    goal: Vec
    crossing: Crossing | None
    passage: Passage | None
    ticket: float | None
    far_end: Vec | None
    blocked: Wait | None
    wish: Pair
    velocity: Pair
    pressure: float

    @property
    def trip(self) -> Trip | None: ...
    def route(self) -> list[Vec]: ...
    def may_enter(self) -> bool: ...
    def is_at_home(self) -> bool: ...
    def askers(self) -> tuple[Traveller, ...]: ...
    def is_trapped(self) -> bool: ...
    def make_way(self, asker: Traveller, round: Round) -> None: ...


class Neighbour(NamedTuple):
    """Another traveller, as seen from one that is near it."""

    agent: Traveller
    x: float
    y: float
    distance: float
    reach: float
    """The distance at which the two touch."""


class Round(NamedTuple):
    """One round of a navigator's decisions."""

    now: float
    dt: float
    gravity: Vec
    """In world axes."""
    links: Sequence[Link]
    everyone: Sequence[Traveller]
    later: Callable[[Callable[[], object]], None]
    """Has a call made at the end of the round.

    A user's code may do anything, so it has to wait until then.
    """


class Link(Stateful):
    """A way across a gap, or through a door."""

    def __init__(self, name: str, number: int) -> None:
        self.name, self.number, self.enabled = name, number, True

    def ends(self, traveller: Traveller) -> Sequence[Vec]:
        """Return where it starts and ends."""
        return ()

    def crossings(self, traveller: Traveller) -> Sequence[Crossing]:
        """Return the ways in which it joins its ends."""
        return ()

    def refusal(self, traveller: Traveller) -> str | None:
        """Return why a traveller can never use it, or None if it can."""
        return None

    def arrival(self, traveller: Traveller, crossing: Crossing, ready: float, round: Round) -> float:
        """Return what it costs now: when one would be across who is at its start in `ready` seconds."""
        raise NotImplementedError

    def admit(self, users: Sequence[Traveller], round: Round) -> dict[Traveller, LinkStep]:
        """Work its machinery for those who use it or are on their way to it. Returns who may enter now."""
        raise NotImplementedError

    def why_wait(self, traveller: Traveller) -> Wait:
        """Return why a traveller has not been admitted."""
        raise NotImplementedError

    def cross(self, traveller: Traveller, round: Round) -> LinkStep:
        """Return how a traveller that it has admitted goes on."""
        raise NotImplementedError

    def network(self, traveller: Traveller) -> Network:
        """Return the floor on which a traveller enters it or leaves it."""
        return traveller.chart.open

    def covers(self, traveller: Traveller, point: Vec) -> bool:
        """Return whether a point is on a deck of its own, at any of its stops."""
        return False

    def found_aboard(self, traveller: Traveller) -> Passage | None:
        """Return the passage of a traveller that stands on it without having been admitted."""
        return None

    def aside(self, traveller: Traveller, is_clear: Callable[[Vec], bool], round: Round) -> Passage | None:
        """Return a passage with another place, for a traveller that is aboard and in the way."""
        return None

    def holds(self, traveller: Traveller, point: Vec) -> bool:
        """Return whether a traveller that is aboard may step toward this point."""
        return False

    def takes_orders(self) -> bool:
        """Return whether those whom it carries are in their user's hands meanwhile."""
        return False

    def outline(self) -> Sequence[Sequence[Vec]]:
        """Return lines that show it in a picture, if it has no body."""
        return ()

    def _users(self, round: Round) -> list[Traveller]:
        """Return those who are on it, or on their way to it."""
        return [each for each in round.everyone if each.crossing is not None and each.crossing.link is self]


def path_on(network: Network, traveller: Traveller, goal: Vec) -> Path | None:
    """Return a traveller's path to a point, if both are on or near this floor."""
    body, surface = traveller.body, network.surface
    start, end = nearest_spot(surface, body.position), nearest_spot(surface, goal)
    if (
        pm.flat_distance(end.point, goal) > NEAR_THE_GOAL
        or pm.flat_distance(start.point, body.position) > OFF_THE_MESH
    ):
        return None
    return network.path(start, end, body.radius)


def queue_of(users: Sequence[Traveller]) -> list[Traveller]:
    """Return those who wait for a link, in the order in which they came."""
    waiting = (user for user in users if user.passage is None and user.ticket is not None)
    return sorted(waiting, key=lambda user: (user.ticket, user.corridor.left))
