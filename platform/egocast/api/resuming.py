"""The MLflow runs of a job, which the same job takes up again if it did not finish."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager

from filelock import FileLock, Timeout

from egocast.planning.plan import Plan
from egocast.runtime.tracking import Run, Tracker
from egocast.stages.stage import Stage
from egocast.storage.artifacts import Store
from egocast.storage.identity import identify
from egocast.storage.uses import record_uses

# A job may be started again on other machines.
SIZES = {"workers", "gpus_per_worker", "checkpoint_minutes"}


@contextmanager
def job_run(plan: Plan, tags: Mapping[str, str]) -> Iterator[Run]:
    """A run that a process on this machine is still working on is left to it."""
    tracker, locks = Tracker.open(plan.store), plan.store.local / "locks"
    same = {
        "egocast.job": identify(
            plan.job.model_dump(exclude=SIZES), [each.identity for each in plan.stages]
        )
    }
    with ExitStack() as stack:

        def claim(run_id: str) -> bool:
            try:
                return bool(stack.enter_context(FileLock(locks / run_id, timeout=0)))
            except Timeout:
                return False

        with FileLock(locks / "choosing"):
            unfinished = (each.info.run_id for each in tracker.find(same, "status != 'FINISHED'"))
            run_id = next(filter(claim, unfinished), None)
            if run_id is None:
                claim(run_id := tracker.start(plan.job.name, same).id)
        run = stack.enter_context(tracker.run(plan.job.name, tags, earlier=run_id))
        keep_for(run, plan.store, plan.stages)
        yield run


def keep_for(run: Run, store: Store, stages: Iterable[Stage]) -> None:
    """Keep the stages' artifacts for as long as the run is in MLflow."""
    artifacts = (each for stage in stages for each in stage.artifacts)
    record_uses(store, run.tracker.identity, run.id, artifacts)
