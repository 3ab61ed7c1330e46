"""The features stage, which makes an artifact per video and modality."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

from egocast.core.actions import Span
from egocast.core.progress import Report, Update
from egocast.core.settings import Precision
from egocast.media.footage import Footage
from egocast.perception.extraction import Extractor
from egocast.perception.features import Features, Modality, Track
from egocast.perception.grid import Grid
from egocast.perception.imports import Source
from egocast.perception.settings import FeatureSettings
from egocast.stages.executor import Item
from egocast.stages.per_video import VideoTask, footage_identity, per_video_stage
from egocast.stages.stage import Stage
from egocast.storage.artifacts import Artifact, Store
from egocast.storage.pretrained import Pretrained

VERSION = 2


@dataclass(frozen=True)
class StoredFeatures:
    """Where one recording's features are, or will be."""

    num_segments: int
    tracks: dict[Modality, Artifact]

    def load(self) -> Features:
        return {name: Track.load(artifact.folder) for name, artifact in self.tracks.items()}


def extract_features(
    store: Store,
    recordings: Sequence[Sequence[Footage]],
    *,
    settings: FeatureSettings,
    encoders: Mapping[Modality, Pretrained],
    precision: Precision,
) -> tuple[Stage, list[StoredFeatures]]:
    """Return the stage, and where it will put the features of each recording's footage."""

    stored = [
        StoredFeatures(
            sum(len(each.spans) for each in pieces),
            _tracks(store, pieces, settings, encoders, precision, settings.clips),
        )
        for pieces in recordings
    ]
    load = partial(Extractor, settings, encoders, precision)
    return per_video_stage(
        "features", _tasks(recordings, stored), load, _extract, "decoding"
    ), stored


def extract_dense_features(
    store: Store,
    videos: Sequence[Footage],
    grid: Grid,
    *,
    settings: FeatureSettings,
    encoders: Mapping[Modality, Pretrained],
    precision: Precision,
) -> tuple[Stage, list[StoredFeatures]]:
    """Like `extract_features`, for every row of each video's grid, whatever its segments are."""
    stored = [
        StoredFeatures(
            grid.count(each.info.duration_seconds),
            _tracks(store, [replace(each, spans=())], settings, encoders, precision, clips=None),
        )
        for each in videos
    ]
    load = partial(Extractor, settings, encoders, precision)
    return per_video_stage(
        "features", _tasks(videos, stored), load, Extractor.extract_dense, "decoding"
    ), stored


def cut_clips(
    store: Store, grid: Grid, videos: Sequence[tuple[StoredFeatures, Sequence[Span]]], clips: int
) -> tuple[Stage, list[StoredFeatures]]:
    """Take the features of each video's segments out of its dense ones."""

    def cut(_: None, video: tuple[StoredFeatures, Sequence[Span]], *__: object) -> Features:
        return grid.cut(video[0].load(), video[1], clips)

    stored = [
        StoredFeatures(
            len(spans),
            {
                name: store.artifact("clips", VERSION, track, spans, clips)
                for name, track in dense.tracks.items()
            },
        )
        for dense, spans in videos
    ]
    return per_video_stage("clips", _tasks(videos, stored), lambda: None, cut, "cpu"), stored


def import_features(
    store: Store, recordings: Sequence[Mapping[Modality, Source]], lengths: Sequence[int]
) -> tuple[Stage, list[StoredFeatures]]:
    """Like `extract_features`, for features made elsewhere. They are copied a video at a time."""
    digests = {
        path: store.digest(path)
        for path in {each.path for video in recordings for each in video.values()}
    }
    stored = [
        StoredFeatures(
            length,
            {
                name: store.artifact(
                    "features", VERSION, vars(source) | {"path": digests[source.path]}
                )
                for name, source in sources.items()
            },
        )
        for sources, length in zip(recordings, lengths, strict=True)
    ]
    return per_video_stage(
        "features", _tasks(recordings, stored), lambda: None, _import, "cpu"
    ), stored


def _tracks(
    store: Store,
    pieces: Sequence[Footage],
    settings: FeatureSettings,
    encoders: Mapping[Modality, Pretrained],
    precision: Precision,
    clips: int | None,
) -> dict[Modality, Artifact]:
    times = (footage_identity(store, pieces), clips, settings.rate, settings.clip_seconds)
    frames = {"video": (settings.frame_size, settings.frames)}
    return {
        name: store.artifact(
            "features", VERSION, times, precision, name, model.revision, frames.get(name)
        )
        for name, model in encoders.items()
        if name == "video" or any(each.info.has_sound for each in pieces)
    }


def _tasks(
    sources: Sequence[Item], stored: Sequence[StoredFeatures]
) -> list[VideoTask[Item, Modality]]:
    return [
        VideoTask(source, each.num_segments, each.tracks)
        for source, each in zip(sources, stored, strict=True)
    ]


def _extract(
    extractor: Extractor, pieces: Sequence[Footage], modalities: Sequence[Modality], report: Report
) -> Features:
    parts = [extractor.extract(footage, modalities, report) for footage in pieces]
    return {name: Track.join([part[name] for part in parts]) for name in modalities}


def _import(
    _: None, sources: Mapping[Modality, Source], modalities: Sequence[Modality], report: Report
) -> Features:
    features = {name: sources[name].read() for name in modalities}
    report(Update(advance=sum(len(track.present) for track in features.values())))
    return features
