"""Planning the stages that forecast."""

from dataclasses import dataclass

from egocast.anticipation.loading import ForecasterSpec, PALMSpec, RepeatSpec, RetrieveSpec
from egocast.core.actions import Action
from egocast.core.errors import EgocastError
from egocast.evaluation.outputs import Cut
from egocast.planning.plan import Plan
from egocast.planning.recognition import PlannedRecognizer
from egocast.stages import anticipation
from egocast.stages.results import ForecastTest
from egocast.storage.artifacts import Artifact


@dataclass(frozen=True)
class PlannedForecaster:
    spec: ForecasterSpec
    parts: dict[str, Artifact]


def plan_exemplars(plan: Plan) -> Artifact | None:
    """Return None if no training video is long enough for a whole past and future."""
    protocol, actions = plan.job.forecast, [recording.actions for recording in plan.data.train]
    if not any(protocol.cuts(len(video)) for video in actions):
        return None
    return plan.add(
        anticipation.embed_exemplars(
            plan.store,
            model=plan.models["exemplars.model"],
            taxonomy=plan.data.dataset.taxonomy,
            actions=actions,
            observed=protocol.observed,
            length=protocol.length,
        )
    )


def plan_forecaster(plan: Plan, exemplars: Artifact | None) -> PlannedForecaster:
    job, kind, text_model = plan.job, plan.job.forecaster.kind, plan.models["exemplars.model"]
    if kind == "last" or kind == "repeat":
        return PlannedForecaster(RepeatSpec(kind=kind), {})
    if exemplars is None:
        longest = max(len(recording.segments) for recording in plan.data.train)
        raise EgocastError(
            f"forecaster.kind is {kind!r}, which learns from runs of {job.forecast.observed} + "
            f"{job.forecast.length} segments, but the longest training video has {longest}; "
            "lower forecast.observed and forecast.length, or set forecaster.kind=repeat."
        )
    if kind == "retrieve":
        return PlannedForecaster(RetrieveSpec(text_model=text_model), {"exemplars": exemplars})
    llm = plan.models["llm.model"]
    lora = anticipation.tune_language_model(
        plan.store,
        settings=job.lora,
        model=llm,
        taxonomy=plan.data.dataset.taxonomy,
        pool=exemplars,
        exemplars=job.exemplars,
        seed=job.seed,
        precision=plan.precision,
    )
    spec = PALMSpec(
        text_model=text_model,
        exemplars=job.exemplars,
        llm=llm,
        temperature=job.llm.temperature,
        seed=job.seed,
    )
    return PlannedForecaster(spec, {"exemplars": exemplars, "lora": plan.add(lora)})


def plan_forecast_test(
    plan: Plan,
    recognizer: PlannedRecognizer,
    forecaster: PlannedForecaster,
    exemplars: Artifact | None,
) -> ForecastTest | None:
    protocol, evaluated = plan.job.forecast, plan.data.evaluated
    cuts = [Cut(each.name, cut) for each in evaluated for cut in protocol.cuts(len(each.segments))]
    if not cuts:
        plan.notes.append(
            f"Forecasts are not scored: no evaluated video has {protocol.observed} + "
            f"{protocol.length} segments."
        )
        return None
    numbers = {recording.name: number for number, recording in enumerate(plan.data.train)}
    queries = anticipation.Queries(
        pasts=_plan_pasts(plan, recognizer),
        training_videos=[numbers.get(recording.name) for recording in evaluated],
        taxonomy=plan.data.dataset.taxonomy,
        protocol=protocol,
        precision=plan.precision,
    )
    baselines: list[ForecasterSpec] = [RepeatSpec(kind="last"), RepeatSpec(kind="repeat")]
    if exemplars:
        baselines.append(RetrieveSpec(text_model=plan.models["exemplars.model"]))
    pool = {"exemplars": exemplars} if exemplars else {}
    labels = (recording.actions for recording in evaluated)
    return ForecastTest(
        plan.add(anticipation.forecast(plan.store, queries, [forecaster.spec], forecaster.parts)),
        plan.add(anticipation.forecast_baselines(plan.store, queries, baselines, pool)),
        cuts,
        truth=[
            video[protocol.future(cut)] for video in labels for cut in protocol.cuts(len(video))
        ],
    )


def _plan_pasts(
    plan: Plan, recognizer: PlannedRecognizer
) -> Artifact | list[list[tuple[Action, ...]]]:
    protocol = plan.job.forecast
    if plan.job.past == "labels":
        labels = [recording.actions for recording in plan.data.evaluated]
        if not all(labels):
            raise EgocastError(
                "past is 'labels', but the evaluated split has none; use past=recognized."
            )
        return [
            [video[protocol.past(cut)] for cut in protocol.cuts(len(video))] for video in labels
        ]
    return plan.add(
        anticipation.recognize_pasts(
            plan.store,
            mtcn=recognizer.mtcn,
            action_lm=recognizer.action_lm,
            rescoring=plan.job.rescoring,
            features=recognizer.features.evaluated,
            observed=protocol.observed,
            length=protocol.length,
            precision=plan.precision,
        )
    )
