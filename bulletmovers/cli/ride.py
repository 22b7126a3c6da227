"""`bulletmovers ride`: will a load stay on a motion?"""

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
from typing import Any

from bulletmovers.bullet.quiet import STDOUT, silenced
from bulletmovers.cli import motions
from bulletmovers.cli.output import ReplayFiles, plot_file, watch
from bulletmovers.cli.results import Result, as_options, exit_status, print_results
from bulletmovers.core import checks
from bulletmovers.core.errors import require
from bulletmovers.core.progress import progress
from bulletmovers.replay.notes import Notes
from bulletmovers.testing.cases import MOUNTS, RideCase
from bulletmovers.testing.limits import ride_with_least_friction
from bulletmovers.testing.report import RideReport
from bulletmovers.testing.ride_page import case_figures, ride_notes
from bulletmovers.testing.scene import attempt, run_ride
from bulletmovers.testing.stowage import lashed, strapped
from bulletmovers.testing.verdict import MAX_SLIP, MAX_TILT

_CASE = ("size", "mass", "centre_of_mass", "stack", "at", "deck_size", "seconds", "mount", "time_step")
_MOST_STRAPS = 48

_PATIENCE = 10.0  # s for a scheduler to answer


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "Exits with 0 if every load holds, 1 if one does not, 2 on an error, and 3 if it cannot tell."
    )
    motions.add_arguments(parser)
    add = parser.add_argument_group(
        "the load; several motions, riders or frictions make a table"
    ).add_argument
    add("--rider", nargs="+", action="extend", metavar="FILE", help="a URDF, STL or OBJ; default: a box")
    add("--size", nargs=3, type=float, metavar=("X", "Y", "Z"), help="of the box, in m; default: 0.4")
    add("--mass", type=float, metavar="KG", help="default: a URDF's own, or 5")
    add("--centre-of-mass", nargs=3, type=float, metavar=("X", "Y", "Z"), help="of a box or mesh, in m")
    add("--stack", nargs=3, type=int, metavar=("NX", "NY", "NZ"), help="ride so many boxes")
    add(
        "--friction",
        nargs="+",
        action="extend",
        type=float,
        metavar="MU",
        help="of the contact; default: the rider's own, or 0.5",
    )
    add(
        "--at",
        nargs="+",
        type=float,
        metavar="M",
        help="its X and Y on the deck, and the deck's height above the motion's point; default: 0 0 0",
    )
    add("--deck-size", nargs=2, type=float, metavar=("X", "Y"), help="in m; default: 6 6")
    add(
        "--walls",
        nargs="+",
        action="extend",
        metavar="SIDE",
        help="of front (+X), back, left and right; front=0.1 is a chock of that height in m",
    )
    add("--straps", type=int, metavar="N", help="pass so many over its top, from side to side")
    add("--pretension", type=float, metavar="N", help="in each lashing, and each side of a strap")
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
    add("--seconds", type=float, metavar="S", help="default: the whole motion, 4 rolls, or 300 s of a sea")
    add("--time-step", type=float, metavar="S", help="default: 1/240, or as much finer as the ride needs")
    add("--max-slip", type=float, default=MAX_SLIP, metavar="M", help="default: %(default)s")
    add("--max-tilt", type=float, default=MAX_TILT, metavar="RAD", help="default: %(default)s")
    motions.add_file_arguments(parser)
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
    settings: dict[str, Any] = {
        "seconds": motions.usual_seconds(options),
        "walls": _walls(options.walls or []),
    }
    settings |= {name: value for name in _CASE if (value := getattr(options, name)) is not None}
    sources = motions.sources(options, notes := list[str]())
    loads = list(itertools.product(options.rider or [None], options.friction or [None]))
    shown = options.plot or options.gif or options.html or options.gui
    _check_together(options, len(sources) * len(loads), shown)
    cases = [
        RideCase(name, rider, friction=mu, lashing_strength=options.lash_strength, **settings)
        for name, _ in sources
        for rider, mu in loads
    ]
    inputs = [*options.motion, *(options.rider or ())]
    options.plot = plot_file(options.plot, inputs)
    replay = ReplayFiles(options.html, options.gif, inputs)
    title = Path(options.motion[0]).name if options.motion else f"a {sources[0][0]}"
    with silenced(STDOUT):  # the engine prints there from C, in the workers too
        ready = _prepared(cases, dict(sources), options)
        if len(cases) > 1 or options.scheduler or options.find:
            outcomes = _sweep(ready, options, limits)
        else:
            outcomes = [_watch(ready[0], title, replay, options)]
        if len(cases) == 1 and isinstance(outcomes[0], Exception):
            raise outcomes[0]
        if shown and options.find and isinstance(outcomes[0], RideReport):
            _watch(ready[0], title, replay, options, outcomes[0].friction)
    for note in notes:
        print(note, file=sys.stderr)
    results = [Result(*each, limits, bool(options.find)) for each in zip(cases, outcomes, strict=True)]
    print_results(results, as_json=options.json)
    return exit_status(results)


def _check_together(options: argparse.Namespace, count: int, shown: bool) -> None:
    """Refuse options that are out of range, or that cannot go together in `count` rides."""
    checks.integer("jobs", options.jobs, least=1)
    if options.rider and options.size:
        raise ValueError("--size describes a box, so it cannot go with --rider")
    if options.find and options.friction:
        raise ValueError("--find friction searches for the friction, so it cannot go with --friction")
    _check_lashings(options)
    if count > 1 and shown:
        raise ValueError(f"--plot, --gif, --html and --gui show one ride, and this is a table of {count}")
    if options.scheduler and (options.jobs > 1 or shown):
        raise ValueError("--scheduler runs the rides elsewhere, so it cannot go with --jobs or a picture")


def _check_lashings(options: argparse.Namespace) -> None:
    if options.lash is not None:
        checks.positive("--lash", options.lash, at_most=90)
    if options.straps is not None:
        checks.integer("--straps", options.straps, least=1, most=_MOST_STRAPS)
        if not options.pretension:
            raise ValueError("--straps hold a load only by pressing it down; give --pretension N as well")
    for name, value in (("--lash-strength", options.lash_strength), ("--pretension", options.pretension)):
        if value is not None:
            (checks.non_negative if name == "--pretension" else checks.positive)(name, value)
            if not (options.lash or options.straps):
                raise ValueError(f"{name} needs lashings; give --lash DEGREES or --straps N as well")
    if options.stack and (options.lash or options.straps):
        raise ValueError("--stack is of loose boxes, so it cannot go with --lash or --straps")


def _walls(words: list[str]) -> dict[str, float | None]:
    try:
        return {
            side: float(height) if mark else None for side, mark, height in (w.partition("=") for w in words)
        }
    except ValueError:
        raise ValueError(f"--walls takes sides, such as front or front=0.1, got {' '.join(words)}") from None


def _prepared(
    cases: list[RideCase], sources: Mapping[Any, Callable[[], Any]], options: argparse.Namespace
) -> list[RideCase | Exception]:
    """Return each case with the motion that it names and with its lashings on, or else the error in that."""
    by_name = {name: attempt(source) for name, source in sources.items()}

    def prepare(case: RideCase) -> RideCase:
        if isinstance(motion := by_name[case.motion], Exception):
            raise motion
        if case.rider and os.path.isfile(case.rider):  # a worker has a working folder of its own
            case = replace(case, rider=os.path.abspath(case.rider))
        if options.lash:
            case = lashed(case, math.radians(options.lash), options.pretension or 0.0)
        if options.straps:
            case = strapped(case, options.straps, options.pretension)
        return replace(case, motion=motion)

    return [attempt(prepare, case) for case in cases]


def _watch(
    case: RideCase | Exception,
    motion: str,
    replay: ReplayFiles,
    options: argparse.Namespace,
    friction: float | None = None,
) -> RideReport | Exception:
    if isinstance(case, Exception):
        return case
    shown = case if friction is None else replace(case, friction=friction)

    def describe(name: str, report: RideReport) -> Notes:
        notes = ride_notes(
            f"Ride test: {name} on {motion}", {name: report}, options.max_slip, options.max_tilt
        )
        tables = {"The case": {"motion": motion, **case_figures(shown, report)}, **notes.tables}
        return notes._replace(paragraphs=[as_options(text) for text in notes.paragraphs], tables=tables)

    report = watch(shown, replay, describe, gui=options.gui, straps=options.straps or 0)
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
