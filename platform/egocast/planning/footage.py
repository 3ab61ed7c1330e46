"""The files that show each recording, and whether they fit its segments."""

from collections.abc import Sequence
from dataclasses import replace

from egocast.core.actions import Recording, Segment
from egocast.core.errors import EgocastError, Problems, VideoError
from egocast.core.locations import Location
from egocast.datasets.damage import Damage
from egocast.datasets.videos import VideoFolder
from egocast.media.footage import Footage, fit_segments
from egocast.media.frame_folders import probe_frames
from egocast.media.probe import probe
from egocast.storage.files import in_threads


def inspect_videos(
    recordings: Sequence[Recording], folder: VideoFolder, damage: Damage, problems: Problems
) -> tuple[dict[Recording, tuple[Footage, ...]], dict[str, str]]:
    """Return the footage of each recording, and what is wrong with each damaged video."""

    def inspect(recording: Recording) -> tuple[tuple[Footage, ...], Problems, str | None]:
        own = Problems()
        try:
            pieces = find_footage(recording, folder, own)
        except VideoError as error:
            return (), own, str(error)
        causes = (damage[each.path] for each in pieces if each.path in damage)
        return pieces, own, next(causes, None)

    footage, damaged = {}, {}
    for each, (pieces, own, cause) in zip(recordings, in_threads(inspect, recordings), strict=True):
        footage[each] = pieces
        problems.messages += own.messages
        if cause:
            damaged[each.name] = cause
    return footage, damaged


def find_footage(
    recording: Recording, folder: VideoFolder, problems: Problems
) -> tuple[Footage, ...]:
    """Add mistakes in the annotations to `problems`, but raise a VideoError for a damaged file."""

    def inspect(name: str, segments: tuple[Segment, ...]) -> Footage:
        path = folder.find(name, segments[0].origin)
        if not path.is_dir():
            return fit_segments(segments, path, probe(path), problems)
        if not recording.frame_rate:
            raise EgocastError(
                f"{path} is a folder of pictures with no known frame rate; use the video."
            )
        return fit_segments(segments, path, probe_frames(path, recording.frame_rate), problems)

    pieces = [(recording.name, recording.segments)]
    if any(
        each.clip_start_seconds is not None and each.id in folder for each in recording.segments
    ):
        pieces = [
            (each.id, (each.shifted(-(each.clip_start_seconds or 0)),))
            for each in recording.segments
        ]
    elif recording.name not in folder and recording.parent and recording.parent[0] in folder:
        pieces = [(recording.parent[0], recording.within_parent().segments)]
    footage = []
    for name, segments in pieces:
        try:
            footage.append(inspect(name, segments))
        except VideoError:
            raise
        except EgocastError as error:
            problems.add(str(error))
    return tuple(footage)


def refuse_aliases(
    recordings: Sequence[Recording], footage: Sequence[Sequence[Footage]], problems: Problems
) -> None:
    names: dict[Location, str] = {}
    for recording, pieces in zip(recordings, footage, strict=True):
        for piece in () if recording.parent else pieces:
            if names.setdefault(piece.path, recording.name) != recording.name:
                problems.add(
                    f"{recording.segments[0].origin}: {recording.name!r} and {names[piece.path]!r} "
                    f"are both {piece.path}; write its name one way."
                )


def cut_to_footage(recording: Recording, footage: tuple[Footage, ...]) -> Recording:
    """Shorten each segment that the end of its file has cut."""
    if not any(stop == piece.info.duration_seconds for piece in footage for _, stop in piece.spans):
        return recording
    spans = (span for piece in footage for span in piece.spans)
    segments = (
        replace(
            each, stop_seconds=min(each.stop_seconds, round(each.start_seconds + stop - start, 6))
        )
        for each, (start, stop) in zip(recording.segments, spans, strict=False)
    )
    return replace(recording, segments=tuple(segments))
