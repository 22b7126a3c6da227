"""Boxes, balls, decks and jointed machines, made with raw PyBullet calls."""

import numpy as np
import pybullet as p

import bulletmovers as bm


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


PANDA_HOME = (0, 0, 0, -1.6, 0, 1.6, 0)


def drive_arm(world, arm, angles):
    p.setJointMotorControlArray(
        arm, range(7), p.POSITION_CONTROL, angles, forces=[200] * 7, physicsClientId=world.client
    )


def waiter(world, friction=0.5):
    """A Panda under position control, with a level tray welded to its hand and a cup on that."""
    arm = world.load_urdf("franka_panda/panda.urdf", useFixedBase=True)
    for joint, angle in enumerate(PANDA_HOME):
        p.resetJointState(arm, joint, angle, 0, world.client)
    drive_arm(world, arm, PANDA_HOME)
    at = bm.Attachment(world, (arm, 8), (0, 0, 0.1)).world_cframe.position + (0.2, 0, 0)
    bm.Weld(world, (arm, 8), world.add_box((0.3, 0.3, 0.02), at, mass=0.3))
    cup = world.add_box((0.06, 0.06, 0.1), at + (0, 0, 0.06), mass=0.1, friction=friction)
    world.run(0.3)
    return arm, cup
