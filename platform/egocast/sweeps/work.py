"""What a trial's process does: build what its plans lack, a rung at a time."""

import json
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from filelock import FileLock

from egocast.core.errors import EgocastError
from egocast.core.progress import StageResult, ignore
from egocast.stages.executor import Executor
from egocast.stages.stage import Stage
from egocast.storage.artifacts import Artifact
from egocast.storage.files import cache_folder


class Rung(NamedTuple):
    stages: Sequence[Stage]
    """Those of all its seeds that were not done when it was planned."""
    evaluations: Sequence[Artifact]


class Outcome(NamedTuple):
    rung: int
    """Counted from 1."""
    metrics: list[dict[str, float]]
    """For each seed."""
    stages: list[StageResult]


@dataclass(frozen=True)
class TrialWork:
    rungs: Sequence[Rung]
    metric: str
    workers: int
    gpus_per_worker: float
    checkpoint_minutes: float

    def __call__(self, executor: Executor) -> Iterator[Outcome]:
        for rung, (stages, evaluations) in enumerate(self.rungs, start=1):
            built = [self._build(stage, executor) for stage in stages]
            metrics = [
                json.loads((each.folder / "metrics.json").read_bytes()) for each in evaluations
            ]
            if self.metric not in metrics[0]:
                raise EgocastError(f"This data gives no {self.metric}; `egocast check` says why.")
            yield Outcome(rung, metrics, built)

    def _build(self, stage: Stage, executor: Executor) -> StageResult:
        """Of a node's trials that need a stage at once, one builds it and the others wait."""
        with FileLock(cache_folder("locks") / f"{stage.identity}.lock"):
            started, reused = time.monotonic(), stage.is_done
            if not reused:
                stage.build(executor, ignore)
            return StageResult(stage.name, round(time.monotonic() - started, 2), reused)
