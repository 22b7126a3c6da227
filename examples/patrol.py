"""A guard walks a square, again and again, and its footsteps can be heard."""

import bulletmovers as bm

ROUTE = [(6, 0, 0), (6, 6, 0), bm.Waypoint((0, 6, 0), label="gate"), (0, 0, 0)]

with bm.World() as world:
    guard = world.kinematic(world.add_box((0.5, 0.5, 1.8), (0, 0, 0.9)))
    footsteps, heard, labels = bm.Signal(), [], []
    footsteps.connect(lambda position, loudness, source: heard.append(position))

    mover = bm.CFrameMover(guard, speed=2, noise=bm.MoverNoise(footsteps))
    mover.step_reached.connect(lambda index, step: labels.append(step.label))
    mover.arrived.connect(lambda reached: reached and mover.follow(ROUTE))
    mover.follow(ROUTE)
    world.run(24)
    print(f"passed the gate {labels.count('gate')} times, in {len(heard)} footsteps")
    assert labels.count("gate") == 2
