"""Telling which segment each row of a table of `video,start,stop` is about."""

from bisect import bisect
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from egocast.core.actions import Recording, Span
from egocast.core.errors import Problems
from egocast.datasets.sheets import Row
from egocast.datasets.times import read_span
from egocast.datasets.videos import video_name

SAME_START_SECONDS = 0.02
# A segment may have been cut by this much at its video's end.
SAME_STOP_SECONDS = 0.51


class Matches(NamedTuple):
    rows: list[list[Row | None]]
    """The row of each segment of each recording."""
    repeated: list[Row]
    """Rows of segments that have one already."""
    extra: list[Row]
    """Rows of no segment."""


def video_key(name: str) -> str:
    return video_name(name).casefold()


def place(video: str, span: Span) -> str:
    return f"{video} from {span[0]:.10g} to {span[1]:.10g} s"


def match_rows(rows: Iterable[Row], recordings: Sequence[Recording], problems: Problems) -> Matches:
    """Give each row to its nearest free segment. Segments of equal times take theirs in order."""
    matches = Matches([[None] * len(each.segments) for each in recordings], [], [])
    videos: dict[str, list[tuple[float, float, int, int]]] = {}
    for number, recording in enumerate(recordings):
        places = ((*span, number, index) for index, span in enumerate(recording.spans))
        videos.setdefault(video_key(recording.name), []).extend(places)
    for segments in videos.values():
        segments.sort()

    for row in rows:
        if not (span := read_span(row, "start", "stop", problems)):
            continue
        (start, stop), segments = span, videos.get(video_key(row.cells["video"]), [])
        first, last = (bisect(segments, (start + side * SAME_START_SECONDS,)) for side in (-1, 1))
        near = sorted(
            (abs(own_start - start) + abs(own_stop - stop), number, index)
            for own_start, own_stop, number, index in segments[first:last]
            if abs(own_stop - stop) <= SAME_STOP_SECONDS
        )
        for distance, number, index in near:
            # A row with one segment's very times is never meant for its neighbour.
            if matches.rows[number][index] is None and (near[0][0] or not distance):
                matches.rows[number][index] = row
                break
        else:
            (matches.repeated if near else matches.extra).append(row)
    return matches
