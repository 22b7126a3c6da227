"""A turntable speeds up. Its crate holds on until the textbook says that it cannot: at sqrt(mu g / r)."""

import math

import bulletmovers as bm

with bm.World() as world:
    table = world.kinematic(world.load_urdf("turntable.urdf"))
    crate = world.load_urdf("crate.urdf", (1.5, 0, 0.3))
    spinner = bm.Spinner(table, (0, 0, 0))

    def speed_up(dt: float) -> None:
        spinner.angular_velocity = (0, 0, 0.1 * world.time)

    world.heartbeat.connect(speed_up)
    world.run_until(lambda: math.hypot(*world.get_pivot(crate).position[:2]) > 1.51, timeout=40)
    rate, expected = spinner.angular_velocity[2], math.sqrt(0.8 * 9.81 / 1.5)
    print(f"the crate slid at {rate:.2f} rad/s; the textbook says {expected:.2f}")
    assert abs(rate / expected - 1) < 0.05
