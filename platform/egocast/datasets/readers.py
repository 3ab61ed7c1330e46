"""Choosing the reader for a dataset."""

from pathlib import Path

from egocast.core.errors import EgocastError, Problems
from egocast.datasets.dataset import Dataset, DatasetSettings
from egocast.datasets.table import read_table
from egocast.datasets.videos import VideoFolder


def read_dataset(settings: DatasetSettings, problems: Problems) -> Dataset:
    """Read the annotations. No video is opened."""
    return read_table(_annotations(settings), problems)


def video_folder(settings: DatasetSettings) -> VideoFolder:
    return VideoFolder(settings.videos or _annotations(settings) / "videos")


def _annotations(settings: DatasetSettings) -> Path:
    if settings.path is None:
        raise EgocastError("dataset.path is not set; add dataset.path=FOLDER.")
    return settings.path
