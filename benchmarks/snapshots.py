"""What one snapshot does to the later ticks of a scene that sleeps: a fixed arm, and 50 boxes at rest."""

import statistics
import time

import pybullet as p

import bulletmovers as bm

BOXES, TICKS = 50, 1000


def sleeping_world(exact: bool | None) -> bm.World:
    """Return the scene after such a snapshot, or with None after none."""
    world = bm.World()
    world.load_urdf("plane.urdf")
    world.load_urdf("kuka_iiwa/model.urdf", (0, -3, 0))
    for number in range(BOXES):
        box = world.add_box((0.4, 0.4, 0.4), (number % 10, number // 10, 0.2))
        p.changeDynamics(
            box, -1, activationState=p.ACTIVATION_STATE_ENABLE_SLEEPING, physicsClientId=world.client
        )
    world.run(3)
    if exact is not None:
        world.snapshot(exact=exact)
    world.run(3)
    return world


if __name__ == "__main__":
    cases = {"None": None, "`exact=False`": False, "`exact=True`": True}
    worlds = {name: sleeping_world(exact) for name, exact in cases.items()}
    times: dict[str, list[float]] = {name: [] for name in worlds}
    for _ in range(TICKS):
        for name, world in worlds.items():
            start = time.perf_counter()
            world.step()
            times[name].append(time.perf_counter() - start)
    print("| Snapshot | Ties | Tick (ms) | Against none |\n|---|--:|--:|--:|")
    for name, world in worlds.items():
        tick, ties = statistics.mean(times[name]), p.getNumConstraints(world.client)
        print(f"| {name} | {ties} | {1000 * tick:.2f} | {tick / statistics.mean(times['None']):.1f} |")
