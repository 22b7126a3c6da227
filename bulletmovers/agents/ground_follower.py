"""GroundFollower: how an agent hovers over its ground, moves with it, and leaves it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

from msgspec import Struct

from bulletmovers.agents.ground_probe import LEAD, PUSH, SAME_LEVEL, WALL, AgentShape, GroundProbe, Support
from bulletmovers.agents.velocity_model import PUSH_ACCELERATION, Pair, Steer, VelocityModel
from bulletmovers.bullet import bodies, contacts
from bulletmovers.bullet.contacts import GAP, LINK_B, NORMAL, Contact
from bulletmovers.bullet.rays import Hit
from bulletmovers.core import pose as pm
from bulletmovers.core.pose import Pose, Quat, Vec
from bulletmovers.core.state import Stateful
from bulletmovers.core.stored import Count, LinkIndex, Number, stored
from bulletmovers.kinematics.clock import Clock
from bulletmovers.kinematics.pose_table import PoseTable
from bulletmovers.kinematics.support import TOUCH
from bulletmovers.world.parts import Part

_STEEP = 0.7  # the Z of an axis that is too near the vertical to have a bearing

_CAUTION = 0.5  # of the gain that suits one agent, as several may share a plank

_SPRING = 30.0  # 1/s at which a height error closes
_CLIMB = 3.0  # m/s at most, for that
_DRIFT = 0.05  # m; a ground that is further than this from where it should be was teleported
_PARTING = 0.02  # m/s by which a ground must outrun free fall before an agent that does not snap leaves it


class Facing(Stateful):
    """An agent's yaw, and the orientation of its body."""

    yaw: Number = stored(0.0)
    chosen: bool = stored(False, "yaw_chosen")
    """Whether anyone has set the yaw."""
    turns: bool = stored(False)
    orientation: Quat = stored(pm.NO_TURN, "upright")
    """The orientation of the body's centre-of-mass frame."""
    _body_yaw: Number = stored(0.0)

    def __init__(self, yaw: float, orientation: Quat) -> None:
        self.yaw, self._body_yaw, self.orientation = yaw, yaw, orientation
        self.given_back = False
        """Whether its agent was destroyed, so that the body is no longer its to turn."""

    def choose(self, yaw: float) -> None:
        self.yaw, self.chosen = pm.wrap(yaw), True

    def turn_with(self, before: Quat, after: Quat) -> float:
        """Turn by as much as a ground's bearing has changed, and return that angle.

        Summing the ground's rates of turn would drift on a deck that sways.
        """
        axis = (1.0, 0.0, 0.0) if abs(pm.rotate(before, (1.0, 0.0, 0.0))[2]) < _STEEP else (0.0, 1.0, 0.0)
        (x0, y0, _), (x1, y1, _) = pm.rotate(before, axis), pm.rotate(after, axis)
        turn = math.atan2(x0 * y1 - y0 * x1, x0 * x1 + y0 * y1)
        self.yaw = pm.wrap(self.yaw + turn)
        return turn

    def catch_up(self) -> bool:
        """Turn `orientation` to the yaw, if the body `turns`. Returns whether it changed."""
        if not self.turns or self.given_back or self.yaw == self._body_yaw:
            return False
        self.orientation = pm.multiply(pm.from_yaw(self.yaw - self._body_yaw), self.orientation)
        self._body_yaw = self.yaw
        return True


class GroundLoad(Stateful):
    """Presses an agent's weight on a dynamic ground.

    It presses with m·(g + a), where a is the ground's acceleration, so a seesaw feels its inertia too. Taken
    outright, that would shake a ground that is lighter than the agent. So the force moves toward that value
    by the share at which a free body of the ground's mass would settle in one tick.
    """

    enabled: bool = stored(False, "presses_ground")
    force: Number = stored(0.0)
    """The force with which it presses (N)."""
    rise: Number | None = stored(None)
    """The ground's upward velocity a tick ago; None if it pressed on nothing then."""

    def __init__(self, body: Part, clock: Clock) -> None:
        self._body, self._clock, self._kg = body, clock, bodies.total_mass(body.client, body.id)

    def is_pressing(self) -> bool:
        return self.enabled and self.rise is not None and self.force > 0.0

    def press(self, support: Support, dt: float) -> None:
        client, clock, (_, body_id, link, point, _) = self._body.client, self._clock, support
        mass = bodies.mass(client, body_id, link)
        if not mass.kg:
            self.rise = None
            return
        (centre, turn), linear, angular = bodies.motion(client, body_id, link)
        arm, weight = pm.sub(point, centre), -self._kg * clock.gravity[2]
        rise = linear[2] + pm.cross(angular, arm)[2]
        if self.rise is None:
            self.force = weight
        else:
            lever = pm.rotate(pm.conjugate(turn), pm.cross(arm, pm.UP))
            give = 1.0 / mass.kg + sum(x * x / i for x, i in zip(lever, mass.inertia, strict=True) if i)
            wanted = weight + self._kg * (rise - self.rise) / dt
            self.force += _CAUTION * (wanted - self.force) / (1.0 + self._kg * give)
        self.force, self.rise = max(0.0, self.force), rise
        bodies.wake(client, body_id)
        bodies.push(client, body_id, link, (0.0, 0.0, -self.force), point)


class _Foothold(Struct, frozen=True):
    """The point of a dynamic ground on which an agent stands."""

    body_id: Count
    link: LinkIndex
    local: Vec
    forecast: Vec
    """Where that point should be after the step."""
    orientation: Quat


class Decision(NamedTuple):
    """The walk that an agent has decided on for one tick (m/s, over its ground)."""

    vx: float
    vy: float
    kick: float
    """The upward velocity to add (m/s)."""
    slope: Vec | None
    """The push that it got from a slope that is too steep to stand on, if any."""


class GroundFollower(Stateful):
    """Keeps an agent's body floating above its ground, by its velocity.

    In contact it would drift and trip.
    """

    snaps: bool = stored(True, "snap_to_ground")
    grounded: bool = stored(False)
    ground: Count | None = stored(None)
    normal: Vec = stored(pm.UP)
    foothold: _Foothold | None = stored(None)
    sag: Number = stored(0.0)
    parting: Number = stored(0.0)
    """The speed by which its ground has outrun free fall (m/s)."""
    carry: Vec = stored(pm.ZERO)
    """The velocity of the ground that it stands on, or last stood on."""
    expected: Vec = stored(pm.ZERO)
    """The body's velocity after the step, if nothing pushes."""
    heading: Pair = stored((1.0, 0.0))
    """The direction in which it last walked."""
    blocker: Count | None = stored(None)
    """The body for which it braked in its last tick."""

    def __init__(
        self,
        body: Part,
        shape: AgentShape,
        model: VelocityModel,
        probe: GroundProbe,
        clock: Clock,
        poses: PoseTable,
    ) -> None:
        self._client, self._id, self.token = body.client, body.id, body.token
        self._clock, self._poses = clock, poses
        self._model, self._probe, self.shape = model, probe, shape
        yaw = pm.yaw_of(bodies.pivot(body.client, body.id)[1])
        self.facing, self.weight = (
            Facing(yaw, bodies.centre(body.client, body.id)[1]),
            GroundLoad(body, clock),
        )
        self.expected = self.body_velocity()

    def lift_off(self) -> None:
        self.grounded, self.sag, self.normal, self.parting = False, 0.0, pm.UP, 0.0
        self.ground = self.foothold = self.weight.rise = None

    def velocity(self) -> Vec:
        """Return its velocity relative to its ground, with any push that it has not felt yet."""
        actual = self.body_velocity()
        x, y, _ = pm.add((*self._model.velocity, 0.0), pm.sub(actual, self.expected))
        return x, y, 0.0 if self.grounded else actual[2] - self.carry[2]

    def set_velocity(self, velocity: Vec) -> None:
        self._model.velocity = self._model.wish = velocity[0], velocity[1]
        if velocity[2] > 0.0:
            self.lift_off()
        self.expected = pm.add(self.carry, velocity)
        bodies.set_velocity(self._client, self._id, self.expected, pm.ZERO)

    def fly(self, velocity: Vec) -> None:
        """Leave the ground with this world velocity, and fly with no friction or control until it lands."""
        self.lift_off()
        self.set_velocity(pm.sub(velocity, self.carry))
        self._model.ballistic, self._model.pushed, self._model.impulse = True, 0.0, pm.ZERO

    def hover(self, velocity: Vec, dt: float) -> None:
        """Have this mean world velocity in the coming tick, as on a ladder."""
        self.fly(pm.add_scaled(velocity, self._clock.gravity, -dt * (0.5 + 0.5 / self._clock.substeps)))

    def feet(self) -> Vec:
        x, y, z = bodies.centre(self._client, self._id)[0]
        return x, y, z - self.shape.centre

    def body_velocity(self) -> Vec:
        return bodies.velocity(self._client, self._id)[0]

    def place(self, feet: Vec, velocity: Vec) -> None:
        self.facing.catch_up()
        centre = pm.add_scaled(feet, pm.UP, self.shape.centre), self.facing.orientation
        bodies.place_moving(self._client, self._id, centre, (velocity, pm.ZERO))

    def reach(self) -> float:
        return self.shape.bottom + max(self.shape.step, LEAD) + TOUCH

    def extent(self) -> tuple[float, float]:
        return self.shape.bottom, self.shape.top - self.shape.bottom

    def link_under(self, body_id: int) -> int | None:
        client, shape = self._client, self.shape
        if body_id != self.ground and self._probe.passes(body_id):
            return None
        ground = self.ground if self.ground is not None and bodies.exists(client, self.ground) else None
        if ground is not None and (points := contacts.closest(client, self._id, ground, self.reach())):
            return _nearest_link(points) if body_id == ground else None
        points = contacts.closest(client, self._id, body_id, shape.bottom + TOUCH)
        points = [point for point in points if point[NORMAL][2] >= shape.min_up]
        return _nearest_link(points) if points else None

    def carried(self, jump: Pose) -> None:
        turned = pm.rotate(jump[1], pm.UP)
        feet = pm.add_scaled(bodies.centre(self._client, self._id)[0], turned, -self.shape.centre)
        turn = self.facing.turn_with(pm.NO_TURN, jump[1])
        self._model.turn(turn)
        self.heading = pm.rotate(pm.from_yaw(turn), (*self.heading, 0.0))[:2]
        self.carry, self.normal = pm.rotate(jump[1], self.carry), pm.rotate(jump[1], self.normal)
        self.expected, self.foothold = self.body_velocity(), None
        self.place(feet, self.expected)

    def stance(self) -> Pose:
        return self.feet(), pm.from_yaw(self.facing.yaw)

    def go_along(self, velocity: Vec) -> None:
        self.carry = self.expected = velocity

    def decide(self, dt: float, callback: Steer | None) -> Decision:
        """Feel what has pushed it, and have the model decide on this tick's walk."""
        slope = self._feel()
        rising = not self.grounded or self._model.acceleration[2] > -self._clock.gravity[2]
        return Decision(*self._model.advance(dt, callback, not self.grounded, rising), slope)

    def move(self, decision: Decision, dt: float) -> None:
        """Give the body the velocity for that walk."""
        (vx, vy, kick, slope), vz = decision, self.expected[2]
        if kick > 0.0 and self.grounded:
            vz = self.carry[2]
            self.lift_off()
        self._walk((vx, vy), vz + kick, slope, dt)
        if self.grounded:
            self._model.ballistic = False

    def _feel(self) -> Vec | None:
        """Tell the model what pushed the body. Returns the push, if it came from a steep slope."""
        actual = self.body_velocity()
        x, y, z = actual[0] - self.expected[0], actual[1] - self.expected[1], actual[2] - self.expected[2]
        self.expected = actual
        if -PUSH < x < PUSH and -PUSH < y < PUSH:
            return None
        self._model.push(x, y)
        steep = WALL < z / math.hypot(x, y, z) < self.shape.min_up  # with no friction, a push is a normal
        return (x, y, z) if steep else None

    def _walk(self, walk: Pair, vz: float, slope: Vec | None, dt: float) -> None:
        """Give the body this walk over its ground. In the air it keeps the vertical speed vz."""
        if slope is not None and not self.grounded:
            walk = self._changed(walk, _sliding_change(walk, pm.sub(self.expected, self.carry), slope))
        feet, speed, shape = self.feet(), math.hypot(*walk), self.shape
        if speed > PUSH:
            self.heading = walk[0] / speed, walk[1] / speed
        depth = max(shape.step, LEAD) + (0.0 if self.grounded else max(0.0, -vz * dt))
        support, ahead = self._probe.look(
            shape, feet, self.heading, depth, speed * dt if speed > PUSH else 0.0, self._is_borne_by
        )
        landing, self.blocker = not self.grounded, None
        vz = self._stand(feet, support, walk, vz, dt)
        for wall in ahead:
            if wall[0] >= 0 and wall[0] != self._id and wall[4][2] < shape.min_up:
                change = _braking_change(self._client, walk, self.carry, feet, shape.radius, wall, dt)
                if change is not None:
                    walk, self.blocker = self._changed(walk, change), wall[0]
        if self.grounded:
            vz = self._hovering(walk, landing, dt)
        (gx, gy, gz), vx, vy = self._clock.gravity, walk[0] + self.carry[0], walk[1] + self.carry[1]
        if self.facing.turns and self.facing.catch_up():
            self.place(feet, pm.ZERO)
        bodies.set_velocity(self._client, self._id, (vx, vy, vz), pm.ZERO)
        self.expected = vx + gx * dt, vy + gy * dt, vz + gz * dt

    def _is_borne_by(self, one_way: Support) -> bool:
        """Return whether it stands on a one-way deck already, or its feet were above that a tick ago."""
        if one_way.body_id == self.ground:
            return True
        deck, dt = self._poses.find(one_way.body_id), self._clock.dt
        rise = 0.0 if deck is None else abs(deck.carry_at(one_way.point, one_way.link)[2])
        return one_way.height <= self.feet()[2] + 2 * SAME_LEVEL + rise * dt

    def _changed(self, walk: Pair, change: Pair) -> Pair:
        self._model.push(*change)
        return walk[0] + change[0], walk[1] + change[1]

    def _hovering(self, walk: Pair, landing: bool, dt: float) -> float:
        """Return the vertical velocity that keeps the feet on the ground."""
        if landing and self.sag < 0.0:
            climb = self.sag / dt
        else:
            climb = max(-_CLIMB, min(_CLIMB, self.sag * min(_SPRING, 1.0 / dt)))
        fall = (
            self._clock.gravity[2] * dt * (0.5 + 0.5 / self._clock.substeps)
        )  # its mean over the tick's steps
        return _rise(self.carry, self.normal, walk) + climb - fall

    def _stand(self, feet: Vec, support: Support | None, walk: Pair, vz: float, dt: float) -> float:
        """Take the ground's velocity, or leave the ground. Returns the vertical velocity for the air."""
        if support is None:
            self.lift_off()
            return vz
        height, body_id, link, _, normal = support
        carry, turn = self._follow(body_id, link, (feet[0], feet[1], height), dt)
        rise = carry[2] if self.snaps else _rise(carry, normal, walk)
        if not self.grounded:
            stays = vz <= rise + PUSH and feet[2] + (vz - rise) * dt <= height + 1e-3
        elif not (stays := self.snaps):
            vz = _rise(self.carry, self.normal, walk) + self.parting
            self.parting = max(0.0, vz + self._clock.gravity[2] * dt - rise)
            if self.weight.is_pressing():  # then it is its own weight that makes the ground fall
                self.parting = 0.0
            stays = self.parting < _PARTING and height > feet[2] - 2 * SAME_LEVEL
        if not stays:
            self.lift_off()
            return vz
        if self.ground not in (None, body_id):
            self.weight.rise = None
        self.grounded, self.ground, self.carry, self.normal = True, body_id, carry, normal
        self.sag = height - feet[2]
        if turn is not None:
            self.facing.turn_with(*turn)
        if self.weight.enabled:
            self.weight.press(support, dt)
        return vz

    def _follow(self, body_id: int, link: int, point: Vec, dt: float) -> tuple[Vec, tuple[Quat, Quat] | None]:
        """Return the velocity that keeps a point of the ground under the feet, and how the ground turned."""
        deck = self._poses.find(body_id)
        if deck is not None and (deck.belt is not None or not self._poses.free_links.has(deck, link)):
            self.foothold, span = None, deck.span(link)
            start, after = span[0][1], span[1][1]
            if deck.belt_spin != pm.ZERO:
                after = pm.multiply(
                    pm.from_rotation_vector(pm.scale(deck.belt_angular_velocity(), dt)), after
                )
            return deck.carry_over(span, point), None if start == after else (start, after)
        # Where the engine will take a dynamic ground is not known yet, so make up for the last forecast.
        frame, linear, angular = bodies.motion(self._client, body_id, link)
        before, self.foothold = self.foothold, None
        if before is None and linear == angular == pm.ZERO:
            return pm.ZERO, None
        velocity = pm.add(linear, pm.cross(angular, pm.sub(point, frame[0])))
        forecast = pm.add_scaled(point, velocity, dt)
        self.foothold = _Foothold(body_id, link, pm.unapply(frame, point), forecast, frame[1])
        if before is not None and (before.body_id, before.link) == (body_id, link):
            miss = pm.sub(pm.apply(frame, before.local), before.forecast)
            if math.hypot(*miss) < _DRIFT:
                return pm.add_scaled(velocity, (miss[0], miss[1], 0.0), 1.0 / dt), (
                    before.orientation,
                    frame[1],
                )
        return velocity, None


def _rise(carry: Vec, normal: Vec, walk: Pair) -> float:
    """Return the vertical velocity of feet that keep to the ground."""
    return carry[2] - (normal[0] * walk[0] + normal[1] * walk[1]) / max(normal[2], 0.05)


def _nearest_link(points: Sequence[Contact]) -> int:
    """Return the link of the nearest point, preferring points that are below the body."""
    return int(min(points, key=lambda point: (point[NORMAL][2] < WALL, point[GAP]))[LINK_B])


def _sliding_change(walk: Pair, was: Vec, slope: Vec) -> Pair:
    """Return the change of walk that undoes its effort against sliding. `slope` is the slope's push."""
    length = math.hypot(slope[0], slope[1])
    nx, ny = slope[0] / length, slope[1] / length
    against = max(0.0, (was[0] - walk[0]) * nx + (was[1] - walk[1]) * ny)
    return against * nx, against * ny


def _braking_change(
    client: int, walk: Pair, carry: Vec, feet: Vec, radius: float, wall: Hit, dt: float
) -> Pair | None:
    """Return the change of walk that makes it arrive at a wall, and not bounce off or pass through."""
    (body_id, link, _, point, (nx, ny, nz)), (vx, vy) = wall, walk
    length = math.hypot(nx, ny)
    if length < WALL:
        return None
    nx, ny = nx / length, ny / length
    gap = (feet[0] - point[0]) * nx + (feet[1] - point[1]) * ny - radius
    frame, linear, angular = bodies.motion(client, body_id, link)
    wx, wy, _ = pm.sub(pm.add(linear, pm.cross(angular, pm.sub(point, frame[0]))), carry)
    allowed = max(gap / dt, PUSH_ACCELERATION * dt)
    if nz > WALL:  # a steep slope: any push would climb it
        allowed = max(0.0, gap - 2 * SAME_LEVEL) / dt
    excess = min((wx - vx) * nx + (wy - vy) * ny - allowed, -(vx * nx + vy * ny))
    return (excess * nx, excess * ny) if excess > 0.0 else None
