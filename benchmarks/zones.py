"""What empty zones add to a tick among moving bodies, against as many bare `getOverlappingObjects` calls."""

import statistics
import time

import pybullet as p

import bulletmovers as bm

TICKS = 600


def scene(bodies: int, zones: int) -> tuple[bm.World, list[tuple[float, float, float]]]:
    """Return a world of drifting boxes over a floor, with zones on the floor between their lanes."""
    world = bm.World(gravity=(0, 0, 0))
    world.add_box((400, 400, 1), (0, 0, -0.5), mass=0)
    for number in range(bodies):
        box = world.add_box((0.4, 0.4, 0.4), (4 * (number % 20), 4 * (number // 20), 1))
        p.resetBaseVelocity(box, (1, 0, 0), physicsClientId=world.client)
    places = [(4.0 * (number % 20), 4.0 * (number // 20) + 2, 1.0) for number in range(zones)]
    for place in places:
        bm.Zone(world, (1, 1, 2), place)
    return world, places


def measure(bodies: int, zones: int) -> tuple[float, float]:
    """Return the median seconds that the zones add to a tick, and those of the bare calls."""
    (watched, places), (plain, _) = scene(bodies, zones), scene(bodies, 0)
    boxes = [((x - 0.5, y - 0.5, 0.0), (x + 0.5, y + 0.5, 2.0)) for x, y, _ in places]
    added, bare = [], []
    with watched, plain:
        for _ in range(TICKS):
            start = time.perf_counter()
            watched.step()
            middle = time.perf_counter()
            plain.step()
            end = time.perf_counter()
            for low, high in boxes:
                p.getOverlappingObjects(low, high, plain.client)
            added.append(2 * middle - start - end)
            bare.append(time.perf_counter() - end)
    return statistics.median(added), statistics.median(bare)


if __name__ == "__main__":
    print("| Bodies | Zones | Added to a tick (ms) | Against bare calls |\n|--:|--:|--:|--:|")
    for bodies, zones in ((100, 100), (400, 100), (100, 400), (400, 400)):
        added, bare = measure(bodies, zones)
        print(f"| {bodies} | {zones} | {1000 * added:.2f} | {added / bare:.1f} |")
