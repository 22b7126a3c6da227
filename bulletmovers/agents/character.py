"""Character: an agent's body, the model that decides its walk, and the follower that makes it."""

import math
from functools import partial
from typing import NamedTuple

from bulletmovers.agents.ground_follower import GroundFollower
from bulletmovers.agents.shape import PUSH
from bulletmovers.agents.touches import Touches
from bulletmovers.agents.velocity_model import STILL, Steer, VelocityModel
from bulletmovers.bullet import bodies, characters
from bulletmovers.bullet.changes import Change, Changes
from bulletmovers.core import pose as pm
from bulletmovers.core.pose import Vec
from bulletmovers.core.state import Stateful
from bulletmovers.riding.teleporter import Teleporter
from bulletmovers.riding.tracker import RiderTracker
from bulletmovers.sim.clock import Clock
from bulletmovers.sim.parts import Part
from bulletmovers.sim.schedule import Task


class Decision(NamedTuple):
    vx: float
    vy: float
    kick: float
    """m/s upward."""
    slope: Vec | None
    """The push of a slope that is too steep."""


class Character(Stateful):
    __slots__ = (
        "_changes", "_clock", "_riders", "_taken_over", "_task", "_teleporter", "body", "follower", "model",
        "touches",
    )  # fmt: skip
    _PARTS = ("follower", "model", "touches")

    def __init__(
        self,
        task: Task,
        body: Part,
        model: VelocityModel,
        follower: GroundFollower,
        clock: Clock,
        changes: Changes,
        riders: RiderTracker,
        teleporter: Teleporter,
    ) -> None:
        self.body, self.model, self.follower, self.touches = body, model, follower, Touches(body, clock)
        self._task, self._clock, self._changes = task, clock, changes
        self._riders, self._teleporter = riders, teleporter
        take_over = partial(characters.take_over, body.client, body.id)
        give_back = partial(
            characters.set_dynamics, body.client, body.id, characters.dynamics(body.client, body.id)
        )
        self._taken_over = Change((body.id, "character"), body.token, take_over, give_back)
        changes.make(self._taken_over)
        riders.add_floating(follower)

    def check_in_tick(self) -> None:
        """If the body was removed, destroy the agent and raise StaleBodyError."""
        self._task.check_body(self.body.client, self.body.token)

    def give_back(self) -> None:
        """Make it a plain body again, with the velocity of its ground."""
        body = self.body
        self._riders.remove_floating(self.follower)
        self._changes.undo(self._taken_over)
        self.follower.lift_off()
        self.follower.facing.given_back = True
        if body.exists():
            bodies.set_velocity(body.client, body.id, self.follower.carry, pm.ZERO)

    def velocity(self) -> Vec:
        """Relative to its ground, with any push that it has not felt yet."""
        follower, actual = self.follower, self.follower.body_velocity()
        x, y, _ = pm.add((*self.model.velocity, 0.0), pm.sub(actual, follower.expected))
        return x, y, 0.0 if follower.grounded else actual[2] - follower.carry[2]

    def set_velocity(self, velocity: Vec) -> None:
        follower = self.follower
        self.model.velocity = self.model.wish = velocity[0], velocity[1]
        if velocity[2] > 0.0:
            follower.lift_off()
        follower.expected = pm.add(follower.carry, velocity)
        bodies.set_velocity(self.body.client, self.body.id, follower.expected, pm.ZERO)

    def teleport(self, feet: Vec) -> None:
        self.take_parts_to(feet, pm.ZERO)
        self.follower.place(feet, pm.ZERO)
        self.follower.lift_off()
        self.follower.carry = self.follower.expected = self.model.impulse = pm.ZERO
        self.model.velocity = self.model.wish = STILL

    def take_parts_to(self, feet: Vec, velocity: Vec) -> None:
        """It is about to be put there: move what is welded to it."""
        jump = pm.sub(feet, self.follower.feet()), pm.NO_TURN
        self._teleporter.move_welded(self.body.id, jump, velocity)

    def face(self, yaw: float) -> None:
        follower = self.follower
        follower.facing.choose(yaw)
        if follower.facing.catch_up():
            follower.place(follower.feet(), follower.body_velocity())

    def newly_touched(self) -> list[int]:
        """Before it decides: what has stopped or pushed it since its last tick, and had not before."""
        follower = self.follower
        found = set() if follower.blocker is None else {follower.blocker}
        if math.dist(follower.body_velocity(), follower.expected) > PUSH:
            found |= self.touches.pushing(follower.shape.min_up)
        return self.touches.new_among(found) if found else []

    def decide(self, dt: float, callback: Steer | None) -> Decision:
        model, follower = self.model, self.follower
        slope = follower.feel()
        rising = not follower.grounded or model.acceleration[2] > -self._clock.gravity[2]
        return Decision(*model.advance(dt, callback, not follower.grounded, rising), slope)

    def move(self, decision: Decision, dt: float) -> None:
        follower, (vx, vy, kick, slope) = self.follower, decision
        vz = follower.expected[2]
        if kick > 0.0 and follower.grounded:
            vz = follower.carry[2]
            follower.lift_off()
        follower.walk((vx, vy), vz + kick, slope, dt)
