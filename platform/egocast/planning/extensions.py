"""The classes of the user's own that a job names."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from egocast.core.class_names import ClassName, is_class_name
from egocast.core.errors import EgocastError
from egocast.planning.job import Job
from egocast.storage.sources import source_files


def own_classes(job: Job) -> dict[str, str]:
    """Return each `module:Class` in the settings, with the setting that has it."""
    forecasters = "forecaster.members" if job.forecaster.kind == "ensemble" else "forecaster.kind"
    names = {
        job.features.video_model: "features.video_model",
        job.features.audio_model or "": "features.audio_model",
        job.recognizer.kind: "recognizer.kind",
        **dict.fromkeys(job.forecaster.kinds, forecasters),
    }
    return {name: key for name, key in names.items() if is_class_name(name)}


def own_files(job: Job, job_file: Path) -> dict[str, Path]:
    """Return the files that another machine needs for those classes, by their import paths."""
    files: dict[str, Path] = {}
    for name, key in own_classes(job).items():
        with blaming(key, name):
            files |= source_files(ClassName.parse(name).module, search_folders(job_file))
    return files


def search_folders(job_file: Path) -> list[Path]:
    return [job_file.absolute().parent, Path.cwd()]


@contextmanager
def blaming(key: str, name: str) -> Iterator[None]:
    try:
        yield
    except EgocastError as error:
        raise EgocastError(f"{key} has {name!r}. {error}") from error
