"""A pytest of a box on a mobile robot: does the robot's own controller keep it aboard?

Run it with `pytest examples/test_delivery_robot.py`, or as a script.
"""

import sys
from collections.abc import Iterator

import pybullet as p
import pytest

import bulletmovers as bm
from bulletmovers.testing import RideReport, watch_ride

WHEELS, RADIUS = [2, 3, 4, 5], 0.178  # the husky's joints, and its wheels' radius (m)


@pytest.fixture
def world() -> Iterator[bm.World]:
    client = p.connect(p.DIRECT)  # your own client, as your robot's code makes it
    p.setGravity(0, 0, -9.81, client)
    with bm.World.attach(client) as attached:
        yield attached
    p.disconnect(client)


def deliver(world: bm.World, braking: float) -> RideReport:
    """Drive a box up to 1 m/s, brake at this rate (m/s²), and return the report on its ride."""
    world.load_urdf("plane.urdf")
    robot = world.load_urdf("husky/husky.urdf")
    box = world.add_box((0.2, 0.2, 0.2), (0.05, 0, 0.52), mass=2, friction=0.7)
    world.run(0.5)
    with watch_ride(robot, box, world=world) as ride:
        for tick in range(5 * 240):
            speed = max(0, min(tick / 240, 1, 1 - braking * (tick / 240 - 3)))
            rates = [speed / RADIUS] * len(WHEELS)
            p.setJointMotorControlArray(
                robot, WHEELS, p.VELOCITY_CONTROL, targetVelocities=rates, physicsClientId=world.client
            )
            world.step()
    return ride.report


def test_a_normal_stop_keeps_the_box(world: bm.World) -> None:
    report = deliver(world, braking=1)
    assert report.outcome(max_slip=0.005) == "held", report.verdict(max_slip=0.005)


def test_an_emergency_stop_needs_a_mat(world: bm.World) -> None:
    report = deliver(world, braking=8)
    assert report.outcome() == "slipped"
    assert report.friction_needed > report.friction


if __name__ == "__main__":
    sys.exit(pytest.main([__file__, "-p", "no:cacheprovider"]))
