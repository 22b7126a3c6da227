"""Recording a command's run as a page or a GIF."""

import contextlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from bulletmovers.cli.progress import progress
from bulletmovers.core.errors import require
from bulletmovers.core.pose import Vec
from bulletmovers.replay.recording import checked_file, rolling
from bulletmovers.replay.staging import Extras, Panel, Staging
from bulletmovers.replay.take import Take
from bulletmovers.sim.world import World

_PAGE_RATE, _GIF_RATE = 30.0, 10.0  # frames a second
_MOST_FRAMES = 150  # of a GIF; a longer run becomes a time-lapse
_SIZES = (640, 400), (800, 320)  # pixels, for one panel and for several


class Shots(NamedTuple):
    """How a run is shown."""

    panels: list[Panel]
    extras: Extras = Extras()
    labels: Mapping[str, Vec] = {}
    marks: tuple[tuple[int, int], ...] = ()  # a body and its rider, where the body is not kinematic


class Film:
    """The files that were asked for. Making one checks them."""

    def __init__(self, html: str | None, gif: Path | None = None) -> None:
        self._html = None if html is None else checked_file("--html", html, (".html",))
        self._gif = gif
        self._take: Take | None = None
        if gif is not None:
            require("--gif", "PIL")

    @contextlib.contextmanager
    def shooting(self, world: World, shots: Shots) -> Iterator[None]:
        if self._html is None and self._gif is None:
            yield
            return
        self._take = Take(world, _PAGE_RATE if self._html else _GIF_RATE, ways=True)
        for deck_id, rider in shots.marks:
            self._take.mark(deck_id, rider)
        with rolling(world, self._take):
            yield

    def save(self, shots: Shots) -> None:
        if self._take is None:
            return
        staging = Staging(self._take, shots.extras)
        if self._html is not None:
            from bulletmovers.replay.page import write_page

            write_page(staging, self._html, shots.labels)
        if self._gif is not None:
            from bulletmovers.replay.pictures import write_gif

            frames = min(_MOST_FRAMES, 1 + round(self._take.times[-1] * _GIF_RATE))
            with progress("Rendering", at_once=True) as show:
                write_gif(staging, self._gif, _SIZES[len(shots.panels) > 1], shots.panels, frames, show)
