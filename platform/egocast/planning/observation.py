"""Planning what each evaluated forecast sees."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar

from egocast.core.actions import Action, Recording
from egocast.core.errors import EgocastError, Problems
from egocast.core.locations import Location
from egocast.core.windows import ForecastSettings, evenly_spaced
from egocast.evaluation.outputs import Cut
from egocast.evaluation.questions import (
    Question,
    cut_at_future,
    future_verb_questions,
    window_questions,
)
from egocast.media.footage import Footage
from egocast.planning.features import plan_captions_of, plan_features_of
from egocast.planning.footage import find_footage
from egocast.planning.job import Goal
from egocast.planning.plan import Plan
from egocast.planning.predictions import given_recognitions
from egocast.planning.recognition import PlannedRecognizer
from egocast.stages.captions import StoredCaptions
from egocast.stages.pasts import Queries, Seen, Views, recognize_pasts
from egocast.storage.artifacts import Artifact

Stored = TypeVar("Stored")


@dataclass(frozen=True)
class Asked:
    """An evaluated recording with its questions."""

    number: int
    recording: Recording
    questions: list[Question]

    @property
    def cuts(self) -> list[Cut]:
        return [Cut(self.recording.name, question.seen[-1]) for question in self.questions]


@dataclass(frozen=True)
class _Sight:
    """What the forecasts of one recording see."""

    number: int
    views: Views
    shortened: tuple[Footage, ...] = ()
    """The segments that `forecast.strict` has cut. The views number them after the others."""


def questions_of(recording: Recording, goal: Goal, protocol: ForecastSettings) -> list[Question]:
    if goal == "future-verbs":
        return future_verb_questions(recording)
    return window_questions(recording, protocol)


def choose_questions(plan: Plan) -> list[Asked]:
    job, recordings = plan.job, plan.data.evaluated
    ask = partial(questions_of, goal=job.goal, protocol=job.forecast)
    questions = [(number, each) for number, own in enumerate(recordings) for each in ask(own)]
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
    sights = [_sight(plan, each) for each in asked]
    actions: Artifact | list[tuple[Action, ...]]
    if recognizer and job.past == "recognized":
        encoders = recognizer.features.encoders
        extract_more = partial(plan_features_of, plan, encoders=encoders, name="cut_features")
        features = _with_views(sights, recognizer.features.evaluated, extract_more)
        actions = _plan_pasts(plan, recognizer, features)
    elif not isinstance(job.past, str):
        actions = _given_pasts(plan, job.past, asked)
    else:
        actions = [past for each in asked for past in _true_pasts(each, job.observed)]
    caption_more = partial(plan_captions_of, plan, name="cut_captions")
    numbers = {recording.name: number for number, recording in enumerate(plan.examples)}
    return Queries(
        actions,
        training_videos=[numbers.get(own.recording.name) for own in asked for _ in own.questions],
        taxonomy=plan.data.dataset.taxonomy,
        protocol=job.forecast.shape,
        captions=_with_views(sights, captions, caption_more) if captions else None,
    )


def _sight(plan: Plan, asked: Asked) -> _Sight:
    job, folder = plan.job, plan.data.folder
    recognizes, reach = job.past == "recognized", job.observed
    if recognizes:  # A past's segments are recognised with their neighbours, and those with theirs.
        reach += job.mtcn.window + max(job.mtcn.window, job.voting.segments)
    if not (job.forecast.strict and (recognizes or job.needs_captions)):
        return _Sight(asked.number, [list(each.seen[-reach:]) for each in asked.questions])

    is_imported = (recognizes and job.features.path) or (job.needs_captions and job.captions.path)
    if folder is None or is_imported:
        raise EgocastError("forecast.strict needs the videos, not imported features or captions.")
    views, segments = cut_at_future(asked.recording, asked.questions, reach)
    if not segments:
        return _Sight(asked.number, views)
    problems = Problems()
    shortened = find_footage(replace(asked.recording, segments=segments), folder, problems)
    problems.raise_if_any()
    return _Sight(asked.number, views, shortened)


def _with_views(
    sights: Sequence[_Sight],
    whole: Sequence[Stored],
    plan_more: Callable[[Sequence[Sequence[Footage]]], Sequence[Stored]],
) -> list[tuple[list[Stored], Views]]:
    """Pair each recording's views with its features or captions, those of cut segments last."""
    footage = [sight.shortened for sight in sights if sight.shortened]
    more = iter(plan_more(footage) if footage else ())
    return [
        ([whole[sight.number], *([next(more)] if sight.shortened else [])], sight.views)
        for sight in sights
    ]


def _plan_pasts(plan: Plan, recognizer: PlannedRecognizer, seen: Sequence[Seen]) -> Artifact:
    job = plan.job
    return plan.add(
        recognize_pasts(
            plan.store,
            recognizer=recognizer.stored,
            recordings=seen,
            observed=job.observed,
            keeps_features=job.keeps_features,
        )
    )


def _given_pasts(plan: Plan, path: Location, asked: Sequence[Asked]) -> list[tuple[Action, ...]]:
    seen = [
        (each.number, own.seen[-plan.job.observed :]) for each in asked for own in each.questions
    ]
    wanted: list[set[int]] = [set() for _ in plan.data.evaluated]
    for number, indices in seen:
        wanted[number].update(indices)
    given = given_recognitions(plan, path, wanted)
    plan.notes.append(
        f"Forecasts start from {path.name}. If its recogniser saw later segments, they look ahead."
    )
    return [tuple(given[number][index].action for index in indices) for number, indices in seen]


def _true_pasts(asked: Asked, observed: int) -> list[tuple[Action, ...]]:
    if not (labels := asked.recording.actions):
        raise EgocastError("past is 'labels', but the evaluated split has none; use recognized.")
    return [tuple(labels[index] for index in each.seen[-observed:]) for each in asked.questions]
