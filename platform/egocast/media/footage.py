"""A video with the spans to take from it, checked against each other."""

from collections.abc import Sequence
from dataclasses import dataclass

from egocast.core.actions import Segment, Span
from egocast.core.errors import Problems
from egocast.core.locations import Location
from egocast.media.probe import OVERRUN_SECONDS, VideoInfo


@dataclass(frozen=True)
class Footage:
    path: Location
    info: VideoInfo
    spans: tuple[Span, ...]


def fit_segments(
    segments: Sequence[Segment], path: Location, info: VideoInfo, problems: Problems
) -> Footage:
    """Cut segments that slightly overrun a video's end, and report those that lie further out."""
    end = info.duration_seconds
    for segment in segments:
        if segment.start_seconds >= end or segment.stop_seconds > end + OVERRUN_SECONDS:
            problems.add(
                f"{segment.origin}: the segment runs from {segment.start_seconds:g} to "
                f"{segment.stop_seconds:g} s, but {path.name} ends at {end:g} s; "
                "use times within it."
            )
    return Footage(
        path,
        info,
        tuple((start, min(stop, end)) for start, stop in (each.span for each in segments)),
    )
