"""What a run and a sweep return."""

from dataclasses import dataclass

from egocast.core.locations import Location
from egocast.core.progress import StageResult
from egocast.sweeps.trials import Trial


@dataclass(frozen=True)
class RunResult:
    run_id: str
    metrics: dict[str, float]
    outputs: dict[str, Location]
    stages: list[StageResult]
    pipeline: str | None
    """The `NAME:VERSION` that was registered, if the job makes a pipeline."""


@dataclass(frozen=True)
class SweepResult:
    run_id: str
    metric: str
    best: Trial
    trials: list[Trial]
    reported: RunResult
    """The best trial as a job of its own, scored on videos that had no part in choosing it."""
    stages: list[StageResult]
    """Those that all trials share."""
    outputs: dict[str, Location]
    notes: list[str]
