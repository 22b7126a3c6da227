"""`bulletmovers plan`: the fastest run along some points that keeps a load aboard."""

import argparse
import math
from pathlib import Path

import numpy as np

from bulletmovers.bullet.quiet import STDOUT, silenced
from bulletmovers.cli.output import ReplayFiles, plot_file, watch
from bulletmovers.cli.plan_report import Usage, charts, save_plot
from bulletmovers.cli.results import as_options
from bulletmovers.core.errors import require
from bulletmovers.core.files import checked_output, write_whole
from bulletmovers.motion_files import PACKAGES
from bulletmovers.planning.constraints import AccelerationLimit, TurnRateLimit, load_constraints
from bulletmovers.planning.curve import MAX_POINTS, TILTS, Curve
from bulletmovers.planning.deck_plans import plan_motion
from bulletmovers.planning.load import Load, named_cargo
from bulletmovers.planning.planned import PlannedMotion
from bulletmovers.replay.notes import Notes
from bulletmovers.testing.cases import RideCase
from bulletmovers.testing.report import RideReport, judge
from bulletmovers.testing.ride_page import case_figures

_RATE = 240  # Hz, of the file: a ride's ticks then fall on its rows
_REST = 0.25  # s before and after the run
_UNITS = {
    "speed": "m/s",
    "max_acceleration": "m/s^2",
    "max_jerk": "m/s^3",
    "max_turn_rate": "rad/s",
    "margin": "",
}
_BORDER = 0.8  # m by which the deck of a replay is larger than its load needs
_LONGEST = 36_000.0  # s, so that the file stays within what can be read


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("points", metavar="POINTS", help="a table with columns x, y and perhaps z")
    add = parser.add_argument_group("the motion").add_argument
    add("--speed", type=float, required=True, metavar="M/S", help="its top speed")
    add("--max-acceleration", type=float, metavar="M/S^2", help="default: only the load limits it")
    add("--max-jerk", type=float, metavar="M/S^3", help="default: the acceleration changes in steps")
    add("--max-turn-rate", type=float, metavar="RAD/S", help="default: none")
    add(
        "--tilt",
        choices=TILTS,
        default="level",
        help="path pitches the deck as a cart on a ramp; default: level",
    )
    add("--blend-radius", type=float, metavar="M", help="keep to straight legs; default: pass every point")
    add("--closed", action="store_true", help="go back to the first point")
    add("--facing", type=float, metavar="RAD", help="a yaw to keep; default: face along the path")
    add = parser.add_argument_group("the load, a box, as for `ride`").add_argument
    add(
        "--size",
        nargs=3,
        type=float,
        default=[0.4] * 3,
        metavar=("X", "Y", "Z"),
        help="in m; default: 0.4",
    )
    add("--friction", type=float, default=0.5, metavar="MU", help="of the contact; default: %(default)s")
    add(
        "--at",
        nargs=2,
        type=float,
        default=[0.0] * 2,
        metavar=("X", "Y"),
        help="its place, in m; default: 0 0",
    )
    add("--margin", type=float, default=0.1, help="the share of its limits left unused; default: %(default)s")
    add = parser.add_argument_group("what the file leaves open").add_argument
    add("--length-unit", metavar="UNIT", help="m, cm, mm, ft or in; default: m")
    add("--decimal", choices=(".", ","), metavar="MARK", help="a point or a comma")
    add("--sheet", metavar="NAME", help="of a workbook in which several have points")
    add = parser.add_argument_group("output").add_argument
    add("--out", metavar="FILE", help="write the motion as a CSV file that `ride` reads")
    add("--plot", metavar="FILE", help="save a plot of the path, the speed and the limits")
    add("--html", metavar="FILE", help="simulate the run, and save it as a page that plays it in 3D")


def run(options: argparse.Namespace) -> int:
    inputs = [options.points]
    out = None if options.out is None else checked_output("--out", options.out, (".csv", ".txt"), inputs)
    plot, replay = plot_file(options.plot, inputs), ReplayFiles(options.html, inputs=inputs)
    curve, load = _curve(options), Load(options.size, at=(*options.at, 0), friction=options.friction)
    motion = plan_motion(
        curve,
        speed=options.speed,
        max_acceleration=options.max_acceleration,
        loads=[load],
        margin=options.margin,
        facing="path" if options.facing is None else options.facing,
        max_jerk=options.max_jerk,
        max_turn_rate=options.max_turn_rate,
        tilt=options.tilt,
    )
    limits = load_constraints("the load", named_cargo("load", load)[1], options.margin)
    limits += [] if options.max_turn_rate is None else [TurnRateLimit(options.max_turn_rate)]
    usage = Usage.of(
        motion,
        options.speed,
        options.max_jerk,
        [AccelerationLimit(options.max_acceleration), *limits],
    )
    if out:
        _write(motion, motion.duration, out)
    if plot:
        save_plot(usage, curve.points, options.margin, plot)
    if options.html:
        _save_replay(motion, usage, replay, options)
    _print(usage)
    return 0


def _save_replay(
    motion: PlannedMotion, usage: Usage, replay: ReplayFiles, options: argparse.Namespace
) -> None:
    deck_size = [2 * abs(at) + size + _BORDER for at, size in zip(options.at, options.size, strict=False)]
    case = RideCase(motion, size=options.size, friction=options.friction, at=options.at, deck_size=deck_size)
    given = {name: getattr(options, name) for name in _UNITS}
    limits = {name: f"{value:g} {_UNITS[name]}" for name, value in given.items() if value is not None}

    def describe(name: str, report: RideReport) -> Notes:
        load = {
            key: value
            for key, value in case_figures(case, report).items()
            if key not in ("deck", "time step")
        }
        return Notes(
            f"Planned run along {Path(options.points).name}",
            [f"{usage.summary()}.", f"Played in the engine, {as_options(judge(report).about(name))}."],
            charts=charts(usage, options.margin, usage.times),
            tables={"The limits": limits, "The load": load},
            route=[(stage.limit, usage.positions[stage.start : stage.end + 1]) for stage in usage.stages()],
        )

    points = motion._path.route()
    with silenced(STDOUT):
        watch(case, replay, describe, path=points - points[0])  # a ride starts at the origin


def _curve(options: argparse.Namespace) -> Curve:
    require("plan", *PACKAGES)
    from bulletmovers.motion_files.reader import read_points

    try:
        points = read_points(
            Path(options.points),
            MAX_POINTS,
            length_unit=options.length_unit,
            decimal=options.decimal,
            sheet=options.sheet,
        )
        return Curve(points, closed=options.closed, blend_radius=options.blend_radius)
    except ValueError as error:
        raise ValueError(f"{options.points}: {error}") from None


def _write(motion: PlannedMotion, duration: float, path: Path) -> None:
    if duration > _LONGEST:
        raise ValueError(f"the run takes {duration:,.0f} s, and --out writes at most {_LONGEST:,.0f} s")
    times = np.arange(math.ceil((duration + 2.0 * _REST) * _RATE) + 1) / _RATE
    rows = motion._path.at(motion._profile.sample(np.maximum(0.0, times - _REST)))
    names = ("time_s", "x_m", "y_m", "z_m", "yaw_rad", "pitch_rad")[: 1 + rows.shape[1]]
    table = np.column_stack([times, rows])
    write_whole(
        path, lambda draft: np.savetxt(draft, table, "%.10f", ",", header=",".join(names), comments="")
    )


def _print(usage: Usage) -> None:
    print(usage.summary())
    print(f"{'from (s)':>9}{'from (m)':>10}{'to (m)':>9}  {'starting at':<24}the limit that it keeps to")
    for start, end, limit in usage.stages():
        place = ", ".join(f"{value:g}" for value in usage.positions[start].round(2) + 0.0)
        cells = f"{usage.times[start]:>9.2f}{usage.distances[start]:>10.2f}{usage.distances[end]:>9.2f}"
        print(f"{cells}  {f'({place})':<23} {limit}")
