"""Writing the moving kinematic bodies to the engine: the hot loop of a tick."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import pybullet as p

from bulletmovers.bullet import bodies
from bulletmovers.core import pose as pm
from bulletmovers.core.pose import ZERO, Quat, Vec
from bulletmovers.core.signal import FirstError
from bulletmovers.core.state import Stateful

if TYPE_CHECKING:
    from bulletmovers.engine.kinematic import KinematicBody
    from bulletmovers.engine.world import World

MAX_SPEED = 100.0  # m/s and rad/s: the engine clamps velocities here, silently
MAX_TURN = math.pi / 4  # rad per engine step: it integrates a larger turn wrongly
_TOO_FAST = (math.inf, math.inf, math.inf)


class Decks(Stateful):
    """A world's kinematic bodies. Only those in `moving` are written."""

    def __init__(self, world: World) -> None:
        self._world = world
        self.by_id: dict[int, KinematicBody] = {}
        self.moving: dict[KinematicBody, None] = {}
        self.overshot: list[KinematicBody] = []  # those that this tick sends past their pose, on purpose

    def find(self, body_id: int) -> KinematicBody | None:
        """The KinematicBody of this id, unless it belonged to an earlier body with the same id."""
        body = self.by_id.get(body_id)
        return body if body is not None and bodies.alive(self._world.client, body._token) else None

    def remove(self, body: KinematicBody) -> None:
        if self.by_id.get(body._id) is body:
            del self.by_id[body._id]
        self.moving.pop(body, None)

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
        rate, reach, distance, atan = 1.0 / dt, MAX_SPEED * dt, math.dist, math.atan
        plain_turn = min(MAX_TURN, reach) if steps == 1 else 0.0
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
                body._set_surface(None, None)
            elif body._surface is not None:
                end = pm.apply(end, pm.scale(body._surface, dt)), end[1]
                self.overshot.append(body)
            if body._inertial is not None:
                start, end = pm.compose(start, body._inertial), pm.compose(end, body._inertial)
            position, orientation = start
            goal, turned = end
            x0, y0, z0 = position
            x1, y1, z1 = goal
            vx, vy, vz = (x1 - x0) * rate, (y1 - y0) * rate, (z1 - z0) * rate
            if turned is orientation:
                linear, angular = (vx, vy, vz), ZERO
            else:
                ax, ay, az, aw = orientation
                bx, by, bz, bw = turned
                cosine = aw * bw + az * bz
                a = 2.0 * atan((aw * bz - az * bw) / cosine) if cosine else math.inf
                if ax == ay == bx == by == 0.0 and -plain_turn < a < plain_turn:
                    k = 1.0 / (1.0 + a * a)  # the usual turn, about Z alone: _twist at half of the cost
                    linear, angular = ((vx + a * vy) * k, (vy - a * vx) * k, vz), (0.0, 0.0, a * rate)
                else:
                    linear, angular = _twist((vx, vy, vz), orientation, turned, rate, steps)
            if linear is _TOO_FAST or distance(position, goal) > reach:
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
            body._before = body._placed
            if body._pose is not body._placed:
                errors.keep(bodies.stale(body._id))
                errors.call(body._expire)

    def put_back(self) -> None:
        """The engine has moved these bodies by their surface's velocity, which only riders should feel."""
        client, overshot, self.overshot = self._world.client, self.overshot, []
        for body in overshot:
            if bodies.alive(client, body._token) and not body._released:
                linear, angular = bodies.velocity(client, body._id)
                if body._before is body._placed:
                    linear = pm.ZERO
                elif body._belt is not None:
                    linear = pm.sub(linear, pm.rotate(body._placed[1], body._belt))
                frame = body._placed if body._inertial is None else pm.compose(body._placed, body._inertial)
                bodies.place(client, body._id, frame)
                bodies.set_velocity(client, body._id, linear, angular)


def _twist(mean: Vec, start: Quat, end: Quat, rate: float, steps: int) -> tuple[Vec, Vec]:
    """The linear and angular velocity to send, for a tick with this mean velocity and this turn.

    Before each step the engine adds dt·(ω x v) to v. That multiplies the part of v that is perpendicular
    to ω by the complex number 1 + ia, for a turn of a in each step. So that part is divided beforehand.
    """
    ax, ay, az, aw = start
    bx, by, bz, bw = end
    vx, vy, vz = mean
    x = aw * bx - ax * bw + ay * bz - az * by  # end · start⁻¹
    y = aw * by - ay * bw + az * bx - ax * bz
    z = aw * bz - az * bw + ax * by - ay * bx
    sine, cosine = math.hypot(x, y, z), aw * bw + ax * bx + ay * by + az * bz
    if sine == 0.0:
        return mean, ZERO
    angle = 2.0 * math.atan(sine / cosine) if cosine else math.pi
    spin, a = angle * rate, angle / steps
    x, y, z = x / sine, y / sine, z / sine
    total = step = complex(1.0, a)
    for _ in range(steps - 1):
        total = (total + 1.0) * step
    factor = steps / total
    real, imaginary = factor.real, factor.imag
    along = (x * vx + y * vy + z * vz) * (1.0 - real)
    linear = (
        real * vx + along * x + imaginary * (y * vz - z * vy),
        real * vy + along * y + imaginary * (z * vx - x * vz),
        real * vz + along * z + imaginary * (x * vy - y * vx),
    )
    if abs(spin) > MAX_SPEED or abs(a) > MAX_TURN or math.hypot(*linear) > MAX_SPEED:
        return _TOO_FAST, ZERO
    return linear, (x * spin, y * spin, z * spin)
