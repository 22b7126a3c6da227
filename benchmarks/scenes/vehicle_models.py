"""Vehicles of many sizes, for the tests and benchmarks/vehicles.py."""

import math

import pybullet as p

import bulletmovers as bm
from scenes import bodies, readings


def turtlebot(world):
    """1 kg, on two wheels of 33 mm that are 16 cm apart, and a skid."""
    client, level = world.client, (0, 0, 0, 1)
    base = p.createCollisionShape(p.GEOM_BOX, halfExtents=(0.07, 0.06, 0.06), physicsClientId=client)
    on_its_side = bm.CFrame.angles(math.pi / 2, 0, 0).quaternion
    wheel = p.createCollisionShape(
        p.GEOM_CYLINDER, 0.033, height=0.018, collisionFrameOrientation=on_its_side, physicsClientId=client
    )
    skid = p.createCollisionShape(p.GEOM_SPHERE, 0.008, physicsClientId=client)
    body_id = p.createMultiBody(
        0.9, base, -1, (0, 0, 0.072), linkMasses=[0.03, 0.03, 0.01],
        linkCollisionShapeIndices=[wheel, wheel, skid],
        linkVisualShapeIndices=[-1] * 3, linkOrientations=[level] * 3,
        linkPositions=[(0.03, 0.08, -0.038), (0.03, -0.08, -0.038), (-0.05, 0, -0.063)],
        linkInertialFramePositions=[(0, 0, 0)] * 3, linkInertialFrameOrientations=[level] * 3,
        linkParentIndices=[0] * 3, linkJointTypes=[p.JOINT_REVOLUTE, p.JOINT_REVOLUTE, p.JOINT_FIXED],
        linkJointAxis=[(0, 1, 0)] * 3, physicsClientId=client,
    )  # fmt: skip
    for link, friction in enumerate((1, 1, 0)):
        bodies.change(world, body_id, link, lateralFriction=friction)
    return body_id


def scaled(name, scale, height):
    return lambda world: world.load_urdf(name, (0, 0, height * scale), globalScaling=scale)


# How to make each, and a speed that suits it.
MODELS = {
    "turtlebot": (turtlebot, 0.3),
    "small car": (scaled("car.urdf", 0.3, 0.16), 0.6),
    "racecar": (scaled("racecar/racecar.urdf", 1, 0), 1.5),
    "r2d2": (scaled("r2d2.urdf", 1, 0.48), 0.6),
    "husky": (scaled("husky/husky.urdf", 1, 0), 1),
    "car": (scaled("car.urdf", 1, 0.16), 1.5),
    "van": (scaled("car.urdf", 2, 0.16), 2),
    "road car": (scaled("car.urdf", 4.3, 0.16), 3),
    "loader": (scaled("husky/husky.urdf", 5.86, 0), 2),
}


def vehicle(world, model, **options):
    make, speed = MODELS[model]
    result = bm.Vehicle(world, make(world), **{"speed": speed, **options})
    world.run(0.4)
    return result


def drive(model, distance, degrees, directly, **options):
    """To a target on open ground. Returns the seconds that it took, or None."""
    with bm.World() as world:
        bodies.ground(world)
        car, angle = vehicle(world, model, **options), math.radians(degrees)
        target = distance * math.cos(angle), distance * math.sin(angle), 0
        if directly:
            arrived = readings.record(
                bm.DirectlyTo(world, target, car.speed, vehicle=car, min_distance=0.3).arrived
            )
        else:
            arrived = readings.record(car.arrived)
            car.follow([target])
        world.run_until(lambda: arrived, 60 + 2 * distance / car.speed)
        near = math.dist(car.get_position()[:2], target[:2]) < 0.31
        return world.time if arrived == [True] and near else None
