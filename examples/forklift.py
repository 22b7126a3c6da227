"""A forklift picks up a loaded pallet, drives round a corner, and sets it down on a shelf."""

import math

import numpy as np

import bulletmovers as bm

SHELF = bm.CFrame.angles(0, 0, math.pi / 2) + (4, 6.05, 1)  # where the pallet is to stand

with bm.World() as world:
    world.load_urdf("plane.urdf")
    world.add_box((1.4, 1.1, 1), SHELF.position - (0, 0, 0.5), mass=0)
    pallet = world.load_urdf("pallet.urdf", (3.05, 0, 0))
    crate = world.add_box((0.7, 0.7, 0.6), (3.05, 0, 0.44), mass=300)
    forklift = world.kinematic(world.load_urdf("forklift.urdf"))

    def drive(*stops: bm.CFrame) -> None:
        platform = bm.MovingPlatform(forklift, stops, speed=1.5, turn_speed=0.6, mode="once")
        world.run_until(lambda: not platform.is_moving(), timeout=30)
        platform.destroy()

    def move(joint: str, goal: float, seconds: float) -> None:
        start = forklift.get_joints()[joint]

        def eased(t: float) -> dict[str, float]:
            return {joint: start + (goal - start) * (1 - math.cos(math.pi * min(t / seconds, 1))) / 2}

        playback = bm.Playback(forklift, None, joints=eased)
        world.run(seconds)
        playback.destroy()

    forklift.set_joints({})  # from now on no load can move its joints
    drive(bm.CFrame((2, 0, 0)))
    move("lift", 1.2, 4)
    move("tilt", 0.08, 1)
    assert forklift.riders() == [pallet, crate]
    drive(bm.CFrame((4, 0, 0)), SHELF.rotation + (4, 0, 0), SHELF.rotation + (4, 5, 0))
    move("tilt", 0, 1)
    move("lift", 1.01, 2)
    drive(SHELF.rotation + (4, 3, 0))

    miss = np.linalg.norm(world.get_pivot(pallet).position - SHELF.position)
    print(f"after {world.time:.0f} s the pallet stands {1000 * miss:.1f} mm from its place on the shelf")
    assert miss < 0.002
    assert forklift.riders() == []
