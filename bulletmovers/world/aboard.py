"""A body against a deck: how the deck's surface moves, putting a body at rest on it, and observing one."""

from typing import NamedTuple

import numpy as np

from bulletmovers.bullet import bodies, contacts
from bulletmovers.bullet.bodies import BASE
from bulletmovers.bullet.contacts import FORCE, LINK_A, LINK_B, A, B
from bulletmovers.core import pose as pm
from bulletmovers.core.cframe import CFrame, from_pose
from bulletmovers.core.checks import Array
from bulletmovers.core.pose import Pose, Twist, Vec
from bulletmovers.kinematics.deck import Deck
from bulletmovers.kinematics.teleporter import DeckLink
from bulletmovers.kinematics.twists import RigidMotion, mean_twist
from bulletmovers.world.subsystems import Subsystems

_SINK = 1e-9  # m. Two boxes that rounding has parted would have no contact in the first step.


class RiderState(NamedTuple):
    """A body as it is seen from a deck. All its vectors are in the deck's axes."""

    pose: CFrame
    """That of its pivot."""
    velocity: Array
    """That of its pivot, over the deck's surface (m/s)."""
    angular_velocity: Array
    """Against that surface (rad/s)."""
    gravity: Array
    """Gravity less the surface's acceleration, at the body's centre of mass (m/s²)."""
    forces: dict[int, Array]
    """The deck's force on each of its links that pressed on it in the last tick (N). The base is -1."""


class DeckSurface:
    """The surface of one link of a deck, as it moves now."""

    def __init__(self, subsystems: Subsystems, deck: Deck, link: int) -> None:
        self._subsystems, self._client, self._deck, self._link = subsystems, deck.client, deck, link
        self.motion = self._link_motion()
        """That of the link, without a belt's own."""

    def _link_motion(self) -> RigidMotion:
        """Return the mean over the last tick, or a forecast for a deck that is to begin under way."""
        deck, link, subsystems = self._deck, self._link, self._subsystems
        if subsystems.poses.free_links.has(deck, link):
            return subsystems.poses.free_links.motion(deck, link)
        task = None if deck.since_jump else subsystems.schedule.owner(deck)
        if task is None or not task.is_awake or not task.hooks._begins_under_way():
            return deck.motion(link)
        decks, dt = subsystems.decks, subsystems.decks.next_dt()
        now, soon, later = (
            decks.forecast(deck, t)
            if link == BASE or deck.joints is None
            else decks.link_forecast(deck, link, t)
            for t in (0.0, dt, 2 * dt)
        )
        first, second = mean_twist(now, soon, dt), mean_twist(soon, later, dt)
        linear, angular = (pm.add_scaled(a, pm.sub(a, b), 0.5) for a, b in zip(first, second, strict=True))
        return RigidMotion.between(now[0], first, second, dt)._replace(
            velocity=linear, angular_velocity=angular
        )

    def twist_at(self, point: Vec) -> Twist:
        deck, motion = self._deck, self.motion
        linear = pm.add(motion.velocity_at(point), deck.belt_velocity(point))
        return linear, pm.add(motion.angular_velocity, deck.belt_angular_velocity())

    def acceleration_at(self, point: Vec) -> Vec:
        """Return that of a belt's surface too, with the Coriolis and centripetal parts of its running."""
        turning = pm.add_scaled(self._deck.belt_angular_velocity(), self.motion.angular_velocity, 2.0)
        return pm.add(self.motion.acceleration_at(point), pm.cross(turning, self._deck.belt_velocity(point)))

    def place(self, body_id: int, pose: Pose) -> None:
        """Put a body at a pose in the link's axes, at rest on the surface."""
        subsystems, client = self._subsystems, self._client
        root = subsystems.assemblies.root_of(bodies.token(client, body_id))
        if not bodies.mass(client, root).kg:
            what = "has" if root == body_id else f"is welded to body {root}, which has"
            raise ValueError(f"body {body_id} {what} a fixed base or is kinematic, so it cannot ride")
        frame = bodies.pivot(client, self._deck.id, self._link)
        position, turn = pm.compose(frame, (pm.add_scaled(pose[0], pm.UP, -_SINK), pose[1]))
        if subsystems.riders.find_floating(body_id):
            turn = pm.from_yaw(pm.yaw_of(turn))
        jump = pm.compose((position, turn), pm.invert(self._pose_of(body_id)))
        moved = set(
            subsystems.teleporter.place(body_id, jump, DeckLink(self._deck, self._link), self.twist_at)
        )
        for task in subsystems.schedule.tasks():
            if not moved.isdisjoint(task.bodies):
                task.hooks._placed()

    def state_of(self, body_id: int) -> RiderState:
        client = self._client
        frame, pose = bodies.pivot(client, self._deck.id, self._link), self._pose_of(body_id)
        back = pm.conjugate(frame[1])
        centre = bodies.centre_of_mass(client, body_id) if bodies.total_mass(client, body_id) else pose[0]
        gravity = pm.sub(self._subsystems.client.settings().gravity, self.acceleration_at(centre))
        linear, angular, felt = (
            np.array(pm.rotate(back, each)) for each in (*self._twist_of(body_id, pose[0]), gravity)
        )
        forces = {link: np.array(pm.rotate(back, force)) for link, force in self._forces_on(body_id).items()}
        return RiderState(from_pose(pm.compose(pm.invert(frame), pose)), linear, angular, felt, forces)

    def _pose_of(self, body_id: int) -> Pose:
        agent = self._subsystems.riders.find_floating(body_id)
        return bodies.pivot(self._client, body_id) if agent is None else agent.stance()

    def _twist_of(self, body_id: int, point: Vec) -> Twist:
        """Return a body's velocity over the surface, at one of its points."""
        subsystems, client, clock = self._subsystems, self._client, self._subsystems.clock
        if agent := subsystems.riders.find_floating(body_id):
            return agent.velocity(), pm.ZERO
        (centre, _), linear, angular = bodies.motion(client, body_id, BASE)
        ground = subsystems.teleporter.lent_twist(bodies.token(client, body_id), self._deck)
        if ground is None:  # the engine gave it the velocity of the place at which it began the last step
            velocity, spin = self.twist_at(centre)
            arm = pm.sub(velocity, self.motion.velocity)
            ground = pm.add_scaled(velocity, pm.cross(spin, arm), -clock.dt / clock.substeps), spin
        angular = pm.sub(angular, ground[1])
        return pm.add(pm.sub(linear, ground[0]), pm.cross(angular, pm.sub(point, centre))), angular

    def _forces_on(self, body_id: int) -> dict[int, Vec]:
        """Return the deck's force on each of a body's links that pressed on it."""
        forces: dict[int, Vec] = {}
        for _, point, force in contacts.forces_on(self._client, [body_id], self._subsystems.clock.substeps):
            if point[FORCE] > 0.0 and self._deck.id in (point[A], point[B]):
                link = point[LINK_A if point[A] == body_id else LINK_B]
                forces[link] = pm.add(forces.get(link, pm.ZERO), force)
        return dict(sorted(forces.items()))
