"""plan_motion: the fastest motion along a curve that keeps its loads aboard."""

from collections.abc import Iterable

from bulletmovers.core import checks
from bulletmovers.planning.constraints import AccelerationLimit, Constraint, TurnRateLimit, load_constraints
from bulletmovers.planning.curve import Curve, path_along
from bulletmovers.planning.jerk import limit_jerk
from bulletmovers.planning.load import Load, named_cargo
from bulletmovers.planning.planned import PlannedMotion
from bulletmovers.planning.solver import FASTEST, Grid, solve

MAX_LOADS = 100


def plan_motion(
    curve: Curve,
    *,
    speed: float,
    max_acceleration: float | None = None,
    loads: Iterable[Load] = (),
    margin: float = 0.1,
    facing: str | float = "path",
    max_jerk: float | None = None,
    max_turn_rate: float | None = None,
    tilt: str = "level",
) -> PlannedMotion:
    """Plan the fastest motion along a curve, from rest to rest, in which no load slides, tips or lifts off.

    It needs the extra `full`.

    Args:
        curve: the way of the deck's pivot.
        speed: the top speed (m/s), up to 1,000.
        max_acceleration: the limit (m/s²) on the pivot's acceleration, along the curve and across it
            together.
        loads: up to 100 Loads that must stay aboard. A plan needs these, or `max_acceleration`.
        margin: the share of each load's limits that is left unused. With none, a load creeps or rocks.
        facing: "path" turns the deck's +X along the curve. A number is a yaw (rad) to keep.
        max_jerk: the limit (m/s³) on the size of the pivot's jerk. With None, its acceleration changes in
            steps.
        max_turn_rate: the limit (rad/s) on the size of the deck's angular velocity.
        tilt: "level", or "path", with which the deck's +X follows the curve's slope too, as a cart's does.

    Returns:
        A motion. Call it with a time to get a CFrame, or give it to a `Playback`. As a `Trajectory` does, it
        has `duration`, `velocity(t)`, `angular_velocity(t)` and `acceleration(t)`, and can be pickled.

    Raises:
        ValueError: no motion can keep a load aboard. The message names the load, the place and the reason.
    """
    path, speed = path_along(curve, facing, tilt), checks.positive("speed", speed, at_most=FASTEST)
    jerk = checks.optional(checks.positive)("max_jerk", max_jerk)
    grid = Grid.of(path, constraints_of(max_acceleration, max_turn_rate, loads_of(loads), margin))
    fastest = solve(grid, speed)
    return PlannedMotion(path, fastest if jerk is None else limit_jerk(path, grid, fastest, speed, jerk))


def loads_of(loads: Iterable[Load]) -> tuple[Load, ...]:
    """Check the length of the argument `loads`, and return it as a tuple."""
    return tuple(checks.items("loads", loads, most=MAX_LOADS))


def constraints_of(
    max_acceleration: float | None, max_turn_rate: float | None, loads: tuple[Load, ...], margin: float
) -> list[Constraint]:
    """Check the arguments of these names, and return the constraints on a deck that follows a curve."""
    most = checks.optional(checks.positive)("max_acceleration", max_acceleration)
    constraints = [AccelerationLimit(most), *constraints_for(loads, margin)]
    if max_turn_rate is not None:
        constraints.append(TurnRateLimit(checks.positive("max_turn_rate", max_turn_rate)))
    if most is None and not loads:
        raise ValueError("nothing limits the acceleration: give loads, or max_acceleration")
    return constraints


def constraints_for(loads: tuple[Load, ...], margin: float) -> list[Constraint]:
    """Check the arguments of these names, and return the constraints that keep those loads aboard."""
    if (margin := checks.non_negative("margin", margin)) >= 1.0:
        raise ValueError(f"margin is a share, and must be below 1, got {margin:g}")
    named = (named_cargo(f"loads[{index}]", load) for index, load in enumerate(loads))
    return [constraint for name, cargo in named for constraint in load_constraints(name, cargo, margin)]
