"""Types for command-line arguments."""

import argparse
import os
from pathlib import Path


def output_file(text: str) -> Path:
    """A file that can be written, checked before a long run rather than after it."""
    path = Path(text)
    if path.is_dir():
        raise argparse.ArgumentTypeError(f"{text} is a folder")
    if not path.parent.is_dir() or not os.access(path.parent, os.W_OK):
        raise argparse.ArgumentTypeError(f"cannot write in the folder {path.parent}")
    return path
