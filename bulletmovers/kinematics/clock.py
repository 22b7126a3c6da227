"""Clock: a world's time, and the length of its ticks."""

from bulletmovers.bullet.client import Settings
from bulletmovers.core.errors import BulletMoversError
from bulletmovers.core.state import Stateful
from bulletmovers.core.stored import Positive, Size, stored


class Clock(Stateful):
    """A world's time, and the engine's settings for the present tick."""

    dt: Positive = stored(1.0, "tick")
    """The length of the present or last tick (s)."""

    def __init__(self, settings: Settings) -> None:
        self.time = 0.0
        self._owed = 0.0  # what rounding has left out of `time`
        self.ticking = False
        self.ticks = 0
        """How many ticks have begun."""
        self.dt = settings.time_step
        self.substeps = settings.substeps
        """The steps into which the engine divides that tick."""
        self.gravity = settings.gravity

    def check_idle(self, action: str) -> None:
        if self.ticking:
            raise BulletMoversError(f"cannot {action} the world from inside one of its ticks")

    @property
    def _stored_time(self) -> Size:
        return self.time

    @_stored_time.setter
    def _stored_time(self, time: float) -> None:
        if time != self.time:
            self.time, self._owed = time, 0.0

    def begin_tick(self, settings: Settings) -> None:
        self.ticking = True
        self.ticks += 1
        self.dt, self.substeps, self.gravity = settings.time_step, settings.substeps, settings.gravity

    def end_tick(self) -> None:
        """Add the tick to the time. Kahan's sum makes a million ticks add up to what they should."""
        before, due = self.time, self.dt + self._owed
        self.time = before + due
        self._owed = due - (self.time - before)
