"""Judging a ride against limits: what happened to the rider, why, and whether that can be trusted."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from bulletmovers.core import checks
from bulletmovers.core.checks import Array
from bulletmovers.motion_files.noise import Noise
from bulletmovers.motion_files.samples import Guess
from bulletmovers.testing import doubts

if TYPE_CHECKING:
    from bulletmovers.testing.report import RideReport

MAX_SLIP, MAX_TILT = 0.01, 0.1  # m and rad; the default limits
CLEAR = 0.05
"""How far above its support a load has lifted off, even if it comes down again (m)."""
JOLT = 0.05
"""The seconds over which a carrier's measured acceleration is averaged. What is briefer is a jolt."""

_ONSET = 0.05  # the share of a limit at which a failure counts as having begun
_LEAD = 0.1  # s before that in which its cause may lie
_PAUSE = 0.25  # s of calm that end a spell of rocking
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
    """The most that any rope of the default stiffness stretched (m)."""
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
    is_loaded: bool = False
    """Whether another body stood on it."""
    not_aboard: str | None = None
    """Where it was instead, if it was never on the carrier."""
    note: str | None = None
    """A last clause for the verdict."""
    doubts: tuple[str, ...] = ()
    """Those that hold under any limits."""
    walls: tuple[tuple[int, float], ...] = ()
    """Each body that pressed on it from the side, and when it last did."""
    cannot_stand: bool = False
    """Whether it fell over on a level deck at rest."""
    noise: Noise | None = None
    sure_load: float = 0.0
    """The ratio of sideways to normal load that it had, whatever that noise added."""
    guesses: tuple[Guess, ...] = ()
    rivals: tuple[tuple[str, RideReport], ...] = ()
    """For each other way to read the recording: the doubt if its ride ends otherwise, and that ride."""
    cut_short: str | None = None
    """Why the rest of the ride was not watched."""
    strengths: tuple[float | None, ...] = ()
    """That of each rope (N)."""
    height: float = 0.0
    """That of its centre of mass above its foot (m)."""
    names: tuple[tuple[int, str], ...] = ()
    """What to call some of the bodies."""
    sides: tuple[str, ...] = ()
    """Those on which its case had walls."""
    wall_forces: Array | None = None
    """A column for each of them (N)."""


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
        self.seen = "held"
        """The outcome as it was simulated, whatever the doubts."""
        if evidence.not_aboard:
            self.seen = "fell"
        elif evidence.cannot_stand:
            self.seen = "tipped"
        elif moved.any():
            self._row = int(moved.argmax())
            self.seen = self._how_it_moved()
        elif report.fell_at is not None:
            self._row, self.seen = int(np.searchsorted(report.times, report.fell_at)), "fell"
        elif evidence.can_lift and clear.any():
            self._row, self.seen = int(clear.argmax()), "lifted"
        is_plain = evidence.not_aboard or evidence.cannot_stand
        self.doubt = None if is_plain else "; and ".join(dict.fromkeys(self._doubts())) or None
        self.outcome = "unsure" if self.doubt else self.seen

    def verdict(self) -> str:
        if self._evidence.not_aboard:
            return f"was never on the deck; {self._evidence.not_aboard}"
        if self._evidence.cannot_stand:
            return "tipped before the ride; it cannot stand on a level deck at rest"
        seen = "; ".join(filter(None, (self._event(), self._snaps(), self._cause(), self._evidence.note)))
        return f"Cannot tell: {self.doubt}. As simulated, it {seen}" if self.doubt else seen

    def about(self, name: str) -> str:
        """Return the verdict as a sentence that names the rider."""
        verdict = self.verdict()
        return (
            verdict.replace("Cannot tell", f"Cannot tell for {name}", 1)
            if self.doubt
            else f"{name} {verdict}"
        )

    def _doubts(self) -> Iterator[str]:
        """Yield each flaw that could change the outcome, with its cure."""
        report, evidence, held = self._report, self._evidence, self.seen == "held"
        yield from evidence.doubts
        if held and evidence.cut_short:
            yield evidence.cut_short
        if evidence.noise and self._noise_decides(evidence.noise):
            yield evidence.noise.doubt
        yield from doubts.about_guesses(report, evidence.guesses, None if held else self._row, self._max_slip)
        for doubt, rival in evidence.rivals:
            if (rival.outcome(max_slip=self._max_slip, max_tilt=self._max_tilt) == "held") != held:
                yield doubt
        if self._crept:
            yield (
                "a real load does not creep; give this one frictionAnchor=1 with changeDynamics, or shorten "
                "the time step"
            )
        if self._stretch_decides():
            yield (
                f"the ropes stretched by up to {1000 * evidence.stretch:.1f} mm, and that decides the "
                "outcome; a shorter time step allows stiffer ones"
            )

    def _noise_decides(self, noise: Noise) -> bool:
        report, evidence = self._report, self._evidence
        if self.seen == "held":
            return doubts.smoothing_could_hide(report, noise, self._max_slip)
        if self.seen == "tipped":
            return noise.is_plain and evidence.sure_load < (evidence.tips_at or math.inf)
        if self.seen == "lifted":
            return doubts.noise_could_lift(report, noise, min(CLEAR, self._max_slip))
        could_grip = noise.is_plain and not report.round and evidence.sure_load < (self._friction() or 0.0)
        return could_grip or doubts.noise_could_slide(report, noise, self._max_slip)

    def _how_it_moved(self) -> str:
        report, layers, row = self._report, self._evidence.layers, self._row
        if not layers:
            lean = self._evidence.height * report.tilts[row]  # over a chock, that takes its foot backward
            slid = report.slides[row] > max(0.5 * report.slips[row], lean)
            return "slipped" if slid else "rolled" if report.round else "tipped"
        rollers = [layer for layer in layers if layer.round and layer.leans[row] > 0.25 * report.slips[row]]
        layer = max(rollers or layers, key=lambda layer: max(layer.slides[row], layer.leans[row]))
        self._layer = None if layer is layers[0] else layer
        return "slipped" if layer.slides[row] > layer.leans[row] else "rolled" if layer.round else "tipped"

    @property
    def began(self) -> float:
        """When the rider began to fail (s)."""
        if self.seen == "fell":
            return self._report.fell_at or 0.0
        calm = np.flatnonzero(~self._is_astir())
        return float(self._report.times[calm[-1]]) if calm.size else 0.0

    def _is_astir(self) -> NDArray[np.bool_]:
        """Return for each row up to its failure whether it was more than a little way to its limit."""
        series, limit = self._measure()
        return np.asarray(series[: self._row + 1] > _ONSET * min(limit, series.max()))

    @cached_property
    def _lead_up(self) -> slice:
        """The rows in which the cause lies: from just before it began to move, until it failed."""
        times = self._report.times
        if self.seen in ("held", "fell"):
            return slice(0, self._row + 1)
        astir = np.append(times[: self._row + 1][self._is_astir()], times[self._row])
        start = astir[np.flatnonzero(np.diff(astir, prepend=-np.inf) > _PAUSE)[-1]]
        return slice(int(times.searchsorted(min(start, self.began) - _LEAD)), self._row + 1)

    @property
    def worst(self) -> float:
        """When it had failed by most, or if it held, when it needed the most friction (s)."""
        series = self._report.frictions_needed if self.seen == "held" else self._measure()[0]
        return float(self._report.times[series.argmax()])

    def _measure(self) -> tuple[Array, float]:
        """Return the series that shows the outcome, and its limit."""
        if self.seen == "tipped":
            return self._report.tilts, self._max_tilt
        return (
            (self._evidence.lifts, CLEAR) if self.seen == "lifted" else (self._report.slips, self._max_slip)
        )

    def _event(self) -> str:
        report, outcome = self._report, self.seen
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

    def _snaps(self) -> str | None:
        if not (snaps := self._evidence.snaps):
            return None
        column, when = snaps[0]
        more = f", and {len(snaps) - 1} more by t = {snaps[-1][1]:.2f} s" if len(snaps) > 1 else ""
        return f"rope {column} snapped at t = {when:.2f} s{more}"

    def _cause(self) -> str | None:
        """Return what was measured that explains the outcome, if anything does."""
        times, needed = self._report.times[self._lead_up], self._report.frictions_needed[self._lead_up]
        if (drops := np.flatnonzero(np.isinf(needed))).size:
            result = "so no friction is enough"
            if self.seen == "held":
                result = self._restraint(times[drops[0]]) or f"for {drops.size * times[1]:.2g} s in all"
            return f"the deck dropped faster than gravity at t = {times[drops[0]]:.1f} s, {result}"
        if self.seen == "lifted":
            return "its ropes pulled it up" if self._ropes_pulled() else None
        if self.seen == "rolled":
            under = self._layer and f", and {self._name(self._layer.body_id)} under it is one"
            return f"friction cannot hold a round load{under or ''}"
        if self.seen == "held":
            return self._why_held(times, needed)
        return self._why_tipped(needed.max()) if self.seen == "tipped" else self._why_slid(needed.max())

    def _why_held(self, times: Array, needed: Array) -> str:
        known, figures = self._friction(), self._frictions(needed.max())
        friction = math.inf if known is None else known
        lacking = needed > min(friction, self._evidence.tips_at or math.inf)
        if lacking.any() and (restraint := self._restraint(times[lacking.argmax()])):
            return f"{figures}, {restraint}"
        short = np.diff(times)[needed[1:] > friction].sum()
        return f"{figures}, which was too little for {short:.2g} s in all" if short else figures

    def _why_tipped(self, load: float) -> str:
        stacked = self._layer or self._evidence.is_loaded
        tips_at = None if stacked else self._evidence.tips_at
        if (pusher := self._pusher()) and (tips_at is None or load < tips_at):
            return f"{pusher} over"
        if load < max(_TOO_LITTLE * (tips_at or 0.0), _LEAST_LOAD):
            jolt = f", but a jolt of under {JOLT:g} s was enough" if self._jolted(tips_at) else ""
            return f"the deck's sideways load was only {load:.2f} times its weight{jolt}"
        subject = "the stack" if stacked else "it"
        return f"{subject} is too tall for its base under a sideways load of {load:.2f} times its weight"

    def _why_slid(self, needed: float) -> str:
        friction, figures = self._friction(), self._frictions(needed)
        if friction is None or needed >= _NEARLY * friction:
            return figures
        if pusher := self._pusher():
            return f"{figures}, but {pusher}"
        if self._crept:
            return f"{figures}, so this is the engine's creep, and no sliding"
        if self._jolted(friction):
            return f"{figures}, but jolts of under {JOLT:g} s shook it along"
        return f"{figures}, and no other cause was measured"

    def _frictions(self, needed: float) -> str:
        contact = (
            f"the stack's contact under {self._name(self._layer.body_id)}" if self._layer else "the contact"
        )
        has = "" if (friction := self._friction()) is None else f" and {contact} has {friction:.2f}"
        return f"the deck needed friction {needed:.2f}{has}"

    def _friction(self) -> float | None:
        """Return the friction of the contact that gave way."""
        return self._layer.friction if self._layer else self._report.friction

    def _name(self, body_id: int) -> str:
        return dict(self._evidence.names).get(body_id, f"body {body_id}")

    def _ropes_pulled(self) -> bool:
        return bool(self._evidence.tensions[self._lead_up].any())

    def _restraint(self, since: float) -> str:
        """Return the ropes and walls that acted from a time on, in words."""
        tensions = self._evidence.tensions[self._report.times >= since]
        walls = " and ".join(self._name(body_id) for body_id, last in self._evidence.walls if last >= since)
        held_by = [f"and {walls} held it from the side"] if walls else []
        held_by += [f"and its ropes held it with up to {tensions.max():,.1f} N"] if tensions.any() else []
        return ", ".join(held_by)

    def _pusher(self) -> str | None:
        """Return what pushed or pulled it before it failed, in words."""
        for body_id, when in self._evidence.pushes:
            if when <= self._report.times[self._row]:
                return f"{self._name(body_id)} pushed it"
        far_from_sliding = self._report.frictions_needed[: self._row + 1].max() < 0.1 * (
            self._friction() or 0.0
        )
        return "its ropes pulled it" if far_from_sliding and self._ropes_pulled() else None

    def _jolted(self, limit: float | None) -> bool:
        jolts = self._evidence.jolts
        return jolts is not None and limit is not None and bool(jolts[self._lead_up].max() > limit)

    @cached_property
    def _crept(self) -> bool:
        """Return whether it would have held but for the engine's creep.

        That is slow, and goes on while friction is to spare. On a turn, a step of h along the tangent makes
        it h/2 times the acceleration.
        """
        report, friction = self._report, self._friction()
        if self.seen != "slipped" or not friction or not self._evidence.step or self._pusher():
            return False
        stride = max(1, round(JOLT * (len(report.times) - 1) / report.seconds))
        rows = np.append(np.arange(0, len(report.times) - 1, stride), len(report.times) - 1)
        speeds = np.linalg.norm(np.diff(report.track[rows], axis=0), axis=1) / np.diff(report.times[rows])
        needed, accelerations = (
            np.maximum.reduceat(series[1:], rows[:-1])
            for series in (report.frictions_needed, report.accelerations)
        )
        creeps = (speeds < _LEAST_CREEP + 0.75 * self._evidence.step * accelerations) & (
            needed < _NEARLY * friction
        )
        slid = np.cumsum(np.diff(report.slips[rows]) * ~creeps).max()
        return bool(slid <= self._max_slip and slid < 0.5 * report.max_slip)

    def _stretch_decides(self) -> bool:
        """Return whether ropes were holding it when it failed, and let it go no further than they gave."""
        report, evidence = self._report, self._evidence
        if self.seen in ("held", "fell") or evidence.snaps or not evidence.tensions[self._row].any():
            return False
        excess = evidence.lifts.max() if self.seen == "lifted" else report.max_slip
        return report.fell_at is None and excess - self._max_slip < _LEVERAGE * evidence.stretch
