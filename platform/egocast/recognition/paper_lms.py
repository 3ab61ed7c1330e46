"""The action language models of MTCN's paper, which guess the verb and the noun apart."""

import math
from collections import Counter
from collections.abc import Iterator
from functools import cached_property

import torch
from torch import Tensor, nn

from egocast.recognition.action_lm import ActionLM, ActionLMSpec
from egocast.recognition.dropout import Dropout
from egocast.recognition.heads import Heads
from egocast.recognition.recognitions import Recognitions
from egocast.recognition.transformer import Encoder, sinusoids

NGRAM_SMOOTHING = 0.01
# A class's frequency adds this much of the smoothing at most, which is enough to break a tie.
TIE_BREAK = 0.01


class PaperLM(ActionLM):
    """Its forward pass gives (batch, classes) logits for the hidden places."""

    def rate(self, beliefs: Tensor, places: Tensor, candidates: Tensor) -> Tensor:
        scores = self.heads.normalize(self(beliefs, places))
        return self.heads.log_probability(
            scores[:, None].expand(-1, candidates.shape[1], -1), candidates
        )

    def recognize(self, beliefs: Tensor, places: Tensor) -> Recognitions:
        return Recognitions.from_scores(
            self.heads, self.heads.normalize(self(beliefs, places)).cpu()
        )


class ActionEmbedding(nn.Module):
    """Joins an embedding per head. Each has a last row for the mask."""

    def __init__(self, heads: Heads, width: int) -> None:
        super().__init__()
        self.scale, self.sizes = math.sqrt(width), heads.sizes
        self.tables = nn.ModuleList(
            nn.Embedding.from_pretrained(
                torch.randn(size + 1, width // len(heads.sizes)) / self.scale, freeze=False
            )
            for size in heads.sizes
        )

    def forward(self, beliefs: Tensor) -> Tensor:
        """Return the expected vector, with the mask's standing for what is not believed."""
        parts = [
            torch.cat([own, 1 - own.sum(-1, keepdim=True)], -1) @ table
            for own, table in zip(
                beliefs.split(self.sizes, -1), self.tables.parameters(), strict=True
            )
        ]
        return self.scale * torch.cat(parts, dim=-1)


class MaskedLM(PaperLM):
    """MTCN's transformer (section 3.2)."""

    positions: Tensor

    def __init__(self, spec: ActionLMSpec) -> None:
        super().__init__(spec)
        width = spec.settings.width
        self.embedding = ActionEmbedding(spec.heads, width)
        self.register_buffer("positions", sinusoids(spec.window, width), persistent=False)
        self.dropout = Dropout(spec.settings.input_dropout)
        self.encoder = Encoder(spec.settings)
        self.classifier = nn.Linear(width, sum(spec.heads.sizes))

    def forward(self, beliefs: Tensor, places: Tensor) -> Tensor:
        tokens = self.dropout(self.embedding(beliefs) + self.positions)
        encoded, _ = self.encoder(tokens, wanted=places[:, None])
        logits: Tensor = self.classifier(encoded[:, 0])
        return logits


class BiLSTM(PaperLM):
    """The recurrent baseline of MTCN's appendix C."""

    def __init__(self, spec: ActionLMSpec) -> None:
        super().__init__(spec)
        width, layers = spec.settings.width, spec.settings.layers
        self.embedding = ActionEmbedding(spec.heads, width)
        self.dropout = Dropout(spec.settings.input_dropout)
        between = spec.settings.dropout if layers > 1 else 0
        self.lstm = nn.LSTM(
            width, width, layers, batch_first=True, dropout=between, bidirectional=True
        )
        self.classifier = nn.Linear(2 * width, sum(spec.heads.sizes))

    def forward(self, beliefs: Tensor, places: Tensor) -> Tensor:
        encoded, _ = self.lstm(self.dropout(self.embedding(beliefs)))
        logits: Tensor = self.classifier(encoded.take_along_dim(places[:, None, None], 1)[:, 0])
        return logits


class NGram(PaperLM):
    """Counts the targets seen between these neighbours. Among new ones, the commonest wins."""

    windows: Tensor

    def __init__(self, spec: ActionLMSpec) -> None:
        super().__init__(spec)
        shape = (spec.num_windows, spec.window, len(spec.heads.sizes))
        self.register_buffer("windows", torch.zeros(shape, dtype=torch.long))

    def forward(self, beliefs: Tensor, places: Tensor) -> Tensor:
        likeliest = [
            torch.where(own.sum(-1) > 0, own.argmax(-1), own.shape[-1])
            for own in beliefs.split(self.heads.sizes, -1)
        ]
        masked = torch.stack(likeliest, -1)
        counts = self._smoothing.repeat(len(masked), 1)
        for row, context in enumerate(_keys(masked)):
            for column, count in self._counts.get(context, {}).items():
                counts[row, column] += count
        return counts.log().to(masked.device)

    @cached_property
    def _smoothing(self) -> Tensor:
        frequencies = self.believe(self.windows[:, self.spec.target]).mean(0).cpu()
        return NGRAM_SMOOTHING * (1 + TIE_BREAK * frequencies)

    @cached_property
    def _counts(self) -> dict[tuple[int, ...], Counter[int]]:
        contexts = _keys(self.hide(self.windows, self.targets(self.windows)))
        columns = self.windows[:, self.spec.target] + self.mask.cumsum(0) - self.mask
        counts: dict[tuple[int, ...], Counter[int]] = {}
        for context, seen in zip(contexts, columns.tolist(), strict=True):
            counts.setdefault(context, Counter()).update(seen)
        return counts


def _keys(labels: Tensor) -> Iterator[tuple[int, ...]]:
    return map(tuple, labels.flatten(1).tolist())
