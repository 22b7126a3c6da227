"""Files that the library writes: their names are checked first, and each is written whole or not at all."""

import os
import shutil
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from bulletmovers.core import checks

FIGURE_SUFFIXES = (
    ".png", ".svg", ".pdf", ".jpg", ".jpeg", ".webp", ".tif", ".tiff", ".eps", ".ps", ".svgz", ".pgf",
)  # fmt: skip
"""The kinds of file in which matplotlib saves a figure."""


def checked_output(name: str, file: Any, suffixes: tuple[str, ...], inputs: Iterable[str] = ()) -> Path:
    """Check an argument that names a file to write. This is done before a long run, and not after it.

    Args:
        name: the argument's name.
        file: its value.
        suffixes: those that suit what will be written.
        inputs: the files that the run reads. None of them may be the output, under any name.
    """
    if not isinstance(file, (str, os.PathLike)):
        raise TypeError(f"{name} must be a file name or a path, got {checks.show(file)}")
    path, typed = Path(file).absolute(), os.fspath(file)
    if path.exists() and any(os.path.exists(each) and path.samefile(each) for each in inputs):
        raise ValueError(f"{name} is {typed}, which is also an input, and would be overwritten")
    if path.suffix.lower() not in suffixes:
        raise ValueError(f"{name} must end in {' or '.join(suffixes[:4])}, got {checks.show(typed)}")
    if path.is_dir():
        raise ValueError(f"cannot write {name}: {typed} is a folder")
    if not path.parent.is_dir():
        raise ValueError(f"cannot write {name}: {typed} cannot be written until its folder exists")
    if not os.access(path.resolve().parent, os.W_OK) or (path.exists() and not os.access(path, os.W_OK)):
        raise ValueError(f"cannot write {name}: {typed} or its folder is read-only")
    return path


def write_whole(path: Path, write: Callable[[Path], object]) -> None:
    """Have `write` make a draft of a file, and then put that in its place.

    If writing fails or is interrupted, the file that was there stays as it was. A link is written through.
    """
    target = path.resolve()
    try:
        with tempfile.TemporaryDirectory(prefix=".draft-", dir=target.parent) as folder:
            write(draft := Path(folder, path.name))
            if target.exists():
                shutil.copymode(target, draft)
            draft.replace(target)
    except OSError as error:  # it names the draft, or no file at all
        raise OSError(error.errno, error.strerror or str(error), os.fspath(path)) from error
