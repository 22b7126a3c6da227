"""What a file's times mean."""

from collections.abc import Callable, Mapping

import numpy as np
from numpy.typing import NDArray

from bulletmovers.core.checks import Array
from bulletmovers.formats.columns import Column

_EPOCHS = (1e9, 4e9)  # s; Unix times from 2001 to 2096
_SERIAL_DATES = (36526, 73051)  # a spreadsheet's count of days, from 2000 to 2100
_SLOWEST = 60.0  # s between samples, beyond which a guessed time unit is not believed
_OVERTAKEN = 0.5  # s by which a message may arrive out of turn


def in_seconds(
    values: Mapping[str, Array], by_role: Mapping[str, Column], size: float | None, start: float | None
) -> Array:
    """`size` is that of the time's unit, if it is known. `start` is the first time, or None for dates."""
    times = values["time"]
    if start is not None:
        times = times * (size or _unit(by_role["time"], start, times))
    return times + 1e-9 * values["nanosec"] if "nanosec" in values else times


def _unit(column: Column, start: float, times: Array) -> float:
    """Seconds, unless the times are too large for that, and are a Unix time in exactly one other unit."""
    step = float(np.median(np.diff(times))) if len(times) > 1 else 0.0
    maybe_days = _SERIAL_DATES[0] <= start < _SERIAL_DATES[1] and 0 < step < 9e-4
    if abs(start) < _EPOCHS[1] and step <= _SLOWEST and not maybe_days:
        return 1.0
    if column.is_stamp and column.name.lower().startswith("field.") and step > _SLOWEST:
        return 1e-9  # as rostopic writes it, also for a simulation's clock that starts at 0
    for size in (1e-3, 1e-6, 1e-9):
        if _EPOCHS[0] <= start * size < _EPOCHS[1] and step * size <= _SLOWEST:
            return size
    raise ValueError(
        f"the column {column.name!r} has no unit, and from {start:g} in steps of {step:g} "
        "it may not be seconds; give time_unit= as s, ms, us, ns or days"
    )


def order_of(times: Array, place: Callable[[int], str], *, by_sender: bool) -> NDArray[np.intp] | slice:
    """The rows in the order of time. Only messages stamped `by_sender` may be a little out of it."""
    if by_sender and len(times) > 1 and not np.ptp(times):
        raise ValueError("every header has the same stamp; give rate= in Hz in place of the stamps")
    behind = np.maximum.accumulate(times) - times
    if (back := np.flatnonzero(behind > (_OVERTAKEN if by_sender else 0.0))).size:
        raise ValueError(
            f"{place(back[0])} goes back in time by {behind[back[0]]:g} s; sort the rows or split the file, "
            "or if the rows are in order and evenly spaced, give rate= in Hz"
        )
    return np.argsort(times, kind="stable") if behind.any() else slice(None)
