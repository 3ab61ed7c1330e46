"""The stages that ask a forecaster what follows each past."""

from collections.abc import Mapping, Sequence
from functools import partial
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
from egocast.stages.executor import InlineExecutor
from egocast.stages.pasts import Queries
from egocast.stages.stage import Work, stage
from egocast.storage.artifacts import Artifact

PASTS_PER_BATCH = 128


def _forecast(
    work: Work,
    queries: Queries,
    forecasters: Sequence[ForecasterSpec],
    parts: Mapping[str, Artifact],
    precision: Precision,
) -> None:
    pasts, folders = queries.load(), {name: part.folder for name, part in parts.items()}
    work.report(Update(total=len(pasts) * len(forecasters)))
    answers: dict[str, NDArray[Any]] = {}
    for spec in forecasters:
        sizes = (own.batch_size for own in members(spec) if isinstance(own, PALMSpec))
        size, is_large = min(sizes, default=PASTS_PER_BATCH), has_large_models(spec)
        batches = [pasts[at : at + size] for at in range(0, len(pasts), size)]
        # Where there is so little to do, a worker would take longer to start than the work does.
        is_brief = len(batches) == 1 or not any(
            own.samples or own.kind == "compact" for own in members(spec)
        )
        executor = InlineExecutor() if is_brief and not is_large else work.executor
        load = partial(
            load_forecaster, spec, folders, queries.taxonomy, queries.protocol, precision
        )
        answered = executor.map(load, _ask, batches, work.report, is_light=not is_large)
        forecasts = [each for batch in answered for each in batch]
        answers[spec.kind] = np.array([each.futures for each in forecasts], np.int32)
        answers["repaired"] = np.array([each.repaired for each in forecasts], np.float64)
        if shortened := sum(each.shortened for each in forecasts):
            prompts = len(pasts) * queries.protocol.futures
            note = f"{shortened:,} of {prompts:,} prompts lost exemplars to fit the context."
            work.report(Update(note=note))
    save_file(answers, work.folder / "forecasts.safetensors")


forecast = stage("forecasts", version=2)(_forecast)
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
    save_file({"verbs": np.ascontiguousarray(probabilities)}, work.folder / "forecasts.safetensors")


def load_forecasts(artifact: Artifact) -> tuple[dict[str, NDArray[Any]], float]:
    """Return each kind of forecaster's answers, and the share of samples that were repaired.

    An answer is (forecasts, K, Z, 2) ids, or the (forecasts, verbs) probabilities of `verbs`.
    """
    answers = load_file(artifact.folder / "forecasts.safetensors")
    repaired = float(np.mean(answers.pop("repaired", 0)))
    return answers, repaired


def _ask(forecaster: Forecaster, pasts: Sequence[Past], report: Report) -> list[Forecast]:
    answers = forecaster(pasts)
    report(Update(advance=len(pasts)))
    return answers
