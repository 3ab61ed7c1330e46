"""Trained pipelines in MLflow's model registry."""

import importlib.metadata
import tempfile
import unicodedata
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import mlflow.artifacts
import mlflow.pyfunc
from mlflow.entities.model_registry import ModelVersion

from egocast.core.errors import EgocastError, did_you_mean
from egocast.runtime.tracking import Run, Tracker

MODEL_FOLDER = "model"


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


@contextmanager
def registered_pipeline(tracker: Tracker, reference: str) -> Iterator[Path]:
    """Yield the folder of `NAME:VERSION`, or of the newest version of `NAME`."""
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
    version = versions[int(wanted) if wanted else max(versions)]
    with tempfile.TemporaryDirectory() as scratch:
        model = mlflow.artifacts.download_artifacts(
            version.source, dst_path=scratch, tracking_uri=tracker.uri
        )
        yield next(Path(model, "data").iterdir())


def _versions(tracker: Tracker, name: str) -> dict[int, ModelVersion]:
    # A name with a quote cannot have been registered, and must not reach the query.
    found = (
        []
        if {"'", '"', "\\"} & set(name)
        else tracker.client.search_model_versions(f"name = '{name}'")
    )
    return {int(version.version): version for version in found}
