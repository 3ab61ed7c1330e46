"""Planning what each evaluated forecast sees."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

from egocast.core.actions import Action, Recording
from egocast.core.errors import EgocastError, Problems
from egocast.core.windows import evenly_spaced
from egocast.evaluation.questions import (
    Question,
    cut_at_future,
    future_verb_questions,
    window_questions,
)
from egocast.media.footage import Footage
from egocast.planning.data import find_footage
from egocast.planning.features import plan_captions_of, plan_features_of
from egocast.planning.plan import Plan
from egocast.planning.recognition import PlannedRecognizer
from egocast.stages.captions import StoredCaptions
from egocast.stages.forecasting import Queries, Views, recognize_pasts
from egocast.storage.artifacts import Artifact

Stored = TypeVar("Stored")


@dataclass(frozen=True)
class Asked:
    """An evaluated recording with its questions."""

    number: int
    recording: Recording
    questions: list[Question]


def choose_questions(plan: Plan) -> list[Asked]:
    job, recordings = plan.job, plan.data.evaluated
    questions = [
        (number, question)
        for number, each in enumerate(recordings)
        for question in (
            future_verb_questions(each)
            if job.goal == "future-verbs"
            else window_questions(each, job.forecast)
        )
    ]
    kept = evenly_spaced(len(questions), job.forecast.sample)
    if len(kept) < len(questions):
        plan.notes.append(
            f"Only {len(kept):,} of {len(questions):,} forecasts are made, evenly spaced."
        )
    asked: dict[int, Asked] = {}
    for number, question in (questions[index] for index in kept):
        asked.setdefault(number, Asked(number, recordings[number], [])).questions.append(question)
    return list(asked.values())


def plan_queries(
    plan: Plan,
    asked: Sequence[Asked],
    recognizer: PlannedRecognizer | None,
    captions: Sequence[StoredCaptions],
) -> Queries:
    """`captions` are those of the evaluated recordings, if the prompts use them."""
    job = plan.job
    if job.past == "labels":
        recognizer = None
    # A past's first segment is recognised with its neighbours, and they are with theirs.
    reach = job.forecast.observed + (
        job.mtcn.window + max(job.mtcn.window, job.voting.segments) if recognizer else 0
    )
    views: list[Views] = [
        [list(question.seen[-reach:]) for question in each.questions] for each in asked
    ]
    shortened: dict[int, tuple[Footage, ...]] = {}
    if job.forecast.strict and (recognizer or captions):
        views, shortened = _cut_at_futures(plan, asked, reach)

    def rows(whole: Sequence[Stored], more: Sequence[Stored]) -> list[tuple[list[Stored], Views]]:
        extra = dict(zip(shortened, more, strict=True))
        return [
            ([whole[each.number], *([extra[each.number]] if each.number in extra else [])], view)
            for each, view in zip(asked, views, strict=True)
        ]

    footage = list(shortened.values())
    actions: Artifact | list[list[tuple[Action, ...]]]
    if recognizer:
        more = (
            plan_features_of(plan, footage, recognizer.features.encoders, "cut_features")
            if footage
            else []
        )
        actions = plan.add(
            recognize_pasts(
                plan.store,
                classifier=recognizer.classifier,
                action_lm=recognizer.action_lm,
                clips=job.recognizer.clips,
                rescoring=job.rescoring,
                recordings=rows(recognizer.features.evaluated, more),
                observed=job.forecast.observed,
                precision=plan.precision,
            )
        )
    else:
        actions = [_true_pasts(each, job.forecast.observed) for each in asked]
    numbers = {recording.name: number for number, recording in enumerate(plan.data.train)}
    return Queries(
        actions,
        captions=rows(captions, plan_captions_of(plan, footage, "cut_captions") if footage else [])
        if captions
        else None,
        training_videos=[numbers.get(each.recording.name) for each in asked],
        taxonomy=plan.data.dataset.taxonomy,
        protocol=job.forecast.shape,
    )


def _true_pasts(asked: Asked, observed: int) -> list[tuple[Action, ...]]:
    if not (labels := asked.recording.actions):
        raise EgocastError(
            "past is 'labels', but the evaluated split has none; use past=recognized."
        )
    return [
        tuple(labels[index] for index in question.seen[-observed:]) for question in asked.questions
    ]


def _cut_at_futures(
    plan: Plan, asked: Sequence[Asked], reach: int
) -> tuple[list[Views], dict[int, tuple[Footage, ...]]]:
    job, folder = plan.job, plan.data.folder
    if (
        folder is None
        or (job.past == "recognized" and job.features.path)
        or (job.needs_captions and job.captions.path)
    ):
        raise EgocastError(
            "forecast.strict cuts the videos again, "
            "which imported features and captions do not allow."
        )
    views: list[Views] = []
    shortened, problems = {}, Problems()
    for each in asked:
        view, segments = cut_at_future(each.recording, each.questions, reach)
        views.append(view)
        if segments:
            shortened[each.number] = find_footage(
                replace(each.recording, segments=segments), folder, problems
            )
    problems.raise_if_any()
    return views, shortened
