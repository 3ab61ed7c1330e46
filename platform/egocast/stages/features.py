"""The features stage, which makes an artifact per video and modality."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from egocast.core.actions import Recording
from egocast.core.errors import Problems, VideoError
from egocast.core.progress import Report, Update
from egocast.core.settings import Precision
from egocast.media.probe import VideoInfo
from egocast.perception.clips import Span
from egocast.perception.extraction import Extractor
from egocast.perception.features import Features, Modality, Track
from egocast.perception.settings import FeatureSettings
from egocast.stages.executor import Executor
from egocast.stages.stage import Stage
from egocast.storage.artifacts import Artifact, Store
from egocast.storage.pretrained import Pretrained

VERSION = 1


@dataclass(frozen=True)
class StoredFeatures:
    """Where one recording's features are, or will be."""

    num_segments: int
    tracks: dict[Modality, Artifact]

    def load(self) -> Features:
        return {name: Track.load(artifact.folder) for name, artifact in self.tracks.items()}


@dataclass(frozen=True)
class _Extraction:
    path: Path
    info: VideoInfo
    spans: Sequence[Span]
    tracks: dict[Modality, Artifact]


def extract_features(
    store: Store,
    recordings: Sequence[Recording],
    videos: Mapping[Path, VideoInfo],
    *,
    settings: FeatureSettings,
    encoders: Mapping[Modality, Pretrained],
    precision: Precision,
) -> tuple[Stage, list[StoredFeatures]]:
    """Return the stage, and where it will put each recording's features."""

    def describe(recording: Recording) -> _Extraction:
        path, spans = recording.video_path, recording.spans
        shared = (
            VERSION,
            store.digest(path),
            spans,
            settings.clips,
            settings.clip_seconds,
            precision,
        )
        tracks = {
            name: store.artifact(
                "features", *shared, name, model, settings.frame_size if name == "video" else None
            )
            for name, model in encoders.items()
            if name == "video" or videos[path].has_sound
        }
        return _Extraction(path, videos[path], spans, tracks)

    extractions = [describe(recording) for recording in recordings]

    def build(executor: Executor, report: Report) -> None:
        undone = (
            replace(
                each,
                tracks={name: track for name, track in each.tracks.items() if not track.exists},
            )
            for each in extractions
        )
        # The longest go first, so that no worker is left with a long one at the end.
        missing = sorted(
            (each for each in undone if each.tracks), key=lambda each: -len(each.spans)
        )
        for name in {name for each in missing for name in each.tracks}:
            encoders[name].fetch()
        report(Update(total=sum(len(each.spans) * len(each.tracks) for each in missing)))
        load = partial(Extractor, settings, encoders, precision)
        problems = Problems()
        for failure in filter(None, executor.map(load, _extract, missing, report)):
            problems.add(failure)
        problems.raise_if_any()

    artifacts = tuple(track for each in extractions for track in each.tracks.values())
    stored = [StoredFeatures(len(each.spans), each.tracks) for each in extractions]
    return Stage("features", artifacts, build), stored


def _extract(extractor: Extractor, video: _Extraction, report: Report) -> str | None:
    """Store one video's features. A damaged video is reported, and does not stop the others."""
    try:
        features = extractor.extract(video.path, video.info, video.spans, video.tracks, report)
    except VideoError as error:
        return str(error)
    for name, artifact in video.tracks.items():
        with artifact.write() as folder:
            features[name].save(folder)
    return None
