"""What recording costs: a minute of 50 moving bodies, with and without a page.

Twin worlds take turns, a second at a time. Writing the page counts as part of the recorded run. Last comes
the size of a page of ten minutes with trails.
"""

import math
import tempfile
import time
from pathlib import Path

import bulletmovers as bm

SECONDS = 60


def crates(world: bm.World) -> None:
    """A turntable with 49 crates."""
    bm.Spinner(world.kinematic(world.add_box((8, 8, 0.2), (0, 0, -0.1))), (0, 0, 0.5))
    for i in range(49):
        world.add_box((0.4, 0.4, 0.4), (i % 7 - 3, i // 7 - 3, 0.2))


def platforms(world: bm.World) -> None:
    """25 platforms with a crate each."""
    for i in range(25):
        x, y = 6 * (i % 5), 6 * (i // 5)
        deck = world.kinematic(world.load_urdf("platform.urdf", (x, y, 0)))
        world.load_urdf("crate.urdf", (x, y, 0.3))
        bm.MovingPlatform(deck, [bm.CFrame.angles(0, 0, math.pi / 2) + (x + 3, y, 1), (x, y, 0)])


def empty_decks(world: bm.World) -> None:
    """50 spinning decks. Nothing touches, so this is about the cheapest run that there is."""
    for i in range(50):
        bm.Spinner(
            world.kinematic(world.load_urdf("platform.urdf", (3 * (i % 7), 3 * (i // 7), 0))), (0, 0, 1)
        )


def measure(scene: str, file: Path) -> tuple[float, float]:
    """The seconds that the run takes, plain and recorded."""
    with bm.World() as recorded, bm.World() as twin:
        for world in (recorded, twin):
            SCENES[scene](world)
        plain, start = 0.0, time.perf_counter()
        with bm.record(recorded, file):
            for _ in range(SECONDS):
                recorded.run(1)
                before = time.perf_counter()
                twin.run(1)
                plain += time.perf_counter() - before
        return plain, time.perf_counter() - start - plain


SCENES = {
    "49 crates on a turntable": crates,
    "25 platforms with a crate each": platforms,
    "50 empty decks": empty_decks,
}

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        page, start = Path(folder, "run.html"), time.perf_counter()
        with bm.World() as empty:
            bm.save_picture(empty, page)
        print(
            f"The first page in a process takes {time.perf_counter() - start:.1f} s more, for its imports.\n"
        )
        print("| Scene | Run (s) | Recording adds (s) | That is | Page (MB) |\n|---|--:|--:|--:|--:|")
        for name in SCENES:
            plain, recorded = measure(name, page)
            cost = f"{recorded - plain:.1f} | {recorded / plain - 1:.0%}"
            print(f"| {name} | {plain:.1f} | {cost} | {page.stat().st_size / 1e6:.1f} |")
        with bm.World() as world:
            crates(world)
            with bm.record(world, page, trails=True):
                world.run(600)
        print(f"\nTen minutes of the crates, with trails, take {page.stat().st_size / 1e6:.1f} MB.")
