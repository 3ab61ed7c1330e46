"""Rows of a table, as spreadsheets and editors save it: delimited text, or an .xlsx workbook."""

import _csv
import csv
import io
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import chain, islice
from typing import NamedTuple

from egocast.core.errors import EgocastError, LimitError, Problems, some
from egocast.core.locations import Location
from egocast.datasets.notation import Notation
from egocast.datasets.text_files import decode, read_bytes

DELIMITERS = ",;\t|"
ZIP_SIGNATURE = b"PK\x03\x04"  # As an .xlsx file starts.
OLD_EXCEL_SIGNATURE = b"\xd0\xcf\x11\xe0"  # As an .xls file does, or one with a password.
MOST_ROWS = 2_000_000
MOST_ROWS_ABOVE_HEADER = 50
MOST_CHARACTERS_TO_HEADER = 100_000
# A dash before a plain word, as in a YouTube id, can compute nothing.
FORMULA = re.compile(r"[=+@].|-.*[^\w .-]")
# Colour codes, control characters and zero-width spaces, which would make two classes look alike.
INVISIBLE = re.compile(
    r"\x1b\[[\d;]*m|[\x00-\x08\x0e-\x1f\x7f\u200b\u200e\u200f\u202a-\u202e\ufeff]"
)
ALREADY_CLEAN = re.compile(r"[!-&(-~]*")  # ASCII without spaces or apostrophes.


class Row(NamedTuple):
    origin: str
    cells: dict[str, str]
    notation: Notation


class _Header(NamedTuple):
    number: int
    names: list[str]
    found: int
    """How many of the required columns it names."""


def read_rows(
    path: Location, required: Sequence[str], problems: Problems, *, optional: Sequence[str] = ()
) -> list[Row]:
    """Return the rows below the header that names the required columns, in any order and case."""
    content = read_bytes(path)
    if content.startswith(OLD_EXCEL_SIGNATURE):
        raise EgocastError(f"{path} is an old or locked workbook; save it as .xlsx or as CSV.")
    read = _read_workbook if content.startswith(ZIP_SIGNATURE) else _read_delimited
    header, lines, delimiter = read(content, path, required)
    columns = _find_columns(path, header, required, optional)

    names, places, width = list(columns), list(columns.values()), len(header.names)
    padding, clean, prefix = [""] * (max(places) + 1), cache(_clean), f"{path}, row "
    rows, notation = [], Notation(delimiter)
    for number, cells in islice(enumerate(lines, start=1), header.number, MOST_ROWS):
        if len(cells) < len(padding):
            cells += padding
        wanted = [cells[place] for place in places]
        if not ALREADY_CLEAN.fullmatch("".join(wanted)):
            wanted = list(map(clean, wanted))
        # In a workbook, a note beside the table cannot have come from a cell that was split.
        if len(cells) > width and read is _read_delimited and any(map(str.strip, cells[width:])):
            problems.add(
                f"{prefix}{number}: {len(cells)} cells under {width} columns; "
                f"put quotes around a value that contains {delimiter!r}."
            )
        # Blank rows are passed over, and so are the headers of tables that were joined.
        elif any(wanted) and (wanted[0].lower() != names[0] or [*map(str.lower, wanted)] != names):
            notation.rows.append(dict(zip(names, wanted, strict=True)))
            rows.append(Row(f"{prefix}{number}", notation.rows[-1], notation))
    if next(lines, None) is not None:
        raise _too_long(path)
    return rows


def as_text(cell: str) -> str:
    """Keep a spreadsheet from running a label as a formula. Reading takes the quote off again."""
    return f"'{cell}" if FORMULA.match(cell) else cell


def as_csv(rows: Iterable[Iterable[object]]) -> str:
    """Return a table whose text stays text in a spreadsheet."""
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(
        [as_text(cell) if isinstance(cell, str) else cell for cell in row] for row in rows
    )
    return text.getvalue()


def _read_workbook(
    content: bytes, path: Location, required: Sequence[str]
) -> tuple[_Header, Iterator[list[str]], str]:
    """Take the one sheet that has the columns. Its numbers come as they would in a CSV."""
    from egocast.datasets.workbooks import read_sheets  # openpyxl is slow to import.

    sheets = read_sheets(content, path)
    tops = {name: list(islice(rows, MOST_ROWS_ABOVE_HEADER)) for name, rows in sheets.items()}
    headers = {name: _find_header(top, required) for name, top in tops.items()}
    fitting = [repr(name) for name, header in headers.items() if header.found == len(required)]
    if len(fitting) > 1:
        raise EgocastError(
            f"{path}: the sheets {some(fitting)} each have the columns {','.join(required)}; "
            "join them, or hide all but one."
        )
    if not headers:
        return _find_header([], required), iter(()), ","
    name = max(headers, key=lambda name: headers[name].found)
    return headers[name], chain(tops[name], sheets[name]), ","


def _read_delimited(
    content: bytes, path: Location, required: Sequence[str]
) -> tuple[_Header, Iterator[list[str]], str]:
    """Take the delimiter that gives the columns."""
    text = decode(content, path)
    if text.count("\n") > MOST_ROWS:
        raise _too_long(path)
    top = text[:MOST_CHARACTERS_TO_HEADER]
    headers = {each: _find_header(_split(top, each), required) for each in DELIMITERS}
    delimiter = max(headers, key=lambda each: headers[each].found)
    header = headers[delimiter]
    return header, _whole_rows(path, text, delimiter, len(header.names)), delimiter


def _too_long(path: Location) -> LimitError:
    return LimitError(f"{path} has more than the limit of {MOST_ROWS:,} rows.")


def _find_header(lines: Iterable[list[str]], required: Sequence[str]) -> _Header:
    """Return the first of the rows that name the most required columns."""
    headers = []
    for number, cells in enumerate(islice(lines, MOST_ROWS_ABOVE_HEADER), start=1):
        if any(names := [_clean(cell).lower() for cell in cells]):
            headers.append(_Header(number, names, len({*required} & {*names})))
    return max(headers, key=lambda header: header.found, default=_Header(0, [], 0))


def _find_columns(
    path: Location, header: _Header, required: Sequence[str], optional: Sequence[str]
) -> dict[str, int]:
    origin, names = f"{path}, row {header.number}", header.names
    if not names:
        raise EgocastError(f"{path} is empty; it needs the columns {','.join(required)}.")
    if missing := [column for column in required if column not in names]:
        raise EgocastError(
            f"{origin}: no column {', '.join(missing)} in {','.join(names)[:200]!r}; "
            f"it needs {','.join(required)}."
        )
    if repeated := [column for column in (*required, *optional) if names.count(column) > 1]:
        raise EgocastError(f"{origin}: two columns are named {repeated[0]}; keep one.")
    return {column: names.index(column) for column in (*required, *optional) if column in names}


def _whole_rows(path: Location, text: str, delimiter: str, columns: int) -> Iterator[list[str]]:
    """Like `_split`, but refuse a cell that has swallowed the rows after it."""
    reader, number, lines_read = _split(text, delimiter), 1, 0
    try:
        for cells in reader:
            if reader.line_num > lines_read + 1:
                later = (line for cell in cells for line in cell.splitlines()[1:])
                if any(line.count(delimiter) >= max(1, columns - 2) for line in later):
                    raise csv.Error
            yield cells
            number, lines_read = number + 1, reader.line_num
    except csv.Error as error:
        raise EgocastError(
            f"{path}, row {number}: a quote opens here and runs on; close it."
        ) from error


def _split(text: str, delimiter: str) -> "_csv.Reader":
    return csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)


def _clean(cell: str) -> str:
    cell = " ".join(INVISIBLE.sub("", cell).split())
    return unicodedata.normalize("NFC", cell[1:] if cell == as_text(cell[1:]) else cell)
