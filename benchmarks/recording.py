"""What recording costs: a minute of 50 moving bodies, with and without a page, in turns."""

import contextlib
import math
import statistics
import tempfile
import time
from pathlib import Path

import bulletmovers as bm

SECONDS, PAIRS = 60.0, 5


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


def run(scene: str, file: Path | None) -> float:
    with bm.World() as world:
        SCENES[scene](world)
        start = time.perf_counter()
        with contextlib.nullcontext() if file is None else bm.record(world, file):
            world.run(SECONDS)
        return time.perf_counter() - start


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
        print("| Scene | Run (s) | Recording adds | Page (MB) |\n|---|--:|--:|--:|")
        for name in SCENES:
            pairs = [(run(name, None), run(name, page)) for _ in range(PAIRS)]
            plain, ratio = min(pair[0] for pair in pairs), statistics.median(b / a for a, b in pairs)
            print(f"| {name} | {plain:.1f} | {ratio - 1:.0%} | {page.stat().st_size / 1e6:.1f} |")
