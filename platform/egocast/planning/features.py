"""Planning a job's features and captions: extracted from its videos, or imported."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from egocast.core.errors import EgocastError
from egocast.media.footage import Footage
from egocast.perception.array_features import VideoArray, array_grid
from egocast.perception.features import Modality
from egocast.perception.grid import Grid
from egocast.perception.imports import find_features
from egocast.planning.plan import Plan
from egocast.stages.captions import StoredCaptions, caption_segments
from egocast.stages.executor import Item
from egocast.stages.features import (
    StoredFeatures,
    cut_clips,
    extract_dense_features,
    extract_features,
    import_features,
)
from egocast.storage.extensions import Extension
from egocast.storage.pretrained import Pretrained

MODALITIES: tuple[Modality, ...] = ("video", "audio")


@dataclass(frozen=True)
class DenseFeatures:
    grid: Grid
    train: list[StoredFeatures]
    evaluated: list[StoredFeatures]
    evaluated_seconds: list[float]


@dataclass(frozen=True)
class PlannedFeatures:
    train: list[StoredFeatures]
    evaluated: list[StoredFeatures]
    encoders: dict[Modality, Pretrained]
    """Empty if the features are imported."""
    imported_widths: dict[Modality, int]
    dense: DenseFeatures | None
    """None unless the features cover whole videos."""


def plan_features(plan: Plan) -> PlannedFeatures:
    wanted = [name for name in MODALITIES if plan.job.modalities in (name, "both")]
    return _plan_import(plan, wanted) if plan.job.features.path else _plan_extraction(plan, wanted)


def _plan_import(plan: Plan, wanted: Sequence[Modality]) -> PlannedFeatures:
    job, data = plan.job, plan.data
    # A checkpoint takes the place of training, and so of the training features.
    recordings = data.evaluated if job.mtcn.checkpoint else data.recordings
    sources = find_features(job.features, recordings, wanted)
    widths = {name: source.shape[1] for name, source in sources[0].items()}
    if len(widths) < len(wanted):
        plan.notes.append(f"{job.features.path} holds {next(iter(widths))} features only.")
    stage, stored = import_features(
        plan.store, sources, [len(each.segments) for each in recordings]
    )
    plan.stages.append(stage)

    arrays = [
        source
        for recording, video in zip(recordings, sources, strict=True)
        if isinstance(source := video.get("video"), VideoArray)
        and source.path.stem == Path(recording.name).name
    ]
    dense = None
    if job.detects and len(arrays) == len(data.recordings):
        grid, lengths = array_grid(job.features), [each.length for each in arrays]
        stage, rows = import_features(
            plan.store, [{"video": each.dense(grid.first_seconds)} for each in arrays], lengths
        )
        plan.stages.append(replace(stage, name="dense_features"))
        dense = _dense(plan, grid, rows, grid.seconds(lengths).tolist())
    return PlannedFeatures(*_split(plan, stored), {}, widths, dense)


def _plan_extraction(plan: Plan, wanted: Sequence[Modality]) -> PlannedFeatures:
    settings, data = plan.job.features, plan.data
    keys = {name: f"features.{name}_model" for name in wanted}
    encoders = {name: plan.models[key] for name, key in keys.items() if key in plan.models}
    for encoder in encoders.values():
        if isinstance(encoder, Extension):
            encoder.definition("__call__")
    if not encoders:
        raise EgocastError(
            "mtcn.modalities is 'audio', which needs features.audio_model and videos with sound."
        )
    if "audio" in encoders and (silent := data.has_sound.count(False)):
        plan.notes.append(
            f"Audio is masked in the {silent} of {len(data.footage)} videos that have no sound."
        )
    elif "audio" in wanted and "audio" not in encoders and settings.audio_model:
        plan.notes.append("No training video has sound, so audio is masked throughout.")
    if not (settings.rate and data.has_whole_videos):
        stored = plan_features_of(plan, data.footage, encoders, "features")
        return PlannedFeatures(*_split(plan, stored), encoders, {}, dense=None)

    grid, videos = Grid(stride_seconds=1 / settings.rate), [each for (each,) in data.footage]
    stage, rows = extract_dense_features(
        plan.store, videos, grid, settings=settings, encoders=encoders, precision=plan.precision
    )
    plan.stages.append(stage)
    segments = [(own, each.spans) for own, each in zip(rows, videos, strict=True)]
    stage, stored = cut_clips(plan.store, grid, segments, settings.clips)
    plan.stages.append(stage)
    dense = _dense(plan, grid, rows, [each.info.duration_seconds for each in videos])
    return PlannedFeatures(*_split(plan, stored), encoders, {}, dense)


def _split(plan: Plan, videos: list[Item]) -> tuple[list[Item], list[Item]]:
    """Return the training videos, if there are any, and the evaluated ones."""
    first_evaluated = len(videos) - len(plan.data.evaluated)
    return videos[:first_evaluated], videos[first_evaluated:]


def _dense(
    plan: Plan, grid: Grid, rows: list[StoredFeatures], seconds: list[float]
) -> DenseFeatures:
    return DenseFeatures(grid, *_split(plan, rows), _split(plan, seconds)[1])


def plan_features_of(
    plan: Plan,
    footage: Sequence[Sequence[Footage]],
    encoders: Mapping[Modality, Pretrained],
    name: str,
) -> list[StoredFeatures]:
    stage, stored = extract_features(
        plan.store, footage, settings=plan.job.features, encoders=encoders, precision=plan.precision
    )
    plan.stages.append(replace(stage, name=name))
    return stored


def plan_captions(plan: Plan) -> Sequence[StoredCaptions]:
    """Return each recording's captions, or none if the prompts have no use for them."""
    if not plan.job.needs_captions:
        return []
    return plan.data.captions or plan_captions_of(plan, plan.data.footage, "captions")


def plan_captions_of(
    plan: Plan, footage: Sequence[Sequence[Footage]], name: str
) -> list[StoredCaptions]:
    stage, stored = caption_segments(
        plan.store,
        footage,
        settings=plan.job.captions,
        model=plan.models["captions.model"],
        precision=plan.precision,
    )
    plan.stages.append(replace(stage, name=name))
    return stored
