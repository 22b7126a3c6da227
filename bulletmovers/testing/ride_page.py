"""What the page of a ride says and shows: the verdicts, the figures, the charts, and a close view."""

import math
import os
from collections.abc import Mapping, Sequence

from bulletmovers.replay.framing import ViewOptions
from bulletmovers.replay.notes import Notes
from bulletmovers.replay.recording import Recording
from bulletmovers.testing.cases import USUAL_MASS, RideCase, deck_size_of, lashings_of, solid_of, wall_heights
from bulletmovers.testing.footing import DROP
from bulletmovers.testing.plot import charts
from bulletmovers.testing.recorder import Recorder
from bulletmovers.testing.report import RideReport, evidence_of, figures, judge

_ANGLES = 15.0, -48.0  # from high up, so that a load does not hide where it began
_MOST_SNAPS = 4  # that get a button
_HEADINGS = {"held": "Holds: ", "unsure": ""}
_ONSETS = {"tipped": "first tilt", "lifted": "first lift", "fell": "fall"}


def show_riders(recording: Recording, recorders: Sequence[Recorder]) -> None:
    """Have a recording mark where these riders stand, and keep the poses of the part that carries them."""
    recording.watch(recorders[0].part.id, recorders[0].part.link)
    recording.numbered_ropes = lambda: [line for recorder in recorders for line in recorder.ropes()]
    for recorder in recorders:
        if recorder.began_aboard:
            recording.mark(recorder.part.id, recorder.rider, recorder.part.link, DROP)


def close_up(reports: Mapping[int, RideReport]) -> ViewOptions:
    """Return a view of some riders, by id, in their carrier's frame."""
    until = {rider: math.inf if each.fell_at is None else each.fell_at for rider, each in reports.items()}
    return ViewOptions(angles=_ANGLES, close_up=until)


def ride_notes(title: str, reports: Mapping[str, RideReport], max_slip: float, max_tilt: float) -> Notes:
    """Return the notes on one run. `reports` has each rider's, by name."""
    judged = {name: judge(report, max_slip, max_tilt) for name, report in reports.items()}
    failed = [each for each in judged.values() if each.seen != "held"]
    moments = []
    if failed:
        first = min(failed, key=lambda each: each.began)
        moments.append((first.began, _ONSETS.get(first.seen, "first slip")))
    for report in reports.values():
        moments += [
            (when, f"rope {number} snaps") for number, when in evidence_of(report).snaps[:_MOST_SNAPS]
        ]
    worst = max(reports, key=lambda name: (judged[name].outcome != "held", reports[name].max_slip))
    return Notes(
        title,
        [f"{_HEADINGS.get(each.outcome, 'Fails: ')}{each.about(name)}." for name, each in judged.items()],
        [*moments, (judged[worst].worst, "worst")],
        charts(reports, max_slip, max_tilt if any(each.seen == "tipped" for each in failed) else None),
        {f"Results for {name}": figures(report) for name, report in reports.items()},
    )


def case_figures(case: RideCase, report: RideReport) -> dict[str, str]:
    """Return what was tested, as text."""

    def size(sides: Sequence[float]) -> str:
        return f"{' x '.join(f'{side:g}' for side in sides)} m"

    kg = case.mass or (USUAL_MASS if solid_of(case) else None)
    load = f"a box of {size(list(case.size))}" if case.rider is None else os.path.basename(case.rider)
    rows = {
        "load": load + (f", {kg:g} kg" if kg else ""),
        "friction": "unknown" if report.friction is None else f"{report.friction:.3g}",
        "deck": size(deck_size_of(case)),
        "place on it": ", ".join(
            f"{axis} = {value:g} m" for axis, value in zip("xyz", case.at, strict=False)
        ),
        "time step": f"1/{1 / report.times[1]:g} s",
    }
    if case.centre_of_mass is not None:
        rows["centre of mass"] = f"({', '.join(f'{value:g}' for value in case.centre_of_mass)}) m"
    if math.prod(case.stack) > 1:
        rows["stack"] = " x ".join(map(str, case.stack))
    if case.walls:
        heights = wall_heights(case).items()
        rows["walls"] = ", ".join(
            f"{side} ({height:g} m high)" if height else side for side, height in heights
        )
    if case.lashings:
        strength = f", which snap at {case.lashing_strength:g} N" if case.lashing_strength else ""
        tight = max(each.pretension for each in lashings_of(case))
        rows["lashings"] = f"{len(case.lashings)}{f', tightened to {tight:g} N' if tight else ''}{strength}"
    return rows
