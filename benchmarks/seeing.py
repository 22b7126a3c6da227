"""What a live view and `render` cost. It needs Chromium on the PATH, to watch.

Twin worlds take turns, of which one has a view that nobody watches. Then a browser watches 100 moving bodies.
Last, `render` takes turns with `getCameraImage`, from the same camera and at the same size.
"""

import shutil
import statistics
import time
from collections.abc import Callable

import pybullet as p
from playwright.sync_api import sync_playwright

import bulletmovers as bm
from bulletmovers.replay.framing import Framing, ViewOptions
from bulletmovers.replay.recording import Recording

FLAGS = ["--use-angle=swiftshader", "--enable-unsafe-swiftshader", "--disable-background-networking"]
WATCHED = 20  # s


def crates(count: int) -> Callable[[bm.World], int]:
    def build(world: bm.World) -> int:
        side = round(count**0.5)
        bm.Spinner(world.kinematic(world.add_box((side + 1, side + 1, 0.2), (0, 0, -0.1))), (0, 0, 0.5))
        places = [(i % side - side / 2 + 0.5, i // side - side / 2 + 0.5, 0.2) for i in range(count)]
        return [world.add_box((0.4, 0.4, 0.4), place) for place in places][count // 2]

    return build


def quadruped(world: bm.World) -> int:
    bm.Playback(world.kinematic(world.add_box((12, 6, 0.2), (0, 0, 0))), bm.Oscillation(roll=(0.1, 8)))
    return world.load_urdf("a1/a1.urdf", (0, 0, 0.55))


SCENES = {
    "a crate on a turntable": crates(1),
    "an A1 on a ship": quadruped,
    "100 crates on a turntable": crates(100),
}


def ratio(ours: Callable[[], object], theirs: Callable[[], object], turns: int) -> tuple[float, float]:
    """The median seconds of the second call, and the median ratio of the first's to those."""

    def seconds(call: Callable[[], object]) -> float:
        start = time.perf_counter()
        call()
        return time.perf_counter() - start

    pairs = [(seconds(ours), seconds(theirs)) for _ in range(turns)]
    return statistics.median(b for _, b in pairs), statistics.median(a / b for a, b in pairs)


def unwatched(build: Callable[[bm.World], int]) -> float:
    with bm.World() as world, bm.World() as twin:
        build(world), build(twin)
        with bm.view(world):
            return ratio(lambda: world.step(20), lambda: twin.step(20), 200)[1] - 1


def watched() -> tuple[float, float]:
    """The simulated seconds, and the frames sent, for each real second."""
    with bm.World() as world, sync_playwright() as playwright:
        crates(100)(world)
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=FLAGS)
        with bm.view(world) as view:
            browser.new_page(viewport={"width": 640, "height": 400}).goto(view.url)
            view.wait()
            world.run(3)  # while the page loads
            shown, start = set(), time.perf_counter()
            world.stepped.connect(lambda dt: shown.add(view._next_frame))
            world.run(WATCHED)
            wall = time.perf_counter() - start
        return WATCHED / wall, len(shown) / wall


def rendered(build: Callable[[bm.World], int], follows: bool, size: tuple[int, int]) -> tuple[float, float]:
    with bm.World() as world:
        body = build(world)
        follow, aspect = body if follows else None, size[0] / size[1]
        (recording := Recording(world, None)).add_frame()
        camera = (framing := Framing(recording, ViewOptions(follow))).camera(aspect)
        view = p.computeViewMatrixFromYawPitchRoll(framing.focus[0, :3] + camera.target, *camera[1:], 0, 2)
        lens = p.computeProjectionMatrixFOV(40, aspect, camera.distance / 20, 20 * camera.distance)
        return ratio(
            lambda: bm.render(world, follow=follow, size=size),
            lambda: p.getCameraImage(*size, view, lens, physicsClientId=world.client),
            15,
        )


if __name__ == "__main__":
    for name, build in SCENES.items():
        print(f"Unwatched, {name}: a view adds {unwatched(build):.1%}")
    print("Watched, 100 crates: {:.3f} times real time, at {:.0f} frames a second\n".format(*watched()))
    print(
        "| Scene | Size | Whole scene: getCameraImage (ms), render (times) | Following |\n|---|---|--:|--:|"
    )
    for size in ((640, 400), (128, 128)):
        for name, build in SCENES.items():
            cells = (
                f"{1e3 * each[0]:.0f}, {each[1]:.2f}"
                for each in (rendered(build, f, size) for f in (False, True))
            )
            print(f"| {name} | {size} | {' | '.join(cells)} |")
