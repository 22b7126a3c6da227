"""Navigator: takes agents and vehicles to their goals."""

import math
import weakref
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any

from msgspec.structs import astuple

from bulletmovers.agents.agent_mover import AgentMover
from bulletmovers.core import checks
from bulletmovers.core import pose as pm
from bulletmovers.core.checks import Array, VectorLike
from bulletmovers.core.errors import BulletMoversError, require
from bulletmovers.core.paths import PathAhead, Sketch
from bulletmovers.core.pose import Vec
from bulletmovers.core.signal import FirstError, Signal
from bulletmovers.core.stored import Count, Record, Size, converted, load_record, record_type, stored
from bulletmovers.kinematics.deck import WORLD
from bulletmovers.movers.platform import MovingPlatform
from bulletmovers.navigation.carrier import CarrierLink
from bulletmovers.navigation.crowd import Crowd, StoredCrowd
from bulletmovers.navigation.doors import Door
from bulletmovers.navigation.frame import SiteFrame
from bulletmovers.navigation.landings import WIDEST_GAP, moved
from bulletmovers.navigation.links import OFF_THE_MESH, Link
from bulletmovers.navigation.off_mesh import off_mesh_link
from bulletmovers.navigation.site_map import SiteMap
from bulletmovers.navigation.trip import Trip
from bulletmovers.navmesh.mesh import Navmesh
from bulletmovers.navmesh.surface import Surface
from bulletmovers.vehicles.vehicle import Vehicle
from bulletmovers.world.controller import BuiltIn, order
from bulletmovers.world.kinematic_body import deck_among
from bulletmovers.world.options import declared, fixed
from bulletmovers.world.parts import BodyLike, id_of
from bulletmovers.world.world import World, subsystems_of
from bulletmovers.world.zone import Zone

_PERIOD = 1 / 15  # s between decisions


class LinkSwitch:
    """What `Navigator.add_link` returns."""

    def __init__(self, link: Link, switch: Callable[[Link, bool], None]) -> None:
        self._link, self._switch = link, switch

    @property
    def enabled(self) -> bool:
        """Whether travellers may take the link. If you set it, they plan again."""
        return self._link.enabled

    @enabled.setter
    def enabled(self, value: bool) -> None:
        self._switch(self._link, checks.flag("enabled", value))


@declared
class Navigator(BuiltIn):
    """Takes the movers that it is sent to their goals, in 3D. They move and ride by their own physics.

    They avoid one another, keep to the mesh, take turns at narrow places, use doors, lifts, ferries and
    links, and plan again when they are pushed or blocked. One that has arrived stays an obstacle, and makes
    way if it must. It needs the extra `full`.

    Args:
        world: the world whose tick it runs in.
        navmesh: the floors, for movers that bring none of their own. If it is attached to a deck, then points
            are given in world coordinates as they are at the time, and move with that deck.
    """

    world: World = fixed()
    navmesh: Navmesh = fixed()

    _sent: Count = stored(0, "trips_sent")
    _since: Size = stored(0.0, "since_round")
    _due: bool = stored(False, "round_due")

    def _build(self) -> None:
        world, navmesh = self.world, self.navmesh
        subsystems = subsystems_of(world)
        subsystems.client.check_open()
        mount = checks.instance("navmesh", navmesh, Navmesh)._mount or WORLD
        if mount.deck is not None:
            if not (mount.deck.removed or mount.deck in subsystems.poses.decks()):
                raise ValueError("the body of navmesh belongs to another world")
            subsystems.decks.check(mount.deck)
        require("Navigator", "shapely", "scipy")
        self._clock = subsystems.clock
        self._site = SiteMap(
            SiteFrame(mount.deck, mount.origin, world), subsystems.poses, subsystems.assemblies
        )
        self._ended = Signal()  # all trips end through this, which a restore silences as it does any other
        self._ended.connect(self._report)
        self._crowd = Crowd(self._site, subsystems.clock, self._ended)
        self._meshes: dict[Navmesh, Surface] = {}  # in the navigator's frame
        self._trips = weakref.WeakValueDictionary[int, Trip]()  # for loading a state
        self._reporting = 0
        self._join(world, phase="drive")

    @order
    def add_carrier(
        self,
        platform: MovingPlatform,
        *,
        capacity: int | None = None,
        doors: Mapping[int, Iterable[MovingPlatform]] | None = None,
    ) -> None:
        """Let travellers ride a lift, which has `mode="call"`, or a ferry.

        Its landings are wherever its deck, at a stop, meets a floor across a gap of up to 10 cm and a step.

        Args:
            platform: the lift or the ferry.
            capacity: how many it takes at a time. None is as many as fit.
            doors: maps each stop to doors such as `add_door` takes. They are opened only while the deck
                stands there, and a lift is called away only when all are shut.

        Raises:
            BulletMoversError: it has landings at fewer than two stops, or is a carrier already.
        """
        self._check_platform("platform", platform)
        capacity = checks.optional(partial(checks.integer, least=1))("capacity", capacity)
        site, by_stop = self._site, self._doors_of(platform, {} if doors is None else doors)
        carrier = CarrierLink(
            platform,
            len(site.links),
            site.frame,
            site.obstacles.prism_of(platform.body.id),
            capacity,
            by_stop,
        )
        if not site.add(carrier, self._surface_of(self.navmesh)):
            raise BulletMoversError(
                f"the deck of body {platform.body.id} meets the navmesh's floor at fewer than two of its "
                f"stops; it must be within {WIDEST_GAP:g} m and a step of a floor, with no wall between"
            )

    @order
    def add_door(self, platform: MovingPlatform) -> None:
        """Have a door opened for whoever comes, and shut once nobody is near. It never shuts on a traveller.

        Args:
            platform: has `mode="call"`. Its stop 0 is shut, and its stop 1 is open.
        """
        self._check_platform("platform", platform)
        site = self._site
        site.add(
            Door("platform", platform, site.frame, site.obstacles.prism_of), self._surface_of(self.navmesh)
        )

    def add_link(
        self,
        start: VectorLike,
        end: VectorLike,
        *,
        how: str | Callable[[Any, Array, Array], object] = "jump",
        both_ways: bool = True,
        seconds: float | None = None,
    ) -> LinkSwitch:
        """Join two points of the floor. Travellers cross one at a time, and only when the far end is free.

        Args:
            start: one end (m).
            end: the other.
            how: "jump" is a ballistic jump or drop. "climb" goes straight up or down at the lower end, and
                across at the top. A function is called once with `(mover, start, end)`, and the trip goes on
                when the mover is at the end. Vehicles take only those.
            both_ways: with False, it leads only from `start` to `end`.
            seconds: its cost. With None, that is worked out.

        Returns:
            An object whose `enabled` you can set.

        Raises:
            ValueError: an end is over 1 m from the navmesh, or the two are the same.
        """
        self._check_usable()
        site, points = self._site, (self._on_the_mesh("start", start), self._on_the_mesh("end", end))
        if math.dist(*points) < 0.01:
            raise ValueError("start and end are the same point")
        options = (
            checks.flag("both_ways", both_ways),
            checks.optional(checks.non_negative)("seconds", seconds),
        )
        self._add_link(link := off_mesh_link(how, len(site.links), site.frame, points, *options))
        return LinkSwitch(link, self._switch)

    @order
    def add_area(self, zone: Zone, *, cost: float) -> None:
        """Make the floor in a Zone `cost` times as dear, wherever that is at the time, until it is destroyed.

        Args:
            zone: the place. To change its cost, add it again.
            cost: 1 or more. `math.inf` forbids it.
        """
        checks.instance("zone", zone, Zone)
        if not (isinstance(cost, float) and cost == math.inf) and checks.number("cost", cost) < 1.0:
            raise ValueError(f"cost must be 1 or more, got {cost:g}")
        self._check_usable()
        if zone.world is not self.world:
            raise ValueError("zone belongs to another world")
        self._site.obstacles.add_area(zone, float(cost))

    @order
    def add_obstacle(self, body: BodyLike) -> None:
        """Have travellers go round this body, or wait for it, wherever it is at the time."""
        body_id = id_of(subsystems_of(self.world), "body", body)
        self._check_usable()
        self._site.obstacles.add(body_id)

    def send(
        self,
        mover: AgentMover | Vehicle,
        goal: VectorLike,
        *,
        navmesh: Navmesh | None = None,
        timeout: float | None = None,
    ) -> Trip:
        """Start a trip on the next tick. Any that the mover is on ends with `arrived(False)`.

        Args:
            mover: it is the navigator's until the trip ends. An order of your own ends the trip.
            goal: a point within 1 m of the mesh.
            navmesh: for a mover of another size than the navigator's own mesh was made for.
            timeout: the seconds after which the trip fails. With None, it waits for ever.

        Raises:
            BulletMoversError: the navigator or the mover was destroyed. From a handler that hears of that
                very end, the call instead returns a trip that has already failed, and that fires nothing.
        """
        point, seconds = checks.vector("goal", goal), checks.optional(checks.positive)("timeout", timeout)
        mesh = self._surface_of(self.navmesh if navmesh is None else navmesh)
        if not isinstance(mover, (AgentMover, Vehicle)):
            raise TypeError(f"mover must be an AgentMover or a Vehicle, got {checks.show(mover)}")
        trip = Trip(mover._task.bodies[0].body_id, mesh, self._cancel)
        trip._number, trip._goal = self._sent, self._site.frame.from_world(point)
        trip._deadline = self._clock.time + (seconds or math.inf)
        if (self._reporting or mover._task.is_ending) and (self._task.destroyed or not _exists(mover)):
            trip._report("failed", "its mover or its Navigator was destroyed")
        else:
            self._start(mover, trip)
        return trip

    def tick(self, dt: float) -> None:
        self._since += dt
        if self._due or self._since + 0.5 * dt > _PERIOD:
            elapsed, self._since, self._due = self._since, 0.0, False
            with FirstError() as errors:
                self._due |= self._crowd.update(elapsed, errors)

    @order
    def _start(self, mover: AgentMover | Vehicle, trip: Trip) -> None:
        self._check_usable()
        if mover._task.client is not self._task.client:
            raise ValueError("mover belongs to another world")
        mover.get_position()  # which raises if its body was removed
        if mover._task.destroyed:
            raise BulletMoversError(f"the mover of body {mover._task.bodies[0].body_id} was destroyed")
        agent = self._crowd.agent_for(mover, trip._mesh)
        self._trips[trip._number], self._sent, self._due = (
            trip,
            max(self._sent, trip._number + 1),
            True,
        )
        with FirstError() as errors:
            self._crowd.start(agent, trip, errors)
            if self._task.destroyed:  # by a handler of its last path
                trip._report("failed", "its Navigator was destroyed")

    @order
    def _cancel(self, trip: Trip) -> None:
        self._task.check_open()
        with FirstError() as errors:
            self._crowd.cancel(trip, errors)

    @order
    def _add_link(self, link: Link) -> None:
        if link not in self._site.links:
            self._site.add(link, self._surface_of(self.navmesh))

    @order
    def _switch(self, link: Link, enabled: bool) -> None:
        self._task.check_open()
        link.enabled = enabled

    def _report(self, trip: Trip, reached: bool) -> None:
        self._reporting += 1
        try:
            trip.arrived.fire(reached)
        finally:
            self._reporting -= 1

    def _sketches(self) -> list[Sketch]:
        site = self._site
        return [Sketch("link", link.outline, site.frame.pose) for link in site.links if link.enabled]

    @property
    def _stored_crowd(self) -> StoredCrowd:
        return self._crowd.stored(self._surface_of(self.navmesh))

    @_stored_crowd.setter
    def _stored_crowd(self, stored: StoredCrowd) -> None:
        """Load the links alone, which may not fit. The travellers need their bodies, and so come last."""
        links = self._site.links
        if len(stored.links) != len(links):
            raise ValueError(f"it has {len(stored.links)} links, and the navigator has {len(links)}")
        for number, (link, record) in enumerate(zip(links, stored.links, strict=True)):
            kind: type = type(link)
            load_record(converted(f"its link {number}", record, record_type(kind)), link)

    def _loaded_last(self, record: Record) -> None:
        movers = {
            task.bodies[0].body_id: task.controller
            for task in self._task.schedule.tasks()
            if isinstance(task.controller, (AgentMover, Vehicle)) and task.has_its_bodies()
        }
        self._crowd.resume(record["crowd"], self._surface_of(self.navmesh), movers, self._trip_for)

    def _trip_for(self, number: int, body_id: int, mesh: Surface) -> Trip:
        """Return the trip with this number, if someone still holds it and it is this body's. Or a new one."""
        trip = self._trips.get(number)
        if trip is None or trip._body_id != body_id:
            trip = self._trips[number] = Trip(body_id, mesh, self._cancel)
        return trip

    def _paths_ahead(self) -> Sequence[PathAhead]:
        return self._crowd.paths_ahead()

    def _doors_of(self, platform: MovingPlatform, doors: Any) -> dict[int, list[Door]]:
        """Check the argument `doors`. A platform that serves several stops is one Door."""
        if not isinstance(doors, Mapping):
            raise TypeError(f"doors must map stops to lists of MovingPlatforms, got {checks.show(doors)}")
        site, cabin = self._site, deck_among(subsystems_of(self.world).decks, "platform", platform.body)
        made: dict[int, Door] = {}
        result: dict[int, list[Door]] = {}
        for key, given in doors.items():
            stop = checks.integer("a stop in doors", key, most=len(platform.stops) - 1)
            for each in checks.items(name := f"doors[{stop}]", given):
                self._check_platform(name, each)
                if id(each) not in made:
                    made[id(each)] = Door(name, each, site.frame, site.obstacles.prism_of, cabin)
                result.setdefault(stop, []).append(made[id(each)])
        return result

    def _check_platform(self, name: str, platform: Any) -> None:
        checks.instance(name, platform, MovingPlatform)
        self._check_usable()
        deck_among(subsystems_of(self.world).decks, name, platform.body)

    def _on_the_mesh(self, name: str, value: VectorLike) -> Vec:
        point = self._site.frame.from_world(checks.vector(name, value))
        if (miss := math.dist(self._surface_of(self.navmesh).nearest(point)[0], point)) > OFF_THE_MESH:
            raise ValueError(f"{name} is {miss:.2f} m off the navmesh, and must be within {OFF_THE_MESH:g} m")
        return point

    def _surface_of(self, navmesh: Any) -> Surface:
        """Check an argument `navmesh`, and return its triangles in the navigator's frame."""
        surface, frame = checks.instance("navmesh", navmesh, Navmesh)._surface, self._site.frame
        deck, origin = astuple(navmesh._mount or WORLD)
        if deck is not frame.deck:
            wanted = "stand still" if frame.deck is None else f"be attached to body {frame.deck.id}"
            raise ValueError(f"navmesh must {wanted}, as the Navigator's own does")
        if origin != frame.origin and navmesh not in self._meshes:
            vertices = moved(pm.compose(pm.invert(frame.origin), origin), surface.vertices)
            self._meshes[navmesh] = Surface(vertices, surface.triangles, surface.fit)
        return self._meshes.get(navmesh, surface)

    def _check_usable(self) -> None:
        self._task.check_open()
        if self._task.destroyed:
            raise BulletMoversError("this Navigator was destroyed")

    def _finish(self) -> None:
        self._reporting += 1
        try:
            with FirstError() as errors:
                self._crowd.disband(errors)
        finally:
            self._reporting -= 1


def _exists(mover: AgentMover | Vehicle) -> bool:
    task = mover._task
    return not task.destroyed and task.has_its_bodies()
