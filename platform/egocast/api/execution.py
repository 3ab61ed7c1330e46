"""Carrying out a plan, and keeping its record."""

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
from egocast.runtime.executor import RayExecutor
from egocast.runtime.provenance import code_tags
from egocast.runtime.registry import register
from egocast.runtime.tracking import Run, Tracker
from egocast.stages.executor import Executor, InlineExecutor
from egocast.stages.plan import Plan
from egocast.stages.results import load_metrics
from egocast.stages.stage import Stage
from egocast.storage.identity import identify


def execute(plan: Plan, console: Console, *, inline: bool) -> RunResult:
    job = plan.job
    with Tracker.open(plan.store).run(
        job.name, {"egocast.data": plan.data_identity, **code_tags()}
    ) as run:
        run.log_settings(job.flat())
        with _executor(plan, inline=inline) as executor:
            stages = [_run_stage(stage, executor, run, console) for stage in plan.stages]
        metrics = load_metrics(plan.evaluation)
        run.log_metrics(metrics)
        outputs = _hand_over(plan, run, metrics)
        tags = {
            "egocast.pipeline": plan.pipeline.identity,
            "egocast.evaluation": plan.evaluation.identity,
        }
        version = register(run, job.name, plan.pipeline.folder, tags)
        return RunResult(run.id, metrics, outputs, stages, f"{job.name}:{version}")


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
    tags = {"egocast.artifact": identify(stage.artifacts), "egocast.reused": str(reused).lower()}
    with parent.child(stage.name, tags) as run:
        if reused:
            run.log_curves(stage.curves())
        else:
            with progress_bar(console, stage.name) as show:

                def report(update: Update) -> None:
                    show(update)
                    run.log_curves([update])

                stage.build(executor, report)
        seconds = round(time.monotonic() - started, 2)
        run.log_metrics({"seconds": seconds})
    console.print(
        f"  {stage.name:<12} {'reused' if reused else f'{seconds:.1f} s'}",
        style="dim" if reused else None,
    )
    return StageResult(stage.name, seconds, reused)


def _hand_over(plan: Plan, run: Run, metrics: dict[str, float]) -> dict[str, Path]:
    """Give the user copies of the results, so that editing one cannot spoil a later run."""
    folder = plan.store.home / "runs" / run.id
    shutil.copytree(plan.evaluation.folder, folder)
    settings = yaml.safe_dump(plan.job.model_dump(mode="json"), sort_keys=False, allow_unicode=True)
    (folder / "job.yaml").write_text(settings, encoding="utf-8")
    write_report(
        folder / "report.html", name=plan.job.name, metrics=metrics, settings=plan.job.flat()
    )
    run.log_files(folder)
    return {path.stem: path for path in sorted(folder.iterdir())}
