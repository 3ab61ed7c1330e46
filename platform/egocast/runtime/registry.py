"""Trained pipelines in MLflow's model registry."""

import importlib.metadata
import re
import tempfile
import unicodedata
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import mlflow.artifacts
import mlflow.pyfunc
import yaml
from mlflow.entities.model_registry import ModelVersion

from egocast.core.errors import EgocastError, did_you_mean
from egocast.evaluation.tables import is_minimized
from egocast.runtime.tracking import Run, Tracker
from egocast.storage.artifacts import Artifact, Store

MODEL_FOLDER = "model"
# A run's tag for its NAME:VERSION, and a version's for the data and the protocol of its scores.
REGISTERED, SCORED_ON = "egocast.registered", "egocast.scored_on"
USUAL_METRICS = ("forecast/action_ed", "recognition/action_top1")


def register(run: Run, name: str, pipeline: Path, tags: Mapping[str, str]) -> int:
    """Register a pipeline and return its version. If the newest has the same tags, that is it."""
    client = run.tracker.client
    versions = _versions(run.tracker, name)
    if versions and tags.items() <= versions[max(versions)].tags.items():
        return max(versions)
    with tempfile.TemporaryDirectory() as scratch:
        model = Path(scratch, MODEL_FOLDER)
        mlflow.pyfunc.save_model(
            str(model),
            loader_module="egocast.runtime.pyfunc",
            data_path=str(pipeline),
            pip_requirements=[f"egocast=={importlib.metadata.version('egocast')}"],
        )
        run.log_files(model, MODEL_FOLDER)
    try:
        client.create_registered_model(name)
    except mlflow.MlflowException as error:
        if error.error_code != "RESOURCE_ALREADY_EXISTS":
            raise
    source = f"{client.get_run(run.id).info.artifact_uri}/{MODEL_FOLDER}"
    return int(client.create_model_version(name, source, run.id, tags=dict(tags)).version)


class Choice(NamedTuple):
    name: str
    number: int
    reason: str = ""

    @property
    def reference(self) -> str:
        return f"{self.name}:{self.number}"


def choose_version(tracker: Tracker, reference: str, metric: str | None) -> Choice:
    """Return the version that is named, or else the best of those scored as the newest was."""
    name, versions, wanted = _resolve(tracker, reference)
    if wanted:
        return Choice(name, wanted)
    newest = versions[max(versions)]
    scores = {
        number: tracker.client.get_run(own.run_id).data.metrics
        for number, own in versions.items()
        if own.run_id
        and own.tags.get(SCORED_ON) == newest.tags.get(SCORED_ON)
        and tracker.status(own.run_id)
    }
    known = scores.get(max(versions), {})
    if metric and metric not in known:
        raise EgocastError(
            f"{name}:{max(versions)} was not scored by {metric}.{did_you_mean(metric, known)}"
        )
    metric = metric or next((each for each in USUAL_METRICS if each in known), None)
    if metric is None:
        return Choice(name, max(versions), ", the newest, which has no scores to compare")
    sign = -1 if is_minimized(metric) else 1
    rivals = {number: own[metric] for number, own in scores.items() if metric in own}
    best = max(rivals, key=lambda number: (sign * rivals[number], number))
    reason = f", the best of {len(rivals)} by {metric} ({rivals[best]:.4f})"
    if others := len(versions) - len(rivals):
        reason += f", leaving out {others} not scored as the newest was"
    return Choice(name, best, reason)


def registered_artifact(store: Store, reference: str) -> Artifact:
    """Return the pipeline of the version that is named, or else of the newest, for any node."""
    tracker = Tracker.open(store)
    _, versions, wanted = _resolve(tracker, reference)
    version = versions[wanted or max(versions)]
    artifact = _unpacked(store, source := version.source)
    if not artifact.exists:
        if not tracker.status(str(version.run_id)):
            raise EgocastError(f"{reference} went with its run, which `mlflow gc` has removed.")
        with artifact.write() as folder, tempfile.TemporaryDirectory(dir=folder) as scratch:
            model = mlflow.artifacts.download_artifacts(
                source, dst_path=scratch, tracking_uri=tracker.uri
            )
            for part in list(Path(model).glob("data/*/*")):
                part.rename(folder / part.name)
    return artifact


def registered_job(store: Store, reference: str) -> tuple[str, dict[str, object]]:
    """Return that version's `NAME:VERSION`, and the settings of the job that trained it."""
    tracker = Tracker.open(store)
    name, versions, wanted = _resolve(tracker, reference)
    number = wanted or max(versions)
    with tempfile.TemporaryDirectory() as scratch:
        file = tracker.client.download_artifacts(str(versions[number].run_id), "job.yaml", scratch)
        return f"{name}:{number}", yaml.safe_load(Path(file).read_bytes())


def registered_uses(tracker: Tracker, store: Store) -> tuple[set[str], set[str]]:
    """Return the runs that registered a pipeline, and the keys of the pipelines' artifacts."""
    versions = list(page := tracker.client.search_model_versions())
    while page.token:
        versions += (page := tracker.client.search_model_versions(page_token=page.token))
    return {str(each.run_id) for each in versions}, {
        _unpacked(store, each.source).key for each in versions
    }


def _unpacked(store: Store, source: str | None) -> Artifact:
    return store.artifact("registered", source)


def _resolve(tracker: Tracker, reference: str) -> tuple[str, dict[int, ModelVersion], int | None]:
    """Read `NAME`, `NAME:VERSION`, or the id of a run or of a sweep."""
    if re.fullmatch("[0-9a-f]{32}", reference) and not _versions(tracker, reference):
        try:
            registered = tracker.client.get_run(reference).data.tags.get(REGISTERED)
        except mlflow.MlflowException:
            raise EgocastError(f"There is no run or sweep {reference}.") from None
        if not registered:
            raise EgocastError(f"{reference} registered no pipeline; name one of the pipeline job.")
        reference = registered
    name, _, wanted = unicodedata.normalize("NFC", reference).partition(":")
    versions = _versions(tracker, name)
    if not versions:
        names = [model.name for model in tracker.client.search_registered_models()]
        known = (
            f"There are: {', '.join(names)}." if names else "Train one with `egocast run pipeline`."
        )
        raise EgocastError(
            f"No pipeline is registered as {name!r}.{did_you_mean(name, names) or f' {known}'}"
        )
    if wanted and wanted not in map(str, versions):
        raise EgocastError(f"{name} has no version {wanted!r}; use one of {sorted(versions)}.")
    return name, versions, int(wanted) if wanted else None


def _versions(tracker: Tracker, name: str) -> dict[int, ModelVersion]:
    # A name with a quote cannot have been registered, and must not reach the query.
    found = (
        []
        if {"'", '"', "\\"} & set(name)
        else tracker.client.search_model_versions(f"name = '{name}'")
    )
    return {int(version.version): version for version in found}
