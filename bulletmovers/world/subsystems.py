"""Subsystems: the owners of a world's state, wired together."""

from bulletmovers.bullet.changes import Changes
from bulletmovers.bullet.client import Client
from bulletmovers.bullet.states import Roster, StateSlots, Ties
from bulletmovers.core.pose import Vec
from bulletmovers.core.state import Stateful
from bulletmovers.kinematics.assemblies import Assemblies
from bulletmovers.kinematics.clock import Clock
from bulletmovers.kinematics.collisions import Collisions
from bulletmovers.kinematics.crush import CrushDetector
from bulletmovers.kinematics.pose_table import PoseTable
from bulletmovers.kinematics.rigging import Rigging
from bulletmovers.kinematics.teleporter import Teleporter
from bulletmovers.kinematics.tracker import RiderTracker
from bulletmovers.world.decks import Decks
from bulletmovers.world.schedule import Schedule
from bulletmovers.world.volumes import Volumes


class Subsystems(Stateful):
    """Makes the owners, and hands each one the others that it needs.

    It is the one context of the library's controllers.
    """

    def __init__(self, client: Client) -> None:
        self.client = client
        self.state_slots = StateSlots(client)
        self.roster = Roster(client.id)
        self.ties = Ties(client.id)
        self.clock = Clock(client.settings())
        self.changes = Changes(client)
        self.poses = PoseTable(client.id)
        self.schedule = Schedule()
        self.collisions = Collisions(client.id, self.changes)
        self.assemblies = Assemblies(client.id)
        self.riders = RiderTracker(
            client, self.clock, self.poses, self.changes, self.collisions, self.assemblies
        )
        self.volumes = Volumes(client.id, self.poses, self.riders)
        self.rigging = Rigging(client.id, self.clock, self.poses)
        self.teleporter = Teleporter(client.id, self.poses, self.riders, self.assemblies, self.rigging)
        self.crushes = CrushDetector(client.id, self.poses, self.riders)
        self.decks = Decks(
            client, self.clock, self.changes, self.poses, self.riders, self.schedule, self.assemblies
        )

    def parts(self) -> tuple[Stateful, ...]:
        """Return the objects whose stored keys make up the world's own record."""
        riders = self.riders
        return (
            self,
            self.clock,
            self.collisions,
            self.teleporter,
            riders._anchors,
            riders._damping,
            riders,
            self.crushes,
        )

    @property
    def _stored_gravity(self) -> Vec:
        return self.client.settings().gravity

    @_stored_gravity.setter
    def _stored_gravity(self, gravity: Vec) -> None:
        self.client.set_gravity(gravity)
