"""The table of `start,stop` that comes with a video to predict."""

import logging
from posixpath import basename

from egocast.core.actions import Segment
from egocast.core.errors import EgocastError, Problems, some
from egocast.core.locations import Location
from egocast.datasets.matching import video_key
from egocast.datasets.sheets import Row, read_rows
from egocast.datasets.times import read_span


def read_segments(
    path: Location, video: Location, problems: Problems, *, must_name_it: bool = False
) -> tuple[Segment, ...]:
    """Read one video's rows, in order. Rows that name other videos are left out."""
    rows = read_rows(path, ("start", "stop"), problems, optional=["video"])
    # A row that only names a video is still to be filled in. It matters only if it is this one's.
    name = video_key(video.name)
    rows = [row for row in rows if _is_timed(row) or basename(_video_of(row)) == name]
    own = _rows_of(video, rows, path, must_name_it) if rows else []
    if not (timed := list(filter(_is_timed, own))):
        raise EgocastError(
            f"{path} lists no segments of {video.name}; "
            "add a row with each one's start and stop, or leave the table out."
        )
    spans = ((read_span(row, "start", "stop", problems), row.origin) for row in timed)
    segments = [Segment(*span, origin=origin) for span, origin in spans if span]
    return tuple(sorted(segments, key=lambda segment: segment.span))


def _rows_of(video: Location, rows: list[Row], table: Location, must_name_it: bool) -> list[Row]:
    names = list(map(_video_of, rows))
    listed, own = sorted(set(names) - {""}), video_key(video.absolute().as_posix())
    fitting = [name for name in listed if f"/{own}".endswith(f"/{name}")]
    namesakes = [name for name in listed if basename(name) == basename(own)]
    if len(listed) <= 1 and not must_name_it:
        if listed and not namesakes:
            logging.getLogger("egocast").warning(
                f"{table} names {listed[0]}, but is used for {video.name}."
            )
        return rows
    if "" in names:
        raise EgocastError(
            f"{rows[names.index('')].origin}: video is empty, but there are several; fill it in."
        )
    if not fitting and len(namesakes) != 1:
        raise EgocastError(
            f"{table} lists {some(listed)}, but not {video.stem!r} beyond doubt; "
            "give a table with only this video's rows."
        )
    return [row for row, name in zip(rows, names, strict=True) if name in (fitting or namesakes)]


def _video_of(row: Row) -> str:
    return video_key(row.cells.get("video", ""))


def _is_timed(row: Row) -> bool:
    return bool(row.cells["start"] or row.cells["stop"])
