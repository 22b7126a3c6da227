"""A progress bar on standard error, for work that may take long."""

import contextlib
import importlib.util
import multiprocessing
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import Any

from bulletmovers.core.errors import require

_PATIENCE = 2.0  # s before a bar appears, so that short runs print none
_OUTER: ContextVar[Callable[[float], object] | None] = ContextVar("_OUTER", default=None)


@contextlib.contextmanager
def progress(label: str, *, at_once: bool = False) -> Iterator[Callable[[float], object]]:
    """Show a progress bar, if tqdm is there. The block gets a function that takes the fraction done.

    There is one bar at a time, so a part of some longer work only keeps that one's clock going. A worker of a
    pool or a cluster shows none.
    """
    is_worker = multiprocessing.parent_process() or threading.current_thread() is not threading.main_thread()
    if (outer := _OUTER.get()) or is_worker or importlib.util.find_spec("tqdm") is None:
        yield lambda fraction: outer and outer(0.0)
        return
    due, bar = time.monotonic() + (0.0 if at_once else _PATIENCE), None

    def show(fraction: float) -> None:
        nonlocal bar
        done = min(1000, round(1000 * fraction))
        if bar is not None:
            bar.update(max(0, done - bar.n))
        elif time.monotonic() >= due:
            bar = stack.enter_context(_bar(label, done))

    with contextlib.ExitStack() as stack:
        stack.callback(_OUTER.reset, _OUTER.set(show))
        yield show


def _bar(label: str, done: int) -> Any:
    require("A progress bar", "tqdm")
    from tqdm import tqdm

    layout = "{desc} {percentage:3.0f}% |{bar}| {elapsed} < {remaining}"
    interval = 0.5 if sys.stderr.isatty() else 10.0  # s. A log keeps every redraw.
    return tqdm(total=1000, initial=done, desc=label, bar_format=layout, mininterval=interval, miniters=0)
