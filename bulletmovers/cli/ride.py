"""`bulletmovers ride`: will a load stay on a recorded motion?"""

import argparse
import contextlib
import itertools
import multiprocessing
import os
import sys
from collections.abc import Iterator, Mapping
from concurrent.futures import Executor, ProcessPoolExecutor, as_completed
from dataclasses import replace

from bulletmovers.bullet.quiet import STDOUT, silenced
from bulletmovers.cli.output import ReplayFiles, check_plot, output_file, progress, watch
from bulletmovers.cli.results import Result, exit_status, print_results
from bulletmovers.core import checks
from bulletmovers.core.cframe import as_pose
from bulletmovers.core.errors import require
from bulletmovers.formats.poses import CONVENTIONS
from bulletmovers.motion.trajectory import Trajectory, doubt_about
from bulletmovers.testing.cases import MOUNTS, RideCase, attempt, run_ride, starts_askew
from bulletmovers.testing.report import MAX_SLIP, MAX_TILT, RideReport

_READING = (
    "columns",
    "time_unit",
    "length_unit",
    "angle_unit",
    "quaternion_order",
    "convention",
    "decimal",
    "cutoff",
    "topic",
    "sheet",
    "rate",
)
_CASE = ("size", "mass", "at", "deck_size", "seconds", "mount")

_PATIENCE = 10.0  # s for a scheduler to answer


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Exits with 0 if every load holds, 1 if one does not, and 2 on bad input."
    parser.add_argument(
        "motion", nargs="+", metavar="MOTION", help="a table as text or a workbook, or a ROS bag"
    )
    add = parser.add_argument_group(
        "the load; several motions, riders or frictions make a table"
    ).add_argument
    add(
        "--rider", nargs="+", action="extend", metavar="URDF", help="a path or a model's name; default: a box"
    )
    add(
        "--size", "--box", nargs=3, type=float, metavar=("X", "Y", "Z"), help="of the box, in m; default: 0.4"
    )
    add("--mass", type=float, metavar="KG", help="of the box; default: 5")
    add(
        "--friction",
        nargs="+",
        action="extend",
        type=float,
        metavar="MU",
        help="of the contact; default: the rider's own, or 0.5",
    )
    add("--at", nargs=2, type=float, metavar=("X", "Y"), help="its place on the deck, in m; default: 0 0")
    add("--deck-size", nargs=2, type=float, metavar=("X", "Y"), help="in m; default: 6 6")
    add("--mount", choices=MOUNTS, help="auto levels a deck that would start over 45 degrees off")
    add("--seconds", type=float, metavar="S", help="default: the whole motion")
    add("--max-slip", type=float, default=MAX_SLIP, metavar="M", help="default: %(default)s")
    add("--max-tilt", type=float, default=MAX_TILT, metavar="RAD", help="default: %(default)s")
    add = parser.add_argument_group("what the file leaves open").add_argument
    add(
        "--columns",
        metavar="NAMES",
        help="in place of a header: time_ms,x_mm,-,yaw_deg or tum, euroc or kitti",
    )
    add("--time-unit", metavar="UNIT", help="s, ms, us or ns")
    add("--length-unit", metavar="UNIT", help="m, cm, mm, ft or in; default: m")
    add("--angle-unit", metavar="UNIT", help="deg or rad")
    add("--quaternion-order", choices=("xyzw", "wxyz"), help="for numbered columns")
    add(
        "--convention",
        choices=CONVENTIONS,
        help="its axes; ned has z down, and camera has z forward and y down",
    )
    add("--decimal", choices=(".", ","), metavar="MARK", help="a point or a comma")
    add("--topic", help="of a ROS bag in which several hold poses")
    add("--sheet", metavar="NAME", help="of a workbook in which several hold a motion")
    add("--rate", type=float, metavar="HZ", help="rows a second, for a file with no times or bad ones")
    add("--cutoff", type=float, metavar="HZ", help="filter out faster motion, such as sensor noise")
    add = parser.add_argument_group("output").add_argument
    add("--json", action="store_true", help="print JSON: an object, or a list for a table")
    add("--plot", type=output_file, metavar="FILE", help="save a plot of the ride")
    add("--gif", type=output_file, metavar="FILE", help="render the ride, without a display")
    add("--html", metavar="FILE", help="save the ride as a page that plays it in 3D")
    add("--gui", action="store_true", help="show the ride in PyBullet's window")
    add = parser.add_argument_group("where a table runs").add_argument
    add("--jobs", type=int, default=1, metavar="N", help="in this many processes; default: 1")
    add("--scheduler", metavar="ADDRESS", help="on the Dask cluster there, such as tcp://127.0.0.1:8786")


def run(options: argparse.Namespace) -> int:
    limits = {name: checks.non_negative(name, getattr(options, name)) for name in ("max_slip", "max_tilt")}
    checks.integer("jobs", options.jobs, least=1)
    if options.rider and (options.size or options.mass is not None):
        raise ValueError("--size and --mass describe a box, so they cannot go with --rider")
    settings = {name: value for name in _CASE if (value := getattr(options, name)) is not None}
    loads = list(itertools.product(options.rider or [None], options.friction or [None]))
    cases = [RideCase(path, rider, friction=mu, **settings) for path in options.motion for rider, mu in loads]
    shown = options.plot or options.gif or options.html or options.gui
    if len(cases) > 1 and shown:
        raise ValueError(
            f"--plot, --gif, --html and --gui show one ride, and this is a table of {len(cases)}"
        )
    if options.scheduler and (options.jobs > 1 or shown):
        raise ValueError("--scheduler runs the rides elsewhere, so it cannot go with --jobs or a picture")
    if options.plot:
        check_plot(options.plot)

    replay = ReplayFiles(options.html, options.gif)

    notes: list[str] = []
    with silenced(STDOUT):  # the engine prints there from C, in the workers too
        if len(cases) == 1 and not options.scheduler:
            motion = _load(options.motion[0], options, notes)
            outcomes: list[RideReport | Exception] = [
                _watch(replace(cases[0], motion=motion), replay, options)
            ]
        else:
            outcomes = _sweep(cases, options, notes)
    results = [Result(case, outcome, limits) for case, outcome in zip(cases, outcomes, strict=True)]
    for note in notes:
        print(note, file=sys.stderr)
    print_results(results, as_json=options.json)
    return exit_status(results)


def _load(path: str, options: argparse.Namespace, notes: list[str]) -> Trajectory:
    motion = Trajectory.load(path, **{name: getattr(options, name) for name in _READING})
    notes += [f"{path}: {note}" for note in motion.notes if note != doubt_about(motion)]
    if options.mount in (None, "auto") and starts_askew(as_pose(motion(0.0))):
        notes.append(f"{path}: it starts far off level, so the deck is mounted level on it (see --mount)")
    return motion


def _watch(case: RideCase, replay: ReplayFiles, options: argparse.Namespace) -> RideReport:
    report = watch(case, replay, gui=options.gui)
    if options.plot:
        report.plot(options.plot, max_slip=options.max_slip, max_tilt=options.max_tilt)
    return report


def _sweep(
    cases: list[RideCase], options: argparse.Namespace, notes: list[str]
) -> list[RideReport | Exception]:
    outcomes: dict[int, RideReport | Exception] = {}
    ready: dict[int, RideCase] = {}
    for path in dict.fromkeys(options.motion):
        ours = [i for i, case in enumerate(cases) if case.motion == path]
        try:
            motion = _load(path, options, notes)
            ready |= {i: replace(cases[i], motion=motion) for i in ours}
        except (ValueError, OSError) as error:
            outcomes |= dict.fromkeys(ours, error)
    with progress("Riding") as show:
        for i, outcome in run_all(ready, options.jobs, options.scheduler):
            outcomes[i] = outcome
            show(len(outcomes) / len(cases))
    if len(cases) == 1 and isinstance(outcomes[0], Exception):
        raise outcomes[0]
    return [outcomes[i] for i in range(len(cases))]


def run_all(
    cases: Mapping[int, RideCase], jobs: int, scheduler: str | None
) -> Iterator[tuple[int, RideReport | Exception]]:
    """Run cases here, in several processes or on a Dask cluster. Yields each key and outcome as it ends."""
    cases = {key: _portable(case) for key, case in cases.items()}
    if not cases or (jobs == 1 and scheduler is None):
        yield from ((key, attempt(run_ride, case)) for key, case in cases.items())
        return
    spawn = multiprocessing.get_context("spawn")
    with _cluster(scheduler) if scheduler else ProcessPoolExecutor(min(jobs, len(cases)), spawn) as executor:
        futures = {executor.submit(run_ride, case): key for key, case in cases.items()}
        yield from ((futures[future], attempt(future.result)) for future in as_completed(futures))


def _portable(case: RideCase) -> RideCase:
    """Return a case whose rider has an absolute path, because a worker has a working folder of its own."""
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
