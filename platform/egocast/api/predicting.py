"""Running a trained pipeline on a video, on a folder of them, or on a stream."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from egocast.api.progress import progress_bar, status_console
from egocast.api.readiness import require_on_each_node
from egocast.core.errors import EgocastError, Problems, without_login
from egocast.core.locations import Location
from egocast.core.progress import Report, Update, ignore
from egocast.datasets.videos import VideoFolder, video_name
from egocast.pipeline.footage import read_footage
from egocast.pipeline.prediction import Prediction
from egocast.runtime.cluster import cluster_address
from egocast.storage.artifacts import Artifact, Store
from egocast.storage.failures import reach

if TYPE_CHECKING:
    from egocast.pipeline.pipeline import Pipeline
    from egocast.pipeline.stream import Stream

Outputs = str | Path | Sequence[str | Path]
FORMATS = (".json", ".csv", ".vtt")
EACH_VIDEO = "{video}"


@dataclass(frozen=True)
class FolderPrediction:
    videos: dict[str, Prediction]
    """By each video's path within the folder, without its extension."""
    failures: dict[str, str]
    """Why each of the others could not be read."""


def predict(
    name: str,
    video: str | Path,
    segments: str | Path | None = None,
    *,
    output: Outputs = (),
    overwrite: bool = False,
    quiet: bool = False,
) -> Prediction:
    """Find a video's actions and forecast what follows, with `NAME` or `NAME:VERSION`.

    `segments` is a table with the columns `start` and `stop`, to use instead of the detector.
    Each `output` is a file to write: `.json`, a `.csv` segment table, or `.vtt` subtitles.
    """
    path = reach(video)
    if path.is_dir():
        raise EgocastError(f"{path} is a folder; use egocast.predict_folder.")
    files = _plan_files(output, [video_name(path.name)], overwrite=overwrite)
    footage = read_footage(path, reach(segments) if segments else None)
    console = status_console(quiet=quiet)
    with progress_bar(console, "predict") as report:
        pipeline = _load(_registered(name))
        if "audio" in pipeline.spec.encoders and not footage.info.has_sound:
            console.print(f"{path.name} has no sound, so audio is masked.")
        prediction = pipeline.predict(footage, report, detect=not segments)
    _write(files, {video_name(path.name): prediction}, is_folder=False)
    return prediction


def predict_folder(
    name: str,
    folder: str | Path,
    segments: str | Path | None = None,
    *,
    output: Outputs = (),
    overwrite: bool = False,
    workers: int | None = None,
    inline: bool = False,
    quiet: bool = False,
) -> FolderPrediction:
    """Like `predict`, for every video at any depth of a folder, shared out by Ray Data.

    An `output` with `{video}` in its name is written for each video. Unless `workers` is given,
    there is one for each GPU, or for every four cores. A damaged video does not stop the others.
    """
    if workers is not None and workers < 1:
        raise EgocastError(f"workers is {workers}; use 1 or more.")
    videos = _list_videos(reach(folder))
    files = _plan_files(output, list(videos), overwrite=overwrite)
    from egocast.api.execution import shared_executor  # Slow to import, so mistakes come first.

    answer = partial(_predict_one, segments=reach(segments) if segments else None)
    trained = _registered(name)
    with (
        progress_bar(status_console(quiet=quiet), "predict") as report,
        shared_executor(workers, inline=inline) as executor,
    ):
        _load(trained).require_models(detect=not segments)
        if cluster_address() and not inline:
            places = {
                "The folder": reach(folder),
                "The table": reach(segments) if segments else None,
            }
            require_on_each_node(Store.from_environment(), places)
        report(Update(total=len(videos)))
        answers = executor.map(partial(_load, trained), answer, list(videos.values()), report)
    named = dict(zip(videos, answers, strict=True))
    result = FolderPrediction(
        {video: each for video, each in named.items() if isinstance(each, Prediction)},
        {video: each for video, each in named.items() if isinstance(each, str)},
    )
    _write(files, result.videos, is_folder=True)
    return result


@contextmanager
def stream(name: str) -> Iterator["Stream"]:
    """Open a stream on a pipeline. `feed` it pieces of video and then `close` it."""
    from egocast.pipeline.stream import Stream

    with Stream(_load(_registered(name))) as opened:
        yield opened


def is_folder(video: str | Path) -> bool:
    return reach(video).is_dir()


def _registered(name: str) -> Artifact:
    from egocast.runtime.registry import registered_artifact  # Slow, so mistakes come first.

    return registered_artifact(Store.from_environment(), name)


def _load(trained: Artifact) -> "Pipeline":
    from egocast.pipeline.pipeline import Pipeline

    return Pipeline(trained.folder)


def _predict_one(
    pipeline: "Pipeline", video: Location, report: Report, segments: Location | None
) -> Prediction | str:
    try:
        footage = read_footage(video, segments, must_name_it=True)
        return pipeline.predict(footage, ignore, detect=not segments)
    except EgocastError as error:
        return str(error)
    finally:
        report(Update(advance=1))


def _list_videos(folder: Location) -> dict[str, Location]:
    if not folder.is_dir():
        raise EgocastError(f"{folder} is not a folder.")
    videos: dict[str, Location] = {}
    for path in (found := VideoFolder(folder)).files:
        name = video_name(found.name_of(path))
        if videos.setdefault(name, path) != path:
            raise EgocastError(f"{videos[name]} and {path} have one name; rename either.")
    if not videos:
        raise EgocastError(f"{folder} holds no video.")
    return videos


def _plan_files(
    output: Outputs, videos: Sequence[str], *, overwrite: bool
) -> dict[Path, str | None]:
    """Return each file to write, with its one video if it is not for them all."""
    problems, files = Problems(), dict[Path, str | None]()
    for pattern in map(str, [output] if isinstance(output, str | Path) else output):
        suffix = Path(pattern).suffix.lower()
        if "://" in pattern:
            problems.add(f"Cannot write {without_login(pattern)}; name a file on this machine.")
        elif suffix not in FORMATS:
            problems.add(f"Cannot write {pattern}; end its name with {', '.join(FORMATS)}.")
        elif EACH_VIDEO in pattern:
            files |= {Path(pattern.replace(EACH_VIDEO, video)): video for video in videos}
        elif suffix == ".vtt" and len(videos) > 1:
            problems.add(
                f"{pattern} can hold one video's subtitles; name it like {EACH_VIDEO}.vtt."
            )
        else:
            files[Path(pattern)] = None
    for path in files:
        nearest = next(each for each in path.absolute().parents if each.exists())
        if path.is_dir() or not nearest.is_dir() or not os.access(nearest, os.W_OK):
            problems.add(f"Cannot write {path}; name a file in a folder that you can write.")
        elif path.exists() and not overwrite:
            problems.add(f"{path} exists; name another file, or add --overwrite.")
    problems.raise_if_any()
    return files


def _write(
    files: Mapping[Path, str | None], predictions: Mapping[str, Prediction], *, is_folder: bool
) -> None:
    from egocast.pipeline.exports import as_json, as_subtitles, as_table

    for path, video in files.items():
        if (video and video not in predictions) or not predictions:
            continue
        own = {video: predictions[video]} if video else predictions
        first = next(iter(own.values()))
        match path.suffix.lower():
            case ".csv":
                text = as_table(own)
            case ".vtt":
                text = as_subtitles(first)
            case _ if is_folder and not video:
                text = as_json({"videos": {name: each.to_dict() for name, each in own.items()}})
            case _:
                text = as_json(first.to_dict())
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
