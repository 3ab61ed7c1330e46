"""A video and its segments, checked against each other before any model loads."""

from dataclasses import dataclass
from pathlib import Path

from egocast.core.actions import Segment
from egocast.core.errors import Problems
from egocast.datasets.table import read_segments
from egocast.media.probe import VideoInfo, fit_segments, probe


@dataclass(frozen=True)
class Footage:
    path: Path
    info: VideoInfo
    spans: tuple[tuple[float, float], ...]

    @classmethod
    def read(cls, video: Path, table: Path) -> "Footage":
        problems = Problems()
        segments: tuple[Segment, ...] = ()
        with problems.collect():
            segments = read_segments(table, video, problems)
        with problems.collect():
            info = probe(video)
            segments = fit_segments(segments, video, info, problems)
        problems.raise_if_any()
        return cls(video, info, tuple(segment.span for segment in segments))
