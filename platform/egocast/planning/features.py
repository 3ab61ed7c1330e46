"""Planning a job's features and captions: extracted from its videos, or imported."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from egocast.core.errors import EgocastError
from egocast.media.footage import Footage
from egocast.perception.features import Modality
from egocast.perception.imports import find_features
from egocast.planning.plan import Plan
from egocast.stages.captions import StoredCaptions, caption_segments
from egocast.stages.features import StoredFeatures, extract_features, import_features
from egocast.storage.pretrained import Pretrained

MODALITIES: tuple[Modality, ...] = ("video", "audio")


@dataclass(frozen=True)
class PlannedFeatures:
    train: list[StoredFeatures]
    evaluated: list[StoredFeatures]
    encoders: dict[Modality, Pretrained]
    """Empty if the features are imported."""
    imported_widths: dict[Modality, int]


def plan_features(plan: Plan) -> PlannedFeatures:
    job, data = plan.job, plan.data
    wanted = [name for name in MODALITIES if job.modalities in (name, "both")]
    keys = {name: f"features.{name}_model" for name in wanted}
    encoders = {name: plan.models[key] for name, key in keys.items() if key in plan.models}
    widths: dict[Modality, int] = {}
    if job.features.path:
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
    elif encoders:
        silent = data.has_sound.count(False)
        if "audio" in encoders and silent:
            plan.notes.append(
                f"Audio is masked in the {silent} of {len(data.footage)} videos that have no sound."
            )
        elif "audio" in wanted and "audio" not in encoders and job.features.audio_model:
            plan.notes.append("No training video has sound, so audio is masked throughout.")
        stored = plan_features_of(plan, data.footage, encoders, "features")
    else:
        raise EgocastError(
            "mtcn.modalities is 'audio', which needs features.audio_model and videos with sound."
        )

    first_evaluated = len(stored) - len(data.evaluated)
    return PlannedFeatures(stored[:first_evaluated], stored[first_evaluated:], encoders, widths)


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
