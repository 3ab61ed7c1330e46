"""A job's data, read and checked before any work starts."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from egocast.core.actions import Recording, Taxonomy
from egocast.core.errors import Problems
from egocast.datasets.dataset import Split
from egocast.datasets.readers import read_dataset, video_folder
from egocast.media.probe import VideoInfo, fit_segments, probe
from egocast.stages.job import Job


@dataclass(frozen=True)
class Data:
    taxonomy: Taxonomy
    train: tuple[Recording, ...]
    evaluated: tuple[Recording, ...]
    videos: Mapping[Path, VideoInfo]


def load_data(job: Job, problems: Problems) -> Data:
    """Read the annotations and check them against the videos, adding each mistake to `problems`."""
    known_problems = len(problems.messages)
    dataset = read_dataset(job.dataset, problems)
    rows_were_dropped = len(problems.messages) > known_problems
    folder = video_folder(job.dataset)
    videos: dict[Path, VideoInfo] = {}

    def recordings(split: Split) -> tuple[Recording, ...]:
        if split not in dataset.splits and not rows_were_dropped:
            problems.add(
                f"{job.dataset.path} has no row whose split is {split}; mark some videos so."
            )
        checked = []
        for recording in folder.locate(dataset.splits.get(split, ()), problems):
            with problems.collect():
                path = recording.video_path
                videos[path] = probe(path)
                segments = fit_segments(recording.segments, path, videos[path], problems)
                checked.append(replace(recording, segments=segments))
        return tuple(checked)

    return Data(dataset.taxonomy, recordings("train"), recordings("val"), videos)
