"""A platform takes a crate round three stops."""

import bulletmovers as bm

with bm.World() as world:
    deck = world.kinematic(world.load_urdf("platform.urdf", (0, 0, 1)))
    crate = world.add_box((0.4, 0.4, 0.4), (0, 0, 1.3), mass=5)
    platform = bm.MovingPlatform(deck, [(0, 0, 1), (4, 0, 1), (4, 0, 3)], speed=2)
    platform.stop_reached.connect(lambda index: print(f"{world.time:5.2f} s: stop {index}"))
    world.run(12)
    assert crate in deck.riders()
