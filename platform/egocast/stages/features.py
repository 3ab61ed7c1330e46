"""The features stage, which makes an artifact per video and modality."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

from egocast.core.errors import Problems, VideoError
from egocast.core.progress import Report, Update
from egocast.core.settings import Precision
from egocast.media.footage import Footage
from egocast.perception.extraction import Extractor
from egocast.perception.features import Features, Modality, Track
from egocast.perception.imports import Source
from egocast.perception.settings import FeatureSettings
from egocast.stages.executor import Executor, Item, Model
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


def extract_features(
    store: Store,
    recordings: Sequence[Sequence[Footage]],
    *,
    settings: FeatureSettings,
    encoders: Mapping[Modality, Pretrained],
    precision: Precision,
) -> tuple[Stage, list[StoredFeatures]]:
    """Return the stage, and where it will put the features of each recording's footage."""

    def describe(pieces: Sequence[Footage]) -> StoredFeatures:
        content = [(store.digest(each.path), each.info.frame_rate, each.spans) for each in pieces]
        shared = (VERSION, content, settings.clips, settings.clip_seconds, precision)
        tracks = {
            name: store.artifact(
                "features", *shared, name, model, settings.frame_size if name == "video" else None
            )
            for name, model in encoders.items()
            if name == "video" or any(each.info.has_sound for each in pieces)
        }
        return StoredFeatures(sum(len(each.spans) for each in pieces), tracks)

    def load() -> Extractor:
        return Extractor(settings, encoders, precision)

    stored = [describe(pieces) for pieces in recordings]
    return _stage(stored, recordings, load, _extract, list(encoders.values())), stored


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
    return _stage(stored, recordings, lambda: None, _import, models=[]), stored


def _stage(
    stored: Sequence[StoredFeatures],
    inputs: Sequence[Item],
    load: Callable[[], Model],
    make: Callable[[Model, Item, Sequence[Modality], Report], Features],
    models: Sequence[Pretrained],
) -> Stage:
    def store_video(model: Model, video: tuple[Item, StoredFeatures], report: Report) -> str | None:
        """A damaged video is reported, and does not stop the others."""
        item, place = video
        try:
            features = make(model, item, list(place.tracks), report)
        except VideoError as error:
            return str(error)
        for name, artifact in place.tracks.items():
            with artifact.write() as folder:
                features[name].save(folder)
        return None

    def build(executor: Executor, report: Report) -> None:
        missing = [
            (item, replace(place, tracks=tracks))
            for item, place in zip(inputs, stored, strict=True)
            if (tracks := {name: track for name, track in place.tracks.items() if not track.exists})
        ]
        # The longest go first, so that no worker is left with a long one at the end.
        missing.sort(key=lambda video: -video[1].num_segments)
        for model in models:
            model.fetch()
        report(Update(total=sum(place.num_segments * len(place.tracks) for _, place in missing)))
        problems = Problems()
        for failure in filter(None, executor.map(load, store_video, missing, report)):
            problems.add(failure)
        problems.raise_if_any()

    return Stage(
        "features", tuple(track for each in stored for track in each.tracks.values()), build
    )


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
