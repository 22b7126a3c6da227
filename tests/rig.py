"""Bodies made, and poses read, with raw PyBullet calls: the tests do not take the library's word."""

import math

import numpy as np
import pybullet as p

import bulletmovers as bm

G = 9.81
DT = 1 / 240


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


def pose(world, body_id):
    return bm.CFrame(*p.getBasePositionAndOrientation(body_id, physicsClientId=world.client))


def position(world, body_id):
    return pose(world, body_id).position


def velocity(world, body_id):
    return np.array(p.getBaseVelocity(body_id, physicsClientId=world.client)[0])


def mass(world, body_id):
    return p.getDynamicsInfo(body_id, -1, physicsClientId=world.client)[0]


def on_deck(deck, body_id):
    """Where a body is in the deck's axes."""
    return pose(deck.world, deck.id).point_to_object_space(position(deck.world, body_id))


def max_slip(deck, riders, seconds, every=8):
    """Run, and return the furthest that any rider gets from its place on the deck."""
    starts = [on_deck(deck, rider) for rider in riders]
    worst = 0.0
    for _ in range(round(seconds / deck.world.time_step / every)):
        deck.world.step(every)
        for rider, start in zip(riders, starts, strict=True):
            worst = max(worst, np.linalg.norm(on_deck(deck, rider) - start))
    return worst


def track(world, body_id, ticks):
    """The body's position now and after each tick."""
    points = [position(world, body_id)]
    for _ in range(ticks):
        world.step()
        points.append(position(world, body_id))
    return np.array(points)


def peak(points, order):
    """The greatest speed (order 1) or acceleration (order 2) along a track."""
    return np.linalg.norm(np.diff(points, order, axis=0), axis=1).max() / DT**order


def record(signal):
    """A list that gathers what the signal fires: single arguments bare, others as tuples."""
    calls = []
    signal.connect(lambda *args: calls.append(args[0] if len(args) == 1 else args))
    return calls


def boom(*args):
    raise ZeroDivisionError("from a handler")


def ramp(t, rise=2.0):
    """The time t, but starting from rest and reaching full rate after `rise` seconds."""
    return t * t / (2 * rise) if t < rise else t - rise / 2


def shuttle(t):
    return bm.CFrame((1.5 * (1 - math.cos(t)), 0, 0))


def lift(t):
    return bm.CFrame((0, 0, 1.5 * (1 - math.cos(t))))


def turntable(t):
    return bm.CFrame.angles(0, 0, ramp(t))


def six_dof(t):
    s = [1 - math.cos(rate * t) for rate in (0.9, 0.7, 1.3, 1.1, 0.8, 0.5)]
    return bm.CFrame.from_orientation(0.08 * s[3], -0.08 * s[4], 0.5 * s[5]) + np.multiply(
        s[:3], (0.6, 0.5, 0.3)
    )


MOTIONS = [shuttle, lift, turntable, six_dof]


def play(deck, motion):
    """Give the deck `motion`, from where it is."""
    home = deck.get_pivot()
    return bm.Playback(deck, lambda t: motion(t) + home.position)


def link_pose(world, body_id, link):
    """The link's centre-of-mass frame."""
    return bm.CFrame(*p.getLinkState(body_id, link, 0, 1, world.client)[:2])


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


def work(t):
    """Joint positions for the machine."""
    return {
        0: 0.5 * (1 - math.cos(1.1 * t)),
        "joint2": 1 - math.cos(0.7 * t),
        2: 0.4 * (1 - math.cos(1.3 * t)),
    }
