"""The motions of `bulletmovers ride`: files, or else pulses, a roll or seas."""

import argparse
import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from bulletmovers.cli.results import as_options
from bulletmovers.core import checks
from bulletmovers.motion_files.accelerogram import Accelerogram, load_recording
from bulletmovers.motion_files.samples import CONVENTIONS, GRAVITY
from bulletmovers.motion_files.trajectory import Trajectory
from bulletmovers.movers.oscillation import Oscillation
from bulletmovers.testing.scene import starts_askew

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
_ROLLS = 4  # periods in a ride, of which the first fades in
_SEA = 300.0  # s


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "motion",
        nargs="*",
        metavar="MOTION",
        help="poses or accelerations, in a table, a workbook, a ROS bag or a ULog file",
    )
    add = parser.add_argument_group("in place of a file").add_argument
    add(
        "--pulse",
        nargs=3,
        action="append",
        type=float,
        metavar=("AX", "AY", "AZ"),
        help="the deck's acceleration in g, held for 1 s; braking is -X; may be repeated",
    )
    add("--roll", nargs=2, type=float, metavar=("DEGREES", "SECONDS"), help="its amplitude and period")
    add("--sea", nargs=2, type=float, metavar=("HEIGHT", "PERIOD"), help="significant in m, and peak in s")
    add("--ship", nargs=3, type=float, metavar=("L", "B", "T"), help="its length, breadth and draught, in m")
    add(
        "--heading", type=float, metavar="DEGREES", help="of the waves; 90 is a beam sea; default: 180, ahead"
    )
    add("--seed", nargs="+", action="extend", type=int, metavar="N", help="a sea for each; default: 0")


def add_file_arguments(parser: argparse.ArgumentParser) -> None:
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


def sources(options: argparse.Namespace, notes: list[str]) -> list[tuple[str, Callable[[], Any]]]:
    """Return each motion's name, and a function that returns it. Reading a file adds to the `notes`."""
    _check_together(options)
    if options.motion:
        return [(path, partial(_load, path, options, notes)) for path in options.motion]
    return [(name, partial(lambda made: made, motion)) for name, motion in _made(options)]


def usual_seconds(options: argparse.Namespace) -> float | None:
    """Return how long to ride a motion that never ends."""
    return _ROLLS * options.roll[1] if options.roll else _SEA if options.sea else None


def _check_together(options: argparse.Namespace) -> None:
    kinds = {"a file": options.motion, "--pulse": options.pulse, "--roll": options.roll, "--sea": options.sea}
    if not (given := [name for name, value in kinds.items() if value]):
        raise ValueError("a ride needs a motion: give a file, --pulse, --roll or --sea")
    if len(given) > 1:
        raise ValueError(f"{given[1]} is a motion of its own, so it cannot go with {given[0]}")
    if options.sea and not options.ship:
        raise ValueError("--sea needs a ship; give --ship LENGTH BREADTH DRAUGHT as well")
    for kind, names in (
        ("--sea", ("ship", "heading", "seed")),
        ("a file", (*_READING, "includes_gravity", "up")),
    ):
        for name in names if not kinds[kind] else ():
            if getattr(options, name) is not None:
                raise ValueError(f"--{name.replace('_', '-')} is for {kind}, so it cannot go with {given[0]}")


def _made(options: argparse.Namespace) -> list[tuple[str, Accelerogram | Oscillation]]:
    if options.pulse:
        pulses = [checks.vector("--pulse", each) for each in options.pulse]
        return [
            (f"pulse of {x:g} {y:g} {z:g} g", Accelerogram.pulse(np.multiply(GRAVITY, (x, y, z))))
            for x, y, z in pulses
        ]
    if options.roll:
        degrees, period = options.roll
        return [
            (
                f"roll of {degrees:g} degrees in {period:g} s",
                Oscillation(roll=(math.radians(degrees), period)),
            )
        ]
    (height, period), heading = options.sea, math.radians(180 if options.heading is None else options.heading)
    sea = partial(Oscillation.sea, height, period, ship=options.ship, heading=heading)
    return [
        (f"sea of {height:g} m and {period:g} s, seed {seed}", sea(seed=seed)) for seed in options.seed or [0]
    ]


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
