"""Carrying out a plan, and keeping its record."""

import json
import math
import shutil
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext, suppress

import torch
import yaml
from rich.console import Console

from egocast.api.progress import NAME_WIDTH, progress_bar
from egocast.api.reporting import write_run_report
from egocast.api.results import RunResult
from egocast.api.resuming import job_run
from egocast.core.locations import Location
from egocast.core.progress import Report, StageResult, Update, ignore
from egocast.planning.plan import Plan
from egocast.runtime.cluster import available_cores, cluster_address, connected
from egocast.runtime.executor import RayExecutor
from egocast.runtime.provenance import code_tags
from egocast.runtime.registry import REGISTERED, SCORED_ON, register
from egocast.runtime.tracking import Run, RunInfo
from egocast.stages.executor import Executor, InlineExecutor
from egocast.stages.stage import Stage
from egocast.storage.artifacts import Store
from egocast.storage.failures import AGAIN
from egocast.storage.files import filling

CORES_PER_WORKER = 4


def execute(
    plan: Plan, console: Console, executor: Executor, tags: Mapping[str, str] = {}
) -> RunResult:
    job = plan.job
    for line in (plan.summary, *plan.notes):
        console.print(line)
    with job_run(plan, {"egocast.data": plan.data_identity, **code_tags(), **tags}) as run:
        run.log_settings(job.flat())
        begun = {each.info.run_name: each.info for each in run.tracker.find(run.as_parent())}
        if begun:
            console.print(f"Continuing run {run.id}, which did not finish.")
        stages = [
            _run_stage(stage, executor, run, console, tags, begun.get(stage.name))
            for stage in plan.stages
        ]
        metrics = _metrics(plan)
        outputs = _hand_over(plan, run, stages, metrics)
        return RunResult(run.id, metrics, outputs, stages, _register(plan, run))


def execute_alone(plan: Plan, console: Console, *, inline: bool) -> RunResult:
    here = nullcontext(InlineExecutor(plan.job.checkpoint_minutes))
    with here if inline else job_executor([plan]) as executor:
        try:
            return execute(plan, console, executor)
        except KeyboardInterrupt:
            console.print(f"Stopped. {AGAIN} to go on.")
            raise


def run_folder(store: Store, run_id: str) -> Location:
    return store.home / "runs" / run_id


@contextmanager
def shared_executor(workers: int | None, *, inline: bool) -> Iterator[Executor]:
    """Yield an executor for the GPUs of this machine or of its cluster, or else the cores."""
    if inline:
        yield InlineExecutor()
        return
    with connected(workers=1) if cluster_address() else nullcontext():
        gpus, cores = torch.cuda.device_count(), available_cores()
        if cluster_address():
            from egocast.runtime.resources import capacity

            gpus, cores = int(capacity()["GPU"]), int(capacity()["CPU"])
        workers = workers or gpus or max(1, cores // CORES_PER_WORKER)
        share = min(1, 1 / math.ceil(workers / gpus)) if gpus else 0
        with RayExecutor(workers=workers, gpus_per_worker=share) as executor:
            yield executor


def job_executor(plans: Sequence[Plan]) -> RayExecutor:
    """Return an executor that is large enough for each of the plans."""
    return RayExecutor(
        workers=max(plan.job.workers for plan in plans),
        gpus_per_worker=max(plan.gpus_per_worker for plan in plans),
        checkpoint_minutes=plans[0].job.checkpoint_minutes,
    )


def build_stage(
    stage: Stage, executor: Executor, console: Console, record: Report = ignore
) -> StageResult:
    started, reused = time.monotonic(), stage.is_done
    if not reused:
        with progress_bar(console, stage.name) as show:

            def report(update: Update) -> None:
                show(update)
                record(update)

            stage.build(executor, report)
    seconds = round(time.monotonic() - started, 2)
    outcome, style = ("reused", "dim") if reused else (f"{seconds:.1f} s", None)
    console.print(f"  {stage.name:<{NAME_WIDTH}} {outcome}", style=style)
    for note in dict.fromkeys(update.note for update in stage.history() if update.note):
        console.print(f"  {stage.name:<{NAME_WIDTH}} {note}", style="yellow")
    return StageResult(stage.name, seconds, reused)


def _run_stage(
    stage: Stage,
    executor: Executor,
    parent: Run,
    console: Console,
    tags: Mapping[str, str],
    earlier: RunInfo | None,
) -> StageResult:
    if earlier and earlier.status == "FINISHED" and stage.is_done:
        return build_stage(stage, executor, console)
    tags = {
        **tags,
        "egocast.artifact": stage.identity,
        "egocast.reused": str(stage.is_done).lower(),
    }
    with parent.tracker.run(
        stage.name, tags | parent.as_parent(), earlier.run_id if earlier else None
    ) as run:
        unsent: list[Update] = []

        def record(update: Update) -> None:
            """Training goes on while MLflow is away."""
            unsent.append(update)
            if len(unsent) == 1:
                with suppress(Exception):
                    run.log_curves(unsent)
                    unsent.clear()

        result = build_stage(stage, executor, console, record)
        run.log_curves(stage.history() if result.reused else unsent)
        run.log_metrics({"seconds": result.seconds})
    return result


def _register(plan: Plan, run: Run) -> str | None:
    if "pipeline" not in plan:
        return None
    tags = {f"egocast.{name}": plan[name].identity for name in ("pipeline", "evaluation")}
    tags[SCORED_ON] = plan.test_identity
    reference = f"{plan.job.name}:{register(run, plan.job.name, plan['pipeline'].folder, tags)}"
    run.tag({REGISTERED: reference})
    return reference


def _metrics(plan: Plan) -> dict[str, float]:
    if "evaluation" not in plan:
        return {}
    return dict(json.loads((plan["evaluation"].folder / "metrics.json").read_text()))


def _hand_over(
    plan: Plan, run: Run, stages: Sequence[StageResult], metrics: dict[str, float]
) -> dict[str, Location]:
    """Give the user copies of the results, so that editing one cannot spoil a later run."""
    place = run_folder(plan.store, run.id)
    with filling(place) as folder:
        results = plan["evaluation" if "evaluation" in plan else "listing"].folder
        shutil.copytree(results, folder, dirs_exist_ok=True)
        settings = yaml.safe_dump(
            plan.job.model_dump(mode="json"), sort_keys=False, allow_unicode=True
        )
        (folder / "job.yaml").write_text(settings, encoding="utf-8")
        write_run_report(folder / "report.html", plan, stages, metrics)
        identities = {stage.name: stage.identity for stage in plan.stages}
        (folder / "artifacts.json").write_text(json.dumps(identities, indent=2))
        run.log_metrics(metrics)
        run.log_files(folder)
        run.link("Report", "report.html")
        return {path.stem: place / path.name for path in sorted(folder.iterdir())}
