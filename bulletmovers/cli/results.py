"""Printing the results of rides: a report, a table or JSON."""

import json
import re
import shlex
from collections.abc import Iterable
from typing import Any, NamedTuple

from bulletmovers.testing.cases import RideCase
from bulletmovers.testing.report import RideReport, figures, friction_text, judge

HELD, FAILED, BAD_INPUT, UNSURE = 0, 1, 2, 3
_HEADINGS = {"held": "HOLDS: ", "unsure": ""}
_WHATEVER_THE_FRICTION = {
    "tipped": "tips",
    "rolled": "rolls",
    "lifted": "lifts off",
    "fell": "falls off",
    "slipped": "moves even with the most that the engine allows",
}
_ARGUMENT = re.compile(
    r"(?<![^\s(])(columns|\w+_unit|quaternion_order|convention|decimal|topic|frame|reference|sheet|rate|cutoff"
    r'|includes_gravity|start|end|up)=(?:"([^"]*)"|(\d[\d.e+-]*|True|False|math.inf|\([-\d., ]*\)))?'
)
_VALUES = {"True": "yes", "False": "no", "math.inf": "inf"}


class Result(NamedTuple):
    case: RideCase
    report: RideReport | Exception
    limits: dict[str, float]
    searched: bool = False
    """Whether the report is that of the ride with the least friction."""

    def to_dict(self) -> dict[str, Any]:
        data = {
            "motion": str(self.case.motion),
            "rider": str(self.case.rider or "box"),
            "friction": self.case.friction,
        }
        if isinstance(self.report, Exception):
            verdict = one_line(self.report, map(str, (self.case.motion, self.case.rider)))
            return {**data, "holds": False, "outcome": "error", "verdict": verdict}
        judgement = judge(self.report, **self.limits)
        outcome, doubt = judgement.outcome, judgement.doubt
        if self.searched:
            data["least_friction"] = self.report.friction if outcome == "held" else None
        return {
            **data,
            "holds": outcome == "held",
            "outcome": outcome,
            "verdict": as_options(judgement.verdict()),
            **self.report.to_dict(),
            "doubt": doubt and as_options(doubt),
        }


def one_line(error: Exception, typed: Iterable[str]) -> str:
    """Return an error's message on one line, as `as_options` spells it."""
    text = (
        f"{error.filename}: {error.strerror}" if isinstance(error, OSError) and error.filename else str(error)
    )
    return re.sub(r"\s*\n\s*", " ", as_options(text, typed).strip())


def as_options(text: str, typed: Iterable[str] = ()) -> str:
    """Return a text with `time_unit="us"` spelled as `--time-unit us`, and so on.

    What the user `typed`, such as the name of a file, stays as it is.
    """
    kept = [found.span() for each in typed if "=" in each for found in re.finditer(re.escape(each), text)]

    def option(match: re.Match[str]) -> str:
        if any(start <= match.start() < end for start, end in kept):
            return match[0]
        value = (
            shlex.quote(match[2]) if match[2] else _VALUES.get(match[3], re.sub("[(),]", "", match[3] or ""))
        )
        return f"--{match[1].replace('_', '-')} {value}".rstrip()

    return _ARGUMENT.sub(option, text)


def exit_status(results: list[Result]) -> int:
    outcomes = {result.to_dict()["outcome"] for result in results}
    if "error" in outcomes:
        return BAD_INPUT
    return FAILED if outcomes - {"held", "unsure"} else UNSURE if "unsure" in outcomes else HELD


def print_results(results: list[Result], *, as_json: bool) -> None:
    rows = [result.to_dict() for result in results]
    if as_json:
        print(json.dumps(rows[0] if len(rows) == 1 else rows, indent=2, allow_nan=False))
    elif len(rows) == 1:
        _print_report(rows[0], results[0].report)
    else:
        _print_table(rows)


def _least_friction(row: dict[str, Any]) -> str:
    if row["least_friction"] is not None:
        return f"The least friction that holds is {row['least_friction']:.3f}."
    return f"No friction holds it, because the load {_WHATEVER_THE_FRICTION[row['outcome']]}."


def _print_report(row: dict[str, Any], report: RideReport | Exception) -> None:
    assert isinstance(report, RideReport)  # the error of a single ride is raised
    if "least_friction" in row and row["outcome"] != "unsure":
        print(_least_friction(row))
    print(_HEADINGS.get(row["outcome"], "FAILS: ") + row["verdict"])
    for name, value in figures(report).items():
        print(f"  {name:<19}{value}")


def _print_table(rows: list[dict[str, Any]]) -> None:
    searched, lashed, walled = (
        any(key in row and row[key] not in ([], {}) for row in rows)
        for key in ("least_friction", "peak_tensions", "wall_forces")
    )
    measures = ["needed", "slip (mm)", *["tension (N)"] * lashed, *["wall (N)"] * walled]
    table = [["motion", "rider", "least friction" if searched else "friction", *measures, "outcome"]]
    for row in rows:
        cells = [*["-"] * len(measures), f"error: {row['verdict']}"]
        if row["outcome"] != "error":
            cells = [
                friction_text(row["friction_needed"]),
                f"{1000 * row['max_slip']:,.2f}",
                *[f"{row['peak_tension']:,.1f}"] * lashed,
                *[f"{max(row['wall_forces'].values(), default=0.0):,.1f}"] * walled,
            ]
            cells.append(row["outcome"] + (f": {row['doubt']}" if row["doubt"] else ""))
        friction = row.get("least_friction", row["friction"])
        missing = "none" if "least_friction" in row and row["outcome"] != "unsure" else "-"
        table.append(
            [row["motion"], row["rider"], missing if friction is None else f"{friction:.3g}", *cells]
        )
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    for cells in table:
        print("  ".join(cell.ljust(width) for cell, width in zip(cells, widths, strict=True)).rstrip())
    print(f"{sum(row['holds'] for row in rows)} of {len(rows)} held.")
