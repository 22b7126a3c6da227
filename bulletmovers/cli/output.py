"""What the commands produce besides text: files, a progress bar, replays, and a window on a ride."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from bulletmovers.bullet import view
from bulletmovers.core.checks import Array
from bulletmovers.core.errors import require
from bulletmovers.core.files import FIGURE_SUFFIXES, checked_output
from bulletmovers.core.progress import progress
from bulletmovers.replay.framing import Framing, Panel, ViewOptions
from bulletmovers.replay.notes import Notes
from bulletmovers.replay.record import checked_file, gathering
from bulletmovers.replay.recording import Recording
from bulletmovers.testing.cases import RideCase, deck_size_of, solid_of
from bulletmovers.testing.report import RideReport
from bulletmovers.testing.ride_page import close_up, show_riders
from bulletmovers.testing.scene import RideScene
from bulletmovers.world.world import World

_PAGE_RATE, _GIF_RATE = 30.0, 10.0  # frames a second
_STEEL = 0.55, 0.58, 0.62
_MOST_FRAMES = 150  # of a GIF; a longer run becomes a time-lapse
_SIZES = (640, 400), (800, 320)  # pixels, for one panel and for several


def plot_file(file: str | None, inputs: Sequence[str]) -> Path | None:
    """Check the option --plot."""
    if file is None:
        return None
    require("--plot", "matplotlib")
    return checked_output("--plot", file, FIGURE_SUFFIXES, inputs)


class ReplayFiles:
    """The page and the GIF that a command was asked for. Making one checks that they can be written."""

    def __init__(self, html: str | None, gif: str | None = None, inputs: Sequence[str] = ()) -> None:
        self._html = None if html is None else checked_file("--html", html, (".html",), inputs)
        self._gif = None if gif is None else checked_file("--gif", gif, (".gif",), inputs)
        self._recording: Recording | None = None

    @contextlib.contextmanager
    def recording_of(
        self, world: World, prepare: Callable[[Recording], object], **contents: Any
    ) -> Iterator[None]:
        """Record a `with` block, if a file was asked for. `contents` are options of the Recording."""
        if self._html is None and self._gif is None:
            yield
            return
        self._recording = Recording(world, _PAGE_RATE if self._html else _GIF_RATE, **contents)
        prepare(self._recording)
        with gathering(world, self._recording):
            yield

    def save(self, view_options: ViewOptions, notes: Notes, panels: Sequence[Panel]) -> None:
        """Write the page with its notes, and the GIF with its panels."""
        if self._recording is None:
            return
        if self._html is not None:
            from bulletmovers.replay.page import write_page

            write_page(Framing(self._recording, view_options), self._html, notes)
        if self._gif is not None:
            from bulletmovers.replay.pictures import write_gif

            framing = Framing(self._recording, view_options._replace(turns=False))
            frames = min(_MOST_FRAMES, 1 + round(self._recording.times[-1] * _GIF_RATE))
            with progress("Rendering", at_once=True) as show:
                write_gif(framing, self._gif, _SIZES[len(panels) > 1], panels, frames, show)


def watch(
    case: RideCase,
    replay: ReplayFiles,
    describe: Callable[[str, RideReport], Notes],
    *,
    gui: bool = False,
    path: Array | None = None,
    straps: int = 0,
) -> RideReport:
    """Run one ride to be looked at.

    Args:
        case: the ride.
        replay: the files to save it in.
        describe: returns the page's notes, from the rider's name and its report.
        gui: show it in PyBullet's window too.
        path: the points of a line to draw. The view then follows the deck along it, and is not close up.
        straps: how many pairs of its last lashings are the two sides of a strap, whose middle is to be drawn.
    """
    name = "the box" if case.rider is None else Path(case.rider).stem
    with World(gui=gui) as world:
        scene = RideScene(world, case)
        view.paint(world.client, scene.deck.id, view.BLUE)
        for body_id in scene.stowage.load if solid_of(case) else ():
            view.paint(world.client, body_id, view.WOOD)
        for wall in scene.stowage.walls.values():
            view.paint(world.client, wall, _STEEL)
        if gui:
            _keep_in_window(world, scene, 1.2 * max(deck_size_of(case)))

        def prepare(recording: Recording) -> None:
            show_riders(recording, [scene.recorder])
            hooks = scene.stowage.hooks()
            if straps:
                recording.draw_straps(scene.rider, np.reshape(hooks[-2 * straps :], (-1, 2, 3)))
            if not solid_of(case):
                recording.draw_hooks(scene.rider, hooks)

        recording = replay.recording_of(
            world, prepare, names={scene.rider: name}, paths=[] if path is None else [path]
        )
        with recording:
            report = scene.run()
        view_options = close_up({scene.rider: report}) if path is None else ViewOptions(scene.deck.id)

    def caption(time: float) -> str:
        if report.fell_at is not None and time >= report.fell_at:
            return f"t = {time:.1f} s, fell off"
        return f"t = {time:.1f} s, slip {1000 * np.interp(time, report.times, report.slips):,.1f} mm"

    replay.save(view_options, describe(name, report), [Panel(caption=caption)])
    return report


def _keep_in_window(world: World, scene: RideScene, distance: float) -> None:
    def follow(dt: float) -> None:
        if round(world.time / dt) % 8 == 1:
            view.follow(world.client, scene.deck.get_pivot()._pose[0])

    view.aim_window(world.client, view.Camera(scene.deck.get_pivot()._pose[0], distance))
    world.stepped.connect(follow)
