"""What every reader returns, and the settings that choose a reader."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Literal

from egocast.core.actions import Recording, Segment, Taxonomy
from egocast.core.settings import AbsolutePath, Settings

Split = Literal["train", "val", "test"]


class DatasetSettings(Settings):
    kind: Literal["table"] = "table"
    path: AbsolutePath | None = None
    """The folder that holds the annotations."""
    videos: AbsolutePath | None = None
    """The folder that holds the videos, if it is not `videos` within `path`."""


@dataclass(frozen=True)
class Dataset:
    taxonomy: Taxonomy
    splits: Mapping[Split, tuple[Recording, ...]]


def group_recordings(rows: Iterable[tuple[str, Segment]]) -> tuple[Recording, ...]:
    """Group (video, segment) rows by video, and put the videos and their segments in order."""
    videos: dict[str, list[Segment]] = {}
    for video, segment in rows:
        videos.setdefault(video, []).append(segment)
    return tuple(
        Recording(video, tuple(sorted(segments, key=lambda segment: segment.span)))
        for video, segments in sorted(videos.items())
    )
