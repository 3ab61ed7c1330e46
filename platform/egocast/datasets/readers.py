"""Choosing the reader for a dataset."""

from pathlib import Path

from egocast.core.errors import EgocastError, Problems
from egocast.datasets.dataset import Dataset, DatasetSettings, Split
from egocast.datasets.ego4d import read_ego4d
from egocast.datasets.egotopo import read_egotopo
from egocast.datasets.egtea import read_egtea
from egocast.datasets.epic import read_epic55, read_epic100
from egocast.datasets.table import read_table
from egocast.datasets.videos import VideoFolder


def read_dataset(settings: DatasetSettings, problems: Problems) -> Dataset:
    """Read the annotations. No video is opened."""
    folder = _annotations(settings)
    splits: set[Split] = set(settings.train_on)
    if settings.evaluate_on != "holdout":
        splits.add(settings.evaluate_on)
    match settings.kind:
        case "table":
            return read_table(folder, problems)
        case "epic100":
            return read_epic100(folder, splits, problems)
        case "epic55":
            return read_epic55(folder, splits, settings.fold, problems)
        case "egtea":
            return read_egtea(folder, settings.fold, problems)
        case "egotopo":
            return read_egotopo(folder, settings.classes or folder, problems)
        case "ego4d":
            return read_ego4d(folder, splits, problems)


def video_folder(settings: DatasetSettings) -> VideoFolder:
    return VideoFolder(
        settings.videos or _annotations(settings) / "videos", has_frames=settings.kind != "table"
    )


def _annotations(settings: DatasetSettings) -> Path:
    if settings.path is None:
        raise EgocastError("dataset.path is not set; add dataset.path=FOLDER.")
    return settings.path
