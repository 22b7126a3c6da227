"""Writing the moving kinematic bodies to the engine: the hot loop of a tick."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import pybullet as p

from bulletmovers.core import pose as pm
from bulletmovers.core.pose import ZERO, Quat, Vec
from bulletmovers.core.signal import FirstError
from bulletmovers.core.state import Stateful
from bulletmovers.engine import bodies

if TYPE_CHECKING:
    from bulletmovers.engine.kinematic import KinematicBody
    from bulletmovers.engine.world import World

MAX_SPEED = 100.0  # m/s and rad/s: the engine clamps velocities here, silently
MAX_TURN = math.pi / 4  # rad per engine step: it integrates a larger turn wrongly


class Decks(Stateful):
    """A world's kinematic bodies. Only those in `moving` are written."""

    def __init__(self, world: World) -> None:
        self._world = world
        self.by_id: dict[int, KinematicBody] = {}
        self.moving: dict[KinematicBody, None] = {}
        self.belts: dict[KinematicBody, None] = {}

    def find(self, body_id: int) -> KinematicBody | None:
        """The KinematicBody of this id, unless it belonged to an earlier body with the same id."""
        body = self.by_id.get(body_id)
        return body if body is not None and bodies.alive(self._world.client, body._token) else None

    def remove(self, body: KinematicBody) -> None:
        if self.by_id.get(body._id) is body:
            del self.by_id[body._id]
        self.moving.pop(body, None)
        self.belts.pop(body, None)

    def write(self, dt: float, steps: int, errors: FirstError) -> None:
        """Give each body its pose at the *start* of the tick, and the velocity that takes it to the end.

        The engine then integrates it there itself, in `steps` steps, and friction sees the velocity.
        """
        client = self._world.client
        set_pose, set_velocity, user_data = (
            p.resetBasePositionAndOrientation,
            p.resetBaseVelocity,
            p.getUserData,
        )
        rate, too_fast = 1.0 / dt, MAX_SPEED * MAX_SPEED
        resting, removed, jumping = [], [], []
        for body in self.moving:
            data_id, token = body._token
            if user_data(data_id, client) != token:
                removed.append(body)
                continue
            body._before = start = body._placed
            body._placed = end = body._pose
            if end is start and body._belt is None:
                resting.append(body)  # a velocity persists, so it gets this one write of zero
            if body._inertial is not None:
                start, end = pm.compose(start, body._inertial), pm.compose(end, body._inertial)
            position, orientation = start
            x0, y0, z0 = position
            (x1, y1, z1), turned = end
            linear = vx, vy, vz = (x1 - x0) * rate, (y1 - y0) * rate, (z1 - z0) * rate
            if body._belt is not None:
                linear = vx, vy, vz = pm.add(linear, pm.rotate(body._pose[1], body._belt))
            if turned is orientation:
                angular = ZERO
            else:
                linear, angular = _twist(linear, orientation, turned, rate, steps)
                vx, vy, vz = linear
            if vx * vx + vy * vy + vz * vz > too_fast:
                jumping.append(body)
                continue
            set_pose(body._id, position, orientation, client)  # zeroes the velocity, so it goes first
            set_velocity(body._id, linear, angular, client)
        for body in resting:
            del self.moving[body]
        for body in jumping:
            body._placed, end = body._before, body._pose
            self._world._jumps.jump(body, end, carry=False, followers=False)
            body._pose = body._placed = body._before = end  # to its controller, this was an ordinary move
        for body in removed:
            self.moving.pop(body, None)
            if body._pose is not body._placed:
                errors.keep(bodies.stale(body._id))
                errors.call(body._expire)

    def after_step(self) -> None:
        """Put the belts back: the engine has moved them by their surface velocity."""
        for belt in tuple(self.belts):
            if bodies.alive(self._world.client, belt._token):
                bodies.place_pivot(self._world.client, belt._id, belt._placed)
            else:
                del self.belts[belt]


def _twist(mean: Vec, start: Quat, end: Quat, rate: float, steps: int) -> tuple[Vec, Vec]:
    """The linear and angular velocity to send, for a tick with this mean velocity and this turn.

    A turn that is too fast for the engine gives an infinite linear velocity.
    """
    # pm.turn_between, written out: this runs for every turning body on every tick.
    ax, ay, az, aw = start
    bx, by, bz, bw = end
    x = aw * bx - ax * bw + ay * bz - az * by
    y = aw * by - ay * bw + az * bx - ax * bz
    z = aw * bz - az * bw + ax * by - ay * bx
    w = aw * bw + ax * bx + ay * by + az * bz
    sine = math.hypot(x, y, z)
    if sine == 0.0:
        return mean, ZERO
    angle = 2.0 * math.atan2(sine, w) if w >= 0.0 else -2.0 * math.atan2(sine, -w)
    spin, a = angle * rate, angle / steps
    if abs(spin) > MAX_SPEED or abs(a) > MAX_TURN:
        return (math.inf, 0.0, 0.0), ZERO
    x, y, z = x / sine, y / sine, z / sine

    # Before each step the engine adds dt·(ω x v) to v, which multiplies the part of v that is
    # perpendicular to ω by the complex number 1 + ia. Divide by the mean of its powers beforehand.
    if steps == 1:
        real = 1.0 / (1.0 + a * a)
        imaginary = -a * real
    else:
        total = 0j
        for _ in range(steps):
            total = (total + 1.0) * complex(1.0, a)
        factor = steps / total
        real, imaginary = factor.real, factor.imag
    vx, vy, vz = mean
    along = (x * vx + y * vy + z * vz) * (1.0 - real)
    linear = (
        real * vx + along * x + imaginary * (y * vz - z * vy),
        real * vy + along * y + imaginary * (z * vx - x * vz),
        real * vz + along * z + imaginary * (x * vy - y * vx),
    )
    return linear, (x * spin, y * spin, z * spin)
