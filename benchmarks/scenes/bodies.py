"""Boxes, balls, decks and jointed machines, made with raw PyBullet calls."""

import numpy as np
import pybullet as p


def body(world, shape, position, mass, friction, damping=0.0, orientation=(0, 0, 0, 1), **options):
    body_id = p.createMultiBody(
        mass, shape, -1, position, orientation, physicsClientId=world.client, **options
    )
    change(world, body_id, lateralFriction=friction, linearDamping=damping, angularDamping=damping)
    return body_id


def change(world, body_id, link=-1, **values):
    p.changeDynamics(body_id, link, physicsClientId=world.client, **values)


def box(world, size, position, mass=0.0, friction=1.0, **options):
    shape = p.createCollisionShape(p.GEOM_BOX, halfExtents=np.divide(size, 2), physicsClientId=world.client)
    return body(world, shape, position, mass, friction, **options)


def ball(world, radius, position, mass=1.0):
    shape = p.createCollisionShape(p.GEOM_SPHERE, radius=radius, physicsClientId=world.client)
    return body(world, shape, position, mass, 1.0)


def crate(world, position=(1, 0, 0.2), mass=1.0, friction=0.8, **options):
    return box(world, (0.4, 0.4, 0.4), position, mass, friction, **options)


def deck(world, size=(6, 6, 0.2), at=(0, 0, 0), friction=1.0, **options):
    """A kinematic deck with the middle of its top face at `at`."""
    centre = np.subtract(at, (0, 0, size[2] / 2))
    return world.kinematic(box(world, size, centre, friction=friction), **options)


def ground(world, friction=1.0):
    return box(world, (200, 200, 1), (0, 0, -0.5), friction=friction)


def chain(world, links, at=(0, 0, 0), base=None):
    """A fixed base and links in a row: (joint type, axis, offset from the parent, size, centre of mass)."""
    client, level = world.client, [(0, 0, 0, 1)] * len(links)
    kinds, axes, offsets, sizes, centres = zip(*links, strict=True)

    def shape(size):
        half = np.divide(size or (0, 0, 0), 2)
        return p.createCollisionShape(p.GEOM_BOX, halfExtents=half, physicsClientId=client) if size else -1

    body_id = p.createMultiBody(
        0, shape(base), -1, at, linkMasses=[1] * len(links),
        linkCollisionShapeIndices=list(map(shape, sizes)),
        linkVisualShapeIndices=[-1] * len(links), linkPositions=offsets, linkOrientations=level,
        linkInertialFramePositions=centres, linkInertialFrameOrientations=level,
        linkParentIndices=range(len(links)), linkJointTypes=kinds, linkJointAxis=axes, physicsClientId=client,
    )  # fmt: skip
    change(world, body_id, linearDamping=0, angularDamping=0)
    for link in range(len(links)):
        change(world, body_id, link, lateralFriction=1)
    return body_id


def machine(world):
    """A lift, a turntable and a reach. The top of its tray, link 2, is at z = 1 and from x = 0 to 2."""
    z, x, zero = (0, 0, 1), (1, 0, 0), (0, 0, 0)
    links = [
        (p.JOINT_PRISMATIC, z, (0, 0, 0.4), None, zero),
        (p.JOINT_REVOLUTE, z, (0, 0, 0.2), None, zero),
        (p.JOINT_PRISMATIC, x, (1, 0, 0.3), (2, 2, 0.2), zero),
    ]
    return world.kinematic(chain(world, links, base=(8, 8, 0.2)))
