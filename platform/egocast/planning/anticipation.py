"""Planning the stages that prepare a forecaster."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from egocast.anticipation.compact import CompactSpec
from egocast.anticipation.extensions import ForecastTask, require_forecaster
from egocast.anticipation.server import ServedLLM, find_served_model
from egocast.anticipation.settings import (
    CompactSettings,
    ExemplarSettings,
    LLMSettings,
    LoRASettings,
)
from egocast.anticipation.specs import (
    CompactSamplerSpec,
    EnsembleSpec,
    ForecasterSpec,
    LocalLLM,
    OwnSpec,
    PALMSpec,
    RepeatSpec,
    RetrieveSpec,
    SamplerSpec,
    TextSimilarity,
)
from egocast.core.class_names import is_class_name
from egocast.core.errors import EgocastError
from egocast.planning.plan import Plan
from egocast.planning.recognition import PlannedRecognizer, plan_out_of_fold
from egocast.stages import anticipation
from egocast.stages.captions import StoredCaptions
from egocast.storage.artifacts import Artifact

# Between the seeds of an ensemble's members, so that no other job's members have the same.
SEED_STEP = 1_000_003


@dataclass(frozen=True)
class PlannedForecaster:
    spec: ForecasterSpec
    parts: dict[str, Artifact]


def plan_forecaster(
    plan: Plan, recognizer: PlannedRecognizer | None, captions: Sequence[StoredCaptions]
) -> PlannedForecaster:
    if plan.scored:
        return PlannedForecaster(plan.scored.spec.forecaster, plan.scored.parts)
    settings, parts = plan.job.forecaster, dict[str, Artifact]()
    if not plan.job.needs_text and (plan.job.llm, plan.job.lora, plan.job.exemplars) != (
        LLMSettings(),
        LoRASettings(),
        ExemplarSettings(),
    ):
        plan.notes.append("The llm, lora and exemplars settings are for forecaster.kind=palm.")
    if settings.kind in ("last", "repeat"):
        return PlannedForecaster(RepeatSpec.model_validate({"kind": settings.kind}), parts)
    if {"palm", "retrieve"} & set(settings.kinds):
        _require_training_windows(plan)
    similarity = _plan_exemplars(plan, captions, parts) if plan.job.needs_text else None
    samplers: list[SamplerSpec] = []
    for number, kind in enumerate(settings.kinds):
        if kind == "compact":
            samplers.append(
                _plan_compact(plan, recognizer, settings.kinds[:number].count(kind), parts)
            )
        elif is_class_name(kind):
            samplers.append(_plan_own(plan, kind, number, parts))
        elif kind == "palm" and similarity:
            samplers.append(_plan_palm(plan, similarity, parts))
        else:
            by_text = settings.retrieve_by == "text"
            parts |= {} if by_text else {"windows": plan_windows(plan)}
            samples = settings.samples_of("retrieve")
            samplers.append(
                RetrieveSpec(similarity=similarity if by_text else None, samples=samples)
            )
    spec = EnsembleSpec(members=tuple(samplers)) if settings.kind == "ensemble" else samplers[0]
    return PlannedForecaster(spec, parts)


def has_training_windows(plan: Plan) -> bool:
    needed = plan.job.forecast.observed + plan.job.forecast.length
    return any(len(recording.segments) >= needed for recording in plan.examples)


def plan_windows(plan: Plan) -> Artifact:
    return plan.add(
        anticipation.index_windows(
            plan.store,
            taxonomy=plan.data.dataset.taxonomy,
            actions=[recording.actions for recording in plan.examples],
            observed=plan.job.forecast.observed,
            length=plan.job.forecast.length,
        )
    )


def _require_training_windows(plan: Plan) -> None:
    if not has_training_windows(plan):
        job, longest = plan.job, max(len(recording.segments) for recording in plan.data.train)
        raise EgocastError(
            f"forecaster.kind is {job.forecaster.kind!r}, "
            f"which learns from runs of {job.forecast.observed} + {job.forecast.length} segments, "
            f"but the longest training video has {longest}; "
            "lower forecast.observed and forecast.length, or set forecaster.kind=compact."
        )


def _plan_compact(
    plan: Plan, recognizer: PlannedRecognizer | None, earlier: int, parts: dict[str, Artifact]
) -> CompactSamplerSpec:
    """`earlier` counts the compact models that the forecaster has already."""
    job, settings, taxonomy = plan.job, plan.job.compact, plan.data.dataset.taxonomy
    # A checkpoint leaves no training features to recognise.
    features = recognizer.features.train if recognizer else []
    folds, recognitions = min(settings.folds, len(features)), None
    with_tracks = {number % folds for number, video in enumerate(features) if video.tracks}
    if recognizer and len(with_tracks) > 1:
        recognitions = plan_out_of_fold(plan, recognizer.features, folds)
    if (settings.observed or 0) > job.forecast.observed and not earlier:
        plan.notes.append(
            f"The forecaster sees {settings.observed} actions, "
            f"so its figures cannot be compared with those from {job.forecast.observed}."
        )
    spec = CompactSpec(
        settings=settings.model_copy(update={"temperature": CompactSettings().temperature}),
        num_verbs=len(taxonomy.verbs),
        num_nouns=len(taxonomy.nouns),
        observed=settings.observed or job.forecast.observed,
        length=job.forecast.length,
    )
    name, seed = f"compact_{earlier + 1}" if earlier else "compact", job.seed + earlier * SEED_STEP
    stage = anticipation.train_compact(
        plan.store,
        spec=spec,
        actions=plan.data.train_actions,
        recognitions=recognitions,
        features=features if recognitions and settings.sees == "features" else [],
        seed=seed,
        start=plan.start(name),
    )
    parts[name] = plan.add(replace(stage, name=name))
    samples = job.forecaster.samples_of("compact")
    return CompactSamplerSpec(
        part=name, temperature=settings.temperature, seed=seed, samples=samples
    )


def _plan_own(plan: Plan, kind: str, number: int, parts: dict[str, Artifact]) -> OwnSpec:
    """`number` is its place among the members of an ensemble."""
    job, taxonomy = plan.job, plan.data.dataset.taxonomy
    require_forecaster(extension := plan.extension(kind))
    task = ForecastTask(
        verbs=taxonomy.verbs,
        nouns=taxonomy.nouns,
        observed=job.forecast.observed,
        length=job.forecast.length,
    )
    name = f"forecaster_{number + 1}" if number else "forecaster"
    seed, actions = job.seed + number * SEED_STEP, plan.data.train_actions
    stage = anticipation.fit_own_forecaster(
        plan.store, extension=extension, task=task, actions=actions, seed=seed
    )
    parts[name] = plan.add(replace(stage, name=name))
    return OwnSpec(part=name, seed=seed, samples=job.forecaster.samples_of(kind))


def _plan_exemplars(
    plan: Plan, captions: Sequence[StoredCaptions], parts: dict[str, Artifact]
) -> TextSimilarity:
    job, taxonomy = plan.job, plan.data.dataset.taxonomy
    if job.dataset.kind == "egotopo" and taxonomy.verbs[0] == "0":
        plan.notes.append("The classes have numbers for names; dataset.classes gives them words.")
    similarity = TextSimilarity(model=plan.models["exemplars.model"], content=job.llm.prompt)
    exemplars = anticipation.embed_exemplars(
        plan.store,
        similarity=similarity,
        taxonomy=taxonomy,
        actions=plan.data.train_actions,
        captions=captions[: len(plan.data.train)],
        observed=job.forecast.observed,
        length=job.forecast.length,
        most=job.exemplars.max_windows,
        precision=plan.precision,
    )
    parts["exemplars"] = plan.add(exemplars)
    return similarity


def _plan_palm(plan: Plan, similarity: TextSimilarity, parts: dict[str, Artifact]) -> PALMSpec:
    job, settings = plan.job, plan.job.llm
    llm: LocalLLM | ServedLLM
    if settings.url:
        llm = find_served_model(settings.url, settings.model)
    else:
        llm = LocalLLM(
            model=plan.models["llm.model"],
            quantization=settings.quantization,
            context=settings.context,
        )
        if settings.is_tuned:
            lora = anticipation.tune_language_model(
                plan.store,
                settings=job.lora,
                llm=llm,
                content=settings.prompt,
                taxonomy=plan.data.dataset.taxonomy,
                exemplars=parts["exemplars"],
                seed=job.seed,
                precision=plan.precision,
                adapter=plan.origin.parts.get("lora") if plan.origin else None,
            )
            parts["lora"] = plan.add(lora)
    return PALMSpec(
        similarity=similarity,
        exemplars=job.exemplars,
        llm=llm,
        is_constrained=settings.decoding == "constrained",
        temperature=settings.temperature,
        # 8-bit arithmetic finds its outliers across a batch, so one past would sway another.
        batch_size=1 if settings.quantization == "8bit" else settings.batch_size,
        seed=job.seed,
        samples=job.forecaster.samples_of("palm"),
    )
