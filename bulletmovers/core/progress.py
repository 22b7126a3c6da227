"""A progress bar on standard error, for work that may take long."""

import contextlib
import importlib.util
import sys
from collections.abc import Callable, Iterator

from bulletmovers.core.errors import require

_PATIENCE = 2.0  # s before a bar appears, so that short runs print none


@contextlib.contextmanager
def progress(label: str, *, at_once: bool = False) -> Iterator[Callable[[float], object]]:
    """Show a progress bar, if tqdm is there. The block gets a function that takes the fraction done."""
    if importlib.util.find_spec("tqdm") is None:
        yield lambda fraction: None
        return
    require("A progress bar", "tqdm")
    from tqdm import tqdm

    layout = "{desc} {percentage:3.0f}% |{bar}| {elapsed} < {remaining}"
    delay = 0.0 if at_once else _PATIENCE
    interval = 0.5 if sys.stderr.isatty() else 10.0  # s. A log keeps every redraw.
    with tqdm(total=1000, desc=label, bar_format=layout, delay=delay, mininterval=interval) as bar:
        yield lambda fraction: bar.update(min(1000, round(1000 * fraction)) - bar.n)
