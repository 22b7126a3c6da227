"""Subsystems: the owners of a world's state, wired together."""

from bulletmovers.bullet.changes import Changes
from bulletmovers.bullet.client import Client
from bulletmovers.bullet.states import StateSlots, Ties
from bulletmovers.core.state import Stateful
from bulletmovers.kinematics.clock import Clock
from bulletmovers.kinematics.pose_table import PoseTable
from bulletmovers.riding.assemblies import Assemblies
from bulletmovers.riding.collisions import Collisions
from bulletmovers.riding.crush import CrushDetector
from bulletmovers.riding.rigging import Rigging
from bulletmovers.riding.teleporter import Teleporter
from bulletmovers.riding.tracker import RiderTracker
from bulletmovers.riding.volumes import Volumes
from bulletmovers.sim.decks import Decks
from bulletmovers.sim.schedule import Schedule


class Subsystems(Stateful):
    """Makes the owners, and hands each one the others that it needs.

    A public constructor or function takes from here the owners that its work needs, and passes them on. No
    controller keeps this object.
    """

    def __init__(self, client: Client) -> None:
        self.client = client
        self.state_slots = StateSlots(client)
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
