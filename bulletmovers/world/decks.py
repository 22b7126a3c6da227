"""Decks: the life of a world's kinematic bodies, from adoption to release, and their forecasts."""

from bulletmovers.bullet import bodies
from bulletmovers.bullet.bodies import Token
from bulletmovers.bullet.changes import Changes
from bulletmovers.bullet.client import Client
from bulletmovers.core import pose as pm
from bulletmovers.core.cframe import pose_of
from bulletmovers.core.errors import BulletMoversError
from bulletmovers.core.pose import Pose, Twist
from bulletmovers.kinematics.assemblies import Assemblies
from bulletmovers.kinematics.clock import Clock
from bulletmovers.kinematics.deck import Deck, Mount
from bulletmovers.kinematics.linkage import Linkage
from bulletmovers.kinematics.pose_table import PoseTable
from bulletmovers.kinematics.tracker import RiderTracker
from bulletmovers.kinematics.twists import mean_twist
from bulletmovers.world.schedule import Schedule

MAX_FORECAST = 86_400.0
"""The furthest that a forecast looks ahead (s)."""


class Decks:
    """Does what concerns a deck's row in the pose table, its riders and its controller together."""

    def __init__(
        self,
        client: Client,
        clock: Clock,
        changes: Changes,
        poses: PoseTable,
        riders: RiderTracker,
        schedule: Schedule,
        assemblies: Assemblies,
    ) -> None:
        self._assemblies = assemblies
        self._client, self._clock, self._changes = client, clock, changes
        self._poses, self._riders, self._schedule = poses, riders, schedule

    def add(self, token: Token, *, adopted: bool) -> Deck:
        """Make a deck of a body whose base has no mass."""
        self._changes.lift_speed_limit(token)
        self._riders.scan_soon()
        return self._poses.add(token, adopted=adopted)

    def script(self, deck: Deck, linkage: Linkage) -> None:
        """Take the masses of a deck's links, and begin to script its joints."""
        links = bodies.links(self._client.id, deck.id)[1:]
        self._poses.script(deck, linkage, tuple(self._changes.take_mass(deck.token, link) for link in links))

    def stands(self, deck: Deck | None) -> bool:
        """Return whether a deck is neither released nor removed."""
        return deck is not None and self._poses.find(deck.id) is deck

    def retire(self, deck: Deck, twist: Twist = pm.NO_TWIST) -> None:
        """Take a deck out of the pose table, leave its body this velocity, and destroy its controller."""
        if self._poses.find(deck.id) is deck:
            bodies.set_velocity(self._client.id, deck.id, *twist)
            self._riders.free_load(deck)
        for child in deck.mounted:
            assert child.mount is not None
            self.set_mount(child, child.mount.left_behind())
        self._poses.remove(deck)
        self._schedule.dismiss(self._schedule.owner(deck))

    def check_mount(self, deck: Deck, parent: Deck) -> None:
        """Refuse to let a deck move relative to one that moves with it."""
        if self._assemblies.would_make_a_cycle(parent.token, deck.token):
            raise ValueError(
                f"relative_to is body {parent.id}, which moves with body {deck.id}; that is a cycle"
            )

    def set_mount(self, deck: Deck, mount: Mount | None) -> None:
        """Make a deck move relative to another, or with None by itself."""
        if deck.mount is not None and deck.mount.deck is not None:
            self._assemblies.separate(deck.token)
        self._poses.set_mount(deck, mount)
        if mount is not None and mount.deck is not None:
            self._assemblies.join(mount.deck.token, bodies.BASE, deck.token, loose=True)
            self.requeue_welds_below(deck.id)

    def requeue_welds_below(self, body_id: int) -> None:
        """Give the welds that hang from a body the last turns of their phase, parents first."""
        for child in list(self._assemblies.hanging_from(body_id))[1:]:
            task = self._schedule.owner(self._poses.find(child))
            if task is not None and task.phase == "follow" and self._schedule.is_awake(task):
                task.sleep()
                task.wake()

    def check(self, deck: Deck) -> None:
        """Raise an error if a deck was removed or released, or if its world is closed."""
        if self._client.closed or not bodies.alive(self._client.id, deck.token):
            self._client.check_open()
            self.retire(deck)
            raise bodies.stale(deck.id)
        if deck.removed:
            raise BulletMoversError(
                f"body {deck.id} was released; adopt it again with world.kinematic({deck.id})"
            )

    def check_unclaimed(self, deck: Deck) -> None:
        """Check a deck, and also refuse one that has a controller."""
        self.check(deck)
        if task := self._schedule.owner(deck):
            raise BulletMoversError(
                f"body {deck.id} already has a controller, a {type(task.controller).__name__}; "
                "destroy() that one first"
            )

    def check_free(self, body_id: int) -> None:
        """Refuse a body that is a deck, or that an agent or a vehicle steers."""
        task = self._schedule.owner(bodies.token(self._client.id, body_id))
        if task is not None or self._poses.find(body_id):
            kind = "KinematicBody" if task is None else type(task.controller).__name__
            raise BulletMoversError(
                f"body {body_id} already belongs to a {kind}; destroy or release that first"
            )

    def next_dt(self) -> float:
        """Return the length of the next tick (s)."""
        return self._client.settings().time_step

    def forecast(self, deck: Deck, seconds: float) -> Pose:
        """Return the pivot that a deck will have, if no one gives new orders.

        A user's `forecast` method on its controller comes first, then the library's forecast for that
        controller. With neither, the deck's present velocities continue.
        """
        task = self._schedule.owner(deck)
        if task is not None:
            if callable(users := getattr(task.controller, "forecast", None)):
                return pose_of("the result of forecast(seconds)", users(seconds))
            pivot, mount = task.hooks._forecast(seconds), deck.mount
            if mount is not None and (pivot or not task.is_awake):
                parent = pm.IDENTITY if mount.deck is None else self.forecast(mount.deck, seconds)
                return pm.compose(pm.compose(parent, mount.origin), pivot or mount.pivot)
            if pivot is not None:
                return pivot
        return self.extrapolate(deck, seconds)

    def link_forecast(self, deck: Deck, link: int, seconds: float) -> Pose:
        """Return the frame that a scripted link will have. Joints with no script keep their present rates."""
        assert deck.joints is not None
        joints, task, positions = deck.joints, self._schedule.owner(deck), None
        if task is not None and task.is_awake:
            positions = task.hooks._joint_forecast(seconds)
        if positions is None:
            past = zip(joints.target, joints.current, joints.previous, strict=True)
            positions = tuple(target + (now - before) * seconds / deck.dt for target, now, before in past)
        return joints.linkage.frame(self.forecast(deck, seconds), positions, link)

    def extrapolate(self, deck: Deck, seconds: float) -> Pose:
        """Return the pivot if the velocities of a pending command, or else of the last tick, go on."""
        if deck.pivots.target == deck.pivots.current:
            linear, angular = mean_twist(deck.pivots.previous, deck.pivots.current, deck.dt)
        else:
            dt = self.next_dt()
            (linear, angular), seconds = (
                mean_twist(deck.pivots.current, deck.pivots.target, dt),
                max(0.0, seconds - dt),
            )
        position, orientation = deck.pivots.target
        turn = pm.from_rotation_vector(pm.scale(angular, seconds))
        return pm.add_scaled(position, linear, seconds), pm.multiply(turn, orientation)
