"""Planning a job's features: extracted from its videos, or imported."""

from dataclasses import dataclass

from egocast.core.errors import EgocastError
from egocast.perception.features import Modality
from egocast.perception.imports import find_features
from egocast.planning.plan import Plan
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
    wanted = [name for name in MODALITIES if job.mtcn.modalities in (name, "both")]
    keys = {name: f"features.{name}_model" for name in wanted}
    encoders = {name: plan.models[key] for name, key in keys.items() if key in plan.models}
    widths: dict[Modality, int] = {}
    if job.features.path:
        sources = find_features(job.features, data.recordings, wanted)
        widths = {name: source.shape[1] for name, source in sources[0].items()}
        if len(widths) < len(wanted):
            plan.notes.append(f"{job.features.path} holds {next(iter(widths))} features only.")
        stage, stored = import_features(
            plan.store, sources, [len(each.segments) for each in data.recordings]
        )
    elif encoders:
        silent = data.has_sound.count(False)
        if "audio" in encoders and silent:
            plan.notes.append(
                f"Audio is masked in the {silent} of {len(data.footage)} videos that have no sound."
            )
        elif "audio" in wanted and "audio" not in encoders and job.features.audio_model:
            plan.notes.append("No training video has sound, so audio is masked throughout.")
        stage, stored = extract_features(
            plan.store,
            data.footage,
            settings=job.features,
            encoders=encoders,
            precision=plan.precision,
        )
    else:
        raise EgocastError(
            "mtcn.modalities is 'audio', which needs features.audio_model and videos with sound."
        )
    plan.stages.append(stage)
    return PlannedFeatures(stored[: len(data.train)], stored[len(data.train) :], encoders, widths)
