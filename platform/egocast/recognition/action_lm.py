"""Language models over actions: each guesses a masked action from those around it."""

import math
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

import torch
from pydantic import TypeAdapter
from torch import Tensor, nn

from egocast.core.settings import Settings
from egocast.recognition.heads import Heads
from egocast.recognition.settings import ActionLMSettings
from egocast.recognition.transformer import Encoder, sinusoids
from egocast.storage.weights import load_spec, load_weights

SEQUENCES_PER_BATCH = 512
NGRAM_SMOOTHING = 0.01


class ActionLMSpec(Settings):
    settings: ActionLMSettings
    heads: Heads
    window: int
    target: int
    """The place in a window of the action that is being recognised."""
    num_windows: int = 0
    """How many training windows an n-gram model holds."""


class ActionLM(nn.Module, ABC):
    mask: Tensor

    def __init__(self, spec: ActionLMSpec) -> None:
        super().__init__()
        self.spec, self.heads = spec, spec.heads
        self.register_buffer("mask", torch.tensor(spec.heads.sizes), persistent=False)

    @abstractmethod
    def forward(self, masked: Tensor, places: Tensor) -> Tensor:
        """Return (batch, classes) logits for the masks at `places` of (batch, window, heads)."""

    def hide(self, labels: Tensor, places: Tensor) -> Tensor:
        """Mask one place in each of (batch, window, heads) labels."""
        hidden = torch.arange(labels.shape[1], device=labels.device) == places[:, None]
        return torch.where(hidden[..., None], self.mask, labels)

    def guess(self, labels: Tensor, places: Tensor) -> Tensor:
        """Return (batch, classes) scores for the actions at `places`, which it is not shown."""
        return self.heads.normalize(self(self.hide(labels, places), places))

    @torch.inference_mode()
    def guess_targets(self, labels: Tensor) -> Tensor:
        """Return the scores of each window's target action."""
        batches = labels.to(self.mask.device).split(SEQUENCES_PER_BATCH)
        return torch.cat([self.guess(batch, self._targets(batch)) for batch in batches]).cpu()

    @torch.inference_mode()
    def log_likelihood(self, labels: Tensor) -> Tensor:
        """Return each sequence's pseudo-log-likelihood: every action is masked in turn."""
        count, window, _ = labels.shape
        labels = labels.to(self.mask.device)
        places = torch.arange(window, device=labels.device).repeat(count)
        # Sequences that differ in one action are the same once it is masked.
        masked, rows = (
            self.hide(labels.repeat_interleave(window, 0), places)
            .flatten(1)
            .unique(dim=0, return_inverse=True)
        )
        masked = masked.unflatten(1, (window, -1))
        places = places.new_empty(len(masked)).scatter(0, rows, places)
        batches = zip(
            masked.split(SEQUENCES_PER_BATCH), places.split(SEQUENCES_PER_BATCH), strict=True
        )
        scores = self.heads.normalize(torch.cat([self(*batch) for batch in batches]))
        actions = labels.flatten(0, 1)
        is_known = (actions < self.mask).all(1)
        each = self.heads.log_probability(scores[rows], actions * is_known[:, None]) * is_known
        return each.view(count, -1).sum(1).cpu()

    def _targets(self, labels: Tensor) -> Tensor:
        return labels.new_full((len(labels),), self.spec.target)


class ActionEmbedding(nn.Module):
    """Joins an embedding per head. Each has a last row for the mask."""

    def __init__(self, heads: Heads, width: int) -> None:
        super().__init__()
        self.scale = math.sqrt(width)
        self.tables = nn.ModuleList(
            nn.Embedding.from_pretrained(
                torch.randn(size + 1, width // len(heads.sizes)) / self.scale, freeze=False
            )
            for size in heads.sizes
        )

    def forward(self, labels: Tensor) -> Tensor:
        parts = [table(labels[..., head]) for head, table in enumerate(self.tables)]
        return self.scale * torch.cat(parts, dim=-1)


class MaskedLM(ActionLM):
    """MTCN's transformer (section 3.2)."""

    positions: Tensor

    def __init__(self, spec: ActionLMSpec) -> None:
        super().__init__(spec)
        width = spec.settings.width
        self.embedding = ActionEmbedding(spec.heads, width)
        self.register_buffer("positions", sinusoids(spec.window, width), persistent=False)
        self.dropout = nn.Dropout(spec.settings.input_dropout)
        self.encoder = Encoder(spec.settings)
        self.classifier = nn.Linear(width, sum(spec.heads.sizes))

    def forward(self, masked: Tensor, places: Tensor) -> Tensor:
        tokens = self.dropout(self.embedding(masked) + self.positions)
        encoded, _ = self.encoder(tokens, wanted=places[:, None])
        logits: Tensor = self.classifier(encoded[:, 0])
        return logits


class BiLSTM(ActionLM):
    """The recurrent baseline of MTCN's appendix C."""

    def __init__(self, spec: ActionLMSpec) -> None:
        super().__init__(spec)
        width, layers = spec.settings.width, spec.settings.layers
        self.embedding = ActionEmbedding(spec.heads, width)
        self.dropout = nn.Dropout(spec.settings.input_dropout)
        between = spec.settings.dropout if layers > 1 else 0
        self.lstm = nn.LSTM(
            width, width, layers, batch_first=True, dropout=between, bidirectional=True
        )
        self.classifier = nn.Linear(2 * width, sum(spec.heads.sizes))

    def forward(self, masked: Tensor, places: Tensor) -> Tensor:
        encoded, _ = self.lstm(self.dropout(self.embedding(masked)))
        logits: Tensor = self.classifier(encoded[torch.arange(len(places)), places])
        return logits


class NGram(ActionLM):
    """Counts the targets seen between exactly these neighbours. New neighbours tell it nothing."""

    windows: Tensor

    def __init__(self, spec: ActionLMSpec) -> None:
        super().__init__(spec)
        shape = (spec.num_windows, spec.window, len(spec.heads.sizes))
        self.register_buffer("windows", torch.zeros(shape, dtype=torch.long))

    def forward(self, masked: Tensor, places: Tensor) -> Tensor:
        counts = torch.full((len(masked), sum(self.heads.sizes)), NGRAM_SMOOTHING)
        for row, context in enumerate(_keys(masked)):
            for column, count in self._counts.get(context, {}).items():
                counts[row, column] += count
        return counts.log().to(masked.device)

    @cached_property
    def _counts(self) -> dict[tuple[int, ...], Counter[int]]:
        contexts = _keys(self.hide(self.windows, self._targets(self.windows)))
        columns = self.windows[:, self.spec.target] + self.mask.cumsum(0) - self.mask
        counts: dict[tuple[int, ...], Counter[int]] = {}
        for context, seen in zip(contexts, columns.tolist(), strict=True):
            counts.setdefault(context, Counter()).update(seen)
        return counts


def _keys(labels: Tensor) -> Iterator[tuple[int, ...]]:
    return map(tuple, labels.flatten(1).tolist())


def build_action_lm(spec: ActionLMSpec) -> ActionLM:
    match spec.settings.kind:
        case "masked":
            return MaskedLM(spec)
        case "bilstm":
            return BiLSTM(spec)
        case "ngram":
            return NGram(spec)


def load_action_lm(folder: Path) -> ActionLM:
    return load_weights(build_action_lm(load_spec(TypeAdapter(ActionLMSpec), folder)), folder)
