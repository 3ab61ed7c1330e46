"""Times as people write them."""

import re
import unicodedata

from egocast.core.actions import Span
from egocast.core.errors import Problems
from egocast.datasets.sheets import Row

TIME = re.compile(r"(?:(?:(\d+):)?(\d+):)?((?:\d+\.?\d*|\.\d+)(?:e[+-]?\d{1,2})?)(?: ?s)?", re.I)
MOST_CHARACTERS = 40
# A point or a comma surely groups digits only where the other one follows it.
GROUPED = re.compile(r"\d{1,3}([,. '])\d{3}(?:\1\d{3})*(?:(?!\1)[.,]\d+|(?<=[ ']\d{3}))")


def parse_seconds(text: str) -> float | None:
    """Read `62.5`, `62,5`, `1,062.5`, `1:02.5` or `00:01:02.50`. Return None for anything else."""
    if len(text) > MOST_CHARACTERS:
        return None
    if not (match := TIME.fullmatch(text) or TIME.fullmatch(_plain(text))):
        return None
    hours, minutes, rest = match.groups()
    seconds = float(rest)
    if minutes:
        if seconds >= 60 or (hours and float(minutes) >= 60):
            return None
        seconds += 60 * float(minutes) + 3600 * float(hours or 0)
    # Rounding to microseconds makes 1:02.3 the very same number as 62.3.
    return round(seconds * 1e6) / 1e6


def _plain(text: str) -> str:
    text = unicodedata.normalize("NFKC", text)
    if grouped := GROUPED.fullmatch(text):
        text = text.replace(grouped[1], "")
    return text.replace(",", ".")


def read_span(row: Row, start_column: str, stop_column: str, problems: Problems) -> Span | None:
    """Return a row's start and stop, or add to `problems` what is wrong with them."""
    start, stop = _time(row, start_column, problems), _time(row, stop_column, problems)
    if start is None or stop is None:
        return None
    if stop <= start:
        problems.add(
            f"{row.origin}: {stop_column} is {row.cells[stop_column]}, but {start_column} is "
            f"{row.cells[start_column]}; a segment must stop after it starts."
        )
        return None
    return start, stop


def _time(row: Row, column: str, problems: Problems) -> float | None:
    text = row.cells[column]
    if ":" not in text and row.notation.is_ambiguous(text):
        problems.add(
            f"{row.origin}: {column} is {text!r}, which can be read two ways; "
            f"write {text}0 if that is a fraction, or else {text.replace(text[-4], '')}."
        )
        return None
    seconds = parse_seconds(text)
    if seconds is None:
        problems.add(
            f"{row.origin}: {column} is {text!r}; "
            "use seconds from the video's start, such as 62.5, or 00:01:02.50."
        )
    return seconds
