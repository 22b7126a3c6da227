"""plan_motion: the fastest motion along a curve that keeps its loads aboard."""

from collections.abc import Iterable

from bulletmovers.core import checks
from bulletmovers.core.errors import require
from bulletmovers.motion.constraints import AccelerationLimit, Constraint, load_constraints
from bulletmovers.motion.curve import Curve, path_along
from bulletmovers.motion.planned import PathMotion, PlannedMotion
from bulletmovers.motion.solver import FASTEST, solve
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
    """Plan the fastest motion along a curve, from rest to rest, in which no load slides, tips or lifts off.

    It needs the extra `full`.

    Args:
        curve: the way of the deck's pivot. The deck stays level.
        speed: the top speed (m/s), up to 1,000.
        max_acceleration: the limit (m/s²) on the pivot's acceleration, along the curve and across it
            together.
        loads: up to 100 Loads that must stay aboard. A plan needs these, or `max_acceleration`.
        margin: the share of each load's limits that is left unused. With none, a load creeps or rocks.
        facing: "path" turns the deck's +X along the curve. A number is a yaw (rad) to keep.

    Returns:
        A motion. Call it with a time to get a CFrame, or give it to a `Playback`. As a `Trajectory` does, it
        has `duration`, `velocity(t)`, `angular_velocity(t)` and `acceleration(t)`, and can be pickled.

    Raises:
        ValueError: no motion can keep a load aboard. The message names the load, the place and the reason.
    """
    path, speed = path_along(curve, facing), checks.positive("speed", speed, at_most=FASTEST)
    constraints = constraints_of(max_acceleration, loads_of(loads), margin)
    require("plan_motion", "toppra")
    return PlannedMotion(PathMotion(path, solve(path, constraints, speed)))


def loads_of(loads: Iterable[Load]) -> tuple[Load, ...]:
    """Check the length of the argument `loads`, and return it as a tuple."""
    return tuple(checks.items("loads", loads, most=MAX_LOADS))


def constraints_of(
    max_acceleration: float | None, loads: tuple[Load, ...], margin: float
) -> list[Constraint]:
    """Check the arguments of these names, and return the constraints that they stand for."""
    most = checks.optional(checks.positive)("max_acceleration", max_acceleration)
    if (margin := checks.non_negative("margin", margin)) >= 1.0:
        raise ValueError(f"margin is a share, and must be below 1, got {margin:g}")
    if most is None and not loads:
        raise ValueError("nothing limits the acceleration: give loads, or max_acceleration")
    constraints: list[Constraint] = [AccelerationLimit(most)]
    for index, load in enumerate(loads):
        constraints += load_constraints(*named_cargo(f"loads[{index}]", load), margin)
    return constraints
