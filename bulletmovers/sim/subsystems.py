"""Subsystems: the owners of a world's state, wired together."""

from typing import Any

from bulletmovers.bullet import bodies
from bulletmovers.bullet.bodies import Token
from bulletmovers.bullet.changes import Changes
from bulletmovers.bullet.client import Client
from bulletmovers.bullet.islands import Ties
from bulletmovers.bullet.states import StateSlots
from bulletmovers.core.errors import BulletMoversError
from bulletmovers.core.pose import NO_TWIST, Twist
from bulletmovers.core.state import Stateful
from bulletmovers.kinematics.deck import Deck
from bulletmovers.kinematics.pose_table import PoseTable
from bulletmovers.riding.assemblies import Assemblies
from bulletmovers.riding.crush import CrushDetector
from bulletmovers.riding.teleporter import Teleporter
from bulletmovers.riding.tracker import RiderTracker
from bulletmovers.sim.clock import Clock
from bulletmovers.sim.schedule import Schedule


class Subsystems(Stateful):
    """What the library's own code uses of a World, with the checks that need more than one owner."""

    PARTS = ("clock", "changes", "poses", "schedule", "riders", "assemblies", "teleporter", "crushes")
    __slots__ = (*PARTS, "client", "state_slots", "ties")

    def __init__(self, client: Client) -> None:
        self.client = client
        self.state_slots = StateSlots(client)
        self.ties = Ties(client.id)
        self.clock = Clock(client.settings())
        self.changes = Changes(client)
        self.poses = PoseTable(client.id)
        self.schedule = Schedule(self.poses.unbatch)
        self.riders = RiderTracker(client, self.poses, self.changes)
        self.assemblies = Assemblies(client.id)
        self.teleporter = Teleporter(client.id, self.poses, self.riders, self.assemblies)
        self.crushes = CrushDetector(client.id, self.poses, self.riders)

    def next_dt(self) -> float:
        """The length of the next tick, if it has as many steps as the last."""
        return self.client.settings().time_step * (self.clock.steps // self.clock.substeps)

    def body_id(self, name: str, value: Any) -> int:
        """An argument that must be the id of a body."""
        self.client.check_open()
        return bodies.checked_id(self.client.id, name, value)

    def check_free(self, body_id: int) -> None:
        """Refuse a body that is kinematic, or that something steers already."""
        seat = self.schedule.owner(bodies.token(self.client.id, body_id))
        if seat is not None or self.poses.find(body_id):
            kind = "KinematicBody" if seat is None else type(seat.controller).__name__
            raise BulletMoversError(
                f"body {body_id} already belongs to a {kind}; destroy or release that first"
            )

    def check_deck(self, deck: Deck) -> None:
        """Refuse one that cannot be driven any more."""
        if self.client.closed or not bodies.alive(self.client.id, deck.token):
            self.client.check_open()
            self.retire(deck)
            raise bodies.stale(deck.id)
        if not self.poses.holds(deck):
            raise BulletMoversError(f"body {deck.id} was released; adopt it again with world.kinematic")

    def check_unclaimed(self, deck: Deck) -> None:
        self.check_deck(deck)
        if seat := self.schedule.owner(deck):
            raise BulletMoversError(
                f"body {deck.id} already has a controller, a {type(seat.controller).__name__}; "
                "destroy() that one first"
            )

    def add_deck(self, token: Token, *, adopted: bool) -> Deck:
        """Of a body whose base has no mass."""
        self.changes.lift_speed_limit(token)
        self.riders.scan_soon()
        return self.poses.add(token, adopted=adopted)

    def retire(self, deck: Deck, twist: Twist = NO_TWIST) -> None:
        """Take a deck out of the table, leave its body this velocity, and destroy its controller."""
        if self.poses.find(deck.id) is deck:
            bodies.set_velocity(self.client.id, deck.id, *twist)
            self.riders.free_load(deck)
        self.poses.remove(deck)
        self.schedule.dismiss(self.schedule.owner(deck))
