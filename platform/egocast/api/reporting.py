"""Gathering what a run's report shows."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from egocast.api.reported_forecasts import forecast_examples
from egocast.api.reported_recognitions import ReportedRecognitions
from egocast.core.progress import StageResult
from egocast.evaluation.report.charts import Chart, Point
from egocast.evaluation.report.frames import read_frames
from egocast.evaluation.report.page import write_page
from egocast.evaluation.report.scores import headlines, score_tables
from egocast.planning.job import Job
from egocast.planning.plan import Plan


def write_run_report(
    path: Path, plan: Plan, stages: Sequence[StageResult], metrics: Mapping[str, float]
) -> None:
    data, settings, usual = plan.data, plan.job.flat(), Job().flat()
    recognitions = plan.recognition_test and ReportedRecognitions(plan, plan.recognition_test)
    forecasts, attention = forecast_examples(plan), recognitions and recognitions.attention()
    moments = [seen.moment for example in forecasts for seen in example.past]
    if attention:
        moments += [each.moment for window in attention.windows for each in window.neighbours]
    names = (recording.name for recording in data.evaluated)
    footage = dict(zip(names, data.footage[len(data.train) :], strict=False))
    figures = {**metrics, **(recognitions.baseline() if recognitions else {})}
    write_page(
        path,
        "run.html",
        name=plan.job.name,
        summary=plan.summary.removeprefix(f"{plan.job.name}: "),
        notes=plan.notes,
        taxonomy=data.dataset.taxonomy,
        metrics=metrics,
        headlines=headlines(figures),
        tables=score_tables(figures),
        forecasts=forecasts,
        num_forecasts=len(plan.forecast_test.cuts) if plan.forecast_test else 0,
        timelines=recognitions and recognitions.timelines(),
        classes=recognitions and recognitions.classes(),
        attention=attention,
        frames=read_frames(moments, footage),
        has_footage=bool(footage),
        curves=_curves(plan),
        stages=stages,
        settings=settings,
        changed={key: value for key, value in settings.items() if usual.get(key) != value},
    )


def _curves(plan: Plan) -> list[Chart]:
    curves: dict[str, list[Point]] = {}
    for stage in plan.stages:
        for update in stage.history():
            for name, value in update.curves.items():
                if name != "learning_rate":
                    curves.setdefault(f"{stage.name} {name}", []).append(Point(update.step, value))
    return [Chart.of(points, "step", title, is_line=True) for title, points in curves.items()]
