"""Running trials on Ray Tune, which asks a conductor for each and tells it how each went."""

import logging
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

import ray.cloudpickle
from ray import tune
from ray.tune.schedulers import ASHAScheduler
from ray.tune.search import Searcher

from egocast.core.errors import EgocastError
from egocast.runtime.executor import RayExecutor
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

    def end(self, key: str, error: str | None) -> None: ...


@dataclass(frozen=True)
class _Sealed:
    """Keeps Tune from looking into, copying or printing what it only has to carry."""

    content: bytes = field(repr=False)


def run_trials(
    conductor: Conductor, *, rungs: int, at_once: int, cpus_each: int, scratch: Path
) -> None:
    logging.getLogger("ray.tune").setLevel(logging.CRITICAL)

    def trainable(config: dict[str, _Sealed]) -> None:
        try:
            work: TrialWork = ray.cloudpickle.loads(config["work"].content)
            with RayExecutor(
                workers=work.workers,
                gpus_per_worker=work.gpus_per_worker,
                scratch=scratch,
                most_cpus=cpus_each,
            ) as executor:
                for outcome in work(executor):
                    tune.report({"outcome": _Sealed(ray.cloudpickle.dumps(outcome))})
        except Exception as error:
            tune.report({"error": _cause(error), "done": True})

    errors: dict[str, str] = {}

    class Scheduler(ASHAScheduler):
        """Sees each result first, and scores it. Rungs are spaced as ASHA expects them."""

        def on_trial_result(self, controller: Any, trial: Any, result: dict[str, Any]) -> str:
            score = conductor.advance(
                trial.trial_id, ray.cloudpickle.loads(result["outcome"].content)
            )
            rung = REDUCTION ** (result["training_iteration"] - 1)
            return super().on_trial_result(controller, trial, {"score": score, "rung": rung})

        def on_trial_complete(self, controller: Any, trial: Any, result: dict[str, Any]) -> None:
            if "error" in result:
                errors[trial.trial_id] = result["error"]

    scheduler = Scheduler(
        "rung", "score", "max", max_t=REDUCTION ** (rungs - 1), reduction_factor=REDUCTION
    )
    scratch.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=scratch, ignore_cleanup_errors=True) as folder:
        tune.Tuner(
            # A trial's own process only directs its workers, so it keeps no CPU from them.
            tune.with_resources(trainable, tune.PlacementGroupFactory([{"memory": 2**20}])),
            tune_config=tune.TuneConfig(
                search_alg=_Asking(conductor, errors.get),
                scheduler=scheduler,
                num_samples=-1,
                max_concurrent_trials=at_once,
                reuse_actors=True,
                trial_dirname_creator=lambda trial: trial.trial_id,
            ),
            run_config=tune.RunConfig(name="trials", storage_path=folder, verbose=0),
        ).fit()


class _Asking(Searcher):
    def __init__(self, conductor: Conductor, error_of: Callable[[str], str | None]) -> None:
        super().__init__(metric="score", mode="max")
        self.conductor, self.error_of = conductor, error_of

    def suggest(self, trial_id: str) -> Any:
        work = self.conductor.start(trial_id)
        return {"work": _Sealed(ray.cloudpickle.dumps(work))} if work else Searcher.FINISHED

    def on_trial_complete(self, trial_id: str, result: Any = None, error: bool = False) -> None:
        self.conductor.end(
            trial_id,
            "Its process died, perhaps for lack of memory." if error else self.error_of(trial_id),
        )

    def save(self, checkpoint_path: str) -> None:
        """A sweep resumes from its artifacts, so Tune has nothing to keep."""
        Path(checkpoint_path).touch()


def _cause(error: Exception) -> str:
    if isinstance(error, EgocastError):
        return str(error)
    return f"{type(error).__name__}: {str(error).strip().rpartition(chr(10))[2]}"
