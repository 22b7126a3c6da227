"""A lift serves its calls in order, with a crate in the cage."""

import bulletmovers as bm

with bm.World() as world:
    cage = world.kinematic(world.load_urdf("lift_cage.urdf"))
    crate = world.load_urdf("crate.urdf", (0, 0, 0.3))
    cage.boarded.connect(lambda body_id: print(f"body {body_id} is aboard"))

    lift = bm.MovingPlatform(cage, [(0, 0, 0), (0, 0, 3), (0, 0, 6)], mode="call", speed=1.5, dwell=1)
    lift.stop_reached.connect(lambda floor: print(f"{world.time:5.2f} s: floor {floor}"))
    lift.go_to(2)
    lift.go_to(1)
    world.run(12)
    assert abs(world.get_pivot(crate).position[2] - 3.3) < 0.001
