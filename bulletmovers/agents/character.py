"""Character: an agent's body, with the model that decides its walk and the follower that makes it.

The end of this file turns a character's state into plain data and back, for sending over a network.
"""

import math
from collections.abc import Mapping
from functools import partial
from typing import Any, NamedTuple

from bulletmovers.agents.ground_follower import GroundFollower
from bulletmovers.agents.ground_probe import PUSH
from bulletmovers.agents.velocity_model import STILL, Steer, VelocityModel
from bulletmovers.bullet import bodies, characters, contacts
from bulletmovers.bullet.changes import Change, Changes
from bulletmovers.bullet.contacts import FORCE, NORMAL, B
from bulletmovers.core import checks, records
from bulletmovers.core import pose as pm
from bulletmovers.core.pose import Vec
from bulletmovers.core.records import Accessor, Field, Fields
from bulletmovers.core.state import Stateful
from bulletmovers.kinematics.clock import Clock
from bulletmovers.riding.teleporter import Teleporter
from bulletmovers.riding.tracker import RiderTracker
from bulletmovers.sim.parts import Part
from bulletmovers.sim.schedule import Task

_PATIENCE = 0.25  # s without a push, after which it may run into the same body anew

_STATE_VERSION = 2
# The sizes of the vectors; 0 is a number.
_MODEL = {
    "input": 2, "impulse": 3, "acceleration": 3, "velocity": 2, "wish": 2, "friction": 0, "due": 0,
    "pushed": 0, "air_friction": 0, "air_control": 0,
}  # fmt: skip
_FOLLOWER = {"carry": 3, "expected": 3, "heading": 2, "normal": 3, "parting": 0}
_WEIGHT = {"force": 0, "rise": 0}
_SIZES = _MODEL | _FOLLOWER | _WEIGHT | {"position": 3, "body_velocity": 3, "yaw": 0}
_SINCE_VERSION_2 = {"air_friction", "air_control", "normal", "parting", "force", "rise", "yaw"}
_OPTIONAL = {"air_friction", "rise"}
_SHARES = ("friction", "air_friction", "air_control")


class TouchTracker(Stateful):
    """Tells what an agent has just run into."""

    def __init__(self, body: Part, clock: Clock) -> None:
        self._body, self._clock = body, clock
        self._felt: dict[int, float] = {}  # when each body last pushed it

    def field(self) -> Field:
        felt = Accessor(lambda: sorted(self._felt.items()), lambda pairs: setattr(self, "_felt", dict(pairs)))
        return felt.field(records.each(records.pair(checks.integer, checks.number)))

    def pushing(self, min_up: float) -> set[int]:
        """Return the bodies that pushed it in the last step, other than from below."""
        points = contacts.of_last_step(self._body.client, self._body.id)
        return {c[B] for c in points if c[FORCE] > 0.0 and c[NORMAL][2] < min_up} - {self._body.id}

    def new_among(self, body_ids: set[int]) -> list[int]:
        """Note that these bodies touch it now, and return those that did not just before."""
        clock = self._clock
        recent = {i: time for i, time in self._felt.items() if clock.time - time < _PATIENCE + clock.dt}
        self._felt = recent | dict.fromkeys(body_ids, clock.time)
        return sorted(body_ids - recent.keys())


class Decision(NamedTuple):
    """The walk that an agent has decided on for one tick (m/s, over its ground)."""

    vx: float
    vy: float
    kick: float
    """The upward velocity to add (m/s)."""
    slope: Vec | None
    """The push that it got from a slope that is too steep to stand on, if any."""


class Character(Stateful):
    """The body of a MovementAgent, and all that the agent does with it in a tick."""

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
        self.body, self.model, self.follower, self.touches = body, model, follower, TouchTracker(body, clock)
        self._task, self._clock, self._changes = task, clock, changes
        self._riders, self._teleporter = riders, teleporter
        take_over = partial(characters.take_over, body.client, body.id)
        give_back = partial(
            characters.set_dynamics, body.client, body.id, characters.dynamics(body.client, body.id)
        )
        self._taken_over = Change((body.id, "character"), body.token, take_over, give_back)
        changes.make(self._taken_over)
        riders.add_floating(follower)

    def fields(self) -> Fields:
        """Return what a world state holds of it."""
        follower = self.follower
        owners = (self.model, _MODEL), (follower, _FOLLOWER), (follower.weight, _WEIGHT)
        own: Fields = {
            key: (owner, key, partial(_checked_value, key)) for owner, keys in owners for key in keys
        }
        return (
            own
            | follower.fields()
            | {"ballistic": (self.model, "ballistic", checks.flag), "touched": self.touches.field()}
        )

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
        """Return its velocity relative to its ground, with any push that it has not felt yet."""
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

    def fly(self, velocity: Vec) -> None:
        """Leave the ground with this world velocity, and fly with no friction or control until it lands."""
        self.follower.lift_off()
        self.set_velocity(pm.sub(velocity, self.follower.carry))
        self.model.ballistic, self.model.pushed, self.model.impulse = True, 0.0, pm.ZERO

    def hover(self, velocity: Vec, dt: float) -> None:
        """Have this mean world velocity in the coming tick, as on a ladder."""
        self.fly(pm.add_scaled(velocity, self._clock.gravity, -dt * (0.5 + 0.5 / self._clock.substeps)))

    def teleport(self, feet: Vec) -> None:
        self.model.ballistic = False
        self.take_parts_to(feet, pm.ZERO)
        self.follower.place(feet, pm.ZERO)
        self.follower.lift_off()
        self.follower.carry = self.follower.expected = self.model.impulse = pm.ZERO
        self.model.velocity = self.model.wish = STILL

    def take_parts_to(self, feet: Vec, velocity: Vec) -> None:
        """Move what is welded to the body, before the body's feet are put at `feet`."""
        jump = pm.sub(feet, self.follower.feet()), pm.NO_TURN
        self._teleporter.move_welded(self.body.id, jump, velocity)

    def face(self, yaw: float) -> None:
        follower = self.follower
        follower.facing.choose(yaw)
        if follower.facing.catch_up():
            follower.place(follower.feet(), follower.body_velocity())

    def newly_touched(self) -> list[int]:
        """Return what has newly stopped or pushed it since its last tick. Call it before `decide`."""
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
        if self.model.ballistic and follower.grounded:
            self.model.ballistic = False


def read_state(model: VelocityModel, follower: GroundFollower) -> dict[str, Any]:
    """Return an agent's state as JSON-ready data."""
    values = {
        "position": follower.feet(),
        "body_velocity": follower.body_velocity(),
        "yaw": follower.facing.yaw,
    }
    for owner, names in ((model, _MODEL), (follower, _FOLLOWER), (follower.weight, _WEIGHT)):
        values |= {name: getattr(owner, name) for name in names}
    plain = {name: list(value) if isinstance(value, tuple) else value for name, value in values.items()}
    return {"version": _STATE_VERSION, "grounded": follower.grounded, **plain}


def checked_state(state: Any) -> dict[str, Any]:
    """Check a state of any version, and return its values as the present version has them.

    An agent in a state of version 1 faces the way that it walked, and keeps its own settings for the air.
    """
    if not isinstance(state, Mapping):
        raise TypeError(f"state must be a dict from get_state(), got {checks.show(state)}")
    version = checks.choice("state['version']", state.get("version", _STATE_VERSION), [1, _STATE_VERSION])
    names = [name for name in _SIZES if version > 1 or name not in _SINCE_VERSION_2]
    if missing := sorted({"version", "grounded", *names} - state.keys()):
        raise ValueError(f"state lacks {', '.join(missing)}; start from get_state()")
    values = {name: _checked_value(name, f"state[{name!r}]", state[name]) for name in names}
    values["grounded"] = checks.flag("state['grounded']", state["grounded"])
    x, y = values["heading"]
    return {"yaw": math.atan2(y, x), "normal": pm.UP, "parting": 0.0, "rise": None} | values


def _checked_value(name: str, label: str, value: Any) -> Any:
    if name == "due":
        checks.non_negative(label, checks.number(label, value) + 1e-6)
    if value is None and name in _OPTIONAL:
        return None
    if name in _SHARES:
        return checks.non_negative(label, value, at_most=1)
    return checks.floats(label, value, _SIZES[name]) if _SIZES[name] else checks.number(label, value)


def write_state(values: dict[str, Any], model: VelocityModel, follower: GroundFollower) -> None:
    """Give an agent the values from `checked_state`."""
    for owner, names in ((model, _MODEL), (follower, _FOLLOWER), (follower.weight, _WEIGHT)):
        for name in names.keys() & values.keys():
            setattr(owner, name, values[name])
    follower.facing.yaw = values["yaw"]
    follower.place(values["position"], values["body_velocity"])
    follower.grounded, follower.foothold = values["grounded"], None
    if not follower.grounded:
        follower.lift_off()
