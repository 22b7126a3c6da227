"""Turning a motion file's cells into numbers and times."""

import contextlib
import re
from collections.abc import Callable, Sequence
from datetime import datetime, timedelta, timezone
from decimal import Decimal
from typing import TypeVar

import numpy as np

from bulletmovers.core.checks import LARGEST, Array

_TIDY = str.maketrans({"\u2212": "-", "\u00a0": " ", "\u202f": " ", "\u2019": "'"})
_NUMBER = {
    mark: re.compile(
        rf"[-+]?(([1-9]\d{{0,2}}([{other} ']\d{{3}})+|\d+)([{mark}]\d*)?|[{mark}]\d+)"
        r"([eE][-+]?\d{1,3})?",
        re.ASCII,
    )
    for mark, other in (".,", ",.")
}
_STAMP = re.compile(
    r"(?:(\d{4})[-/](\d\d?)[-/](\d\d?)[T _]+)?(\d\d?):(\d\d):(\d\d)(?:[.,](\d+))?"
    r" ?(?:Z|UTC|([-+]\d\d):?(\d\d)?)?",
    re.ASCII | re.IGNORECASE,
)
_N = TypeVar("_N")
_EPOCH = datetime(1970, 1, 1, tzinfo=timezone.utc)


class BadCell(Exception):
    """A cell cannot be read. The arguments are its row in the batch, and what it should have been."""


def is_number(cell: str) -> bool:
    return any(pattern.fullmatch(_tidy(cell)) for pattern in _NUMBER.values())


def is_stamp(cell: str) -> bool:
    return _STAMP.fullmatch(cell.strip()) is not None


def decimal_mark(columns: Sequence[Sequence[str]], delimiter: str | None) -> str | None:
    """Whether these cells use a decimal point or a decimal comma; None if that cannot be told."""
    texts = ["\n".join(cells) for cells in columns]
    if not any("," in text for text in texts) and (
        delimiter != ";" or not any("." in text for text in texts)
    ):
        return "."
    votes = dict.fromkeys(_NUMBER, 0)
    for cells in columns:
        for cell in map(_tidy, cells):
            fits = [mark for mark, pattern in _NUMBER.items() if pattern.fullmatch(cell)]
            if len(fits) == 1:
                votes[fits[0]] += 1
    mark, other = sorted(votes, key=lambda key: -votes[key])
    # In a column that never shows the decimal mark, 1.234 could be a thousand times either way.
    grouped = any(
        other in text
        and mark not in text
        and all(pattern.fullmatch(_tidy(cell)) for cell in cells for pattern in _NUMBER.values())
        for text, cells in zip(texts, columns, strict=True)
    )
    return mark if votes[mark] and not grouped else None


def numbers(cells: Sequence[str], mark: str) -> Array:
    values = np.array(_parsed(cells, mark, float))
    bad = np.flatnonzero(~(np.abs(values) <= LARGEST))
    if bad.size:
        raise BadCell(int(bad[0]), f"a number within ±{LARGEST:g}")
    return values


def instants(cells: Sequence[str], mark: str, stamped: bool) -> list[Decimal]:
    """Times as exact decimals: a float would lose the low digits of an epoch in nanoseconds."""
    if not stamped:
        return _parsed(cells, mark, Decimal)
    result = []
    for row, cell in enumerate(cells):
        try:
            result.append(_seconds(cell))
        except ValueError:
            raise BadCell(row, "an ISO time stamp such as 2024-05-31T12:00:00.25") from None
    return result


def since(times: Sequence[Decimal], start: Decimal) -> Array:
    values = np.array([float(time - start) for time in times])
    if not np.isfinite(values).all():
        raise BadCell(int(np.argmin(np.isfinite(values))), "a finite time")
    return values


def _tidy(cell: str) -> str:
    return cell.translate(_TIDY).strip()


def _parsed(cells: Sequence[str], mark: str, number: Callable[[str], _N]) -> list[_N]:
    text = "".join(cells)
    if re.fullmatch(rf"[-+0-9 {mark}]+" if number is Decimal else rf"[-+0-9eE {mark}]+", text):
        with contextlib.suppress(ValueError, ArithmeticError):  # the usual case, at a tenth of the cost
            return list(map(number, cells if mark == "." else [cell.replace(mark, ".") for cell in cells]))
    plain, digits = [], str.maketrans(mark, ".", "., '".replace(mark, ""))
    for row, cell in enumerate(map(_tidy, cells)):
        if not _NUMBER[mark].fullmatch(cell):
            raise BadCell(row, "a number")
        plain.append(cell.translate(digits))
    return list(map(number, plain))


def _seconds(cell: str) -> Decimal:
    match = _STAMP.fullmatch(cell.strip())
    if match is None:
        raise ValueError(cell)
    year, month, day, hour, minute, second, fraction, zone_hours, zone_minutes = match.groups()
    date = int(year or 1970), int(month or 1), int(day or 1)
    moment = datetime(*date, int(hour), int(minute), int(second), tzinfo=timezone.utc)
    if zone_hours:
        moment -= timedelta(hours=int(zone_hours), minutes=int(zone_hours[0] + (zone_minutes or "0")))
    return Decimal((moment - _EPOCH) // timedelta(seconds=1)) + Decimal(f"0.{fraction or 0}")
