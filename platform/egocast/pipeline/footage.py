"""The input of a prediction, read and checked before any model loads."""

from egocast.core.actions import Segment
from egocast.core.errors import Problems
from egocast.core.locations import Location
from egocast.datasets.segments import read_segments
from egocast.media.footage import Footage, fit_segments
from egocast.media.probe import probe


def read_footage(
    video: Location,
    table: Location | None,
    *,
    must_name_it: bool = False,
    known_as: Location | None = None,
) -> Footage:
    """With no table it has no spans. Unless it `must_name_it`, one video's table serves any."""
    problems = Problems()
    segments: tuple[Segment, ...] = ()
    with problems.collect():
        if table:
            segments = read_segments(table, known_as or video, problems, must_name_it=must_name_it)
    with problems.collect():
        footage = fit_segments(segments, video, probe(video), problems)
    problems.raise_if_any()
    return footage
