"""Judging the riders of a deck in the caller's own world."""

from collections.abc import Sequence
from typing import Any, TypeAlias, overload

from bulletmovers.agents.agent import MovementAgent
from bulletmovers.core import checks
from bulletmovers.sim.kinematic_body import KinematicBody
from bulletmovers.testing.recorder import Recorder, run_recorders
from bulletmovers.testing.replays import Replay
from bulletmovers.testing.report import MAX_SLIP, MAX_TILT, RideReport

Rider: TypeAlias = int | MovementAgent


@overload
def measure_ride(deck: KinematicBody, rider: Rider, seconds: float) -> RideReport: ...
@overload
def measure_ride(deck: KinematicBody, rider: Sequence[Rider], seconds: float) -> list[RideReport]: ...
def measure_ride(
    deck: KinematicBody, rider: Rider | Sequence[Rider], seconds: float
) -> RideReport | list[RideReport]:
    """Step the deck's world for `seconds`, and report how `rider`, a body's id or an agent, rode it.

    For a list of riders, all are watched in the one run, and it returns a list of reports.
    """
    reports = run_recorders([Recorder(deck, each) for each in _listed(rider)], seconds)
    return reports if isinstance(rider, (list, tuple)) else reports[0]


@overload
def assert_rides(
    deck: KinematicBody, rider: Rider, seconds: float, *, max_slip: float = ..., max_tilt: float = ...
) -> RideReport: ...
@overload
def assert_rides(
    deck: KinematicBody,
    rider: Sequence[Rider],
    seconds: float,
    *,
    max_slip: float = ...,
    max_tilt: float = ...,
) -> list[RideReport]: ...
def assert_rides(
    deck: KinematicBody,
    rider: Rider | Sequence[Rider],
    seconds: float,
    *,
    max_slip: float = MAX_SLIP,
    max_tilt: float = MAX_TILT,
) -> RideReport | list[RideReport]:
    """Measure a ride, and raise an AssertionError if a rider slips (m), tilts (rad) or falls off.

    For a list of riders, the error has a line for each one that failed.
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


def _listed(rider: Any) -> Sequence[Rider]:
    if not isinstance(rider, (list, tuple)):
        return [rider]
    if not rider:
        raise ValueError("rider is an empty list, so there is nothing to judge")
    return rider
