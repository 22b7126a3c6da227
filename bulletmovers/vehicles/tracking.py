"""Keeping a vehicle on a planned motion, by the tracking law of Kanayama and others (1990).

The plan is for the pivot, but it is the middle of the fixed axle that goes where the vehicle points. So the
plan for that point is worked out as it goes: it trails the pivot, as a bicycle's back wheel trails the front.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np
from msgspec import Struct

from bulletmovers.core import checks
from bulletmovers.core import pose as pm
from bulletmovers.core.pose import Pose
from bulletmovers.core.stored import Number
from bulletmovers.planning.planned import PlannedMotion
from bulletmovers.vehicles.chassis import Chassis

_ASKEW = 0.2  # rad by which a vehicle may face off its plan at the start
_SIDEWAYS = 0.05  # rad by which a plan may face off its way
_STEEPEST = 1.0  # rad; a plan that climbs more steeply is no drive
_SHORT_LEAD = 0.02  # m; an axle that trails the pivot by less points the way that the pivot goes
_ALONG_GAIN = 1.5  # m/s for each metre that it is behind
_CATCH_UP = 0.5  # m/s and m/s² that it may add to the plan's, to catch up
_SETTLING = 0.6  # m of travel, in which an error to the side dies away by about e
_SLOWEST_SETTLING = 0.4  # s that this takes at least


class Wanted(NamedTuple):
    """What a vehicle should do in this tick."""

    speed: float
    yaw_rate: float
    limit: float
    """How fast it may change its speed (m/s²)."""


class Tracker(Struct, frozen=True):
    """A motion that is being tracked. Each tick gives a new one."""

    plan: PlannedMotion
    heading: Number
    """The yaw that the vehicle should have now."""

    @staticmethod
    def of(motion: Any, pivot: Pose, chassis: Chassis, near: float) -> Tracker:
        """Check the argument `motion`, for a vehicle that has this pivot and must be `near` its start (m)."""
        if not isinstance(motion, PlannedMotion):
            raise TypeError(f"motion must be a result of plan_motion, got {checks.show(motion)}")
        path = motion._path
        places = path.edges()
        (x, y, _), yaws = path.at(0.0)[:3].tolist(), path.at(places)[:, 3]
        (dx, dy, dz), turns = path.at(places, 1).T[:3], path.at(places, 1)[:, 3]
        if (miss := pm.flat_distance(pivot[0], (x, y, 0.0))) > near:
            raise ValueError(f"motion starts at ({x:g}, {y:g}), which is {miss:.2f} m from the vehicle")
        off_way = np.abs(np.angle((dx + 1j * dy) * np.exp(-1j * yaws))) > _SIDEWAYS
        if (bad := off_way | (np.abs(dz) > math.sin(_STEEPEST))).any():
            raise ValueError(
                f"motion goes sideways, backward or straight up, {path.describe(places[bad.argmax()])}; "
                "wheels need a plan with facing='path'"
            )
        heading = pm.yaw_of(pm.compose(pivot, chassis.frame)[1])
        if abs(askew := pm.wrap(heading - yaws[0])) > _ASKEW:
            raise ValueError(
                f"motion starts facing {math.degrees(abs(askew)):.0f} degrees off the vehicle's heading"
            )
        curvatures = np.abs(turns) / np.hypot(dx, dy)
        least = math.hypot(1.0 / chassis.max_curvature, chassis.lead) * (chassis.max_curvature < math.inf)
        if (tightest := curvatures.max()) * least > 1.0:
            raise ValueError(
                f"motion turns with a radius of {1 / tightest:.2f} m, "
                f"{path.describe(places[curvatures.argmax()])}, and the vehicle's tightest is {least:.2f} m"
            )
        return Tracker(motion, float(yaws[0]))

    def steered(self, t: float, axle: Pose, lead: float, dt: float) -> tuple[Wanted, Tracker]:
        """Return what to do in the tick that ends at the plan's time `t`, and the Tracker for the next.

        `lead` is how far the pivot is ahead of the fixed axle (m).
        """
        run = self.plan
        distance, speed, rate = run._profile.state_at(max(0.0, t - 0.5 * dt))
        (x, y, _, way, *_), slopes = (
            run._path.at(run._profile.state_at(max(0.0, t - dt))[0]),
            run._path.at(distance, 1),
        )
        if lead > _SHORT_LEAD:
            heading, travel = self.heading, speed * dt * math.hypot(*slopes[:2])
            turn = (way + 0.5 * speed * dt * slopes[3] - heading) * -math.expm1(-travel / lead)
            speed, yaw_rate = speed * math.cos(way - heading), turn / dt
        else:
            heading, yaw_rate = way, speed * slopes[3]
        goal = x - lead * math.cos(heading), y - lead * math.sin(heading), axle[0][2]
        yaw = pm.yaw_of(axle[1])
        ahead, aside, _ = pm.unapply((axle[0], pm.from_yaw(yaw)), goal)
        length = max(_SETTLING, _SLOWEST_SETTLING * speed)
        pace = max(0.0, speed + max(-_CATCH_UP, min(_CATCH_UP, _ALONG_GAIN * ahead)))
        correction = pace * (max(-1.0, min(1.0, aside / length)) + 2.0 * math.sin(heading - yaw)) / length
        wanted = Wanted(pace, yaw_rate * (pace / speed if speed else 0.0) + correction, abs(rate) + _CATCH_UP)
        return wanted, Tracker(self.plan, heading + yaw_rate * dt)
