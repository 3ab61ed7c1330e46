"""A job's data, read and checked before any work starts."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from egocast.core.actions import Labels, Recording, Segment
from egocast.core.errors import EgocastError, Problems
from egocast.datasets.captions import read_captions
from egocast.datasets.dataset import Dataset, DatasetSettings, Split, hold_out
from egocast.datasets.readers import read_dataset, video_folder
from egocast.datasets.videos import VideoFolder
from egocast.media.footage import Footage, fit_segments
from egocast.media.frame_folders import probe_frames
from egocast.media.probe import probe
from egocast.planning.job import Job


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


def load_data(job: Job, problems: Problems) -> Data:
    """Read the annotations and check them against the videos, adding each mistake to `problems`."""
    settings, known_problems = job.dataset, len(problems.messages)
    dataset = read_dataset(settings, problems)
    if job.goal == "extract":
        train = dataset.splits.get("train", ())
        evaluated = tuple(
            each for split, own in dataset.splits.items() if split != "train" for each in own
        )
    else:
        # A split may seem empty only because its rows had mistakes.
        is_whole = len(problems.messages) == known_problems
        train, evaluated = _choose_splits(dataset, settings, problems if is_whole else Problems())
    if not train + evaluated and not problems.messages:
        problems.add(f"{settings.path} lists no segments.")
    captions = []
    if job.needs_captions and job.captions.path:
        with problems.collect():
            captions = read_captions(job.captions.path, train + evaluated, problems)
    if not job.needs_videos:
        return Data(dataset, train, evaluated, captions)

    folder = video_folder(settings)
    footage = tuple(find_footage(recording, folder, problems) for recording in train + evaluated)
    _refuse_aliases(train + evaluated, footage, problems)
    fitted = tuple(map(_cut_to_footage, train + evaluated, footage))
    return Data(dataset, fitted[: len(train)], fitted[len(train) :], captions, folder, footage)


def _choose_splits(
    dataset: Dataset, settings: DatasetSettings, problems: Problems
) -> tuple[tuple[Recording, ...], tuple[Recording, ...]]:
    def recordings(key: str, split: Split) -> tuple[Recording, ...]:
        if not dataset.splits.get(split):
            problems.add(
                f"dataset.{key} has {split}, "
                f"but no segment of {settings.path} is in that split (there are: "
                f"{', '.join(dataset.splits) or 'none'}); mark some so, or change it."
            )
        return dataset.splits.get(split, ())

    train = tuple(
        each for split in dict.fromkeys(settings.train_on) for each in recordings("train_on", split)
    )
    if not all(recording.actions for recording in train):
        problems.add(f"dataset.train_on is {','.join(settings.train_on)}, but not all have labels.")
    if settings.evaluate_on == "holdout":
        train, evaluated = hold_out(train)
        if train and not evaluated:
            problems.add("dataset.evaluate_on is holdout, which needs two training videos or more.")
    else:
        evaluated = recordings("evaluate_on", settings.evaluate_on)
    if settings.half and len(evaluated) == 1:
        problems.add(f"dataset.half needs two videos or more, but {settings.evaluate_on} has one.")
    return train, evaluated[settings.half == "second" :: 2] if settings.half else evaluated


def find_footage(
    recording: Recording, folder: VideoFolder, problems: Problems
) -> tuple[Footage, ...]:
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
        with problems.collect():
            footage.append(inspect(name, segments))
    return tuple(footage)


def _refuse_aliases(
    recordings: Sequence[Recording], footage: Sequence[Sequence[Footage]], problems: Problems
) -> None:
    names: dict[Path, str] = {}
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
