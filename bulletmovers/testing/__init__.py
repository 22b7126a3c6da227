"""Ride tests: will this load stay on this motion?"""

from bulletmovers.testing.cases import RideCase, run_ride, run_rides
from bulletmovers.testing.measure import assert_rides, measure_ride
from bulletmovers.testing.report import RideReport

__all__ = ["RideCase", "RideReport", "assert_rides", "measure_ride", "run_ride", "run_rides"]
