"""Traffic: all of a navigator's travellers, charts and carriers, and one round of their decisions."""

from __future__ import annotations

import math
from functools import partial

from bulletmovers.agents.agent_mover import AgentMover
from bulletmovers.agents.velocity_model import STILL, Pair
from bulletmovers.bullet import bodies
from bulletmovers.core import pose as pm
from bulletmovers.core.errors import BulletMoversError
from bulletmovers.core.paths import PathAhead
from bulletmovers.core.signal import FirstError, Signal
from bulletmovers.core.state import State, Stateful
from bulletmovers.movers.path_mover import Guidance, conclude
from bulletmovers.movers.platform import MovingPlatform
from bulletmovers.navigation import conduct, crowd, dispatch, turns
from bulletmovers.navigation.carrier import Carrier
from bulletmovers.navigation.chart import Chart
from bulletmovers.navigation.landings import Level
from bulletmovers.navigation.member import Member
from bulletmovers.navigation.neighbours import neighbours_of
from bulletmovers.navigation.obstacles import Obstacles
from bulletmovers.navigation.traveller import OFF_THE_MESH, Stage, Stranded, Traveller
from bulletmovers.navigation.trip import Order
from bulletmovers.navmesh.surface import Surface
from bulletmovers.sim.kinematic_body import deck_of
from bulletmovers.sim.subsystems import Subsystems
from bulletmovers.vehicles.vehicle import Vehicle

_SURVEY = 0.3  # s between looks at the obstacles
_RETHINK = 3.0  # s between plans, while it is on its way to a carrier or is held up
_BLOCKED = 1.0  # s without getting on, after which it feels for what is in its way
_DEADLOCK = 10.0  # s of the same, after which it gives its turn at narrows to others
_FALLING = 5.0  # m below the mesh, at which it is given up while still in the air


class Traffic(Stateful):
    __slots__ = ("_carriers", "_charts", "_ended", "_subsystems", "_surveyed", "_travellers", "obstacles")
    _PARTS = ("obstacles",)

    def __init__(self, subsystems: Subsystems, ended: Signal) -> None:
        """It fires `ended(order, reached)`."""
        self._ended = ended
        self._subsystems, self.obstacles = subsystems, Obstacles(subsystems.client.id)
        self._travellers: list[Traveller] = []
        self._carriers: list[Carrier] = []
        self._charts: dict[Surface, Chart] = {}
        self._surveyed = -math.inf

    def save(self) -> State:
        return super().save() | {"each": [traveller.save() for traveller in self._travellers]}

    def load(self, state: State) -> None:
        for traveller in self._travellers:  # those of the snapshot are brought back below
            traveller.report("failed", "the world was restored to before it began")
        super().load({name: value for name, value in state.items() if name != "each"})
        for traveller, saved in zip(self._travellers, state["each"], strict=True):
            traveller.load(saved)

    def add_carrier(self, platform: MovingPlatform, capacity: int | None, mesh: Surface) -> bool:
        """Returns whether it has landings on this mesh. If not, nothing has changed."""
        self._subsystems.decks.check(deck := deck_of("platform", platform.body))
        if any(each.deck is deck and not each.is_gone() for each in self._carriers):
            raise BulletMoversError(f"body {deck.id} is a carrier already")
        carrier = Carrier(platform, capacity, self.obstacles.prism_of(deck.id))
        charts = {
            surface: self._new_chart(surface, [*self._carriers, carrier]) for surface in (mesh, *self._charts)
        }
        if carrier not in charts[mesh].berths:
            return False
        self._carriers.append(carrier)
        self._charts = charts
        return True

    def traveller_for(self, mover: AgentMover | Vehicle, mesh: Surface) -> Traveller:
        known = next((each for each in self._travellers if each.member.mover is mover), None)
        member = Member(mover) if known is None else known.member
        member.body.check()
        if not member.body.belongs_to(self._subsystems.client):
            raise ValueError("mover belongs to another world")
        if not member.exists():
            raise BulletMoversError(f"the mover of body {member.body.id} was destroyed")
        if mesh not in self._charts:
            self._charts[mesh] = self._new_chart(mesh, self._carriers)
        if known is None:
            self._travellers.append(known := Traveller(member, mesh))
        return known

    def start(self, traveller: Traveller, order: Order, mesh: Surface, errors: FirstError) -> None:
        """Its mover has just been given a path for the trip. Handlers may give orders that replace it."""
        old, orders = traveller.order, traveller.member.orders
        traveller.order, order.path = order, orders.path
        traveller.mesh, traveller.chart, traveller.queued, traveller.stalled = mesh, None, False, 0.0
        if traveller.stage is Stage.FLOOR:
            traveller.ride = None
            traveller.set_way(None)
        if orders.path is not None:
            traveller.member.guide(Guidance(None))
        if old is not None:
            old.state, old.reason = "failed", "it was replaced by another trip"
            errors.call(self._ended.fire, old, False)

    def cancel(self, order: Order, reason: str, errors: FirstError) -> None:
        for traveller in [each for each in self._travellers if each.order is order]:
            self._end(traveller, reason, errors)

    def ways_ahead(self) -> list[PathAhead]:
        return [way for traveller in self._travellers if (way := traveller.ahead())]

    def disband(self, errors: FirstError) -> None:
        travellers, self._travellers = self._travellers, []
        for traveller in travellers:
            if traveller.order is None and traveller.member.orders.path is None:
                traveller.member.guide(None)
            self._end(traveller, "its Navigator was destroyed", errors)

    def update(self, dt: float, errors: FirstError) -> bool:
        """Returns whether a trip was sent in this very tick, and so has yet to start."""
        clock = self._subsystems.clock
        endings: list[tuple[Traveller, Order | None, str | None]] = []
        for traveller in [each for each in self._travellers if not each.member.exists()]:
            self._travellers.remove(traveller)
            endings.append((traveller, traveller.order, "its mover was destroyed, or its body removed"))
        ready = [each for each in self._travellers if each.order is None or each.order.tick != clock.ticks]
        self._survey(clock.time)
        for traveller in ready:
            try:
                self._keep_track(traveller, dt)
            except Stranded as stranded:
                endings.append((traveller, traveller.order, str(stranded)))
        if ready:
            endings += [(each, each.order, None) for each in self._move(ready, dt)]
        for traveller, order, reason in endings:  # last, as handlers may do anything
            if traveller.order is order:
                self._end(traveller, reason, errors)
        return len(ready) < len(self._travellers)

    def _survey(self, now: float) -> None:
        if now - self._surveyed >= _SURVEY or any(
            each.chart is None and each.order for each in self._travellers
        ):
            self._surveyed = now
            self.obstacles.update()
            self._charts = {mesh: chart.among(self.obstacles.prisms) for mesh, chart in self._charts.items()}

    def _keep_track(self, traveller: Traveller, dt: float) -> None:
        member, order, now = traveller.member, traveller.order, self._subsystems.clock.time
        member.passive = member.orders.path not in (None, order and order.path)
        member.wish = STILL
        member.sense()
        self._locate(traveller)
        traveller.advance(dt)
        if order is None:
            return
        if member.orders.path != order.path or order.path is None:
            raise Stranded("its mover was given another order")
        if now >= order.deadline:
            raise Stranded(f"it timed out{f', as {order.reason}' if order.reason else ''}")
        if traveller.stage is Stage.ABOARD and traveller.carrier is not None:
            if traveller.carrier.is_gone() and traveller.carrier.resting() is None:
                raise Stranded(f"{traveller.carrier.name} was destroyed between stops")
            if traveller.chart is None:
                traveller.plan(self._chart_of(traveller), partial(self._loads_ahead, traveller), now)
        elif traveller.stage is Stage.FLOOR:
            self._keep_to_plan(traveller, now)
            conduct.note_call(traveller)

    def _locate(self, traveller: Traveller) -> None:
        """It may have been put aboard a carrier, or pushed off one."""
        member, chart, carrier = traveller.member, self._chart_of(traveller), traveller.carrier
        reach = chart.bare.surface.fit.radius + member.radius
        if carrier is not None:
            gone = not carrier.has_body() or carrier not in chart.berths
            if gone or (
                traveller.stage is Stage.ABOARD and dispatch.distance_to_deck(traveller, chart) > reach
            ):
                dispatch.step_off(traveller)
                member.enter(None)
            elif member.passive and traveller.stage is not Stage.ABOARD:
                dispatch.step_off(traveller)
        if traveller.stage is not Stage.FLOOR:
            return
        if member.surface is None or (traveller.order is None and member.surface is not chart.open.surface):
            member.enter(chart.open.surface)
        if math.dist(member.spot.point, member.position) > 0.8 * chart.bare.surface.fit.radius:
            dispatch.find_aboard(traveller, chart)

    def _keep_to_plan(self, traveller: Traveller, now: float) -> None:
        member, chart, ride = traveller.member, self._chart_of(traveller), traveller.ride
        if member.is_airborne() and member.position[2] > member.spot.point[2] - _FALLING and traveller.chart:
            return
        if traveller.stalled > _BLOCKED and member.intent != STILL:
            size = math.hypot(*member.intent)
            self.obstacles.discover(
                member.body.id, (member.intent[0] / size, member.intent[1] / size), self._known()
            )
        if traveller.stalled > _DEADLOCK and traveller.turn:
            traveller.turn, traveller.asked, traveller.stalled = False, None, conduct.HELD_UP
        stale = (
            ride is not None or traveller.stalled > conduct.HELD_UP
        ) and now - traveller.planned > _RETHINK
        astray = traveller.is_lost() or math.dist(member.spot.point, member.position) > OFF_THE_MESH
        if traveller.chart is not chart or stale or astray or (ride is not None and ride.carrier.is_gone()):
            traveller.plan(chart, partial(self._loads_ahead, traveller), now)
            traveller.advance(0.0)

    def _move(self, travellers: list[Traveller], dt: float) -> list[Traveller]:
        """Returns those who have arrived."""
        now, by_member = self._subsystems.clock.time, {each.member: each for each in travellers}
        for carrier in self._carriers:
            dispatch.Dispatch(carrier, travellers, self._chart_of).run()
        walking = (each for each in travellers if each.order and each.stage is Stage.FLOOR)
        requests = [each.request(now) for each in walking if not conduct.is_at_the_landing(each)]
        granted = turns.granted(filter(None, requests), now)
        near = neighbours_of(members := list(by_member))
        arrived = []
        for traveller, neighbours in zip(travellers, near, strict=True):
            traveller.turn = traveller in granted
            conduct.decide(traveller, self._chart_of(traveller), neighbours)
            if traveller.order is not None and conduct.has_arrived(traveller, neighbours, by_member):
                arrived.append(traveller)
        crowd.steer(
            members, near, lambda member, velocity: self._stays_aboard(by_member[member], velocity), dt
        )
        return arrived

    def _stays_aboard(self, traveller: Traveller, velocity: Pair) -> bool:
        if traveller.carrier is None:
            return False
        chart, position = self._chart_of(traveller), traveller.member.position
        soon = pm.add_scaled(position, (*velocity, 0.0), 0.2)
        return dispatch.distance_to_deck(traveller, chart, soon) <= dispatch.distance_to_deck(
            traveller, chart
        )

    def _end(self, traveller: Traveller, reason: str | None, errors: FirstError) -> None:
        order, member = traveller.order, traveller.member
        if order is None:
            return
        traveller.report("failed" if reason else "arrived", reason)
        traveller.order, traveller.ride, traveller.queued, traveller.home = None, None, False, None
        member.velocity = member.wish = member.intent = STILL
        if traveller.stage is Stage.FLOOR:
            traveller.set_way(None)
        if member.orders.path == order.path and self._subsystems.client.is_open():
            errors.call(conclude, member.mover, reason is None)
        errors.call(self._ended.fire, order, reason is None)

    def _chart_of(self, traveller: Traveller) -> Chart:
        return self._charts[traveller.mesh]

    def _new_chart(self, mesh: Surface, carriers: list[Carrier]) -> Chart:
        client, poses = self._subsystems.client.id, self._subsystems.poses
        fixed = {i for i in bodies.all_ids(client) if not bodies.mass(client, i).kg}
        floors = fixed - {carrier.deck.id for carrier in carriers}
        walls = {i for i in floors - self.obstacles.ids() if poses.find(i) is None}
        return Chart.of(mesh, carriers, Level(floors, walls)).among(self.obstacles.prisms)

    def _known(self) -> set[int]:
        """The bodies that are no obstacles."""
        roots = [each.member.body.id for each in self._travellers] + [each.deck.id for each in self._carriers]
        return {part for root in roots for part in self._subsystems.assemblies.hanging_from(root)}

    def _loads_ahead(self, traveller: Traveller, carrier: Carrier) -> int:
        """How many times a carrier will be filled by those who chose it first."""
        chart, ticket = self._chart_of(traveller), traveller.ticket
        if traveller.ride is None or traveller.ride.carrier is not carrier:
            ticket = math.inf, 0
        others = (each for each in self._travellers if each is not traveller and each.stage is Stage.FLOOR)
        ahead = sum(
            each.ride is not None and each.ride.carrier is carrier and each.ticket < ticket for each in others
        )
        ahead += sum(each.carrier is carrier and each.stage is Stage.BOARDING for each in self._travellers)
        return ahead // (
            carrier.capacity or dispatch.places_on(chart.berths[carrier].deck, traveller.member.radius)
        )
