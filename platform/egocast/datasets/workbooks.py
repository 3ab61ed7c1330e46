"""The cells of an .xlsx workbook, as the text that they stand for."""

import io
import re
import warnings
import zipfile
import zlib
from collections.abc import Iterator
from datetime import datetime, time, timedelta
from typing import Any

import openpyxl

from egocast.core.errors import EgocastError
from egocast.core.locations import Location
from egocast.datasets.text_files import require_size

# openpyxl has no error of its own for a file that is damaged, or is some other archive.
UNREADABLE = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    OSError,
    RuntimeError,
    LookupError,
    SyntaxError,
    TypeError,
    ValueError,
)
HOURS_AND_MINUTES = re.compile(r"\[?hh?\]?:mm(;@)?", re.I)


def read_sheets(content: bytes, path: Location) -> dict[str, Iterator[list[str]]]:
    """Return the rows of each visible sheet, which are read only as they are asked for."""

    def rows(sheet: Any) -> Iterator[list[str]]:
        sheet.reset_dimensions()  # Some programs state them wrongly.
        try:
            for row in sheet.iter_rows():
                yield ["" if cell.value is None else _text(cell) for cell in row]
        except UNREADABLE as error:
            raise refusal from error

    refusal = EgocastError(f"{path} is not a whole .xlsx workbook; save it as .xlsx or as CSV.")
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            parts = (each for each in archive.infolist() if "/media/" not in each.filename)
            require_size(path, sum(each.file_size for each in parts))
        with warnings.catch_warnings(action="ignore"):  # About styles and other things unused here.
            book = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)
    except UNREADABLE as error:
        raise refusal from error
    return {each.title: rows(each) for each in book.worksheets if each.sheet_state == "visible"}


def _text(cell: Any) -> str:
    """Undo what a spreadsheet makes of typed text, where the cell's format still tells."""
    match cell.value:
        case str(text):
            return "" if cell.data_type == "e" else text  # An error such as #N/A is no label.
        case bool(truth):
            return str(truth).upper()
        case int(number) if set(cell.number_format) == {"0"}:
            return str(number).zfill(len(cell.number_format))
        case int(number) | float(number):
            return f"{number:.15g}"
        case time() as moment:
            return _clock(datetime.combine(datetime.min, moment) - datetime.min, cell.number_format)
        case timedelta() as length:
            return _clock(length, cell.number_format)
        case other:
            return str(other).removesuffix(" 00:00:00")


def _clock(length: timedelta, number_format: str) -> str:
    """A typed `1:02` is kept as hours and minutes. It is given back as it is shown."""
    minutes, seconds = divmod(length.total_seconds(), 60)
    shown = f"{minutes // 60:.0f}:{minutes % 60:02.0f}"
    if not seconds and HOURS_AND_MINUTES.fullmatch(number_format):
        return shown
    return f"{shown}:{seconds:06.3f}"
