"""Reading a body's joints, and running their motors."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pybullet as p

from bulletmovers.bullet import bodies
from bulletmovers.core import pose as pm
from bulletmovers.core.pose import Vec

_MARGIN = 0.001  # m that the engine adds round a mesh
_DEFAULT_MAX_SPIN = 100.0  # rad/s
_MAX_SPIN = 2000.0  # rad/s; at the default, a small wheel locks above 5 m/s and flips its car


class Joint(NamedTuple):
    """A joint as it stands now. `origin` and `axis` are in the axes of the body's pivot."""

    number: int
    name: str
    link_name: str
    parent: int
    fixed: bool
    revolute: bool
    prismatic: bool
    limits: tuple[float, float] | None  # None if it has none
    max_velocity: float  # 0 if it has none
    origin: Vec
    axis: Vec
    position: float
    solid: bool


def read(client: int, body_id: int) -> list[Joint]:
    to_body, joints = pm.invert(bodies.pivot(client, body_id)), []
    for number in range(p.getNumJoints(body_id, client)):
        info = p.getJointInfo(body_id, number, client)
        lower, upper = info[8:10]
        joints.append(
            Joint(
                number=number,
                name=info[1].decode(errors="replace"),
                link_name=info[12].decode(errors="replace"),
                parent=info[16],
                max_velocity=max(0.0, info[11]),
                fixed=info[2] == p.JOINT_FIXED,
                revolute=info[2] == p.JOINT_REVOLUTE,
                prismatic=info[2] == p.JOINT_PRISMATIC,
                limits=None if lower > upper else (lower, upper),
                origin=pm.apply(to_body, bodies.pivot(client, body_id, number)[0]),
                axis=pm.rotate(pm.multiply(to_body[1], bodies.centre(client, body_id, number)[1]), info[13]),
                position=p.getJointState(body_id, number, client)[0],
                solid=bodies.is_solid(client, body_id, number),
            )
        )
    return joints


def fixed_to_base(client: int, body_id: int, link: int) -> bool:
    """Return whether all the joints between a link and the base are fixed ones."""
    while link != bodies.BASE:
        info = p.getJointInfo(body_id, link, client)
        if info[2] != p.JOINT_FIXED:
            return False
        link = info[16]
    return True


def rigid_groups(client: int, body_id: int) -> list[list[int]]:
    """Return a body's links in groups that only fixed joints hold together. The base's group is first."""
    groups = [[bodies.BASE]]
    for link in range(p.getNumJoints(body_id, client)):  # a parent comes before its children
        info = p.getJointInfo(body_id, link, client)
        if info[2] == p.JOINT_FIXED:
            next(group for group in groups if info[16] in group).append(link)
        else:
            groups.append([link])
    return groups


def move_as_one(client: int, body_id: int, link: int, other: int) -> bool:
    """Return whether two links of a body are the same, or have only fixed joints between them."""
    return any(link in group and other in group for group in rigid_groups(client, body_id))


def first_movable(client: int, body_id: int) -> int | None:
    numbers = range(p.getNumJoints(body_id, client))
    return next((n for n in numbers if p.getJointInfo(body_id, n, client)[2] != p.JOINT_FIXED), None)


def radius(client: int, body_id: int, link: int) -> float:
    """Return the radius of a link that is shaped like a wheel, or 0 if it has no shape."""
    shapes = bodies.shapes(client, body_id, link)
    if not shapes:
        return 0.0
    kind, size = shapes[0][2:4]
    if kind in (p.GEOM_SPHERE, p.GEOM_CYLINDER, p.GEOM_CAPSULE):
        return float(size[0] if kind == p.GEOM_SPHERE else size[1])
    points = np.array(p.getMeshData(body_id, link, physicsClientId=client)[1])
    if len(points) < 4:
        return 0.5 * float(max(size))
    # A wheel spreads alike in two directions. The third is its axle.
    points -= 0.5 * (points.min(axis=0) + points.max(axis=0))
    spread, axes = np.linalg.eigh(points.T @ points)
    rim = axes[:, 1:] if spread[1] - spread[0] > spread[2] - spread[1] else axes[:, :2]
    return float(np.linalg.norm(points @ rim, axis=1).max()) + _MARGIN


def allow_speed(client: int, body_id: int) -> None:
    p.changeDynamics(body_id, bodies.BASE, maxJointVelocity=_MAX_SPIN, physicsClientId=client)


def reset_speed_limit(client: int, body_id: int) -> None:
    p.changeDynamics(body_id, bodies.BASE, maxJointVelocity=_DEFAULT_MAX_SPIN, physicsClientId=client)


def reset_motors(client: int, body_id: int, joints: Sequence[int]) -> None:
    """Brake joints as the engine does when it loads a body: with an impulse of 1 in each step."""
    time_step = p.getPhysicsEngineParameters(client)["fixedTimeStep"]
    spin(client, body_id, joints, [0.0] * len(joints), 1.0 / time_step)


def spin(client: int, body_id: int, joints: Sequence[int], rates: Sequence[float], torque: float) -> None:
    """Run joints at these rates (rad/s). With no torque they turn freely."""
    forces = [torque] * len(joints)
    p.setJointMotorControlArray(
        body_id, joints, p.VELOCITY_CONTROL, targetVelocities=rates, forces=forces, physicsClientId=client
    )


def angles(client: int, body_id: int, joints: Sequence[int]) -> tuple[float, ...]:
    return tuple(p.getJointState(body_id, joint, client)[0] for joint in joints)


def positions(client: int, body_id: int) -> tuple[float, ...]:
    """Return the positions of all a body's joints, the fixed ones too."""
    return angles(client, body_id, range(p.getNumJoints(body_id, client)))


def place_moving(
    client: int, body_id: int, joints: Sequence[int], values: Sequence[float], rates: Sequence[float]
) -> None:
    if joints:
        p.resetJointStatesMultiDof(body_id, joints, [(x,) for x in values], [(x,) for x in rates], client)


def halt(client: int, body_id: int) -> None:
    """Take the velocities of all a body's joints, and leave them where they are."""
    for joint in range(p.getNumJoints(body_id, client)):
        position, velocity, *_ = p.getJointStateMultiDof(body_id, joint, client)
        if any(velocity):
            p.resetJointStateMultiDof(body_id, joint, position, [0.0] * len(velocity), client)


def lock_all(client: int, body_id: int) -> None:
    """Hold every joint where it is. The engine's default motors only brake, and creep under load."""
    numbers = range(p.getNumJoints(body_id, client))
    movable = [
        i for i in numbers if p.getJointInfo(body_id, i, client)[2] in (p.JOINT_REVOLUTE, p.JOINT_PRISMATIC)
    ]
    turn(
        client, body_id, movable, angles(client, body_id, movable), 100.0 * bodies.total_mass(client, body_id)
    )


def turn(client: int, body_id: int, joints: Sequence[int], goals: Sequence[float], torque: float) -> None:
    """Take joints to these angles (rad)."""
    if joints:
        forces = [torque] * len(joints)
        p.setJointMotorControlArray(
            body_id, joints, p.POSITION_CONTROL, targetPositions=goals, forces=forces, physicsClientId=client
        )
