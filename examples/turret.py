"""A turret on a tilting base tracks a target."""

import math

import numpy as np

import bulletmovers as bm

with bm.World() as world:
    base = world.kinematic(world.load_urdf("platform.urdf"))
    bm.Playback(base, lambda t: bm.CFrame.from_orientation(0.3 * math.sin(t), 0.2 * math.sin(1.3 * t), 0))
    barrel = world.kinematic(world.add_box((1, 0.1, 0.1), (0, 0, 0.5)))
    weld = bm.Weld(world, base, barrel)

    def target() -> np.ndarray:
        return np.array([8 * math.cos(0.5 * world.time), 8 * math.sin(0.5 * world.time), 3])

    def aim(dt: float) -> None:
        sight = bm.CFrame.look_at(barrel.get_pivot().position, target())
        weld.c0 = weld.c0_for(sight, keep_position=True)

    world.heartbeat.connect(aim)
    worst = 0.0
    for _ in range(100):
        world.run(0.1)
        x, y, z = world.get_pivot(barrel.id).point_to_object_space(target())
        worst = max(worst, math.atan2(math.hypot(y, z), x))
    print(f"the worst aim was {math.degrees(worst):.2f} degrees off")
    assert worst < 0.01
