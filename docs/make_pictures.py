"""Makes the manual's pictures, by running the manual's own examples. It needs the extra `test`, and Chromium.

Give the names of some pictures to make only those.
"""

import contextlib
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple
from unittest import mock

import numpy as np
from matplotlib.figure import Figure
from PIL import Image
from playwright.sync_api import Page, sync_playwright

import bulletmovers as bm
from bulletmovers.cli.main import main as command
from bulletmovers.replay.framing import Framing, ViewOptions
from bulletmovers.replay.pictures import write_picture
from bulletmovers.replay.recording import Recording
from bulletmovers.testing import RideCase, run_ride

HERE = Path(__file__).resolve().parent
SIZE = 720, 400
RIDE = "ride examples/sea_state.csv --convention ned --friction 0.2"
PLAN = "plan examples/aisle.csv --speed 3 --blend-radius 3 --size 0.3 0.3 1.2"


def run_example(page: str, number: int, variables: dict[str, Any]) -> dict[str, Any]:
    """Run one of a page's Python blocks."""
    blocks = re.findall(r"^```python\n(.*?)^```", (HERE / f"{page}.md").read_text("utf-8"), re.M | re.S)
    exec(blocks[number], variables)
    return variables


class Moment(NamedTuple):
    """One moment of an example's run, with the routes and trails since `start`."""

    page: str
    time: float
    names: Mapping[str, str] = {}
    """A label for some of the example's variables."""
    block: int = 0
    start: float = 0.0
    trails: bool = True
    angles: tuple[float, float] = (25.0, -28.0)
    navmesh: str | None = None

    def __call__(self, file: Path) -> None:
        variables: dict[str, Any] = {}
        make_world = bm.World

        def watched_world() -> bm.World:
            world = make_world()
            world.stepped.connect(partial(self._watch, world, variables, file))
            return world

        with mock.patch.object(bm, "World", watched_world):
            run_example(self.page, self.block, variables)

    def _watch(self, world: bm.World, variables: dict[str, Any], file: Path, dt: float) -> None:
        if world.time < self.start or file.exists():
            return
        if "recording" not in variables:
            names = {_body_id(variables[name]): label for name, label in self.names.items()}
            meshes = [variables[self.navmesh]] if self.navmesh else []
            variables["recording"] = Recording(world, 30, meshes, paths_ahead=True, names=names)
        variables["recording"].advance(dt)
        if world.time >= self.time:
            view = ViewOptions(trails=None if self.trails else (), angles=self.angles)
            write_picture(Framing(variables["recording"], view), file, SIZE)


def _body_id(body: Any) -> int:
    return body.id if isinstance(body, bm.KinematicBody) else getattr(body, "body_id", body)


@contextlib.contextmanager
def opened(url: str, size: tuple[int, int]) -> Iterator[Page]:
    flags = ["--use-angle=swiftshader", "--enable-unsafe-swiftshader"]
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags) as browser,
    ):
        tab = browser.new_page(viewport={"width": size[0], "height": size[1]})
        tab.goto(url)
        tab.add_style_tag(content="[role=alert] { display: none }")  # that the rendering is in software
        yield tab


def screenshot(page: str, time: float, file: Path, size: tuple[int, int] = (1000, 600)) -> None:
    with opened(Path(page).resolve().as_uri(), size) as tab:
        tab.get_by_role("button", name="Pause").click()
        tab.get_by_role("button", name="Play", exact=True).wait_for()
        tab.get_by_role("textbox", name="Time in seconds").fill(str(time))
        tab.wait_for_timeout(3000)
        tab.screenshot(path=file)


def command_page(line: str, time: float, file: Path) -> None:
    command([*line.split(), "--html", "page.html"])
    screenshot("page.html", time, file)


def run_page(file: Path) -> None:
    run_example("seeing-a-run", 1, {})
    screenshot("run.html", 0.5, file, (800, 440))


def live_view(file: Path) -> None:
    def watch(world: bm.World, seconds: float) -> None:
        with opened(variables["view"].url, (800, 400)) as tab:
            variables["view"].wait()
            world.step(400)
            tab.wait_for_timeout(3000)
            tab.screenshot(path=file)

    variables: dict[str, Any] = {}
    with mock.patch.object(bm.World, "run", watch):
        run_example("seeing-a-run", 0, variables)


def accelerogram(file: Path) -> None:
    run_ride(RideCase(run_example("accelerometers", 0, {})["recording"], friction=0.3)).plot(file)


def keyframes(file: Path) -> None:
    heights = {0: 1, 2: 3, 5: 3, 6: 2}
    figure, times = Figure((7.2, 2.6), layout="constrained"), np.linspace(0, 6, 300)
    axes = figure.add_subplot(xlabel="time (s)", ylabel="height (m)")
    keys = {time: (0, 0, height) for time, height in heights.items()}
    motions = {f'Keyframes, "{easing}"': bm.Keyframes(keys, easing=easing) for easing in ("smooth", "linear")}
    for name, motion in {**motions, "Trajectory": bm.Trajectory(list(keys), list(keys.values()))}.items():
        axes.plot(times, [motion(time).position[2] for time in times], label=name)
    axes.plot(heights.keys(), heights.values(), "ko")
    axes.legend()
    figure.savefig(file)


PICTURES: dict[str, Callable[[Path], object]] = {
    "ride-page": partial(command_page, RIDE, 48.2),
    "plan-page": partial(command_page, PLAN, 4.2),
    "run-page": run_page,
    "live": live_view,
    "ride-plot": lambda file: command([*RIDE.split(), "--plot", str(file)]),
    "plan-plot": lambda file: command([*PLAN.split(), "--plot", str(file)]),
    "accelerometers": accelerogram,
    "keyframes": keyframes,
    "first-level": Moment("first-level", 4.6, {"player": "player"}, trails=False, angles=(10, -22)),
    "first-crowd": Moment("first-crowd", 3.6, trails=False, angles=(12, -48)),
    "movers": Moment("movers", 2.5, {"cage": "the lift"}, trails=False, angles=(25, -12)),
    "kinematic-bodies": Moment("kinematic-bodies", 3.1, {"crate": "crate", "deck": "deck"}),
    "scripted-joints": Moment("scripted-joints", 3.1, angles=(40, -18)),
    "machines": Moment("machines", 2.9, {"belt": "belt"}, block=1),
    "levels": Moment("levels", 4.2, {"cage": "hoist", "ship": "ship"}, trails=False, angles=(15, -18)),
    "welds": Moment("welds", 3.9, angles=(15, -15)),
    "ropes": Moment("ropes", 1.99, {"jib": "jib"}, trails=False, angles=(25, -12)),
    "robot-ride": Moment("ride-tests", 2.4, {"box": "box"}, block=1, start=0.5),
    "planning": Moment("planning", 4.6, start=0.25, trails=False, angles=(20, -35)),
    "arm": Moment("planning", 1.2, {"cup": "cup"}, block=1, start=0.25, angles=(70, -20)),
    "agents": Moment("agents", 1.5, angles=(0, -15)),
    "vehicles": Moment("vehicles", 4, block=1, start=0.55),
    "navmeshes": Moment("navmeshes", 0.5, trails=False, angles=(20, -50), navmesh="mesh"),
    "navigation": Moment("navigation", 5.7, {"cabin": "lift"}, angles=(15, -14)),
    "links": Moment("navigation", 5.5, block=2, angles=(-15, -22)),
}

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        shutil.copytree(HERE.parent / "examples", Path(folder, "examples"))
        os.chdir(folder)
        for name in sys.argv[1:] or [*PICTURES, "demo"]:
            if name == "demo":
                command(["demo", "--gif", str(HERE / "demo.gif")])
                continue
            PICTURES[name](made := Path(folder, f"{name}.png"))
            colours = Image.open(made).convert("RGB").quantize(256, Image.Quantize.FASTOCTREE)
            colours.save(HERE / "pictures" / made.name, optimize=True)
        os.chdir(HERE)
