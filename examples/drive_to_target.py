"""A cart drives straight to a target, and then to another."""

import bulletmovers as bm

with bm.World() as world:
    cart = world.kinematic(world.load_urdf("platform.urdf"))
    world.player = bm.CFrameMover(cart, max_acceleration=2)
    driver = bm.DirectlyTo(world, (20, 5, 0), target_velocity=2)
    driver.arrived.connect(
        lambda reached: print(f"{world.time:5.2f} s: at {cart.get_pivot().position.round(1)}")
    )
    assert world.run_until(lambda: driver.complete, timeout=30)
    driver.reset((0, 10, 0))
    assert world.run_until(lambda: driver.complete, timeout=30)
