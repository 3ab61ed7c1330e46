"""Choosing the reader for a dataset."""

from egocast.core.errors import EgocastError, Problems
from egocast.core.garbage import without_collection
from egocast.core.locations import Location
from egocast.datasets.dataset import Dataset, DatasetSettings
from egocast.datasets.ego4d import read_ego4d
from egocast.datasets.egotopo import read_egotopo
from egocast.datasets.egtea import read_egtea
from egocast.datasets.epic import read_epic55, read_epic100
from egocast.datasets.table import read_table
from egocast.datasets.videos import VideoFolder


@without_collection()
def read_dataset(settings: DatasetSettings, problems: Problems) -> Dataset:
    """Read the annotations. No video is opened."""
    folder, splits = _annotations(settings), settings.splits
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
    folder = settings.videos or _annotations(settings) / "videos"
    if settings.kind == "table" and not (settings.videos or folder.is_dir()):
        beside = VideoFolder(_annotations(settings))
        if beside.files:
            return beside
    return VideoFolder(folder, has_frames=settings.kind != "table")


def _annotations(settings: DatasetSettings) -> Location:
    if settings.path is None:
        raise EgocastError("dataset.path is not set; add dataset.path=FOLDER.")
    return settings.path
