"""Columns of cells as numbers and times. pandas reads them; a cell that it cannot read becomes NaN."""

import io
import re
from collections.abc import Sequence
from decimal import Decimal
from typing import TypeAlias

import numpy as np
import pandas as pd

from bulletmovers.core.checks import Array

Cells: TypeAlias = "pd.Series[str]"

_MARKS = ".,"
_TYPOGRAPHY = str.maketrans({"\u2212": "-", "\u00a0": " ", "\u202f": " ", "\u2019": "'", "\x92": "'"})
_DATE_AND_CLOCK = r"^(.*?)[T_/,\s-]*(\d\d?:\d\d:\d\d.*)$"
_DAY = pd.Timedelta(days=1)


def numbers(cells: Cells, mark: str) -> Array:
    if cells.dtype.kind in "iuf":
        return cells.to_numpy(dtype=float)
    return pd.to_numeric(_plain(cells, mark), errors="coerce").to_numpy(dtype=float)


def _plain(cells: Cells, mark: str) -> Cells:
    """With a decimal point, an ASCII minus, and no marks between the thousands."""
    other, texts = _MARKS.replace(mark, ""), cells.astype("string").fillna("")
    if mark == "." and re.fullmatch(r"[-+.0-9eE]*", texts.str.cat()):
        return texts.astype(object)
    texts = texts.str.translate(_TYPOGRAPHY).str.strip()
    grouped = texts.str.match(rf"[-+]?[1-9]\d{{0,2}}(?:[{other} ']\d{{3}})+(?:[{mark}eE]|$)")
    texts = texts.mask(grouped, texts.str.replace(f"[{other} ']", "", regex=True))
    return texts.mask(texts.str.contains(other, regex=False), "").str.replace(mark, ".").astype(object)


def decimal_mark(columns: Sequence[Cells], delimiter: str | None) -> str | None:
    """Whether these cells use a decimal point or a decimal comma; None if that cannot be told."""
    texts = [cells.str.cat() for cells in columns]
    if not any("," in text or (delimiter == ";" and "." in text) for text in texts):
        return "."
    fits = {mark: [np.isfinite(numbers(cells.dropna(), mark)) for cells in columns] for mark in _MARKS}
    counts = {mark: sum(int(fit.sum()) for fit in fits[mark]) for mark in _MARKS}
    mark, other = sorted(_MARKS, key=lambda key: -counts[key])
    # In a column that never shows the decimal mark, 1.234 could be a thousand times either way.
    either = any(
        other in text and mark not in text and (one & two).all()
        for text, one, two in zip(texts, fits[mark], fits[other], strict=True)
    )
    return None if either or counts[mark] == counts[other] else mark


def offsets(cells: Cells, mark: str, start: Decimal | None) -> tuple[Array, Decimal | None]:
    """Numbers less `start`, or less the first of them, which is returned too.

    The difference is taken before rounding: a float would lose the nanoseconds of a Unix time.
    """
    text = "\n".join(cells.to_numpy(dtype=object, na_value="?")).encode().replace(mark.encode(), b",0.")
    others = text.translate(None, b"0123456789")
    if text[:1].isdigit() and not others.replace(b",.\n", b"").removesuffix(b",.").strip(b"\n"):
        # Plain digits are read as a whole part and a fraction, which is four times as fast as the rest.
        first = Decimal(cells.iloc[0].replace(mark, ".")) if start is None else start
        parts = pd.read_csv(io.BytesIO(b"whole,part\n" + text))
        if parts.whole.dtype.kind == "i" and 0 <= first < 2**63:
            return np.asarray((parts.whole - int(first)) + (parts.part.fillna(0) - float(first % 1))), first
    texts = _plain(cells, mark)
    values = pd.to_numeric(texts, errors="coerce").to_numpy(dtype=float, copy=True)
    if (good := np.isfinite(values)).any():
        exact = list(map(Decimal, texts[good]))
        start = exact[0] if start is None else start
        values[good] = [float(number - start) for number in exact]
    return values, start


def are_dates(cells: Cells) -> bool:
    return any(re.search(r"\d:\d\d", cell) for cell in cells.dropna().head(3))


def dates(cells: Cells) -> Array:
    """Seconds from the first of these clock times, which may have a date and a zone."""
    moments = pd.to_datetime(cells, format="ISO8601", utc=True, errors="coerce")
    if moments.isna().any():
        parts = cells.astype("string").str.strip().str.upper().str.extract(_DATE_AND_CLOCK)
        moments = _clock_times(parts[1]) + _days(parts[0])
    return (moments - moments.iloc[0]).to_numpy() / np.timedelta64(1, "s")


def _clock_times(clocks: Cells) -> "pd.Series[pd.Timestamp]":
    clocks = "1970-01-01 " + clocks.str.replace(",", ".").str.replace(r"\s*(UTC|GMT)$", "Z", regex=True)
    twelve_hours = clocks.str.contains("[AP]M").any()
    return pd.to_datetime(clocks, format="mixed" if twelve_hours else "ISO8601", utc=True, errors="coerce")


def _days(texts: Cells) -> "pd.Series[pd.Timedelta]":
    """From the first date. Only differences matter, so 01/02 needs a reading only if the date changes."""
    distinct = pd.Index(texts.dropna().unique())
    if len(distinct) < 2:
        return pd.Series(pd.Timedelta(0), texts.index)
    readings = [
        pd.to_datetime(distinct, format="mixed", dayfirst=first, errors="coerce") for first in (False, True)
    ]
    days, others = sorted((reading - reading[0] for reading in readings), key=lambda days: abs(days).max())
    year_first = bool(re.match(r"\d{4}", distinct[0]))
    if year_first:
        days = readings[0] - readings[0][0]
    elif not days.equals(others) and (abs(days[1:] - days[:-1]) > _DAY).any():
        raise ValueError(
            f"the dates {distinct[0]} and {distinct[1]} can be read with the day or the month first; "
            "write them as 2024-05-31"
        )
    return pd.to_timedelta(texts.map(pd.Series(days, distinct)))
