"""A job's data, read and checked before any work starts."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress

import numpy as np

from egocast.core.actions import Labels, Recording
from egocast.core.errors import Problems, some
from egocast.datasets.captions import read_captions
from egocast.datasets.damage import Damage, DamageError
from egocast.datasets.dataset import Dataset, DatasetSettings
from egocast.datasets.readers import read_dataset, video_folder
from egocast.datasets.videos import VideoFolder
from egocast.media.footage import Footage
from egocast.planning.footage import cut_to_footage, inspect_videos, refuse_aliases
from egocast.planning.job import Job
from egocast.planning.splits import candidates, choose_splits
from egocast.storage.artifacts import Store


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

    def digests(self, store: Store) -> tuple[list[list[str]], list[list[str]]]:
        """Return those of each training recording's files, and of each evaluated one's."""
        digests = [[store.digest(each.path) for each in pieces] for pieces in self.footage]
        return digests[: len(self.train)], digests[len(self.train) :]

    def evaluating(self, is_kept: Sequence[bool]) -> "Data":
        """Return it with only some of the evaluated recordings."""
        of_all = [True] * len(self.train) + list(is_kept)
        return replace(
            self,
            evaluated=tuple(compress(self.evaluated, is_kept)),
            captions=tuple(compress(self.captions, of_all)),
            footage=tuple(compress(self.footage, of_all)),
        )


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
        inspect_videos(candidates(job, dataset), folder, damage or {}, problems)
        if folder
        else ({}, {})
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
        refuse_aliases(data.recordings, files, problems)
        fitted, count = tuple(map(cut_to_footage, data.recordings, files)), len(data.train)
        data = replace(
            data, train=fitted[:count], evaluated=fitted[count:], folder=folder, footage=files
        )
    return data


def _judge(damaged: Mapping[str, str], settings: DatasetSettings, problems: Problems) -> list[str]:
    """Return a note on each damaged video, if they may be left out."""
    if settings.skip_damaged:
        return [f"{name} is left out. {cause}" for name, cause in damaged.items()]
    if damaged and not problems.messages:
        problems.kind = DamageError
    for cause in damaged.values():
        problems.add(f"{cause} Replace it, or leave it out with dataset.skip_damaged=true.")
    return []
