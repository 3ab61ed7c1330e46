"""The runs that MLflow has recorded."""

import re
import unicodedata
from dataclasses import dataclass
from datetime import UTC, datetime

from mlflow.entities import Run as RunRecord

from egocast.core.errors import EgocastError, did_you_mean, some
from egocast.runtime.registry import REGISTERED
from egocast.runtime.tracking import Tracker

# Every job's run has this tag and every sweep's this setting. Stages and trials have neither.
KINDS = ("tags.`egocast.data` LIKE '%'", "params.metric LIKE '%'")
NAMES_TO_SUGGEST = 100


@dataclass(frozen=True)
class RecordedRun:
    run_id: str
    name: str
    status: str
    started: datetime
    seconds: float | None
    pipeline: str | None
    """The `NAME:VERSION` that it registered."""
    data: str | None
    """A digest of its labels and videos."""
    code: str | None
    """A digest of egocast's source."""
    settings: dict[str, str]
    metrics: dict[str, float]


def newest_runs(tracker: Tracker, most: int, name: str | None = None) -> list[RecordedRun]:
    """Return the runs of jobs and sweeps, the newest first."""
    if name and "'" in name:  # It is no job's name, and must not reach the query.
        return []
    named = f" and attributes.run_name = '{name}'" if name else ""
    found = [run for kind in KINDS for run in _search(tracker, kind + named, most)]
    return sorted(found, key=lambda run: run.started, reverse=True)[:most]


def find_runs(tracker: Tracker, reference: str, most: int) -> list[RecordedRun]:
    """Return the newest runs of this name, or else the one whose id starts so."""
    found = newest_runs(tracker, most, unicodedata.normalize("NFC", reference)) if reference else []
    if not found and re.fullmatch("[0-9a-f]{4,32}", reference):
        found = _search(tracker, f"attributes.run_id LIKE '{reference}%'", 5)
        if len(found) > 1:
            ids = some([run.run_id for run in found])
            raise EgocastError(f"{reference} starts the ids {ids}; give more of one.")
    if not found:
        names = {run.name for run in newest_runs(tracker, NAMES_TO_SUGGEST)}
        hint = did_you_mean(reference, names) or " `egocast runs` lists them."
        raise EgocastError(f"No run has the name or the id {reference!r}.{hint}")
    return found


def _search(tracker: Tracker, test: str, most: int) -> list[RecordedRun]:
    found = tracker.client.search_runs([tracker.experiment_id], test, max_results=most)
    return list(map(_read, found))


def _read(run: RunRecord) -> RecordedRun:
    info, tags = run.info, run.data.tags
    has_ended = info.end_time and info.status != "RUNNING"
    return RecordedRun(
        info.run_id,
        info.run_name,
        info.status.lower(),
        datetime.fromtimestamp(info.start_time / 1000, UTC),
        (info.end_time - info.start_time) / 1000 if has_ended else None,
        tags.get(REGISTERED) or None,
        tags.get("egocast.data"),
        tags.get("egocast.source"),
        dict(run.data.params),
        dict(run.data.metrics),
    )
