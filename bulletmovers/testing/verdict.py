"""Judging a ride against limits: what happened to the rider, why, and whether that can be trusted."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from bulletmovers.core import checks
from bulletmovers.core.checks import Array

if TYPE_CHECKING:
    from bulletmovers.testing.report import RideReport

MAX_SLIP, MAX_TILT = 0.01, 0.1  # m and rad; the default limits
CLEAR = 0.05
"""How far above its support a load has lifted off, even if it comes down again (m)."""
JOLT = 0.05
"""The seconds over which a carrier's measured acceleration is averaged. What is briefer is a jolt."""

_ONSET = 0.05  # the share of a limit at which a failure counts as having begun
_NEARLY = 0.95  # of its friction, from where a load may slide
_TOO_LITTLE = 0.5  # of the load that tips a rider. Rocking builds up, and a deck's turning adds to it.
_LEAST_LOAD = 0.01  # of its weight; whatever a lesser sideways load tips was hardly standing
_LEAST_CREEP = 0.0005  # m/s that a contact with no anchor may creep, however gentle the ride
_LEVERAGE = 20.0  # the most that a load moves, for each metre by which a steep rope stretches


class SameValues:
    """Makes the instances of a dataclass equal if their fields are, arrays included."""

    def __eq__(self, other: object) -> bool:
        if type(other) is not type(self):
            return NotImplemented
        return all(
            np.array_equal(value, getattr(other, name)) if isinstance(value, np.ndarray)
            else value == getattr(other, name)
            for name, value in vars(self).items()
        )  # fmt: skip


@dataclass(frozen=True, eq=False)
class Layer(SameValues):
    """How one body of a stack moved against the one under it, which for the last is the carrier."""

    body_id: int
    friction: float | None
    round: bool
    slides: Array
    leans: Array
    """How far its tilt has moved the rider's centre (m)."""


@dataclass(frozen=True, eq=False)
class Evidence(SameValues):
    """What a report keeps besides its public fields. It is pickled, so a new field needs a default."""

    lifts: Array
    tensions: Array
    snaps: tuple[tuple[int, float], ...] = ()
    """The column of each rope that snapped, and the time."""
    stretch: float = 0.0
    """The most that any rope stretched (m)."""
    layers: tuple[Layer, ...] = ()
    """The rider and each body under it, if it stood on others."""
    pushes: tuple[tuple[int, float], ...] = ()
    """Each body that pushed it along, and when it first did."""
    jolts: Array | None = None
    """The friction needed in each tick, if the report's own series is averaged."""
    step: float = 0.0
    """The length of the engine's step (s)."""
    tips_at: float | None = None
    can_lift: bool = False
    """False for an agent, which may jump."""
    has_joints: bool = True
    is_loaded: bool = False
    """Whether another body stood on it."""
    not_aboard: str | None = None
    """Where it was instead, if it was never on the carrier."""
    note: str | None = None
    """What the simulation leaves out."""
    doubts: tuple[str, ...] = ()
    """Those that hold under any limits."""


class Judgement:
    """One ride against one pair of limits. The first limit that the rider passed decides the outcome."""

    def __init__(self, report: RideReport, evidence: Evidence, max_slip: float, max_tilt: float) -> None:
        self._report, self._evidence = report, evidence
        self._max_slip = checks.non_negative("max_slip", max_slip)
        self._max_tilt = checks.non_negative("max_tilt", max_tilt)
        moved = (report.slips > self._max_slip) | (report.tilts > self._max_tilt)
        clear = evidence.lifts > CLEAR
        clear[-1] |= evidence.lifts[-1] > self._max_slip
        self._row = len(moved) - 1  # in which it failed
        self._layer: Layer | None = None  # that gave way, if that was under the rider
        if evidence.not_aboard:
            self.outcome = "fell"
        elif moved.any():
            self._row = int(moved.argmax())
            self.outcome = self._how_it_moved()
        elif report.fell_at is not None:
            self._row, self.outcome = int(np.searchsorted(report.times, report.fell_at)), "fell"
        elif evidence.can_lift and clear.any():
            self._row, self.outcome = int(clear.argmax()), "lifted"
        else:
            self.outcome = "held"

    def verdict(self) -> str:
        if self._evidence.not_aboard:
            return f"was never on the deck; {self._evidence.not_aboard}"
        doubt = self.doubt()
        clauses = filter(None, (self._event(), self._snaps(), self._cause(), self._evidence.note))
        return "; ".join(clauses) + (f". Do not trust this: {doubt}" if doubt else "")

    def doubt(self) -> str | None:
        doubts = list(self._evidence.doubts)
        if self._crept():
            doubts.append(
                "a real load does not creep; give this one frictionAnchor=1 with changeDynamics, or shorten "
                "the time step"
            )
        if self._stretch_decides():
            doubts.append(
                f"the ropes stretched by up to {1000 * self._evidence.stretch:.1f} mm, and that decides the "
                "outcome; a shorter time step allows stiffer ones"
            )
        return "; and ".join(doubts) or None

    def _how_it_moved(self) -> str:
        report, layers, row = self._report, self._evidence.layers, self._row
        if not layers:
            slid = report.slides[row] > 0.5 * report.slips[row]
            return "slipped" if slid else "rolled" if report.round else "tipped"
        rollers = [layer for layer in layers if layer.round and layer.leans[row] > 0.25 * report.slips[row]]
        layer = max(rollers or layers, key=lambda layer: max(layer.slides[row], layer.leans[row]))
        self._layer = None if layer is layers[0] else layer
        return "slipped" if layer.slides[row] > layer.leans[row] else "rolled" if layer.round else "tipped"

    @property
    def began(self) -> float:
        """When the rider began to fail (s)."""
        if self.outcome == "fell":
            return self._report.fell_at or 0.0
        series, limit = self._measure()
        return self._onset(series, min(limit, series.max()))

    @property
    def worst(self) -> float:
        """When it had failed by most, or if it held, when it needed the most friction (s)."""
        series = self._report.frictions_needed if self.outcome == "held" else self._measure()[0]
        return float(self._report.times[series.argmax()])

    def _measure(self) -> tuple[Array, float]:
        """Return the series that shows the outcome, and its limit."""
        if self.outcome == "tipped":
            return self._report.tilts, self._max_tilt
        return (
            (self._evidence.lifts, CLEAR)
            if self.outcome == "lifted"
            else (self._report.slips, self._max_slip)
        )

    def _event(self) -> str:
        report, outcome = self._report, self.outcome
        fall = "" if report.fell_at is None else f"fell off at t = {report.fell_at:.1f} s"
        if outcome in ("held", "fell"):
            return fall or f"held within {1000 * report.max_slip:.2f} mm"
        if outcome == "tipped":
            how_far = f"{math.degrees(report.max_tilt):.1f} degrees"
        else:
            how_far = (
                f"{np.format_float_positional(self._measure()[0].max(), 2, fractional=False, trim='-')} m"
            )
        event = f"{outcome} {how_far} from t = {self.began:.1f} s"
        return f"{event} and {fall}" if fall else event

    def _onset(self, series: Array, limit: float) -> float:
        """Return the last moment before `series` reached `limit` at which it was still near nothing."""
        calm = np.flatnonzero(series[: np.argmax(series >= limit) + 1] <= _ONSET * limit)
        return float(self._report.times[calm[-1]]) if calm.size else 0.0

    def _snaps(self) -> str | None:
        if not (snaps := self._evidence.snaps):
            return None
        column, when = snaps[0]
        more = f", and {len(snaps) - 1} more by t = {snaps[-1][1]:.2f} s" if len(snaps) > 1 else ""
        return f"rope {column} snapped at t = {when:.2f} s{more}"

    def _cause(self) -> str:
        report, needed = self._report, self._report.frictions_needed
        drops = np.flatnonzero(np.isinf(needed))
        if drops.size and drops[0] <= self._row:
            when, held = report.times[drops[0]], self.outcome == "held" and self._ropes_pulled()
            result = self._ropes_held() if held else "so no friction is enough"
            return f"the deck dropped faster than gravity at t = {when:.1f} s, {result}"
        so_far = needed[: self._row + 1].max()
        most = so_far if drops.size else needed.max()
        if self.outcome == "lifted":
            if self._ropes_pulled():
                return "its ropes pulled it up"
            return "the deck did not drop faster than gravity, so look for a bounce or a force on it"
        if self.outcome == "rolled":
            under = self._layer and f", and body {self._layer.body_id} under it is one"
            return f"friction cannot hold a round load{under or ''}"
        return self._why_tipped(so_far, most) if self.outcome == "tipped" else self._why_slid(so_far, most)

    def _why_tipped(self, so_far: float, most: float) -> str:
        """Take the largest sideways load until it failed, and that of the whole ride."""
        stacked = self._layer or self._evidence.is_loaded
        tips_at = None if stacked else self._evidence.tips_at
        if (pusher := self._pusher()) and (tips_at is None or so_far < tips_at):
            return f"{pusher} over"
        if so_far < max(_TOO_LITTLE * (tips_at or 0.0), _LEAST_LOAD):
            suspect = "a jolt did it" if self._jolted(tips_at) else "look for an overhang or a force on it"
            return f"a sideways load of {so_far:.2f} times its weight is too little for that, so {suspect}"
        subject = "the stack" if stacked else "it"
        return f"{subject} is too tall for its base under a sideways load of {most:.2f} times its weight"

    def _why_slid(self, so_far: float, most: float) -> str:
        """Take the largest friction needed until it failed, and that of the whole ride."""
        friction = self._friction()
        if friction is None:
            return f"the deck needed friction {most:.2f}"
        enough = self.outcome != "held" and so_far < _NEARLY * friction
        contact = f"the stack's contact under body {self._layer.body_id}" if self._layer else "the contact"
        cause = f"the deck needed friction {so_far if enough else most:.2f} and {contact} has {friction:.2f}"
        if self.outcome == "held" and most > friction:
            brief = "but the lack was too brief or slight to move it further"
            return f"{cause}, {self._ropes_held() if self._ropes_pulled() else brief}"
        if not enough:
            return cause
        if pusher := self._pusher():
            return f"{cause}, but {pusher}"
        if self._crept():
            return f"{cause}, so this is the engine's creep, and no sliding"
        if self._jolted(friction):
            return f"{cause}, but jolts of under {JOLT:g} s shook it along"
        suspects = "free wheels, a push," if self._evidence.has_joints else "a push,"
        return f"{cause}, so look for {suspects} or the engine's damping"

    def _friction(self) -> float | None:
        """Return the friction of the contact that gave way."""
        return self._layer.friction if self._layer else self._report.friction

    def _ropes_pulled(self) -> bool:
        return bool(self._evidence.tensions[: self._row + 1].any())

    def _ropes_held(self) -> str:
        return f"and its ropes held it with up to {self._evidence.tensions.max():,.1f} N"

    def _pusher(self) -> str | None:
        """Return what pushed or pulled it before it failed, in words."""
        for body_id, when in self._evidence.pushes:
            if when <= self._report.times[self._row]:
                return f"body {body_id} pushed it"
        far_from_sliding = self._report.frictions_needed[: self._row + 1].max() < 0.1 * (
            self._friction() or 0.0
        )
        return "its ropes pulled it" if far_from_sliding and self._ropes_pulled() else None

    def _jolted(self, limit: float | None) -> bool:
        jolts = self._evidence.jolts
        return jolts is not None and limit is not None and bool(jolts[: self._row + 1].max() > limit)

    def _crept(self) -> bool:
        """Return whether most of the slip that failed it was the engine's creep.

        That is slow, and goes on while friction is to spare. On a turn, a step of h along the tangent makes
        it h/2 times the acceleration.
        """
        report, friction = self._report, self._friction()
        if self.outcome != "slipped" or not friction or not self._evidence.step or self._pusher():
            return False
        stride = max(1, round(JOLT * (len(report.times) - 1) / report.seconds))
        rows = np.append(np.arange(0, self._row, stride), self._row)
        if len(rows) < 2:
            return False
        speeds = np.linalg.norm(np.diff(report.track[rows], axis=0), axis=1) / np.diff(report.times[rows])
        needed, accelerations = (
            np.maximum.reduceat(series[1 : self._row + 1], rows[:-1])
            for series in (report.frictions_needed, report.accelerations)
        )
        slow = speeds < _LEAST_CREEP + 0.75 * self._evidence.step * accelerations
        crept = np.diff(report.slips[rows])[slow & (needed < _NEARLY * friction)].sum()
        return bool(crept > 0.5 * report.slips[self._row])

    def _stretch_decides(self) -> bool:
        """Return whether ropes were holding it when it failed, and let it go no further than they gave."""
        report, evidence = self._report, self._evidence
        if self.outcome in ("held", "fell") or evidence.snaps or not evidence.tensions[self._row].any():
            return False
        excess = evidence.lifts.max() if self.outcome == "lifted" else report.max_slip
        return report.fell_at is None and excess - self._max_slip < _LEVERAGE * evidence.stretch
