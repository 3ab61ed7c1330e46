"""Class numbers and frame numbers in the benchmarks' tables."""

from egocast.core.errors import EgocastError
from egocast.datasets.sheets import Row


def whole_number(text: str) -> int | None:
    """Read `12`, or `12.0` and `1.2E+01` as spreadsheets write it."""
    try:
        number = float(text)
    except ValueError:
        return None
    return int(number) if number >= 0 and number.is_integer() else None


def read_number(row: Row, column: str, *, below: int | None = None) -> int:
    number = whole_number(text := row.cells[column])
    if number is None or (below is not None and number >= below):
        limit = "" if below is None else f" below {below}"
        raise EgocastError(f"{row.origin}: {column} is {text!r}; use a whole number{limit}.")
    return number
