"""MLflow's record of a job: one run, with a run beneath it for each stage."""

import os
import signal
import threading
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock
from mlflow import MlflowClient, MlflowException
from mlflow.entities import Metric, Param, RunTag

from egocast.core.errors import EgocastError
from egocast.core.progress import Update
from egocast.storage.artifacts import Store

EXPERIMENT = "egocast"


@contextmanager
def _uninterrupted() -> Iterator[None]:
    """Put off Ctrl-C. Within a write it can leave the database locked, and so runs left running."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    arrived: list[int] = []
    handlers = {
        number: signal.signal(number, lambda own, _: arrived.append(own))
        for number in (signal.SIGINT, signal.SIGTERM)
    }
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        if arrived:
            signal.raise_signal(arrived[0])


@dataclass(frozen=True)
class Tracker:
    client: MlflowClient
    uri: str
    experiment_id: str

    @classmethod
    def open(cls, store: Store) -> "Tracker":
        """Connect to MLFLOW_TRACKING_URI, or else to the database in the store's home."""
        uri = os.environ.get("MLFLOW_TRACKING_URI") or f"sqlite:///{store.home / 'mlflow.db'}"
        # A server keeps artifacts where it was told to; a bare database has to be told.
        location = (
            None if uri.startswith(("http", "databricks")) else (store.home / "mlflow").as_uri()
        )
        try:
            with FileLock(store.home / "mlflow.lock"):  # Two jobs may be the first at once.
                client = MlflowClient(uri, uri)
                if found := client.get_experiment_by_name(EXPERIMENT):
                    if found.lifecycle_stage == "deleted":
                        client.restore_experiment(found.experiment_id)
                    return cls(client, uri, found.experiment_id)
                return cls(client, uri, client.create_experiment(EXPERIMENT, location))
        except MlflowException as error:
            raise EgocastError(
                f"Cannot open MLflow; check MLFLOW_TRACKING_URI. {error.message}"
            ) from error

    @_uninterrupted()
    def start(self, name: str, tags: Mapping[str, str]) -> "Run":
        created = self.client.create_run(self.experiment_id, tags=dict(tags), run_name=name[:250])
        return Run(self, created.info.run_id)

    @contextmanager
    def run(self, name: str, tags: Mapping[str, str]) -> Iterator["Run"]:
        """Yield a new run, and end it however the block ends."""
        run, status, cause = self.start(name, tags), "KILLED", None
        try:
            yield run
            status = "FINISHED"
        except Exception as error:
            status, cause = "FAILED", str(error)
            raise
        finally:
            run.end(status, cause)

    @_uninterrupted()
    def end_runs(self, tags: Mapping[str, str]) -> None:
        """End the runs with these tags, which are ids, that an interruption has left running."""
        tests = ["status = 'RUNNING'", *(f"tags.`{key}` = '{own}'" for key, own in tags.items())]
        for run in self.client.search_runs([self.experiment_id], " and ".join(tests)):
            Run(self, run.info.run_id).end("KILLED")


@dataclass(frozen=True)
class Run:
    tracker: Tracker
    id: str

    def as_parent(self) -> dict[str, str]:
        """Return the tag that puts a run beneath this one."""
        return {"mlflow.parentRunId": self.id}

    @_uninterrupted()
    def end(self, status: str, error: str | None = None) -> None:
        if error:
            self.tag({"egocast.error": error[:4000]})
        self.tracker.client.set_terminated(self.id, status)

    @_uninterrupted()
    def tag(self, tags: Mapping[str, str]) -> None:
        self.tracker.client.log_batch(self.id, tags=[RunTag(*pair) for pair in tags.items()])

    @_uninterrupted()
    def log_settings(self, settings: Mapping[str, object]) -> None:
        params = [Param(key, str(value)) for key, value in settings.items()]
        self.tracker.client.log_batch(self.id, params=params)

    def log_metrics(self, metrics: Mapping[str, float], step: int = 0) -> None:
        self.log_curves([Update(step=step, curves=metrics)])

    @_uninterrupted()
    def log_curves(self, updates: Iterable[Update]) -> None:
        now = int(1000 * time.time())
        points = [
            Metric(name, value, now, update.step)
            for update in updates
            for name, value in update.curves.items()
        ]
        if points:
            self.tracker.client.log_batch(self.id, metrics=points)

    def log_files(self, folder: Path, under: str | None = None) -> None:
        self.tracker.client.log_artifacts(self.id, str(folder), under)
