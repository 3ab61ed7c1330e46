"""Captions made elsewhere, from a table."""

from collections.abc import Sequence

from egocast.core.actions import Recording
from egocast.core.errors import Problems, some
from egocast.core.locations import Location
from egocast.datasets.matching import match_rows, place
from egocast.datasets.sheets import read_rows


def read_captions(
    path: Location, recordings: Sequence[Recording], problems: Problems
) -> list[tuple[str, ...]]:
    """Return the caption of each segment of each recording."""
    rows = read_rows(path, ("video", "start", "stop", "caption"), problems)
    captions, missing = [], []
    for recording, own in zip(recordings, match_rows(rows, recordings, problems).rows, strict=True):
        spans = recording.spans
        # Segments of the same times show the same, so one row serves them all.
        found = {span: row.cells["caption"] for span, row in zip(spans, own, strict=True) if row}
        captions.append(tuple(found.get(span, "") for span in spans))
        missing += [place(recording.name, span) for span in spans if span not in found]
    if missing:
        problems.add(f"{path} has no caption for {some(missing)}; every segment needs a row.")
    return captions
