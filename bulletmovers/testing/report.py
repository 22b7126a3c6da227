"""RideReport: what happened to a rider and why, in figures, in words and as a plot."""

from __future__ import annotations

import contextlib
import io
import math
import os
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from bulletmovers.core import checks
from bulletmovers.core.checks import Array
from bulletmovers.core.errors import MissingExtraError, require
from bulletmovers.core.files import FIGURE_SUFFIXES, checked_output, write_whole
from bulletmovers.replay import notebook
from bulletmovers.testing.plot import draw
from bulletmovers.testing.verdict import MAX_SLIP, MAX_TILT, Evidence, Judgement, SameValues

if TYPE_CHECKING:
    import pandas
    from matplotlib.figure import Figure

_SUMMARY = (
    "seconds",
    "max_slip",
    "max_tilt",
    "max_lift",
    "peak_tension",
    "airborne_time",
    "fell_at",
    "peak_acceleration",
    "friction_needed",
    "friction",
    "doubt",
)
_SERIES = (
    "times",
    "slips",
    "slides",
    "tilts",
    "accelerations",
    "frictions_needed",
    "track",
    "deck_tilts",
    "tensions",
)


@dataclass(frozen=True, eq=False, repr=False)
class RideReport(SameValues):
    """How a rider rode, in the deck's frame and from where the rider was at the start.

    The series have a row for each tick. Once the rider has fallen off, its own series keep their last value,
    and the deck's go on. A report can be pickled.
    """

    times: Array
    """The time from the start (s)."""
    slips: Array
    """How far the rider's centre of mass has moved along the deck (m)."""
    slides: Array
    """How far its foot has moved (m). A rider that tips has more slip than slide."""
    tilts: Array
    """How far it leans from how it stood (rad)."""
    track: Array
    """Its centre of mass in the deck's axes (m), as an (n, 3) array."""
    accelerations: Array
    """The size of the deck's acceleration at the rider's starting place (m/s²).

    Unless the deck is scripted, this and `frictions_needed` come from means over 0.05 s.
    """
    frictions_needed: Array
    """The ratio of sideways to normal load at that place. It is infinite if the deck outruns gravity."""
    airborne_time: float
    """The seconds for which nothing bore the rider."""
    fell_at: float | None
    """When it left the deck for good (s), or None if it stayed."""
    friction: float | None
    """The friction of its contact: the product of the two bodies' values. None if it never touched."""
    round: bool = False
    """Whether the rider is a ball or a capsule, or was seen to roll."""
    deck_tilts: Array | None = None
    """How far the deck leans from level under it (rad). None in a report that version 1.0 stored."""
    doubt: str | None = None
    """Why the outcome is "unsure" under the default limits, and what cures that. Otherwise None."""
    _evidence: Evidence | None = None

    @property
    def seconds(self) -> float:
        """How long the ride took."""
        return float(self.times[-1])

    @property
    def max_slip(self) -> float:
        """The largest of `slips` (m)."""
        return float(self.slips.max())

    @property
    def max_tilt(self) -> float:
        """The largest of `tilts` (rad)."""
        return float(self.tilts.max())

    @property
    def max_lift(self) -> float:
        """How far its lowest point was ever clear of its support (m), once it had first landed."""
        return float(evidence_of(self).lifts.max())

    @property
    def tensions(self) -> Array:
        """The tension of each rope on the rider (N), with a column for each, in the order of their making."""
        return evidence_of(self).tensions

    @property
    def peak_tension(self) -> float:
        """The largest of `tensions` (N), or 0 if it has no ropes."""
        return float(self.tensions.max(initial=0.0))

    @property
    def wall_forces(self) -> dict[str, float]:
        """The greatest force with which the load pressed on each wall of its RideCase (N), by name."""
        return {side: float(forces.max()) for side, forces in self._wall_series().items()}

    def _strengths(self) -> set[float]:
        return {strength for strength in evidence_of(self).strengths if strength is not None}

    def _wall_series(self) -> dict[str, Array]:
        forces = (evidence := evidence_of(self)).wall_forces
        return {} if forces is None else dict(zip(evidence.sides, forces.T, strict=True))

    @property
    def peak_acceleration(self) -> float:
        """The largest of `accelerations` (m/s²)."""
        return float(self.accelerations.max())

    @property
    def friction_needed(self) -> float:
        """The least friction with which the load would not slide."""
        return float(self.frictions_needed.max())

    def outcome(self, *, max_slip: float = MAX_SLIP, max_tilt: float = MAX_TILT) -> str:
        """Return "held", or how the rider first failed: "slipped", "tipped", "rolled" or "fell".

        It is "lifted" if none of those happened, but a rider that is no agent was ever 5 cm clear of its
        support, or is more than `max_slip` clear at the end. It is "unsure" if a flaw in the recording or
        the simulation could change it.

        Args:
            max_slip: how far it may move along the deck (m).
            max_tilt: how far it may lean from how it stood (rad).
        """
        return judge(self, max_slip, max_tilt).outcome

    def verdict(self, *, max_slip: float = MAX_SLIP, max_tilt: float = MAX_TILT) -> str:
        """Return the `outcome` in a sentence: how far, from when, and the cause that was measured."""
        return judge(self, max_slip, max_tilt).verdict()

    def to_dict(self, *, series: bool = False) -> dict[str, Any]:
        """Return its figures as JSON-ready data, and with `series` its series too. Infinity becomes None."""
        data = {name: None if (value := getattr(self, name)) == math.inf else value for name in _SUMMARY}
        data["peak_tensions"] = self.tensions.max(axis=0).tolist()
        data["wall_forces"] = self.wall_forces
        for name in _SERIES if checks.flag("series", series) else ():
            values = getattr(self, name)
            data[name] = None if values is None else [None if v == math.inf else v for v in values.tolist()]
        return data

    def to_frame(self) -> pandas.DataFrame:
        """Return its series as a pandas DataFrame, with a row for each tick. It needs the extra `full`.

        A column's name ends in its unit, as in `slip_m`. The ropes have `tension_0_N`, `tension_1_N` and so
        on, and the walls `front_wall_N` and the like.
        """
        require("to_frame", "pandas")
        import pandas

        columns = {
            "time_s": self.times,
            "slip_m": self.slips,
            "slide_m": self.slides,
            "tilt_rad": self.tilts,
            "lift_m": evidence_of(self).lifts,
            **{f"{axis}_m": values for axis, values in zip("xyz", self.track.T, strict=True)},
            "acceleration_m_s2": self.accelerations,
            "friction_needed": self.frictions_needed,
            "deck_tilt_rad": math.nan if self.deck_tilts is None else self.deck_tilts,
            **{f"tension_{number}_N": values for number, values in enumerate(self.tensions.T)},
            **{f"{side}_wall_N": values for side, values in self._wall_series().items()},
        }
        return pandas.DataFrame(columns)

    def plot(
        self,
        file: str | os.PathLike[str] | None = None,
        *,
        max_slip: float = MAX_SLIP,
        max_tilt: float = MAX_TILT,
    ) -> Figure:
        """Return a matplotlib Figure of the ride. It needs the extra `full`.

        Args:
            file: a file to save the figure in, if any.
            max_slip: the limit on slip (m) for the verdict, which is the figure's title.
            max_tilt: the limit on tilt (rad), likewise.
        """
        path = None if file is None else checked_output("file", file, FIGURE_SUFFIXES)
        figure = draw(
            self, evidence_of(self).lifts, self.verdict(max_slip=max_slip, max_tilt=max_tilt), max_slip
        )
        if path is not None:
            write_whole(path, figure.savefig)
        return figure

    def __repr__(self) -> str:
        return f"<RideReport of {self.seconds:g} s: {self.verdict()}>"

    def _repr_html_(self) -> str:
        shown = notebook.table(self.verdict(), figures(self))
        with contextlib.suppress(MissingExtraError):
            self.plot().savefig(picture := io.BytesIO(), format="png")
            shown += notebook.image("A plot of the ride", "png", picture.getvalue())
        return shown


def judge(report: RideReport, max_slip: float = MAX_SLIP, max_tilt: float = MAX_TILT) -> Judgement:
    return Judgement(report, evidence_of(report), max_slip, max_tilt)


def friction_text(needed: float | None) -> str:
    """Return the friction that a ride needed, as text. None stands for infinity, as it does in JSON."""
    return "none is enough" if needed in (None, math.inf) else f"{needed:.3f}"


def figures(report: RideReport) -> dict[str, str]:
    """Return a report's main figures as text, with their units."""
    rows = {
        "ride": f"{report.seconds:.1f} s",
        "greatest slip": f"{1000 * report.max_slip:,.2f} mm",
        "greatest tilt": f"{math.degrees(report.max_tilt):.2f} degrees",
        "airborne": f"{report.airborne_time:.2f} s",
        "peak acceleration": f"{report.peak_acceleration:.2f} m/s^2",
        "friction needed": friction_text(report.friction_needed),
    }
    if report.tensions.size:
        rows["peak tensions"] = f"{', '.join(f'{tension:.1f}' for tension in report.tensions.max(axis=0))} N"
    rows |= {f"{side} wall": f"{force:,.1f} N at most" for side, force in report.wall_forces.items()}
    return rows


def with_evidence(report: RideReport, **more: Any) -> RideReport:
    """Return a report that also has these fields of Evidence, and the `doubt` that it gives rise to."""
    evidence = replace(evidence_of(report), **more)
    return replace(report, doubt=Judgement(report, evidence, MAX_SLIP, MAX_TILT).doubt, _evidence=evidence)


def evidence_of(report: RideReport) -> Evidence:
    """Return a report's evidence. For one that version 1.1 or earlier stored, it is what its series show."""
    if (evidence := report._evidence) is not None:
        return evidence
    rises = np.maximum(0.0, report.track[:, 2] - report.track[0, 2])
    lifts = rises * (report.tilts < MAX_TILT) * bool(report.airborne_time)
    return Evidence(lifts, np.zeros((len(lifts), 0)), doubts=(report.doubt,) if report.doubt else ())
