"""plan_motion: the fastest motion along a curve that keeps its loads aboard."""

from collections.abc import Iterable

from bulletmovers.core import checks
from bulletmovers.core.errors import require
from bulletmovers.motion.cells import Cells
from bulletmovers.motion.curve import Curve, course_of
from bulletmovers.motion.limits import Limit, acceleration_limit, load_limits
from bulletmovers.motion.pacer import FASTEST, Pacer, timing_of
from bulletmovers.motion.planned import PlannedMotion, Run
from bulletmovers.movers.load import Load, named_cargo

MAX_LOADS = 100


def plan_motion(
    curve: Curve,
    *,
    speed: float,
    max_acceleration: float | None = None,
    loads: Iterable[Load] = (),
    margin: float = 0.1,
    facing: str | float = "path",
) -> PlannedMotion:
    """The fastest motion along `curve`, from rest to rest, in which no load slides, tips or lifts off.

    Call the result with a time to get a CFrame, or give it to a `Playback`. As a `Trajectory` does, it has
    `duration`, `velocity(t)`, `angular_velocity(t)` and `acceleration(t)`, and it can be pickled.

    Args:
        curve: the way of the deck's pivot. The deck stays level.
        speed: m/s.
        max_acceleration: m/s², of the pivot, along the curve and across it together.
        loads: what must stay aboard. It needs these, or `max_acceleration`.
        margin: the share of each load's limits that is left unused. With none, a load creeps or rocks.
        facing: "path" turns the deck's +X along the curve. A number is a yaw (rad) to keep.
    """
    course, speed = course_of(curve, facing), checks.positive("speed", speed, at_most=FASTEST)
    limits = limits_of(max_acceleration, loads_of(loads), margin)
    require("plan_motion", "toppra")
    pacer = Pacer.for_speed(Cells.of(course, limits), speed)
    return PlannedMotion(Run(course, timing_of(pacer.pace_all(speed))))


def loads_of(loads: Iterable[Load]) -> tuple[Load, ...]:
    return tuple(checks.items("loads", loads, most=MAX_LOADS))


def limits_of(max_acceleration: float | None, loads: tuple[Load, ...], margin: float) -> list[Limit]:
    """For the arguments of these names."""
    most = checks.optional(checks.positive)("max_acceleration", max_acceleration)
    if (margin := checks.non_negative("margin", margin)) >= 1.0:
        raise ValueError(f"margin is a share, and must be below 1, got {margin:g}")
    if most is None and not loads:
        raise ValueError("nothing limits the acceleration: give loads, or max_acceleration")
    limits = [acceleration_limit(most)]
    for index, load in enumerate(loads):
        limits += load_limits(*named_cargo(f"loads[{index}]", load), margin)
    return limits
