"""Judging the riders of any carrier, in the caller's own world."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Iterator, Sequence
from contextvars import ContextVar
from pathlib import Path
from typing import Any, Generic, TypeVar, overload

from bulletmovers.bullet import visuals
from bulletmovers.core import checks
from bulletmovers.core.errors import BulletMoversError
from bulletmovers.replay.framing import Framing
from bulletmovers.replay.record import gathering
from bulletmovers.replay.recording import Recording
from bulletmovers.testing.recorder import Recorder, run_recorders
from bulletmovers.testing.report import RideReport, judge
from bulletmovers.testing.ride_page import close_up, ride_notes, show_riders
from bulletmovers.testing.verdict import MAX_SLIP, MAX_TILT
from bulletmovers.world.carrier import world_for
from bulletmovers.world.parts import BodyLike, PartLike
from bulletmovers.world.world import World

DESTINATION: ContextVar[tuple[Path, str] | None] = ContextVar("DESTINATION", default=None)
"""The file of the running test's page, without its suffix, and that test's name. The plugin sets it."""

_RATE = 30.0  # frames a second
_Reports = TypeVar("_Reports", RideReport, list[RideReport])


@overload
def measure_ride(
    deck: PartLike, rider: BodyLike, seconds: float, *, world: World | None = ...
) -> RideReport: ...
@overload
def measure_ride(
    deck: PartLike, rider: Sequence[BodyLike], seconds: float, *, world: World | None = ...
) -> list[RideReport]: ...
def measure_ride(
    deck: PartLike, rider: BodyLike | Sequence[BodyLike], seconds: float, *, world: World | None = None
) -> RideReport | list[RideReport]:
    """Step a world, and report how a rider rode its carrier. Nothing is changed in either.

    Args:
        deck: the carrier, which is any part: a KinematicBody, a body, or `(body, link)`. For a body, the ride
            is measured against the link that the rider rests on.
        rider: a body or an agent that rests on it, or a list of them, which are all watched in the one run.
        seconds: how long to step.
        world: their world. It is needed only if all of them are plain ids.

    Returns:
        A RideReport, or for a list of riders a list of them.

    Raises:
        ValueError: a rider has a fixed base, or the ride would have over 20,000,000 ticks. Or a rider is not
            on the carrier; with a KinematicBody it may still board, so there the report says that instead.
        StaleBodyError: the carrier or a rider was removed.
    """
    world, recorders = _recorders(world, deck, rider)
    reports = run_recorders(world, recorders, seconds)
    return reports if isinstance(rider, (list, tuple)) else reports[0]


@overload
def assert_rides(
    deck: PartLike,
    rider: BodyLike,
    seconds: float,
    *,
    max_slip: float = ...,
    max_tilt: float = ...,
    world: World | None = ...,
) -> RideReport: ...
@overload
def assert_rides(
    deck: PartLike,
    rider: Sequence[BodyLike],
    seconds: float,
    *,
    max_slip: float = ...,
    max_tilt: float = ...,
    world: World | None = ...,
) -> list[RideReport]: ...
def assert_rides(
    deck: PartLike,
    rider: BodyLike | Sequence[BodyLike],
    seconds: float,
    *,
    max_slip: float = MAX_SLIP,
    max_tilt: float = MAX_TILT,
    world: World | None = None,
) -> RideReport | list[RideReport]:
    """Measure a ride as `measure_ride` does, and assert that every rider holds.

    Args:
        deck: the carrier, which is any part.
        rider: a body or an agent that rests on it, or a list of them.
        seconds: how long to step.
        max_slip: how far a rider may move along the deck (m).
        max_tilt: how far it may lean from how it stood (rad).
        world: their world. It is needed only if all of them are plain ids.

    Returns:
        A RideReport, or for a list of riders a list of them.

    Raises:
        AssertionError: a rider did not hold, or may not have. The message has the verdict on each such one.
    """
    __tracebackhide__ = True
    checks.non_negative("max_slip", max_slip), checks.non_negative("max_tilt", max_tilt)
    world, recorders = _recorders(world, deck, rider)
    with Replay(world, recorders) as replay:
        run_recorders(world, recorders, seconds)
    watch: RideWatch[Any] = RideWatch(recorders, isinstance(rider, (list, tuple)), replay)
    reports: RideReport | list[RideReport] = watch.check(max_slip=max_slip, max_tilt=max_tilt)
    return reports


@overload
def watch_ride(
    deck: PartLike, rider: BodyLike, *, world: World | None = ...
) -> contextlib.AbstractContextManager[RideWatch[RideReport]]: ...
@overload
def watch_ride(
    deck: PartLike, rider: Sequence[BodyLike], *, world: World | None = ...
) -> contextlib.AbstractContextManager[RideWatch[list[RideReport]]]: ...
@contextlib.contextmanager
def watch_ride(
    deck: PartLike, rider: BodyLike | Sequence[BodyLike], *, world: World | None = None
) -> Iterator[RideWatch[Any]]:
    """Watch a ride during a `with` block, in which you step the world. It changes nothing in the run.

    The block gets an object with two members. `report` is what `measure_ride` would return, and
    `check(max_slip=0.01, max_tilt=0.1)` asserts and returns as `assert_rides` does. If the carrier or a rider
    is removed, the report ends there, and if the rider held until then, its outcome is "unsure".

    Args:
        deck: the carrier, which is any part: a KinematicBody, a body, or `(body, link)`.
        rider: a body or an agent that rests on it, or a list of them.
        world: their world. It is needed only if all of them are plain ids.

    Raises:
        ValueError: a rider is not on the carrier, or has a fixed base.
        BulletMoversError: the block ended, and the world had no tick in it.
    """
    world, recorders = _recorders(world, deck, rider, strict=True)
    with Replay(world, recorders) as replay:
        for recorder in recorders:
            replay.callback(world.stepped.connect(recorder.sample).disconnect)
        yield RideWatch(recorders, isinstance(rider, (list, tuple)), replay)
    _check_ticked(recorders)


class RideWatch(Generic[_Reports]):
    """What the block of `watch_ride` gets. It can be read during the ride, and after the world has closed."""

    def __init__(self, recorders: Sequence[Recorder], several: bool, replay: Replay) -> None:
        self._recorders, self._several, self._replay = recorders, several, replay

    @property
    def report(self) -> _Reports:
        """The RideReport on the ticks so far, or for a list of riders a list of them."""
        _check_ticked(self._recorders)
        reports: Any = [recorder.report() for recorder in self._recorders]
        result: _Reports = reports if self._several else reports[0]
        return result

    def check(self, *, max_slip: float = MAX_SLIP, max_tilt: float = MAX_TILT) -> _Reports:
        """Assert that every rider held within these limits (m and rad), and return `report`."""
        __tracebackhide__ = True
        result, limits = self.report, {"max_slip": max_slip, "max_tilt": max_tilt}
        failures = [
            judge(report, **limits).about(f"body {recorder.rider}")
            if self._several
            else report.verdict(**limits)
            for recorder, report in zip(self._recorders, _listed(result), strict=True)
            if report.outcome(**limits) != "held"
        ]
        if failures:
            raise AssertionError("\n".join(failures + self._replay.save(_listed(result), **limits)))
        return result


def _recorders(
    world: World | None, deck: PartLike, rider: Any, strict: bool = False
) -> tuple[World, list[Recorder]]:
    riders = _listed(rider)
    world = world_for(world, deck, *riders)
    return world, [Recorder(world, deck, each, strict=strict) for each in riders]


def _check_ticked(recorders: Sequence[Recorder]) -> None:
    for recorder in recorders:
        if not recorder.ticks:
            advice = "call world.step(), or put your own stepSimulation inside `with world.tick():`"
            raise BulletMoversError(f"watch_ride saw no tick; {recorder.removed or advice}")


def _listed(rider: Any) -> Sequence[Any]:
    if not isinstance(rider, (list, tuple)):
        return [rider]
    if not rider:
        raise ValueError("rider is an empty list, so there is nothing to judge")
    return rider


class Replay(contextlib.ExitStack):
    """Records a `with` block, if pytest was asked to keep the replays of failed rides."""

    def __init__(self, world: World, recorders: Sequence[Recorder]) -> None:
        super().__init__()
        self._destination, self._recording = DESTINATION.get(), None
        if self._destination is not None:
            self._names = {each.rider: _name_of(world, each.rider) for each in recorders}
            self._riders = [each.rider for each in recorders]
            self._recording = Recording(world, _RATE, names=self._names)
            show_riders(self._recording, recorders)
            self.enter_context(gathering(world, self._recording))

    def save(self, reports: Sequence[RideReport], max_slip: float, max_tilt: float) -> list[str]:
        """Write the page, and return the line that names it. No earlier replay is overwritten."""
        if self._recording is None or self._destination is None:
            return []
        from bulletmovers.replay.page import write_page

        stem, title = self._destination
        paths = (Path(f"{stem}{f'-{number}' if number > 1 else ''}.html") for number in itertools.count(1))
        path, by_id = (
            next(each for each in paths if not each.exists()),
            dict(zip(self._riders, reports, strict=True)),
        )
        notes = ride_notes(title, {self._names[i]: report for i, report in by_id.items()}, max_slip, max_tilt)
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            write_page(Framing(self._recording, close_up(by_id)), path, notes)
        except OSError as error:  # the ride's failure matters more
            return [f"The replay could not be written: {error}"]
        return [f"Replay: {path}"]


def _name_of(world: World, body_id: int) -> str:
    model = visuals.name(world.client, body_id)
    return f"body {body_id} ({model})" if model else f"body {body_id}"
