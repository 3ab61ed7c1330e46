"""Checking a job without running it."""

from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from upath import UPath

from egocast.api.origins import JobReader
from egocast.core.errors import EgocastError, LimitError, Problems
from egocast.core.garbage import without_collection
from egocast.core.locations import Location
from egocast.planning.data import Data, load_data
from egocast.planning.job import Job, flatten
from egocast.planning.job_files import Overrides, find_file
from egocast.planning.models import pin_models
from egocast.runtime.cluster import available_cores, cluster_address, connected
from egocast.storage.artifacts import Store
from egocast.storage.failures import explaining_failures, require_reachable
from egocast.storage.files import in_threads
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


@explaining_failures()
def check(job: str | Path, overrides: Overrides = ()) -> CheckResult:
    """Check a job's settings, data, models and resources, and return what `run` would do.

    Raises an EgocastError that lists every mistake found.
    """
    plan = plan_job(job, overrides)
    stages = [PlannedStage(stage.name, stage.is_done) for stage in plan.stages]
    return CheckResult(plan.summary, plan.notes, stages, plan.job.flat())


def plan_job(source: str | Path, *overrides: Overrides, inline: bool = False) -> "Plan":
    with JobPlanner(inline=inline) as planner:
        return planner(source, *overrides)


class JobPlanner(ExitStack):
    """Reads the same data only once, however many jobs it plans.

    If RAY_ADDRESS names a cluster, the plans are for that, and it stays connected until it exits.
    """

    def __init__(self, *, inline: bool = False) -> None:
        super().__init__()
        self.store, self.on_cluster = (
            Store.from_environment(),
            bool(cluster_address()) and not inline,
        )
        self.read, self.data = JobReader(self.store), dict[str, Data]()
        self.damage: dict[Location, str] = {}
        """What decoding has found."""

    @without_collection()
    def __call__(self, source: str | Path, *overrides: Overrides) -> "Plan":
        problems = Problems()
        job, origin = self.read(source, overrides, problems)
        has_gpu = (
            self._require_room_on_cluster(job)
            if self.on_cluster and not problems.messages
            else None
        )
        whole = not (origin and origin.is_trained_on(job))
        needs = (job.goal, job.trains, job.needs_videos, job.needs_captions)
        key = identify(job.dataset, needs, str(job.captions.path), whole)
        with problems.collect():
            data = self.data.get(key) or self._load(job, problems, whole=whole)
        problems.raise_if_any()
        self.data[key] = data
        models = pin_models(job, data, self.store, problems, find_file(source, "jobs"), origin)
        problems.raise_if_any()

        # PyTorch takes seconds to import, so mistakes are reported first.
        import torch

        from egocast.planning.goals import make_plan

        has_gpu = torch.cuda.is_available() if has_gpu is None else has_gpu
        plan = make_plan(job, data, models, self.store, has_gpu=has_gpu, origin=origin)
        if not self.on_cluster:
            _require_room_here(job.workers, plan.gpus_per_worker)
        return plan

    def _load(self, job: Job, problems: Problems, *, whole: bool) -> Data:
        require_reachable("EGOCAST_HOME", self.store.home, may_be_empty=True)
        for key, value in flatten(job.model_dump()):
            if isinstance(value, UPath):
                require_reachable(key, value)
        if self.on_cluster and isinstance(path := job.dataset.path, Path) and not path.exists():
            raise EgocastError(
                f"dataset.path is {path}, which the cluster cannot read; "
                "put it on s3://, or on a disk that the nodes share."
            )
        data = load_data(job, problems, self.damage, whole=whole)
        if not problems.messages:
            in_threads(self.store.digest, {each.path for own in data.footage for each in own})
        return data

    def _require_room_on_cluster(self, job: Job) -> bool:
        """Return whether it has a GPU."""
        self.enter_context(connected(workers=job.workers))
        from egocast.runtime.resources import capacity, require_workers

        has_gpu = capacity()["GPU"] > 0
        require_workers(job.workers, job.gpus_each(has_gpu=has_gpu))
        return has_gpu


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
