"""What a run returns."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class StageResult:
    name: str
    seconds: float
    reused: bool


@dataclass(frozen=True)
class RunResult:
    run_id: str
    metrics: dict[str, float]
    outputs: dict[str, Path]
    stages: list[StageResult]
    pipeline: str | None
    """The `NAME:VERSION` that was registered, if the job makes a pipeline."""
