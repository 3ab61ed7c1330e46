"""Planning how a file of recognitions or forecasts is scored."""

from dataclasses import replace

from egocast.core.errors import EgocastError
from egocast.core.locations import Location
from egocast.datasets.dataset import hold_out
from egocast.datasets.matching import video_key
from egocast.evaluation.inputs import named_videos, read_forecasts
from egocast.evaluation.outputs import Cut
from egocast.planning.forecast_test import forecast_test
from egocast.planning.observation import choose_questions, questions_of
from egocast.planning.plan import Plan
from egocast.planning.predictions import given_recognitions, note_spare, other_recordings
from egocast.planning.recognition import recognition_test, whole_windows
from egocast.stages.predictions import GivenForecasts, import_forecasts, import_recognitions


def plan_scoring(plan: Plan, path: Location) -> None:
    if not plan.data.dataset.is_divided:
        _choose_videos(plan, path)
    if not all(recording.actions for recording in plan.data.evaluated):
        raise EgocastError(f"The {plan.job.dataset.evaluate_on} split has no labels to score by.")
    if plan.job.goal in ("mtcn", "action-lm"):
        _plan_recognitions(plan, path)
    else:
        _plan_forecasts(plan, path)


def _choose_videos(plan: Plan, path: Location) -> None:
    """With no splits, a file is about the videos that a run holds out, or else about them all."""
    _, held = hold_out(plan.data.evaluated)
    if held and named_videos(path) <= {video_key(each.name) for each in held}:
        plan.data = replace(plan.data, evaluated=held)
        plan.notes.append("The table names no splits, so the held-out videos are scored.")


def _plan_recognitions(plan: Plan, path: Location) -> None:
    rows = whole_windows(plan.job) if plan.job.goal == "action-lm" else slice(None)
    wanted = [range(len(each.segments))[rows] for each in plan.data.evaluated]
    given = [row for own in given_recognitions(plan, path, wanted) for row in own.values()]
    if not given:
        raise EgocastError("No evaluated video has a whole window; lower mtcn.window.")
    stage = import_recognitions(plan.store, rows=given, taxonomy=plan.data.dataset.taxonomy)
    plan.notes.append("The table has one answer for each segment, so there is no top-5 accuracy.")
    plan.add_evaluation(replace(recognition_test(plan, plan.add(stage), rows), is_ranked=False))


def _plan_forecasts(plan: Plan, path: Location) -> None:
    job, asked = plan.job, choose_questions(plan)
    cuts = [cut for each in asked for cut in each.cuts]
    others = {
        Cut(recording.name, question.seen[-1])
        for recording in (*plan.data.evaluated, *other_recordings(plan))
        for question in questions_of(recording, job.goal, job.forecast.shape)
    }
    answers, spare = read_forecasts(path, cuts, others, plan.data.dataset.taxonomy, job.forecast)
    note_spare(plan, spare)
    if answers.ndim == 2 and job.goal != "future-verbs":
        raise EgocastError(f"{path} gives verbs and no futures; set goal=future-verbs.")
    forecasts = plan.add(import_forecasts(plan.store, given=GivenForecasts(answers)))
    plan.add_evaluation(None, forecast_test(plan, asked, forecasts))
