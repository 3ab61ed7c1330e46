"""Carrying out a plan, and keeping its record."""

import json
import shutil
import time
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

import yaml
from rich.console import Console

from egocast.api.progress import progress_bar
from egocast.api.results import RunResult, StageResult
from egocast.core.progress import Update
from egocast.evaluation.report import write_report
from egocast.planning.plan import Plan
from egocast.runtime.executor import RayExecutor
from egocast.runtime.provenance import code_tags
from egocast.runtime.registry import register
from egocast.runtime.tracking import Run, Tracker
from egocast.stages.executor import Executor, InlineExecutor
from egocast.stages.stage import Stage
from egocast.storage.artifacts import Store


def execute(plan: Plan, console: Console, *, inline: bool) -> RunResult:
    job = plan.job
    for line in (plan.summary, *plan.notes):
        console.print(line)
    if not all(stage.is_done for stage in plan.stages):
        for model in plan.models.values():  # One that cannot be had should not wait for its stage.
            model.fetch()
    tags = {"egocast.data": plan.data_identity, **code_tags()}
    with Tracker.open(plan.store).run(job.name, tags) as run:
        run.log_settings(job.flat())
        with _executor(plan, inline=inline) as executor:
            stages = [_run_stage(stage, executor, run, console) for stage in plan.stages]
        metrics = _metrics(plan)
        outputs = _hand_over(plan, run, metrics)
        return RunResult(run.id, metrics, outputs, stages, _register(plan, run))


def run_folder(store: Store, run_id: str) -> Path:
    return store.home / "runs" / run_id


def _executor(plan: Plan, *, inline: bool) -> AbstractContextManager[Executor]:
    if inline:
        return nullcontext(InlineExecutor())
    return RayExecutor(
        workers=plan.job.workers,
        gpus_per_worker=plan.gpus_per_worker,
        scratch=plan.store.home / "scratch",
    )


def _run_stage(stage: Stage, executor: Executor, parent: Run, console: Console) -> StageResult:
    started, reused = time.monotonic(), stage.is_done
    tags = {"egocast.artifact": stage.identity, "egocast.reused": str(reused).lower()}
    with parent.child(stage.name, tags) as run:
        if reused:
            run.log_curves(stage.history())
        else:
            with progress_bar(console, stage.name) as show:

                def report(update: Update) -> None:
                    show(update)
                    run.log_curves([update])

                stage.build(executor, report)
        seconds = round(time.monotonic() - started, 2)
        run.log_metrics({"seconds": seconds})
    outcome, style = ("reused", "dim") if reused else (f"{seconds:.1f} s", None)
    console.print(f"  {stage.name:<12} {outcome}", style=style)
    for note in dict.fromkeys(update.note for update in stage.history() if update.note):
        console.print(f"  {stage.name:<12} {note}", style="yellow")
    return StageResult(stage.name, seconds, reused)


def _register(plan: Plan, run: Run) -> str | None:
    if "pipeline" not in plan:
        return None
    tags = {f"egocast.{name}": plan[name].identity for name in ("pipeline", "evaluation")}
    return f"{plan.job.name}:{register(run, plan.job.name, plan['pipeline'].folder, tags)}"


def _metrics(plan: Plan) -> dict[str, float]:
    if "evaluation" not in plan:
        return {}
    return dict(json.loads((plan["evaluation"].folder / "metrics.json").read_text()))


def _hand_over(plan: Plan, run: Run, metrics: dict[str, float]) -> dict[str, Path]:
    """Give the user copies of the results, so that editing one cannot spoil a later run."""
    job, folder = plan.job, run_folder(plan.store, run.id)
    shutil.copytree(plan["evaluation" if "evaluation" in plan else "listing"].folder, folder)
    settings = yaml.safe_dump(job.model_dump(mode="json"), sort_keys=False, allow_unicode=True)
    (folder / "job.yaml").write_text(settings, encoding="utf-8")
    identities = {stage.name: stage.identity for stage in plan.stages}
    (folder / "artifacts.json").write_text(json.dumps(identities, indent=2))
    write_report(folder / "report.html", name=job.name, metrics=metrics, settings=job.flat())
    run.log_metrics(metrics)
    run.log_files(folder)
    return {path.stem: path for path in sorted(folder.iterdir())}
