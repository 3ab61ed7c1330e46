"""The action language model's training examples and loss."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from egocast.core.actions import Action
from egocast.core.windows import context_windows
from egocast.recognition.action_lm import ActionLMSpec, NGram, build_action_lm
from egocast.storage.weights import save_network
from egocast.training.loop import Objective

NOWHERE = -1


class Cloze(NamedTuple):
    window: int
    masked_place: int
    resampled_place: int


def label_windows(spec: ActionLMSpec, actions: Sequence[Sequence[Action]]) -> Tensor:
    """Return (segments, window, heads): the labels around every segment of every video."""
    return torch.cat(
        [
            spec.heads.encode(video)[
                context_windows(
                    range(len(video)), len(video) - 1, size=spec.window, position=spec.target
                )
            ]
            for video in actions
        ]
    )


def count_ngrams(spec: ActionLMSpec, actions: Sequence[Sequence[Action]], folder: Path) -> None:
    windows = label_windows(spec, actions)
    model = NGram(spec.model_copy(update={"num_windows": len(windows)}))
    model.windows.copy_(windows)
    save_network(model, model.spec, folder)


class ActionLMObjective(Objective[Cloze]):
    def __init__(self, spec: ActionLMSpec, actions: Sequence[Sequence[Action]]) -> None:
        super().__init__()
        self.spec = spec
        self.model = build_action_lm(spec)
        self.windows = label_windows(spec, actions)
        self.num_examples = len(self.windows)

    def example(self, index: int, rng: np.random.Generator) -> Cloze:
        masked, resampled = rng.integers(self.spec.window, size=2).tolist()
        resample = rng.random() < self.spec.settings.scheduled_sampling and resampled != masked
        return Cloze(index, masked, resampled if resample else NOWHERE)

    def forward(self, examples: Sequence[Cloze]) -> Tensor:
        device, heads = self.model.mask.device, self.spec.heads
        indices, masked, resampled = torch.tensor(examples).T
        labels, masked = self.windows[indices].to(device), masked.to(device)
        rows = (resampled != NOWHERE).nonzero()[:, 0]
        if len(rows):
            places = resampled[rows].to(device)
            with torch.no_grad():
                guesses, _ = heads.best(self.model.guess(labels[rows], places), 1)
            torch.clear_autocast_cache()  # Weights cast without gradients must not be reused.
            labels[rows, places] = guesses[:, 0]
        truth = labels[torch.arange(len(labels)), masked]
        return -heads.log_probability(self.model.guess(labels, masked), truth).mean()

    def save(self, folder: Path) -> None:
        save_network(self.model, self.spec, folder)
