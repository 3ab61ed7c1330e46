"""A user's own forecaster, as a sampler."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch

from egocast.anticipation.forecaster import Past, Samples
from egocast.core.actions import Labels
from egocast.core.compute import seed_everything
from egocast.core.settings import Settings
from egocast.storage.extensions import Extension


class ForecastTask(Settings):
    """What the user's forecaster is made from."""

    verbs: tuple[str, ...]
    nouns: tuple[str, ...]
    observed: int
    length: int


def require_forecaster(extension: Extension) -> None:
    """What `fit` learns is used in other processes, which `load` it."""
    definition = extension.definition("sample")
    if hasattr(definition, "fit"):
        extension.definition("load")


def fit_forecaster(
    extension: Extension, task: ForecastTask, videos: Labels, seed: int, folder: Path
) -> None:
    """Fill the folder with all that `OwnSampler` needs."""
    extension.save(folder)
    (folder / "spec.json").write_text(task.model_dump_json(indent=2), encoding="utf-8")
    seed_everything(seed)
    forecaster = extension.create(task)
    if hasattr(forecaster, "fit"):
        (folder / "learned").mkdir()
        with extension.running("in fit"):
            forecaster.fit(list(map(list, videos)), folder / "learned")


class OwnSampler:
    def __init__(self, folder: Path, seed: int) -> None:
        self.task = ForecastTask.model_validate_json((folder / "spec.json").read_bytes())
        self.extension, self.seed = Extension.saved_in(folder), seed
        seed_everything(seed)
        self.observed, self.forecaster = self.task.observed, self.extension.create(self.task)
        if hasattr(self.forecaster, "fit"):
            with self.extension.running("in load"):
                self.forecaster.load(folder / "learned")

    def __call__(self, pasts: Sequence[Past], count: int) -> list[Samples]:
        return [self._sample(Past(past.actions[-self.observed :]), count) for past in pasts]

    def _sample(self, past: Past, count: int) -> Samples:
        seed, task = past.seed(self.seed), self.task
        seed_everything(seed)
        with self.extension.running("in sample"), torch.no_grad():
            answer = self.forecaster.sample(list(past.actions), count, np.random.default_rng(seed))
        wanted = f"give {count} futures of {task.length} (verb, noun) pairs of ids"
        try:
            futures = np.array(answer.cpu().numpy() if torch.is_tensor(answer) else answer)
        except ValueError:
            raise self.extension.fault(f"gave futures of unequal sizes; {wanted}.") from None
        if futures.shape != (count, task.length, 2) or futures.dtype.kind not in "iu":
            raise self.extension.fault(f"gave {futures.shape} of {futures.dtype}; {wanted}.")
        is_unknown = (futures < 0) | (futures >= (len(task.verbs), len(task.nouns)))
        if is_unknown.any():
            raise self.extension.fault(
                f"gave the action {tuple(futures[is_unknown.any(-1)][0].tolist())}, but there are "
                f"{len(task.verbs)} verbs and {len(task.nouns)} nouns, counted from 0."
            )
        return Samples(futures.astype(np.int64))
