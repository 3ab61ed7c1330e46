"""What action language models have in common: each guesses a hidden action from its neighbours."""

from abc import ABC, abstractmethod

import torch
from torch import Tensor, nn

from egocast.core.settings import Settings
from egocast.recognition.copying import sure_beliefs
from egocast.recognition.heads import Heads
from egocast.recognition.recognitions import Recognitions
from egocast.recognition.settings import ActionLMSettings

SEQUENCES_PER_BATCH = 256


class ActionLMSpec(Settings):
    settings: ActionLMSettings
    heads: Heads
    window: int
    target: int
    """The place in a window of the action that is being recognised."""
    num_windows: int = 0
    """How many training windows an n-gram model holds."""


class ActionLM(nn.Module, ABC):
    """Reads a window as (batch, window, classes) probabilities. A hidden action's are all zero."""

    mask: Tensor

    def __init__(self, spec: ActionLMSpec) -> None:
        super().__init__()
        self.spec, self.heads = spec, spec.heads
        self.register_buffer("mask", torch.tensor(spec.heads.sizes), persistent=False)

    @abstractmethod
    def rate(self, beliefs: Tensor, places: Tensor, candidates: Tensor) -> Tensor:
        """Return the log-probability of (batch, n, heads) candidates for the hidden `places`."""

    @abstractmethod
    def recognize(self, beliefs: Tensor, places: Tensor) -> Recognitions:
        """Return the likeliest actions for the hidden `places`."""

    def prior(self, candidates: Tensor) -> Tensor:
        """Return how likely (..., heads) candidates are with no context, if the model knows."""
        return torch.zeros(candidates.shape[:-1], device=candidates.device)

    def hide(self, labels: Tensor, places: Tensor) -> Tensor:
        """Mask one place in each of (batch, window, heads) labels."""
        hidden = torch.arange(labels.shape[1], device=labels.device) == places[:, None]
        return torch.where(hidden[..., None], self.mask, labels)

    def believe(self, labels: Tensor) -> Tensor:
        return sure_beliefs(labels, self.heads.sizes)

    def targets(self, windows: Tensor) -> Tensor:
        return torch.full((len(windows),), self.spec.target, device=windows.device)

    @torch.inference_mode()
    def guess_targets(self, labels: Tensor) -> Recognitions:
        """Guess each window's target from its true neighbours."""
        guesses = []
        for batch in labels.to(self.mask.device).split(SEQUENCES_PER_BATCH):
            places = self.targets(batch)
            guesses.append(self.recognize(self.believe(self.hide(batch, places)), places))
        return Recognitions.join(guesses)

    @torch.inference_mode()
    def log_likelihood(self, labels: Tensor) -> Tensor:
        """Return each sequence's pseudo-log-likelihood: every action is masked in turn."""
        count, window, _ = labels.shape
        labels = labels.to(self.mask.device)
        places = torch.arange(window, device=labels.device).repeat(count)
        # Sequences that differ in one action are the same once it is masked.
        masked, rows, uses = (
            self.hide(labels.repeat_interleave(window, 0), places)
            .flatten(1)
            .unique(dim=0, return_inverse=True, return_counts=True)
        )
        places = places.new_empty(len(masked)).scatter(0, rows, places)
        columns = rows.argsort().argsort() - (uses.cumsum(0) - uses)[rows]

        actions = labels.flatten(0, 1)
        is_known = (actions < self.mask).all(1)
        candidates = actions.new_zeros(len(masked), int(uses.max()), actions.shape[1])
        candidates[rows, columns] = actions * is_known[:, None]
        tensors = (masked.unflatten(1, (window, -1)), places, candidates)
        batches = zip(*(each.split(SEQUENCES_PER_BATCH) for each in tensors), strict=True)
        rated = torch.cat([self.rate(self.believe(own), *others) for own, *others in batches])
        return (rated[rows, columns] * is_known).view(count, -1).sum(1).cpu()
