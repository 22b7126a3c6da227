"""The replay that a failed ride leaves, when pytest is asked for one."""

import contextlib
import itertools
from contextvars import ContextVar
from pathlib import Path

from bulletmovers.replay.recording import rolling
from bulletmovers.replay.staging import Extras, Staging
from bulletmovers.replay.take import Take
from bulletmovers.sim.kinematic_body import KinematicBody

DESTINATION: ContextVar[Path | None] = ContextVar("DESTINATION", default=None)
"""The running test's file, without its suffix. The plugin sets it."""

_RATE = 30.0  # frames a second


class Replay(contextlib.ExitStack):
    """Records its block, if there is a destination."""

    def __init__(self, deck: KinematicBody) -> None:
        super().__init__()
        self._deck_id, self._stem = deck.id, DESTINATION.get()
        self._take = None if self._stem is None else Take(deck.world, _RATE)
        if self._take is not None:
            self.enter_context(rolling(deck.world, self._take))

    def save(self) -> list[str]:
        """Returns the line that names it. No earlier replay is overwritten."""
        if self._take is None:
            return []
        from bulletmovers.replay.page import write_page

        names = (
            Path(f"{self._stem}{f'-{number}' if number > 1 else ''}.html") for number in itertools.count(1)
        )
        path = next(name for name in names if not name.exists())
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            write_page(Staging(self._take, Extras(follow=self._deck_id)), path)
        except OSError as error:  # the ride's failure matters more
            return [f"The replay could not be written: {error}"]
        return [f"Replay: {path}"]
