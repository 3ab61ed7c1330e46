"""What a trial's process does: build what its plans lack, a rung at a time."""

import json
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock

from egocast.core.errors import EgocastError
from egocast.core.progress import StageResult, ignore
from egocast.stages.executor import Executor
from egocast.stages.stage import Stage
from egocast.storage.artifacts import Artifact


class Rung(NamedTuple):
    stages: Sequence[Stage]
    """Those of all its seeds that were not done when it was planned."""
    evaluations: Sequence[Artifact]


class Outcome(NamedTuple):
    metrics: list[dict[str, float]]
    """For each seed."""
    stages: list[StageResult]


@dataclass(frozen=True)
class TrialWork:
    rungs: Sequence[Rung]
    metric: str
    workers: int
    gpus_per_worker: float
    locks: Path

    def __call__(self, executor: Executor) -> Iterator[Outcome]:
        for stages, evaluations in self.rungs:
            built = [self._build(stage, executor) for stage in stages]
            metrics = [
                json.loads((each.folder / "metrics.json").read_bytes()) for each in evaluations
            ]
            if self.metric not in metrics[0]:
                raise EgocastError(f"This data gives no {self.metric}; `egocast check` says why.")
            yield Outcome(metrics, built)

    def _build(self, stage: Stage, executor: Executor) -> StageResult:
        """Of the trials that need a stage at once, one builds it and the others wait."""
        with FileLock(self.locks / f"{stage.identity}.lock"):
            started, reused = time.monotonic(), stage.is_done
            if not reused:
                stage.build(executor, ignore)
            return StageResult(stage.name, round(time.monotonic() - started, 2), reused)
