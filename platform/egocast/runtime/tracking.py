"""MLflow's record of a job: one run, with a run beneath it for each stage."""

import os
import signal
import threading
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path

import fsspec.config
from filelock import FileLock
from mlflow import MlflowClient, MlflowException
from mlflow.entities import Metric, Param, RunTag
from mlflow.entities import Run as RunRecord
from mlflow.entities import RunInfo as RunInfo

from egocast.core.errors import EgocastError, UnavailableError, without_login
from egocast.core.progress import Update
from egocast.runtime.cluster import environment
from egocast.storage.artifacts import Store
from egocast.storage.failures import explaining_failures

EXPERIMENT, ERROR = "egocast", "egocast.error"
IMPATIENT = {"MLFLOW_HTTP_REQUEST_MAX_RETRIES": "2", "MLFLOW_HTTP_REQUEST_TIMEOUT": "30"}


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
    identity: str
    """The same at any address of this MLflow, and another for any other."""

    @classmethod
    def open(cls, store: Store) -> "Tracker":
        """Connect to MLFLOW_TRACKING_URI, or else to the database in the store's home."""
        uri, is_here = os.environ.get("MLFLOW_TRACKING_URI"), isinstance(store.home, Path)
        if not (uri or is_here):
            raise EgocastError(
                f"EGOCAST_HOME is {store.home}, where MLflow's database cannot be; "
                "set MLFLOW_TRACKING_URI to a tracking server, or to sqlite:///FILE."
            )
        uri = uri or f"sqlite:///{store.home / 'mlflow.db'}"
        files = store.home / "mlflow"
        # A server may not share this machine's disk, and has a place of its own for files.
        is_served = uri.startswith(("http", "databricks"))
        location = (None if is_served else files.as_uri()) if is_here else str(files)
        if not is_here and (endpoint := fsspec.config.conf.get("s3", {}).get("endpoint_url")):
            os.environ.setdefault("MLFLOW_S3_ENDPOINT_URL", endpoint)
        try:
            # Two jobs may be the first at once, and a wrong address should not take minutes.
            with FileLock(store.local / "mlflow.lock"), environment(IMPATIENT):
                client = MlflowClient(uri, uri)
                found = client.get_experiment_by_name(EXPERIMENT)
                found = found or client.get_experiment(
                    client.create_experiment(EXPERIMENT, location)
                )
                if found.lifecycle_stage == "deleted":
                    client.restore_experiment(found.experiment_id)
                return cls(
                    client, uri, found.experiment_id, f"{found.experiment_id}-{found.creation_time}"
                )
        except MlflowException as error:
            raise UnavailableError(
                f"Cannot open MLflow; check MLFLOW_TRACKING_URI. {without_login(error.message)}"
            ) from None

    @property
    def address(self) -> str:
        return without_login(self.uri).rstrip("/")

    @_uninterrupted()
    def start(self, name: str, tags: Mapping[str, str]) -> "Run":
        created = self.client.create_run(self.experiment_id, tags=dict(tags), run_name=name[:250])
        return Run(self, created.info.run_id)

    @contextmanager
    def run(
        self, name: str, tags: Mapping[str, str], earlier: str | None = None
    ) -> Iterator["Run"]:
        """Yield a new run or take up an `earlier` one, and end it however the block ends."""
        run = self._reopen(earlier, tags) if earlier else self.start(name, tags)
        status, cause = "KILLED", None
        try:
            with explaining_failures():
                yield run
            status = "FINISHED"
        except Exception as error:
            status, cause = "FAILED", str(error)
            raise
        finally:
            # What stopped the work may stop this too, and must not be hidden by it.
            with nullcontext() if status == "FINISHED" else suppress(Exception):
                run.end(status, cause)

    def find(self, tags: Mapping[str, str], *tests: str) -> list[RunRecord]:
        """Return the runs with these tags, which are ids, the newest first."""
        tagged = (f"tags.`{key}` = '{own}'" for key, own in tags.items())
        return list(self.client.search_runs([self.experiment_id], " and ".join([*tests, *tagged])))

    def status(self, run_id: str) -> str | None:
        """Return MLflow's own word, DELETED, or None for a run that it does not know."""
        try:
            info = self.client.get_run(run_id).info
        except MlflowException as error:
            if error.error_code != "RESOURCE_DOES_NOT_EXIST":
                raise
            return None
        return "DELETED" if info.lifecycle_stage == "deleted" else str(info.status)

    @_uninterrupted()
    def _reopen(self, run_id: str, tags: Mapping[str, str]) -> "Run":
        self.client.update_run(run_id, "RUNNING")
        if ERROR in self.client.get_run(run_id).data.tags:
            self.client.delete_tag(run_id, ERROR)
        (run := Run(self, run_id)).tag(tags)
        return run

    @_uninterrupted()
    def end_runs(self, tags: Mapping[str, str]) -> None:
        """End the runs with these tags, which are ids, that an interruption has left running."""
        for run in self.find(tags, "status = 'RUNNING'"):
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
            self.tag({ERROR: without_login(error)[:4000]})
        self.tracker.client.set_terminated(self.id, status)

    @_uninterrupted()
    def tag(self, tags: Mapping[str, str]) -> None:
        self.tracker.client.log_batch(self.id, tags=[RunTag(*pair) for pair in tags.items()])

    @_uninterrupted()
    def log_settings(self, settings: Mapping[str, object]) -> None:
        """MLflow keeps a setting's first value, even if the run is taken up with another."""
        known = self.tracker.client.get_run(self.id).data.params
        params = [
            Param(key, "null" if value is None else str(value))
            for key, value in settings.items()
            if key not in known
        ]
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

    def link(self, title: str, file: str) -> None:
        """Put a link to one of the run's files at the top of its page."""
        page = f"#/experiments/{self.tracker.experiment_id}/runs/{self.id}/artifacts/{file}"
        self.tag({"mlflow.note.content": f"[{title}]({page})"})

    def log_files(self, folder: Path, under: str | None = None) -> None:
        self.tracker.client.log_artifacts(self.id, str(folder), under)
