"""Running trials on Ray Tune, which asks a conductor for each and tells it how each went."""

import io
import logging
import tempfile
from contextlib import redirect_stdout
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

import ray.cloudpickle
from ray import tune
from ray.tune.schedulers import ASHAScheduler
from ray.tune.search import Searcher

from egocast.core.errors import EgocastError
from egocast.core.garbage import collect_rarely
from egocast.runtime.executor import RayExecutor
from egocast.runtime.retrying import MOST_FAILURES
from egocast.storage.failures import explaining_failures
from egocast.sweeps.work import Outcome, TrialWork

# After each rung, one trial in this many goes on.
REDUCTION = 3


class Conductor(Protocol):
    def start(self, key: str) -> TrialWork | None:
        """Return the next trial's work, or None if there is no more."""
        ...

    def advance(self, key: str, outcome: Outcome) -> float:
        """Take the outcome of a rung, and return its score, of which more is better."""
        ...

    def end(self, key: str, error: EgocastError | None) -> None: ...


@dataclass(frozen=True)
class _Sealed:
    """Keeps Tune from looking into or printing what it only has to carry."""

    content: bytes = field(repr=False)


@dataclass
class _Line:
    """Leads to the conductor. Tune saves its searcher and scheduler, but nothing is restored."""

    conductor: Conductor
    errors: dict[str, EgocastError] = field(default_factory=dict)
    rungs: dict[str, int] = field(default_factory=dict)

    def __getstate__(self) -> None:
        return None


def run_trials(conductor: Conductor, *, rungs: int, at_once: int, cpus_each: int) -> None:
    logging.getLogger("ray.tune").setLevel(logging.CRITICAL)
    line = _Line(conductor)

    def trial(config: dict[str, _Sealed]) -> None:
        _work(config["work"], cpus_each)

    with (
        tempfile.TemporaryDirectory(prefix="egocast-", ignore_cleanup_errors=True) as folder,
        redirect_stdout(io.StringIO()),  # Tune prints a banner at any verbosity.
    ):
        tune.Tuner(
            # A trial's own process mostly directs its workers, so it keeps no CPU from them.
            tune.with_resources(trial, tune.PlacementGroupFactory([{"memory": 2**20}])),
            tune_config=tune.TuneConfig(
                search_alg=_Asking(line),
                scheduler=_Halving(line, rungs),
                num_samples=-1,
                max_concurrent_trials=at_once,
                reuse_actors=True,
                trial_dirname_creator=lambda own: own.trial_id,
            ),
            run_config=tune.RunConfig(
                name="trials",
                storage_path=folder,
                verbose=0,
                failure_config=tune.FailureConfig(max_failures=MOST_FAILURES),
            ),
        ).fit()


def _work(sealed: _Sealed, cpus: int) -> None:
    collect_rarely()
    try:
        work: TrialWork = ray.cloudpickle.loads(sealed.content)
        with (
            explaining_failures(),
            RayExecutor(
                workers=work.workers,
                gpus_per_worker=work.gpus_per_worker,
                checkpoint_minutes=work.checkpoint_minutes,
                most_cpus=cpus,
            ) as executor,
        ):
            for outcome in work(executor):
                executor.release_workers()  # Tune may end the trial at this report.
                tune.report({"outcome": _Sealed(ray.cloudpickle.dumps(outcome))})
    except EgocastError as error:
        tune.report({"error": _Sealed(ray.cloudpickle.dumps(error))})
    except Exception as error:
        last_line = str(error).strip().rpartition("\n")[2]
        failure = EgocastError(f"{type(error).__name__}: {last_line}")
        tune.report({"error": _Sealed(ray.cloudpickle.dumps(failure))})


class _Asking(Searcher):
    def __init__(self, line: _Line) -> None:
        super().__init__(metric="score", mode="max")
        self.line = line

    def suggest(self, trial_id: str) -> Any:
        work = self.line.conductor.start(trial_id)
        return {"work": _Sealed(ray.cloudpickle.dumps(work))} if work else Searcher.FINISHED

    def on_trial_complete(self, trial_id: str, result: Any = None, error: bool = False) -> None:
        died = EgocastError("Its process died, perhaps for lack of memory.") if error else None
        self.line.conductor.end(trial_id, self.line.errors.get(trial_id, died))

    def save(self, checkpoint_path: str) -> None:
        """A sweep resumes from its artifacts, so Tune has nothing to keep."""
        Path(checkpoint_path).touch()


class _Halving(ASHAScheduler):
    def __init__(self, line: _Line, rungs: int) -> None:
        super().__init__("rung", "score", "max", max_t=REDUCTION**rungs, reduction_factor=REDUCTION)
        self.line, self.rungs = line, rungs

    def on_trial_result(self, tune_controller: Any, trial: Any, result: dict[str, Any]) -> str:
        if "error" in result:
            self.line.errors[trial.trial_id] = ray.cloudpickle.loads(result["error"].content)
            return self.CONTINUE
        outcome = ray.cloudpickle.loads(result["outcome"].content)
        # A trial whose process was replaced tells of its earlier rungs again.
        if (done := outcome.rung) <= self.line.rungs.get(trial.trial_id, 0):
            return self.CONTINUE
        self.line.rungs[trial.trial_id] = done
        score = self.line.conductor.advance(trial.trial_id, outcome)
        if done == self.rungs:
            return self.CONTINUE
        # ASHA expects each rung to be that many times the one before.
        scored = {"score": score, "rung": REDUCTION ** (done - 1)}
        return super().on_trial_result(tune_controller, trial, scored)

    def on_trial_complete(self, tune_controller: Any, trial: Any, result: dict[str, Any]) -> None:
        """The last rung stops nothing, so there is nothing to note of it."""
