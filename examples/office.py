"""Six people and a husky go to work on two floors, through a door that opens late, and by one lift."""

import bulletmovers as bm

with bm.World() as world:
    for z in (0, 3):
        world.add_box((12, 8, 0.2), (-6, 0, z - 0.1), mass=0)
    for y in (-2.5, 2.5):
        world.add_box((0.2, 3, 2), (-7, y, 1), mass=0)
    door = world.kinematic(world.add_box((0.1, 2, 2), (-6.8, 0, 1)))
    opener = bm.MovingPlatform(door, [(-6.8, 2, 1)], mode="call")
    cabin = world.kinematic(world.add_box((3, 3, 0.2), (1.55, 0, -0.1)))
    lift = bm.MovingPlatform(cabin, [(1.55, 0, -0.1), (1.55, 0, 2.9)], mode="call")

    navigator = bm.Navigator(world, bm.bake_navmesh(world))
    navigator.add_carrier(lift, capacity=4)
    navigator.add_obstacle(door)

    trips = {}
    for i in range(6):
        walker = bm.AgentMover(bm.MovementAgent(world, (-9, i - 2.5, 0)))
        trips[f"person {i}"] = navigator.send(walker, (-8, i - 2.5, 3))
    husky = bm.Vehicle(world, world.load_urdf("husky/husky.urdf", (-4, 2.5, 3)))
    wide = bm.bake_navmesh(world, agent_radius=0.65, step_height=0.1)
    trips["the husky"] = navigator.send(husky, (-10.5, 0, 0), navmesh=wide)
    for name, trip in trips.items():
        trip.arrived.connect(
            lambda reached, name=name: print(f"{world.time:4.1f} s  {name} arrived: {reached}")
        )

    world.run(3)
    print(f"{world.time:4.1f} s  person 0 is {trips['person 0'].state}: {trips['person 0'].reason}")
    opener.go_to(0)
    assert world.run_until(lambda: all(trip.state == "arrived" for trip in trips.values()), timeout=90), trips
