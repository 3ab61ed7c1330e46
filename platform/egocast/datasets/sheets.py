"""Rows of a delimited text file, as spreadsheets and editors save it."""

import csv
import io
import itertools
import logging
import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from bs4.dammit import UnicodeDammit

from egocast.core.errors import EgocastError, Problems

DELIMITERS = ",;\t|"
ZIP_SIGNATURE = "PK\x03\x04"  # As an .xlsx file starts.
MOST_ROWS_ABOVE_HEADER = 50
# A dash before a plain word, as in a YouTube id, can compute nothing.
FORMULA = re.compile(r"[=+@].|-.*[^\w .-]")
# Colour codes, control characters and zero-width spaces, which would make two classes look alike.
INVISIBLE = re.compile(r"\x1b\[[\d;]*m|[\x00-\x08\x0e-\x1f\x7f\u200b\ufeff]")


@dataclass(frozen=True)
class Row:
    origin: str
    cells: dict[str, str]
    thousands_mark: str
    """What may group digits in this file, since it is not its decimal mark."""


def read_text(path: Path) -> str:
    try:
        text = UnicodeDammit(path.read_bytes(), user_encodings=["utf-8", "windows-1252"])
    except OSError as error:
        raise EgocastError(f"Cannot read {path}: {error.strerror}.") from error
    if text.unicode_markup is None or text.unicode_markup.startswith(ZIP_SIGNATURE):
        raise EgocastError(f"{path} is not a text file; save it as CSV in UTF-8.")
    if not (text.original_encoding or "utf").startswith("utf"):
        logging.getLogger("egocast").warning(
            f"{path} is read as {text.original_encoding}; "
            "if its labels come out wrong, save it as UTF-8."
        )
    return text.unicode_markup


def read_lines(path: Path) -> Iterator[tuple[str, str]]:
    """Yield the origin and text of each line that is not blank."""
    for number, line in enumerate(read_text(path).splitlines(), start=1):
        if line.strip():
            yield f"{path}, row {number}", line.strip()


def read_rows(
    path: Path, required: Sequence[str], problems: Problems, *, optional: Sequence[str] = ()
) -> Iterator[Row]:
    """Yield the rows below the header that names the required columns, in any order and case."""
    text = read_text(path)
    try:
        delimiter, header_number, header = _find_header(path, text, required)
    except csv.Error as error:
        raise EgocastError(f"{path} is not a CSV file ({error}); check its quotes.") from error
    between = f"[{re.escape(delimiter)}\r\n]"
    has_decimal_commas = delimiter != "," and re.search(
        rf'{between}"?[\d.]+,\d+"?(?:{between}|$)', text
    )
    mark = "." if has_decimal_commas else ","
    columns = {name: header.index(name) for name in (*required, *optional) if name in header}
    rows = _whole_rows(path, text, delimiter, len(header))
    for number, cells in itertools.islice(rows, header_number, None):
        origin = f"{path}, row {number}"
        cells += [""] * (len(header) - len(cells))
        wanted = {name: _clean(cells[index]) for name, index in columns.items()}
        if any(map(str.strip, cells[len(header) :])):
            problems.add(
                f"{origin}: {len(cells)} cells under {len(header)} columns; "
                f"put quotes around a value that contains {delimiter!r}."
            )
        # Blank rows are passed over, and so are the headers of tables that were joined.
        elif any(wanted.values()) and any(cell.lower() != name for name, cell in wanted.items()):
            yield Row(origin, wanted, mark)


def _find_header(path: Path, text: str, required: Sequence[str]) -> tuple[str, int, list[str]]:
    candidates = [
        (delimiter, number, [_clean(cell).lower() for cell in cells])
        for delimiter in DELIMITERS
        for number, cells in itertools.islice(_split(text, delimiter), MOST_ROWS_ABOVE_HEADER)
    ]
    if not candidates:
        raise EgocastError(f"{path} is empty; it needs the columns {','.join(required)}.")
    delimiter, number, header = max(candidates, key=lambda found: len({*required} & {*found[2]}))
    if missing := [column for column in required if column not in header]:
        raise EgocastError(
            f"{path}, row {number}: no column {', '.join(missing)} in "
            f"{delimiter.join(header)[:200]!r}; it needs {','.join(required)}."
        )
    if repeated := [column for column in required if header.count(column) > 1]:
        raise EgocastError(f"{path}, row {number}: two columns are named {repeated[0]}; keep one.")
    return delimiter, number, header


def _whole_rows(
    path: Path, text: str, delimiter: str, columns: int
) -> Iterator[tuple[int, list[str]]]:
    """Like `_split`, but refuse a cell that has swallowed the rows after it."""
    number = 0
    try:
        for number, cells in _split(text, delimiter):
            later_lines = (line for cell in cells if "\n" in cell for line in cell.splitlines()[1:])
            if any(
                line.count(delimiter) >= columns - 2 and delimiter in line for line in later_lines
            ):
                number -= 1
                raise csv.Error
            yield number, cells
    except csv.Error as error:
        raise EgocastError(
            f"{path}, row {number + 1}: a quote opens here and runs on; close it."
        ) from error


def _split(text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    rows = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    return enumerate(rows, start=1)


def as_text(cell: str) -> str:
    """Keep a spreadsheet from running a label as a formula. Reading takes the quote off again."""
    return f"'{cell}" if FORMULA.match(cell) else cell


def _clean(cell: str) -> str:
    cell = " ".join(INVISIBLE.sub("", cell).split())
    return unicodedata.normalize("NFC", cell[1:] if cell == as_text(cell[1:]) else cell)
