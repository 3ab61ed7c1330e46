"""Listing and comparing runs."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from egocast.core.errors import EgocastError, Problems
from egocast.runtime.history import RecordedRun, find_runs, newest_runs
from egocast.runtime.tracking import Tracker
from egocast.storage.artifacts import Store

MOST_RUNS = 1000


@dataclass(frozen=True)
class RunsResult:
    runs: list[RecordedRun]
    """Each with only those settings in which the runs differ."""


def runs(references: str | Iterable[str] = (), *, limit: int = 20) -> RunsResult:
    """Return the newest runs of jobs and sweeps, or those with the given names or ids.

    An id may be cut short. `limit` is the most runs in all, or of each name.
    """
    if not 1 <= limit <= MOST_RUNS:
        raise EgocastError(f"The limit is {limit}; use 1 to {MOST_RUNS:,}.")
    wanted = [references] if isinstance(references, str) else list(references)
    tracker, problems = Tracker.open(Store.from_environment()), Problems()
    found = [] if wanted else newest_runs(tracker, limit)
    for reference in wanted:
        with problems.collect():
            found += find_runs(tracker, reference, limit)
    problems.raise_if_any()

    values: dict[str, set[str]] = {}
    for run in found:
        for key, value in run.settings.items():
            values.setdefault(key, set()).add(value)
    differing = sorted(key for key, own in values.items() if len(own) > 1)
    return RunsResult(
        [
            replace(
                run, settings={key: run.settings[key] for key in differing if key in run.settings}
            )
            for run in {run.run_id: run for run in found}.values()
        ]
    )
