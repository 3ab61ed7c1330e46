"""Planning how a forecaster is asked and scored."""

from collections.abc import Sequence
from dataclasses import replace

from egocast.anticipation.specs import ForecasterSpec, RepeatSpec, RetrieveSpec
from egocast.anticipation.verbs import Beginning, Lesson
from egocast.core.actions import Recording
from egocast.core.errors import EgocastError
from egocast.core.windows import evenly_spaced
from egocast.evaluation.questions import Question, future_verb_questions, overlaps_future
from egocast.planning.anticipation import PlannedForecaster, has_training_windows, plan_windows
from egocast.planning.classes import is_known
from egocast.planning.detection import plan_detected_pasts
from egocast.planning.observation import Asked, choose_questions, plan_queries
from egocast.planning.origin import Origin
from egocast.planning.plan import Plan
from egocast.planning.recognition import PlannedRecognizer
from egocast.stages import forecasting
from egocast.stages.captions import StoredCaptions
from egocast.stages.detection import StoredFinder
from egocast.stages.pasts import Queries
from egocast.stages.results import ForecastTest
from egocast.stages.stage import Stage
from egocast.storage.artifacts import Artifact

# Where training videos are cut for the model of future verbs, whose memory grows as their square.
TRAINING_SHARES = (0.15, 0.25, 0.35, 0.45, 0.55, 0.65, 0.75, 0.85)
MOST_LESSONS = 5000


def plan_forecast_test(
    plan: Plan,
    recognizer: PlannedRecognizer | None,
    forecaster: PlannedForecaster | None,
    captions: Sequence[StoredCaptions],
    finder: StoredFinder | None = None,
) -> ForecastTest | None:
    """Return None if no evaluated video is long enough to be asked anything.

    With no forecaster, the model of future verbs answers.
    """
    store, precision, asked = plan.store, plan.precision, choose_questions(plan)
    if not asked:
        return None
    queries = plan_queries(plan, asked, recognizer, captions[len(plan.data.train) :])
    own = _as_known(plan, plan.scored, queries) if plan.scored else queries
    forecasts = plan.add(
        forecasting.forecast(store, own, [forecaster.spec], forecaster.parts, precision)
        if forecaster
        else _forecast_verbs(plan, asked, queries)
    )
    kinds: list[ForecasterSpec] = [RepeatSpec(kind="last"), RepeatSpec(kind="repeat")]
    pool = {"windows": plan_windows(plan)} if has_training_windows(plan) else {}
    kinds += [RetrieveSpec()] if pool else []
    baselines = plan.add(
        forecasting.forecast_baselines(store, replace(queries, captions=None), kinds, pool, "fp32")
    )

    detected = None
    if finder and forecaster and recognizer and recognizer.features.dense and not captions:
        pasts = plan_detected_pasts(plan, finder, recognizer.features.dense, asked)
        stage = forecasting.forecast(
            store, replace(own, actions=pasts), [forecaster.spec], forecaster.parts, precision
        )
        detected = plan.add(replace(stage, name="detected_forecasts"))
    elif finder:
        plan.notes.append(
            "Forecasts from detected segments are not scored: they would need captions."
        )
    return replace(forecast_test(plan, asked, forecasts), baselines=baselines, detected=detected)


def forecast_test(plan: Plan, asked: Sequence[Asked], forecasts: Artifact) -> ForecastTest:
    job, cuts = plan.job, [cut for each in asked for cut in each.cuts]
    truth, overlapping = [], 0
    for each in asked:
        labels = each.recording.actions
        for question in each.questions:
            overlapping += overlaps_future(each.recording, question, job.forecast.observed)
            if labels:
                truth.append(tuple(labels[index] for index in question.future))
    if overlapping and not job.forecast.strict and job.past == "recognized" and not job.score:
        plan.notes.append(
            f"In {overlapping / len(cuts):.0%} of the forecasts an observed segment runs into the "
            "future; forecast.strict=true cuts them."
        )

    return ForecastTest(
        forecasts,
        cuts,
        truth,
        overlapping / len(cuts),
        asks_for_verbs=job.goal == "future-verbs",
        frequent_verbs=plan.data.dataset.subsets.frequent_verbs,
    )


def _as_known(plan: Plan, scored: Origin, queries: Queries) -> Queries:
    """A registered forecaster has its own classes, and is not shown an action of any other."""
    known, pasts = scored.spec.taxonomy, queries.actions
    if not isinstance(pasts, Artifact) and known != queries.taxonomy:
        pasts = [tuple(each for each in past if is_known(each, known)) for past in pasts]
    videos = queries.training_videos
    videos = videos if scored.is_trained_on(plan.job) else [None] * len(videos)
    return replace(queries, actions=pasts, taxonomy=known, training_videos=videos)


def _forecast_verbs(plan: Plan, asked: Sequence[Asked], queries: Queries) -> Stage:
    def moment(recording: Recording, question: Question) -> tuple[float, float | None]:
        seconds = max(recording.segments[index].stop_seconds for index in question.seen)
        return seconds, question.share if plan.job.forecaster.told_share else None

    cuts = [
        (number, question)
        for number, recording in enumerate(plan.data.train)
        for question in future_verb_questions(recording, TRAINING_SHARES)
    ]
    if not cuts:
        raise EgocastError("No training video has three segments on either side of a cut.")
    lessons = []
    for number, question in (cuts[index] for index in evenly_spaced(len(cuts), MOST_LESSONS)):
        labels = plan.data.train_actions[number]
        seen, rest = ([labels[at] for at in own] for own in (question.seen, question.future))
        beginning = Beginning(seen, *moment(plan.data.train[number], question))
        lessons.append(Lesson(beginning, rest, number))
    moments = [moment(own.recording, question) for own in asked for question in own.questions]
    return forecasting.forecast_future_verbs(
        plan.store, queries, moments=moments, lessons=lessons, seed=plan.job.seed
    )
