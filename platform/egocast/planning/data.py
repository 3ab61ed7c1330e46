"""A job's data, read and checked before any work starts."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from egocast.core.actions import Labels, Recording, Segment
from egocast.core.errors import EgocastError, Problems, VideoError, some
from egocast.core.locations import Location
from egocast.datasets.captions import read_captions
from egocast.datasets.damage import Damage, DamageError
from egocast.datasets.dataset import Dataset, DatasetSettings
from egocast.datasets.readers import read_dataset, video_folder
from egocast.datasets.videos import VideoFolder
from egocast.media.footage import Footage, fit_segments
from egocast.media.frame_folders import probe_frames
from egocast.media.probe import probe
from egocast.planning.job import Job
from egocast.planning.splits import candidates, choose_splits
from egocast.storage.files import in_threads


@dataclass(frozen=True)
class Data:
    dataset: Dataset
    train: tuple[Recording, ...]
    evaluated: tuple[Recording, ...]
    captions: Sequence[tuple[str, ...]] = ()
    """Those of each of `recordings`, if they are imported."""
    folder: VideoFolder | None = None
    footage: tuple[tuple[Footage, ...], ...] = ()
    """The files of each of `recordings`, if the job reads video: one, or one for each segment."""
    set_aside: tuple[Recording, ...] = ()
    """For a job that does not train, the labelled recordings that it would have trained on."""
    notes: Sequence[str] = ()
    """What the user should know of how it was read."""

    @property
    def recordings(self) -> tuple[Recording, ...]:
        return self.train + self.evaluated

    @cached_property
    def train_actions(self) -> Labels:
        return [recording.actions for recording in self.train]

    @property
    def has_whole_videos(self) -> bool:
        """Whether each recording is a whole file, not a part of one or a clip for each segment."""
        return all(
            len(pieces) == 1 and np.allclose(pieces[0].spans, recording.spans, rtol=0, atol=1e-3)
            for recording, pieces in zip(self.recordings, self.footage, strict=False)
        )

    @property
    def has_sound(self) -> list[bool]:
        return [any(piece.info.has_sound for piece in pieces) for pieces in self.footage]


def load_data(
    job: Job, problems: Problems, damage: Damage | None = None, *, whole: bool = False
) -> Data:
    """Read the annotations and check them against the videos, adding each mistake to `problems`.

    `damage` is what decoding has found in videos that seem sound at their start. With `whole`,
    a job that does not train evaluates all the videos of a table that names no splits.
    """
    settings, known_problems = job.dataset, len(problems.messages)
    dataset = read_dataset(settings, problems)
    has_good_rows = len(problems.messages) == known_problems
    folder = video_folder(settings) if job.needs_videos else None
    footage, damaged = (
        _inspect(candidates(job, dataset), folder, damage or {}, problems) if folder else ({}, {})
    )
    dataset, notes = dataset.without(damaged), _judge(damaged, settings, problems)
    # A split may seem empty only because its rows had mistakes, or its videos must be replaced.
    can_judge_splits = has_good_rows and (settings.skip_damaged or not damaged)

    holds_out = not dataset.is_divided and settings.evaluate_on == "val" and job.goal != "extract"
    train: tuple[Recording, ...]
    if holds_out and whole and not job.trains:
        train, evaluated, holds_out = (), dataset.splits.get("train", ()), False
    else:
        train, evaluated = choose_splits(job, dataset, problems if can_judge_splits else Problems())
        dataset = dataset.divided()
    if not train + evaluated and not problems.messages:
        problems.add(f"{settings.path} lists no segments that can be used.")
    if problems.messages and not (train and evaluated):
        problems.messages += notes  # The videos that were left out may be why.
    if holds_out:
        held = some([each.name for each in evaluated])
        notes.append(f"The table names no splits, so whole videos are held out: {held}.")
    set_aside = () if job.trains else tuple(each for each in train if each.actions)
    data = Data(dataset, train if job.trains else (), evaluated, set_aside=set_aside, notes=notes)

    if job.needs_captions and job.captions.path:
        with problems.collect():
            captions = read_captions(job.captions.path, data.recordings, problems)
            data = replace(data, captions=captions)
    if folder:
        files = tuple(footage[recording] for recording in data.recordings)
        _refuse_aliases(data.recordings, files, problems)
        fitted, count = tuple(map(_cut_to_footage, data.recordings, files)), len(data.train)
        data = replace(
            data, train=fitted[:count], evaluated=fitted[count:], folder=folder, footage=files
        )
    return data


def _inspect(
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


def _judge(damaged: Mapping[str, str], settings: DatasetSettings, problems: Problems) -> list[str]:
    """Return a note on each damaged video, if they may be left out."""
    if settings.skip_damaged:
        return [f"{name} is left out. {cause}" for name, cause in damaged.items()]
    if damaged and not problems.messages:
        problems.kind = DamageError
    for cause in damaged.values():
        problems.add(f"{cause} Replace it, or leave it out with dataset.skip_damaged=true.")
    return []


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


def _refuse_aliases(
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


def _cut_to_footage(recording: Recording, footage: tuple[Footage, ...]) -> Recording:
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
