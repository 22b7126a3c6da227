"""Keeping the engine's own prints, which come from C, out of a program's output."""

import contextlib
import ctypes
import os
import sys
from collections.abc import Iterator

STDOUT, STDERR = 1, 2


@contextlib.contextmanager
def silenced(descriptor: int) -> Iterator[None]:
    """Discard all that is written to a file descriptor during the block."""
    _flush()
    try:
        original = os.dup(descriptor)
    except OSError:  # closed already, as in a windowed program
        yield
        return
    try:
        with open(os.devnull, "wb") as sink:
            os.dup2(sink.fileno(), descriptor)
        yield
    finally:
        _flush()
        os.dup2(original, descriptor)
        os.close(original)


def _flush() -> None:
    for stream in (sys.stdout, sys.stderr):
        if stream is not None:
            stream.flush()
    with contextlib.suppress(OSError):  # C keeps buffers of its own
        ctypes.CDLL("ucrtbase" if sys.platform == "win32" else None).fflush(None)
