"""Ride tests: will this load stay on this motion?"""

from bulletmovers.testing.cases import Lashing, RideCase
from bulletmovers.testing.limits import find_limit
from bulletmovers.testing.measure import assert_rides, measure_ride, watch_ride
from bulletmovers.testing.report import RideReport
from bulletmovers.testing.scene import run_ride, run_rides

__all__ = [
    "Lashing",
    "RideCase",
    "RideReport",
    "assert_rides",
    "find_limit",
    "measure_ride",
    "run_ride",
    "run_rides",
    "watch_ride",
]
