"""A Ferris wheel. Each cabin's motor undoes the wheel's turning, so it stays level and keeps its crate."""

import math

import numpy as np

import bulletmovers as bm

RADIUS, RATE = 5.0, 0.3  # m, rad/s

with bm.World() as world:
    axle = bm.CFrame((0, 0, 7)) * bm.CFrame.angles(math.pi / 2, 0, 0)  # its Z is level
    wheel = world.kinematic(world.add_box((0.5, 0.5, 0.5), axle))
    motors, loads = [], []
    for seat in range(6):
        angle = seat * math.tau / 6
        pin = bm.CFrame((RADIUS * math.cos(angle), RADIUS * math.sin(angle), 0))
        cabin = world.kinematic(world.load_urdf("lift_cage.urdf"))
        hook = axle.rotation + (0, 0, 2.4)
        motors.append(bm.Motor6D(world, wheel, cabin, c0=pin, c1=hook, desired_angle=-1000))
        loads.append((cabin, world.load_urdf("crate.urdf", cabin.get_pivot() * (0, 0, 0.3))))
    spinner = bm.Spinner(wheel, (0, 0, 0))

    def run_up(dt: float) -> None:
        rate = RATE * min(1.0, world.time / 3)
        spinner.angular_velocity = (0, 0, rate)
        for motor in motors:
            motor.max_velocity = rate

    world.heartbeat.connect(run_up)
    world.run(24)
    slip = max(
        np.linalg.norm(cabin.get_pivot().to_object_space(world.get_pivot(crate)).position - (0, 0, 0.3))
        for cabin, crate in loads
    )
    print(f"after a full turn, the crates are within {1000 * slip:.2f} mm of their places")
    assert slip < 0.001
