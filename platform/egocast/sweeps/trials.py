"""What came of each trial, and how the trials compare."""

import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from egocast.core.progress import StageResult
from egocast.sweeps.space import Values


@dataclass
class Trial:
    name: str
    settings: Values
    """Those that the sweep gave it, as the job read them."""
    run_id: str = ""
    status: Literal["running", "finished", "stopped", "failed"] = "running"
    """`stopped` is by ASHA, and its metrics are those of the rung that it reached."""
    metrics: dict[str, float] = field(default_factory=dict)
    """The means over its seeds, on the videos that the sweep chooses on."""
    scores: list[float] = field(default_factory=list)
    """The sweep's metric with each seed."""
    spread: float | None = None
    """Their standard deviation."""
    p_value: float | None = None
    """Of Welch's t-test against the sweep's reference trial."""
    error: str | None = None
    stages: list[StageResult] = field(default_factory=list)

    @property
    def score(self) -> float:
        return statistics.fmean(self.scores)

    def record(self, seeds: Sequence[Mapping[str, float]], metric: str) -> None:
        self.metrics = {name: statistics.fmean(own[name] for own in seeds) for name in seeds[0]}
        self.scores = [own[metric] for own in seeds]
        self.spread = statistics.stdev(self.scores) if len(seeds) > 1 else None


def compare(trials: Sequence[Trial], reference: Trial) -> None:
    """Give each finished trial its p-value, where both have several seeds."""
    if reference.spread is None or reference.status != "finished":
        return
    from scipy.stats import ttest_ind_from_stats  # Takes a second to import.

    for trial in trials:
        if trial is reference or trial.spread is None or trial.status != "finished":
            continue
        if trial.spread or reference.spread:
            summaries = [(each.score, each.spread, len(each.scores)) for each in (trial, reference)]
            test = ttest_ind_from_stats(*summaries[0], *summaries[1], equal_var=False)
            trial.p_value = float(test.pvalue)


def table(trials: Sequence[Trial], metric: str) -> list[list[str]]:
    """Return a header and a row for each trial, with no column that would be empty."""
    rows = [
        [
            trial.name,
            f"{trial.score:.4f}" if trial.scores else "",
            "" if trial.spread is None else f"{trial.spread:.4f}",
            "" if trial.p_value is None else f"{trial.p_value:.2g}",
            ""
            if trial.status == "finished"
            else ": ".join(filter(None, (trial.status, trial.error))),
        ]
        for trial in trials
    ]
    columns = zip(["trial", metric, "spread", "p", ""], *rows, strict=True)
    return [list(row) for row in zip(*(own for own in columns if any(own[1:])), strict=True)]
