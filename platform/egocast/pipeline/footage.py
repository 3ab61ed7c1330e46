"""The input of a prediction, read and checked before any model loads."""

from pathlib import Path

from egocast.core.actions import Segment
from egocast.core.errors import Problems
from egocast.datasets.table import read_segments
from egocast.media.footage import Footage, fit_segments
from egocast.media.probe import probe


def read_footage(video: Path, table: Path) -> Footage:
    problems = Problems()
    segments: tuple[Segment, ...] = ()
    with problems.collect():
        segments = read_segments(table, video, problems)
    with problems.collect():
        footage = fit_segments(segments, video, probe(video), problems)
    problems.raise_if_any()
    return footage
