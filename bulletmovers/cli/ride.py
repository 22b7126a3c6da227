"""`bulletmovers ride`: will a load stay on a recorded motion?"""

import argparse
import contextlib
import itertools
import math
import multiprocessing
import os
import signal
import sys
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Executor, ProcessPoolExecutor, as_completed
from dataclasses import replace
from functools import partial
from pathlib import Path

from bulletmovers.bullet.quiet import STDOUT, silenced
from bulletmovers.cli.output import ReplayFiles, plot_file, watch
from bulletmovers.cli.results import Result, as_options, exit_status, print_results
from bulletmovers.core import checks
from bulletmovers.core.errors import require
from bulletmovers.core.progress import progress
from bulletmovers.motion_files.accelerogram import Accelerogram, load_recording
from bulletmovers.motion_files.samples import CONVENTIONS
from bulletmovers.motion_files.trajectory import Trajectory
from bulletmovers.replay.notes import Notes
from bulletmovers.testing.cases import MOUNTS, RideCase, attempt, lashed, run_ride, starts_askew
from bulletmovers.testing.limits import ride_with_least_friction
from bulletmovers.testing.report import RideReport
from bulletmovers.testing.ride_page import case_figures, ride_notes
from bulletmovers.testing.verdict import MAX_SLIP, MAX_TILT

_READING = (
    "columns",
    "time_unit",
    "length_unit",
    "angle_unit",
    "acceleration_unit",
    "quaternion_order",
    "convention",
    "decimal",
    "cutoff",
    "topic",
    "frame",
    "reference",
    "sheet",
    "rate",
    "start",
    "end",
)
_CASE = ("size", "mass", "at", "deck_size", "seconds", "mount")

_PATIENCE = 10.0  # s for a scheduler to answer


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "Exits with 0 if every load holds, 1 if one does not, 2 on an error, and 3 if it cannot tell."
    )
    parser.add_argument(
        "motion",
        nargs="+",
        metavar="MOTION",
        help="poses or accelerations, in a table, a workbook, a ROS bag or a ULog file",
    )
    add = parser.add_argument_group(
        "the load; several motions, riders or frictions make a table"
    ).add_argument
    add(
        "--rider", nargs="+", action="extend", metavar="URDF", help="a path or a model's name; default: a box"
    )
    add("--size", nargs=3, type=float, metavar=("X", "Y", "Z"), help="of the box, in m; default: 0.4")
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
    add(
        "--lash",
        type=float,
        metavar="DEGREES",
        help="tie its four top corners down, at this angle to the deck",
    )
    add(
        "--lash-strength",
        type=float,
        metavar="N",
        help="the tension that snaps a lashing; default: none does",
    )
    add("--find", choices=("friction",), help="search for the least friction that holds it")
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
    add("--acceleration-unit", metavar="UNIT", help="m/s^2, g, mg, cm/s^2 or ft/s^2; default: m/s^2")
    add("--includes-gravity", choices=("yes", "no"), help="of accelerations; default: their size tells")
    add("--quaternion-order", choices=("xyzw", "wxyz"), help="for numbered columns")
    add(
        "--convention",
        choices=CONVENTIONS,
        help="its axes; ned has z down, and camera has z forward and y down",
    )
    add("--decimal", choices=(".", ","), metavar="MARK", help="a point or a comma")
    add("--topic", help="of a ROS bag in which several hold a motion")
    add("--frame", help="of a bag's /tf, whose poses to read; default: the only vehicle's")
    add("--reference", metavar="FRAME", help="in which to read them; default: odom, or else the root")
    add("--sheet", metavar="NAME", help="of a workbook in which several hold a motion")
    add("--rate", type=float, metavar="HZ", help="rows a second, for a file with no times or bad ones")
    add("--cutoff", type=float, metavar="HZ", help="filter out faster motion; inf smooths nothing")
    add("--start", type=float, metavar="S", help="leave out what comes before this time in the file")
    add("--end", type=float, metavar="S", help="leave out what comes after this time")
    add(
        "--up", nargs="+", metavar="X", help="the deck's normal in an accelerometer's axes, as X Y Z, or rest"
    )
    add = parser.add_argument_group("output").add_argument
    add("--json", action="store_true", help="print JSON: an object, or a list for a table")
    add("--plot", metavar="FILE", help="save a plot of the ride")
    add("--gif", metavar="FILE", help="render the ride, without a display")
    add("--html", metavar="FILE", help="save the ride as a page that plays it in 3D")
    add("--gui", action="store_true", help="show the ride in PyBullet's window")
    add = parser.add_argument_group("where a table or a search runs").add_argument
    add("--jobs", type=int, default=1, metavar="N", help="in this many processes; default: 1")
    add("--scheduler", metavar="ADDRESS", help="on the Dask cluster there, such as tcp://127.0.0.1:8786")


def run(options: argparse.Namespace) -> int:
    limits = {name: checks.non_negative(name, getattr(options, name)) for name in ("max_slip", "max_tilt")}
    settings = {name: value for name in _CASE if (value := getattr(options, name)) is not None}
    loads = list(itertools.product(options.rider or [None], options.friction or [None]))
    shown = options.plot or options.gif or options.html or options.gui
    _check_together(options, len(options.motion) * len(loads), shown)
    cases = [
        RideCase(path, rider, friction=mu, lashing_strength=options.lash_strength, **settings)
        for path in options.motion
        for rider, mu in loads
    ]
    inputs = [*options.motion, *(options.rider or ())]
    options.plot = plot_file(options.plot, inputs)
    replay, notes = ReplayFiles(options.html, options.gif, inputs), list[str]()
    with silenced(STDOUT):  # the engine prints there from C, in the workers too
        ready = _prepared(cases, options, notes)
        if len(cases) > 1 or options.scheduler or options.find:
            outcomes = _sweep(ready, options, limits)
        else:
            outcomes = [_watch(ready[0], replay, options)]
        if len(cases) == 1 and isinstance(outcomes[0], Exception):
            raise outcomes[0]
        if shown and options.find and isinstance(outcomes[0], RideReport):
            _watch(ready[0], replay, options, outcomes[0].friction)
    for note in notes:
        print(note, file=sys.stderr)
    results = [Result(*each, limits, bool(options.find)) for each in zip(cases, outcomes, strict=True)]
    print_results(results, as_json=options.json)
    return exit_status(results)


def _check_together(options: argparse.Namespace, count: int, shown: bool) -> None:
    """Refuse options that are out of range, or that cannot go together in `count` rides."""
    checks.integer("jobs", options.jobs, least=1)
    if options.rider and (options.size or options.mass is not None):
        raise ValueError("--size and --mass describe a box, so they cannot go with --rider")
    if options.find and options.friction:
        raise ValueError("--find friction searches for the friction, so it cannot go with --friction")
    if options.lash is not None:
        checks.positive("--lash", options.lash, at_most=90)
    if options.lash_strength is not None:
        checks.positive("--lash-strength", options.lash_strength)
        if options.lash is None:
            raise ValueError("--lash-strength needs lashings; give --lash DEGREES as well")
    if count > 1 and shown:
        raise ValueError(f"--plot, --gif, --html and --gui show one ride, and this is a table of {count}")
    if options.scheduler and (options.jobs > 1 or shown):
        raise ValueError("--scheduler runs the rides elsewhere, so it cannot go with --jobs or a picture")


def _prepared(
    cases: list[RideCase], options: argparse.Namespace, notes: list[str]
) -> list[RideCase | Exception]:
    """Return each case with its file read and its lashings on, or else the error that this gave."""
    motions = {path: attempt(_load, path, options, notes) for path in dict.fromkeys(options.motion)}

    def prepare(case: RideCase) -> RideCase:
        if isinstance(motion := motions[case.motion], Exception):
            raise motion
        if case.rider and os.path.isfile(case.rider):  # a worker has a working folder of its own
            case = replace(case, rider=os.path.abspath(case.rider))
        return replace(
            case if options.lash is None else lashed(case, math.radians(options.lash)), motion=motion
        )

    return [attempt(prepare, case) for case in cases]


def _load(path: str, options: argparse.Namespace, notes: list[str]) -> Trajectory | Accelerogram:
    gravity = options.includes_gravity and options.includes_gravity == "yes"
    motion = load_recording(
        path,
        includes_gravity=gravity,
        up=_up(options.up),
        **{name: getattr(options, name) for name in _READING},
    )
    notes += [f"{path}: {as_options(note)}" for note in motion._facts()]
    if isinstance(motion, Trajectory) and options.mount in (None, "auto") and starts_askew(motion(0.0)._pose):
        notes.append(f"{path}: it starts far off level, so the deck is mounted level on it (see --mount)")
    return motion


def _up(words: list[str] | None) -> list[float] | str | None:
    if words is None or words == ["rest"]:
        return None if words is None else "rest"
    try:
        x, y, z = map(float, " ".join(words).replace(",", " ").split())
    except ValueError:
        raise ValueError(f"--up takes three numbers or the word rest, got {' '.join(words)}") from None
    return [x, y, z]


def _watch(
    case: RideCase | Exception,
    replay: ReplayFiles,
    options: argparse.Namespace,
    friction: float | None = None,
) -> RideReport | Exception:
    if isinstance(case, Exception):
        return case
    shown, motion = (
        case if friction is None else replace(case, friction=friction),
        Path(options.motion[0]).name,
    )

    def describe(name: str, report: RideReport) -> Notes:
        notes = ride_notes(
            f"Ride test: {name} on {motion}", {name: report}, options.max_slip, options.max_tilt
        )
        tables = {"The case": {"motion": motion, **case_figures(shown, report)}, **notes.tables}
        return notes._replace(paragraphs=[as_options(text) for text in notes.paragraphs], tables=tables)

    report = watch(shown, replay, describe, gui=options.gui)
    if options.plot:
        report.plot(options.plot, max_slip=options.max_slip, max_tilt=options.max_tilt)
    return report


def _sweep(
    ready: list[RideCase | Exception], options: argparse.Namespace, limits: dict[str, float]
) -> list[RideReport | Exception]:
    """Run the cases, or a search for each. A single search shares out its own rides."""
    cases = {i: case for i, case in enumerate(ready) if isinstance(case, RideCase)}
    outcomes: dict[int, RideReport | Exception] = {
        i: e for i, e in enumerate(ready) if isinstance(e, Exception)
    }
    work: Callable[..., RideReport] = (
        partial(ride_with_least_friction, limits=limits) if options.find else run_ride
    )
    label = "Searching" if options.find else "Riding"
    with _executor(options) if cases else contextlib.nullcontext() as executor, progress(label) as show:
        if options.find and len(cases) == 1:
            work, executor = partial(work, executor=executor, show=show), None
        for i, outcome in _run_all(work, cases, executor):
            outcomes[i] = outcome
            show(len(outcomes) / len(ready))
    return [outcomes[i] for i in range(len(ready))]


def _run_all(
    work: Callable[[RideCase], RideReport], cases: Mapping[int, RideCase], executor: Executor | None
) -> Iterator[tuple[int, RideReport | Exception]]:
    """Yield each case's key and outcome, as it ends."""
    if executor is None:
        return ((key, attempt(work, case)) for key, case in cases.items())
    futures = {executor.submit(work, case): key for key, case in cases.items()}
    return ((futures[future], attempt(future.result)) for future in as_completed(futures))


def _executor(options: argparse.Namespace) -> contextlib.AbstractContextManager[Executor | None]:
    if options.scheduler:
        return _cluster(options.scheduler)
    return _pool(options.jobs) if options.jobs > 1 else contextlib.nullcontext()


@contextlib.contextmanager
def _pool(jobs: int) -> Iterator[Executor]:
    """Yield a pool of processes. Ctrl-C or an error ends them at once, with the rides that they have left."""
    spawn, others = multiprocessing.get_context("spawn"), set(multiprocessing.active_children())
    with ProcessPoolExecutor(jobs, spawn, signal.signal, (signal.SIGINT, signal.SIG_IGN)) as pool:
        try:
            yield pool
        except BaseException:
            for worker in set(multiprocessing.active_children()) - others:
                worker.terminate()
            raise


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
