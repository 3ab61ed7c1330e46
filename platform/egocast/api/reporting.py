"""Gathering what a run's report shows."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from egocast.core.progress import StageResult
from egocast.evaluation.report import write_report
from egocast.planning.plan import Plan


def write_run_report(
    path: Path, plan: Plan, stages: Sequence[StageResult], metrics: Mapping[str, float]
) -> None:
    write_report(path, name=plan.job.name, metrics=metrics, settings=plan.job.flat())
