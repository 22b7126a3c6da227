"""Finding the value at which a ride only just holds, by bisection."""

import math
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from dataclasses import replace

from bulletmovers.bullet.contacts import MOST_FRICTION
from bulletmovers.core import checks
from bulletmovers.core.progress import progress
from bulletmovers.testing.cases import RideCase
from bulletmovers.testing.report import RideReport, judge
from bulletmovers.testing.scene import run_ride
from bulletmovers.testing.verdict import MAX_SLIP, MAX_TILT

_MOST_HALVINGS = 40
_FRICTIONS = 0.0, 1.28, MOST_FRICTION  # most loads need the first range, whose halves are round numbers
_FRICTION_TOLERANCE = 0.005
_UNSURE_FRICTION = 0.03  # by which doubts may leave the least friction open, before they are reported


def find_limit(
    make_case: Callable[[float], RideCase],
    low: float,
    high: float,
    *,
    tolerance: float = 0.01,
    max_slip: float = MAX_SLIP,
    max_tilt: float = MAX_TILT,
    executor: Executor | None = None,
) -> float:
    """Return the value at which a ride only just holds. A search that takes long shows a progress bar.

    Args:
        make_case: returns the RideCase for a value, such as a friction, a speed or a height. It is called
            here, so only its cases must be picklable.
        low: the least value to try.
        high: the greatest. The ride must hold at one of the two, and fail at the other.
        tolerance: how near the result is to a value that fails.
        max_slip: how far the load may move along the deck (m).
        max_tilt: how far it may lean from how it stood (rad).
        executor: runs three rides at a time, as for `run_rides`. The result is the same without it.

    Returns:
        A value at which the load was seen to hold.

    Raises:
        ValueError: the load holds at both ends, or at neither. The message has both verdicts. Or the
            outcome of one of its rides is "unsure".
    """
    checks.function("make_case", make_case)
    low, high = checks.number("low", low), checks.number("high", high)
    if low >= high:
        raise ValueError(f"low must be less than high, got {low:g} and {high:g}")
    if checks.positive("tolerance", tolerance) < (high - low) / 2**_MOST_HALVINGS:
        raise ValueError(f"tolerance is {tolerance:g}, which is too fine for a range of {high - low:g}")
    limits = {
        "max_slip": checks.non_negative("max_slip", max_slip),
        "max_tilt": checks.non_negative("max_tilt", max_tilt),
    }
    if executor is not None:
        checks.instance("executor", executor, Executor)

    def holds(report: RideReport) -> bool:
        if (outcome := report.outcome(**limits)) == "unsure":
            raise ValueError(f"one of the search's rides has no sure outcome. {report.verdict(**limits)}")
        return outcome == "held"

    with progress("Searching") as show:
        search = _Search(make_case, holds, executor, show)
        at_low, at_high = search.reports([low, high])
        if holds(at_low) == holds(at_high):
            raise ValueError(
                f"the load {'holds' if holds(at_low) else 'fails'} at both ends, so they enclose no limit. "
                f"At {low:g} it {at_low.verdict(**limits)}. At {high:g} it {at_high.verdict(**limits)}"
            )
        return search.bisect(*((low, high) if holds(at_low) else (high, low)), tolerance)


def ride_with_least_friction(
    case: RideCase,
    limits: dict[str, float],
    executor: Executor | None = None,
    show: Callable[[float], object] = lambda fraction: None,
) -> RideReport:
    """Return the report of a case with the least friction at which it does not slip, or else with the most.

    If the load does not hold in that ride, no friction holds it: more would only tip it sooner. If a doubt
    leaves the least friction open, the report is of a ride that has that doubt.
    """

    def grips(report: RideReport) -> bool:
        judgement = judge(report, **limits)
        return judgement.seen != "slipped" and not (judgement.seen == "held" and judgement.doubt)

    search, slipping = _Search(lambda mu: replace(case, friction=mu), grips, executor, show), None
    for friction in _FRICTIONS:
        if grips(*search.reports([friction])):
            if slipping is not None:
                friction = search.bisect(friction, slipping, _FRICTION_TOLERANCE)
            break
        slipping = friction
    found, less = search.reports([friction])[0], max(0.0, friction - _UNSURE_FRICTION)
    if found.outcome(**limits) == "held" and search.has_doubts(limits):
        return next((each for each in search.reports([less]) if each.outcome(**limits) == "unsure"), found)
    return found


class _Search:
    """Runs the rides for values, each only once, and narrows down where they begin to pass a test."""

    def __init__(
        self,
        make_case: Callable[[float], RideCase],
        passes: Callable[[RideReport], bool],
        executor: Executor | None,
        show: Callable[[float], object],
    ) -> None:
        self._make_case, self._passes, self._executor, self._show = make_case, passes, executor, show
        self._reports: dict[float, RideReport] = {}

    def reports(self, values: Sequence[float]) -> list[RideReport]:
        new = [value for value in values if value not in self._reports]
        cases = [checks.instance("make_case(value)", self._make_case(value), RideCase) for value in new]
        run = map if self._executor is None else self._executor.map
        self._reports.update(zip(new, run(run_ride, cases), strict=True))
        return [self._reports[value] for value in values]

    def has_doubts(self, limits: dict[str, float]) -> bool:
        return any(report.outcome(**limits) == "unsure" for report in self._reports.values())

    def bisect(self, passing: float, failing: float, tolerance: float) -> float:
        """Return a value that passes, within `tolerance` of one that fails."""
        halvings = math.ceil(math.log2(abs(passing - failing) / tolerance))
        for done in range(halvings):
            middle = 0.5 * (passing + failing)
            if self._executor is not None and middle not in self._reports and done + 1 < halvings:
                self.reports(
                    [middle, 0.5 * (passing + middle), 0.5 * (middle + failing)]
                )  # and the next one's
            passing, failing = (
                (middle, failing) if self._passes(*self.reports([middle])) else (passing, middle)
            )
            self._show((done + 1) / halvings)
        return passing
