"""Writes docs/validation.md: ride tests against closed forms and published cases. It takes two minutes."""

import math
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import trimesh

import bulletmovers as bm
from bulletmovers.testing import Lashing, RideCase, find_limit, run_ride

G = 9.81
PAGE = Path(__file__).parents[1] / "docs" / "validation.md"
Row = tuple[str, str, float, float]
"""A case, its formula, the value of that, and ours."""

HEAD = """# Validation

These are the results of [ride tests](ride-tests.md) beside closed forms and published cases. `python
benchmarks/validation.py` makes this page, with the default time steps and limits. A limit is found by
bisection, under a pulse that is held for a second. Accelerations are in g.

The table shows that the simulation agrees with rigid bodies and Coulomb's friction. It does not show that
your load is rigid, or that its friction is what you gave. The library claims no conformity to any standard,
and applies no safety factor.

| Case | Reference | Expected | Ours | Off by |
|---|---|--:|--:|--:|
"""
FOOT = """
Here b is half the base, H the height of the centre of mass, h that of a chock, T the pretension and W the
weight. The
published cases, in the form in which they are usually quoted, are:

- Housner (1963): a slender block overturns under a square pulse of a
  if cosh(p·t) > 1 + 1/(2r(r - 1)), where r = a/θ, θ = atan(b/H), and p² = 3g/(4√(b² + H²)).
- Newmark (1965): a block slides by v²/(2gμ)·(1 - μ/a) under a square pulse of a, which leaves the ground at
  the speed v.
"""


def braking(load: float) -> bm.Accelerogram:
    return bm.Accelerogram.pulse((-load * G, 0, 0))


def square_pulse(load: float, seconds: float) -> bm.Accelerogram:
    edges = [0, 0.1, 0.1001, 0.1 + seconds, 0.1001 + seconds, 6]
    times = np.union1d(edges, np.arange(0, 6, 0.001) + 0.00005)
    pushes = np.interp(times, edges, [0, 0, -load * G, -load * G, 0, 0])
    return bm.Accelerogram(times, np.column_stack([pushes, 0 * times, G + 0 * times]))


def limit(name: str, formula: str, expected: float, **case: object) -> Row:
    return search(name, formula, expected, lambda load: RideCase(braking(load), **case))


def search(
    name: str, formula: str, expected: float, case: Callable[[float], RideCase], **limits: float
) -> Row:
    found = find_limit(case, 0.7 * expected, 1.3 * expected, tolerance=0.002 * expected, **limits)
    return name, formula, expected, found


def sliding() -> Iterator[Row]:
    yield limit("A box begins to slide, with μ = 0.3", "μ", 0.3, friction=0.3)
    for load, seconds in ((0.5, 0.5), (0.8, 0.25)):
        slid = run_ride(RideCase(square_pulse(load, seconds), friction=0.3)).max_slip
        expected = (load * G * seconds) ** 2 / (2 * G * 0.3) * (1 - 0.3 / load)
        yield f"How far it slides under {load} g for {seconds} s (m)", "Newmark", expected, slid
    angle, rate = math.radians(20), math.tau / 12
    for height in (0, 15):
        times = np.linspace(0, 12, 2000)
        roll, speed = angle * np.sin(rate * times), angle * rate * np.cos(rate * times)
        up, swing = height + 1.3, -(rate**2) * roll
        across = G * np.sin(roll) - swing * up - speed**2 * 12
        normal = G * np.cos(roll) + swing * 12 - speed**2 * up
        yield search(
            f"The friction that holds a container 12 m out and {height} m up, in a roll of 20° in 12 s",
            "Rigid-body kinematics",
            float(np.abs(across / normal).max()),
            lambda mu, z=height: RideCase(
                bm.Oscillation(roll=(angle, 12)), size=(6.1, 2.4, 2.6), friction=mu, at=(0, 12, z), seconds=24
            ),
        )


def tipping(folder: Path) -> Iterator[Row]:
    tall = {"size": (0.4, 0.4, 0.8), "friction": 1}
    yield limit("A tall box tips", "b/H", 0.5, **tall)
    yield limit(
        "The same, with its mass 0.1 m forward and 0.1 m up", "b/H", 0.2, centre_of_mass=(0.1, 0, 0.1), **tall
    )
    trimesh.creation.cone(0.2, 1.6, sections=4).export(mesh := folder / "pyramid.stl")
    yield limit("A pyramid from an STL file tips", "b/H", 0.5, rider=mesh, friction=1)
    for count in (3, 8):
        yield limit(f"A column of {count} cubes topples", "1/n", 1 / count, stack=(1, 1, count), friction=0.8)
    slope, rate = math.atan(0.15), math.sqrt(3 * G / (4 * math.hypot(0.15, 1)))
    for load in (0.25, 0.45):
        yield search(
            f"The seconds of {load} g that overturn a block of 0.3 by 2 m",
            "Housner",
            math.acosh(1 + 1 / (2 * load / slope * (load / slope - 1))) / rate,
            lambda seconds, a=load: RideCase(square_pulse(a, seconds), size=(0.3, 1, 2), friction=1),
            max_slip=5,
            max_tilt=1,
        )


def restraints() -> Iterator[Row]:
    pallet, weight = {"size": (1.2, 1, 0.5), "mass": 500}, 500 * G
    for friction in (0.2, 0.5):
        force = run_ride(RideCase(braking(0.8), friction=friction, walls=["front"], **pallet)).wall_forces[
            "front"
        ]
        yield (
            f"A wall's force from 500 kg at 0.8 g, with μ = {friction} (N)",
            "W(a - μ)",
            weight * (0.8 - friction),
            force,
        )
    for height in (0.05, 0.2):
        case = {"size": (0.4, 0.4, 1), "friction": 0.3, "walls": {"front": height}}
        yield limit(
            f"A box of 1 m tips over a chock of {height} m", "b/(H - h)", 0.2 / (0.5 - height), **case
        )
    sides = [(x, y) for x in (-0.3, 0.3) for y in (-0.5, 0.5)]
    straps = [Lashing((x, y, 0), (x, y, 0.25), pretension=1000, stiffness=1e5) for x, y in sides]
    name, expected = (
        "500 kg begins to slide under two straps at 1,000 N, with μ = 0.4",
        0.4 * (1 + 4000 / weight),
    )
    yield limit(name, "μ(1 + 4T/W)", expected, friction=0.4, lashings=straps, **pallet)


def main() -> None:
    lines = []
    with tempfile.TemporaryDirectory() as folder:
        for name, formula, expected, ours in (*sliding(), *tipping(Path(folder)), *restraints()):
            values = " | ".join(
                f"{value:,.0f}" if value > 100 else f"{value:.3f}" for value in (expected, ours)
            )
            lines.append(f"| {name} | {formula} | {values} | {ours / expected - 1:+.1%} |\n")
    PAGE.write_text(HEAD + "".join(lines) + FOOT, encoding="utf-8")
    print(*lines, sep="")


if __name__ == "__main__":
    main()
