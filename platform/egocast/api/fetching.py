"""Downloading a job's models beforehand."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from egocast.api.progress import status_console
from egocast.core.errors import Problems
from egocast.planning.job import Job
from egocast.planning.job_files import Overrides, load_job
from egocast.planning.models import needed_models
from egocast.storage.artifacts import Store
from egocast.storage.pretrained import pin
from egocast.sweeps.space import MOST_TRIALS
from egocast.sweeps.space_files import is_space, load_space


@dataclass(frozen=True)
class FetchedModel:
    name: str
    revision: str
    folder: Path


@dataclass(frozen=True)
class FetchResult:
    models: list[FetchedModel]


def fetch(job: str | Path, overrides: Overrides = (), *, quiet: bool = False) -> FetchResult:
    """Download every model that a job or a sweep may use, so that it runs with HF_HUB_OFFLINE=1.

    The data is not read, and need not be here. One model that cannot be had stops no other.
    """
    problems, store = Problems(), Store.from_environment()
    jobs = (
        _trials(job, overrides, problems)
        if is_space(job)
        else [load_job(job, [overrides], problems)]
    )
    settings = {
        name: key for each in jobs for key, name in needed_models(each, has_sound=True).items()
    }
    problems.raise_if_any()
    models = []
    for name, key in settings.items():
        status_console(quiet=quiet).print(f"Fetching {name}.")
        with problems.collect():
            model = pin(key, name, store)
            models.append(FetchedModel(model.name, model.revision, model.fetch()))
    problems.raise_if_any()
    return FetchResult(models)


def _trials(source: str | Path, overrides: Overrides, problems: Problems) -> Iterator[Job]:
    """Yield the job of each combination of a sweep's values, but numbers, which name no model."""
    space = load_space(source, overrides, problems)
    usual = load_job(space.job, [space.settings], problems).flat()
    choices = {
        key: own for key, own in space.vary.items() if type(usual.get(key)) not in (int, float)
    }
    for variant, values in islice(space.model_copy(update={"vary": choices}).grid(), MOST_TRIALS):
        given = [space.settings, space.variants.get(variant or "", {}), values]
        yield load_job(space.job, given, Problems())  # The sweep skips or reports a wrong one.
