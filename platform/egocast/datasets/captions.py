"""Captions made elsewhere, from a table."""

from bisect import bisect
from collections.abc import Sequence

from egocast.core.actions import Recording
from egocast.core.errors import Problems, some
from egocast.core.locations import Location
from egocast.datasets.sheets import read_rows
from egocast.datasets.times import read_span
from egocast.datasets.videos import video_name

SAME_START_SECONDS = 0.02
# A segment may have been cut by this much at its video's end.
SAME_STOP_SECONDS = 0.51


def read_captions(
    path: Location, recordings: Sequence[Recording], problems: Problems
) -> list[tuple[str, ...]]:
    """Return the caption of each segment of each recording."""
    videos: dict[str, list[tuple[float, float, str]]] = {}
    for row in read_rows(path, ("video", "start", "stop", "caption"), problems):
        if span := read_span(row, "start", "stop", problems):
            videos.setdefault(video_name(row.cells["video"]).casefold(), []).append(
                (*span, row.cells["caption"])
            )
    captions, missing = [], []
    for recording in recordings:
        rows, found = sorted(videos.get(recording.name.casefold(), [])), []
        for start, stop in recording.spans:
            first, last = (bisect(rows, (start + side * SAME_START_SECONDS,)) for side in (-1, 1))
            near = [row for row in rows[first:last] if abs(row[1] - stop) <= SAME_STOP_SECONDS]
            if near:
                found.append(min(near, key=lambda row: abs(row[0] - start) + abs(row[1] - stop))[2])
            else:
                missing.append(f"{recording.name} from {start:g} to {stop:g} s")
        captions.append(tuple(found))
    if missing:
        problems.add(f"{path} has no caption for {some(missing)}; every segment needs a row.")
    return captions
