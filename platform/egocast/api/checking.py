"""Checking a job without running it."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from egocast.core.errors import EgocastError, Problems
from egocast.planning.data import load_data
from egocast.planning.job_files import Overrides, load_job
from egocast.planning.models import pin_models
from egocast.runtime.cluster import cluster_address
from egocast.storage.artifacts import Store

if TYPE_CHECKING:
    from egocast.planning.plan import Plan


@dataclass(frozen=True)
class PlannedStage:
    name: str
    reused: bool


@dataclass(frozen=True)
class CheckResult:
    summary: str
    notes: list[str]
    stages: list[PlannedStage]
    settings: dict[str, object]


def check(job: str | Path, overrides: Overrides = ()) -> CheckResult:
    """Check a job's settings, data, models and resources, and return what `run` would do.

    Raises an EgocastError that lists every mistake found.
    """
    plan = plan_job(job, overrides)
    stages = [PlannedStage(stage.name, stage.is_done) for stage in plan.stages]
    return CheckResult(plan.summary, plan.notes, stages, plan.job.flat())


def plan_job(source: str | Path, *overrides: Overrides) -> "Plan":
    problems, store, data = Problems(), Store.from_environment(), None
    job = load_job(source, overrides, problems)
    with problems.collect():
        data = load_data(job, problems)
    problems.raise_if_any()
    assert data is not None
    models = pin_models(job, data, store, problems)
    problems.raise_if_any()

    # PyTorch takes seconds to import, so mistakes are reported first.
    import torch

    from egocast.planning.goals import make_plan

    plan = make_plan(job, data, models, store)
    if not cluster_address() and job.workers * plan.gpus_per_worker > torch.cuda.device_count():
        raise EgocastError(
            f"workers={job.workers} with gpus_per_worker={plan.gpus_per_worker:g} needs more GPUs "
            f"than the {torch.cuda.device_count()} here; lower either, or set RAY_ADDRESS."
        )
    return plan
