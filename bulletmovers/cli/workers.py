"""Running a table of rides: here, in several processes, or on a Dask cluster."""

import contextlib
import multiprocessing
import os
from collections.abc import Iterator, Mapping
from concurrent.futures import Executor, ProcessPoolExecutor, as_completed
from dataclasses import replace

from bulletmovers.core.errors import require
from bulletmovers.testing.cases import RideCase, attempt, run_ride
from bulletmovers.testing.report import RideReport

_PATIENCE = 10.0  # s for a scheduler to answer


def run_all(
    cases: Mapping[int, RideCase], jobs: int, scheduler: str | None
) -> Iterator[tuple[int, RideReport | Exception]]:
    """Each case's key and outcome, as they end."""
    cases = {key: _portable(case) for key, case in cases.items()}
    if not cases or (jobs == 1 and scheduler is None):
        yield from ((key, attempt(run_ride, case)) for key, case in cases.items())
        return
    spawn = multiprocessing.get_context("spawn")
    with _cluster(scheduler) if scheduler else ProcessPoolExecutor(min(jobs, len(cases)), spawn) as executor:
        futures = {executor.submit(run_ride, case): key for key, case in cases.items()}
        yield from ((futures[future], attempt(future.result)) for future in as_completed(futures))


def _portable(case: RideCase) -> RideCase:
    """A worker has a working folder of its own."""
    if case.rider and os.path.isfile(case.rider):
        return replace(case, rider=os.path.abspath(case.rider))
    return case


@contextlib.contextmanager
def _cluster(address: str) -> Iterator[Executor]:
    require("--scheduler", "distributed")
    from distributed import Client

    try:
        client = Client(address, timeout=_PATIENCE, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ValueError(f"no Dask scheduler answers at {address}: {error}") from None
    with client:
        yield client.get_executor(pure=False)
