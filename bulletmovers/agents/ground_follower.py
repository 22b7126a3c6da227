"""GroundFollower: how an agent hovers over its ground, moves with it, and stops at walls."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

from bulletmovers.agents.velocity_model import PUSH_ACCELERATION, VelocityModel
from bulletmovers.bullet import bodies, contacts, rays
from bulletmovers.bullet.contacts import GAP, LINK_B, NORMAL, Contact
from bulletmovers.bullet.rays import Hit
from bulletmovers.core import pose as pm
from bulletmovers.core.pose import Pose, Vec
from bulletmovers.core.state import Stateful
from bulletmovers.riding.support import TOUCH
from bulletmovers.sim.steered_body import SteeredBody

_SPRING = 30.0  # 1/s at which a height error closes
_CLIMB = 3.0  # m/s at most, for that
_RIM = 0.92  # share of the radius at which the outer rays look down
_SAME_LEVEL = 0.005  # m; an outer ray must find higher ground than this to overrule the middle one
_LEAD = 0.05  # m ahead of a low-hovering body at which it looks for steps
_PUSH = 1e-4  # m/s; a smaller change of velocity is rounding
_DRIFT = 0.05  # m; a ground that is further than this from where it should be was teleported
_WALL = 0.1  # a normal with a smaller Z is a wall's, and not a slope's


class Shape(NamedTuple):
    """Heights are in m above the feet."""

    radius: float
    bottom: float
    centre: float
    top: float
    step: float
    min_up: float  # the Z of the steepest walkable normal


class GroundFollower(Stateful):
    """The body floats above the ground, held there by its velocity: in contact it would drift and trip."""

    __slots__ = (
        "_client", "_clock", "_id", "_poses", "_upright", "carry", "expected", "foothold", "ground",
        "grounded", "heading", "sag", "shape", "token",
    )  # fmt: skip

    def __init__(self, body: SteeredBody, shape: Shape) -> None:
        self._client, self._id, self.token = body.client, body.id, body.token
        self._clock, self._poses = body.subsystems.clock, body.subsystems.poses
        self._upright = bodies.centre(body.client, body.id)[1]
        self.ground: int | None = None
        self.sag = 0.0
        self.shape = shape
        self.grounded = False
        self.carry = pm.ZERO  # the velocity of the ground that it stands on, or last stood on
        self.expected = self.body_velocity()  # after the step, if nothing pushes
        self.heading = (1.0, 0.0)
        self.foothold: tuple[int, int, Vec, Vec] | None = None  # body, link, a point on it, and its forecast

    def feet(self) -> Vec:
        x, y, z = bodies.centre(self._client, self._id)[0]
        return x, y, z - self.shape.centre

    def body_velocity(self) -> Vec:
        return bodies.velocity(self._client, self._id)[0]

    def place(self, feet: Vec, velocity: Vec) -> None:
        bodies.place(self._client, self._id, (pm.add_scaled(feet, pm.UP, self.shape.centre), self._upright))
        bodies.set_velocity(self._client, self._id, velocity, pm.ZERO)

    def lift_off(self) -> None:
        self.grounded, self.ground, self.sag, self.foothold = False, None, 0.0, None

    def reach(self) -> float:
        return self.shape.bottom + max(self.shape.step, _LEAD) + TOUCH

    def link_under(self, body_id: int) -> int | None:
        client, shape = self._client, self.shape
        ground = self.ground if self.ground is not None and bodies.exists(client, self.ground) else None
        if ground is not None and (points := contacts.closest(client, self._id, ground, self.reach())):
            return _nearest_link(points) if body_id == self.ground else None
        points = contacts.closest(client, self._id, body_id, shape.bottom + TOUCH)
        points = [point for point in points if point[NORMAL][2] >= shape.min_up]
        return _nearest_link(points) if points else None

    def carried(self, jump: Pose) -> None:
        turned = pm.rotate(jump[1], pm.UP)
        feet = pm.add_scaled(bodies.centre(self._client, self._id)[0], turned, -self.shape.centre)
        self.expected, self.foothold = self.body_velocity(), None
        self.place(feet, self.expected)

    def feel(self, model: VelocityModel) -> Vec | None:
        """Tell the model what pushed the body. Returns the push, if it came from a steep slope."""
        actual = self.body_velocity()
        x, y, z = actual[0] - self.expected[0], actual[1] - self.expected[1], actual[2] - self.expected[2]
        self.expected = actual
        if -_PUSH < x < _PUSH and -_PUSH < y < _PUSH:
            return None
        model.push(x, y)
        steep = _WALL < z / math.hypot(x, y, z) < self.shape.min_up  # with no friction, a push is a normal
        return (x, y, z) if steep else None

    def walk(
        self, model: VelocityModel, vx: float, vy: float, vz: float, slope: Vec | None, dt: float
    ) -> None:
        """Give the body the walk (vx, vy) over its ground. In the air it keeps the vertical speed vz."""
        if slope is not None and not self.grounded:
            vx, vy = self._slide(model, vx, vy, slope)
        feet, speed = self.feet(), math.hypot(vx, vy)
        if speed > _PUSH:
            self.heading = vx / speed, vy / speed
        depth = max(self.shape.step, _LEAD) + (0.0 if self.grounded else max(0.0, -vz * dt))
        support, walls = self._look(feet, depth, speed * dt if speed > _PUSH else 0.0)
        landing = self._stand(feet, support, vz, dt)
        for wall in walls:
            if wall[0] >= 0 and wall[0] != self._id and wall[4][2] < self.shape.min_up:
                vx, vy = self._brake(model, feet, vx, vy, wall, dt)

        gx, gy, gz = self._clock.gravity
        if support is not None and self.grounded:
            error, (nx, ny, nz) = support[0] - feet[2], support[1][4]
            if landing and error < 0.0:
                climb = error / dt
            else:
                climb = max(-_CLIMB, min(_CLIMB, error * min(_SPRING, 1.0 / dt)))
            fall = gz * dt * (0.5 + 0.5 / self._clock.steps)  # gravity's mean effect over the tick's steps
            vz = self.carry[2] - (nx * vx + ny * vy) / nz + climb - fall
        vx, vy = vx + self.carry[0], vy + self.carry[1]
        bodies.set_velocity(self._client, self._id, (vx, vy, vz), pm.ZERO)
        self.expected = vx + gx * dt, vy + gy * dt, vz + gz * dt

    def _slide(self, model: VelocityModel, vx: float, vy: float, slope: Vec) -> tuple[float, float]:
        """On a slope that is too steep, undo whatever this tick's walk does against sliding down."""
        length = math.hypot(slope[0], slope[1])
        nx, ny = slope[0] / length, slope[1] / length
        was = (self.expected[0] - self.carry[0]) * nx + (self.expected[1] - self.carry[1]) * ny
        against = max(0.0, was - (vx * nx + vy * ny))
        model.push(against * nx, against * ny)
        return vx + against * nx, vy + against * ny

    def _look(self, feet: Vec, depth: float, travel: float) -> tuple[tuple[float, Hit] | None, list[Hit]]:
        """The highest walkable ground under the body, with its height at the feet, and what lies ahead."""
        (x, y, z), (hx, hy), shape = feet, self.heading, self.shape
        high, low = z + shape.bottom + 0.02, z - depth  # from inside the body, which its rays do not hit
        rx, ry = hx * shape.radius * _RIM, hy * shape.radius * _RIM
        starts, ends, down = [(x, y, high)], [(x, y, low)], 1
        if travel:
            starts.append((x + rx, y + ry, high))
            ends.append((x + rx, y + ry, low))
            if shape.bottom < shape.step:
                ax, ay = x + hx * (shape.radius + _LEAD), y + hy * (shape.radius + _LEAD)
                starts.append((ax, ay, z + shape.step + _SAME_LEVEL))
                ends.append((ax, ay, z))
            down, reach = len(starts), 4.0 * shape.radius + travel
            knee = z + max(shape.bottom, shape.step + _SAME_LEVEL) + 0.002
            for height in (knee, z + shape.top - 0.002) if travel > 0.3 * shape.radius else (knee,):
                starts.append((x, y, height))
                ends.append((x + hx * reach, y + hy * reach, height))
        hits = list(rays.cast(self._client, starts, ends))
        support = self._highest(x, y, hits[:down], None)
        if support is None or support[0] < z - 2 * _SAME_LEVEL:  # it may still have the rim on a ledge
            rim = (x + rx, y + ry), (x - rx, y - ry), (x - ry, y + rx), (x + ry, y - rx)
            more = rays.cast(self._client, [(*at, high) for at in rim], [(*at, low) for at in rim])
            support = self._highest(x, y, list(more), support)
        return support, hits[down:]

    def _highest(
        self, x: float, y: float, hits: list[Hit], best: tuple[float, Hit] | None
    ) -> tuple[float, Hit] | None:
        shape = self.shape
        for hit in hits:
            body_id, _, _, (px, py, height), (nx, ny, nz) = hit
            if body_id < 0 or nz < shape.min_up or body_id == self._id:
                continue
            if nz < 0.999999:
                height += min(0.0, (nx * (px - x) + ny * (py - y)) / nz)  # an uphill hit, followed back
                height += max(
                    0.0, shape.radius * math.hypot(nx, ny) / nz - 0.9 * shape.bottom
                )  # the rim clears
            if best is None or height > best[0] + _SAME_LEVEL:
                best = height, hit
        return best

    def _stand(self, feet: Vec, support: tuple[float, Hit] | None, vz: float, dt: float) -> bool:
        """Take the ground's velocity, or leave the ground. Returns whether this tick is a landing."""
        if support is None:
            self.lift_off()
            return False
        height, (body_id, link, _, _, _) = support
        point, landing = (feet[0], feet[1], height), not self.grounded
        carry = self._follow(body_id, link, point, dt)
        if landing and (vz > carry[2] + _PUSH or feet[2] + (vz - carry[2]) * dt > height + 1e-3):
            self.lift_off()
            return False
        self.grounded, self.ground, self.carry, self.sag = True, body_id, carry, height - feet[2]
        return landing

    def _follow(self, body_id: int, link: int, point: Vec, dt: float) -> Vec:
        """The velocity that keeps a point of the ground under the feet."""
        deck = self._poses.find(body_id)
        if deck is not None and (deck.belt is not None or not self._poses.free_links.has(deck, link)):
            self.foothold = None
            return deck.carry_at(point, link)
        # Where the engine will take a dynamic ground is not known yet, so make up for the last forecast.
        frame, linear, angular = bodies.motion(self._client, body_id, link)
        before, self.foothold = self.foothold, None
        if before is None and linear == angular == pm.ZERO:
            return pm.ZERO
        velocity = pm.add(linear, pm.cross(angular, pm.sub(point, frame[0])))
        self.foothold = body_id, link, pm.unapply(frame, point), pm.add_scaled(point, velocity, dt)
        if before is not None and before[:2] == (body_id, link):
            miss = pm.sub(pm.apply(frame, before[2]), before[3])
            if math.hypot(*miss) < _DRIFT:
                return pm.add_scaled(velocity, (miss[0], miss[1], 0.0), 1.0 / dt)
        return velocity

    def _brake(
        self, model: VelocityModel, feet: Vec, vx: float, vy: float, wall: Hit, dt: float
    ) -> tuple[float, float]:
        """Slow down to arrive at a wall, rather than in it: at speed it would bounce off or pass through."""
        body_id, link, _, point, (nx, ny, nz) = wall
        length = math.hypot(nx, ny)
        if length < _WALL:
            return vx, vy
        nx, ny = nx / length, ny / length
        gap = (feet[0] - point[0]) * nx + (feet[1] - point[1]) * ny - self.shape.radius
        frame, linear, angular = bodies.motion(self._client, body_id, link)
        wx, wy, _ = pm.sub(pm.add(linear, pm.cross(angular, pm.sub(point, frame[0]))), self.carry)
        allowed = max(gap / dt, PUSH_ACCELERATION * dt)
        if nz > _WALL:  # a steep slope: any push would climb it
            allowed = max(0.0, gap - 2 * _SAME_LEVEL) / dt
        excess = min((wx - vx) * nx + (wy - vy) * ny - allowed, -(vx * nx + vy * ny))
        if excess <= 0.0:
            return vx, vy
        model.push(excess * nx, excess * ny)
        return vx + excess * nx, vy + excess * ny


def _nearest_link(points: Sequence[Contact]) -> int:
    """Of those that are below the body, if there are any."""
    return int(min(points, key=lambda point: (point[NORMAL][2] < _WALL, point[GAP]))[LINK_B])
