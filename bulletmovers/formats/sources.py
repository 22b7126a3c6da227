"""A text file, or a sheet of a workbook, as text."""

import datetime
import itertools
from collections.abc import Callable
from pathlib import Path

import charset_normalizer
import pandas as pd
from python_calamine import CalamineError

from bulletmovers.core import checks
from bulletmovers.formats.options import MAX_BYTES, MAX_LINES

_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
# Latin-1 stands in for Windows-1252, which has the same ° and µ, and which UTF-8 is easily mistaken for.
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "latin_1"]
_ANY_MESS = 10.0  # a table is mostly digits and punctuation, which the detector would reject as no language
_TITLES = 200  # rows of a sheet that are searched for a header


def read_text(path: Path, sheet: str | int | None, has_header: Callable[[str], bool]) -> str:
    """A sheet comes with tabs between its cells. Of several, it is the one that `has_header`."""
    _check_size(path)
    if path.suffix.lower() in _WORKBOOKS:
        return _sheet_text(path, sheet, has_header)
    if sheet is not None:
        raise ValueError(f"sheet= is for a workbook, whose name ends in one of {', '.join(_WORKBOOKS)}")
    return str(charset_normalizer.from_path(path, cp_isolation=_ENCODINGS, threshold=_ANY_MESS).best())


def _check_size(path: Path) -> None:
    size = path.stat().st_size
    if size > MAX_BYTES:
        raise ValueError(f"it has {size:,} bytes, and the limit is {MAX_BYTES:,}")
    if size > MAX_LINES:
        with path.open("rb") as file:
            blocks = iter(lambda: file.read(1 << 22), b"")
            counts = itertools.accumulate(block.count(b"\n") or block.count(b"\r") for block in blocks)
            if any(count > MAX_LINES for count in counts):
                raise ValueError(f"it has more than the limit of {MAX_LINES:,} lines")


def _sheet_text(path: Path, sheet: str | int | None, has_header: Callable[[str], bool]) -> str:
    try:
        with pd.ExcelFile(path, engine="calamine") as book:
            return _as_text(book, _choose(book, sheet, has_header))
    except CalamineError as error:
        raise ValueError(f"it cannot be opened as a workbook: {error}") from None


def _choose(book: pd.ExcelFile, sheet: str | int | None, has_header: Callable[[str], bool]) -> str:
    names = [str(name) for name in book.sheet_names]
    if sheet is None:
        starts = {name: _as_text(book, name, _TITLES) for name in names} if len(names) > 1 else {}
        filled = [name for name, text in starts.items() if text.strip()] or names[:1]
        found = [name for name in filled if has_header(starts.get(name, ""))] or filled
        if len(found) > 1:
            raise ValueError(
                "it has several sheets; give " + " or ".join(f'sheet="{name}"' for name in found)
            )
        return found[0]
    if isinstance(sheet, int) and sheet < len(names):
        return names[sheet]
    for name in names:
        if name.casefold() == str(sheet).casefold():
            return name
    raise ValueError(f"it has no sheet {checks.show(sheet)}; its sheets are {', '.join(map(repr, names))}")


def _as_text(book: pd.ExcelFile, name: str, rows: int | None = None) -> str:
    cells = pd.read_excel(book, name, header=None, dtype=object, na_filter=False, nrows=rows)
    return cells.map(_plain).to_csv(sep="\t", header=False, index=False, lineterminator="\n")


def _plain(cell: object) -> object:
    return cell.total_seconds() if isinstance(cell, datetime.timedelta) else cell
