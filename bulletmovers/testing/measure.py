"""Judging the riders of a deck in the caller's own world."""

import contextlib
import itertools
from collections.abc import Sequence
from contextvars import ContextVar
from pathlib import Path
from typing import Any, overload

from bulletmovers.core import checks
from bulletmovers.replay.framing import Framing, ViewOptions
from bulletmovers.replay.record import gathering
from bulletmovers.replay.recording import Recording
from bulletmovers.sim.kinematic_body import KinematicBody
from bulletmovers.sim.parts import BodyLike
from bulletmovers.testing.recorder import Recorder, run_recorders
from bulletmovers.testing.report import MAX_SLIP, MAX_TILT, RideReport

DESTINATION: ContextVar[Path | None] = ContextVar("DESTINATION", default=None)
"""The running test's file, without its suffix. The plugin sets it."""

_RATE = 30.0  # frames a second


@overload
def measure_ride(deck: KinematicBody, rider: BodyLike, seconds: float) -> RideReport: ...
@overload
def measure_ride(deck: KinematicBody, rider: Sequence[BodyLike], seconds: float) -> list[RideReport]: ...
def measure_ride(
    deck: KinematicBody, rider: BodyLike | Sequence[BodyLike], seconds: float
) -> RideReport | list[RideReport]:
    """Step a deck's world, and report how a rider rode it.

    Args:
        deck: the deck.
        rider: a body or an agent that rests on it, or a list of them, which are all watched in the one run.
        seconds: how long to step.

    Returns:
        A RideReport, or for a list of riders a list of them.

    Raises:
        ValueError: a rider has a fixed base, or the ride would have over 20,000,000 ticks.
    """
    reports = run_recorders([Recorder(deck, each) for each in _listed(rider)], seconds)
    return reports if isinstance(rider, (list, tuple)) else reports[0]


@overload
def assert_rides(
    deck: KinematicBody, rider: BodyLike, seconds: float, *, max_slip: float = ..., max_tilt: float = ...
) -> RideReport: ...
@overload
def assert_rides(
    deck: KinematicBody,
    rider: Sequence[BodyLike],
    seconds: float,
    *,
    max_slip: float = ...,
    max_tilt: float = ...,
) -> list[RideReport]: ...
def assert_rides(
    deck: KinematicBody,
    rider: BodyLike | Sequence[BodyLike],
    seconds: float,
    *,
    max_slip: float = MAX_SLIP,
    max_tilt: float = MAX_TILT,
) -> RideReport | list[RideReport]:
    """Measure a ride as `measure_ride` does, and assert that every rider holds.

    Args:
        deck: the deck.
        rider: a body or an agent that rests on it, or a list of them.
        seconds: how long to step.
        max_slip: how far a rider may move along the deck (m).
        max_tilt: how far it may lean from how it stood (rad).

    Returns:
        A RideReport, or for a list of riders a list of them.

    Raises:
        AssertionError: a rider slipped, tilted or fell off. The message has the verdict on each one that did.
    """
    __tracebackhide__ = True
    limits = {
        "max_slip": checks.non_negative("max_slip", max_slip),
        "max_tilt": checks.non_negative("max_tilt", max_tilt),
    }
    several, recorders = isinstance(rider, (list, tuple)), [Recorder(deck, each) for each in _listed(rider)]
    with Replay(deck) as replay:
        reports = run_recorders(recorders, seconds)
    failures = [
        (f"body {recorder.rider} " if several else "") + report.verdict(**limits)
        for recorder, report in zip(recorders, reports, strict=True)
        if report.outcome(**limits) != "held"
    ]
    if failures:
        raise AssertionError("\n".join(failures + replay.save()))
    return reports if several else reports[0]


def _listed(rider: Any) -> Sequence[BodyLike]:
    if not isinstance(rider, (list, tuple)):
        return [rider]
    if not rider:
        raise ValueError("rider is an empty list, so there is nothing to judge")
    return rider


class Replay(contextlib.ExitStack):
    """Records a `with` block, if pytest was asked to keep the replays of failed rides."""

    def __init__(self, deck: KinematicBody) -> None:
        super().__init__()
        self._deck_id, self._stem = deck.id, DESTINATION.get()
        self._recording = None if self._stem is None else Recording(deck.world, _RATE)
        if self._recording is not None:
            self.enter_context(gathering(deck.world, self._recording))

    def save(self) -> list[str]:
        """Write the page, and return the line that names it. No earlier replay is overwritten."""
        if self._recording is None:
            return []
        from bulletmovers.replay.page import write_page

        names = (
            Path(f"{self._stem}{f'-{number}' if number > 1 else ''}.html") for number in itertools.count(1)
        )
        path = next(name for name in names if not name.exists())
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            write_page(Framing(self._recording, ViewOptions(follow=self._deck_id)), path)
        except OSError as error:  # the ride's failure matters more
            return [f"The replay could not be written: {error}"]
        return [f"Replay: {path}"]
