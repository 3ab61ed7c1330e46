"""Checking a job without running it."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from egocast.core.errors import LimitError, Problems
from egocast.planning.data import Data, load_data
from egocast.planning.job_files import Overrides, load_job
from egocast.planning.models import pin_models
from egocast.runtime.cluster import available_cores, cluster_address
from egocast.storage.artifacts import Store
from egocast.storage.identity import identify

if TYPE_CHECKING:
    from egocast.planning.plan import Plan

WORKERS_PER_CORE = 2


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
    return JobPlanner()(source, *overrides)


@contextmanager
def _without_collection() -> Iterator[None]:
    """Planning makes an object for every segment, and looking for garbage would double its time."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


class JobPlanner:
    """Reads the same data only once, however many jobs it plans."""

    def __init__(self) -> None:
        self.store = Store.from_environment()
        self.data: dict[str, Data] = {}

    @_without_collection()
    def __call__(self, source: str | Path, *overrides: Overrides) -> "Plan":
        problems = Problems()
        job = load_job(source, overrides, problems)
        key = identify(
            job.dataset, job.goal, job.needs_videos, job.needs_captions, job.captions.path
        )
        with problems.collect():
            data = self.data.get(key) or load_data(job, problems)
        problems.raise_if_any()
        self.data[key] = data
        models = pin_models(job, data, self.store, problems)
        problems.raise_if_any()

        # PyTorch takes seconds to import, so mistakes are reported first.
        from egocast.planning.goals import make_plan

        plan = make_plan(job, data, models, self.store)
        if not cluster_address():
            _require_room_here(job.workers, plan.gpus_per_worker)
        return plan


def _require_room_here(workers: int, gpus_per_worker: float) -> None:
    import torch

    if workers * gpus_per_worker > torch.cuda.device_count():
        raise LimitError(
            f"workers={workers} with gpus_per_worker={gpus_per_worker:g} needs more GPUs than the "
            f"{torch.cuda.device_count()} here; lower either, or set RAY_ADDRESS."
        )
    if workers > WORKERS_PER_CORE * available_cores():
        raise LimitError(
            f"workers={workers} is too many for the {available_cores()} cores here; "
            "lower it, or set RAY_ADDRESS."
        )
