"""The stages that ask a forecaster what follows each past."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file, save_file

from egocast.anticipation.choosing import Forecaster
from egocast.anticipation.forecaster import Forecast, Past
from egocast.anticipation.loading import load_forecaster
from egocast.anticipation.specs import ForecasterSpec, PALMSpec, has_large_models, members
from egocast.anticipation.verbs import Beginning, Lesson, forecast_verbs
from egocast.core.progress import Report, Update
from egocast.core.settings import Precision
from egocast.stages.pasts import Queries
from egocast.stages.stage import Work, stage
from egocast.storage.artifacts import Artifact

PASTS_PER_BATCH = 32


def _forecast(
    work: Work,
    queries: Queries,
    forecasters: Sequence[ForecasterSpec],
    parts: Mapping[str, Artifact],
    precision: Precision,
) -> None:
    pasts, taxonomy, protocol = queries.load(), queries.taxonomy, queries.protocol

    def load(spec: ForecasterSpec) -> Forecaster:
        folders = {name: part.folder for name, part in parts.items()}
        return load_forecaster(spec, folders, taxonomy, protocol, precision)

    work.report(Update(total=len(pasts) * len(forecasters)))
    answers: dict[str, NDArray[Any]] = {}
    ask = partial(_ask, shape=(protocol.futures, protocol.length, 2))
    for spec in forecasters:
        sizes = (own.batch_size for own in members(spec) if isinstance(own, PALMSpec))
        size, is_large = min(sizes, default=PASTS_PER_BATCH), has_large_models(spec)
        batches = [pasts[at : at + size] for at in range(0, len(pasts), size)]
        answered = work.executor.map(
            partial(load, spec), ask, batches, work.report, "large" if is_large else "cpu"
        )
        forecasts = [each for batch in answered for each in batch]
        answers[spec.kind] = np.array([each.futures for each in forecasts], np.int32)
        answers["repaired"] = np.array([each.repaired for each in forecasts], np.float64)
        if shortened := sum(each.shortened for each in forecasts):
            prompts = len(pasts) * protocol.futures
            note = f"{shortened:,} of {prompts:,} prompts lost exemplars to fit the context."
            work.report(Update(note=note))
    save_forecasts(answers, work.folder)


forecast = stage("forecasts", version=4)(_forecast)
forecast_baselines = stage("baselines", version=2)(_forecast)


@stage("forecasts", version=1)
def forecast_future_verbs(
    work: Work,
    queries: Queries,
    *,
    moments: Sequence[tuple[float, float | None]],
    lessons: Sequence[Lesson],
    seed: int,
) -> None:
    """`moments` gives the seconds of each past and, if it may be told, its share of the video."""
    beginnings = [
        Beginning(past.actions, *moment)
        for past, moment in zip(queries.load(), moments, strict=True)
    ]
    probabilities = forecast_verbs(lessons, beginnings, queries.taxonomy, seed)
    save_forecasts({"verbs": np.ascontiguousarray(probabilities)}, work.folder)


def save_forecasts(answers: dict[str, NDArray[Any]], folder: Path) -> None:
    save_file(answers, folder / "forecasts.safetensors")


def load_forecasts(artifact: Artifact) -> tuple[dict[str, NDArray[Any]], float]:
    """Return each kind of forecaster's answers, and the share of samples that were repaired.

    An answer is (forecasts, K, Z, 2) ids, or the (forecasts, verbs) probabilities of `verbs`.
    """
    answers = load_file(artifact.folder / "forecasts.safetensors")
    repaired = float(np.mean(answers.pop("repaired", 0)))
    return answers, repaired


def _ask(
    forecaster: Forecaster, pasts: Sequence[Past], report: Report, shape: tuple[int, ...]
) -> list[Forecast]:
    """Where no action is known there is no forecast, and every id is -1."""
    known = [past for past in pasts if past.actions]
    answers, nothing = iter(forecaster(known) if known else ()), Forecast(np.full(shape, -1))
    report(Update(advance=len(pasts)))
    return [next(answers) if past.actions else nothing for past in pasts]
