"""Planning the stages that forecast."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from egocast.anticipation.llm import LocalLLM
from egocast.anticipation.loading import (
    ForecasterSpec,
    PALMSpec,
    RepeatSpec,
    RetrieveSpec,
    TextSimilarity,
)
from egocast.anticipation.server import ServedLLM, find_served_model
from egocast.core.compute import steady_precision
from egocast.core.errors import EgocastError
from egocast.evaluation.outputs import Cut
from egocast.evaluation.questions import overlaps_future
from egocast.planning.observation import choose_questions, plan_queries
from egocast.planning.plan import Plan
from egocast.planning.recognition import PlannedRecognizer
from egocast.stages import anticipation, forecasting
from egocast.stages.captions import StoredCaptions
from egocast.stages.results import ForecastTest
from egocast.storage.artifacts import Artifact


@dataclass(frozen=True)
class PlannedForecaster:
    spec: ForecasterSpec
    parts: dict[str, Artifact]


def plan_forecaster(plan: Plan, captions: Sequence[StoredCaptions]) -> PlannedForecaster:
    job, kind, taxonomy = plan.job, plan.job.forecaster.kind, plan.data.dataset.taxonomy
    if kind == "last" or kind == "repeat":
        return PlannedForecaster(RepeatSpec(kind=kind), {})
    if not _has_training_windows(plan):
        longest = max(len(recording.segments) for recording in plan.data.train)
        raise EgocastError(
            f"forecaster.kind is {kind!r}, which learns from runs of {job.forecast.observed} + "
            f"{job.forecast.length} segments, but the longest training video has {longest}; "
            "lower forecast.observed and forecast.length, or set forecaster.kind=repeat."
        )
    if not job.needs_text:
        return PlannedForecaster(RetrieveSpec(), {"exemplars": _plan_windows(plan)})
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
    parts = {"exemplars": plan.add(exemplars)}
    if kind == "retrieve":
        return PlannedForecaster(RetrieveSpec(similarity=similarity), parts)
    return _plan_palm(plan, similarity, parts)


def _plan_palm(
    plan: Plan, similarity: TextSimilarity, parts: dict[str, Artifact]
) -> PlannedForecaster:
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
            )
            parts = parts | {"lora": plan.add(lora)}
    spec = PALMSpec(
        similarity=similarity,
        exemplars=job.exemplars,
        llm=llm,
        is_constrained=settings.decoding == "constrained",
        temperature=settings.temperature,
        # 8-bit arithmetic finds its outliers across a batch, so one past would sway another.
        batch_size=1 if settings.quantization == "8bit" else settings.batch_size,
        seed=job.seed,
    )
    return PlannedForecaster(spec, parts)


def plan_forecast_test(
    plan: Plan,
    recognizer: PlannedRecognizer | None,
    forecaster: PlannedForecaster,
    captions: Sequence[StoredCaptions],
) -> ForecastTest | None:
    """Return None if no evaluated video is long enough to be asked anything."""
    job, store, asked = plan.job, plan.store, choose_questions(plan)
    if not asked:
        return None
    queries = plan_queries(plan, asked, recognizer, captions[len(plan.data.train) :])
    precision = steady_precision(job.precision, on_gpu=plan.gpus_per_worker > 0)
    forecasts = plan.add(
        forecasting.forecast(store, queries, [forecaster.spec], forecaster.parts, precision)
    )
    kinds: list[ForecasterSpec] = [RepeatSpec(kind="last"), RepeatSpec(kind="repeat")]
    pool = {"exemplars": _plan_windows(plan)} if _has_training_windows(plan) else {}
    kinds += [RetrieveSpec()] if pool else []
    baselines = plan.add(
        forecasting.forecast_baselines(store, replace(queries, captions=None), kinds, pool, "fp32")
    )

    cuts, truth, overlapping = [], [], 0
    for each in asked:
        labels = each.recording.actions
        for question in each.questions:
            cuts.append(Cut(each.recording.name, question.seen[-1]))
            overlapping += overlaps_future(each.recording, question, job.forecast.observed)
            if labels:
                truth.append(tuple(labels[index] for index in question.future))
    if overlapping and not job.forecast.strict and job.past == "recognized":
        plan.notes.append(
            f"In {overlapping / len(cuts):.0%} of the forecasts an observed segment runs into the "
            "future; forecast.strict=true cuts them."
        )

    return ForecastTest(
        forecasts,
        baselines,
        cuts,
        truth,
        overlapping / len(cuts),
        asks_for_verbs=job.goal == "future-verbs",
        frequent_verbs=plan.data.dataset.subsets.frequent_verbs,
    )


def _has_training_windows(plan: Plan) -> bool:
    needed = plan.job.forecast.observed + plan.job.forecast.length
    return any(len(recording.segments) >= needed for recording in plan.data.train)


def _plan_windows(plan: Plan) -> Artifact:
    if "windows" in plan:
        return plan["windows"]
    return plan.add(
        anticipation.index_windows(
            plan.store,
            taxonomy=plan.data.dataset.taxonomy,
            actions=plan.data.train_actions,
            observed=plan.job.forecast.observed,
            length=plan.job.forecast.length,
        )
    )
