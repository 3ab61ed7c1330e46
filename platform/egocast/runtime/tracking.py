"""MLflow's record of a job: one run, with a run beneath it for each stage."""

import os
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock
from mlflow import MlflowClient, MlflowException
from mlflow.entities import Metric, Param

from egocast.core.errors import EgocastError
from egocast.core.progress import Update
from egocast.storage.artifacts import Store

EXPERIMENT = "egocast"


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

    @contextmanager
    def run(self, name: str, tags: Mapping[str, str]) -> Iterator["Run"]:
        """Yield a new run, and end it however the block ends."""
        run_id = self.client.create_run(
            self.experiment_id, tags=dict(tags), run_name=name
        ).info.run_id
        status = "KILLED"
        try:
            yield Run(self, run_id)
            status = "FINISHED"
        except Exception as error:
            status = "FAILED"
            self.client.set_tag(run_id, "egocast.error", str(error)[:4000])
            raise
        finally:
            self.client.set_terminated(run_id, status)


@dataclass(frozen=True)
class Run:
    tracker: Tracker
    id: str

    @contextmanager
    def child(self, name: str, tags: Mapping[str, str]) -> Iterator["Run"]:
        with self.tracker.run(name, {"mlflow.parentRunId": self.id, **tags}) as run:
            yield run

    def log_settings(self, settings: Mapping[str, object]) -> None:
        params = [Param(key, str(value)) for key, value in settings.items()]
        self.tracker.client.log_batch(self.id, params=params)

    def log_metrics(self, metrics: Mapping[str, float]) -> None:
        self.log_curves([Update(curves=metrics)])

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
