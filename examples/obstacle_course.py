"""A runner takes a beam, a seesaw, a launch pad and a turntable, while a husky backs out of its garage."""

import math

import pybullet as p

import bulletmovers as bm

with bm.World() as world:
    names = {}

    def block(name: str, size: tuple[float, ...], at: tuple[float, ...], mass: float = 0) -> int:
        names[body_id := world.add_box(size, at, mass=mass)] = name
        return body_id

    def say(text: str) -> None:
        print(f"{world.time:5.1f} s  {text}")

    block("start", (2, 3, 1), (0, 0, -0.5))
    block("beam", (4, 0.08, 0.1), (3, 0.15, -0.05))  # the runner's way is 15 cm off its middle
    block("yard", (9, 9, 1), (9.5, 0, -0.5))
    block("log", (0.1, 1, 0.15), (8, 0, 0.075))
    plank = block("seesaw", (3, 0.8, 0.05), (7.9, 0, 0.175), mass=20)
    turntable = world.kinematic(block("turntable", (6, 6, 0.2), (22, 0, -0.1)))
    bm.Spinner(turntable, (0, 0, 0.4))
    bell = world.kinematic(block("bell", (0.3, 0.3, 1.5), (24.5, 0, 0.75)))
    bm.Weld(world, turntable, bell)
    for y in (2.45, 3.75):
        block("garage", (3, 0.2, 1), (12, y, 0.5))
    husky = bm.Vehicle(world, world.load_urdf("husky/husky.urdf", (12.5, 3.1, 0)), can_reverse=True)
    husky.follow([(6.5, 3.1, 0)])
    husky.arrived.connect(lambda reached: say(f"the husky is out of its garage: {reached}"))

    agent = bm.MovementAgent(
        world, (0, 0, 0), presses_ground=True, snap_to_ground=False, air_friction=0, air_control=0, turns=True
    )
    runner = bm.AgentMover(agent)
    agent.landed.connect(
        lambda body_id: say(f"lands on the {names[body_id]}, at x = {agent.position[0]:.1f}")
    )
    agent.touched.connect(lambda body_id: say(f"runs into the {names[body_id]}"))

    def walk(*path: tuple[float, ...], on: bm.KinematicBody | None = None) -> None:
        runner.follow(path, relative_to=on)
        assert world.run_until(lambda: not runner.is_moving(), 20)

    for x in (7, 9):
        walk((x, 0, 0))
        world.run(0.7)
        pitch = p.getEulerFromQuaternion(world.get_pivot(plank).quaternion)[1]
        say(f"at x = {x} the seesaw tilts by {math.degrees(pitch):+.0f} degrees")

    walk((13, 0, 0))
    agent.impulse = (7, 0, 6.3)  # a flight of 2 · 7 · 6.3 / g, which is 9 m
    assert world.run_until(lambda: agent.ground == turntable.id, 3)

    agent.touched.once(lambda body_id: runner.stop())
    walk(tuple(bell.get_pivot().position), on=turntable)
    turn = bm.CFrame.angles(0, 0, agent.yaw).look_vector @ turntable.get_pivot().look_vector
    say(f"it faces along the turntable's +X: {turn > 0.99}")
