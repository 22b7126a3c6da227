"""Checks of command-line arguments."""

import argparse
import os
from pathlib import Path

from bulletmovers.core.errors import require


def output_file(text: str) -> Path:
    """A file that can be written, checked before a long run rather than after it."""
    path = Path(text)
    if path.is_dir():
        raise argparse.ArgumentTypeError(f"{text} is a folder")
    if not path.parent.is_dir() or not os.access(path.parent, os.W_OK):
        raise argparse.ArgumentTypeError(f"cannot write in the folder {path.parent}")
    return path


def check_plot(path: Path) -> None:
    require("--plot", "matplotlib")
    from matplotlib.backend_bases import FigureCanvasBase

    if path.suffix[1:].lower() not in FigureCanvasBase.get_supported_filetypes():
        raise ValueError(f"--plot needs a name that ends in .png, .svg or .pdf, not {path.suffix!r}")
